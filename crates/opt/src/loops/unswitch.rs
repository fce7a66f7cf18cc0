//! Moves a branch on a uniform value out of a loop, with a copy of the loop for each way.

use super::{copy_blocks, each_loop, is_inside, preheader};
use crate::flow::{add_selection_merge, gather_edges};
use crate::memory::{Space, space_of};
use crate::passes::bounds::can_nest_deeper;
use crate::passes::repair::holds_handle;
use crate::session::{Flow, Session, blocks_size};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Effects, Id, Loc, Loop, Operand, Users};

/// The largest that a loop's copies may be together, in instructions.
const LARGEST_UNSWITCHED: usize = 20_000;

/// Whether all invocations have the same value. Only then do they stay together through the new branch.
fn is_uniform(s: &Session, value: Id, budget: &mut u32) -> bool {
    let ctx = &*s.ctx;
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    let by_itself = match ctx.op(value) {
        _ if ctx.has_decoration(value, Decoration::Uniform) => return true,
        Op::Variable => {
            return ctx.storage_class(ctx.ty(value)) != StorageClass::Input
                && space_of(ctx, &s.facts, value) == Space::ReadOnly;
        }
        _ if ctx.parent(value).is_none() => return true,
        Op::Phi | Op::FunctionParameter => false,
        Op::Load => ctx.effects(value) == Effects::READS,
        _ => ctx.effects(value) == Effects::PURE,
    };
    by_itself && ctx.args(value).all(|arg| is_uniform(s, arg, budget))
}

pub(crate) fn unswitch(s: &mut Session, flow: &Flow, users: &Users) -> bool {
    if !can_nest_deeper(s.ctx, flow.function) {
        return false;
    }
    let cfg = &flow.cfg;
    // `users` no longer tells what these blocks use, so a loop whose values reach them waits a round.
    let mut rewritten: FxHashSet<Id> = FxHashSet::default();
    each_loop(s, flow, |s, blocks, _| {
        let selections = (blocks.header..blocks.continue_target)
            .filter(|&block| cfg.merge(block).is_some() && cfg.continue_target(block).is_none());
        let branch = selections
            .filter(|&block| cfg.successors(block).len() > 1)
            .map(|block| s.ctx.terminator(cfg.label(block)))
            .find(|&branch| {
                let condition = s.ctx.arg(branch, 0);
                !s.ctx.is_constant(condition)
                    && !is_inside(s.ctx, flow, blocks, condition)
                    && is_uniform(s, condition, &mut 64)
            });
        let Some(branch) = branch else { return false };
        let size = blocks_size(s.ctx, &cfg.blocks()[blocks.blocks()]) * s.ctx.targets(s.ctx.parent(branch)).count();
        let escaping = escaping_uses(s.ctx, flow, blocks, users);
        let can_join = |&(value, user): &(Id, Id)| {
            let ty = s.ctx.ty(value);
            let is_storage_only = !s.facts.is_full_scalar(s.ctx, s.ctx.scalar_type(ty));
            let fits_phi = !(s.ctx.is_pointer_type(ty) || holds_handle(s.ctx, ty) || is_storage_only);
            fits_phi && !rewritten.contains(&s.ctx.parent(user))
        };
        let fits = size <= LARGEST_UNSWITCHED && escaping.iter().all(can_join) && s.may_grow(size);
        if fits {
            split(s, flow, blocks, branch, &escaping);
            rewritten.extend(&cfg.blocks()[blocks.header..=blocks.merge]);
        }
        fits
    })
}

/// The loop's values with their users after it. The merge block's phis do not count.
fn escaping_uses(ctx: &Context, flow: &Flow, blocks: Loop, users: &Users) -> Vec<(Id, Id)> {
    let is_after = |user: Id| {
        !(is_inside(ctx, flow, blocks, user)
            || (ctx.op(user) == Op::Phi && ctx.parent(user) == flow.cfg.label(blocks.merge)))
    };
    let uses =
        super::loop_insts(ctx, flow, blocks).flat_map(|value| users.of(value).iter().map(move |&user| (value, user)));
    uses.filter(|&(_, user)| is_after(user)).collect()
}

fn split(s: &mut Session, flow: &Flow, blocks: Loop, branch: Id, escaping: &[(Id, Id)]) {
    let (cfg, ctx) = (&flow.cfg, &mut *s.ctx);
    let (header, merge, before) = (cfg.label(blocks.header), cfg.label(blocks.merge), preheader(ctx, flow, blocks));
    let exits: Vec<Id> = cfg
        .predecessors(blocks.merge)
        .iter()
        .filter(|&&from| from < blocks.merge)
        .map(|&from| cfg.label(from))
        .collect();
    // The loop gets a merge block of its own, whose phis are all that leaves it, and the copies meet in `join`.
    let (own_merge, join) = (gather_edges(ctx, merge, &exits), ctx.add_block(flow.function));
    ctx.set_arg(ctx.merge_inst(header).unwrap_or_default(), 0, own_merge);
    ctx.builder(join, Loc::NONE).branch(merge);
    ctx.retarget(own_merge, merge, join);
    let mut leaving = ctx.phis(own_merge).to_vec();
    let mut joined: FxHashMap<Id, Id> = FxHashMap::default();
    for value in leaving.clone().into_iter().chain(escaping.iter().map(|&(value, _)| value)) {
        joined.entry(value).or_insert_with(|| {
            leaving.extend((ctx.parent(value) != own_merge).then_some(value));
            let phi = ctx.create(Op::Phi, ctx.ty(value), &[], &[]);
            ctx.insert(join, 0, &[phi]);
            phi
        });
    }
    for user in escaping.iter().map(|&(_, user)| user).chain(ctx.phis(merge).to_vec()) {
        ctx.map_args(user, |_, arg| if arg == own_merge { join } else { joined.get(&arg).copied().unwrap_or(arg) });
    }

    let originals: Vec<Id> = cfg.blocks()[blocks.blocks()].iter().copied().chain([own_merge]).collect();
    let mut entries: FxHashMap<Id, Id> = FxHashMap::default();
    for &way in cfg.successors(cfg.number(ctx, ctx.parent(branch))) {
        let target = if way == blocks.merge { own_merge } else { cfg.label(way) };
        let entry = s.ctx.add_block(flow.function);
        s.copies.clear();
        s.copies.set(before, entry);
        if s.ctx.op(branch) == Op::BranchConditional {
            let value = s.ctx.constant_bool(s.ctx.arg(branch, 1) == target);
            s.copies.set(s.ctx.arg(branch, 0), value);
        }
        copy_blocks(s, flow, &originals);
        let (ctx, copy) = (&mut *s.ctx, |original: Id| s.copies.get(original));
        ctx.builder(entry, Loc::NONE).branch(copy(header));
        if ctx.op(branch) == Op::Switch {
            let zero = ctx.constant_u32(0);
            ctx.rewrite(copy(branch), Op::Switch, &[zero, copy(target)], &[]);
        }
        leaving.iter().for_each(|&value| {
            ctx.extend_operands(joined[&value], Operand::list(&[copy(value), copy(own_merge)], &[]))
        });
        entries.insert(target, entry);
    }
    let ctx = &mut *s.ctx;
    let operands: Vec<Operand> = ctx.operands(branch).collect();
    ctx.rewrite_mixed(ctx.terminator(before), ctx.op(branch), operands);
    ctx.map_args(ctx.terminator(before), |_, arg| entries.get(&arg).copied().unwrap_or(arg));
    add_selection_merge(ctx, before, join);
    originals.into_iter().for_each(|block| ctx.remove(block));
}
