//! Lays out an entry point's functions as one list of steps.

use super::Purpose;
use super::checks::Loops;
use super::decode_access::MemoryOperands;
use super::decode_pure::require;
use super::floats::FloatRules;
use super::group::Collective;
use super::machine::{Block, Code, Step, Switch};
use super::memory::{Piece, REGION_SPAN};
use super::outside::Vertex;
use super::pure::Pure;
use super::registers::{Cell, Slot, ZERO};
use crate::allowance::Allowance;
use crate::declarations::{Declarations, Variable};
use crate::error::{Result, invalid, unsupported};
use crate::hazard::Hazard;
use crate::outline::{WHOLE, is_annotation};
use crate::types::{Kind, Ty};
use crate::{EntryPoint, State};
use rustc_hash::FxHashMap;
use spirel_binary::Inst;
use spirel_eval::Operation;
use spirel_grammar::{
    Decoration, ExecutionMode, ExtSet, FunctionControl, FunctionParameterAttribute, GlslOp, MemoryAccess, Op, OpenClOp,
    OperandKind, StorageClass,
};
use std::rc::Rc;

/// A variable of at most this many lanes that is only loaded and stored whole lives in registers.
const PROMOTED_LANES: u64 = 16;
/// An instruction without a result that copies at most this many lanes counts as one step.
const FREE_LANES: u64 = 16;
const MAX_PIECES: u64 = 1 << 24;

#[derive(Clone)]
pub(super) struct Function {
    pub entry: u32,
    pub parameters: Vec<Slot>,
    pub result: Slot,
    /// Whether it, or anything it calls, waits for other invocations.
    pub waits: bool,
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
    pub entry: &'d EntryPoint,
    /// Whether invocations stop to compare the indices that must be the same in all.
    pub audits: bool,
    pub promoted: FxHashMap<u32, Slot>,
    pub pieces: FxHashMap<Ty, Rc<[Piece]>>,
    /// The variables of functions that live in memory.
    pub locals: Vec<Variable>,
    pub layouts: Allowance,
    /// The lanes that the current instruction's steps copy.
    moved: u64,
    pub rules: FloatRules,
    pub loops: Loops,
    /// What is emitted to each stream.
    pub vertices: FxHashMap<u32, Rc<Vertex>>,
    /// The variable that an intersection shader reports.
    pub hit_attributes: Option<u32>,
    constants: FxHashMap<u64, u32>,
    /// The function being decoded.
    pub function: u32,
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

fn is_variable(inst: Inst) -> bool {
    matches!(inst.op(), Op::Variable | Op::UntypedVariableKHR)
}

pub(super) fn branch_targets(inst: Inst) -> impl Iterator<Item = u32> {
    let skipped = match inst.op() {
        Op::Branch | Op::SelectionMerge | Op::LoopMerge => 0,
        Op::BranchConditional | Op::Switch => 1,
        _ => usize::MAX,
    };
    inst.id_args().skip(skipped).take(if inst.op() == Op::LoopMerge { 2 } else { usize::MAX })
}

impl<'d, 'm> Decoder<'d, 'm> {
    /// Decodes an entry point and all that it calls. Returns the decoder and the slots of its parameters.
    pub fn decode(d: &'d mut Declarations<'m>, entry: &'d EntryPoint, purpose: Purpose) -> Result<(Self, Vec<Slot>)> {
        let (root, module) = (entry.function, d.module);
        let is_function = |&id: &u32| module.def(id).is_some_and(|inst| inst.op() == Op::Function);
        let calls = |function| {
            d.body(function).filter(|&inst| !is_annotation(inst)).flat_map(Inst::id_args).filter(is_function).collect()
        };
        let (order, recursive) = post_order(root, calls);
        if recursive {
            return Err(unsupported("recursion"));
        }
        let prefers_poison = d.modes(root, ExecutionMode::ArithmeticPoisonKHR).next().is_some();
        let mut decoder = Decoder {
            code: Code { prefers_poison, ..Code::default() },
            current: d.module.inst(0),
            entry,
            audits: purpose == Purpose::Audit,
            loops: Loops::default(),
            vertices: FxHashMap::default(),
            hit_attributes: d.variables.iter().find(|it| it.storage == StorageClass::HitAttributeKHR).map(|it| it.id),
            constants: FxHashMap::default(),
            function: root,
            promoted: FxHashMap::default(),
            pieces: FxHashMap::default(),
            locals: Vec::new(),
            rules: FloatRules::new(d, root, entry.model)?,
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

    pub fn callee(&self, id: u32) -> Result<Function> {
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
            Step::Pure(Pure::Copy { count, .. } | Pure::Repeat { count, .. } | Pure::Mark { count, .. }) => {
                count.into()
            }
            Step::Load(ref transfer) | Step::Store(ref transfer) => transfer.pieces.len() as u64,
            Step::Pure(Pure::Fold { from, .. }) => from.count.into(),
            _ => 0,
        };
        self.code.steps.push(step);
        self.code.origins.push(self.current.index() as u32);
    }

    pub fn emit_pure(&mut self, step: Pure) {
        self.emit(Step::Pure(step));
    }

    /// A register that always holds these bits.
    pub fn constant(&mut self, bits: u64) -> Result<u32> {
        if !self.constants.contains_key(&bits) {
            let at = self.d.registers.scratch(1)?.at;
            self.d.registers.image[at as usize] = Cell::new(bits);
            self.constants.insert(bits, at);
        }
        Ok(self.constants[&bits])
    }

    pub fn clear(&mut self, to: Slot) {
        self.emit_pure(Pure::Repeat { to: to.at, from: ZERO, period: 1, count: to.count });
    }

    /// Adds what the decorations of `id` say to the state of a value.
    pub fn mark(&mut self, id: u32, value: Slot) {
        let is_marked = self.audits && self.d.has(id, Decoration::NonUniform);
        let marks = self.d.marks(id, WHOLE) | if is_marked { State::NON_UNIFORM } else { State::default() };
        if marks != State::default() {
            self.emit_pure(Pure::mark(value, marks));
        }
    }

    pub fn is_decoded(&self, label: u32) -> bool {
        self.labels.get(&label).is_some_and(|&block| (block as usize) < self.code.blocks.len())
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
            return Err(unsupported(format!("running the import `{}`", self.d.import_name(id))));
        };
        self.result = self.d.registers.allocate(&self.d.types, self.d.types.of(header.ty()))?;
        let parameter = |inst: &Inst| {
            let slot = self.d.registers.allocate(&self.d.types, self.d.types.of(inst.ty()))?;
            self.d.registers.define(inst.id(), slot);
            Ok(slot)
        };
        let slots: Vec<Slot> = parameters.iter().map(parameter).collect::<Result<_>>()?;
        self.function = id;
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
        order.iter().try_for_each(|label| self.prepare_loop(by_label[label]))?;
        for (position, label) in order.iter().enumerate() {
            self.block(by_label[label], if position == 0 { parameters } else { &[] });
        }
        Ok(Function { entry, parameters: slots, result: self.result, waits: self.last_wait.is_some() })
    }

