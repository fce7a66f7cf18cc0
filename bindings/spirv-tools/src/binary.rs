//! Modules as words and as bytes.

use crate::{Error, SpirvResult};
use std::fmt;

pub enum Binary {
    OwnedU32(Vec<u32>),
    OwnedU8(Vec<u8>),
}

impl Binary {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Binary::OwnedU32(words) => from_binary(words),
            Binary::OwnedU8(bytes) => bytes,
        }
    }

    /// Panics for an `OwnedU8` that [`to_binary`] refuses. No function of this crate makes one.
    pub fn as_words(&self) -> &[u32] {
        to_binary(self.as_bytes()).expect("the bytes are whole, aligned words")
    }
}

impl AsRef<[u32]> for Binary {
    fn as_ref(&self) -> &[u32] {
        self.as_words()
    }
}

impl AsRef<[u8]> for Binary {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binary").field("word_count", &(self.as_bytes().len() / 4)).finish()
    }
}

impl TryFrom<Vec<u8>> for Binary {
    type Error = Error;

    fn try_from(bytes: Vec<u8>) -> Result<Binary, Error> {
        let (words, []) = bytes.as_chunks() else { return Err(not_words()) };
        Ok(Binary::OwnedU32(words.iter().copied().map(u32::from_ne_bytes).collect()))
    }
}

fn not_words() -> Error {
    Error::new(SpirvResult::InvalidBinary, "the bytes are not whole, aligned words".into())
}

pub fn from_binary(bin: &[u32]) -> &[u8] {
    spirel::to_bytes(bin)
}

pub fn to_binary(bytes: &[u8]) -> Result<&[u32], Error> {
    bytemuck::try_cast_slice(bytes).map_err(|_| not_words())
}
