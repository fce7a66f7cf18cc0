//! One run of the optimizer over one module.

use super::{Budget, Dirty, Editor};
use crate::Options;
use crate::analysis::facts::Facts;
use crate::analysis::globals::escaping_variables;
use crate::error::Outcome;
use rustc_hash::FxHashSet;
use spirel_ir::{Builder, Context, Id, Table};
use std::collections::BTreeSet;

/// Hears of each engine that has run.
pub(crate) trait Watcher {
    /// `function` is the one that the engine ran on, if it was only one.
    fn after_engine(&self, ctx: &Context, shared: &Shared, engine: &'static str, function: Option<Id>);
}

impl Watcher for () {
    fn after_engine(&self, _: &Context, _: &Shared, _: &'static str, _: Option<Id>) {}
}

/// What work on one function leaves for work on the next.
#[derive(Clone, Default)]
pub(crate) struct Shared {
    /// The functions that were edited since they were last finished.
    pub(super) unfinished: BTreeSet<Id>,
    /// A function that was last seen to write a buffer, or [`Id::NONE`] once none was found to.
    pub buffer_writer: Option<Id>,
    escaping: Option<FxHashSet<Id>>,
}

impl Shared {
    /// [`escaping_variables`], which no pass over code adds to.
    pub fn escaping(&mut self, ctx: &Context) -> &FxHashSet<Id> {
        self.escaping.get_or_insert_with(|| escaping_variables(ctx))
    }
}

pub(crate) struct Session<'a> {
    pub ctx: &'a mut Context,
    pub options: &'a Options,
    pub facts: Facts,
    pub numbers: Table<u32>,
    pub copies: Table<Id>,
    pub budget: Budget,
    pub shared: Shared,
    pub watcher: &'a dyn Watcher,
    /// What `--loop-peeling-threshold` has set.
    pub peeling_threshold: usize,
}

impl<'a> Session<'a> {
    pub fn new(ctx: &'a mut Context, options: &'a Options) -> Session<'a> {
        let (facts, budget) = (Facts::new(ctx, options), Budget::new(ctx));
        let (numbers, copies, shared) = Default::default();
        Session { ctx, options, facts, numbers, copies, budget, shared, watcher: &(), peeling_threshold: 1000 }
    }

    /// Forgets what was known of the module's declarations.
    pub fn read_declarations_again(&mut self) {
        self.facts = Facts::new(self.ctx, self.options);
        (self.shared.buffer_writer, self.shared.escaping) = (None, None);
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> Vec<Id> {
        let mut functions = self.ctx.functions();
        functions.retain(|&function| !self.ctx.blocks(function).is_empty());
        functions
    }

    /// Opens a function that has a body.
    pub fn edit<T>(&mut self, function: Id, edit: impl FnOnce(&mut Editor) -> T) -> T {
        let Session { ctx, options, facts, numbers, copies, budget, shared, watcher, .. } = self;
        let (facts, watcher, flow, dirty) = (*facts, *watcher, None, Dirty::default());
        Editor { ctx, function, facts, options, numbers, copies, budget, shared, watcher, flow, dirty }.run_edit(edit)
    }

    /// Opens every function that has a body, in turn.
    pub fn edit_each(&mut self, mut edit: impl FnMut(&mut Editor)) {
        self.definitions().into_iter().for_each(|function| self.edit(function, &mut edit));
    }

    /// [`Context::rebuild_function`] on every function. Control flow must stay as it is.
    pub fn rebuild(&mut self, mut visit: impl FnMut(&mut Builder, Id)) {
        self.edit_each(|e| e.ctx.rebuild_function(e.function, &mut visit));
    }

    /// [`Session::rebuild`] up to the first failure.
    pub fn try_rebuild(&mut self, mut visit: impl FnMut(&mut Builder, Id) -> Outcome) -> Outcome {
        let mut outcome = Ok(());
        self.rebuild(|b, inst| {
            if outcome.is_ok() {
                outcome = visit(b, inst);
            }
        });
        outcome
    }

    /// Finishes every function that was edited.
    pub fn finish_functions(&mut self) {
        for function in std::mem::take(&mut self.shared.unfinished) {
            if !self.ctx.is_removed(function) && !self.ctx.blocks(function).is_empty() {
                self.edit(function, |e| e.finish());
            }
        }
    }
}
