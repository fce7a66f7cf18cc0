//! If-conversion: a selection whose arms are short and harmless becomes straight code and selects.

use super::end_in_branch;
use crate::memory::is_always_loadable;
use crate::session::{Flow, Session, replace_value};
use crate::values::is_speculable;
use smallvec::SmallVec;
use spirel_grammar::{Op, SelectionControl, Version};
use spirel_ir::{Builder, Context, Id};

/// How many instructions of one arm may come to run always.
const MOST_SPECULATED: usize = 8;

struct Arm {
    blocks: SmallVec<[Id; 2]>,
    /// The block that branches to the merge block.
    last: Id,
}

/// Follows an arm from its first block to the merge block, if it is a straight run that may be speculated.
fn read_arm(s: &Session, flow: &Flow, flattened: &[bool], header: usize, first: Id) -> Option<Arm> {
    let (ctx, cfg) = (&*s.ctx, &flow.cfg);
    let merge = cfg.label(cfg.merge(header)?);
    let control = SelectionControl(ctx.literal(ctx.merge_inst(cfg.label(header))?, 1));
    let mut budget = MOST_SPECULATED * if control.contains(SelectionControl::Flatten) { 4 } else { 1 };
    let (mut arm, mut label) = (Arm { blocks: SmallVec::new(), last: cfg.label(header) }, first);
    while label != merge {
        let block = cfg.number(ctx, label);
        let (&branch, body) = ctx.insts(label).split_last()?;
        let is_private = (cfg.predecessors(block).len() == 1 || flattened[block])
            && (header + 1..cfg.merge(header)?).contains(&block);
        (is_private && ctx.op(branch) == Op::Branch).then_some(())?;
        for &inst in body.iter().filter(|&&inst| !ctx.is_debug(inst) && !ctx.is_removed(inst)) {
            budget = budget.checked_sub(1)?;
            (is_speculable(ctx, inst) || (ctx.op(inst) == Op::Load && is_always_loadable(ctx, &s.facts, inst)))
                .then_some(())?;
        }
        arm.blocks.push(label);
        (arm.last, label) = (label, ctx.arg(branch, 0));
    }
    Some(arm)
}

/// Whether `OpSelect` can choose between values of a type by one boolean, perhaps spread to a vector.
pub(crate) fn is_selectable(ctx: &Context, ty: Id) -> bool {
    ctx.is_plain_type(ty) && (ctx.op(ty) != Op::TypeMatrix || ctx.header.version >= Version::new(1, 4))
}

/// Adds a selection by a scalar condition.
pub(crate) fn select(b: &mut Builder, condition: Id, yes: Id, no: Id) -> Id {
    let (ty, mut condition) = (b.ty(yes), condition);
    let lanes = b.lane_count(ty);
    if lanes > 1 && b.header.version < Version::new(1, 4) {
        let bool_type = b.ty(condition);
        let mask_type = b.type_vector(bool_type, lanes);
        condition = b.add(Op::CompositeConstruct, mask_type, &vec![condition; lanes as usize], &[]);
    }
    b.add(Op::Select, ty, &[condition, yes, no], &[])
}

pub(crate) fn flatten(s: &mut Session, flow: &Flow) -> bool {
    let cfg = &flow.cfg;
    // The merge blocks of the selections that are gone.
    let mut flattened = vec![false; cfg.blocks().len()];
    for header in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block) && cfg.continue_target(block).is_none()) {
        let (ctx, label) = (&*s.ctx, cfg.label(header));
        let (Some(merge), Some(merge_inst), branch) = (cfg.merge(header), ctx.merge_inst(label), ctx.terminator(label))
        else {
            continue;
        };
        let forbidden = SelectionControl(ctx.literal(merge_inst, 1)).contains(SelectionControl::DontFlatten);
        if forbidden || ctx.op(branch) != Op::BranchConditional || cfg.predecessors(merge).len() != 2 {
            continue;
        }
        let phis: SmallVec<[Id; 4]> = ctx.phis(cfg.label(merge)).into();
        let Some(yes) = read_arm(s, flow, &flattened, header, ctx.arg(branch, 1)) else { continue };
        let Some(no) = read_arm(s, flow, &flattened, header, ctx.arg(branch, 2)) else { continue };
        if yes.last == no.last || !phis.iter().all(|&phi| is_selectable(ctx, ctx.ty(phi))) {
            continue;
        }
        let (condition, end) = (ctx.arg(branch, 0), ctx.body_end(label));
        s.ctx.build_at(label, end, |b| {
            for &block in yes.blocks.iter().chain(&no.blocks) {
                for inst in b.take_insts(block) {
                    // What an arm says about variables holds only if it is taken.
                    if b.op(inst) != Op::Branch && !b.is_debug(inst) && !b.is_removed(inst) {
                        b.append(label, inst);
                    }
                }
                b.remove(block);
            }
            for &phi in &phis {
                let [yes, no] = [yes.last, no.last].map(|from| b.incoming_from(phi, from).unwrap_or_default());
                let selected = select(b, condition, yes, no);
                b.share_decorations(phi, selected);
                replace_value(b, phi, selected);
            }
        });
        let mut rest = s.ctx.take_insts(cfg.label(merge));
        rest.drain(..phis.len());
        s.ctx.restore_insts(cfg.label(merge), rest);
        end_in_branch(s.ctx, label, cfg.label(merge));
        flattened[merge] = true;
    }
    let changed = flattened.contains(&true);
    if changed {
        flow.keep_remaining_blocks(s.ctx);
    }
    changed
}
