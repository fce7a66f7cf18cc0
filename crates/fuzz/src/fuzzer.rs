//! Chooses passes and runs them. A pass proposes a few records of one kind.

use crate::kinds::{Group, Kind};
use crate::picker::{Picker, below, shuffle};
use crate::{Donor, Error, Fuzzed, Log, Original, Transformation, Variant, replay};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::collections::VecDeque;

/// Fuzzing stops once it has used a number of fresh ids in this range, or run this many passes.
const FRESH_IDS: std::ops::Range<usize> = 600..1400;
const MOST_PASSES: usize = 400;
const MOST_PROPOSALS: usize = 10;

/// How the next pass is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Goes round the passes in one shuffled order, with follow-ups that build on what a pass did.
    #[default]
    Looped,
    /// Draws each pass, with follow-ups.
    Random,
    /// Draws each pass.
    Simple,
}

/// What variants are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// Any consumer of SPIR-V.
    #[default]
    SpirV,
    /// A translator to WGSL, which has no pointer copies, unreachable exits or extended arithmetic.
    Wgsl,
}

/// How to fuzz.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Decides everything that is random.
    pub seed: u64,
    /// Uses every pass, instead of a random subset.
    pub all_passes: bool,
    /// Lets variants declare extensions that the original does not, and return handles from functions.
    pub add_features: bool,
    /// How the next pass is chosen.
    pub strategy: Strategy,
    /// What variants are for.
    pub target: Target,
    /// Validates after each pass, and fails on an invalid module instead of leaving out the record at fault.
    pub validate_passes: bool,
}

struct Fuzzer<'a> {
    original: &'a Original,
    donors: &'a [Donor],
    options: &'a Options,
    rng: ChaCha8Rng,
    variant: Variant,
    log: Log,
}

/// Makes a valid variant that computes what the original does.
pub fn fuzz(original: &Original, donors: &[Donor], options: &Options) -> Result<Fuzzed, Error> {
    let rng = ChaCha8Rng::seed_from_u64(options.seed);
    let mut fuzzer = Fuzzer { original, donors, options, rng, variant: original.variant(), log: Log::default() };
    fuzzer.run()?;
    without_faults(original, Fuzzed { words: fuzzer.variant.words()?, log: fuzzer.log })
}

/// Preconditions cannot foresee every extension's rules or the user's limits, so a record that breaks one is left out.
fn without_faults(original: &Original, mut fuzzed: Fuzzed) -> Result<Fuzzed, Error> {
    while !fuzzed.log.transformations.is_empty() && original.fault(&fuzzed.words).is_some() {
        let mut steps = fuzzed.log.transformations;
        let (mut valid, mut invalid) = (0, steps.len());
        while valid + 1 < invalid {
            let middle = valid.midpoint(invalid);
            let is_valid = original.fault(&replay(original, &steps[..middle], false)?.words).is_none();
            *(if is_valid { &mut valid } else { &mut invalid }) = middle;
        }
        steps.remove(valid);
        fuzzed = replay(original, &steps, false)?;
    }
    Ok(fuzzed)
}

impl Fuzzer<'_> {
    fn run(&mut self) -> Result<(), Error> {
        let Options { all_passes, add_features, strategy, target, .. } = *self.options;
        let mut enabled = Kind::ALL.to_vec();
        enabled.retain(|kind| target != Target::Wgsl || kind.suits_wgsl());
        enabled.retain(|kind| add_features || !kind.adds_features());
        enabled.retain(|kind| all_passes || kind.is_essential() || below(&mut self.rng, 3) != 0);
        shuffle(&mut self.rng, &mut enabled);
        let goal = self.variant.next_id as usize + FRESH_IDS.start + below(&mut self.rng, FRESH_IDS.len());
        let (mut follow_ups, mut turn) = (VecDeque::new(), 0);
        for _ in 0..MOST_PASSES {
            if self.variant.next_id as usize >= goal {
                break;
            }
            let follow_up = if below(&mut self.rng, 3) != 0 { follow_ups.pop_front() } else { None };
            let kind = follow_up.unwrap_or_else(|| {
                turn += 1;
                enabled[if strategy == Strategy::Looped {
                    turn % enabled.len()
                } else {
                    below(&mut self.rng, enabled.len())
                }]
            });
            if self.pass(kind)? && strategy != Strategy::Simple && follow_up.is_none() {
                follow_ups.extend(kind.follow_ups().iter().filter(|kind| enabled.contains(kind)));
            }
        }
        // Last come the passes that put the new code to use, and those whose work the others undo.
        let uses = [Kind::ReplaceIdWithSynonym, Kind::ReplaceConstantWithUniform, Kind::ReplaceConstantWithComparison];
        let order = enabled.iter().copied().filter(|kind| kind.group() == Group::Order);
        uses.repeat(2).into_iter().chain(order).try_for_each(|kind| self.pass(kind).map(drop))
    }

    /// Returns whether any record applied.
    fn pass(&mut self, kind: Kind) -> Result<bool, Error> {
        let before = self.log.transformations.len();
        for _ in 0..=below(&mut self.rng, if kind.adds_much() { 2 } else { MOST_PROPOSALS }) {
            let (v, is_for_wgsl) = (&self.variant, self.options.target == Target::Wgsl);
            let mut picker = Picker { v, rng: &mut self.rng, donors: self.donors, is_for_wgsl, prelude: Vec::new() };
            let Some(proposed) = kind.propose(&mut picker) else { continue };
            for record in picker.prelude.into_iter().chain([proposed]) {
                self.log.transformations.extend(Transformation::try_out(record, &mut self.variant));
            }
        }
        let changed = self.log.transformations.len() > before;
        if changed
            && self.options.validate_passes
            && let Some(report) = self.original.fault(&self.variant.words()?)
        {
            return Err(Error::InvalidVariant { kind: kind.name(), report });
        }
        Ok(changed)
    }
}
