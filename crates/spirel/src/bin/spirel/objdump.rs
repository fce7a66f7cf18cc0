//! `spirel objdump`.

use crate::arguments::{self, ModuleArgs};
use crate::files;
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
        for Source { name, text } in &shown {
            [printable(name).as_bytes(), b":\n", text, b"\n\n"].iter().try_for_each(|part| sink.write_all(part))?;
        }
        sink.flush()
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Writes the sources that have text, and lists their paths in `out`.
fn extract(mut sources: Vec<Source>, folder: &Path, force: bool, out: &mut Vec<u8>) -> Result<()> {
    for source in sources.extract_if(.., |source| source.text.is_empty()) {
        tell!("warning: the module names {}, but does not hold its text", printable(&source.name));
    }
    let paths: Vec<PathBuf> = file_names(&sources).iter().map(|name| folder.join(name)).collect();
    for path in &paths {
        ensure!(force || path.symlink_metadata().is_err(), "{} exists; --force replaces it", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (source, path) in sources.iter().zip(&paths) {
        // A symbolic link is replaced, not followed out of the folder.
        let written = files::rename_into(path, None, |sink| sink.write_all(&source.text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(out, "{}", path.display())?;
    }
    Ok(())
}
