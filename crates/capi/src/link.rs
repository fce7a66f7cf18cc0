//! The linker.

use crate::boundary::{Buffer, Out, slice, store_module, string};
use crate::context::{Context, within};
use crate::diagnostic::{Failure, Status};
use spirel::binary::Module;
use spirel::link::{Linker, Variants};
use spirel::{LinkOptions, ir};
use std::ffi::c_char;

/// `spirel_link_input_t`.
#[repr(C)]
struct Input {
    words: *const u32,
    count: usize,
    name: *const c_char,
}

/// `spirel_link_options_t`.
#[repr(C)]
struct Options {
    create_library: bool,
    verify_ids: bool,
    allow_partial_linkage: bool,
    use_highest_version: bool,
    allow_pointer_mismatch: bool,
    variant_capabilities: bool,
    variant_targets: *const c_char,
    variant_architectures: *const c_char,
}

impl Options {
    unsafe fn read(&self) -> Result<LinkOptions, Failure> {
        let (targets, architectures) = unsafe { (string(self.variant_targets), string(self.variant_architectures)) };
        let mut variants = Variants { capabilities: self.variant_capabilities, ..Variants::default() };
        let bad = |table, error| Failure::new(Status::FUNCTION_VARIANTS, format!("the table of {table}, {error}"));
        if !targets.is_empty() {
            variants.read_targets(&targets).map_err(|error| bad("targets", error))?;
        }
        if !architectures.is_empty() {
            variants.read_architectures(&architectures).map_err(|error| bad("architectures", error))?;
        }
        Ok(LinkOptions {
            create_library: self.create_library,
            verify_ids: self.verify_ids,
            allow_partial_linkage: self.allow_partial_linkage,
            use_highest_version: self.use_highest_version,
            allow_pointer_mismatch: self.allow_pointer_mismatch,
            variants: (!targets.is_empty() || !architectures.is_empty()).then_some(variants),
            ..LinkOptions::default()
        })
    }
}

#[apply(export)]
unsafe extern "C" fn spirelLink(
    context: Option<&Context>,
    inputs: *const Input,
    count: usize,
    options: Option<&Options>,
    out: Out<Buffer<u32>>,
) -> Status {
    within(context, None, |_| {
        store_module(out, || {
            let options = options.map(|options| unsafe { options.read() }).transpose()?.unwrap_or_default();
            let mut linker = Linker::default();
            for (input, number) in unsafe { slice(inputs, count) }.iter().zip(1..) {
                let given = Some(unsafe { string(input.name) }).filter(|name| !name.is_empty());
                let name = given.unwrap_or_else(|| format!("input {number}").into());
                let load = || {
                    Ok::<_, spirel::Error>(ir::Context::load(&Module::parse(unsafe {
                        slice(input.words, input.count)
                    })?)?)
                };
                linker.add(
                    &name,
                    &load().map_err(|error| Failure::new(Status::INVALID_BINARY, format!("{name}: {error}")))?,
                );
            }
            let link = || Ok::<_, spirel::Error>(linker.link(&options)?.emit()?);
            Ok(link()?)
        })
    })
}
