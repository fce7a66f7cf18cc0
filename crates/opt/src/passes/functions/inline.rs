//! Inlining.
//!
//! A function with one call is moved into its caller, from the top down, so each instruction of a
//! long chain is handled once. A function with several gets its own callees first, is cleaned once,
//! and is then copied.

use super::aborts::{Aborts, wrap_aborts};
use super::inliner::{Inliner, Plan, is_by_value};
use crate::analysis::memory::wholly_decorated;
use crate::analysis::nesting::too_deep_to_inline;
use crate::analysis::passage::Passage;
use crate::analysis::size::Size;
use crate::analysis::survey::illegal_offset;
use crate::editor::{Editor, Session};
use crate::passes::convert::interpolants::copied_interpolant;
use crate::passes::flow::{can_merge_returns, merge_returns};
use crate::passes::globals::{keep_functions, remove_dead_functions};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Capability, Decoration, FunctionControl, Op, StorageClass};
use spirel_ir::{CallGraph, Changes, Context, Decorated, Id};

/// The largest function that is copied, in instructions.
pub const LARGEST_COPIED: usize = 200_000;

/// Whether to inline a function, given how often it is called. It sees one with several calls after cleaning.
pub(crate) type Wanted<'a> = &'a dyn Fn(&Context, Id, usize) -> bool;

pub(crate) const ALWAYS: Wanted = &|_, _, _| true;

/// What to inline, and how.
#[derive(Clone, Copy)]
pub(crate) struct Inlining<'a> {
    pub wanted: Wanted<'a>,
    /// What to do to a function before it is copied.
    pub clean: &'a dyn Fn(&mut Editor),
    /// Whether unreachable functions may go, and variables are promoted afterwards.
    pub is_pipeline: bool,
}

/// Inlines within everything that an entry point or an export reaches. Functions that were moved are
/// removed; those that were copied stay.
pub(crate) fn inline(s: &mut Session, inlining: Inlining) {
    let graph = CallGraph::new(s.ctx);
    if inlining.is_pipeline {
        keep_functions(s.ctx, &graph);
    }
    let unreached = s.ctx.functions().into_iter().filter(|&function| !graph.contains(function));
    let stray_calls = unreached
        .flat_map(|function| s.ctx.function_insts(function))
        .filter(|&inst| s.ctx.op(inst) == Op::FunctionCall);
    let still_needed: FxHashSet<Id> = stray_calls.map(|call| s.ctx.callee(call)).collect();
    let mut kept_as_calls = too_deep_to_inline(s.ctx, &graph);
    kept_as_calls.extend(wrap_aborts(s, &graph, Aborts::InTheWay));
    kept_as_calls.extend(unresolvable_choices(s, &graph, &kept_as_calls));
    let mut plans: FxHashMap<Id, Plan> = FxHashMap::default();
    for &function in graph.bottom_up() {
        if s.ctx.blocks(function).is_empty() {
            continue;
        }
        let (calls, is_external) = (graph.calls_of(function).len(), graph.is_external(function));
        let plan = s.edit(function, |e| {
            let is_possible = calls > 0
                && !kept_as_calls.contains(&function)
                && may_inline(e.ctx, &graph, function)
                && e.can_copy(e.ctx.blocks(function))
                && can_merge_returns(e, function, |callee| plans.contains_key(&callee));
            if is_possible
                && calls == 1
                && !is_external
                && !still_needed.contains(&function)
                && (inlining.wanted)(e.ctx, function, 1)
            {
                return Some(Plan::Move);
            }
            if graph.callees(function).iter().any(|callee| plans.contains_key(callee)) {
                Inliner::new(e, &plans).marking_lifetimes(inlining.is_pipeline).run();
                // A continue construct may have got a callee's unreachable blocks, which must not end there.
                e.note_cut_edges();
                e.tidy();
            }
            is_possible.then(|| (inlining.clean)(e))?;
            let is_wanted = Size::of_function(e.ctx, function).insts <= LARGEST_COPIED
                && (inlining.wanted)(e.ctx, function, calls + usize::from(is_external));
            // The callees' values are its own by now.
            (is_wanted && can_merge_returns(e, function, |_| false)).then(|| merge_returns(e))?;
            e.tidy();
            Some(Plan::Copy { words: Size::of_function(e.ctx, function).words })
        });
        plans.extend(plan.map(|plan| (function, plan)));
    }
    // What was copied may now return a choice of handles, which no function that stays may do.
    let was_copied = |(&function, plan): (&Id, &Plan)| matches!(plan, Plan::Copy { .. }) && returns_handle(s, function);
    if !inlining.is_pipeline && plans.iter().any(was_copied) {
        remove_dead_functions(s);
    }
}

