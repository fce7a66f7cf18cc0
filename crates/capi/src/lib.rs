//! `libspirel`: the functions of `include/spirv-tools/libspirv.h` and `spirel.h`, which document them.
//!
//! Safety is the same for every function, and is the caller's to keep: a pointer is null or points to
//! what the header says, and a handle came from this library and has not been destroyed. Handles appear
//! here as `Option<&T>` and `Option<Box<T>>`, which C passes as plain pointers.

#![allow(unsafe_code, non_snake_case, reason = "this is the boundary to C")]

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
