//! `spirel lint`.

use crate::arguments::{self, ModuleArgs};
use crate::val::Format;
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use std::ffi::OsString;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel lint shader.spv
  spirel lint --deny-warnings --format=json shader.spv";

/// Warn of derivatives under divergent control flow
#[derive(Parser)]
#[command(name = "lint", before_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// How to report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with status 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = args.module.read()?;
    let report = spirel_inspect::lint(&input.parse()?).unwrap_or_else(|errors| errors);
    let fails = report.has_errors() || (args.deny_warnings && !report.diagnostics.is_empty());
    args.format.print(report, &args.module.input)?;
    Ok(ExitCode::from(u8::from(fails)))
}
