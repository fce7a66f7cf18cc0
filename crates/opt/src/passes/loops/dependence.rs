//! Whether the memory accesses of two loop bodies may be reordered across iterations.

use super::counted::{SimpleLoop, signed_value};
use super::{is_inside, loop_insts};
use crate::analysis::memory::{Space, effects, is_ordinary, may_alias, picks_descriptor, space_of};
use crate::editor::Editor;
use rustc_hash::FxHashSet;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Effects, Flow, Id};

/// The most loads and stores of a loop that are compared, since each pair is.
const MOST_ACCESSES: usize = 256;

/// An index of the form `factor * counter + base + offset`, where `base` is the same in every iteration.
#[derive(Clone, Copy)]
struct Affine {
    factor: i64,
    base: Id,
    offset: i64,
}

/// A loop with a counter, and nothing in it but computation, loads and stores.
#[derive(Clone, Copy)]
pub(super) struct Body {
    pub simple: SimpleLoop,
    pub counter: Id,
    pub step: i64,
}

/// The Function variables that nothing reads, so that the order of stores to them does not matter.
pub(super) fn unread_variables(ctx: &Context, function: Id) -> FxHashSet<Id> {
    let is_local =
        |&inst: &Id| ctx.op(inst) == Op::Variable && ctx.storage_class(ctx.ty(inst)) == StorageClass::Function;
    let mut unread: FxHashSet<Id> = ctx
        .function_insts(function)
        .filter(is_local)
        .filter(|&inst| ctx.is_plain_type(ctx.pointee(ctx.ty(inst))))
        .collect();
    for inst in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
        ctx.args(inst).skip(usize::from(ctx.op(inst) == Op::Store)).for_each(|arg| _ = unread.remove(&arg));
    }
    unread
}

impl Body {
    pub fn new(ctx: &Context, flow: &Flow, simple: SimpleLoop) -> Option<Body> {
        let (counter, step) = simple.counter(ctx, flow)?;
        Some(Body { simple, counter, step })
    }

    /// For comparing accesses within one loop, any phi that steps by a constant serves as the counter.
    pub fn of_any_counter(ctx: &Context, simple: SimpleLoop) -> Option<Body> {
        ctx.phis(simple.header)
            .iter()
            .find_map(|&counter| Some(Body { simple, counter, step: simple.step(ctx, counter)? }))
    }

    /// The loop's loads and stores, unless it has any other effect.
    pub fn accesses(ctx: &Context, flow: &Flow, simple: SimpleLoop) -> Option<Vec<Id>> {
        let found: Vec<Id> =
            loop_insts(ctx, flow, simple.of).filter(|&inst| effects(ctx, inst) != Effects::PURE).collect();
        (found.len() <= MOST_ACCESSES
            && found.iter().all(|&inst| matches!(ctx.op(inst), Op::Load | Op::Store) && is_ordinary(ctx, inst)))
        .then_some(found)
    }

    fn affine(self, ctx: &Context, flow: &Flow, value: Id, depth: u32) -> Option<Affine> {
        let constant = |offset: i64| Affine { factor: 0, base: Id::NONE, offset };
        if let Some(number) = signed_value(ctx, value) {
            // Small numbers, so that no sum or product here can wrap around.
            return (number.abs() < 1 << 16).then(|| constant(number));
        }
        if value == self.counter {
            return Some(Affine { factor: 1, ..constant(0) });
        }
        let sides = || {
            Some((
                self.affine(ctx, flow, ctx.arg(value, 0), depth + 1)?,
                self.affine(ctx, flow, ctx.arg(value, 1), depth + 1)?,
            ))
        };
        let combined = match (depth < 4 && matches!(ctx.op(value), Op::IAdd | Op::ISub | Op::IMul))
            .then(sides)
            .flatten()
        {
            Some((a, b)) if ctx.op(value) == Op::IAdd && (a.base.is_none() || b.base.is_none()) => {
                Some(Affine { factor: a.factor + b.factor, base: a.base.max(b.base), offset: a.offset + b.offset })
            }
            Some((a, b)) if ctx.op(value) == Op::ISub && b.base.is_none() => {
                Some(Affine { factor: a.factor - b.factor, offset: a.offset - b.offset, ..a })
            }
            Some((a, b))
                if ctx.op(value) == Op::IMul && a.base.is_none() && b.base.is_none() && a.factor * b.factor == 0 =>
            {
                Some(Affine {
                    factor: a.factor * b.offset + b.factor * a.offset,
                    base: Id::NONE,
                    offset: a.offset * b.offset,
                })
            }
            _ => None,
        };
        let combined = combined.filter(|index| index.factor.abs().max(index.offset.abs()) < 1 << 16);
        combined.or((!is_inside(ctx, flow, self.simple.of, value)).then_some(Affine { base: value, ..constant(0) }))
    }
}

/// Whether the access `early` in one iteration never touches what `late` touched in an earlier one, or
/// with `or_same` in the same one. The two loops have the same counter values; they may be one loop.
pub(super) fn keeps_order(
    e: &Editor,
    flow: &Flow,
    bodies: [Option<Body>; 2],
    [early, late]: [Id; 2],
    or_same: bool,
) -> bool {
    let ctx = &*e.ctx;
    let (a, b) = (ctx.pointer(early), ctx.pointer(late));
    let (space, other_space) = (space_of(ctx, &e.facts, a), space_of(ctx, &e.facts, b));
    let (root, other_root) = (ctx.pointer_root(a), ctx.pointer_root(b));
    if (ctx.op(early) == Op::Load && ctx.op(late) == Op::Load) || space.bits() & other_space.bits() == 0 {
        return true;
    }
    if root != other_root {
        return space == other_space && !may_alias(ctx, &e.facts, space, root, other_root);
    }
    let [Some(first), Some(second)] = bodies else { return false };
    // Indices into a variable stay within their arrays. From any other pointer, only whole steps are sure to be apart.
    let is_direct = |pointer: Id| {
        ctx.chain(pointer).is_some_and(|chain| {
            let steps_aside = chain.element.is_some() && chain.base_type.is_none() && ctx.indices(pointer).len() == 0;
            chain.base == root && (steps_aside || (chain.is_plain() && ctx.op(root) == Op::Variable))
        })
    };
    let runs_once_more = [(first, early), (second, late)].iter().any(|(body, access)| {
        flow.cfg.block_of(ctx, *access).is_none_or(|block| body.simple.split_at_exit(flow).0.contains(&block))
    });
    let separates = |(left, right): (Id, Id)| {
        let (left, right) = (first.affine(ctx, flow, left, 0)?, second.affine(ctx, flow, right, 0)?);
        let (gap, stride) = (right.offset - left.offset, left.factor.checked_mul(first.step)?);
        (left.factor == right.factor && left.base == right.base).then_some(())?;
        // They meet where `early` is `gap / stride` iterations ahead.
        let is_beyond = |ahead: i64| {
            let most = usize::try_from(ahead - i64::from(runs_once_more));
            most.is_ok_and(|most| first.simple.trip_count(ctx, &e.facts, most).is_some())
        };
        Some(if stride == 0 {
            gap != 0
        } else {
            gap % stride != 0 || gap / stride < i64::from(!or_same) || is_beyond(gap / stride)
        })
    };
    is_direct(a)
        && is_direct(b)
        && ctx.chain(a).map(|chain| chain.first_index) == ctx.chain(b).map(|chain| chain.first_index)
        && !(space == Space::Buffer && picks_descriptor(ctx, root))
        && ctx.args(a).zip(ctx.args(b)).skip(1).any(|pair| separates(pair) == Some(true))
}
