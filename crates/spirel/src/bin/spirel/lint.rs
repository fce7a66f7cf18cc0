//! `spirel lint`.

use crate::files::Input;
use crate::val::Format;
use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel lint shader.spv
  spirel lint --deny-warnings --format=json shader.spv";

/// Warn of derivatives under divergent control flow
#[derive(Parser)]
#[command(name = "lint", before_help = EXAMPLES)]
struct Args {
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// How to report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Exit with status 1 if there is a warning
    #[arg(long)]
    deny_warnings: bool,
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
    let report = spirel_inspect::lint(&input.parse()?).unwrap_or_else(|errors| errors).in_file(&input.name);
    args.format.print(&report)?;
    Ok(ExitCode::from(u8::from(report.has_errors() || (args.deny_warnings && !report.diagnostics.is_empty()))))
}
