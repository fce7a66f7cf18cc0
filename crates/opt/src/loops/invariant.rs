//! Moves what a loop computes anew in every iteration to before the loop.

use super::preheader;
use crate::memory::{Space, is_access_chain, is_always_loadable, is_ordinary, space_of};
use crate::passes::repair::is_tied_to_block;
use crate::session::{Flow, Session};
use crate::values::is_speculable;
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Effects, Id, Loop};

pub(crate) fn hoist_invariants(s: &mut Session, flow: &Flow) -> bool {
    let (ctx, cfg) = (&mut *s.ctx, &flow.cfg);
    // For each hoisted instruction, the header of the loop that it now stands before.
    let mut hoisted: FxHashMap<Id, usize> = FxHashMap::default();
    let mut moves = Vec::new();
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block) && s.facts.structured) {
        let Some(own_loop) = flow.innermost_loop(block) else { continue };
        for &inst in ctx.insts(cfg.label(block)).iter().filter(|&&inst| ctx.ty(inst).is_some() && !ctx.is_debug(inst)) {
            let is_fixed_load = ctx.op(inst) == Op::Load
                && space_of(ctx, &s.facts, ctx.arg(inst, 0)) == Space::ReadOnly
                && is_ordinary(ctx, inst);
            let is_pure = ctx.effects(inst) == Effects::PURE && ctx.op(inst) != Op::Phi;
            // An address is harmless until it is used. Other operations may fail where they were not to run.
            let anywhere = is_speculable(ctx, inst)
                || is_access_chain(ctx.op(inst))
                || (is_fixed_load && is_always_loadable(ctx, &s.facts, inst));
            if !(is_pure || is_fixed_load) || !(anywhere || block == own_loop) || is_tied_to_block(ctx, inst) {
                continue;
            }
            let outside = |header: &usize| {
                ctx.args(inst).all(|arg| {
                    hoisted
                        .get(&arg)
                        .map_or(cfg.block_of(ctx, arg).is_none_or(|home| home < *header), |before| before <= header)
                })
            };
            let loops = std::iter::successors(Some(own_loop), |&header| {
                flow.constructs.loop_header(header).filter(|_| anywhere)
            });
            if let Some(header) = loops.take_while(|header| outside(header) && Loop::at(cfg, *header).is_some()).last()
            {
                hoisted.insert(inst, header);
                moves.push((inst, header));
            }
        }
    }
    let mut preheaders: FxHashMap<usize, Id> = FxHashMap::default();
    for &(inst, header) in &moves {
        let Some(blocks) = Loop::at(cfg, header) else { continue };
        let target = *preheaders.entry(header).or_insert_with(|| preheader(ctx, flow, blocks));
        ctx.append_to_body(target, inst);
    }
    ctx.drop_removed(flow.function);
    ctx.sort_blocks(flow.function);
    !moves.is_empty()
}
