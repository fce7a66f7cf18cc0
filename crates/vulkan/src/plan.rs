//! Works out the pipeline that an entry point needs, without touching the driver.

use crate::stages::{capturing_shader, feeding_shader};
use ash::vk;
use spirel_binary::Module;
use spirel_grammar::{BuiltIn, Decoration, ImageFormat, Op};
use spirel_run::{Binding, EntryPoint, Error, ImageKind, Job, Number, Place, Reflection, ResourceKind, Result, Stage};
use std::collections::BTreeMap;

const RUNTIME_DESCRIPTORS: u32 = 64;
const MAX_DESCRIPTORS: u64 = 1 << 12;
/// What every Vulkan 1.3 device has.
const MAX_LOCATIONS: u32 = 32;
const MAX_TARGETS: u32 = 8;

/// Everything that goes into a pipeline. Equal plans share one.
#[derive(Clone, PartialEq)]
pub struct Plan {
    pub stage: Stage,
    pub entry_point: String,
    pub code: Vec<u32>,
    /// The generated vertex or geometry shader.
    pub companion: Vec<u32>,
    /// Each constant's id and bytes.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// The type and count of each binding of the only set. A vertex shader's capture buffer comes last.
    pub descriptors: Vec<(vk::DescriptorType, u32)>,
    pub push_size: u32,
    /// Each attribute's location and format. A fragment shader's positions come last.
    pub attributes: Vec<(u32, vk::Format)>,
    /// The format at each colour location.
    pub targets: Vec<vk::Format>,
    pub front_facing: bool,
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("on a driver, {what}"))
}

/// The formats of 32-bit channels, as Vulkan and SPIR-V name them.
pub fn formats(number: Number, channels: usize) -> Result<(vk::Format, ImageFormat)> {
    use {ImageFormat as S, vk::Format as V};
    let row = match number {
        Number::Float(32) => {
            [(V::R32_SFLOAT, S::R32f), (V::R32G32_SFLOAT, S::Rg32f), (V::R32G32B32A32_SFLOAT, S::Rgba32f)]
        }
        Number::Signed(32) => [(V::R32_SINT, S::R32i), (V::R32G32_SINT, S::Rg32i), (V::R32G32B32A32_SINT, S::Rgba32i)],
        Number::Unsigned(32) => {
            [(V::R32_UINT, S::R32ui), (V::R32G32_UINT, S::Rg32ui), (V::R32G32B32A32_UINT, S::Rgba32ui)]
        }
        other => return Err(unsupported(format!("an image, input or output of {other}"))),
    };
    Ok(row[channels / 2])
}

/// The bindings that are descriptors, in the order of [`Plan::descriptors`].
pub fn descriptors(entry: &EntryPoint) -> impl Iterator<Item = &Binding> {
    entry.bindings.iter().filter(|binding| matches!(binding.place, Place::Descriptor { .. }))
}

fn descriptor(binding: &Binding) -> Result<(vk::DescriptorType, u32)> {
    use vk::DescriptorType as T;
    let form = binding.image.map(|image| image.form);
    let ty = match (binding.kind, form.map(|form| form.kind)) {
        (_, Some(ImageKind::Subpass)) => return Err(unsupported("an input attachment")),
        _ if form.is_some_and(|form| form.multisampled) => return Err(unsupported("a multisampled image")),
        _ if binding.count > MAX_DESCRIPTORS => return Err(unsupported("an array of over 4096 descriptors")),
        (ResourceKind::StorageImage, Some(ImageKind::Buffer)) => T::STORAGE_TEXEL_BUFFER,
        (_, Some(ImageKind::Buffer)) => T::UNIFORM_TEXEL_BUFFER,
        (ResourceKind::UniformBuffer, _) => T::UNIFORM_BUFFER,
        (ResourceKind::StorageBuffer, _) => T::STORAGE_BUFFER,
        (ResourceKind::SampledImage, _) => T::SAMPLED_IMAGE,
        (ResourceKind::StorageImage, _) => T::STORAGE_IMAGE,
        (ResourceKind::Sampler, _) => T::SAMPLER,
        (ResourceKind::CombinedImageSampler, _) => T::COMBINED_IMAGE_SAMPLER,
        (kind, _) => return Err(unsupported(format!("an {kind}"))),
    };
    Ok((ty, if binding.count == 0 { RUNTIME_DESCRIPTORS } else { binding.count as u32 }))
}

