//! OpenCL.std. Unlike GLSL.std.450, it defines its functions outside their domains, as NaN.

use crate::kernel::{Definition, lanes, whole};
use crate::lane::{self, Lane};
use crate::{Scalar, Shape, core_ops, glsl};
use spirel_grammar::{GlslOp as G, Op, OpenClOp as C};
use std::f64::consts::PI;

/// The GLSL.std.450 instruction that means the same.
fn as_glsl(op: C) -> Option<G> {
    Some(match op {
        C::asinh => G::Asinh,
        C::atan => G::Atan,
        C::ceil => G::Ceil,
        C::cos | C::half_cos | C::native_cos => G::Cos,
        C::cosh => G::Cosh,
        C::cross => G::Cross,
        C::degrees => G::Degrees,
        C::distance | C::fast_distance => G::Distance,
        C::exp | C::half_exp | C::native_exp => G::Exp,
        C::exp2 | C::half_exp2 | C::native_exp2 => G::Exp2,
        C::fabs => G::FAbs,
        C::fclamp => G::NClamp,
        C::floor => G::Floor,
        C::fmax => G::NMax,
        C::fmax_common => G::FMax,
        C::fmin => G::NMin,
        C::fmin_common => G::FMin,
        C::length | C::fast_length => G::Length,
        C::mad => G::Fma,
        C::normalize | C::fast_normalize => G::Normalize,
        C::radians => G::Radians,
        C::rint => G::RoundEven,
        C::s_abs => G::SAbs,
        C::s_clamp => G::SClamp,
        C::s_max => G::SMax,
        C::s_min => G::SMin,
        C::sin | C::half_sin | C::native_sin => G::Sin,
        C::sinh => G::Sinh,
        C::smoothstep => G::SmoothStep,
        C::tan | C::half_tan | C::native_tan => G::Tan,
        C::tanh => G::Tanh,
        C::trunc => G::Trunc,
        C::u_clamp => G::UClamp,
        C::u_max => G::UMax,
        C::u_min => G::UMin,
        _ => return None,
    })
}

