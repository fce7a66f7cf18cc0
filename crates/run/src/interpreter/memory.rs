//! Bytes, each with a state, in regions with bounds.
//!
//! An address is a region's number above an offset. Null's region is empty.

use super::registers::Cell;
use crate::data::{read_scalar, write_scalar};
use crate::job::MAX_RESOURCES;
use crate::{Number, State};

pub(crate) const REGION_SPAN: u64 = 1 << Number::OFFSET_BITS;
/// Below this are the targets of [`Number::address`]; from it on, the job's resources in order.
pub(crate) const FIRST_RESOURCE_REGION: u64 = 257;
pub(crate) const FIRST_VARIABLE_REGION: u64 = FIRST_RESOURCE_REGION + MAX_RESOURCES as u64;

#[derive(Clone, Copy, Default)]
pub(super) struct Region {
    pub start: usize,
    pub size: u32,
    /// Whether each invocation has its own, with `start` counted from its private area.
    pub private: bool,
    /// Whether, as under Vulkan's robust buffer access, reading beyond it gives zero and writing does nothing.
    pub robust: bool,
    /// Whether a write missed it. A compiler may hand that value to a later read of the same address.
    pub missed: bool,
    pub role: Role,
}

/// What a region holds, as far as that means the same in any module.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Own,
    Handles,
    /// The job's resource of this index.
    Resource(u16),
}

/// Where one lane of a value lies, from the value's address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub offset: u32,
    pub size: u8,
    pub number: Number,
    /// Those of the members that it lies in.
    pub marks: State,
}

impl Piece {
    pub fn new(offset: u64, number: Number) -> Piece {
        let offset = u32::try_from(offset).unwrap_or(u32::MAX);
        Piece { offset, size: number.size() as u8, number, marks: State::default() }
    }
}

/// How an access went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Inside,
    /// Out of bounds, in a robust region.
    Contained,
    Stray,
    /// Inside, but it stored poison where other invocations can read it.
    Poisoned,
}

#[derive(Default)]
pub(super) struct Memory {
    pub bytes: Vec<u8>,
    pub states: Vec<u8>,
    pub regions: Vec<Region>,
}

impl Memory {
    /// A new region holding `bytes`.
    pub fn append(&mut self, bytes: &[u8], robust: bool) -> Region {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.states.resize(self.bytes.len(), 0);
        Region { start, size: bytes.len() as u32, robust, ..Region::default() }
    }

    pub fn append_undefined(&mut self, size: usize) -> Region {
        let start = self.bytes.len();
        self.bytes.resize(start + size, 0);
        self.states.resize(start + size, State::UNDEFINED.0);
        Region { start, size: size as u32, ..Region::default() }
    }

    pub fn forget(&mut self, start: usize, size: usize) {
        self.bytes[start..start + size].fill(0);
        self.states[start..start + size].fill(State::UNDEFINED.0);
    }

    #[inline(always)]
    pub fn region(&self, address: u64) -> Region {
        self.regions.get((address / REGION_SPAN) as usize).copied().unwrap_or_default()
    }

    /// The index of the byte at `address`, and how many bytes its region has from there on.
    #[inline(always)]
    fn locate(&self, address: u64, private: usize) -> (usize, u64) {
        let (region, offset) = (self.region(address), address % REGION_SPAN);
        let start = region.start + if region.private { private } else { 0 };
        (start.wrapping_add(offset as usize), u64::from(region.size).saturating_sub(offset))
    }

    #[inline(always)]
    pub fn load(&self, pointer: Cell, private: usize, pieces: &[Piece], out: &mut [Cell]) -> Access {
        let (start, room) = self.locate(pointer.bits, private);
        let mut access = Access::Inside;
        for (piece, cell) in pieces.iter().zip(out) {
            *cell = if u64::from(piece.offset) + u64::from(piece.size) <= room {
                let at = start + piece.offset as usize..start + piece.offset as usize + usize::from(piece.size);
                let state = State::of_bytes(&self.states[at.clone()]).0 & !State::WRITTEN.0;
                Cell { bits: read_scalar(&self.bytes[at]), state: State(state) }
            } else {
                let region = self.region(pointer.bits);
                access = if region.robust { Access::Contained } else { Access::Stray };
                if region.robust && !region.missed { Cell::new(0) } else { Cell::UNDEFINED }
            }
            .with((pointer.state | piece.marks).without(State::VOLATILE));
        }
        access
    }

    /// One scalar, with [`State::WRITTEN`] if it has been.
    pub fn peek(&self, address: u64, private: usize, piece: Piece) -> Cell {
        let mut cell = [Cell::UNDEFINED];
        let inside = self.load(Cell::new(address), private, &[piece], &mut cell) == Access::Inside;
        let first_byte = || State(self.states[self.locate(address, private).0 + piece.offset as usize]);
        if inside { cell[0].with(first_byte()) } else { Cell::UNDEFINED }
    }

    /// Sets a scalar, which does not count as writing it.
    pub fn poke(&mut self, address: u64, private: usize, piece: Piece, cell: Cell) {
        if self.store(address, private, &[piece], &[cell], State::default()) == Access::Inside {
            let start = self.locate(address, private).0 + piece.offset as usize;
            self.states[start..start + usize::from(piece.size)].fill(cell.state.0);
        }
    }

    /// `extra` is added to the state of every byte written.
    #[inline(always)]
    pub fn store(&mut self, address: u64, private: usize, pieces: &[Piece], cells: &[Cell], extra: State) -> Access {
        let (start, room) = self.locate(address, private);
        let mut access = Access::Inside;
        for (piece, cell) in pieces.iter().zip(cells) {
            if u64::from(piece.offset) + u64::from(piece.size) <= room {
                let at = start + piece.offset as usize..start + piece.offset as usize + usize::from(piece.size);
                let state = cell.state | extra | piece.marks.only(State::RELAXED) | State::WRITTEN;
                if state.has(State::POISON) && access == Access::Inside && !self.region(address).private {
                    access = Access::Poisoned;
                }
                write_scalar(&mut self.states[at.clone()], u64::from(state.0) * 0x0101_0101_0101_0101);
                write_scalar(&mut self.bytes[at], cell.bits);
            } else {
                access = self.miss(address);
            }
        }
        access
    }

    #[cold]
    fn miss(&mut self, address: u64) -> Access {
        let Some(region) = self.regions.get_mut((address / REGION_SPAN) as usize) else { return Access::Stray };
        region.missed = true;
        if region.robust { Access::Contained } else { Access::Stray }
    }
}
