//! Turns instructions that read or write memory into steps.

use super::access::{Atomic, Transfer, Update};
use super::decode::Decoder;
use super::decode_pure::{Shaped, binary_kernel, computed, require};
use super::floats::Liberty;
use super::machine::Step;
use super::memory::Piece;
use super::pure::{Bound, Index, Picks, Pure};
use super::registers::Slot;
use crate::error::{Result, unsupported, word};
use crate::outline::WHOLE;
use crate::types::{Kind, Ty};
use crate::{Number, State};
use spirel_binary::Inst;
use spirel_eval::{Fitting, Operation, Scalar, Shape};
use spirel_grammar::{
    Decoration, FPRoundingMode, GlslOp, MemoryAccess, MemorySemantics, Op, OpenClOp as C, OperandKind,
};
use std::rc::Rc;

/// What an instruction says about one of its accesses.
#[derive(Clone, Copy, Default)]
pub(crate) struct MemoryOperands {
    pub mask: MemoryAccess,
    alignment: u32,
}

impl MemoryOperands {
    /// The first or the second set. A copy with one set has it for both its target and its source.
    pub fn of(inst: Inst, which: usize) -> MemoryOperands {
        let masks = inst.arg_kinds().iter().enumerate().filter(|(_, kind)| **kind == OperandKind::MemoryAccess);
        let Some((at, _)) = masks.take(which + 1).last() else { return MemoryOperands::default() };
        let mask = MemoryAccess(inst.args()[at]);
        let alignment = inst.args().get(at + 1).filter(|_| mask.contains(MemoryAccess::Aligned));
        MemoryOperands { mask, alignment: alignment.copied().unwrap_or(0) }
    }
}

impl Decoder<'_, '_> {
    /// Where the lanes of a value of `count` lanes lie in memory of type `ty`.
    pub fn pieces(&mut self, ty: Ty, count: u32) -> Result<Rc<[Piece]>> {
        require(self.d.types[ty].lanes == u64::from(count))?;
        self.leaves(ty)
    }

    /// Where all lanes of a type lie. Each type is paid for once.
    pub fn leaves(&mut self, ty: Ty) -> Result<Rc<[Piece]>> {
        if !self.pieces.contains_key(&ty) {
            self.pieces.insert(ty, self.d.types.leaves(ty, &mut self.layouts)?.into());
        }
        Ok(self.pieces[&ty].clone())
    }

    pub fn memory_operands(&self, which: usize) -> MemoryOperands {
        MemoryOperands::of(self.current, which)
    }

    /// What an atomic's semantics say.
    fn atomic_operands(&self) -> MemoryOperands {
        let semantics =
            self.d.constant(self.current.args()[2]).map_or(MemorySemantics(0), |it| MemorySemantics(it as u32));
        let mask = if semantics.contains(MemorySemantics::Volatile) { MemoryAccess::Volatile } else { MemoryAccess(0) };
        MemoryOperands { mask, alignment: 0 }
    }

    /// The register of a pointer that is about to be accessed.
    pub fn accessed(&mut self, pointer: u32, operands: MemoryOperands) -> Result<u32> {
        self.audit_operand(pointer)?;
        let from = self.d.sized(&[pointer], 0, 1)?;
        if !operands.mask.contains(MemoryAccess::Volatile) {
            return Ok(from);
        }
        let to = self.temporary(1)?;
        self.emit_pure(Pure::Copy { to: to.at, from, count: 1 });
        self.emit_pure(Pure::mark(to, State::VOLATILE));
        Ok(to.at)
    }

    fn transfer(&mut self, pointer: u32, value: Slot, operands: MemoryOperands) -> Result<Transfer> {
        let slot = self.d.registers.slot(pointer)?;
        let target = self.d.target(slot)?;
        // An untyped pointer keeps only the layout that a member gives to its matrices.
        let is_untyped = self.d.pointee(slot.ty)?.1 == Ty::default();
        let laid_out = &self.d.types[target];
        let keeps = laid_out.id == 0 && laid_out.lanes == u64::from(value.count) && value.count > 1;
        let ty = if is_untyped && !keeps { value.ty } else { target };
        Ok(Transfer {
            value: value.at,
            pieces: self.pieces(ty, value.count)?,
            pointer: self.accessed(pointer, operands)?,
            low_bits: operands.alignment.saturating_sub(1),
            marks: self.d.types[ty].marks,
        })
    }

