//! Warnings: rules that span a module, that spirv-val does not check, and that shipped shaders may break.
//!
//! They assume a module without errors. Each first asks the tables whether it can apply, so that most
//! modules pay for no further pass.

mod built_ins;
mod feedback;
pub mod indexing;
mod interface;
mod memory;
mod mesh;
mod view_index;

use crate::facts::Facts;
use crate::fault::Check;
use crate::stages::MESH;

pub fn module(facts: &Facts<'_>) {
    if !facts.vulkan {
        return;
    }
    built_ins::check(facts);
    interface::check(facts);
    feedback::check(facts);
    indexing::check(facts);
    memory::check(facts);
    if facts.all_stages & MESH != 0 {
        mesh::check(facts);
        view_index::check(facts);
    }
}

impl Facts<'_> {
    /// Runs a check whose fault is a warning at the instruction with this index, if warnings are wanted.
    #[inline]
    pub fn advise(&self, index: impl Into<Option<usize>>, check: impl FnOnce() -> Check) {
        if self.advises {
            self.warnings.note(index, check());
        }
    }
}
