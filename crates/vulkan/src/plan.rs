//! Works out the pipeline that an entry point needs, without touching the driver.

use crate::interface::composites;
use crate::stages::{self, Feed};
use ash::vk;
use spirel_binary::{Inst, Module};
use spirel_grammar::{BuiltIn, Decoration, ExecutionMode, ImageFormat, Op, StorageClass};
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
    /// The generated shaders of the other stages.
    pub companions: Vec<(Stage, Vec<u32>)>,
    pub topology: vk::PrimitiveTopology,
    /// The vertices of each primitive or patch.
    pub corners: u32,
    /// Each constant's id and bytes.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// The type and count of each binding of the only set. A vertex shader's capture buffer comes last.
    pub descriptors: Vec<(vk::DescriptorType, u32)>,
    pub push_size: u32,
    pub attributes: Vec<Attribute>,
    /// The format at each colour location.
    pub targets: Vec<vk::Format>,
    pub front_facing: bool,
}

/// An input of the vertex shader.
#[derive(Clone, PartialEq)]
pub struct Attribute {
    pub location: u32,
    pub format: vk::Format,
    /// Where the job has its values. Without that, it holds the corners of a fragment shader's triangle.
    pub source: Option<Place>,
    /// Whether all vertices of a patch get the same.
    pub per_patch: bool,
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
        (kind, _) => return Err(unsupported(format!("the {kind} at {}", binding.place))),
    };
    Ok((ty, if binding.count == 0 { RUNTIME_DESCRIPTORS } else { binding.count as u32 }))
}

