//! `spirel diff`.

use crate::arguments::{self, AssemblyEnv};
use crate::files;
use crate::terminal::Colors;
use anyhow::Result;
use clap::{Command, CommandFactory, Parser};
use spirel_inspect::{DiffOptions, MatchOptions, diff};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel diff before.spv after.spv
  spirel opt -O shader.spv -o - | spirel diff shader.spv -";

/// Compare two modules by structure, whatever their numbering
#[derive(Parser)]
#[command(name = "diff", before_help = EXAMPLES)]
struct Args {
    /// The module whose ids the diff uses: a binary or a .spvasm file
    source: PathBuf,
    /// The module to compare it with
    destination: PathBuf,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// How many unchanged instructions to show around a change
    #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
    unified: usize,
    /// List every instruction, as spirv-diff does
    #[arg(long)]
    full: bool,
    /// Exit with status 1 if the modules differ
    #[arg(long)]
    exit_code: bool,
    /// Use colour even when the output is not a terminal
    #[arg(long)]
    color: bool,
    /// Use no colour; wins over --color
    #[arg(long)]
    no_color: bool,
    /// Do not line up the opcodes
    #[arg(long)]
    no_indent: bool,
    /// Leave out the version, generator and schema
    #[arg(long)]
    no_header: bool,
    /// End with the destination's id for each of the source's
    #[arg(long)]
    with_id_map: bool,
    /// Do not pair variables by descriptor set and binding
    #[arg(long)]
    ignore_set_binding: bool,
    /// Do not pair variables by location
    #[arg(long)]
    ignore_location: bool,
    #[command(flatten)]
    env: AssemblyEnv,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let source = args.env.read(&args.source)?;
    let destination = args.env.read(&args.destination)?;
    let (old, new) = (source.parse()?, destination.parse()?);
    let colors = if args.no_color { Colors::None } else { files::colors(&args.output, args.color, &[&old, &new]) };
    let options = DiffOptions {
        matching: MatchOptions { ignore_set_binding: args.ignore_set_binding, ignore_location: args.ignore_location },
        names: [&source.name, &destination.name],
        context: (!args.full).then_some(args.unified),
        header: !args.no_header,
        indent: !args.no_indent,
        color: colors == Colors::Own,
        id_map: args.with_id_map,
    };
    let diff = diff(&old, &new, &options);
    files::write_colored(&args.output, colors, |sink| sink.write_all(&diff.text))?;
    Ok(ExitCode::from(u8::from(args.exit_code && diff.added + diff.removed > 0)))
}
