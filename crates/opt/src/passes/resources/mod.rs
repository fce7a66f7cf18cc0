//! Passes that change how resources are declared, bound, laid out and indexed.

pub(crate) mod bindings;
pub(crate) mod combine;
pub(crate) mod flatten;
pub(crate) mod packing;
pub(crate) mod robust;
pub(crate) mod separate;
pub(crate) mod split;
pub(crate) mod switch;

use crate::analysis::survey::number;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Context, Id};

/// A variable's descriptor set and binding.
fn slot_of(ctx: &Context, variable: Id) -> Option<(u32, u32)> {
    Some((number(ctx, variable, Decoration::DescriptorSet)?, number(ctx, variable, Decoration::Binding)?))
}

/// Whether a type is the contents of one buffer, as opposed to a struct of several resources.
fn is_buffer(ctx: &Context, ty: Id) -> bool {
    let marks = [Decoration::Block, Decoration::BufferBlock, Decoration::Offset];
    ctx.op(ty) == Op::TypeStruct && marks.iter().any(|&kind| ctx.has_decoration(ty, kind))
}

/// Reads two numbers with a colon between them.
fn parse_pair(text: &str, shape: &str) -> Result<(u32, u32), String> {
    let number = crate::passes::specialize::parse_u32;
    let pair = text.split_once(':').and_then(|(first, second)| number(first).zip(number(second)));
    pair.ok_or_else(|| format!("`{text}` is not of the form {shape}"))
}
