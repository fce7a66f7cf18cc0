//! Tensor layouts and views, which say where a cooperative matrix's elements lie.

use super::decode::Decoder;
use super::decode_pure::require;
use super::pure::Pure;
use super::registers::{Cell, Slot, ZERO};
use crate::error::{Result, unsupported, word};
use spirel_eval::Operation;
use spirel_grammar::{Op, TensorClampMode};

const MAX_RANK: usize = 5;

// The lanes of a layout and of a view. Each of the first five has one for each dimension.
const SIZE: u32 = 0;
const STRIDE: u32 = MAX_RANK as u32;
const BLOCK: u32 = 2 * STRIDE;
const OFFSET: u32 = 3 * STRIDE;
const SPAN: u32 = 4 * STRIDE;
const CLAMP_VALUE: u32 = 5 * STRIDE;
/// A view's first row, rows, first column and columns.
const CLIP: u32 = BLOCK;
pub(crate) const TENSOR_LANES: u32 = CLAMP_VALUE + 1;

/// The registers of a layout and perhaps a view, and what their types say.
pub(super) struct Tensor {
    layout: Slot,
    pub rank: usize,
    clamp: TensorClampMode,
    view: Option<View>,
}

struct View {
    slot: Slot,
    has_sizes: bool,
    permutation: Vec<usize>,
}

/// Where a matrix's element lies.
pub(super) enum Located {
    /// Outside the view.
    Clipped,
    /// Outside the tensor, where loads give these bits and stores do nothing.
    Clamped(u64),
    OutOfBounds,
    At {
        index: u32,
        block: [u32; MAX_RANK],
        within: [u32; MAX_RANK],
    },
}

impl Decoder<'_, '_> {
    /// The constants that the type of a layout or a view has, from its rank on.
    fn tensor_type(&self, value: Slot) -> Result<Vec<u64>> {
        require(value.count == TENSOR_LANES)?;
        let operands = self.d.module.def(self.d.types[value.ty].id).map_or(&[][..], |inst| inst.args());
        let constants: Vec<u64> = operands.iter().map(|&id| self.d.constant(id)).collect::<Result<_>>()?;
        match constants[..] {
            [rank, _, ..] if (1..=MAX_RANK as u64).contains(&rank) => Ok(constants),
            _ => Err(unsupported("a tensor of this rank")),
        }
    }

    pub fn tensor(&self, layout: u32, view: Option<u32>) -> Result<Tensor> {
        let view = view.map(|id| {
            let slot = self.d.registers.slot(id)?;
            let constants = self.tensor_type(slot)?;
            let permutation: Vec<usize> = constants[2..].iter().map(|&axis| axis as usize).collect();
            require(permutation.len() as u64 == constants[0] && permutation.iter().all(|&it| it < permutation.len()))?;
            Ok(View { slot, has_sizes: constants[1] != 0, permutation })
        });
        let layout = self.d.registers.slot(layout)?;
        let constants = self.tensor_type(layout)?;
        Ok(Tensor {
            layout,
            rank: constants[0] as usize,
            clamp: TensorClampMode(constants[1] as u32),
            view: view.transpose()?,
        })
    }

