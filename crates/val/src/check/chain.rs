//! Access chains and other arithmetic on pointers.

use super::{At, composite, types};
use crate::facts::{Type, has};
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{
    AddressingModel, Capability as C, Decoration, Op, RawAccessChainOperands as Robust, StorageClass as S,
};

/// `base` is the place of the base pointer: 1 for the untyped forms, whose first operand is a type.
#[inline(always)]
pub fn check(i: &At<'_>, base: usize, has_element: bool) -> Check {
    let pointer = i.t(base);
    if i.result.op != [Op::TypePointer, Op::TypeUntypedPointerKHR][base] {
        return i.wrong_result(["a typed pointer", "an untyped pointer"][base]);
    }
    i.takes(base, POINTER)?;
    let (class, result) = (pointer.class, i.result.class);
    ensure!(class == result, Chain, "the base is a {class} pointer, but the result is a {result} pointer");
    let mut ty = if base == 1 { base_type(i)? } else { i.facts.pointee(pointer) };
    if has_element {
        element(i, base, ty)?;
    }
    let (first, limit) = (base + 1 + usize::from(has_element), i.options.limits.access_chain_indexes);
    ensure!(i.args.len() - first <= limit as usize, Limit, "there are more indexes than the limit of {limit}");
    for (n, &index) in i.args.iter().enumerate().skip(first) {
        i.takes(n, INT)?;
        ensure!(composite::is_composite(ty), Chain, "the index %{index} goes into {ty}, which is not a composite");
        if ty.is_struct() {
            let Some(member) = i.constant(index) else {
                fail!(Chain, "the index %{index} into {ty} must be an OpConstant")
            };
            ensure!(
                member < ty.count.into(),
                Chain,
                "the index %{index} is out of range, as {ty} has {} members",
                ty.count
            );
            ty = i.facts.ty(ty.arg(member as usize));
        } else {
            let is_negative = i.op_of(index) == Op::Constant && i.is_negative(index) && i.is_logical_pointer(pointer);
            ensure!(!is_negative, Chain, "the index %{index} is negative");
            ty = i.facts.element(ty);
        }
    }
    ensure!(
        base == 1 || i.result.element == ty.id,
        Chain,
        "the indexes lead to {ty}, but the result type is {}",
        i.result
    );
    Ok(())
}

fn base_type<'a>(i: &At<'a>) -> Check<&'a Type<'a>> {
    let ty = types::declared(i, 0)?;
    ensure!(!ty.is_pointer(), Chain, "the base type {ty} cannot be a pointer");
    let is_block_array = |ty: &Type<'_>| ty.is_array() && ty.holds(has::BLOCK);
    let mut source = i.arg(1);
    if i.op_of(source) == Op::CopyObject {
        source = i.arg_of(source, 0);
    }
    let own = i.data_type(source);
    let is_consistent =
        own == ty || !is_block_array(own) && !is_block_array(ty) || own.id == 0 && i.is_variable(source);
    ensure!(is_consistent, Chain, "an array of blocks cannot be reinterpreted, but the base holds {own}, not {ty}");
    Ok(ty)
}

#[inline(never)]
fn element(i: &At<'_>, base: usize, ty: &Type<'_>) -> Check {
    let (pointer, class) = (i.t(base), i.t(base).class);
    i.takes(base + 1, INT)?;
    let steps = i.constant(i.arg(base + 1)).is_some_and(|element| element != 0);
    ensure!(!(steps && ty.is_any_block()), Chain, "the element must be 0 for a pointer to the block {ty}");
    let is_laid_out = matches!(class, S::Uniform | S::StorageBuffer | S::PhysicalStorageBuffer | S::PushConstant)
        || class == S::Workgroup && i.has(C::WorkgroupMemoryExplicitLayoutKHR);
    let has_stride =
        [Decoration::ArrayStride, Decoration::ArrayStrideIdEXT].iter().any(|&kind| i.is_decorated(pointer.id, kind));
    ensure!(!(i.shader && is_laid_out) || has_stride, Chain, "the base's type {pointer} needs an ArrayStride");
    match class {
        _ if !i.vulkan || i.has(C::UntypedPointersKHR) && base == 1 => {}
        S::Workgroup => ensure!(i.may_vary(class), Chain["Base-07651"], "a Workgroup base needs VariablePointers"),
        S::StorageBuffer => {
            ensure!(i.may_vary(class), Chain["Base-07652"], "a StorageBuffer base needs VariablePointersStorageBuffer")
        }
        S::PhysicalStorageBuffer => {}
        _ => fail!(Chain["Base-07650"], "the base cannot be a {class} pointer"),
    }
    Ok(())
}

