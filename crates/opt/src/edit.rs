//! Single steps of the optimizer's engines, for tools that choose where to apply them.
//!
//! The fuzzer's logs name what these steps create by the order of creation, so that order is part of the log format.

use crate::Options;
use crate::editor::{self, Editor, Session};
use crate::passes::flow;
use crate::passes::functions::inline;
use spirel_ir::{Builder, Context, Id};

fn edit<T>(ctx: &mut Context, function: Id, step: impl FnOnce(&mut Editor) -> T) -> T {
    Session::new(ctx, &Options::default()).edit(function, step)
}

/// Replaces one call by a copy of its callee, which must have a body and stays as it is. A call in a
/// continue construct must not lead straight to code that ends the invocation.
pub fn inline_call(ctx: &mut Context, call: Id) {
    edit(ctx, ctx.function_of(call), |e| inline::inline_call(e, call));
}

/// Gives a function with a body one return, outside every construct.
pub fn merge_returns(ctx: &mut Context, function: Id) {
    edit(ctx, function, flow::merge_returns);
}

/// Adds the phis that new edges have made necessary. Along a path that skips a definition, its value is undefined.
pub fn restore_dominance(ctx: &mut Context, function: Id) {
    edit(ctx, function, |e| e.note_new_paths());
}

/// Removes the blocks of a function that are never reached, and the phi entries of edges that have gone.
pub fn remove_unreachable(ctx: &mut Context, function: Id) {
    edit(ctx, function, |e| e.note_cut_edges());
}

/// Joins each block of a function with the one that alone branches to it.
pub fn merge_blocks(ctx: &mut Context, function: Id) {
    edit(ctx, function, flow::merge_blocks);
}

/// Leads the branches from `sources` to `block` through a new block, which the caller adds to the function.
pub fn gather_edges(ctx: &mut Context, block: Id, sources: &[Id]) -> Id {
    editor::gather_edges(ctx, block, sources)
}

/// Adds a selection between two scalars or vectors by a scalar condition, as the module's version allows.
pub fn select(builder: &mut Builder, condition: Id, yes: Id, no: Id) -> Id {
    editor::select(builder, condition, yes, no)
}
