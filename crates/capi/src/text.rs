//! Assembling and disassembling.

use crate::boundary::{Buffer, Out, c_string, required, slice, store_module};
use crate::context::{Context, within};
use crate::diagnostic::{Diagnostic, Failure, Status};
use spirel::binary::{Module, ParseOptions};
use spirel::{AssembleOptions, DisassembleOptions};
use spirel_grammar::Family;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::sync::LazyLock;

const PRESERVE_NUMERIC_IDS: u32 = 1 << 1;

const PRINT: u32 = 1 << 1;
const COLOR: u32 = 1 << 2;
const INDENT: u32 = 1 << 3;
const SHOW_BYTE_OFFSET: u32 = 1 << 4;
const NO_HEADER: u32 = 1 << 5;
const FRIENDLY_NAMES: u32 = 1 << 6;
const COMMENT: u32 = 1 << 7;
const NESTED_INDENT: u32 = 1 << 8;
const REORDER_BLOCKS: u32 = 1 << 9;
const HANDLE_UNKNOWN_OPCODES: u32 = 1 << 10;

unsafe extern "C" {
    fn fflush(stream: *mut c_void) -> c_int;
}

#[apply(export)]
unsafe extern "C" fn spvTextToBinary(
    context: Option<&Context>,
    text: *const u8,
    length: usize,
    out: Out<Buffer<u32>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    unsafe { spvTextToBinaryWithOptions(context, text, length, 0, out, diagnostic) }
}

#[apply(export)]
unsafe extern "C" fn spvTextToBinaryWithOptions(
    context: Option<&Context>,
    text: *const u8,
    length: usize,
    options: u32,
    out: Out<Buffer<u32>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    within(context, diagnostic, |env| {
        store_module(out, || {
            let options =
                AssembleOptions { target_env: Some(env), preserve_numeric_ids: options & PRESERVE_NUMERIC_IDS != 0 };
            let bytes = unsafe { slice(text, length) };
            // Callers often count the terminator. An empty string, unlike a null one, is an empty module.
            let bytes = match std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, |text| text.to_bytes()) {
                [] if !text.is_null() => b"\n",
                bytes => bytes,
            };
            Ok(spirel::assemble_with(bytes, &options)?)
        })
    })
}

#[apply(export)]
unsafe extern "C" fn spvBinaryToText(
    context: Option<&Context>,
    words: *const u32,
    count: usize,
    options: u32,
    out: Out<Buffer<u8>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    let has = |bit: u32| options & bit != 0;
    let out = out.map(|out| out.write(None));
    within(context, diagnostic, |_| {
        let parsing = ParseOptions { allow_unknown: has(HANDLE_UNKNOWN_OPCODES) };
        let module = Module::parse_with(unsafe { slice(words, count) }.into(), parsing)?;
        let options = DisassembleOptions {
            header: !has(NO_HEADER),
            indent: has(INDENT),
            friendly_names: has(FRIENDLY_NAMES),
            nested_indent: has(NESTED_INDENT),
            reorder_blocks: has(REORDER_BLOCKS),
            offsets: has(SHOW_BYTE_OFFSET),
            comments: has(COMMENT),
            color: has(COLOR),
        };
        let mut listing = spirel::text::disassemble(&module, &options);
        if has(PRINT) {
            // What the caller has printed comes first.
            unsafe { fflush(std::ptr::null_mut()) };
            let written = std::io::stdout().write_all(&listing);
            return written.map_err(|error| Failure::new(Status::INTERNAL, format!("cannot print: {error}")));
        }
        let length = listing.len();
        listing.push(0);
        *required(out, "the place for the text")? = Some(Box::new(Buffer::new(listing, length)));
        Ok(())
    })
}

#[apply(export)]
extern "C" fn spvOpcodeString(opcode: u32) -> *const c_char {
    // The grammar's own names have no terminators.
    static NAMES: LazyLock<Vec<CString>> =
        LazyLock::new(|| Family::INSTRUCTIONS.entries().iter().map(|entry| c_string(&entry.name()[2..])).collect());
    let row = Family::INSTRUCTIONS.entries().binary_search_by_key(&opcode, |entry| entry.value);
    row.map_or(c"unknown", |row| NAMES[row].as_c_str()).as_ptr()
}
