//! `spirel as`.

use crate::arguments;
use crate::files;
use crate::plain::Plain;
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use spirel_grammar::TargetEnv;
use spirel_text::AssembleOptions;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel as shader.spvasm -o shader.spv
  spirel as --target-env vulkan1.1 --preserve-numeric-ids shader.spvasm -o shader.spv";

/// Assemble text into a binary module
#[derive(Parser, Default)]
#[command(name = "as", before_help = EXAMPLES)]
struct Args {
    /// The assembly text
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the module
    #[arg(short, value_name = "FILE", default_value = "out.spv")]
    output: PathBuf,
    /// Give the module this environment's SPIR-V version [default: that of a leading `; Version:` comment, or 1.6]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// Make %7 id 7; other names fill the gaps
    #[arg(long)]
    preserve_numeric_ids: bool,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = match Plain::read(&args) {
        Some(Plain { input, output: Some(output), target_env }) => {
            Args { input, output, target_env, ..Args::default() }
        }
        _ => arguments::parse(args)?,
    };
    let options = AssembleOptions { target_env: args.target_env, preserve_numeric_ids: args.preserve_numeric_ids };
    let words = files::assemble_input(&args.input, &options)?;
    files::write(&args.output, spirel_binary::to_bytes(&words))?;
    Ok(ExitCode::SUCCESS)
}
