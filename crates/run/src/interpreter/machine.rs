//! Runs one invocation until it ends or needs its neighbours.

use super::access::{Atomic, Transfer};
use super::checks::Check;
use super::decode::Function;
use super::dependence::Dependences;
use super::floats::Noise;
use super::group::Collective;
use super::image::ImageAccess;
use super::memory::{Memory, REGION_SPAN};
use super::outside::Outside;
use super::pure::Pure;
use super::registers::Cell;
use super::vector::Product;
use crate::event::Log;
use crate::hazard::Hazard;
use crate::scene::Scene;
use crate::{Error, Job, Result, State};

/// Operands are registers, and branch targets are indices of [`Code::blocks`].
pub(super) enum Step {
    Pure(Pure),
    Load(Transfer),
    Store(Transfer),
    CopyBytes {
        to: u32,
        from: u32,
        size: u32,
    },
    /// Makes a function's variable undefined.
    Forget {
        region: u32,
    },
    ArrayLength {
        to: u32,
        pointer: u32,
        offset: u64,
        stride: u64,
    },
    Atomic(Box<Atomic>),
    Image(Box<ImageAccess>),
    Product(Box<Product>),
    Outside(Box<Outside>),
    Check(Box<Check>),
    Wait(Box<Collective>),
    Jump(u32),
    Branch {
        condition: u32,
        yes: u32,
        no: u32,
    },
    Switch(Box<Switch>),
    Call(u32),
    Return,
    /// Ends the invocation from any depth of calls.
    End,
    Kill,
    Demote,
    IsHelper {
        to: u32,
    },
    Fail(Box<Error>),
}

pub(super) struct Switch {
    pub selector: u32,
    pub default: u32,
    /// In order of value.
    pub cases: Vec<(u64, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: u32,
    pub instructions: u32,
    /// Scalar instructions.
    pub cost: u64,
}

#[derive(Default)]
pub(super) struct Code {
    pub steps: Vec<Step>,
    /// For each step, its instruction's index in the module.
    pub origins: Vec<u32>,
    pub blocks: Vec<Block>,
    pub entry: u32,
    pub waits_in_subgroup: bool,
    pub waits_in_workgroup: bool,
    /// Whether it picks a descriptor or a push constant by an index that is not constant.
    pub needs_audit: bool,
    /// Whether it has arithmetic whose rounding is fixed.
    pub is_strict: bool,
    /// Whether wrapping and dividing by zero only give poison.
    pub prefers_poison: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Ready,
    /// At a [`Step::Wait`].
    Waiting,
    Done,
}

pub(super) struct Invocation {
    pub registers: Vec<Cell>,
    /// The steps of the calls in progress, then the next step.
    pub position: Vec<u32>,
    pub status: Status,
    /// Where its private area starts in memory.
    pub private: usize,
    /// Whether its writes and outputs are dropped.
    pub helper: bool,
    /// [`State::GUESSED`] once its behaviour is undefined.
    pub doubt: State,
    pub pixel: [u32; 2],
    pub log: Log,
    pub dependences: Dependences,
}

pub(super) struct Machine<'a> {
    pub code: &'a Code,
    pub job: &'a Job,
    pub memory: &'a mut Memory,
    pub noise: Noise,
    pub reached: Vec<bool>,
    pub steps: u64,
    pub step_limit: u64,
    pub waits: u64,
    pub out_of_bounds: u64,
    pub first_out_of_bounds: Option<usize>,
    pub first_undefined_result: Option<usize>,
    /// Each kind that there was, with its first step.
    pub hazards: Vec<(Hazard, usize)>,
    pub scene: Scene,
    /// What events have cost.
    pub logged: u64,
}

