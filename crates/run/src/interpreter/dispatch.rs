//! Binds a job to a decoded entry point, and starts its invocations.

use super::decode::Decoder;
use super::dependence::Dependences;
use super::floats::{Noise, Rounding};
use super::image::SAMPLER_SHIFT;
use super::machine::{Code, Invocation, Machine, Status};
use super::memory::{FIRST_RESOURCE_REGION, Memory, Piece, REGION_SPAN, Region, Role};
use super::registers::{Cell, Slot};
use super::stage::Grid;
use crate::data::MAX_BYTES;
use crate::declarations::{Declarations, Variable};
use crate::error::{Result, unsupported};
use crate::event::Log;
use crate::outline::Outline;
use crate::random::{Random, mix};
use crate::scene::Scene;
use crate::varying::is_shared;
use crate::{Binding, Bound, Coverage, EntryPoint, Job, Number, Outcome, Output, Place, ResourceKind, State};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, StorageClass};
use std::rc::Rc;

/// The size of the memory behind a kernel's pointer to local memory.
const LOCAL_ARGUMENT_BYTES: usize = 1 << 15;
/// What decoding a step costs, in steps.
const DECODING_STEPS: u64 = 32;
/// The most that the invocations in flight may take.
const MAX_LIVE_BYTES: usize = 1 << 30;
/// The most that the events of a run may cost, in steps.
const MAX_LOGGED: u64 = 1 << 27;
/// The most that a program holds on to between runs.
const MAX_KEPT_BYTES: usize = 1 << 25;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub step_limit: u64,
    /// The variant of [`Noise`].
    pub noise: u32,
    /// Whether the last invocation goes first.
    pub reversed: bool,
    pub rounding: Rounding,
}

impl Settings {
    pub fn plain(step_limit: u64) -> Settings {
        Settings { step_limit, noise: 0, reversed: false, rounding: Rounding::Fixed }
    }
}

/// What a program is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Results,
    /// Invocations also stop to compare their indices. That changes how races come out, so it is a run of its own.
    Audit,
}

/// A variable's initializer.
struct Initial {
    address: u64,
    pieces: Rc<[Piece]>,
    cells: Vec<Cell>,
}

/// Memory that is made anew for each run, workgroup or invocation.
#[derive(Default)]
struct Area {
    size: usize,
    /// Each region with its number. It starts from the area.
    regions: Vec<(u64, Region)>,
    initials: Vec<Initial>,
}

impl Area {
    fn add(&mut self, region: u64, size: u64, start: Option<usize>) -> Result<()> {
        let start = start.unwrap_or(self.size);
        if size.saturating_add(start as u64) > MAX_BYTES {
            return Err(unsupported("over 256 MiB of variables"));
        }
        self.size = self.size.max(start + size as usize);
        self.regions.push((region, Region { start, size: size as u32, ..Region::default() }));
        Ok(())
    }

    fn place(&self, memory: &mut Memory, base: usize, private: bool) {
        for &(number, region) in &self.regions {
            memory.regions[number as usize] = Region { start: base + region.start, private, ..region };
        }
    }

    /// `base` is where the area starts.
    fn reset(&self, memory: &mut Memory, base: usize, size: usize) {
        memory.forget(base, size);
        for Initial { address, pieces, cells } in &self.initials {
            memory.store(*address, base, pieces, cells, State::default());
        }
    }
}

/// An entry point under one specialization, ready for any number of jobs.
pub(crate) struct Program<'m> {
    d: Declarations<'m>,
    entry: EntryPoint,
    code: Code,
    /// The kernel's parameters, and where the lanes of each lie in its argument.
    parameters: Vec<(Slot, Rc<[Piece]>)>,
    variables: FxHashMap<u32, Variable>,
    global: Area,
    workgroup: Area,
    private: Area,
    /// The part of the private area that is not in functions.
    private_globals: usize,
    /// What decoding and setting up runs have cost, in steps.
    pub preparation: u64,
    /// Kept between runs, because fresh pages cost more than small runs do.
    invocations: Vec<Invocation>,
    memory: Memory,
}

