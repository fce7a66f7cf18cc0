//! Runs one job on two modules.
//!
//! Nearly always their outputs match bit for bit. Where they do not, both run again with their loose
//! floats shaken, and a difference counts only if that cannot account for it.

use crate::difference::{self, Findings, Suspect};
use crate::interpreter::floats::Rounding;
use crate::interpreter::{Program, Purpose, Settings};
use crate::outline::Outline;
use crate::search::Trace;
use crate::{Coverage, Device, Error, Job, Outcome, Result, Stage, Verdict};
use std::collections::BTreeMap;

/// Shaken runs of each module. Each flips a value that is on a knife's edge about half the time.
const SHAKES: u32 = 12;
/// How many times the first module's steps the second may take, and how many more.
const SLOWDOWN: (u64, u64) = (50, 50_000_000);

/// How many decoded variants of a module are kept.
const KEPT_PROGRAMS: usize = 10;

/// What a module is decoded anew for.
#[derive(PartialEq)]
struct Variant {
    specialization: BTreeMap<u32, u64>,
    /// The sizes of a subgroup and of a kernel's workgroup, where there are cooperative matrices.
    group_sizes: Option<(u32, [u32; 3])>,
    purpose: Purpose,
}

/// One module, decoded once for each variant.
pub(crate) struct Side<'m> {
    outline: &'m Outline<'m>,
    programs: Vec<(Variant, Result<Program<'m>>)>,
    /// What preparing the programs that are no longer kept has cost.
    spent: u64,
    reached: Vec<bool>,
}

impl<'m> Side<'m> {
    fn program(&mut self, job: &Job, purpose: Purpose) -> Result<&mut Program<'m>> {
        let local_size = if job.stage == Stage::Kernel { job.local_size } else { [0; 3] };
        let group_sizes = self.outline.has_matrices.then_some((job.subgroup_size, local_size));
        let variant = Variant { specialization: job.specialization.clone(), group_sizes, purpose };
        let index = self.programs.iter().position(|(known, _)| *known == variant).unwrap_or_else(|| {
            if self.programs.len() == KEPT_PROGRAMS {
                // The first one measures coverage.
                self.spent += self.programs.remove(1).1.map_or(0, |program| program.preparation);
            }
            self.programs.push((variant, Program::new(self.outline, job, purpose)));
            self.programs.len() - 1
        });
        self.programs[index].1.as_mut().map_err(|error| error.clone())
    }

    fn run(&mut self, job: &Job, settings: Settings) -> Result<Outcome> {
        self.program(job, Purpose::Results)?.run(job, settings)
    }

    fn record(&mut self, outcome: &Outcome) {
        self.reached.resize(outcome.reached.len().max(self.reached.len()), false);
        self.reached.iter_mut().zip(&outcome.reached).for_each(|(all, now)| *all |= now);
    }

    pub fn add_coverage(&self, total: &mut Coverage) {
        if let Some((_, Ok(program))) = self.programs.first() {
            let own = program.coverage(&self.reached);
            *total = Coverage { reached: total.reached + own.reached, total: total.total + own.total };
        }
    }
}

/// A driver, and whether the first module runs on it too.
pub(crate) struct Driver<'d> {
    pub device: &'d mut dyn Device,
    pub runs_first: bool,
    /// Known once it has run something.
    pub subgroup_size: Option<u32>,
}

/// The comparison of one entry point.
pub(crate) struct Trial<'a, 'd, 'm> {
    pub sides: [Side<'m>; 2],
    driver: Option<&'a mut Driver<'d>>,
    rounding: Rounding,
    /// The steps that the first module has run.
    steps: u64,
    /// Whether the second module is spared the jobs on which the first goes astray.
    pub skips_derailed: bool,
}

/// Why a job gave no findings.
pub(crate) enum Setback {
    /// The first module takes too long on it; others may do better.
    TooSlow(Error),
    Final(Verdict),
}

fn unknown(side: &str, error: Error) -> Setback {
    Setback::Final(Verdict::Unknown(match error {
        Error::Unsupported(_) | Error::NoDriver(_) => error.to_string(),
        _ => format!("with the {side} module, {error}"),
    }))
}

impl<'a, 'd, 'm> Trial<'a, 'd, 'm> {
    pub fn new(outlines: [&'m Outline<'m>; 2], driver: Option<&'a mut Driver<'d>>, exact: bool) -> Self {
        let rounding = match driver {
            _ if exact => Rounding::Fixed,
            Some(_) => Rounding::Coarse,
            None => Rounding::Fine,
        };
        Trial {
            sides: outlines.map(|outline| Side { outline, programs: Vec::new(), spent: 0, reached: Vec::new() }),
            driver,
            rounding,
            steps: 0,
            skips_derailed: false,
        }
    }

    /// What the first module has taken so far, with the cost of preparing it and its jobs.
    pub fn cost(&self) -> u64 {
        let programs = self.sides[0].programs.iter().flat_map(|(_, program)| program);
        programs.map(|program| program.preparation).fold(self.steps + self.sides[0].spent, u64::saturating_add)
    }

    pub fn has_driver(&self) -> bool {
        self.driver.is_some()
    }

