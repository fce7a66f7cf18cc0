//! Tests whether two modules compute the same.
//!
//! Both run on the same jobs. Nearly always their outputs match bit for bit. Where they do not, both
//! run again with their loose floats shaken, and a difference counts only if that cannot account for it.

use crate::difference::{self, Findings, Suspect};
use crate::interpreter::{Program, Settings};
use crate::report::printable;
use crate::{
    Coverage, Device, EntryPoint, Error, Job, Outcome, Place, Reflection, Result, SpecConstant, reflect, seed,
};
use spirel_binary::Module;
use std::collections::BTreeMap;
use std::fmt;

/// Shaken runs of each module. Each flips a value that is on a knife's edge about half the time.
const SHAKES: u32 = 12;
/// How many times the first module's steps the second may take, and how many more.
const SLOWDOWN: (u64, u64) = (50, 50_000_000);

/// How hard [`compare`] tries.
#[derive(Clone, Copy, Debug)]
pub struct CompareOptions {
    /// Decides the inputs.
    pub seed: u64,
    /// The most jobs for each entry point. Sixteen go through every kind of input once.
    pub jobs: u32,
    /// No new job starts once an entry point has taken this many steps.
    pub step_budget: u64,
    /// Whether some jobs give other values to the specialization constants that both modules have.
    pub specialize: bool,
}

impl Default for CompareOptions {
    fn default() -> CompareOptions {
        CompareOptions { seed: 0, jobs: 32, step_budget: 100_000_000, specialize: true }
    }
}

/// The result of a comparison.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// No job showed a difference. That is evidence, not proof.
    Same(Agreement),
    /// One did.
    Different(Box<Difference>),
    /// The modules cannot be judged, for this reason.
    Unknown(String),
}

/// What a comparison that found no difference covered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    /// Entry points compared.
    pub entry_points: usize,
    /// Jobs that both modules finished.
    pub jobs: usize,
    /// Written values that were compared.
    pub values: usize,
    /// Written values that the first module leaves undefined.
    pub undefined: usize,
    /// Values that differ by no more than rounding or the order of invocations can cause.
    pub unstable: usize,
    /// How much of each module the interpreter reached.
    pub coverage: [Coverage; 2],
}

/// An output in which two modules differ.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The output, down to the scalar.
    pub output: String,
    /// What the first module gives.
    pub first: String,
    /// What the second gives.
    pub second: String,
    /// How many scalars differ in this job.
    pub count: usize,
    /// The job that shows it.
    pub job: Job,
    /// The seed that the job came from.
    pub seed: u64,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Unknown(reason) => write!(f, "cannot judge: {reason}"),
            Verdict::Different(difference) => write!(f, "different: {difference}"),
            Verdict::Same(Agreement { entry_points, jobs, values, undefined, unstable, coverage }) => {
                write!(f, "same: {values} values agree in {jobs} jobs")?;
                if *entry_points > 1 {
                    write!(f, " for {entry_points} entry points")?;
                }
                if coverage[0].reached > 0 {
                    let [first, second] = coverage.map(Coverage::percent);
                    write!(
                        f,
                        ", which reach {first}% of the first module's instructions and {second}% of the second's"
                    )?;
                }
                let aside = [(undefined, "undefined"), (unstable, "unstable")];
                aside
                    .iter()
                    .filter(|(count, _)| **count > 0)
                    .try_for_each(|(count, why)| write!(f, "; {count} {why} values were set aside"))
            }
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Difference { output, first, second, count, job, .. } = self;
        let [entry, output] = [&job.entry_point, output].map(|name| printable(name));
        write!(f, "in `{entry}`, {output} is {first} in the first module and {second} in the second")?;
        if *count > 1 { write!(f, " ({count} values differ)") } else { Ok(()) }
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
    compare_with(Some(device), [first, second], options)
}