impl<'m> Program<'m> {
    pub fn new(outline: &'m Outline<'m>, job: &Job, purpose: Purpose) -> Result<Self> {
        let inst = outline.entry_point(&job.entry_point, job.stage)?;
        let mut d = Declarations::of_entry_point(outline, inst, job);
        let entry = d.reflect_entry_point(inst)?;
        let mut variables = d.variables.clone();
        let (mut decoder, parameters) = Decoder::decode(&mut d, &entry, purpose)?;
        let [mut global, mut workgroup, mut private] = std::array::from_fn(|_| Area::default());
        // Those that overlay one another come first, so that the others lie beyond them all.
        variables
            .sort_by_key(|variable| !decoder.d.is_block(variable.ty) || variable.storage != StorageClass::Workgroup);
        for variable in &variables {
            use StorageClass as S;
            let area = match variable.storage {
                storage if is_shared(entry.model, storage) => &mut workgroup,
                S::Private | S::Input | S::Output | S::HitAttributeKHR => &mut private,
                S::RayPayloadKHR | S::IncomingRayPayloadKHR | S::CallableDataKHR | S::IncomingCallableDataKHR => {
                    &mut private
                }
                S::HitObjectAttributeNV | S::HitObjectAttributeEXT => &mut private,
                S::CrossWorkgroup => &mut global,
                S::UniformConstant if variable.initializer.is_some() => &mut global,
                S::UniformConstant | S::Uniform | S::StorageBuffer | S::PushConstant | S::ShaderRecordBufferKHR => {
                    continue;
                }
                other => return Err(unsupported(format!("the {other} storage class"))),
            };
            let ty = &decoder.d.types[variable.ty];
            // Workgroup blocks with explicit layouts are views of the same memory.
            let aliased = variable.storage == StorageClass::Workgroup && decoder.d.has(ty.id, Decoration::Block);
            area.add(variable.region, ty.size, aliased.then_some(0))?;
            if let Some(id) = variable.initializer {
                let value = decoder.d.registers.slot(id)?;
                let (pieces, cells) =
                    (decoder.pieces(variable.ty, value.count)?, decoder.d.registers.initial(value).to_vec());
                area.initials.push(Initial { address: variable.region * REGION_SPAN, pieces, cells });
            }
        }
        let parameter = |slot: Slot| Ok((slot, decoder.pieces(slot.ty, slot.count)?));
        let parameters = parameters.into_iter().map(parameter).collect::<Result<_>>()?;
        let private_globals = private.size;
        for local in &decoder.locals {
            private.add(local.region, decoder.d.types[local.ty].size, None)?;
        }
        let (code, variables) = (decoder.code, variables.into_iter().map(|it| (it.id, it)).collect());
        let (invocations, memory) = Default::default();
        Ok(Program {
            preparation: DECODING_STEPS * code.steps.len() as u64 + d.registers.image.len() as u64,
            d,
            entry,
            code,
            parameters,
            variables,
            global,
            workgroup,
            private,
            private_globals,
            invocations,
            memory,
        })
    }

    pub fn needs_audit(&self) -> bool {
        self.code.needs_audit
    }

    /// The instructions of the blocks that `reached` marks, and of all.
    pub fn coverage(&self, reached: &[bool]) -> Coverage {
        let sizes = || self.code.blocks.iter().map(|block| block.instructions as usize);
        Coverage {
            reached: sizes().zip(reached).filter(|(_, hit)| **hit).map(|(size, _)| size).sum(),
            total: sizes().sum(),
        }
    }

    fn describe(&self, step: usize) -> String {
        let inst = self.d.module.inst(self.code.origins[step] as usize);
        let extended = inst.ext_inst().and_then(|(set, number)| set.instructions().get(number));
        let name = extended.or(inst.op().entry()).map_or("", |entry| entry.name());
        let result = if inst.id() == 0 { String::new() } else { format!("%{} = ", inst.id()) };
        format!("{result}{name} at byte {:#x}", 4 * inst.offset())
    }

    /// The job must have passed [`Job::check`].
    pub fn run(&mut self, job: &Job, settings: Settings) -> Result<Outcome> {
        let mut memory = std::mem::take(&mut self.memory);
        let mut invocations = std::mem::take(&mut self.invocations);
        let outcome = self.run_with(job, settings, &mut memory, &mut invocations);
        let held = 2 * memory.bytes.len() + invocations.len() * size_of_val(&self.d.registers.image[..]);
        self.preparation += (self.d.regions + memory.bytes.len() as u64) / 4;
        if held <= MAX_KEPT_BYTES {
            (self.memory, self.invocations) = (memory, invocations);
        } else {
            self.preparation += held as u64 / 16;
        }
        outcome
    }

