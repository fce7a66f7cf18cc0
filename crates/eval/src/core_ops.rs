//! The core instructions.

use crate::kernel::{Definition, lanes, whole};
use crate::lane::{self, Lane, truth};
use crate::{Scalar, Shape, linear, packing};
use spirel_grammar::Op;

#[rustfmt::skip]
pub(crate) fn definition(op: Op) -> Option<Definition> {
    Some(match op {
        Op::CopyObject => lanes("*:r", |l| Some(l.a)),
        Op::Select => lanes("*:crr", |l| Some(if l.a != 0 { l.b } else { l.c })),

        Op::SNegate => lanes("i:r", |l| Some(l.a.wrapping_neg())),
        Op::IAdd => lanes("i:rr", |l| Some(l.a.wrapping_add(l.b))),
        Op::ISub => lanes("i:rr", |l| Some(l.a.wrapping_sub(l.b))),
        Op::IMul => lanes("i:rr", |l| Some(l.a.wrapping_mul(l.b))),
        Op::UDiv => lanes("i:rr", |l| l.a.checked_div(l.b)),
        Op::UMod => lanes("i:rr", |l| l.a.checked_rem(l.b)),
        Op::SDiv => lanes("i:rr", |l| l.signed_division().map(|(i, j)| (i / j) as u64)),
        Op::SRem => lanes("i:rr", |l| l.signed_division().map(|(i, j)| (i % j) as u64)),
        Op::SMod => lanes("i:rr", signed_modulo),

        Op::Not => lanes("i:r", |l| Some(!l.a)),
        Op::BitwiseAnd => lanes("i:rr", |l| Some(l.a & l.b)),
        Op::BitwiseOr => lanes("i:rr", |l| Some(l.a | l.b)),
        Op::BitwiseXor => lanes("i:rr", |l| Some(l.a ^ l.b)),
        Op::ShiftLeftLogical => lanes("i:rI", |l| (l.b < l.width()).then(|| l.a << l.b)),
        Op::ShiftRightLogical => lanes("i:rI", |l| (l.b < l.width()).then(|| l.a >> l.b)),
        Op::ShiftRightArithmetic => lanes("i:rI", |l| (l.b < l.width()).then(|| (l.i() >> l.b) as u64)),
        Op::BitReverse => lanes("i:r", |l| Some(l.a.reverse_bits() >> (64 - l.width()))),
        Op::BitCount => lanes("i:I", |l| Some(l.a.count_ones().into())),
        Op::BitFieldInsert => lanes("i:rrnn", insert_field),
        Op::BitFieldUExtract => lanes("i:rnn", extract_field),
        Op::BitFieldSExtract => lanes("i:rnn", |l| extract_field(l).map(|v| Scalar::Int(l.c as u8).to_i64(v) as u64)),

        Op::FNegate => lanes("f:r", |l| Some(l.a ^ l.ty.sign_bit())),
        Op::FAdd => lanes("f:rr", |l| l.float(l.x() + l.y())),
        Op::FSub => lanes("f:rr", |l| l.float(l.x() - l.y())),
        Op::FMul => lanes("f:rr", |l| l.float(l.x() * l.y())),
        Op::FDiv => lanes("f:rr", |l| l.float(l.x() / l.y())),
        Op::FRem => lanes("f:rr", |l| l.float_if(l.y() != 0.0, libm::fmod(l.x(), l.y()))).inexact(),
        Op::FMod => lanes("f:rr", float_modulo).inexact(),
        Op::FmaKHR => lanes("f:rrr", lane::fused_multiply_add),
        Op::VectorTimesScalar | Op::MatrixTimesScalar => lanes("f:rs", |l| l.float(l.x() * l.y())),

        Op::LogicalNot => lanes("b:r", |l| Some(!l.a)),
        Op::LogicalAnd => lanes("b:rr", |l| Some(l.a & l.b)),
        Op::LogicalOr => lanes("b:rr", |l| Some(l.a | l.b)),
        Op::LogicalEqual => lanes("b:rr", |l| truth(l.a == l.b)),
        Op::LogicalNotEqual => lanes("b:rr", |l| truth(l.a != l.b)),
        Op::Any => whole(reduces_booleans, |o, out| put(out, o.lanes[0].contains(&1))),
        Op::All => whole(reduces_booleans, |o, out| put(out, !o.lanes[0].contains(&0))),

        Op::IEqual => lanes("b:I=", |l| truth(l.a == l.b)),
        Op::INotEqual => lanes("b:I=", |l| truth(l.a != l.b)),
        Op::ULessThan => lanes("b:I=", |l| truth(l.a < l.b)),
        Op::ULessThanEqual => lanes("b:I=", |l| truth(l.a <= l.b)),
        Op::UGreaterThan => lanes("b:I=", |l| truth(l.a > l.b)),
        Op::UGreaterThanEqual => lanes("b:I=", |l| truth(l.a >= l.b)),
        Op::SLessThan => lanes("b:I=", |l| truth(l.i() < l.j())),
        Op::SLessThanEqual => lanes("b:I=", |l| truth(l.i() <= l.j())),
        Op::SGreaterThan => lanes("b:I=", |l| truth(l.i() > l.j())),
        Op::SGreaterThanEqual => lanes("b:I=", |l| truth(l.i() >= l.j())),

        Op::FOrdEqual => lanes("b:F=", |l| truth(l.x() == l.y())),
        Op::FOrdNotEqual | Op::LessOrGreater => lanes("b:F=", |l| truth(!l.unordered() && l.x() != l.y())),
        Op::FOrdLessThan => lanes("b:F=", |l| truth(l.x() < l.y())),
        Op::FOrdLessThanEqual => lanes("b:F=", |l| truth(l.x() <= l.y())),
        Op::FOrdGreaterThan => lanes("b:F=", |l| truth(l.x() > l.y())),
        Op::FOrdGreaterThanEqual => lanes("b:F=", |l| truth(l.x() >= l.y())),
        Op::FUnordEqual => lanes("b:F=", |l| truth(l.unordered() || l.x() == l.y())),
        Op::FUnordNotEqual => lanes("b:F=", |l| truth(l.x() != l.y())),
        Op::FUnordLessThan => lanes("b:F=", |l| truth(l.unordered() || l.x() < l.y())),
        Op::FUnordLessThanEqual => lanes("b:F=", |l| truth(l.unordered() || l.x() <= l.y())),
        Op::FUnordGreaterThan => lanes("b:F=", |l| truth(l.unordered() || l.x() > l.y())),
        Op::FUnordGreaterThanEqual => lanes("b:F=", |l| truth(l.unordered() || l.x() >= l.y())),
        Op::Ordered => lanes("b:F=", |l| truth(!l.unordered())),
        Op::Unordered => lanes("b:F=", |l| truth(l.unordered())),
        Op::IsNan => lanes("b:F", |l| truth(l.x().is_nan())),
        Op::IsInf => lanes("b:F", |l| truth(l.x().is_infinite())),
        Op::IsFinite => lanes("b:F", |l| truth(l.x().is_finite())),
        Op::IsNormal => lanes("b:F", |l| truth(l.x().is_finite() && l.x().abs() >= least_normal(l.ty))),
        Op::SignBitSet => lanes("b:F", |l| truth(l.a & l.ty.sign_bit() != 0)),

        Op::UConvert => lanes("i:I", |l| Some(l.a)),
        Op::SConvert => lanes("i:I", |l| Some(l.i() as u64)),
        Op::FConvert => lanes("f:F", |l| l.float(l.x())),
        Op::ConvertUToF => lanes("f:I", |l| l.int_to_float(l.a.into())),
        Op::ConvertSToF => lanes("f:I", |l| l.int_to_float(l.i().into())),
        Op::ConvertFToU => lanes("i:F", float_to_unsigned),
        Op::ConvertFToS => lanes("i:F", float_to_signed),
        Op::SatConvertSToU => lanes("i:I", |l| l.saturate_unsigned(l.i().max(0) as u128)),
        Op::SatConvertUToS => lanes("i:I", |l| l.saturate_signed(l.a.into())),
        Op::QuantizeToF16 => lanes("f:r", quantize),
        Op::BitcastExtractEXT => lanes("*:An", |l| (l.b <= l.width().checked_sub(l.out.width().into())?).then(|| l.a >> (l.b % 64))),
        Op::Bitcast => packing::bitcast(),

        _ => return linear::core(op),
    })
}

