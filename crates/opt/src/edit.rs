//! Single steps of the optimizer's engines, for tools that choose where to apply them.

use crate::Options;
use crate::flow;
use crate::passes::{inline, repair};
use crate::session::{Flow, Session};
use spirel_ir::{Builder, Context, Id};

fn in_session<T>(ctx: &mut Context, step: impl FnOnce(&mut Session) -> T) -> T {
    step(&mut Session::new(ctx, &Options::default()))
}

/// Replaces one call by a copy of its callee, which must have a body and stays as it is. A call in a
/// continue construct must not lead straight to code that ends the invocation.
pub fn inline_call(ctx: &mut Context, call: Id) {
    in_session(ctx, |s| inline::inline_call(s, call));
}

/// Gives a function with a body one return, outside every construct.
pub fn merge_returns(ctx: &mut Context, function: Id) {
    in_session(ctx, |s| flow::merge_returns(s, function));
}

/// Adds the phis that new edges have made necessary. Along a path that skips a definition, its value is undefined.
pub fn restore_dominance(ctx: &mut Context, function: Id) {
    in_session(ctx, |s| repair::restore_dominance(s, function));
}

/// Removes the blocks of a function that are never reached, and the phi entries of edges that have gone.
pub fn remove_unreachable(ctx: &mut Context, function: Id) {
    let cfg = spirel_ir::Cfg::new(ctx, function);
    for block in cfg.numbers() {
        for phi in ctx.phis(cfg.label(block)).to_vec() {
            ctx.retain_incoming(phi, |ctx, _, from| ctx.targets(from).any(|target| target == cfg.label(block)));
        }
    }
    in_session(ctx, |s| flow::remove_unreachable(s, &mut Flow::new(s.ctx, function)));
}

/// Joins each block of a function with the one that alone branches to it.
pub fn merge_blocks(ctx: &mut Context, function: Id) {
    in_session(ctx, |s| flow::merge_blocks(s, &Flow::new(s.ctx, function)));
}

/// Leads the branches from `sources` to `block` through a new block, which the caller adds to the function.
pub fn gather_edges(ctx: &mut Context, block: Id, sources: &[Id]) -> Id {
    flow::gather_edges(ctx, block, sources)
}

/// Adds a selection between two scalars or vectors by a scalar condition, as the module's version allows.
pub fn select(builder: &mut Builder, condition: Id, yes: Id, no: Id) -> Id {
    flow::select(builder, condition, yes, no)
}
