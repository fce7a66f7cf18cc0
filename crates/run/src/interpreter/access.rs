//! Loads, stores and atomics, with the undefined behaviour and the events that they can cause.

use super::machine::{Invocation, Machine};
use super::memory::{Access, Piece, REGION_SPAN, Role};
use super::registers::Cell;
use crate::event::{Argument, VOLATILE};
use crate::hazard::Hazard;
use crate::{Number, Result, State};
use spirel_eval::LaneKernel;
use std::rc::Rc;

/// A load or a store.
#[derive(Clone)]
pub(super) struct Transfer {
    /// The first register of the value.
    pub value: u32,
    pub pointer: u32,
    pub pieces: Rc<[Piece]>,
    /// The bits of the address that it promises to be clear.
    pub low_bits: u32,
    /// The marks of all pieces.
    pub marks: State,
}

impl Transfer {
    pub fn new(value: u32, pointer: u32, pieces: Rc<[Piece]>) -> Transfer {
        Transfer { value, pointer, pieces, low_bits: 0, marks: State::default() }
    }

    #[inline(always)]
    fn needs_watching(&self, pointer: Cell, by: &Invocation) -> bool {
        pointer.bits as u32 & self.low_bits != 0
            || (pointer.state | self.marks).has(State::VOLATILE)
            || by.dependences.is_watching()
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
}

impl Machine<'_> {
    #[cold]
    pub fn count_out_of_bounds(&mut self, step: usize) {
        self.out_of_bounds += 1;
        self.first_out_of_bounds.get_or_insert(step);
    }

    #[inline(always)]
    pub fn load(&mut self, pointer: Cell, private: usize, pieces: &[Piece], out: &mut [Cell], step: usize) {
        let access = self.memory.load(pointer, private, pieces, out);
        if access != Access::Inside {
            self.missed_load(access, pointer, step);
        }
    }

    #[cold]
    fn note_miss(&mut self, access: Access, pointer: Cell, step: usize) {
        self.count_out_of_bounds(step);
        if let (Access::Contained, Role::Resource(index)) = (access, self.memory.region(pointer.bits).role) {
            self.note(Hazard::BeyondBuffer(index), step);
        }
    }

    #[cold]
    fn missed_load(&mut self, access: Access, pointer: Cell, step: usize) {
        self.note_miss(access, pointer, step);
        if access == Access::Stray {
            self.note(Hazard::LoadOutOfBounds, step);
        }
    }

    #[inline(always)]
    fn store(
        &mut self,
        by: &Invocation,
        pointer: Cell,
        pieces: &[Piece],
        cells: &[Cell],
        step: usize,
    ) -> Option<Hazard> {
        if by.helper && !self.memory.region(pointer.bits).private {
            return None;
        }
        let aimless = pointer.state.has(State::UNKNOWN);
        let extra = pointer.state.only(State::RELAXED) | if aimless { State::GUESSED } else { by.doubt };
        let access = self.memory.store(pointer.bits, by.private, pieces, cells, extra);
        if matches!(access, Access::Contained | Access::Stray) {
            self.note_miss(access, pointer, step);
        }
        match access {
            _ if aimless => Some(Hazard::StoreToUndefined),
            Access::Stray => Some(Hazard::StoreOutOfBounds),
            Access::Poisoned => Some(Hazard::StoredPoison),
            Access::Inside | Access::Contained => None,
        }
    }

