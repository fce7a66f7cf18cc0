//! Stage inputs and outputs, cut into one piece for each location.

use crate::allowance::Allowance;
use crate::declarations::{Declarations, Variable};
use crate::error::{Result, unsupported};
use crate::outline::WHOLE;
use crate::types::{Kind, Ty};
use crate::{Data, Dimension, EntryPoint, Field, Job, Number, Output, Place, Stage};
use serde::Serialize;
use spirel_grammar::{BuiltIn, Decoration, Op, StorageClass};

const MAX_PARTS: usize = 1 << 14;
/// Scalars set aside for each vertex or pixel, so that two modules agree on where an output's values
/// lie even if one declares fewer of them.
const LOCATION_WIDTH: usize = 4;
const BUILT_IN_WIDTH: usize = 8;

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
    /// Whether it is not interpolated.
    pub flat: bool,
    /// Whether it is decorated `Invariant`.
    pub invariant: bool,
    /// Which built-in it is.
    #[serde(skip)]
    pub built_in: Option<BuiltIn>,
    #[serde(skip)]
    pub(crate) region: u64,
    #[serde(skip)]
    pub(crate) offset: u64,
}

/// A part of a variable that is still to be cut up.
#[derive(Clone)]
struct Part {
    name: String,
    ty: Ty,
    offset: u64,
    location: Option<u32>,
    component: u32,
    built_in: Option<BuiltIn>,
    flat: bool,
    invariant: bool,
}

impl Declarations<'_> {
    fn decorated(&self, mut part: Part, id: u32, member: u32) -> Part {
        let get = |decoration| self.decoration(id, member, decoration);
        part.location = get(Decoration::Location).or(part.location);
        part.component = get(Decoration::Component).unwrap_or(part.component);
        part.built_in = get(Decoration::BuiltIn).map(BuiltIn).or(part.built_in);
        part.flat |= get(Decoration::Flat).is_some();
        part.invariant |= get(Decoration::Invariant).is_some();
        part
    }

    /// `arrayed` says that the variable's outer array, if any, runs over vertices and takes no locations.
    pub(crate) fn varyings(
        &self,
        variable: &Variable,
        arrayed: bool,
        work: &mut Allowance,
        out: &mut Vec<Varying>,
    ) -> Result<()> {
        let Variable { id, ty, region, storage, .. } = *variable;
        let name = self.name(id, WHOLE).unwrap_or_default();
        let whole =
            Part { name, ty, offset: 0, location: None, component: 0, built_in: None, flat: false, invariant: false };
        let mut whole = self.decorated(whole, id, WHOLE);
        let per_vertex = self.has(id, Decoration::PerVertexKHR) || arrayed && !self.has(id, Decoration::Patch);
        if let Some(array) = self.types.sequence(ty).filter(|it| it.op == Op::TypeArray && per_vertex) {
            whole.ty = if whole.built_in.is_some() { ty } else { array.element };
        }
        let second = self.decoration(id, WHOLE, Decoration::Index) == Some(1);
        let (mut stack, mut next_location) = (vec![whole], 0u32);
        for _ in 0..MAX_PARTS {
            let Some(part) = stack.pop() else { return Ok(()) };
            next_location = part.location.unwrap_or(next_location);
            let ty = &self.types[part.ty];
            let count = match &ty.kind {
                Kind::Struct(members) => members.len() as u64,
                Kind::Sequence(it) if it.op != Op::TypeVector && part.built_in.is_none() => it.length,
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
            if count > 0 {
                continue;
            }
            let mut scalar = part.ty;
            while let Some(sequence) = self.types.sequence(scalar) {
                scalar = sequence.element;
            }
            let Some(number) = self.types.number(scalar) else { continue };
            let place = match part.built_in {
                Some(built_in) => Place::BuiltIn(built_in.to_string()),
                None if storage == StorageClass::Input => Place::Input(next_location),
                None if second => Place::SecondOutput(next_location),
                None => Place::Output(next_location),
            };
            let Part { name, offset, built_in, flat, invariant, .. } = part;
            let component = part.component.min(3) as usize / number.size().div_ceil(4);
            let count = ty.lanes.min(MAX_PARTS as u64) as usize;
            next_location = next_location.saturating_add(1 + u32::from(count * number.size() > 16));
            out.push(Varying { name, place, component, number, count, flat, invariant, built_in, region, offset });
        }
        Err(unsupported("a stage interface with over 16384 parts"))
    }
}

impl EntryPoint {
    /// The stage outputs of a run of `job`, all zero. Each has one field, whose last index is the component.
    pub fn stage_outputs(&self, job: &Job) -> Result<Vec<Output>> {
        let [width, height, _] = job.size.map(|size| size as usize);
        let rows = match job.stage {
            Stage::Vertex => vec![width],
            Stage::Fragment => vec![height, width],
            _ => return Ok(Vec::new()),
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
        for varying in &self.outputs {
            if outputs.iter().any(|output| output.place == varying.place) {
                continue;
            }
            let sharing = || self.outputs.iter().filter(|other| other.place == varying.place);
            let count = sharing().map(|other| other.component + other.count).max().unwrap_or(1);
            let room = count.max(if varying.built_in.is_some() { BUILT_IN_WIDTH } else { LOCATION_WIDTH });
            let mut field = Field::packed("", varying.number, 0, &[&rows[..], &[room]].concat());
            field.dimensions[rows.len()] = Dimension { count, stride: varying.number.size() };
            let name = sharing().map(|other| other.name.as_str()).collect::<Vec<_>>().join(", ");
            outputs.push(output(name, varying.place.clone(), varying.invariant, field)?);
        }
        Ok(outputs)
    }
}
