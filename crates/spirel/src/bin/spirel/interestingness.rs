//! The user's test, which the shrinker and the reducer ask about each candidate.

use anyhow::{Context, Result, bail};
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

pub struct Test<'a> {
    command: &'a [OsString],
    stop: &'a AtomicBool,
    prefix: OsString,
    calls: usize,
    /// Holds the candidates unless the user chose a place for them.
    scratch: Option<tempfile::TempDir>,
}

impl<'a> Test<'a> {
    /// `command` is not empty. With a `prefix`, every candidate stays behind as a numbered file.
    pub fn new(command: &'a [OsString], prefix: Option<OsString>, stop: &'a AtomicBool) -> Result<Test<'a>> {
        let scratch = prefix.is_none().then(tempfile::tempdir).transpose().context("cannot make a temporary folder")?;
        let prefix = scratch.as_ref().map(|folder| folder.path().join("temp_").into()).or(prefix).unwrap_or_default();
        Ok(Test { command, stop, prefix, calls: 0, scratch })
    }

    pub fn accepts(&mut self, words: &[u32]) -> Result<bool> {
        let mut path = self.prefix.clone();
        path.push(format!("{:04}.spv", self.calls));
        self.calls += 1;
        fs::write(&path, spirel_binary::to_bytes(words)).with_context(|| format!("cannot write {}", path.display()))?;
        let (program, mut command) = (&self.command[0], Command::new(&self.command[0]));
        // Standard output may be where the result goes.
        command.args(&self.command[1..]).arg(&path).stdin(Stdio::null()).stdout(io::stderr());
        let mut child = command.spawn().with_context(|| format!("cannot run the test {}", program.display()))?;
        let is_stopped = || self.stop.load(Ordering::Relaxed);
        let Some(status) = spirel::process::wait(|| child.try_wait(), is_stopped)?.filter(|_| !is_stopped()) else {
            _ = child.kill().and_then(|()| child.wait());
            bail!("interrupted");
        };
        if self.scratch.is_some() {
            _ = fs::remove_file(&path);
        }
        Ok(status.success())
    }
}
