//! Bytes with a description of the numbers in them, which means the same to any module.

use serde::{Deserialize, Serialize};
use spirel_eval::{Encoding, Scalar};
use std::fmt;
use std::sync::Arc;

/// The most bytes that one resource may have.
pub(crate) const MAX_BYTES: u64 = 1 << 28;

/// The type of one scalar in memory. Widths are in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Number {
    /// One byte, 0 or 1.
    Bool,
    /// An unsigned integer.
    Unsigned(u8),
    /// A signed integer.
    Signed(u8),
    /// An IEEE 754 float.
    Float(u8),
    /// A device address; see [`Number::address`].
    Address,
    /// A float of another kind, such as bfloat16.
    Encoded(Encoding),
}

impl Number {
    /// Bits of an address that are an offset into its target.
    pub const OFFSET_BITS: u32 = 40;

    /// The address of the start of the resource at [`Place::Address`](crate::Place::Address)`(target)`. Null is 0.
    pub fn address(target: u8) -> u64 {
        (u64::from(target) + 1) << Self::OFFSET_BITS
    }

    /// The evaluator's type for it.
    pub fn scalar(self) -> Scalar {
        match self {
            Number::Bool => Scalar::Bool,
            Number::Unsigned(width) | Number::Signed(width) => Scalar::Int(width),
            Number::Float(width) => Scalar::Float(width),
            Number::Address => Scalar::Int(64),
            Number::Encoded(encoding) => Scalar::Encoded(encoding),
        }
    }

    /// Bytes.
    pub fn size(self) -> usize {
        usize::from(self.scalar().width()).div_ceil(8)
    }

    /// The shortest text that reads back as the same value.
    pub fn format(self, bits: u64) -> String {
        match self {
            Number::Bool => (bits != 0).to_string(),
            Number::Unsigned(_) => bits.to_string(),
            Number::Signed(_) => self.scalar().to_i64(bits).to_string(),
            Number::Float(64) => format!("{:?}", f64::from_bits(bits)),
            Number::Float(_) | Number::Encoded(_) => format!("{:?}", self.scalar().to_f64(bits) as f32),
            Number::Address => format!("{bits:#x}"),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Bool => write!(f, "bool"),
            Number::Unsigned(width) => write!(f, "u{width}"),
            Number::Signed(width) => write!(f, "i{width}"),
            Number::Float(width) => write!(f, "f{width}"),
            Number::Address => write!(f, "address"),
            Number::Encoded(Encoding::BFloat16) => write!(f, "bf16"),
            Number::Encoded(encoding) => f.write_str(&format!("{encoding:?}").to_lowercase()),
        }
    }
}

impl From<Number> for String {
    fn from(number: Number) -> String {
        number.to_string()
    }
}

impl TryFrom<String> for Number {
    type Error = String;

    fn try_from(name: String) -> Result<Number, String> {
        let integers = [8, 16, 32, 64].into_iter().flat_map(|width| [Number::Unsigned(width), Number::Signed(width)]);
        let mut all = integers
            .chain([16, 32, 64].map(Number::Float))
            .chain(Encoding::ALL.map(Number::Encoded))
            .chain([Number::Bool, Number::Address]);
        all.find(|number| number.to_string() == name)
            .ok_or_else(|| format!("`{name}` is not a type such as u8, i32, f16, bool or address"))
    }
}

/// One index of a [`Field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dimension {
    /// How many values the index takes; in a reflected layout, 0 stands for a runtime array.
    pub count: usize,
    /// Bytes from one to the next.
    pub stride: usize,
}

/// All the scalars that one path of member names reaches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    /// The path, with `[]` for each array, as in `lights[].color`.
    pub name: String,
    /// The type of each scalar.
    #[serde(rename = "type")]
    pub number: Number,
    /// Where the first one is.
    pub offset: usize,
    /// The arrays' indices, outermost first, then a matrix's column and a vector's component.
    pub dimensions: Vec<Dimension>,
    /// For an address, its index among [`Reflection::pointees`](crate::Reflection::pointees).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointee: Option<usize>,
}

