//! Arithmetic whose operands are tied in ways that a row of patterns cannot say.

use super::At;
use crate::facts::{Unlisted, has};
use crate::fault::{Check, WithVuid};
use crate::want::*;
use spirel_grammar::{AddressingModel, Capability as C, Op};

pub fn product(i: &At<'_>) -> Check {
    const VECTOR: Want = FLOAT.vector().component();
    const MATRIX: Want = FLOAT.matrix().component();
    let (left, right, result) = (i.t(0), i.t(1), i.result);
    let rows = |matrix| i.element(matrix).count;
    let is_conformant = match i.op {
        Op::VectorTimesMatrix => {
            i.hot(VECTOR, [VECTOR, MATRIX]).map(|()| (left.count, result.count) == (rows(right), right.count))
        }
        Op::MatrixTimesVector => {
            i.hot(VECTOR, [MATRIX, VECTOR]).map(|()| (result.count, right.count) == (rows(left), left.count))
        }
        Op::OuterProduct => {
            i.row(MATRIX, &[VECTOR, VECTOR]).map(|()| (left.count, right.count) == (rows(result), result.count))
        }
        _ => i
            .row(MATRIX, &[MATRIX, MATRIX])
            .map(|()| (rows(left), left.count, right.count) == (rows(result), rows(right), result.count)),
    }?;
    ensure!(is_conformant, OperandType, "the sizes do not agree: {left} times {right} does not give {result}");
    Ok(())
}

pub fn dot(i: &At<'_>) -> Check {
    if i.result.holds(has::BFLOAT16) {
        i.needs(C::BFloat16DotProductKHR, "a BFloat16 dot product")?;
        return i.row(ANY_FLOAT, &[ANY_FLOAT.vector().component(), PREVIOUS]);
    }
    i.hot(FLOAT, [FLOAT.vector().component(), FLOAT.vector().component()])?;
    if i.t(0).counts(i.t(1).count) { Ok(()) } else { i.takes(1, PREVIOUS) }
}

/// Operations that give a low and a high part.
pub fn extended(i: &At<'_>, want: Want) -> Check {
    let part = i.part(i.result, 0);
    if !i.result.is_struct() || i.result.args != [part.id; 2] || !part.is(want) {
        return i.wrong_result(format_args!("a struct of two members of one type, {want}"));
    }
    i.takes_type(0, part)?;
    i.takes_type(1, part)
}

pub fn bit_field(i: &At<'_>, operands: &[Want]) -> Check {
    i.takes(0, INTS)?;
    if i.vulkan && !i.options.allow_vulkan_32_bit_bitwise {
        i.takes(0, I32.or_vector()).vuid("RuntimeSpirv-None-10824")?;
    }
    i.row(INTS, operands)
}

#[inline]
pub fn select(i: &At<'_>) -> Check {
    let ty = i.result;
    match ty.op {
        _ if ty.is(VALUES) => {}
        Op::TypePointer | Op::TypeUntypedPointerKHR
            if i.addressing == AddressingModel::Logical && !i.relaxes_pointers() =>
        {
            i.needs(C::VariablePointersStorageBuffer, "selecting a pointer")?
        }
        Op::TypePointer | Op::TypeUntypedPointerKHR => {}
        Op::TypeArray | Op::TypeMatrix | Op::TypeStruct if i.since(4) => {}
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage if i.has(C::BindlessTextureNV) => {}
        Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage if i.options.before_hlsl_legalization => {}
        _ => i.wrong_result("a scalar, a vector, a pointer or, from SPIR-V 1.4, a composite")?,
    }
    match i.t(0).is(BOOL) && (i.since(4) || !ty.is_vector()) {
        true => {}
        false if ty.is_vector() => i.takes(0, BOOLS.counted())?,
        false => i.takes(0, BOOL)?,
    }
    i.takes(1, SAME)?;
    i.takes(2, SAME)
}

pub fn derivative(i: &At<'_>) -> Check {
    let floats = if i.uses_unlisted(Unlisted::AmdHalfFloat) { F32.or_bits(16) } else { F32 };
    i.row(floats.or_vector(), &[SAME])?;
    i.needs_derivatives()
}

pub fn integer_dot(i: &At<'_>) -> Check {
    let accumulates = matches!(i.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
    let (first, second) = (i.t(0), i.t(1));
    i.row(if matches!(i.op, Op::UDot | Op::UDotAccSat) { UINT } else { INT }, &[INTS, INTS.as_wide_as_previous()])?;
    if accumulates {
        i.takes(2, SAME)?;
    }
    ensure!(first.counts(second.count), OperandType, "{first} and {second} must have as many components");
    if !first.is_vector() {
        i.takes(0, I32)?;
        ensure!(i.args.len() > 2 + usize::from(accumulates), Operand, "scalar operands need a packed vector format");
        return i.needs(C::DotProductInput4x8BitPacked, "a dot product of packed vectors");
    }
    if !(first.is(INT.bits(8).vec(4)) && i.has(C::DotProductInput4x8Bit)) {
        i.needs(C::DotProductInputAll, format_args!("a dot product of {first}"))?;
    }
    ensure!(i.result.width >= first.width, ResultType, "{} is narrower than the components of {first}", i.result);
    match i.op {
        Op::UDot | Op::UDotAccSat => i.from(0, &[UINTS, UINTS]),
        Op::SUDot | Op::SUDotAccSat => i.takes(1, UINTS),
        _ => Ok(()),
    }
}

pub fn mixed_dot(i: &At<'_>) -> Check {
    const HALVES: Want = ANY_FLOAT.bits(16).vec(2);
    const BYTES: Want = ANY_FLOAT.bits(8).vec(4);
    let capability = match i.op {
        Op::FDot4MixAcc32VALVE => return i.row(F32, &[BYTES, BYTES, SAME]),
        Op::FDot2MixAcc32VALVE => i.row(F32, &[HALVES, PREVIOUS, SAME]).map(|()| C::DotProductFloat16AccFloat32VALVE),
        _ => i
            .row(ANY_FLOAT.bits(16), &[HALVES.component(), PREVIOUS, SAME])
            .map(|()| C::DotProductFloat16AccFloat16VALVE),
    }?;
    let capability = if i.t(0).holds(has::BFLOAT16) { C::DotProductBFloat16AccVALVE } else { capability };
    i.needs(capability, format_args!("{} of {}", i.op, i.t(0)))
}
