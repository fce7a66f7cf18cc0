//! Memory that holds the same for as long as the shader runs.

use crate::analysis::memory::{Space, space_of, wholly_decorated, written_spaces};
use crate::editor::Editor;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Effects, Id};

/// Answers for the pointers of one function, while no store is added to it.
#[derive(Default)]
pub(super) struct Fixed {
    buffers_are_unwritten: Option<bool>,
}

impl Fixed {
    /// Whether a load through a pointer gives the same anywhere.
    pub fn holds(&mut self, e: &mut Editor, pointer: Id) -> bool {
        match space_of(e.ctx, &e.facts, pointer) {
            Space::ReadOnly => true,
            Space::Buffer => {
                wholly_decorated(e.ctx, e.ctx.near_root(pointer), Decoration::NonWritable)
                    && *self.buffers_are_unwritten.get_or_insert_with(|| buffers_are_unwritten(e))
            }
            _ => false,
        }
    }
}

/// Whether nothing in the module can write to a buffer that is not `Restrict`.
fn buffers_are_unwritten(e: &mut Editor) -> bool {
    let ctx = &*e.ctx;
    let writes = |inst: Id| {
        let is_own = match ctx.op(inst) {
            Op::FunctionCall => !ctx.blocks(ctx.callee(inst)).is_empty(),
            op => op.is_terminator(),
        };
        let is_restricted = || {
            ctx.op(inst) == Op::Store && wholly_decorated(ctx, ctx.near_root(ctx.pointer(inst)), Decoration::Restrict)
        };
        ctx.effects(inst).has(Effects::WRITES)
            && !is_own
            && written_spaces(ctx, &e.facts, inst) & Space::Buffer.bits() != 0
            && !is_restricted()
    };
    let is_writer = |&function: &Id| !ctx.is_removed(function) && ctx.function_insts(function).any(writes);
    // No pass makes a buffer written, so the module is searched again only when its writer is gone.
    if e.shared.buffer_writer.is_none_or(|known| known.is_some() && !is_writer(&known)) {
        e.shared.buffer_writer = Some(ctx.functions().into_iter().find(is_writer).unwrap_or_default());
    }
    e.shared.buffer_writer == Some(Id::NONE)
}
