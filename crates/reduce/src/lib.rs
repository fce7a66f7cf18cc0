//! Cuts a module down while a test stays interested in it.
//!
//! Each kind of cut lists its targets and can make any set of those cuts at once. The reducer tries
//! all of them, then each half, and so on. A cut may break the module: the validator sees every
//! candidate before the test does, which costs far less than running the test.

mod code;
mod cuts;
mod declarations;
mod flow;

use cuts::{CUTS, Cut};
use spirel_binary::Module;
use spirel_grammar::Op;
use spirel_ir::{Context, Id, LoadError};
use spirel_val::Report;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use thiserror::Error;

/// Why a module cannot be reduced.
#[derive(Debug, Error)]
pub enum Error {
    /// The input is not valid.
    #[error("the module is not valid\n{0}")]
    InvalidInput(Report),
    /// The test rejects the input.
    #[error("the test does not find the module interesting, so there is nothing to reduce")]
    NotInteresting,
    /// [`Options::function`] names something else.
    #[error("%{0} is no function with a body")]
    NoSuchFunction(u32),
    /// The input's structure is broken.
    #[error(transparent)]
    Load(#[from] LoadError),
}

/// How to reduce.
#[derive(Clone, Debug)]
pub struct Options {
    /// The most candidates to give the test, after the input itself.
    pub step_limit: usize,
    /// The result id of the only function to change. Constants may still be added.
    pub function: Option<u32>,
    /// What every candidate must be valid under.
    pub rules: spirel_val::Options,
}

impl Default for Options {
    fn default() -> Options {
        Options { step_limit: 2500, function: None, rules: Default::default() }
    }
}

/// The smallest interesting module that was found.
#[derive(Clone, Debug)]
pub struct Reduced {
    /// The module. What is left keeps its ids.
    pub words: Vec<u32>,
    /// How many candidates the test saw.
    pub steps: usize,
    /// Whether no cut is left to try, as opposed to the step limit being reached.
    pub is_complete: bool,
}

/// Every accepted cut lowers this, so reduction ends. Code counts first, because cutting it can add constants.
fn size(module: &Module) -> (usize, usize) {
    (module.insts().skip_while(|inst| inst.op() != Op::Function).count(), module.words().len())
}

struct Reducer<'a, E> {
    options: &'a Options,
    is_interesting: &'a mut dyn FnMut(&[u32]) -> Result<bool, E>,
    ctx: Context,
    best: Reduced,
    size: (usize, usize),
    hasher: RandomState,
    seen: HashSet<u64>,
}

/// Reduces a valid module. `is_interesting` sees only valid modules, and none twice.
pub fn reduce<E: From<Error>>(
    module: &Module,
    options: &Options,
    mut is_interesting: impl FnMut(&[u32]) -> Result<bool, E>,
) -> Result<Reduced, E> {
    spirel_val::validate(module, &options.rules).map_err(Error::InvalidInput)?;
    let ctx = Context::load(module).map_err(Error::Load)?;
    if let Some(wanted) = options.function.filter(|_| functions(&ctx, options).is_empty()) {
        return Err(Error::NoSuchFunction(wanted).into());
    }
    if !is_interesting(module.words())? {
        return Err(Error::NotInteresting.into());
    }
    let best = Reduced { words: module.words().to_vec(), steps: 0, is_complete: true };
    let (hasher, seen) = Default::default();
    let mut reducer =
        Reducer { options, is_interesting: &mut is_interesting, ctx, best, size: size(module), hasher, seen };
    loop {
        let before = reducer.size;
        for cut in CUTS.iter().filter(|cut| cut.is_local || options.function.is_none()) {
            reducer.bisect(cut)?;
        }
        if reducer.size == before || !reducer.best.is_complete {
            return Ok(reducer.best);
        }
    }
}

/// The functions whose bodies may change.
fn functions(ctx: &Context, options: &Options) -> Vec<Id> {
    let is_wanted =
        |&id: &Id| !ctx.blocks(id).is_empty() && options.function.is_none_or(|only| ctx.result_id(id) == only);
    ctx.functions().into_iter().filter(is_wanted).collect()
}

impl<E> Reducer<'_, E> {
    fn bisect(&mut self, cut: &Cut) -> Result<(), E> {
        let targets = (cut.targets)(&self.ctx, &functions(&self.ctx, self.options));
        let mut pending = vec![&targets[..]];
        while let Some(part) = pending.pop().filter(|_| self.best.is_complete) {
            if !part.is_empty() && !self.attempt(cut, part)? && part.len() > 1 {
                // The later half goes first, because it may be all that uses the earlier.
                pending.extend(<[_; 2]>::from(part.split_at(part.len() / 2)));
            }
        }
        Ok(())
    }

    /// Returns whether these targets are done with: they were cut, or cutting them changes nothing.
    fn attempt(&mut self, cut: &Cut, targets: &[cuts::Target]) -> Result<bool, E> {
        let mut ctx = self.ctx.clone();
        (cut.make)(&mut ctx, targets);
        ctx.settle();
        let Ok(words) = ctx.emit() else { return Ok(false) };
        if words == self.best.words {
            return Ok(true);
        }
        let Ok(module) = Module::parse(&words[..]) else { return Ok(false) };
        let size = size(&module);
        if size >= self.size
            || !self.seen.insert(self.hasher.hash_one(&words))
            || spirel_val::validate(&module, &self.options.rules).is_err()
        {
            return Ok(false);
        }
        if self.best.steps == self.options.step_limit {
            self.best.is_complete = false;
            return Ok(false);
        }
        self.best.steps += 1;
        let is_kept = (self.is_interesting)(&words)?;
        if is_kept {
            (self.ctx, self.size, self.best.words) = (ctx, size, words);
        }
        Ok(is_kept)
    }
}
