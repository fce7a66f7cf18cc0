//! How far another compiler's floats may differ, and noise that moves ours as far.

use super::registers::Cell;
use crate::State;
use crate::declarations::Declarations;
use crate::error::{Result, word};
use crate::outline::WHOLE;
use crate::random::Random;
use spirel_eval::Scalar;
use spirel_grammar::{Decoration, ExecutionMode, ExecutionModel, FPFastMathMode};

/// What a module lets a compiler do to a float operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liberty {
    None,
    Rounding,
}

/// What the entry point says about floats.
pub(crate) struct FloatRules {
    is_kernel: bool,
    /// Widths that have a float-control mode.
    controlled: Vec<u32>,
    pub flushed: Vec<u32>,
    /// Widths that round towards zero.
    pub truncated: Vec<u32>,
    /// Widths with a default for `FPFastMathMode`, and its flags.
    defaults: Vec<(u8, u64)>,
}

impl FloatRules {
    pub fn new(d: &Declarations, function: u32, model: ExecutionModel) -> Result<FloatRules> {
        use ExecutionMode as M;
        let widths = |mode| d.modes(function, mode).flatten().copied();
        let controls = [
            M::DenormPreserve,
            M::DenormFlushToZero,
            M::SignedZeroInfNanPreserve,
            M::RoundingModeRTE,
            M::RoundingModeRTZ,
        ];
        let default =
            |mode: &[u32]| Ok((d.types.shape(d.types.of(word(mode, 0)?))?.scalar.width(), d.constant(word(mode, 1)?)?));
        Ok(FloatRules {
            is_kernel: model == ExecutionModel::Kernel,
            controlled: controls.into_iter().flat_map(widths).collect(),
            flushed: widths(M::DenormFlushToZero).collect(),
            truncated: widths(M::RoundingModeRTZ).collect(),
            defaults: d.modes(function, M::FPFastMathDefault).map(default).collect::<Result<_>>()?,
        })
    }

    /// What the instruction `id` grants. Vulkan's defaults count as every flag.
    pub fn flags(&self, d: &Declarations, id: u32, ty: Scalar) -> FPFastMathMode {
        let default = self.defaults.iter().find(|(width, _)| *width == ty.width()).map(|(_, flags)| *flags as u32);
        let all = !self.is_kernel && !self.controlled.contains(&ty.width().into());
        FPFastMathMode(match d.decoration(id, WHOLE, Decoration::FPFastMathMode).or(default) {
            _ if d.has(id, Decoration::NoContraction) => 0,
            Some(flags) if !FPFastMathMode(flags).contains(FPFastMathMode::Fast) => flags,
            None if !all => 0,
            _ => u32::MAX,
        })
    }

    pub fn liberty(&self, d: &Declarations, id: u32, ty: Scalar) -> Liberty {
        if self.flags(d, id, ty).0 == 0 { Liberty::None } else { Liberty::Rounding }
    }
}

/// How much loose floats may move.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Rounding {
    #[default]
    Fixed,
    /// As an optimizer may move them.
    Fine,
    /// As a driver may, whose functions and levels of detail are far less precise.
    Coarse,
}

/// Stands in for everything that another compiler may do differently.
#[derive(Clone, Default)]
pub(crate) struct Noise {
    /// 0 for none. Variant 1 rounds away from zero, 2 towards it, and the rest at random.
    pub variant: u32,
    pub random: Random,
    pub rounding: Rounding,
}

impl Noise {
    /// An error in a level of detail.
    pub fn level_error(&mut self) -> f64 {
        if self.rounding == Rounding::Coarse { self.random.fraction() - 0.5 } else { 0.0 }
    }

    /// Moves a float by a few units in the last place. One that comes from small round numbers was
    /// exact, and stays; an infinity or a NaN may be assumed away, so it becomes undefined.
    #[cold]
    pub fn shake(&mut self, ty: Scalar, cell: Cell, operands: &mut dyn Iterator<Item = f64>) -> Cell {
        let value = ty.to_f64(cell.bits);
        let (unit, most) = if ty.width() == 16 { (4.0, 256.0) } else { (256.0, 32768.0) };
        let (mut finite, mut round) = (true, true);
        for value in operands.chain([value]) {
            finite &= value.is_finite();
            round &= value.abs() <= most && (value * unit) as i64 as f64 == value * unit;
        }
        let dice = self.random.bits();
        let distance =
            if ty.width() == 16 { 1 } else { (1 + dice % 4) << if self.rounding == Rounding::Coarse { 4 } else { 0 } };
        let magnitude = cell.bits & !ty.sign_bit();
        let bits = match self.variant {
            _ if self.rounding == Rounding::Fixed => cell.bits,
            _ if !finite => return cell.with(State::UNDEFINED),
            // One unit of these is a large part of the value.
            _ if ty.width() < 16 => cell.bits,
            _ if magnitude == 0 => cell.bits ^ (dice & ty.sign_bit()),
            _ if round || magnitude <= distance => cell.bits,
            1 => cell.bits + distance,
            2 => cell.bits - distance,
            _ => [cell.bits + distance, cell.bits - distance, cell.bits][(dice >> 8) as usize % 3],
        };
        Cell { bits, state: cell.state }
    }
}