pub(crate) fn member(op: Op, member: usize) -> Option<Definition> {
    Some(match (op, member) {
        (Op::IAddCarry, 0) => return definition(Op::IAdd),
        (Op::ISubBorrow, 0) => return definition(Op::ISub),
        (Op::UMulExtended | Op::SMulExtended, 0) => return definition(Op::IMul),
        (Op::IAddCarry, 1) => lanes("i:rr", |l| truth(l.b > l.ty.mask() - l.a)),
        (Op::ISubBorrow, 1) => lanes("i:rr", |l| truth(l.a < l.b)),
        (Op::UMulExtended, 1) => lanes("i:rr", lane::unsigned_high_product),
        (Op::SMulExtended, 1) => lanes("i:rr", lane::signed_high_product),
        _ => return None,
    })
}

fn reduces_booleans(result: Shape, args: &[Shape]) -> bool {
    result == Scalar::Bool.into() && matches!(args, [Shape { scalar: Scalar::Bool, .. }])
}

fn put(out: &mut [u64], value: bool) -> Option<()> {
    out[0] = value.into();
    Some(())
}

fn signed_modulo(l: &Lane) -> Option<u64> {
    let (i, j) = l.signed_division()?;
    let rest = i % j;
    Some(if rest != 0 && (rest < 0) != (j < 0) { rest + j } else { rest } as u64)
}

