//! Finds the engine that first did something wrong, by running the passes again.

use spirel_binary::Module;
use spirel_ir::Context;
use spirel_opt::{Error, Optimizer, Progress, Properties};
use std::ops::Range;

/// The module after a pass, or after an engine within one.
pub(crate) struct State {
    /// How many states came before it.
    pub number: usize,
    pub name: String,
    pub properties: Properties,
    pub module: Module<'static>,
}

impl State {
    pub fn new(number: usize, progress: &Progress) -> Result<State, Error> {
        let name = progress.name();
        let module = parse(&name, progress.module().emit()?)?;
        Ok(State { number, name, properties: progress.step.properties, module })
    }
}

pub(crate) fn parse(pass: &str, words: Vec<u32>) -> Result<Module<'static>, Error> {
    Module::parse(words)
        .map_err(|error| Error::Pass { pass: pass.into(), reason: format!("its output is malformed: {error}") })
}

/// The states that passes take a module through. Passes are deterministic, so none need be kept.
pub(crate) struct Trail<'a> {
    pub passes: &'a Optimizer,
    pub start: Context,
}

impl Trail<'_> {
    /// The states that `is_wanted` picks by number and progress.
    fn states(&self, is_wanted: impl Fn(usize, &Progress) -> bool) -> Result<Vec<State>, Error> {
        let (mut states, mut number) = (Vec::new(), 0);
        self.passes.run_observed(&mut self.start.clone(), |progress| {
            if is_wanted(number, progress) {
                states.push(State::new(number, progress)?);
            }
            number += 1;
            Ok::<(), Error>(())
        })?;
        Ok(states)
    }

    /// The state after each pass.
    pub fn after_passes(&self) -> Result<Vec<State>, Error> {
        self.states(|_, progress| progress.engine.is_none())
    }

    /// A state with a fault that the one before lacks, if any of these has one. It halves the range,
    /// as a large module has far too many states to look at each.
    pub fn first_with<T>(
        &self,
        mut numbers: Range<usize>,
        fault: impl Fn(&Module) -> Option<T>,
    ) -> Result<Option<(State, T)>, Error> {
        let mut earliest = None;
        while !numbers.is_empty() {
            let middle = numbers.start.midpoint(numbers.end);
            let state = self.states(|number, _| number == middle)?.pop();
            match state.and_then(|state| fault(&state.module).map(|found| (state, found))) {
                Some(found) => (numbers.end, earliest) = (middle, Some(found)),
                None => numbers.start = middle + 1,
            }
        }
        Ok(earliest)
    }

    /// The state within the first pass whose output has a fault, at which the fault appears.
    pub fn first_fault<T>(&self, fault: impl Fn(&Module) -> Option<T>) -> Result<Option<(State, T)>, Error> {
        let mut start = 0;
        for state in self.after_passes()? {
            if let Some(found) = fault(&state.module) {
                return Ok(self.first_with(start..state.number, fault)?.or(Some((state, found))));
            }
            start = state.number + 1;
        }
        Ok(None)
    }
}
