//! Loops that make a module illegal for Vulkan until they are unrolled.

use super::{is_inside, loop_insts};
use crate::analysis::facts::Facts;
use crate::analysis::passage::Passage;
use crate::analysis::possible::Possible;
use crate::analysis::survey::illegal_offset;
use rustc_hash::FxHashSet;
use spirel_grammar::{ImageOperands, Op, OperandKind, StorageClass};
use spirel_ir::{Context, Flow, Id, Loop, Mask, Operand};

/// Whether a loop has an operand that must be constant, and that changes from trip to trip.
pub(super) fn stands_in_the_way(ctx: &Context, facts: &Facts, flow: &Flow, of: Loop) -> bool {
    let mut pending = Vec::new();
    for inst in loop_insts(ctx, flow, of) {
        pending.extend(illegal_offset(ctx, inst).or_else(|| gather_offsets(ctx, inst)));
        let indexes_handles = |base: Id| {
            ctx.class_of(ctx.near_root(base)) == StorageClass::Function
                && Passage::of(ctx, facts, ctx.pointee_of(base)) == Passage::Split
        };
        if ctx.chain(inst).is_some_and(|chain| indexes_handles(chain.base)) {
            pending.extend(ctx.indices(inst));
        }
    }
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if is_inside(ctx, flow, of, value) && seen.insert(value) {
            if ctx.op(value) == Op::Phi {
                return true;
            }
            pending.extend(ctx.args(value));
        }
    }
    false
}

/// The four offsets of a gather, which only an HLSL compiler's raw output computes.
fn gather_offsets(ctx: &Context, inst: Id) -> Option<Id> {
    match Mask::of(ctx, inst, OperandKind::ImageOperands)?.param(ImageOperands::ConstOffsets.0)? {
        Operand::Id(offsets) => ctx.parent(offsets).some().map(|_| offsets),
        Operand::Literal(_) => None,
    }
}

/// The headers of the loops that compute an offset of which too little is known, wherever it is used.
pub(super) fn loops_behind_offsets(ctx: &Context, facts: &Facts, flow: &Flow) -> FxHashSet<usize> {
    let offset_of = |inst: Id| illegal_offset(ctx, inst).or_else(|| gather_offsets(ctx, inst));
    let mut offsets: Vec<Id> = ctx.function_insts(flow.function).filter_map(offset_of).collect();
    if offsets.is_empty() {
        return FxHashSet::default();
    }
    let possible = Possible::new(ctx, facts, flow.function);
    offsets.retain(|&offset| possible.values(offset).is_none());
    possible
        .behind(offsets)
        .into_iter()
        .filter(|&inst| ctx.op(inst) == Op::Phi)
        .filter_map(|phi| flow.cfg.block_of(ctx, phi))
        .collect()
}
