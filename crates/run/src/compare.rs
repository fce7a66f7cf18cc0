//! Tests whether two modules compute the same, by running each entry point of both on the same jobs.

use crate::declarations::Declarations;
use crate::difference::Findings;
use crate::outline::Outline;
use crate::trial::{Driver, Setback, Trial};
use crate::{Agreement, Device, EntryPoint, Error, Job, Reflection, Verdict, promises, seed};
use rustc_hash::FxHashSet;
use spirel_binary::Module;
use std::collections::BTreeMap;

/// How many times the step budget may be taken before no further entry point is started.
const OVERDRAFT: u64 = 12;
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
    /// The most jobs for each entry point. Sixteen go through every kind of input once.
    pub jobs: u32,
    /// No new job starts once this many steps have been taken. Entry points get equal shares.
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
    let specializations = specializations(&reflections, options);
    let (mut agreement, mut reason, mut spent) = (Agreement::default(), None, 0u64);
    for [entry, other] in pairs {
        if spent > overdraft {
            reason.get_or_insert(format!("the step budget is spent before `{}`", entry.name));
            break;
        }
        let mut trial = Trial::new(outlines.each_ref(), driver.as_mut(), options.exact);
        match compare_entry_point(&mut trial, &reflections, (entry, other), &specializations, &share, &mut agreement) {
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
/// They are few, because each is decoded anew.
fn specializations([first, second]: &[Reflection; 2], options: &CompareOptions) -> [Specialization; 5] {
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
    [Specialization::new(), agreed.clone(), varied(1), varied(2), varied(3)]
}

/// Which of the [`specializations`] a round takes. Every third keeps the defaults.
fn specialization_of(round: u64) -> usize {
    (if round % 3 == 1 { 0 } else { 1 + round % 3 / 2 + 2 * (round / 16 % 2) }) as usize
}

fn compare_entry_point(
    trial: &mut Trial,
    reflections: &[Reflection; 2],
    (entry, other): (&EntryPoint, &EntryPoint),
    specializations: &[Specialization; 5],
    options: &CompareOptions,
    agreement: &mut Agreement,
) -> Result<(), Verdict> {
    let cannot = |error: Error| Verdict::Unknown(error.to_string());
    let strict = (entry.keeps_special_floats || options.exact) && !trial.has_driver();
    let (mut all, mut slow) = (Vec::new(), None);
    let mut rounds: Vec<u64> = (0..options.jobs.into()).collect();
    // Quick jobs go first. One that is cut short is tried again later with more steps and one workgroup.
    let budget = options.step_budget;
    for (pass, limit) in [budget / 50, budget / 3, budget.saturating_mul(4)].into_iter().enumerate() {
        for round in std::mem::take(&mut rounds) {
            let has_results = all.iter().any(|findings: &Findings| findings.compared + findings.undefined > 0);
            if trial.cost() > budget.saturating_mul(if has_results { 1 } else { 1 + 2 * pass as u64 }) {
                rounds.push(round);
                continue;
            }
            let seed = options.seed.wrapping_add(round);
            let special_floats = strict && round % 5 == 4;
            let mut job = Job::for_all(&[(&reflections[0], entry), (&reflections[1], other)], seed, special_floats)
                .map_err(cannot)?;
            job.specialization = specializations[specialization_of(round)].clone();
            if pass > 0 && entry.workgroup_size.is_some() {
                job.size = [1, 1, 1];
            }
            match trial.job(&job, seed, limit) {
                Ok(findings) => all.push(findings),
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
    let clean = all.iter().any(Findings::is_telling);
    if !clean && all.iter().any(|findings| findings.undefined > 0 || findings.undefined_differ) {
        let cause = all.iter().find_map(|findings| findings.clue.as_ref());
        let cause = cause.map_or(String::new(), |cause| format!("; {cause}"));
        return Err(Verdict::Unknown(format!("the first module's results depend on undefined values{cause}")));
    } else if let Some(error) = slow.filter(|_| !clean && !rounds.is_empty()) {
        return Err(Verdict::Unknown(format!("with the first module, {error}")));
    } else if all.is_empty() {
        return Err(Verdict::Unknown("no job was run".into()));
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
