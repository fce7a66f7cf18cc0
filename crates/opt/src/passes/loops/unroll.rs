//! Unrolls loops that have a known largest count.
//!
//! A copy of the iteration for each trip goes before the loop. The original is then the last pass, up
//! to the exit that ends it. Where there are other ways out, the copies stand in a loop that runs once,
//! to break out of; and where there is a `continue`, each stands in a switch with only a default.

use super::counted::{SimpleLoop, has_continue};
use super::counting::{Exit, Trips};
use super::iterations::Iteration;
use super::legality::{loops_behind_offsets, stands_in_the_way};
use super::peel::split_at;
use super::{
    choose_loops, close_loops, controls, hand_over_roles, has_control, keep_controls, labels, loop_insts, marked_block,
    preheader,
};
use crate::analysis::facts::Facts;
use crate::analysis::nesting::has_room_for;
use crate::analysis::size::Size;
use crate::editor::Editor;
use crate::passes::flow::leave_constructs;
use spirel_grammar::{LoopControl, Op, OperandKind};
use spirel_ir::{Context, Flow, Id, Loop, Mask, Operand};

/// The largest that one loop may become, in instructions.
pub const LARGEST_UNROLLED: usize = 250_000;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unrolling {
    /// Those marked `Unroll`.
    pub marked: bool,
    /// How many instructions a marked loop may become if copies of it are unlikely to fold.
    pub most_unfolding: usize,
    /// Those that run at most once.
    pub single: bool,
    /// Those that keep the module from being legal.
    pub illegal: bool,
}

enum Plan {
    Simple(SimpleLoop, usize),
    WithExits(Loop, Exit, Trips),
    /// These blocks continue the loop from within a switch, which they must be made to leave first.
    FreeContinues(Loop, Vec<usize>),
}

/// Unrolls the innermost loops that can be. Another round takes those around them, and their copies.
pub(crate) fn unroll(e: &mut Editor, which: Unrolling) -> bool {
    let flow = e.flow();
    let must_be_legal = which.illegal && !flow.loops().all().is_empty();
    let behind_offsets = must_be_legal.then(|| loops_behind_offsets(e.ctx, &e.facts, &flow));
    let plans = choose_loops(e, &flow, |e, of| {
        let most_unfolding = if behind_offsets
            .as_ref()
            .is_some_and(|headers| headers.contains(&of.header) || stands_in_the_way(e.ctx, &e.facts, &flow, of))
        {
            LARGEST_UNROLLED
        } else if which.marked && has_control(e.ctx, &flow, of, LoopControl::Unroll) {
            which.most_unfolding
        } else {
            0
        };
        let asked = (most_unfolding > 0).then(|| plan(e, &flow, of, most_unfolding)).flatten();
        let may_be_single = which.single && !has_control(e.ctx, &flow, of, LoopControl::DontUnroll);
        asked.or_else(|| may_be_single.then(|| plan_single(e, &flow, of))?)
    });
    close_loops(
        e,
        &flow,
        plans.iter().filter_map(|plan| if let Plan::WithExits(of, ..) = plan { Some(*of) } else { None }),
    );
    for plan in &plans {
        match *plan {
            Plan::Simple(simple, trips) => unroll_simple(e, &flow, simple, trips),
            Plan::WithExits(of, exit, trips) => unroll_with_exits(e, &flow, of, exit, trips),
            Plan::FreeContinues(of, ref sources) => free_continues(e, &flow, of, sources),
        }
    }
    !plans.is_empty()
}

/// Whether a shader's loop becomes straight code. Copies of an inner loop or of an exit stay what they are,
/// as do the steps of a tree reduction, which halves a stride between barriers.
fn is_plain(ctx: &Context, flow: &Flow, of: Loop) -> bool {
    let is_reduction = |simple: SimpleLoop| {
        ctx.phis(simple.header).iter().all(|&phi| simple.step(ctx, phi).is_none())
            && loop_insts(ctx, flow, of).any(|inst| ctx.op(inst) == Op::ControlBarrier)
    };
    of.is_innermost
        && flow.cfg.is_structured()
        && SimpleLoop::new(ctx, flow, of).is_some_and(|simple| !is_reduction(simple))
}

