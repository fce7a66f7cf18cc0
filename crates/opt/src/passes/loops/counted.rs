//! Loops of a simple shape.

use super::counting::{Exit, Trips};
use super::{insts_of, is_inside};
use crate::analysis::facts::Facts;
use crate::analysis::memory::effects;
use crate::analysis::values::shape_of;
use spirel_grammar::Op;
use spirel_ir::{Context, Flow, Id, Loop};

/// A loop with one way out, which is tested in every iteration, and no `continue`.
#[derive(Clone, Copy)]
pub(super) struct SimpleLoop {
    pub of: Loop,
    pub exit: Exit,
    pub header: Id,
    pub latch: Id,
    pub merge: Id,
}

/// Whether a loop's iteration has a second way to its continue target, or one that a copy without
/// the loop's merge instruction could not take.
pub(super) fn has_continue(Flow { cfg, constructs, .. }: &Flow, of: Loop) -> bool {
    let is_direct = |block: usize| {
        block == of.header || (constructs.header(block) == Some(of.header) && cfg.merge(block).is_none())
    };
    let only_continues =
        |block: usize| cfg.successors(block).iter().all(|&next| next == of.continue_target || Some(next) == of.merge);
    let falls_through =
        matches!(*cfg.predecessors(of.continue_target), [only] if is_direct(only) && only_continues(only));
    cfg.is_structured() && of.continue_target != of.header && !falls_through
}

impl SimpleLoop {
    pub fn new(ctx: &Context, flow: &Flow, of: Loop) -> Option<SimpleLoop> {
        let (cfg, merge) = (&flow.cfg, of.merge?);
        let mut exits = cfg.predecessors(merge).iter().filter(|&&from| flow.loops().contains(of, from));
        let (Some(&block), None, &[_, _]) = (exits.next(), exits.next(), cfg.predecessors(of.header)) else {
            return None;
        };
        let header_is_plain = block == of.header || cfg.successors(of.header).len() == 1 || !cfg.is_structured();
        let exit = (header_is_plain && !has_continue(flow, of)).then(|| Exit::at(ctx, flow, of, block))??;
        Some(SimpleLoop { of, exit, header: cfg.label(of.header), latch: cfg.label(of.latch), merge: cfg.label(merge) })
    }

    /// The blocks up to the exit and with it, and those after it.
    pub fn split_at_exit(self, flow: &Flow) -> (&[usize], &[usize]) {
        let blocks = flow.loops().blocks(self.of);
        blocks.split_at(blocks.iter().take_while(|&&block| block != self.exit.block).count() + 1)
    }

    /// Whether nothing happens in an iteration before the exit is tested.
    pub fn tests_first(self, ctx: &Context, flow: &Flow) -> bool {
        self.exit.block != self.of.latch
            && insts_of(ctx, flow, self.split_at_exit(flow).0).all(|inst| effects(ctx, inst).is_removable())
    }

    /// What one of the header's phis starts with.
    pub fn initial(self, ctx: &Context, phi: Id) -> Id {
        self.exit.initial(ctx, phi)
    }

    /// What one of the header's phis gets from the iteration before.
    pub fn next(self, ctx: &Context, phi: Id) -> Id {
        self.exit.next(ctx, phi)
    }

    pub fn condition(self, ctx: &Context) -> Id {
        ctx.arg(self.exit.branch, 0)
    }

    /// The phi that the exit compares with a value from outside, and the constant added to it each time.
    pub fn counter(self, ctx: &Context, flow: &Flow) -> Option<(Id, i64)> {
        let mut varying = ctx.args(self.condition(ctx)).filter(|&arg| is_inside(ctx, flow, self.of, arg));
        let phi = varying
            .next()
            .filter(|&phi| ctx.op(phi) == Op::Phi && ctx.parent(phi) == self.header && varying.next().is_none())?;
        Some((phi, self.step(ctx, phi)?))
    }

    /// The constant that each iteration adds to one of the header's phis.
    pub fn step(self, ctx: &Context, phi: Id) -> Option<i64> {
        let next = self.next(ctx, phi);
        let side = (0..2).find(|&side| {
            matches!((ctx.op(next), side), (Op::IAdd, _) | (Op::ISub, 0)) && ctx.arg(next, side) == phi
        })?;
        let step = signed_value(ctx, ctx.arg(next, 1 - side))?;
        Some(if ctx.op(next) == Op::ISub { step.checked_neg()? } else { step }).filter(|&step| step != 0)
    }

    /// How often the loop goes past its exit, if that is known and at most `most`.
    pub fn trip_count(self, ctx: &Context, facts: &Facts, most: usize) -> Option<usize> {
        self.exit.run(ctx, facts, None, most, |_| {}).and_then(Trips::exact)
    }
}

/// A scalar integer constant, sign-extended.
pub(super) fn signed_value(ctx: &Context, constant: Id) -> Option<i64> {
    Some(shape_of(ctx, ctx.ty(constant))?.scalar.to_i64(ctx.int_value(constant)?))
}

/// The loop that `counter` counts in, if `inst` runs once with each of its values from 0 to `count - 1`.
pub(crate) fn counts_from_zero(
    ctx: &Context,
    facts: &Facts,
    flow: &Flow,
    counter: Id,
    inst: Id,
    count: usize,
) -> Option<Loop> {
    let of = flow.loops().at(flow.cfg.block_of(ctx, counter).filter(|_| ctx.op(counter) == Op::Phi)?)?;
    let (simple, block) = (SimpleLoop::new(ctx, flow, of)?, flow.cfg.block_of(ctx, inst)?);
    let is_before_exit = flow.dominators().dominates(block, simple.exit.block);
    (flow.loops().running(block)?.header == of.header
        && flow.dominators().dominates(block, of.latch)
        && ctx.int_value(simple.initial(ctx, counter)) == Some(0)
        && simple.step(ctx, counter) == Some(1)
        && simple.trip_count(ctx, facts, count)? + usize::from(is_before_exit) == count)
        .then_some(of)
}
