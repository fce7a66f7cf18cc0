//! Turns instructions that only compute into steps.

use super::floats::Liberty;
use super::memory::REGION_SPAN;
use super::pure::{Absorbing, Bound, Index, Lanes, Picks, Pure, Whole};
use super::registers::{Cell, Slot, UNDEFINED, ZERO};
use crate::declarations::Declarations;
use crate::error::{Result, invalid, unsupported, unsupported_type, word};
use crate::outline::WHOLE;
use crate::types::{Kind, Member, Ty};
use crate::{Error, State};
use smallvec::SmallVec;
use spirel_eval::{Kernel, Operation, Scalar, Shape, is_exact};
use spirel_grammar::{AddressingModel, Decoration, Op, StorageClass};

/// Registers, and the shape of what they hold.
pub(super) type Shaped = (Slot, Shape);

pub(super) fn misfit() -> Error {
    invalid("the operands' types do not fit the instruction")
}

pub(super) fn require(fits: bool) -> Result<()> {
    if fits { Ok(()) } else { Err(misfit()) }
}

pub(super) fn not_evaluated(operation: Operation) -> Error {
    unsupported(name_of(operation))
}

fn name_of(operation: Operation) -> String {
    match operation {
        Operation::Core(op) => op.to_string(),
        Operation::Glsl(op) => format!("GLSL.std.450 {op}"),
        Operation::OpenCl(op) => format!("OpenCL.std {op}"),
    }
}

/// Whether the operation rounds, or is one that compilers merge with those that do.
pub(super) fn rounds(operation: Operation) -> bool {
    use Op as O;
    matches!(
        operation,
        Operation::Core(
            O::FAdd
                | O::FSub
                | O::FMul
                | O::FDiv
                | O::FNegate
                | O::VectorTimesScalar
                | O::MatrixTimesScalar
                | O::OuterProduct
        )
    )
}

