//! Passes over structured loops, and the edits that they share.

mod counted;
mod dependence;
pub(crate) mod fission;
pub(crate) mod fusion;
pub(crate) mod invariant;
pub(crate) mod peel;
pub(crate) mod unroll;
pub(crate) mod unswitch;

use crate::flow::gather_edges;
use crate::session::{Flow, Session};
use counted::SimpleLoop;
use rustc_hash::FxHashMap;
use spirel_grammar::LoopControl;
use spirel_ir::{Context, Id, Loc, Loop};

pub(crate) fn has_control(ctx: &Context, header: Id, control: LoopControl) -> bool {
    ctx.merge_inst(header).is_some_and(|merge| LoopControl(ctx.literal(merge, 2)).contains(control))
}

/// Visits the reachable loops from the last to the first, so inner ones before outer ones. Once
/// `change` has changed a loop, it skips those around it, of which the flow knows nothing new.
fn each_loop(s: &mut Session, flow: &Flow, mut change: impl FnMut(&mut Session, Loop, bool) -> bool) -> bool {
    let (mut nearest_change, mut nearest_loop) = (usize::MAX, usize::MAX);
    for blocks in Loop::all(&flow.cfg).rev().filter(|blocks| flow.cfg.is_reachable(blocks.header)) {
        let is_innermost = std::mem::replace(&mut nearest_loop, blocks.header) >= blocks.merge;
        if s.facts.structured && blocks.merge < nearest_change && change(s, blocks, is_innermost) {
            nearest_change = blocks.header;
        }
    }
    if nearest_change != usize::MAX {
        s.ctx.drop_removed(flow.function);
        s.ctx.sort_blocks(flow.function);
    }
    nearest_change != usize::MAX
}

/// A loop's header may also be the merge block or continue target of an outer construct. This gives
/// those roles to a block that now comes before it.
fn hand_over_roles(ctx: &mut Context, flow: &Flow, blocks: Loop, to: Id) {
    let header = flow.cfg.label(blocks.header);
    let outer = [flow.constructs.merge_of(blocks.header), flow.constructs.continue_of(blocks.header)];
    for outer in outer.into_iter().flatten().filter(|&outer| outer != blocks.header) {
        if let Some(merge) = ctx.merge_inst(flow.cfg.label(outer)) {
            ctx.map_args(merge, |_, target| if target == header { to } else { target });
        }
    }
}

/// A block that only leads into a loop, and is the only way in. It is added if need be.
fn preheader(ctx: &mut Context, flow: &Flow, blocks: Loop) -> Id {
    let cfg = &flow.cfg;
    let entering = cfg.predecessors(blocks.header).iter().copied().filter(|&from| from != blocks.latch);
    let entering: Vec<usize> = entering.collect();
    let has_role = flow.constructs.merge_of(blocks.header).is_some()
        || flow.constructs.continue_of(blocks.header).is_some_and(|of| of != blocks.header);
    if let [only] = entering[..]
        && !has_role
        && cfg.merge(only).is_none()
        && ctx.targets(cfg.label(only)).count() == 1
    {
        return cfg.label(only);
    }
    let sources: Vec<Id> = entering.into_iter().map(|from| cfg.label(from)).collect();
    let gate = gather_edges(ctx, cfg.label(blocks.header), &sources);
    ctx.append_block(flow.function, gate);
    hand_over_roles(ctx, flow, blocks, gate);
    gate
}

/// Copies blocks into the function. `s.copies` then maps each original to its copy.
fn copy_blocks(s: &mut Session, flow: &Flow, blocks: &[Id]) {
    s.ctx.clone_blocks(blocks, &mut s.copies).into_iter().for_each(|block| s.ctx.append_block(flow.function, block));
}

/// Puts a copy of a loop before it, as `s.copies` then tells. With `resumes`, the original starts
/// where the copy stopped.
fn duplicate_before(s: &mut Session, flow: &Flow, simple: SimpleLoop, resumes: bool) {
    let (cfg, before) = (&flow.cfg, preheader(s.ctx, flow, simple.blocks));
    let (header, between) = (cfg.label(simple.blocks.header), s.ctx.add_block(flow.function));
    s.copies.clear();
    s.copies.set(cfg.label(simple.blocks.merge), between);
    copy_blocks(s, flow, &cfg.blocks()[simple.blocks.blocks()]);
    s.ctx.retarget(before, header, s.copies.get(header));
    for phi in s.ctx.phis(header).to_vec() {
        let entry = (1..s.ctx.arg_count(phi)).step_by(2).find(|&at| s.ctx.arg(phi, at) == before).unwrap_or(1);
        s.ctx.set_arg(phi, entry, between);
        if resumes {
            // A value leaves its loop through a phi, which is the form that other loop optimizers expect.
            let (ty, entries) = (s.ctx.ty(phi), [s.copies.get(phi), s.copies.get(cfg.label(simple.exit))]);
            let last = s.ctx.builder(between, Loc::NONE).add(spirel_grammar::Op::Phi, ty, &entries, &[]);
            s.ctx.set_arg(phi, entry - 1, last);
        }
    }
    s.ctx.builder(between, Loc::NONE).branch(header);
}

/// The instructions of a loop, without debug information.
fn loop_insts<'c>(ctx: &'c Context, flow: &'c Flow, blocks: Loop) -> impl Iterator<Item = Id> + 'c {
    flow.cfg.blocks()[blocks.blocks()]
        .iter()
        .flat_map(|&block| ctx.insts(block))
        .copied()
        .filter(|&inst| !ctx.is_debug(inst) && !ctx.is_removed(inst))
}

fn is_inside(ctx: &Context, flow: &Flow, blocks: Loop, value: Id) -> bool {
    let parent = ctx.parent(value);
    ctx.op(parent) == spirel_grammar::Op::Label
        && flow.cfg.find(ctx, parent).is_some_and(|block| blocks.blocks().contains(&block))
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
