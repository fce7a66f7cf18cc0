//! Splits a phi of structs or arrays into a phi for each part that is read. Returning a struct from
//! several places leaves such phis, and one that holds an image is not legal.

use crate::editor::Editor;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Changes, Context, Id};

/// The phis that are only taken apart, and whose values are put together from parts.
fn find_splittable(ctx: &Context, function: Id) -> FxHashSet<Id> {
    let phis = || ctx.blocks(function).iter().flat_map(|&block| ctx.phis(block)).copied();
    let mut found: FxHashSet<Id> = phis()
        .filter(|&phi| matches!(ctx.op(ctx.ty(phi)), Op::TypeStruct | Op::TypeArray) && ctx.allows(phi, Changes::FOLD))
        .collect();
    if found.is_empty() {
        return found;
    }
    let has_parts = |value: Id| {
        ctx.parent(value).is_none() || matches!(ctx.op(value), Op::CompositeConstruct | Op::CompositeInsert | Op::Phi)
    };
    let mut neighbours: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    let mut whole = Vec::new();
    for inst in ctx.function_insts(function).filter(|&inst| ctx.op(inst) != Op::CompositeExtract && !ctx.is_debug(inst))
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
        if !ctx.contents(ctx.ty(phi)).handle && found.remove(&phi) {
            whole.extend(neighbours.remove(&phi).unwrap_or_default());
        }
    }
    found
}

/// Returns whether it split any. Simplifying and sweeping then removes the aggregates.
pub(crate) fn split_phis(e: &mut Editor) -> bool {
    let splittable = find_splittable(e.ctx, e.function);
    if splittable.is_empty() {
        return false;
    }
    let mut parts: FxHashMap<(Id, u32), Id> = FxHashMap::default();
    let mut part_of = |e: &mut Editor, unfilled: &mut Vec<(Id, u32, Id)>, phi: Id, index: u32| {
        *parts.entry((phi, index)).or_insert_with(|| {
            let part = e.join(e.ctx.parent(phi), e.ctx.element_type(e.ctx.ty(phi), index), &[]);
            e.ctx.pass_on_warnings(phi, part);
            unfilled.push((phi, index, part));
            part
        })
    };
    let is_read = |&inst: &Id| e.ctx.op(inst) == Op::CompositeExtract && splittable.contains(&e.ctx.arg(inst, 0));
    let reads: Vec<Id> = e.ctx.function_insts(e.function).filter(is_read).collect();
    let mut unfilled = Vec::new();
    for &read in &reads {
        let (phi, path) = (e.ctx.arg(read, 0), e.ctx.words(read)[1..].to_vec());
        let part = part_of(e, &mut unfilled, phi, path[0]);
        if path.len() == 1 {
            e.ctx.replace(read, part)
        } else {
            e.ctx.rewrite(read, Op::CompositeExtract, &[part], &path[1..])
        }
    }
    while let Some((phi, index, part)) = unfilled.pop() {
        let incoming: Vec<(Id, Id)> = e.ctx.incoming(phi).collect();
        let piece = |(value, from): (Id, Id)| match splittable.contains(&value) {
            true => (part_of(e, &mut unfilled, value, index), from),
            false => (e.ctx.build_at(from, e.ctx.body_end(from), |b| b.extract(value, &[index])), from),
        };
        let pieces: Vec<(Id, Id)> = incoming.into_iter().map(piece).collect();
        pieces.into_iter().for_each(|(value, from)| e.add_incoming(part, value, from));
    }
    !reads.is_empty()
}
