//! Replaces a variable index into an array of descriptors by a switch over constant ones.

use super::{is_buffer, slot_of};
use crate::flags::Outcome;
use crate::passes::bounds::{DEEPEST, can_nest_deeper};
use crate::passes::repair::{carrier_type, holds_handle, legalize_handles, resize};
use crate::session::{Facts, Session, replace_value};
use crate::survey::{is_array, is_remark, is_step, pointee_of};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Builder, Context, Id, Operand};

/// An index that selects among descriptors, and their number.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Choice {
    index: Id,
    count: u32,
}

pub(crate) fn switch_on_indices(s: &mut Session, _: &str) -> Outcome {
    for function in s.definitions() {
        // Each round takes one index away from every access.
        while expand(s, function)? {
            legalize_handles(s, function);
        }
    }
    Ok(())
}

/// The first variable index of an access chain that selects a descriptor, with its position.
fn choice_in(ctx: &Context, chain: Id) -> Result<Option<(usize, Choice)>, String> {
    if !is_step(ctx, chain) {
        return Ok(None);
    }
    let mut ty = pointee_of(ctx, ctx.arg(chain, 0));
    for (position, index) in ctx.args(chain).enumerate().skip(1) {
        if is_array(ctx, ty) && !ctx.is_constant(index) {
            let variable = ctx.pointer_root(chain);
            let mut outer =
                std::iter::successors(Some(pointee_of(ctx, variable)), |&ty| is_array(ctx, ty).then(|| ctx.arg(ty, 0)));
            if slot_of(ctx, variable).is_some() && (holds_handle(ctx, ty) || outer.any(|level| level == ty)) {
                let count = ctx.element_count(ty);
                let count = count.ok_or_else(|| format!("{} has no fixed length", ctx.describe(variable)))?;
                return Ok(Some((position, Choice { index, count })));
            }
        } else if is_buffer(ctx, ty) {
            break;
        }
        ty = ctx.indexed_type(ty, [index]);
    }
    Ok(None)
}

/// Whether a value cannot pass through a phi.
fn is_opaque(ctx: &Context, value: Id) -> bool {
    let ty = ctx.ty(value);
    holds_handle(ctx, ty) || (ctx.is_pointer_type(ty) && ctx.storage_class(ty) != StorageClass::PhysicalStorageBuffer)
}

fn expand(s: &mut Session, function: Id) -> Result<bool, String> {
    let ctx = &*s.ctx;
    // The pointers and handles that depend on a choice, and the instructions that consume them.
    let (mut chosen, mut consumers) = (FxHashMap::<Id, Choice>::default(), FxHashMap::default());
    for inst in ctx.function_insts(function) {
        let inherited = ctx.args(inst).find_map(|arg| chosen.get(&arg).copied());
        if let Some(choice) = inherited.or(choice_in(ctx, inst)?.map(|found| found.1)) {
            if is_opaque(ctx, inst) {
                chosen.insert(inst, choice)
            } else {
                consumers.insert(inst, choice)
            };
        }
    }
    if chosen.is_empty() {
        return Ok(false);
    }
    let escapes = |&inst: &Id| {
        (matches!(ctx.op(inst), Op::Phi | Op::ReturnValue)
            || (ctx.op(inst) == Op::FunctionCall && is_opaque(ctx, inst)))
            && ctx.args(inst).any(|arg| chosen.contains_key(&arg))
    };
    if let Some(inst) = ctx.function_insts(function).find(escapes) {
        return Err(format!("a descriptor with a variable index passes through an {}", ctx.op(inst)));
    }
    if !can_nest_deeper(ctx, function) {
        return Err(format!("a switch in {} could nest constructs over {DEEPEST} deep", ctx.describe(function)));
    }
    let cases = consumers.values().map(|choice| choice.count as usize).sum::<usize>();
    if !s.may_grow(cases * 4) {
        return Err(format!("the switches would need {cases} cases"));
    }
    let (ctx, facts, mut blocks) = (&mut *s.ctx, &s.facts, Vec::new());
    for mut block in ctx.blocks(function).to_vec() {
        blocks.push(block);
        if let Some(first) = ctx.insts(block).iter().position(|inst| consumers.contains_key(inst)) {
            ctx.keep_definition_before(block, first);
            if ctx.merge_inst(block).is_some_and(|merge| ctx.op(merge) == Op::LoopMerge) {
                block = move_out_of_header(ctx, block);
                blocks.push(block);
            }
            ctx.rebuild_block(block, |b, inst| match consumers.get(&inst) {
                Some(_) if is_remark(b, inst) => b.remove(inst),
                Some(&choice) => switch(b, facts, inst, choice, &chosen, &mut blocks),
                None => {}
            });
            let last = blocks[blocks.len() - 1];
            for target in ctx.targets(last).collect::<Vec<_>>() {
                ctx.rename_predecessor(target, block, last);
            }
        }
    }
    chosen.keys().for_each(|&inst| ctx.remove(inst));
    ctx.set_blocks(function, blocks);
    ctx.drop_removed(function);
    Ok(true)
}