    fn load(&mut self, pointer: u32, to: Slot, operands: MemoryOperands) -> Result<()> {
        if let Some(&from) = self.promoted.get(&pointer) {
            require(from.count == to.count)?;
            self.emit_pure(Pure::copy(to.at, from));
        } else {
            let load = self.transfer(pointer, to, operands)?;
            self.emit(Step::Load(load));
        }
        Ok(())
    }

    pub fn store(&mut self, pointer: u32, from: Slot, operands: MemoryOperands) -> Result<()> {
        if let Some(&to) = self.promoted.get(&pointer) {
            require(from.count == to.count)?;
            self.emit_pure(Pure::copy(to.at, from));
            self.mark(pointer, to);
        } else {
            let store = self.transfer(pointer, from, operands)?;
            self.emit(Step::Store(store));
        }
        Ok(())
    }

    /// Registers for a value of the type that `pointer` points to.
    fn pointee_registers(&mut self, pointer: u32) -> Result<Slot> {
        let ty = self.d.target(self.d.registers.slot(pointer)?)?;
        self.temporary_of(ty)
    }

    /// Decodes the current instruction if it is a core one that accesses memory.
    pub fn memory_access(&mut self) -> Result<bool> {
        let (op, args) = (self.current.op(), self.current.args());
        match op {
            Op::Load | Op::AtomicLoad => {
                let to = self.result_slot()?;
                self.load(args[0], to, if op == Op::Load { self.memory_operands(0) } else { self.atomic_operands() })?;
            }
            Op::Store => self.store(args[0], self.d.operand(args, 1)?, self.memory_operands(0))?,
            Op::AtomicStore => self.store(args[0], self.d.operand(args, 3)?, self.atomic_operands())?,
            Op::CopyMemory => self.copy(args)?,
            Op::CopyMemorySized => {
                self.copy_bytes(args, [0, 1].map(|which| self.memory_operands(which)), self.d.sized(args, 2, 1)?)?
            }
            Op::ArrayLength | Op::UntypedArrayLengthKHR => {
                let (to, rest) = (self.result_slot()?, &args[usize::from(op != Op::ArrayLength)..]);
                let pointer = self.d.operand(rest, 0)?;
                let block = if op == Op::ArrayLength { self.d.target(pointer)? } else { self.d.types.of(args[0]) };
                let member = self.d.types.part(block, rest[1].into())?;
                let stride = self.d.types.sequence(member.ty).map_or(0, |array| array.stride);
                require(to.count == 1 && pointer.count == 1 && stride > 0)?;
                self.emit(Step::ArrayLength { to: to.at, pointer: pointer.at, offset: member.offset, stride });
            }
            Op::PtrDiff => self.pointer_difference()?,
            op => return self.atomic(op),
        }
        Ok(true)
    }

    fn copy(&mut self, args: &[u32]) -> Result<()> {
        let source_is_typed = self.d.pointee(self.d.operand(args, 1)?.ty)?.1 != Ty::default();
        let value = self.pointee_registers(args[usize::from(source_is_typed)])?;
        let size = self.d.types[value.ty].size;
        self.load(args[1], value, self.memory_operands(1))?;
        // A kernel may keep data between the members, as a union does. The load and the store check the operands' promises.
        if self.d.is_physical()
            && self.pieces(value.ty, value.count)?.iter().map(|piece| u64::from(piece.size)).sum::<u64>() < size
        {
            let size = self.constant(size)?;
            self.copy_bytes(args, Default::default(), size)?;
        }
        self.store(args[0], value, self.memory_operands(0))
    }

    fn copy_bytes(&mut self, args: &[u32], operands: [MemoryOperands; 2], size: u32) -> Result<()> {
        let [to, from] = [0, 1].map(|index| self.accessed(args[index], operands[index]));
        self.emit(Step::CopyBytes { to: to?, from: from?, size });
        Ok(())
    }

