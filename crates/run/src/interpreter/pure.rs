//! The steps that touch nothing but registers.

use super::floats::{Noise, Rounding};
use super::registers::{Cell, FAR, Slot, UNDEFINED, ZERO};
use crate::State;
use smallvec::{SmallVec, smallvec};
use spirel_eval::{Fitting, Kernel, LaneKernel, Operation, Scalar};

/// An operand whose one value decides the result, whatever the other holds.
#[derive(Clone, Copy)]
pub(crate) enum Absorbing {
    Nothing,
    Zero,
    Ones,
}

/// An operation applied lane by lane.
pub(crate) struct Lanes {
    pub kernel: LaneKernel,
    pub to: u32,
    pub count: u32,
    /// Unused ones are [`ZERO`].
    pub args: [u32; 4],
    /// 0 for an operand with one lane, else 1.
    pub advance: [u8; 4],
    pub ty: Scalar,
    /// The first operand's type.
    pub operand_ty: Scalar,
    /// [`State::LOOSE`] where the result may be rounded differently.
    pub looseness: State,
    pub absorbing: Absorbing,
    /// How many of the first operands have the result's type.
    pub like_result: u8,
    /// The state of a result whose operands are outside the operation's domain.
    pub failure: State,
    /// What the result does not inherit from the operands.
    pub dropped: State,
    /// Whether such a result is undefined behaviour.
    pub divides: bool,
    /// Whether it converts between floats, which is exact but for how a driver rounds.
    pub converts: bool,
}

/// An operation whose lanes depend on one another.
pub(crate) struct Whole {
    pub kernel: Kernel,
    pub to: Slot,
    pub args: Vec<(Slot, Scalar)>,
    pub ty: Scalar,
    pub looseness: State,
}

/// How far an index may go.
#[derive(Clone, Copy)]
pub(crate) enum Bound {
    /// An index beyond this makes the pointer null.
    Length(u64),
    /// To the end of the buffer.
    Buffer,
    /// Anywhere, backwards too.
    Nothing,
}

pub(crate) struct Index {
    pub at: u32,
    pub ty: Scalar,
    pub stride: u64,
    pub bound: Bound,
    pub picks: Picks,
}

/// Some indices must be the same in all invocations. A constant counts as picking data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Picks {
    Data,
    Descriptor,
    PushConstant,
}

pub(crate) enum Pure {
    Copy {
        to: u32,
        from: u32,
        count: u32,
    },
    /// Fills `count` lanes with copies of a value of `period` lanes.
    Repeat {
        to: u32,
        from: u32,
        period: u32,
        count: u32,
    },
    Set {
        to: u32,
        cell: Cell,
    },
    /// Adds to the states of lanes, and takes from them.
    Mark {
        to: u32,
        count: u32,
        added: State,
        dropped: State,
    },
    /// Combines all lanes of a vector that is too long for the evaluator.
    Fold {
        kernel: LaneKernel,
        to: u32,
        from: Slot,
    },
    Lanes(Lanes),
    Whole(Box<Whole>),
    Select {
        to: u32,
        count: u32,
        condition: u32,
        advance: u32,
        yes: u32,
        no: u32,
    },
    Extract {
        to: u32,
        from: u32,
        count: u32,
        index: u32,
    },
    /// Into a vector that has been copied already.
    Insert {
        to: u32,
        count: u32,
        from: u32,
        index: u32,
    },
    Chain {
        to: u32,
        base: u32,
        offset: u64,
        /// Those of the members on the way.
        marks: State,
        indices: Box<[Index]>,
    },
    FlushDenormals {
        to: u32,
        count: u32,
        ty: Scalar,
    },
}

impl Pure {
    pub fn copy(to: u32, from: Slot) -> Pure {
        Pure::Copy { to, from: from.at, count: from.count }
    }

    pub fn mark(to: Slot, added: State) -> Pure {
        Pure::Mark { to: to.at, count: to.count, added, dropped: State::default() }
    }

    /// Makes the step for `operation` round or saturate, and returns whether it can.
    pub fn fit(&mut self, operation: Operation, fitting: Fitting) -> bool {
        let Pure::Lanes(lanes) = self else { return false };
        lanes.kernel.fitted(operation, fitting).map(|kernel| (lanes.kernel, lanes.converts) = (kernel, false)).is_some()
    }

    pub fn undefined(to: Slot) -> Pure {
        Pure::Repeat { to: to.at, from: UNDEFINED, period: 1, count: to.count }
    }

