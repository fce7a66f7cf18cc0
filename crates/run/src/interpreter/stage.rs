//! What each stage gives an invocation or a workgroup when it starts, and takes from it when it ends.

use super::machine::{Invocation, Machine};
use super::memory::{Memory, Piece};
use super::registers::Cell;
use crate::data::write_scalar;
use crate::error::{Result, unsupported};
use crate::random::mix;
use crate::scene::Scene;
use crate::{Data, EntryPoint, Error, Job, Number, Output, Place, ResourceKind, Stage, State, Varying};
use rustc_hash::FxHashMap;
use spirel_eval::Scalar;
use spirel_grammar::{BuiltIn, ExecutionMode, ExecutionModel};

const MAX_WORKGROUP: u64 = 1 << 12;
/// The depth of every fragment.
const DEPTH: f64 = 0.5;

/// The points of a patch whose tessellation levels are all 2.
pub(crate) fn tessellated(domain: Option<ExecutionMode>) -> &'static [[f64; 2]] {
    const THIRD: f64 = 1.0 / 3.0;
    const SQUARE: [[f64; 2]; 9] =
        [[0.0, 0.0], [0.5, 0.0], [1.0, 0.0], [0.0, 0.5], [0.5, 0.5], [1.0, 0.5], [0.0, 1.0], [0.5, 1.0], [1.0, 1.0]];
    match domain {
        Some(ExecutionMode::Quads) => &SQUARE,
        Some(ExecutionMode::Isolines) => &SQUARE[..6],
        _ => &[[1.0, 0.0], [0.0, 1.0], [0.0, 0.0], [0.5, 0.5], [0.0, 0.5], [0.5, 0.0], [THIRD, THIRD]],
    }
}

/// All invocations of a job, in groups that can wait for one another. In a stage without workgroups
/// or patches, a group is one subgroup. Every four fragments are a quad.
pub(super) struct Grid<'a> {
    job: &'a Job,
    entry: &'a EntryPoint,
    local_size: [u64; 3],
    /// The job's data for each of the entry point's inputs that it feeds.
    inputs: Vec<Option<&'a Data>>,
    /// For each of the entry point's outputs, its index in `outputs`.
    destinations: Vec<usize>,
    pub outputs: Vec<Output>,
    pub group_size: u64,
    pub invocations: u64,
}

fn unflatten(index: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [index % x, index / x % y, index / x / y]
}

