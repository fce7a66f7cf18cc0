//! Applying a log again, and finding the least of it that matters.

use crate::{Error, Log, Original, Transformation};
use std::collections::hash_map::{Entry, HashMap};
use std::hash::{BuildHasher, RandomState};

/// A variant, and how it was made.
#[derive(Clone, Debug)]
pub struct Fuzzed {
    /// The module.
    pub words: Vec<u32>,
    /// The transformations that were applied.
    pub log: Log,
}

/// Applies those of the transformations that apply. With `validate`, it checks the module after each.
pub fn replay<'t>(
    original: &Original,
    transformations: impl IntoIterator<Item = &'t Transformation>,
    validate: bool,
) -> Result<Fuzzed, Error> {
    let (mut variant, mut log) = (original.variant(), Log::default());
    for step in transformations {
        if step.apply(&mut variant) {
            if validate && let Some(report) = original.fault(&variant.words()?) {
                return Err(Error::InvalidVariant { kind: step.kind(), report });
            }
            log.transformations.push(step.clone());
        }
    }
    Ok(Fuzzed { words: variant.words()?, log })
}

/// Drops transformations while `is_interesting` accepts the variant: whole kinds, the bulkiest first, and
/// then ever shorter runs. It asks at most `step_limit` times after the first, only about valid modules,
/// and never twice about the same one.
pub fn shrink<E: From<Error>>(
    original: &Original,
    log: &Log,
    step_limit: usize,
    validate: bool,
    mut is_interesting: impl FnMut(&[u32]) -> Result<bool, E>,
) -> Result<Fuzzed, E> {
    let best = replay(original, &log.transformations, validate)?;
    if !is_interesting(&best.words)? {
        return Err(Error::NotInteresting.into());
    }
    let hasher = RandomState::new();
    let verdicts = HashMap::from([(hasher.hash_one(&best.words), true)]);
    let is_interesting = &mut is_interesting;
    let mut shrinker = Shrinker { original, validate, is_interesting, steps_left: step_limit, hasher, verdicts, best };
    shrinker.drop_kinds()?;
    shrinker.drop_runs()?;
    Ok(shrinker.best)
}

struct Shrinker<'a, E> {
    original: &'a Original,
    validate: bool,
    is_interesting: &'a mut dyn FnMut(&[u32]) -> Result<bool, E>,
    steps_left: usize,
    hasher: RandomState,
    verdicts: HashMap<u64, bool>,
    best: Fuzzed,
}

impl<E: From<Error>> Shrinker<'_, E> {
    /// Tries the best variant without the transformations that `goes` picks by position or content.
    fn attempt(&mut self, goes: impl Fn(usize, &Transformation) -> bool) -> Result<bool, E> {
        if self.steps_left == 0 {
            return Ok(false);
        }
        let kept = self.best.log.transformations.iter().enumerate().filter(|&(at, step)| !goes(at, step));
        let candidate = replay(self.original, kept.map(|(_, step)| step), self.validate)?;
        let verdict = match self.verdicts.entry(self.hasher.hash_one(&candidate.words)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) if self.original.fault(&candidate.words).is_some() => *unknown.insert(false),
            Entry::Vacant(unknown) => {
                self.steps_left -= 1;
                *unknown.insert((self.is_interesting)(&candidate.words)?)
            }
        };
        if verdict {
            self.best = candidate;
        }
        Ok(verdict)
    }

    fn drop_kinds(&mut self) -> Result<(), E> {
        let mut kinds = Vec::from_iter(self.best.log.kinds());
        kinds.sort_by_cached_key(|&kind| {
            let sizes =
                self.best.log.transformations.iter().filter(|step| step.kind() == kind).map(Transformation::size);
            16 * sizes.clone().sum::<usize>() / sizes.count()
        });
        let mut pending = vec![&kinds[..]];
        while let Some(part) = pending.pop() {
            if !self.attempt(|_, step| part.contains(&step.kind()))? && part.len() > 1 {
                pending.extend(<[_; 2]>::from(part.split_at(part.len() / 2)));
            }
        }
        Ok(())
    }

    fn drop_runs(&mut self) -> Result<(), E> {
        let mut run = self.best.log.transformations.len().div_ceil(2);
        while run > 0 {
            let before = self.best.log.transformations.len();
            // From the end, because later records depend on earlier ones.
            for start in (0..before).step_by(run).rev() {
                self.attempt(|at, _| (start..start + run).contains(&at))?;
            }
            let left = self.best.log.transformations.len();
            run = if run == 1 && left == before { 0 } else { run.min(left).div_ceil(2) };
        }
        Ok(())
    }
}