    /// Returns whether an operation is undefined for the defined operands that it got.
    #[inline(always)]
    pub fn run(&self, registers: &mut [Cell], noise: &mut Noise) -> bool {
        match *self {
            Pure::Copy { to, from, count: 1 } => registers[to as usize] = registers[from as usize],
            Pure::Copy { to, from, count } => {
                registers.copy_within(from as usize..(from + count) as usize, to as usize)
            }
            Pure::Repeat { to, from, period, count } => {
                (0..count).for_each(|lane| registers[(to + lane) as usize] = registers[(from + lane % period) as usize])
            }
            Pure::Set { to, cell } => registers[to as usize] = cell,
            Pure::Mark { to, count, added, dropped } => {
                let lanes = &mut registers[to as usize..(to + count) as usize];
                lanes.iter_mut().for_each(|lane| lane.state = lane.state.without(dropped) | added);
            }
            Pure::Fold { kernel, to, from } => {
                let combine =
                    |a: Cell, b: Cell| Cell::computed(kernel.apply([a.bits, b.bits, 0, 0]), a.state | b.state);
                registers[to as usize] = registers[from.range()].iter().copied().reduce(combine).unwrap_or_default();
            }
            Pure::Lanes(ref lanes) => return lanes.run(registers, noise),
            Pure::Whole(ref whole) => return whole.run(registers, noise),
            Pure::Select { to, count, condition, advance, yes, no } => (0..count).for_each(|lane| {
                let condition = registers[(condition + lane * advance) as usize];
                let (yes, no) = (registers[(yes + lane) as usize], registers[(no + lane) as usize]);
                let chosen = if condition.bits != 0 { yes } else { no };
                // An undefined condition does no harm where both choices are the same.
                let irrelevant = yes.bits == no.bits && !(yes.state | no.state).has(State::UNKNOWN);
                let is_poison = condition.state.has(State::POISON);
                let doubt = if irrelevant && !is_poison { State::default() } else { condition.state };
                registers[(to + lane) as usize] = chosen.with(doubt.only(State::UNKNOWN | State::POISON));
            }),
            Pure::Extract { to, from, count, index } => {
                let index = registers[index as usize];
                let lane = if index.bits < count.into() {
                    registers[from as usize + index.bits as usize]
                } else {
                    Cell::POISON
                };
                registers[to as usize] = lane.with(index.state.only(State::UNKNOWN | State::POISON));
            }
            Pure::Insert { to, count, from, index } => {
                let (index, value) = (registers[index as usize], registers[from as usize]);
                let vector = &mut registers[to as usize..(to + count) as usize];
                let doubt = vector.get_mut(index.bits as usize).map(|lane| *lane = value);
                let doubt = doubt.map_or(Cell::POISON.state, |()| index.state.only(State::UNKNOWN | State::POISON));
                vector.iter_mut().for_each(|lane| lane.state |= doubt);
            }
            Pure::Chain { to, base, offset, marks, ref indices } => {
                registers[to as usize] = chain(registers, registers[base as usize].with(marks), offset, indices);
            }
            Pure::FlushDenormals { to, count, ty } => {
                let exponent = ty.from_f64(f64::INFINITY);
                let lanes = registers[to as usize..(to + count) as usize].iter_mut();
                lanes.filter(|lane| lane.bits & exponent == 0).for_each(|lane| lane.bits &= ty.sign_bit());
            }
        }
        false
    }
}

#[inline(always)]
fn chain(registers: &[Cell], base: Cell, offset: u64, indices: &[Index]) -> Cell {
    let (mut address, mut state) = (base.bits.wrapping_add(offset), base.state);
    for index in indices {
        let cell = registers[index.at as usize];
        let value = index.ty.to_i64(cell.bits) as u64;
        state |= cell.state.only(State::UNKNOWN | State::NON_UNIFORM);
        address = address.wrapping_add(match index.bound {
            Bound::Length(length) if value >= length => return Cell { bits: 0, state },
            Bound::Buffer => value.saturating_mul(index.stride).min(FAR),
            _ => value.wrapping_mul(index.stride),
        });
    }
    Cell { bits: address, state }
}

impl Lanes {
    #[inline(always)]
    fn run(&self, registers: &mut [Cell], noise: &mut Noise) -> bool {
        let (mut at, mut undefined) = (self.args, false);
        for to in self.to..self.to + self.count {
            let operands = at.map(|register| registers[register as usize]);
            let state = operands.iter().fold(self.looseness, |state, cell| state | cell.state).without(self.dropped);
            registers[to as usize] = match state.has(State::UNKNOWN) || noise.variant != 0 {
                true => {
                    let result = self.doubtful(operands, state, noise);
                    undefined |= result.state.has(State::UNKNOWN) && !state.has(State::UNKNOWN);
                    result
                }
                false => {
                    let bits = self.kernel.apply(operands.map(|cell| cell.bits));
                    undefined |= bits.is_none();
                    self.result(bits, state)
                }
            };
            at = std::array::from_fn(|n| at[n] + u32::from(self.advance[n]));
        }
        undefined
    }

