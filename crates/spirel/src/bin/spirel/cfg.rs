//! `spirel cfg`.

use crate::arguments::{self, ModuleArgs};
use crate::files;
use anyhow::{Result, anyhow};
use clap::{Command, CommandFactory, Parser};
use spirel_inspect::{GraphOptions, control_flow_graph};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel cfg shader.spv | dot -Tsvg -o shader.svg
  spirel cfg --instructions --function main shader.spv -o main.dot";

/// Draw control flow as a Graphviz graph
#[derive(Parser)]
#[command(name = "cfg", before_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// List each block's instructions
    #[arg(long)]
    instructions: bool,
    /// Draw only the function with this name or %id; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = args.module.read()?;
    let options = GraphOptions { instructions: args.instructions, functions: args.function };
    let graph = control_flow_graph(&input.parse()?, &options)
        .map_err(|name| anyhow!("{} has no function `{name}`", input.name))?;
    files::write(&args.output, graph.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
