//! Moves addresses, and loads of memory that never changes, down to the code that uses them.

use crate::analysis::memory::{Space, is_ordinary, space_of};
use crate::editor::Editor;
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Chain, Changes, Id};

pub(crate) fn sink(e: &mut Editor) {
    let flow = e.flow();
    let (ctx, cfg, dominators) = (&mut *e.ctx, &flow.cfg, flow.dominators());
    let loop_of = |block: usize| flow.loops().running(block).map(|of| of.header);
    // The nearest block that dominates the uses seen so far.
    let mut needed_in: FxHashMap<Id, usize> = FxHashMap::default();
    let note_use = |needed_in: &mut FxHashMap<Id, usize>, value: Id, block: usize| {
        let block = if dominators.contains(block) { block } else { 0 };
        needed_in.entry(value).and_modify(|common| *common = dominators.common(*common, block)).or_insert(block);
    };
    for &phi in cfg.blocks().iter().flat_map(|&block| ctx.phis(block)) {
        ctx.incoming(phi).for_each(|(value, from)| note_use(&mut needed_in, value, cfg.number(ctx, from)));
    }
    let mut arrivals: Vec<Vec<Id>> = vec![Vec::new(); cfg.blocks().len()];
    for block in cfg.numbers().rev() {
        for &inst in ctx.insts(cfg.label(block)).iter().rev().filter(|&&inst| ctx.op(inst) != Op::Phi) {
            let is_fixed_load = || {
                ctx.op(inst) == Op::Load
                    && space_of(ctx, &e.facts, ctx.pointer(inst)) == Space::ReadOnly
                    && is_ordinary(ctx, inst)
            };
            let may_move = dominators.is_reducible()
                && ctx.allows(inst, Changes::SPECULATE)
                && (ctx.chain(inst).is_some_and(Chain::is_plain) || is_fixed_load());
            let mut target = needed_in
                .get(&inst)
                .copied()
                .filter(|&target| may_move && dominators.dominates(block, target))
                .unwrap_or(block);
            // Within a loop it would run more often.
            while target != block && loop_of(target) != loop_of(block) {
                target = dominators.parent(target);
            }
            arrivals[target].extend((target != block).then_some(inst));
            ctx.args(inst).for_each(|arg| note_use(&mut needed_in, arg, target));
        }
    }
    for (block, mut insts) in arrivals.into_iter().enumerate() {
        insts.reverse();
        ctx.insert(cfg.label(block), ctx.phis(cfg.label(block)).len(), &insts);
    }
}
