//! What a run leaves behind.

use crate::data::read_scalar;
use crate::event::Log;
use crate::hazard::Hazard;
use crate::interpreter::registers::Cell;
use crate::{Data, Job, Number, Place, Resource, Result};
use serde::{Deserialize, Serialize};
use spirel_binary::Module;
use std::ops::{BitOr, BitOrAssign};

/// Something that runs jobs.
pub trait Device {
    /// Runs the job's entry point of `module`.
    fn run(&mut self, module: &Module, job: &Job) -> Result<Outcome>;
}

/// What the interpreter knows about a value besides its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State(pub u8);

impl State {
    /// It was computed from an undefined value.
    pub const UNDEFINED: State = State(1);
    /// It was written after a branch on an undefined value, or other undefined behaviour.
    pub const GUESSED: State = State(2);
    /// Either of the two.
    pub const UNKNOWN: State = State(3);
    /// It was computed by float operations that a compiler may round differently.
    pub const LOOSE: State = State(4);
    /// The module wrote it.
    pub const WRITTEN: State = State(8);

    /// It is poison: so undefined that not even an `and` with false helps.
    pub(crate) const POISON: State = State(16);
    /// In a shaken run, it holds bits of a computed NaN, which no specification fixes.
    pub(crate) const NAN_BITS: State = State(32);
    /// In an audit, which is never shaken, it comes from a value that is decorated `NonUniform`.
    pub(crate) const NON_UNIFORM: State = State::NAN_BITS;
    /// In an audit, it is a handle or a pointer whose descriptor was picked by an index that is not constant.
    pub(crate) const INDEXED: State = State::LOOSE;
    /// It has passed through something that is decorated `RelaxedPrecision`.
    pub(crate) const RELAXED: State = State(64);
    /// It is a pointer or an image whose accesses are volatile.
    pub(crate) const VOLATILE: State = State(128);

    /// Only the bits of `mask`.
    #[inline]
    pub(crate) fn only(self, mask: State) -> State {
        State(self.0 & mask.0)
    }

    /// All but the bits of `mask`.
    #[inline]
    pub(crate) fn without(self, mask: State) -> State {
        State(self.0 & !mask.0)
    }

    /// Whether any bit of `other` is set.
    #[inline]
    pub fn has(self, other: State) -> bool {
        self.0 & other.0 != 0
    }

    /// The union of the states of a scalar's bytes.
    #[inline(always)]
    pub(crate) fn of_bytes(states: &[u8]) -> State {
        let all = read_scalar(states);
        let half = all | all >> 32;
        let quarter = half | half >> 16;
        State((quarter | quarter >> 8) as u8)
    }
}

impl BitOr for State {
    type Output = State;

    #[inline]
    fn bitor(self, other: State) -> State {
        State(self.0 | other.0)
    }
}

impl BitOrAssign for State {
    #[inline]
    fn bitor_assign(&mut self, other: State) {
        self.0 |= other.0;
    }
}

/// A writable resource after a run, or a stage output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// Its name in the job or the module.
    pub name: String,
    /// Where it is.
    pub place: Place,
    /// Its index among the job's resources, unless it is a stage output.
    pub resource: Option<usize>,
    /// Whether it is decorated `Invariant`.
    pub invariant: bool,
    /// Its contents.
    pub data: Data,
    /// The [`State`] of each byte. A driver leaves this empty.
    #[serde(skip)]
    pub states: Vec<u8>,
}

impl Output {
    /// The output for the job's resource of this index, holding `bytes`.
    pub fn of_resource(index: usize, resource: &Resource, bytes: Vec<u8>) -> Output {
        let Resource { name, place, data, .. } = resource;
        let data = Data { fields: data.fields.clone(), bytes };
        Output {
            name: name.clone(),
            place: place.clone(),
            resource: Some(index),
            invariant: false,
            data,
            states: vec![],
        }
    }

    /// What is known about the scalar at `offset`.
    #[inline]
    pub fn state(&self, number: Number, offset: usize) -> State {
        self.states.get(offset..offset + number.size()).map_or(State::default(), State::of_bytes)
    }

    pub(crate) fn cell(&self, number: Number, offset: usize) -> Option<Cell> {
        (offset < self.data.bytes.len())
            .then(|| Cell { bits: self.data.get(number, offset), state: self.state(number, offset) })
    }
}