    fn run_with(
        &self,
        job: &Job,
        settings: Settings,
        memory: &mut Memory,
        pool: &mut Vec<Invocation>,
    ) -> Result<Outcome> {
        let mut grid = Grid::new(job, &self.entry)?;
        // Only invocations that can wait for one another need to exist at the same time.
        let batch = match self.code {
            Code { waits_in_workgroup: true, .. } => grid.group_size,
            Code { waits_in_subgroup: true, .. } => grid.group_size.min(job.subgroup_size.into()),
            _ => 1,
        };
        self.fill_pool(pool, batch as usize)?;
        memory.bytes.resize(pool.len() * self.private.size, 0);
        memory.states.resize(memory.bytes.len(), 0);
        memory.regions.clear();
        memory.regions.resize(self.d.regions as usize + self.parameters.len(), Region::default());
        let shared = self.bind(job, memory, pool)?;
        let mut machine = Machine {
            code: &self.code,
            job,
            memory,
            noise: Noise {
                variant: settings.noise,
                rounding: settings.rounding,
                random: Random(settings.noise.into()),
            },
            reached: vec![false; self.code.blocks.len()],
            steps: 0,
            step_limit: settings.step_limit,
            waits: 0,
            out_of_bounds: 0,
            first_out_of_bounds: None,
            first_undefined_result: None,
            hazards: Vec::new(),
            scene: Scene::of(job),
            logged: 0,
        };
        let mut logs = Vec::new();
        let in_order =
            |count: u64| (0..count).map(move |index| if settings.reversed { count - 1 - index } else { index });
        for group in in_order(grid.invocations.div_ceil(grid.group_size)) {
            let first = group * grid.group_size;
            let size = grid.group_size.min(grid.invocations - first);
            machine.spend(shared.size as u64 / 64)?;
            self.workgroup.reset(machine.memory, shared.start, shared.size as usize);
            let (mut is_first, mut doubt) = (true, State::default());
            for offset in in_order(size.div_ceil(batch)).map(|index| index * batch) {
                let live = &mut pool[..batch.min(size - offset) as usize];
                for (index, invocation) in (first + offset..).zip(&mut *live) {
                    machine.spend(self.private_globals as u64 / 16)?;
                    self.private.reset(machine.memory, invocation.private, self.private_globals);
                    invocation.position.clear();
                    invocation.position.push(machine.enter(self.code.entry)? as u32);
                    (invocation.status, invocation.doubt) = (Status::Ready, State::default());
                    invocation.log = Log { invocation: index, ..Log::default() };
                    invocation.dependences = Dependences::default();
                    grid.start(index, std::mem::take(&mut is_first), invocation, &mut machine)?;
                }
                machine.run_together(live, settings.reversed)?;
                for (index, invocation) in (first + offset..).zip(live) {
                    grid.finish(index, invocation, machine.memory);
                    doubt |= invocation.doubt;
                    if !invocation.log.is_empty() && machine.logged <= MAX_LOGGED {
                        invocation.log.sequence.state |= invocation.doubt;
                        logs.push(std::mem::take(&mut invocation.log));
                    }
                }
            }
            grid.finish_group(group, doubt, machine.memory);
        }
        if machine.logged > MAX_LOGGED {
            return Err(unsupported("a run with over four million events"));
        }
        logs.sort_unstable_by_key(|log| log.invocation);
        Ok(Outcome { logs, ..self.outcome(machine, grid.outputs) })
    }

    fn fill_pool(&self, pool: &mut Vec<Invocation>, count: usize) -> Result<()> {
        let image = &self.d.registers.image;
        if count * (size_of_val(&image[..]) + 2 * self.private.size) > MAX_LIVE_BYTES {
            return Err(unsupported("a workgroup whose values take over 1 GiB"));
        }
        pool.extend((pool.len()..count).map(|index| Invocation {
            registers: image.clone(),
            position: Vec::new(),
            status: Status::Done,
            private: index * self.private.size,
            helper: false,
            doubt: State::default(),
            pixel: [0, 0],
            log: Log::default(),
            dependences: Dependences::default(),
        }));
        Ok(())
    }

