//! `-O`, as stages over the engines.

use crate::convert::fixups::{fix_ext_inst_opcodes, fix_interpolants};
use crate::flags::{Argument, Flag, fallible, stage};
use crate::flow::{prune, remove_unreachable, tidy};
use crate::interface::interlock::place_interlocks;
use crate::interface::listed::remove_foreign;
use crate::loops::unroll::{Unrolling, unroll};
use crate::passes::copies::propagate_copies;
use crate::passes::globals::{remove_dead_functions, remove_dead_globals};
use crate::passes::inline::{Inlining, inline};
use crate::passes::phis::split_phis;
use crate::passes::private::private_to_local;
use crate::passes::promote::{Promotion, promote};
use crate::passes::repair::legalize_handles;
use crate::passes::retype::retype_pointers;
use crate::passes::sweep::{Sweep, sweep};
use crate::resources::flatten::flatten_resource_arrays;
use crate::session::{Flow, Session};
use crate::simplify::{Jobs, may_keep_constant, propagate_optimistically, simplify};
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::{Context, Id};

/// The module is valid after each stage.
pub(crate) const PERFORMANCE: &[Flag] = &[
    stage("inline", inline_all),
    // Only after inlining do most Private variables have a single user.
    stage("private-to-local", private_to_local),
    stage("optimize-functions", |s| optimize_functions(s, true)),
    stage("remove-dead-globals", finish),
];

/// What makes the code legal is the same that makes it fast: once calls and copies are gone, each
/// resource is used where it is declared.
pub(crate) const LEGALIZATION: &[Flag] = &[
    stage("inline", inline_all),
    stage("private-to-local", private_to_local),
    stage("fix-storage-class", |s| s.each_function(|s, function| retype_pointers(s.ctx, function))),
    stage("optimize-functions", |s| {
        optimize_functions(s, true);
        // Only now is each interpolated value a load of its input.
        if fix_interpolants(s) {
            optimize_functions(s, false);
        }
    }),
    // This needs each resource to be used where it is declared.
    fallible("legalize-multidim-array", Argument::None, "", flatten_resource_arrays),
    stage("invocation-interlock-placement", place_interlocks),
    stage("remove-unused-interface-variables", remove_foreign),
    stage("remove-dead-globals", finish),
    stage("fix-opextinst-opcodes", fix_ext_inst_opcodes),
];

/// Value numbering compares constants by id, so equal ones must be one before anything is cleaned.
pub(crate) fn unify_constants(s: &mut Session) {
    s.ctx.unify_globals(|ctx, id| !ctx.op(id).is_type());
}

fn inline_all(s: &mut Session) {
    unify_constants(s);
    inline_and_clean(s, &|_, _, _| true, true);
}

type Wanted<'a> = &'a dyn Fn(&Context, Id, usize) -> bool;

pub(crate) fn inline_and_clean(s: &mut Session, wanted: Wanted, unrolls: bool) {
    inline_with(s, wanted, &|s, function| optimize_function(s, function, Effort::BeforeCopying, unrolls));
}

pub(crate) fn inline_as_is(s: &mut Session, wanted: Wanted) {
    inline_with(s, wanted, &|_, _| {});
}

fn inline_with(s: &mut Session, wanted: Wanted, clean: &dyn Fn(&mut Session, Id)) {
    inline(s, Inlining { wanted, clean, is_pipeline: true });
    remove_dead_functions(s);
    s.each_function(|s, function| {
        // A continue construct may have got a callee's unreachable blocks, which must not end there.
        if s.ctx.blocks(function).iter().any(|&block| s.ctx.op(s.ctx.terminator(block)) == Op::Unreachable) {
            remove_unreachable(s, &mut Flow::new(s.ctx, function));
        }
        legalize_handles(s, function);
    });
}

pub(crate) fn optimize_functions(s: &mut Session, unrolls: bool) {
    optimize_chosen(s, &s.definitions(), unrolls);
}

pub(crate) fn optimize_chosen(s: &mut Session, functions: &[Id], unrolls: bool) {
    let entries: FxHashSet<Id> = s.ctx.entry_functions().collect();
    // Unreachable functions are gone by now.
    let has_calls = s.ctx.functions().iter().any(|function| !entries.contains(function));
    for &function in functions {
        optimize_function(s, function, Effort::Final { is_alone: !has_calls && entries.contains(&function) }, unrolls);
        legalize_handles(s, function);
    }
    if has_calls {
        remove_dead_functions(s);
    }
}

pub(crate) fn finish(s: &mut Session) {
    remove_dead_globals(s, &|_, _| true);
    s.ctx.pack_ids = true;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    /// The copies are optimized again, so this only has to make them small.
    BeforeCopying,
    Final {
        is_alone: bool,
    },
}

/// Runs the engines on one function, and again for as long as one opens work for another.
fn optimize_function(s: &mut Session, function: Id, effort: Effort, unrolls: bool) {
    // Each level of nested unrolled loops takes a round.
    const MOST_ROUNDS: usize = 24;
    let sweeping = Sweep { is_alone: effort == Effort::Final { is_alone: true }, ..Sweep::ALL };
    let mut flow = Flow::new(s.ctx, function);
    remove_unreachable(s, &mut flow);
    promote(s, &flow, Promotion::ALL);
    if effort != Effort::BeforeCopying && may_keep_constant(s.ctx, &flow) {
        propagate_optimistically(s, &flow);
    }
    let mut memory_changed = true;
    for _ in 0..MOST_ROUNDS {
        let outcome = simplify(s, &flow, Jobs::ALL);
        if outcome.decided_branch {
            prune(s, &mut flow);
        }
        // Indices may have become constant.
        let promoted = (memory_changed || outcome.decided_branch)
            && (propagate_copies(s, &flow) | promote(s, &flow, Promotion::ALL));
        flow.apply(s, |s, flow| sweep(s, flow, sweeping));
        let split = split_phis(s, &flow);
        let reshaped = tidy(s, &mut flow);
        let unrolled = flow.apply(s, |s, flow| unroll(s, flow, Unrolling { marked: unrolls, judges: true }));
        if unrolled {
            remove_unreachable(s, &mut flow);
        }
        memory_changed = unrolled || promoted || outcome.unfinished;
        let worth_polishing = effort != Effort::BeforeCopying && (reshaped || outcome.unfinished);
        if !(unrolled || promoted || split || worth_polishing) {
            break;
        }
    }
}
