//! Finds the values in which two runs differ, and sets aside those that the first module does not fix.

use crate::interpreter::floats::Rounding;
use crate::{Field, Number, Outcome, Output, State};
use spirel_eval::Scalar;

/// How many times the spread of the shaken runs a float may be off by.
const SPREAD_FACTOR: f64 = 4.0;

/// A scalar that differs.
pub(crate) struct Suspect {
    /// Indices into the first run's outputs, the output's fields, and the field's scalars.
    pub output: usize,
    pub element: Option<(usize, usize)>,
    pub number: Number,
    pub offset: usize,
    pub first: u64,
    /// `None` where it is undefined.
    pub second: Option<u64>,
    /// The furthest that shaking has moved each module's value.
    spreads: [f64; 2],
}

/// What one job showed.
#[derive(Default)]
pub(crate) struct Findings {
    pub suspects: Vec<Suspect>,
    /// Defined values that the first module wrote.
    pub compared: usize,
    /// Undefined values that it wrote.
    pub undefined: usize,
    /// Whether any undefined value differs.
    pub undefined_differ: bool,
    /// Values that differ, but by no more than the first module allows.
    pub unstable: usize,
    /// Where undefined values may come from.
    pub clue: Option<String>,
}

/// Whether a run fixes a scalar. After undefined behaviour, not even an unwritten one is certain.
fn is_firm(run: &Outcome, state: State) -> bool {
    !state.has(State::UNKNOWN) && (state.has(State::WRITTEN) || run.undefined_behaviour.is_none())
}

/// The relative and absolute error that any loose float may have. A driver's functions are less
/// precise than the folder's.
fn tolerance(width: u8, on_driver: bool) -> (f64, f64) {
    match (width, on_driver) {
        (16, false) => (2e-3, 1e-4),
        (16, true) => (2e-2, 1e-2),
        (32, false) => (2e-6, 1e-30),
        (32, true) => (2e-4, 2e-5),
        (_, false) => (1e-14, 1e-300),
        (_, true) => (1e-6, 1e-9),
    }
}

fn agree(ty: Scalar, a: u64, b: u64, loose: bool, on_driver: bool) -> bool {
    let (x, y) = (ty.to_f64(a), ty.to_f64(b));
    let (relative, absolute) = tolerance(ty.width(), on_driver);
    let near = || !x.is_finite() || (x - y).abs() <= relative * x.abs() + absolute;
    a == b || ty.is_float() && (x.is_nan() && y.is_nan() || loose && near())
}

/// Compares two runs of one job. `reference` is the interpreter's run of the first module, which knows
/// what is defined; it is `first` itself unless a driver made that.
pub(crate) fn find(first: &Outcome, second: &Outcome, reference: Option<&Outcome>, rounding: Rounding) -> Findings {
    let mut findings = Findings::default();
    for (index, a) in first.outputs.iter().enumerate() {
        let (b, known) = (second.counterpart(a), reference.and_then(|reference| reference.counterpart(a)));
        let same_bytes = b.is_some_and(|b| a.data.bytes == b.data.bytes);
        let untouched =
            |output: Option<&Output>| output.is_some_and(|it| it.states.iter().fold(0, |all, it| all | it) == 0);
        if same_bytes && untouched(known) && untouched(b) {
            continue;
        }
        let mut examine = |number: Number, offset: usize, element: Option<(usize, usize)>| {
            let state = known.map_or(State::LOOSE | State::WRITTEN, |known| known.state(number, offset));
            let other = b.filter(|b| !b.state(number, offset).has(State::UNDEFINED) && offset < b.data.bytes.len());
            let (x, y) = (a.data.get(number, offset), b.map_or(0, |b| b.data.get(number, offset)));
            let written = usize::from(state.has(State::WRITTEN) && element.is_some());
            if reference.is_some_and(|reference| !is_firm(reference, state)) {
                findings.undefined += written;
                findings.undefined_differ |= x != y && (written > 0 || !state.has(State::UNDEFINED));
                return;
            }
            findings.compared += written;
            // A stage output that is not written is not a value, and the second module need not have it.
            let unset = a.resource.is_none() && b.is_none() && !state.has(State::WRITTEN);
            let loose = state.has(State::LOOSE) && !a.invariant && rounding != Rounding::Fixed;
            if !unset && (other.is_none() || !agree(number.scalar(), x, y, loose, rounding == Rounding::Coarse)) {
                let second = other.map(|_| y);
                findings.suspects.push(Suspect {
                    output: index,
                    element,
                    number,
                    offset,
                    first: x,
                    second,
                    spreads: [0.0; 2],
                });
            }
        };
        for (which, field) in a.data.fields.iter().enumerate() {
            field
                .offsets()
                .enumerate()
                .for_each(|(ordinal, offset)| examine(field.number, offset, Some((which, ordinal))));
        }
        if !same_bytes && a.resource.is_some() {
            uncovered(&a.data.fields, a.data.bytes.len()).for_each(|offset| examine(Number::Unsigned(8), offset, None));
        }
    }
    findings
}

/// The bytes between fields, which another view of the same buffer can reach.
fn uncovered(fields: &[Field], size: usize) -> impl Iterator<Item = usize> {
    let mut covered = vec![false; size];
    for field in fields {
        field.offsets().for_each(|offset| covered[offset..offset + field.number.size()].fill(true));
    }
    (0..size).filter(move |&offset| !covered[offset])
}

impl Suspect {
    /// Whether a run of one module (0 or 1) that is as right as its `plain` one accounts for the difference.
    pub fn is_explained_by(&mut self, side: usize, output: &Output, plain: &Outcome, shaken: &Outcome) -> bool {
        let (Some(before), Some(after)) = (plain.counterpart(output), shaken.counterpart(output)) else { return false };
        let (ty, state) = (self.number.scalar(), after.state(self.number, self.offset));
        let (before, after) = (before.data.get(self.number, self.offset), after.data.get(self.number, self.offset));
        // Only the first module's undefined values are an excuse.
        let shows_nan_bits = state.has(State::NAN_BITS) && !(ty.is_float() && ty.to_f64(after).is_nan());
        if !is_firm(shaken, state) || shows_nan_bits {
            return side == 0;
        }
        let (moved, gap) =
            ((ty.to_f64(after) - ty.to_f64(before)).abs(), self.second.map(|it| ty.to_f64(it) - ty.to_f64(self.first)));
        match gap {
            _ if side == 1 && after == self.first => self.second.is_some(),
            Some(gap) if ty.is_float() && gap.is_finite() && moved.is_finite() => {
                self.spreads[side] = self.spreads[side].max(moved);
                after != before && gap.abs() <= SPREAD_FACTOR * (self.spreads[0] + self.spreads[1])
            }
            Some(_) if ty.is_float() => side == 0 && after != before && !moved.is_finite(),
            Some(_) => side == 0 && after != before,
            None => false,
        }
    }
}
