//! What each stage gives an invocation when it starts, and takes from it when it ends.

use super::machine::Invocation;
use super::memory::{Memory, Piece, REGION_SPAN};
use super::registers::Cell;
use crate::data::write_scalar;
use crate::error::{Result, unsupported};
use crate::{Data, EntryPoint, Error, Job, Number, Output, Place, ResourceKind, Stage, State, Varying};
use spirel_eval::Scalar;
use spirel_grammar::BuiltIn;

const MAX_WORKGROUP: u64 = 1 << 12;
/// The depth of every fragment.
const DEPTH: f64 = 0.5;

/// All invocations of a job, in groups that can wait for one another. For vertices and fragments,
/// a group is one subgroup, and every four fragments are a quad.
pub(super) struct Grid<'a> {
    job: &'a Job,
    entry: &'a EntryPoint,
    local_size: [u64; 3],
    /// The job's data for each of the entry point's inputs that is not built in.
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
        let local_size = entry.workgroup_size.unwrap_or(job.local_size).map(u64::from);
        let [width, height, depth] = job.size.map(u64::from);
        let workgroup = local_size.into_iter().fold(1, u64::saturating_mul);
        let (group_size, invocations) = match job.stage {
            Stage::Vertex => (job.subgroup_size.into(), width),
            Stage::Fragment => (job.subgroup_size.into(), 4 * width.div_ceil(2) * height.div_ceil(2)),
            _ if !(1..=MAX_WORKGROUP).contains(&workgroup) => {
                return Err(unsupported(format!("a workgroup of {workgroup} invocations")));
            }
            _ => (workgroup, workgroup * width * height * depth),
        };
        let data = |input: &Varying| match input.built_in {
            Some(_) => Ok(None),
            None => job.find(&input.place, ResourceKind::Values, None).and_then(|index| {
                let data = &job.resources[index].data;
                let fits = data.fields[0].number.scalar().is_float() == input.number.scalar().is_float();
                let misfit = || Error::Job(format!("the job's {} does not hold {}", input.place, input.number));
                fits.then_some(Some(data)).ok_or_else(misfit)
            }),
        };
        let inputs = entry.inputs.iter().map(data).collect::<Result<_>>()?;
        let mut outputs = entry.stage_outputs(job)?;
        outputs.iter_mut().for_each(|output| output.states = vec![0; output.data.bytes.len()]);
        let destination = |varying: &Varying| outputs.iter().position(|output| output.place == varying.place);
        let destinations = entry.outputs.iter().filter_map(destination).collect();
        Ok(Grid { job, entry, local_size, inputs, destinations, outputs, group_size, invocations })
    }

    fn pixel(&self, index: u64) -> [u32; 2] {
        let (quad, across) = (index / 4, u64::from(self.job.size[0]).div_ceil(2));
        [2 * (quad % across) + (index & 1), 2 * (quad / across) + (index >> 1 & 1)].map(|it| it as u32)
    }

    /// Writes the inputs of invocation number `index`.
    pub fn start(&self, index: u64, invocation: &mut Invocation, memory: &mut Memory) -> Result<()> {
        let is_fragment = self.job.stage == Stage::Fragment;
        invocation.pixel = if is_fragment { self.pixel(index) } else { [0, 0] };
        invocation.helper = invocation.pixel.iter().zip(self.job.size).any(|(&at, size)| at >= size);
        for (input, data) in self.entry.inputs.iter().zip(&self.inputs) {
            let ty = input.number.scalar();
            let built_in =
                input.built_in.map(|it| self.built_in(it, index, invocation)).transpose()?.unwrap_or_default();
            for lane in 0..input.count {
                let cell = match data {
                    Some(data) => self.attribute(data, input, input.component + lane, index, invocation.pixel),
                    None => Cell::new(ty.from_f64(built_in.get(lane).copied().unwrap_or(0.0))),
                };
                let (address, piece) = address_of(input, lane);
                memory.store(address, invocation.private, &[piece], &[cell], State::default());
            }
        }
        Ok(())
    }

    fn attribute(&self, data: &Data, input: &Varying, component: usize, index: u64, pixel: [u32; 2]) -> Cell {
        let field = &data.fields[0];
        let (stored, ty) = (field.number, input.number.scalar());
        let [rows, components] = [field.dimensions[0], field.dimensions[1]];
        if component >= components.count {
            return Cell::UNDEFINED;
        }
        let bits = |row: usize| {
            data.get(stored, field.offset + row % rows.count * rows.stride + component * components.stride)
        };
        let float = |row: usize| stored.scalar().to_f64(bits(row));
        let row = if self.job.stage == Stage::Vertex { index as usize } else { 0 };
        Cell::new(match ty {
            Scalar::Float(_) if self.job.stage == Stage::Fragment && !input.flat => {
                let along = |axis: usize| (f64::from(pixel[axis]) + 0.5) / f64::from(self.job.size[axis]);
                ty.from_f64(float(0) + (float(1) - float(0)) * along(0) + (float(2) - float(0)) * along(1))
            }
            Scalar::Float(_) if stored.scalar() != ty => ty.from_f64(float(row)),
            _ => bits(row) & ty.mask(),
        })
    }

    fn built_in(&self, built_in: BuiltIn, index: u64, invocation: &Invocation) -> Result<[f64; 4]> {
        use BuiltIn as B;
        let (groups, subgroup) = (self.job.size.map(u64::from), u64::from(self.job.subgroup_size));
        let (local, lane) = (index % self.group_size, index % self.group_size % subgroup);
        let one = |value: u64| [value as f64, 0.0, 0.0, 0.0];
        let three = |[x, y, z]: [u64; 3]| [x as f64, y as f64, z as f64, 0.0];
        let mask = |test: fn(&u64, &u64) -> bool| {
            let bits = (0..subgroup).filter(|other| test(other, &lane)).fold(0u128, |bits, other| bits | 1 << other);
            [0, 32, 64, 96].map(|shift| f64::from((bits >> shift) as u32))
        };
        let group_id = || unflatten(index / self.group_size, groups);
        let local_id = || unflatten(local, self.local_size);
        let global_id = || std::array::from_fn(|axis| group_id()[axis] * self.local_size[axis] + local_id()[axis]);
        let global_size = || std::array::from_fn(|axis| groups[axis] * self.local_size[axis]);
        let [x, y] = invocation.pixel.map(|at| f64::from(at) + 0.5);
        Ok(match built_in {
            B::NumWorkgroups => three(groups),
            B::WorkgroupSize | B::EnqueuedWorkgroupSize => three(self.local_size),
            B::WorkgroupId => three(group_id()),
            B::LocalInvocationId => three(local_id()),
            B::GlobalInvocationId => three(global_id()),
            B::GlobalSize => three(global_size()),
            B::GlobalLinearId => {
                let ([x, y, z], [width, height, _]): ([u64; 3], [u64; 3]) = (global_id(), global_size());
                one((z * height + y) * width + x)
            }
            B::LocalInvocationIndex => one(local),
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
            B::FragCoord => [x, y, DEPTH, 1.0],
            B::FrontFacing => one(self.job.front_facing.into()),
            B::HelperInvocation => one(invocation.helper.into()),
            B::SamplePosition => [0.5, 0.5, 0.0, 0.0],
            B::SampleMask => one(1),
            B::GlobalOffset | B::BaseVertex | B::DrawIndex | B::ViewIndex | B::DeviceIndex | B::PrimitiveId => one(0),
            B::SampleId | B::Layer | B::ViewportIndex | B::ClipDistance | B::CullDistance => one(0),
            other => return Err(unsupported(format!("the built-in input {other}"))),
        })
    }

    /// Takes the outputs of invocation number `index`.
    pub fn finish(&mut self, index: u64, invocation: &Invocation, memory: &Memory) {
        let [x, y] = invocation.pixel.map(|at| at as usize);
        let [width, height, _] = self.job.size.map(|size| size as usize);
        let row = if self.job.stage == Stage::Vertex { index as usize } else { y * width + x };
        let put = |output: &mut Output, number: Number, offset: usize, cell: Cell| {
            if let Some(bytes) = output.data.bytes.get_mut(offset..offset + number.size()) {
                write_scalar(bytes, cell.bits);
                output.states[offset..offset + number.size()].fill((cell.state | invocation.doubt).0);
            }
        };
        if x >= width || y >= height {
            return;
        } else if let Some(coverage) = self.outputs.first_mut().filter(|output| output.place == Place::Coverage) {
            // A kept fragment is the default, not a result.
            let state = if invocation.helper { State::WRITTEN } else { State::default() };
            put(coverage, Number::Bool, row, Cell::new((!invocation.helper).into()).with(state));
        }
        for (varying, &destination) in self.entry.outputs.iter().zip(&self.destinations) {
            let output = &mut self.outputs[destination];
            let stride = output.data.fields[0].dimensions.iter().nth_back(1).map_or(0, |rows| rows.stride);
            for lane in 0..varying.count {
                let (address, piece) = address_of(varying, lane);
                let cell =
                    if invocation.helper { Cell::new(0) } else { memory.peek(address, invocation.private, piece) };
                put(output, varying.number, row * stride + (varying.component + lane) * varying.number.size(), cell);
            }
        }
    }
}

fn address_of(varying: &Varying, lane: usize) -> (u64, Piece) {
    let size = varying.number.size();
    let address = varying.region * REGION_SPAN + varying.offset.min(REGION_SPAN / 2);
    (address, Piece { offset: (lane * size) as u32, size: size as u8 })
}
