//! Vulkan takes only a constant texel offset. Where one is among a few constants, each is sampled and
//! the result is selected, which leaves derivatives as they were.

use crate::analysis::possible::Possible;
use crate::analysis::survey::illegal_offset;
use crate::analysis::values::constant_of;
use crate::editor::{Editor, is_selectable, select};
use rustc_hash::FxHashMap;
use spirel_grammar::{ImageOperands, Op, OperandKind};
use spirel_ir::{Builder, Context, Id, Mask};

/// About what one more sample adds, in words.
const SAMPLE_WORDS: usize = 40;

/// Returns whether any instruction changed.
pub(crate) fn select_by_offset(e: &mut Editor) -> bool {
    let (ctx, facts) = (&*e.ctx, e.facts);
    let can_repeat = |&inst: &Id| is_selectable(ctx, &facts, ctx.ty(inst)) && ctx.effects(inst).is_removable();
    let with_offset = |inst: Id| Some((inst, illegal_offset(ctx, inst)?));
    let samples: Vec<(Id, Id)> =
        ctx.function_insts(e.function).filter_map(with_offset).filter(|sample| can_repeat(&sample.0)).collect();
    if samples.is_empty() {
        return false;
    }
    let (possible, mut plans) = (Possible::new(ctx, &facts, e.function), FxHashMap::default());
    for (inst, offset) in samples {
        if let Some(values) = possible.values(offset).filter(|values| e.budget.spend(values.len() * SAMPLE_WORDS)) {
            plans.insert(inst, (offset, values));
        }
    }
    let (behind, mut changed) = (possible.behind(plans.values().map(|plan| plan.0).collect()), false);
    e.ctx.rebuild_function(e.function, |b, inst| {
        if behind.contains(&inst) {
            let is_undefined =
                |ctx: &Context, arg: Id| ctx.op(arg) == Op::Undef && facts.is_full_type(ctx, ctx.ty(arg));
            b.map_args(inst, |ctx, arg| if is_undefined(ctx, arg) { ctx.null(ctx.ty(arg)) } else { arg });
        }
        let Some(&(offset, ref values)) = plans.get(&inst) else { return };
        let ty = b.ty(offset);
        let constants: Option<Vec<Id>> = values.iter().map(|value| constant_of(b, &facts, ty, &value.lanes)).collect();
        let Some(constants) = constants else { return };
        // An offset that is never set may be any.
        let first = constants.first().copied().unwrap_or_else(|| b.null(ty));
        let mut result = sample_at(b, inst, first);
        for &constant in constants.iter().skip(1) {
            let (is_meant, sample) = (equals(b, offset, constant), sample_at(b, inst, constant));
            result = select(b, is_meant, sample, result);
        }
        b.replace(inst, result);
        changed = true;
    });
    changed
}

fn sample_at(b: &mut Builder, inst: Id, offset: Id) -> Id {
    let copy = b.clone_inst(inst);
    if let Some(mut mask) = Mask::of(b, copy, OperandKind::ImageOperands) {
        mask.remove(ImageOperands::Offset.0);
        mask.add(ImageOperands::ConstOffset.0, Some(offset));
        Mask::write(b, copy, &[mask]);
    }
    b.place(copy)
}

fn equals(b: &mut Builder, left: Id, right: Id) -> Id {
    let bool_type = b.type_bool();
    match b.lane_count(b.ty(left)) {
        Some(lanes @ 2..) => {
            let mask_type = b.type_vector(bool_type, lanes);
            let mask = b.add(Op::IEqual, mask_type, &[left, right], &[]);
            b.add(Op::All, bool_type, &[mask], &[])
        }
        _ => b.add(Op::IEqual, bool_type, &[left, right], &[]),
    }
}
