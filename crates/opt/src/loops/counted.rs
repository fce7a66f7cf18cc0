//! Loops of a simple shape, and running their counters to learn what they will do.

use super::{is_inside, loop_insts};
use crate::memory::effects;
use crate::session::Flow;
use crate::simplify::is_foldable;
use crate::values::{operation_of, shape_of, value_of};
use smallvec::SmallVec;
use spirel_eval::{Value, evaluate, is_exact};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Loop};

/// How many instructions the watched values may depend on.
const MOST_INPUTS: usize = 32;

/// A loop with one way out, which is tested in every iteration, and no `continue`.
#[derive(Clone, Copy)]
pub(super) struct SimpleLoop {
    pub blocks: Loop,
    /// The block whose conditional branch leaves the loop.
    pub exit: usize,
    pub header: Id,
    pub latch: Id,
    /// The exit's branch, and where it goes while the loop goes on.
    pub branch: Id,
    pub onward: Id,
}

impl SimpleLoop {
    pub fn new(ctx: &Context, flow: &Flow, blocks: Loop) -> Option<SimpleLoop> {
        let (cfg, Loop { header, continue_target, latch, merge }) = (&flow.cfg, blocks);
        let (&[exit], &[_, _]) = (cfg.predecessors(merge), cfg.predecessors(header)) else { return None };
        let is_direct = |block: usize| {
            block == header || (flow.constructs.header(block) == Some(header) && cfg.merge(block).is_none())
        };
        // A conditional continue has no merge instruction, and would need one in a copy.
        let only_continues =
            |block: usize| cfg.successors(block).iter().all(|&next| next == continue_target || next == merge);
        let falls_through = continue_target == header
            || matches!(*cfg.predecessors(continue_target), [only] if is_direct(only) && only_continues(only));
        let branch = ctx.terminator(cfg.label(exit));
        let onward = cfg.label(cfg.successors(exit).iter().copied().find(|&next| next != merge)?);
        let header_is_plain = exit == header || cfg.successors(header).len() == 1;
        let fits = is_direct(exit)
            && ctx.op(branch) == Op::BranchConditional
            && falls_through
            && header_is_plain
            && cfg.is_reachable(latch);
        fits.then(|| SimpleLoop { blocks, exit, header: cfg.label(header), latch: cfg.label(latch), branch, onward })
    }

    /// Whether nothing happens in an iteration before the exit is tested.
    pub fn tests_first(self, ctx: &Context, flow: &Flow) -> bool {
        let prefix = Loop { merge: self.exit + 1, ..self.blocks };
        self.exit != self.blocks.latch && loop_insts(ctx, flow, prefix).all(|inst| effects(ctx, inst).is_removable())
    }

    /// What one of the header's phis starts with.
    pub fn initial(self, ctx: &Context, phi: Id) -> Id {
        ctx.incoming(phi).find(|&(_, from)| from != self.latch).map_or(Id::NONE, |(value, _)| value)
    }

    /// What one of the header's phis gets from the iteration before.
    pub fn next(self, ctx: &Context, phi: Id) -> Id {
        ctx.incoming_from(phi, self.latch).unwrap_or_default()
    }

    /// The phi that the exit compares with a value from outside, and the constant added to it each time.
    pub fn counter(self, ctx: &Context, flow: &Flow) -> Option<(Id, i64)> {
        let condition = ctx.arg(self.branch, 0);
        let mut varying = ctx.args(condition).filter(|&arg| is_inside(ctx, flow, self.blocks, arg));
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

    /// How often the loop goes past its exit, if that is at most `most`.
    pub fn trip_count(self, ctx: &Context, most: usize) -> Option<usize> {
        self.run(ctx, &[], most, |_| {})
    }

    /// [`SimpleLoop::trip_count`], which also shows `visit` the `watched` values of each of those trips.
    pub fn run(self, ctx: &Context, watched: &[Id], most: usize, mut visit: impl FnMut(&[Value])) -> Option<usize> {
        let (condition, leaves_on) = (ctx.arg(self.branch, 0), u64::from(ctx.arg(self.branch, 1) != self.onward));
        let mut run = Run { ctx, simple: self, state: SmallVec::new(), budget: MOST_INPUTS };
        watched.iter().chain([&condition]).try_for_each(|&value| run.find_phis(value))?;
        for trips in 0..=most {
            if run.value(condition)?.lanes[0] == leaves_on {
                return Some(trips);
            }
            visit(&watched.iter().map(|&value| run.value(value)).collect::<Option<SmallVec<[Value; 2]>>>()?);
            run.state = run
                .state
                .iter()
                .map(|&(phi, _)| Some((phi, run.value(self.next(ctx, phi))?)))
                .collect::<Option<_>>()?;
        }
        None
    }
}

/// A scalar integer constant, sign-extended.
pub(super) fn signed_value(ctx: &Context, constant: Id) -> Option<i64> {
    Some(shape_of(ctx, ctx.ty(constant))?.scalar.to_i64(ctx.int_value(constant)?))
}

/// Evaluates values of one iteration from the header's phis.
struct Run<'c> {
    ctx: &'c Context,
    simple: SimpleLoop,
    state: SmallVec<[(Id, Value); 2]>,
    budget: usize,
}

impl Run<'_> {
    fn find_phis(&mut self, value: Id) -> Option<()> {
        let ctx = self.ctx;
        if ctx.is_constant(value) || self.state.iter().any(|(phi, _)| *phi == value) {
            return Some(());
        }
        self.budget = self.budget.checked_sub(1)?;
        if ctx.op(value) == Op::Phi && ctx.parent(value) == self.simple.header {
            self.state.push((value, value_of(ctx, self.simple.initial(ctx, value))?));
            return self.find_phis(self.simple.next(ctx, value));
        }
        let (_, mut args) =
            operation_of(ctx, value).filter(|&(operation, _)| is_exact(operation) && is_foldable(ctx, value))?;
        args.try_for_each(|arg| self.find_phis(arg))
    }

    fn value(&self, value: Id) -> Option<Value> {
        let ctx = self.ctx;
        if ctx.is_constant(value) {
            return value_of(ctx, value);
        }
        if let Some((_, known)) = self.state.iter().find(|(phi, _)| *phi == value) {
            return Some(known.clone());
        }
        let (operation, args) = operation_of(ctx, value)?;
        let args: SmallVec<[Value; 3]> = args.map(|arg| self.value(arg)).collect::<Option<_>>()?;
        evaluate(operation, shape_of(ctx, ctx.ty(value))?, &args)
    }
}
