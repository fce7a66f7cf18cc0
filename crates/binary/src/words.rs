//! The header, byte order, strings, and writing instructions.

use crate::{ParseError, ParseErrorKind};
use spirel_grammar::{Op, Version};
use std::borrow::Cow;

/// The first word of every module.
pub const MAGIC: u32 = 0x0723_0203;
/// The header's length.
pub const HEADER_WORDS: usize = 5;

/// What precedes the instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The SPIR-V version.
    pub version: Version,
    /// The producer's registered number in the high half, and its own version in the low half.
    pub generator: u32,
    /// More than every id.
    pub bound: u32,
    /// Reserved.
    pub schema: u32,
}

impl Header {
    /// The five words.
    pub fn words(self) -> [u32; HEADER_WORDS] {
        [MAGIC, self.version.word(), self.generator, self.bound, self.schema]
    }
}

/// A file's words in the host's byte order, whichever order the file has. Copies only if it must.
pub fn words_from_bytes(bytes: &[u8]) -> Result<Cow<'_, [u32]>, ParseError> {
    let first = bytes.first_chunk().map(|word| u32::from_ne_bytes(*word));
    if first != Some(MAGIC) && first != Some(MAGIC.swap_bytes()) {
        return Err(not_spirv(bytes).into());
    }
    let (chunks, []) = bytes.as_chunks() else { return Err(ParseErrorKind::PartialWord(bytes.len()).into()) };
    let copy = || Cow::Owned(chunks.iter().map(|word| u32::from_ne_bytes(*word)).collect());
    Ok(in_host_order(bytemuck::try_cast_slice(bytes).map_or_else(|_| copy(), Cow::Borrowed)))
}

pub(crate) fn in_host_order(mut words: Cow<'_, [u32]>) -> Cow<'_, [u32]> {
    if words.first() == Some(&MAGIC.swap_bytes()) {
        words.to_mut().iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    words
}

pub(crate) fn not_spirv(bytes: &[u8]) -> ParseErrorKind {
    let start = &bytes[..bytes.len().min(4096)];
    let mentions = |text: &[u8]| start.windows(text.len()).any(|window| window == text);
    ParseErrorKind::NotSpirv(match start {
        [] => return ParseErrorKind::Empty,
        [b'D', b'X', b'B', b'C', ..] => "is a DirectX container (DXIL or DXBC); compile with `dxc -spirv`",
        [b'B', b'C', 0xC0, 0xDE, ..] => "is LLVM bitcode",
        _ if mentions(b"OpCapability") => "looks like SPIR-V assembly; name it *.spvasm or assemble it first",
        _ if !start.contains(&0) => "is text; compile GLSL, HLSL or WGSL to SPIR-V first",
        _ => "starts with other bytes",
    })
}

/// The start of a module, up to its first function. The words are in the host's byte order.
pub fn declarations(words: &[u32]) -> &[u32] {
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at).filter(|&&first| first >> 16 != 0) {
        if first as u16 == Op::Function.0 {
            return &words[..at];
        }
        at += (first >> 16) as usize;
    }
    words
}

/// A module's words as a file's bytes, in the host's byte order.
pub fn to_bytes(words: &[u32]) -> &[u8] {
    bytemuck::cast_slice(words)
}

/// The bytes of the string that starts at `words`, up to its terminator.
pub fn string_bytes(words: &[u32]) -> &[u8] {
    const { assert!(cfg!(target_endian = "little"), "strings are read in place, which needs a little-endian host") };
    let bytes = to_bytes(words);
    std::ffi::CStr::from_bytes_until_nul(bytes).map_or(bytes, std::ffi::CStr::to_bytes)
}

/// Appends a string with its terminator and padding.
pub fn push_string(out: &mut Vec<u32>, text: &[u8]) {
    let start = out.len();
    out.resize(start + text.len() / 4 + 1, 0);
    bytemuck::cast_slice_mut(&mut out[start..])[..text.len()].copy_from_slice(text);
}

/// Appends an instruction, given all its words after the first. There must be fewer than 65,535.
pub fn push_instruction(out: &mut Vec<u32>, op: Op, operands: &[u32]) {
    out.push((operands.len() as u32 + 1) << 16 | u32::from(op.0));
    out.extend_from_slice(operands);
}
