//! The memory operands, image operands and loop controls at the end of an instruction.

use crate::{Context, Id, Operand, Raw};
use smallvec::SmallVec;
use spirel_grammar::{MemoryAccess, Op, OperandKind};

/// A mask with the operands of its bits.
#[derive(Clone, Debug)]
pub struct Mask {
    kind: OperandKind,
    position: usize,
    pub(crate) bits: u32,
    params: SmallVec<[Operand; 4]>,
}

fn each_bit(bits: u32) -> impl Iterator<Item = u32> {
    let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| 1 << rest.trailing_zeros())
}

fn param_count(kind: OperandKind, bits: u32) -> usize {
    each_bit(bits).filter_map(|bit| kind.enumerants().get(bit)).map(|entry| entry.operands().len()).sum()
}

impl Mask {
    /// Where an opcode's first mask of a kind stands among the operands. Only ids ever precede one.
    pub fn position(op: Op, kind: OperandKind) -> Option<usize> {
        let kinds = op.entry()?.operands().iter().map(|operand| operand.kind);
        kinds.filter(|kind| !matches!(kind, OperandKind::IdResultType | OperandKind::IdResult)).position(|k| k == kind)
    }

    /// An instruction's first mask of a kind, if it can have one. One that is left out is empty.
    pub fn of(ctx: &Context, inst: Id, kind: OperandKind) -> Option<Mask> {
        Some(Mask::at(ctx, inst, Mask::position(ctx.op(inst), kind)?, kind))
    }

    fn at(ctx: &Context, inst: Id, position: usize, kind: OperandKind) -> Mask {
        let bits = ctx.literal(inst, position);
        let params = ctx.operands(inst).skip(position + 1).take(param_count(kind, bits)).collect();
        Mask { kind, position, bits, params }
    }

    /// What applies to the target and to the source of a copy.
    pub fn of_copy(ctx: &Context, copy: Id) -> Option<[Mask; 2]> {
        let mut target = Mask::of(ctx, copy, OperandKind::MemoryAccess)?;
        let second = target.position + 1 + target.params.len();
        let mut source =
            if second < ctx.arg_count(copy) { Mask::at(ctx, copy, second, target.kind) } else { target.clone() };
        target.remove(MemoryAccess::MakePointerVisible.0);
        source.remove(MemoryAccess::MakePointerAvailable.0);
        Some([target, source])
    }

    /// The bits that are set, one at a time.
    pub fn bits(&self) -> impl Iterator<Item = u32> + use<> {
        each_bit(self.bits)
    }

    /// Whether a bit is set.
    pub fn has(&self, bit: u32) -> bool {
        self.bits & bit != 0
    }

    fn first_param(&self, bit: u32) -> usize {
        param_count(self.kind, self.bits & (bit - 1))
    }

    /// The first operand of a bit, if it is set and has one.
    pub fn param(&self, bit: u32) -> Option<Operand> {
        (param_count(self.kind, self.bits & bit) > 0).then(|| self.params.get(self.first_param(bit)).copied())?
    }

    /// Sets a bit, with its operand if it takes one. A bit that is set already stays as it is.
    pub fn add(&mut self, bit: u32, param: Option<Id>) {
        if !self.has(bit) {
            self.params.insert_many(self.first_param(bit), param.map(Operand::Id));
            self.bits |= bit;
        }
    }

    /// Clears a bit, and drops its operands.
    pub fn remove(&mut self, bit: u32) {
        let at = self.first_param(bit);
        self.params.drain(at..at + param_count(self.kind, self.bits & bit));
        self.bits &= !bit;
    }

    /// Makes these an instruction's last operands, in place of its masks of their kind.
    pub fn write(ctx: &mut Context, inst: Id, masks: &[Mask]) {
        let Some(position) = masks.first().and_then(|mask| Mask::position(ctx.op(inst), mask.kind)) else { return };
        if position < ctx.arg_count(inst) || masks.iter().any(|mask| mask.bits != 0) {
            ctx.truncate_operands(inst, position);
            for mask in masks {
                ctx.extend_operands(inst, [Operand::Literal(mask.bits)].into_iter().chain(mask.params.iter().copied()));
            }
        }
    }
}
