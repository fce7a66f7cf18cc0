//! `spirel install-shims`, and the names under which this program is one of SPIRV-Tools' commands.

use crate::arguments;
use anyhow::{Context, Result, ensure};
use clap::{Command, CommandFactory, Parser};
use memchr::memmem;
use std::env::consts::EXE_SUFFIX;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

#[cfg(not(unix))]
use std::fs::copy as link;
#[cfg(unix)]
use std::os::unix::fs::symlink as link;

const EXAMPLES: &str = "Examples:
  spirel install-shims ~/.local/bin
  spirel install-shims build/tools && PATH=$PWD/build/tools:$PATH make";

/// The subcommands that `spirv-NAME` stands for.
const TOOLS: &str = "as cfg diff dis fuzz link lint objdump opt reduce val";

/// Make links named spirv-opt, spirv-val and so on, which run as those tools
#[derive(Parser)]
#[command(name = "install-shims", before_help = EXAMPLES)]
struct Args {
    /// The folder for the links
    dir: PathBuf,
    /// Replace files of those names
    #[arg(long)]
    force: bool,
}

pub fn command() -> Command {
    Args::command()
}

/// The subcommand that the program's own name selects.
pub fn tool_called(program: &OsStr) -> Option<&'static str> {
    let name = Path::new(program).file_stem()?.as_encoded_bytes().strip_prefix(b"spirv-")?;
    TOOLS.split(' ').find(|tool| tool.as_bytes() == name)
}

/// The status of the three tools that answer malformed input with another than 1.
pub fn failure_status(tool: &str, error: &anyhow::Error) -> Option<ExitCode> {
    match tool {
        "as" if error.is::<crate::files::Rendered>() => Some(251.into()),
        "cfg" | "dis" if error.is::<spirel::binary::ParseError>() => Some(252.into()),
        _ => None,
    }
}

/// Whether an earlier `install-shims` made this file, perhaps in another release.
fn is_ours(shim: &Path, program: &Path) -> bool {
    /// Every release has this in its help, so a copy of the program holds it.
    const MARK: &[u8] = b"spirel install-shims ~/.local/bin";
    match shim.read_link() {
        Ok(target) => target.file_name() == program.file_name(),
        Err(_) => cfg!(not(unix)) && fs::read(shim).is_ok_and(|copy| memmem::find(&copy, MARK).is_some()),
    }
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let program = env::current_exe().and_then(fs::canonicalize).context("cannot find this program's file")?;
    let shims: Vec<PathBuf> = TOOLS.split(' ').map(|tool| args.dir.join(format!("spirv-{tool}{EXE_SUFFIX}"))).collect();
    let is_taken = |shim: &Path| shim.symlink_metadata().is_ok();
    for shim in &shims {
        ensure!(
            args.force || !is_taken(shim) || is_ours(shim, &program),
            "{} already exists; --force replaces it",
            shim.display()
        );
    }
    fs::create_dir_all(&args.dir).with_context(|| format!("cannot create {}", args.dir.display()))?;
    for shim in &shims {
        let cleared = if is_taken(shim) { fs::remove_file(shim) } else { Ok(()) };
        cleared.and_then(|()| link(&program, shim)).with_context(|| format!("cannot create {}", shim.display()))?;
    }
    tell!("Made {} links in {}. Put that folder first in PATH.", shims.len(), args.dir.display());
    Ok(ExitCode::SUCCESS)
}
