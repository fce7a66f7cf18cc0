//! Words to instructions and back, without copying.
//!
//! [`Module::parse`] checks each instruction against the grammar once, and records the kind of every
//! word. The disassembler, the validator and the IR all read that one flat view.

mod error;
mod id_map;
mod module;
mod parse;
mod words;

pub use error::{ParseError, ParseErrorKind};
pub use id_map::IdMap;
pub use module::{Inst, Module, NumberType, Operand};
pub use parse::ParseOptions;
pub use words::{
    HEADER_WORDS, Header, MAGIC, declarations, push_instruction, push_string, string_bytes, to_bytes, words_from_bytes,
};