/// Leaves a loop's header with its phis alone, and returns the block that has its code now.
fn move_out_of_header(ctx: &mut Context, header: Id) -> Id {
    let merge = ctx.take_merge_inst(header).unwrap_or_default();
    let body = ctx.split_block(header, ctx.phis(header).len());
    ctx.append_to_body(header, merge);
    if ctx.arg(merge, 1) == header {
        ctx.set_arg(merge, 1, body);
    }
    body
}

fn switch(
    b: &mut Builder,
    facts: &Facts,
    consumer: Id,
    choice: Choice,
    chosen: &FxHashMap<Id, Choice>,
    blocks: &mut Vec<Id>,
) {
    // What the consumer needs, each after what it needs itself.
    let (mut needed, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![(consumer, false)]);
    while let Some((inst, is_expanded)) = pending.pop() {
        if is_expanded {
            needed.push(inst);
        } else if seen.insert(inst) {
            pending.push((inst, true));
            pending.extend(b.args(inst).filter(|arg| chosen.contains_key(arg)).map(|arg| (arg, false)));
        }
    }
    let cases: Vec<Id> = (0..choice.count).map(|_| b.create_block()).collect();
    let (merge, index_type) = (b.create_block(), b.ty(choice.index));
    // An index out of bounds is undefined, so the last element serves as the default.
    let mut operands = vec![Operand::Id(choice.index), Operand::Id(cases[cases.len() - 1])];
    for (value, &case) in (0..).zip(&cases[..cases.len() - 1]) {
        operands.extend(b.literal_words(index_type, value).map(Operand::Literal).chain([Operand::Id(case)]));
    }
    b.add(Op::SelectionMerge, Id::NONE, &[merge], &[0]);
    b.add_mixed(Op::Switch, Id::NONE, operands);
    let (ty, carrier, mut incoming) = (b.ty(consumer), carrier_type(b, facts, consumer), Vec::new());
    for (value, &case) in (0..).zip(&cases) {
        b.block = case;
        let (constant, mut copies) = (b.constant(index_type, value), FxHashMap::default());
        for &inst in &needed {
            let copy = b.clone_inst(inst);
            b.map_args(copy, |_, arg| copies.get(&arg).copied().unwrap_or(arg));
            if let Ok(Some((position, own))) = choice_in(b, inst)
                && own == choice
            {
                b.set_arg(copy, position, constant);
            }
            copies.insert(inst, b.place(copy));
        }
        incoming.extend([resize(b, copies[&consumer], carrier), case]);
        b.branch(merge);
    }
    b.block = merge;
    blocks.extend(cases.into_iter().chain([merge]));
    if ty.is_none() || b.op(ty) == Op::TypeVoid {
        b.remove(consumer);
    } else if carrier != ty {
        let carried = b.add(Op::Phi, carrier, &incoming, &[]);
        let value = resize(b, carried, ty);
        replace_value(b, consumer, value);
    } else {
        b.rewrite(consumer, Op::Phi, &incoming, &[]);
        b.retain_decorations(consumer, |found| crate::values::is_hint(found.kind));
    }
}
