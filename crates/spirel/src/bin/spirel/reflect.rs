//! `spirel reflect`.

use crate::files::{self, Input};
use anyhow::{Context, Result};
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel reflect shader.spv
  spirel reflect --json shader.spv -o shader.json";

/// Print a module's entry points, bindings, layouts, inputs, outputs and constants
#[derive(Parser)]
#[command(name = "reflect", before_help = EXAMPLES)]
struct Args {
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the description
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
    /// The environment whose SPIR-V version a .spvasm input gets
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = Args::from_arg_matches(&crate::matches(command(), args)?)?;
    let input = Input::read(&args.input, args.target_env)?;
    let reflection = spirel_run::reflect(&input.parse()?).with_context(|| input.name.clone())?;
    let text = if args.json { reflection.to_json() } else { reflection.to_string() };
    files::write(&args.output, text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
