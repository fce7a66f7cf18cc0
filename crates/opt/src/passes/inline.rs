//! Inlining.
//!
//! A function with one call is moved into its caller, from the top down, so each instruction of a
//! long chain is handled once. A function with several gets its own callees first, is cleaned once,
//! and is then copied.

use super::bounds::too_deep_to_inline;
use super::inlined_at::Scopes;
use crate::flow::{add_selection_merge, end_in_return, merge_returns};
use crate::session::{Flow, Session, function_size, replace_value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{FunctionControl, Op, ShaderDebugOp};
use spirel_ir::{CallGraph, Context, Id, Loc};

/// The largest function that is copied, in instructions.
pub const LARGEST_COPIED: usize = 200_000;

/// What to inline, and how.
#[derive(Clone, Copy)]
pub(crate) struct Inlining<'a> {
    /// Whether to inline a function, given how often it is called. It sees one with several calls after `clean`.
    pub wanted: &'a dyn Fn(&Context, Id, usize) -> bool,
    /// What to do to a function before it is copied.
    pub clean: &'a dyn Fn(&mut Session, Id),
    /// Whether later passes remove unreachable functions and promote variables. It then helps to say
    /// where the variables' lives begin.
    pub is_pipeline: bool,
}

#[derive(Clone, Copy)]
enum Plan {
    Move,
    Copy { size: usize },
}

/// Inlines within everything that an entry point or an export reaches. Functions that were moved are
/// removed; those that were copied stay.
pub(crate) fn inline(s: &mut Session, inlining: Inlining) {
    let graph = CallGraph::new(s.ctx);
    let mut kept_as_calls = too_deep_to_inline(s.ctx, &graph);
    kept_as_calls.extend(wrap_aborts(s, &graph, false));
    let mut plans: FxHashMap<Id, Plan> = FxHashMap::default();
    let unreached =
        s.ctx.functions().into_iter().filter(|&function| !inlining.is_pipeline && !graph.contains(function));
    let stray_calls = unreached
        .flat_map(|function| s.ctx.function_insts(function))
        .filter(|&inst| s.ctx.op(inst) == Op::FunctionCall);
    let still_needed: FxHashSet<Id> = stray_calls.map(|call| s.ctx.arg(call, 0)).collect();
    for &function in
        graph.bottom_up().iter().filter(|&&function| !s.ctx.blocks(function).is_empty()).collect::<Vec<_>>()
    {
        let calls = graph.calls_of(function).len();
        let forbidden = FunctionControl(s.ctx.literal(function, 0)).contains(FunctionControl::DontInline)
            || s.ctx.linkage(function).is_some_and(|linkage| linkage == spirel_grammar::LinkageType::WeakAMD);
        let possible = calls > 0
            && !forbidden
            && !is_behind_stub(s.ctx, &graph, function)
            && !graph.is_recursive(function)
            && !kept_as_calls.contains(&function);
        if possible
            && calls == 1
            && !graph.is_external(function)
            && !still_needed.contains(&function)
            && (inlining.wanted)(s.ctx, function, 1)
        {
            plans.insert(function, Plan::Move);
            continue;
        }
        if graph.callees(function).iter().any(|callee| plans.contains_key(callee)) {
            Inliner::new(s, &plans, inlining.is_pipeline).inline_into(function);
        }
        if possible {
            (inlining.clean)(s, function);
            let size = function_size(s.ctx, function);
            if size <= LARGEST_COPIED
                && (inlining.wanted)(s.ctx, function, calls + usize::from(graph.is_external(function)))
            {
                merge_returns(s, function);
                plans.insert(function, Plan::Copy { size });
            }
        }
    }
}

/// Inlines one call, by moving a copy of its callee.
pub(crate) fn inline_call(s: &mut Session, call: Id) {
    let (callee, ctx) = (s.ctx.arg(call, 0), &mut *s.ctx);
    let copy = ctx.add_function(ctx.arg(callee, 1), FunctionControl::None);
    s.copies.clear();
    ctx.params(callee).iter().zip(ctx.params(copy)).for_each(|(&param, &own)| s.copies.set(param, own));
    let originals = ctx.blocks(callee).to_vec();
    let blocks = ctx.clone_blocks(&originals, &mut s.copies);
    ctx.set_blocks(copy, blocks);
    ctx.set_arg(call, 0, copy);
    let caller = ctx.parent(ctx.parent(call));
    Inliner::new(s, &FxHashMap::from_iter([(copy, Plan::Move)]), false).inline_into(caller);
}

