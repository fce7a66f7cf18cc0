//! Removes branches that are never taken.

use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::{Cfg, Choice, Context, Flow, Id};

/// Where a conditional branch or a switch always goes, if it does.
#[inline]
pub(crate) fn decided_target(ctx: &Context, branch: Id) -> Option<Id> {
    if let Some(Choice { condition, yes, no }) = ctx.choice(branch).filter(|_| ctx.op(branch) != Op::Select) {
        return if yes == no { Some(yes) } else { ctx.bool_value(condition).map(|value| if value { yes } else { no }) };
    }
    match ctx.op(branch) {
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

/// Whether a block ends in a switch with a case that falls into another only on a condition. That branch has no
/// merge instruction, so it is well formed only while both stay cases.
pub(crate) fn needs_its_cases(ctx: &Context, cfg: &Cfg, block: usize) -> bool {
    let is_fallen_into = |&case: &usize| {
        cfg.predecessors(case).iter().any(|&from| from != block && from < case && cfg.successors(from).len() > 1)
    };
    ctx.op(ctx.terminator(cfg.label(block))) == Op::Switch
        && cfg
            .merge(block)
            .is_some_and(|merge| cfg.successors(block).iter().filter(|&&case| case < merge).any(is_fallen_into))
}

/// Folds the decided branches. Returns whether there were any.
pub(crate) fn prune(e: &mut Editor) -> bool {
    let flow = &*e.flow();
    let cfg = &flow.cfg;
    e.note_cut_edges();
    let mut changed = false;
    // Inner selections first, so that the search for a conditional exit sees their final shape.
    for block in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block)) {
        let (ctx, label) = (&*e.ctx, cfg.label(block));
        let branch = ctx.terminator(label);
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
            _ if drops_back_edge || leaves_continue || needs_its_cases(ctx, cfg, block) => continue,
            Some(_) if ctx.op(branch) == Op::Switch && ctx.arg_count(branch) == 2 => continue,
            // Code within may break out of the switch.
            Some(_) if ctx.op(branch) == Op::Switch => e.end_in_default(label, target),
            Some(merge) => {
                e.end_in_branch(label, target);
                if let Some(exit) = first_conditional_exit(e.ctx, flow, cfg.number(e.ctx, target), merge) {
                    e.add_selection_merge(exit, cfg.label(merge));
                }
            }
            None => e.end_in_branch(label, target),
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
        block = match ctx.merge(label) {
            Some(inner) => cfg.number(ctx, inner.block),
            None if leaves_maybe(&block) && ctx.targets(label).any(|target| target == cfg.label(merge)) => {
                return Some(label);
            }
            None => onward.next()?,
        };
    }
    None
}
