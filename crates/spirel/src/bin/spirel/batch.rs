//! Work on many files: finding them, sharing them among threads, and the summary.

use crate::{files, terminal};
use anyhow::{Result, anyhow, ensure};
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{fs, thread};
use walkdir::{DirEntry, WalkDir};

/// One input file.
pub struct Source {
    pub path: PathBuf,
    /// Its path within the folder that was given, or its name if it was given itself.
    pub relative: PathBuf,
    pub size: u64,
}

impl Source {
    fn new(path: &Path, root: &Path) -> Source {
        let within = path.strip_prefix(root).ok().filter(|within| !within.as_os_str().is_empty());
        let relative = within.map_or_else(|| path.file_name().unwrap_or_default().into(), PathBuf::from);
        Source { path: path.into(), relative, size: fs::metadata(path).map_or(0, |metadata| metadata.len()) }
    }
}

/// The files among `inputs`, and the `.spv` files under its folders in order of name. The search does
/// not enter `skipped`. What it cannot read is listed too, so that it fails in its turn.
pub fn find(inputs: &[PathBuf], skipped: Option<&Path>) -> Result<Vec<Source>> {
    let is_module = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spv"));
    let skipped = skipped.and_then(|folder| folder.canonicalize().ok());
    let is_skipped = |entry: &DirEntry| {
        skipped.is_some()
            && entry.depth() > 0
            && entry.file_type().is_dir()
            && entry.path().canonicalize().ok() == skipped
    };
    let mut sources = Vec::new();
    for input in inputs {
        if files::is_standard_stream(input) || !input.is_dir() {
            sources.push(Source::new(input, input));
            continue;
        }
        let before = sources.len();
        let walk = WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_skipped(entry)) {
            let path = match &entry {
                Ok(entry) => Some(entry.path()).filter(|path| entry.file_type().is_file() && is_module(path)),
                Err(error) if error.loop_ancestor().is_some() => None,
                Err(error) => error.path().filter(|path| is_module(path) || path.is_dir()),
            };
            sources.extend(path.map(|path| Source::new(path, input)));
        }
        ensure!(sources.len() > before, "there is no .spv file under {}", input.display());
    }
    Ok(sources)
}

#[derive(clap::Args, Default)]
pub struct Jobs {
    /// How many files to work on at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Jobs {
    /// What `work` makes of each source, in their order. The largest start first, so that none is left for last.
    pub fn each<T: Send + Sync>(&self, sources: &[Source], work: impl Fn(&Source) -> T + Sync) -> Vec<T> {
        let results: Vec<OnceLock<T>> = sources.iter().map(|_| OnceLock::new()).collect();
        let mut queue: Vec<_> = sources.iter().zip(&results).collect();
        queue.sort_by_key(|(source, _)| Reverse(source.size));
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let worker = || {
            while let Some((source, result)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                result.get_or_init(|| work(source));
                terminal::progress(format_args!(
                    "{} of {} files",
                    done.fetch_add(1, Ordering::Relaxed) + 1,
                    sources.len()
                ));
            }
        };
        let threads = self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
        thread::scope(|scope| {
            // Threads that the system refuses leave their share to the others.
            (1..threads.min(sources.len())).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, worker));
            worker();
        });
        terminal::progress("");
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }
}

/// Makes a panic the failure of one file.
pub fn without_panic<T>(path: &Path, job: impl FnOnce() -> Result<T>) -> Result<T> {
    let caught = panic::catch_unwind(AssertUnwindSafe(job));
    caught
        .unwrap_or_else(|payload| Err(anyhow!(spirel::Error::from_panic(&*payload)).context(files::display_name(path))))
}

/// Prints a run's last line, and gives its exit status.
pub fn summarize(state: &str, good: usize, total: usize, sizes: &str, start: Instant) -> ExitCode {
    let failed = if good < total { format!(", {} failed", total - good) } else { String::new() };
    let (noun, seconds) = (if total == 1 { "module" } else { "modules" }, start.elapsed().as_secs_f64());
    tell!("{good} of {total} {noun} {state}{failed}; {sizes}; took {seconds:.2} s");
    if good < total { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
