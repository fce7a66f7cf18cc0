//! Cuts of control flow.

use crate::code::{remove_all, stand_in};
use crate::cuts::{Target, is_present, plain};
use spirel_grammar::Op;
use spirel_ir::{Cfg, Context, Flow, Id, Loc, Loop, Raw, RawFlow};
use spirel_opt::edit;

pub(crate) fn functions(_: &Context, functions: &[Id]) -> Vec<Target> {
    plain(functions.iter().copied())
}

pub(crate) fn blocks(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let all = functions.iter().flat_map(|&function| ctx.blocks(function)).copied();
    plain(all.filter(|&block| ctx.op(ctx.terminator(block)).is_branch()))
}

/// Makes a block, which has no terminator, return.
fn add_return(ctx: &mut Context, block: Id) {
    let result = ctx.ty(ctx.parent(block));
    let value = (ctx.op(result) != Op::TypeVoid).then(|| stand_in(ctx, result).unwrap_or_else(|| ctx.undef(result)));
    ctx.builder(block, Loc::NONE).add(
        if value.is_some() { Op::ReturnValue } else { Op::Return },
        Id::NONE,
        value.as_slice(),
        &[],
    );
}

/// Takes the merge instruction and the terminator out of a block.
fn open(ctx: &mut Context, block: Id) {
    let (end, mut insts) = (ctx.body_end(block), ctx.take_insts(block));
    insts.truncate(end);
    ctx.restore_insts(block, insts);
}

/// Changes how some blocks end, and removes what can then no longer be reached.
fn rewire(ctx: &mut Context, targets: &[Target], change: impl Fn(&mut Context, Id, usize)) {
    let mut functions = Vec::new();
    for &(block, number) in targets {
        if is_present(ctx, block) {
            change(ctx, block, number);
            functions.push(ctx.parent(block));
        }
    }
    functions.dedup();
    functions.into_iter().for_each(|function| edit::remove_unreachable(ctx, function));
}

/// Leaves a function nothing but a return.
pub(crate) fn empty(ctx: &mut Context, targets: &[Target]) {
    for &(function, _) in targets {
        let blocks = ctx.take_blocks(function);
        ctx.set_blocks(function, vec![blocks[0]]);
        if blocks.len() > 1 || ctx.insts(blocks[0]).len() > 1 {
            ctx.take_insts(blocks[0]);
            add_return(ctx, blocks[0]);
        }
    }
}

/// Puts all of a function's code into one block. Structured order keeps each definition before its uses.
pub(crate) fn straighten(ctx: &mut Context, targets: &[Target]) {
    let mut phis = Vec::new();
    for &(function, _) in targets.iter().filter(|&&(function, _)| ctx.blocks(function).len() > 1).collect::<Vec<_>>() {
        let blocks = Cfg::new(ctx, function).blocks().to_vec();
        let code: Vec<Id> =
            blocks.iter().flat_map(|&block| &ctx.insts(block)[..ctx.body_end(block)]).copied().collect();
        phis.extend(code.iter().filter(|&&inst| ctx.op(inst) == Op::Phi));
        ctx.set_insts(blocks[0], code);
        ctx.set_blocks(function, vec![blocks[0]]);
        add_return(ctx, blocks[0]);
    }
    remove_all(ctx, phis);
}

pub(crate) fn return_early(ctx: &mut Context, targets: &[Target]) {
    rewire(ctx, targets, |ctx, block, _| {
        open(ctx, block);
        add_return(ctx, block);
    });
}

pub(crate) fn headers(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    blocks(ctx, functions).into_iter().filter(|&(block, _)| ctx.merge_inst(block).is_some()).collect()
}

/// Makes a block that has no terminator branch to another, whose phis get a stand-in if they need one.
fn add_branch(ctx: &mut Context, block: Id, target: Id) {
    ctx.builder(block, Loc::NONE).branch(target);
    for phi in
        ctx.phis(target).iter().copied().filter(|&phi| ctx.incoming_from(phi, block).is_none()).collect::<Vec<_>>()
    {
        let value = stand_in(ctx, ctx.ty(phi)).unwrap_or_else(|| ctx.undef_like(phi));
        ctx.extend_operands(phi, spirel_ir::Operand::list(&[value, block], &[]));
    }
}

/// Goes from a header straight to its merge block.
pub(crate) fn skip_construct(ctx: &mut Context, targets: &[Target]) {
    let before = ctx.all_insts();
    rewire(ctx, targets, |ctx, header, _| {
        if let Some(merge) = ctx.merge_inst(header) {
            open(ctx, header);
            add_branch(ctx, header, ctx.arg(merge, 0));
        }
    });
    // Code after a loop may use what the loop computed.
    remove_all(ctx, before.into_iter().filter(|&id| ctx.is_removed(ctx.parent(id)) && !ctx.is_removed(id)).collect());
}

/// Blocks with several targets, each with the position of one.
pub(crate) fn branches(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let forks = blocks(ctx, functions).into_iter().filter(|&(block, _)| ctx.op(ctx.terminator(block)) != Op::Branch);
    forks.flat_map(|(block, _)| (0..ctx.targets(block).count()).map(move |position| (block, position))).collect()
}

pub(crate) fn take_branch(ctx: &mut Context, targets: &[Target]) {
    rewire(ctx, targets, |ctx, block, position| {
        let Some(target) = ctx.targets(block).nth(position) else { return };
        if ctx.merge_inst(block).is_some_and(|merge| ctx.op(merge) == Op::SelectionMerge) {
            ctx.take_merge_inst(block);
        }
        ctx.rewrite(ctx.terminator(block), Op::Branch, &[target], &[]);
    });
}

pub(crate) fn loops(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let is_loop = |&(block, _): &Target| ctx.merge_inst(block).is_some_and(|merge| ctx.op(merge) == Op::LoopMerge);
    blocks(ctx, functions).into_iter().filter(is_loop).collect()
}

/// Takes the back edge out of a loop that nothing else leaves.
pub(crate) fn run_once(ctx: &mut Context, targets: &[Target]) {
    rewire(ctx, targets, |ctx, header, _| {
        let flow = Flow::new(ctx, ctx.parent(header));
        let (cfg, found) = (&flow.cfg, flow.loops().at(flow.cfg.number(ctx, header)));
        let Some(Loop { latch, merge: Some(merge), .. }) = found else { return };
        ctx.take_merge_inst(header);
        open(ctx, cfg.label(latch));
        add_branch(ctx, cfg.label(latch), cfg.label(merge));
    });
}

pub(crate) fn merge_blocks(ctx: &mut Context, targets: &[Target]) {
    targets.iter().for_each(|&(function, _)| edit::merge_blocks(ctx, function));
}
