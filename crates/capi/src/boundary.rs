//! Passing buffers and strings to and from C.

use crate::diagnostic::{Failure, Status};
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

/// Where a function stores a pointer to its result. What is there on entry may be garbage.
pub type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<Option<Box<T>>>>;

/// `spv_binary_t` and `spv_text_t`. C sees the first two fields, and may change them.
#[repr(C)]
pub struct Buffer<T> {
    start: *mut T,
    length: usize,
    owner: Vec<T>,
}

impl<T> Buffer<T> {
    /// Shows C the first `length` items.
    pub fn new(mut owner: Vec<T>, length: usize) -> Buffer<T> {
        Buffer { start: owner.as_mut_ptr(), length, owner }
    }
}

/// Stores the module that `make` gives in `out`, or null if it fails.
pub fn store_module(out: Out<Buffer<u32>>, make: impl FnOnce() -> Result<Vec<u32>, Failure>) -> Result<(), Failure> {
    let out = required(out, "the place for the result")?.write(None);
    let words = make()?;
    let length = words.len();
    *out = Some(Box::new(Buffer::new(words, length)));
    Ok(())
}

pub fn required<T>(pointer: Option<T>, what: &str) -> Result<T, Failure> {
    pointer.ok_or_else(|| Failure::new(Status::INVALID_POINTER, format!("{what} is null")))
}

/// A C array. Null counts as empty.
pub unsafe fn slice<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, length) } }
}

/// A C string. Null counts as empty.
pub unsafe fn string<'a>(text: *const c_char) -> Cow<'a, str> {
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[apply(export)]
extern "C" fn spvBinaryDestroy(_: Option<Box<Buffer<u32>>>) {}

#[apply(export)]
extern "C" fn spvTextDestroy(_: Option<Box<Buffer<u8>>>) {}