fn compare_with<'m>(
    mut device: Option<&mut dyn Device>,
    modules: [&'m Module<'m>; 2],
    options: &CompareOptions,
) -> Verdict {
    let reflections = match modules.map(reflect) {
        [Ok(first), Ok(second)] => [first, second],
        [Err(error), _] | [_, Err(error)] => return Verdict::Unknown(error.to_string()),
    };
    let entries = &reflections[0].entry_points;
    let (mut agreement, mut reason) = (Agreement::default(), None);
    for entry in entries {
        let mut trial = Trial {
            sides: modules.map(|module| Side { module, programs: Vec::new(), reached: Vec::new() }),
            device: device.as_mut().map(|device| &mut **device as &mut dyn Device),
            agreement: &mut agreement,
            steps: 0,
        };
        match trial.entry_point(&reflections, entry, options) {
            Ok(()) => agreement.entry_points += 1,
            Err(Verdict::Unknown(why)) if entries.len() > 1 => {
                _ = reason.get_or_insert(format!("in `{}`, {why}", entry.name))
            }
            Err(verdict) => return verdict,
        }
    }
    match (reason, agreement.entry_points) {
        (None, 0) => Verdict::Unknown("the first module has no entry point".into()),
        (None, _) => Verdict::Same(agreement),
        (Some(reason), 0) => Verdict::Unknown(reason),
        (Some(reason), same) => Verdict::Unknown(format!("{reason}; {same} of {} entry points agree", entries.len())),
    }
}

/// One module, decoded once for each specialization.
struct Side<'m> {
    module: &'m Module<'m>,
    programs: Vec<(BTreeMap<u32, u64>, Result<Program<'m>>)>,
    reached: Vec<bool>,
}

impl Side<'_> {
    fn run(&mut self, job: &Job, settings: Settings) -> Result<Outcome> {
        let index = self.programs.iter().position(|(values, _)| *values == job.specialization).unwrap_or_else(|| {
            let program = Program::new(self.module, &job.entry_point, job.stage, &job.specialization);
            self.programs.push((job.specialization.clone(), program));
            self.programs.len() - 1
        });
        self.programs[index].1.as_mut().map_err(|error| error.clone())?.run(job, settings)
    }

    fn record(&mut self, outcome: &Outcome) {
        self.reached.resize(outcome.reached.len(), false);
        self.reached.iter_mut().zip(&outcome.reached).for_each(|(all, now)| *all |= now);
    }

    fn add_coverage(&self, total: &mut Coverage) {
        if let Some((_, Ok(program))) = self.programs.first() {
            let own = program.coverage(&self.reached);
            *total = Coverage { reached: total.reached + own.reached, total: total.total + own.total };
        }
    }
}