/// How much of an entry point's code ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    /// Instructions in blocks that were entered.
    pub reached: usize,
    /// Instructions in the entry point and all that it calls.
    pub total: usize,
}

impl Coverage {
    /// The share reached, rounded down.
    pub fn percent(self) -> usize {
        (100 * self.reached).checked_div(self.total).unwrap_or(100)
    }
}

/// The result of one run. A driver fills in only the outputs and the subgroup size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Writable resources in the job's order, then stage outputs.
    pub outputs: Vec<Output>,
    /// The subgroup size that the device used.
    pub subgroup_size: u32,
    /// Scalar instructions executed: one for each lane of each instruction.
    pub steps: u64,
    /// The number of accesses that were out of bounds.
    pub out_of_bounds: u64,
    /// The instruction that made the first of them.
    pub first_out_of_bounds: Option<String>,
    /// The first instruction whose result is undefined for its operands, such as a division by zero.
    pub first_undefined_result: Option<String>,
    /// The first undefined behaviour that makes results unreliable, such as a branch on an undefined value, and its instruction.
    pub undefined_behaviour: Option<String>,
    /// Whether the device could not take the stage's own outputs, so that only resources are here.
    pub only_resources: bool,
    /// Each kind of undefined behaviour that there was, with the instruction that had it first.
    #[serde(skip)]
    pub(crate) hazards: Vec<(Hazard, String)>,
    /// Those of the invocations that had events, in their order.
    #[serde(skip)]
    pub(crate) logs: Vec<Log>,
    /// Whether the code has arithmetic whose rounding is fixed.
    #[serde(skip)]
    pub(crate) is_strict: bool,
    /// How much of the code ran.
    #[serde(skip)]
    pub coverage: Coverage,
    /// How often an invocation waited for others.
    #[serde(skip)]
    pub(crate) waits: u64,
    /// For each block, whether it was entered.
    #[serde(skip)]
    pub(crate) reached: Vec<bool>,
}

impl Outcome {
    /// What is known about where undefined values come from.
    pub(crate) fn undefined_clue(&self) -> Option<String> {
        let result = self.first_undefined_result.as_ref().map(|first| format!("the first undefined result is {first}"));
        let access =
            self.first_out_of_bounds.as_ref().map(|first| format!("the first access out of bounds is {first}"));
        result.or_else(|| self.undefined_behaviour.as_ref().map(|cause| format!("there is {cause}"))).or(access)
    }

    pub(crate) fn log(&self, invocation: u64) -> Option<&Log> {
        self.logs.binary_search_by_key(&invocation, |log| log.invocation).ok().map(|index| &self.logs[index])
    }

    /// Without the events that a second module may add to those of the `first`.
    pub(crate) fn relative_to(mut self, first: &Outcome) -> Outcome {
        self.logs.iter_mut().for_each(|log| log.drop_added_volatility(first.log(log.invocation)));
        self
    }

    /// The hazards that are undefined behaviour even under robust buffer access.
    pub(crate) fn misbehaviour(&self) -> impl Iterator<Item = &(Hazard, String)> {
        self.hazards.iter().filter(|(hazard, _)| !matches!(hazard, Hazard::BeyondBuffer(_)))
    }

    /// The instruction that first had a kind of undefined behaviour.
    pub(crate) fn site_of(&self, hazard: Hazard) -> Option<&str> {
        self.hazards.iter().find(|(own, _)| *own == hazard).map(|(_, site)| site.as_str())
    }

    /// What a driver knows.
    pub fn new(outputs: Vec<Output>, subgroup_size: u32) -> Outcome {
        Outcome { outputs, subgroup_size, ..Outcome::default() }
    }

    /// The output that corresponds to one of another run of the same job.
    pub fn counterpart(&self, other: &Output) -> Option<&Output> {
        self.counterpart_near(0, other)
    }

    /// Runs mostly list their outputs alike, so the search starts at the other's `index`.
    pub(crate) fn counterpart_near(&self, index: usize, other: &Output) -> Option<&Output> {
        let (before, after) = self.outputs.split_at(index.min(self.outputs.len()));
        after.iter().chain(before.iter().rev()).find(|own| own.resource == other.resource && own.place == other.place)
    }
}
