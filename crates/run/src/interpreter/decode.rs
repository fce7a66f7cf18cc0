//! Lays out an entry point's functions as one list of steps.

use super::decode_pure::{computed, not_evaluated, require};
use super::floats::{FloatRules, Liberty};
use super::group::Collective;
use super::machine::{Block, Code, Step, Switch};
use super::memory::Piece;
use super::pure::Pure;
use super::registers::Slot;
use crate::allowance::Allowance;
use crate::declarations::{Declarations, Variable};
use crate::error::{Result, invalid, unsupported};
use crate::outline::{WHOLE, is_annotation};
use crate::types::Ty;
use rustc_hash::FxHashMap;
use spirel_binary::Inst;
use spirel_eval::Operation;
use spirel_grammar::{Decoration, ExecutionModel, ExtSet, FPRoundingMode, GlslOp, Op, OpenClOp, OperandKind};
use std::rc::Rc;

/// A variable of at most this many lanes that is only loaded and stored whole lives in registers.
const PROMOTED_LANES: u64 = 16;
/// An instruction without a result that copies at most this many lanes counts as one step.
const FREE_LANES: u64 = 16;
const MAX_PIECES: u64 = 1 << 24;

#[derive(Clone)]
struct Function {
    entry: u32,
    parameters: Vec<Slot>,
    result: Slot,
    /// Whether it, or anything it calls, waits for other invocations.
    waits: bool,
}

#[derive(Clone, Copy, Default)]
struct Use {
    /// The label of the block that defines the id.
    block: u32,
    /// Whether it is used in another block.
    escapes: bool,
    /// Whether it is used other than as the address of a load or a store.
    addressed: bool,
}

pub(super) struct Decoder<'d, 'm> {
    pub d: &'d mut Declarations<'m>,
    pub code: Code,
    /// The instruction being decoded.
    pub current: Inst<'m>,
    pub model: ExecutionModel,
    pub promoted: FxHashMap<u32, Slot>,
    pub pieces: FxHashMap<Ty, Rc<[Piece]>>,
    /// The variables of functions that live in memory.
    pub locals: Vec<Variable>,
    pub layouts: Allowance,
    /// The lanes that the current instruction's steps copy.
    moved: u64,
    rules: FloatRules,
    functions: FxHashMap<u32, Function>,
    uses: FxHashMap<u32, Use>,
    labels: FxHashMap<u32, u32>,
    /// For each label, the values that its block hands to phis, with where they go.
    outgoing: FxHashMap<u32, Vec<(Slot, u32)>>,
    /// For each phi, where its predecessors leave its value.
    incoming: FxHashMap<u32, Slot>,
    /// Registers of values that do not outlive their block, by lane count: in use, and free again.
    borrowed: Vec<Slot>,
    spare: FxHashMap<u32, Vec<u32>>,
    last_wait: Option<usize>,
    result: Slot,
}

/// Visits a graph depth first, and lists each node after its successors. Also tells whether there is a cycle.
fn post_order(root: u32, successors: impl Fn(u32) -> Vec<u32>) -> (Vec<u32>, bool) {
    let (mut order, mut cyclic) = (Vec::new(), false);
    let mut finished = FxHashMap::from_iter([(root, false)]);
    let mut stack = vec![(root, successors(root).into_iter())];
    while let Some((node, rest)) = stack.last_mut() {
        match rest.next().map(|next| (next, finished.get(&next))) {
            Some((_, Some(&done))) => cyclic |= !done,
            Some((next, None)) => {
                finished.insert(next, false);
                stack.push((next, successors(next).into_iter()));
            }
            None => {
                finished.insert(*node, true);
                order.extend(stack.pop().map(|(node, _)| node));
            }
        }
    }
    (order, cyclic)
}

fn branch_targets(inst: Inst) -> impl Iterator<Item = u32> {
    let skipped = match inst.op() {
        Op::Branch | Op::SelectionMerge | Op::LoopMerge => 0,
        Op::BranchConditional | Op::Switch => 1,
        _ => usize::MAX,
    };
    inst.id_args().skip(skipped).take(if inst.op() == Op::LoopMerge { 2 } else { usize::MAX })
}

