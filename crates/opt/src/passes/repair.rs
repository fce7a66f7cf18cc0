//! Makes a function legal again after a pass has moved its values or edges.

use super::promote::{Promotion, promote};
use super::sweep::{Sweep, sweep};
use crate::memory::is_access_chain;
use crate::session::{Facts, Flow, Session, replace_value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Capability, Op, StorageClass};
use spirel_ir::{Builder, Context, Dominators, Id};

/// Whether a type is or holds an image, a sampler or the like.
pub(crate) fn holds_handle(ctx: &Context, ty: Id) -> bool {
    !ctx.is_plain_type(ty) && ctx.type_contains(ty, |ty| is_handle(ctx, ty))
}

pub(crate) fn is_handle(ctx: &Context, ty: Id) -> bool {
    matches!(ctx.op(ty), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR)
}

/// Whether an instruction makes or loads an image or a sampler, which must be used in the same block.
#[inline]
pub(crate) fn is_tied_to_block(ctx: &Context, inst: Id) -> bool {
    match ctx.op(inst) {
        Op::Load => {
            matches!(ctx.op(ctx.ty(inst)), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage)
                && is_remakeable(ctx, inst)
        }
        Op::CopyObject => matches!(ctx.op(ctx.ty(inst)), Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage),
        op => matches!(op, Op::SampledImage | Op::Image),
    }
}

/// Whether a value must not pass through a phi, and gives the same result wherever it is computed again.
fn is_remakeable(ctx: &Context, value: Id) -> bool {
    match ctx.op(value) {
        Op::SampledImage
        | Op::Image
        | Op::ImageTexelPointer
        | Op::UntypedAccessChainKHR
        | Op::UntypedInBoundsAccessChainKHR => true,
        Op::CopyObject => ctx.is_pointer_type(ctx.ty(value)) || holds_handle(ctx, ctx.ty(value)),
        Op::Load => ctx.storage_class(ctx.ty(ctx.arg(value, 0))) == StorageClass::UniformConstant,
        op => is_access_chain(op),
    }
}

/// Places a copy of `value`, and first of those of its operands that `is_missing` names.
fn remake(
    b: &mut Builder,
    value: Id,
    is_missing: &dyn Fn(&Context, Id) -> bool,
    other: &mut dyn FnMut(&mut Builder, Id) -> Id,
) -> Id {
    let mut copies: FxHashMap<Id, Id> = FxHashMap::default();
    let mut pending = vec![value];
    while let Some(&next) = pending.last() {
        let waiting =
            b.args(next).find(|arg| is_remakeable(b, next) && is_missing(b, *arg) && !copies.contains_key(arg));
        if let Some(arg) = waiting {
            pending.push(arg);
        } else if is_remakeable(b, next) {
            let copy = b.clone_inst(next);
            b.map_args(copy, |_, arg| copies.get(&arg).copied().unwrap_or(arg));
            copies.insert(next, b.place(copy));
            pending.pop();
        } else {
            copies.insert(next, other(b, next));
            pending.pop();
        }
    }
    copies[&value]
}

/// Passes the operands of `inst` that `is_missing` names through [`remake`].
fn remake_operands(
    b: &mut Builder,
    inst: Id,
    is_missing: &dyn Fn(&Context, Id) -> bool,
    other: &mut dyn FnMut(&mut Builder, Id) -> Id,
) {
    while let Some(value) = { b.args(inst).find(|&arg| is_missing(b, arg)) } {
        let stand_in = if b.is_debug(inst) { b.undef_like(value) } else { remake(b, value, is_missing, other) };
        b.map_args(inst, |_, arg| if arg == value { stand_in } else { arg });
    }
}

/// The type in which a value passes through a phi. Numbers that are enabled for storage alone must widen.
pub(crate) fn carrier_type(ctx: &mut Context, facts: &Facts, value: Id) -> Id {
    let (ty, scalar) = (ctx.ty(value), ctx.scalar_type(ctx.ty(value)));
    if facts.is_full_scalar(ctx, scalar) || ctx.op(ty) == Op::TypeMatrix {
        return ty;
    }
    let wide = if ctx.op(scalar) == Op::TypeFloat { ctx.type_float(32) } else { ctx.type_int(32, true) };
    ctx.type_vector(wide, ctx.lane_count(ty))
}

