//! How a value gets from its block to a join, and which values must be made where they are used.

use super::facts::Facts;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Changes, Context, Id};

/// How values of one type meet where paths join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passage {
    /// In a phi.
    Direct,
    /// A number that is enabled for storage alone: in a phi of 32 bits.
    Widened,
    /// A handle or a logical pointer: what it is made from meets, and it is made again.
    Remade,
    /// A composite that holds those: part by part.
    Split,
    /// Not at all.
    Never,
}

impl Passage {
    #[inline]
    pub fn of(ctx: &Context, facts: &Facts, ty: Id) -> Passage {
        if facts.is_full_type(ctx, ty) { Passage::Direct } else { Passage::of_unusual(ctx, facts, ty) }
    }

    fn of_unusual(ctx: &Context, facts: &Facts, ty: Id) -> Passage {
        if ctx.is_plain_type(ty) {
            // No instruction converts a matrix, or takes one of these apart.
            return if ctx.op(ty) == Op::TypeMatrix { Passage::Never } else { Passage::Widened };
        }
        let contents = ctx.contents(ty);
        let pointers_vary = facts.physical
            || match ctx.is_pointer_type(ty).then(|| ctx.storage_class(ty)) {
                Some(StorageClass::StorageBuffer) | None => facts.buffer_pointers_vary,
                Some(StorageClass::Workgroup) => facts.workgroup_pointers_vary,
                Some(_) => false,
            };
        let handles_vary = facts.bindless || !(facts.structured || ctx.op(ty) == Op::TypeSampledImage);
        let is_opaque = (contents.logical_pointer && !pointers_vary) || (contents.handle && !handles_vary);
        match (is_opaque, ctx.element_type(ty, 0).is_some()) {
            (true, false) => Passage::Remade,
            (true, true) => Passage::Split,
            (false, _) if contents.other => Passage::Never,
            (false, _) => Passage::Direct,
        }
    }

    /// Whether the type is or holds a handle or a pointer that no phi or select may have.
    pub fn is_opaque(self) -> bool {
        matches!(self, Passage::Remade | Passage::Split)
    }
}

fn is_handle(ctx: &Context, ty: Id) -> bool {
    matches!(ctx.op(ty), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR)
}

/// Whether an instruction makes or loads a handle, which must be used in the same block.
#[inline]
pub(crate) fn is_tied_to_block(ctx: &Context, inst: Id) -> bool {
    match ctx.op(inst) {
        Op::Load | Op::CopyObject => is_handle(ctx, ctx.ty(inst)) && is_remade(ctx, inst),
        op => matches!(op, Op::SampledImage | Op::Image | Op::ConvertUToAccelerationStructureKHR),
    }
}

/// Whether a value stays out of phis by being computed again, which gives the same anywhere.
pub(crate) fn is_remade(ctx: &Context, value: Id) -> bool {
    match ctx.op(value) {
        Op::SampledImage | Op::Image | Op::ConvertUToAccelerationStructureKHR | Op::BufferPointerEXT => true,
        Op::ImageTexelPointer => ctx.class_of(ctx.arg(value, 0)) != StorageClass::Function,
        Op::CopyObject | Op::CompositeExtract if ctx.contents(ctx.ty(value)).handle => true,
        Op::Load => ctx.class_of(ctx.pointer(value)) == StorageClass::UniformConstant,
        Op::FConvert => !ctx.allows(value, Changes::REUSE),
        _ => ctx.chain(value).is_some_and(|chain| chain.element.is_none()),
    }
}

/// Whether an opcode gives a logical pointer that is new each time, and so can be neither stored nor made again.
pub(super) fn allocates(op: Op) -> bool {
    op == Op::AllocateNodePayloadsAMDX
}

/// Whether a value could be given to code that its definition does not dominate. The result of a
/// call that `is_inlined` accepts will turn out to be made in the caller.
pub(crate) fn can_cross(ctx: &Context, facts: &Facts, value: Id, is_inlined: impl Fn(Id) -> bool) -> bool {
    match ctx.ty(value).some().map(|ty| Passage::of(ctx, facts, ty)) {
        Some(Passage::Never) => is_remade(ctx, value),
        _ if allocates(ctx.op(value)) => false,
        Some(passage) if passage.is_opaque() && ctx.op(value) == Op::FunctionCall => is_inlined(ctx.callee(value)),
        _ => true,
    }
}
