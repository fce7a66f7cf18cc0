//! Unrolls the loops that are marked `Unroll` and run a known number of times.

use crate::flow::end_in_branch;
use crate::session::{Flow, Session, blocks_size, replace_value};
use crate::values::{operation_of, shape_of, value_of};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_eval::{Value, evaluate, is_exact};
use spirel_grammar::{LoopControl, Op};
use spirel_ir::{Context, Id, Loop};

/// The largest that one loop may become, in instructions.
pub const LARGEST_UNROLLED: usize = 250_000;
/// How many instructions the exit condition may depend on.
const MOST_INPUTS: usize = 32;

/// Which loops to unroll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unrolling {
    /// Those marked `Unroll`.
    pub marked: bool,
    /// Those that run at most once.
    pub trivial: bool,
}

/// A loop with one way out, which is tested in every iteration, and no `continue`.
#[derive(Clone, Copy)]
pub(crate) struct SimpleLoop {
    pub blocks: Loop,
    /// The block whose conditional branch leaves the loop.
    pub exit: usize,
}

impl SimpleLoop {
    pub fn new(ctx: &Context, flow: &Flow, blocks: Loop) -> Option<SimpleLoop> {
        let (cfg, Loop { header, continue_target, latch, merge }) = (&flow.cfg, blocks);
        let (&[exit], &[_, _]) = (cfg.predecessors(merge), cfg.predecessors(header)) else { return None };
        let is_direct = |block: usize| {
            block == header || (flow.constructs.header(block) == Some(header) && cfg.merge(block).is_none())
        };
        let falls_through =
            continue_target == header || matches!(*cfg.predecessors(continue_target), [only] if is_direct(only));
        let tests = ctx.op(ctx.terminator(cfg.label(exit))) == Op::BranchConditional && cfg.successors(exit).len() == 2;
        let header_is_plain = exit == header || cfg.successors(header).len() == 1;
        (is_direct(exit) && tests && falls_through && header_is_plain && cfg.is_reachable(latch))
            .then_some(SimpleLoop { blocks, exit })
    }

    /// The block that the exit's branch goes to while the loop goes on.
    pub fn onward(self, flow: &Flow) -> usize {
        flow.cfg.successors(self.exit).iter().copied().find(|&next| next != self.blocks.merge).unwrap_or_default()
    }

    /// Whether the loop is a tree reduction, which halves a stride between barriers. Its steps cannot
    /// overlap or fold, so copies only add code; the mark stays for the driver.
    fn is_reduction(self, ctx: &Context, flow: &Flow) -> bool {
        let (header, latch) = (flow.cfg.label(self.blocks.header), flow.cfg.label(self.blocks.latch));
        let counts = |counter: Id| {
            ctx.incoming_from(counter, latch).is_some_and(|next| matches!(ctx.op(next), Op::IAdd | Op::ISub))
        };
        let condition = ctx.arg(ctx.terminator(flow.cfg.label(self.exit)), 0);
        let mut insts = flow.cfg.blocks()[self.blocks.blocks()].iter().flat_map(|&block| ctx.insts(block));
        ctx.args(condition).any(|arg| ctx.op(arg) == Op::Phi && ctx.parent(arg) == header && !counts(arg))
            && insts.any(|&inst| ctx.op(inst) == Op::ControlBarrier)
    }

    /// How often the loop goes past its exit, found by running what the condition depends on.
    pub fn trip_count(self, ctx: &Context, flow: &Flow, most: usize) -> Option<usize> {
        let (header, latch) = (flow.cfg.label(self.blocks.header), flow.cfg.label(self.blocks.latch));
        let branch = ctx.terminator(flow.cfg.label(self.exit));
        let leaves_on = u64::from(ctx.arg(branch, 1) == flow.cfg.label(self.blocks.merge));
        let mut run = Run { ctx, values: FxHashMap::default(), header, phis: SmallVec::new(), budget: MOST_INPUTS };
        run.find_phis(ctx.arg(branch, 0), latch)?;
        let initial = |&phi: &Id| Some((phi, value_of(ctx, ctx.incoming(phi).find(|&(_, from)| from != latch)?.0)?));
        let mut state: SmallVec<[(Id, Value); 2]> = run.phis.iter().map(initial).collect::<Option<_>>()?;
        for trips in 0..=most {
            run.values.clear();
            run.values.extend(state.iter().cloned());
            if run.value(ctx.arg(branch, 0))?.lanes[0] == leaves_on {
                return Some(trips);
            }
            state
                .iter_mut()
                .try_for_each(|(phi, value)| run.value(ctx.incoming_from(*phi, latch)?).map(|next| *value = next))?;
        }
        None
    }
}

/// Evaluates values of one iteration from the header's phis.
struct Run<'c> {
    ctx: &'c Context,
    values: FxHashMap<Id, Value>,
    header: Id,
    phis: SmallVec<[Id; 2]>,
    budget: usize,
}

