//! `spirel stats`.

use crate::files::{self, Input};
use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use spirel_grammar::TargetEnv;
use spirel_inspect::Stats;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel stats shader.spv
  spirel opt -O shader.spv -o - | spirel stats shader.spv -";

/// Show size by section, function and kind of instruction
#[derive(Parser)]
#[command(name = "stats", before_help = EXAMPLES)]
struct Args {
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// A second module, to show beside the first
    after: Option<PathBuf>,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// How many functions and kinds to list; 0 lists all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// The environment whose SPIR-V version a .spvasm input gets
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = Args::from_arg_matches(&crate::matches(command(), args)?)?;
    let before = Input::read(&args.input, args.target_env)?;
    let after = args.after.map(|path| Input::read(&path, args.target_env)).transpose()?;
    let stats = Stats::new(&before.parse()?, after.as_ref().map(Input::parse).transpose()?.as_ref());
    files::write(&args.output, stats.render(if args.top == 0 { usize::MAX } else { args.top }).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