impl Declarations<'_> {
    /// Whether all memory is bytes at addresses, as in C.
    pub fn is_physical(&self) -> bool {
        matches!(self.addressing, AddressingModel::Physical32 | AddressingModel::Physical64)
    }

    /// The slot of operand `index`.
    pub(super) fn operand(&self, args: &[u32], index: usize) -> Result<Slot> {
        self.registers.slot(word(args, index)?)
    }

    /// The register of operand `index`, which must have `count` lanes.
    pub(super) fn sized(&self, args: &[u32], index: usize, count: u32) -> Result<u32> {
        let slot = self.operand(args, index)?;
        require(slot.count == count).map(|()| slot.at)
    }

    /// What a pointer value points to.
    pub(super) fn target(&self, pointer: Slot) -> Result<Ty> {
        let (storage, declared) = self.pointee(pointer.ty)?;
        Ok(pointer.pointee.unwrap_or(self.laid_out(storage, declared)))
    }

    /// Appends the steps that compute `to`, and gives `to` its pointee if it is a pointer.
    pub(crate) fn lower_pure(
        &self,
        operation: Operation,
        args: &[u32],
        to: &mut Slot,
        liberty: Liberty,
        steps: &mut Vec<Pure>,
    ) -> Result<()> {
        let op = if let Operation::Core(op) = operation { op } else { Op::ExtInst };
        let Slot { at, count, .. } = *to;
        let copy = |steps: &mut Vec<Pure>| -> Result<()> {
            steps.push(Pure::Copy { to: at, from: self.sized(args, 0, count)?, count });
            Ok(())
        };
        match op {
            Op::Undef => steps.push(Pure::undefined(*to)),
            Op::PoisonKHR => steps.extend([Pure::undefined(*to), Pure::mark(*to, State::POISON)]),
            Op::FreezeKHR => {
                copy(steps)?;
                steps.push(Pure::Mark { to: at, count, added: State::default(), dropped: State::POISON });
            }
            Op::CooperativeMatrixLengthKHR | Op::CooperativeMatrixLengthNV => {
                require(count == 1)?;
                steps.push(Pure::Set { to: at, cell: Cell::new(self.types[self.types.of(word(args, 0)?)].lanes) });
            }
            Op::CopyObject => {
                to.pointee = self.operand(args, 0)?.pointee;
                copy(steps)?;
            }
            Op::CopyLogical | Op::Image | Op::ExpectKHR | Op::PtrCastToGeneric | Op::GenericCastToPtr => copy(steps)?,
            Op::ArithmeticFenceEXT | Op::CooperativeMatrixConvertUseEXT => copy(steps)?,
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT
                if op != Op::CompositeConstruct || self.matrices.contains_key(&to.ty) =>
            {
                let part = self.operand(args, 0)?;
                require(part.count > 0)?;
                steps.push(Pure::Repeat { to: at, from: part.at, period: part.count, count });
            }
            Op::CompositeConstruct => {
                let mut filled = 0;
                for &id in args {
                    let part = self.registers.slot(id)?;
                    if filled + part.count <= count {
                        steps.push(Pure::copy(at + filled, part));
                        filled += part.count;
                    }
                }
                require(filled == count)?;
            }
            Op::CompositeExtract => {
                let from = self.part_of(self.operand(args, 0)?, &args[1..])?;
                require(from.count == count)?;
                steps.push(Pure::copy(at, from));
            }
            Op::CompositeInsert => {
                steps.push(Pure::Copy { to: at, from: self.sized(args, 1, count)?, count });
                let part = self.part_of(*to, &args[2..])?;
                steps.push(Pure::Copy { to: part.at, from: self.sized(args, 0, part.count)?, count: part.count });
            }
            Op::VectorShuffle => {
                let (first, second) = (self.operand(args, 0)?, self.operand(args, 1)?);
                require(args.len() == 2 + count as usize)?;
                for (to, &lane) in (at..).zip(&args[2..]) {
                    let from = first.range().chain(second.range()).nth(lane as usize).map_or(UNDEFINED, |it| it as u32);
                    steps.push(Pure::Copy { to, from, count: 1 });
                }
            }
            Op::VectorExtractDynamic => {
                let (from, index) = (self.operand(args, 0)?, self.sized(args, 1, 1)?);
                require(count == 1)?;
                steps.push(Pure::Extract { to: at, from: from.at, count: from.count, index });
            }
            Op::VectorInsertDynamic => {
                copy(steps)?;
                steps.push(Pure::Insert {
                    to: at,
                    count,
                    from: self.sized(args, 1, 1)?,
                    index: self.sized(args, 2, 1)?,
                });
            }
            Op::Select => {
                let condition = self.operand(args, 0)?;
                require(condition.count == 1 || condition.count == count)?;
                let (yes, no) = (self.sized(args, 1, count)?, self.sized(args, 2, count)?);
                let advance = u32::from(condition.count > 1);
                steps.push(Pure::Select { to: at, count, condition: condition.at, advance, yes, no });
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let has_element = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
                steps.push(self.chain(self.target(self.operand(args, 0)?)?, args, has_element, to)?)
            }
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                let has_element = matches!(op, Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR);
                let base = self.laid_out(self.pointee(to.ty)?.0, self.types.of(word(args, 0)?));
                steps.push(self.chain(base, &args[1..], has_element, to)?)
            }
            Op::RawAccessChainNV => {
                let index = |position: usize, stride: u64| -> Result<Index> {
                    let slot = self.operand(args, position)?;
                    let ty = self.types.shape(slot.ty)?.scalar;
                    Ok(Index { at: slot.at, ty, stride, bound: Bound::Buffer, picks: Picks::Data })
                };
                let indices = [index(2, self.constant(word(args, 1)?)?)?, index(3, 1)?].into();
                require(count == 1)?;
                steps.push(Pure::Chain {
                    to: at,
                    base: self.sized(args, 0, 1)?,
                    offset: 0,
                    marks: State::default(),
                    indices,
                });
            }
            Op::ConvertUToAccelerationStructureKHR => {
                steps.push(self.evaluated(Operation::Core(Op::Bitcast), None, args, *to, liberty)?)
            }
            Op::ImageSparseTexelsResident => {
                let (code, zero) = (self.operand(args, 0)?, Slot { at: ZERO, count: 1, ..Slot::default() });
                let operands = [code, zero].map(|slot| (slot, Shape::from(Scalar::Int(32))));
                steps.push(computed(
                    Operation::Core(Op::IEqual),
                    None,
                    &operands,
                    (*to, Scalar::Bool.into()),
                    liberty,
                )?);
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended | Op::ExtInst
                if matches!(self.types[to.ty].kind, Kind::Struct(_)) =>
            {
                for member in [0, 1] {
                    steps.push(self.evaluated(
                        operation,
                        Some(member as usize),
                        args,
                        self.part_of(*to, &[member])?,
                        liberty,
                    )?);
                }
            }
            _ => {
                let operation = self.on_addresses(op)?.map_or(operation, Operation::Core);
                let integer_dot = (Op::SDot..=Op::SUDotAccSat).contains(&op);
                // The last operand of a packed dot product is a literal.
                let packed = integer_dot && self.operand(args, 0)?.count == 1;
                let args = &args[..args.len() - usize::from(packed)];
                let same_lanes = op == Op::Bitcast && self.operand(args, 0)?.count == count;
                if same_lanes { copy(steps)? } else { steps.push(self.evaluated(operation, None, args, *to, liberty)?) }
            }
        }
        Ok(())
    }

    /// The integer operation that does the work of one on pointers or handles.
    fn on_addresses(&self, op: Op) -> Result<Option<Op>> {
        Ok(Some(match op {
            Op::ConvertPtrToU | Op::ConvertUToPtr if self.addressing == AddressingModel::Physical32 => {
                return Err(unsupported("converting 32-bit addresses to or from integers"));
            }
            Op::ConvertPtrToU | Op::ConvertUToPtr => Op::UConvert,
            Op::PtrEqual => Op::IEqual,
            Op::PtrNotEqual => Op::INotEqual,
            Op::SampledImage => Op::BitwiseOr,
            _ => return Ok(None),
        }))
    }

    pub(super) fn part_of(&self, mut whole: Slot, path: &[u32]) -> Result<Slot> {
        for &index in path {
            let Member { ty, first_lane, .. } = self.types.part(whole.ty, index.into())?;
            whole = Slot { at: whole.at + first_lane as u32, count: self.types[ty].lanes as u32, ty, pointee: None };
        }
        Ok(whole)
    }

    /// A step that asks the evaluator.
    pub(super) fn evaluated(
        &self,
        operation: Operation,
        member: Option<usize>,
        args: &[u32],
        to: Slot,
        liberty: Liberty,
    ) -> Result<Pure> {
        let typed = |slot: Slot| Ok((slot, self.types.shape(slot.ty)?));
        let operands = args.iter().map(|&id| typed(self.registers.slot(id)?));
        // An operation that the evaluator lacks may have operands that are not values.
        let operands = operands.collect::<Result<SmallVec<[_; 4]>>>().map_err(|error| match error {
            Error::Invalid(_) => not_evaluated(operation),
            other => other,
        })?;
        computed(operation, member, &operands, typed(to).map_err(|_| not_evaluated(operation))?, liberty)
    }

    /// `args` are the base and the indices, and the base points to `ty`.
    fn chain(&self, mut ty: Ty, args: &[u32], has_element: bool, to: &mut Slot) -> Result<Pure> {
        let base = self.operand(args, 0)?;
        let storage = self.pointee(base.ty)?.0;
        // Kernels use arrays as C does, so only a whole object's bounds hold.
        let physical = self.is_physical();
        let (mut offset, mut marks, mut indices) = (0u64, State::default(), Vec::new());
        for (position, &id) in args.iter().enumerate().skip(1) {
            let constant = self.constant(id);
            let is_array = self.types.sequence(ty).is_some_and(|sequence| sequence.op == Op::TypeArray);
            let (stride, bound) = if has_element && position == 1 {
                let stride = self.decoration(self.types[base.ty].id, WHOLE, Decoration::ArrayStride);
                let is_buffer = storage == StorageClass::StorageBuffer && self.is_block(ty);
                (stride.map_or(if is_buffer { REGION_SPAN } else { self.types[ty].size }, u64::from), Bound::Nothing)
            } else if let Some(sequence) = self.types.sequence(ty) {
                ty = sequence.element;
                let bound = if sequence.length == 0 { Bound::Buffer } else { Bound::Length(sequence.length) };
                (sequence.stride, if physical { Bound::Nothing } else { bound })
            } else if let Some(op) =
                self.types[ty].unsupported.filter(|_| !matches!(self.types[ty].kind, Kind::Struct(_)))
            {
                return Err(unsupported_type(op));
            } else {
                let member = self.types.part(ty, constant?)?;
                (ty, offset, marks) = (member.ty, offset.wrapping_add(member.offset), marks | member.marks);
                continue;
            };
            let index = self.registers.slot(id)?;
            let scalar = self.types.shape(index.ty)?.scalar;
            let picks = match storage {
                _ if constant.is_ok() => Picks::Data,
                StorageClass::PushConstant if is_array => Picks::PushConstant,
                StorageClass::UniformConstant if !physical => Picks::Descriptor,
                _ if stride >= REGION_SPAN => Picks::Descriptor,
                _ => Picks::Data,
            };
            match (constant, bound) {
                (Ok(value), Bound::Length(length)) if value < length.min(scalar.sign_bit()) => {
                    offset = offset.wrapping_add(value.wrapping_mul(stride));
                }
                _ => indices.push(Index { at: index.at, ty: scalar, stride, bound, picks }),
            }
        }
        require(to.count == 1)?;
        to.pointee = Some(ty);
        Ok(Pure::Chain { to: to.at, base: base.at, offset, marks, indices: indices.into() })
    }
}