    /// Returns findings that have no suspects left. The first module may take `limit` steps.
    pub fn job(&mut self, job: &Job, seed: u64, limit: u64) -> std::result::Result<Findings, Setback> {
        if let Some(subgroup_size) =
            self.driver.as_ref().and_then(|it| it.subgroup_size).filter(|&it| it != job.subgroup_size)
        {
            return self.job(&Job { subgroup_size, ..job.clone() }, seed, limit);
        }
        let reference = self.sides[0].run(job, Settings::plain(limit));
        if let Err(error @ Error::OutOfSteps(_)) = reference {
            self.steps += limit;
            return Err(Setback::TooSlow(error));
        }
        let steps = reference.as_ref().map_or(0, |outcome| outcome.steps);
        self.steps += steps;
        if let Some(run) =
            reference.as_ref().ok().filter(|run| self.skips_derailed && run.undefined_behaviour.is_some())
        {
            return Ok(Findings::only(Trace::of([Some(run), None])));
        }
        let allowance = steps.saturating_mul(SLOWDOWN.0).saturating_add(SLOWDOWN.1);
        let mut drive = |side: usize| {
            let driver = self.driver.as_mut().filter(|driver| driver.runs_first || side == 1 && reference.is_ok());
            driver.map(|driver| driver.device.run(self.sides[side].outline.module, job))
        };
        let driven = [drive(0), drive(1)];
        // The interpreter must group invocations as the driver does.
        if let (Some(driver @ Driver { subgroup_size: None, .. }), Some(Ok(run))) =
            (self.driver.as_deref_mut(), &driven[1])
        {
            driver.subgroup_size = Some(run.subgroup_size.next_power_of_two().clamp(4, 128));
            return self.job(job, seed, limit);
        }
        let first =
            driven[0].as_ref().unwrap_or(&reference).as_ref().map_err(|error| unknown("first", error.clone()))?;
        let interpreted = self.sides[1].run(job, Settings::plain(allowance)).map(|run| run.relative_to(first));
        let runs = [reference.as_ref().ok(), interpreted.as_ref().ok()];
        self.sides.iter_mut().zip(runs).for_each(|(side, run)| run.into_iter().for_each(|run| side.record(run)));
        let misbehaves = runs[0].is_some_and(|run| run.undefined_behaviour.is_some());
        let second = match driven[1].as_ref().unwrap_or(&interpreted) {
            Ok(outcome) => outcome,
            Err(error @ (Error::OutOfSteps(_) | Error::Driver(_))) if misbehaves => {
                return Err(Setback::TooSlow(error.clone()));
            }
            Err(error @ (Error::OutOfSteps(_) | Error::Driver(_))) => {
                let values = ["complete".into(), format!("incomplete ({error})")];
                return Err(Setback::Final(Verdict::different(job, seed, "the run".into(), values, 1)));
            }
            Err(error) => return Err(unknown("second", error.clone())),
        };
        let mut findings = difference::find(first, second, runs[0], self.rounding);
        (findings.unstable, findings.clue) = (findings.suspects.len(), runs[0].and_then(Outcome::undefined_clue));
        findings.trace = Trace::of(runs);
        self.explain(job, first, runs, &mut findings.suspects);
        let different = |suspect: &Suspect, runs: [&Outcome; 2], count: usize| {
            let (what, values) = suspect.describe(runs);
            Err(Setback::Final(Verdict::different(job, seed, what, values, count)))
        };
        if let Some(suspect) = findings.suspects.first() {
            return different(suspect, [first, second], findings.suspects.len());
        }
        match self.audit(job, allowance).filter(|_| !misbehaves) {
            Some((suspect, [first, second])) => different(&suspect, [&first, &second], 1),
            None => Ok(findings),
        }
    }

    /// Finds an index that only the second module lets differ between invocations where it may not.
    fn audit(&mut self, job: &Job, limit: u64) -> Option<(Suspect, [Outcome; 2])> {
        if self.has_driver() || !self.sides[1].program(job, Purpose::Results).ok()?.needs_audit() {
            return None;
        }
        let mut run = |side: usize| {
            let mut run = self.sides[side].program(job, Purpose::Audit).ok()?.run(job, Settings::plain(limit)).ok()?;
            run.hazards.retain(|(hazard, _)| hazard.needs_audit());
            Some(run)
        };
        let second = run(1).filter(|second| !second.hazards.is_empty())?;
        let first = run(0)?;
        let suspect = difference::added_hazards(&first, &second).next()?;
        Some((suspect, [first, second]))
    }

    /// Drops the suspects that other runs, each as right as the first ones, account for.
    fn explain(&mut self, job: &Job, first: &Outcome, plain: [Option<&Outcome>; 2], suspects: &mut Vec<Suspect>) {
        let sift = |suspects: &mut Vec<Suspect>, side: usize, plain: &Outcome, other: &Outcome| {
            suspects.retain_mut(|it| !it.is_explained_by(side, first, plain, other));
        };
        if let Some(driver) = self.driver.as_mut().filter(|driver| driver.runs_first && !suspects.is_empty())
            && let Ok(again) = driver.device.run(self.sides[0].outline.module, job)
        {
            sift(suspects, 0, first, &again);
        }
        // A race can come out differently only if the invocations take turns differently.
        let reordered = self.has_driver() || plain[0].map(|it| it.waits) != plain[1].map(|it| it.waits);
        for (noise, side) in (1..=SHAKES).flat_map(|noise| [(noise, 0), (noise, 1)]) {
            let Some(plain) = plain[side].filter(|_| !suspects.is_empty()) else { continue };
            let step_limit = plain.steps.saturating_mul(4).saturating_add(1 << 20);
            let settings = Settings {
                step_limit,
                noise,
                reversed: reordered && side == 0 && noise % 2 == 0,
                rounding: self.rounding,
            };
            self.steps += plain.steps;
            match self.sides[side].run(job, settings) {
                Ok(shaken) => sift(suspects, side, plain, &if side == 0 { shaken } else { shaken.relative_to(first) }),
                Err(_) if side == 0 => suspects.clear(),
                Err(_) => {}
            }
        }
    }
}
