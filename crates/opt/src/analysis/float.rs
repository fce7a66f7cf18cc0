//! Which liberties a module grants with floating-point operations.

use crate::analysis::values::{shape_of, splat_bits};
use crate::{FloatMode, Options};
use rustc_hash::FxHashSet;
use spirel_grammar::{Decoration, ExecutionMode, FPFastMathMode as Fast, Op};
use spirel_ir::{Changes, Context, Id, Operand, Section, Traits};

/// A set of permissions. A rewrite needs all that it names from every instruction that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Liberties(u8);

impl Liberties {
    pub const NONE: Liberties = Liberties(0);
    /// Arithmetic is IEEE's default, so an identity that holds there bit for bit may be used.
    pub const IEEE: Liberties = Liberties(1);
    pub const NO_NAN: Liberties = Liberties(2 | 1);
    pub const NO_INF: Liberties = Liberties(4 | 1);
    pub const FINITE: Liberties = Liberties::NO_NAN.and(Liberties::NO_INF);
    pub const NO_SIGNED_ZERO: Liberties = Liberties(8 | 1);
    pub const RECIPROCAL: Liberties = Liberties(16 | 1);
    pub const REASSOC: Liberties = Liberties(32 | 1);
    /// An operation whose precision is the driver's choice may be computed here instead.
    pub const APPROXIMATE: Liberties = Liberties(64 | 1);
    pub const ALL: Liberties = Liberties(127);
    /// Not about floats: no divisor is zero and no shift is too long. Drivers give some value there, and
    /// shaders come to rely on it, so only a flag that asks for every fold grants this.
    pub const DEFINED: Liberties = Liberties(128);
    /// A sum may cancel against a difference. Compensated sums stand on the rounding in between, so
    /// this too is only for the flag that asks for every fold.
    pub const CANCELLING: Liberties = Liberties::DEFINED;

    pub const fn and(self, other: Liberties) -> Liberties {
        Liberties(self.0 | other.0)
    }

    #[inline]
    pub fn within(self, other: Liberties) -> Liberties {
        Liberties(self.0 & other.0)
    }

    /// These, but for `other`.
    fn without(self, other: Liberties) -> Liberties {
        Liberties(self.0 & (!other.0 | Liberties::IEEE.0))
    }

    #[inline]
    pub fn allow(self, needed: Liberties) -> bool {
        needed.0 & !self.0 == 0
    }

    fn from_fast_math(mask: Fast) -> Liberties {
        let flags = [
            (Fast::NotNaN, Liberties::NO_NAN),
            (Fast::NotInf, Liberties::NO_INF),
            (Fast::NSZ, Liberties::NO_SIGNED_ZERO),
            (Fast::AllowRecip, Liberties::RECIPROCAL),
            (Fast::AllowReassoc, Liberties::REASSOC),
            (Fast::AllowTransform, Liberties::APPROXIMATE),
            (Fast::Fast, Liberties::ALL),
        ];
        flags
            .iter()
            .filter(|(flag, _)| mask.contains(*flag))
            .fold(Liberties::IEEE, |all, (_, granted)| all.and(*granted))
    }
}

/// The module's side of the permissions. Where entry points or widths differ, the strictest counts.
#[derive(Clone, Copy)]
pub(crate) struct FloatModel {
    /// For an instruction without `FPFastMathMode`.
    default: Liberties,
    /// What not even a decoration can exceed.
    limit: Liberties,
    /// The limit for what can reach a test for NaN or infinity, or an invariant output.
    watched_limit: Liberties,
    has_halves: bool,
    /// Whether `FPFastMathDefault` may make a NaN or an infinity poison, as the decoration does.
    pub poisons_by_default: bool,
}

impl FloatModel {
    pub fn new(ctx: &Context, options: &Options, is_shader: bool) -> FloatModel {
        let mut default = if is_shader { Liberties::ALL } else { Liberties::IEEE };
        let mut limit = Liberties::ALL;
        let mut defaulted_types = Vec::new();
        for &mode in ctx.section(Section::Modes).iter().filter(|&&mode| !ctx.is_removed(mode)) {
            match ExecutionMode(ctx.literal(mode, 1)) {
                ExecutionMode::DenormPreserve
                | ExecutionMode::SignedZeroInfNanPreserve
                | ExecutionMode::RoundingModeRTE => {
                    default = default.within(Liberties::IEEE);
                }
                ExecutionMode::DenormFlushToZero
                | ExecutionMode::RoundingModeRTZ
                | ExecutionMode::RoundingModeRTPINTEL
                | ExecutionMode::RoundingModeRTNINTEL
                | ExecutionMode::FloatingPointModeALTINTEL => limit = Liberties::NONE,
                ExecutionMode::FPFastMathDefault => {
                    let mask = ctx.int_value(ctx.arg(mode, 3)).unwrap_or(0);
                    default = default.within(Liberties::from_fast_math(Fast(mask as u32)));
                    defaulted_types.push(ctx.arg(mode, 2));
                }
                _ => {}
            }
        }
        // Once one type has a default, a type without one has no flags.
        if !defaulted_types.is_empty()
            && ctx.find(Section::Globals, Op::TypeFloat).any(|ty| !defaulted_types.contains(&ty))
        {
            default = default.within(Liberties::IEEE);
        }
        if options.float == FloatMode::Exact {
            limit = limit.within(Liberties::IEEE);
        }
        let has_own_modes = |function: Id| !ctx.allows(function, Changes::FOLD);
        if ctx.find(Section::Code, Op::Function).any(has_own_modes) {
            limit = Liberties::NONE;
        }
        let has_halves = ctx.find(Section::Globals, Op::TypeFloat).any(|ty| ctx.width(ty) < Some(32));
        let watched_limit =
            if ctx.may_have_decoration(Decoration::Invariant) { Liberties::IEEE } else { Liberties::ALL };
        FloatModel { default, limit, watched_limit, has_halves, poisons_by_default: !defaulted_types.is_empty() }
    }

