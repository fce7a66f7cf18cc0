//! `spirel equiv`. As with `diff`, status 1 means a difference, so every kind of trouble is status 2.

use crate::arguments::{self, AssemblyEnv};
use crate::device::DeviceArgs;
use crate::files;
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use spirel_binary::Module;
use spirel_run::{CompareOptions, Difference, Job, Verdict};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel equiv shader.spv optimized.spv
  spirel equiv shader.spv optimized.spv --seed 100 --write-job failing.json
  spirel equiv shader.spv optimized.spv --device vulkan
  spirel equiv shader.spv shader.spv --device vulkan --interpret-first

The exit status is 0 for the same, 1 for different, and 2 if they cannot be judged.";

pub const CANNOT_JUDGE: u8 = 2;

/// Test whether two modules compute the same
#[derive(Parser)]
#[command(name = "equiv", before_help = EXAMPLES)]
struct Args {
    /// The reference: a binary or a .spvasm file
    first: PathBuf,
    /// The module to test against it
    second: PathBuf,
    /// Make up the inputs from this number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    device: DeviceArgs,
    /// Run the first module on the interpreter whatever the device, to test a driver
    #[arg(long)]
    interpret_first: bool,
    /// The most sets of inputs to draw from seeds for each entry point; others are derived from them
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().jobs)]
    jobs: u32,
    /// Draw no new set of inputs after this many scalar instructions, which entry points share
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().step_budget)]
    step_budget: u64,
    /// Compare floats bit for bit, even where the module grants liberties
    #[arg(long)]
    exact: bool,
    /// Leave specialization constants at their defaults
    #[arg(long)]
    keep_spec_defaults: bool,
    /// Save the job that shows a difference, for `spirel run --job`
    #[arg(long, value_name = "FILE")]
    write_job: Option<PathBuf>,
    #[command(flatten)]
    env: AssemblyEnv,
}

pub fn command() -> Command {
    Args::command()
}

/// The options of `spirel run` that give the job. It is saved if asked for, or if no seed gives it.
fn job_options(Difference { job, seed, .. }: &Difference, first: &Module, path: Option<&Path>) -> Result<String> {
    let reflection = spirel_run::reflect(first)?;
    let seeded = || reflection.entry_point(None, None).and_then(|entry| Job::from_seed(&reflection, entry, *seed));
    let path = match path {
        Some(path) => path.to_path_buf(),
        None if seeded().as_ref() == Ok(job) => return Ok(format!("--seed {seed}")),
        None => tempfile::Builder::new().prefix("spirel-job-").suffix(".json").tempfile()?.keep()?.1,
    };
    files::write(&path, job.to_json().as_bytes())?;
    Ok(format!("--job {}", path.display()))
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let (first, second) = (args.env.read(&args.first)?, args.env.read(&args.second)?);
    let Args { seed, jobs, step_budget, exact, .. } = args;
    let options = CompareOptions { seed, jobs, step_budget, exact, specialize: !args.keep_spec_defaults };
    let (first, second) = (first.parse()?, second.parse()?);
    let verdict = match args.device.driver()? {
        Some(mut driver) if args.interpret_first => spirel_run::compare_across(&mut driver, &first, &second, &options),
        Some(mut driver) => spirel_run::compare_on(&mut driver, &first, &second, &options),
        None => spirel_run::compare(&first, &second, &options),
    };
    let (status, advice) = match &verdict {
        Verdict::Same(_) => (0, "This is a test on made-up inputs, not a proof.\n".into()),
        Verdict::Unknown(_) => (CANNOT_JUDGE, String::new()),
        Verdict::Different(difference) if difference.is_promise => (1, "This shows without running them.\n".into()),
        Verdict::Different(difference) => {
            let options = job_options(difference, &first, args.write_job.as_deref())?;
            if args.write_job.as_deref().is_some_and(files::is_standard_output) {
                tell!("{verdict}");
                return Ok(ExitCode::FAILURE);
            }
            (1, format!("To see it, give each module to `spirel run` with {options}\n"))
        }
    };
    files::write(Path::new("-"), format!("{verdict}\n{advice}").as_bytes())?;
    Ok(status.into())
}
