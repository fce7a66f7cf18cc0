//! Stage inputs and outputs, cut into one piece for each location.

use crate::allowance::Allowance;
use crate::declarations::{Declarations, Variable};
use crate::error::{Result, unsupported};
use crate::interpreter::memory::{Piece, REGION_SPAN};
use crate::outline::WHOLE;
use crate::types::{Kind, Ty};
use crate::{Data, Dimension, EntryPoint, Field, Job, Number, Output, Place, Stage};
use rustc_hash::FxHashMap;
use serde::Serialize;
use spirel_grammar::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use std::sync::Arc;

const MAX_PARTS: usize = 1 << 14;
/// Scalars set aside for each vertex or pixel, so that two modules agree on where an output's values
/// lie even if one declares fewer of them.
const LOCATION_WIDTH: usize = 4;
const BUILT_IN_WIDTH: usize = 8;

/// The decorations that say how a value passes between stages.
#[rustfmt::skip]
const QUALIFIERS: &[Decoration] = {
    use Decoration as D;
    &[
        D::Flat, D::NoPerspective, D::Centroid, D::Sample, D::ExplicitInterpAMD, D::PerVertexKHR, D::Invariant,
        D::RelaxedPrecision, D::Patch, D::PerPrimitiveEXT, D::PerViewNV, D::PerTaskNV, D::PassthroughNV,
        D::ViewportRelativeNV, D::SecondaryViewportRelativeNV, D::OverrideCoverageNV, D::Stream, D::XfbBuffer,
        D::XfbStride,
    ]
};

/// A built-in input or output, or the part of a variable that lies at one location.
#[derive(Clone, Debug, Serialize)]
pub struct Varying {
    /// The path to it in the module.
    pub name: String,
    /// Where it is.
    pub place: Place,
    /// Its first scalar's index within the location.
    pub component: usize,
    /// The type of its scalars.
    #[serde(rename = "type")]
    pub number: Number,
    /// How many scalars it has.
    pub count: usize,
    /// For how many vertices or primitives it has them, if it is an array over those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vertices: Option<usize>,
    /// Whether it is not interpolated.
    pub flat: bool,
    /// Whether it is decorated `Invariant`.
    pub invariant: bool,
    /// Which built-in it is.
    #[serde(skip)]
    pub built_in: Option<BuiltIn>,
    /// Those of [`QUALIFIERS`] that it has, in order, each with its parameter.
    #[serde(skip)]
    pub(crate) qualifiers: Vec<(Decoration, u32)>,
    /// The result id of its variable.
    #[serde(skip)]
    pub(crate) variable: u32,
    /// Whether a workgroup has one, and not each invocation.
    #[serde(skip)]
    pub(crate) shared: bool,
    #[serde(skip)]
    pub(crate) pieces: Arc<[Piece]>,
    #[serde(skip)]
    address: u64,
    #[serde(skip)]
    vertex_stride: u64,
}

impl Varying {
    pub(crate) fn qualifier(&self, decoration: Decoration) -> Option<u32> {
        self.qualifiers.iter().find(|(own, _)| *own == decoration).map(|(_, parameter)| *parameter)
    }

    pub(crate) fn address(&self, vertex: usize) -> u64 {
        self.address.wrapping_add(self.vertex_stride.wrapping_mul(vertex as u64))
    }

    /// Whether it is an input whose values a job lists, as those that an earlier stage sets are.
    pub fn is_fed(&self) -> bool {
        match self.built_in {
            Some(built_in) => self.vertices.is_some() || is_level(built_in),
            None => matches!(self.place, Place::Input(_)),
        }
    }
}

fn is_level(built_in: BuiltIn) -> bool {
    matches!(built_in, BuiltIn::TessLevelInner | BuiltIn::TessLevelOuter)
}

/// Whether a workgroup has one copy of the memory.
pub(crate) fn is_shared(model: ExecutionModel, storage: StorageClass) -> bool {
    use ExecutionModel as M;
    match storage {
        StorageClass::Output => matches!(model, M::TessellationControl | M::TaskNV | M::MeshNV | M::MeshEXT),
        _ => matches!(storage, StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT),
    }
}

/// Whether a stage takes in a variable's contents, and whether it hands them on.
pub(crate) fn directions(model: ExecutionModel, storage: StorageClass) -> (bool, bool) {
    match storage {
        StorageClass::Input => (true, false),
        StorageClass::Output => (false, true),
        StorageClass::IncomingRayPayloadKHR | StorageClass::IncomingCallableDataKHR => (true, true),
        StorageClass::HitAttributeKHR => (model != ExecutionModel::IntersectionKHR, false),
        StorageClass::TaskPayloadWorkgroupEXT => (model != ExecutionModel::TaskEXT, model == ExecutionModel::TaskEXT),
        _ => (false, false),
    }
}

