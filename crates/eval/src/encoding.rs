//! The floats that are not IEEE 754's: bfloat16, and the Open Compute Project's of 8 bits and fewer.

use spirel_grammar::FPEncoding;

/// How a narrow float holds its value. `E4M3` has four bits of exponent and three of mantissa.
#[derive(Copy, Clone, PartialEq, Eq, Hash, Debug)]
pub enum Encoding {
    /// The high half of a binary32.
    BFloat16,
    /// Has a NaN, but no infinity.
    E4M3,
    /// The high half of a binary16.
    E5M2,
    /// Always finite.
    E2M3,
    /// Always finite.
    E3M2,
    /// Always finite.
    E2M1,
    /// A power of two without a sign, or NaN.
    E8M0,
    /// A signed number of 64ths.
    MxInt8,
}

/// The fields of a float with a sign, and the bits of its special magnitudes.
struct Format {
    exponent_bits: u32,
    mantissa_bits: u32,
    largest: u64,
    /// What a magnitude above the largest becomes.
    overflow: u64,
    nan: u64,
}

impl Encoding {
    /// Each of them.
    pub const ALL: [Encoding; 8] =
        [Self::BFloat16, Self::E4M3, Self::E5M2, Self::E2M3, Self::E3M2, Self::E2M1, Self::E8M0, Self::MxInt8];

    /// The one that an `OpTypeFloat` names.
    pub fn new(encoding: FPEncoding) -> Option<Encoding> {
        Some(match encoding {
            FPEncoding::BFloat16KHR => Self::BFloat16,
            FPEncoding::Float8E4M3EXT => Self::E4M3,
            FPEncoding::Float8E5M2EXT => Self::E5M2,
            FPEncoding::Float6E2M3EXT => Self::E2M3,
            FPEncoding::Float6E3M2EXT => Self::E3M2,
            FPEncoding::Float4E2M1EXT => Self::E2M1,
            FPEncoding::Float8UnsignedE8M0EXT => Self::E8M0,
            FPEncoding::MXInt8EXT => Self::MxInt8,
            _ => return None,
        })
    }

    /// Bits.
    #[inline]
    pub fn width(self) -> u8 {
        match self {
            Self::BFloat16 => 16,
            Self::E4M3 | Self::E5M2 | Self::E8M0 | Self::MxInt8 => 8,
            Self::E2M3 | Self::E3M2 => 6,
            Self::E2M1 => 4,
        }
    }

    fn format(self) -> Option<Format> {
        let (exponent_bits, mantissa_bits, largest, overflow, nan) = match self {
            Self::BFloat16 => (8, 7, 0x7f7f, 0x7f80, 0x7fc0),
            Self::E4M3 => (4, 3, 0x7e, 0x7f, 0x7f),
            Self::E5M2 => (5, 2, 0x7b, 0x7c, 0x7e),
            Self::E2M3 => (2, 3, 0x1f, 0x1f, 0),
            Self::E3M2 => (3, 2, 0x1f, 0x1f, 0),
            Self::E2M1 => (2, 1, 0x7, 0x7, 0),
            Self::E8M0 | Self::MxInt8 => return None,
        };
        Some(Format { exponent_bits, mantissa_bits, largest, overflow, nan })
    }

    #[inline(never)]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        let Some(format) = self.format() else {
            return match (self, bits as u8) {
                (Self::MxInt8, bits) => f64::from(bits as i8) / 64.0,
                (_, u8::MAX) => f64::NAN,
                (_, exponent) => libm::scalbn(1.0, i32::from(exponent) - 127),
            };
        };
        let magnitude = bits & (format.sign_bit() - 1);
        let value = if magnitude <= format.largest {
            let above_least = (magnitude >> format.mantissa_bits).saturating_sub(1);
            let units = magnitude - (above_least << format.mantissa_bits);
            libm::scalbn(units as f64, above_least as i32 + format.least_exponent() - format.mantissa_bits as i32)
        } else if magnitude == format.overflow && magnitude != format.nan {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & format.sign_bit() == 0 { value } else { -value }
    }

    /// The nearest, ties to even.
    #[inline(never)]
    pub(crate) fn encode(self, value: f64) -> u64 {
        let Some(format) = self.format() else {
            return match self {
                Self::MxInt8 => u64::from(libm::rint(value * 64.0) as i8 as u8),
                _ if !value.is_finite() => u8::MAX.into(),
                _ => (libm::ilogb(value * (4.0 / 3.0)).clamp(-127, 128) + 127) as u64,
            };
        };
        if value.is_nan() {
            return format.nan;
        }
        let exponent = libm::ilogb(value).clamp(format.least_exponent(), 1 << format.exponent_bits);
        let units = libm::rint(libm::scalbn(value.abs(), format.mantissa_bits as i32 - exponent)) as u64;
        let magnitude = units.saturating_add(((exponent - format.least_exponent()) as u64) << format.mantissa_bits);
        let sign = if value.is_sign_negative() { format.sign_bit() } else { 0 };
        sign | if magnitude > format.largest { format.overflow } else { magnitude }
    }

    /// The greatest finite value.
    pub(crate) fn largest(self) -> f64 {
        self.decode(self.format().map_or(if self == Self::E8M0 { 0xfe } else { 0x7f }, |format| format.largest))
    }
}

impl Format {
    fn sign_bit(&self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// That of the least normal value.
    fn least_exponent(&self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }
}
