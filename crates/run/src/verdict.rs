//! The result of comparing two modules.

use crate::promises::Broken;
use crate::{Coverage, EntryPoint, Job, Stage};
use spirel_text::printable;
use std::fmt;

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

/// An output, a behaviour or a promise in which two modules differ.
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
    /// Whether it is a promise that the second module breaks, which is found without running anything.
    pub is_promise: bool,
    /// The job that shows it. For a promise, it only names the entry point.
    pub job: Job,
    /// The seed that the job came from.
    pub seed: u64,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Unknown(reason) => write!(f, "cannot judge: {}", printable(reason)),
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
        let [entry, output] = [&job.entry_point, output].map(printable);
        write!(f, "in `{entry}`, {output} is {first} in the first module and {second} in the second")?;
        if *count > 1 { write!(f, " ({count} values differ)") } else { Ok(()) }
    }
}

impl Verdict {
    pub(crate) fn different(
        job: &Job,
        seed: u64,
        output: String,
        [first, second]: [String; 2],
        count: usize,
    ) -> Verdict {
        Verdict::Different(Box::new(Difference {
            output,
            first,
            second,
            count,
            is_promise: false,
            job: job.clone(),
            seed,
        }))
    }

    pub(crate) fn broken(entry: &EntryPoint, Broken { what, values: [first, second] }: Broken) -> Verdict {
        let job = Job::empty(entry, entry.stage().unwrap_or(Stage::Compute), 0);
        Verdict::Different(Box::new(Difference {
            output: what,
            first,
            second,
            count: 1,
            is_promise: true,
            job,
            seed: 0,
        }))
    }
}