/// A part of a variable that is still to be cut up.
#[derive(Clone, Default)]
struct Part {
    name: String,
    ty: Ty,
    offset: u64,
    location: Option<u32>,
    component: u32,
    built_in: Option<BuiltIn>,
    qualifiers: Vec<(Decoration, u32)>,
}

impl Part {
    fn has(&self, decoration: Decoration) -> bool {
        self.qualifiers.iter().any(|(own, _)| *own == decoration)
    }
}

impl Declarations<'_> {
    fn decorated(&self, mut part: Part, id: u32, member: u32) -> Part {
        let get = |decoration| self.decoration(id, member, decoration);
        part.location = get(Decoration::Location).or(part.location);
        part.component = get(Decoration::Component).unwrap_or(part.component);
        part.built_in = self.built_in(id, member).or(part.built_in);
        part.qualifiers.splice(..0, QUALIFIERS.iter().filter_map(|&qualifier| Some((qualifier, get(qualifier)?))));
        part.qualifiers.sort_by_key(|(qualifier, _)| *qualifier);
        part.qualifiers.dedup_by_key(|(qualifier, _)| *qualifier);
        part
    }

    /// Whether a variable's outer array, if any, runs over vertices or primitives, and takes no locations.
    fn is_arrayed(&self, model: ExecutionModel, storage: StorageClass, whole: &Part) -> bool {
        use ExecutionModel as M;
        let by_stage = match storage {
            StorageClass::Input => matches!(model, M::TessellationControl | M::TessellationEvaluation | M::Geometry),
            StorageClass::Output => matches!(model, M::TessellationControl | M::MeshNV | M::MeshEXT),
            _ => false,
        };
        let block = self.types[self.types.peel_arrays(whole.ty).1].id;
        let is_patch = whole.has(Decoration::Patch)
            || self.decoration(block, 0, Decoration::Patch).is_some()
            || whole.built_in.is_some_and(is_level);
        whole.has(Decoration::PerVertexKHR) || by_stage && !is_patch
    }

    pub(crate) fn varyings(
        &self,
        variable: &Variable,
        model: ExecutionModel,
        work: &mut Allowance,
    ) -> Result<Vec<Varying>> {
        let Variable { id, ty, region, storage, .. } = *variable;
        let name = self.name(id, WHOLE).unwrap_or_default();
        let mut whole = self.decorated(Part { name, ty, ..Part::default() }, id, WHOLE);
        let array =
            self.types.sequence(ty).filter(|it| it.op == Op::TypeArray && self.is_arrayed(model, storage, &whole));
        whole.ty = array.map_or(ty, |array| array.element);
        let second = self.decoration(id, WHOLE, Decoration::Index) == Some(1);
        let (mut stack, mut next_location, mut out) = (vec![whole], 0u32, Vec::new());
        for _ in 0..MAX_PARTS {
            let Some(part) = stack.pop() else { return Ok(out) };
            let is_payload =
                !matches!(storage, StorageClass::Input | StorageClass::Output) || part.has(Decoration::PerTaskNV);
            next_location = part.location.filter(|_| !is_payload).unwrap_or(next_location);
            let (ty, innermost) = (&self.types[part.ty], self.types.innermost(part.ty));
            let takes_locations = !is_payload && part.built_in.is_none() && !part.has(Decoration::PerViewNV);
            let count = match &ty.kind {
                Kind::Struct(members) => members.len() as u64,
                Kind::Sequence(it) if matches!(self.types[innermost].kind, Kind::Struct(_)) => it.length,
                Kind::Sequence(it) if it.op != Op::TypeVector && takes_locations => it.length,
                _ => 0,
            };
            for index in (0..count.min(MAX_PARTS as u64)).rev() {
                let member = self.types.part(part.ty, index)?;
                let offset = part.offset.saturating_add(member.offset);
                let mut inner = Part { ty: member.ty, offset, location: None, ..part.clone() };
                if let Kind::Struct(_) = ty.kind {
                    let name = self.name(ty.id, index as u32).unwrap_or_else(|| format!("_{index}"));
                    inner.name = if part.name.is_empty() { name } else { format!("{}.{name}", part.name) };
                    inner = self.decorated(inner, ty.id, index as u32);
                } else {
                    inner.name += &format!("[{index}]");
                }
                work.spend(16 + inner.name.len())?;
                stack.push(inner);
            }
            let Some(number) = self.types.number(innermost).filter(|_| count == 0) else { continue };
            let place = match part.built_in {
                Some(built_in) => Place::BuiltIn(built_in.to_string()),
                None if storage == StorageClass::HitAttributeKHR => Place::HitAttribute(next_location),
                None if is_payload => Place::Payload(next_location),
                None if storage == StorageClass::Input => Place::Input(next_location),
                None if second => Place::SecondOutput(next_location),
                None => Place::Output(next_location),
            };
            let pieces: Arc<[Piece]> = self.types.leaves(part.ty, work)?.into();
            let is_wide = takes_locations && pieces.len() * number.size() > 16;
            next_location = next_location.saturating_add(1 + u32::from(is_wide));
            out.push(Varying {
                place,
                component: part.component.min(3) as usize / number.size().div_ceil(4),
                number,
                count: pieces.len(),
                vertices: array.map(|array| array.length.min(MAX_PARTS as u64) as usize),
                flat: part.has(Decoration::Flat),
                invariant: part.has(Decoration::Invariant),
                built_in: part.built_in,
                variable: id,
                shared: is_shared(model, storage),
                pieces,
                address: region * REGION_SPAN + part.offset.min(REGION_SPAN / 2),
                vertex_stride: array.map_or(0, |array| array.stride),
                name: part.name,
                qualifiers: part.qualifiers,
            });
        }
        Err(unsupported("a stage interface with over 16384 parts"))
    }
}

