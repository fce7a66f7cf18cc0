//! Flags for loops.

use super::code::repeat;
use super::{Argument, Flag, Outcome, fallible, parse_or, pass};
use crate::flow::{prune, remove_unreachable};
use crate::loops::unroll::{Unrolling, unroll, unroll_partly};
use crate::loops::{fission::split_loops, fusion::fuse, invariant::hoist_invariants, peel::peel, unswitch::unswitch};
use crate::session::{Flow, Session};
use spirel_ir::Users;
use std::num::NonZeroUsize;

/// Runs a loop pass until it is done, and clears away the blocks that it cuts off.
fn until_done(s: &mut Session, pass: impl Fn(&mut Session, &Flow) -> bool) {
    repeat(s, |s, flow| {
        let changed = flow.apply(s, &pass);
        if changed {
            remove_unreachable(s, flow);
        }
        changed
    });
}

/// The same for a pass that needs users, which are listed once for each round over the module.
fn until_done_with_users(s: &mut Session, pass: impl Fn(&mut Session, &mut Flow, &Users) -> bool) {
    for _ in 0..super::code::MOST_ROUNDS {
        let (users, mut changed) = (Users::new(s.ctx), false);
        s.each_function(|s, function| changed |= pass(s, &mut Flow::new(s.ctx, function), &users));
        if !changed {
            break;
        }
    }
}

fn with_count(argument: &str, run: impl FnOnce(usize)) -> Outcome {
    parse_or(argument, NonZeroUsize::MIN).map(|count| run(count.get()))
}

pub(super) const FLAGS: &[Flag] = &[
    fallible(
        "--loop-fission",
        Argument::Required("N"),
        "Split innermost loops that need more than N registers.",
        |s, argument| with_count(argument, |most| until_done(s, |s, flow| split_loops(s, flow, most))),
    ),
    fallible(
        "--loop-fusion",
        Argument::Required("N"),
        "Join adjacent loops that count alike, if the result needs at most N registers.",
        |s, argument| {
            with_count(argument, |most| until_done_with_users(s, |s, flow, users| fuse(s, flow, users, most)))
        },
    ),
    pass("--loop-invariant-code-motion", "Compute before a loop what is the same in all its iterations.", |s| {
        s.each_function(|s, function| hoist_invariants(s, &Flow::new(s.ctx, function)));
    }),
    pass(
        "--loop-peeling",
        "Split off the first or last iterations of a loop where that decides a branch in it.",
        |s| {
            until_done(s, |s, flow| peel(s, flow, s.peeling_threshold));
        },
    ),
    fallible(
        "--loop-peeling-threshold",
        Argument::Required("N"),
        "Let --loop-peeling split off iterations of at most N instructions in all (default 1000).",
        |s, argument| with_count(argument, |most| s.peeling_threshold = most),
    ),
    pass("--loop-unroll", "Unroll the loops marked Unroll that run a known number of times.", |s| {
        until_done(s, |s, flow| unroll(s, flow, Unrolling { marked: true, judges: false }));
    }),
    fallible(
        "--loop-unroll-partial",
        Argument::Required("N"),
        "Make the loops marked Unroll do N iterations at a time.",
        |s, argument| with_count(argument, |factor| until_done(s, |s, flow| unroll_partly(s, flow, factor))),
    ),
    pass(
        "--loop-unswitch",
        "Move branches on uniform values out of loops, with a copy of the loop for each way.",
        |s| {
            until_done_with_users(s, |s, flow, users| {
                let changed = flow.apply(s, |s, flow| unswitch(s, flow, users));
                if changed {
                    prune(s, flow);
                }
                changed
            });
        },
    ),
];