impl<'a> Grid<'a> {
    pub fn new(job: &'a Job, entry: &'a EntryPoint) -> Result<Grid<'a>> {
        let each = u64::from(entry.invocations_per_primitive);
        let local_size = match job.stage {
            Stage::TessellationControl => [each, 1, 1],
            _ => entry.workgroup_size.unwrap_or(job.local_size).map(u64::from),
        };
        let [width, height, depth] = job.size.map(u64::from);
        let workgroup = local_size.into_iter().fold(1, u64::saturating_mul);
        let (group_size, invocations) = match job.stage {
            Stage::Fragment => (job.subgroup_size.into(), 4 * width.div_ceil(2) * height.div_ceil(2)),
            stage if !stage.has_workgroups() => (job.subgroup_size.into(), each * width * height * depth),
            _ if !(1..=MAX_WORKGROUP).contains(&workgroup) => {
                return Err(unsupported(format!("a workgroup of {workgroup} invocations")));
            }
            _ => (workgroup, workgroup * width * height * depth),
        };
        let data = |input: &Varying| match input.is_fed() {
            false => Ok(None),
            true => job.find(&input.place, ResourceKind::Values, None).and_then(|index| {
                let data = &job.resources[index].data;
                let fits = data.fields[0].number.scalar().is_float() == input.number.scalar().is_float();
                let misfit = || Error::Job(format!("the job's {} does not hold {}", input.place, input.number));
                fits.then_some(Some(data)).ok_or_else(misfit)
            }),
        };
        let inputs = entry.inputs.iter().map(data).collect::<Result<_>>()?;
        let mut outputs = entry.stage_outputs(job)?;
        outputs.iter_mut().for_each(|output| output.states = vec![0; output.data.bytes.len()]);
        let indices: FxHashMap<&Place, usize> = outputs.iter().map(|output| &output.place).zip(0..).collect();
        let destinations = entry.outputs.iter().filter_map(|varying| indices.get(&varying.place).copied()).collect();
        Ok(Grid { job, entry, local_size, inputs, destinations, outputs, group_size, invocations })
    }

    fn pixel(&self, index: u64) -> [u32; 2] {
        let (quad, across) = (index / 4, u64::from(self.job.size[0]).div_ceil(2));
        [2 * (quad % across) + (index & 1), 2 * (quad / across) + (index >> 1 & 1)].map(|it| it as u32)
    }

    /// The patch or primitive that an invocation works on, and its number among those that do.
    fn primitive(&self, index: u64) -> (u64, u64) {
        let each = u64::from(self.entry.invocations_per_primitive).max(1);
        (index / each, index % each)
    }

    /// Writes the inputs of invocation number `index`. The first of a group to start writes the shared ones too.
    pub fn start(&self, index: u64, is_first: bool, invocation: &mut Invocation, machine: &mut Machine) -> Result<()> {
        let is_fragment = self.job.stage == Stage::Fragment;
        invocation.pixel = if is_fragment { self.pixel(index) } else { [0, 0] };
        invocation.helper = invocation.pixel.iter().zip(self.job.size).any(|(&at, size)| at >= size);
        for (input, data) in self.entry.inputs.iter().zip(&self.inputs).filter(|(it, _)| is_first || !it.shared) {
            let (ty, vertices) = (input.number.scalar(), input.vertices.unwrap_or(1));
            let known = input.built_in.filter(|_| data.is_none()).and_then(|it| self.built_in(it, index, invocation));
            machine.spend((vertices * input.count / 16) as u64)?;
            for vertex in 0..vertices {
                for (lane, &piece) in input.pieces.iter().enumerate() {
                    let cell = match (data, known) {
                        (Some(data), _) => self.attribute(data, input, (vertex, lane), index, invocation.pixel),
                        (_, Some(known)) => Cell::new(ty.from_f64(known.get(lane).copied().unwrap_or(0.0))),
                        _ => self.made_up(input, lane, index, &machine.scene),
                    };
                    machine.memory.poke(input.address(vertex), invocation.private, piece, cell);
                }
            }
        }
        Ok(())
    }

    fn made_up(&self, input: &Varying, lane: usize, index: u64, scene: &Scene) -> Cell {
        let (what, owner) = match (&input.place, input.built_in) {
            (&Place::Payload(part), _) if self.job.stage.has_workgroups() => {
                (mix(0, part.into()), index / self.group_size)
            }
            (&Place::Payload(part), _) => (mix(0, part.into()), index),
            (&Place::HitAttribute(part), _) => (mix(1, part.into()), index),
            (_, built_in) => (mix(2, built_in.unwrap_or_default().0.into()), index),
        };
        scene.value(mix(mix(what, owner), lane as u64), input.number, 0.0)
    }

    fn attribute(
        &self,
        data: &Data,
        input: &Varying,
        (vertex, lane): (usize, usize),
        index: u64,
        pixel: [u32; 2],
    ) -> Cell {
        let field = &data.fields[0];
        let (stored, ty, component) = (field.number, input.number.scalar(), input.component + lane);
        let [rows, components] = [field.dimensions[0], field.dimensions[1]];
        let (primitive, corners) = (self.primitive(index).0 as usize, self.entry.input_vertices as usize);
        if component >= components.count || vertex >= corners {
            return Cell::UNDEFINED;
        }
        let bits = |row: usize| {
            data.get(stored, field.offset + row % rows.count * rows.stride + component * components.stride)
        };
        let float = |row: usize| stored.scalar().to_f64(bits(row));
        let row = match (self.job.stage, input.vertices) {
            (Stage::Fragment, _) => vertex,
            (_, Some(_)) => primitive * corners + vertex,
            (_, None) => primitive,
        };
        Cell::new(match ty {
            Scalar::Float(_) if self.job.stage == Stage::Fragment && !input.flat && input.vertices.is_none() => {
                let [x, y] = self.share_of_picture(pixel);
                ty.from_f64(float(0) + (float(1) - float(0)) * x + (float(2) - float(0)) * y)
            }
            Scalar::Float(_) if stored.scalar() != ty => ty.from_f64(float(row)),
            _ => bits(row) & ty.mask(),
        })
    }

    fn share_of_picture(&self, pixel: [u32; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (f64::from(pixel[axis]) + 0.5) / f64::from(self.job.size[axis]))
    }

    fn local_id(&self, local: u64) -> [u64; 3] {
        let [width, height, depth] = self.local_size;
        if !self.entry.has_quads || width % 2 + height % 2 != 0 {
            return unflatten(local, self.local_size);
        }
        let [x, y, z] = unflatten(local / 4, [width / 2, height / 2, depth]);
        [2 * x + (local & 1), 2 * y + (local >> 1 & 1), z]
    }

    /// `None` for one that the scene makes up.
    fn built_in(&self, built_in: BuiltIn, index: u64, invocation: &Invocation) -> Option<[f64; 4]> {
        use BuiltIn as B;
        let (groups, subgroup) = (self.job.size.map(u64::from), u64::from(self.job.subgroup_size));
        let (local, lane) = (index % self.group_size, index % self.group_size % subgroup);
        let one = |value: u64| [value as f64, 0.0, 0.0, 0.0];
        let three = |[x, y, z]: [u64; 3]| [x as f64, y as f64, z as f64, 0.0];
        let linear = |[x, y, z]: [u64; 3], [width, height, _]: [u64; 3]| one((z * height + y) * width + x);
        let mask = |test: fn(&u64, &u64) -> bool| {
            let bits = (0..subgroup).filter(|other| test(other, &lane)).fold(0u128, |bits, other| bits | 1 << other);
            [0, 32, 64, 96].map(|shift| f64::from((bits >> shift) as u32))
        };
        let group_id = || unflatten(index / self.group_size, groups);
        let local_id = || self.local_id(local);
        let global_id = || std::array::from_fn(|axis| group_id()[axis] * self.local_size[axis] + local_id()[axis]);
        let global_size = || std::array::from_fn(|axis| groups[axis] * self.local_size[axis]);
        let [x, y] = invocation.pixel.map(|at| f64::from(at) + 0.5);
        let model = self.job.stage.model();
        let is_hit = matches!(
            model,
            ExecutionModel::IntersectionKHR | ExecutionModel::AnyHitKHR | ExecutionModel::ClosestHitKHR
        );
        Some(match built_in {
            B::InstanceId | B::PrimitiveId if is_hit => return None,
            B::NumWorkgroups | B::LaunchSizeKHR => three(groups),
            B::LaunchIdKHR => three(unflatten(index, groups)),
            B::WorkgroupSize | B::EnqueuedWorkgroupSize => three(self.local_size),
            B::WorkgroupId => three(group_id()),
            B::LocalInvocationId => three(local_id()),
            B::GlobalInvocationId => three(global_id()),
            B::GlobalSize => three(global_size()),
            B::GlobalLinearId => linear(global_id(), global_size()),
            B::LocalInvocationIndex => linear(local_id(), self.local_size),
            B::WorkDim => one(3),
            B::SubgroupSize if self.job.stage == Stage::Kernel => one(subgroup.min(self.group_size - (local - lane))),
            B::SubgroupSize | B::SubgroupMaxSize => one(subgroup),
            B::NumSubgroups | B::NumEnqueuedSubgroups => one(self.group_size.div_ceil(subgroup)),
            B::SubgroupId => one(local / subgroup),
            B::SubgroupLocalInvocationId => one(lane),
            B::SubgroupEqMask => mask(u64::eq),
            B::SubgroupGeMask => mask(u64::ge),
            B::SubgroupGtMask => mask(u64::gt),
            B::SubgroupLeMask => mask(u64::le),
            B::SubgroupLtMask => mask(u64::lt),
            B::VertexIndex | B::VertexId => one(index),
            B::InstanceIndex | B::InstanceId | B::BaseInstance => one(self.job.instance.into()),
            B::PrimitiveId if self.job.stage != Stage::Fragment => one(self.primitive(index).0),
            B::InvocationId => one(self.primitive(index).1),
            B::PatchVertices => one(self.entry.input_vertices.into()),
            B::TessCoord => {
                let [u, v] = *tessellated(self.entry.primitive).get(self.primitive(index).1 as usize)?;
                let is_triangle = !matches!(self.entry.primitive, Some(ExecutionMode::Quads | ExecutionMode::Isolines));
                [u, v, if is_triangle { 1.0 - u - v } else { 0.0 }, 0.0]
            }
            B::MeshViewCountNV => one(2),
            B::MeshViewIndicesNV => [0.0, 1.0, 2.0, 3.0],
            B::FragCoord => [x, y, DEPTH, 1.0],
            B::BaryCoordKHR | B::BaryCoordNoPerspKHR => {
                let [x, y] = self.share_of_picture(invocation.pixel);
                [1.0 - x - y, x, y, 0.0]
            }
            B::FrontFacing => one(self.job.front_facing.into()),
            B::HelperInvocation => one(invocation.helper.into()),
            B::SamplePosition => [0.5, 0.5, 0.0, 0.0],
            B::SampleMask => one(1),
            B::GlobalOffset | B::BaseVertex | B::DrawIndex | B::ViewIndex | B::DeviceIndex | B::PrimitiveId => one(0),
            B::SampleId | B::Layer | B::ViewportIndex | B::ClipDistance | B::CullDistance => one(0),
            _ => return None,
        })
    }

    /// Takes the outputs of invocation number `index`.
    pub fn finish(&mut self, index: u64, invocation: &Invocation, memory: &Memory) {
        let [x, y] = invocation.pixel.map(|at| at as usize);
        let [width, height, _] = self.job.size.map(|size| size as usize);
        let row = if self.job.stage == Stage::Fragment { y * width + x } else { index as usize };
        if x >= width || y >= height {
            return;
        } else if let Some(coverage) = self.outputs.first_mut().filter(|output| output.place == Place::Coverage) {
            // A kept fragment is the default, not a result.
            let state = if invocation.helper { State::WRITTEN } else { State::default() };
            put(coverage, Number::Bool, row, Cell::new((!invocation.helper).into()).with(state | invocation.doubt));
        }
        self.take(
            row,
            |varying| !varying.shared,
            |address, piece| {
                if invocation.helper { Cell::new(0) } else { memory.peek(address, invocation.private, piece) }
                    .with(invocation.doubt)
            },
        );
    }

    /// Takes the outputs that the invocations of a group share. `doubt` is that of all of them. As in a
    /// buffer, it does not touch what an invocation wrote before it went astray.
    pub fn finish_group(&mut self, group: u64, doubt: State, memory: &Memory) {
        self.take(
            group as usize,
            |varying| varying.shared,
            |address, piece| {
                let cell = memory.peek(address, 0, piece);
                if cell.state.has(State::WRITTEN) { cell } else { cell.with(doubt) }
            },
        );
    }

    fn take(&mut self, row: usize, wanted: fn(&Varying) -> bool, read: impl Fn(u64, Piece) -> Cell) {
        for (varying, &destination) in self.entry.outputs.iter().zip(&self.destinations).filter(|(it, _)| wanted(it)) {
            let (output, vertices) = (&mut self.outputs[destination], varying.vertices.unwrap_or(1));
            let stride = output.data.fields[0].dimensions.iter().nth_back(1).map_or(0, |rows| rows.stride);
            for vertex in 0..vertices {
                for (lane, &piece) in varying.pieces.iter().enumerate() {
                    let offset =
                        (row * vertices + vertex) * stride + (varying.component + lane) * varying.number.size();
                    put(output, varying.number, offset, read(varying.address(vertex), piece));
                }
            }
        }
    }
}

fn put(output: &mut Output, number: Number, offset: usize, cell: Cell) {
    if let Some(bytes) = output.data.bytes.get_mut(offset..offset + number.size()) {
        write_scalar(bytes, cell.bits);
        output.states[offset..offset + number.size()].fill(cell.state.0);
    }
}
