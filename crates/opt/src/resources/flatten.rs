//! Turns arrays of arrays of resources into arrays of one dimension, which is all that Vulkan has.

use crate::flags::Outcome;
use crate::passes::relocate::{Part, relocate};
use crate::session::{Session, keep_non_uniform};
use crate::survey::{array_like, array_of, class_of, is_array, pointee_of, set_pointee, variables};
use rustc_hash::FxHashMap;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Builder, Context, Id};

pub(crate) fn flatten_resource_arrays(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    let (mut wholes, mut inner_lengths) = (Vec::new(), FxHashMap::default());
    for variable in variables(ctx).into_iter().filter(|&variable| needs_flattening(ctx, variable)).collect::<Vec<_>>() {
        let outer = pointee_of(ctx, variable);
        let (mut element, mut lengths) = (ctx.arg(outer, 0), Vec::new());
        let mut total = if ctx.op(outer) == Op::TypeArray { ctx.element_count(outer) } else { Some(1) };
        while is_array(ctx, element) {
            lengths.extend(ctx.element_count(element));
            total = total.zip(ctx.element_count(element)).and_then(|(total, count)| total.checked_mul(count));
            element = ctx.arg(element, 0);
        }
        let total = total.ok_or_else(|| format!("{} has no fixed length below 2^32", ctx.describe(variable)))?;
        let flat = if ctx.op(outer) == Op::TypeArray {
            array_of(ctx, element, total)
        } else {
            array_like(ctx, outer, element)
        };
        wholes.push(Part::whole(ctx, variable));
        inner_lengths.insert(variable, lengths);
        set_pointee(ctx, variable, flat);
    }
    if wholes.is_empty() {
        return Ok(());
    }
    relocate(s, wholes, &mut |b, part| {
        let lengths = &inner_lengths[&part.variable];
        let Some((outer, rest)) = part.indices.split_at_checked(lengths.len() + 1) else { return Ok(None) };
        let flat = outer[1..].iter().zip(lengths).fold(outer[0], |flat, (&index, &length)| {
            let length = b.constant_u32(length);
            let row = arithmetic(b, Op::IMul, flat, length, u64::wrapping_mul);
            arithmetic(b, Op::IAdd, row, index, u64::wrapping_add)
        });
        Ok(Some((part.variable, [&[flat], rest].concat())))
    })?;
    s.ctx.settle();
    s.ctx.sort_globals();
    Ok(())
}

fn needs_flattening(ctx: &Context, variable: Id) -> bool {
    let ty = pointee_of(ctx, variable);
    matches!(class_of(ctx, variable), StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer)
        && is_array(ctx, ty)
        && is_array(ctx, ctx.arg(ty, 0))
        // A kernel's constant tables are no resources.
        && ctx.arg_count(variable) == 1
        && ctx.linkage(variable).is_none()
}

/// An operation on indices of any width, in 32 bits.
fn arithmetic(b: &mut Builder, op: Op, x: Id, y: Id, fold: fn(u64, u64) -> u64) -> Id {
    let uint = b.type_int(32, false);
    if let (Some(x), Some(y)) = (b.int_value(x), b.int_value(y)) {
        return b.constant(uint, fold(x, y));
    }
    let args =
        [x, y].map(|arg| if b.literal(b.ty(arg), 0) == 32 { arg } else { b.add(Op::UConvert, uint, &[arg], &[]) });
    let result = b.add(op, uint, &args, &[]);
    keep_non_uniform(b, x, result);
    keep_non_uniform(b, y, result);
    result
}