impl Machine<'_> {
    #[inline(always)]
    pub fn spend(&mut self, steps: u64) -> Result<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > self.step_limit { Err(Error::OutOfSteps(self.step_limit)) } else { Ok(()) }
    }

    /// Accounts for a block, and returns its first step.
    #[inline(always)]
    pub fn enter(&mut self, block: u32) -> Result<usize> {
        let Block { start, cost, .. } = self.code.blocks[block as usize];
        self.reached[block as usize] = true;
        self.spend(cost).map(|()| start as usize)
    }

    #[cold]
    pub fn note(&mut self, hazard: Hazard, step: usize) {
        if self.hazards.iter().all(|(known, _)| *known != hazard) {
            self.hazards.push((hazard, step));
        }
    }

    /// The invocation goes on, but perhaps nothing that it writes from here on can be relied on.
    #[cold]
    pub fn misbehave(&mut self, invocation: &mut Invocation, hazard: Hazard, step: usize) {
        if hazard.derails() {
            invocation.doubt = State::GUESSED;
        }
        self.note(hazard, step);
    }

    #[cold]
    fn note_undefined_result(&mut self, pure: &Pure, step: usize) {
        self.first_undefined_result.get_or_insert(step);
        if matches!(pure, Pure::Lanes(lanes) if lanes.divides) && !self.code.prefers_poison {
            self.note(Hazard::Division, step);
        }
    }

    /// Makes an invocation's variable undefined.
    pub fn forget(&mut self, invocation: &Invocation, region: u64) -> Result<()> {
        let region = self.memory.regions[region as usize];
        if region.private {
            self.memory.forget(invocation.private + region.start, region.size as usize);
        }
        self.spend(u64::from(region.size) / 64)
    }

    /// Runs a function that never waits, in the middle of a step, and returns its scalar result.
    pub fn call(
        &mut self,
        function: &Function,
        arguments: impl IntoIterator<Item = Cell>,
        by: &mut Invocation,
    ) -> Result<Cell> {
        let registers = function.parameters.iter().flat_map(|slot| slot.range());
        registers.zip(arguments).for_each(|(register, cell)| by.registers[register] = cell);
        let (start, status) = (self.enter(function.entry)?, by.status);
        let position = std::mem::take(&mut by.position);
        self.advance_from(start, by)?;
        (by.position, by.status) = (position, status);
        Ok(by.registers[function.result.at as usize])
    }

    /// The bits to branch on. Under noise, an undefined value may be anything.
    #[inline(always)]
    fn decide(&mut self, invocation: &mut Invocation, register: u32, step: usize) -> u64 {
        let cell = invocation.registers[register as usize];
        if !cell.state.has(State::UNKNOWN) {
            return cell.bits;
        }
        self.misbehave(invocation, Hazard::BranchOnUndefined, step);
        let free = self.noise.variant != 0 && cell.state.has(State::UNDEFINED);
        if free { self.noise.random.below(2) } else { cell.bits }
    }

    pub fn advance(&mut self, invocation: &mut Invocation) -> Result<()> {
        self.advance_from(invocation.position.pop().unwrap_or_default() as usize, invocation)
    }

    fn advance_from(&mut self, mut at: usize, invocation: &mut Invocation) -> Result<()> {
        let steps = &self.code.steps[..];
        loop {
            match steps[at] {
                Step::Pure(ref pure) => {
                    if pure.run(&mut invocation.registers, &mut self.noise) {
                        self.note_undefined_result(pure, at);
                    }
                }
                Step::Load(ref load) => self.load_value(load, invocation, at)?,
                Step::Store(ref store) => self.store_value(store, invocation, at)?,
                Step::Jump(block) => {
                    at = self.enter(block)?;
                    continue;
                }
                Step::Branch { condition, yes, no } => {
                    let block = if self.decide(invocation, condition, at) != 0 { yes } else { no };
                    at = self.enter(block)?;
                    continue;
                }
                Step::Switch(ref switch) => {
                    let value = self.decide(invocation, switch.selector, at);
                    let case = switch.cases.binary_search_by_key(&value, |case| case.0);
                    at = self.enter(case.map_or(switch.default, |index| switch.cases[index].1))?;
                    continue;
                }
                Step::Call(block) => {
                    invocation.position.push(at as u32);
                    at = self.enter(block)?;
                    continue;
                }
                Step::Return => match invocation.position.pop() {
                    Some(call) => at = call as usize,
                    None => break,
                },
                Step::Wait(_) => {
                    invocation.position.push(at as u32);
                    invocation.status = Status::Waiting;
                    self.waits += 1;
                    return Ok(());
                }
                Step::Kill => {
                    invocation.helper = true;
                    break;
                }
                Step::End => break,
                ref other => self.uncommon(other, invocation, at)?,
            }
            at += 1;
        }
        invocation.status = Status::Done;
        Ok(())
    }

    #[inline(never)]
    fn uncommon(&mut self, step: &Step, invocation: &mut Invocation, at: usize) -> Result<()> {
        let register = |index: u32| invocation.registers[index as usize];
        match *step {
            Step::Forget { region } => self.forget(invocation, region.into())?,
            Step::CopyBytes { to, from, size } => self.copy_bytes(invocation, [to, from, size].map(register), at)?,
            Step::ArrayLength { to, pointer, offset, stride } => {
                let pointer = register(pointer);
                let size = u64::from(self.memory.region(pointer.bits).size);
                let length = size.saturating_sub(pointer.bits % REGION_SPAN).saturating_sub(offset) / stride;
                invocation.registers[to as usize] = Cell::new(length).with(pointer.state.only(State::UNKNOWN));
            }
            Step::Atomic(ref atomic) => self.update(atomic, invocation, at)?,
            Step::Image(ref access) => self.access_image(access, invocation, at)?,
            Step::Product(ref product) => self.multiply(product, invocation, at)?,
            Step::Outside(ref outside) => self.reach_outside(outside, invocation)?,
            Step::Check(ref check) => self.check(check, invocation, at),
            Step::Demote => invocation.helper = true,
            Step::IsHelper { to } => invocation.registers[to as usize] = Cell::new(invocation.helper.into()),
            Step::Fail(ref error) => return Err(Error::clone(error)),
            _ => unreachable!("`advance` takes the common steps itself"),
        }
        Ok(())
    }
}