    /// Takes note of an instruction. A module that looks for NaN or infinity expects them to come about.
    /// `telling` collects the variables that hold `x * 0` or an infinity.
    #[inline]
    pub fn note(&mut self, ctx: &Context, inst: Id, telling: &mut FxHashSet<Id>) {
        if ctx.op(inst) == Op::Store && is_telling(ctx, ctx.stored(inst)) {
            telling.insert(ctx.near_root(ctx.pointer(inst)));
        }
        let holds_telling = |side: Id| ctx.op(side) == Op::Load && telling.contains(&ctx.near_root(ctx.pointer(side)));
        let tests_variable = || ctx.traits(inst).has(Traits::COMPARES_FLOATS) && ctx.args(inst).any(holds_telling);
        if is_special_value_test(ctx, inst) || (!telling.is_empty() && tests_variable()) {
            self.watched_limit = self.watched_limit.without(Liberties::FINITE);
        }
    }

    /// The model for instructions that are known not to be watched, if that grants more.
    pub fn unwatched(self) -> Option<FloatModel> {
        (!self.watched_limit.allow(self.limit)).then_some(FloatModel { watched_limit: Liberties::ALL, ..self })
    }

    /// What may be assumed about one instruction.
    #[inline]
    pub fn of(self, ctx: &Context, inst: Id) -> Liberties {
        let granted = if ctx.is_decorated(inst) || self.has_halves { self.of_unusual(ctx, inst) } else { self.default };
        granted.within(self.limit).within(self.watched_limit)
    }

    fn of_unusual(self, ctx: &Context, inst: Id) -> Liberties {
        let granted = match ctx.decoration(inst, Decoration::FPFastMathMode) {
            _ if ctx.has_decoration(inst, Decoration::NoContraction) || !ctx.allows(inst, Changes::FOLD) => {
                Liberties::NONE
            }
            Some(&[mask]) => Liberties::from_fast_math(Fast(mask)),
            _ => self.default,
        };
        // With so small a range, shaders order their operations to stay within it.
        let is_narrow = ctx.has_decoration(inst, Decoration::RelaxedPrecision) || ctx.width(ctx.ty(inst)) == Some(16);
        if is_narrow { granted.without(Liberties::REASSOC.and(Liberties::RECIPROCAL)) } else { granted }
    }
}

#[inline]
pub(super) fn is_special_value_test(ctx: &Context, inst: Id) -> bool {
    match ctx.op(inst) {
        Op::IsNan | Op::IsInf | Op::IsFinite | Op::Unordered | Op::Ordered => true,
        // There is no other reason to write `x - x`.
        Op::FSub => has_twins(ctx, inst),
        op => Traits::of(op).has(Traits::COMPARES_FLOATS) && is_test_by_hand(ctx, inst),
    }
}

/// Whether a comparison is `x != x`, or is of `x * 0` or an infinity.
fn is_test_by_hand(ctx: &Context, comparison: Id) -> bool {
    has_twins(ctx, comparison) || ctx.args(comparison).any(|side| is_telling(ctx, side))
}

#[inline]
fn is_telling(ctx: &Context, value: Id) -> bool {
    is_product_with_zero(ctx, value) || number(ctx, value).is_some_and(f64::is_infinite)
}

#[inline]
fn is_product_with_zero(ctx: &Context, value: Id) -> bool {
    matches!(ctx.op(value), Op::FMul | Op::VectorTimesScalar)
        && ctx.args(value).any(|factor| number(ctx, factor) == Some(0.0))
}

fn number(ctx: &Context, value: Id) -> Option<f64> {
    ctx.is_constant(value).then_some(())?;
    Some(shape_of(ctx, ctx.ty(value))?.scalar.to_f64(splat_bits(ctx, value)?))
}

/// Whether both operands are one expression, which front ends write out for each mention.
fn has_twins(ctx: &Context, inst: Id) -> bool {
    fn are_alike(ctx: &Context, left: Id, right: Id, steps_left: &mut u32) -> bool {
        if left == right {
            return true;
        }
        *steps_left = steps_left.saturating_sub(1);
        let is_expression = ctx.parent(left).is_some() && ctx.args(left).next().is_some() && ctx.op(left) != Op::Phi;
        (*steps_left > 0
            && is_expression
            && ctx.op(left) == ctx.op(right)
            && ctx.arg_count(left) == ctx.arg_count(right))
            && ctx.operands(left).zip(ctx.operands(right)).all(|pair| match pair {
                (Operand::Id(left), Operand::Id(right)) => are_alike(ctx, left, right, steps_left),
                (left, right) => left == right,
            })
    }
    are_alike(ctx, ctx.arg(inst, 0), ctx.arg(inst, 1), &mut 16)
}