/// Kernel compilers export a kernel and give it an entry point that only calls it. Inlining that call
/// would only store the kernel twice.
fn is_behind_stub(ctx: &Context, graph: &CallGraph, function: Id) -> bool {
    let is_stub = |&call: &Id| function_size(ctx, ctx.parent(ctx.parent(call))) <= 3;
    ctx.is_exported(function)
        && ctx.has_capability(spirel_grammar::Capability::Kernel)
        && graph.calls_of(function).iter().all(is_stub)
}

/// A continue construct must reach its back edge, so code that ends the invocation cannot be inlined
/// there. In the functions that one leads to, this calls a function that does only that instead.
/// Returns the functions that must stay calls. With `all`, it treats every such function, inlined or not.
pub(crate) fn wrap_aborts(s: &mut Session, graph: &CallGraph, all: bool) -> FxHashSet<Id> {
    let ctx = &mut *s.ctx;
    let aborts = |ctx: &Context, function: Id| {
        ctx.blocks(function).iter().any(|&block| ctx.op(ctx.terminator(block)).is_abort())
    };
    let mut kept = FxHashSet::default();
    if !s.facts.structured
        || !graph.bottom_up().iter().any(|&function| !graph.calls_of(function).is_empty() && aborts(ctx, function))
    {
        return kept;
    }
    let mut in_continue = FxHashSet::default();
    let mut wrappers: FxHashMap<Op, Id> = FxHashMap::default();
    for &function in graph.bottom_up().iter().rev() {
        if in_continue.contains(&function) {
            in_continue.extend(graph.callees(function));
        } else if !graph.callees(function).is_empty() {
            let flow = Flow::new(ctx, function);
            let blocks = flow
                .cfg
                .numbers()
                .filter(|&block| flow.constructs.in_continue(block) || flow.cfg.continue_target(block) == Some(block));
            let calls = blocks
                .flat_map(|block| ctx.insts(flow.cfg.label(block)))
                .filter(|&&inst| ctx.op(inst) == Op::FunctionCall);
            in_continue.extend(calls.map(|&call| ctx.arg(call, 0)));
            continue;
        } else {
            continue;
        }
        for block in ctx.blocks(function).to_vec() {
            let (last, op) = (ctx.terminator(block), ctx.op(ctx.terminator(block)));
            let is_wrapper = !all && ctx.blocks(function).len() == 1 && ctx.insts(block).len() == 1;
            if !op.is_abort() || (all && op == Op::Unreachable) {
                continue;
            } else if is_wrapper || ctx.arg_count(last) > 0 {
                kept.insert(function);
                continue;
            } else if op != Op::Unreachable {
                let wrapper = *wrappers.entry(op).or_insert_with(|| add_wrapper(ctx, op));
                ctx.build_at(block, ctx.body_end(block), |b| b.add(Op::FunctionCall, b.ty(wrapper), &[wrapper], &[]));
            }
            end_in_return(ctx, block);
        }
    }
    kept
}

fn add_wrapper(ctx: &mut Context, op: Op) -> Id {
    let void = ctx.type_void();
    let ty = ctx.type_function(void, &[]);
    let function = ctx.add_function(ty, FunctionControl::None);
    let block = ctx.add_block(function);
    ctx.builder(block, Loc::NONE).add(op, Id::NONE, &[], &[]);
    function
}

/// A function body that is being written out.
struct Frame {
    call: Id,
    blocks: std::vec::IntoIter<Id>,
    /// The block being read, and what is left of it.
    label: Id,
    insts: std::vec::IntoIter<Id>,
    /// The merge block of the outermost loop around that block, going by the layout.
    loop_end: Id,
    marks_lifetimes: bool,
    scopes: Scopes,
}

struct Inliner<'s, 'a> {
    s: &'s mut Session<'a>,
    plans: &'s FxHashMap<Id, Plan>,
    marks_lifetimes: bool,
    frames: Vec<Frame>,
    blocks: Vec<Id>,
    variables: Vec<Id>,
    /// The block being written, and its instructions so far.
    block: Id,
    out: Vec<Id>,
    /// The block that ends as a block of the input did, where that is another.
    last_block_of: FxHashMap<Id, Id>,
}

impl<'s, 'a> Inliner<'s, 'a> {
    fn new(s: &'s mut Session<'a>, plans: &'s FxHashMap<Id, Plan>, marks_lifetimes: bool) -> Self {
        let (frames, blocks, variables, block, out, last_block_of) = Default::default();
        Inliner { s, plans, marks_lifetimes, frames, blocks, variables, block, out, last_block_of }
    }

