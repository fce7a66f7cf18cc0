//! `spirel opt`.

use crate::files::{self, Input};
use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Optimize a module
#[derive(Parser)]
#[command(name = "opt")]
struct Args {
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// The environment that the module is for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = Args::from_arg_matches(&crate::matches(command(), args)?)?;
    let input = Input::read(&args.input, args.target_env)?;
    files::write(&args.output, spirel_binary::to_bytes(input.parse()?.words()))?;
    Ok(ExitCode::SUCCESS)
}
