//! A module's interface: what each entry point reads and writes.

use crate::error::{Result, unsupported};
use crate::outline::{list_entry_points, no_such_entry_point};
use crate::{Error, ImageForm, ImageKind, Layout, Number, Place, ResourceKind, Stage, Varying};
use serde::{Serialize, Serializer};
use spirel_grammar::{AccessQualifier, Dim, ExecutionMode, ExecutionModel, ImageFormat};
use std::fmt::Display;

/// A module's interface, with specialization constants at their defaults.
#[derive(Clone, Debug, Serialize)]
pub struct Reflection {
    /// In the module's order.
    pub entry_points: Vec<EntryPoint>,
    /// Resources that are declared, and that no entry point uses.
    pub unused_bindings: Vec<Binding>,
    /// In the module's order.
    pub specialization_constants: Vec<SpecConstant>,
    /// What device addresses point to.
    pub pointees: Vec<Pointee>,
}

impl Reflection {
    /// The entry point of this name and stage. Without either, there must be just one that fits.
    pub fn entry_point(&self, name: Option<&str>, stage: Option<Stage>) -> Result<&EntryPoint> {
        let fits = |entry: &&EntryPoint| {
            name.is_none_or(|name| entry.name == name) && (stage.is_none() || stage_of(entry.model) == stage)
        };
        let fitting: Vec<&EntryPoint> = self.entry_points.iter().filter(fits).collect();
        let all = self.entry_points.iter().map(|it| (it.name.clone(), it.model));
        match fitting[..] {
            [only] => Ok(only),
            [] => Err(no_such_entry_point(name, all)),
            _ => Err(Error::Job(format!("choose one of the module's entry points: {}", list_entry_points(all)))),
        }
    }
}

/// An entry point, and the resources that its code refers to.
#[derive(Clone, Debug, Serialize)]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its execution model.
    #[serde(serialize_with = "by_name")]
    pub model: ExecutionModel,
    /// Its workgroup size, if it states one.
    pub workgroup_size: Option<[u32; 3]>,
    /// Descriptors, push constants and kernel arguments.
    pub bindings: Vec<Binding>,
    /// Stage inputs.
    pub inputs: Vec<Varying>,
    /// Stage outputs.
    pub outputs: Vec<Varying>,
    /// The mode that names a geometry shader's input, or a tessellation shader's domain.
    #[serde(skip)]
    pub primitive: Option<ExecutionMode>,
    /// The vertices of each patch or primitive that it is given.
    #[serde(skip)]
    pub input_vertices: u32,
    /// How many invocations work on each patch or primitive; 1 in other stages.
    #[serde(skip)]
    pub invocations_per_primitive: u32,
    /// Whether a workgroup takes derivatives in squares of four.
    #[serde(skip)]
    pub(crate) has_quads: bool,
    #[serde(skip)]
    pub(crate) needs_scene: bool,
    #[serde(skip)]
    pub(crate) function: u32,
    /// Whether compilers must get infinities, NaNs and the sign of zero right.
    #[serde(skip)]
    pub(crate) keeps_special_floats: bool,
}

impl EntryPoint {
    /// The stage, if it is one that can run.
    pub fn stage(&self) -> Result<Stage> {
        stage_of(self.model).ok_or_else(|| unsupported(format!("the {} stage", self.model)))
    }
}

fn stage_of(model: ExecutionModel) -> Option<Stage> {
    Stage::ALL.iter().find(|(_, own)| *own == model).map(|(stage, _)| *stage)
}

/// A descriptor or an array of them, the push constants, or a kernel argument.
#[derive(Clone, Debug, Serialize)]
pub struct Binding {
    /// The variable's name, or else its type's.
    pub name: String,
    /// Where it is.
    pub place: Place,
    /// What it is.
    pub kind: ResourceKind,
    /// The number of descriptors; 0 for a runtime array of them.
    pub count: u64,
    /// Whether its kind and decorations let the module write it.
    pub writable: bool,
    /// Whether it takes part in depth comparisons.
    pub compared: bool,
    /// The type of an image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<ImageType>,
    /// The layout of a buffer or of values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<Layout>,
    /// The result id of its variable or parameter.
    pub id: u32,
}

/// What a module declares about an image.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ImageType {
    /// What a job's image must match.
    pub form: ImageForm,
    /// The declared format.
    #[serde(serialize_with = "by_name")]
    pub format: ImageFormat,
    #[serde(skip)]
    pub(crate) storage: bool,
}

impl ImageType {
    /// From the operands of `OpTypeImage` that follow the sampled type.
    pub(crate) fn new(texel: Number, operands: &[u32]) -> Option<ImageType> {
        let &[dim, _, arrayed, multisampled, sampled, format, ref access @ ..] = operands else { return None };
        let kind = match Dim(dim) {
            Dim::Buffer => ImageKind::Buffer,
            Dim::SubpassData => ImageKind::Subpass,
            _ => *[ImageKind::Line, ImageKind::Plane, ImageKind::Volume, ImageKind::Cube].get(dim as usize)?,
        };
        let number = match texel {
            Number::Float(_) => Number::Float(32),
            Number::Signed(width) => Number::Signed(width.max(32)),
            Number::Unsigned(width) => Number::Unsigned(width.max(32)),
            _ => return None,
        };
        let form = ImageForm { kind, arrayed: arrayed == 1, multisampled: multisampled == 1, number };
        let written = access.iter().any(|&access| access != AccessQualifier::ReadOnly.0);
        Some(ImageType {
            form,
            format: ImageFormat(format),
            storage: written || sampled == 2 && kind != ImageKind::Subpass,
        })
    }

    /// The channels of the declared format, where three or an unknown number count as four.
    pub fn channels(self) -> usize {
        match self.format.entry().map_or(&[][..], |entry| entry.name().as_bytes()) {
            [b'R', b'g', b'0'..=b'9', ..] => 2,
            [b'R', b'0'..=b'9', ..] if self.format != ImageFormat::R11fG11fB10f => 1,
            _ => 4,
        }
    }
}

/// A specialization constant.
#[derive(Clone, Debug, Serialize)]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub number: Number,
    /// The bits of its default.
    pub default_bits: u64,
    /// Whether the length of an array or the size of a workgroup depends on it.
    pub sizes_something: bool,
    /// Whether it is the first of a workgroup's three sizes.
    #[serde(skip)]
    pub(crate) is_workgroup_width: bool,
}

/// The target of a device address.
#[derive(Clone, Debug, Serialize)]
pub struct Pointee {
    /// Its type's name.
    pub name: String,
    /// Its layout; that of a runtime array where the pointer has a stride.
    pub layout: Layout,
}

fn by_name<S: Serializer>(value: &impl Display, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}
