//! Tests whether two modules compute the same, by running each entry point of both on the same jobs.

use crate::declarations::Declarations;
use crate::difference::Findings;
use crate::mutate::{self, Mutator, Palette};
use crate::outline::Outline;
use crate::random::Random;
use crate::search::Search;
use crate::trial::{Driver, Setback, Trial};
use crate::{Agreement, Device, EntryPoint, Error, Job, Reflection, SpecConstant, Stage, Verdict, promises, seed};
use rustc_hash::FxHashSet;
use spirel_binary::Module;
use std::collections::BTreeMap;

/// How many times the step budget may be taken before no further entry point is started.
const OVERDRAFT: u64 = 12;
/// How many times its share of the budget an entry point may have cost when the search ends.
const SEARCH_BUDGETS: u64 = 3;
/// For each seeded job, the most jobs that the search may add, and how many in a row may find nothing new.
const SEARCHED: u32 = 8;
const PATIENCE: u32 = 2;
/// The most instructions whose promises are checked. One counts again for each entry point that reaches it.
const MAX_PROMISE_WORK: u64 = 20_000_000;

/// For a workgroup whose width is left at 1 for the application to set.
const WORKGROUP_WIDTHS: [u64; 3] = [32, 256, 64];

type Specialization = BTreeMap<u32, u64>;

/// How hard [`compare`] tries.
#[derive(Clone, Copy, Debug)]
pub struct CompareOptions {
    /// Decides the inputs.
    pub seed: u64,
    /// The most seeded jobs for each entry point. Sixteen go through every kind of input once. Where they
    /// leave code untested, up to eight times as many are derived from them.
    pub jobs: u32,
    /// No seeded job starts once this many steps have been taken, and no derived one after three times as many.
    /// Entry points get equal shares.
    pub step_budget: u64,
    /// Whether some jobs give other values to the specialization constants that both modules have.
    pub specialize: bool,
    /// Whether floats must match bit for bit even where the module grants liberties.
    pub exact: bool,
}

impl Default for CompareOptions {
    fn default() -> CompareOptions {
        CompareOptions { seed: 0, jobs: 32, step_budget: 100_000_000, specialize: true, exact: false }
    }
}

/// Compares two modules on the interpreter. The first is the reference: the second may define what
/// the first leaves undefined, but not the other way round.
pub fn compare(first: &Module, second: &Module, options: &CompareOptions) -> Verdict {
    compare_with(None, [first, second], options)
}

/// Compares what two modules compute on a driver. The interpreter still tells which values are
/// undefined or unstable, if it can run the first module.
pub fn compare_on(device: &mut dyn Device, first: &Module, second: &Module, options: &CompareOptions) -> Verdict {
    compare_with(Some(Driver { device, runs_first: true, subgroup_size: None }), [first, second], options)
}

/// Compares the first module on the interpreter with the second, which may be the same one, on a driver.
pub fn compare_across(device: &mut dyn Device, first: &Module, second: &Module, options: &CompareOptions) -> Verdict {
    compare_with(Some(Driver { device, runs_first: false, subgroup_size: None }), [first, second], options)
}

fn compare_with(mut driver: Option<Driver>, modules: [&Module; 2], options: &CompareOptions) -> Verdict {
    let outlines = modules.map(Outline::new);
    let declarations = outlines.each_ref().map(Declarations::of_module);
    let reflections = match declarations.each_ref().map(Declarations::reflect) {
        [Ok(first), Ok(second)] => [first, second],
        [Err(error), _] | [_, Err(error)] => return Verdict::Unknown(error.to_string()),
    };
    let entries = &reflections[0].entry_points;
    let overdraft = options.step_budget.saturating_mul(OVERDRAFT);
    let (mut pairs, mut spent) = (Vec::new(), 0u64);
    for (side, reflection) in reflections.iter().enumerate() {
        for entry in &reflection.entry_points {
            match outlines[1 - side].entry_index(&entry.name, entry.model) {
                None => return Verdict::broken(entry, promises::lacking("the entry point", side == 0)),
                Some(index) if side == 0 => pairs.push([entry, &reflections[1].entry_points[index]]),
                Some(_) => {}
            }
        }
    }
    // A driver is tested on what it computes, with modules that may promise different things.
    for &pair in pairs.iter().filter(|_| driver.is_none()) {
        match promises::check(declarations.each_ref(), pair) {
            (Some(broken), _) => return Verdict::broken(pair[0], broken),
            (None, work) => spent += work,
        }
        if spent > MAX_PROMISE_WORK {
            return Verdict::Unknown(format!("the entry points reach over {MAX_PROMISE_WORK} instructions in all"));
        }
    }
    let share = CompareOptions { step_budget: options.step_budget / entries.len().max(1) as u64, ..*options };
    let (specializations, constants) = specializations(&reflections, options);
    let tested = mutate::tested_integers(modules[0]);
    let palette = Palette { constants, required: specializations[1].clone(), tested };
    let (mut agreement, mut reason, mut spent) = (Agreement::default(), None, 0u64);
    for [entry, other] in pairs {
        if spent > overdraft {
            reason.get_or_insert(format!("the step budget is spent before `{}`", entry.name));
            break;
        }
        let mut trial = Trial::new(outlines.each_ref(), driver.as_mut(), options.exact);
        let entries_of_both = [(&reflections[0], entry), (&reflections[1], other)];
        let plan =
            Plan { entries: entries_of_both, specializations: &specializations, palette: &palette, options: share };
        match plan.compare(&mut trial, &mut agreement) {
            Ok(()) => agreement.entry_points += 1,
            Err(Verdict::Unknown(why)) => {
                _ = reason.get_or_insert(if entries.len() > 1 { format!("in `{}`, {why}", entry.name) } else { why })
            }
            Err(verdict) => return verdict,
        }
        spent = spent.saturating_add(trial.cost());
    }
    let promises =
        if driver.is_none() { "; only the promises that need no run were checked, and they hold" } else { "" };
    match (reason, agreement.entry_points) {
        (None, 0) => Verdict::Unknown("the first module has no entry point".into()),
        (None, _) => Verdict::Same(agreement),
        (Some(reason), 0) => Verdict::Unknown(reason + promises),
        (Some(reason), same) => {
            Verdict::Unknown(format!("{reason}{promises}; {same} of {} entry points agree", entries.len()))
        }
    }
}

