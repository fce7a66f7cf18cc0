//! What `src/engine.ts` calls: it fills one buffer with a request and one with each input, runs the call,
//! and copies the reply.
#![allow(unsafe_code, reason = "exporting a name counts as unsafe")]

use spirel_calls::Reply;
use std::cell::RefCell;

thread_local! {
    static ARGUMENTS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    static REPLY: RefCell<Reply> = const { RefCell::new(Reply::Bytes(Vec::new())) };
}

/// Adds an argument of this length, and gives its address.
#[unsafe(no_mangle)]
extern "C" fn add_argument(length: usize) -> *mut u8 {
    ARGUMENTS.with_borrow_mut(|arguments| arguments.push_mut(vec![0; length]).as_mut_ptr())
}

/// Uses the arguments up. Unless it succeeds, the reply is the failure in JSON.
#[unsafe(no_mangle)]
extern "C" fn call() -> bool {
    let arguments = ARGUMENTS.take();
    let arguments: Vec<&[u8]> = arguments.iter().map(Vec::as_slice).collect();
    let Some((request, inputs)) = arguments.split_first() else { return false };
    let outcome = spirel_calls::call(request, inputs);
    let succeeded = outcome.is_ok();
    REPLY.set(outcome.unwrap_or_else(|failure| Reply::Bytes(failure.to_json().into())));
    succeeded
}

#[unsafe(no_mangle)]
extern "C" fn reply_start() -> *const u8 {
    REPLY.with_borrow(|reply| reply.bytes().as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn reply_length() -> usize {
    REPLY.with_borrow(|reply| reply.bytes().len())
}
