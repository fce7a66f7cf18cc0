//! Copies of a loop's iteration that follow each other.

use super::counting::{Exit, Trips};
use crate::editor::Editor;
use spirel_ir::{Id, Operand};

/// One iteration of a loop that is about to be copied.
pub(super) struct Iteration {
    pub blocks: Vec<Id>,
    pub header: Id,
    pub exit: Exit,
    /// The branch back to the header.
    pub back_edge: Id,
    /// The block whose merge instruction says that this is a loop, if there is one.
    pub marked: Option<Id>,
    /// The phis outside the loop, each with its entries from within.
    pub exit_phis: Vec<(Id, Vec<(Id, Id)>)>,
}

pub(super) struct Copies {
    pub first: Id,
    /// The block that is to branch to what comes next, and where it branches for now.
    pub last: Id,
    pub open_target: Id,
    /// What the header's phis would get after the last copy.
    pub values: Vec<Id>,
}

impl Iteration {
    /// Makes a copy for each trip. The header's phis have these `values` in the first.
    pub fn copy(&self, e: &mut Editor, trips: Trips, values: Vec<Id>) -> Copies {
        let (phis, latch) = (e.ctx.phis(self.header).to_vec(), e.ctx.parent(self.back_edge));
        let nexts: Vec<Id> = phis.iter().map(|&phi| e.ctx.incoming_from(phi, latch).unwrap_or_default()).collect();
        let mut copies = Copies { first: Id::NONE, last: Id::NONE, open_target: Id::NONE, values };
        let mut new_entries = vec![Vec::new(); self.exit_phis.len()];
        for _ in 0..trips.most {
            e.copies.clear();
            phis.iter().zip(&copies.values).for_each(|(&phi, &value)| e.copies.set(phi, value));
            e.copy_blocks(&self.blocks);
            let header = e.copy_of(self.header);
            self.marked.into_iter().for_each(|block| _ = e.take_merge(e.copy_of(block)));
            if trips.is_exact {
                e.end_in_branch(e.ctx.parent(e.copy_of(self.exit.branch)), e.copy_of(self.exit.onward));
            }
            for (entries, (_, own)) in new_entries.iter_mut().zip(&self.exit_phis) {
                entries
                    .extend(own.iter().flat_map(|&(value, from)| [value, from]).map(|id| Operand::Id(e.copy_of(id))));
            }
            if copies.last.is_some() {
                e.retarget(copies.last, copies.open_target, header);
            }
            let values = nexts.iter().map(|&next| e.copy_of(next)).collect();
            copies = Copies {
                first: copies.first.some().unwrap_or(header),
                last: e.copy_of(latch),
                open_target: header,
                values,
            };
        }
        self.exit_phis.iter().zip(new_entries).for_each(|((phi, _), entries)| e.ctx.extend_operands(*phi, entries));
        copies
    }
}
