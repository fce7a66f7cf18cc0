//! `spirel reflect`.

use crate::arguments::{self, ModuleArgs};
use crate::files;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory, Parser};
use serde::Serialize;
use spirel_run::Reflection;
use spirel_val::Requirement;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel reflect shader.spv
  spirel reflect --json shader.spv -o shader.json";

/// Print a module's entry points, bindings, layouts, inputs, outputs, constants, and what it needs of a device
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

#[derive(Serialize)]
struct Description {
    #[serde(flatten)]
    reflection: Reflection,
    requirements: Vec<Requirement>,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = args.module.read()?;
    let module = input.parse()?;
    let reflection = spirel_run::reflect(&module).with_context(|| input.name.clone())?;
    let requirements = spirel_val::requirements(&module);
    let text = if args.json {
        serde_json::to_string_pretty(&Description { reflection, requirements })? + "\n"
    } else {
        let heading = if requirements.is_empty() { "" } else { "requirements of a Vulkan device\n" };
        let lines: String = requirements.iter().map(|requirement| format!("  {requirement}\n")).collect();
        format!("{reflection}{heading}{lines}")
    };
    files::write(&args.output, text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
