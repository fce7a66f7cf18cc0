//! Conversions between numbers and between pointers.

use super::{At, cooperative};
use crate::facts::{Type, has};
use crate::fault::{Check, WithVuid};
use crate::want::*;
use spirel_grammar::{AddressingModel, Extension, Op, StorageClass as S};

#[inline]
pub fn numeric(i: &At<'_>) -> Check {
    let (to, from) = match i.op {
        Op::ConvertFToU => (UINT, ANY_FLOAT),
        Op::ConvertFToS => (INT, ANY_FLOAT),
        Op::ConvertSToF | Op::ConvertUToF => (ANY_FLOAT, INT),
        Op::UConvert => (UINT, INT),
        Op::SConvert => (INT, INT),
        _ => (ANY_FLOAT, ANY_FLOAT),
    };
    i.hot(to.or_vector().or_cooperative(), [from.or_vector().or_cooperative().counted()])?;
    let (source, result) = (i.t(0), i.result);
    if result.is_cooperative() {
        cooperative::converted(i)?;
    }
    let is_microscaling = |ty: &Type<'_>| i.vulkan && ty.holds(has::MICROSCALING);
    if matches!(i.op, Op::UConvert | Op::SConvert | Op::FConvert) {
        let changes = source.width != result.width || i.op == Op::FConvert && source.scalar != result.scalar;
        ensure!(changes, OperandType, "{} must change the width, but {source} and {result} have the same", i.op);
        ensure!(!is_microscaling(result), ResultType["OpFConvert-12466"], "Vulkan cannot convert to {result}");
        return Ok(());
    }
    let is_allowed = !is_microscaling(source) && !is_microscaling(result);
    ensure!(is_allowed, OperandType["OpConvertFToU-12465"], "Vulkan cannot convert between {source} and {result}");
    not_small(i)
}

fn not_small(i: &At<'_>) -> Check {
    ensure!(!i.result.holds(has::SMALL), SmallType, "{} is enabled for storage only, so only widths convert", i.result);
    Ok(())
}

pub fn address(i: &At<'_>) -> Check {
    let pointers = POINTER.or_vector();
    let (pointer, integer) = match i.op {
        Op::ConvertPtrToU => i.row(UINTS, &[pointers.counted()]).map(|()| (i.t(0), i.result)),
        _ => i.row(pointers, &[INTS.counted()]).map(|()| (i.result, i.t(0))),
    }?;
    ensure!(i.addressing != AddressingModel::Logical, Pointer, "with logical addressing, pointers have no address");
    if i.addressing == AddressingModel::PhysicalStorageBuffer64 {
        let class = if pointer.is_vector() { i.element(pointer).class } else { pointer.class };
        ensure!(
            class == S::PhysicalStorageBuffer,
            Pointer,
            "only PhysicalStorageBuffer pointers have an address, not {class}"
        );
        let is_wide = !i.vulkan || integer.width == 64;
        ensure!(is_wide, OperandType["PhysicalStorageBuffer64-04710"], "an address has 64 bits, but {integer} has not");
    }
    not_small(i)
}

pub fn generic(i: &At<'_>) -> Check {
    i.row(POINTER, &[POINTER])?;
    let (generic, specific) = if i.op == Op::PtrCastToGeneric { (i.result, i.t(0)) } else { (i.t(0), i.result) };
    let class = specific.class;
    ensure!(generic.class == S::Generic, OperandType, "{generic} must be a Generic pointer");
    let is_castable = matches!(class, S::Workgroup | S::CrossWorkgroup | S::Function | S::CodeSectionINTEL);
    ensure!(is_castable, OperandType, "{specific} must be a Workgroup, CrossWorkgroup or Function pointer");
    ensure!(i.args.len() < 2 || S(i.arg(1)) == class, ResultType, "{specific} must be a {} pointer", S(i.arg(1)));
    ensure!(generic.element == specific.element, OperandType, "{generic} and {specific} must point to the same type");
    Ok(())
}

#[inline]
pub fn bitcast(i: &At<'_>) -> Check {
    const BITS: Want = NUMBERS.or(POINTER).or_cooperative();
    i.hot(BITS, [BITS])?;
    let (source, result) = (i.t(0), i.result);
    if source.is_pointer() != result.is_pointer() {
        let number = if source.is_pointer() { result } else { source };
        let takes_vectors = i.since(5) || i.uses(Extension::SPV_KHR_physical_storage_buffer);
        let is_address = number.is(INT) || takes_vectors && number.is(I32.vector());
        ensure!(
            is_address,
            OperandType,
            "a pointer casts to a pointer, an integer or (SPIR-V 1.5) a 32-bit vector, not {number}"
        );
    } else if source.is_cooperative() || result.is_cooperative() {
        i.takes(0, BITS.sized())?;
        cooperative::same_shapes(i)?;
    } else if !source.is_pointer() {
        let [from, to] = [source, result].map(|ty| u64::from(ty.width) * u64::from(ty.count));
        ensure!(from == to || from == 0 || to == 0, OperandType, "{source} has {from} bits, but {result} has {to}");
    }
    not_small(i)
}

pub fn extract(i: &At<'_>) -> Check {
    if i.vulkan {
        ensure!(
            i.result.holds(has::SUB_BYTE_FLOAT),
            ResultType["Result-12468"],
            "{} must be a 4- or 6-bit float",
            i.result
        );
        i.takes(0, INTS).vuid("Base-12469")?;
    }
    i.row(NUMBERS, &[NUMBERS.counted(), INT])?;
    ensure!(i.t(0).width > i.result.width, OperandType, "{} must be wider than {}", i.t(0), i.result);
    Ok(())
}