/// Values for the specialization constants that both modules have: the defaults, then four other sets.
/// They are few, because each is decoded anew. Also returns those constants.
fn specializations<'r>(
    [first, second]: &'r [Reflection; 2],
    options: &CompareOptions,
) -> ([Specialization; 5], Vec<&'r SpecConstant>) {
    let [own, other] = [first, second].map(|reflection| &reflection.specialization_constants);
    let shared: FxHashSet<u32> = other.iter().map(|it| it.id).filter(|_| options.specialize).collect();
    let sizes: FxHashSet<u32> = own.iter().chain(other).filter(|it| it.sizes_something).map(|it| it.id).collect();
    let (mut sizing, free): (Vec<_>, Vec<_>) =
        own.iter().filter(|it| shared.contains(&it.id)).partition(|it| sizes.contains(&it.id));
    // A workgroup size often shares its id with a constant and has a placeholder for a default. Such
    // a module works only once both have the same value.
    sizing.sort_by_key(|it| (it.id, it.default_bits));
    let disagreeing = sizing.windows(2).filter(|it| it[0].id == it[1].id && it[0].default_bits < it[1].default_bits);
    let agreed: Specialization = disagreeing.map(|pair| (pair[1].id, pair[1].default_bits)).collect();
    let placeholder = sizing.iter().find(|it| it.is_workgroup_width && it.default_bits == 1);
    let varied = |variant: u64| {
        let mut values = seed::specialization(&free, options.seed ^ variant, variant == 3);
        values.extend(placeholder.map(|constant| (constant.id, WORKGROUP_WIDTHS[variant as usize - 1])));
        values.extend(&agreed);
        values
    };
    ([Specialization::new(), agreed.clone(), varied(1), varied(2), varied(3)], [&sizing[..], &free[..]].concat())
}

/// Which of the [`specializations`] a round takes. Every third keeps the defaults.
fn specialization_of(round: u64) -> usize {
    (if round % 3 == 1 { 0 } else { 1 + round % 3 / 2 + 2 * (round / 16 % 2) }) as usize
}

/// Whether a round's runtime arrays have one element. From seed 0, these have sizes and counts of at most 1.
fn is_short(round: u64) -> bool {
    matches!(round % 32, 2 | 21 | 26)
}

/// What the jobs of one entry point are made from.
struct Plan<'a> {
    /// The entry point of each module.
    entries: [(&'a Reflection, &'a EntryPoint); 2],
    specializations: &'a [Specialization; 5],
    palette: &'a Palette<'a>,
    options: CompareOptions,
}

