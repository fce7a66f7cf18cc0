//! The inputs of one run, in terms that any module with the same interface understands.

use crate::{Binding, Data, Error, Image, ImageForm, Place, ResourceKind, Result, Sampler};
use serde::{Deserialize, Serialize};
use spirel_grammar::ExecutionModel;
use std::collections::BTreeMap;

pub(crate) const MAX_RESOURCES: usize = 767;
/// The most bytes that all resources may have together.
pub(crate) const MAX_JOB_BYTES: u64 = 1 << 30;
pub(crate) const TOO_MANY_BYTES: &str = "a job's resources can have at most 1 GiB in all";
const MAX_INVOCATIONS: u64 = 1 << 24;
/// The vertices of every patch that a tessellation shader is given: as many as it can declare.
pub(crate) const PATCH_VERTICES: u32 = 32;
const MOST_PRIMITIVE_VERTICES: usize = 6;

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
    /// A tessellation control shader.
    TessellationControl,
    /// A tessellation evaluation shader.
    TessellationEvaluation,
    /// A geometry shader.
    Geometry,
    /// A task shader.
    Task,
    /// A mesh shader.
    Mesh,
    /// NVIDIA's older form of task shader.
    TaskNv,
    /// NVIDIA's older form of mesh shader.
    MeshNv,
    /// A ray generation shader.
    RayGeneration,
    /// An intersection shader.
    Intersection,
    /// An any-hit shader.
    AnyHit,
    /// A closest-hit shader.
    ClosestHit,
    /// A miss shader.
    Miss,
    /// A callable shader.
    Callable,
}

impl Stage {
    pub(crate) const ALL: &[(Stage, ExecutionModel)] = &[
        (Stage::Compute, ExecutionModel::GLCompute),
        (Stage::Fragment, ExecutionModel::Fragment),
        (Stage::Vertex, ExecutionModel::Vertex),
        (Stage::Kernel, ExecutionModel::Kernel),
        (Stage::TessellationControl, ExecutionModel::TessellationControl),
        (Stage::TessellationEvaluation, ExecutionModel::TessellationEvaluation),
        (Stage::Geometry, ExecutionModel::Geometry),
        (Stage::Task, ExecutionModel::TaskEXT),
        (Stage::Mesh, ExecutionModel::MeshEXT),
        (Stage::TaskNv, ExecutionModel::TaskNV),
        (Stage::MeshNv, ExecutionModel::MeshNV),
        (Stage::RayGeneration, ExecutionModel::RayGenerationKHR),
        (Stage::Intersection, ExecutionModel::IntersectionKHR),
        (Stage::AnyHit, ExecutionModel::AnyHitKHR),
        (Stage::ClosestHit, ExecutionModel::ClosestHitKHR),
        (Stage::Miss, ExecutionModel::MissKHR),
        (Stage::Callable, ExecutionModel::CallableKHR),
    ];

    /// SPIR-V's name for it.
    pub fn model(self) -> ExecutionModel {
        Stage::ALL[self as usize].1
    }

    /// Whether it runs in workgroups, as which a tessellation control shader's patches count.
    pub fn has_workgroups(self) -> bool {
        use Stage as S;
        matches!(self, S::Compute | S::Kernel | S::TessellationControl | S::Task | S::Mesh | S::TaskNv | S::MeshNv)
    }

    /// Whether it is a stage of ray tracing.
    pub fn traces_rays(self) -> bool {
        use Stage as S;
        matches!(self, S::RayGeneration | S::Intersection | S::AnyHit | S::ClosestHit | S::Miss | S::Callable)
    }

    /// Whether it works on a row of vertices, patches or primitives.
    pub fn takes_vertices(self) -> bool {
        matches!(self, Stage::Vertex | Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry)
    }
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
    /// Workgroups or rays along each axis; or a picture's width, height and 1; or vertices, patches or
    /// primitives, 1 and 1.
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
            stage => !stage.takes_vertices() || self.size[1..] == [1, 1],
        };
        require(
            flat,
            "a job's `size` is [width, height, 1] for fragments and [count, 1, 1] for vertices or primitives",
        )?;
        let subgroup_fits = self.subgroup_size.is_power_of_two() && (4..=128).contains(&self.subgroup_size);
        require(subgroup_fits, "a job's `subgroup_size` must be a power of two from 4 to 128")?;
        require(self.resources.len() <= MAX_RESOURCES, "a job can have at most 767 resources")?;
        require(self.bytes() <= MAX_JOB_BYTES, TOO_MANY_BYTES)?;
        for Resource { place, kind, image, sampler, data, .. } in &self.resources {
            let is_image = matches!(kind, ResourceKind::SampledImage | ResourceKind::StorageImage);
            let fault = if data.fields.iter().any(|field| field.end() > data.bytes.len()) {
                "has a field that ends beyond its size"
            } else if is_image != image.is_some() || (*kind == ResourceKind::Sampler) != sampler.is_some() {
                "must have `image` or `sampler` just if it is one"
            } else if image.is_some_and(|image| !image.fits(data)) {
                "has an extent, layers, levels, samples or channels that do not fit its kind and size"
            } else if matches!(place, Place::Input(_) | Place::BuiltIn(_)) && !holds_vectors(data) {
                "must be one field with a vector for each vertex, or for each of three corners"
            } else {
                continue;
            };
            return Err(Error::Job(format!("the job's {kind} at {place} {fault}")));
        }
        Ok(())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.resources.iter().map(|resource| resource.data.bytes.len() as u64).sum()
    }

    /// How many vectors of each stage input are read. An input that has fewer starts over.
    pub fn input_rows(&self) -> usize {
        let count = self.size[0] as usize;
        match self.stage {
            Stage::Vertex => count,
            Stage::TessellationControl | Stage::TessellationEvaluation => count * PATCH_VERTICES as usize,
            Stage::Geometry => count * MOST_PRIMITIVE_VERTICES,
            _ => 3,
        }
    }
}

fn holds_vectors(data: &Data) -> bool {
    matches!(&*data.fields, [field] if field.dimensions.len() == 2 && field.count() > 0)
}
