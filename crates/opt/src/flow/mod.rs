//! Passes that reshape control flow and keep it structured. Each takes a function's `Flow` and
//! returns whether it changed it.

mod exits;
mod flatten;
mod merge;
mod prune;
mod returns;
mod wrappers;

pub(crate) use exits::shorten_exits;
pub(crate) use flatten::{flatten, select};
pub(crate) use merge::merge_blocks;
pub(crate) use prune::{decided_target, prune, remove_unreachable};
pub(crate) use returns::merge_returns;
pub(crate) use wrappers::unwrap;

use crate::session::{Flow, Session};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Operand};

/// Runs all of them until none finds more to do. Returns whether any value changed with it.
pub(crate) fn tidy(s: &mut Session, flow: &mut Flow) -> bool {
    // Each round peels one level of nested wrappers; code that is deeper than this stays valid.
    const MOST_ROUNDS: usize = 8;
    let mut made_values = false;
    for _ in 0..MOST_ROUNDS {
        if flow.cfg.blocks().len() == 1 {
            break;
        }
        made_values |= flow.apply(s, flatten);
        flow.apply(s, merge_blocks);
        if !(flow.apply(s, shorten_exits) | flow.apply(s, |s, flow| unwrap(s, flow, true))) {
            break;
        }
    }
    made_values
}

/// Makes a block end in a plain branch. A selection's merge instruction goes; a loop's stays.
pub(crate) fn end_in_branch(ctx: &mut Context, block: Id, target: Id) {
    if ctx.merge_inst(block).is_some_and(|merge| ctx.op(merge) == Op::SelectionMerge) {
        ctx.take_merge_inst(block);
    }
    ctx.rewrite(ctx.terminator(block), Op::Branch, &[target], &[]);
}

/// Makes a block end in a return, of an undefined value if the function has a result.
pub(crate) fn end_in_return(ctx: &mut Context, block: Id) {
    let function = ctx.parent(block);
    let value = (ctx.op(ctx.ty(function)) != Op::TypeVoid).then(|| ctx.undef_like(function));
    ctx.rewrite(
        ctx.terminator(block),
        if value.is_some() { Op::ReturnValue } else { Op::Return },
        value.as_slice(),
        &[],
    );
}

/// Makes a block the header of a selection.
pub(crate) fn add_selection_merge(ctx: &mut Context, block: Id, merge: Id) {
    let inst = ctx.create(Op::SelectionMerge, Id::NONE, &[merge], &[0]);
    ctx.set_loc(inst, ctx.loc(ctx.terminator(block)));
    ctx.append_to_body(block, inst);
}

/// Turns a block's plain branch into a switch with only a default, which code inside can break out of.
pub(crate) fn begin_wrapper(ctx: &mut Context, block: Id, merge: Id) {
    let (branch, zero) = (ctx.terminator(block), ctx.constant_u32(0));
    ctx.rewrite(branch, Op::Switch, &[zero, ctx.arg(branch, 0)], &[]);
    add_selection_merge(ctx, block, merge);
}

/// Gives the phis of `block` an undefined value from a new predecessor.
pub(crate) fn add_undefined_incoming(ctx: &mut Context, block: Id, from: Id) {
    for phi in ctx.phis(block).to_vec() {
        let undefined = ctx.undef(ctx.ty(phi));
        ctx.extend_operands(phi, Operand::list(&[undefined, from], &[]));
    }
}

/// Leads the branches from `sources` to `block` through a new block, which is returned and which the
/// caller adds to the function.
pub(crate) fn gather_edges(ctx: &mut Context, block: Id, sources: &[Id]) -> Id {
    let gate = ctx.create_block();
    let moved: rustc_hash::FxHashSet<Id> = sources.iter().copied().collect();
    for phi in ctx.phis(block).to_vec() {
        let entries =
            ctx.incoming(phi).filter(|(_, from)| moved.contains(from)).flat_map(|(value, from)| [value, from]);
        let entries: Vec<Id> = entries.collect();
        let gathered = ctx.create(Op::Phi, ctx.ty(phi), &entries, &[]);
        ctx.append(gate, gathered);
        ctx.share_decorations(phi, gathered);
        ctx.retain_incoming(phi, |_, _, from| !moved.contains(&from));
        ctx.extend_operands(phi, Operand::list(&[gathered, gate], &[]));
    }
    ctx.builder(gate, spirel_ir::Loc::NONE).branch(block);
    sources.iter().for_each(|&source| ctx.retarget(source, block, gate));
    gate
}

/// The target of a block that does nothing but branch.
pub(crate) fn forwards_to(ctx: &Context, block: Id) -> Option<Id> {
    let (&last, rest) = ctx.insts(block).split_last()?;
    (ctx.op(last) == Op::Branch && rest.iter().all(|&inst| ctx.is_debug(inst))).then(|| ctx.arg(last, 0))
}
