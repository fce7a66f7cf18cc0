//! The function editor, through which passes change a function, and the session that lends it.
//!
//! A pass asks for the function's [`Flow`], which stays as it was while the pass edits. The editor
//! notes what each edit leaves untidy. [`Editor::tidy`] puts the lists, edges and dominance right
//! after each engine, and [`Editor::finish`] makes the function legal after the last.

mod arms;
mod budget;
mod choices;
mod control;
pub(crate) mod declarations;
mod descriptors;
mod dominance;
mod finish;
mod handles;
mod hints;
mod join;
mod operands;
mod promote;
mod retype;
mod session;
mod unreachable;

pub(crate) use budget::Budget;
pub use budget::GROWTH_LIMIT;
pub(crate) use control::Cursor;
pub(crate) use finish::demote_long_phis;
pub(crate) use join::{gather_edges, is_selectable, select};
pub(crate) use promote::{Promotion, promote};
pub(crate) use retype::split_copy;
pub(crate) use session::{Session, Shared, Watcher};

use crate::Options;
use crate::analysis::facts::Facts;
use spirel_ir::{Context, Flow, Id, Table};
use std::rc::Rc;

/// What edits have left to put right.
#[derive(Default)]
struct Dirty {
    /// Blocks, edges or constructs changed.
    control: bool,
    /// An edge went, so blocks may be unreachable and phis may name blocks that no longer lead to them.
    edges_cut: bool,
    /// A new path may skip a definition.
    dominance: bool,
    /// Variables that stand in for values until the edges are final.
    stand_ins: Vec<Id>,
    /// [`Context::displacements`] when the lists were last clean.
    displacements: usize,
}

/// One function with a body, open for changes.
pub(crate) struct Editor<'e> {
    pub ctx: &'e mut Context,
    pub function: Id,
    pub facts: Facts,
    pub options: &'e Options,
    /// Tables that engines borrow, so that work on a function never costs the module's size.
    pub numbers: &'e mut Table<u32>,
    /// After [`Editor::copy_blocks`], the copy of each block and instruction.
    pub copies: &'e mut Table<Id>,
    pub budget: &'e mut Budget,
    pub shared: &'e mut Shared,
    pub watcher: &'e dyn Watcher,
    flow: Option<Rc<Flow>>,
    dirty: Dirty,
}

impl Editor<'_> {
    /// The function's control flow now.
    pub fn flow(&mut self) -> Rc<Flow> {
        self.tidy();
        self.current_flow()
    }

    /// The flow as it was after the last tidying.
    fn current_flow(&mut self) -> Rc<Flow> {
        Rc::clone(self.flow.get_or_insert_with(|| Rc::new(Flow::new(self.ctx, self.function))))
    }

    /// Edits another function in between.
    pub fn edit_other<T>(&mut self, function: Id, edit: impl FnOnce(&mut Editor) -> T) -> T {
        let Editor { ctx, facts, options, numbers, copies, budget, shared, watcher, .. } = self;
        let (facts, watcher, flow, dirty) = (*facts, *watcher, None, Dirty::default());
        Editor { ctx, function, facts, options, numbers, copies, budget, shared, watcher, flow, dirty }.run_edit(edit)
    }

    fn run_edit<T>(mut self, edit: impl FnOnce(&mut Editor) -> T) -> T {
        self.dirty.displacements = self.ctx.displacements();
        self.note_unfinished();
        let result = edit(&mut self);
        self.tidy();
        result
    }

    /// Drops what was removed, lays the blocks out, clears away those that were cut off, and adds the
    /// phis that new paths need.
    pub fn tidy(&mut self) {
        loop {
            if std::mem::replace(&mut self.dirty.displacements, self.ctx.displacements()) != self.ctx.displacements() {
                self.ctx.drop_removed(self.function);
            }
            let may_have_stale_hints = !self.facts.structured && (self.dirty.control || self.dirty.edges_cut);
            if std::mem::take(&mut self.dirty.control) {
                self.flow = Some(Rc::new(Flow::sorted(self.ctx, self.function)));
            }
            if may_have_stale_hints {
                self.drop_stale_merges();
            }
            if self.dirty.control {
                continue;
            } else if std::mem::take(&mut self.dirty.edges_cut) {
                self.clear_unreachable();
            } else if std::mem::take(&mut self.dirty.dominance) {
                self.restore_dominance();
            } else if !self.dirty.stand_ins.is_empty() {
                let stand_ins = std::mem::take(&mut self.dirty.stand_ins);
                promote(self, Promotion { only: Some(&stand_ins), ..Promotion::WHOLE });
            } else {
                return;
            }
        }
    }

    /// Says that an engine has itself taken out of each block all that it removed or moved.
    pub fn note_clean_lists(&mut self) {
        debug_assert!(self.ctx.blocks(self.function).iter().all(|&block| {
            let is_at_home = |&inst: &Id| !self.ctx.is_removed(inst) && self.ctx.parent(inst) == block;
            !self.ctx.is_removed(block) && self.ctx.insts(block).iter().all(is_at_home)
        }));
        self.dirty.displacements = self.ctx.displacements();
    }

    /// Whether the flow that the editor holds is still true. Debug builds ask after every engine.
    pub fn flow_is_current(&self) -> bool {
        let Some(Flow { cfg, .. }) = self.flow.as_deref() else { return true };
        let is_current = |&label: &Id| {
            let Some(block) = cfg.find(self.ctx, label) else { return false };
            let mut targets: Vec<_> = self.ctx.targets(label).map(|target| cfg.find(self.ctx, target)).collect();
            let mut successors: Vec<_> = cfg.successors(block).iter().copied().map(Some).collect();
            targets.sort_unstable();
            targets.dedup();
            successors.sort_unstable();
            let merge = self.ctx.merge(label).filter(|_| cfg.is_structured());
            targets == successors
                && merge.map(|merge| merge.block) == cfg.merge(block).map(|merge| cfg.label(merge))
                && merge.and_then(|merge| merge.continue_target)
                    == cfg.continue_target(block).map(|next| cfg.label(next))
        };
        self.ctx.blocks(self.function).iter().all(is_current)
    }
}
