//! SPIR-V assembly: text to words and back, in the syntax of `spirv-as` and `spirv-dis`.
//!
//! ```
//! use spirel_text::{AssembleOptions, DisassembleOptions, assemble, disassemble};
//!
//! let words = assemble(b"%t = OpTypeFloat 32  %c = OpConstant %t 0.5", &AssembleOptions::default())?;
//! let module = spirel_binary::Module::parse(words)?;
//! let options = DisassembleOptions { header: false, indent: false, ..Default::default() };
//! assert_eq!(disassemble(&module, &options), b"%float = OpTypeFloat 32\n%float_0_5 = OpConstant %float 0.5\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod disassemble;
mod error;
mod float;
mod hex_stream;
mod ids;
mod lex;
mod names;
mod nesting;
mod number;
mod parts;
mod print;
mod scan;

pub use assemble::{AssembleOptions, assemble, declared_version};
pub use disassemble::{DisassembleOptions, disassemble, disassemble_to, write_header};
pub use error::{AssembleError, nearest_name};
pub use hex_stream::{HexStreamError, decode_hex_stream};
pub use names::{FriendlyNames, IdNames, RawIds};
pub use number::parse_number;
pub use parts::assemble_in_parts;
pub use print::{LineStyle, printable, render_inst, render_operand, write_inst};
