//! Constructs that exist only to be broken out of: loops that run once, and switches with only a
//! default. Front ends and the inliner make them for early returns.

use super::decided_target;
use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::{Flow, Loop};

/// Which constructs to remove.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wrappers {
    Switches,
    /// A loop that runs once first becomes a switch.
    SwitchesAndLoops,
}

pub(crate) fn unwrap(e: &mut Editor, which: Wrappers) -> bool {
    let flow = &*e.flow();
    let cfg = &flow.cfg;
    // A change makes what the flow says about the enclosing constructs out of date.
    let mut nearest_change = None;
    for header in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block)) {
        let Some(merge) = cfg.merge(header).filter(|&merge| nearest_change.is_none_or(|change| merge <= change)) else {
            continue;
        };
        let branch = e.ctx.terminator(cfg.label(header));
        let done = if cfg.continue_target(header).is_some() {
            (which == Wrappers::SwitchesAndLoops)
                .then(|| loop_to_switch(e, flow, flow.loops().at(header)?, merge))
                .flatten()
        } else if e.ctx.op(branch) == Op::Switch && e.ctx.arg_count(branch) == 2 {
            remove_switch(e, flow, header, merge)
        } else {
            None
        };
        nearest_change = done.map(|()| header).or(nearest_change);
    }
    nearest_change.is_some()
}

fn loop_to_switch(e: &mut Editor, flow: &Flow, once: Loop, merge_number: usize) -> Option<()> {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let [header, latch, merge] = [once.header, once.latch, merge_number].map(|block| cfg.label(block));
    let is_direct = |block: usize| block == once.header || constructs.header(block) == Some(once.header);
    if cfg.is_reachable(once.latch) {
        let ways_in =
            if once.continue_target == once.header { &[][..] } else { cfg.predecessors(once.continue_target) };
        let falls_through = |&from: &usize| {
            is_direct(from)
                && cfg.successors(from).iter().all(|&next| next == once.continue_target || next == merge_number)
        };
        (decided_target(e.ctx, e.ctx.terminator(latch))? == merge
            && ways_in.len() <= 1
            && ways_in.iter().all(falls_through))
        .then_some(())?;
    } else {
        (once.latch == once.continue_target && cfg.predecessors(once.latch).is_empty()).then_some(())?;
    }
    // A break from within another switch would leave the wrong construct.
    let breaks_directly = |&from: &usize| from == once.header || constructs.breakable(from) == Some(once.header);
    let splits_inside = cfg.successors(once.header).len() > 1 && !cfg.successors(once.header).contains(&merge_number);
    (cfg.predecessors(merge_number).iter().all(breaks_directly) && !splits_inside).then_some(())?;

    for phi in e.ctx.phis(header).to_vec() {
        e.ctx.retain_incoming(phi, |_, _, from| from != latch);
    }
    e.take_merge(header);
    if cfg.is_reachable(once.latch) {
        e.end_in_branch(latch, merge)
    } else {
        e.remove_block(latch)
    }
    e.split_block(header, e.ctx.body_end(header));
    e.begin_wrapper(header, merge);
    Some(())
}

/// Removes a switch with only a default, if its breaks are no more than the two arms of one selection.
fn remove_switch(e: &mut Editor, flow: &Flow, header: usize, merge: usize) -> Option<()> {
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
        (e.ctx.op(e.ctx.terminator(label)) == Op::BranchConditional && cfg.continue_target(fork).is_none())
            .then_some(())?;
        match cfg.merge(fork) {
            None => e.add_selection_merge(label, cfg.label(merge)),
            Some(old_merge) => {
                match *cfg.predecessors(old_merge) {
                    [] if cfg.successors(old_merge).is_empty() => e.remove_block(cfg.label(old_merge)),
                    [only] if only == fork || is_plain(only) => {}
                    _ => return None,
                }
                e.move_role(label, cfg.label(old_merge), cfg.label(merge));
            }
        }
    } else if cfg.predecessors(merge).is_empty() {
        cfg.successors(merge).is_empty().then(|| e.remove_block(cfg.label(merge)))?;
    }
    e.end_in_branch(cfg.label(header), cfg.label(cfg.successors(header)[0]));
    Some(())
}