/// A step that applies the evaluator's operation to registers of these shapes.
pub(super) fn computed(
    operation: Operation,
    member: Option<usize>,
    operands: &[Shaped],
    (to, result): Shaped,
    liberty: Liberty,
) -> Result<Pure> {
    let shapes: SmallVec<[Shape; 4]> = operands.iter().map(|(_, shape)| *shape).collect();
    let kernel = Kernel::new(operation, member, result, &shapes).ok_or_else(|| not_evaluated(operation))?;
    let ty = result.scalar;
    let loose = ty.is_float() && (!is_exact(operation) || liberty == Liberty::Rounding && rounds(operation));
    let looseness = if loose { State::LOOSE } else { State::default() };
    let Some(lane_kernel) = kernel.per_lane() else {
        if operands.iter().chain([&(to, result)]).any(|(slot, shape)| slot.count as usize != shape.lanes()) {
            return Err(unsupported(format!("{} on over 255 components", name_of(operation))));
        }
        let args = operands.iter().map(|(slot, shape)| (*slot, shape.scalar)).collect();
        return Ok(Pure::Whole(Box::new(Whole { kernel, to, args, ty, looseness })));
    };
    let absorbing = match operation {
        Operation::Core(Op::LogicalAnd | Op::BitwiseAnd | Op::IMul) => Absorbing::Zero,
        Operation::Core(Op::LogicalOr | Op::BitwiseOr) => Absorbing::Ones,
        _ => Absorbing::Nothing,
    };
    // A shape stops at 255 rows.
    require(operands.iter().all(|(slot, shape)| slot.count == if shape.lanes() == 1 { 1 } else { to.count }))?;
    let core = if let Operation::Core(op) = operation { op } else { Op::ExtInst };
    Ok(Pure::Lanes(Lanes {
        kernel: lane_kernel,
        to: to.at,
        count: to.count,
        args: std::array::from_fn(|n| operands.get(n).map_or(ZERO, |(slot, _)| slot.at)),
        advance: std::array::from_fn(|n| u8::from(shapes.get(n).is_some_and(|shape| shape.lanes() > 1))),
        ty,
        operand_ty: shapes.first().map_or(ty, |shape| shape.scalar),
        looseness,
        absorbing,
        like_result: shapes.iter().take_while(|shape| shape.scalar == ty).count() as u8,
        failure: if ty.is_int() && core != Op::ExtInst { Cell::POISON.state } else { State::UNDEFINED },
        dropped: if ty == Scalar::Bool { State::VOLATILE | State::RELAXED } else { State::VOLATILE },
        divides: matches!(core, Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod),
        converts: core == Op::FConvert,
    }))
}

/// The evaluator's operation on two scalars of one type.
pub(super) fn binary_kernel(operation: Operation, result: Scalar, ty: Scalar) -> Result<spirel_eval::LaneKernel> {
    let kernel = Kernel::new(operation, None, result.into(), &[ty.into(); 2]);
    kernel.and_then(|kernel| kernel.per_lane()).ok_or_else(misfit)
}
