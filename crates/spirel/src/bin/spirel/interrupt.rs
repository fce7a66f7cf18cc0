//! Ctrl-C, `kill` and a closed terminal, for the subcommands that have processes to end and folders to remove first.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// Runs `job`, which returns soon after its flag is set. The signal that set it then ends the process.
pub fn deferred<T>(job: impl FnOnce(&AtomicBool) -> Result<T>) -> Result<T> {
    let (stop, caught) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let is_done = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup()) {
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

/// The signal of a closed terminal, unless `nohup` has set it to be ignored.
#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe interface reads how a signal is handled")]
fn hangup() -> Option<c_int> {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hangup() -> Option<c_int> {
    None
}
