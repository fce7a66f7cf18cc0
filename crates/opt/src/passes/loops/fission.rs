//! Splits a loop that needs many registers into two that each do part of its work.

use super::counted::SimpleLoop;
use super::dependence::{Body, keeps_order, unread_variables};
use super::{choose_loops, duplicate_before, is_inside, labels, loop_insts, register_pressure};
use crate::analysis::size::Size;
use crate::editor::Editor;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Context, Flow, Id, Loop};

/// What both loops need: the branches, all that they depend on, and stores of that to unread variables.
fn control_slice(ctx: &Context, flow: &Flow, of: Loop, unread: &FxHashSet<Id>) -> FxHashSet<Id> {
    let mut pending: Vec<Id> =
        loop_insts(ctx, flow, of).filter(|&inst| ctx.ty(inst).is_none() && ctx.op(inst) != Op::Store).collect();
    let mut slice: FxHashSet<Id> = pending.iter().copied().collect();
    while let Some(inst) = pending.pop() {
        pending.extend(ctx.args(inst).filter(|&arg| is_inside(ctx, flow, of, arg) && slice.insert(arg)));
    }
    let is_idle = |&inst: &Id| {
        ctx.op(inst) == Op::Store && unread.contains(&ctx.arg(inst, 0)) && slice.contains(&ctx.arg(inst, 1))
    };
    let idle: Vec<Id> = loop_insts(ctx, flow, of).filter(is_idle).collect();
    slice.extend(idle);
    slice
}

/// Numbers the sets of instructions that use each other, in order of their first.
fn statements(ctx: &Context, insts: &[Id]) -> FxHashMap<Id, usize> {
    let mut neighbours: FxHashMap<Id, Vec<Id>> = insts.iter().map(|&inst| (inst, Vec::new())).collect();
    for &inst in insts {
        for arg in ctx.args(inst) {
            if let Some(list) = neighbours.get_mut(&arg) {
                list.push(inst);
                neighbours.entry(inst).or_default().push(arg);
            }
        }
    }
    let (mut numbers, mut count) = (FxHashMap::default(), 0);
    for &start in insts {
        let (mut pending, before) = (vec![start], numbers.len());
        while let Some(inst) = pending.pop() {
            if let Some(next) = neighbours.remove(&inst) {
                numbers.insert(inst, count);
                pending.extend(next);
            }
        }
        count += usize::from(numbers.len() > before);
    }
    numbers
}

/// Splits each innermost loop that needs more than `most_registers` once.
pub(crate) fn split_loops(e: &mut Editor, most_registers: usize) -> bool {
    let (flow, unread) = (&*e.flow(), unread_variables(e.ctx, e.function));
    let split = choose_loops(e, flow, |e, of| {
        let ctx = &*e.ctx;
        let simple = SimpleLoop::new(ctx, flow, of).filter(|_| of.is_innermost)?;
        let mut insts: Vec<Id> = loop_insts(ctx, flow, of).collect();
        let accesses = Body::accesses(ctx, flow, simple).filter(|_| register_pressure(ctx, &insts) > most_registers)?;
        let control = control_slice(ctx, flow, of, &unread);
        insts.retain(|inst| !control.contains(inst));
        let numbers = statements(ctx, &insts);
        let body = Body::of_any_counter(ctx, simple);

        // The first loop's accesses come to run before all of the second's.
        let is_legal = |cut: &usize| {
            let pairs = accesses
                .iter()
                .enumerate()
                .flat_map(|early| accesses.iter().enumerate().map(move |late| (early, late)));
            pairs.into_iter().all(|((early_at, &early), (late_at, &late))| {
                match (numbers.get(&early), numbers.get(&late)) {
                    (Some(a), Some(b)) => {
                        !(a < cut && cut <= b) || keeps_order(e, flow, [body; 2], [early, late], late_at < early_at)
                    }
                    (None, Some(_)) => keeps_order(e, flow, [None; 2], [early, late], true),
                    _ => true,
                }
            })
        };
        let stores = |wanted: &dyn Fn(usize) -> bool| {
            insts.iter().any(|inst| matches!(ctx.op(*inst), Op::Store | Op::Phi) && wanted(numbers[inst]))
        };
        let count = numbers.values().max().map_or(0, |last| last + 1);
        let mut cuts = (count / 2..count).chain((1..count / 2).rev()).take(8);
        let cut = cuts.find(|cut| stores(&|number| number < *cut) && stores(&|number| number >= *cut) && is_legal(cut));
        let blocks = labels(flow, of);
        let cut = cut.filter(|_| e.can_copy(&blocks) && e.budget.spend(Size::of_blocks(e.ctx, &blocks).words))?;

        duplicate_before(e, flow, simple);
        for block in blocks {
            // Debug values would name what the other loop computes.
            let debug: Vec<Id> = e.ctx.insts(block).iter().copied().filter(|&inst| e.ctx.is_debug(inst)).collect();
            for inst in debug {
                let is_first = e.ctx.args(inst).any(|arg| numbers.get(&arg).is_some_and(|&number| number < cut));
                e.ctx.remove(if is_first { inst } else { e.copy_of(inst) });
            }
        }
        for inst in insts {
            if numbers[&inst] < cut { e.ctx.replace(inst, e.copy_of(inst)) } else { e.ctx.remove(e.copy_of(inst)) }
        }
        Some(())
    });
    !split.is_empty()
}
