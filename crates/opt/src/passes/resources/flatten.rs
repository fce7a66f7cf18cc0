//! Turns arrays of arrays of resources into arrays of one dimension, which is all that Vulkan has.

use crate::analysis::survey::variables;
use crate::editor::Session;
use crate::editor::declarations::{array_like, array_of, set_pointee};
use crate::error::Outcome;
use crate::passes::variables::relocate::{Part, relocate};
use rustc_hash::FxHashMap;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Builder, Context, Id};

pub(crate) fn flatten_resource_arrays(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    let (mut wholes, mut inner_lengths) = (Vec::new(), FxHashMap::default());
    for variable in variables(ctx).into_iter().filter(|&variable| needs_flattening(ctx, variable)).collect::<Vec<_>>() {
        let outer = ctx.pointee_of(variable);
        let (mut element, mut lengths) = (ctx.arg(outer, 0), Vec::new());
        let mut total = if ctx.op(outer) == Op::TypeArray { ctx.element_count(outer) } else { Some(1) };
        while ctx.is_array_type(element) {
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
    let ty = ctx.pointee_of(variable);
    matches!(ctx.class_of(variable), StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer)
        && ctx.is_array_type(ty)
        && ctx.is_array_type(ctx.arg(ty, 0))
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
    b.pass_on_warnings(x, result);
    b.pass_on_warnings(y, result);
    result
}
