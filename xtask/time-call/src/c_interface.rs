//! The calls of `libspirv.h` in a shared library, which is spirel's or SPIRV-Tools'.
#![allow(unsafe_code, reason = "C functions cannot be called without it")]

use crate::{Call, Caller, Input};
use anyhow::Result;
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

/// Any of the interface's opaque pointers.
type Handle = *mut c_void;
type Create = unsafe extern "C" fn(c_int) -> Handle;
type CreateOptions = unsafe extern "C" fn() -> Handle;
type Visit = unsafe extern "C" fn(Handle);
type Validate = unsafe extern "C" fn(Handle, *const u32, usize, *mut Handle) -> c_int;
type Optimize = unsafe extern "C" fn(Handle, *const u32, usize, *mut Handle, Handle) -> c_int;
type Assemble = unsafe extern "C" fn(Handle, *const u8, usize, *mut Handle, *mut Handle) -> c_int;
type Disassemble = unsafe extern "C" fn(Handle, *const u32, usize, u32, *mut Handle, *mut Handle) -> c_int;

const SUCCESS: c_int = 0;
const ENV_UNIVERSAL_1_6: c_int = 24;
const INDENT_AND_FRIENDLY_NAMES: u32 = 0x8 | 0x40;

pub struct CInterface(Library);

/// Runs a call that hands out a result, and frees that.
unsafe fn succeeds(destroy: Visit, call: impl FnOnce(*mut Handle) -> c_int) -> bool {
    let mut result = null_mut();
    let status = call(&mut result);
    // SAFETY: the caller names the function for this kind of result, and each takes null.
    unsafe { destroy(result) };
    status == SUCCESS
}

impl CInterface {
    pub fn load(path: &Path) -> Result<CInterface> {
        // SAFETY: the user chose the library in order to run it.
        Ok(CInterface(unsafe { Library::new(path)? }))
    }

    /// `F` must be the function's type.
    unsafe fn get<F: Copy>(&self, name: &str) -> Result<F> {
        Ok(*unsafe { self.0.get::<F>(name.as_bytes())? })
    }

    /// A context lives as long as the process, and is not timed. An optimizer serves one run, and is.
    pub fn caller(&self, call: Call) -> Result<Caller<'_>> {
        // SAFETY: the types are those of `libspirv.h`, each buffer comes with its length, and the closures
        // cannot outlive the library.
        unsafe {
            let context = self.get::<Create>("spvContextCreate")?(ENV_UNIVERSAL_1_6);
            let (free_binary, free_text) = (self.get("spvBinaryDestroy")?, self.get("spvTextDestroy")?);
            Ok(match call {
                Call::Validate => {
                    let validate: Validate = self.get("spvValidateBinary")?;
                    Box::new(move |Input { words, .. }| {
                        validate(context, words.as_ptr(), words.len(), null_mut()) == SUCCESS
                    })
                }
                Call::Assemble => {
                    let assemble: Assemble = self.get("spvTextToBinary")?;
                    Box::new(move |Input { bytes, .. }| {
                        succeeds(free_binary, |out| assemble(context, bytes.as_ptr(), bytes.len(), out, null_mut()))
                    })
                }
                Call::Disassemble => {
                    let (list, style): (Disassemble, _) = (self.get("spvBinaryToText")?, INDENT_AND_FRIENDLY_NAMES);
                    Box::new(move |Input { words, .. }| {
                        succeeds(free_text, |out| list(context, words.as_ptr(), words.len(), style, out, null_mut()))
                    })
                }
                Call::Optimize => {
                    let (create, run): (Create, Optimize) =
                        (self.get("spvOptimizerCreate")?, self.get("spvOptimizerRun")?);
                    let register: Visit = self.get("spvOptimizerRegisterPerformancePasses")?;
                    let destroy: Visit = self.get("spvOptimizerDestroy")?;
                    let options = self.get::<CreateOptions>("spvOptimizerOptionsCreate")?();
                    Box::new(move |Input { words, .. }| {
                        let optimizer = create(ENV_UNIVERSAL_1_6);
                        register(optimizer);
                        let done =
                            succeeds(free_binary, |out| run(optimizer, words.as_ptr(), words.len(), out, options));
                        destroy(optimizer);
                        done
                    })
                }
            })
        }
    }
}