/// The varyings at each place, in the order in which the places first occur.
pub(crate) fn by_place<'v>(varyings: impl IntoIterator<Item = &'v Varying>) -> Vec<Vec<&'v Varying>> {
    let (mut groups, mut indices) = (Vec::<Vec<&Varying>>::new(), FxHashMap::default());
    for varying in varyings {
        match *indices.entry(&varying.place).or_insert(groups.len()) {
            index if index < groups.len() => groups[index].push(varying),
            _ => groups.push(vec![varying]),
        }
    }
    groups
}

/// The components that varyings at one place take.
pub(crate) fn components(sharing: &[&Varying]) -> usize {
    sharing.iter().map(|varying| varying.component + varying.count).max().unwrap_or(1)
}

impl EntryPoint {
    /// The stage outputs of a run of `job`, all zero. Each has one field, whose last index is the component.
    pub fn stage_outputs(&self, job: &Job) -> Result<Vec<Output>> {
        let [width, height, depth] = job.size.map(|size| size as usize);
        let rows = match job.stage {
            Stage::Compute | Stage::Kernel => return Ok(Vec::new()),
            // Its outputs count when it emits them.
            Stage::Geometry if !self.passes_through() => return Ok(Vec::new()),
            Stage::Fragment => vec![height, width],
            Stage::TessellationEvaluation | Stage::Geometry => vec![width, self.invocations_per_primitive as usize],
            _ => vec![width * height * depth],
        };
        let mut bytes = Allowance::new(crate::data::MAX_BYTES, "a run with over 256 MiB of stage outputs");
        let mut output = |name: String, place, invariant, field: Field| -> Result<Output> {
            bytes.spend(field.end())?;
            Ok(Output { name, place, resource: None, invariant, data: Data::zeroed([field]), states: Vec::new() })
        };
        let mut outputs: Vec<Output> = Vec::new();
        if job.stage == Stage::Fragment {
            outputs.push(output("kept".into(), Place::Coverage, false, Field::packed("", Number::Bool, 0, &rows))?);
        }
        for sharing in by_place(&self.outputs) {
            let (varying, count) = (sharing[0], components(&sharing));
            let room = count.max(if varying.built_in.is_some() { BUILT_IN_WIDTH } else { LOCATION_WIDTH });
            let counts: Vec<usize> = rows.iter().copied().chain(varying.vertices).chain([room]).collect();
            let mut field = Field::packed("", varying.number, 0, &counts);
            field.dimensions[counts.len() - 1] = Dimension { count, stride: varying.number.size() };
            let name = sharing.iter().map(|other| other.name.as_str()).collect::<Vec<_>>().join(", ");
            outputs.push(output(name, varying.place.clone(), varying.invariant, field)?);
        }
        Ok(outputs)
    }

    fn passes_through(&self) -> bool {
        self.inputs.iter().any(|input| input.qualifier(Decoration::PassthroughNV).is_some())
    }
}
