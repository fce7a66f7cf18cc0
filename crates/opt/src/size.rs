//! `-Os`.

use crate::flags::{Flag, stage};
use crate::loops::unroll::has_short_marked_loop;
use crate::passes::identical::merge_identical_functions;
use crate::passes::members::remove_dead_members;
use crate::passes::params::shrink_signatures;
use crate::passes::private::private_to_local;
use crate::passes::repair::holds_handle;
use crate::pipeline::{finish, inline_and_clean, inline_as_is, optimize_chosen, optimize_functions, unify_constants};
use crate::session::Session;
use rustc_hash::{FxHashMap, FxHasher};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{CallGraph, Context, Id};
use std::hash::{Hash, Hasher};

pub(crate) const SIZE: &[Flag] = &[
    stage("shrink-functions", shrink_functions),
    stage("remove-dead-globals", |s| {
        // Dead constants can be all that uses a member, and dead members all that uses a type.
        finish(s);
        if remove_dead_members(s) {
            finish(s);
        }
    }),
];

/// Calls and loops usually make the smaller module, but inlining and unrolling everything sometimes
/// lets much of it fold away. Where that would not start out far larger, this tries it too.
fn shrink_functions(s: &mut Session) {
    unify_constants(s);
    keep_calls(s);
    let graph = CallGraph::new(s.ctx);
    let (mut written, mut expanded): (usize, FxHashMap<Id, usize>) = Default::default();
    for &function in graph.bottom_up() {
        let own = function_words(s.ctx, function);
        let callees = graph.callees(function).iter().filter_map(|callee| expanded.get(callee));
        expanded.insert(function, callees.fold(own, |total, &callee| total.saturating_add(callee)));
        written += own;
    }
    let roots = graph.bottom_up().iter().filter(|&&function| graph.is_external(function));
    let inlined = roots.fold(0usize, |total, root| total.saturating_add(expanded[root]));
    let inlines = inlined > written && inlined < written + written / 2 + 768;
    let unrolls = graph.bottom_up().iter().any(|&function| has_short_marked_loop(s.ctx, function));
    if inlines || unrolls {
        let compact = s.ctx.clone();
        if inlines {
            inline_as_is(s, &|_, _, _| true);
            private_to_local(s);
        }
        optimize_functions(s, true);
        if code_words(&compact) <= code_words(s.ctx) {
            *s.ctx = compact;
        }
    }
}

/// Changes whenever a pass adds or removes one of a function's parameters or instructions.
fn fingerprint(ctx: &Context, function: Id) -> u64 {
    let mut hasher = FxHasher::default();
    ctx.params(function).iter().copied().chain(ctx.function_insts(function)).for_each(|inst| inst.hash(&mut hasher));
    hasher.finish()
}

fn keep_calls(s: &mut Session) {
    // Each round can leave functions with fewer calls or fewer parameters than the one before saw.
    const MOST_ROUNDS: usize = 3;
    inline_and_clean(s, &is_worth_inlining, false);
    private_to_local(s);
    shrink_signatures(s);
    optimize_functions(s, false);
    for _ in 0..MOST_ROUNDS {
        let before: FxHashMap<Id, u64> =
            s.definitions().into_iter().map(|function| (function, fingerprint(s.ctx, function))).collect();
        if before.len() == 1 {
            return;
        }
        shrink_signatures(s);
        let merged = merge_identical_functions(s);
        inline_as_is(s, &is_worth_inlining);
        private_to_local(s);
        let mut changed = s.definitions();
        changed.retain(|&function| before.get(&function) != Some(&fingerprint(s.ctx, function)));
        if changed.is_empty() && !merged {
            return;
        }
        optimize_chosen(s, &changed, false);
    }
}

/// Whether a function copies images, samplers or pointers around in a way that drivers do not take.
fn needs_inlining(ctx: &Context, function: Id) -> bool {
    ctx.params(function).iter().chain([&function]).map(|&value| ctx.ty(value)).any(|ty| match ctx.pointee(ty).some() {
        Some(pointee) => {
            ctx.storage_class(ty) != StorageClass::UniformConstant
                && (holds_handle(ctx, pointee) || ctx.is_pointer_type(pointee))
        }
        None => holds_handle(ctx, ty),
    })
}

fn is_worth_inlining(ctx: &Context, function: Id, calls: usize) -> bool {
    let params = ctx.params(function).len();
    // The words of a call, and those of the function's first label, its return and its own instructions.
    let (call, frame) = (4 + params, 10 + 3 * params);
    let body = || function_words(ctx, function).saturating_sub(frame);
    calls == 1 || needs_inlining(ctx, function) || body() * calls <= body() + frame + call * calls
}

fn function_words(ctx: &Context, function: Id) -> usize {
    let words = |inst: Id| 1 + 2 * usize::from(ctx.ty(inst).is_some()) + ctx.arg_count(inst);
    let code: usize = ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)).map(words).sum();
    6 + 3 * ctx.params(function).len() + 2 * ctx.blocks(function).len() + code
}

/// The words of the functions, and of the globals and decorations that they use.
fn code_words(ctx: &Context) -> usize {
    let mut seen = vec![false; ctx.id_count()];
    let mut pending: Vec<Id> = ctx.functions();
    pending.extend(
        ctx.functions()
            .into_iter()
            .flat_map(|function| ctx.function_insts(function))
            .filter(|&inst| !ctx.is_debug(inst)),
    );
    let mut total = ctx.functions().into_iter().map(|function| function_words(ctx, function)).sum();
    while let Some(inst) = pending.pop() {
        total += 3 * ctx.decorations(inst).count();
        for used in ctx
            .args(inst)
            .chain([ctx.ty(inst)])
            .filter(|&used| ctx.parent(used).is_none() && ctx.op(used) != Op::Function)
        {
            if !std::mem::replace(&mut seen[used.index()], true) {
                total += 3 + ctx.arg_count(used);
                pending.push(used);
            }
        }
    }
    total
}
