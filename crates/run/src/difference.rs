//! Finds the values in which two runs differ, and sets aside those that the first module does not fix.

use crate::hazard::Hazard;
use crate::interpreter::floats::Rounding;
use crate::interpreter::registers::Cell;
use crate::random::mix;
use crate::search::Trace;
use crate::{Field, Number, Outcome, Output, Place, State};
use spirel_eval::Scalar;

/// How many times the spread of the shaken runs a float may be off by.
const SPREAD_FACTOR: f64 = 4.0;
const COUNT: Number = Number::Unsigned(64);

/// A scalar that a run leaves behind.
enum Spot {
    /// Indices into the first run's outputs, the output's fields, and the field's scalars.
    Output {
        index: usize,
        element: Option<(usize, usize)>,
        offset: usize,
    },
    /// Which events an invocation had.
    Sequence(u64),
    Rereads(u64),
    Argument {
        invocation: u64,
        event: usize,
        name: String,
        lane: usize,
    },
    /// 1 if the run had this undefined behaviour.
    Behaviour(Hazard),
}

/// A scalar that differs.
pub(crate) struct Suspect {
    spot: Spot,
    number: Number,
    first: u64,
    /// `None` where it is undefined.
    second: Option<u64>,
    /// Where the values agree: the state that only the second has, and may not.
    gained: Option<State>,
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
    /// Whether the first module went astray, so that even its defined values are suspect.
    derailed: bool,
    /// Values that differ, but by no more than the first module allows.
    pub unstable: usize,
    /// Where undefined values may come from.
    pub clue: Option<String>,
    /// About how many different values were compared, up to a few thousand.
    pub distinct: usize,
    pub trace: Trace,
}

impl Findings {
    /// Those of a job whose results were not compared.
    pub fn only(trace: Trace) -> Findings {
        Findings { trace, ..Findings::default() }
    }

    /// Whether the job says something about the modules. It does not if undefined values that differ outweigh the rest.
    pub fn is_telling(&self) -> bool {
        self.compared > 0 && (!self.undefined_differ || !self.derailed && self.compared >= self.undefined)
    }
}

/// Whether a run fixes a scalar. After undefined behaviour, not even an unwritten one is certain.
fn is_firm(run: &Outcome, state: State) -> bool {
    !state.has(State::UNKNOWN) && (state.has(State::WRITTEN) || run.undefined_behaviour.is_none())
}

