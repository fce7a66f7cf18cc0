//! Branches straight to where an empty block leads. `if (c) break;` then needs no construct of its own.

use super::forwards_to;
use crate::session::{Flow, Session};
use spirel_grammar::Op;

/// Whether a branch from `block` to `target` breaks out of a loop or switch, or continues a loop.
fn is_exit(flow: &Flow, block: usize, target: usize) -> bool {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let own_loop = cfg.continue_target(block).map(|_| block);
    let in_loop = flow.innermost_loop(block);
    let continues = in_loop.and_then(|header| cfg.continue_target(header)) == Some(target) && target > block;
    continues
        || [in_loop, own_loop.or(constructs.breakable(block))]
            .into_iter()
            .flatten()
            .any(|header| cfg.merge(header) == Some(target))
}

pub(crate) fn shorten_exits(s: &mut Session, flow: &Flow) -> bool {
    let (ctx, cfg, constructs) = (&mut *s.ctx, &flow.cfg, &flow.constructs);
    let mut changed = false;
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let (label, branch) = (cfg.label(block), ctx.terminator(cfg.label(block)));
        if ctx.op(branch) != Op::BranchConditional || ctx.is_removed(label) {
            continue;
        }
        let own_merge = cfg.merge(block).filter(|_| cfg.continue_target(block).is_none());
        for side in [1, 2] {
            let (arm, other) = (ctx.arg(branch, side), ctx.arg(branch, 3 - side));
            let number = cfg.number(ctx, arm);
            let has_role = constructs.merge_of(number).is_some() || constructs.continue_of(number).is_some();
            let Some(target) = forwards_to(ctx, arm).filter(|&target| target != other && arm != other) else {
                continue;
            };
            let next = cfg.number(ctx, target);
            let allowed = !s.facts.structured || Some(next) == own_merge || is_exit(flow, block, next);
            if allowed && !has_role && cfg.predecessors(number).len() == 1 && next > number {
                ctx.set_arg(branch, side, target);
                // The target's phis now take their values from this block.
                ctx.replace(arm, label);
                changed = true;
            }
        }
        let Some(merge) = own_merge else { continue };
        let exits = ctx.targets(label).any(|target| is_exit(flow, block, cfg.number(ctx, target)));
        let merge_is_plain = match *cfg.predecessors(merge) {
            [] => cfg.successors(merge).is_empty(),
            [only] => {
                only == block || (ctx.op(ctx.terminator(cfg.label(only))) == Op::Branch && cfg.merge(only).is_none())
            }
            _ => false,
        };
        if exits && merge_is_plain && constructs.continue_of(merge).is_none() {
            ctx.take_merge_inst(label);
            if cfg.predecessors(merge).is_empty() {
                ctx.remove(cfg.label(merge));
            }
            changed = true;
        }
    }
    if changed {
        flow.keep_remaining_blocks(ctx);
    }
    changed
}
