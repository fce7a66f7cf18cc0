//! Turns the images at chosen bindings into combined image samplers.

use super::{parse_pair, slot_of};
use crate::analysis::memory::block_type;
use crate::analysis::survey::{is_remark, path, variables};
use crate::editor::Session;
use crate::editor::declarations::{array_like, set_pointee};
use crate::error::Outcome;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Dim, Op};
use spirel_ir::{Chain, Context, Id, Operand};

pub(crate) fn combine_images(s: &mut Session, argument: &str) -> Outcome {
    let slots = argument.split_whitespace().map(|pair| parse_pair(pair, "set:binding"));
    let slots: FxHashSet<(u32, u32)> = slots.collect::<Result<_, _>>()?;
    let ctx = &mut *s.ctx;
    let chosen = |op: Op| {
        let all = variables(ctx).into_iter().filter(|&id| ctx.op(block_type(ctx, id)) == op);
        all.filter(|&id| slot_of(ctx, id).is_some_and(|slot| slots.contains(&slot))).collect::<Vec<Id>>()
    };
    let (images, samplers) = (chosen(Op::TypeImage), chosen(Op::TypeSampler));
    let filled: FxHashSet<_> = images.iter().chain(&chosen(Op::TypeSampledImage)).map(|&id| slot_of(ctx, id)).collect();
    if let Some(&sampler) = samplers.iter().find(|&&sampler| !filled.contains(&slot_of(ctx, sampler))) {
        return Err(format!("no image shares the binding of the sampler {}", ctx.describe(sampler)));
    }
    for &variable in &images {
        let image = block_type(ctx, variable);
        if ctx.literal(image, 5) == 2 || matches!(Dim(ctx.literal(image, 1)), Dim::Buffer | Dim::SubpassData) {
            return Err(format!("{} is not an image that can be sampled", ctx.describe(variable)));
        }
        let ty = combined_type(ctx, ctx.pointee_of(variable));
        set_pointee(ctx, variable, ty);
    }
    let mut pointers: FxHashSet<Id> = images.into_iter().collect();
    // For each image that is loaded, the load of the combination.
    let mut combined = FxHashMap::default();
    s.try_rebuild(|b, inst| {
        if b.op(inst) == Op::SampledImage
            && let Some(&load) = combined.get(&b.arg(inst, 0))
            && is_same_descriptor(b, load, b.arg(inst, 1))
            && b.ty(load) == b.ty(inst)
        {
            b.replace(inst, load);
        }
        let Some(pointer) = b.args(inst).find(|arg| pointers.contains(arg)) else { return Ok(()) };
        if b.chain(inst).is_some_and(Chain::is_step) {
            let old = b.pointee_of(inst);
            let ty = combined_type(b, old);
            set_pointee(b, inst, ty);
            pointers.insert(inst);
        } else if b.op(inst) == Op::Load && b.op(b.ty(inst)) == Op::TypeImage {
            let (load, ty) = (b.clone_inst(inst), b.pointee_of(pointer));
            b.set_ty(load, ty);
            combined.insert(inst, b.place(load));
            b.rewrite(inst, Op::Image, &[load], &[]);
        } else if !is_remark(b, inst) {
            return Err(format!("{} is passed to an {}", b.describe(b.pointer_root(pointer)), b.op(inst)));
        }
        Ok(())
    })?;
    s.ctx.sort_globals();
    Ok(())
}

/// An image type, or arrays of one, with a sampled image in its place.
fn combined_type(ctx: &mut Context, ty: Id) -> Id {
    let levels: Vec<Id> =
        std::iter::successors(Some(ty), |&ty| ctx.is_array_type(ty).then(|| ctx.arg(ty, 0))).collect();
    levels.into_iter().rev().fold(Id::NONE, |inner, level| match inner.some() {
        Some(inner) => array_like(ctx, level, inner),
        None => ctx.intern(Op::TypeSampledImage, Id::NONE, [Operand::Id(level)]),
    })
}

fn is_same_descriptor(ctx: &Context, load: Id, other: Id) -> bool {
    let place = |load: Id| {
        let (variable, indices) = path(ctx, ctx.arg(load, 0));
        (slot_of(ctx, variable), indices)
    };
    ctx.op(other) == Op::Load && place(load) == place(other)
}
