//! `-Os`.

use crate::flags::{Flag, stage};
use crate::loops::has_control;
use crate::passes::identical::merge_identical_functions;
use crate::passes::members::remove_dead_members;
use crate::passes::params::shrink_signatures;
use crate::passes::private::private_to_local;
use crate::passes::repair::holds_handle;
use crate::pipeline::{Effort, finish, inline_and_clean, optimize_function, optimize_functions, unify_constants};
use crate::session::Session;
use spirel_grammar::{LoopControl, Op, StorageClass};
use spirel_ir::{Context, Id};

pub(crate) const SIZE: &[Flag] = &[
    stage("shrink-functions", shrink_functions),
    stage("remove-dead-globals", |s| {
        // Dead constants can be all that uses a member, and dead members all that uses a type.
        finish(s);
        remove_dead_members(s);
        finish(s);
    }),
];

/// Calls and loops usually make the smaller module, but inlining and unrolling everything sometimes
/// lets most of it fold away. Where the two differ, this tries both.
fn shrink_functions(s: &mut Session) {
    unify_constants(s);
    let (original, size) = (s.ctx.clone(), s.ctx.id_count());
    keep_calls(s);
    let wants_unrolling =
        |function: Id| s.ctx.blocks(function).iter().any(|&block| has_control(s.ctx, block, LoopControl::Unroll));
    if !has_calls(s.ctx) && !s.ctx.functions().into_iter().any(wants_unrolling) {
        return;
    }
    let compact = std::mem::replace(s.ctx, original);
    // What grows further than this does not shrink back.
    let growth_left = std::mem::replace(&mut s.growth_left, 2 * size);
    inline_and_clean(s, &|_, _, _| true, true);
    private_to_local(s);
    optimize_functions(s, true);
    let legal = !s.ctx.functions().into_iter().any(|function| needs_inlining(s.ctx, function));
    if !legal || code_words(&compact) <= code_words(s.ctx) {
        *s.ctx = compact;
    }
    s.growth_left = growth_left;
}

fn has_calls(ctx: &Context) -> bool {
    ctx.functions()
        .into_iter()
        .any(|function| ctx.function_insts(function).any(|inst| ctx.op(inst) == Op::FunctionCall))
}

fn keep_calls(s: &mut Session) {
    // Each round can leave functions with fewer calls or fewer parameters than the one before saw.
    const MOST_ROUNDS: usize = 3;
    inline_and_clean(s, &is_worth_inlining, false);
    for _ in 0..MOST_ROUNDS {
        private_to_local(s);
        optimize_functions(s, false);
        if !has_calls(s.ctx) {
            return;
        }
        let size = s.ctx.id_count();
        if shrink_signatures(s) {
            s.each_function(|s, function| optimize_function(s, function, Effort::BeforeCopying, false));
            shrink_signatures(s);
        }
        let merged = merge_identical_functions(s);
        crate::pipeline::inline_as_is(s, &is_worth_inlining);
        if !merged && s.ctx.id_count() == size {
            return;
        }
    }
    optimize_functions(s, false);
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