fn float_modulo(l: &Lane) -> Option<u64> {
    let rest = libm::fmod(l.x(), l.y());
    let opposite = rest != 0.0 && (rest < 0.0) != (l.y() < 0.0);
    l.float_if(l.y() != 0.0, if opposite { rest + l.y() } else { rest.copysign(l.y()) })
}

/// The low `count` bits, if the field lies within the lane.
fn field_mask(l: &Lane, offset: u64, count: u64) -> Option<u128> {
    (offset.checked_add(count)? <= l.width()).then(|| (1 << count) - 1)
}

fn insert_field(l: &Lane) -> Option<u64> {
    let field = (field_mask(l, l.c, l.d)? << l.c) as u64;
    Some(l.a & !field | (u128::from(l.b) << l.c) as u64 & field)
}

fn extract_field(l: &Lane) -> Option<u64> {
    field_mask(l, l.b, l.c).map(|mask| (u128::from(l.a) >> l.b & mask) as u64)
}

fn float_to_unsigned(l: &Lane) -> Option<u64> {
    (l.x() > -1.0 && l.x() < 2.0 * l.out.sign_bit() as f64).then(|| l.x() as u64)
}

fn float_to_signed(l: &Lane) -> Option<u64> {
    let limit = l.out.sign_bit() as f64;
    (-limit..limit).contains(&libm::trunc(l.x())).then(|| l.x() as i64 as u64)
}

fn least_normal(ty: Scalar) -> f64 {
    match ty {
        Scalar::Float(16) => half::f16::MIN_POSITIVE.to_f64_const(),
        Scalar::Float(32) => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}

fn quantize(l: &Lane) -> Option<u64> {
    let half = Scalar::Float(16);
    l.float(if l.x().abs() < least_normal(half) { 0f64.copysign(l.x()) } else { half.round(l.x()) })
}
