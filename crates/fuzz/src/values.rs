//! Which types and values transformations can work with.

use crate::facts::Fact;
use crate::place::Spot;
use crate::variant::{Ref, Variant};
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Id, Section, Traits};

/// The longest array that is copied, stored or passed whole.
const LONGEST_ARRAY: u32 = 32;
/// The most parts that one instruction can name.
const LONGEST_VECTOR: u32 = 0xFFFF - 3;

/// Operations whose result is defined for all operands.
#[rustfmt::skip]
pub(crate) fn is_total(op: Op) -> bool {
    matches!(op,
        Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::CopyObject | Op::Transpose
        | Op::ConvertSToF | Op::ConvertUToF | Op::UConvert | Op::SConvert | Op::Bitcast | Op::SNegate | Op::FNegate
        | Op::IAdd | Op::ISub | Op::IMul | Op::FAdd | Op::FSub | Op::FMul | Op::VectorTimesScalar
        | Op::MatrixTimesScalar | Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::Dot
        | Op::Any | Op::All | Op::BitwiseOr | Op::BitwiseXor | Op::BitwiseAnd | Op::Not | Op::BitReverse | Op::BitCount
        | Op::LogicalEqual | Op::LogicalNotEqual | Op::LogicalOr | Op::LogicalAnd | Op::LogicalNot | Op::Select)
        || [Traits::COMPARES_INTEGERS, Traits::COMPARES_FLOATS].into_iter().any(|kind| Traits::of(op).has(kind))
}

impl Variant {
    /// A boolean or a number that any operation accepts, or a vector of them.
    pub(crate) fn is_number(&self, ty: Id) -> bool {
        let is_vector = self.op(ty) == Op::TypeVector && self.lanes_of(ty) <= LONGEST_VECTOR;
        let scalar = if is_vector { self.arg(ty, 0) } else { ty };
        match (self.op(scalar), self.literal(scalar, 0)) {
            (Op::TypeBool, _) | (Op::TypeInt, 32 | 64) => true,
            (Op::TypeInt, width) => (width == 8 && self.traits.int8) || (width == 16 && self.traits.int16),
            (Op::TypeFloat, width) => self.arg_count(scalar) == 1 && (width != 16 || self.traits.float16),
            _ => false,
        }
    }

    /// A type of numbers alone and without a layout, which suits variables, phis and parameters.
    pub(crate) fn is_data(&self, ty: Id) -> bool {
        let is_unfit = |part: Id| match self.op(part) {
            Op::TypeMatrix => false,
            Op::TypeStruct | Op::TypeArray => {
                self.is_decorated(part) || !self.element_count(part).is_some_and(|n| (1..=LONGEST_ARRAY).contains(&n))
            }
            _ => !self.is_number(part),
        };
        self.is_number(ty) || (self.element_count(ty).is_some() && !self.type_contains(ty, is_unfit))
    }

    /// Whether a function's values all survive a new edge. An image or a sampler cannot pass through a phi,
    /// and only one from a resource can be loaded again instead.
    pub(crate) fn can_gain_edges(&self, function: Id) -> bool {
        let is_stuck = |inst: Id| {
            matches!(self.op(self.ty(inst)), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage)
                && match self.op(inst) {
                    Op::Load => self.storage_class(self.ty(self.arg(inst, 0))) != StorageClass::UniformConstant,
                    op => op == Op::FunctionCall,
                }
        };
        !self.function_insts(function).any(is_stuck)
    }

    /// A vector's size, 1 for a scalar, and 0 for any other type.
    pub(crate) fn lanes_of(&self, ty: Id) -> u32 {
        self.lane_count(ty).unwrap_or(0)
    }

    /// The scalar within a type of numbers. Any other type has none, which no test for a kind of scalar accepts.
    pub(crate) fn scalar_of(&self, ty: Id) -> Id {
        self.scalar_type(ty).unwrap_or(Id::NONE)
    }