pub(crate) fn resize(b: &mut Builder, value: Id, ty: Id) -> Id {
    let op = if b.op(b.scalar_type(ty)) == Op::TypeFloat { Op::FConvert } else { Op::SConvert };
    if b.ty(value) == ty { value } else { b.add(op, ty, &[value], &[]) }
}

/// Adds the phis that new edges have made necessary, where a definition no longer dominates its uses.
/// The value along a path that skips the definition is undefined.
pub(crate) fn restore_dominance(s: &mut Session, function: Id) {
    let flow = Flow::new(s.ctx, function);
    let (cfg, dominators) = (&flow.cfg, Dominators::new(&flow.cfg));
    let is_missing_in = |block: usize| {
        let dominators = &dominators;
        move |ctx: &Context, value: Id| cfg.block_of(ctx, value).is_some_and(|home| !dominators.dominates(home, block))
    };
    let (mut variables, mut order): (FxHashMap<Id, Id>, Vec<Id>) = Default::default();
    let facts = s.facts;
    let mut reload = |b: &mut Builder, value: Id| {
        let ty = carrier_type(b, &facts, value);
        let variable = *variables.entry(value).or_insert_with(|| {
            order.push(b.create_local(ty));
            order[order.len() - 1]
        });
        let carried = b.load(variable);
        resize(b, carried, b.ty(value))
    };
    for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
        let label = cfg.label(block);
        let tail = s.ctx.insts(label)[s.ctx.body_end(label)];
        let last = s.ctx.terminator(label);
        s.ctx.rebuild_block(label, |b, inst| {
            // What the terminator needs must come before the merge instruction.
            for user in [inst, if inst == tail { last } else { Id::NONE }] {
                if b.op(user) != Op::Phi {
                    remake_operands(b, user, &is_missing_in(block), &mut reload);
                }
            }
        });
        for phi in s.ctx.phis(label).to_vec() {
            for index in (0..s.ctx.arg_count(phi)).step_by(2) {
                let (value, from) = (s.ctx.arg(phi, index), s.ctx.arg(phi, index + 1));
                let source = cfg.number(s.ctx, from);
                if cfg.is_reachable(source) && is_missing_in(source)(s.ctx, value) {
                    let end = s.ctx.body_end(from);
                    let stand_in = s.ctx.build_at(from, end, |b| remake(b, value, &is_missing_in(source), &mut reload));
                    s.ctx.set_arg(phi, index, stand_in);
                }
            }
        }
    }
    if order.is_empty() {
        return;
    }
    let mut unsaved = Vec::new();
    s.ctx.rebuild_function(function, |b, inst| {
        if b.op(inst) != Op::Phi {
            for (variable, value) in unsaved.drain(..) {
                let carried = resize(b, value, b.pointee(b.ty(variable)));
                b.store(variable, carried);
            }
        }
        unsaved.extend(variables.get(&inst).map(|&variable| (variable, inst)));
    });
    s.ctx.add_locals(function, &order);
    promote(s, &flow, Promotion { only: Some(&order), ..Promotion::WHOLE });
}

