//! Makes the pointers into explicitly laid out memory untyped.

use super::{result_pointer, store_second_result};
use crate::analysis::memory::block_type;
use crate::analysis::survey::variables;
use crate::editor::{Session, split_copy};
use crate::error::Outcome;
use crate::passes::peephole::joined_chain;
use rustc_hash::FxHashSet;
use spirel_grammar::{Capability, CooperativeMatrixLayout, Decoration, Op, StorageClass};
use spirel_ir::{Builder, Context, Id, Operand, Section};

pub(crate) fn convert_to_untyped(s: &mut Session, _: &str) -> Outcome {
    use StorageClass as S;
    let ctx = &mut *s.ctx;
    let holds = |class: S, kind: Decoration| {
        variables(ctx).into_iter().any(|id| ctx.class_of(id) == class && ctx.has_decoration(block_type(ctx, id), kind))
    };
    let (shared_blocks, old_buffers) =
        (holds(S::Workgroup, Decoration::Block), holds(S::Uniform, Decoration::BufferBlock));
    let plain_shared =
        variables(ctx).into_iter().any(|id| ctx.class_of(id) == S::Workgroup && ctx.op(id) == Op::Variable)
            && !shared_blocks;
    let has_layout = |class: S| match class {
        S::Workgroup => ctx.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR) && !plain_shared,
        // Behind an untyped pointer, a BufferBlock would count as a uniform buffer.
        S::Uniform => !old_buffers,
        _ => matches!(class, S::StorageBuffer | S::PushConstant | S::PhysicalStorageBuffer),
    };
    let types: FxHashSet<Id> =
        ctx.find(Section::Globals, Op::TypePointer).filter(|&ty| has_layout(ctx.storage_class(ty))).collect();
    if types.is_empty() {
        return Ok(());
    }
    let changes = |ctx: &Context, pointer: Id| types.contains(&ctx.ty(pointer));
    s.try_rebuild(|b, inst| if changes(b, inst) { start_outside_matrices(b, inst) } else { Ok(()) })?;
    let ctx = &mut *s.ctx;
    for variable in variables(ctx).into_iter().filter(|&variable| changes(ctx, variable)).collect::<Vec<_>>() {
        let mut operands: Vec<Operand> = ctx.operands(variable).collect();
        operands.insert(1, Operand::Id(ctx.pointee_of(variable)));
        ctx.rewrite_mixed(variable, Op::UntypedVariableKHR, operands);
    }
    s.try_rebuild(|b, inst| {
        let first = b.args(inst).next().unwrap_or_default();
        if result_pointer(b, inst).is_some_and(|pointer| changes(b, pointer)) {
            store_second_result(b, inst);
        } else if b.op(inst) == Op::CopyMemory && [first, b.arg(inst, 1)].iter().any(|&pointer| changes(b, pointer)) {
            split_copy(b, inst);
        } else if changes(b, first) {
            return name_type(b, inst, first);
        }
        Ok(())
    })?;
    let ctx = &mut *s.ctx;
    ctx.retain_section(Section::Globals, |ctx, id| {
        ctx.op(id) != Op::TypeForwardPointer || !types.contains(&ctx.arg(id, 0))
    });
    types.iter().for_each(|&ty| ctx.rewrite(ty, Op::TypeUntypedPointerKHR, &[], &[ctx.literal(ty, 0)]));
    ctx.sort_globals();
    ctx.merge_globals(|ctx, id| matches!(ctx.op(id), Op::TypeUntypedPointerKHR | Op::TypeFunction));
    ctx.require_capability(Capability::UntypedPointersKHR);
    ctx.require_extension("SPV_KHR_untyped_pointers");
    Ok(())
}

/// A matrix has its layout from the struct around it, so a chain into one must start there.
fn start_outside_matrices(b: &mut Builder, inst: Id) -> Outcome {
    while let Some(base) = b.chain(inst).filter(|_| b.indices(inst).len() > 0).map(|chain| chain.base)
        && let start @ (Op::TypeMatrix | Op::TypeVector) = b.op(block_type(b, base))
        && b.may_have_decoration(Decoration::MatrixStride)
    {
        match joined_chain(b, inst) {
            Some((op, operands)) => {
                b.pass_on_warnings(base, inst);
                b.rewrite(inst, op, &operands, &[]);
            }
            None if start == Op::TypeVector => break,
            None => return Err(format!("the layout of the matrix behind {} is not known", b.describe(base))),
        }
    }
    Ok(())
}

/// Makes an instruction say what it took from the type of its pointer.
fn name_type(b: &mut Builder, inst: Id, pointer: Id) -> Outcome {
    let pointee = b.pointee_of(pointer);
    let op = match b.op(inst) {
        Op::AccessChain => Op::UntypedAccessChainKHR,
        Op::InBoundsAccessChain => Op::UntypedInBoundsAccessChainKHR,
        Op::PtrAccessChain => Op::UntypedPtrAccessChainKHR,
        Op::InBoundsPtrAccessChain => Op::UntypedInBoundsPtrAccessChainKHR,
        Op::ArrayLength => Op::UntypedArrayLengthKHR,
        Op::CooperativeMatrixLoadKHR => return count_stride_in_bytes(b, inst, 2, pointee),
        Op::CooperativeMatrixStoreKHR => return count_stride_in_bytes(b, inst, 3, pointee),
        op @ (Op::CooperativeMatrixLoadNV
        | Op::CooperativeMatrixStoreNV
        | Op::CooperativeMatrixLoadTensorNV
        | Op::CooperativeMatrixStoreTensorNV
        | Op::CooperativeVectorLoadNV
        | Op::CooperativeVectorStoreNV
        | Op::RawAccessChainNV) => return Err(format!("{op} has no form for untyped pointers")),
        _ => return Ok(()),
    };
    let operands: Vec<Operand> = [Operand::Id(pointee)].into_iter().chain(b.operands(inst)).collect();
    b.rewrite_mixed(inst, op, operands);
    Ok(())
}

fn count_stride_in_bytes(b: &mut Builder, inst: Id, position: usize, element: Id) -> Outcome {
    let Some(stride) = b.arg(inst, position).some() else { return Ok(()) };
    let layout = b.int_value(b.arg(inst, position - 1));
    let is_linear = layout.is_none_or(|layout| layout <= CooperativeMatrixLayout::ColumnMajorKHR.0.into());
    let size =
        b.width(element).zip(b.lane_count(element)).filter(|_| is_linear).map(|(width, lanes)| width / 8 * lanes);
    let (ty, bytes) =
        (b.ty(stride), size.ok_or_else(|| format!("the unit of the stride {} is not known", b.describe(stride)))?);
    let scaled = match b.int_value(stride) {
        Some(count) => b.constant(ty, count.wrapping_mul(bytes.into())),
        None => {
            let bytes = b.constant(ty, bytes.into());
            b.add(Op::IMul, ty, &[stride, bytes], &[])
        }
    };
    b.set_arg(inst, position, scaled);
    Ok(())
}
