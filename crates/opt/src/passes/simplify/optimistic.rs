//! Sparse conditional constant propagation. It assumes that a value is constant, and a block dead,
//! until shown otherwise, so it also finds the values that a loop keeps as they are.

use super::{Folded, Jobs, Simplifier};
use crate::editor::Editor;
use crate::passes::flow::decided_target;
use spirel_grammar::Op;
use spirel_ir::{Context, Effects, Id, Table};

/// Each sweep takes in one more trip round the back edges. A function that needs more is left as it is.
const MOST_SWEEPS: usize = 64;

/// Whether some loop has a phi that starts as a constant, and changes only under a test of itself or to
/// that constant. For any other phi, optimism seldom finds more than the plain walk.
pub(crate) fn may_keep_constant(e: &mut Editor) -> bool {
    let (flow, ctx) = (e.flow(), &*e.ctx);
    let condition_of = |join: Id| {
        let header = flow.constructs.merge_of(flow.cfg.block_of(ctx, join)?)?;
        ctx.args(ctx.terminator(flow.cfg.label(header))).next()
    };
    let may_keep = |phi: Id, next: Id| {
        let tests_itself = || {
            condition_of(next).is_some_and(|condition| condition == phi || ctx.args(condition).any(|arg| arg == phi))
        };
        let adds_nothing =
            || ctx.incoming(next).all(|(value, _)| value == phi || ctx.args(phi).any(|start| start == value));
        ctx.op(next) == Op::Phi && ctx.args(next).any(|arg| arg == phi) && (tests_itself() || adds_nothing())
    };
    let headers = flow.cfg.numbers().filter(|&block| flow.cfg.continue_target(block).is_some());
    let mut phis = headers.flat_map(|header| ctx.phis(flow.cfg.label(header)));
    phis.any(|&phi| ctx.args(phi).any(|value| ctx.is_constant(value)) && ctx.args(phi).any(|next| may_keep(phi, next)))
}

/// Replaces the values that are constant. Branches on them stay.
pub(crate) fn propagate_optimistically(e: &mut Editor) {
    let flow = &*e.flow();
    // For each instruction: nothing yet, a constant, the one target of a branch, or itself if it varies.
    let mut values = std::mem::take(e.copies);
    values.clear();
    e.ctx.params(flow.function).iter().for_each(|&param| values.set(param, param));
    let mut simplifier = Simplifier::new(e, flow, Jobs { constants: true, ..Jobs::NONE });
    let mut reached = vec![false; flow.cfg.blocks().len()];
    reached[0] = true;
    if (0..MOST_SWEEPS).any(|_| !simplifier.sweep_lattice(&mut values, &mut reached)) {
        e.ctx.rebuild_function(flow.function, |b, inst| {
            if let Some(constant) = values.get(inst).some().filter(|&value| b.is_constant(value)) {
                b.replace(inst, constant);
            }
        });
    }
    *e.copies = values;
}

impl Simplifier<'_> {
    /// Returns whether anything changed.
    fn sweep_lattice(&mut self, values: &mut Table<Id>, reached: &mut [bool]) -> bool {
        let (cfg, mut changed) = (&self.flow.cfg, false);
        for block in cfg.numbers() {
            let label = cfg.label(block);
            for position in 0..if reached[block] { self.ctx.insts(label).len() } else { 0 } {
                let (inst, before) = (self.ctx.insts(label)[position], values.get(self.ctx.insts(label)[position]));
                if before == inst {
                    continue;
                }
                let found = match self.ctx.op(inst) {
                    Op::Phi => self.meet(inst, block, values, reached),
                    _ => self.evaluate_with(inst, before, values),
                };
                let after = if before.is_none() || before == found { found } else { inst };
                values.set(inst, after);
                changed |= after != before;
            }
            if reached[block] {
                let taken = values.get(self.ctx.terminator(label));
                self.taken[block] = (self.ctx.op(taken) == Op::Label).then(|| cfg.number(self.ctx, taken));
                let successors = self.taken[block].as_ref().map_or(cfg.successors(block), std::slice::from_ref);
                successors.iter().for_each(|&next| reached[next] = true);
            }
        }
        changed
    }

    fn meet(&self, phi: Id, block: usize, values: &Table<Id>, reached: &[bool]) -> Id {
        let ctx = &*self.ctx;
        let is_live = |from: usize| reached[from] && self.taken[from].is_none_or(|target| target == block);
        let live = ctx.incoming(phi).filter(|&(_, from)| is_live(self.flow.cfg.number(ctx, from)));
        let mut known = live
            .filter_map(|(value, _)| if ctx.parent(value).is_none() { Some(value) } else { values.get(value).some() });
        let first = known.next().filter(|&first| ctx.is_constant(first));
        first.filter(|&first| known.all(|value| value == first)).unwrap_or(phi)
    }

    /// What an instruction gives, or where a branch goes, with the constants found so far as operands.
    fn evaluate_with(&mut self, inst: Id, before: Id, values: &Table<Id>) -> Id {
        let constant = |ctx: &Context, arg: Id| {
            Some(values.get(arg).some().unwrap_or(arg)).filter(|&value| ctx.is_constant(value))
        };
        let (ctx, is_known) = (&*self.ctx, |arg: Id| constant(self.ctx, arg).is_some());
        let is_value = |&arg: &Id| ctx.ty(arg).is_some();
        if ctx.op(inst) == Op::Branch || !ctx.args(inst).filter(is_value).all(is_known) {
            return inst;
        }
        // An operand never turns into another constant.
        if before.is_some() {
            return before;
        }
        if ctx.effects(inst) != Effects::PURE || !ctx.args(inst).any(is_known) {
            return inst;
        }
        let trial = self.ctx.clone_inst(inst);
        self.ctx.map_args(trial, |ctx, arg| constant(ctx, arg).unwrap_or(arg));
        match self.fold(trial) {
            Some(Folded::Value(value)) => value,
            _ => decided_target(self.ctx, trial).unwrap_or(inst),
        }
    }
}
