//! Constructs that exist only to be broken out of: loops that run once, and switches with only a
//! default. Front ends and the inliner make them for early returns.

use super::{add_selection_merge, begin_wrapper, decided_target, end_in_branch};
use crate::session::{Flow, Session};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Loop};

/// Removes the switches that nothing needs. With `loops`, it turns loops that run once into switches.
pub(crate) fn unwrap(s: &mut Session, flow: &Flow, loops: bool) -> bool {
    let (ctx, cfg) = (&mut *s.ctx, &flow.cfg);
    let mut added = Vec::new();
    let mut changed = false;
    // A change makes what the flow says about the enclosing constructs out of date.
    let mut nearest_change = usize::MAX;
    for header in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block)) {
        let Some(merge) = cfg.merge(header).filter(|&merge| merge <= nearest_change) else { continue };
        let branch = ctx.terminator(cfg.label(header));
        let done = match Loop::at(cfg, header) {
            Some(once) => loops.then(|| loop_to_switch(ctx, flow, once)).flatten().map(|body| added.push(body)),
            None if ctx.op(branch) == Op::Switch && ctx.arg_count(branch) == 2 => {
                remove_switch(ctx, flow, header, merge)
            }
            None => None,
        };
        if done.is_some() {
            (changed, nearest_change) = (true, header);
        }
    }
    if changed {
        let blocks = cfg.blocks().iter().chain(&added).copied().filter(|&block| !ctx.is_removed(block)).collect();
        ctx.set_blocks(flow.function, blocks);
        ctx.sort_blocks(flow.function);
    }
    changed
}

/// Returns the block that takes over the header's branch.
fn loop_to_switch(ctx: &mut Context, flow: &Flow, once: Loop) -> Option<Id> {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let [header, latch, merge] = [once.header, once.latch, once.merge].map(|block| cfg.label(block));
    let is_direct = |block: usize| block == once.header || constructs.header(block) == Some(once.header);
    if cfg.is_reachable(once.latch) {
        let ways_in =
            if once.continue_target == once.header { &[][..] } else { cfg.predecessors(once.continue_target) };
        let falls_through = |&from: &usize| {
            is_direct(from)
                && cfg.successors(from).iter().all(|&next| next == once.continue_target || next == once.merge)
        };
        (decided_target(ctx, ctx.terminator(latch))? == merge
            && ways_in.len() <= 1
            && ways_in.iter().all(falls_through))
        .then_some(())?;
    } else {
        (once.latch == once.continue_target && cfg.predecessors(once.latch).is_empty()).then_some(())?;
    }
    // A break from within another switch would leave the wrong construct.
    let breaks_directly = |&from: &usize| from == once.header || constructs.breakable(from) == Some(once.header);
    let splits_inside = cfg.successors(once.header).len() > 1 && !cfg.successors(once.header).contains(&once.merge);
    (cfg.predecessors(once.merge).iter().all(breaks_directly) && !splits_inside).then_some(())?;

    for phi in ctx.phis(header).to_vec() {
        ctx.retain_incoming(phi, |_, _, from| from != latch);
    }
    ctx.take_merge_inst(header);
    if cfg.is_reachable(once.latch) {
        end_in_branch(ctx, latch, merge)
    } else {
        ctx.remove(latch)
    }
    let body = ctx.split_block(header, ctx.body_end(header));
    begin_wrapper(ctx, header, merge);
    Some(body)
}

/// Removes a switch with only a default, if its breaks are no more than the two arms of one selection.
fn remove_switch(ctx: &mut Context, flow: &Flow, header: usize, merge: usize) -> Option<()> {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let is_plain = |block: usize| cfg.successors(block).len() == 1 && cfg.merge(block).is_none();
    let is_top = |block: usize| constructs.header(block) == Some(header);
    // The one top-level block that decides between breaking and going on.
    let mut fork = None;
    for &from in cfg.predecessors(merge).iter().filter(|&&from| from != header && !(is_top(from) && is_plain(from))) {
        let decider = if is_plain(from) { constructs.header(from)? } else { from };
        (is_top(decider) && *fork.get_or_insert(decider) == decider).then_some(())?;
    }
    if let Some(fork) = fork {
        let label = cfg.label(fork);
        (ctx.op(ctx.terminator(label)) == Op::BranchConditional && cfg.continue_target(fork).is_none()).then_some(())?;
        match cfg.merge(fork) {
            None => add_selection_merge(ctx, label, cfg.label(merge)),
            Some(old_merge) => {
                match *cfg.predecessors(old_merge) {
                    [] if cfg.successors(old_merge).is_empty() => ctx.remove(cfg.label(old_merge)),
                    [only] if only == fork || is_plain(only) => {}
                    _ => return None,
                }
                ctx.set_arg(ctx.merge_inst(label)?, 0, cfg.label(merge));
            }
        }
    } else if cfg.predecessors(merge).is_empty() {
        cfg.successors(merge).is_empty().then(|| ctx.remove(cfg.label(merge)))?;
    }
    end_in_branch(ctx, cfg.label(header), cfg.label(cfg.successors(header)[0]));
    Some(())
}