    fn pointer_difference(&mut self) -> Result<()> {
        let args = self.current.args();
        let (to, a, b) = (self.result_slot()?, self.d.operand(args, 0)?, self.d.operand(args, 1)?);
        let declared = self.d.decoration(self.d.types[a.ty].id, WHOLE, Decoration::ArrayStride);
        let stride = declared.map_or(self.d.types[self.d.target(a)?].size.max(1), u64::from);
        let stride = Slot { at: self.constant(stride)?, count: 1, ..Slot::default() };
        require(b.count == 1)?;
        let wide = |slot: Slot| (slot, Shape::from(Scalar::Int(64)));
        let (distance, result) = (wide(self.temporary(1)?), (to, self.d.types.shape(to.ty)?));
        let steps = [
            (Op::ISub, &[wide(a), wide(b)][..], distance),
            (Op::SDiv, &[distance, wide(stride)], distance),
            (Op::SConvert, &[distance], result),
        ];
        for (op, operands, to) in steps {
            self.emit_pure(computed(Operation::Core(op), None, operands, to, Liberty::None)?);
        }
        Ok(())
    }

    fn atomic(&mut self, op: Op) -> Result<bool> {
        use Operation::{Core, Glsl};
        let combining = match op {
            Op::AtomicIAdd | Op::AtomicIIncrement => Some(Core(Op::IAdd)),
            Op::AtomicISub | Op::AtomicIDecrement => Some(Core(Op::ISub)),
            Op::AtomicAnd => Some(Core(Op::BitwiseAnd)),
            Op::AtomicOr => Some(Core(Op::BitwiseOr)),
            Op::AtomicXor => Some(Core(Op::BitwiseXor)),
            Op::AtomicFAddEXT => Some(Core(Op::FAdd)),
            Op::AtomicSMin => Some(Glsl(GlslOp::SMin)),
            Op::AtomicUMin => Some(Glsl(GlslOp::UMin)),
            Op::AtomicSMax => Some(Glsl(GlslOp::SMax)),
            Op::AtomicUMax => Some(Glsl(GlslOp::UMax)),
            Op::AtomicFMinEXT => Some(Glsl(GlslOp::NMin)),
            Op::AtomicFMaxEXT => Some(Glsl(GlslOp::NMax)),
            Op::AtomicExchange | Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => None,
            _ => return Ok(false),
        };
        let (args, to) = (self.current.args(), self.result_slot()?);
        let Kind::Number(number) = self.d.types[to.ty].kind else { return Err(unsupported("an atomic on a vector")) };
        let (update, value) = match (combining, args.len()) {
            (Some(operation), length) => {
                let value = if length > 3 { Some(self.d.sized(args, 3, 1)?) } else { None };
                (Update::Combine(binary_kernel(operation, number.scalar(), number.scalar())?), value)
            }
            (None, 4) => (Update::Replace, Some(self.d.sized(args, 3, 1)?)),
            (None, _) => (Update::ReplaceIf(self.d.sized(args, 5, 1)?), Some(self.d.sized(args, 4, 1)?)),
        };
        let pointer = self.accessed(args[0], self.atomic_operands())?;
        self.emit(Step::Atomic(Box::new(Atomic { to: to.at, pointer, piece: Piece::new(0, number), value, update })));
        Ok(true)
    }

