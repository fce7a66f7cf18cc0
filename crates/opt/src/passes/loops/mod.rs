//! Passes over loops, and the edits that they share.

mod counted;
mod counting;
mod dependence;
pub(crate) mod fission;
pub(crate) mod fusion;
pub(crate) mod guards;
pub(crate) mod invariant;
mod iterations;
mod legality;
pub(crate) mod peel;
pub(crate) mod unroll;
pub(crate) mod unswitch;

pub(crate) use counted::counts_from_zero;

use crate::analysis::survey::loose_loop_control;
use crate::editor::Editor;
use counted::SimpleLoop;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{LoopControl, Op, OperandKind};
use spirel_ir::{Context, Flow, Id, Loop, LoopBit, Mask};

/// The block with a loop's merge instruction. Kernel compilers put it in the header or in the latch, if anywhere.
fn marked_block(ctx: &Context, flow: &Flow, of: Loop) -> Option<Id> {
    let has_mark = |&label: &Id| ctx.merge(label).is_some_and(|merge| merge.continue_target.is_some());
    [of.header, of.latch].map(|block| flow.cfg.label(block)).into_iter().find(has_mark)
}

fn controls(ctx: &Context, flow: &Flow, of: Loop) -> Option<Mask> {
    Mask::of(ctx, ctx.merge_inst(marked_block(ctx, flow, of)?)?, OperandKind::LoopControl)
}

fn has_control(ctx: &Context, flow: &Flow, of: Loop, control: LoopControl) -> bool {
    marked_block(ctx, flow, of).and_then(|block| ctx.merge(block)).is_some_and(|merge| merge.control & control.0 != 0)
}

/// Drops the controls of a merge instruction, apart from those that are still true.
fn keep_controls(ctx: &mut Context, merge_inst: Id, still_true: &[LoopBit]) {
    if let Some(mut mask) = Mask::of(ctx, merge_inst, OperandKind::LoopControl) {
        mask.bits()
            .filter(|&bit| !still_true.contains(&LoopBit::of(LoopControl(bit))))
            .for_each(|bit| mask.remove(bit));
        Mask::write(ctx, merge_inst, &[mask]);
    }
}

fn has_unknown_control(ctx: &Context, flow: &Flow, of: Loop) -> bool {
    controls(ctx, flow, of).is_some_and(|mask| mask.bits().any(|bit| LoopBit::of(LoopControl(bit)) == LoopBit::Unknown))
        || (!flow.cfg.is_structured()
            && [of.header, of.latch].iter().any(|&block| loose_loop_control(ctx, flow.cfg.label(block)).is_some()))
}

/// Asks `choose` about the loops from the last to the first, so inner ones before outer ones. Once it
/// has taken one, it is not asked about those around it or leading into it, of which the flow will be out of date.
fn choose_loops<T>(e: &mut Editor, flow: &Flow, mut choose: impl FnMut(&mut Editor, Loop) -> Option<T>) -> Vec<T> {
    let (loops, mut chosen, mut blocked) = (flow.loops(), Vec::new(), FxHashSet::default());
    for &candidate in loops.all().iter().rev() {
        if blocked.contains(&candidate.header) || has_unknown_control(e.ctx, flow, candidate) {
            continue;
        }
        let Some(choice) = choose(e, candidate) else { continue };
        chosen.push(choice);
        for &from in flow.cfg.predecessors(candidate.header) {
            let around = std::iter::successors(loops.running(from), |inner| loops.around(inner.header));
            around.take_while(|outer| blocked.insert(outer.header)).count();
        }
    }
    chosen
}

/// Makes the code after these loops independent of their values, so that copies of them may lead there too.
fn close_loops(e: &mut Editor, flow: &Flow, closed: impl Iterator<Item = Loop>) {
    let owners = closed.flat_map(|of| flow.loops().blocks(of).iter().map(move |&block| (block, of.header)));
    let owners: FxHashMap<usize, usize> = owners.collect();
    if !owners.is_empty() {
        e.carry(|home, block| owners.get(&home).is_some_and(|owner| owners.get(&block) != Some(owner)));
    }
}

/// A loop's header may also be the merge block or continue target of an outer construct. This gives
/// those roles to a block that now comes before it.
fn hand_over_roles(e: &mut Editor, flow: &Flow, of: Loop, to: Id) {
    let outer = [flow.constructs.merge_of(of.header), flow.constructs.continue_of(of.header)];
    for outer in outer.into_iter().flatten().filter(|&outer| !flow.loops().contains(of, outer)) {
        e.move_role(flow.cfg.label(outer), flow.cfg.label(of.header), to);
    }
}

