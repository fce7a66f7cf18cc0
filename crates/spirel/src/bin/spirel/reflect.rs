//! `spirel reflect`.

use crate::arguments::{self, ModuleArgs};
use crate::files;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory, Parser};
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
    #[command(flatten)]
    module: ModuleArgs,
    /// Where to write the description
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = args.module.read()?;
    let reflection = spirel_run::reflect(&input.parse()?).with_context(|| input.name.clone())?;
    let text = if args.json { reflection.to_json() } else { reflection.to_string() };
    files::write(&args.output, text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
