//! Users' commands, which campaigns and the `spirel` command share: splitting one, and waiting for it.

use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// Splits a line as a POSIX shell would, unless a quotation is not closed. On Windows a backslash belongs
/// to a path, and escapes nothing.
pub fn split(line: &str) -> Option<Vec<String>> {
    if !cfg!(windows) {
        return shlex::split(line);
    }
    // No argument can hold a NUL, so that is free to stand in.
    Some(shlex::split(&line.replace('\\', "\0"))?.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// Asks for a child's status until it has one, or until `gives_up`.
pub fn wait(
    mut try_wait: impl FnMut() -> io::Result<Option<ExitStatus>>,
    gives_up: impl Fn() -> bool,
) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = try_wait()?;
        if status.is_some() || gives_up() {
            return Ok(status);
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_micros(200), Duration::from_millis(20)));
    }
}
