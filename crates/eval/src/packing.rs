//! Operations that regroup bits: bitcasts, and packing floats into a word.

use crate::kernel::{Definition, whole};
use crate::{Scalar, Shape};

const WORD: Shape = Shape::vector(Scalar::Int(32), 1);
const FLOAT: Scalar = Scalar::Float(32);

/// The low lanes of a vector are the low bits.
pub(crate) fn bitcast() -> Definition {
    fn fits(result: Shape, args: &[Shape]) -> bool {
        let bits = |shape: Shape| shape.lanes() * usize::from(shape.scalar.width());
        let numeric = |shape: Shape| shape.scalar != Scalar::Bool && shape.scalar.width().is_power_of_two();
        matches!(*args, [arg] if numeric(arg) && numeric(result) && bits(arg) == bits(result))
    }
    whole(fits, |o, out| {
        let (from, to) = (usize::from(o.shapes[0].scalar.width()), usize::from(o.result.scalar.width()));
        let piece = from.min(to);
        out.fill(0);
        for bit in (0..out.len() * to).step_by(piece) {
            out[bit / to] |= (o.lanes[0][bit / from] >> (bit % from) & Scalar::Int(piece as u8).mask()) << (bit % to);
        }
        Some(())
    })
}

/// How a field of a packed word holds a float.
pub(crate) struct Format;

impl Format {
    pub const SIGNED: u8 = 0;
    pub const UNSIGNED: u8 = 1;
    pub const HALF: u8 = 2;
}

/// The field's value for 1.0, and the least float that it holds.
fn scale(field: Scalar, format: u8) -> (f64, f64) {
    if format == Format::SIGNED { ((field.mask() >> 1) as f64, -1.0) } else { (field.mask() as f64, 0.0) }
}

pub(crate) fn pack<const COUNT: u8, const FORMAT: u8>() -> Definition {
    whole(
        |result, args| result == WORD && args == [Shape::vector(FLOAT, COUNT)],
        |o, out| {
            let field = Scalar::Int(32 / COUNT);
            let (one, least) = scale(field, FORMAT);
            out[0] = o.lanes[0].iter().rev().try_fold(0, |word, &bits| {
                let bits = match FLOAT.to_f64(bits) {
                    value if FORMAT == Format::HALF => Scalar::Float(16).from_f64(value),
                    value if value.is_nan() => return None,
                    value => field.from_f64(libm::rint(FLOAT.round(value.clamp(least, 1.0) * one))),
                };
                Some(word << field.width() | bits)
            })?;
            Some(())
        },
    )
}

pub(crate) fn unpack<const COUNT: u8, const FORMAT: u8>() -> Definition {
    whole(
        |result, args| result == Shape::vector(FLOAT, COUNT) && args == [WORD],
        |o, out| {
            let field = Scalar::Int(32 / COUNT);
            let (one, least) = scale(field, FORMAT);
            for (index, lane) in out.iter_mut().enumerate() {
                let bits = o.lanes[0][0] >> (index * usize::from(field.width())) & field.mask();
                *lane = FLOAT.from_f64(match FORMAT {
                    Format::HALF => Scalar::Float(16).to_f64(bits),
                    Format::SIGNED => (field.to_f64(bits) / one).max(least),
                    _ => bits as f64 / one,
                });
            }
            Some(())
        },
    )
}