/// Takes `DontInline` from each function that may need its callers' values to become legal.
pub(crate) fn overrule_dont_inline(s: &mut Session) {
    let is_marked = |ctx: &Context, function: Id| ctx.literal(function, 0) & FunctionControl::DontInline.0 != 0;
    if !s.definitions().into_iter().any(|function| is_marked(s.ctx, function)) {
        return;
    }
    let (graph, ctx, mut needy) = (CallGraph::new(s.ctx), &*s.ctx, FxHashSet::default());
    let holds_resource = |pointer: Id, class: StorageClass| {
        ctx.pointee_of(pointer)
            .some()
            .is_some_and(|pointee| ctx.class_of(pointer) == class && Passage::of(ctx, &s.facts, pointee).is_opaque())
    };
    let needs_callers = |inst: Id| {
        illegal_offset(ctx, inst).or_else(|| copied_interpolant(ctx, inst)).is_some()
            || ctx.args(inst).any(|arg| holds_resource(arg, StorageClass::Private))
    };
    for &function in graph.bottom_up() {
        if graph.callees(function).iter().any(|callee| needy.contains(callee))
            || ctx.function_insts(function).any(needs_callers)
        {
            needy.insert(function);
        }
    }
    let is_illegal = |&value: &Id| {
        holds_resource(value, StorageClass::Function) || Passage::of(ctx, &s.facts, ctx.ty(value)) == Passage::Split
    };
    // A choice among handles would split the call, and with it the invocations that meet in the callee.
    let may_be_chosen = |argument: Id| {
        let source = if ctx.op(argument) == Op::Load { ctx.pointer(argument) } else { argument };
        ctx.contents(ctx.ty(argument)).handle
            && !(ctx.is_variable(ctx.near_root(source)) && ctx.class_of(source) == StorageClass::UniformConstant)
    };
    needy.extend(
        graph.bottom_up().iter().filter(|&&function| {
            graph.calls_of(function).iter().any(|&call| ctx.args(call).skip(1).any(may_be_chosen))
        }),
    );
    let mut overruled = s.definitions();
    overruled
        .retain(|function| needy.contains(function) || ctx.params(*function).iter().chain([function]).any(is_illegal));
    for function in overruled {
        s.ctx.set_literal(function, 0, s.ctx.literal(function, 0) & !FunctionControl::DontInline.0);
    }
}

fn returns_handle(s: &Session, function: Id) -> bool {
    Passage::of(s.ctx, &s.facts, s.ctx.ty(function)).is_opaque()
}

/// The functions that choose among handles, if some function that returns a handle stays a call. A choice
/// could then be among its results, or lead to one, and no call can be made again where a handle is used.
fn unresolvable_choices(s: &Session, graph: &CallGraph, kept_as_calls: &FxHashSet<Id>) -> Vec<Id> {
    let ctx = &*s.ctx;
    let functions = || graph.bottom_up().iter().copied().filter(|&function| returns_handle(s, function));
    let stays = |function: Id| {
        kept_as_calls.contains(&function)
            || graph.is_external(function)
            || ctx.blocks(function).is_empty()
            || !may_inline(ctx, graph, function)
    };
    let chooses = |&function: &Id| {
        ctx.blocks(function).iter().filter(|&&block| ctx.op(ctx.terminator(block)).is_return()).count() > 1
    };
    if functions().any(stays) { functions().filter(chooses).collect() } else { Vec::new() }
}

/// Inlines one call, by moving a copy of its callee.
pub(crate) fn inline_call(e: &mut Editor, call: Id) {
    let callee = e.ctx.callee(call);
    let copy = e.ctx.add_function(e.ctx.arg(callee, 1), FunctionControl::None);
    e.copies.clear();
    for (param, own) in e.ctx.params(callee).iter().copied().zip(e.ctx.params(copy).iter().copied()).collect::<Vec<_>>()
    {
        e.ctx.share_decorations(param, own);
        e.copies.set(param, own);
    }
    let originals = e.ctx.blocks(callee).to_vec();
    let blocks = e.copy_loose_blocks(&originals);
    e.give_blocks_to(copy, blocks);
    e.ctx.set_arg(call, 0, copy);
    Inliner::new(e, &FxHashMap::from_iter([(copy, Plan::Move)])).run();
}

/// Whether a function's body means the same in the place of each of its calls.
fn may_inline(ctx: &Context, graph: &CallGraph, function: Id) -> bool {
    let known_controls = FunctionControl::Inline | FunctionControl::Pure | FunctionControl::Const;
    let can_substitute = |(index, &param): (usize, &Id)| {
        let is_kept = |decorated: Decorated| match decorated.kind {
            _ if !decorated.treatment().blocks.has(Changes::SUBSTITUTE) => true,
            _ if is_by_value(decorated) => {
                ctx.pointee_of(param).is_some() && ctx.class_of(param) == StorageClass::Function
            }
            _ if ctx.decorations(param).any(is_by_value) => false,
            // It is not lost if each argument's memory has it too.
            kind @ (Decoration::Volatile | Decoration::Coherent) => graph.calls_of(function).iter().all(|&call| {
                let argument = ctx.arg(call, 1 + index);
                let is_loaded_handle = ctx.op(argument) == Op::Load && ctx.contents(ctx.ty(argument)).handle;
                wholly_decorated(
                    ctx,
                    ctx.near_root(if is_loaded_handle { ctx.pointer(argument) } else { argument }),
                    kind,
                )
            }),
            _ => false,
        };
        ctx.allows(param, Changes::SUBSTITUTE) || ctx.decorations(param).all(is_kept)
    };
    ctx.literal(function, 0) & !known_controls.0 == 0
        && ctx.allows(function, Changes::SUBSTITUTE)
        && ctx.params(function).iter().enumerate().all(can_substitute)
        && (ctx.always_allows(Changes::CLONE)
            || graph.calls_of(function).iter().all(|&call| ctx.allows(call, Changes::CLONE)))
        && !graph.is_recursive(function)
        && !is_behind_stub(ctx, graph, function)
}

/// Kernel compilers export a kernel and give it an entry point that only calls it. Inlining that call
/// would only store the kernel twice.
fn is_behind_stub(ctx: &Context, graph: &CallGraph, function: Id) -> bool {
    let is_stub = |&call: &Id| Size::of_function(ctx, ctx.function_of(call)).insts <= 3;
    ctx.is_exported(function) && ctx.has_capability(Capability::Kernel) && graph.calls_of(function).iter().all(is_stub)
}
