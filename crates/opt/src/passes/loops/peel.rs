//! Splits a loop's range of iterations where a branch in it changes direction, so that each part
//! always goes one way.

use super::counted::SimpleLoop;
use super::{choose_loops, duplicate_before, is_inside, keep_controls, labels, marked_block, selections};
use crate::analysis::size::Size;
use crate::editor::Editor;
use spirel_eval::Value;
use spirel_grammar::Op;
use spirel_ir::{Flow, Id, LoopBit};
use std::cmp::Ordering::{Equal, Greater, Less};

/// The most trips that are followed to find where a branch changes.
const MOST_TRIPS: usize = 1 << 14;

/// A counter, its value after some trips, and the comparisons with that value that say "go on" and "stop".
struct Milestone {
    counter: Id,
    value: u64,
    goes_on: Op,
    stops: Op,
}

fn milestone(e: &Editor, simple: SimpleLoop, counter: Id, trips: usize) -> Option<Milestone> {
    (e.ctx.op(e.ctx.ty(counter)) == Op::TypeInt).then_some(())?;
    let mut values = Vec::new();
    let record = |now: Option<Value>| values.extend(now.map(|now| now.shape.scalar.to_i64(now.lanes[0])));
    simple.exit.run(e.ctx, &e.facts, Some(counter), trips, record);
    let (&end, before) = values.split_last().filter(|_| values.len() == trips + 1)?;
    let (goes_on, stops) = match [Less, Equal, Greater].map(|order| before.iter().any(|value| value.cmp(&end) == order))
    {
        [_, true, _] => return None,
        [_, _, false] => (Op::SLessThan, Op::SGreaterThanEqual),
        [false, ..] => (Op::SGreaterThan, Op::SLessThanEqual),
        _ => (Op::INotEqual, Op::IEqual),
    };
    Some(Milestone { counter, value: end as u64, goes_on, stops })
}

/// Puts a copy of the loop before it that does the first `trips` iterations, as [`Editor::copies`] then tells.
pub(super) fn split_at(e: &mut Editor, flow: &Flow, simple: SimpleLoop, trips: usize) -> Option<()> {
    let end = e.ctx.phis(simple.header).iter().find_map(|&phi| milestone(e, simple, phi, trips))?;
    if let Some(merge) = marked_block(e.ctx, flow, simple.of).and_then(|block| e.ctx.merge_inst(block)) {
        keep_controls(e.ctx, merge, &[LoopBit::Wish, LoopBit::EachIteration]);
    }
    let between = duplicate_before(e, flow, simple);
    let (branch, limit) = (e.copy_of(simple.exit.branch), e.ctx.constant(e.ctx.ty(end.counter), end.value));
    let exit = e.ctx.parent(branch);
    for phi in e.ctx.phis(simple.header).to_vec() {
        // With a constant to start from, the rest of the loop can be counted too. Any other value
        // leaves its loop through a phi, which is the form that other loop optimizers expect.
        let start = if phi == end.counter { limit } else { e.join(between, e.ctx.ty(phi), &[(e.copy_of(phi), exit)]) };
        e.ctx.retain_incoming(phi, |_, _, from| from != between);
        e.add_incoming(phi, start, between);
    }
    let op = if simple.exit.leaves_if { end.stops } else { end.goes_on };
    let (bool_type, counter) = (e.ctx.ty(simple.condition(e.ctx)), e.copy_of(end.counter));
    let condition = e.ctx.build_at(exit, e.ctx.body_end(exit), |b| b.add(op, bool_type, &[counter, limit], &[]));
    e.ctx.set_arg(branch, 0, condition);
    Some(())
}

/// A branch whose condition changes at most once.
struct Turn {
    branch: Id,
    /// The condition in the first trip, and the trips for which it stays so.
    first_value: bool,
    trips_before: usize,
    trips_after: usize,
}

fn turn_of(e: &Editor, flow: &Flow, simple: SimpleLoop, branch: Id) -> Option<Turn> {
    let condition =
        Some(e.ctx.choice(branch)?.condition).filter(|&condition| is_inside(e.ctx, flow, simple.of, condition))?;
    let mut values = Vec::new();
    let record = |now: Option<Value>| values.extend(now.map(|now| now.lanes[0] == 1));
    let trips = simple.exit.run(e.ctx, &e.facts, Some(condition), MOST_TRIPS, record)?.exact()?;
    let first_value = *values.first()?;
    let trips_before = values.iter().take_while(|&&value| value == first_value).count();
    (!values[trips_before..].contains(&first_value)).then_some(Turn {
        branch,
        first_value,
        trips_before,
        trips_after: trips - trips_before,
    })
}

/// Peels where the shorter part's trips times the loop's size is at most `threshold`.
pub(crate) fn peel(e: &mut Editor, threshold: usize) -> bool {
    let flow = e.flow();
    let peeled = choose_loops(e, &flow, |e, of| {
        let simple = SimpleLoop::new(e.ctx, &flow, of).filter(|simple| simple.tests_first(e.ctx, &flow))?;
        let blocks = labels(&flow, of);
        let size = Some(Size::of_blocks(e.ctx, &blocks)).filter(|size| size.insts <= threshold)?;
        let turn = selections(e.ctx, &flow, of, simple.split_at_exit(&flow).1)
            .filter_map(|branch| turn_of(e, &flow, simple, branch))
            .find(|turn| turn.trips_before.min(turn.trips_after) * size.insts <= threshold)?;
        let mut last_value = turn.first_value;
        if turn.trips_after > 0 {
            (e.can_copy(&blocks) && e.budget.spend(size.words))
                .then(|| split_at(e, &flow, simple, turn.trips_before))??;
            let before_turn = e.ctx.constant_bool(turn.first_value);
            e.ctx.set_arg(e.copy_of(turn.branch), 0, before_turn);
            last_value = !turn.first_value;
        }
        let after_turn = e.ctx.constant_bool(last_value);
        e.ctx.set_arg(turn.branch, 0, after_turn);
        Some(())
    });
    !peeled.is_empty()
}
