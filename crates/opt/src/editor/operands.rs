//! Operands that make a module invalid once they are certain constants, even where they are never used.

use super::{Editor, Session};
use crate::analysis::facts::Facts;
use crate::analysis::memory::is_block;
use crate::analysis::passage::Passage;
use spirel_grammar::{Capability, ExecutionMode, Op, RayFlags, StorageClass};
use spirel_ir::{Builder, Context, Id, Section};

fn is_negative(ctx: &Context, id: Id) -> bool {
    ctx.op(id) == Op::Constant
        && ctx.words(id).last().is_some_and(|high| high >> 31 != 0)
        && ctx.is_signed_type(ctx.ty(id))
}

/// Whether a variable pointer has become undefined. No access may go through that, though one may through a null pointer.
fn is_unset_pointer(ctx: &Context, facts: &Facts, value: Id) -> bool {
    let ty = ctx.ty(value);
    ctx.op(value) == Op::Undef
        && facts.buffer_pointers_vary
        && ctx.is_pointer_type(ty)
        && ctx.contents(ty).logical_pointer
        && Passage::of(ctx, facts, ty) == Passage::Direct
}

impl Editor<'_> {
    #[inline]
    pub(super) fn may_have_bad_operand(&self, inst: Id) -> bool {
        let ctx = &*self.ctx;
        match ctx.op(inst) {
            // Debug information must not keep a type alive that no value of the code may have.
            _ if ctx.is_debug(inst) => ctx
                .args(inst)
                .any(|arg| ctx.op(arg) == Op::Undef && Passage::of(ctx, &self.facts, ctx.ty(arg)) != Passage::Direct),
            _ => {
                ctx.indices(inst).any(|index| is_negative(ctx, index))
                    || refused_constant(ctx, inst).is_some()
                    || (self.facts.buffer_pointers_vary
                        && ctx.args(inst).any(|arg| is_unset_pointer(ctx, &self.facts, arg)))
            }
        }
    }

    pub(super) fn mend_operands(&mut self, suspects: &[Id]) {
        for &inst in suspects {
            if self.ctx.is_debug(inst) {
                self.ctx.remove(inst);
                continue;
            }
            let facts = self.facts;
            self.ctx.map_args(
                inst,
                |ctx, arg| if is_unset_pointer(ctx, &facts, arg) { ctx.null(ctx.ty(arg)) } else { arg },
            );
            unsign_negative_indices(self.ctx, inst);
            while let Some(position) = refused_constant(self.ctx, inst) {
                hide_constant(self.ctx, inst, position);
            }
        }
    }
}

impl Session<'_> {
    /// Mends every function, for when a specialization constant may have become a constant under it.
    pub fn mend_all_operands(&mut self) {
        self.edit_each(|e| {
            let suspects: Vec<Id> =
                e.ctx.function_insts(e.function).filter(|&inst| e.may_have_bad_operand(inst)).collect();
            e.mend_operands(&suspects);
        });
    }
}

/// The indices keep their bits, and so stay out of bounds for robust access.
fn unsign_negative_indices(ctx: &mut Context, inst: Id) {
    let Some(chain) = ctx.chain(inst).filter(|_| ctx.class_of(inst) != StorageClass::PhysicalStorageBuffer) else {
        return;
    };
    for position in chain.first_index..ctx.arg_count(inst) {
        let index = ctx.arg(inst, position);
        if let Some((bits, width)) =
            ctx.int_value(index).zip(ctx.width(ctx.ty(index))).filter(|_| is_negative(ctx, index))
        {
            let ty = ctx.type_int(width, false);
            let unsigned = ctx.constant(ty, bits);
            ctx.set_arg(inst, position, unsigned);
        }
    }
}

/// The position of a constant that an instruction may be given only at run time.
#[inline]
fn refused_constant(ctx: &Context, inst: Id) -> Option<usize> {
    let refuse = |position: usize, is_bad: &dyn Fn(u64) -> bool| {
        ctx.int_value(ctx.arg(inst, position)).filter(|&value| is_bad(value)).map(|_| position)
    };
    let lacks = |capability: Capability| !ctx.has_capability(capability);
    let ray_flags = |position: usize| {
        let forces = |flags: u64| RayFlags(flags as u32).contains(RayFlags::ForceOpacityMicromap2StateKHR);
        refuse(position, &|flags| forces(flags) && lacks(Capability::RayTracingOpacityMicromapKHR))
    };
    let exceeds = |count: u64, mode: ExecutionMode| {
        ctx.find(Section::Modes, Op::ExecutionMode)
            .any(|id| ctx.literal(id, 1) == mode.0 && count > ctx.literal(id, 2).into())
    };
    match ctx.op(inst) {
        Op::SetMeshOutputsEXT => refuse(0, &|count| exceeds(count, ExecutionMode::OutputVertices))
            .or_else(|| refuse(1, &|count| exceeds(count, ExecutionMode::OutputPrimitivesEXT))),
        Op::CopyMemorySized => refuse(2, &|size| size == 0 || is_negative(ctx, ctx.arg(inst, 2))),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
            refuse(1, &|element| element != 0 && is_block(ctx, ctx.pointee_of(ctx.arg(inst, 0))))
        }
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
            refuse(2, &|element| element != 0 && is_block(ctx, ctx.arg(inst, 0)))
        }
        Op::ImageGatherQCOM => refuse(3, &|mode| match mode {
            0 => lacks(Capability::ImageGatherLinearQCOM),
            _ => mode > 3 || lacks(Capability::ImageGatherExtendedModesQCOM),
        }),
        Op::TraceRayKHR | Op::TraceRayMotionNV => ray_flags(1),
        Op::RayQueryInitializeKHR
        | Op::HitObjectTraceRayNV
        | Op::HitObjectTraceRayEXT
        | Op::HitObjectTraceRayMotionNV
        | Op::HitObjectTraceRayMotionEXT
        | Op::HitObjectTraceReorderExecuteEXT
        | Op::HitObjectTraceMotionReorderExecuteEXT => ray_flags(2),
        _ => None,
    }
}

/// A copy keeps the value, and is no constant.
fn hide_constant(ctx: &mut Context, inst: Id, position: usize) {
    let (block, constant) = (ctx.parent(inst), ctx.arg(inst, position));
    let copy = |b: &mut Builder| b.add(Op::CopyObject, b.ty(constant), &[constant], &[]);
    let hidden = ctx.build_at(block, ctx.body_start(block), copy);
    ctx.set_arg(inst, position, hidden);
}
