//! Which values and blocks can differ between the invocations of a quad, the group that a derivative reads.
//!
//! A value depends on its operands; a block on the branches that decide whether it runs; a phi on the
//! blocks that it chooses between; a variable on all that is stored to it, and where.

use super::graph::{Graph, Node, Node::*, Way};
use rustc_hash::FxHashMap;
use spirel_grammar::{BuiltIn, Class, Decoration, GroupOperation, Op, StorageClass};
use spirel_ir::{CallGraph, Cfg, Context, Effects, Id, PostDominators, RawFlow, Table};

pub(super) fn dependences(ctx: &mut Context, calls: &CallGraph) -> Graph {
    let mut may_end = Table::<bool>::default();
    for &function in calls.bottom_up() {
        end_blocks_at_calls(ctx, function, &mut may_end);
    }
    let (graph, roots, written, summaries) = Default::default();
    let mut analysis = Analysis { ctx, graph, may_end, roots, written, summaries, function: Id::NONE, block: Id::NONE };
    calls.bottom_up().iter().for_each(|&function| analysis.function(function, calls.is_external(function)));
    analysis.graph
}

/// The last call in a block, which is where one that may end the invocation stands.
pub(super) fn last_call(ctx: &Context, block: Id) -> Option<Id> {
    ctx.insts(block).iter().rev().nth(1).copied().filter(|&inst| ctx.op(inst) == Op::FunctionCall)
}

/// `OpUnreachable` is never reached, and a demoted invocation still helps with derivatives.
fn ends_invocation(op: Op) -> bool {
    op.is_abort() && op != Op::Unreachable
}

/// A call that may end the invocation is a branch, so it must end its block.
fn end_blocks_at_calls(ctx: &mut Context, function: Id, may_end: &mut Table<bool>) {
    let (mut blocks, mut ends) = (ctx.take_blocks(function), false);
    for at in 0..blocks.len() {
        ends |= ends_invocation(ctx.op(ctx.terminator(blocks[at])));
        for position in (0..ctx.insts(blocks[at]).len()).rev() {
            let inst = ctx.insts(blocks[at])[position];
            if ctx.op(inst) == Op::FunctionCall && may_end.get(ctx.arg(inst, 0)) {
                blocks.push(ctx.split_block(blocks[at], position + 1));
                ends = true;
            }
        }
    }
    ctx.set_blocks(function, blocks);
    may_end.set(function, ends);
}

struct Analysis<'a> {
    ctx: &'a Context,
    graph: Graph,
    may_end: Table<bool>,
    /// The variable or parameter that a pointer is derived from, and the first index on the way.
    roots: Table<(Id, Id)>,
    /// The variables and parameters that are stored to.
    written: Table<bool>,
    /// For each function, which of its [`Analysis::inputs`] reach each of its outputs.
    summaries: FxHashMap<Node, u64>,
    function: Id,
    block: Id,
}