    #[inline(always)]
    pub fn load_value(&mut self, load: &Transfer, by: &mut Invocation, step: usize) -> Result<()> {
        let pointer = by.registers[load.pointer as usize];
        self.load(pointer, by.private, &load.pieces, &mut by.registers[load.value as usize..], step);
        if load.needs_watching(pointer, by) { self.watch(Direction::Load, load, pointer, by, step) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn store_value(&mut self, store: &Transfer, by: &mut Invocation, step: usize) -> Result<()> {
        let pointer = by.registers[store.pointer as usize];
        if let Some(hazard) = self.store(by, pointer, &store.pieces, &by.registers[store.value as usize..], step) {
            self.misbehave(by, hazard, step);
        }
        if store.needs_watching(pointer, by) { self.watch(Direction::Store, store, pointer, by, step) } else { Ok(()) }
    }

    /// For the steps that work out an address for each scalar.
    pub fn load_scalar(&mut self, by: &mut Invocation, pointer: Cell, piece: Piece, step: usize) -> Result<Cell> {
        let mut cell = [Cell::UNDEFINED];
        self.load(pointer, by.private, &[piece], &mut cell, step);
        self.observe(Direction::Load, by, pointer, piece, cell[0], step).map(|()| cell[0])
    }

    pub fn store_scalar(
        &mut self,
        by: &mut Invocation,
        pointer: Cell,
        piece: Piece,
        cell: Cell,
        step: usize,
    ) -> Result<()> {
        if let Some(hazard) = self.store(by, pointer, &[piece], &[cell], step) {
            self.misbehave(by, hazard, step);
        }
        self.observe(Direction::Store, by, pointer, piece, cell, step)
    }

    #[cold]
    fn watch(
        &mut self,
        direction: Direction,
        it: &Transfer,
        pointer: Cell,
        by: &mut Invocation,
        step: usize,
    ) -> Result<()> {
        if pointer.bits as u32 & it.low_bits != 0 {
            self.note(Hazard::Misaligned, step);
        }
        for (register, &piece) in (it.value as usize..).zip(&*it.pieces) {
            if self.memory.region(pointer.bits).role == Role::Handles {
                // It is the texels that are volatile.
                by.registers[register].state |= pointer.state.only(State::VOLATILE);
            } else {
                self.observe(direction, by, pointer, piece, by.registers[register], step)?;
            }
        }
        Ok(())
    }

    /// Checks an access against the running loops' promises, and logs it if it is volatile.
    /// Each scalar is an event of its own, so that a struct may be accessed whole or member by member.
    pub fn observe(
        &mut self,
        direction: Direction,
        by: &mut Invocation,
        pointer: Cell,
        piece: Piece,
        cell: Cell,
        step: usize,
    ) -> Result<()> {
        if by.dependences.is_watching()
            && !self.memory.region(pointer.bits).private
            && by.dependences.conflicts(direction, pointer.beyond(piece.offset.into()).bits)
        {
            self.note(Hazard::LoopDependency, step);
        }
        if !(pointer.state | piece.marks).has(State::VOLATILE) {
            return Ok(());
        }
        let region = self.memory.region(pointer.bits);
        let place = match region.role {
            _ if region.private => {
                by.log.rereads += 1;
                return Ok(());
            }
            Role::Resource(index) => {
                let offset = pointer.bits % REGION_SPAN + u64::from(piece.offset);
                format!("byte {offset} of {}", self.job.resources[usize::from(index)].place)
            }
            Role::Own | Role::Handles => "shared memory".into(),
        };
        if direction == Direction::Load {
            return self.log(by, format!("{VOLATILE} load from {place}").into(), [].into(), Vec::new());
        }
        let value = Argument { name: "value".into(), number: piece.number, lanes: 0..1 };
        // Modules lay out their variables differently.
        let cell = if piece.number == Number::Address { Cell::UNDEFINED } else { cell };
        self.log(by, format!("{VOLATILE} store to {place}").into(), [value].into(), vec![cell])
    }

    pub fn copy_bytes(&mut self, by: &mut Invocation, [to, from, size]: [Cell; 3], step: usize) -> Result<()> {
        self.spend(size.bits)?;
        let byte = Piece::new(0, Number::Unsigned(8));
        for offset in 0..size.bits {
            let cell = self.load_scalar(by, from.beyond(offset), byte, step)?;
            self.store_scalar(by, to.beyond(offset).with(size.state), byte, cell, step)?;
        }
        Ok(())
    }

    pub fn update(&mut self, atomic: &Atomic, by: &mut Invocation, step: usize) -> Result<()> {
        let pointer = by.registers[atomic.pointer as usize];
        let old = self.load_scalar(by, pointer, atomic.piece, step)?;
        let register = |index: u32| by.registers[index as usize];
        let value = atomic.value.map_or(Cell::new(1), register);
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
        self.store_scalar(by, pointer, atomic.piece, new, step)?;
        by.registers[atomic.to as usize] = if by.helper { Cell::UNDEFINED } else { old };
        Ok(())
    }
}
