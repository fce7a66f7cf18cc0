//! Modules pasted as text: hexadecimal words or bytes, as in a C array or a debugger's dump.

use crate::lex::without_bom;
use thiserror::Error;

const MAGIC_DIGITS: &[u8] = b"7230203";

/// A fault in a hex stream.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("line {line} of the hex stream: expected {expected}")]
pub struct HexStreamError {
    /// The line, from 1.
    pub line: usize,
    /// What should have been there.
    pub expected: String,
}

fn skip_separators(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| byte.is_ascii_whitespace() || byte == b',').count()..]
}

/// The bytes of the module that `text` spells, or `None` if it does not start like a hex stream.
/// The magic number's spelling sets the prefix (`0x`, `x` or none) and the unit for the rest.
pub fn decode_hex_stream(text: &[u8]) -> Option<Result<Vec<u8>, HexStreamError>> {
    let mut rest = skip_separators(without_bom(text));
    let starts_with =
        |text: &[u8], start: &[u8]| text.get(..start.len()).is_some_and(|t| t.eq_ignore_ascii_case(start));
    let prefix = ["0x", "x", ""].into_iter().find(|prefix| starts_with(rest, prefix.as_bytes()))?;
    let first = &rest[prefix.len()..];
    let by_words = first.strip_prefix(b"0").unwrap_or(first).starts_with(MAGIC_DIGITS);
    if !by_words && !matches!((prefix, first), (_, [b'0', b'3' | b'7', ..]) | ("0x" | "x", [b'3' | b'7', ..])) {
        return None;
    }
    let (unit, digits) = if by_words { ("word", 8) } else { ("byte", 2) };
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let number = if starts_with(rest, prefix.as_bytes()) { &rest[prefix.len()..] } else { &[] };
        let values = number.iter().take(digits).map_while(|&byte| char::from(byte).to_digit(16));
        let (length, value) = values.fold((0, 0), |(length, value), digit| (length + 1, value << 4 | digit));
        if length == 0 {
            let line = 1 + text[..text.len() - rest.len()].iter().filter(|&&byte| byte == b'\n').count();
            return Some(Err(HexStreamError { line, expected: format!("a {unit} like {prefix}{:0digits$x}", 0x2a) }));
        }
        bytes.extend_from_slice(&value.to_le_bytes()[..digits / 2]);
        rest = skip_separators(&number[length..]);
    }
    Some(Ok(bytes))
}
