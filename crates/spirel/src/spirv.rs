//! The forms in which a module can be handed in.

use spirel_binary::{Module, ParseError, words_from_bytes};
use std::borrow::Cow;

/// A SPIR-V binary: words, a file's bytes in either byte order, or a parsed [`Module`].
pub trait Spirv {
    /// Checks the encoding. The words are copied only if they are unaligned or in the other byte order.
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError>;
}

impl Spirv for [u32] {
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        Module::parse(self).map(Cow::Owned)
    }
}

impl Spirv for [u8] {
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        Module::parse(words_from_bytes(self)?).map(Cow::Owned)
    }
}

impl Spirv for Module<'_> {
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        Ok(Cow::Borrowed(self))
    }
}

impl<T> Spirv for Vec<T>
where
    [T]: Spirv,
{
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        self[..].to_module()
    }
}

impl<T, const N: usize> Spirv for [T; N]
where
    [T]: Spirv,
{
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        self[..].to_module()
    }
}

impl<S: Spirv + ?Sized> Spirv for &S {
    fn to_module(&self) -> Result<Cow<'_, Module<'_>>, ParseError> {
        (**self).to_module()
    }
}
