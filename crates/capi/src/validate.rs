//! The validator.

use crate::boundary::{Out, required, slice};
use crate::context::{Context, within};
use crate::diagnostic::{Diagnostic, Status};
use spirel::ValidateOptions;

/// `spv_const_binary_t`.
#[repr(C)]
struct Words {
    start: *const u32,
    count: usize,
}

#[apply(export)]
unsafe extern "C" fn spvValidateWithOptions(
    context: Option<&Context>,
    options: Option<&ValidateOptions>,
    binary: Option<&Words>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    within(context, diagnostic, |target_env| {
        let binary = required(binary, "the binary")?;
        let options = ValidateOptions { target_env, ..options.cloned().unwrap_or_default() };
        Ok(spirel::validate_with(unsafe { slice(binary.start, binary.count) }, &options)?)
    })
}

#[apply(export)]
unsafe extern "C" fn spvValidate(
    context: Option<&Context>,
    binary: Option<&Words>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    unsafe { spvValidateWithOptions(context, None, binary, diagnostic) }
}

#[apply(export)]
unsafe extern "C" fn spvValidateBinary(
    context: Option<&Context>,
    start: *const u32,
    count: usize,
    diagnostic: Out<Diagnostic>,
) -> Status {
    unsafe { spvValidate(context, Some(&Words { start, count }), diagnostic) }
}
