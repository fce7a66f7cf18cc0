//! What an invocation does to the world outside it, in order: the vertices that it emits, the rays
//! that it traces, what it calls and reports, and its volatile accesses.

use crate::interpreter::registers::Cell;
use crate::random::mix;
use crate::{Number, State};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// Some lanes of one of an event's arguments.
#[derive(Clone, Debug)]
pub(crate) struct Argument {
    /// The same in any module.
    pub name: String,
    pub number: Number,
    pub lanes: std::ops::Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub name: Arc<str>,
    pub arguments: Arc<[Argument]>,
    /// The arguments' lanes, one after another.
    pub values: Vec<Cell>,
}

/// How the name of a volatile access starts. The rest says what it accesses.
pub(crate) const VOLATILE: &str = "a volatile";

impl Event {
    /// Each value, with its argument and its lane there.
    pub fn lanes(&self) -> impl Iterator<Item = (&Argument, usize, Cell)> {
        let lanes = self.arguments.iter().flat_map(|argument| argument.lanes.clone().map(move |lane| (argument, lane)));
        lanes.zip(&self.values).map(|((argument, lane), &cell)| (argument, lane, cell))
    }

    /// Each argument, with its values.
    pub fn by_argument(&self) -> impl Iterator<Item = (&Argument, &[Cell])> {
        let mut rest = &self.values[..];
        self.arguments.iter().filter_map(move |argument| Some((argument, rest.split_off(..argument.lanes.len())?)))
    }

    pub fn value(&self, name: &str, lane: usize) -> Option<Cell> {
        let (argument, values) = self.by_argument().find(|(it, _)| it.lanes.contains(&lane) && it.name == name)?;
        Some(values[lane - argument.lanes.start])
    }
}

/// The events of one invocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    pub invocation: u64,
    /// The first ones, where a run has too many to keep.
    pub events: Vec<Event>,
    pub count: u64,
    /// How often it has asked the world outside for an answer.
    pub exchanges: u64,
    /// A hash of the names of all.
    pub sequence: Cell,
    /// Volatile accesses to its inputs and its own variables, which no one else sees, so they are only counted.
    pub rereads: u64,
}

impl Log {
    pub fn count_event(&mut self, name: &str) {
        self.count += 1;
        self.sequence = Cell::new(name.bytes().fold(self.sequence.bits, |hash, byte| mix(hash, byte.into())));
        self.sequence.state = State::WRITTEN;
    }

    /// Forgets the volatile accesses to what `first` never accesses so. Any access may be made volatile.
    pub fn drop_added_volatility(&mut self, first: Option<&Log>) {
        let is_whole = |log: &Log| log.events.len() as u64 == log.count;
        if is_whole(self) && first.is_none_or(is_whole) {
            let known: FxHashSet<&str> = first.iter().flat_map(|log| &log.events).map(|it| &*it.name).collect();
            let (mut events, state) = (std::mem::take(&mut self.events), self.sequence.state);
            events.retain(|event| !event.name.starts_with(VOLATILE) || known.contains(&*event.name));
            (self.count, self.sequence) = (0, Cell::new(0));
            events.iter().for_each(|event| self.count_event(&event.name));
            (self.events, self.sequence.state) = (events, state);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.rereads == 0
    }
}
