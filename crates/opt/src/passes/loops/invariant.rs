//! Moves what a loop computes anew in every iteration to before the loop.

use super::preheader;
use crate::analysis::memory::{Space, is_always_loadable, is_ordinary, space_of};
use crate::analysis::passage::is_tied_to_block;
use crate::analysis::safety::is_speculable;
use crate::editor::Editor;
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Chain, Changes, Effects, Id, Loop};

pub(crate) fn hoist_invariants(e: &mut Editor) {
    let flow = e.flow();
    let (ctx, cfg, loops) = (&*e.ctx, &flow.cfg, flow.loops());
    // For each hoisted instruction, the loop that it now stands before.
    let (mut hoisted, mut moves) = (FxHashMap::<Id, Loop>::default(), Vec::new());
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let Some(own_loop) = loops.running(block) else { continue };
        for &inst in ctx.insts(cfg.label(block)).iter().filter(|&&inst| ctx.ty(inst).is_some() && !ctx.is_debug(inst)) {
            let is_fixed_load = ctx.op(inst) == Op::Load
                && space_of(ctx, &e.facts, ctx.pointer(inst)) == Space::ReadOnly
                && is_ordinary(ctx, inst);
            let is_pure = ctx.effects(inst) == Effects::PURE && ctx.op(inst) != Op::Phi;
            let is_movable =
                (is_pure || is_fixed_load) && ctx.allows(inst, Changes::SPECULATE) && !is_tied_to_block(ctx, inst);
            // An address is harmless until it is used. Other operations may fail where they were not to run.
            let anywhere = is_speculable(ctx, inst)
                || ctx.chain(inst).is_some_and(Chain::is_plain)
                || (is_fixed_load && is_always_loadable(ctx, &e.facts, inst));
            if !is_movable || !(anywhere || block == own_loop.header) {
                continue;
            }
            let is_outside = |of: Loop, arg: Id| match hoisted.get(&arg) {
                Some(&left) => loops.contains(left, of.header) || !loops.contains(of, left.header),
                None => cfg.block_of(ctx, arg).is_none_or(|home| !loops.contains(of, home)),
            };
            let around = std::iter::successors(Some(own_loop), |inner| loops.around(inner.header).filter(|_| anywhere));
            if let Some(left) = around.take_while(|&of| ctx.args(inst).all(|arg| is_outside(of, arg))).last() {
                hoisted.insert(inst, left);
                moves.push((inst, left));
            }
        }
    }
    let mut preheaders: FxHashMap<usize, Id> = FxHashMap::default();
    for (inst, left) in moves {
        let target = *preheaders.entry(left.header).or_insert_with(|| preheader(e, &flow, left));
        e.ctx.append_to_body(target, inst);
    }
}