#[rustfmt::skip]
pub(crate) fn definition(op: C) -> Option<Definition> {
    let inexact = |signature, function| lanes(signature, function).inexact();
    Some(match op {
        C::acos => inexact("f:r", |l| l.float(libm::acos(l.x()))),
        C::acosh => inexact("f:r", |l| l.float(libm::acosh(l.x()))),
        C::acospi => inexact("f:r", |l| l.float(libm::acos(l.x()) / PI)),
        C::asin => inexact("f:r", |l| l.float(libm::asin(l.x()))),
        C::asinpi => inexact("f:r", |l| l.float(libm::asin(l.x()) / PI)),
        C::atan2 => inexact("f:rr", |l| l.float(libm::atan2(l.x(), l.y()))),
        C::atan2pi => inexact("f:rr", |l| l.float(libm::atan2(l.x(), l.y()) / PI)),
        C::atanh => inexact("f:r", |l| l.float(libm::atanh(l.x()))),
        C::atanpi => inexact("f:r", |l| l.float(libm::atan(l.x()) / PI)),
        C::cbrt => inexact("f:r", |l| l.float(libm::cbrt(l.x()))),
        C::cospi => inexact("f:r", |l| l.float(sin_pi(libm::fmod(l.x(), 2.0) + 0.5) + 0.0)),
        C::sinpi => inexact("f:r", |l| l.float(sin_pi(l.x()))),
        C::erf => inexact("f:r", |l| l.float(libm::erf(l.x()))),
        C::erfc => inexact("f:r", |l| l.float(libm::erfc(l.x()))),
        C::exp10 | C::half_exp10 | C::native_exp10 => inexact("f:r", |l| l.float(libm::exp10(l.x()))),
        C::expm1 => inexact("f:r", |l| l.float(libm::expm1(l.x()))),
        C::hypot => inexact("f:rr", |l| l.float(libm::hypot(l.x(), l.y()))),
        C::lgamma => inexact("f:r", |l| l.float(libm::lgamma(l.x()))),
        C::tgamma => inexact("f:r", |l| l.float(libm::tgamma(l.x()))),
        C::log | C::half_log | C::native_log => inexact("f:r", |l| l.float(libm::log(l.x()))),
        C::log2 | C::half_log2 | C::native_log2 => inexact("f:r", |l| l.float(libm::log2(l.x()))),
        C::log10 | C::half_log10 | C::native_log10 => inexact("f:r", |l| l.float(libm::log10(l.x()))),
        C::log1p => inexact("f:r", |l| l.float(libm::log1p(l.x()))),
        C::pow => inexact("f:rr", |l| l.float(libm::pow(l.x(), l.y()))),
        C::pown => inexact("f:rI", |l| l.float(libm::pow(l.x(), l.j() as f64))),
        C::powr | C::half_powr | C::native_powr => inexact("f:rr", |l| l.float(libm::exp2(l.y() * libm::log2(l.x())))),
        C::sqrt | C::half_sqrt | C::native_sqrt => inexact("f:r", |l| l.float(libm::sqrt(l.x()))),
        C::rsqrt | C::half_rsqrt | C::native_rsqrt => inexact("f:r", |l| l.float(1.0 / libm::sqrt(l.x()))),
        C::half_recip | C::native_recip => inexact("f:r", |l| l.float(1.0 / l.x())),
        C::half_divide | C::native_divide => core_ops::definition(Op::FDiv)?.inexact(),
        C::mix => inexact("f:rrr", |l| l.float_if((0.0..=1.0).contains(&l.z()), l.x() + (l.y() - l.x()) * l.z())),

        C::copysign => lanes("f:rr", |l| Some(l.a & !l.ty.sign_bit() | l.b & l.ty.sign_bit())),
        C::fdim => lanes("f:rr", |l| l.float(libm::fdim(l.x(), l.y()))),
        C::fma => lanes("f:rrr", lane::fused_multiply_add),
        C::fmod => lanes("f:rr", |l| l.float(libm::fmod(l.x(), l.y()))),
        C::remainder => lanes("f:rr", |l| l.float(libm::remainder(l.x(), l.y()))),
        C::ilogb => lanes("i:F", |l| (l.x().is_finite() && l.x() != 0.0).then(|| libm::ilogb(l.x()) as u64)),
        C::ldexp => lanes("f:rI", |l| l.float(lane::scale_by_power_of_two(l))),
        C::round => lanes("f:r", |l| l.float(libm::round(l.x()))),
        C::sign => lanes("f:r", |l| l.float(if l.x().is_nan() { 0.0 } else if l.x() == 0.0 { l.x() } else { l.x().signum() })),
        C::step => lanes("f:rr", lane::step),

        C::u_abs => lanes("i:r", |l| Some(l.a)),
        C::s_abs_diff => lanes("i:rr", |l| Some(l.i().abs_diff(l.j()))),
        C::u_abs_diff => lanes("i:rr", |l| Some(l.a.abs_diff(l.b))),
        C::s_add_sat => lanes("i:rr", |l| l.saturate_signed(signed_sum(l))),
        C::u_add_sat => lanes("i:rr", |l| l.saturate_unsigned(unsigned_sum(l))),
        C::s_sub_sat => lanes("i:rr", |l| l.saturate_signed(i128::from(l.i()) - i128::from(l.j()))),
        C::u_sub_sat => lanes("i:rr", |l| Some(l.a.saturating_sub(l.b))),
        C::s_hadd => lanes("i:rr", |l| Some((signed_sum(l) >> 1) as u64)),
        C::u_hadd => lanes("i:rr", |l| Some((unsigned_sum(l) >> 1) as u64)),
        C::s_rhadd => lanes("i:rr", |l| Some(((signed_sum(l) + 1) >> 1) as u64)),
        C::u_rhadd => lanes("i:rr", |l| Some(((unsigned_sum(l) + 1) >> 1) as u64)),
        C::s_mul_hi => lanes("i:rr", lane::signed_high_product),
        C::u_mul_hi => lanes("i:rr", lane::unsigned_high_product),
        C::s_mad_hi => lanes("i:rrr", |l| Some(lane::signed_high_product(l)?.wrapping_add(l.c))),
        C::u_mad_hi => lanes("i:rrr", |l| Some(lane::unsigned_high_product(l)?.wrapping_add(l.c))),
        C::s_mad_sat => lanes("i:rrr", |l| l.saturate_signed(i128::from(l.i()) * i128::from(l.j()) + i128::from(l.k()))),
        C::u_mad_sat => lanes("i:rrr", |l| l.saturate_unsigned(u128::from(l.a) * u128::from(l.b) + u128::from(l.c))),
        C::s_mul24 => lanes("i:rr", signed_product_24),
        C::u_mul24 => lanes("i:rr", unsigned_product_24),
        C::s_mad24 => lanes("i:rrr", |l| Some(signed_product_24(l)?.wrapping_add(l.c))),
        C::u_mad24 => lanes("i:rrr", |l| Some(unsigned_product_24(l)?.wrapping_add(l.c))),
        C::u_upsample | C::s_upsample => lanes("i:I=", |l| l.a.checked_shl(l.width() as u32).map(|high| high | l.b)),
        C::clz => lanes("i:r", |l| Some(u64::from(l.a.leading_zeros()) + l.width() - 64)),
        C::ctz => lanes("i:r", |l| Some(u64::from(l.a.trailing_zeros()).min(l.width()))),
        C::popcount => core_ops::definition(Op::BitCount)?,
        C::rotate => lanes("i:rr", rotate),
        C::bitselect => lanes("*:rrr", |l| Some(l.a & !l.c | l.b & l.c)),
        C::select => select(),

        _ => return glsl::definition(as_glsl(op)?),
    })
}

