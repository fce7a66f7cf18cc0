//! How each toolchain does a job, and how that is timed.

use super::jobs::{Job, Work};
use anyhow::{Context, Result, ensure};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_EXTENSION};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};
use wait4::Wait4;

/// One side of a comparison: a command line that still lacks its files.
pub struct Contender {
    program: PathBuf,
    args: Vec<OsString>,
    /// Whether it prints the time that counts. Otherwise that is its whole process's.
    times_itself: bool,
}

impl Contender {
    pub fn command(program: impl Into<PathBuf>, args: &[&str]) -> Contender {
        Contender { program: program.into(), args: args.iter().map(Into::into).collect(), times_itself: false }
    }

    /// A call into a shared library, or else into the crate.
    fn call(timer: &Path, call: &str, library: Option<PathBuf>) -> Contender {
        let library = library.into_iter().flat_map(|path| ["--library".into(), path.into()]);
        Contender { program: timer.into(), args: library.chain([call.into()]).collect(), times_itself: true }
    }

    fn with(&self, more: &[PathBuf]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).args(more).stdin(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Seconds of CPU time, if the run succeeds.
    pub fn time(&self, files: &[PathBuf]) -> Result<Option<f64>> {
        let cannot_run = || format!("cannot run {}", self.program.display());
        if self.times_itself {
            let output = self.with(files).output().with_context(cannot_run)?;
            return Ok(String::from_utf8(output.stdout)?.trim().parse().ok());
        }
        let used = self.with(files).stdout(Stdio::null()).spawn().with_context(cannot_run)?.wait4()?;
        Ok(used.status.success().then(|| (used.rusage.utime + used.rusage.stime).as_secs_f64()))
    }

    /// The part of each time that starting the program takes.
    pub fn start_up(&self) -> Result<f64> {
        let idle = || if self.times_itself { Ok(None) } else { self.time(&["--version".into()]) };
        (0..3).try_fold(f64::MAX, |least, _| Ok(least.min(idle()?.unwrap_or(0.0))))
    }

    fn has_its_call(&self) -> bool {
        self.with(&[]).status().is_ok_and(|status| status.success())
    }
}

/// Makes a release build of the packages, and gives the path of the first one's program.
pub fn build(packages: &[&str]) -> Result<PathBuf> {
    let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--quiet", "--target-dir"]).arg(&target);
    cargo.args(packages.iter().flat_map(|package| ["--package", package]));
    ensure!(cargo.status()?.success(), "cannot build {}", packages.join(" and "));
    Ok(target.join("release").join(packages[0]).with_extension(EXE_EXTENSION))
}

fn library_file(name: &str) -> String {
    format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
}

/// Where SPIRV-Tools' shared libraries may be: installed with the spirv-opt on the path, or where the
/// system looks. Builds differ in which they have, and only the first name has the optimizer.
fn peer_libraries() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let program = |folder: PathBuf| fs::canonicalize(folder.join("spirv-opt").with_extension(EXE_EXTENSION)).ok();
    let program = env::split_paths(&path).find_map(program);
    let installed = program.iter().flat_map(|program| ["../lib", "../lib64", "."].map(|it| program.with_file_name(it)));
    let in_folder = |folder: PathBuf| ["SPIRV-Tools-opt", "SPIRV-Tools-shared"].map(|it| folder.join(library_file(it)));
    installed.chain([PathBuf::new()]).flat_map(in_folder).collect()
}

/// spirel's side and SPIRV-Tools', or the reason why the job cannot be timed.
pub fn of(job: &Job, spirel: &Path) -> Result<Result<[Contender; 2], String>> {
    let (call, library) = match &job.work {
        Work::Tool { name, args } => {
            let args: Vec<&str> = args.iter().map(String::as_str).collect();
            let ours = Contender::command(spirel, &[&[*name], &args[..]].concat());
            return Ok(Ok([ours, Contender::command(format!("spirv-{name}"), &args)]));
        }
        Work::RustCall(call) => (call, None),
        Work::CCall(call) => (call, Some(spirel.with_file_name(library_file("spirel")))),
    };
    let timer = build(&["time-call"])?;
    let ours = Contender::call(&timer, call, library);
    let mut peers = peer_libraries().into_iter().map(|library| Contender::call(&timer, call, Some(library)));
    Ok(match peers.find(Contender::has_its_call) {
        _ if !ours.has_its_call() => Err(format!("{} is not beside {}", library_file("spirel"), spirel.display())),
        Some(peer) => Ok([ours, peer]),
        None => Err("no shared library of SPIRV-Tools has this call".into()),
    })
}