    fn find_uses(&mut self, blocks: &[&[Inst<'m>]]) {
        for block in blocks {
            block.iter().for_each(|inst| self.uses.entry(inst.id()).or_default().block = block[0].id());
        }
        for (label, inst) in blocks.iter().flat_map(|block| block.iter().map(|inst| (block[0].id(), inst))) {
            let whole_access = matches!(inst.op(), Op::Load | Op::Store | Op::LifetimeStart | Op::LifetimeStop)
                && !MemoryOperands::of(*inst, 0).mask.contains(MemoryAccess::Volatile);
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

    /// A function's first block takes in its `parameters`.
    fn block(&mut self, insts: &[Inst<'m>], parameters: &[Inst<'m>]) {
        let index = self.code.blocks.len();
        self.code.blocks.push(Block { start: self.code.steps.len() as u32, cost: 0, instructions: 0 });
        self.current = insts[0];
        self.count_iterations(insts[0].id());
        for &inst in parameters.iter().chain(insts) {
            self.current = inst;
            if matches!(inst.op(), Op::Label | Op::SelectionMerge | Op::LoopMerge) {
                continue;
            }
            // What cannot run matters only if an invocation gets there.
            if let Err(error) = self.instruction(insts[0].id()) {
                self.d.registers.fail(inst.id(), error.clone());
                self.emit(Step::Fail(Box::new(error)));
            } else if inst.id() != 0 && self.d.registers.count(inst.id()) > 0 && !is_variable(inst) {
                self.d.registers.slot(inst.id()).into_iter().for_each(|result| self.mark(inst.id(), result));
            }
            if inst.op() == Op::FunctionParameter {
                continue;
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
            Op::Return => self.leave_function(),
            Op::ReturnValue => {
                let Slot { at, count, .. } = self.result;
                self.emit_pure(Pure::Copy { to: at, from: self.d.sized(args, 0, count)?, count });
                self.mark(self.function, self.result);
                self.leave_function();
            }
            Op::Kill | Op::TerminateInvocation => self.emit(Step::Kill),
            Op::Unreachable => {
                self.misbehave(Hazard::Unreachable);
                self.emit(Step::End);
            }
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
            Op::FunctionParameter => self.parameter()?,
            Op::Variable | Op::UntypedVariableKHR => self.variable()?,
            // Invocations take turns, so memory is always coherent and critical sections never overlap.
            Op::MemoryBarrier | Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::UntypedPrefetchKHR | Op::ControlBarrierArriveEXT => {}
            Op::AssumeTrueKHR => self.assume(self.d.sized(args, 0, 1)?),
            Op::ExtInst => match inst.ext_inst() {
                Some((ExtSet::Glsl, number)) => self.compute(Operation::Glsl(GlslOp(number)), &args[2..])?,
                Some((ExtSet::OpenCl, number)) => self.compute(Operation::OpenCl(OpenClOp(number)), &args[2..])?,
                Some((ExtSet::AmdTrinary, number)) => self.trinary(number, &args[2..])?,
                other => return Err(unsupported(other.map_or("an unknown instruction set", |(set, _)| set.name()))),
            },
            op => {
                let families = [
                    Self::memory_access,
                    Self::collective,
                    Self::image_access,
                    Self::event,
                    Self::ray_object,
                    Self::cooperative_matrix,
                    Self::cooperative_vector,
                    Self::tensor_layout,
                ];
                for decode in families {
                    if decode(self)? {
                        return Ok(());
                    }
                }
                self.compute(Operation::Core(op), args)?;
            }
        }
        Ok(())
    }

    /// What a pointer that is passed by value points to is copied first.
    fn parameter(&mut self) -> Result<()> {
        let id = self.current.id();
        let by_value = [Decoration::FuncParamAttr.0, FunctionParameterAttribute::ByVal.0];
        if self.d.decorations(id, WHOLE).contains(&&by_value[..]) {
            let passed = self.d.registers.slot(id)?;
            let ty = self.d.target(passed)?;
            let copy = self.d.declare_memory(self.current, ty, None)?;
            let (to, size) = (self.constant(copy.region * REGION_SPAN)?, self.constant(self.d.types[ty].size)?);
            self.locals.push(copy);
            self.emit(Step::CopyBytes { to, from: passed.at, size });
        }
        Ok(())
    }

    fn variable(&mut self) -> Result<()> {
        let inst = self.current;
        let (ty, initializer) = self.d.contents_of(inst)?;
        let is_marked = self.d.types[ty].marks != State::default() || self.d.has(inst.id(), Decoration::Volatile);
        let is_plain = inst.op() == Op::Variable && !is_marked && !self.use_of(inst.id()).addressed;
        if is_plain && self.d.types[ty].lanes <= PROMOTED_LANES {
            let slot = self.d.registers.allocate(&self.d.types, ty)?;
            self.promoted.insert(inst.id(), slot);
            self.emit_pure(Pure::undefined(slot));
        } else {
            let variable = self.d.declare_memory(inst, ty, initializer)?;
            self.locals.push(variable);
            self.emit(Step::Forget { region: variable.region as u32 });
        }
        initializer
            .map_or(Ok(()), |value| self.store(inst.id(), self.d.registers.slot(value)?, MemoryOperands::default()))
    }

    fn call(&mut self) -> Result<()> {
        let args = self.current.args();
        let mut body = self.d.body(args[0]);
        if let Some(header) = body.next().filter(|_| body.all(|inst| inst.op() != Op::Label)) {
            let is_pure = FunctionControl(header.args()[0]).intersects(FunctionControl::Pure | FunctionControl::Const);
            return self.call_import(&self.d.import_name(args[0]), !is_pure);
        }
        let callee = self.callee(args[0])?;
        for (index, &Slot { at, count, ty, .. }) in callee.parameters.iter().enumerate() {
            self.require_same_layout(self.d.operand(args, 1 + index)?.ty, ty)?;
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

    /// Before legalization, HLSL compilers pass a pointer into a buffer for one to a local variable.
    fn require_same_layout(&mut self, argument: Ty, parameter: Ty) -> Result<()> {
        let types = &self.d.types;
        let (&Kind::Pointer(_, given), &Kind::Pointer(_, taken)) = (&types[argument].kind, &types[parameter].kind)
        else {
            return Ok(());
        };
        let (given, taken) = (types.of(given), types.of(taken));
        let offset = |piece: &Piece| piece.offset;
        if given == taken || self.leaves(given)?.iter().map(offset).eq(self.leaves(taken)?.iter().map(offset)) {
            return Ok(());
        }
        Err(unsupported("an argument that points to another layout than its parameter"))
    }

    fn branch(&mut self, label: u32) -> Result<()> {
        let (inst, args) = (self.current, self.current.args());
        // Values for all successors' phis are left first, since a phi reads its own only on entry.
        for (Slot { at, count, .. }, value) in self.outgoing.remove(&label).unwrap_or_default() {
            self.emit_pure(Pure::Copy { to: at, from: self.d.sized(&[value], 0, count)?, count });
        }
        self.note_loop_edges(label);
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