    /// Gives every region its memory. Returns the part that each workgroup gets anew.
    fn bind(&self, job: &Job, memory: &mut Memory, pool: &mut [Invocation]) -> Result<Region> {
        self.private.place(memory, 0, true);
        let global = memory.append_undefined(self.global.size);
        self.global.place(memory, global.start, false);
        self.global.reset(memory, global.start, self.global.size);
        let locals = self.entry.bindings.iter().filter(|binding| binding.kind == ResourceKind::LocalMemory).count();
        let shared = memory.append_undefined(self.workgroup.size + locals * LOCAL_ARGUMENT_BYTES);
        self.workgroup.place(memory, shared.start, false);
        for (index, resource) in job.resources.iter().enumerate() {
            let region = memory
                .append(&resource.data.bytes, matches!(resource.place, Place::Descriptor { .. } | Place::Argument(_)));
            let region = Region { role: Role::Resource(index as u16), ..region };
            memory.regions[FIRST_RESOURCE_REGION as usize + index] = region;
            if let Place::Address(target) = resource.place {
                memory.regions[(Number::address(target) / REGION_SPAN) as usize] = region;
            }
        }
        let mut next_local = shared.start + self.workgroup.size;
        for binding in &self.entry.bindings {
            let Place::Argument(index) = binding.place else {
                self.bind_variable(binding, job, memory)?;
                continue;
            };
            let Some((slot, pieces)) = self.parameters.get(index as usize) else { continue };
            let mut region = self.d.regions + u64::from(index);
            if binding.kind == ResourceKind::LocalMemory {
                memory.regions[region as usize] =
                    Region { start: next_local, size: LOCAL_ARGUMENT_BYTES as u32, ..Region::default() };
                next_local += LOCAL_ARGUMENT_BYTES;
            } else if let Some(resource) = job.resources_for(binding, 0)?.data {
                region = FIRST_RESOURCE_REGION + resource as u64;
            }
            let bits = match binding.kind {
                ResourceKind::Sampler => {
                    job.resources_for(binding, 0)?.sampler.map_or(0, |it| it as u64 + 1) << SAMPLER_SHIFT
                }
                _ if binding.image.is_some() => region - FIRST_RESOURCE_REGION + 1,
                _ => region * REGION_SPAN,
            };
            let mut value = vec![Cell::new(bits); slot.count as usize];
            if binding.kind == ResourceKind::Values && self.d.pointee(slot.ty).is_err() {
                memory.load(Cell::new(region * REGION_SPAN), 0, pieces, &mut value);
            }
            pool.iter_mut().for_each(|invocation| invocation.registers[slot.range()].copy_from_slice(&value));
        }
        Ok(shared)
    }

    fn bind_variable(&self, binding: &Binding, job: &Job, memory: &mut Memory) -> Result<()> {
        let Some(variable) = self.variables.get(&binding.id) else { return Ok(()) };
        let count = if binding.kind == ResourceKind::Values { 1 } else { self.d.descriptors(variable.ty) };
        let mut handles = Vec::new();
        // Elements beyond those that the job lists repeat the last.
        let elements = job.resources.iter().filter_map(|resource| match resource.place {
            Place::Descriptor { element, .. } if resource.place.at_element(0) == binding.place => Some(element),
            _ => None,
        });
        let (listed, mut bound): (FxHashSet<u32>, _) = (elements.collect(), job.resources_for(binding, 0)?);
        for element in 0..count {
            if listed.contains(&(element as u32)) {
                bound = job.resources_for(binding, element as u32)?;
            }
            let Bound { data, sampler } = bound;
            match data.filter(|_| binding.layout.is_some()) {
                Some(index) => {
                    let buffer = memory.regions[FIRST_RESOURCE_REGION as usize + index];
                    memory.regions[(variable.region + element) as usize] = buffer;
                }
                // Each is another scene.
                None if binding.kind == ResourceKind::AccelerationStructure => {
                    let Place::Descriptor { set, binding, .. } = binding.place else { continue };
                    handles.extend(mix(mix(set.into(), binding.into()), element).to_le_bytes());
                }
                None => {
                    let [image, sampler] = [data, sampler].map(|index| index.map_or(0, |index| index as u64 + 1));
                    handles.extend((sampler << SAMPLER_SHIFT | image).to_le_bytes());
                }
            }
        }
        if !handles.is_empty() {
            memory.regions[variable.region as usize] = Region { role: Role::Handles, ..memory.append(&handles, false) };
        }
        Ok(())
    }

    fn outcome(&self, machine: Machine, stage_outputs: Vec<Output>) -> Outcome {
        let resources = machine.job.resources.iter().enumerate().filter(|(_, resource)| resource.kind.is_writable());
        let outputs = resources.map(|(index, resource)| {
            let region = machine.memory.regions[FIRST_RESOURCE_REGION as usize + index];
            let range = region.start..region.start + region.size as usize;
            let output = Output::of_resource(index, resource, machine.memory.bytes[range.clone()].to_vec());
            Output { states: machine.memory.states[range].to_vec(), ..output }
        });
        let hazards: Vec<_> = machine.hazards.iter().map(|&(hazard, step)| (hazard, self.describe(step))).collect();
        let derailment = hazards.iter().find(|(hazard, _)| hazard.derails());
        Outcome {
            outputs: outputs.chain(stage_outputs).collect(),
            subgroup_size: machine.job.subgroup_size,
            steps: machine.steps,
            out_of_bounds: machine.out_of_bounds,
            first_out_of_bounds: machine.first_out_of_bounds.map(|step| self.describe(step)),
            first_undefined_result: machine.first_undefined_result.map(|step| self.describe(step)),
            undefined_behaviour: derailment.map(|(hazard, site)| format!("{hazard} ({site})")),
            hazards,
            logs: Vec::new(),
            is_strict: self.code.is_strict,
            only_resources: false,
            coverage: self.coverage(&machine.reached),
            waits: machine.waits,
            reached: machine.reached,
        }
    }
}
