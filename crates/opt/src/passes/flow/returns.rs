//! Gives a function one return, outside every construct.
//!
//! The body is wrapped in a switch with only a default, and a return breaks out of it. A return
//! within a loop or another switch leaves that first.

use super::leave_constructs;
use crate::analysis::passage::Passage;
use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::{Context, Flow, Id, Loc, Operand};

fn returns_in(ctx: &Context, Flow { cfg, .. }: &Flow) -> Vec<usize> {
    cfg.numbers().filter(|&block| ctx.op(ctx.terminator(cfg.label(block))).is_return()).collect()
}

/// Whether a function returns in several places, or from within a construct.
pub(crate) fn has_early_return(ctx: &Context, function: Id) -> bool {
    ctx.blocks(function).len() > 1 && {
        let flow = Flow::new(ctx, function);
        let mut returns = returns_in(ctx, &flow).into_iter().filter(|&block| flow.cfg.is_structurally_reachable(block));
        returns.next().is_some_and(|first| flow.constructs.header(first).is_some()) || returns.next().is_some()
    }
}

/// Whether the result, and whatever else would have to, can pass through phis. The result of a call
/// that `is_inlined` accepts will turn out to be made in the function itself.
pub(crate) fn can_merge_returns(e: &Editor, function: Id, is_inlined: impl Fn(Id) -> bool) -> bool {
    let has_passage = Passage::of(e.ctx, &e.facts, e.ctx.ty(function)) != Passage::Never;
    (has_passage && e.can_carry_out_of(e.ctx.blocks(function), is_inlined)) || !has_early_return(e.ctx, function)
}

pub(crate) fn merge_returns(e: &mut Editor) {
    if matches!(*e.ctx.blocks(e.function), [only] if e.ctx.op(e.ctx.terminator(only)).is_return()) {
        return;
    }
    let flow = e.flow();
    let (cfg, constructs, mut returns) = (&flow.cfg, &flow.constructs, returns_in(e.ctx, &flow));
    while let Some(block) = returns.pop_if(|block| !cfg.is_structurally_reachable(*block)) {
        e.ctx.rewrite(e.ctx.terminator(cfg.label(block)), Op::Unreachable, &[], &[]);
    }
    if matches!(returns[..], [only] if constructs.header(only).is_none()) {
        return;
    }

    let (exit, ty) = (e.add_block(), Some(e.ctx.ty(e.function)).filter(|&ty| e.ctx.op(ty) != Op::TypeVoid));
    let (mut sources, mut loc) = (Vec::new(), Loc::NONE);
    for block in returns {
        let last = e.ctx.terminator(cfg.label(block));
        sources.push((e.ctx.arg(last, 0), block));
        e.set_terminator(cfg.label(block), Op::Branch, [Operand::Id(exit)]);
        loc = e.ctx.loc(last);
    }
    let enclosing = |block: usize| constructs.loop_header(block).or(constructs.breakable(block));
    let leaving = leave_constructs(e, &flow, sources.into_iter(), (exit, ty), enclosing);
    let value = ty.map(|ty| if leaving.is_empty() { e.ctx.undef(ty) } else { e.join(exit, ty, &leaving) });
    let op = if value.is_some() { Op::ReturnValue } else { Op::Return };
    e.ctx.builder(exit, loc).add(op, Id::NONE, value.as_slice(), &[]);

    if e.facts.structured {
        let (ctx, entry) = (&*e.ctx, cfg.label(0));
        let prologue = ctx.insts(entry).iter().take_while(|&&inst| ctx.is_variable(inst) || ctx.is_debug(inst)).count();
        e.split_block(entry, prologue);
        e.begin_wrapper(entry, exit);
    }
}