/// The comparison of one entry point.
struct Trial<'a, 'm> {
    sides: [Side<'m>; 2],
    device: Option<&'a mut dyn Device>,
    agreement: &'a mut Agreement,
    steps: u64,
}

/// Why a job gave no findings.
enum Setback {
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

fn different(job: &Job, seed: u64, output: String, values: [String; 2], count: usize) -> Verdict {
    let [first, second] = values;
    Verdict::Different(Box::new(Difference { output, first, second, count, job: job.clone(), seed }))
}

/// The constants that can take other values in both modules.
fn free_constants([first, second]: &[Reflection; 2]) -> Vec<&SpecConstant> {
    let all = || first.specialization_constants.iter().chain(&second.specialization_constants);
    let shared = |id| second.specialization_constants.iter().any(|other| other.id == id);
    let is_free =
        |constant: &&SpecConstant| shared(constant.id) && !all().any(|it| it.id == constant.id && it.sizes_something);
    first.specialization_constants.iter().filter(is_free).collect()
}

impl Trial<'_, '_> {
    fn entry_point(
        &mut self,
        reflections: &[Reflection; 2],
        entry: &EntryPoint,
        options: &CompareOptions,
    ) -> std::result::Result<(), Verdict> {
        let cannot = |error: Error| Verdict::Unknown(error.to_string());
        let Ok(other) = reflections[1].entry_point(Some(&entry.name), Some(entry.stage().map_err(cannot)?)) else {
            let job = Job::from_seed(&reflections[0], entry, options.seed).map_err(cannot)?;
            return Err(different(
                &job,
                options.seed,
                "the entry point".into(),
                ["present".into(), "missing".into()],
                1,
            ));
        };
        let constants = if options.specialize { free_constants(reflections) } else { Vec::new() };
        let (mut compared, mut finished, mut clean) = (0, 0, false);
        let (mut undefined, mut undefined_differ, mut cause, mut slow) = (0, false, None, None);
        for round in 0..u64::from(options.jobs) {
            if self.steps > options.step_budget && finished > 0 || self.steps > options.step_budget.saturating_mul(8) {
                break;
            }
            let seed = options.seed.wrapping_add(round);
            let mut job = Job::for_all(&[(&reflections[0], entry), (&reflections[1], other)], seed).map_err(cannot)?;
            // Of every three jobs, one keeps the defaults. Each specialization is decoded anew, so there are few.
            if round % 3 != 0 {
                let variant = round % 3 + 2 * (round / 16 % 2);
                job.specialization = seed::specialization(&constants, options.seed ^ variant, variant % 2 == 0);
            }
            // Until some job has finished, a heavy shader gets more room and less to do.
            let struggling = finished == 0 && slow.is_some();
            if struggling && entry.workgroup_size.is_some() {
                job.size = [1, 1, 1];
            }
            let limit = if struggling { options.step_budget.saturating_mul(3) } else { options.step_budget / 2 };
            match self.job(&job, seed, limit) {
                Ok((findings, behaviour)) => {
                    finished += 1;
                    compared += findings.compared;
                    undefined += findings.undefined;
                    undefined_differ |= findings.undefined_differ;
                    clean |= findings.compared > 0 && !findings.undefined_differ;
                    cause = cause.or(behaviour);
                }
                Err(Setback::TooSlow(error)) => slow = Some(error),
                // Made-up values may be ones that the module is not meant for.
                Err(Setback::Final(Verdict::Unknown(_))) if !job.specialization.is_empty() => {}
                Err(Setback::Final(verdict)) => return Err(verdict),
            }
        }
        if finished == 0 {
            return Err(Verdict::Unknown(
                slow.map_or("no job was run".into(), |it| format!("with the first module, {it}")),
            ));
        } else if !clean && (undefined > 0 || undefined_differ) {
            let cause = cause.map_or(String::new(), |cause| format!(", through {cause}"));
            return Err(Verdict::Unknown(format!("the first module's results depend on undefined values{cause}")));
        }
        self.agreement.jobs += finished;
        self.agreement.values += compared;
        self.agreement.undefined += undefined;
        self.sides.iter().zip(&mut self.agreement.coverage).for_each(|(side, total)| side.add_coverage(total));
        Ok(())
    }