fn plan_single(e: &mut Editor, flow: &Flow, of: Loop) -> Option<Plan> {
    let Some(simple) = SimpleLoop::new(e.ctx, flow, of) else {
        // One that its first trip leaves needs no copy.
        let is_left = |&block: &usize| {
            Exit::at(e.ctx, flow, of, block).is_some_and(|exit| exit.run(e.ctx, &e.facts, None, 0, |_| {}).is_some())
        };
        let mut exits = flow.cfg.predecessors(of.merge?).iter().filter(|&&block| flow.loops().contains(of, block));
        return exits.any(is_left).then(|| plan(e, flow, of, 0))?;
    };
    let (trips, blocks) = (simple.trip_count(e.ctx, &e.facts, 1)?, labels(flow, of));
    (e.can_copy(&blocks) && e.budget.spend(trips * Size::of_blocks(e.ctx, &blocks).words))
        .then_some(Plan::Simple(simple, trips))
}

fn plan(e: &mut Editor, flow: &Flow, of: Loop, most_unfolding: usize) -> Option<Plan> {
    let (cfg, constructs, blocks) = (&flow.cfg, &flow.constructs, labels(flow, of));
    let size = Size::of_blocks(e.ctx, &blocks);
    let largest = if is_plain(e.ctx, flow, of) { LARGEST_UNROLLED } else { most_unfolding };
    let most = (largest / size.insts).min(e.budget.left() / size.words);
    let exits: Vec<Exit> =
        flow.loops().blocks(of).iter().filter_map(|&block| Exit::at(e.ctx, flow, of, block)).collect();
    let counted =
        exits.iter().filter_map(|&exit| Some((exit, count_trips(e, exit, most)?))).min_by_key(|(_, trips)| trips.most);
    let (exit, trips) =
        counted.or_else(|| promised_trips(e.ctx, flow, of, &exits).filter(|(_, trips)| trips.most <= most))?;
    let plan = match SimpleLoop::new(e.ctx, flow, of).filter(|_| trips.is_exact) {
        Some(simple) => Plan::Simple(simple, trips.most),
        None if trips.most * size.insts > most_unfolding => return None,
        None if !can_wrap(flow, of) || !e.can_carry_out_of(&blocks, |_| false) => return None,
        None => {
            let is_in_switch = |&from: &usize| {
                cfg.is_structured() && from != of.header && constructs.breakable(from) != Some(of.header)
            };
            let sources: Vec<usize> =
                cfg.predecessors(of.continue_target).iter().copied().filter(is_in_switch).collect();
            if of.continue_target != of.header && !sources.is_empty() {
                let also_breaks =
                    |&from: &usize| cfg.successors(from).iter().any(|&next| constructs.merge_of(next).is_some());
                return (!sources.iter().any(also_breaks)).then_some(Plan::FreeContinues(of, sources));
            }
            Plan::WithExits(of, exit, trips)
        }
    };
    (e.can_copy(&blocks) && e.budget.spend(trips.most * size.words)).then_some(plan)
}

/// The count that a loop's controls promise. After that many trips, the last exit is taken if no other is.
fn promised_trips(ctx: &Context, flow: &Flow, of: Loop, exits: &[Exit]) -> Option<(Exit, Trips)> {
    let Operand::Literal(most) = controls(ctx, flow, of)?.param(LoopControl::MaxIterations.0)? else { return None };
    Some((*exits.last()?, Trips { most: most as usize, is_exact: false }))
}

/// Whether a loop's iteration stays well-formed with wrappers in the place of its merge instruction.
fn can_wrap(flow: &Flow, of: Loop) -> bool {
    let cfg = &flow.cfg;
    let back_edges = cfg.predecessors(of.header).iter().filter(|&&from| flow.loops().contains(of, from)).count();
    let leaves_header_plainly = cfg.successors(of.header).len() == 1
        || cfg.successors(of.header).iter().any(|&next| next == of.continue_target || Some(next) == of.merge);
    let fits_constructs =
        || leaves_header_plainly && flow.constructs.merge_of(of.continue_target).is_none() && has_room_for(flow, 1);
    back_edges == 1 && (!cfg.is_structured() || fits_constructs())
}

