//! Unrolls loops that run a known number of times.

use super::counted::SimpleLoop;
use super::peel::split_at;
use super::{copy_blocks, each_loop, hand_over_roles, has_control, loop_insts};
use crate::flow::end_in_branch;
use crate::session::{Flow, Session, blocks_size, replace_value};
use spirel_grammar::{LoopControl, Op};
use spirel_ir::{Context, Id, Loc, Loop};

/// The largest that one loop may become, in instructions.
pub const LARGEST_UNROLLED: usize = 250_000;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unrolling {
    /// Those marked `Unroll`.
    pub marked: bool,
    /// Also those that run at most once, and not those that gain nothing.
    pub judges: bool,
}

/// Unrolls the innermost loops that can be. The caller removes the blocks that are no longer reached,
/// and calls again for the loops around them.
pub(crate) fn unroll(s: &mut Session, flow: &Flow, which: Unrolling) -> bool {
    each_loop(s, flow, |s, blocks, is_innermost| {
        let header = flow.cfg.label(blocks.header);
        // Copies of a loop that stays a loop gain nothing.
        let is_asked = which.marked && is_innermost && has_control(s.ctx, header, LoopControl::Unroll);
        let is_allowed = is_asked || (which.judges && !has_control(s.ctx, header, LoopControl::DontUnroll));
        let Some(simple) = SimpleLoop::new(s.ctx, flow, blocks).filter(|_| is_allowed) else { return false };
        let size = |ctx: &Context| blocks_size(ctx, &flow.cfg.blocks()[blocks.blocks()]);
        let most = if is_asked { LARGEST_UNROLLED.min(s.growth_left) / size(s.ctx) } else { 1 };
        let Some(trips) = count_trips(s, simple, most) else {
            return false;
        };
        let worthwhile =
            !(which.judges && trips > 1 && is_reduction(s.ctx, flow, simple)) && s.may_grow(trips * size(s.ctx));
        worthwhile.then(|| unroll_fully(s, flow, simple, trips)).is_some()
    })
}

/// Counting takes a step for each trip. Once much of that was in vain, only short loops are counted.
fn count_trips(s: &mut Session, simple: SimpleLoop, most: usize) -> Option<usize> {
    const ALWAYS_COUNTED: usize = 256;
    let mut steps = 0;
    let trips = simple.run(s.ctx, &[], most.min(ALWAYS_COUNTED + s.vain_trips_left), |_| steps += 1);
    if trips.is_none() && steps > ALWAYS_COUNTED {
        s.vain_trips_left = s.vain_trips_left.saturating_sub(steps);
    }
    trips
}

/// Whether a function has a marked loop that would not be much code even unrolled.
pub(crate) fn has_short_marked_loop(ctx: &Context, function: Id) -> bool {
    const SHORT: usize = 256;
    let is_marked = |header: Id| has_control(ctx, header, LoopControl::Unroll);
    ctx.blocks(function).iter().any(|&block| is_marked(block)) && {
        let flow = Flow::new(ctx, function);
        let mut marked = Loop::all(&flow.cfg)
            .filter_map(|blocks| SimpleLoop::new(ctx, &flow, blocks))
            .filter(|simple| is_marked(simple.header));
        marked.any(|simple| {
            simple.trip_count(ctx, SHORT / blocks_size(ctx, &flow.cfg.blocks()[simple.blocks.blocks()])).is_some()
        })
    }
}

/// Whether a loop is a tree reduction, which halves a stride between barriers. Its steps cannot overlap
/// or fold, so copies only add code; the mark stays for the driver.
fn is_reduction(ctx: &Context, flow: &Flow, simple: SimpleLoop) -> bool {
    ctx.phis(simple.header).iter().all(|&phi| simple.step(ctx, phi).is_none())
        && loop_insts(ctx, flow, simple.blocks).any(|inst| ctx.op(inst) == Op::ControlBarrier)
}

/// Copies of a loop's iteration that follow each other without testing the exit.
struct Copies {
    first: Id,
    /// The block that is to branch to what comes next, and where it branches for now.
    last: Id,
    open_target: Id,
    /// What the header's phis would get after the last copy.
    values: Vec<Id>,
}