impl<'d, 'm> Decoder<'d, 'm> {
    /// Decodes `root` and all that it calls. Returns the decoder and the slots of the root's parameters.
    pub fn decode(d: &'d mut Declarations<'m>, root: u32, model: ExecutionModel) -> Result<(Self, Vec<Slot>)> {
        let calls =
            |function| d.body(function).filter(|it| it.op() == Op::FunctionCall).map(|it| it.args()[0]).collect();
        let (order, recursive) = post_order(root, calls);
        if recursive {
            return Err(unsupported("recursion"));
        }
        let mut decoder = Decoder {
            code: Code::default(),
            current: d.module.inst(0),
            model,
            promoted: FxHashMap::default(),
            pieces: FxHashMap::default(),
            locals: Vec::new(),
            rules: FloatRules::new(d, root, model)?,
            functions: FxHashMap::default(),
            uses: FxHashMap::default(),
            moved: 0,
            layouts: Allowance::new(MAX_PIECES, "loading and storing types with over 16 million parts in all"),
            labels: FxHashMap::default(),
            outgoing: FxHashMap::default(),
            incoming: FxHashMap::default(),
            borrowed: Vec::new(),
            spare: FxHashMap::default(),
            last_wait: None,
            result: Slot::default(),
            d,
        };
        for id in order {
            match decoder.function(id) {
                Ok(function) => _ = decoder.functions.insert(id, function),
                Err(error) => decoder.d.registers.fail(id, error),
            }
        }
        let Function { entry, parameters, .. } = decoder.callee(root)?;
        decoder.code.entry = entry;
        Ok((decoder, parameters))
    }

    fn callee(&self, id: u32) -> Result<Function> {
        let failure = || self.d.registers.slot(id).err().unwrap_or_else(|| invalid(format!("%{id} is not a function")));
        self.functions.get(&id).cloned().ok_or_else(failure)
    }

    pub fn emit(&mut self, step: Step) {
        if let Step::Wait(collective) = &step {
            self.last_wait = Some(self.code.steps.len());
            self.code.waits_in_subgroup = true;
            self.code.waits_in_workgroup |= collective.spans_workgroup;
        }
        self.moved += match step {
            Step::Pure(Pure::Copy { count, .. } | Pure::Repeat { count, .. }) => count.into(),
            Step::Load { ref pieces, .. } | Step::Store { ref pieces, .. } => pieces.len() as u64,
            _ => 0,
        };
        self.code.steps.push(step);
        self.code.origins.push(self.current.index() as u32);
    }

    pub fn emit_pure(&mut self, step: Pure) {
        self.emit(Step::Pure(step));
    }

    fn use_of(&self, id: u32) -> Use {
        self.uses.get(&id).copied().unwrap_or_default()
    }

    /// Registers that are free again when the block ends.
    pub fn temporary(&mut self, count: u32) -> Result<Slot> {
        let slot = match self.spare.get_mut(&count).and_then(Vec::pop) {
            Some(at) => Slot { at, count, ..Slot::default() },
            None => self.d.registers.scratch(count.into())?,
        };
        self.borrowed.push(slot);
        Ok(slot)
    }

    /// Temporary registers for a value of a type.
    pub fn temporary_of(&mut self, ty: Ty) -> Result<Slot> {
        match u32::try_from(self.d.types[ty].lanes) {
            Ok(lanes) if self.d.types[ty].unsupported.is_none() => Ok(Slot { ty, ..self.temporary(lanes)? }),
            _ => self.d.registers.allocate(&self.d.types, ty),
        }
    }

    /// Registers for the current instruction's result.
    pub fn result_slot(&mut self) -> Result<Slot> {
        let (id, ty) = (self.current.id(), self.d.types.of(self.current.ty()));
        let slot = match self.use_of(id).escapes {
            true => self.d.registers.allocate(&self.d.types, ty)?,
            false => self.temporary_of(ty)?,
        };
        self.d.registers.define(id, slot);
        Ok(slot)
    }