/// Counting takes a step for each trip. Once much of that was in vain, only short loops are counted.
fn count_trips(e: &mut Editor, exit: Exit, most: usize) -> Option<Trips> {
    const ALWAYS_COUNTED: usize = 256;
    let mut steps = 0;
    let trips = exit.run(e.ctx, &e.facts, None, most.min(ALWAYS_COUNTED + e.budget.vain_trips), |_| steps += 1);
    if trips.is_none() && steps > ALWAYS_COUNTED {
        e.budget.vain_trips = e.budget.vain_trips.saturating_sub(steps);
    }
    trips
}

/// Whether a function has a marked loop that would not be much code even unrolled.
pub(crate) fn has_short_marked_loop(ctx: &Context, facts: &Facts, function: Id) -> bool {
    const SHORT: usize = 256;
    let is_marked = |block: Id| {
        ctx.merge(block)
            .is_some_and(|merge| merge.continue_target.is_some() && merge.control & LoopControl::Unroll.0 != 0)
    };
    ctx.blocks(function).iter().any(|&block| is_marked(block)) && {
        let flow = Flow::new(ctx, function);
        let marked = flow.loops().all().iter().filter(|&&of| has_control(ctx, &flow, of, LoopControl::Unroll));
        let most = |simple: SimpleLoop| SHORT / Size::of_blocks(ctx, &labels(&flow, simple.of)).insts;
        marked
            .filter_map(|&of| SimpleLoop::new(ctx, &flow, of))
            .any(|simple| simple.trip_count(ctx, facts, most(simple)).is_some())
    }
}

fn iteration_of(ctx: &Context, flow: &Flow, of: Loop, exit: Exit) -> Iteration {
    let (header, back_edge) = (flow.cfg.label(of.header), ctx.terminator(flow.cfg.label(of.latch)));
    Iteration {
        blocks: labels(flow, of),
        header,
        exit,
        back_edge,
        marked: marked_block(ctx, flow, of),
        exit_phis: Vec::new(),
    }
}

fn unroll_simple(e: &mut Editor, flow: &Flow, simple: SimpleLoop, trips: usize) {
    let (iteration, before) =
        (iteration_of(e.ctx, flow, simple.of, simple.exit), flow.cfg.predecessors(simple.of.header)[0]);
    let first = write_out(e, &iteration, flow.cfg.label(before), Trips { most: trips, is_exact: true });
    hand_over_roles(e, flow, simple.of, first);
}

fn unroll_with_exits(e: &mut Editor, flow: &Flow, of: Loop, exit: Exit, trips: Trips) {
    let (cfg, mut iteration, mut before) = (&flow.cfg, iteration_of(e.ctx, flow, of, exit), preheader(e, flow, of));
    let header = iteration.header;
    iteration.marked.take().into_iter().for_each(|block| _ = e.take_merge(block));
    if let Some(merge) = of.merge.filter(|_| cfg.is_structured()) {
        let once = e.add_branch_block(header);
        let never = e.add_branch_block(once);
        e.add_loop_merge(once, cfg.label(merge), never);
        e.retarget(before, header, once);
        e.rename_predecessor(header, before, once);
        before = once;
    }
    if has_continue(flow, of) {
        iteration.blocks.push(e.split_block(header, e.ctx.body_start(header)));
        e.begin_wrapper(header, cfg.label(of.continue_target));
    }
    let own: rustc_hash::FxHashSet<Id> = iteration.blocks.iter().copied().collect();
    let mut targets: Vec<Id> = iteration
        .blocks
        .iter()
        .flat_map(|&block| e.ctx.targets(block))
        .filter(|target| !own.contains(target))
        .collect();
    targets.sort_unstable();
    targets.dedup();
    let with_entries = |&phi: &Id| (phi, e.ctx.incoming(phi).filter(|(_, from)| own.contains(from)).collect());
    iteration.exit_phis = targets.iter().flat_map(|&target| e.ctx.phis(target)).map(with_entries).collect();
    write_out(e, &iteration, before, trips);
}

