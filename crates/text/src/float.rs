//! Float literals of every encoding. A hexadecimal one can spell any bits: with the exponent one
//! past the largest, it is an infinity or a NaN. Excess digits of narrow types are cut, not rounded.

use crate::number::{NumberFault, split_sign, write_int};
use spirel_grammar::FPEncoding;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    /// Sign, exponent and fraction. `largest` has the bits of the largest finite value.
    Binary { exponent: u32, fraction: u32, largest: u64 },
    /// An unsigned power of two.
    Scale,
    /// A signed byte that counts sixty-fourths.
    Fixed,
}

const fn ieee(exponent: u32, fraction: u32) -> Format {
    Format::Binary { exponent, fraction, largest: (((1 << exponent) - 1) << fraction) - 1 }
}

/// A magnitude of `mantissa / 2^63 * 2^exponent`, whose mantissa is 0 or has its top bit set.
#[derive(Clone, Copy)]
struct Real {
    negative: bool,
    mantissa: u64,
    exponent: i64,
}

impl Real {
    /// The number `±integer * 2^scale`.
    fn new(negative: bool, integer: u64, scale: i64) -> Real {
        let Some(top) = integer.checked_ilog2() else { return Real { negative, mantissa: 0, exponent: 0 } };
        Real { negative, mantissa: integer << (63 - top), exponent: scale + i64::from(top) }
    }

    fn from_bits(bits: u64, exponent: u32, fraction: u32) -> Real {
        let field = (bits >> fraction) & ((1 << exponent) - 1);
        let integer = bits & ((1 << fraction) - 1) | u64::from(field != 0) << fraction;
        let scale = field.max(1) as i64 - bias(exponent) - i64::from(fraction);
        Real::new(bits >> (exponent + fraction) & 1 != 0, integer, scale)
    }

    /// What follows `0x`: digits with at most one point, `p`, and a decimal exponent.
    fn from_hex(negative: bool, text: &[u8]) -> Option<Real> {
        let (digits, power) = str::from_utf8(text).ok()?.split_once('p')?;
        let (whole, part) = digits.split_once('.').unwrap_or((digits, ""));
        let (below_one, power) = split_sign(power.as_bytes());
        let digit = |byte: u8| char::from(byte).to_digit(10).map(i64::from);
        let power =
            power.first().and(power.iter().try_fold(0, |n, &byte| Some((n * 10 + digit(byte)?).min(1 << 48))))?;
        let (mut integer, mut scale) = (0u64, if below_one { -power } else { power } - 4 * part.len() as i64);
        for digit in whole.chars().chain(part.chars()) {
            let digit = u64::from(digit.to_digit(16)?);
            if integer >> 60 == 0 { integer = integer << 4 | digit } else { scale += 4 }
        }
        Some(Real::new(negative, integer, scale))
    }

    /// The magnitude in units of `2^unit`, cut toward zero. It must be below 2^64.
    fn units(self, unit: i64) -> u64 {
        u32::try_from(63 + unit - self.exponent).ok().and_then(|shift| self.mantissa.checked_shr(shift)).unwrap_or(0)
    }

    fn write_hex(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.negative { b"-0x" } else { b"0x" });
        out.push(b'0' + u8::from(self.mantissa != 0));
        let mut rest = self.mantissa << 1;
        out.extend((rest != 0).then_some(b'.'));
        while rest != 0 {
            out.push(b"0123456789abcdef"[(rest >> 60) as usize]);
            rest <<= 4;
        }
        out.extend_from_slice(if self.exponent < 0 { b"p" } else { b"p+" });
        write_int(out, self.exponent);
    }
}

fn bias(exponent: u32) -> i64 {
    (1 << (exponent - 1)) - 1
}

impl Format {
    pub fn of(width: u32, encoding: Option<FPEncoding>) -> Option<Format> {
        let finite = |exponent, fraction, largest| Format::Binary { exponent, fraction, largest };
        Some(match (width, encoding) {
            (16, None) => ieee(5, 10),
            (32, None) => ieee(8, 23),
            (64, None) => ieee(11, 52),
            (16, Some(FPEncoding::BFloat16KHR)) => ieee(8, 7),
            (8, Some(FPEncoding::Float8E5M2EXT)) => ieee(5, 2),
            (8, Some(FPEncoding::Float8E4M3EXT)) => finite(4, 3, 0x7e),
            (6, Some(FPEncoding::Float6E2M3EXT)) => finite(2, 3, 0x1f),
            (6, Some(FPEncoding::Float6E3M2EXT)) => finite(3, 2, 0x1f),
            (4, Some(FPEncoding::Float4E2M1EXT)) => finite(2, 1, 0x7),
            (8, Some(FPEncoding::Float8UnsignedE8M0EXT)) => Format::Scale,
            (8, Some(FPEncoding::MXInt8EXT)) => Format::Fixed,
            _ => return None,
        })
    }

