//! `spirel objdump`.

use crate::arguments::{self, ModuleArgs};
use crate::{files, output};
use anyhow::{Context, Result, ensure};
use clap::{Command, CommandFactory, Parser};
use spirel_inspect::{Source, compiler_commands, entry_points, file_names, sources};
use spirel_text::printable;
use std::ffi::OsString;
use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel objdump --source --list shader.spv
  spirel objdump --source --outdir sources shader.spv";

/// A module can name one string many times, and so stand for far more text than it holds.
const MOST_BYTES: u64 = 1 << 30;

/// List and extract the sources embedded in a module
#[derive(Parser)]
#[command(name = "objdump", before_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// Print the embedded source files; the default
    #[arg(long)]
    source: bool,
    /// Print each entry point's name and stage
    #[arg(long)]
    entrypoint: bool,
    /// Print the options that the compiler recorded
    #[arg(long)]
    compiler_cmd: bool,
    /// Print only the names of the source files
    #[arg(long)]
    list: bool,
    /// Write the source files into this folder, under their base names
    #[arg(long, value_name = "FOLDER", default_value = "-")]
    outdir: PathBuf,
    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
}

pub fn command() -> Command {
    Args::command()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let input = args.module.read()?;
    let (module, mut out, mut shown) = (input.parse_declarations()?, Vec::new(), Vec::new());
    for entry in entry_points(&module).iter().filter(|_| args.entrypoint) {
        writeln!(out, "{}\t{}", printable(entry.name), entry.model)?;
    }
    for command in compiler_commands(&module).iter().filter(|_| args.compiler_cmd) {
        writeln!(out, "{}", printable(command))?;
    }
    let extracts = !files::is_standard_stream(&args.outdir);
    if args.source || args.list || extracts || !(args.entrypoint || args.compiler_cmd) {
        let sources = sources(&module);
        let size = |source: &Source| source.name.len() as u64 + if args.list { 0 } else { source.text_len() };
        let total: u64 = sources.iter().map(size).sum();
        ensure!(total <= MOST_BYTES, "{}: its sources come to {total} bytes, above the limit of 1 GiB", input.name);
        if args.list {
            sources.iter().try_for_each(|source| writeln!(out, "{}", printable(&source.name)))?;
        } else if extracts {
            extract(sources, &args.outdir, args.force, &mut out)?;
        } else {
            shown = sources;
        }
    }
    files::write_with(Path::new("-"), |sink| {
        // Long texts pass the buffer by, uncopied.
        let mut sink = BufWriter::new(sink);
        sink.write_all(&out)?;
        for source in &shown {
            writeln!(sink, "{}:", printable(&source.name))?;
            source.parts.iter().try_for_each(|part| sink.write_all(part))?;
            sink.write_all(b"\n\n")?;
        }
        sink.flush()
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the sources that have text, and lists their paths in `out`.
fn extract(mut sources: Vec<Source>, folder: &Path, force: bool, out: &mut Vec<u8>) -> Result<()> {
    for source in sources.extract_if(.., |source| source.parts.is_empty()) {
        tell!("warning: the module names {}, but does not hold its text", printable(&source.name));
    }
    let paths: Vec<PathBuf> = file_names(&sources).iter().map(|name| folder.join(name)).collect();
    for path in &paths {
        ensure!(force || path.symlink_metadata().is_err(), "{} exists; --force replaces it", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (source, path) in sources.iter().zip(&paths) {
        // A symbolic link is replaced, not followed out of the folder.
        let written =
            output::rename_into(path, None, |sink| source.parts.iter().try_for_each(|part| sink.write_all(part)));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "{}", path.display())?;
    }
    Ok(())
}
