//! Operands that make a module invalid once they are certain constants, even where they are never used.

use super::{Editor, Session};
use crate::analysis::passage::Passage;
use spirel_grammar::{ExecutionMode, Op, StorageClass};
use spirel_ir::{Builder, Context, Id, Section};

fn is_negative(ctx: &Context, id: Id) -> bool {
    ctx.op(id) == Op::Constant
        && ctx.words(id).last().is_some_and(|high| high >> 31 != 0)
        && ctx.is_signed_type(ctx.ty(id))
}

impl Editor<'_> {
    #[inline]
    pub(super) fn may_have_bad_operand(&self, inst: Id) -> bool {
        let ctx = &*self.ctx;
        match ctx.op(inst) {
            Op::SetMeshOutputsEXT => true,
            // Debug information must not keep a type alive that no value of the code may have.
            _ if ctx.is_debug(inst) => ctx
                .args(inst)
                .any(|arg| ctx.op(arg) == Op::Undef && Passage::of(ctx, &self.facts, ctx.ty(arg)) != Passage::Direct),
            _ => ctx.indices(inst).any(|index| is_negative(ctx, index)),
        }
    }

    pub(super) fn mend_operands(&mut self, suspects: &[Id]) {
        for &inst in suspects {
            match self.ctx.op(inst) {
                Op::SetMeshOutputsEXT => hide_excessive_counts(self.ctx, inst),
                _ if self.ctx.is_debug(inst) => self.ctx.remove(inst),
                _ => unsign_negative_indices(self.ctx, inst),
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

/// A mesh shader's count above its limit goes through a copy, which keeps its value and is no constant.
fn hide_excessive_counts(ctx: &mut Context, inst: Id) {
    for (position, mode) in [ExecutionMode::OutputVertices, ExecutionMode::OutputPrimitivesEXT].into_iter().enumerate()
    {
        let limits = ctx.find(Section::Modes, Op::ExecutionMode).filter(|&id| ctx.literal(id, 1) == mode.0);
        let (count, limit) = (ctx.arg(inst, position), limits.map(|id| u64::from(ctx.literal(id, 2))).min());
        if ctx.int_value(count).zip(limit).is_some_and(|(count, limit)| count > limit) {
            let block = ctx.parent(inst);
            let copy = |b: &mut Builder| b.add(Op::CopyObject, b.ty(count), &[count], &[]);
            let hidden = ctx.build_at(block, ctx.body_start(block), copy);
            ctx.set_arg(inst, position, hidden);
        }
    }
}
