//! Copying instructions into a context, the same one or another. Copies carry their decorations and
//! locations, and get new ids.

use crate::context::Inst;
use crate::decorations::Note;
use crate::function::{Block, Function};
use crate::{Context, Id, Loc, Location, Raw, RawFlow, Table};
use spirel_grammar::Op;

/// Where the instructions of another context went.
#[derive(Clone, Copy, Debug)]
pub struct Imported {
    offset: u32,
}

impl Imported {
    /// The copy of one of the other context's instructions.
    #[inline]
    pub fn id(self, original: Id) -> Id {
        if original.is_none() || original.0 == u32::MAX { original } else { Id(original.0 + self.offset) }
    }
}

impl Context {
    /// Copies an instruction with the same operands. The copy is not placed yet.
    #[inline]
    pub fn clone_inst(&mut self, original: Id) -> Id {
        let (span, start) = (self.span(original), self.pool.len() as u32);
        self.pool.extend_from_within(span.clone());
        self.is_id.extend_from_within(span);
        self.insts.push(Inst { start, parent: Id::NONE, alias: Id::NONE, ..*self.inst(original) });
        Id::from_index(self.insts.len() - 1)
    }

    /// Copies blocks, which the caller adds to a function. `map` gains the copy of every label and
    /// instruction, and all operands go through it. An instruction that `map` already has a value
    /// for is not copied.
    pub fn clone_blocks(&mut self, blocks: &[Id], map: &mut Table<Id>) -> Vec<Id> {
        let first = self.id_count();
        let copy_block = |&block: &Id| {
            let copy = self.create_block();
            map.set(block, copy);
            let mut insts = Vec::with_capacity(self.insts(block).len());
            for position in 0..self.insts(block).len() {
                let original = self.insts(block)[position];
                if map.get(original).is_none() && !self.is_removed(original) {
                    insts.push(self.clone_inst(original));
                    map.set(original, insts[insts.len() - 1]);
                }
            }
            self.set_insts(copy, insts);
            copy
        };
        let copies = blocks.iter().map(copy_block).collect();
        for copy in first..self.id_count() {
            self.map_args(Id::from_index(copy), |_, arg| map.get(arg).some().unwrap_or(arg));
        }
        copies
    }

    /// Copies all of another context, with its functions and blocks, and leaves it untouched. None
    /// of the copies is in a section yet, and none has a result id: the caller places what it wants.
    pub fn import(&mut self, other: &Context) -> Imported {
        let imported = Imported { offset: self.insts.len() as u32 - 1 };
        let shift = |index: u32, by: usize| if index == 0 { 0 } else { index + by as u32 - 1 };
        let ids = |list: &[Id]| list.iter().map(|&id| imported.id(id)).collect::<Vec<Id>>();
        let (notes, locations) = (self.notes.len(), self.locations.len());
        self.insts.extend(other.insts[1..].iter().map(|inst| Inst {
            ty: imported.id(inst.ty),
            start: inst.start + if inst.op == Op::Label { self.blocks.len() } else { self.pool.len() } as u32,
            parent: imported.id(inst.parent),
            loc: Loc(shift(inst.loc.0, locations)),
            notes: shift(inst.notes, notes),
            alias: imported.id(inst.alias),
            ..*inst
        }));
        let words = other.pool.iter().zip(&other.is_id);
        self.pool.extend(words.map(|(&word, &is_id)| if is_id { imported.id(word) } else { word }));
        self.is_id.extend_from_slice(&other.is_id);
        self.blocks.extend(other.blocks.iter().map(|block| Block { insts: ids(&block.insts), ..*block }));
        self.functions.extend(other.functions.iter().map(|(&id, function)| {
            (imported.id(id), Function { params: ids(&function.params), blocks: ids(&function.blocks) })
        }));
        let note = |note: &Note| Note { inst: imported.id(note.inst), next: shift(note.next, notes), ..*note };
        self.notes.extend(other.notes[1..].iter().map(note));
        self.locations.extend(other.locations[1..].iter().map(|at| Location::from(at.ids().map(|id| imported.id(id)))));
        self.summary = self.summary.and(other.summary);
        self.sets.extend(other.sets.iter().map(|&(id, set)| (imported.id(id), set)));
        imported
    }
}
