//! Joins a block with the one that alone branches to it.

use crate::session::{Flow, Session, replace_value};
use spirel_grammar::Op;

pub(crate) fn merge_blocks(s: &mut Session, flow: &Flow) -> bool {
    let (ctx, cfg, constructs) = (&mut *s.ctx, &flow.cfg, &flow.constructs);
    let mut changed = false;
    for first in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let label = cfg.label(first);
        if ctx.is_removed(label) {
            continue;
        }
        let mut last = first;
        let mut has_role = constructs.merge_of(first).is_some() || constructs.continue_of(first).is_some();
        while ctx.op(ctx.terminator(label)) == Op::Branch {
            let next = cfg.successors(last)[0];
            let next_label = cfg.label(next);
            // Invocations gather again at a merge block, so its code must not move up past that.
            if cfg.predecessors(next).len() != 1 || next <= last || constructs.merge_of(next).is_some() {
                break;
            }
            let is_loop_header = ctx.merge_inst(label).is_some();
            let ends_plainly = matches!(ctx.op(ctx.terminator(next_label)), Op::Branch | Op::BranchConditional);
            if is_loop_header && (ctx.merge_inst(next_label).is_some() || !ends_plainly) {
                break;
            }
            if let Some(header) = constructs.continue_of(next) {
                let fits = match first == header {
                    true => cfg.successors(next).contains(&header),
                    false => !has_role && !is_loop_header && constructs.header(first) == Some(header),
                };
                if !fits {
                    break;
                }
                has_role = true;
            }
            let loop_merge = ctx.take_merge_inst(label);
            let mut insts = ctx.take_insts(label);
            insts.pop();
            for inst in ctx.take_insts(next_label) {
                if ctx.op(inst) == Op::Phi {
                    replace_value(ctx, inst, ctx.arg(inst, 0));
                } else {
                    ctx.set_parent(inst, label);
                    insts.push(inst);
                }
            }
            ctx.restore_insts(label, insts);
            loop_merge.into_iter().for_each(|merge| ctx.append_to_body(label, merge));
            ctx.replace(next_label, label);
            (last, changed) = (next, true);
        }
    }
    if changed {
        flow.keep_remaining_blocks(ctx);
    }
    changed
}
