//! naga guards each loop with a 64-bit count of its trips, kept in two 32-bit lanes, so that no driver
//! can take it for endless. Where a loop is sure to end by itself, the guard goes.

use super::counted::signed_value;
use super::counting::Exit;
use super::is_inside;
use crate::analysis::facts::Facts;
use crate::analysis::values::{shape_of, splat_bits, value_of};
use crate::editor::Editor;
use crate::passes::flow::prune;
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::{Context, Flow, Id, Loop};

const ALL_ONES: u64 = u32::MAX as u64;
/// How a guard counts: its operation, and each lane's first and last value.
const WAYS: [(Op, u64, u64); 2] = [(Op::ISub, ALL_ONES, 0), (Op::IAdd, 0, ALL_ONES)];
/// How many trips are counted of a loop whose step is not a constant sum.
const MOST_COUNTED: usize = 64;

/// Returns whether any guard went.
pub(crate) fn drop_guards(e: &mut Editor) -> bool {
    let (flow, mut changed) = (e.flow(), false);
    for &of in flow.loops().all() {
        let ctx = &*e.ctx;
        if !ctx.phis(flow.cfg.label(of.header)).iter().any(|&phi| is_pair(ctx, phi)) {
            continue;
        }
        let exits: Vec<Exit> =
            flow.loops().blocks(of).iter().filter_map(|&block| Exit::at(ctx, &flow, of, block)).collect();
        let Some(guard) = exits.iter().find(|&&exit| is_guard(ctx, exit).is_some()) else { continue };
        if exits.iter().any(|&exit| is_sure(ctx, &e.facts, &flow, of, exit)) {
            let never = e.ctx.constant_bool(false);
            e.ctx.set_arg(guard.branch, 0, never);
            changed = true;
        }
    }
    changed && prune(e)
}

fn is_pair(ctx: &Context, value: Id) -> bool {
    ctx.lane_count(ctx.ty(value)) == Some(2)
        && ctx.width(ctx.ty(value)) == Some(32)
        && !ctx.is_float_type(ctx.ty(value))
}

/// Whether an exit is taken only after 2^64 steps of a count, which no run lives to see.
fn is_guard(ctx: &Context, exit: Exit) -> Option<()> {
    let all = Some(ctx.arg(exit.branch, 0)).filter(|&all| exit.leaves_if && ctx.op(all) == Op::All)?;
    let test = Some(ctx.arg(all, 0)).filter(|&test| ctx.op(test) == Op::IEqual && is_pair(ctx, ctx.arg(test, 0)))?;
    let &(op, first, last) = WAYS.iter().find(|way| Some(way.2) == splat_bits(ctx, ctx.arg(test, 1)))?;
    // The count goes on from where an earlier run of the loop left it.
    let (mut pending, mut seen) = (vec![ctx.arg(test, 0)], FxHashSet::default());
    while let Some(count) = pending.pop() {
        match ctx.op(count) {
            _ if !seen.insert(count) => {}
            Op::Phi => pending.extend(ctx.incoming(count).map(|entry| entry.0)),
            Op::Undef => {}
            own if own == op && is_one_step(ctx, ctx.arg(count, 0), ctx.arg(count, 1), last) => {
                pending.push(ctx.arg(count, 0))
            }
            _ => (splat_bits(ctx, count)? == first).then_some(())?,
        }
    }
    Some(())
}

/// Whether `step` is `(count.y == last ? 1 : 0, 1)`.
fn is_one_step(ctx: &Context, count: Id, step: Id, last: u64) -> bool {
    let is = |value: Id, op: Op, constants: &[u64]| {
        ctx.op(value) == op
            && ctx.args(value).skip(1).map(|arg| ctx.int_value(arg)).eq(constants.iter().copied().map(Some))
    };
    let first = |value: Id| ctx.arg(value, 0);
    is(step, Op::CompositeConstruct, &[1])
        && is(first(step), Op::Select, &[1, 0])
        && is(first(first(step)), Op::IEqual, &[last])
        && {
            let low = first(first(first(step)));
            ctx.op(low) == Op::CompositeExtract && first(low) == count && ctx.literal(low, 1) == 1
        }
}

/// Whether an exit is sure to be taken, unless another is first.
fn is_sure(ctx: &Context, facts: &Facts, flow: &Flow, of: Loop, exit: Exit) -> bool {
    let mut tests = vec![ctx.arg(exit.branch, 0)];
    let either = if exit.leaves_if { Op::LogicalOr } else { Op::LogicalAnd };
    if ctx.op(tests[0]) == either {
        tests = ctx.args(tests[0]).collect();
    }
    tests.into_iter().any(|test| (0..2).any(|side| counts_to_end(ctx, flow, of, exit, test, side) == Some(true)))
        || exit.run(ctx, facts, None, MOST_COUNTED, |_| {}).is_some()
}

/// Whether one side of a comparison is a counter that must come to a value which ends the loop.
fn counts_to_end(ctx: &Context, flow: &Flow, of: Loop, exit: Exit, test: Id, side: usize) -> Option<bool> {
    // Whether it is signed, and whether it holds if its left side is less, equal or greater.
    let (is_signed, mut holds) = match ctx.op(test) {
        Op::IEqual => (false, [false, true, false]),
        Op::INotEqual => (false, [true, false, true]),
        op @ (Op::ULessThan | Op::SLessThan) => (op == Op::SLessThan, [true, false, false]),
        op @ (Op::ULessThanEqual | Op::SLessThanEqual) => (op == Op::SLessThanEqual, [true, true, false]),
        op @ (Op::UGreaterThan | Op::SGreaterThan) => (op == Op::SGreaterThan, [false, false, true]),
        op @ (Op::UGreaterThanEqual | Op::SGreaterThanEqual) => (op == Op::SGreaterThanEqual, [false, true, true]),
        _ => return None,
    };
    if side == 1 {
        holds.reverse();
    }
    let [if_less, if_equal, if_greater] = holds.map(|value| value == exit.leaves_if);
    let (counter, bound) = (ctx.arg(test, side), ctx.arg(test, 1 - side));
    let phi =
        if ctx.op(counter) == Op::IAdd && ctx.is_constant(ctx.arg(counter, 1)) { ctx.arg(counter, 0) } else { counter };
    (ctx.op(phi) == Op::Phi && ctx.parent(phi) == flow.cfg.label(of.header) && ctx.incoming(phi).count() == 2)
        .then_some(())?;
    let next = Some(exit.next(ctx, phi))
        .filter(|&next| matches!(ctx.op(next), Op::IAdd | Op::ISub) && ctx.arg(next, 0) == phi)?;
    let (step, scalar) =
        (signed_value(ctx, ctx.arg(next, 1)).filter(|&step| step != 0)?, shape_of(ctx, ctx.ty(phi))?.scalar);
    // With wrapping, the counter comes within `gap` of the highest value and of the lowest.
    let gap = (1u64 << step.trailing_zeros()) - 1;
    let rank = value_of(ctx, bound).map(|bound| bound.lanes[0] ^ if is_signed { scalar.sign_bit() } else { 0 });
    let (below, above) = rank.map_or((0, 0), |rank| (rank, scalar.mask() - rank));
    let passes = |room: u64| room > gap || (room == gap && if_equal);
    Some(
        (if_greater && passes(above))
            || (if_less && passes(below))
            || (if_equal && gap == 0 && !is_inside(ctx, flow, of, bound)),
    )
}