fn copy_iterations(s: &mut Session, flow: &Flow, simple: SimpleLoop, count: usize, values: Vec<Id>) -> Copies {
    let phis = s.ctx.phis(simple.header).to_vec();
    let mut copies = Copies { first: Id::NONE, last: Id::NONE, open_target: Id::NONE, values };
    for _ in 0..count {
        s.copies.clear();
        phis.iter().zip(&copies.values).for_each(|(&phi, &value)| s.copies.set(phi, value));
        copy_blocks(s, flow, &flow.cfg.blocks()[simple.blocks.blocks()]);
        let (ctx, copy) = (&mut *s.ctx, |original: Id| s.copies.get(original).some().unwrap_or(original));
        ctx.take_merge_inst(copy(simple.header));
        end_in_branch(ctx, copy(flow.cfg.label(simple.exit)), copy(simple.onward));
        if copies.last.is_some() {
            ctx.retarget(copies.last, copies.open_target, copy(simple.header));
        }
        let values = phis.iter().map(|&phi| copy(simple.next(ctx, phi))).collect();
        copies = Copies {
            first: copies.first.some().unwrap_or(copy(simple.header)),
            last: copy(simple.latch),
            open_target: copy(simple.header),
            values,
        };
    }
    copies
}

/// Puts `trips` copies of the loop before it. The original is then the last pass, up to the exit, so
/// the code after the loop keeps its operands.
fn unroll_fully(s: &mut Session, flow: &Flow, simple: SimpleLoop, trips: usize) {
    let (cfg, phis) = (&flow.cfg, s.ctx.phis(simple.header).to_vec());
    let initial = phis.iter().map(|&phi| simple.initial(s.ctx, phi)).collect();
    let (copies, ctx) = (copy_iterations(s, flow, simple, trips, initial), &mut *s.ctx);
    if trips > 0 {
        ctx.retarget(cfg.label(cfg.predecessors(simple.blocks.header)[0]), simple.header, copies.first);
        ctx.retarget(copies.last, copies.open_target, simple.header);
        hand_over_roles(ctx, flow, simple.blocks, copies.first);
    }
    ctx.take_merge_inst(simple.header);
    // What follows the exit in the last pass is dead, and must not seem to loop.
    ctx.rewrite(ctx.terminator(simple.latch), Op::Unreachable, &[], &[]);
    end_in_branch(ctx, cfg.label(simple.exit), cfg.label(simple.blocks.merge));
    phis.into_iter().zip(copies.values).for_each(|(phi, value)| replace_value(ctx, phi, value));
}

/// Makes each marked loop do `factor` iterations at a time. The trips that are left over come first,
/// in a copy of the loop.
pub(crate) fn unroll_partly(s: &mut Session, flow: &Flow, factor: usize) -> bool {
    each_loop(s, flow, |s, blocks, is_innermost| {
        let is_asked =
            factor > 1 && is_innermost && has_control(s.ctx, flow.cfg.label(blocks.header), LoopControl::Unroll);
        let Some(simple) =
            SimpleLoop::new(s.ctx, flow, blocks).filter(|simple| is_asked && simple.tests_first(s.ctx, flow))
        else {
            return false;
        };
        let Some(trips) = count_trips(s, simple, LARGEST_UNROLLED).filter(|&trips| trips > 0) else { return false };
        let size = blocks_size(s.ctx, &flow.cfg.blocks()[blocks.blocks()]) * factor.min(trips);
        if size > LARGEST_UNROLLED || !s.may_grow(size) {
            return false;
        }
        if factor >= trips {
            unroll_fully(s, flow, simple, trips);
            return true;
        }
        let merge = s.ctx.merge_inst(simple.header).unwrap_or_default();
        let splits = trips % factor != 0;
        if splits && !split_at(s, flow, simple, trips % factor) {
            return false;
        }
        // The counts that other controls give no longer hold.
        for merge in [merge].into_iter().chain(splits.then(|| s.copies.get(merge))) {
            s.ctx.set_literal(merge, 2, LoopControl::DontUnroll.0);
            s.ctx.truncate_operands(merge, 3);
        }
        let phis = s.ctx.phis(simple.header).to_vec();
        let after_first = phis.iter().map(|&phi| simple.next(s.ctx, phi)).collect();
        let (copies, ctx) = (copy_iterations(s, flow, simple, factor - 1, after_first), &mut *s.ctx);
        let latch = ctx.add_block(flow.function);
        ctx.builder(latch, Loc::NONE).branch(simple.header);
        ctx.retarget(simple.latch, simple.header, copies.first);
        ctx.retarget(copies.last, copies.open_target, latch);
        ctx.set_arg(merge, 1, latch);
        for (phi, value) in phis.into_iter().zip(copies.values) {
            ctx.retain_incoming(phi, |_, _, from| from != simple.latch);
            ctx.extend_operands(phi, spirel_ir::Operand::list(&[value, latch], &[]));
        }
        true
    })
}
