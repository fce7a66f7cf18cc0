//! Splits a loop's range of iterations where a branch in it changes direction, so that each part
//! always goes one way.

use super::counted::SimpleLoop;
use super::{duplicate_before, each_loop, is_inside};
use crate::session::{Flow, Session, blocks_size};
use spirel_eval::Value;
use spirel_grammar::Op;
use spirel_ir::{Context, Id};
use std::cmp::Ordering::{Equal, Greater, Less};

/// The most trips that are followed to find where a branch changes.
const MOST_TRIPS: usize = 1 << 14;

/// Puts a copy of the loop before it that does the first `trips` iterations, as `s.copies` then tells.
pub(super) fn split_at(s: &mut Session, flow: &Flow, simple: SimpleLoop, trips: usize) -> bool {
    // A counter, its value after those trips, and the comparisons with that which say "go on" and "stop".
    let marks_the_end = |&phi: &Id| {
        let mut values = Vec::new();
        let record = |now: &[Value]| values.push(now[0].shape.scalar.to_i64(now[0].lanes[0]));
        (s.ctx.op(s.ctx.ty(phi)) == Op::TypeInt).then(|| simple.run(s.ctx, &[phi], trips, record));
        let (&end, before) = values.split_last().filter(|_| values.len() == trips + 1)?;
        let tests = match [Less, Equal, Greater].map(|order| before.iter().any(|value| value.cmp(&end) == order)) {
            [_, true, _] => return None,
            [_, _, false] => [Op::SLessThan, Op::SGreaterThanEqual],
            [false, ..] => [Op::SGreaterThan, Op::SLessThanEqual],
            _ => [Op::INotEqual, Op::IEqual],
        };
        Some((phi, end as u64, tests))
    };
    let Some((phi, end, tests)) = s.ctx.phis(simple.header).iter().find_map(marks_the_end) else { return false };
    duplicate_before(s, flow, simple, true);
    let (exit, branch, end) =
        (s.copies.get(flow.cfg.label(simple.exit)), s.copies.get(simple.branch), s.ctx.constant(s.ctx.ty(phi), end));
    let op = tests[usize::from(s.ctx.arg(simple.branch, 1) != simple.onward)];
    let (bool_type, counter) = (s.ctx.ty(s.ctx.arg(branch, 0)), s.copies.get(phi));
    let condition = s.ctx.build_at(exit, s.ctx.body_end(exit), |b| b.add(op, bool_type, &[counter, end], &[]));
    s.ctx.set_arg(branch, 0, condition);
    // With a constant to start from, the rest of the loop can be counted too.
    s.ctx.replace(simple.initial(s.ctx, phi), end);
    true
}

/// A condition's value in the first trip, the trips for which it keeps that, and all trips. `None` if
/// it changes more than once.
fn turning_point(ctx: &Context, simple: SimpleLoop, condition: Id) -> Option<(bool, usize, usize)> {
    let mut values = Vec::new();
    let trips = simple.run(ctx, &[condition], MOST_TRIPS, |now| values.push(now[0].lanes[0] == 1))?;
    let first = *values.first()?;
    let kept = values.iter().take_while(|&&value| value == first).count();
    (!values[kept..].contains(&first)).then_some((first, kept, trips))
}

/// Peels where the shorter part's trips times the loop's size is at most `threshold`.
pub(crate) fn peel(s: &mut Session, flow: &Flow, threshold: usize) -> bool {
    each_loop(s, flow, |s, blocks, _| {
        let Some(simple) = SimpleLoop::new(s.ctx, flow, blocks).filter(|simple| simple.tests_first(s.ctx, flow)) else {
            return false;
        };
        let size = blocks_size(s.ctx, &flow.cfg.blocks()[blocks.blocks()]);
        let selections = (simple.exit + 1..blocks.merge).filter(|&block| {
            size <= threshold && flow.cfg.merge(block).is_some() && flow.cfg.continue_target(block).is_none()
        });
        let turning = selections.map(|block| s.ctx.terminator(flow.cfg.label(block))).find_map(|branch| {
            let condition =
                Some(s.ctx.arg(branch, 0)).filter(|&condition| is_inside(s.ctx, flow, blocks, condition))?;
            let (first, kept, trips) =
                (s.ctx.op(branch) == Op::BranchConditional).then(|| turning_point(s.ctx, simple, condition))??;
            (kept.min(trips - kept) * size <= threshold).then_some((branch, first, kept, trips))
        });
        let Some((branch, first, kept, trips)) = turning else { return false };
        let [before, after] = [first, first == (kept == trips)].map(|value| s.ctx.constant_bool(value));
        if kept < trips {
            if !s.may_grow(size) || !split_at(s, flow, simple, kept) {
                return false;
            }
            s.ctx.set_arg(s.copies.get(branch), 0, before);
        }
        s.ctx.set_arg(branch, 0, after);
        true
    })
}