    /// Decodes the current instruction if it is an extended one that has a pointer operand.
    pub fn extended_access(&mut self, operation: Operation, args: &[u32]) -> Result<bool> {
        use Operation::{Glsl, OpenCl};
        match operation {
            Glsl(GlslOp::Modf | GlslOp::Frexp) | OpenCl(C::modf | C::frexp | C::fract | C::sincos) => {
                let (first, second) = (self.result_slot()?, self.pointee_registers(word(args, 1)?)?);
                for (member, to) in [first, second].into_iter().enumerate() {
                    self.emit_pure(self.d.evaluated(operation, Some(member), &args[..1], to, Liberty::None)?);
                }
                self.store(args[1], second, MemoryOperands::default())?;
            }
            // Only a pixel's centre is sampled.
            Glsl(GlslOp::InterpolateAtCentroid | GlslOp::InterpolateAtSample) => {
                let to = self.result_slot()?;
                self.load(word(args, 0)?, to, MemoryOperands::default())?;
            }
            Glsl(GlslOp::InterpolateAtOffset) => self.interpolate(args)?,
            OpenCl(op @ (C::vloadn | C::vload_half | C::vload_halfn | C::vloada_halfn)) => {
                let to = self.result_slot()?;
                let (pointer, pieces, raw) = self.vector_address(args, to, op == C::vloada_halfn)?;
                self.emit(Step::Load(Transfer::new(raw.0.at, pointer, pieces)));
                self.convert(raw, (to, self.d.types.shape(to.ty)?), FPRoundingMode::RTE)?;
            }
            OpenCl(op) if (C::vstoren..=C::vstorea_halfn_r).contains(&op) => {
                let from = self.d.operand(args, 0)?;
                let aligned = matches!(op, C::vstorea_halfn | C::vstorea_halfn_r);
                let (pointer, pieces, raw) = self.vector_address(&args[1..], from, aligned)?;
                let rounds = matches!(op, C::vstore_half_r | C::vstore_halfn_r | C::vstorea_halfn_r);
                let mode = if rounds { FPRoundingMode(word(args, 3)?) } else { FPRoundingMode::RTE };
                self.convert((from, self.d.types.shape(from.ty)?), raw, mode)?;
                self.emit(Step::Store(Transfer::new(raw.0.at, pointer, pieces)));
            }
            OpenCl(C::printf) => self.print(args)?,
            OpenCl(C::prefetch) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// For `vloadn` and its kin: the address of vector number `args[0]` from `args[1]`, where its
    /// lanes lie, and registers for them as they are in memory.
    fn vector_address(&mut self, args: &[u32], value: Slot, aligned: bool) -> Result<(u32, Rc<[Piece]>, Shaped)> {
        let (index, base) = (self.d.operand(args, 0)?, self.d.operand(args, 1)?);
        let is_half = self.current.ext_inst().is_some_and(|(_, op)| C(op) != C::vloadn && C(op) != C::vstoren);
        let number =
            self.d.types.number(self.d.types.innermost(value.ty)).filter(|_| !is_half).unwrap_or(Number::Float(16));
        let (shape, size) = (Shape { scalar: number.scalar(), ..self.d.types.shape(value.ty)? }, number.size() as u64);
        let stride = size * u64::from(if aligned { value.count.next_power_of_two() } else { value.count });
        let ty = self.d.types.shape(index.ty)?.scalar;
        let indices = [Index { at: index.at, ty, stride, bound: Bound::Nothing, picks: Picks::Data }].into();
        let pointer = self.temporary(1)?.at;
        require(base.count == 1 && value.count <= 16)?;
        self.emit_pure(Pure::Chain { to: pointer, base: base.at, offset: 0, marks: State::default(), indices });
        let pieces = (0..value.count).map(|lane| Piece::new(u64::from(lane) * size, number)).collect();
        Ok((pointer, pieces, (self.temporary(value.count)?, shape)))
    }

    fn convert(&mut self, from: Shaped, to: Shaped, mode: FPRoundingMode) -> Result<()> {
        let operation = Operation::Core(if from.1 == to.1 { Op::CopyObject } else { Op::FConvert });
        let mut step = computed(operation, None, &[from], to, Liberty::None)?;
        step.fit(operation, Fitting { mode, saturates: false });
        self.emit_pure(step);
        Ok(())
    }

    /// Inputs are linear, so their differences to the neighbours give their values anywhere.
    fn interpolate(&mut self, args: &[u32]) -> Result<()> {
        let (to, offset) = (self.result_slot()?, self.d.operand(args, 1)?);
        let (shape, ty) = (self.d.types.shape(to.ty)?, self.d.types.shape(offset.ty)?.scalar);
        require(offset.count == 2)?;
        self.load(args[0], to, MemoryOperands::default())?;
        for (axis, slope) in (0..).zip(self.derivatives(to, shape.scalar, true)?) {
            let distance = (self.temporary(1)?, Shape::from(shape.scalar));
            self.convert(
                (Slot { at: offset.at + axis, count: 1, ..offset }, ty.into()),
                distance,
                FPRoundingMode::RTE,
            )?;
            let (slope, to) = ((slope, shape), (to, shape));
            self.emit_pure(computed(
                Operation::Core(Op::VectorTimesScalar),
                None,
                &[slope, distance],
                slope,
                Liberty::Rounding,
            )?);
            self.emit_pure(computed(Operation::Core(Op::FAdd), None, &[to, slope], to, Liberty::Rounding)?);
        }
        Ok(())
    }
}