/// Gives each descriptor a binding of its own in set 0, since HLSL's unlike resources often share one,
/// and gives images the 32-bit formats that jobs hold. A task shader starts no meshes, whatever it asks for.
fn adapted(module: &Module, entry: &EntryPoint) -> Result<Vec<u32>> {
    let numbers: BTreeMap<u32, u32> = descriptors(entry).map(|binding| binding.id).zip(0..).collect();
    let (mut words, mut renumbered, mut count_type) = (module.words().to_vec(), 0, None);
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
            (Op::EmitMeshTasksEXT, &[count, ..]) => {
                count_type = module.def(count).map(|count| count.ty());
                words[inst.offset() + 1..inst.offset() + 4].fill(module.header().bound);
            }
            _ => {}
        }
    }
    if let Some((ty, function)) = count_type.zip(module.insts().find(|inst| inst.op() == Op::Function)) {
        const BOUND: usize = 3;
        let zero = [3 << 16 | u32::from(Op::ConstantNull.0), ty, words[BOUND]];
        words.splice(function.offset()..function.offset(), zero);
        words[BOUND] = words[BOUND].saturating_add(1);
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
            companions: Vec::new(),
            topology: topology(job.stage, entry),
            corners: if job.stage == Stage::Vertex { 1 } else { entry.input_vertices },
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
        if let Some(made_up) = entry
            .inputs
            .iter()
            .map(|it| &it.place)
            .chain(entry.bindings.iter().map(|it| &it.place))
            .find(|place| matches!(place, Place::Payload(_) | Place::ShaderRecord))
        {
            return Err(unsupported(format!("the {made_up}")));
        }
        let feeds = plan.add_attributes(entry)?;
        let modes = || modes(module, entry);
        let inputs = || composites(module, entry, job.stage, StorageClass::Input);
        match job.stage {
            Stage::Compute | Stage::Mesh | Stage::RayGeneration => {}
            Stage::Vertex => {
                plan.check_outputs(entry)?;
                let outputs = composites(module, entry, job.stage, StorageClass::Output)?;
                plan.companions.push((
                    Stage::Geometry,
                    stages::capturing(&entry.outputs, &outputs, plan.descriptors.len() as u32)?,
                ));
                plan.descriptors.push((vk::DescriptorType::STORAGE_BUFFER, 1));
            }
            Stage::Fragment => {
                plan.check_outputs(entry)?;
                let location = plan.free_location(entry)?;
                plan.attributes.push(Attribute {
                    location,
                    format: vk::Format::R32G32B32A32_SFLOAT,
                    source: None,
                    per_patch: false,
                });
                plan.companions.push((Stage::Vertex, stages::feeding(&feeds, &inputs()?, Some(location))?));
            }
            Stage::Geometry => plan.companions.push((Stage::Vertex, stages::feeding(&feeds, &inputs()?, None)?)),
            Stage::TessellationControl => {
                plan.companions.push((Stage::Vertex, stages::feeding(&feeds, &inputs()?, None)?));
                plan.companions.push((Stage::TessellationEvaluation, stages::ignoring_patches(&modes(), entry)?));
            }
            Stage::TessellationEvaluation => {
                let sets_levels = |input: &&spirel_run::Varying| {
                    input.built_in.is_some() && input.is_fed() && input.vertices.is_none()
                };
                let other_points = [ExecutionMode::SpacingFractionalOdd, ExecutionMode::OutputVertices];
                if let Some(input) = entry.inputs.iter().find(sets_levels) {
                    return Err(unsupported(format!("reading the {}", input.place)));
                } else if let Some(mode) = modes().into_iter().find(|mode| other_points.contains(mode)) {
                    return Err(unsupported(format!("{mode} in an evaluation shader")));
                }
                plan.companions.push((Stage::Vertex, stages::feeding(&feeds, &[], None)?));
                plan.companions
                    .push((Stage::TessellationControl, stages::passing_patches(&feeds, &inputs()?, &modes(), entry)?));
            }
            Stage::Task => plan.companions.push((Stage::Mesh, stages::empty_mesh()?)),
            Stage::Kernel => return Err(unsupported("an OpenCL kernel")),
            other => return Err(unsupported(format!("the {} stage", other.model()))),
        }
        Ok(plan)
    }

    fn free_location(&self, entry: &EntryPoint) -> Result<u32> {
        let is_free = |&location: &u32| {
            self.attributes.iter().all(|it| it.location != location)
                && entry.inputs.iter().all(|it| it.place != Place::Input(location))
        };
        (0..MAX_LOCATIONS).find(is_free).ok_or_else(|| unsupported("using every input location"))
    }

    /// Gives each input that the job feeds an attribute: at its own location, or for a built-in at a free one.
    fn add_attributes<'e>(&mut self, entry: &'e EntryPoint) -> Result<Vec<Feed<'e>>> {
        let mut feeds = Vec::new();
        for input in entry.inputs.iter().filter(|input| input.is_fed()) {
            let location = match input.place {
                Place::Input(location @ ..MAX_LOCATIONS) => location,
                Place::BuiltIn(_) if input.count <= 4 => self.free_location(entry)?,
                ref place => return Err(unsupported(place)),
            };
            if self.stage == Stage::Fragment && input.vertices.is_some() {
                return Err(unsupported("an input for each vertex"));
            }
            let (format, source) = (formats(input.number, 4)?.0, Some(input.place.clone()));
            if self.attributes.iter().all(|it| it.location != location) {
                let per_patch = self.stage == Stage::TessellationEvaluation && input.vertices.is_none();
                self.attributes.push(Attribute { location, format, source, per_patch });
            }
            feeds.push(Feed { location, input });
        }
        Ok(feeds)
    }

    /// The outputs of a vertex or fragment shader must be ones that can be read back.
    fn check_outputs(&mut self, entry: &EntryPoint) -> Result<()> {
        let readable =
            [BuiltIn::Position, BuiltIn::PointSize, BuiltIn::ClipDistance, BuiltIn::CullDistance, BuiltIn::FragDepth];
        for output in &entry.outputs {
            match (self.stage, &output.place, output.built_in) {
                (Stage::Vertex, Place::Output(..MAX_LOCATIONS), _) => _ = formats(output.number, 4)?,
                (Stage::Fragment, &Place::Output(location @ ..MAX_TARGETS), _) => {
                    self.targets.resize(self.targets.len().max(location as usize + 1), vk::Format::UNDEFINED);
                    self.targets[location as usize] = formats(output.number, 4)?.0;
                }
                (.., Some(built_in)) if readable.contains(&built_in) => {}
                (.., Some(other)) => return Err(unsupported(format!("the built-in output {other}"))),
                (_, place, _) => return Err(unsupported(place)),
            }
        }
        Ok(())
    }
}

/// The `OpEntryPoint`.
pub fn declaration<'m>(module: &'m Module, entry: &EntryPoint) -> Option<Inst<'m>> {
    module.insts().find(|inst| {
        inst.op() == Op::EntryPoint && inst.args()[0] == entry.model.0 && inst.string(2) == entry.name.as_bytes()
    })
}

fn modes(module: &Module, entry: &EntryPoint) -> Vec<ExecutionMode> {
    let function = declaration(module, entry).map(|inst| inst.args()[1]);
    let modes = module.insts().filter(|inst| inst.op() == Op::ExecutionMode && Some(inst.args()[0]) == function);
    modes.map(|inst| ExecutionMode(inst.args()[1])).collect()
}

fn topology(stage: Stage, entry: &EntryPoint) -> vk::PrimitiveTopology {
    use vk::PrimitiveTopology as T;
    match (stage, entry.input_vertices) {
        (Stage::TessellationControl | Stage::TessellationEvaluation, _) => T::PATCH_LIST,
        (Stage::Vertex, _) | (_, 1) => T::POINT_LIST,
        (_, 2) => T::LINE_LIST,
        (_, 4) => T::LINE_LIST_WITH_ADJACENCY,
        (_, 6) => T::TRIANGLE_LIST_WITH_ADJACENCY,
        _ => T::TRIANGLE_LIST,
    }
}
