//! Branches straight to where an empty block leads. `if (c) break;` then needs no construct of its own.

use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::{Context, Flow, Id};

/// Whether a branch from `block` to `target` breaks out of a loop or switch, or continues a loop.
fn is_exit(flow: &Flow, block: usize, target: usize) -> bool {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let own_loop = cfg.continue_target(block).map(|_| block);
    let in_loop = own_loop.or(constructs.loop_header(block));
    let continues = in_loop.and_then(|header| cfg.continue_target(header)) == Some(target) && target > block;
    continues
        || [in_loop, own_loop.or(constructs.breakable(block))]
            .into_iter()
            .flatten()
            .any(|header| cfg.merge(header) == Some(target))
}

/// The target of a block that does nothing but branch.
fn forwards_to(ctx: &Context, block: Id) -> Option<Id> {
    let (&last, rest) = ctx.insts(block).split_last()?;
    (ctx.op(last) == Op::Branch && rest.iter().all(|&inst| ctx.is_debug(inst))).then(|| ctx.arg(last, 0))
}

pub(crate) fn shorten_exits(e: &mut Editor) -> bool {
    let flow = &*e.flow();
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let mut changed = false;
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let (label, branch) = (cfg.label(block), e.ctx.terminator(cfg.label(block)));
        if e.ctx.op(branch) != Op::BranchConditional || e.ctx.is_removed(label) {
            continue;
        }
        let own_merge = cfg.merge(block).filter(|_| cfg.continue_target(block).is_none());
        for side in [true, false] {
            let Some(choice) = e.ctx.choice(branch) else { continue };
            let (arm, other) = if side { (choice.yes, choice.no) } else { (choice.no, choice.yes) };
            let Some(target) = forwards_to(e.ctx, arm).filter(|&target| target != other && arm != other) else {
                continue;
            };
            let (number, next) = (cfg.number(e.ctx, arm), cfg.number(e.ctx, target));
            let allowed = !e.facts.structured || Some(next) == own_merge || is_exit(flow, block, next);
            if allowed && !constructs.has_role(number) && cfg.predecessors(number).len() == 1 && next > number {
                e.retarget(label, arm, target);
                // The target's phis now take their values from this block.
                e.absorb_block(arm, label);
                changed = true;
            }
        }
        let ctx = &*e.ctx;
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
            e.take_merge(label);
            if cfg.predecessors(merge).is_empty() {
                e.remove_block(cfg.label(merge));
            }
            changed = true;
        }
    }
    changed
}
