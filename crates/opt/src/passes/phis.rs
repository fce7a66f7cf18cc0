//! Splits a phi of structs or arrays into a phi for each part that is read. Returning a struct from
//! several places leaves such phis, and one that holds an image is not legal.

use super::repair::holds_handle;
use crate::session::{Flow, Session, replace_value};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Operand};

/// The phis that are only taken apart, and whose values are put together from parts.
fn find_splittable(ctx: &Context, flow: &Flow) -> FxHashSet<Id> {
    let phis = || flow.cfg.blocks().iter().flat_map(|&block| ctx.phis(block)).copied();
    let mut found: FxHashSet<Id> =
        phis().filter(|&phi| matches!(ctx.op(ctx.ty(phi)), Op::TypeStruct | Op::TypeArray)).collect();
    if found.is_empty() {
        return found;
    }
    let has_parts = |value: Id| {
        ctx.parent(value).is_none() || matches!(ctx.op(value), Op::CompositeConstruct | Op::CompositeInsert | Op::Phi)
    };
    let mut neighbours: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    let mut whole = Vec::new();
    for inst in
        ctx.function_insts(flow.function).filter(|&inst| ctx.op(inst) != Op::CompositeExtract && !ctx.is_debug(inst))
    {
        if !found.contains(&inst) {
            whole.extend(ctx.args(inst).filter(|arg| found.contains(arg)));
            continue;
        }
        whole.extend((!ctx.incoming(inst).all(|(value, _)| has_parts(value))).then_some(inst));
        for other in ctx.args(inst).filter(|arg| found.contains(arg)) {
            neighbours.entry(inst).or_default().push(other);
            neighbours.entry(other).or_default().push(inst);
        }
    }
    while let Some(phi) = whole.pop() {
        if !holds_handle(ctx, ctx.ty(phi)) && found.remove(&phi) {
            whole.extend(neighbours.remove(&phi).unwrap_or_default());
        }
    }
    found
}

/// Returns whether it split any. Simplifying and sweeping then removes the aggregates.
pub(crate) fn split_phis(s: &mut Session, flow: &Flow) -> bool {
    let (splittable, ctx) = (find_splittable(s.ctx, flow), &mut *s.ctx);
    if splittable.is_empty() {
        return false;
    }
    let mut parts: FxHashMap<(Id, u32), Id> = FxHashMap::default();
    let mut part_of = |ctx: &mut Context, unfilled: &mut Vec<(Id, u32, Id)>, phi: Id, index: u32| {
        *parts.entry((phi, index)).or_insert_with(|| {
            let part = ctx.create(Op::Phi, ctx.element_type(ctx.ty(phi), index), &[], &[]);
            ctx.insert(ctx.parent(phi), 0, &[part]);
            unfilled.push((phi, index, part));
            part
        })
    };
    let is_read = |&inst: &Id| ctx.op(inst) == Op::CompositeExtract && splittable.contains(&ctx.arg(inst, 0));
    let reads: Vec<Id> = ctx.function_insts(flow.function).filter(is_read).collect();
    let mut unfilled = Vec::new();
    for &read in &reads {
        let (phi, path) = (ctx.arg(read, 0), ctx.words(read)[1..].to_vec());
        let part = part_of(ctx, &mut unfilled, phi, path[0]);
        if path.len() == 1 {
            replace_value(ctx, read, part)
        } else {
            ctx.rewrite(read, Op::CompositeExtract, &[part], &path[1..])
        }
    }
    while let Some((phi, index, part)) = unfilled.pop() {
        let mut entries = Vec::new();
        for (value, from) in ctx.incoming(phi).collect::<Vec<_>>() {
            let piece = match splittable.contains(&value) {
                true => part_of(ctx, &mut unfilled, value, index),
                false => ctx.build_at(from, ctx.body_end(from), |b| b.extract(value, &[index])),
            };
            entries.extend([piece, from].map(Operand::Id));
        }
        ctx.rewrite_mixed(part, Op::Phi, entries);
    }
    ctx.drop_removed(flow.function);
    !reads.is_empty()
}
