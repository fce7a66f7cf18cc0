//! Keeps one of each declaration that the inputs repeat.

use crate::Job;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Id, Section};

impl Job<'_> {
    pub(crate) fn merge_declarations(&mut self) {
        use Section::*;
        self.ctx.merge_sections(&[Capabilities, Extensions, Imports, MemoryModel, Sources, Processes]);
        self.ctx.merge_globals(is_mergeable);
    }
}

/// Types, constants and built-in inputs.
fn is_mergeable(ctx: &Context, id: Id) -> bool {
    match ctx.op(id) {
        // Without a SpecId, nothing says that two will get the same value.
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => ctx.has_decoration(id, Decoration::SpecId),
        Op::Variable => {
            StorageClass(ctx.literal(id, 0)) == StorageClass::Input && ctx.has_decoration(id, Decoration::BuiltIn)
        }
        op => op.is_type() || op.is_constant() || op == Op::Undef,
    }
}