/// A block that only leads into a loop, and is the only way in. It is added if need be.
fn preheader(e: &mut Editor, flow: &Flow, of: Loop) -> Id {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let entering = cfg.predecessors(of.header).iter().filter(|&&from| !flow.loops().contains(of, from));
    let entering: Vec<Id> = entering.map(|&from| cfg.label(from)).collect();
    let has_role = constructs.merge_of(of.header).is_some()
        || constructs.continue_of(of.header).is_some_and(|header| header != of.header);
    if let [only] = entering[..]
        && !has_role
        && e.ctx.merge_inst(only).is_none()
        && e.ctx.op(e.ctx.terminator(only)) == Op::Branch
    {
        return only;
    }
    let gate = e.gather_edges(cfg.label(of.header), &entering);
    hand_over_roles(e, flow, of, gate);
    gate
}

/// Puts a copy of a loop before it, as [`Editor::copies`] then tells. Returns the block between them.
fn duplicate_before(e: &mut Editor, flow: &Flow, simple: SimpleLoop) -> Id {
    let (before, between) = (preheader(e, flow, simple.of), e.add_branch_block(simple.header));
    e.copies.clear();
    e.copies.set(simple.merge, between);
    e.copy_blocks(&labels(flow, simple.of));
    e.retarget(before, simple.header, e.copy_of(simple.header));
    e.rename_predecessor(simple.header, before, between);
    between
}

fn labels(flow: &Flow, of: Loop) -> Vec<Id> {
    flow.loops().blocks(of).iter().map(|&block| flow.cfg.label(block)).collect()
}

/// The instructions of some blocks, without debug information.
fn insts_of<'c>(ctx: &'c Context, flow: &'c Flow, blocks: &'c [usize]) -> impl Iterator<Item = Id> + 'c {
    let all = blocks.iter().flat_map(|&block| ctx.insts(flow.cfg.label(block))).copied();
    all.filter(|&inst| !ctx.is_debug(inst) && !ctx.is_removed(inst))
}

fn loop_insts<'c>(ctx: &'c Context, flow: &'c Flow, of: Loop) -> impl Iterator<Item = Id> + 'c {
    insts_of(ctx, flow, flow.loops().blocks(of))
}

fn is_inside(ctx: &Context, flow: &Flow, of: Loop, value: Id) -> bool {
    let parent = ctx.parent(value);
    ctx.op(parent) == Op::Label && flow.cfg.find(ctx, parent).is_some_and(|block| flow.loops().contains(of, block))
}

/// The branches of the selections among some of a loop's blocks.
fn selections<'c>(ctx: &'c Context, flow: &'c Flow, of: Loop, blocks: &'c [usize]) -> impl Iterator<Item = Id> + 'c {
    let cfg = &flow.cfg;
    let selects = move |&&block: &&usize| match cfg.is_structured() {
        true => cfg.merge(block).is_some() && cfg.continue_target(block).is_none(),
        false => cfg.successors(block).iter().all(|&next| next > block && flow.loops().contains(of, next)),
    };
    blocks
        .iter()
        .filter(|&&block| cfg.successors(block).len() > 1)
        .filter(selects)
        .map(|&block| ctx.terminator(cfg.label(block)))
}

/// The most values that are live at once in a run of instructions that repeats.
fn register_pressure(ctx: &Context, insts: &[Id]) -> usize {
    let mut ranges: FxHashMap<Id, (usize, usize)> =
        insts.iter().enumerate().map(|(at, &inst)| (inst, (at, at))).collect();
    for (at, &inst) in insts.iter().enumerate() {
        for arg in ctx.args(inst).filter(|&arg| ctx.parent(arg).is_some() && ctx.ty(arg).is_some()) {
            let range = ranges.entry(arg).or_insert((0, insts.len()));
            // What is used before its definition lives until the back edge.
            range.1 = if range.0 >= at { insts.len() } else { range.1.max(at) };
        }
    }
    let mut changes = vec![0isize; insts.len() + 1];
    for (start, end) in ranges.into_values() {
        changes[start] += 1;
        changes[end] -= 1;
    }
    changes.iter().fold((0, 0), |(live, most), change| (live + change, most.max(live + change))).1 as usize
}