impl Plan<'_> {
    fn seeded_job(&self, round: u64, is_retried: bool, on_driver: bool) -> Result<Job, Error> {
        let entry = self.entries[0].1;
        let special_floats = (entry.keeps_special_floats || self.options.exact) && !on_driver && round % 5 == 4;
        let mut job = Job::for_all(&self.entries, self.options.seed.wrapping_add(round), special_floats)?;
        job.specialization = self.specializations[specialization_of(round)].clone();
        // One workgroup is quicker, and no later one can overwrite what it gets wrong.
        let is_alone = is_retried || round % 16 == 3 || round >= 16 && round.is_multiple_of(4);
        if is_alone && (entry.workgroup_size.is_some() || job.stage == Stage::Kernel) {
            job.size = [1, 1, 1];
        }
        if is_short(round) && !on_driver {
            mutate::shorten(&mut job, entry);
        }
        Ok(job)
    }

    /// Runs the seeded jobs. Returns why some were left undone, if the first module is too slow.
    fn run_seeded(
        &self,
        trial: &mut Trial,
        search: &mut Search,
        all: &mut Vec<Findings>,
    ) -> Result<Option<Error>, Verdict> {
        let mut slow = None;
        let mut rounds: Vec<u64> = (0..self.options.jobs.into()).collect();
        // Quick jobs go first. One that is cut short is tried again later with more steps.
        let budget = self.options.step_budget;
        // For each pass: the steps of one job, and the cost at which it ends, with results and without.
        let times = |factor| budget.saturating_mul(factor);
        let passes = [(budget / 50, [budget / 3; 2]), (budget / 3, [budget, times(3)]), (times(4), [0, times(5)])];
        for (pass, (limit, [with_results, without])) in passes.into_iter().enumerate() {
            for round in std::mem::take(&mut rounds) {
                let has_results = all.iter().any(|findings| findings.compared + findings.undefined > 0);
                if trial.cost() > if has_results { with_results } else { without } {
                    rounds.push(round);
                    continue;
                }
                let job = self
                    .seeded_job(round, pass > 0, trial.has_driver())
                    .map_err(|error| Verdict::Unknown(error.to_string()))?;
                match trial.job(&job, self.options.seed.wrapping_add(round), limit) {
                    Ok(findings) => {
                        if !is_short(round) {
                            search.learn(job, &findings);
                        }
                        all.push(findings);
                    }
                    Err(Setback::TooSlow(error)) => {
                        slow = Some(error);
                        rounds.push(round);
                    }
                    // Made-up values may be ones that the module is not meant for.
                    Err(Setback::Final(Verdict::Unknown(_))) if !job.specialization.is_empty() && !all.is_empty() => {}
                    Err(Setback::Final(verdict)) => return Err(verdict),
                }
            }
        }
        Ok(slow.filter(|_| !rounds.is_empty()))
    }

    fn run_searched(&self, trial: &mut Trial, search: &mut Search, all: &mut Vec<Findings>) -> Result<(), Verdict> {
        let CompareOptions { seed, jobs, step_budget, .. } = self.options;
        let step_budget = step_budget.saturating_mul(SEARCH_BUDGETS);
        trial.skips_derailed = true;
        search.fruitless = 0;
        for round in 0..jobs.saturating_mul(SEARCHED) {
            if search.is_done() || search.fruitless >= jobs.saturating_mul(PATIENCE) || trial.cost() > step_budget {
                break;
            }
            let Some((job, steps)) = search.next_job(round as usize) else { break };
            match trial.job(&job, seed, steps.saturating_mul(3).clamp(step_budget / 100, step_budget / 10)) {
                Ok(findings) => {
                    search.learn(job, &findings);
                    all.extend(Some(findings).filter(Findings::is_telling));
                }
                Err(Setback::TooSlow(_) | Setback::Final(Verdict::Unknown(_))) => {}
                Err(Setback::Final(verdict)) => return Err(verdict),
            }
        }
        Ok(())
    }

    /// Whether the stage has results that cannot be read back from a driver.
    fn has_unseen_outputs(&self) -> bool {
        ![Stage::Compute, Stage::Fragment, Stage::Vertex].iter().any(|stage| stage.model() == self.entries[0].1.model)
    }

    fn compare(&self, trial: &mut Trial, agreement: &mut Agreement) -> Result<(), Verdict> {
        let mutator = Mutator { random: Random(self.options.seed), entry: self.entries[0].1, palette: self.palette };
        let (mut search, mut all) = (Search::new(mutator), Vec::new());
        let slow = self.run_seeded(trial, &mut search, &mut all)?;
        if !trial.has_driver() {
            self.run_searched(trial, &mut search, &mut all)?;
        }
        let clean = all.iter().any(Findings::is_telling);
        if !clean && all.iter().any(|findings| findings.undefined > 0 || findings.undefined_differ) {
            let cause = all.iter().find_map(|findings| findings.clue.as_ref());
            let cause = cause.map_or(String::new(), |cause| format!("; {cause}"));
            return Err(Verdict::Unknown(format!("the first module's results depend on undefined values{cause}")));
        } else if let Some(error) = slow.filter(|_| !clean) {
            return Err(Verdict::Unknown(format!("with the first module, {error}")));
        } else if all.is_empty() {
            return Err(Verdict::Unknown("no job was run".into()));
        } else if trial.has_driver() && all.iter().all(|findings| findings.compared == 0) && self.has_unseen_outputs() {
            return Err(Verdict::Unknown("a driver shows only the resources of this stage, and it writes none".into()));
        }
        for findings in &all {
            agreement.jobs += 1;
            agreement.values += findings.compared;
            agreement.undefined += findings.undefined;
            agreement.unstable += findings.unstable;
        }
        trial.sides.iter().zip(&mut agreement.coverage).for_each(|(side, total)| side.add_coverage(total));
        Ok(())
    }
}