pub fn raw(i: &At<'_>) -> Check {
    i.row(POINTER, &[POINTER, INT, I32, I32])?;
    let (class, ty, robust) = (i.result.class, i.pointee(i.result), Robust(i.arg(4)));
    let is_buffer = matches!(class, S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform);
    ensure!(is_buffer, Chain, "the result must point into a buffer, not into {class} storage");
    ensure!(
        !matches!(ty.op, Op::TypeArray | Op::TypeMatrix | Op::TypeStruct),
        Chain,
        "the result cannot point to {ty}"
    );
    i.takes_op(1, Op::Constant)?;
    if robust.contains(Robust::RobustnessPerElementNV) {
        ensure!(
            !robust.contains(Robust::RobustnessPerComponentNV),
            Chain,
            "robustness is per element or per component, not both"
        );
        ensure!(i.constant(i.arg(1)) != Some(0), Chain, "robustness per element needs a stride above 0");
    }
    ensure!(robust.0 == 0 || class != S::PhysicalStorageBuffer, Chain, "a physical pointer cannot be robust");
    Ok(())
}

pub fn array_length(i: &At<'_>) -> Check {
    let base = usize::from(i.op == Op::UntypedArrayLengthKHR);
    i.gives(U32.or_bits(64))?;
    let (pointer, member) = (i.t(base), i.arg(base + 1));
    if pointer.op != [Op::TypePointer, Op::TypeUntypedPointerKHR][base] {
        return i.wrong_operand(base, ["a typed pointer", "an untyped pointer"][base]);
    }
    let ty = if base == 1 { i.ty(i.arg(0)) } else { i.pointee(pointer) };
    let is_unsized = ty.is_struct() && ty.args.last().is_some_and(|&last| i.ty(last).op == Op::TypeRuntimeArray);
    ensure!(is_unsized, Chain, "{ty} must be a struct that ends with a runtime array");
    ensure!(member == ty.count - 1, Chain, "the member must be the last, {}, not {member}", ty.count - 1);
    let is_uniform = i.vulkan && pointer.class == S::Uniform && ty.block;
    ensure!(!is_uniform, Chain["OpArrayLength-11805"], "a runtime array in a uniform block has no known length");
    Ok(())
}

pub fn compare(i: &At<'_>) -> Check {
    i.row(if i.op == Op::PtrDiff { INT } else { BOOL }, &[POINTER, POINTER])?;
    let (left, right) = (i.t(0), i.t(1));
    let is_untyped = left.element == 0 || right.element == 0;
    if i.op == Op::PtrDiff || !is_untyped {
        i.takes(1, PREVIOUS)?;
    }
    ensure!(left.class == right.class, Pointer, "{left} and {right} must have the same storage class");
    let class = left.class;
    let is_comparable = match i.addressing {
        AddressingModel::Logical => i.may_vary(class),
        AddressingModel::PhysicalStorageBuffer64 => {
            class != S::PhysicalStorageBuffer && i.has(C::VariablePointersStorageBuffer)
        }
        _ => class != S::PhysicalStorageBuffer,
    };
    ensure!(is_comparable, Pointer, "{class} pointers cannot be compared with these capabilities");
    Ok(())
}
