//! `libspirel`: the functions of `include/spirv-tools/libspirv.h` and `spirel.h`, which document them.
//!
//! Safety is the same for every function, and is the caller's to keep: a pointer is null or points to
//! what the header says, and a handle came from this library and has not been destroyed. Handles appear
//! here as `Option<&T>` and `Option<Box<T>>`, which C passes as plain pointers.

#![allow(unsafe_code, non_snake_case, reason = "this is the boundary to C")]

#[macro_use(apply)]
extern crate macro_rules_attribute;

/// Exports a function as `spirel_NAME`, which is what our headers call. Only `libspirel` also has it as
/// `NAME`, for code that was compiled against SPIRV-Tools' headers.
macro_rules! export {
    (extern "C" fn $($rest:tt)*) => { export! { [extern "C" fn] $($rest)* } };
    (unsafe extern "C" fn $($rest:tt)*) => { export! { [unsafe extern "C" fn] $($rest)* } };
    ([$($keywords:tt)*] $name:ident $($rest:tt)*) => {
        #[unsafe(export_name = concat!("spirel_", stringify!($name)))]
        $($keywords)* $name $($rest)*

        #[cfg(plain_names)]
        const _: () = {
            #[unsafe(no_mangle)]
            $($keywords)* $name $($rest)*
        };
    };
}

mod boundary;
mod context;
mod diagnostic;
mod env;
mod link;
mod operand_types;
mod optimizer;
mod options;
mod parse;
mod text;
mod validate;
