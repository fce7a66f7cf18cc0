//! The flat file of registers that holds every value.

use crate::error::{Result, invalid, unsupported, unsupported_type};
use crate::types::{Ty, Types};
use crate::{Error, State};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Beyond any buffer, yet well within its region.
pub(crate) const FAR: u64 = 1 << 34;
const MAX_REGISTERS: u64 = 1 << 22;
/// A register that always holds a defined zero.
pub(crate) const ZERO: u32 = 0;
/// A register that always holds an undefined value.
pub(crate) const UNDEFINED: u32 = 1;

/// One lane of a value. An undefined one still has bits, so that a run is repeatable.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    pub bits: u64,
    pub state: State,
}

impl Cell {
    pub const UNDEFINED: Cell = Cell { bits: 0, state: State::UNDEFINED };
    pub const POISON: Cell = Cell { bits: 0, state: State(State::UNDEFINED.0 | State::POISON.0) };

    #[inline]
    pub fn new(bits: u64) -> Cell {
        Cell { bits, state: State(0) }
    }

    /// The result of an operation on operands whose states add up to `state`.
    #[inline]
    pub fn computed(bits: Option<u64>, state: State) -> Cell {
        bits.map_or(Cell::UNDEFINED, Cell::new).with(state)
    }

    #[inline]
    pub fn with(self, state: State) -> Cell {
        Cell { bits: self.bits, state: self.state | state }
    }

    /// A pointer some bytes further on. One that would leave its region only points beyond the end.
    pub fn beyond(self, bytes: u64) -> Cell {
        Cell { bits: self.bits.wrapping_add(bytes.min(FAR)), ..self }
    }
}

/// The registers of one value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    pub at: u32,
    pub count: u32,
    pub ty: Ty,
    /// For a pointer, its target with the layout that the path to it has given it.
    pub pointee: Option<Ty>,
}

impl Slot {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.at as usize..(self.at + self.count) as usize
    }
}

pub(crate) struct Registers {
    /// What each register holds when an invocation starts.
    pub image: Vec<Cell>,
    slots: FxHashMap<u32, Slot>,
    failures: FxHashMap<u32, Error>,
}

impl Registers {
    pub fn new() -> Registers {
        Registers {
            image: vec![Cell::new(0), Cell::UNDEFINED],
            slots: FxHashMap::default(),
            failures: FxHashMap::default(),
        }
    }

    pub fn allocate(&mut self, types: &Types, ty: Ty) -> Result<Slot> {
        match types[ty].unsupported {
            Some(op) => Err(unsupported_type(op)),
            None => Ok(Slot { ty, ..self.scratch(types[ty].lanes)? }),
        }
    }

    pub fn scratch(&mut self, count: u64) -> Result<Slot> {
        let at = self.image.len();
        if count > MAX_REGISTERS - at as u64 {
            return Err(unsupported("holding over four million scalars in values"));
        }
        self.image.resize(at + count as usize, Cell::UNDEFINED);
        Ok(Slot { at: at as u32, count: count as u32, ..Slot::default() })
    }

    pub fn define(&mut self, id: u32, slot: Slot) {
        self.slots.insert(id, slot);
    }

    /// Records why `id` has no slot.
    pub fn fail(&mut self, id: u32, error: Error) {
        self.failures.insert(id, error);
    }

    pub fn slot(&self, id: u32) -> Result<Slot> {
        let failure =
            || self.failures.get(&id).cloned().unwrap_or_else(|| invalid(format!("%{id} is not a value here")));
        self.slots.get(&id).copied().ok_or_else(failure)
    }

    /// The lanes of `id`, or 0 if it is not a value.
    pub fn count(&self, id: u32) -> u32 {
        self.slots.get(&id).map_or(0, |slot| slot.count)
    }

    pub fn initial(&self, slot: Slot) -> &[Cell] {
        &self.image[slot.range()]
    }
}
