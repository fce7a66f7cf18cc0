//! Moves addresses, and loads of memory that never changes, down to the code that uses them.

use crate::memory::{Space, is_access_chain, is_ordinary, space_of};
use crate::session::{Flow, Session};
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Dominators, Id};

pub(crate) fn sink(s: &mut Session, flow: &Flow) {
    let (ctx, cfg, dominators) = (&mut *s.ctx, &flow.cfg, Dominators::new(&flow.cfg));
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
                    && space_of(ctx, &s.facts, ctx.arg(inst, 0)) == Space::ReadOnly
                    && is_ordinary(ctx, inst)
            };
            let may_move = s.facts.structured && (is_access_chain(ctx.op(inst)) || is_fixed_load());
            let mut target = needed_in
                .get(&inst)
                .copied()
                .filter(|&target| may_move && dominators.dominates(block, target))
                .unwrap_or(block);
            // Within a loop it would run more often.
            while target != block && flow.innermost_loop(target) != flow.innermost_loop(block) {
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
    ctx.drop_removed(flow.function);
}