    fn inline_into(mut self, function: Id) {
        let blocks = self.s.ctx.take_blocks(function);
        self.block = blocks[0];
        let ctx = &mut *self.s.ctx;
        if let Some(call) = ctx.insts(self.block).iter().position(|&inst| ctx.op(inst) == Op::FunctionCall) {
            ctx.keep_definition_before(self.block, call);
        }
        self.push_frame(Id::NONE, blocks, Scopes::default(), false);
        while let Some(frame) = self.frames.last_mut() {
            if let Some(inst) = frame.insts.next() {
                self.visit(inst);
            } else if let Some(label) = frame.blocks.next() {
                self.block = label;
                self.read_block(label);
            } else {
                self.frames.pop();
            }
        }
        let ctx = &mut *self.s.ctx;
        for &block in &self.blocks {
            for position in 0..ctx.phis(block).len() {
                ctx.map_args(ctx.insts(block)[position], |_, arg| self.last_block_of.get(&arg).copied().unwrap_or(arg));
            }
        }
        ctx.set_blocks(function, self.blocks);
        ctx.add_locals(function, &self.variables);
        ctx.sort_blocks(function);
        if self.s.facts.mislabelled_pointers {
            super::retype::retype_pointers(ctx, function);
        }
    }

    /// Starts on a body, whose first block goes on where the output stands.
    fn push_frame(&mut self, call: Id, mut blocks: Vec<Id>, scopes: Scopes, marks_lifetimes: bool) {
        self.split_loop_headers(&mut blocks);
        // The caller's code goes on in the block that returns, so that comes last.
        let ctx = &*self.s.ctx;
        if let Some(position) =
            blocks.iter().rposition(|&block| call.is_some() && ctx.op(ctx.terminator(block)).is_return())
        {
            if position > 0 {
                blocks[position..].rotate_left(1);
            } else {
                // The others cannot be reached.
                blocks.truncate(1);
            }
        }
        let mut blocks = blocks.into_iter();
        let entry = blocks.next().unwrap_or_default();
        self.frames.push(Frame {
            call,
            blocks,
            label: entry,
            insts: Default::default(),
            loop_end: Id::NONE,
            marks_lifetimes,
            scopes,
        });
        self.read_block(entry);
    }

    fn read_block(&mut self, label: Id) {
        let (ctx, Some(frame)) = (&mut *self.s.ctx, self.frames.last_mut()) else { return };
        if frame.loop_end == label || frame.loop_end.is_none() {
            frame.loop_end = ctx
                .merge_inst(label)
                .filter(|&merge| ctx.op(merge) == Op::LoopMerge)
                .map_or(Id::NONE, |merge| ctx.arg(merge, 0));
        }
        (frame.label, frame.insts) = (label, ctx.take_insts(label).into_iter());
    }

    /// An `OpLoopMerge` must stay in the block that the back edge goes to, so calls move out of that.
    fn split_loop_headers(&mut self, blocks: &mut Vec<Id>) {
        let ctx = &mut *self.s.ctx;
        for position in 0..blocks.len() {
            let header = blocks[position];
            let Some(merge) = ctx.merge_inst(header).filter(|&merge| ctx.op(merge) == Op::LoopMerge) else { continue };
            if !ctx
                .insts(header)
                .iter()
                .any(|&inst| ctx.op(inst) == Op::FunctionCall && self.plans.contains_key(&ctx.arg(inst, 0)))
            {
                continue;
            }
            ctx.take_merge_inst(header);
            let body = ctx.split_block(header, ctx.body_start(header));
            ctx.append_to_body(header, merge);
            blocks.push(body);
            if ctx.targets(body).any(|target| target == header) {
                let latch = ctx.split_block(body, ctx.body_end(body));
                ctx.set_arg(merge, 1, latch);
                blocks.push(latch);
            } else if ctx.targets(body).count() > 1
                && !ctx.targets(body).any(|target| ctx.args(merge).any(|exit| exit == target))
            {
                let never = ctx.create_block();
                ctx.builder(never, Loc::NONE).add(Op::Unreachable, Id::NONE, &[], &[]);
                add_selection_merge(ctx, body, never);
                blocks.push(never);
            }
        }
    }