/// The relative and absolute error that any loose float may have. A driver's functions are less
/// precise than the folder's.
fn tolerance(width: u8, on_driver: bool) -> (f64, f64) {
    match (width, on_driver) {
        (..16, _) => (0.0, 0.0),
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

/// How the values of two runs are compared.
struct Judge<'a> {
    findings: Findings,
    reference: Option<&'a Outcome>,
    rounding: Rounding,
    /// The states that the second run's values may not gain.
    kept: State,
    /// The states that leave the second run without a value.
    void: State,
    /// A bit for the hash of each value compared.
    seen: [u64; 64],
}

impl Judge<'_> {
    /// `first` has the state that the reference gives it. `counts` is false for the bytes between fields.
    fn examine(
        &mut self,
        spot: impl FnOnce() -> Spot,
        number: Number,
        first: Cell,
        second: Option<Cell>,
        counts: bool,
    ) {
        let (findings, state) = (&mut self.findings, first.state);
        let written = usize::from(state.has(State::WRITTEN) && counts);
        if self.reference.is_some_and(|reference| !is_firm(reference, state)) {
            findings.undefined += written;
            findings.undefined_differ |=
                first.bits != second.map_or(0, |it| it.bits) && (written > 0 || !state.has(State::UNDEFINED));
            return;
        }
        findings.compared += written;
        if written > 0 {
            let hash = mix(0, first.bits);
            self.seen[hash as usize % self.seen.len()] |= 1 << (hash >> 58);
        }
        let (ty, second) = (number.scalar(), second.filter(|cell| !cell.state.has(self.void)));
        let loose = state.has(State::LOOSE) && self.rounding != Rounding::Fixed;
        let agreeing = second.filter(|it| agree(ty, first.bits, it.bits, loose, self.rounding == Rounding::Coarse));
        let kept = if ty.is_float() { self.kept } else { self.kept.without(State::LOOSE) };
        let gained = agreeing.map(|cell| cell.state.without(state).only(kept));
        if gained != Some(State::default()) {
            let (first, second) = (first.bits, second.map(|cell| cell.bits));
            findings.suspects.push(Suspect { spot: spot(), number, first, second, gained, spreads: [0.0; 2] });
        }
    }

    fn outputs(&mut self, first: &Outcome, second: &Outcome) {
        let rounding = self.rounding;
        for (index, a) in first.outputs.iter().enumerate() {
            let (b, known) =
                (second.counterpart_near(index, a), self.reference.and_then(|it| it.counterpart_near(index, a)));
            let same_bytes = b.is_some_and(|b| a.data.bytes == b.data.bytes);
            let untouched =
                |output: Option<&Output>| output.is_some_and(|it| it.states.iter().fold(0, |all, it| all | it) == 0);
            if same_bytes && untouched(known) && untouched(b) || b.is_none() && second.only_resources {
                continue;
            }
            self.rounding = if a.invariant { Rounding::Fixed } else { rounding };
            let mut examine = |number: Number, offset: usize, element: Option<(usize, usize)>| {
                let state = known.map_or(State::LOOSE | State::WRITTEN, |known| known.state(number, offset));
                let own = Cell { bits: a.data.get(number, offset), state };
                // A stage output that is not written is not a value, and the second module need not have it.
                let unset = a.resource.is_none() && b.is_none() && !state.has(State::WRITTEN);
                let other = if unset { Some(own) } else { b.and_then(|b| b.cell(number, offset)) };
                self.examine(|| Spot::Output { index, element, offset }, number, own, other, element.is_some());
            };
            for (which, field) in a.data.fields.iter().enumerate() {
                let offsets = field.offsets().enumerate();
                offsets.for_each(|(ordinal, offset)| examine(field.number, offset, Some((which, ordinal))));
            }
            if !same_bytes && a.resource.is_some() {
                uncovered(&a.data.fields, a.data.bytes.len())
                    .for_each(|offset| examine(Number::Unsigned(8), offset, None));
            }
        }
        self.rounding = rounding;
    }

    fn events(&mut self, first: &Outcome, second: &Outcome) {
        let added = second.logs.iter().filter(|log| first.log(log.invocation).is_none());
        for invocation in first.logs.iter().chain(added).map(|log| log.invocation) {
            let read = |spot: Spot| [first, second].map(|run| spot.read(COUNT, first, run).unwrap_or_default());
            let ([own, other], [reads, rereads]) = (read(Spot::Sequence(invocation)), read(Spot::Rereads(invocation)));
            self.examine(|| Spot::Sequence(invocation), COUNT, own, Some(other), true);
            if rereads.bits < reads.bits {
                self.examine(|| Spot::Rereads(invocation), COUNT, reads, Some(rereads), false);
            }
            let Some((a, b)) = first.log(invocation).zip(second.log(invocation)).filter(|_| own.bits == other.bits)
            else {
                continue;
            };
            for (event, (a, b)) in a.events.iter().zip(&b.events).enumerate() {
                let mut alike = b.lanes();
                // What a vertex or a payload lacks is no result.
                for (argument, lane, cell) in a.lanes() {
                    let next = alike.next().filter(|(it, own, _)| *own == lane && it.name == argument.name);
                    if !cell.state.has(State::UNDEFINED) {
                        let spot = || Spot::Argument { invocation, event, name: argument.name.clone(), lane };
                        let other = next.map(|(.., cell)| cell).or_else(|| b.value(&argument.name, lane));
                        self.examine(spot, argument.number, cell, other, true);
                    }
                }
            }
        }
    }
}

/// Compares two runs of one job. `reference` is the interpreter's run of the first module, which knows
/// what is defined; it is `first` itself unless a driver made that.
pub(crate) fn find(first: &Outcome, second: &Outcome, reference: Option<&Outcome>, rounding: Rounding) -> Findings {
    let is_interpreted = first.coverage.total > 0 && second.coverage.total > 0;
    let kept = if first.is_strict { State::RELAXED | State::LOOSE } else { State::RELAXED };
    let derailed = reference.is_some_and(|run| run.undefined_behaviour.is_some());
    // Where the first module's behaviour is undefined already, the second's may be so in other ways and places.
    let is_lenient = first.hazards.iter().any(|(hazard, _)| hazard.spreads());
    let void = if is_lenient { State::UNKNOWN } else { State::UNDEFINED };
    let findings = Findings { derailed, ..Findings::default() };
    let mut judge = Judge { findings, reference, rounding, kept, void, seen: [0; 64] };
    if is_interpreted {
        judge.findings.suspects.extend(added_hazards(first, second));
    }
    judge.outputs(first, second);
    if is_interpreted {
        judge.events(first, second);
    }
    if is_lenient {
        judge.findings.suspects.retain(|it| it.second.is_some() && !matches!(it.spot, Spot::Behaviour(_)));
    }
    Findings { distinct: judge.seen.iter().map(|bits| bits.count_ones() as usize).sum(), ..judge.findings }
}

