//! `-Os`.

use super::function::Goal;
use super::{Stage, inline_for, optimize_all, optimize_functions, remove_all_dead_globals, stage, unify_constants};
use crate::analysis::size::Size;
use crate::editor::Session;
use crate::passes::functions::identical::merge_identical_functions;
use crate::passes::functions::inline::ALWAYS;
use crate::passes::functions::params::shrink_signatures;
use crate::passes::loops::unroll::has_short_marked_loop;
use crate::passes::members::{Structs, remove_dead_members};
use crate::passes::variables::private::private_to_local;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{CallGraph, Context, Effects, Id};
use std::hash::{Hash, Hasher};

pub(crate) const SIZE: &[Stage] =
    &[stage("shrink-functions", shrink_functions), stage("remove-dead-globals", shrink_globals)];

/// Dead constants can be all that uses a member, and dead members all that uses a type.
fn shrink_globals(s: &mut Session) {
    remove_all_dead_globals(s);
    if s.run("remove-dead-members", |s| remove_dead_members(s, Structs::Expressible)) {
        remove_all_dead_globals(s);
    }
}

/// Calls and loops usually make the smaller module, but inlining and unrolling everything sometimes
/// lets much of it fold away. Where that would not start out far larger, or would decide branches, this
/// tries it too.
fn shrink_functions(s: &mut Session) {
    const MOST_GROWTH: usize = 16;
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
    let is_near = inlined < written + written / 2 + 768;
    let inlines =
        inlined > written && (is_near || (inlined < MOST_GROWTH * written && arguments_decide_branches(s.ctx, &graph)));
    let unrolls = graph.bottom_up().iter().any(|&function| has_short_marked_loop(s.ctx, &s.facts, function));
    if inlines || unrolls {
        s.finish_functions();
        let compact = s.ctx.clone();
        if inlines {
            inline_for(s, ALWAYS, None);
            s.run("private-to-local", private_to_local);
        }
        optimize_all(s, Goal::Speed);
        if code_words(&compact) <= code_words(s.ctx) {
            *s.ctx = compact;
            s.shared = Default::default();
        }
    }
}

/// Whether some branch depends only on parameters for which every call has a constant.
fn arguments_decide_branches(ctx: &Context, graph: &CallGraph) -> bool {
    let mut known = FxHashSet::default();
    let is_known = |known: &FxHashSet<Id>, value: Id| ctx.is_constant(value) || known.contains(&value);
    for &function in graph.bottom_up().iter().rev().filter(|&&function| !graph.is_external(function)) {
        for (index, &param) in ctx.params(function).iter().enumerate() {
            if graph.calls_of(function).iter().all(|&call| is_known(&known, ctx.arg(call, 1 + index))) {
                known.insert(param);
            }
        }
        for inst in ctx.function_insts(function) {
            match ctx.op(inst) {
                _ if known.is_empty() => break,
                Op::BranchConditional | Op::Switch if known.contains(&ctx.arg(inst, 0)) => return true,
                _ if ctx.effects(inst) == Effects::PURE && ctx.args(inst).all(|arg| is_known(&known, arg)) => {
                    _ = known.insert(inst)
                }
                _ => {}
            }
        }
    }
    false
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
    inline_for(s, &is_worth_inlining, Some(Goal::Size));
    s.run("private-to-local", private_to_local);
    s.run("shrink-signatures", shrink_signatures);
    optimize_all(s, Goal::Size);
    for _ in 0..MOST_ROUNDS {
        let before: FxHashMap<Id, u64> =
            s.definitions().into_iter().map(|function| (function, fingerprint(s.ctx, function))).collect();
        if before.len() == 1 {
            return;
        }
        s.run("shrink-signatures", shrink_signatures);
        let merged = s.run("merge-identical-functions", merge_identical_functions);
        inline_for(s, &is_worth_inlining, None);
        s.run("private-to-local", private_to_local);
        let mut changed = s.definitions();
        changed.retain(|&function| before.get(&function) != Some(&fingerprint(s.ctx, function)));
        if changed.is_empty() && !merged {
            return;
        }
        optimize_functions(s, &changed, Goal::Size);
    }
}

/// Whether a function copies images, samplers or pointers around in a way that drivers do not take.
fn needs_inlining(ctx: &Context, function: Id) -> bool {
    ctx.params(function).iter().chain([&function]).map(|&value| ctx.ty(value)).any(|ty| match ctx.pointee(ty).some() {
        Some(pointee) => {
            ctx.storage_class(ty) != StorageClass::UniformConstant
                && (ctx.contents(pointee).handle || ctx.is_pointer_type(pointee))
        }
        None => ctx.contents(ty).handle,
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
    6 + 3 * ctx.params(function).len() + Size::of_function(ctx, function).words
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
