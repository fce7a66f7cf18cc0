//! An index that has become a negative constant makes a module invalid, even where it is never used.

use crate::memory::first_index;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Id, Section};

fn is_negative(ctx: &Context, id: Id) -> bool {
    ctx.op(id) == Op::Constant
        && ctx.is_signed_type(ctx.ty(id))
        && ctx.words(id).last().is_some_and(|high| high >> 31 != 0)
}

/// Gives such indices an unsigned type. They keep their bits, and so stay out of bounds for robust access.
pub(crate) fn unsign_negative_indices(ctx: &mut Context) {
    if !ctx.section(Section::Globals).iter().any(|&global| is_negative(ctx, global)) {
        return;
    }
    let mut places = Vec::new();
    for inst in ctx.functions().into_iter().flat_map(|function| ctx.function_insts(function)) {
        let Some(first) = first_index(ctx.op(inst)) else { continue };
        if ctx.storage_class(ctx.ty(inst)) != StorageClass::PhysicalStorageBuffer {
            let negative = (first..ctx.arg_count(inst)).filter(|&at| is_negative(ctx, ctx.arg(inst, at)));
            places.extend(negative.map(|at| (inst, at)));
        }
    }
    for (chain, at) in places {
        let index = ctx.arg(chain, at);
        let ty = ctx.type_int(ctx.literal(ctx.ty(index), 0), false);
        let unsigned = ctx.constant(ty, ctx.scalar_bits(index).unwrap_or_default());
        ctx.set_arg(chain, at, unsigned);
    }
}
