//! What may run where the program would not have run it, and what may be poison.
//!
//! Poison is the result of an oversized shift and the like. It spreads through every operation but
//! the side of a select or phi that is not chosen, and branching on it is undefined.

use super::facts::Facts;
use super::values::value_of;
use rustc_hash::FxHashSet;
use spirel_grammar::{Decoration, ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Changes, Context, Decorated, Id, Traits};

/// Whether no operands can make an instruction's behaviour undefined.
pub(crate) fn is_safe(ctx: &Context, inst: Id) -> bool {
    let by_operation = match ctx.op(inst) {
        Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod => value_of(ctx, ctx.arg(inst, 1))
            .is_some_and(|divisor| divisor.lanes.iter().all(|&lane| divisor.shape.scalar.to_i64(lane) > 0)),
        Op::AccessChain | Op::InBoundsAccessChain => ctx.indices(inst).all(|index| ctx.is_constant(index)),
        _ => ctx.traits(inst).has(Traits::SAFE) && ctx.is_plain_type(ctx.ty(inst)),
    };
    by_operation && ctx.allows(inst, Changes::SPECULATE)
}

/// Whether an instruction is safe, and also cheap enough to run in vain.
pub(crate) fn is_speculable(ctx: &Context, inst: Id) -> bool {
    let traits = ctx.traits(inst);
    // Division by a constant and a constant address are cheap too.
    (traits.has(Traits::CHEAP) || !traits.has(Traits::SAFE)) && is_safe(ctx, inst)
}

/// Whether each lane of the result depends only on that lane of the vector operands.
#[inline]
pub(crate) fn is_lanewise(ctx: &Context, inst: Id) -> bool {
    let lanes = |value: Id| ctx.lane_count(ctx.ty(value));
    lanes(inst).is_some()
        && (ctx.traits(inst).has(Traits::LANEWISE)
            || (ctx.op(inst) == Op::Bitcast && lanes(inst) == lanes(ctx.arg(inst, 0))))
}

/// The highest that an integer can be, taken as unsigned, where one instruction shows it.
pub(crate) fn upper_bound(ctx: &Context, value: Id) -> Option<u64> {
    let highest = |constant: Id| value_of(ctx, constant)?.lanes.into_iter().max();
    match ctx.op(value) {
        Op::BitwiseAnd => ctx.args(value).find_map(highest),
        Op::UMod => highest(ctx.arg(value, 1))?.checked_sub(1),
        _ if ctx.ext_inst(value) == Some((ExtSet::Glsl, GlslOp::UMin.0)) => ctx.args(value).find_map(highest),
        _ if ctx.ext_inst(value) == Some((ExtSet::Glsl, GlslOp::UClamp.0)) => highest(ctx.args(value).next_back()?),
        _ => highest(value),
    }
}

fn makes_no_poison(ctx: &Context, facts: &Facts, inst: Id) -> bool {
    let by_operation = match ctx.op(inst) {
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => upper_bound(ctx, ctx.arg(inst, 1))
            .zip(ctx.width(ctx.ty(inst)))
            .is_some_and(|(most, width)| most < width.into()),
        // What would be poison for these is undefined behaviour, and so does not happen.
        Op::UDiv | Op::SDiv | Op::UMod | Op::Phi => true,
        _ => ctx.traits(inst).has(Traits::TOTAL),
    };
    let is_harmless = |found: Decorated| match found.kind {
        Decoration::Uniform | Decoration::UniformId => true,
        kind => kind != Decoration::FPFastMathMode && !found.treatment().blocks.has(Changes::SPECULATE),
    };
    let has_floats = || ctx.args(inst).chain([inst]).any(|value| ctx.is_float_type(ctx.ty(value)));
    by_operation && ctx.decorations(inst).all(is_harmless) && !(facts.floats.poisons_by_default && has_floats())
}

pub(crate) fn may_be_poison(ctx: &Context, facts: &Facts, value: Id) -> bool {
    const MOST_STEPS: usize = 48;
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        match ctx.op(value) {
            _ if ctx.parent(value).is_none() && ctx.op(value) != Op::PoisonKHR => {}
            Op::Label | Op::FreezeKHR | Op::SampledImage | Op::Image | Op::ArrayLength => {}
            // An invocation's own variables hold whatever it stored.
            Op::Load if !matches!(ctx.class_of(ctx.pointer(value)), StorageClass::Function | StorageClass::Private) => {
            }
            _ if seen.len() < MOST_STEPS && makes_no_poison(ctx, facts, value) => {
                pending.extend(ctx.args(value).filter(|&arg| seen.insert(arg)));
            }
            _ => return true,
        }
    }
    false
}
