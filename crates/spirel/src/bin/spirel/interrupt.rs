//! Ctrl-C and `kill`, for the subcommands that have processes to end and folders to remove first.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Runs `job`, which returns soon after its flag is set. The signal that set it then ends the process.
pub fn deferred<T>(job: impl FnOnce(&AtomicBool) -> Result<T>) -> Result<T> {
    let (stop, caught) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let is_done = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, caught.clone(), signal as usize)
            .and_then(|_| flag::register(signal, stop.clone()))
            .and_then(|_| flag::register_conditional_default(signal, is_done.clone()))
            .context("cannot catch signals")?;
    }
    let outcome = job(&stop);
    is_done.store(true, Ordering::SeqCst);
    if stop.load(Ordering::SeqCst) {
        low_level::emulate_default_handler(caught.load(Ordering::SeqCst) as i32)?;
    }
    outcome
}