/// Gives each descriptor a binding of its own in set 0, since HLSL's unlike resources often share one,
/// and gives images the 32-bit formats that jobs hold.
fn adapted(module: &Module, entry: &EntryPoint) -> Result<Vec<u32>> {
    let numbers: BTreeMap<u32, u32> = descriptors(entry).map(|binding| binding.id).zip(0..).collect();
    let (mut words, mut renumbered) = (module.words().to_vec(), 0);
    for inst in module.insts() {
        match (inst.op(), inst.args()) {
            (Op::Decorate, &[id, decoration, _]) if numbers.contains_key(&id) => {
                words[inst.offset() + 3] = match Decoration(decoration) {
                    Decoration::DescriptorSet => 0,
                    Decoration::Binding => numbers[&id],
                    _ => continue,
                };
                renumbered += 1;
            }
            (Op::TypeImage, &[_, _, _, _, _, _, format, ..]) if format != ImageFormat::Unknown.0 => {
                if let Some(image) = descriptors(entry).filter_map(|it| it.image).find(|image| image.format.0 == format)
                {
                    words[inst.offset() + 8] = formats(image.form.number, image.channels())?.1.0;
                }
            }
            _ => {}
        }
    }
    if renumbered == 2 * numbers.len() {
        Ok(words)
    } else {
        Err(unsupported("a resource without a set and a binding of its own"))
    }
}

impl Plan {
    pub fn new(module: &Module, reflection: &Reflection, entry: &EntryPoint, job: &Job) -> Result<Plan> {
        let constant = |(&id, bits): (&u32, &u64)| {
            let number = reflection.specialization_constants.iter().find(|constant| constant.id == id)?.number;
            Some((id, bits.to_le_bytes()[..if number == Number::Bool { 4 } else { number.size() }].to_vec()))
        };
        let pushed = entry.bindings.iter().filter(|binding| binding.place == Place::PushConstants);
        let mut plan = Plan {
            stage: job.stage,
            entry_point: entry.name.clone(),
            code: adapted(module, entry)?,
            companion: Vec::new(),
            constants: job.specialization.iter().filter_map(constant).collect(),
            descriptors: descriptors(entry).map(descriptor).collect::<Result<_>>()?,
            push_size: pushed
                .filter_map(|it| it.layout.as_ref())
                .map(|it| it.size.div_ceil(4) as u32 * 4)
                .max()
                .unwrap_or(0),
            attributes: Vec::new(),
            targets: Vec::new(),
            front_facing: job.front_facing || job.stage != Stage::Fragment,
        };
        for varying in entry.inputs.iter().chain(&entry.outputs) {
            let format = || formats(varying.number, 4).map(|formats| formats.0);
            match (job.stage, &varying.place) {
                (_, &Place::Input(location @ ..MAX_LOCATIONS)) if plan.attributes.iter().all(|it| it.0 != location) => {
                    plan.attributes.push((location, format()?));
                }
                (_, Place::Input(..MAX_LOCATIONS)) | (Stage::Vertex, Place::Output(..MAX_LOCATIONS)) => _ = format()?,
                (Stage::Fragment, &Place::Output(location @ ..MAX_TARGETS)) => {
                    plan.targets.resize(plan.targets.len().max(location as usize + 1), vk::Format::UNDEFINED);
                    plan.targets[location as usize] = format()?;
                }
                (_, Place::BuiltIn(_)) => {}
                (_, place) => return Err(unsupported(place)),
            }
        }
        let readable =
            [BuiltIn::Position, BuiltIn::PointSize, BuiltIn::ClipDistance, BuiltIn::CullDistance, BuiltIn::FragDepth];
        if let Some(other) = entry.outputs.iter().filter_map(|it| it.built_in).find(|it| !readable.contains(it)) {
            return Err(unsupported(format!("the built-in output {other}")));
        }
        match job.stage {
            Stage::Compute => {}
            Stage::Kernel => return Err(unsupported("an OpenCL kernel")),
            stage if !matches!(stage, Stage::Vertex | Stage::Fragment) => {
                return Err(unsupported(format!("the {} stage", stage.model())));
            }
            Stage::Vertex => {
                plan.companion = capturing_shader(&entry.outputs, plan.descriptors.len() as u32)?;
                plan.descriptors.push((vk::DescriptorType::STORAGE_BUFFER, 1));
            }
            _ => {
                let free = (0..MAX_LOCATIONS).find(|&location| plan.attributes.iter().all(|it| it.0 != location));
                let position = free.ok_or_else(|| unsupported("using every input location"))?;
                plan.companion = feeding_shader(&entry.inputs, position)?;
                plan.attributes.push((position, vk::Format::R32G32B32A32_SFLOAT));
            }
        }
        Ok(plan)
    }
}
