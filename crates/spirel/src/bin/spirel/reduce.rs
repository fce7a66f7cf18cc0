//! `spirel reduce`.

use crate::files::{self, Input};
use crate::interestingness::Test;
use crate::{arguments, interrupt};
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use spirel::flags::ValidatorFlags;
use spirel_binary::{Module, to_bytes};
use spirel_grammar::TargetEnv;
use spirel_reduce::Options;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel reduce crash.spv -o small.spv -- ./still-crashes.sh
  spirel reduce crash.spv -o small.spv --target-env vulkan1.2 --target-function=42 -- ./test.sh --gpu 1

The test gets the module's path as its last argument, and exits with 0 if the module is interesting.";

/// Cut a module down while a test stays interested in it
#[derive(Parser)]
#[command(name = "reduce", before_help = EXAMPLES)]
struct Args {
    /// A binary or a .spvasm file
    input: PathBuf,
    /// The test and its first arguments
    #[arg(required = true)]
    test: Vec<OsString>,
    /// Where to write the smallest module
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// The most candidates to test
    #[arg(long, value_name = "N", default_value_t = Options::default().step_limit)]
    step_limit: usize,
    /// Change only the function with this id; 0 means all
    #[arg(long, value_name = "ID", default_value_t = 0)]
    target_function: u32,
    /// Keep the candidates, as PREFIX0001.spv and so on
    #[arg(long, value_name = "PREFIX")]
    temp_file_prefix: Option<OsString>,
    /// Never give the test an invalid module, which always holds
    #[arg(long)]
    fail_on_validation_error: bool,
    /// The environment that every candidate is valid for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    #[command(flatten)]
    validator: ValidatorFlags,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = Input::read(&args.input, args.target_env)?;
    let module = input.parse()?;
    let function = Some(args.target_function).filter(|&id| id != 0);
    let options = Options { step_limit: args.step_limit, function, rules: args.validator.options(args.target_env) };
    let reduced = interrupt::deferred(|stop| {
        let mut test = Test::new(&args.test, args.temp_file_prefix.clone(), stop)?;
        let reduced = spirel_reduce::reduce(&module, &options, |words| {
            let is_interesting = test.accepts(words)?;
            // A reduction that is interrupted leaves the best so far.
            if is_interesting && files::is_own_file(&args.output) {
                files::write(&args.output, to_bytes(words))?;
            }
            anyhow::Ok(is_interesting)
        });
        reduced.map_err(|error| match error.downcast_ref() {
            Some(spirel_reduce::Error::InvalidInput(report)) => crate::fuzz::invalid(report.clone(), &input.name),
            _ => error.context(input.name.clone()),
        })
    })?;
    files::write(&args.output, to_bytes(&reduced.words))?;
    let (before, after) = (module.inst_count(), Module::parse(&reduced.words[..])?.inst_count());
    let rest = if reduced.is_complete { "" } else { "; a higher --step-limit may cut more" };
    tell!("reduced from {before} to {after} instructions in {} steps{rest}", reduced.steps);
    Ok(ExitCode::SUCCESS)
}
