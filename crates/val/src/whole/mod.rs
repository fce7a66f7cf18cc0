//! Rules that span instructions. They assume that ids are defined and types well formed.

pub mod block_layout;
pub mod built_in_table;
pub mod built_ins;
mod decorations;
mod entry;
mod interface;
pub mod locations;
mod modes;
mod pointers;
mod resources;

use crate::facts::Facts;
use crate::fault::Check;

pub fn module(facts: &Facts<'_>) {
    decorations::check(facts);
    resources::check(facts);
    entry::check(facts);
    interface::check(facts);
    built_ins::check(facts);
    block_layout::check(facts);
    pointers::check(facts);
}

impl<'m> Facts<'m> {
    /// Runs a check whose fault, if any, is laid at the instruction with this index.
    #[inline]
    pub fn at(&self, index: usize, check: impl FnOnce() -> Check) {
        if let Err(fault) = check() {
            self.faults.add(self.module.inst(index), fault);
        }
    }

    /// The same at the definition of an id.
    #[inline]
    pub fn at_def(&self, id: u32, check: impl FnOnce() -> Check) {
        self.at(self.index_of(id).unwrap_or(0), check);
    }
}
