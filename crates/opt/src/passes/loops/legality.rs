//! Loops that make a module illegal for Vulkan until they are unrolled.

use super::{is_inside, loop_insts};
use crate::analysis::facts::Facts;
use crate::analysis::passage::Passage;
use crate::analysis::survey::variable_offset;
use rustc_hash::FxHashSet;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Flow, Id, Loop};

/// Whether a loop has an operand that must be constant, and that changes from trip to trip.
pub(super) fn stands_in_the_way(ctx: &Context, facts: &Facts, flow: &Flow, of: Loop) -> bool {
    let mut pending = Vec::new();
    for inst in loop_insts(ctx, flow, of) {
        pending.extend(
            variable_offset(ctx, inst).filter(|_| !matches!(ctx.op(inst), Op::ImageGather | Op::ImageDrefGather)),
        );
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
