//! Replaces a variable index into an array of descriptors by a switch over constant ones.

use super::{is_buffer, slot_of};
use crate::analysis::nesting::{DEEPEST, has_room_for};
use crate::analysis::passage::Passage;
use crate::analysis::survey::is_remark;
use crate::editor::{Cursor, Editor, Session, is_selectable, select};
use crate::error::Outcome;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Builder, Chain, Context, Effects, Flow, Id, Operand};

/// About what one case of a switch takes, in words.
const CASE_WORDS: usize = 24;

/// An index that selects among descriptors, and their number.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Choice {
    index: Id,
    count: u32,
}

pub(crate) fn switch_on_indices(s: &mut Session, _: &str) -> Outcome {
    for function in s.definitions() {
        // Each round takes one index away from every access.
        while s.edit(function, expand)? {
            s.finish_functions();
        }
    }
    Ok(())
}

/// The first variable index of an access chain that selects a descriptor, with its position.
fn choice_in(ctx: &Context, chain: Id) -> Result<Option<(usize, Choice)>, String> {
    if !ctx.chain(chain).is_some_and(Chain::is_step) {
        return Ok(None);
    }
    let mut ty = ctx.pointee_of(ctx.arg(chain, 0));
    for (position, index) in ctx.args(chain).enumerate().skip(1) {
        if ctx.is_array_type(ty) && !ctx.is_constant(index) {
            let variable = ctx.pointer_root(chain);
            let mut outer = std::iter::successors(Some(ctx.pointee_of(variable)), |&ty| {
                ctx.is_array_type(ty).then(|| ctx.arg(ty, 0))
            });
            if slot_of(ctx, variable).is_some() && (ctx.contents(ty).handle || outer.any(|level| level == ty)) {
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
    ctx.contents(ty).handle || (ctx.is_pointer_type(ty) && ctx.storage_class(ty) != StorageClass::PhysicalStorageBuffer)
}

fn expand(e: &mut Editor) -> Result<bool, String> {
    let (ctx, function) = (&*e.ctx, e.function);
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
    let is_stranded = |&inst: &Id| {
        consumers.get(&inst).is_some_and(|&choice| match needs_all_cases(ctx, inst, choice, &chosen) {
            true => !is_selectable(ctx, &e.facts, ctx.ty(inst)),
            false => ctx.ty(inst).is_some() && Passage::of(ctx, &e.facts, ctx.ty(inst)) == Passage::Never,
        })
    };
    if let Some(inst) = ctx.function_insts(function).find(is_stranded) {
        return Err(format!("{} is of a type that cannot leave the case of a switch", ctx.describe(inst)));
    }
    if !has_room_for(&Flow::new(ctx, function), 1) {
        return Err(format!("a switch in {} could nest constructs over {DEEPEST} deep", ctx.describe(function)));
    }
    let cases = consumers.values().map(|choice| choice.count as usize).sum::<usize>();
    if !e.budget.spend(cases.saturating_mul(CASE_WORDS)) {
        return Err(format!("the switches would need {cases} cases"));
    }
    let (remarks, consumers): (FxHashMap<Id, Choice>, FxHashMap<Id, Choice>) =
        consumers.into_iter().partition(|&(inst, _)| is_remark(e.ctx, inst));
    e.open_before(
        |inst| consumers.contains_key(&inst),
        |e, inst, cursor| switch(e, cursor, inst, consumers[&inst], &chosen),
    );
    chosen.keys().chain(remarks.keys()).for_each(|&inst| e.ctx.remove(inst));
    Ok(true)
}

/// What a consumer needs of the chosen values, each after what it needs itself, and last the consumer.
fn needed_by(ctx: &Context, consumer: Id, chosen: &FxHashMap<Id, Choice>) -> Vec<Id> {
    let (mut needed, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![(consumer, false)]);
    while let Some((inst, is_expanded)) = pending.pop() {
        if is_expanded {
            needed.push(inst);
        } else if seen.insert(inst) {
            pending.push((inst, true));
            pending.extend(ctx.args(inst).filter(|arg| chosen.contains_key(arg)).map(|arg| (arg, false)));
        }
    }
    needed
}

/// Whether a consumer needs neighbours that may take another case.
fn needs_all_cases(ctx: &Context, consumer: Id, choice: Choice, chosen: &FxHashMap<Id, Choice>) -> bool {
    let may_differ = |value: Id| ctx.has_decoration(value, Decoration::NonUniform);
    ctx.effects(consumer) == Effects::NEIGHBOURS
        && (may_differ(choice.index) || needed_by(ctx, consumer, chosen).into_iter().any(may_differ))
}

/// Copies instructions for one value of the index, and returns the copy of the last.
fn copy_for(b: &mut Builder, insts: &[Id], choice: Choice, index: Id) -> Id {
    let (mut copies, mut copy) = (FxHashMap::default(), Id::NONE);
    for &inst in insts {
        copy = b.clone_inst(inst);
        b.map_args(copy, |_, arg| copies.get(&arg).copied().unwrap_or(arg));
        if let Ok(Some((position, own))) = choice_in(b, inst)
            && own == choice
        {
            b.set_arg(copy, position, index);
        }
        copies.insert(inst, b.place(copy));
    }
    copy
}

/// Uses every descriptor, and selects the result.
fn use_all(b: &mut Builder, needed: &[Id], choice: Choice) -> Id {
    let (index_type, bool_type) = (b.ty(choice.index), b.type_bool());
    (0..choice.count.into()).fold(Id::NONE, |so_far, value| {
        let index = b.constant(index_type, value);
        let own = copy_for(b, needed, choice, index);
        so_far.some().map_or(own, |so_far| {
            let is_meant = b.add(Op::IEqual, bool_type, &[choice.index, index], &[]);
            select(b, is_meant, own, so_far)
        })
    })
}

fn switch(e: &mut Editor, cursor: Cursor, consumer: Id, choice: Choice, chosen: &FxHashMap<Id, Choice>) {
    let (needed, merge) = (needed_by(e.ctx, consumer, chosen), e.ctx.parent(consumer));
    if needs_all_cases(e.ctx, consumer, choice, chosen) {
        let b = &mut e.at(cursor);
        let result = use_all(b, &needed, choice);
        b.branch(merge);
        return b.replace(consumer, result);
    }
    let cases: Vec<Id> = (0..choice.count).map(|_| e.add_block()).collect();
    let (index_type, b) = (e.ctx.ty(choice.index), &mut e.at(cursor));
    // An index out of bounds is undefined, so the last element serves as the default.
    let mut operands = vec![Operand::Id(choice.index), Operand::Id(cases[cases.len() - 1])];
    for (value, &case) in (0..).zip(&cases[..cases.len() - 1]) {
        operands.extend(b.literal_words(index_type, value).map(Operand::Literal).chain([Operand::Id(case)]));
    }
    b.add(Op::SelectionMerge, Id::NONE, &[merge], &[0]);
    b.add_mixed(Op::Switch, Id::NONE, operands);
    let (ty, mut incoming) = (b.ty(consumer), Vec::new());
    for (value, &case) in (0..).zip(&cases) {
        b.block = case;
        let index = b.constant(index_type, value);
        incoming.push((copy_for(b, &needed, choice, index), case));
        b.branch(merge);
    }
    let result = if ty.is_none() || b.op(ty) == Op::TypeVoid { incoming[0].0 } else { e.join(merge, ty, &incoming) };
    e.ctx.replace(consumer, result);
}