    #[inline(always)]
    fn result(&self, bits: Option<u64>, state: State) -> Cell {
        bits.map_or(Cell { bits: 0, state: self.failure }, Cell::new).with(state)
    }

    #[inline(never)]
    fn doubtful(&self, operands: [Cell; 4], state: State, noise: &mut Noise) -> Cell {
        let mut bits = operands.map(|cell| cell.bits);
        if state.has(State::UNKNOWN) {
            return self.absorb([operands[0], operands[1]]).unwrap_or(Cell::computed(self.kernel.apply(bits), state));
        }
        // Floats that are nearly equal may be just that elsewhere, which shaking alone would seldom hit.
        let nearness = if self.operand_ty.width() == 16 { 2 } else { 32 };
        let loose = self.operand_ty.is_float() && (operands[0].state | operands[1].state).has(State::LOOSE);
        if loose
            && self.args[1] != ZERO
            && noise.rounding != Rounding::Fixed
            && noise.variant.is_multiple_of(3)
            && bits[0].abs_diff(bits[1]) <= nearness
        {
            bits[1] = bits[0];
        }
        let mut result = self.result(self.kernel.apply(bits), state);
        if self.operand_ty.is_float() {
            result.state.0 &= !State::NAN_BITS.0;
            if self.ty.is_float() && self.ty.to_f64(result.bits).is_nan() {
                result.state |= State::NAN_BITS;
            }
        }
        let mut floats = bits.into_iter().take(self.like_result.into()).map(|bits| self.ty.to_f64(bits));
        let converts_loosely = self.converts && (state.has(State::LOOSE) || noise.rounding == Rounding::Coarse);
        if self.looseness.has(State::LOOSE) || converts_loosely {
            noise.shake(self.ty, result, &mut floats)
        } else {
            result
        }
    }

    fn absorb(&self, operands: [Cell; 2]) -> Option<Cell> {
        let deciding = match self.absorbing {
            Absorbing::Nothing => return None,
            _ if operands.iter().any(|cell| cell.state.has(State::POISON)) => return None,
            Absorbing::Zero => 0,
            Absorbing::Ones => self.ty.mask(),
        };
        operands.into_iter().find(|cell| cell.bits == deciding && !cell.state.has(State::UNKNOWN))
    }
}

impl Whole {
    fn run(&self, registers: &mut [Cell], noise: &mut Noise) -> bool {
        let (mut bits, mut state) = (SmallVec::<[u64; 32]>::new(), self.looseness);
        for (slot, _) in &self.args {
            for cell in &registers[slot.range()] {
                bits.push(cell.bits);
                state |= cell.state;
            }
        }
        let mut rest = &bits[..];
        let operands = self.args.iter().filter_map(|(slot, _)| rest.split_off(..slot.count as usize));
        let operands: SmallVec<[&[u64]; 4]> = operands.collect();
        let mut out: SmallVec<[u64; 16]> = smallvec![0; self.to.count as usize];
        let defined = self.kernel.apply(&operands, &mut out);
        for (cell, bits) in registers[self.to.range()].iter_mut().zip(out) {
            *cell = Cell::computed(defined.map(|()| bits), state);
        }
        if noise.variant != 0 && self.looseness.has(State::LOOSE) && self.ty.is_float() {
            self.shake(&operands, &mut registers[self.to.range()], noise);
        }
        defined.is_none() && !state.has(State::UNKNOWN)
    }

    /// Sums of products lose precision to cancellation, which shaking only the result would miss.
    #[cold]
    fn shake(&self, operands: &[&[u64]], result: &mut [Cell], noise: &mut Noise) {
        let floats = || operands.iter().zip(&self.args).filter(|(_, (_, ty))| ty.is_float());
        let values = || floats().flat_map(|(lanes, (_, ty))| lanes.iter().map(|&bits| ty.to_f64(bits)));
        let mut shaken = |bits, ty: Scalar| match ty.is_float() {
            true => noise.shake(ty, Cell::new(bits), &mut values()).bits,
            false => bits,
        };
        let moved =
            operands.iter().zip(&self.args).map(|(lanes, (_, ty))| lanes.iter().map(|&it| shaken(it, *ty)).collect());
        let moved: Vec<Vec<u64>> = moved.collect();
        let mut out = vec![0; result.len()];
        let defined = self.kernel.apply(&moved.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut out);
        for (cell, bits) in result.iter_mut().zip(out) {
            *cell = noise.shake(self.ty, Cell::computed(defined.map(|()| bits), cell.state), &mut values());
        }
    }
}
