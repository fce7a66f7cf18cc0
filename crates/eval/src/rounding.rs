//! Operations under a rounding mode, and conversions that saturate.

use crate::lane::{Lane, LaneFn};
use crate::{Encoding, Operation, Scalar};
use spirel_grammar::{FPRoundingMode as Mode, Op};
use std::cmp::Ordering;

/// How a result that its type cannot hold is made to fit.
#[derive(Copy, Clone, PartialEq, Eq, Debug)]
pub struct Fitting {
    /// Which way it rounds.
    pub mode: Mode,
    /// Whether a conversion of a value out of range gives the nearest finite one.
    pub saturates: bool,
}

/// The form of an operation that heeds [`Lane::fitting`].
pub(crate) fn function(operation: Operation) -> Option<LaneFn> {
    let Operation::Core(op) = operation else { return None };
    Some(match op {
        Op::FAdd => |l| sum(l, l.x(), l.y()),
        Op::FSub => |l| sum(l, l.x(), -l.y()),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => |l| {
            let product = l.x() * l.y();
            fit(l, product, lost(product, l.x(), l.y(), || libm::fma(l.x(), l.y(), -product)))
        },
        Op::FDiv => |l| {
            let quotient = l.x() / l.y();
            fit(l, quotient, lost(quotient, l.x(), l.y(), || libm::fma(-quotient, l.y(), l.x()) * l.y().signum()))
        },
        // The product of narrower floats is exact in binary64.
        Op::FmaKHR => |l| if l.width() < 64 { sum(l, l.x() * l.y(), l.z()) } else { None },
        Op::FConvert => |l| fit(l, l.x(), 0.0),
        Op::ConvertSToF => |l| from_integer(l, l.i().into()),
        Op::ConvertUToF => |l| from_integer(l, l.a.into()),
        Op::ConvertFToS => |l| to_integer(l, -i128::from(l.out.sign_bit())),
        Op::ConvertFToU => |l| to_integer(l, 0),
        Op::SConvert => |l| if l.fitting.saturates { l.saturate_signed(l.i().into()) } else { Some(l.i() as u64) },
        Op::UConvert => |l| if l.fitting.saturates { l.saturate_unsigned(l.a.into()) } else { Some(l.a) },
        _ => return None,
    })
}

/// Something with the sign of what binary64 lost of a product or a quotient of `x` and `y`.
fn lost(result: f64, x: f64, y: f64, remainder: impl Fn() -> f64) -> f64 {
    match result {
        _ if !x.is_finite() || !y.is_finite() || x == 0.0 || y == 0.0 => 0.0,
        0.0 => result.signum(),
        _ if result.is_infinite() => -result,
        _ => remainder(),
    }
}

fn sum(l: &Lane, x: f64, y: f64) -> Option<u64> {
    let total = x + y;
    let (large, small) = if x.abs() >= y.abs() { (x, y) } else { (y, x) };
    match total {
        0.0 if l.fitting.mode == Mode::RTN => l.float(-(-x - y)),
        _ if !large.is_finite() => l.float(total),
        _ if total.is_infinite() => fit(l, total, -total),
        _ => fit(l, total, small - (total - large)),
    }
}

fn from_integer(l: &Lane, value: i128) -> Option<u64> {
    let near = value as f64;
    match l.fitting {
        Fitting { mode: Mode::RTE, saturates: false } => l.int_to_float(value),
        _ => fit(l, near, (value - near as i128) as f64),
    }
}

fn to_integer(l: &Lane, least: i128) -> Option<u64> {
    let whole = match l.fitting.mode {
        Mode::RTE => libm::rint(l.x()),
        Mode::RTP => libm::ceil(l.x()),
        Mode::RTN => libm::floor(l.x()),
        _ => l.x(),
    } as i128;
    let fitted = whole.clamp(least, least + i128::from(l.out.mask()));
    (l.fitting.saturates || fitted == whole && !l.x().is_nan()).then_some(fitted as u64)
}

/// Rounds a result that is `value` plus a trifle with the sign of `rest`.
fn fit(l: &Lane, mut value: f64, rest: f64) -> Option<u64> {
    let ty = l.out;
    if let (true, Scalar::Encoded(encoding)) = (l.fitting.saturates, ty) {
        value = value.clamp(-encoding.largest(), encoding.largest());
    }
    let bits = ty.from_f64(value);
    let nearest = Some(ty.to_f64(bits)).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY.copysign(value));
    let Some(side) = nearest.partial_cmp(&value).zip(0f64.partial_cmp(&rest)).map(|(it, tie)| it.then(tie)) else {
        return Some(bits);
    };
    let wrong_side = match l.fitting.mode {
        Mode::RTE => return Some(bits),
        Mode::RTP => Ordering::Less,
        Mode::RTN => Ordering::Greater,
        _ if value.is_sign_negative() => Ordering::Less,
        _ => Ordering::Greater,
    };
    // Finite encodings stop at their ends.
    let beyond = matches!(ty, Scalar::Encoded(it) if nearest.abs() == it.largest() && value.abs() > it.largest());
    let stops = beyond && ty.from_f64(f64::INFINITY.copysign(value)) == bits;
    let bits_descend = nearest.is_sign_negative() && ty != Scalar::Encoded(Encoding::MxInt8);
    Some(match (side == Ordering::Less) != bits_descend {
        _ if side != wrong_side || stops => bits,
        true => bits + 1,
        false => bits.checked_sub(1)?,
    })
}
