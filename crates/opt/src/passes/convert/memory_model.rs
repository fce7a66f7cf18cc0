//! Moves a module from the GLSL450 memory model to Vulkan's, in which each access says what the
//! `Coherent` and `Volatile` decorations said.

use super::coherence::{COHERENT, Coherence, VOLATILE};
use super::{result_pointer, store_second_result};
use crate::analysis::survey::{code_of, entries, model_of};
use crate::editor::{Session, split_copy};
use crate::error::Outcome;
use spirel_grammar::{
    Capability, Decoration, ExecutionModel, ImageOperands, MemoryAccess, MemoryModel, MemorySemantics as M,
};
use spirel_grammar::{Op, OperandKind, Scope, StorageClass, Version};
use spirel_ir::{CallGraph, Context, Id, Mask, Section};

const ORDERS: u32 = M::Acquire.0 | M::Release.0 | M::AcquireRelease.0 | M::SequentiallyConsistent.0;
const STORAGE: u32 = M::UniformMemory.0 | M::WorkgroupMemory.0 | M::ImageMemory.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Read,
    Write,
}

pub(crate) fn upgrade_memory_model(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    let model = ctx.find(Section::MemoryModel, Op::MemoryModel).next().unwrap_or_default();
    if model.is_none() || !matches!(MemoryModel(ctx.literal(model, 1)), MemoryModel::GLSL450 | MemoryModel::Simple) {
        return Ok(());
    }
    let coherence = Coherence::new(ctx);
    upgrade_tessellation_barriers(ctx);
    s.try_rebuild(|b, mut inst| {
        if result_pointer(b, inst).is_some_and(|pointer| marks(b, &coherence, pointer) != 0) {
            inst = store_second_result(b, inst);
        }
        if needs_two_masks(b, &coherence, inst) {
            split_copy(b, inst).into_iter().for_each(|load| upgrade_access(b, &coherence, load));
        }
        upgrade_access(b, &coherence, inst);
        upgrade_synchronization(b, &coherence, inst)
    })?;
    let ctx = &mut *s.ctx;
    for id in ctx.all_insts() {
        ctx.retain_decorations(id, |found| !matches!(found.kind, Decoration::Coherent | Decoration::Volatile));
    }
    ctx.set_literal(model, 1, MemoryModel::Vulkan.0);
    ctx.require_capability(Capability::VulkanMemoryModel);
    if ctx.header.version < Version::new(1, 5) {
        ctx.require_extension("SPV_KHR_vulkan_memory_model");
    }
    super::require_1_3(s)
}

fn marks(ctx: &Context, coherence: &Coherence, pointer: Id) -> u8 {
    use StorageClass as S;
    let marks = coherence.of(ctx, pointer);
    match ctx.class_of(pointer) {
        S::Workgroup => marks | COHERENT,
        S::Uniform | S::StorageBuffer | S::PhysicalStorageBuffer | S::Image | S::CrossWorkgroup | S::Generic => marks,
        // The marks are those of the image, not of its descriptor.
        S::UniformConstant => 0,
        _ => marks & VOLATILE,
    }
}

fn upgrade_access(ctx: &mut Context, coherence: &Coherence, inst: Id) {
    use Direction::{Read, Write};
    let (direction, kind) = match ctx.op(inst) {
        Op::Load | Op::CooperativeMatrixLoadNV | Op::CooperativeVectorLoadNV => (Read, OperandKind::MemoryAccess),
        Op::Store | Op::CooperativeMatrixStoreNV | Op::CooperativeVectorStoreNV => (Write, OperandKind::MemoryAccess),
        Op::ImageRead | Op::ImageSparseRead => (Read, OperandKind::ImageOperands),
        Op::ImageWrite => (Write, OperandKind::ImageOperands),
        _ => return upgrade_copy(ctx, coherence, inst),
    };
    let (Some(mut mask), subject) = (Mask::of(ctx, inst, kind), ctx.pointer(inst)) else { return };
    if kind == OperandKind::MemoryAccess {
        mark_pointer(ctx, coherence, &mut mask, subject, direction);
    } else {
        let marks = coherence.of(ctx, subject);
        if marks & COHERENT != 0 {
            let bit =
                if direction == Read { ImageOperands::MakeTexelVisible } else { ImageOperands::MakeTexelAvailable };
            mask.add(bit.0, Some(ctx.constant_u32(Scope::QueueFamily.0)));
            mask.add(ImageOperands::NonPrivateTexel.0, None);
        }
        if marks & VOLATILE != 0 {
            mask.add(ImageOperands::VolatileTexel.0, None);
        }
    }
    Mask::write(ctx, inst, &[mask]);
}

/// Before SPIR-V 1.4 a copy has one mask for both sides, and that cannot make just one of them coherent.
fn needs_two_masks(ctx: &Context, coherence: &Coherence, inst: Id) -> bool {
    let is_coherent = |side: usize| marks(ctx, coherence, ctx.arg(inst, side)) & COHERENT != 0;
    ctx.op(inst) == Op::CopyMemory && ctx.header.version < Version::new(1, 4) && is_coherent(0) != is_coherent(1)
}