impl Analysis<'_> {
    fn edge(&mut self, from: Node, to: Node) {
        let is_global = |node| matches!(node, Contents(id) if self.ctx.parent(id).is_none());
        self.graph.add(from, to, if is_global(from) || is_global(to) { Way::Global } else { Way::Level });
    }

    fn inputs(&self, function: Id) -> Vec<Node> {
        self.ctx.params(function).iter().flat_map(|&param| [Value(param), Contents(param)]).collect()
    }

    fn function(&mut self, function: Id, is_external: bool) {
        let (ctx, inputs) = (self.ctx, self.inputs(function));
        self.function = function;
        if ctx.blocks(function).is_empty() {
            ctx.params(function).iter().for_each(|&param| self.written.set(param, true));
            let outputs = ctx.params(function).iter().map(|&param| Contents(param)).chain([Value(function)]);
            return self.graph.sources.extend(outputs.map(|node| (node, function)));
        }
        for &param in ctx.params(function).iter().filter(|_| is_external) {
            self.graph.sources.extend([(Value(param), param), (Contents(param), param)]);
        }
        let cfg = Cfg::new(ctx, function);
        self.control(&cfg);
        for number in cfg.numbers().filter(|&number| cfg.is_reachable(number)) {
            self.block = cfg.label(number);
            ctx.insts(self.block).iter().filter(|&&inst| !ctx.is_debug(inst)).for_each(|&inst| self.inst(inst));
        }
        let masks = self.graph.summarize(&inputs);
        let outputs = inputs.into_iter().chain([Value(function), Ends(function)]);
        self.summaries.extend(outputs.filter_map(|node| Some((node, *masks.get(&node)?))));
    }

    /// A block depends on a branch if one way leads to it for certain, and another need not.
    fn control(&mut self, cfg: &Cfg) {
        let ctx = self.ctx;
        let may_leave = |block: usize| {
            let last = ctx.op(ctx.terminator(cfg.label(block)));
            let callee = last_call(ctx, cfg.label(block)).map(|call| ctx.arg(call, 0));
            last.is_return() || ends_invocation(last) || callee.is_some_and(|callee| self.may_end.get(callee))
        };
        let (tree, mut marked) = (PostDominators::new(cfg, may_leave), vec![usize::MAX; cfg.blocks().len()]);
        for branch in cfg.numbers().filter(|&number| cfg.is_reachable(number)) {
            for &successor in cfg.successors(branch) {
                let chain = std::iter::successors(Some(successor), |&block| tree.parent(block));
                for block in chain.take_while(|&block| Some(block) != tree.parent(branch)) {
                    if std::mem::replace(&mut marked[block], branch) == branch {
                        break;
                    }
                    self.edge(Runs(cfg.label(branch)), Runs(cfg.label(block)));
                    self.edge(Choice(cfg.label(branch)), Runs(cfg.label(block)));
                }
            }
        }
    }

    fn inst(&mut self, inst: Id) {
        let (ctx, block) = (self.ctx, self.block);
        let first = || ctx.arg(inst, 0);
        match ctx.op(inst) {
            Op::Branch | Op::SelectionMerge | Op::LoopMerge | Op::Return => {}
            Op::BranchConditional | Op::Switch => self.edge(Value(first()), Choice(block)),
            Op::ReturnValue => {
                [Value(first()), Runs(block)].into_iter().for_each(|node| self.edge(node, Value(self.function)))
            }
            op if ends_invocation(op) => self.edge(Runs(block), Ends(self.function)),
            Op::FunctionCall => self.call(inst),
            Op::Variable => ctx.args(inst).for_each(|initial| self.edge(Value(initial), Contents(inst))),
            Op::Phi => {
                let chooses = ctx.incoming(inst).any(|(value, _)| value != first());
                for (value, from) in ctx.incoming(inst) {
                    let nodes = [Value(value), Runs(from), Choice(from)];
                    nodes.into_iter().take(if chooses { 3 } else { 1 }).for_each(|node| self.edge(node, Value(inst)));
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::CopyObject => {
                let (root, index) = self.root(first());
                self.roots.set(inst, (root, index.some().unwrap_or(ctx.arg(inst, 1))));
                ctx.args(inst).for_each(|arg| self.edge(Value(arg), Value(inst)));
            }
            _ => self.operation(inst),
        }
    }

    fn operation(&mut self, inst: Id) {
        let ctx = self.ctx;
        let (op, writes) = (ctx.op(inst), ctx.effects(inst).has(Effects::WRITES));
        match nature(ctx, inst) {
            Nature::Uniform => return,
            Nature::Divergent => self.graph.sources.push((Value(inst), inst)),
            Nature::Dependent => {}
        }
        for (position, arg) in ctx.args(inst).enumerate() {
            self.edge(Value(arg), Value(inst));
            if ctx.is_pointer_type(ctx.ty(arg)) {
                let is_copy = matches!(op, Op::Store | Op::CopyMemory | Op::CopyMemorySized);
                if !is_copy || position > 0 {
                    self.read(arg, Value(inst));
                }
                if writes && op != Op::Load && (!is_copy || position == 0) {
                    self.write(arg, Value(inst));
                }
            }
        }
    }

    fn root(&self, pointer: Id) -> (Id, Id) {
        Some(self.roots.get(pointer)).filter(|(root, _)| root.is_some()).unwrap_or((pointer, Id::NONE))
    }

    /// Makes `reader` depend on what `pointer` points to. Shared memory looks the same to all who
    /// read one address together.
    fn read(&mut self, pointer: Id, reader: Node) {
        let (ctx, (root, index)) = (self.ctx, self.root(pointer));
        let is_named = matches!(ctx.op(root), Op::Variable | Op::FunctionParameter);
        match ctx.storage_class(ctx.ty(pointer)) {
            StorageClass::Function | StorageClass::Private | StorageClass::Output if is_named => {
                self.edge(Contents(root), reader)
            }
            StorageClass::Input if ctx.op(root) == Op::FunctionParameter => self.edge(Contents(root), reader),
            StorageClass::Input if is_flat(ctx, root, index) => {}
            StorageClass::UniformConstant
            | StorageClass::Uniform
            | StorageClass::PushConstant
            | StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer
            | StorageClass::Workgroup
            | StorageClass::CrossWorkgroup
            | StorageClass::TaskPayloadWorkgroupEXT => {}
            _ => self.graph.sources.push((reader, root)),
        }
    }

    fn write(&mut self, pointer: Id, value: Node) {
        let (root, _) = self.root(pointer);
        self.written.set(root, true);
        let outlives_call = self.ctx.parent(root).is_none().then_some(Runs(self.function));
        for node in [value, Value(pointer), Runs(self.block)].into_iter().chain(outlives_call) {
            self.edge(node, Contents(root));
        }
    }

    /// A pointer argument is copied into a slot before the call, and out of it afterwards.
    fn call(&mut self, call: Id) {
        let (ctx, callee) = (self.ctx, self.ctx.arg(call, 0));
        let pairs: Vec<(Id, Id)> = ctx.args(call).skip(1).zip(ctx.params(callee).iter().copied()).collect();
        let mut outputs = vec![(Value(callee), Value(call)), (Ends(callee), Ends(call))];
        let mut inputs = Vec::new();
        for &(arg, param) in &pairs {
            let (before, after) = (Slot(call, param, false), Slot(call, param, true));
            if ctx.is_pointer_type(ctx.ty(arg)) {
                self.read(arg, before);
                self.edge(Value(arg), before);
                if self.written.get(param) {
                    self.write(arg, after);
                    outputs.push((Contents(param), after));
                }
            }
            self.graph.add(Value(arg), Value(param), Way::Down);
            self.graph.add(before, Contents(param), Way::Down);
            inputs.extend([Value(arg), before]);
        }
        for (inner, outer) in outputs {
            self.graph.add(inner, outer, Way::Up);
            let mask = self.summaries.get(&inner).copied().unwrap_or(0);
            for (_, &input) in inputs.iter().enumerate().filter(|(at, _)| mask >> (at % 64) & 1 != 0) {
                self.edge(input, outer);
            }
        }
        [Runs(self.block), Runs(self.function)]
            .into_iter()
            .for_each(|node| self.graph.add(node, Runs(callee), Way::Down));
        if self.may_end.get(callee) {
            self.edge(Ends(call), Choice(self.block));
            [Ends(call), Runs(self.block)].into_iter().for_each(|node| self.edge(node, Ends(self.function)));
        }
    }
}

enum Nature {
    /// The same for the quad, whatever the operands.
    Uniform,
    /// The same if the operands are.
    Dependent,
    Divergent,
}

fn nature(ctx: &Context, inst: Id) -> Nature {
    let op = ctx.op(inst);
    let grouping = op.entry().and_then(|entry| entry.operands().get(3)).map(|operand| operand.kind);
    match op {
        _ if ctx.ty(inst).is_none() => Nature::Dependent,
        _ if grouping == Some(spirel_grammar::OperandKind::GroupOperation) => {
            match GroupOperation(ctx.literal(inst, 1)) {
                GroupOperation::Reduce if op != Op::GroupNonUniformBallotBitCount => Nature::Uniform,
                GroupOperation::Reduce | GroupOperation::ClusteredReduce => Nature::Dependent,
                _ => Nature::Divergent,
            }
        }
        Op::GroupNonUniformAll
        | Op::GroupNonUniformAny
        | Op::GroupNonUniformAllEqual
        | Op::GroupNonUniformBallot
        | Op::GroupNonUniformBroadcast
        | Op::GroupNonUniformBroadcastFirst
        | Op::GroupNonUniformQuadBroadcast
        | Op::GroupNonUniformQuadAllKHR
        | Op::GroupNonUniformQuadAnyKHR
        | Op::GroupAll
        | Op::GroupAny
        | Op::GroupBroadcast
        | Op::SubgroupAllKHR
        | Op::SubgroupAnyKHR
        | Op::SubgroupAllEqualKHR
        | Op::SubgroupBallotKHR
        | Op::SubgroupFirstInvocationKHR
        | Op::SubgroupReadInvocationKHR => Nature::Uniform,
        Op::GroupNonUniformElect | Op::GroupNonUniformInverseBallot | Op::IsHelperInvocationEXT => Nature::Divergent,
        Op::Load | Op::ExtInst => Nature::Dependent,
        _ if matches!(op.class(), Class::Image | Class::NonUniform) => Nature::Dependent,
        // Atomics, clocks, and whatever the table of effects does not know.
        _ if ctx.effects(inst).has(Effects::WRITES) => Nature::Divergent,
        _ => Nature::Dependent,
    }
}

/// Whether an input, or its member at `index`, is the same across a primitive or a subgroup.
fn is_flat(ctx: &Context, variable: Id, index: Id) -> bool {
    let (block, member) = (ctx.pointee(ctx.ty(variable)), ctx.int_value(index));
    let find = |kind| ctx.decoration(variable, kind).or_else(|| ctx.member_decoration(block, member? as u32, kind));
    let Some(&[built_in]) = find(Decoration::BuiltIn) else {
        return [Decoration::Flat, Decoration::PerPrimitiveEXT, Decoration::PerVertexKHR]
            .into_iter()
            .any(|kind| find(kind).is_some());
    };
    matches!(
        BuiltIn(built_in),
        BuiltIn::FrontFacing
            | BuiltIn::PrimitiveId
            | BuiltIn::Layer
            | BuiltIn::ViewportIndex
            | BuiltIn::ViewIndex
            | BuiltIn::DeviceIndex
            | BuiltIn::DrawIndex
            | BuiltIn::ShadingRateKHR
            | BuiltIn::FragSizeEXT
            | BuiltIn::SampleId
            | BuiltIn::SamplePosition
            | BuiltIn::WorkgroupId
            | BuiltIn::WorkgroupSize
            | BuiltIn::NumWorkgroups
            | BuiltIn::SubgroupId
            | BuiltIn::SubgroupSize
            | BuiltIn::NumSubgroups
    )
}