/// Puts the copies after `before`, and ends the original at its exit. Returns the first block of them all.
fn write_out(e: &mut Editor, iteration: &Iteration, before: Id, trips: Trips) -> Id {
    let (header, phis) = (iteration.header, e.ctx.phis(iteration.header).to_vec());
    let initial = phis.iter().map(|&phi| e.ctx.incoming_from(phi, before).unwrap_or_default()).collect();
    let copies = iteration.copy(e, trips, initial);
    if trips.most > 0 {
        e.retarget(before, header, copies.first);
        e.retarget(copies.last, copies.open_target, header);
    }
    iteration.marked.into_iter().for_each(|block| _ = e.take_merge(block));
    // What follows the exit in the last pass is dead, and must not seem to loop.
    e.set_terminator(e.ctx.parent(iteration.back_edge), Op::Unreachable, []);
    e.end_in_branch(e.ctx.parent(iteration.exit.branch), iteration.exit.outside);
    e.note_cut_edges();
    phis.into_iter().zip(copies.values).for_each(|(phi, value)| e.ctx.replace(phi, value));
    copies.first.some().unwrap_or(header)
}

fn free_continues(e: &mut Editor, flow: &Flow, of: Loop, sources: &[usize]) {
    let target = flow.cfg.label(of.continue_target);
    e.loosen_phis(target);
    let enclosing = |block: usize| flow.constructs.breakable(block).filter(|&header| header != of.header);
    leave_constructs(e, flow, sources.iter().map(|&block| (Id::NONE, block)), (target, None), enclosing);
}

/// Makes each marked loop do `factor` iterations at a time. The trips that are left over come first,
/// in a copy of the loop.
pub(crate) fn unroll_partly(e: &mut Editor, factor: usize) -> bool {
    let flow = e.flow();
    let unrolled = choose_loops(e, &flow, |e, of| {
        (factor > 1 && of.is_innermost && has_control(e.ctx, &flow, of, LoopControl::Unroll)).then_some(())?;
        let simple = SimpleLoop::new(e.ctx, &flow, of).filter(|simple| simple.tests_first(e.ctx, &flow))?;
        let trips = count_trips(e, simple.exit, LARGEST_UNROLLED)?.exact().filter(|&trips| trips > 0)?;
        let (blocks, count) = (labels(&flow, of), factor.min(trips));
        let size = Size::of_blocks(e.ctx, &blocks);
        (size.insts * count <= LARGEST_UNROLLED && e.can_copy(&blocks) && e.budget.spend(size.words * count))
            .then_some(())?;
        if factor >= trips {
            unroll_simple(e, &flow, simple, trips);
            Some(())
        } else {
            repeat_body(e, &flow, simple, trips, factor)
        }
    });
    !unrolled.is_empty()
}

fn repeat_body(e: &mut Editor, flow: &Flow, simple: SimpleLoop, trips: usize, factor: usize) -> Option<()> {
    let iteration = iteration_of(e.ctx, flow, simple.of, simple.exit);
    let merge = e.ctx.merge(iteration.marked?)?;
    let splits = !trips.is_multiple_of(factor);
    if splits {
        split_at(e, flow, simple, trips % factor)?;
    }
    for inst in [merge.inst].into_iter().chain(splits.then(|| e.copy_of(merge.inst))) {
        keep_controls(e.ctx, inst, &[]);
        let mut mask = Mask::of(e.ctx, inst, OperandKind::LoopControl)?;
        mask.add(LoopControl::DontUnroll.0, None);
        Mask::write(e.ctx, inst, &[mask]);
    }
    let phis = e.ctx.phis(simple.header).to_vec();
    let after_first = phis.iter().map(|&phi| simple.next(e.ctx, phi)).collect();
    let copies = iteration.copy(e, Trips { most: factor - 1, is_exact: true }, after_first);
    let latch = e.add_branch_block(simple.header);
    e.retarget(simple.latch, simple.header, copies.first);
    e.retarget(copies.last, copies.open_target, latch);
    e.move_role(iteration.marked?, merge.continue_target?, latch);
    for (phi, value) in phis.into_iter().zip(copies.values) {
        e.ctx.retain_incoming(phi, |_, _, from| from != simple.latch);
        e.add_incoming(phi, value, latch);
    }
    Some(())
}