    pub(crate) fn is_float(&self, ty: Id) -> bool {
        self.op(self.scalar_of(ty)) == Op::TypeFloat
    }

    pub(crate) fn is_int(&self, ty: Id) -> bool {
        self.op(self.scalar_of(ty)) == Op::TypeInt
    }

    /// A scalar integer or float of 32 bits.
    pub(crate) fn is_word(&self, ty: Id) -> bool {
        matches!(self.op(ty), Op::TypeInt | Op::TypeFloat) && self.literal(ty, 0) == 32
    }

    /// Whether an instruction's decorations would suit any other that computes its result.
    pub(crate) fn is_unadorned(&self, inst: Id) -> bool {
        self.decorations(inst).all(|found| found.kind == Decoration::RelaxedPrecision)
    }

    /// Whether an instruction can run where it did not.
    pub(crate) fn is_speculable(&self, inst: Id) -> bool {
        is_total(self.op(inst)) && !self.is_decorated(inst) && self.is_data(self.ty(inst))
    }

    /// Whether a value is certain not to be undefined. Valid programs carry undefined values about,
    /// and new code must not branch on them.
    pub(crate) fn is_defined(&self, value: Id) -> bool {
        const MOST_VISITED: usize = 12;
        let mut pending = vec![value];
        for _ in 0..MOST_VISITED {
            let Some(next) = pending.pop() else { return true };
            match self.op(next) {
                _ if self.facts.has(next, Fact::Defined) => {}
                Op::Constant | Op::ConstantTrue | Op::ConstantFalse | Op::ConstantNull => {}
                Op::Load if self.is_read_only(self.arg(next, 0)) && self.is_in_bounds(self.arg(next, 0)) => {}
                op if op == Op::ConstantComposite || self.is_speculable(next) => pending.extend(self.args(next)),
                _ => return false,
            }
        }
        false
    }

    /// Data from which facts may be drawn.
    pub(crate) fn is_firm(&self, value: Id) -> bool {
        self.is_data(self.ty(value))
            && !self.facts.has(value, Fact::Irrelevant)
            && !self.has_decoration(value, Decoration::NonUniform)
    }

    /// Named data that is available at a place.
    pub(crate) fn value(&self, name: Ref, spot: Spot) -> Option<Id> {
        self.get(name).filter(|&value| self.is_available(value, spot) && self.is_data(self.ty(value)))
    }

    pub(crate) fn firm_value(&self, name: Ref, spot: Spot) -> Option<Id> {
        self.value(name, spot).filter(|&value| self.is_firm(value))
    }

    /// The named value, if it can stand where any of its type will do. Callers fall back on zero, so that
    /// a record outlives the one that made its filler.
    pub(crate) fn filler(&self, name: Ref, ty: Id, spot: Spot) -> Option<Id> {
        self.value(name, spot).filter(|&value| self.ty(value) == ty && self.is_defined(value))
    }

    pub(crate) fn or_null(&mut self, filler: Option<Id>, ty: Id) -> Id {
        filler.unwrap_or_else(|| self.ctx.null(ty))
    }

    /// Records a synonym, which is as defined as the value that it equals.
    pub(crate) fn equate(&mut self, new: Id, old: Id) {
        if self.is_defined(old) {
            self.facts.add(new, Fact::Defined);
        }
        self.facts.add_synonym(new, old);
    }

    /// The module's constant of a scalar or vector type with these bits in every lane.
    pub(crate) fn find_constant(&self, ty: Id, bits: u64) -> Option<Id> {
        let has_bits = |id: Id| match self.op(id) {
            Op::ConstantComposite => self.args(id).all(|lane| self.scalar_bits(lane) == Some(bits)),
            _ => self.scalar_bits(id) == Some(bits),
        };
        self.section(Section::Globals).iter().copied().find(|&id| self.ty(id) == ty && has_bits(id))
    }
}
