//! Reading and making constants.

use crate::{Context, Id, Operand};
use spirel_grammar::Op;

impl Context {
    /// Whether an instruction is a constant that specialization cannot change.
    #[inline]
    pub fn is_constant(&self, id: Id) -> bool {
        matches!(
            self.op(id),
            Op::ConstantTrue
                | Op::ConstantFalse
                | Op::Constant
                | Op::ConstantNull
                | Op::ConstantComposite
                | Op::ConstantCompositeReplicateEXT
        )
    }

    /// The bits of a scalar constant of up to 64 bits, zero-extended. A boolean is 0 or 1.
    #[inline]
    pub fn scalar_bits(&self, id: Id) -> Option<u64> {
        match self.op(id) {
            Op::Constant => match *self.words(id) {
                [word] => Some(u64::from(word) & (u64::MAX >> (64 - self.literal(self.ty(id), 0).clamp(1, 32)))),
                [low, high] => Some(u64::from(high) << 32 | u64::from(low)),
                _ => None,
            },
            Op::ConstantTrue => Some(1),
            Op::ConstantFalse => Some(0),
            Op::ConstantNull if matches!(self.op(self.ty(id)), Op::TypeBool | Op::TypeInt | Op::TypeFloat) => Some(0),
            _ => None,
        }
    }

    /// The value of a scalar integer constant, zero-extended.
    #[inline]
    pub fn int_value(&self, id: Id) -> Option<u64> {
        self.scalar_bits(id).filter(|_| self.op(self.ty(id)) == Op::TypeInt)
    }

    /// The value of a scalar boolean constant.
    #[inline]
    pub fn bool_value(&self, id: Id) -> Option<bool> {
        self.scalar_bits(id).filter(|_| self.op(self.ty(id)) == Op::TypeBool).map(|bit| bit != 0)
    }

    /// The words that encode `bits` as a literal of a scalar number type.
    pub fn literal_words(&self, ty: Id, bits: u64) -> impl Iterator<Item = u32> + use<> {
        let unused = 64 - self.literal(ty, 0).clamp(1, 64);
        let signed = self.is_signed_type(ty);
        let extended = if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits << unused >> unused };
        [extended as u32, (extended >> 32) as u32].into_iter().take(if unused < 32 { 2 } else { 1 })
    }

    /// The constant of a scalar type with these bits, or the vector or matrix of them.
    pub fn constant(&mut self, ty: Id, bits: u64) -> Id {
        match self.op(ty) {
            Op::TypeBool => self.intern(if bits & 1 == 1 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, []),
            Op::TypeVector | Op::TypeMatrix => {
                let part = Operand::Id(self.constant(self.arg(ty, 0), bits));
                self.intern(Op::ConstantComposite, ty, std::iter::repeat_n(part, self.literal(ty, 1) as usize))
            }
            _ => self.intern(Op::Constant, ty, self.literal_words(ty, bits).map(Operand::Literal)),
        }
    }

    /// A 32-bit unsigned constant.
    pub fn constant_u32(&mut self, value: u32) -> Id {
        let ty = self.type_int(32, false);
        self.constant(ty, value.into())
    }

    /// A boolean constant.
    pub fn constant_bool(&mut self, value: bool) -> Id {
        let ty = self.type_bool();
        self.constant(ty, value.into())
    }

    /// The `OpConstantComposite` of these parts.
    pub fn constant_composite(&mut self, ty: Id, parts: &[Id]) -> Id {
        self.intern(Op::ConstantComposite, ty, Operand::list(parts, &[]))
    }

    /// `OpConstantNull`.
    pub fn null(&mut self, ty: Id) -> Id {
        self.intern(Op::ConstantNull, ty, [])
    }

    /// A module-level `OpUndef`.
    pub fn undef(&mut self, ty: Id) -> Id {
        self.intern(Op::Undef, ty, [])
    }

    /// A module-level `OpUndef` of a value's type.
    pub fn undef_like(&mut self, value: Id) -> Id {
        self.undef(self.ty(value))
    }
}
