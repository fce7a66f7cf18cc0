//! Removes branches that are never taken and blocks that are never reached.

use super::{add_selection_merge, add_undefined_incoming, end_in_branch};
use crate::session::{Flow, Session, replace_value};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Loc};

/// Where a conditional branch or a switch always goes, if it does.
#[inline]
pub(crate) fn decided_target(ctx: &Context, branch: Id) -> Option<Id> {
    match ctx.op(branch) {
        Op::BranchConditional if ctx.arg(branch, 1) == ctx.arg(branch, 2) => Some(ctx.arg(branch, 1)),
        Op::BranchConditional => {
            ctx.bool_value(ctx.arg(branch, 0)).map(|value| ctx.arg(branch, 2 - usize::from(value)))
        }
        Op::Switch if ctx.args(branch).skip(2).all(|target| target == ctx.arg(branch, 1)) => Some(ctx.arg(branch, 1)),
        Op::Switch => {
            let selector = ctx.arg(branch, 0);
            let wanted: smallvec::SmallVec<[u32; 2]> =
                ctx.literal_words(ctx.ty(selector), ctx.int_value(selector)?).collect();
            let case = ctx.words(branch)[2..].chunks(wanted.len() + 1).position(|case| case.starts_with(&wanted));
            Some(ctx.arg(branch, case.map_or(1, |case| 1 + (case + 1) * (wanted.len() + 1))))
        }
        _ => None,
    }
}

/// Folds the decided branches and removes what they led to. Returns whether anything changed.
pub(crate) fn prune(s: &mut Session, flow: &mut Flow) -> bool {
    let folded = flow.apply(s, fold_branches);
    flow.apply(s, |s, flow| clear_unreachable(s, flow, folded)) || folded
}

/// Removes the blocks that are never reached. Returns whether there were any.
pub(crate) fn remove_unreachable(s: &mut Session, flow: &mut Flow) -> bool {
    flow.apply(s, |s, flow| clear_unreachable(s, flow, false))
}

fn fold_branches(s: &mut Session, flow: &Flow) -> bool {
    let (ctx, cfg) = (&mut *s.ctx, &flow.cfg);
    let mut changed = false;
    // Inner selections first, so that the search for a conditional exit sees their final shape.
    for block in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block)) {
        let (label, branch) = (cfg.label(block), ctx.terminator(cfg.label(block)));
        let Some(target) = decided_target(ctx, branch) else { continue };
        let drops_back_edge = cfg
            .successors(block)
            .iter()
            .any(|&next| next <= block && cfg.label(next) != target && cfg.continue_target(next).is_some());
        let leaves_continue = flow.constructs.loop_header(block).is_some_and(|header| {
            cfg.continue_target(header).is_some_and(|start| start <= block)
                && cfg.merge(header).is_some_and(|merge| cfg.label(merge) == target)
        });
        match cfg.merge(block).filter(|_| cfg.continue_target(block).is_none()) {
            // A loop keeps its back edge for as long as it is a loop.
            _ if drops_back_edge || leaves_continue => continue,
            Some(_) if ctx.op(branch) == Op::Switch && ctx.arg_count(branch) == 2 => continue,
            // Code within may break out of the switch.
            Some(_) if ctx.op(branch) == Op::Switch => {
                let zero = ctx.constant_u32(0);
                ctx.rewrite(branch, Op::Switch, &[zero, target], &[]);
            }
            Some(merge) => {
                end_in_branch(ctx, label, target);
                if let Some(exit) = first_conditional_exit(ctx, flow, cfg.number(ctx, target), merge) {
                    add_selection_merge(ctx, exit, cfg.label(merge));
                }
            }
            None => end_in_branch(ctx, label, target),
        }
        changed = true;
    }
    changed
}

/// The first block at the top level of a selection's arm that may or may not branch to its merge block.
fn first_conditional_exit(ctx: &Context, flow: &Flow, mut block: usize, merge: usize) -> Option<Id> {
    let cfg = &flow.cfg;
    let leaves_maybe =
        |&from: &usize| ctx.merge_inst(cfg.label(from)).is_none() && ctx.targets(cfg.label(from)).count() > 1;
    cfg.predecessors(merge).iter().any(leaves_maybe).then_some(())?;
    while block < merge {
        let label = cfg.label(block);
        let mut onward =
            ctx.targets(label).map(|target| cfg.number(ctx, target)).filter(|next| (block + 1..merge).contains(next));
        block = match ctx.merge_inst(label) {
            Some(inner) => cfg.number(ctx, ctx.arg(inner, 0)),
            None if leaves_maybe(&block) && ctx.targets(label).any(|target| target == cfg.label(merge)) => {
                return Some(label);
            }
            None => onward.next()?,
        };
    }
    None
}

/// What an unreachable block that a merge instruction names must do: branch somewhere, or nothing.
fn stub_target(flow: &Flow, block: usize) -> Option<usize> {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    if let Some(header) = constructs.continue_of(block) {
        return Some(header);
    }
    // Every way through a continue construct must lead to its back edge.
    let header = constructs.header(block).filter(|_| constructs.in_continue(block))?;
    match cfg.continue_target(header) {
        Some(target)
            if target <= block
                && !cfg.predecessors(header).iter().any(|&from| from > header && cfg.is_reachable(from)) =>
        {
            Some(header)
        }
        _ => cfg.merge(header),
    }
}

fn clear_unreachable(s: &mut Session, flow: &Flow, edges_changed: bool) -> bool {
    let (ctx, cfg, constructs) = (&mut *s.ctx, &flow.cfg, &flow.constructs);
    let mut stubs = Vec::new();
    let mut changed = false;
    for block in cfg.numbers().filter(|&block| !cfg.is_reachable(block)) {
        let label = cfg.label(block);
        let headers = [constructs.merge_of(block), constructs.continue_of(block)];
        if !headers.into_iter().flatten().any(|header| cfg.is_reachable(header)) {
            ctx.remove(label);
            changed = true;
            continue;
        }
        let target = stub_target(flow, block).map(|target| cfg.label(target));
        let op = if target.is_some() { Op::Branch } else { Op::Unreachable };
        if !matches!(*ctx.insts(label), [only] if ctx.op(only) == op && ctx.args(only).eq(target)) {
            ctx.take_insts(label);
            ctx.builder(label, Loc::NONE).add(op, Id::NONE, target.as_slice(), &[]);
            changed = true;
        }
        stubs.extend(target.map(|target| (label, target)));
    }
    if !(changed || edges_changed) {
        return false;
    }
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        for position in 0..ctx.phis(cfg.label(block)).len() {
            ctx.retain_incoming(ctx.insts(cfg.label(block))[position], |ctx, _, from| {
                // A block that the graph lacks was removed earlier.
                let source = cfg.find(ctx, from);
                source.is_some_and(|source| {
                    cfg.is_reachable(source) && cfg.predecessors(block).binary_search(&source).is_ok()
                })
            });
        }
        if cfg.predecessors(block).iter().filter(|&&from| cfg.is_reachable(from)).count() == 1
            && !ctx.phis(cfg.label(block)).is_empty()
        {
            ctx.rebuild_block(cfg.label(block), |b, inst| {
                if let Some(only) = (b.op(inst) == Op::Phi).then(|| b.arg(inst, 0)) {
                    replace_value(b, inst, only);
                }
            });
        }
    }
    stubs.into_iter().for_each(|(stub, target)| add_undefined_incoming(ctx, target, stub));
    flow.keep_remaining_blocks(ctx);
    changed
}
