//! Finds and writes bytes several at a time. Words are too short for a call to `memchr` or `memcpy` to pay.

const ONES: u64 = 0x0101_0101_0101_0101;

/// Marks the bytes below `limit`. Only the lowest mark is exact.
#[inline(always)]
pub(crate) fn below(bytes: u64, limit: u8) -> u64 {
    bytes.wrapping_sub(ONES * u64::from(limit)) & !bytes & (ONES << 7)
}

/// Marks the bytes that equal `byte`. Only the lowest mark is exact.
#[inline(always)]
pub(crate) fn equal(bytes: u64, byte: u8) -> u64 {
    below(other_than(bytes, byte), 1)
}

/// Marks the bytes that differ from `byte`.
#[inline(always)]
pub(crate) fn other_than(bytes: u64, byte: u8) -> u64 {
    bytes ^ (ONES * u64::from(byte))
}

/// The first position from `at` on whose byte `mark` marks, or else the end.
#[inline(always)]
pub(crate) fn find(text: &[u8], mut at: usize, mark: impl Fn(u64) -> u64) -> usize {
    while let Some(chunk) = text.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        match mark(u64::from_le_bytes(*chunk)) {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    (at..text.len()).find(|&at| mark(text[at].into()) as u8 != 0).unwrap_or(text.len())
}

/// Appends the first `length` of `bytes`, with a copy of fixed size.
#[inline(always)]
pub(crate) fn push_start<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// Appends a number in decimal.
#[inline(always)]
pub(crate) fn push_decimal(out: &mut Vec<u8>, value: u32) {
    if !(1..100_000_000).contains(&value) {
        return crate::number::write_int(out, value);
    }
    // Splits into two groups of four digits, four of two and eight of one, all groups at once.
    let fours = u64::from(value / 10_000) | u64::from(value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | (twos - 10 * tens) << 8;
    let zeros = digits.trailing_zeros() / 8;
    push_start(out, &((digits | (ONES * 0x30)) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize);
}

#[test]
fn decimals_agree_with_the_standard_library() {
    for value in (0..20_000).chain((0..10_001).map(|high| high * 10_000 + 9_999)).chain([u32::MAX]) {
        let mut out = Vec::new();
        push_decimal(&mut out, value);
        assert_eq!(out, value.to_string().as_bytes());
    }
}