impl Field {
    /// A field whose last index is tightly packed, and so on outwards.
    pub fn packed(name: &str, number: Number, offset: usize, counts: &[usize]) -> Field {
        let stride =
            |index: usize| counts[index + 1..].iter().fold(number.size(), |size, &count| size.saturating_mul(count));
        let dimensions = counts.iter().enumerate().map(|(index, &count)| Dimension { count, stride: stride(index) });
        Field { name: name.into(), number, offset, dimensions: dimensions.collect(), pointee: None }
    }

    /// The number of scalars.
    pub fn count(&self) -> usize {
        self.dimensions.iter().fold(1, |count, dimension| count.saturating_mul(dimension.count))
    }

    /// How many of the dimensions are arrays.
    pub(crate) fn array_depth(&self) -> usize {
        self.name.matches("[]").count().min(self.dimensions.len())
    }

    /// One past the last byte.
    pub fn end(&self) -> usize {
        let reach = |dimension: &Dimension| dimension.count.saturating_sub(1).saturating_mul(dimension.stride);
        self.dimensions.iter().map(reach).fold(self.offset.saturating_add(self.number.size()), usize::saturating_add)
    }

    /// The offset of each scalar, with the last index varying fastest.
    pub fn offsets(&self) -> impl Iterator<Item = usize> + '_ {
        let mut indices = vec![0; self.dimensions.len()];
        let mut next = self.offset;
        (0..self.count()).map(move |_| {
            let offset = next;
            for (index, dimension) in indices.iter_mut().zip(&self.dimensions).rev() {
                if *index + 1 < dimension.count {
                    *index += 1;
                    next += dimension.stride;
                    break;
                }
                next -= std::mem::take(index) * dimension.stride;
            }
            offset
        })
    }

    /// The path of the `ordinal`th scalar, without its last `omitted` indices.
    pub fn element_name(&self, ordinal: usize, omitted: usize) -> String {
        let mut parts = self.name.split("[]");
        let mut name = parts.next().unwrap_or_default().to_string();
        let mut block = self.count();
        for dimension in &self.dimensions[..self.dimensions.len() - omitted] {
            block /= dimension.count;
            name += &format!("[{}]{}", ordinal / block % dimension.count, parts.next().unwrap_or_default());
        }
        name + &parts.collect::<String>()
    }
}

/// Where the scalars of a block lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Layout {
    /// Bytes, with any runtime array empty.
    pub size: usize,
    /// In the order of declaration.
    pub fields: Vec<Field>,
}

/// The contents of a resource or an output.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    /// The scalars, all of which lie within `bytes`.
    pub fields: Arc<[Field]>,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

impl Data {
    /// Zeros, with room for every field.
    pub fn zeroed(fields: impl Into<Arc<[Field]>>) -> Data {
        let fields = fields.into();
        Data { bytes: vec![0; fields.iter().map(Field::end).max().unwrap_or(0)], fields }
    }

    /// The bits of the scalar at `offset`, or 0 beyond the end.
    #[inline]
    pub fn get(&self, number: Number, offset: usize) -> u64 {
        self.bytes.get(offset..offset + number.size()).map_or(0, read_scalar)
    }

    /// Sets the scalar at `offset`, which must be inside.
    #[inline]
    pub fn set(&mut self, number: Number, offset: usize, bits: u64) {
        write_scalar(&mut self.bytes[offset..offset + number.size()], bits);
    }
}

/// Fixed sizes compile to one load, where a variable one calls `memcpy`.
#[inline(always)]
pub(crate) fn read_scalar(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub(crate) fn write_scalar(bytes: &mut [u8], bits: u64) {
    let all = bits.to_le_bytes();
    match bytes.len() {
        4 => bytes.copy_from_slice(&all[..4]),
        8 => bytes.copy_from_slice(&all),
        2 => bytes.copy_from_slice(&all[..2]),
        _ => bytes.fill(all[0]),
    }
}
