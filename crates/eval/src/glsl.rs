//! GLSL.std.450.

use crate::kernel::{Definition, lanes};
use crate::lane::{self, Lane};
use crate::packing::{self, Format};
use crate::{Scalar, linear};
use spirel_grammar::GlslOp as G;

#[rustfmt::skip]
pub(crate) fn definition(op: G) -> Option<Definition> {
    let inexact = |signature, function| lanes(signature, function).inexact();
    Some(match op {
        // Which way a half goes is the implementation's choice.
        G::Round => lanes("f:r", |l| l.float_if((l.x() - libm::trunc(l.x())).abs() != 0.5, libm::round(l.x()))),
        G::RoundEven => lanes("f:r", |l| l.float(libm::rint(l.x()))),
        G::Trunc => lanes("f:r", |l| l.float(libm::trunc(l.x()))),
        G::Floor => lanes("f:r", |l| l.float(libm::floor(l.x()))),
        G::Ceil => lanes("f:r", |l| l.float(libm::ceil(l.x()))),
        G::Fract => lanes("f:r", |l| l.float(l.x() - libm::floor(l.x()))),
        G::FAbs => lanes("f:r", lane::float_abs),
        G::SAbs => lanes("i:r", |l| Some(l.i().unsigned_abs())),
        G::FSign => lanes("f:r", |l| l.float_if(!l.x().is_nan(), if l.x() == 0.0 { 0.0 } else { l.x().signum() })),
        G::SSign => lanes("i:r", |l| Some(l.i().signum() as u64)),

        G::Radians => inexact("f:r", |l| l.float(l.x().to_radians())),
        G::Degrees => inexact("f:r", |l| l.float(l.x().to_degrees())),
        G::Sin => inexact("f:r", |l| l.float(libm::sin(l.x()))),
        G::Cos => inexact("f:r", |l| l.float(libm::cos(l.x()))),
        G::Tan => inexact("f:r", |l| l.float(libm::tan(l.x()))),
        G::Asin => inexact("f:r", |l| l.float_if(l.x().abs() <= 1.0, libm::asin(l.x()))),
        G::Acos => inexact("f:r", |l| l.float_if(l.x().abs() <= 1.0, libm::acos(l.x()))),
        G::Atan => inexact("f:r", |l| l.float(libm::atan(l.x()))),
        G::Sinh => inexact("f:r", |l| l.float(libm::sinh(l.x()))),
        G::Cosh => inexact("f:r", |l| l.float(libm::cosh(l.x()))),
        G::Tanh => inexact("f:r", |l| l.float(libm::tanh(l.x()))),
        G::Asinh => inexact("f:r", |l| l.float(libm::asinh(l.x()))),
        G::Acosh => inexact("f:r", |l| l.float_if(l.x() >= 1.0, libm::acosh(l.x()))),
        G::Atanh => inexact("f:r", |l| l.float_if(l.x().abs() < 1.0, libm::atanh(l.x()))),
        G::Atan2 => inexact("f:rr", |l| l.float_if(l.x() != 0.0 || l.y() != 0.0, libm::atan2(l.x(), l.y()))),
        G::Pow => inexact("f:rr", |l| l.float_if(l.x() > 0.0 || l.x() == 0.0 && l.y() > 0.0, libm::pow(l.x().abs(), l.y()))),
        G::Exp => inexact("f:r", |l| l.float(libm::exp(l.x()))),
        G::Exp2 => inexact("f:r", |l| l.float(libm::exp2(l.x()))),
        G::Log => inexact("f:r", |l| l.float_if(l.x() > 0.0, libm::log(l.x()))),
        G::Log2 => inexact("f:r", |l| l.float_if(l.x() > 0.0, libm::log2(l.x()))),
        G::Sqrt => inexact("f:r", |l| l.float_if(l.x() >= 0.0, libm::sqrt(l.x()))),
        G::InverseSqrt => inexact("f:r", |l| l.float_if(l.x() > 0.0, 1.0 / libm::sqrt(l.x()))),

        G::FMin => lanes("f:rr", lane::float_min),
        G::FMax => lanes("f:rr", lane::float_max),
        G::NMin => lanes("f:rr", |l| l.float(lane::min(l.x(), l.y()))),
        G::NMax => lanes("f:rr", |l| l.float(lane::max(l.x(), l.y()))),
        G::UMin => lanes("i:rr", |l| Some(l.a.min(l.b))),
        G::UMax => lanes("i:rr", |l| Some(l.a.max(l.b))),
        G::SMin => lanes("i:rr", |l| Some(l.i().min(l.j()) as u64)),
        G::SMax => lanes("i:rr", |l| Some(l.i().max(l.j()) as u64)),
        G::FClamp => lanes("f:rrr", |l| lane::number_clamp(l).filter(|_| !l.unordered() && !l.z().is_nan())),
        G::NClamp => lanes("f:rrr", lane::number_clamp),
        G::UClamp => lanes("i:rrr", lane::unsigned_clamp),
        G::SClamp => lanes("i:rrr", lane::signed_clamp),
        G::FMix => inexact("f:rrr", |l| l.float(l.x() * (1.0 - l.z()) + l.y() * l.z())),
        G::Step => lanes("f:rr", |l| lane::step(l).filter(|_| !l.unordered())),
        G::SmoothStep => inexact("f:rrr", lane::smooth_step),
        G::Fma => inexact("f:rrr", lane::fused_multiply_add),
        G::Ldexp => lanes("f:rI", load_exponent),

        G::FindILsb => lanes("i:I", |l| Some(if l.a == 0 { u64::MAX } else { l.a.trailing_zeros().into() })),
        G::FindUMsb => lanes("i:I", |l| highest_bit(l.a)),
        G::FindSMsb => lanes("i:I", |l| highest_bit((l.i() ^ l.i() >> 63) as u64)),

        G::PackSnorm4x8 => packing::pack::<4, { Format::SIGNED }>().inexact(),
        G::PackUnorm4x8 => packing::pack::<4, { Format::UNSIGNED }>().inexact(),
        G::PackSnorm2x16 => packing::pack::<2, { Format::SIGNED }>().inexact(),
        G::PackUnorm2x16 => packing::pack::<2, { Format::UNSIGNED }>().inexact(),
        G::PackHalf2x16 => packing::pack::<2, { Format::HALF }>(),
        G::UnpackSnorm4x8 => packing::unpack::<4, { Format::SIGNED }>().inexact(),
        G::UnpackUnorm4x8 => packing::unpack::<4, { Format::UNSIGNED }>().inexact(),
        G::UnpackSnorm2x16 => packing::unpack::<2, { Format::SIGNED }>().inexact(),
        G::UnpackUnorm2x16 => packing::unpack::<2, { Format::UNSIGNED }>().inexact(),
        G::UnpackHalf2x16 => packing::unpack::<2, { Format::HALF }>(),
        G::PackDouble2x32 | G::UnpackDouble2x32 => packing::bitcast(),

        _ => return linear::glsl(op),
    })
}

pub(crate) fn member(op: G, member: usize) -> Option<Definition> {
    Some(match (op, member) {
        (G::Modf | G::ModfStruct, 0) => lanes("f:r", |l| l.float(libm::modf(l.x()).0)),
        (G::Modf | G::ModfStruct, 1) => return definition(G::Trunc),
        (G::Frexp | G::FrexpStruct, 0) => lanes("f:r", |l| l.float_if(l.x().is_finite(), libm::frexp(l.x()).0)),
        (G::Frexp | G::FrexpStruct, 1) => lanes("i:F", |l| l.x().is_finite().then(|| libm::frexp(l.x()).1 as u64)),
        _ => return None,
    })
}

fn highest_bit(bits: u64) -> Option<u64> {
    Some(bits.checked_ilog2().map_or(u64::MAX, u64::from))
}

/// Undefined on overflow, and free to flush to zero below the least normal exponent.
fn load_exponent(l: &Lane) -> Option<u64> {
    let largest = match l.ty {
        Scalar::Float(16) => 16,
        Scalar::Float(32) => 128,
        _ => 1024,
    };
    let value = l.ty.round(lane::scale_by_power_of_two(l));
    l.float_if((2 - largest..=largest).contains(&l.j()) && value.is_finite(), value)
}