    /// Returns the findings, without suspects, and the first module's undefined behaviour.
    fn job(&mut self, job: &Job, seed: u64, limit: u64) -> std::result::Result<(Findings, Option<String>), Setback> {
        let reference = self.sides[0].run(job, Settings::plain(limit));
        self.steps += reference.as_ref().map_or(0, |outcome| outcome.steps);
        let reference = match reference {
            Ok(outcome) => Some(outcome),
            Err(error @ Error::OutOfSteps(_)) => {
                self.steps += limit;
                return Err(Setback::TooSlow(error));
            }
            Err(Error::Unsupported(_)) if self.device.is_some() => None,
            Err(error) => return Err(unknown("first", error)),
        };
        let allowance =
            reference.as_ref().map_or(limit, |it| it.steps).saturating_mul(SLOWDOWN.0).saturating_add(SLOWDOWN.1);
        let interpreted = self.sides[1].run(job, Settings::plain(allowance));
        let runs = [reference.as_ref(), interpreted.as_ref().ok()];
        self.sides.iter_mut().zip(runs).for_each(|(side, run)| run.into_iter().for_each(|run| side.record(run)));
        let behaviour = runs[0].and_then(|run| run.undefined_behaviour.clone());

        let driven = self.device.as_mut().map(|device| self.sides.each_ref().map(|side| device.run(side.module, job)));
        let [first, second] = match &driven {
            Some([first, second]) => [first.as_ref(), second.as_ref()],
            None => [Ok(runs[0].expect("without a driver, a failure has returned")), interpreted.as_ref()],
        };
        let first = first.map_err(|error| unknown("first", error.clone()))?;
        let second = match second {
            Ok(outcome) => outcome,
            Err(error @ Error::OutOfSteps(_)) if behaviour.is_some() => return Err(Setback::TooSlow(error.clone())),
            Err(error @ (Error::OutOfSteps(_) | Error::Driver(_))) => {
                let values = ["complete".into(), format!("not ({error})")];
                return Err(Setback::Final(different(job, seed, "the run".into(), values, 1)));
            }
            Err(error) => return Err(unknown("second", error.clone())),
        };
        let mut findings = difference::find(first, second, runs[0]);
        let suspected = findings.suspects.len();
        self.explain(job, first, runs, &mut findings.suspects);
        let Some(suspect) = findings.suspects.first() else {
            self.agreement.unstable += suspected;
            return Ok((findings, behaviour));
        };
        let values = [Some(suspect.first), suspect.second]
            .map(|it| it.map_or("undefined".into(), |bits| suspect.number.format(bits)));
        Err(Setback::Final(different(job, seed, describe(first, suspect), values, findings.suspects.len())))
    }

    /// Drops the suspects that other runs, each as right as the first ones, account for.
    fn explain(&mut self, job: &Job, first: &Outcome, plain: [Option<&Outcome>; 2], suspects: &mut Vec<Suspect>) {
        let sift = |suspects: &mut Vec<Suspect>, side: usize, plain: &Outcome, other: &Outcome| {
            suspects.retain_mut(|it| !it.is_explained_by(side, &first.outputs[it.output], plain, other));
        };
        if let Some(device) = self.device.as_mut().filter(|_| !suspects.is_empty())
            && let Ok(again) = device.run(self.sides[0].module, job)
        {
            sift(suspects, 0, first, &again);
        }
        // A race can come out differently only if the invocations take turns differently.
        let reordered = self.device.is_some() || plain[0].map(|it| it.waits) != plain[1].map(|it| it.waits);
        for (noise, side) in (1..=SHAKES).flat_map(|noise| [(noise, 0), (noise, 1)]) {
            let Some(plain) = plain[side].filter(|_| !suspects.is_empty()) else { continue };
            let step_limit = plain.steps.saturating_mul(4).saturating_add(1 << 20);
            let settings = Settings { step_limit, noise, reversed: reordered && side == 0 && noise % 2 == 0 };
            self.steps += plain.steps;
            match self.sides[side].run(job, settings) {
                Ok(shaken) => sift(suspects, side, plain, &shaken),
                Err(_) if side == 0 => suspects.clear(),
                Err(_) => {}
            }
        }
    }
}

fn describe(run: &Outcome, suspect: &Suspect) -> String {
    let output = &run.outputs[suspect.output];
    let path = match suspect.element {
        Some((field, ordinal)) => output.data.fields[field].element_name(ordinal, 0),
        None => format!("byte {}", suspect.offset),
    };
    let dot = if output.name.is_empty() || path.is_empty() || path.starts_with('[') { "" } else { "." };
    match output.place {
        Place::Coverage => format!("`{}{path}`", output.name),
        ref place => format!("`{}{dot}{path}` ({place})", output.name),
    }
}
