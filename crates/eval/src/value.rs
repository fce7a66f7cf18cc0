//! Scalars, vectors and matrices as bits.

use crate::Encoding;
use half::f16;
use smallvec::SmallVec;

/// The type of one lane. Widths are in bits.
#[derive(Copy, Clone, PartialEq, Eq, Hash, Debug)]
pub enum Scalar {
    /// 0 or 1.
    Bool,
    /// An integer. Operations, not types, have a sign.
    Int(u8),
    /// IEEE 754's binary16, 32 or 64.
    Float(u8),
    /// Any other float.
    Encoded(Encoding),
}

impl Scalar {
    /// Bits; 1 for a boolean.
    #[inline]
    pub fn width(self) -> u8 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int(width) | Scalar::Float(width) => width,
            Scalar::Encoded(encoding) => encoding.width(),
        }
    }

    /// The bits that a lane of this type can have set.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> self.spare_bits()
    }

    /// The highest bit.
    #[inline]
    pub fn sign_bit(self) -> u64 {
        1 << 63 >> self.spare_bits()
    }

    #[inline]
    fn spare_bits(self) -> u32 {
        64 - u32::from(self.width().clamp(1, 64))
    }

    /// The lane read as a signed integer. True is 1.
    #[inline]
    pub fn to_i64(self, bits: u64) -> i64 {
        match self {
            Scalar::Bool => (bits & 1) as i64,
            _ => (bits << self.spare_bits()) as i64 >> self.spare_bits(),
        }
    }

    /// The lane's value. An integer is read as signed.
    #[inline]
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Scalar::Float(32) => f32::from_bits(bits as u32).into(),
            Scalar::Float(64) => f64::from_bits(bits),
            Scalar::Float(_) => f16::from_bits(bits as u16).to_f64_const(),
            Scalar::Encoded(encoding) => encoding.decode(bits),
            _ => self.to_i64(bits) as f64,
        }
    }

    /// The nearest float, ties to even; for an integer, the value truncated and wrapped.
    #[inline]
    pub fn from_f64(self, value: f64) -> u64 {
        match self {
            Scalar::Float(32) if value.is_nan() => 0x7fc0_0000,
            Scalar::Float(32) => (value as f32).to_bits().into(),
            Scalar::Float(64) if value.is_nan() => 0x7ff8 << 48,
            Scalar::Float(64) => value.to_bits(),
            Scalar::Float(_) => half_bits(value),
            Scalar::Encoded(encoding) => encoding.encode(value),
            Scalar::Int(_) => value as i128 as u64 & self.mask(),
            Scalar::Bool => u64::from(value != 0.0),
        }
    }

    /// The nearest value that this type holds.
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        self.to_f64(self.from_f64(value))
    }

    /// Whether it is an integer.
    #[inline]
    pub fn is_int(self) -> bool {
        matches!(self, Scalar::Int(_))
    }

    /// Whether it is a float.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(_) | Scalar::Encoded(_))
    }

    pub(crate) fn is_supported(self) -> bool {
        matches!(self, Scalar::Bool | Scalar::Int(1..=64) | Scalar::Float(16 | 32 | 64) | Scalar::Encoded(_))
    }
}

/// Goes through binary32 rounded to odd, which keeps the second rounding from being a double one.
fn half_bits(value: f64) -> u64 {
    if value.is_nan() {
        return 0x7e00;
    }
    let near = value as f32;
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    let odd = toward_zero | u32::from(f64::from(near) != value);
    f16::from_f32_const(f32::from_bits(odd)).to_bits().into()
}

/// The type of a [`Value`]. A scalar is 1 x 1, and a vector n x 1.
#[derive(Copy, Clone, PartialEq, Eq, Hash, Debug)]
pub struct Shape {
    /// The type of each lane.
    pub scalar: Scalar,
    /// Lanes in a column.
    pub rows: u8,
    /// Columns.
    pub columns: u8,
}

impl Shape {
    /// A vector, or a scalar where `rows` is 1.
    pub const fn vector(scalar: Scalar, rows: u8) -> Shape {
        Shape { scalar, rows, columns: 1 }
    }

    /// The number of lanes.
    #[inline]
    pub fn lanes(self) -> usize {
        usize::from(self.rows) * usize::from(self.columns)
    }
}

impl From<Scalar> for Shape {
    fn from(scalar: Scalar) -> Shape {
        Shape::vector(scalar, 1)
    }
}

/// A scalar, vector or matrix.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Value {
    /// Its type.
    pub shape: Shape,
    /// Bits, zero-extended, column after column.
    pub lanes: SmallVec<[u64; 4]>,
}
