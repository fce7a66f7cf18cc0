//! The mutable module that passes, the linker and the fuzzer work on.
//!
//! A [`Context`] owns every instruction. An operand is the [`Id`] of the instruction that defines
//! it, so finding a definition is an array access; SPIR-V's result ids exist only in the binary.
//! There are no use lists: [`Context::replace`] records an alias that readers resolve, and
//! [`Users`] is built on demand. Lines, scopes and decorations are attributes of an instruction.

mod analysis;
mod builder;
mod clone;
mod constants;
mod contents;
mod context;
mod debug;
mod decorations;
mod effects;
mod emit;
mod function;
mod intern;
mod knowledge;
mod load;
mod mask;
mod merge;
mod raw;
mod sections;
mod table;
mod types;
mod views;

pub use analysis::{CallGraph, Cfg, Constructs, Dominators, Flow, Loop, Loops, PostDominators, Roots, Users};
pub use builder::Builder;
pub use clone::Imported;
pub use contents::Contents;
pub use context::{Context, Id, Operand};
pub use debug::{Loc, Location};
pub use decorations::Decorated;
pub use emit::EmitError;
pub use knowledge::{AccessBit, Changes, Effects, LoopBit, Merging, Traits, Treatment};
pub use load::LoadError;
pub use mask::Mask;
pub use raw::{Raw, RawFlow};
pub use sections::Section;
pub use table::Table;
pub use views::{Chain, Choice, Derivation, Merge};
