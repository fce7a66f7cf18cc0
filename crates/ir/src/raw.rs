//! Edits that keep none of SPIR-V's rules by themselves. The public library exports neither trait.

use crate::context::Inst;
use crate::function::Block;
use crate::{Context, Id, Operand, Section};
use spirel_grammar::Op;

/// The lists behind a [`Context`].
pub trait Raw {
    /// Changes the opcode alone.
    fn set_op(&mut self, id: Id, op: Op);
    /// Drops the operands from `len` on.
    fn truncate_operands(&mut self, id: Id, len: usize);
    /// Says which block an instruction is in, for a pass that is about to list it there.
    fn set_parent(&mut self, id: Id, block: Id);
    /// A section, to edit.
    fn section_mut(&mut self, section: Section) -> &mut Vec<Id>;
    /// Takes a block's instructions, to edit and give back through [`Raw::set_insts`].
    fn take_insts(&mut self, block: Id) -> Vec<Id>;
    /// Makes these the block's instructions.
    fn set_insts(&mut self, block: Id, insts: Vec<Id>);
    /// [`Raw::set_insts`] for instructions whose parent is this block already.
    fn restore_insts(&mut self, block: Id, insts: Vec<Id>);
}

impl Raw for Context {
    #[inline]
    fn set_op(&mut self, id: Id, op: Op) {
        self.inst_mut(id).op = op;
        self.note_ext_set(id);
    }

    fn truncate_operands(&mut self, id: Id, len: usize) {
        self.inst_mut(id).len = self.inst(id).len.min(len as u32);
    }

    #[inline]
    fn set_parent(&mut self, id: Id, block: Id) {
        self.inst_mut(id).parent = block;
    }

    fn section_mut(&mut self, section: Section) -> &mut Vec<Id> {
        &mut self.sections[section as usize]
    }

    #[inline]
    fn take_insts(&mut self, block: Id) -> Vec<Id> {
        std::mem::take(self.list_mut(block))
    }

    #[inline]
    fn set_insts(&mut self, block: Id, insts: Vec<Id>) {
        insts.iter().for_each(|&inst| self.inst_mut(inst).parent = block);
        *self.list_mut(block) = insts;
    }

    #[inline]
    fn restore_insts(&mut self, block: Id, insts: Vec<Id>) {
        *self.list_mut(block) = insts;
    }
}

/// The blocks and edges behind a [`Context`]. Within the optimizer, only the function editor uses these.
pub trait RawFlow {
    /// Makes every use of `old` a use of `new`, whatever their decorations. For labels and declarations.
    fn alias(&mut self, old: Id, new: Id);
    /// Takes a function's blocks, to edit and give back through [`RawFlow::set_blocks`].
    fn take_blocks(&mut self, function: Id) -> Vec<Id>;
    /// Makes these the function's blocks. A graph from before no longer finds those that moved.
    fn set_blocks(&mut self, function: Id, blocks: Vec<Id>);
    /// Creates an empty block, which is in no function yet.
    fn create_block(&mut self) -> Id;
    /// Places a block at the end of a function.
    fn append_block(&mut self, function: Id, block: Id);
    /// Takes the merge instruction out of a header.
    fn take_merge_inst(&mut self, block: Id) -> Option<Id>;
    /// Makes a block's branches to `old` go to `new`. Phis are the caller's to update.
    fn retarget(&mut self, block: Id, old: Id, new: Id);
    /// Makes the phis of `block` take from `new` what they took from `old`.
    fn rename_predecessor(&mut self, block: Id, old: Id, new: Id);
    /// Moves a block's instructions from `position` on into a new block, which the first then
    /// branches to. The caller adds the new block to the function.
    fn split_block(&mut self, block: Id, position: usize) -> Id;
}

impl RawFlow for Context {
    #[inline]
    fn alias(&mut self, old: Id, new: Id) {
        let new = self.resolve(new);
        debug_assert!(new.is_some());
        // Unvalidated input can get here, and `resolve` would never end.
        assert!(old != new, "an instruction cannot replace itself");
        self.inst_mut(old).alias = new;
        self.displaced += 1;
    }

    fn take_blocks(&mut self, function: Id) -> Vec<Id> {
        std::mem::take(&mut self.functions.entry(function).or_default().blocks)
    }

    fn set_blocks(&mut self, function: Id, blocks: Vec<Id>) {
        blocks.iter().zip(0..).for_each(|(&block, place)| self.place_block(block, function, place));
        self.functions.entry(function).or_default().blocks = blocks;
    }

    fn create_block(&mut self) -> Id {
        self.insts.push(Inst { op: Op::Label, start: self.blocks.len() as u32, ..Inst::default() });
        self.blocks.push(Block::default());
        self.push_to_pool(Operand::Literal(0));
        Id::from_index(self.insts.len() - 1)
    }

    fn append_block(&mut self, function: Id, block: Id) {
        let blocks = &mut self.functions.entry(function).or_default().blocks;
        let place = blocks.len() as u32;
        blocks.push(block);
        self.place_block(block, function, place);
    }

    fn take_merge_inst(&mut self, block: Id) -> Option<Id> {
        self.merge_inst(block)?;
        let position = self.body_end(block);
        Some(self.list_mut(block).remove(position))
    }

    fn retarget(&mut self, block: Id, old: Id, new: Id) {
        self.map_args(self.terminator(block), |_, target| if target == old { new } else { target });
    }

    fn rename_predecessor(&mut self, block: Id, old: Id, new: Id) {
        for position in 0..self.phis(block).len() {
            self.map_args(self.insts(block)[position], |_, arg| if arg == old { new } else { arg });
        }
    }

    fn split_block(&mut self, block: Id, position: usize) -> Id {
        let position = self.keep_definition_before(block, position);
        let (tail, moved) = (self.create_block(), self.list_mut(block).split_off(position));
        let branch = self.create(Op::Branch, Id::NONE, &[tail], &[]);
        self.set_loc(branch, self.loc(moved[0]));
        self.append(block, branch);
        self.set_insts(tail, moved);
        self.inst_mut(tail).parent = self.parent(block);
        for target in self.targets(tail).collect::<smallvec::SmallVec<[Id; 4]>>() {
            self.rename_predecessor(target, block, tail);
        }
        tail
    }
}
