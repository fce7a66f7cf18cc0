//! The process's entry on Linux with glibc. Rust's own reads the memory map and sets up a stack for
//! reporting overflows, which is a tenth of a small job; nothing here recurses on its input.
#![allow(unsafe_code, reason = "the C entry point cannot be declared without it")]

use libc::{SIG_IGN, SIGPIPE, c_int, signal};
use std::process::ExitCode;

/// What Rust's own entry exits with after a panic.
const PANICKED: u8 = 101;

// SAFETY: the crate is `no_main` wherever this module is compiled, so nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // SAFETY: ignoring a signal runs no handler. A closed pipe is then an error that writers handle.
    unsafe { signal(SIGPIPE, SIG_IGN) };
    let status = std::panic::catch_unwind(crate::main).ok();
    let code = status.and_then(|status| (0..=u8::MAX).find(|&code| ExitCode::from(code) == status));
    // Unlike returning, this flushes standard output.
    std::process::exit(code.unwrap_or(PANICKED).into())
}
