//! The kinds of descriptor that Vulkan binds to variables.

use crate::facts::Facts;
use spirel_grammar::{Decoration as D, Dim, Op, StorageClass as S};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    UniformBuffer,
    StorageBuffer,
    Sampler,
    SampledImage,
    CombinedImageSampler,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    InputAttachment,
    AccelerationStructure,
    Tensor,
}

impl Resource {
    pub fn of(facts: &Facts<'_>, variable: u32) -> Option<Resource> {
        let ty = facts.innermost(facts.data_type(variable));
        let image = if ty.op == Op::TypeSampledImage { facts.ty(ty.arg(0)) } else { ty };
        Some(match (facts.type_of(variable).class, image.op) {
            (S::Uniform, _) if !ty.buffer_block => Resource::UniformBuffer,
            (S::Uniform | S::StorageBuffer, _) => Resource::StorageBuffer,
            (S::UniformConstant, Op::TypeSampler) => Resource::Sampler,
            (S::UniformConstant, Op::TypeAccelerationStructureKHR) => Resource::AccelerationStructure,
            (S::UniformConstant, Op::TypeTensorARM) => Resource::Tensor,
            (S::UniformConstant, Op::TypeImage) => match (Dim(image.arg(1)), image.arg(5) == 2) {
                (Dim::SubpassData, _) => Resource::InputAttachment,
                (Dim::Buffer, true) => Resource::StorageTexelBuffer,
                (Dim::Buffer, false) => Resource::UniformTexelBuffer,
                (_, true) => Resource::StorageImage,
                _ if ty.op == Op::TypeSampledImage => Resource::CombinedImageSampler,
                _ => Resource::SampledImage,
            },
            _ => return None,
        })
    }

    pub fn is_storage(self) -> bool {
        matches!(self, Resource::StorageBuffer | Resource::StorageImage | Resource::StorageTexelBuffer)
    }

    /// Whether a variable is storage that is not marked read-only, as a whole or in every member.
    pub fn is_writable(facts: &Facts<'_>, variable: u32) -> bool {
        let ty = facts.innermost(facts.data_type(variable));
        let is_marked = |member| facts.decoration(ty.id, Some(member), D::NonWritable).is_some();
        Resource::of(facts, variable).is_some_and(Resource::is_storage)
            && !facts.is_decorated(variable, D::NonWritable)
            && !(ty.is_struct() && (0..ty.count).all(is_marked))
    }

    /// The set and the binding of a variable.
    pub fn slot(facts: &Facts<'_>, variable: u32) -> Option<(u32, u32)> {
        facts.decoration(variable, None, D::DescriptorSet).zip(facts.decoration(variable, None, D::Binding))
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Resource::UniformBuffer => "a uniform buffer",
            Resource::StorageBuffer => "a storage buffer",
            Resource::Sampler => "a sampler",
            Resource::SampledImage => "a sampled image",
            Resource::CombinedImageSampler => "a combined image sampler",
            Resource::StorageImage => "a storage image",
            Resource::UniformTexelBuffer => "a uniform texel buffer",
            Resource::StorageTexelBuffer => "a storage texel buffer",
            Resource::InputAttachment => "an input attachment",
            Resource::AccelerationStructure => "an acceleration structure",
            Resource::Tensor => "a tensor",
        })
    }
}
