//! Gives a function one return, outside every construct.
//!
//! The body is wrapped in a switch with only a default, and a return breaks out of it. A return
//! within a loop or another switch leaves that first, and a flag then says to go on leaving.

use super::{add_undefined_incoming, begin_wrapper, gather_edges};
use crate::passes::repair::restore_dominance;
use crate::session::{Flow, Session};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Loc};
use std::collections::BTreeMap;

/// The blocks that are about to leave a construct in order to return, each with the value.
type Leaving = Vec<(Id, Id)>;

pub(crate) fn merge_returns(s: &mut Session, function: Id) {
    let ctx = &mut *s.ctx;
    if matches!(*ctx.blocks(function), [only] if ctx.op(ctx.terminator(only)).is_return()) {
        return;
    }
    let flow = Flow::new(ctx, function);
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let mut returns: Vec<usize> =
        cfg.numbers().filter(|&block| ctx.op(ctx.terminator(cfg.label(block))).is_return()).collect();
    while let Some(block) = returns.pop_if(|block| !cfg.is_structurally_reachable(*block)) {
        ctx.rewrite(ctx.terminator(cfg.label(block)), Op::Unreachable, &[], &[]);
    }
    if matches!(returns[..], [only] if constructs.header(only).is_none()) {
        return;
    }

    let result_type = Some(ctx.ty(function)).filter(|&ty| ctx.op(ty) != Op::TypeVoid);
    let exit = ctx.add_block(function);
    let enclosing = |block: usize| constructs.loop_header(block).or(constructs.breakable(block));
    // By header, where `None` is the wrapper. Inner constructs have higher numbers.
    let mut leaving: BTreeMap<Option<usize>, Leaving> = BTreeMap::from([(None, Vec::new())]);
    let mut loc = Loc::NONE;
    for &block in &returns {
        let (label, last) = (cfg.label(block), ctx.terminator(cfg.label(block)));
        leaving.entry(enclosing(block)).or_default().push((label, ctx.arg(last, 0)));
        ctx.rewrite(last, Op::Branch, &[exit], &[]);
        loc = ctx.loc(last);
    }
    let needs_flags = leaving.len() > 1;
    while let Some((Some(header), blocks)) =
        leaving.last_entry().filter(|last| last.key().is_some()).map(|last| last.remove_entry())
    {
        let onward = leave_construct(ctx, &flow, header, &blocks, exit, result_type);
        leaving.entry(enclosing(header)).or_default().push(onward);
    }
    let value = result_type.map(|ty| join_values(ctx, exit, ty, &leaving[&None], &[]));
    ctx.builder(exit, loc).add(
        if value.is_some() { Op::ReturnValue } else { Op::Return },
        Id::NONE,
        value.as_slice(),
        &[],
    );

    if s.facts.structured {
        let entry = cfg.label(0);
        let is_prologue =
            |inst: Id| matches!(ctx.op(inst), Op::Variable | Op::UntypedVariableKHR) || ctx.is_debug(inst);
        let prologue = ctx.insts(entry).iter().take_while(|&&inst| is_prologue(inst)).count();
        let body = ctx.split_block(entry, prologue);
        ctx.append_block(function, body);
        begin_wrapper(ctx, entry, exit);
    }
    ctx.drop_removed(function);
    ctx.sort_blocks(function);
    if needs_flags {
        restore_dominance(s, function);
    }
}

/// A phi at the start of `block`, of the returned values and of nothing from the `others`.
fn join_values(ctx: &mut Context, block: Id, ty: Id, leaving: &[(Id, Id)], others: &[Id]) -> Id {
    if leaving.is_empty() {
        return ctx.undef(ty);
    }
    let mut entries: Vec<Id> = leaving.iter().flat_map(|&(from, value)| [value, from]).collect();
    entries.extend(others.iter().flat_map(|&from| [ctx.undef(ty), from]));
    let phi = ctx.create(Op::Phi, ty, &entries, &[]);
    ctx.insert(block, 0, &[phi]);
    phi
}

/// Gives a construct a new merge block that tests whether it was left to return. The blocks in `leaving`
/// branch to `exit` so far, and so does the new block, which is returned with the value.
fn leave_construct(
    ctx: &mut Context,
    flow: &Flow,
    header: usize,
    leaving: &Leaving,
    exit: Id,
    result_type: Option<Id>,
) -> (Id, Id) {
    let (cfg, merge) = (&flow.cfg, flow.cfg.merge(header).unwrap_or_default());
    let others = cfg.predecessors(merge).iter().filter(|&&from| from < merge).map(|&from| cfg.label(from));
    let others: Vec<Id> = others.collect();
    let gate = gather_edges(ctx, cfg.label(merge), &others);
    ctx.append_block(flow.function, gate);
    ctx.set_arg(ctx.merge_inst(cfg.label(header)).unwrap_or_default(), 0, gate);
    for &(from, _) in leaving {
        ctx.retarget(from, exit, gate);
        add_undefined_incoming(ctx, gate, from);
    }
    let value = result_type.map_or(Id::NONE, |ty| join_values(ctx, gate, ty, leaving, &others));
    // A branch to an `OpUnreachable` could not be inlined into a continue construct.
    let is_dead_end = ctx.op(ctx.insts(cfg.label(merge))[0]) == Op::Unreachable;
    if is_dead_end && others.len() == cfg.predecessors(merge).len() {
        ctx.retarget(gate, cfg.label(merge), exit);
        ctx.remove(cfg.label(merge));
        return (gate, value);
    }
    let (yes, no) = (ctx.constant_bool(true), ctx.constant_bool(false));
    let entries: Vec<Id> =
        leaving.iter().flat_map(|&(from, _)| [yes, from]).chain(others.iter().flat_map(|&from| [no, from])).collect();
    let returned = ctx.create(Op::Phi, ctx.ty(yes), &entries, &[]);
    ctx.insert(gate, 0, &[returned]);
    ctx.rewrite(ctx.terminator(gate), Op::BranchConditional, &[returned, exit, cfg.label(merge)], &[]);
    (gate, value)
}
