//! What Khronos's grammars say about SPIR-V, as static tables, and the target environments.
//!
//! Opcodes and enumerants are newtypes with a constant for each name and alias (`Op::IAdd`,
//! `StorageClass::Function`), so they work in patterns and can still hold an unknown value.

mod entry;
mod env;
mod form;
mod names;
mod op;
mod tables;

pub use entry::{Category, Entry, Family, Operand, Quantifier, generator_name};
pub use env::{Api, TargetEnv, Version};
pub use form::{SHORT_WORDS, ShortForm};
pub use names::*;