/// Keeps images and samplers out of phis, and makes a sampled image in each block that uses it.
pub(crate) fn legalize_handles(s: &mut Session, function: Id) {
    let ctx = &mut *s.ctx;
    let is_suspect = |ctx: &Context, inst: Id| match ctx.op(inst) {
        Op::Phi => !ctx.is_plain_type(ctx.ty(inst)),
        _ => is_tied_to_block(ctx, inst),
    };
    let suspects: Vec<Id> = ctx.function_insts(function).filter(|&inst| is_suspect(ctx, inst)).collect();
    if suspects.is_empty() {
        return;
    }
    let mut remade = false;
    let must_demote = |ctx: &Context, phi: Id| {
        let pointers_may_vary = ctx.has_capability(Capability::VariablePointersStorageBuffer);
        let is_logical =
            ctx.is_pointer_type(ctx.ty(phi)) && ctx.storage_class(ctx.ty(phi)) != StorageClass::PhysicalStorageBuffer;
        (is_logical && !pointers_may_vary && !s.facts.physical)
            || ((s.facts.structured || ctx.op(ctx.ty(phi)) == Op::TypeSampledImage)
                && holds_handle(ctx, ctx.ty(phi))
                && !ctx.has_capability(Capability::BindlessTextureNV))
    };
    for phi in
        suspects.iter().copied().filter(|&inst| ctx.op(inst) == Op::Phi && must_demote(ctx, inst)).collect::<Vec<_>>()
    {
        demote_phi(ctx, function, phi);
        remade = true;
    }
    for block in ctx.blocks(function).to_vec() {
        let is_missing = |ctx: &Context, value: Id| is_tied_to_block(ctx, value) && ctx.parent(value) != block;
        let consumes = |ctx: &Context, inst: Id| ctx.op(inst) != Op::Phi && !ctx.is_debug(inst);
        if !ctx.insts(block).iter().any(|&inst| ctx.args(inst).any(|arg| is_missing(ctx, arg)) && consumes(ctx, inst)) {
            continue;
        }
        let mut copies: FxHashMap<Id, Id> = FxHashMap::default();
        ctx.rebuild_block(block, |b, inst| {
            while let Some(value) = { b.args(inst).find(|&arg| is_missing(b, arg) && consumes(b, inst)) } {
                let copy = *copies.entry(value).or_insert_with(|| remake(b, value, &is_missing, &mut |_, value| value));
                b.map_args(inst, |_, arg| if arg == value { copy } else { arg });
                remade = true;
            }
        });
    }
    if remade {
        let flow = Flow::new(ctx, function);
        if flow.cfg.numbers().all(|block| flow.cfg.is_structurally_reachable(block)) {
            sweep(s, &flow, Sweep { code: false, components: false, is_alone: false });
        }
    }
}

/// How many phis and values the search for a handle looks at.
const MOST_PHIS: usize = 512;

/// The one value that a phi can have, through other phis too, if it can be made from globals anywhere.
fn only_source(ctx: &Context, phi: Id) -> Option<Id> {
    let (mut pending, mut seen, mut only) = (vec![phi], FxHashSet::from_iter([phi]), None);
    while let Some(next) = pending.pop().filter(|_| seen.len() < MOST_PHIS) {
        for (value, _) in ctx.incoming(next).filter(|&(value, _)| ctx.op(value) != Op::Undef && seen.insert(value)) {
            match ctx.op(value) {
                Op::Phi => pending.push(value),
                _ => is_same_from_globals(ctx, *only.get_or_insert(value), value, 0).then_some(())?,
            }
        }
    }
    only.filter(|_| seen.len() < MOST_PHIS)
}

fn is_same_from_globals(ctx: &Context, a: Id, b: Id, depth: u32) -> bool {
    if ctx.parent(a).is_none() {
        return a == b;
    }
    let is_alike = depth < 4
        && is_remakeable(ctx, a)
        && (ctx.op(a), ctx.ty(a), ctx.arg_count(a)) == (ctx.op(b), ctx.ty(b), ctx.arg_count(b));
    is_alike && ctx.args(a).zip(ctx.args(b)).all(|(a, b)| is_same_from_globals(ctx, a, b, depth + 1))
}

/// Makes a phi's one value again, or else passes its values through a variable.
fn demote_phi(ctx: &mut Context, function: Id, phi: Id) {
    let block = ctx.parent(phi);
    let stand_in = if let Some(source) = only_source(ctx, phi) {
        let is_local = |ctx: &Context, value: Id| ctx.parent(value).is_some();
        ctx.build_at(block, ctx.body_start(block), |b| remake(b, source, &is_local, &mut |_, global| global))
    } else {
        let variable = ctx.create_local(ctx.ty(phi));
        ctx.add_locals(function, &[variable]);
        for (value, from) in ctx.incoming(phi).filter(|&(value, _)| ctx.op(value) != Op::Undef).collect::<Vec<_>>() {
            ctx.build_at(from, ctx.body_end(from), |b| b.store(variable, value));
        }
        ctx.build_at(block, ctx.body_start(block), |b| b.load(variable))
    };
    replace_value(ctx, phi, stand_in);
    ctx.rebuild_block(block, |_, _| {});
}
