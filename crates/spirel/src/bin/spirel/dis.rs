//! `spirel dis`.

use crate::arguments::{self, AssemblyEnv, ModuleArgs};
use crate::files;
use crate::plain::Plain;
use crate::terminal::Colors;
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use spirel_binary::ParseOptions;
use spirel_text::{DisassembleOptions, disassemble_to};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel dis shader.spv
  spirel dis --comment --nested-indent --reorder-blocks shader.spv
  spirel dis --raw-id shader.spv -o shader.spvasm";

/// Disassemble a module into text
#[derive(Parser, Default)]
#[command(name = "dis", before_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// Where to write the text
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Use colour even when the output is not a terminal
    #[arg(long, overrides_with = "no_color")]
    color: bool,
    /// Use no colour
    #[arg(long)]
    no_color: bool,
    /// Do not line up the opcodes
    #[arg(long)]
    no_indent: bool,
    /// Leave out the comments that describe the header
    #[arg(long)]
    no_header: bool,
    /// Show ids as numbers instead of friendly names
    #[arg(long)]
    raw_id: bool,
    /// Indent blocks by their depth in structured control flow
    #[arg(long)]
    nested_indent: bool,
    /// List blocks in the order of structured control flow
    #[arg(long)]
    reorder_blocks: bool,
    /// Show each instruction's byte offset
    #[arg(long)]
    offsets: bool,
    /// Add section headings, and show decorations beside their targets
    #[arg(long)]
    comment: bool,
    /// Print what the grammar lacks as OpUnknown instead of failing
    #[arg(long)]
    handle_unknown_opcodes: bool,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = match Plain::read(&args) {
        Some(Plain { input, output, target_env }) => {
            let module = ModuleArgs { input, env: AssemblyEnv { target_env } };
            Args { module, output: output.unwrap_or("-".into()), ..Args::default() }
        }
        None => arguments::parse(args)?,
    };
    let input = args.module.read()?;
    let module = input.parse_with(ParseOptions { allow_unknown: args.handle_unknown_opcodes })?;
    let colors = if args.no_color { Colors::None } else { files::colors(&args.output, args.color, &[&module]) };
    let options = DisassembleOptions {
        header: !args.no_header,
        indent: !args.no_indent,
        friendly_names: !args.raw_id,
        nested_indent: args.nested_indent,
        reorder_blocks: args.reorder_blocks,
        offsets: args.offsets,
        comments: args.comment,
        color: colors == Colors::Own,
    };
    files::write_colored(&args.output, colors, |sink| disassemble_to(&module, &options, sink))?;
    Ok(ExitCode::SUCCESS)
}
