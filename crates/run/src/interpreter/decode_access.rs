//! Turns instructions that read or write memory into steps.

use super::decode::Decoder;
use super::decode_pure::{Shaped, binary_kernel, computed, require};
use super::floats::Liberty;
use super::machine::{Atomic, Step, Update};
use super::memory::Piece;
use super::pure::{Bound, Index, Pure};
use super::registers::{Cell, Slot};
use crate::error::{Result, unsupported, word};
use crate::outline::WHOLE;
use crate::types::{Kind, Ty};
use spirel_eval::{Operation, Scalar, Shape};
use spirel_grammar::{Decoration, FPRoundingMode, GlslOp, Op, OpenClOp as C};
use std::rc::Rc;

impl Decoder<'_, '_> {
    /// Where the lanes of a value of `count` lanes lie in memory of type `ty`.
    pub fn pieces(&mut self, ty: Ty, count: u32) -> Result<Rc<[Piece]>> {
        require(self.d.types[ty].lanes == u64::from(count))?;
        if !self.pieces.contains_key(&ty) {
            let leaves = self.d.types.leaves(ty, &mut self.layouts)?;
            self.pieces.insert(ty, leaves.into_iter().map(Piece::of_leaf).collect());
        }
        Ok(self.pieces[&ty].clone())
    }

    fn load(&mut self, pointer: u32, to: Slot) -> Result<()> {
        if let Some(&from) = self.promoted.get(&pointer) {
            require(from.count == to.count)?;
            self.emit_pure(Pure::copy(to.at, from));
        } else {
            let pointer = self.d.registers.slot(pointer)?;
            let pieces = self.pieces(self.d.target(pointer)?, to.count)?;
            self.emit(Step::Load { to: to.at, pointer: pointer.at, pieces });
        }
        Ok(())
    }

    pub fn store(&mut self, pointer: u32, from: Slot) -> Result<()> {
        if let Some(&to) = self.promoted.get(&pointer) {
            require(from.count == to.count)?;
            self.emit_pure(Pure::copy(to.at, from));
        } else {
            let pointer = self.d.registers.slot(pointer)?;
            let pieces = self.pieces(self.d.target(pointer)?, from.count)?;
            self.emit(Step::Store { from: from.at, pointer: pointer.at, pieces });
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
        let args = self.current.args();
        match self.current.op() {
            Op::Load | Op::AtomicLoad => {
                let to = self.result_slot()?;
                self.load(args[0], to)?;
            }
            Op::Store => self.store(args[0], self.d.operand(args, 1)?)?,
            Op::AtomicStore => self.store(args[0], self.d.operand(args, 3)?)?,
            Op::CopyMemory => {
                let value = self.pointee_registers(args[1])?;
                self.load(args[1], value)?;
                self.store(args[0], value)?;
            }
            Op::CopyMemorySized => {
                let [to, from, size] = [0, 1, 2].map(|index| self.d.sized(args, index, 1));
                self.emit(Step::CopyBytes { to: to?, from: from?, size: size? });
            }
            Op::ArrayLength => {
                let (to, pointer) = (self.result_slot()?, self.d.operand(args, 0)?);
                let member = self.d.types.part(self.d.target(pointer)?, args[1].into())?;
                let stride = self.d.types.sequence(member.ty).map_or(0, |array| array.stride);
                require(to.count == 1 && stride > 0)?;
                self.emit(Step::ArrayLength { to: to.at, pointer: pointer.at, offset: member.offset, stride });
            }
            Op::PtrDiff => self.pointer_difference()?,
            op => return self.atomic(op),
        }
        Ok(true)
    }

    fn pointer_difference(&mut self) -> Result<()> {
        let args = self.current.args();
        let (to, a, b) = (self.result_slot()?, self.d.operand(args, 0)?, self.d.operand(args, 1)?);
        let declared = self.d.decoration(self.d.types[a.ty].id, WHOLE, Decoration::ArrayStride);
        let stride = self.d.registers.scratch(1)?;
        self.d.registers.image[stride.at as usize] =
            Cell::new(declared.map_or(self.d.types[self.d.target(a)?].size, u64::from));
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
        let piece = Piece { offset: 0, size: number.size() as u8 };
        self.emit(Step::Atomic(Box::new(Atomic {
            to: to.at,
            pointer: self.d.sized(args, 0, 1)?,
            piece,
            value,
            update,
        })));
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
                self.store(args[1], second)?;
            }
            // Only a pixel's centre is sampled.
            Glsl(GlslOp::InterpolateAtCentroid | GlslOp::InterpolateAtSample) => {
                let to = self.result_slot()?;
                self.load(word(args, 0)?, to)?;
            }
            OpenCl(op @ (C::vloadn | C::vload_half | C::vload_halfn | C::vloada_halfn)) => {
                let to = self.result_slot()?;
                let (pointer, pieces, raw) = self.vector_address(args, to, op == C::vloada_halfn)?;
                self.emit(Step::Load { to: raw.0.at, pointer, pieces });
                self.convert(raw, (to, self.d.types.shape(to.ty)?))?;
            }
            OpenCl(C::vstore_half_r | C::vstore_halfn_r | C::vstorea_halfn_r)
                if word(args, 3)? != FPRoundingMode::RTE.0 =>
            {
                return Err(unsupported(format!("storing halves with rounding mode {}", FPRoundingMode(args[3]))));
            }
            OpenCl(op) if (C::vstoren..=C::vstorea_halfn_r).contains(&op) => {
                let from = self.d.operand(args, 0)?;
                let aligned = matches!(op, C::vstorea_halfn | C::vstorea_halfn_r);
                let (pointer, pieces, raw) = self.vector_address(&args[1..], from, aligned)?;
                self.convert((from, self.d.types.shape(from.ty)?), raw)?;
                self.emit(Step::Store { from: raw.0.at, pointer, pieces });
            }
            OpenCl(C::prefetch) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// For `vloadn` and its kin: the address of vector number `args[0]` from `args[1]`, where its
    /// lanes lie, and registers for them as they are in memory.
    fn vector_address(&mut self, args: &[u32], value: Slot, aligned: bool) -> Result<(u32, Rc<[Piece]>, Shaped)> {
        let (index, base) = (self.d.operand(args, 0)?, self.d.operand(args, 1)?);
        let scalar = self.d.types.shape(self.d.target(base)?)?.scalar;
        let shape = Shape { scalar, ..self.d.types.shape(value.ty)? };
        let size = scalar.width().div_ceil(8);
        let stride = u64::from(size) * u64::from(if aligned { value.count.next_power_of_two() } else { value.count });
        let index = Index { at: index.at, ty: self.d.types.shape(index.ty)?.scalar, stride, bound: Bound::Nothing };
        let pointer = self.temporary(1)?.at;
        self.emit_pure(Pure::Chain { to: pointer, base: base.at, offset: 0, indices: [index].into() });
        let pieces = (0..value.count).map(|lane| Piece { offset: lane * u32::from(size), size }).collect();
        Ok((pointer, pieces, (self.temporary(value.count)?, shape)))
    }

    fn convert(&mut self, from: Shaped, to: Shaped) -> Result<()> {
        let op = if from.1 == to.1 { Op::CopyObject } else { Op::FConvert };
        self.emit_pure(computed(Operation::Core(op), None, &[from], to, Liberty::None)?);
        Ok(())
    }
}