    /// Decodes the current instruction if it makes a layout or a view.
    pub fn tensor_layout(&mut self) -> Result<bool> {
        let (op, args) = (self.current.op(), self.current.args());
        let lanes: &[u32] = match op {
            Op::CreateTensorLayoutNV | Op::CreateTensorViewNV => &[],
            Op::TensorLayoutSetDimensionNV => &[SIZE, SPAN],
            Op::TensorViewSetDimensionNV => &[SIZE],
            Op::TensorLayoutSetStrideNV | Op::TensorViewSetStrideNV => &[STRIDE],
            Op::TensorLayoutSetBlockSizeNV => &[BLOCK],
            Op::TensorLayoutSetClampValueNV => &[CLAMP_VALUE],
            Op::TensorViewSetClipNV => &[CLIP],
            Op::TensorLayoutSliceNV => &[],
            _ => return Ok(false),
        };
        let to = self.result_slot()?;
        let (rank, at, one) = (self.tensor_type(to)?[0] as u32, to.at, self.constant(1)?);
        if args.is_empty() {
            self.clear(to);
            let (first, period, bits) =
                if op == Op::CreateTensorViewNV { (CLIP + 1, 2, u32::MAX) } else { (BLOCK, 1, 1) };
            let lanes = (first..BLOCK + STRIDE).step_by(period);
            lanes.for_each(|lane| self.emit_pure(Pure::Set { to: at + lane, cell: Cell::new(bits.into()) }));
            return Ok(true);
        }
        self.emit_pure(Pure::Copy { to: at, from: self.d.sized(args, 0, to.count)?, count: to.count });
        for &first in lanes {
            require(first + args.len() as u32 - 1 <= TENSOR_LANES)?;
            for index in 1..args.len() {
                self.emit_pure(Pure::Copy {
                    to: at + first + index as u32 - 1,
                    from: self.d.sized(args, index, 1)?,
                    count: 1,
                });
            }
        }
        let core = Operation::Core;
        match op {
            Op::TensorLayoutSliceNV => {
                for axis in 0..rank {
                    let (offset, span) = (word(args, 1 + 2 * axis as usize)?, word(args, 2 + 2 * axis as usize)?);
                    self.on_words(
                        core(Op::IAdd),
                        &[at + OFFSET + axis, self.d.sized(&[offset], 0, 1)?],
                        at + OFFSET + axis,
                    )?;
                    self.emit_pure(Pure::Copy { to: at + SPAN + axis, from: self.d.sized(&[span], 0, 1)?, count: 1 });
                }
            }
            Op::TensorLayoutSetDimensionNV | Op::TensorViewSetDimensionNV => {
                self.emit_pure(Pure::Copy { to: at + STRIDE + rank - 1, from: one, count: 1 });
                for axis in (1..rank).rev() {
                    let (stride, mut size) = (at + STRIDE + axis - 1, at + SIZE + axis);
                    if op == Op::TensorLayoutSetDimensionNV {
                        self.on_words(core(Op::IAdd), &[size, at + BLOCK + axis], stride)?;
                        self.on_words(core(Op::ISub), &[stride, one], stride)?;
                        self.on_words(core(Op::UDiv), &[stride, at + BLOCK + axis], stride)?;
                        size = stride;
                    }
                    self.on_words(core(Op::IMul), &[size, stride + 1], stride)?;
                }
                if op == Op::TensorLayoutSetDimensionNV {
                    self.emit_pure(Pure::Repeat { to: at + OFFSET, from: ZERO, period: 1, count: rank });
                }
            }
            _ => {}
        }
        Ok(true)
    }
}

impl Tensor {
    /// The registers that decide where elements lie.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.view.as_ref().map(|view| view.slot).into_iter().chain([self.layout])
    }

    /// For a matrix that has `columns` columns. Stores treat every mode of clamping alike.
    pub fn locate(&self, registers: &[Cell], [row, column, columns]: [u32; 3], stores: bool) -> Located {
        self.try_locate(registers, [row, column, columns], stores).unwrap_or(Located::OutOfBounds)
    }

    fn try_locate(&self, registers: &[Cell], [row, column, columns]: [u32; 3], stores: bool) -> Option<Located> {
        let layout = |first: u32, axis: usize| registers[(self.layout.at + first) as usize + axis].bits as u32;
        let mut index = row * columns + column;
        if let Some(view) = &self.view {
            let own = |first: u32, axis: usize| registers[(view.slot.at + first) as usize + axis].bits as u32;
            let inside = |at: u32, axis: usize| at.checked_sub(own(CLIP, axis)).filter(|&it| it < own(CLIP, axis + 1));
            let Some((row, column)) = inside(row, 0).zip(inside(column, 2)) else { return Some(Located::Clipped) };
            let size = |axis: usize| if view.has_sizes { own(SIZE, axis) } else { layout(SPAN, axis) };
            let mut rest = row * columns.min(own(CLIP, 3)) + column;
            index = 0;
            for &axis in view.permutation.iter().rev() {
                let packed = || (axis + 1..view.permutation.len()).map(size).fold(1, u32::wrapping_mul);
                let stride = if view.has_sizes { own(STRIDE, axis) } else { packed() };
                index = rest.checked_rem(size(axis))?.wrapping_mul(stride).wrapping_add(index);
                rest /= size(axis);
            }
        }
        let (mut linear, mut block, mut within) = (0u32, [0; MAX_RANK], [0; MAX_RANK]);
        for axis in (0..self.rank).rev() {
            let mut at = i64::from(index.checked_rem(layout(SPAN, axis))?.wrapping_add(layout(OFFSET, axis)) as i32);
            index /= layout(SPAN, axis);
            let size = i64::from(layout(SIZE, axis));
            if !(0..size).contains(&at) {
                at = match self.clamp {
                    TensorClampMode::Undefined => return None,
                    _ if stores => return Some(Located::Clamped(0)),
                    TensorClampMode::Constant => return Some(Located::Clamped(layout(CLAMP_VALUE, 0).into())),
                    TensorClampMode::ClampToEdge => at.min(size - 1).max(0),
                    TensorClampMode::Repeat => at.checked_rem_euclid(size)?,
                    _ => at.checked_rem_euclid(2 * size - 2).map(|it| it.min(2 * size - 2 - it))?,
                };
            }
            (block[axis], within[axis]) =
                ((at as u32).checked_div(layout(BLOCK, axis))?, at as u32 % layout(BLOCK, axis));
            linear = block[axis].wrapping_mul(layout(STRIDE, axis)).wrapping_add(linear);
        }
        Some(Located::At { index: linear, block, within })
    }
}
