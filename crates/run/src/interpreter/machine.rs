//! Runs one invocation until it ends or needs its neighbours.

use super::floats::Noise;
use super::group::Collective;
use super::image::ImageAccess;
use super::memory::{Access, Memory, Piece, REGION_SPAN};
use super::pure::Pure;
use super::registers::Cell;
use crate::{Error, Job, Result, State};
use spirel_eval::LaneKernel;
use std::rc::Rc;

/// Operands are registers, and branch targets are indices of [`Code::blocks`].
pub(super) enum Step {
    Pure(Pure),
    Load {
        to: u32,
        pointer: u32,
        pieces: Rc<[Piece]>,
    },
    Store {
        from: u32,
        pointer: u32,
        pieces: Rc<[Piece]>,
    },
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
    Kill,
    Demote,
    IsHelper {
        to: u32,
    },
    Unreachable,
    Fail(Box<Error>),
}

pub(super) struct Switch {
    pub selector: u32,
    pub default: u32,
    /// In order of value.
    pub cases: Vec<(u64, u32)>,
}

pub(super) enum Update {
    Combine(LaneKernel),
    Replace,
    /// If memory holds what this register holds.
    ReplaceIf(u32),
}

pub(super) struct Atomic {
    pub to: u32,
    pub pointer: u32,
    pub piece: Piece,
    /// `None` stands for 1.
    pub value: Option<u32>,
    pub update: Update,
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
    pub undefined_behaviour: Option<(&'static str, usize)>,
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

    /// The invocation goes on, but nothing that it writes from here on can be relied on.
    #[cold]
    pub fn doubt(&mut self, invocation: &mut Invocation, cause: &'static str, step: usize) {
        invocation.doubt = State::GUESSED;
        self.undefined_behaviour.get_or_insert((cause, step));
    }

    #[cold]
    pub fn count_out_of_bounds(&mut self, step: usize) {
        self.out_of_bounds += 1;
        self.first_out_of_bounds.get_or_insert(step);
    }

    #[inline(always)]
    pub fn load(&mut self, pointer: Cell, private: usize, pieces: &[Piece], out: &mut [Cell], step: usize) {
        if self.memory.load(pointer, private, pieces, out) != Access::Inside {
            self.count_out_of_bounds(step);
        }
    }

    /// Returns the cause if the store's behaviour is undefined.
    #[inline(always)]
    fn store(
        &mut self,
        by: &Invocation,
        pointer: Cell,
        pieces: &[Piece],
        cells: &[Cell],
        step: usize,
    ) -> Option<&'static str> {
        if by.helper && !self.memory.region(pointer.bits).private {
            return None;
        }
        let aimless = pointer.state.has(State::UNKNOWN);
        let doubt = if aimless { State::GUESSED } else { by.doubt };
        let access = self.memory.store(pointer.bits, by.private, pieces, cells, doubt);
        if access != Access::Inside {
            self.count_out_of_bounds(step);
        }
        match access {
            _ if aimless => Some("a store to an undefined address"),
            Access::Stray => Some("a store out of bounds"),
            _ => None,
        }
    }

    pub fn store_cells(&mut self, by: &mut Invocation, pointer: Cell, pieces: &[Piece], cells: &[Cell], step: usize) {
        if let Some(cause) = self.store(by, pointer, pieces, cells, step) {
            self.doubt(by, cause, step);
        }
    }

    /// The bits to branch on. Under noise, an undefined value may be anything.
    #[inline(always)]
    fn decide(&mut self, invocation: &mut Invocation, register: u32, step: usize) -> u64 {
        let cell = invocation.registers[register as usize];
        if !cell.state.has(State::UNKNOWN) {
            return cell.bits;
        }
        self.doubt(invocation, "a branch on an undefined value", step);
        let free = self.noise.variant != 0 && cell.state.has(State::UNDEFINED);
        if free { self.noise.random.below(2) } else { cell.bits }
    }

    pub fn advance(&mut self, invocation: &mut Invocation) -> Result<()> {
        let steps = &self.code.steps[..];
        let mut at = invocation.position.pop().unwrap_or_default() as usize;
        loop {
            match steps[at] {
                Step::Pure(ref pure) => {
                    if pure.run(&mut invocation.registers, &mut self.noise) {
                        self.first_undefined_result.get_or_insert(at);
                    }
                }
                Step::Load { to, pointer, ref pieces } => {
                    let pointer = invocation.registers[pointer as usize];
                    self.load(pointer, invocation.private, pieces, &mut invocation.registers[to as usize..], at);
                }
                Step::Store { from, pointer, ref pieces } => {
                    let (pointer, cells) =
                        (invocation.registers[pointer as usize], &invocation.registers[from as usize..]);
                    if let Some(cause) = self.store(invocation, pointer, pieces, cells, at) {
                        self.doubt(invocation, cause, at);
                    }
                }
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
                Step::Unreachable => {
                    self.doubt(invocation, "a path to an unreachable block", at);
                    break;
                }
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
            Step::Forget { region } => {
                let region = self.memory.regions[region as usize];
                self.spend(u64::from(region.size) / 64)?;
                self.memory.forget(invocation.private + region.start, region.size as usize);
            }
            Step::CopyBytes { to, from, size } => {
                let (to, from, size) = (register(to), register(from), register(size));
                self.spend(size.bits)?;
                for offset in 0..size.bits {
                    let step_on = |pointer: Cell| Cell { bits: pointer.bits.wrapping_add(offset), ..pointer };
                    let (byte, mut cell) = ([Piece { offset: 0, size: 1 }], [Cell::UNDEFINED]);
                    self.load(step_on(from), invocation.private, &byte, &mut cell, at);
                    self.store_cells(invocation, step_on(to).with(size.state), &byte, &cell, at);
                }
            }
            Step::ArrayLength { to, pointer, offset, stride } => {
                let pointer = register(pointer);
                let size = u64::from(self.memory.region(pointer.bits).size);
                let length = size.saturating_sub(pointer.bits % REGION_SPAN).saturating_sub(offset) / stride;
                invocation.registers[to as usize] = Cell::new(length).with(pointer.state);
            }
            Step::Atomic(ref atomic) => {
                let (pointer, value) = (register(atomic.pointer), atomic.value.map_or(Cell::new(1), register));
                let mut old = [Cell::UNDEFINED];
                self.load(pointer, invocation.private, &[atomic.piece], &mut old, at);
                let [old] = old;
                let new = match atomic.update {
                    Update::Replace => value,
                    Update::Combine(kernel) => {
                        Cell::computed(kernel.apply([old.bits, value.bits, 0, 0]), old.state | value.state)
                    }
                    Update::ReplaceIf(expected) => {
                        let expected = register(expected);
                        if old.bits == expected.bits { value } else { old }.with(old.state | expected.state)
                    }
                };
                self.store_cells(invocation, pointer, &[atomic.piece], &[new], at);
                invocation.registers[atomic.to as usize] = if invocation.helper { Cell::UNDEFINED } else { old };
            }
            Step::Image(ref access) => self.access_image(access, invocation, at),
            Step::Demote => invocation.helper = true,
            Step::IsHelper { to } => invocation.registers[to as usize] = Cell::new(invocation.helper.into()),
            Step::Fail(ref error) => return Err(Error::clone(error)),
            _ => unreachable!("`advance` takes the common steps itself"),
        }
        Ok(())
    }
}