impl Run<'_> {
    fn find_phis(&mut self, value: Id, latch: Id) -> Option<()> {
        let ctx = self.ctx;
        if ctx.is_constant(value) || self.phis.contains(&value) {
            return Some(());
        }
        self.budget = self.budget.checked_sub(1)?;
        if ctx.op(value) == Op::Phi && ctx.parent(value) == self.header {
            self.phis.push(value);
            return self.find_phis(ctx.incoming_from(value, latch)?, latch);
        }
        let (_, first) = operation_of(ctx, value)
            .filter(|&(operation, _)| is_exact(operation) && crate::simplify::is_foldable(ctx, value))?;
        ctx.args(value).skip(first.min(1)).try_for_each(|arg| self.find_phis(arg, latch))
    }

    fn value(&mut self, value: Id) -> Option<Value> {
        let ctx = self.ctx;
        if ctx.is_constant(value) {
            return value_of(ctx, value);
        }
        if let Some(known) = self.values.get(&value) {
            return Some(known.clone());
        }
        let (operation, first) = operation_of(ctx, value)?;
        let args: SmallVec<[Value; 3]> =
            ctx.args(value).skip(first.min(1)).map(|arg| self.value(arg)).collect::<Option<_>>()?;
        evaluate(operation, shape_of(ctx, ctx.ty(value))?, &args)
    }
}

pub(crate) fn has_control(ctx: &Context, header: Id, control: LoopControl) -> bool {
    ctx.merge_inst(header).is_some_and(|merge| LoopControl(ctx.literal(merge, 2)).contains(control))
}

/// Unrolls the innermost loops that can be. The caller prunes what follows each last test of the exit,
/// and calls again for the loops around them.
pub(crate) fn unroll(s: &mut Session, flow: &Flow, which: Unrolling) -> bool {
    let cfg = &flow.cfg;
    let mut added = Vec::new();
    let (mut changed, mut nearest_change, mut nearest_loop) = (false, usize::MAX, usize::MAX);
    for blocks in Loop::all(cfg).rev().filter(|blocks| cfg.is_reachable(blocks.header)) {
        let is_innermost = std::mem::replace(&mut nearest_loop, blocks.header) >= blocks.merge;
        // Copies of a loop that stays a loop gain nothing.
        let is_asked =
            which.marked && is_innermost && has_control(s.ctx, cfg.label(blocks.header), LoopControl::Unroll);
        let is_allowed =
            is_asked || (which.trivial && !has_control(s.ctx, cfg.label(blocks.header), LoopControl::DontUnroll));
        let Some(simple) = SimpleLoop::new(s.ctx, flow, blocks)
            .filter(|_| s.facts.structured && is_allowed && blocks.merge <= nearest_change)
        else {
            continue;
        };
        let size = || blocks_size(s.ctx, &cfg.blocks()[blocks.blocks()]);
        let Some(trips) = simple.trip_count(s.ctx, flow, if is_asked { LARGEST_UNROLLED / size() } else { 1 }) else {
            continue;
        };
        let size = size();
        if !(which.trivial && trips > 1 && simple.is_reduction(s.ctx, flow)) && s.may_grow(trips * size) {
            unroll_fully(s, flow, simple, trips, &mut added);
            (changed, nearest_change) = (true, blocks.header);
        }
    }
    if changed {
        added.into_iter().for_each(|block| s.ctx.append_block(flow.function, block));
    }
    changed
}

/// Puts `trips` copies of the loop before it. The original is then the last pass, up to the exit, so
/// the code after the loop keeps its operands.
fn unroll_fully(s: &mut Session, flow: &Flow, simple: SimpleLoop, trips: usize, added: &mut Vec<Id>) {
    let (ctx, cfg, blocks) = (&mut *s.ctx, &flow.cfg, simple.blocks);
    let [header, latch, exit, merge] =
        [blocks.header, blocks.latch, simple.exit, blocks.merge].map(|block| cfg.label(block));
    let phis = ctx.phis(header).to_vec();
    let outside = |&(_, from): &(Id, Id)| from != latch;
    let mut values: Vec<Id> = phis.iter().filter_map(|&phi| Some(ctx.incoming(phi).find(outside)?.0)).collect();
    let mut previous = cfg.label(cfg.predecessors(blocks.header)[0]);
    ctx.take_merge_inst(header);
    end_in_branch(ctx, exit, cfg.label(simple.onward(flow)));
    // The block that the previous pass branches to for now.
    let mut open_target = header;
    for _ in 0..trips {
        s.copies.clear();
        phis.iter().zip(&values).for_each(|(&phi, &value)| s.copies.set(phi, value));
        added.extend(ctx.clone_blocks(&cfg.blocks()[blocks.blocks()], &mut s.copies));
        let copy = |original: Id| s.copies.get(original).some().unwrap_or(original);
        ctx.retarget(previous, open_target, copy(header));
        values = phis.iter().filter_map(|&phi| ctx.incoming_from(phi, latch)).map(copy).collect();
        (previous, open_target) = (copy(latch), copy(header));
        hand_over_roles(ctx, flow, blocks, copy(header));
    }
    ctx.retarget(previous, open_target, header);
    end_in_branch(ctx, exit, merge);
    phis.iter().zip(values).for_each(|(&phi, value)| replace_value(ctx, phi, value));
    ctx.rebuild_block(header, |_, _| {});
    // What follows the exit in the last pass is dead, and must not seem to loop.
    if exit != latch {
        ctx.rewrite(ctx.terminator(latch), Op::Unreachable, &[], &[]);
    }
}

/// A loop's header may also be the merge block or continue target of an outer construct, whose merge
/// instruction must then name the first copy.
fn hand_over_roles(ctx: &mut Context, flow: &Flow, blocks: Loop, copy: Id) {
    let header = flow.cfg.label(blocks.header);
    let outer = [flow.constructs.merge_of(blocks.header), flow.constructs.continue_of(blocks.header)];
    for merge in outer
        .into_iter()
        .flatten()
        .filter_map(|outer| ctx.merge_inst(flow.cfg.label(outer)))
        .collect::<SmallVec<[Id; 2]>>()
    {
        ctx.map_args(merge, |_, target| if target == header { copy } else { target });
    }
}
