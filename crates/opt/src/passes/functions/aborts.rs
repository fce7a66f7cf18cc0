//! A continue construct must reach its back edge, so code that ends the invocation cannot be inlined there.

use crate::editor::Session;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{FunctionControl, Op};
use spirel_ir::{CallGraph, Context, Flow, Id, Loc};

/// Which instructions that end a block without returning to treat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aborts {
    /// Those that would keep a function from being inlined.
    InTheWay,
    /// Every one that ends the invocation.
    All,
}

/// In the functions that a continue construct leads to, calls a function that only aborts instead.
/// Returns the functions that must stay calls.
pub(crate) fn wrap_aborts(s: &mut Session, graph: &CallGraph, which: Aborts) -> FxHashSet<Id> {
    let all = which == Aborts::All;
    let aborts = |ctx: &Context, function: Id| {
        ctx.blocks(function).iter().any(|&block| ctx.op(ctx.terminator(block)).is_abort())
    };
    let mut kept = FxHashSet::default();
    if !s.facts.structured
        || !graph.bottom_up().iter().any(|&function| !graph.calls_of(function).is_empty() && aborts(s.ctx, function))
    {
        return kept;
    }
    let mut in_continue = FxHashSet::default();
    let mut wrappers: FxHashMap<Op, Id> = FxHashMap::default();
    for &function in graph.bottom_up().iter().rev() {
        let ctx = &*s.ctx;
        if in_continue.contains(&function) {
            in_continue.extend(graph.callees(function));
        } else if !graph.callees(function).is_empty() {
            let flow = Flow::new(ctx, function);
            let blocks = flow
                .cfg
                .numbers()
                .filter(|&block| flow.constructs.in_continue(block) || flow.cfg.continue_target(block) == Some(block));
            let calls = blocks
                .flat_map(|block| ctx.insts(flow.cfg.label(block)))
                .filter(|&&inst| ctx.op(inst) == Op::FunctionCall);
            in_continue.extend(calls.map(|&call| ctx.callee(call)));
            continue;
        } else {
            continue;
        }
        let mut returning = Vec::new();
        for block in ctx.blocks(function).to_vec() {
            let ctx = &mut *s.ctx;
            let (last, op) = (ctx.terminator(block), ctx.op(ctx.terminator(block)));
            let is_wrapper = !all && ctx.blocks(function).len() == 1 && ctx.insts(block).len() == 1;
            if !op.is_abort() || (all && op == Op::Unreachable) {
                continue;
            } else if is_wrapper || ctx.arg_count(last) > 0 {
                kept.insert(function);
                continue;
            } else if op != Op::Unreachable {
                let wrapper = *wrappers.entry(op).or_insert_with(|| add_wrapper(ctx, op));
                ctx.build_at(block, ctx.body_end(block), |b| b.add(Op::FunctionCall, b.ty(wrapper), &[wrapper], &[]));
            }
            returning.push(block);
        }
        if !returning.is_empty() {
            s.edit(function, |e| returning.into_iter().for_each(|block| e.end_in_return(block)));
        }
    }
    kept
}

fn add_wrapper(ctx: &mut Context, op: Op) -> Id {
    let void = ctx.type_void();
    let ty = ctx.type_function(void, &[]);
    let function = ctx.add_function(ty, FunctionControl::None);
    let block = ctx.add_block(function);
    ctx.builder(block, Loc::NONE).add(op, Id::NONE, &[], &[]);
    function
}
