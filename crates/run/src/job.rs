//! The inputs of one run, in terms that any module with the same interface understands.

use crate::data::MAX_BYTES;
use crate::{Binding, Data, Error, Field, Number, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

pub(crate) const MAX_RESOURCES: usize = 767;
const MAX_INVOCATIONS: u64 = 1 << 24;

/// The stages that can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A compute shader.
    Compute,
    /// A fragment shader.
    Fragment,
    /// A vertex shader.
    Vertex,
    /// An OpenCL kernel.
    Kernel,
}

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
    /// The built-in output of this name.
    BuiltIn(String),
    /// For each pixel, whether its fragment was kept.
    Coverage,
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
            Place::BuiltIn(name) => write!(f, "built-in {name}"),
            Place::Coverage => write!(f, "coverage"),
        }
    }
}

/// What a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResourceKind {
    /// Push constants, a stage input, or a kernel argument passed by value.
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
    /// An acceleration structure, which can be reflected but not run.
    AccelerationStructure,
    /// Anything else that can be reflected but not run.
    Other,
}

impl ResourceKind {
    /// What a job lists for a binding of this kind: its data, and its sampler.
    pub(crate) fn parts(self) -> [Option<ResourceKind>; 2] {
        match self {
            ResourceKind::LocalMemory => [None, None],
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

/// How an image is addressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageKind {
    /// By one coordinate.
    #[serde(rename = "1d")]
    Line,
    /// By two.
    #[serde(rename = "2d")]
    Plane,
    /// By three.
    #[serde(rename = "3d")]
    Volume,
    /// By a direction. Each cube is six layers.
    Cube,
    /// A texel buffer.
    Buffer,
    /// An input attachment.
    Subpass,
}

impl ImageKind {
    /// How many coordinates name a texel within a layer.
    pub fn axes(self) -> usize {
        match self {
            ImageKind::Line | ImageKind::Buffer => 1,
            ImageKind::Volume => 3,
            _ => 2,
        }
    }
}

/// The part of an image that a module's type fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageForm {
    /// How it is addressed.
    pub kind: ImageKind,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples a texel.
    pub multisampled: bool,
    /// The type of each channel: 32 bits wide, or a 64-bit integer.
    #[serde(rename = "type")]
    pub number: Number,
}

/// The shape of an image's data: levels of layers of slices of rows of texels of samples of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    /// What the module's type must say.
    pub form: ImageForm,
    /// Width, height and depth of the first level.
    pub extent: [usize; 3],
    /// Layers; six for each cube.
    pub layers: usize,
    /// Mipmap levels.
    pub levels: usize,
    /// Samples in a texel.
    pub samples: usize,
    /// 1, 2 or 4.
    pub channels: usize,
    /// Whether it holds depths for comparison.
    pub depth: bool,
}

impl Image {
    /// Width, height and depth of a level.
    pub fn level_extent(&self, level: usize) -> [usize; 3] {
        self.extent.map(|size| (size >> level).max(1))
    }

    /// Bytes before a level, or of all of them for `levels`.
    pub fn level_offset(&self, level: usize) -> usize {
        let texels: usize = (0..level).map(|level| self.level_extent(level).iter().product::<usize>()).sum();
        texels * self.layers * self.samples * self.channels * self.form.number.size()
    }

    /// One field for each level, without the indices that this kind of image lacks.
    pub fn fields(&self) -> Vec<Field> {
        let ImageForm { kind, multisampled, number, .. } = self.form;
        let field = |level: usize| {
            let extent = self.level_extent(level);
            let layers = (self.layers > 1).then_some(self.layers);
            let axes = extent[..kind.axes()].iter().rev().copied();
            let inner = multisampled.then_some(self.samples).into_iter().chain([self.channels]);
            let counts: Vec<usize> = layers.into_iter().chain(axes).chain(inner).collect();
            let name = if level == 0 { "texels".into() } else { format!("level{level}") };
            Field::packed(&name, number, self.level_offset(level), &counts)
        };
        (0..self.levels).map(field).collect()
    }

    fn fits(&self, data: &Data) -> bool {
        let ImageForm { kind, arrayed, multisampled, number } = self.form;
        let faces = if kind == ImageKind::Cube { 6 } else { 1 };
        let sizes = self.extent.into_iter().chain([self.layers, self.samples]);
        let texels = sizes.fold(1u64, |count, size| count.saturating_mul(size as u64));
        (1..=MAX_BYTES).contains(&texels)
            && self.extent[kind.axes()..].iter().all(|&size| size == 1)
            && (1..=self.extent.iter().fold(0, |most, size| size.ilog2().max(most)) as usize + 1).contains(&self.levels)
            && (self.layers == faces || arrayed && self.layers.is_multiple_of(faces))
            && (kind != ImageKind::Cube || self.extent[0] == self.extent[1])
            && (multisampled || self.samples == 1)
            && matches!(self.channels, 1 | 2 | 4)
            && (!self.depth || self.channels == 1 && number == Number::Float(32))
            && self.level_offset(self.levels) == data.bytes.len()
    }
}

/// How images are sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampler {
    /// Whether texels and levels are blended, or the nearest is taken.
    pub linear: bool,
    /// Whether coordinates wrap around, or stop at the edge.
    pub repeat: bool,
    /// Whether it is for depth comparisons, which test that the reference is less than or equal to the texel.
    pub compare: bool,
}