/// The kinds of undefined behaviour that only the second run has. None counts once the first has gone astray.
pub(crate) fn added_hazards(first: &Outcome, second: &Outcome) -> impl Iterator<Item = Suspect> {
    let is_added = |hazard: &Hazard| first.undefined_behaviour.is_none() && first.site_of(*hazard).is_none();
    second.hazards.iter().map(|(hazard, _)| *hazard).filter(is_added).map(|hazard| Suspect {
        spot: Spot::Behaviour(hazard),
        number: COUNT,
        first: 0,
        second: Some(1),
        gained: None,
        spreads: [0.0; 2],
    })
}

/// The bytes between fields, which another view of the same buffer can reach.
fn uncovered(fields: &[Field], size: usize) -> impl Iterator<Item = usize> {
    let mut covered = vec![false; size];
    for field in fields {
        field.offsets().for_each(|offset| covered[offset..offset + field.number.size()].fill(true));
    }
    (0..size).filter(move |&offset| !covered[offset])
}

impl Spot {
    /// What `run` has here. `first` is the run that the spot was found in.
    fn read(&self, number: Number, first: &Outcome, run: &Outcome) -> Option<Cell> {
        match *self {
            Spot::Output { index, offset, .. } => {
                run.counterpart_near(index, &first.outputs[index])?.cell(number, offset)
            }
            Spot::Sequence(invocation) => Some(run.log(invocation).map_or(Cell::new(0), |log| log.sequence)),
            Spot::Rereads(invocation) => Some(Cell::new(run.log(invocation).map_or(0, |log| log.rereads))),
            Spot::Argument { invocation, event, ref name, lane } => {
                Some(run.log(invocation)?.events.get(event)?.value(name, lane)?)
            }
            Spot::Behaviour(hazard) => Some(Cell::new(run.site_of(hazard).is_some().into())),
        }
    }
}

impl Suspect {
    /// What differs, and what each run has there.
    pub fn describe(&self, [first, second]: [&Outcome; 2]) -> (String, [String; 2]) {
        let text = |bits: Option<u64>| bits.map_or("undefined".into(), |bits| self.number.format(bits));
        let values = match self.gained {
            Some(state) if state.has(State::RELAXED) => ["precise".into(), "computed with RelaxedPrecision".into()],
            Some(_) => ["exact".into(), "open to rounding".into()],
            None => [text(Some(self.first)), text(self.second)],
        };
        let events = |run: &'_ Outcome, invocation| -> Vec<String> {
            run.log(invocation).iter().flat_map(|log| &log.events).map(|event| event.name.to_string()).collect()
        };
        match self.spot {
            Spot::Output { index, element, offset } => {
                (describe_scalar(&first.outputs[index], element, offset), values)
            }
            Spot::Sequence(invocation) => {
                let names = [first, second].map(|run| events(run, invocation));
                let at = names[0].iter().zip(&names[1]).take_while(|(a, b)| a == b).count();
                let is_kept = first.log(invocation).is_none_or(|log| at < log.events.len() || log.count == at as u64);
                let name = |names: Vec<String>| names.get(at).cloned().unwrap_or("missing".into());
                match is_kept {
                    true => (format!("event {at} of invocation {invocation}"), names.map(name)),
                    false => (format!("the hash of the events of invocation {invocation}"), values),
                }
            }
            Spot::Rereads(invocation) => {
                (format!("the number of volatile accesses of invocation {invocation} to its own memory"), values)
            }
            Spot::Argument { invocation, event, ref name, lane } => {
                let kind = &events(first, invocation)[event];
                (format!("`{name}`[{lane}] in event {event} of invocation {invocation} ({kind})"), values)
            }
            Spot::Behaviour(hazard) => {
                let site = second.site_of(hazard).unwrap_or_default();
                ("the behaviour".into(), ["defined".into(), format!("undefined ({hazard}, {site})")])
            }
        }
    }

    /// Whether a run of one module (0 or 1) that is as right as its `plain` one accounts for the difference.
    pub fn is_explained_by(&mut self, side: usize, first: &Outcome, plain: &Outcome, shaken: &Outcome) -> bool {
        let [before, after] = [plain, shaken].map(|run| self.spot.read(self.number, first, run));
        // An event can be missing where shaking takes the invocation another way.
        let (Some(before), Some(after)) = (before, after) else { return side == 0 && before.is_some() };
        if let Some(gained) = self.gained {
            return after.state.has(gained) == (side == 0);
        }
        let (ty, state, before, after) = (self.number.scalar(), after.state, before.bits, after.bits);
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

fn describe_scalar(output: &Output, element: Option<(usize, usize)>, offset: usize) -> String {
    let path = match element {
        Some((field, ordinal)) => output.data.fields[field].element_name(ordinal, 0),
        None => format!("byte {offset}"),
    };
    let dot = if output.name.is_empty() || path.is_empty() || path.starts_with('[') { "" } else { "." };
    match output.place {
        Place::Coverage => format!("`{}{path}`", output.name),
        ref place => format!("`{}{dot}{path}` ({place})", output.name),
    }
}