fn upgrade_copy(ctx: &mut Context, coherence: &Coherence, copy: Id) {
    let is_copy = matches!(ctx.op(copy), Op::CopyMemory | Op::CopyMemorySized);
    let Some(mut masks) = is_copy.then(|| Mask::of_copy(ctx, copy)).flatten().map(Vec::from) else { return };
    masks.truncate(if ctx.header.version >= Version::new(1, 4) { 2 } else { 1 });
    let last = masks.len() - 1;
    mark_pointer(ctx, coherence, &mut masks[0], ctx.arg(copy, 0), Direction::Write);
    mark_pointer(ctx, coherence, &mut masks[last], ctx.arg(copy, 1), Direction::Read);
    Mask::write(ctx, copy, &masks);
}

fn mark_pointer(ctx: &mut Context, coherence: &Coherence, mask: &mut Mask, pointer: Id, direction: Direction) {
    let marks = marks(ctx, coherence, pointer);
    if marks & COHERENT != 0 {
        let scope =
            if ctx.class_of(pointer) == StorageClass::Workgroup { Scope::Workgroup } else { Scope::QueueFamily };
        let bit = match direction {
            Direction::Read => MemoryAccess::MakePointerVisible,
            Direction::Write => MemoryAccess::MakePointerAvailable,
        };
        mask.add(bit.0, Some(ctx.constant_u32(scope.0)));
        mask.add(MemoryAccess::NonPrivatePointer.0, None);
    }
    if marks & VOLATILE != 0 {
        mask.add(MemoryAccess::Volatile.0, None);
    }
}

/// Passes a constant operand through `change`. Returns false if it is no constant.
fn edit(ctx: &mut Context, inst: Id, position: usize, change: impl FnOnce(u32) -> u32) -> bool {
    let Some(old) = ctx.int_value(ctx.arg(inst, position)).map(|old| old as u32) else { return false };
    let new = change(old);
    if new != old {
        let constant = ctx.constant_u32(new);
        ctx.set_arg(inst, position, constant);
    }
    true
}

/// The scope and the semantics of an atomic operation or a barrier.
fn upgrade_synchronization(ctx: &mut Context, coherence: &Coherence, inst: Id) -> Outcome {
    let op = ctx.op(inst);
    let operands = op.entry().map_or(&[][..], |entry| entry.operands());
    let kinds = || {
        operands
            .iter()
            .map(|operand| operand.kind)
            .filter(|&kind| kind.is_id_use() && kind != OperandKind::IdResultType)
    };
    let Some(first) = kinds().position(|kind| kind == OperandKind::IdMemorySemantics).filter(|&first| first > 0) else {
        return Ok(());
    };
    // In GLSL450, the device scope reaches no further than the queue family.
    if !edit(ctx, inst, first - 1, |scope| if scope == Scope::Device.0 { Scope::QueueFamily.0 } else { scope }) {
        ctx.require_capability(Capability::VulkanMemoryModelDeviceScope);
    }
    let subject = ctx.arg(inst, 0);
    let is_volatile = ctx.is_pointer_type(ctx.ty(subject)) && coherence.of(ctx, subject) & VOLATILE != 0;
    for position in first..first + kinds().filter(|&kind| kind == OperandKind::IdMemorySemantics).count() {
        let strongest = match op {
            _ if position > first => M::Acquire,
            Op::AtomicLoad => M::Acquire,
            Op::AtomicStore => M::Release,
            _ => M::AcquireRelease,
        };
        let edited = edit(ctx, inst, position, |bits| {
            let order = if bits & M::SequentiallyConsistent.0 != 0 { strongest.0 } else { 0 };
            let bits = bits & !M::SequentiallyConsistent.0 | order | if is_volatile { M::Volatile.0 } else { 0 };
            // The Vulkan model takes an order and storage classes only together.
            match (bits & ORDERS, bits & STORAGE) {
                (0, _) => bits & !STORAGE,
                (_, 0) => bits | STORAGE,
                _ => bits,
            }
        });
        if is_volatile && !edited {
            return Err(format!("the semantics of a volatile {op} are not a constant"));
        }
    }
    Ok(())
}

/// In GLSL450, a control barrier of a tessellation control shader also orders its outputs.
fn upgrade_tessellation_barriers(ctx: &mut Context) {
    let graph = CallGraph::new(ctx);
    for entry in entries(ctx) {
        let is_output = |arg: Id| ctx.is_pointer_type(ctx.ty(arg)) && ctx.class_of(arg) == StorageClass::Output;
        if model_of(ctx, entry) != ExecutionModel::TessellationControl
            || !code_of(ctx, &graph, entry).any(|inst| ctx.args(inst).any(is_output))
        {
            continue;
        }
        for barrier in
            code_of(ctx, &graph, entry).filter(|&inst| ctx.op(inst) == Op::ControlBarrier).collect::<Vec<_>>()
        {
            edit(ctx, barrier, 1, |scope| if scope == Scope::Invocation.0 { Scope::Workgroup.0 } else { scope });
            edit(ctx, barrier, 2, |bits| {
                bits | M::OutputMemory.0 | if bits & ORDERS == 0 { M::AcquireRelease.0 } else { 0 }
            });
        }
    }
}