    pub fn parse(self, text: &[u8]) -> Result<u64, NumberFault> {
        let (negative, unsigned) = split_sign(text);
        let hex = unsigned.strip_prefix(b"0x");
        let real = match hex {
            Some(digits) => Real::from_hex(negative, digits).ok_or(NumberFault::Malformed)?,
            None => self.parse_decimal(text)?,
        };
        self.encode(real, hex.is_some()).ok_or(NumberFault::OutOfRange)
    }

    fn parse_decimal(self, text: &[u8]) -> Result<Real, NumberFault> {
        let is_numeric = matches!(split_sign(text).1, [b'0'..=b'9' | b'.', ..]);
        let text = str::from_utf8(text).ok().filter(|_| is_numeric).ok_or(NumberFault::Malformed)?;
        let value = match self {
            Format::Binary { fraction: 52, .. } => text.parse::<f64>(),
            _ => text.parse::<f32>().map(f64::from),
        };
        let value = value.map_err(|_| NumberFault::Malformed)?;
        if value.is_finite() { Ok(Real::from_bits(value.to_bits(), 11, 52)) } else { Err(NumberFault::OutOfRange) }
    }

    fn encode(self, real: Real, is_hex: bool) -> Option<u64> {
        match self {
            Format::Binary { exponent, fraction, largest } => {
                let (sign, top) = (u64::from(real.negative) << (exponent + fraction), (1 << exponent) - 1);
                let field = real.exponent + bias(exponent);
                if real.mantissa == 0 {
                    return Some(sign);
                }
                if field > top {
                    let infinity = (top as u64) << fraction;
                    return (is_hex && infinity > largest).then_some(sign | infinity);
                }
                let unit = field.max(1) - bias(exponent) - i64::from(fraction);
                let bits = ((field.max(1) as u64 - 1) << fraction) + real.units(unit);
                let has_infinity = (top as u64) << fraction > largest;
                let is_cut = real.mantissa << (fraction + 1) != 0;
                let fits = bits < largest || (bits == largest && (has_infinity || !is_cut));
                (fits || is_hex).then_some(sign | bits)
            }
            Format::Scale => {
                let exponents = -127..=127 + i64::from(is_hex);
                let fits = !real.negative && real.mantissa == 1 << 63 && exponents.contains(&real.exponent);
                fits.then_some((real.exponent + 127) as u64)
            }
            Format::Fixed => {
                let units = if real.exponent < 2 { real.units(-6) } else { return None };
                let exact = Real::new(false, units, -6).mantissa == real.mantissa;
                let value = if real.negative { -(units as i64) } else { units as i64 };
                i8::try_from(value).ok().filter(|_| exact).map(|byte| u64::from(byte as u8))
            }
        }
    }

    pub fn write(self, out: &mut Vec<u8>, bits: u64) {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        match self {
            Format::Binary { fraction: 23, .. } if single.is_normal() || single == 0.0 => {
                write_decimal(out, single.into(), 9)
            }
            Format::Binary { fraction: 52, .. } if double.is_normal() || double == 0.0 => {
                write_decimal(out, double, 17)
            }
            Format::Binary { exponent, fraction, .. } => Real::from_bits(bits, exponent, fraction).write_hex(out),
            Format::Scale => Real::new(false, 1, i64::from(bits as u8) - 127).write_hex(out),
            Format::Fixed => Real::new((bits as i8) < 0, (bits as i8).unsigned_abs().into(), -6).write_hex(out),
        }
    }
}

/// C's `%.{precision}g`.
fn write_decimal(out: &mut Vec<u8>, value: f64, precision: usize) {
    out.extend(value.is_sign_negative().then_some(b'-'));
    let value = value.abs();
    if value < 1e9 && f64::from(value as u32) == value {
        return write_int(out, value as u32);
    }
    let scientific = format!("{value:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let digits = mantissa.replace('.', "");
    let is_plain = (-4..precision as i32).contains(&exponent);
    let (whole, zeros, part) = match exponent {
        _ if !is_plain => (&digits[..1], 0, &digits[1..]),
        0.. => (&digits[..=exponent as usize], 0, &digits[exponent as usize + 1..]),
        _ => ("0", (-exponent - 1) as usize, &digits[..]),
    };
    out.extend_from_slice(whole.as_bytes());
    let part = part.trim_end_matches('0');
    if !part.is_empty() {
        out.extend(".000"[..=zeros].bytes().chain(part.bytes()));
    }
    if !is_plain {
        out.extend(format!("e{exponent:+03}").bytes());
    }
}
