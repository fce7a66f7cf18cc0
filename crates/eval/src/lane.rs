//! One lane of each operand, and the lane functions that several instruction sets share.

use crate::{Fitting, Scalar};

/// The caller cuts the result to its width.
pub(crate) type LaneFn = fn(&Lane) -> Option<u64>;

pub(crate) struct Lane {
    pub out: Scalar,
    /// The first operand's type.
    pub ty: Scalar,
    pub second: Scalar,
    pub fitting: Fitting,
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub d: u64,
}

/// `x`, `y` and `z` are the operands as floats; `i`, `j` and `k` as signed integers. Floats are
/// computed in binary64, which rounds `+ - * /` and square roots of narrower ones correctly.
impl Lane {
    pub fn x(&self) -> f64 {
        self.ty.to_f64(self.a)
    }

    pub fn y(&self) -> f64 {
        self.ty.to_f64(self.b)
    }

    pub fn z(&self) -> f64 {
        self.ty.to_f64(self.c)
    }

    pub fn i(&self) -> i64 {
        self.ty.to_i64(self.a)
    }

    pub fn j(&self) -> i64 {
        self.second.to_i64(self.b)
    }

    pub fn k(&self) -> i64 {
        self.ty.to_i64(self.c)
    }

    pub fn width(&self) -> u64 {
        self.ty.width().into()
    }

    pub fn float(&self, value: f64) -> Option<u64> {
        Some(self.out.from_f64(value))
    }

    pub fn float_if(&self, defined: bool, value: f64) -> Option<u64> {
        defined.then(|| self.out.from_f64(value))
    }

    pub fn unordered(&self) -> bool {
        self.x().is_nan() || self.y().is_nan()
    }

    pub fn saturate_signed(&self, value: i128) -> Option<u64> {
        let limit = i128::from(self.out.sign_bit());
        Some(value.clamp(-limit, limit - 1) as u64)
    }

    pub fn saturate_unsigned(&self, value: u128) -> Option<u64> {
        Some(value.min(self.out.mask().into()) as u64)
    }

    /// The operands of a signed division, unless it is by zero or overflows.
    pub fn signed_division(&self) -> Option<(i64, i64)> {
        (self.b != 0 && !(self.a == self.ty.sign_bit() && self.j() == -1)).then(|| (self.i(), self.j()))
    }

    /// An integer converted in one rounding.
    pub fn int_to_float(&self, value: i128) -> Option<u64> {
        let exact_in_binary64 = value.unsigned_abs() < 1 << 53;
        match self.out {
            _ if exact_in_binary64 => self.float(value as i64 as f64),
            Scalar::Float(32) => self.float((value as f32).into()),
            _ => self.float(value as f64),
        }
    }
}

pub(crate) fn truth(value: bool) -> Option<u64> {
    Some(value.into())
}

/// The smaller, where -0 is less than +0 and a NaN gives way to a number.
pub(crate) fn min(x: f64, y: f64) -> f64 {
    if x.is_nan() || y < x || (y == x && y.is_sign_negative()) { y } else { x }
}

pub(crate) fn max(x: f64, y: f64) -> f64 {
    -min(-x, -y)
}

pub(crate) fn float_abs(l: &Lane) -> Option<u64> {
    Some(l.a & !l.ty.sign_bit())
}

pub(crate) fn float_min(l: &Lane) -> Option<u64> {
    l.float_if(!l.unordered(), min(l.x(), l.y()))
}

pub(crate) fn float_max(l: &Lane) -> Option<u64> {
    l.float_if(!l.unordered(), max(l.x(), l.y()))
}

pub(crate) fn number_clamp(l: &Lane) -> Option<u64> {
    let reversed = l.y() > l.z();
    l.float_if(!reversed, min(max(l.x(), l.y()), l.z()))
}

pub(crate) fn signed_clamp(l: &Lane) -> Option<u64> {
    (l.j() <= l.k()).then(|| l.i().clamp(l.j(), l.k()) as u64)
}

pub(crate) fn unsigned_clamp(l: &Lane) -> Option<u64> {
    (l.b <= l.c).then(|| l.a.clamp(l.b, l.c))
}

pub(crate) fn signed_high_product(l: &Lane) -> Option<u64> {
    Some(((i128::from(l.i()) * i128::from(l.j())) >> l.width()) as u64)
}

pub(crate) fn unsigned_high_product(l: &Lane) -> Option<u64> {
    Some(((u128::from(l.a) * u128::from(l.b)) >> l.width()) as u64)
}

pub(crate) fn fused_multiply_add(l: &Lane) -> Option<u64> {
    match l.ty {
        Scalar::Float(32) => l.float(libm::fmaf(l.x() as f32, l.y() as f32, l.z() as f32).into()),
        _ => l.float(libm::fma(l.x(), l.y(), l.z())),
    }
}

pub(crate) fn step(l: &Lane) -> Option<u64> {
    l.float(if l.y() < l.x() { 0.0 } else { 1.0 })
}

pub(crate) fn smooth_step(l: &Lane) -> Option<u64> {
    let t = (l.z() - l.x()) / (l.y() - l.x());
    let clamped = t.clamp(0.0, 1.0);
    l.float_if(l.x() < l.y() && !t.is_nan(), clamped * clamped * (3.0 - 2.0 * clamped))
}

pub(crate) fn scale_by_power_of_two(l: &Lane) -> f64 {
    libm::scalbn(l.x(), l.j().clamp(-5000, 5000) as i32)
}
