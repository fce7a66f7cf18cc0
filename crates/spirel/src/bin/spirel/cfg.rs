//! `spirel cfg`.

use crate::files::{self, Input};
use anyhow::{Result, anyhow};
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use spirel_grammar::TargetEnv;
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
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// List each block's instructions
    #[arg(long)]
    instructions: bool,
    /// Draw only the function with this name or %id; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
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
    let options = GraphOptions { instructions: args.instructions, functions: args.function };
    let graph = control_flow_graph(&input.parse()?, &options)
        .map_err(|name| anyhow!("{} has no function `{name}`", input.name))?;
    files::write(&args.output, graph.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
