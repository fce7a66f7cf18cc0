//! `spirel stats`.

use crate::arguments::{self, ModuleArgs};
use crate::files::{self, Input};
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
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
    #[command(flatten)]
    module: ModuleArgs,
    /// A second module, to show beside the first
    after: Option<PathBuf>,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// How many functions and kinds to list; 0 lists all
    #[arg(long, value_name = "N", default_value_t = 15)]
    top: usize,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let before = args.module.read()?;
    let after = args.after.map(|path| args.module.env.read(&path)).transpose()?;
    let stats = Stats::new(&before.parse()?, after.as_ref().map(Input::parse).transpose()?.as_ref());
    files::write(&args.output, stats.render(if args.top == 0 { usize::MAX } else { args.top }).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
