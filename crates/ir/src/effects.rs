//! What the table of opcodes says about one instruction, given its operands.

use crate::knowledge::{PURE, READS};
use crate::{AccessBit, Context, Effects, Id, Mask, Traits};
use spirel_grammar::{ExtSet, GlslOp, ImageOperands, MemoryAccess, Op, OpenClOp, OperandKind};

impl Context {
    /// The traits of an instruction's operation, core or extended.
    #[inline]
    pub fn traits(&self, id: Id) -> Traits {
        match self.inst(id).set {
            None => Traits::of(self.op(id)),
            Some(set) => self.ext_traits(id, set),
        }
    }

    fn ext_traits(&self, id: Id, set: ExtSet) -> Traits {
        let number = self.literal(id, 1);
        match set {
            ExtSet::Glsl => Traits::of_glsl(GlslOp(number)),
            ExtSet::OpenCl => match OpenClOp(number) {
                OpenClOp::vloadn | OpenClOp::vload_half | OpenClOp::vload_halfn | OpenClOp::vloada_halfn => READS,
                _ if self.args(id).any(|arg| self.is_pointer_type(self.ty(arg))) => Traits::NONE,
                _ => PURE,
            },
            _ if set == ExtSet::AmdTrinary || set.is_debug_info() => PURE,
            _ => Traits::NONE,
        }
    }

    /// The effects of an instruction in a block. An access is judged by its operands here; its
    /// memory can also be decorated `Volatile`.
    #[inline]
    pub fn effects(&self, id: Id) -> Effects {
        let traits = self.traits(id);
        let is_volatile = traits.has(Traits::MASKED) && self.access_bit(id) >= AccessBit::Volatile;
        if is_volatile { traits.effects().and(Effects::READS).and(Effects::WRITES) } else { traits.effects() }
    }

    /// The most demanding of an instruction's memory operands, or of those image operands that stand for them.
    #[inline]
    pub fn access_bit(&self, id: Id) -> AccessBit {
        match self.op(id) {
            Op::Load => AccessBit::of(MemoryAccess(self.literal(id, 1))),
            Op::Store => AccessBit::of(MemoryAccess(self.literal(id, 2))),
            _ => self.rare_access_bit(id),
        }
    }

    fn rare_access_bit(&self, id: Id) -> AccessBit {
        if let Some(position) = Mask::position(self.op(id), OperandKind::ImageOperands) {
            let operands = ImageOperands(self.literal(id, position));
            return if operands.contains(ImageOperands::VolatileTexel) {
                AccessBit::Volatile
            } else if operands.contains(ImageOperands::NonPrivateTexel) {
                AccessBit::Shared
            } else {
                AccessBit::Hint
            };
        }
        let masks = match self.op(id) {
            Op::CopyMemory | Op::CopyMemorySized => Mask::of_copy(self, id).map_or(0, |[to, from]| to.bits | from.bits),
            _ => Mask::of(self, id, OperandKind::MemoryAccess).map_or(0, |mask| mask.bits),
        };
        AccessBit::of(MemoryAccess(masks))
    }
}
