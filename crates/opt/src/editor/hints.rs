//! A kernel's merge instructions and loop controls are only hints. One that edits have made false goes.

use super::Editor;
use crate::analysis::survey::loose_loop_control;
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::Raw;

impl Editor<'_> {
    /// Drops the merge instructions that name a block which is never reached, or the merge block of another.
    pub(super) fn drop_stale_merges(&mut self) {
        let (flow, mut claimed) = (self.current_flow(), FxHashSet::default());
        let cfg = &flow.cfg;
        for label in cfg.numbers().filter(|&block| cfg.is_reachable(block)).map(|block| cfg.label(block)) {
            let Some(merge) = self.ctx.merge(label) else { continue };
            let is_reached = |named| cfg.find(self.ctx, named).is_some_and(|block| cfg.is_reachable(block));
            if !(is_reached(merge.block) && merge.continue_target.is_none_or(is_reached) && claimed.insert(merge.block))
            {
                self.take_merge(label);
            }
        }
    }

    /// Puts each `OpLoopControlINTEL` back before its branch, or drops it if its loop has gone.
    pub(super) fn place_loop_controls(&mut self) {
        let cfg = &self.flow().cfg;
        for block in cfg.numbers() {
            let (ctx, label) = (&mut *self.ctx, cfg.label(block));
            let Some(control) = loose_loop_control(ctx, label) else { continue };
            let has_back_edge = cfg.predecessors(block).iter().any(|&from| from >= block)
                || cfg.successors(block).iter().any(|&to| to <= block);
            let has_room = matches!(ctx.op(ctx.terminator(label)), Op::Branch | Op::BranchConditional)
                && ctx.merge_inst(label).is_none();
            let mut insts = ctx.take_insts(label);
            insts.retain(|&inst| inst != control);
            if has_back_edge && has_room {
                ctx.set_loc(control, ctx.loc(insts[insts.len() - 1]));
                insts.insert(insts.len() - 1, control);
            }
            ctx.restore_insts(label, insts);
        }
    }
}