/// One input of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    /// For people; modules find it by place, kind and image form.
    #[serde(default)]
    pub name: String,
    /// Where it is.
    pub place: Place,
    /// What it is.
    pub kind: ResourceKind,
    /// The shape of an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// The settings of a sampler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampler: Option<Sampler>,
    /// Its contents.
    #[serde(default)]
    pub data: Data,
}

/// Everything that one run of an entry point needs, apart from the module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// The entry point's name.
    pub entry_point: String,
    /// The entry point's stage.
    pub stage: Stage,
    /// Workgroups along each axis; or a picture's width, height and 1; or vertices, 1 and 1.
    pub size: [u32; 3],
    /// The workgroup size of a kernel that states none.
    pub local_size: [u32; 3],
    /// The interpreter's subgroup size. A driver uses its own.
    pub subgroup_size: u32,
    /// A vertex shader's instance index.
    pub instance: u32,
    /// Whether a fragment shader's primitive faces the front.
    pub front_facing: bool,
    /// The bits of specialization constants, by id. Others keep their defaults.
    pub specialization: BTreeMap<u32, u64>,
    /// The inputs.
    pub resources: Vec<Resource>,
}

/// The resources behind one descriptor, as indices into [`Job::resources`].
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// The buffer, image or values.
    pub data: Option<usize>,
    /// The sampler.
    pub sampler: Option<usize>,
}

impl Job {
    /// The resources that a module finds at one element of a binding.
    pub fn resources_for(&self, binding: &Binding, element: u32) -> Result<Bound> {
        let (place, [data, sampler]) = (binding.place.at_element(element), binding.kind.parts());
        let data = data.map(|kind| self.find(&place, kind, binding.image.map(|image| image.form)));
        Ok(Bound { data: data.transpose()?, sampler: sampler.map(|kind| self.find(&place, kind, None)).transpose()? })
    }

    /// The index of the resource that a module finds at `place`. For an array of descriptors,
    /// that is the last element at or before the one asked for.
    pub fn find(&self, place: &Place, kind: ResourceKind, form: Option<ImageForm>) -> Result<usize> {
        let serves = |resource: &Resource| {
            let placed = match (&resource.place, place) {
                (
                    &Place::Descriptor { set, binding, element },
                    &Place::Descriptor { set: s, binding: b, element: e },
                ) => (set, binding) == (s, b) && element <= e,
                (own, _) => own == place,
            };
            placed && resource.kind == kind && resource.image.map(|image| image.form) == form
        };
        let serving = self.resources.iter().enumerate().filter(|(_, resource)| serves(resource));
        let found = serving.max_by_key(|(_, resource)| &resource.place);
        found.map(|(index, _)| index).ok_or_else(|| Error::Job(format!("the job has no fitting {kind} for {place}")))
    }

    /// Checks what devices rely on: limits, and that each resource's parts agree.
    pub fn check(&self) -> Result<()> {
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(Error::Job(rule.into())) };
        let volume = |size: [u32; 3]| size.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into()));
        let sizes_fit = [self.size, self.local_size].iter().all(|&size| (1..=MAX_INVOCATIONS).contains(&volume(size)));
        require(sizes_fit, "a job's `size` and `local_size` must each multiply to between 1 and 16777216")?;
        let flat = match self.stage {
            Stage::Fragment => self.size[2] == 1,
            Stage::Vertex => self.size[1..] == [1, 1],
            _ => true,
        };
        require(flat, "a job's `size` is [width, height, 1] for fragments and [count, 1, 1] for vertices")?;
        let subgroup_fits = self.subgroup_size.is_power_of_two() && (4..=128).contains(&self.subgroup_size);
        require(subgroup_fits, "a job's `subgroup_size` must be a power of two from 4 to 128")?;
        require(self.resources.len() <= MAX_RESOURCES, "a job can have at most 767 resources")?;
        for Resource { place, kind, image, sampler, data, .. } in &self.resources {
            let is_image = matches!(kind, ResourceKind::SampledImage | ResourceKind::StorageImage);
            let fault = if data.fields.iter().any(|field| field.end() > data.bytes.len()) {
                "has a field that ends beyond its size"
            } else if is_image != image.is_some() || (*kind == ResourceKind::Sampler) != sampler.is_some() {
                "must have `image` or `sampler` just if it is one"
            } else if image.is_some_and(|image| !image.fits(data)) {
                "has an extent, layers, levels, samples or channels that do not fit its kind and size"
            } else if matches!(place, Place::Input(_)) && !holds_vectors(data) {
                "must be one field with a vector for each vertex, or for each of three corners"
            } else {
                continue;
            };
            return Err(Error::Job(format!("the job's {kind} at {place} {fault}")));
        }
        Ok(())
    }

    /// How many vectors of each stage input are read. An input that has fewer starts over.
    pub fn input_rows(&self) -> usize {
        if self.stage == Stage::Vertex { self.size[0] as usize } else { 3 }
    }
}

fn holds_vectors(data: &Data) -> bool {
    matches!(&*data.fields, [field] if field.dimensions.len() == 2 && field.count() > 0)
}
