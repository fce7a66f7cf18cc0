//! Keeps an index into an array of descriptors lawful when it comes to be used by other invocations
//! than the shader had it used by.

use super::select;
use crate::analysis::facts::Facts;
use crate::analysis::memory::{descriptor_indices, innermost};
use crate::analysis::uniform::{Among, is_uniform};
use spirel_grammar::{Capability as C, Decoration, Dim, Op, StorageClass, Version};
use spirel_ir::{Builder, Context, Id};

/// Says that the descriptor which a chain picks differs between invocations, and declares what that needs.
pub(super) fn mark_non_uniform(ctx: &mut Context, chain: Id) {
    const STORAGE: u32 = 2;
    if ctx.has_decoration(chain, Decoration::NonUniform) {
        return;
    }
    let mut element = innermost(ctx, ctx.pointee_of(ctx.pointer_root(chain)));
    if ctx.op(element) == Op::TypeSampledImage {
        element = ctx.arg(element, 0);
    }
    let capability = match ctx.op(element) {
        Op::TypeImage => match (Dim(ctx.literal(element, 1)), ctx.literal(element, 5)) {
            (Dim::SubpassData, _) => C::InputAttachmentArrayNonUniformIndexing,
            (Dim::Buffer, STORAGE) => C::StorageTexelBufferArrayNonUniformIndexing,
            (Dim::Buffer, _) => C::UniformTexelBufferArrayNonUniformIndexing,
            (_, STORAGE) => C::StorageImageArrayNonUniformIndexing,
            _ => C::SampledImageArrayNonUniformIndexing,
        },
        Op::TypeSampler => C::SampledImageArrayNonUniformIndexing,
        _ if ctx.class_of(chain) == StorageClass::UniformConstant => C::ShaderNonUniform,
        _ if ctx.class_of(chain) == StorageClass::Uniform && !ctx.has_decoration(element, Decoration::BufferBlock) => {
            C::UniformBufferArrayNonUniformIndexing
        }
        _ => C::StorageBufferArrayNonUniformIndexing,
    };
    ctx.decorate(chain, Decoration::NonUniform, &[]);
    ctx.require_capability(capability);
    if ctx.header.version < Version::new(1, 5) {
        ctx.require_extension("SPV_EXT_descriptor_indexing");
    }
}

/// Keeps the descriptor of a chain in bounds, although only invocations for which each of the conditions
/// has the value beside it are meant to use it. The chain is not placed yet.
pub(super) fn guard_descriptor(b: &mut Builder, facts: &Facts, chain: Id, meant_if: &[(Id, bool)]) {
    for (position, array) in descriptor_indices(b, chain) {
        let index = b.arg(chain, position);
        if b.is_constant(index) {
            continue;
        }
        let ty = b.ty(index);
        let first = b.constant(ty, 0);
        let guarded = match is_uniform(b, facts, index, Among::All).then(|| within_bounds(b, index, array)).flatten() {
            // This stays uniform, so it asks nothing more of the device.
            Some(clamped) => clamped,
            None => {
                mark_non_uniform(b, chain);
                meant_if.iter().fold(index, |index, &(condition, value)| match value {
                    true => select(b, condition, index, first),
                    false => select(b, condition, first, index),
                })
            }
        };
        b.set_arg(chain, position, guarded);
    }
}

/// An index, or 0 where it is beyond an array, if that has a length.
pub(super) fn within_bounds(b: &mut Builder, index: Id, array: Id) -> Option<Id> {
    let (bool_type, ty) = (b.type_bool(), b.ty(index));
    let count = b.element_count(array).filter(|_| b.width(ty) >= Some(32))?;
    let [first, count] = [0, count].map(|number| b.constant(ty, number.into()));
    let is_within = b.add(Op::ULessThan, bool_type, &[index, count], &[]);
    Some(select(b, is_within, index, first))
}
