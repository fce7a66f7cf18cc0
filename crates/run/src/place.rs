//! Where a module finds a resource, and what kind it is.

use serde::{Deserialize, Serialize};
use spirel_text::printable;
use std::fmt;

/// Where a module finds an input or leaves an output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Place {
    /// A descriptor.
    Descriptor {
        /// Its set.
        set: u32,
        /// Its binding.
        binding: u32,
        /// Its index in an array of descriptors. Later elements that a job lacks repeat this one.
        #[serde(default)]
        element: u32,
    },
    /// The push constants.
    PushConstants,
    /// The stage input at a location: a vector for each vertex, or for a fragment shader one each
    /// for the picture's top left, top right and bottom left corners.
    Input(u32),
    /// The kernel argument of this index.
    Argument(u32),
    /// The memory that [`Number::address`] of this number points to.
    Address(u8),
    /// The stage output at a location.
    Output(u32),
    /// The second blend source at a location.
    SecondOutput(u32),
    /// The built-in of this name.
    BuiltIn(String),
    /// For each pixel, whether its fragment was kept.
    Coverage,
    /// A part of the payload of a ray, a callable shader or a task, counted in the order of declaration.
    Payload(u32),
    /// A part of a hit's attributes, counted likewise.
    HitAttribute(u32),
    /// The buffer in a ray tracing shader's record.
    ShaderRecord,
    /// The numbers from which hits, other shaders' answers and incoming payloads are made up.
    Scene,
}

impl Place {
    pub(crate) fn at_element(&self, element: u32) -> Place {
        match *self {
            Place::Descriptor { set, binding, .. } => Place::Descriptor { set, binding, element },
            _ => self.clone(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Descriptor { set, binding, element: 0 } => write!(f, "set {set}, binding {binding}"),
            Place::Descriptor { set, binding, element } => write!(f, "set {set}, binding {binding}[{element}]"),
            Place::PushConstants => write!(f, "push constants"),
            Place::Input(location) => write!(f, "input location {location}"),
            Place::Argument(index) => write!(f, "argument {index}"),
            Place::Address(target) => write!(f, "address target {target}"),
            Place::Output(location) => write!(f, "output location {location}"),
            Place::SecondOutput(location) => write!(f, "output location {location}, index 1"),
            Place::BuiltIn(name) => write!(f, "built-in {}", printable(name)),
            Place::Coverage => write!(f, "coverage"),
            Place::Payload(part) => write!(f, "payload part {part}"),
            Place::HitAttribute(part) => write!(f, "hit attribute part {part}"),
            Place::ShaderRecord => write!(f, "shader record"),
            Place::Scene => write!(f, "scene"),
        }
    }
}

/// What a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    /// Push constants, a stage input, a shader record, the scene, or a kernel argument passed by value.
    Values,
    /// A uniform buffer.
    UniformBuffer,
    /// A storage buffer, a kernel's global buffer, or the target of an address.
    StorageBuffer,
    /// A read-only image, texel buffer or input attachment.
    SampledImage,
    /// A storage image or storage texel buffer.
    StorageImage,
    /// A sampler.
    Sampler,
    /// An image and a sampler in one descriptor. A job lists the two apart, at the same place.
    CombinedImageSampler,
    /// A kernel's pointer to local memory. A job does not list it.
    LocalMemory,
    /// An acceleration structure. A job does not list it: the [scene](Place::Scene) stands for all.
    AccelerationStructure,
    /// Anything else that can be reflected but not run.
    Other,
}

impl ResourceKind {
    /// What a job lists for a binding of this kind: its data, and its sampler.
    pub(crate) fn parts(self) -> [Option<ResourceKind>; 2] {
        match self {
            ResourceKind::LocalMemory | ResourceKind::AccelerationStructure => [None, None],
            ResourceKind::Sampler => [None, Some(self)],
            ResourceKind::CombinedImageSampler => [Some(ResourceKind::SampledImage), Some(ResourceKind::Sampler)],
            _ => [Some(self), None],
        }
    }

    /// Whether a module can write to it, which makes it an output too.
    pub fn is_writable(self) -> bool {
        matches!(self, ResourceKind::StorageBuffer | ResourceKind::StorageImage)
    }
}

impl fmt::Display for ResourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            ResourceKind::Values => "values",
            ResourceKind::UniformBuffer => "uniform buffer",
            ResourceKind::StorageBuffer => "storage buffer",
            ResourceKind::SampledImage => "sampled image",
            ResourceKind::StorageImage => "storage image",
            ResourceKind::Sampler => "sampler",
            ResourceKind::CombinedImageSampler => "combined image sampler",
            ResourceKind::LocalMemory => "local memory",
            ResourceKind::AccelerationStructure => "acceleration structure",
            ResourceKind::Other => "opaque resource",
        })
    }
}
