//! Changes to a function's blocks, branches and constructs.

use super::Editor;
use super::join::gather_edges;
use crate::analysis::size::words_of;
use spirel_grammar::{LoopControl, Op, SelectionControl};
use spirel_ir::{AccessBit, Builder, Changes, Id, Loc, Operand, Raw, RawFlow};

impl Editor<'_> {
    /// Adds an empty block.
    pub fn add_block(&mut self) -> Id {
        self.dirty.control = true;
        self.ctx.add_block(self.function)
    }

    /// Adds a block that only branches to `target`, whose phis the caller updates.
    pub fn add_branch_block(&mut self, target: Id) -> Id {
        let block = self.add_block();
        self.ctx.builder(block, Loc::NONE).branch(target);
        block
    }

    /// Removes a block that nothing names any more.
    pub fn remove_block(&mut self, block: Id) {
        self.dirty.control = true;
        self.ctx.remove(block);
    }

    /// Removes a block, and makes whatever named it name `heir`.
    pub fn absorb_block(&mut self, block: Id, heir: Id) {
        self.dirty.control = true;
        self.ctx.alias(block, heir);
    }

    /// Takes all blocks out of a function, this or another, to go into [`Editor::set_blocks`].
    pub fn take_blocks_of(&mut self, function: Id) -> Vec<Id> {
        self.ctx.take_blocks(function)
    }

    /// Makes these the function's blocks.
    pub fn set_blocks(&mut self, blocks: Vec<Id>) {
        self.dirty.control = true;
        self.ctx.set_blocks(self.function, blocks);
    }

    /// Makes these the blocks of a new function.
    pub fn give_blocks_to(&mut self, function: Id, blocks: Vec<Id>) {
        self.ctx.set_blocks(function, blocks);
    }

    /// Says that paths were added on which a definition may not come before its uses. Its value is undefined there.
    pub fn note_new_paths(&mut self) {
        self.dirty.dominance = true;
    }

    /// Makes the next [`Editor::tidy`] remove the blocks that are never reached.
    pub fn note_cut_edges(&mut self) {
        self.dirty.edges_cut = true;
    }

    /// Gives a block another terminator, which keeps every edge that a phi or a block still needs.
    pub fn set_terminator(&mut self, block: Id, op: Op, operands: impl IntoIterator<Item = Operand>) {
        self.dirty.control = true;
        self.ctx.rewrite_mixed(self.ctx.terminator(block), op, operands);
    }

    /// Makes a block end in a plain branch. A selection's merge instruction goes; a loop's stays.
    pub fn end_in_branch(&mut self, block: Id, target: Id) {
        if self.ctx.merge(block).is_some_and(|merge| merge.continue_target.is_none()) {
            self.ctx.take_merge_inst(block);
        }
        self.dirty.edges_cut |= self.ctx.targets(block).any(|old| old != target && !self.ctx.is_removed(old));
        self.set_terminator(block, Op::Branch, [Operand::Id(target)]);
    }

    /// Makes a block end in a return, of an undefined value if the function has a result.
    pub fn end_in_return(&mut self, block: Id) {
        match self.ctx.op(self.ctx.ty(self.function)) {
            Op::TypeVoid => self.set_terminator(block, Op::Return, []),
            _ => {
                let value = self.ctx.undef_like(self.function);
                self.set_terminator(block, Op::ReturnValue, [Operand::Id(value)]);
            }
        }
    }

    /// Makes a block end in a switch with only a default.
    pub fn end_in_default(&mut self, block: Id, target: Id) {
        self.dirty.edges_cut |= self.ctx.targets(block).any(|old| old != target);
        let zero = self.ctx.constant_u32(0);
        self.set_terminator(block, Op::Switch, [zero, target].map(Operand::Id));
    }

    /// Makes a block's branches to `old` go to `new`. Phis are the caller's to update.
    pub fn retarget(&mut self, block: Id, old: Id, new: Id) {
        self.dirty.control = true;
        self.ctx.retarget(block, old, new);
    }

    /// Makes the phis of `block` take from `new` what they took from `old`.
    pub fn rename_predecessor(&mut self, block: Id, old: Id, new: Id) {
        self.ctx.rename_predecessor(block, old, new);
    }

    /// Makes a block the header of a selection, where the module has constructs.
    pub fn add_selection_merge(&mut self, header: Id, merge: Id) {
        if self.facts.structured {
            let inst = self.ctx.create(Op::SelectionMerge, Id::NONE, &[merge], &[SelectionControl::None.0]);
            self.put_merge(header, inst);
        }
    }

    /// Makes a block the header of a loop.
    pub fn add_loop_merge(&mut self, header: Id, merge: Id, continue_target: Id) {
        let inst = self.ctx.create(Op::LoopMerge, Id::NONE, &[merge, continue_target], &[LoopControl::None.0]);
        self.put_merge(header, inst);
    }

    /// Gives a block a merge instruction.
    pub fn put_merge(&mut self, header: Id, inst: Id) {
        self.dirty.control = true;
        if self.ctx.loc(inst) == Loc::NONE {
            self.ctx.set_loc(inst, self.ctx.loc(self.ctx.terminator(header)));
        }
        self.ctx.append_to_body(header, inst);
    }

    /// Takes a block's merge instruction out, if it has one.
    pub fn take_merge(&mut self, header: Id) -> Option<Id> {
        let inst = self.ctx.take_merge_inst(header)?;
        self.dirty.control = true;
        Some(inst)
    }

    /// Makes a header name `new` where it names `old`, as its merge block or continue target.
    pub fn move_role(&mut self, header: Id, old: Id, new: Id) {
        self.dirty.control = true;
        if let Some(inst) = self.ctx.merge_inst(header) {
            self.ctx.map_args(inst, |_, named| if named == old { new } else { named });
        }
    }

    /// Turns a block's plain branch into a switch with only a default, which code inside can break out of.
    pub fn begin_wrapper(&mut self, block: Id, merge: Id) {
        self.end_in_default(block, self.ctx.arg(self.ctx.terminator(block), 0));
        self.add_selection_merge(block, merge);
    }

    /// Moves a block's instructions from `position` on into a new block, which the first then branches to.
    pub fn split_block(&mut self, block: Id, position: usize) -> Id {
        self.dirty.control = true;
        let tail = self.ctx.split_block(block, position);
        self.ctx.append_block(self.function, tail);
        tail
    }

    /// Leaves a loop's header with its phis, its merge instruction and a plain branch. Returns the
    /// block that has its code now.
    pub fn clear_header(&mut self, header: Id) -> Id {
        let Some(merge) = self.ctx.merge(header).filter(|merge| merge.continue_target.is_some()) else { return header };
        self.take_merge(header);
        let body = self.split_block(header, self.ctx.body_start(header));
        self.ctx.append_to_body(header, merge.inst);
        let is_exit = |target: Id| target == merge.block || Some(target) == merge.continue_target;
        if self.ctx.targets(body).any(|target| target == header) {
            let latch = self.split_block(body, self.ctx.body_end(body));
            self.move_role(header, header, latch);
        } else if self.ctx.targets(body).count() > 1 && !self.ctx.targets(body).any(is_exit) {
            let never = self.add_block();
            self.ctx.builder(never, Loc::NONE).add(Op::Unreachable, Id::NONE, &[], &[]);
            self.add_selection_merge(body, never);
        } else if merge.continue_target == Some(header) {
            self.move_role(header, header, body);
        }
        body
    }

    /// Cuts the function before each instruction that `is_chosen` names. `fill` gets the instruction,
    /// which now starts a block, and a builder at the end of the unfinished block before it.
    pub fn open_before(&mut self, is_chosen: impl Fn(Id) -> bool, mut fill: impl FnMut(&mut Editor, Id, Cursor)) {
        for mut block in self.ctx.blocks(self.function).to_vec() {
            let Some(first) = self.ctx.insts(block).iter().position(|&inst| is_chosen(inst)) else { continue };
            self.ctx.keep_definition_before(block, first);
            block = self.clear_header(block);
            // From the end, so that each instruction moves once.
            let mut end = self.ctx.insts(block).len();
            while let Some(position) = self.ctx.insts(block)[..end].iter().rposition(|&inst| is_chosen(inst)) {
                let inst = self.ctx.insts(block)[position];
                self.split_block(block, position);
                let mut head = self.ctx.take_insts(block);
                head.pop();
                self.ctx.restore_insts(block, head);
                fill(self, inst, Cursor { block, loc: self.ctx.loc(inst) });
                end = position;
            }
        }
    }

    /// A builder at the end of an unfinished block.
    pub fn at(&mut self, cursor: Cursor) -> Builder<'_> {
        self.ctx.builder(cursor.block, cursor.loc)
    }

    /// [`gather_edges`] within this function.
    pub fn gather_edges(&mut self, block: Id, sources: &[Id]) -> Id {
        self.dirty.control = true;
        let gate = gather_edges(self.ctx, block, sources);
        self.ctx.append_block(self.function, gate);
        gate
    }

    /// Whether nothing in these blocks is unknown in a way that a second copy could make false.
    pub fn can_copy(&self, blocks: &[Id]) -> bool {
        let ctx = &*self.ctx;
        let is_known = |&inst: &Id| ctx.allows(inst, Changes::CLONE) && ctx.access_bit(inst) != AccessBit::Unknown;
        (ctx.always_allows(Changes::CLONE) && !self.facts.unknown_accesses)
            || blocks.iter().flat_map(|&block| ctx.insts(block)).all(is_known)
    }

    /// Copies blocks of any function, whose code the caller has paid for, and returns the copies.
    /// [`Editor::copies`] maps operands on the way in, and originals to copies on the way out.
    pub fn copy_loose_blocks(&mut self, blocks: &[Id]) -> Vec<Id> {
        if self.facts.debug_info {
            let ctx = &*self.ctx;
            let debug = || blocks.iter().flat_map(|&block| ctx.insts(block)).filter(|&&inst| ctx.is_debug(inst));
            if !self.budget.spend_on_debug(debug().map(|&inst| words_of(ctx, inst)).sum()) {
                debug().for_each(|&inst| self.copies.set(inst, inst));
            }
        }
        self.ctx.clone_blocks(blocks, self.copies)
    }

    /// [`Editor::copy_loose_blocks`] into this function.
    pub fn copy_blocks(&mut self, blocks: &[Id]) {
        self.dirty.control = true;
        self.copy_loose_blocks(blocks).into_iter().for_each(|copy| self.ctx.append_block(self.function, copy));
    }

    /// The copy of a block or a value, or itself if it was not copied.
    pub fn copy_of(&self, original: Id) -> Id {
        self.copies.get(original).some().unwrap_or(original)
    }
}

/// The end of a block that has no terminator yet.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub block: Id,
    pub loc: Loc,
}
