//! Typed numeric literals, in both directions.

use crate::float;
use crate::scan::push_decimal;
use spirel_binary::NumberType;

/// Why a word is not a literal of some type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberFault {
    Malformed,
    OutOfRange,
    UnsupportedType,
}

pub(crate) const UINT: NumberType = NumberType::Int { width: 32, signed: false };
pub(crate) const FLOAT: NumberType = NumberType::Float { width: 32, encoding: None };

/// Whether there is a minus sign, and what follows the sign.
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Decimal, hexadecimal after `0x`, or octal after `0`, as in C.
#[inline]
fn magnitude(text: &[u8]) -> Result<u64, NumberFault> {
    let (radix, digits) = match text {
        [] => return Err(NumberFault::Malformed),
        [b'0', b'x' | b'X', _, ..] => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    digits.iter().try_fold(0u64, |value, &byte| {
        let digit = char::from(byte).to_digit(radix).ok_or(NumberFault::Malformed)?;
        value.checked_mul(radix.into()).and_then(|value| value.checked_add(digit.into())).ok_or(NumberFault::OutOfRange)
    })
}

#[inline]
fn parse_int(text: &[u8], width: u32, signed: bool) -> Result<u64, NumberFault> {
    if !(1..=64).contains(&width) {
        return Err(NumberFault::UnsupportedType);
    }
    let (negative, digits) = split_sign(text);
    let (value, unused) = (magnitude(digits)?, 64 - width);
    let (all_bits, sign_bit) = (u64::MAX >> unused, 1 << (width - 1));
    match (signed, negative) {
        (false, false) if value <= all_bits => Ok(value),
        (true, false) if value < sign_bit => Ok(value),
        (true, true) if value <= sign_bit => Ok(value.wrapping_neg()),
        // Hexadecimal gives the bits, so it may set the sign.
        (true, false) if value <= all_bits && matches!(text, [b'0', b'x' | b'X', ..]) => {
            Ok(((value << unused) as i64 >> unused) as u64)
        }
        _ => Err(NumberFault::OutOfRange),
    }
}

pub(crate) fn parse_u32(text: &[u8]) -> Option<u32> {
    parse_int(text, 32, false).ok().map(|value| value as u32)
}

/// The bits of a literal as assembly spells it, if it is one and fits the type.
pub fn parse_number(text: &[u8], ty: NumberType) -> Option<u64> {
    parse(text, ty).ok()
}

/// The literal's bits; a signed integer's are extended to 64.
#[inline]
pub(crate) fn parse(text: &[u8], ty: NumberType) -> Result<u64, NumberFault> {
    match ty {
        NumberType::Int { width, signed } => parse_int(text, width, signed),
        NumberType::Float { width, encoding } => {
            float::Format::of(width, encoding).ok_or(NumberFault::UnsupportedType)?.parse(text)
        }
    }
}

#[inline]
pub(crate) fn write_int(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends the literal that `words` hold.
pub(crate) fn write(out: &mut Vec<u8>, words: &[u32], ty: NumberType) {
    let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
    match (ty, words.len()) {
        (NumberType::Int { signed: true, .. }, 1) => write_int(out, bits as i32),
        (NumberType::Int { signed: true, .. }, 2) => write_int(out, bits as i64),
        (NumberType::Int { .. }, 1) => push_decimal(out, words[0]),
        (NumberType::Int { .. }, 2) => write_int(out, bits),
        (NumberType::Float { width, encoding }, _) if let Some(format) = float::Format::of(width, encoding) => {
            format.write(out, bits)
        }
        // There is no syntax for such a number, but immediates assemble to the same words.
        _ => out.extend(words.iter().map(|word| format!("!{word:#x}")).collect::<Vec<_>>().join(" ").bytes()),
    }
}