    #[inline]
    fn visit(&mut self, inst: Id) {
        let (ctx, Some(frame)) = (&mut *self.s.ctx, self.frames.last_mut()) else { return };
        let (op, is_inlined) = (ctx.op(inst), frame.call.is_some());
        if is_inlined {
            frame.scopes.relocate(ctx, inst);
        }
        match op {
            Op::FunctionCall if self.enter_call(inst) => {}
            Op::Variable | Op::UntypedVariableKHR if is_inlined => self.hoist_variable(inst),
            Op::Return | Op::ReturnValue if is_inlined => self.leave_call(inst),
            Op::ExtInst if is_inlined && !describes_inlined_code(self.s.ctx, inst) => {}
            _ => {
                self.out.push(inst);
                if op.is_terminator() {
                    self.end_block();
                }
            }
        }
    }

    fn end_block(&mut self) {
        let label = self.frames.last().map_or(self.block, |frame| frame.label);
        if label != self.block {
            self.last_block_of.insert(label, self.block);
        }
        self.s.ctx.set_insts(self.block, self.out.clone());
        self.out.clear();
        self.blocks.push(self.block);
    }

    /// A callee's variable starts afresh at every call.
    fn hoist_variable(&mut self, variable: Id) {
        let ctx = &mut *self.s.ctx;
        let initializer_at = if ctx.op(variable) == Op::Variable { 1 } else { 2 };
        let marks = self.frames.last().is_some_and(|frame| frame.marks_lifetimes) && ctx.op(variable) == Op::Variable;
        let is_storable = |ctx: &Context| {
            ctx.element_count(ctx.pointee(ctx.ty(variable))).is_some()
                || ctx.is_plain_type(ctx.pointee(ctx.ty(variable)))
        };
        let value = match ctx.arg(variable, initializer_at).some() {
            None if marks && is_storable(ctx) => Some(ctx.undef(ctx.pointee(ctx.ty(variable)))),
            initializer => initializer,
        };
        if let Some(value) = value {
            ctx.truncate_operands(variable, initializer_at);
            self.out.push(ctx.create(Op::Store, Id::NONE, &[variable, value], &[]));
            ctx.set_loc(self.out[self.out.len() - 1], ctx.loc(variable));
        }
        self.variables.push(variable);
    }

    fn enter_call(&mut self, call: Id) -> bool {
        let callee = self.s.ctx.arg(call, 0);
        let (params, arguments): (Vec<Id>, Vec<Id>) =
            self.s.ctx.params(callee).iter().copied().zip(self.s.ctx.args(call).skip(1)).unzip();
        let blocks = match self.plans.get(&callee) {
            Some(Plan::Move) => {
                merge_returns(self.s, callee);
                params
                    .iter()
                    .zip(&arguments)
                    .for_each(|(&param, &argument)| replace_value(self.s.ctx, param, argument));
                self.s.ctx.remove(callee);
                self.s.ctx.take_blocks(callee)
            }
            Some(&Plan::Copy { size }) if self.s.may_grow(size) => {
                self.s.copies.clear();
                for (&param, &argument) in params.iter().zip(&arguments) {
                    crate::session::keep_non_uniform(self.s.ctx, param, argument);
                    self.s.copies.set(param, argument);
                }
                let originals = self.s.ctx.blocks(callee).to_vec();
                self.s.ctx.clone_blocks(&originals, &mut self.s.copies)
            }
            _ => return false,
        };
        // Only within a loop can a variable seem to carry a value from the call before.
        let in_loop = self.frames.last().is_some_and(|frame| frame.marks_lifetimes || frame.loop_end.is_some());
        let scopes = Scopes::at_call(self.s.ctx, call);
        self.push_frame(call, blocks, scopes, in_loop && self.marks_lifetimes);
        true
    }

    fn leave_call(&mut self, last: Id) {
        let (ctx, Some(frame)) = (&mut *self.s.ctx, self.frames.pop()) else { return };
        match ctx.arg(last, 0).some() {
            Some(value) => replace_value(ctx, frame.call, value),
            None => ctx.remove(frame.call),
        }
    }
}

/// False for debug information that made sense only while the callee was a function.
fn describes_inlined_code(ctx: &Context, inst: Id) -> bool {
    match ctx.debug_op(inst) {
        Some(ShaderDebugOp::DebugFunctionDefinition) => false,
        Some(ShaderDebugOp::DebugDeclare) => matches!(ctx.op(ctx.arg(inst, 3)), Op::Variable | Op::FunctionParameter),
        _ => true,
    }
}
