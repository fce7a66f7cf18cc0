//! How deep constructs nest. SPIR-V has a limit, which valid inputs can come close to.

use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{CallGraph, Context, Flow, Id};

/// How deep constructs may nest.
pub(crate) const DEEPEST: usize = 1023;
/// The levels that inlining may add to a function with constructs, to end it in one place.
const ADDED_LEVELS: usize = 3;

/// Whether this many more constructs can be put around any part of a function.
pub(crate) fn has_room_for(flow: &Flow, more: usize) -> bool {
    flow.constructs.depth() + more <= DEEPEST
}

/// The functions that must stay calls, so that constructs do not nest too deep once all others are inlined.
pub(crate) fn too_deep_to_inline(ctx: &Context, graph: &CallGraph) -> FxHashSet<Id> {
    let mut kept = FxHashSet::default();
    let (mut depths, mut sites) = (FxHashMap::<Id, usize>::default(), FxHashMap::<Id, usize>::default());
    // Counting constructs is cheaper than nesting them, and nearly always shows that there is room.
    let has_room = |&function: &Id| {
        let own = ctx.blocks(function).iter().filter(|&&block| ctx.merge_inst(block).is_some()).count();
        let below = graph.callees(function).iter().filter_map(|callee| depths.get(callee)).max();
        let depth = own + ADDED_LEVELS + below.unwrap_or(&0);
        depths.insert(function, depth);
        depth <= DEEPEST
    };
    if graph.bottom_up().len() < 2 || graph.bottom_up().iter().all(has_room) {
        return kept;
    }
    for &function in graph.bottom_up().iter().filter(|&&function| !ctx.blocks(function).is_empty()) {
        let Flow { cfg, constructs, .. } = Flow::new(ctx, function);
        let added = if cfg.numbers().any(|block| cfg.merge(block).is_some()) { ADDED_LEVELS } else { 0 };
        for block in cfg.numbers() {
            let calls = ctx.insts(cfg.label(block)).iter().filter(|&&inst| ctx.op(inst) == Op::FunctionCall);
            sites.extend(calls.map(|&call| (call, added + constructs.level(block))));
        }
        depths.insert(function, added + constructs.depth());
    }
    for function in graph.bottom_up() {
        let depth = depths.get(function).copied().unwrap_or(0);
        let within_caller = |call: &Id| sites.get(call).unwrap_or(&0) + depth;
        if graph.calls_of(*function).iter().any(|call| within_caller(call) > DEEPEST) {
            kept.insert(*function);
            continue;
        }
        for call in graph.calls_of(*function) {
            let caller = depths.entry(ctx.parent(ctx.parent(*call))).or_default();
            *caller = within_caller(call).max(*caller);
        }
    }
    kept
}
