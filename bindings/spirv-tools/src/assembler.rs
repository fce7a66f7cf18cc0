//! The assembler and the disassembler.

use crate::binary::Binary;
use crate::error::first_of;
use crate::{Error, SpirvResult, TargetEnv};
use std::io::{self, Write};

#[derive(Clone, Copy, Default)]
pub struct AssemblerOptions {
    pub preserve_numeric_ids: bool,
}

/// The bits of `spv_text_to_binary_options_t`.
impl From<AssemblerOptions> for u32 {
    fn from(options: AssemblerOptions) -> u32 {
        u32::from(options.preserve_numeric_ids) << 1
    }
}

#[derive(Clone, Copy)]
pub struct DisassembleOptions {
    /// Prints the listing instead of returning it.
    pub print: bool,
    pub color: bool,
    pub indent: bool,
    pub show_byte_offset: bool,
    pub no_header: bool,
    pub use_friendly_names: bool,
    pub comment: bool,
}

impl Default for DisassembleOptions {
    fn default() -> Self {
        Self {
            print: false,
            color: false,
            indent: true,
            show_byte_offset: false,
            no_header: false,
            use_friendly_names: true,
            comment: true,
        }
    }
}

/// The bits of `spv_binary_to_text_options_t`.
impl From<DisassembleOptions> for u32 {
    fn from(o: DisassembleOptions) -> u32 {
        let switches = [o.print, o.color, o.indent, o.show_byte_offset, o.no_header, o.use_friendly_names, o.comment];
        switches.into_iter().zip(1..).map(|(is_on, bit)| u32::from(is_on) << bit).sum()
    }
}

pub trait Assembler: Default {
    fn with_env(target_env: TargetEnv) -> Self;
    fn assemble(&self, text: &str, options: AssemblerOptions) -> Result<Binary, Error>;
    fn disassemble(&self, binary: impl AsRef<[u32]>, options: DisassembleOptions) -> Result<Option<String>, Error>;
}

pub fn create(te: Option<TargetEnv>) -> impl Assembler {
    compiled::CompiledAssembler::with_env(te.unwrap_or_default())
}

pub mod compiled {
    #[derive(Default)]
    pub struct CompiledAssembler(pub(super) crate::TargetEnv);
}

pub mod tool {
    pub use super::compiled::CompiledAssembler as ToolAssembler;
}

impl Assembler for compiled::CompiledAssembler {
    fn with_env(target_env: TargetEnv) -> Self {
        Self(target_env)
    }

    fn assemble(
        &self,
        text: &str,
        AssemblerOptions { preserve_numeric_ids }: AssemblerOptions,
    ) -> Result<Binary, Error> {
        let options = spirel::AssembleOptions { target_env: Some(self.0.to_spirel()?), preserve_numeric_ids };
        spirel::assemble_with(text, &options).map(Binary::OwnedU32).map_err(first_of)
    }

    fn disassemble(&self, binary: impl AsRef<[u32]>, options: DisassembleOptions) -> Result<Option<String>, Error> {
        let own = spirel::DisassembleOptions {
            color: options.color,
            indent: options.indent,
            offsets: options.show_byte_offset,
            header: !options.no_header,
            friendly_names: options.use_friendly_names,
            comments: options.comment,
            ..Default::default()
        };
        let listing = spirel::disassemble_with(binary.as_ref(), &own).map_err(first_of)?;
        if !options.print {
            return Ok(Some(listing));
        }
        let unprinted = |error| Error::new(SpirvResult::InternalError, format!("cannot print the listing: {error}"));
        io::stdout().write_all(listing.as_bytes()).map(|()| None).map_err(unprinted)
    }
}
