//! Flags for loops.

use super::{Argument, Flag, engine, fallible, parse_or, pass};
use crate::Properties;
use crate::editor::{Editor, Session};
use crate::error::Outcome;
use crate::passes::loops::unroll::{Unrolling, unroll, unroll_partly};
use crate::passes::loops::{
    fission::split_loops, fusion::fuse, invariant::hoist_invariants, peel::peel, unswitch::unswitch,
};
use std::num::NonZeroUsize;

fn count(argument: &str) -> Result<usize, String> {
    parse_or(argument, NonZeroUsize::MIN).map(NonZeroUsize::get)
}

fn drive_with_count(s: &mut Session, argument: &str, engine: fn(&mut Editor, usize) -> bool) -> Outcome {
    count(argument).map(|count| s.drive(|e| engine(e, count)))
}

pub(super) const FLAGS: &[Flag] = &[
    fallible(
        "--loop-fission",
        Argument::Required("N"),
        "Split innermost loops that need more than N registers.",
        |s, argument| drive_with_count(s, argument, split_loops),
    ),
    fallible(
        "--loop-fusion",
        Argument::Required("N"),
        "Join adjacent loops that count alike, if the result needs at most N registers.",
        |s, argument| drive_with_count(s, argument, fuse),
    ),
    pass("--loop-invariant-code-motion", "Compute before a loop what is the same in all its iterations.", |s| {
        s.edit_each(hoist_invariants);
    }),
    pass(
        "--loop-peeling",
        "Split off the first or last iterations of a loop where that decides a branch in it.",
        |s| {
            let threshold = s.peeling_threshold;
            s.drive(|e| peel(e, threshold));
        },
    ),
    fallible(
        "--loop-peeling-threshold",
        Argument::Required("N"),
        "Let --loop-peeling split off iterations of at most N instructions in all (default 1000).",
        |s, argument| count(argument).map(|most| s.peeling_threshold = most),
    )
    .with(Properties { is_setting: true, ..Properties::PLAIN }),
    engine("--loop-unroll", "Unroll the loops marked Unroll that have a known largest count.", |e| {
        unroll(e, Unrolling { marked: true, most_unfolding: crate::LARGEST_UNROLLED, single: false, illegal: false })
    }),
    fallible(
        "--loop-unroll-partial",
        Argument::Required("N"),
        "Make the loops marked Unroll do N iterations at a time.",
        |s, argument| drive_with_count(s, argument, unroll_partly),
    ),
    engine(
        "--loop-unswitch",
        "Move branches on uniform values out of loops, with a copy of the loop for each way.",
        unswitch,
    ),
];