pub(crate) fn member(op: C, member: usize) -> Option<Definition> {
    match (op, member) {
        (C::modf, _) => glsl::member(G::Modf, member),
        (C::frexp, _) => glsl::member(G::Frexp, member),
        (C::sincos, 0) => glsl::definition(G::Sin),
        (C::sincos, 1) => glsl::definition(G::Cos),
        (C::fract, 0) => Some(lanes("f:r", fraction)),
        (C::fract, 1) => glsl::definition(G::Floor),
        _ => None,
    }
}

/// Exactly zero at the integers.
fn sin_pi(x: f64) -> f64 {
    let turn = libm::fmod(x, 2.0);
    if libm::trunc(turn) == turn { 0f64.copysign(x) } else { libm::sin(PI * turn) }
}

/// Stays below 1.
fn fraction(l: &Lane) -> Option<u64> {
    match l.x() {
        x if x.is_nan() || x == 0.0 => l.float(x),
        x if x.is_infinite() => l.float(0f64.copysign(x)),
        x => Some(l.float(x - libm::floor(x))?.min(l.float(1.0)? - 1)),
    }
}

fn signed_sum(l: &Lane) -> i128 {
    i128::from(l.i()) + i128::from(l.j())
}

fn unsigned_sum(l: &Lane) -> u128 {
    u128::from(l.a) + u128::from(l.b)
}

fn signed_product_24(l: &Lane) -> Option<u64> {
    [l.i(), l.j()].iter().all(|&v| v == Scalar::Int(24).to_i64(v as u64)).then(|| (l.i() * l.j()) as u64)
}

fn unsigned_product_24(l: &Lane) -> Option<u64> {
    ((l.a | l.b) < 1 << 24).then(|| l.a * l.b)
}

fn rotate(l: &Lane) -> Option<u64> {
    let shifted = u128::from(l.a) << (l.b % l.width());
    Some((shifted | shifted >> l.width()) as u64)
}

/// A scalar condition is any set bit; a vector's is each lane's highest.
fn select() -> Definition {
    let fits = |result: Shape, args: &[Shape]| {
        args == [result, result, Shape { scalar: Scalar::Int(result.scalar.width()), ..result }]
    };
    whole(fits, |o, out| {
        let tested = if out.len() == 1 { u64::MAX } else { o.result.scalar.sign_bit() };
        for (index, lane) in out.iter_mut().enumerate() {
            *lane = o.lanes[usize::from(o.lanes[2][index] & tested != 0)][index];
        }
        Some(())
    })
}
