//! An atomic on an image takes a pointer to the image, which keeps a local copy of that in memory. So for a
//! while it takes the image itself, which is then followed back to its binding like any other.

use super::handle_arrays::select_from_handle_arrays;
use crate::editor::{Editor, Promotion, promote};
use crate::passes::simplify::{Jobs, simplify};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Id};

fn is_on_local(ctx: &Context, inst: Id) -> bool {
    ctx.op(inst) == Op::ImageTexelPointer && ctx.class_of(ctx.arg(inst, 0)) == StorageClass::Function
}

/// Returns whether none is left on a local image, and there were some.
pub(crate) fn trace_texel_pointers(e: &mut Editor) -> bool {
    let any_on_local = |e: &Editor| e.ctx.function_insts(e.function).any(|inst| is_on_local(e.ctx, inst));
    if !any_on_local(e) {
        return false;
    }
    e.ctx.rebuild_function(e.function, |b, inst| {
        if is_on_local(b, inst) {
            let image = b.load(b.arg(inst, 0));
            b.set_arg(inst, 0, image);
        }
    });
    while promote(e, Promotion::ALL) | select_from_handle_arrays(e) {
        simplify(e, Jobs::ALL);
        e.tidy();
    }
    e.finish();
    let mut locals = Vec::new();
    e.ctx.rebuild_function(e.function, |b, inst| {
        let Some(image) = (b.op(inst) == Op::ImageTexelPointer).then(|| b.arg(inst, 0)) else { return };
        if b.is_pointer_type(b.ty(image)) {
            return;
        }
        let pointer = if b.op(image) == Op::Load && b.class_of(b.pointer(image)) == StorageClass::UniformConstant {
            b.pointer(image)
        } else {
            let ty = b.ty(image);
            locals.push(b.create_local(ty));
            b.store(locals[locals.len() - 1], image);
            locals[locals.len() - 1]
        };
        b.set_arg(inst, 0, pointer);
    });
    e.ctx.add_locals(e.function, &locals);
    locals.is_empty()
}
