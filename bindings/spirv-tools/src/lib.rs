//! The interface of the `spirv-tools` crate, version 0.13, with spirel doing the work. Switch to it with:
//!
//! ```toml
//! [patch.crates-io]
//! spirv-tools = { git = "file:///path/to/spirel" }
//! ```
#![allow(missing_docs, reason = "the crate that this stands in for documents the names")]

pub mod assembler;
pub mod binary;
mod env;
pub mod error;
pub mod opt;
pub mod val;

pub use env::TargetEnv;
pub use error::{Error, SpirvResult};
