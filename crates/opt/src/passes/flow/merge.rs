//! Joins a block with the one that alone branches to it.

use crate::analysis::survey::loose_loop_control;
use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::Raw;

pub(crate) fn merge_blocks(e: &mut Editor) -> bool {
    let flow = e.flow();
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let mut changed = false;
    for first in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let label = cfg.label(first);
        if e.ctx.is_removed(label) {
            continue;
        }
        let mut last = first;
        let mut has_role = constructs.has_role(first);
        while e.ctx.op(e.ctx.terminator(label)) == Op::Branch {
            let next = cfg.successors(last)[0];
            let next_label = cfg.label(next);
            // Invocations gather again at a merge block, so its code must not move up past that.
            if cfg.predecessors(next).len() != 1 || next <= last || constructs.merge_of(next).is_some() {
                break;
            }
            // In a longer block, it could come to control another loop.
            let has_control = |block| loose_loop_control(e.ctx, block).is_some();
            if e.facts.loose_loop_controls && ((last == first && has_control(label)) || has_control(next_label)) {
                break;
            }
            let is_loop_header = e.ctx.merge_inst(label).is_some();
            let ends_plainly = matches!(e.ctx.op(e.ctx.terminator(next_label)), Op::Branch | Op::BranchConditional);
            if is_loop_header && (e.ctx.merge_inst(next_label).is_some() || !ends_plainly) {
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
            let loop_merge = e.take_merge(label);
            let mut insts = e.ctx.take_insts(label);
            insts.pop();
            for inst in e.ctx.take_insts(next_label) {
                if e.ctx.op(inst) == Op::Phi {
                    e.ctx.replace(inst, e.ctx.arg(inst, 0));
                } else {
                    e.ctx.set_parent(inst, label);
                    insts.push(inst);
                }
            }
            e.ctx.restore_insts(label, insts);
            loop_merge.into_iter().for_each(|merge| e.put_merge(label, merge));
            e.absorb_block(next_label, label);
            (last, changed) = (next, true);
        }
    }
    changed
}