    fn function(&mut self, id: u32) -> Result<Function> {
        let body: Vec<Inst<'m>> = self.d.body(id).filter(|&inst| !is_annotation(inst)).collect();
        let mut chunks = body.chunk_by(|_, next| next.op() != Op::Label);
        let [header, parameters @ ..] = chunks.next().unwrap_or_default() else {
            return Err(invalid(format!("%{id} is not a function")));
        };
        let blocks: Vec<&[Inst<'m>]> = chunks.collect();
        let Some(first) = blocks.first() else {
            return Err(unsupported(format!("calling the import `{}`", self.d.name(id, WHOLE).unwrap_or_default())));
        };
        self.result = self.d.registers.allocate(&self.d.types, self.d.types.of(header.ty()))?;
        let parameter = |inst: &Inst| {
            let slot = self.d.registers.allocate(&self.d.types, self.d.types.of(inst.ty()))?;
            self.d.registers.define(inst.id(), slot);
            Ok(slot)
        };
        let parameters = parameters.iter().map(parameter).collect::<Result<_>>()?;
        self.find_uses(&blocks);

        // Merge blocks are visited first, so they are laid out after their constructs. Invocations
        // that wait then come together by letting the one furthest behind go on.
        let by_label: FxHashMap<u32, &[Inst<'m>]> = blocks.iter().map(|&block| (block[0].id(), block)).collect();
        let successors = |label| {
            let last_two = by_label[&label].rchunks(2).take(1).flatten();
            last_two.flat_map(|&inst| branch_targets(inst)).filter(|it| by_label.contains_key(it)).collect()
        };
        let (mut order, _) = post_order(first[0].id(), successors);
        order.reverse();
        let entry = self.code.blocks.len() as u32;
        self.labels = order.iter().copied().zip(entry..).collect();
        (self.spare, self.last_wait) = (FxHashMap::default(), None);
        order.iter().flat_map(|label| by_label[label]).for_each(|&inst| self.prepare_phi(inst));
        order.iter().for_each(|label| self.block(by_label[label]));
        Ok(Function { entry, parameters, result: self.result, waits: self.last_wait.is_some() })
    }

    fn find_uses(&mut self, blocks: &[&[Inst<'m>]]) {
        for block in blocks {
            block.iter().for_each(|inst| self.uses.entry(inst.id()).or_default().block = block[0].id());
        }
        for (label, inst) in blocks.iter().flat_map(|block| block.iter().map(|inst| (block[0].id(), inst))) {
            let whole_access = matches!(inst.op(), Op::Load | Op::Store | Op::LifetimeStart | Op::LifetimeStop);
            for (position, id) in inst.id_args().enumerate() {
                let used = self.uses.entry(id).or_default();
                used.escapes |= used.block != label || inst.op() == Op::Phi;
                used.addressed |= !(whole_access && position == 0);
            }
        }
    }

    fn prepare_phi(&mut self, inst: Inst<'m>) {
        if inst.op() != Op::Phi {
            return;
        }
        // A failure shows again when the phi itself is decoded.
        let Ok(slot) = self.d.registers.allocate(&self.d.types, self.d.types.of(inst.ty())) else { return };
        self.incoming.insert(inst.id(), slot);
        for pair in inst.args().chunks_exact(2) {
            self.outgoing.entry(pair[1]).or_default().push((slot, pair[0]));
        }
    }

    fn block(&mut self, insts: &[Inst<'m>]) {
        let index = self.code.blocks.len();
        self.code.blocks.push(Block { start: self.code.steps.len() as u32, cost: 0, instructions: 0 });
        for &inst in insts {
            self.current = inst;
            if matches!(inst.op(), Op::Label | Op::SelectionMerge | Op::LoopMerge) {
                continue;
            }
            // What cannot run matters only if an invocation gets there.
            if let Err(error) = self.instruction(insts[0].id()) {
                self.d.registers.fail(inst.id(), error.clone());
                self.emit(Step::Fail(Box::new(error)));
            }
            let value = if inst.op() == Op::Store { inst.args()[1] } else { inst.id() };
            let block = &mut self.code.blocks[index];
            let moved = Some(std::mem::take(&mut self.moved)).filter(|&moved| moved > FREE_LANES);
            block.cost += u64::from(self.d.registers.count(value)).max(moved.unwrap_or(1));
            block.instructions += 1;
        }
        if !self.current.op().is_terminator() {
            self.emit(Step::Fail(Box::new(invalid(format!("block %{} has no terminator", insts[0].id())))));
        }
        for slot in self.borrowed.drain(..) {
            self.spare.entry(slot.count).or_default().push(slot.at);
        }
    }

    fn instruction(&mut self, label: u32) -> Result<()> {
        let (inst, args) = (self.current, self.current.args());
        match inst.op() {
            op if op.is_branch() => self.branch(label)?,
            Op::Return => self.emit(Step::Return),
            Op::ReturnValue => {
                let Slot { at, count, .. } = self.result;
                self.emit_pure(Pure::Copy { to: at, from: self.d.sized(args, 0, count)?, count });
                self.emit(Step::Return);
            }
            Op::Kill | Op::TerminateInvocation => self.emit(Step::Kill),
            Op::Unreachable => self.emit(Step::Unreachable),
            Op::DemoteToHelperInvocation => self.emit(Step::Demote),
            Op::IsHelperInvocationEXT => {
                let to = self.result_slot()?;
                require(to.count == 1)?;
                self.emit(Step::IsHelper { to: to.at });
            }
            Op::Phi => {
                let to = self.result_slot()?;
                let from = self.incoming.get(&inst.id()).filter(|from| from.count == to.count);
                self.emit_pure(Pure::copy(to.at, *from.ok_or_else(|| invalid("a phi is misplaced"))?));
            }
            Op::FunctionCall => self.call()?,
            Op::Variable => self.variable()?,
            // Invocations take turns, so memory is always coherent and critical sections never overlap.
            Op::MemoryBarrier | Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {}
            Op::ExtInst => match inst.ext_inst() {
                Some((ExtSet::Glsl, number)) => self.compute(Operation::Glsl(GlslOp(number)), &args[2..])?,
                Some((ExtSet::OpenCl, number)) => self.compute(Operation::OpenCl(OpenClOp(number)), &args[2..])?,
                other => return Err(unsupported(other.map_or("an unknown instruction set", |(set, _)| set.name()))),
            },
            op => {
                if !(self.memory_access()? || self.collective()? || self.image_access()?) {
                    self.compute(Operation::Core(op), args)?;
                }
            }
        }
        Ok(())
    }

    fn compute(&mut self, operation: Operation, args: &[u32]) -> Result<()> {
        let id = self.current.id();
        if self.extended_access(operation, args)? {
            return Ok(());
        } else if self.current.ty() == 0 {
            return Err(not_evaluated(operation));
        } else if self.d.has(id, Decoration::SaturatedConversion) {
            return Err(unsupported("the SaturatedConversion decoration"));
        }
        let mut to = self.result_slot()?;
        let float = self.d.types.shape(to.ty).ok().map(|shape| shape.scalar).filter(|scalar| scalar.is_float());
        let liberty = float.map_or(Liberty::None, |ty| self.rules.liberty(self.d, id, ty));
        let rounding = self.d.decoration(id, WHOLE, Decoration::FPRoundingMode).map(FPRoundingMode);
        let natural = if float.is_some() { FPRoundingMode::RTE } else { FPRoundingMode::RTZ };
        let mut steps = Vec::new();
        match rounding.filter(|&mode| mode != natural) {
            None => self.d.lower_pure(operation, args, &mut to, liberty, &mut steps)?,
            Some(mode) if float.is_some() => {
                return Err(unsupported(format!("rounding mode {mode} for a float result")));
            }
            Some(mode) => {
                let rounding = [GlslOp::RoundEven, GlslOp::Trunc, GlslOp::Ceil, GlslOp::Floor][mode.0 as usize % 4];
                let from = self.d.operand(args, 0)?;
                let whole = Slot { ty: from.ty, ..self.temporary(from.count)? };
                let shapes = (self.d.types.shape(from.ty)?, self.d.types.shape(to.ty)?);
                steps.push(self.d.evaluated(Operation::Glsl(rounding), None, args, whole, liberty)?);
                steps.push(computed(operation, None, &[(whole, shapes.0)], (to, shapes.1), liberty)?);
            }
        }
        let computes =
            matches!(steps.last(), Some(Pure::Lanes(_) | Pure::Whole(_))) && self.current.op() != Op::Bitcast;
        if let Some(ty) = float.filter(|ty| computes && self.rules.flushed.contains(&ty.width().into())) {
            steps.push(Pure::FlushDenormals { to: to.at, count: to.count, ty });
        }
        self.d.registers.define(id, to);
        steps.into_iter().for_each(|step| self.emit_pure(step));
        Ok(())
    }

    fn variable(&mut self) -> Result<()> {
        let inst = self.current;
        let (_, ty) = self.d.pointee(self.d.types.of(inst.ty()))?;
        let initializer = inst.args().get(1).copied();
        if !self.use_of(inst.id()).addressed && self.d.types[ty].lanes <= PROMOTED_LANES {
            let slot = self.d.registers.allocate(&self.d.types, ty)?;
            self.promoted.insert(inst.id(), slot);
            self.emit_pure(Pure::undefined(slot));
        } else {
            let variable = self.d.declare_variable(inst)?;
            self.locals.push(variable);
            self.emit(Step::Forget { region: variable.region as u32 });
        }
        initializer.map_or(Ok(()), |value| self.store(inst.id(), self.d.registers.slot(value)?))
    }

    fn call(&mut self) -> Result<()> {
        let args = self.current.args();
        let callee = self.callee(args[0])?;
        for (index, &Slot { at, count, .. }) in callee.parameters.iter().enumerate() {
            self.emit_pure(Pure::Copy { to: at, from: self.d.sized(args, 1 + index, count)?, count });
        }
        if callee.waits {
            self.last_wait = Some(self.code.steps.len());
        }
        self.emit(Step::Call(callee.entry));
        let to = self.result_slot()?;
        require(to.count == callee.result.count)?;
        if to.count > 0 {
            self.emit_pure(Pure::copy(to.at, callee.result));
        }
        Ok(())
    }

    fn branch(&mut self, label: u32) -> Result<()> {
        let (inst, args) = (self.current, self.current.args());
        // Values for all successors' phis are left first, since a phi reads its own only on entry.
        for (Slot { at, count, .. }, value) in self.outgoing.remove(&label).unwrap_or_default() {
            self.emit_pure(Pure::Copy { to: at, from: self.d.sized(&[value], 0, count)?, count });
        }
        let block = |label| self.labels.get(&label).copied().ok_or_else(|| invalid(format!("%{label} is not a block")));
        let targets: Vec<u32> = branch_targets(inst).map(block).collect::<Result<_>>()?;
        // Without meeting at a back edge, invocations in different iterations would look alike.
        let mut headers = targets.iter().filter_map(|&target| self.code.blocks.get(target as usize));
        if headers.any(|header| self.last_wait >= Some(header.start as usize)) {
            self.emit(Step::Wait(Box::new(Collective::meeting(false))));
        }
        let step = match inst.op() {
            Op::Branch => Step::Jump(targets[0]),
            Op::BranchConditional => {
                Step::Branch { condition: self.d.sized(args, 0, 1)?, yes: targets[0], no: targets[1] }
            }
            _ => {
                let mask = self.d.types.shape(self.d.operand(args, 0)?.ty)?.scalar.mask();
                let literals = inst.operands().filter(|it| it.kind == OperandKind::LiteralContextDependentNumber);
                let values =
                    literals.map(|it| it.words.iter().rev().fold(0, |bits, &low| bits << 32 | u64::from(low)) & mask);
                let mut cases: Vec<_> = values.zip(targets[1..].iter().copied()).collect();
                cases.sort_unstable();
                Step::Switch(Box::new(Switch { selector: self.d.sized(args, 0, 1)?, default: targets[0], cases }))
            }
        };
        self.emit(step);
        Ok(())
    }
}
