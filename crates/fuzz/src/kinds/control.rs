//! Other shapes for the same control flow.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::Place;
use crate::region::Isolated;
use crate::variant::{Ref, Variant};
use spirel_grammar::Op;
use spirel_ir::{Effects, Id, Raw, RawFlow, Table};
use spirel_opt::edit;

/// The most instructions of a region that is copied.
const LARGEST_DUPLICATE: usize = 60;

record! {
    /// Splits a block in two.
    SplitBlock { before: Place }
}

impl Transform for SplitBlock {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SplitBlock { before: p.v.name_spot(p.spot()?) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.cut_spot(self.before)?;
        effect(move |v| _ = v.cut(spot))
    }
}

record! {
    /// Joins a block with the one that only it branches to.
    MergeBlocks { block: Ref }
}

impl Transform for MergeBlocks {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(MergeBlocks { block: p.block_ending_in(Op::Branch)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let end = v.block_end(self.block)?;
        let (first, branch, flow) = (end.block, v.terminator(end.block), v.flow(end.function));
        require!(v.op(branch) == Op::Branch && v.merge_inst(first).is_none());
        let (next, second) = (flow.cfg.successors(end.number)[0], v.arg(branch, 0));
        require!(flow.cfg.predecessors(next).len() == 1 && v.phis(second).is_empty() && !v.is_loop_header(second));
        require!(flow.constructs.merge_of(next).is_none() && flow.constructs.continue_of(next).is_none());
        effect(move |v| {
            v.detach(branch);
            v.ctx.take_insts(second).into_iter().for_each(|inst| v.ctx.append(first, inst));
            v.ctx.alias(second, first);
            v.ctx.drop_removed(end.function);
        })
    }
}

choices!(Wrapper { IfTrue, ElseOfFalse, Switch, LoopOnce });

record! {
    /// Puts a region into a construct that runs it exactly once.
    WrapRegion { from: Place, to: Place, wrapper: Wrapper }
}

impl Transform for WrapRegion {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (from, to) = p.region()?;
        Some(WrapRegion { from, to, wrapper: p.one_of(Wrapper::ALL)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (region, wrapper) = (v.region(self.from, self.to)?, self.wrapper);
        require!(matches!(wrapper, Wrapper::Switch | Wrapper::LoopOnce) || v.can_gain_edges(region.from.function));
        effect(move |v| {
            let Isolated { head, blocks, last, exit } = v.isolate(&region);
            match wrapper {
                Wrapper::IfTrue | Wrapper::ElseOfFalse => {
                    v.fill(head).fork_always(wrapper == Wrapper::IfTrue, blocks[0], exit, Some(exit));
                    edit::restore_dominance(&mut v.ctx, region.from.function);
                }
                Wrapper::Switch => {
                    let zero = v.ctx.constant_u32(0);
                    v.fill(head).add(Op::SelectionMerge, Id::NONE, &[exit], &[0]);
                    v.fill(head).add(Op::Switch, Id::NONE, &[zero, blocks[0]], &[]);
                }
                Wrapper::LoopOnce => {
                    let (header, latch) = (v.block_after(head), v.block_after(last));
                    v.fill(head).branch(header);
                    v.fill(header).add(Op::LoopMerge, Id::NONE, &[exit, latch], &[0]);
                    v.fill(header).branch(blocks[0]);
                    v.ctx.retarget(last, exit, latch);
                    v.fill(latch).fork_always(false, exit, header, None);
                }
            }
        })
    }
}

record! {
    /// Runs a region or a copy of it, by any condition.
    DuplicateRegion { from: Place, to: Place, condition: Ref }
}

impl Transform for DuplicateRegion {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, (from, to)) = (p.v, p.region()?);
        let condition = p.value(v.spot(from)?, &|id| v.op(v.ty(id)) == Op::TypeBool && v.is_defined(id));
        Some(DuplicateRegion { from, to, condition: condition.map_or(Ref::NONE, |id| v.name_of(id)) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let region = v.region(self.from, self.to).filter(|region| region.insts.len() <= LARGEST_DUPLICATE)?;
        // Invocations that take different copies no longer run together.
        let is_solitary =
            |&inst: &Id| v.op(inst).is_return() || !(v.effects(inst).has(Effects::NEIGHBOURS) || v.is_debug(inst));
        require!(region.insts.iter().all(is_solitary));
        let outputs = v.outputs(&region)?;
        let condition =
            v.value(self.condition, region.from).filter(|&id| v.op(v.ty(id)) == Op::TypeBool && v.is_defined(id));
        effect(move |v| {
            let (function, Isolated { head, blocks, last, exit }) = (region.from.function, v.isolate(&region));
            let outside: Vec<Id> = v.blocks(function).iter().copied().filter(|block| !blocks.contains(block)).collect();
            let mut copy_of = Table::default();
            let copies = v.ctx.clone_blocks(&blocks, &mut copy_of);
            copies.iter().for_each(|&copy| v.ctx.append_block(function, copy));
            let join = |&value: &Id| {
                (value, v.ctx.create(Op::Phi, v.ty(value), &[value, last, copy_of.get(value), copy_of.get(last)], &[]))
            };
            let joins: Vec<(Id, Id)> = outputs.iter().map(join).collect();
            v.redirect(&outside, &joins);
            joins.iter().for_each(|&(_, phi)| v.ctx.insert(exit, 0, &[phi]));
            let condition = condition.unwrap_or_else(|| v.ctx.constant_bool(false));
            v.fill(head).fork(condition, [blocks[0], copies[0]], Some(exit));
            v.ctx.sort_blocks(function);
        })
    }
}

record! {
    /// Runs both arms of a selection, and selects between their results.
    FlattenBranch { block: Ref }
}

impl Transform for FlattenBranch {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(FlattenBranch { block: p.block_ending_in(Op::BranchConditional)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let end = v.block_end(self.block)?;
        let (header, branch, flow) = (end.block, v.terminator(end.block), v.flow(end.function));
        let merge_inst = v.merge_inst(header).filter(|&merge| v.op(merge) == Op::SelectionMerge)?;
        require!(v.op(branch) == Op::BranchConditional);
        let (merge, predecessors) =
            (v.arg(merge_inst, 0), |block: Id| flow.cfg.predecessors(flow.cfg.number(v, block)).len());
        let is_harmless = |arm: Id| {
            let Some((&last, body)) = v.insts(arm).split_last() else { return false };
            v.op(last) == Op::Branch
                && v.arg(last, 0) == merge
                && predecessors(arm) == 1
                && body.iter().all(|&inst| v.is_speculable(inst))
        };
        let arms = [1, 2].map(|side| Some(v.arg(branch, side)).filter(|&arm| arm != merge));
        require!(arms[0] != arms[1] && arms.into_iter().flatten().all(is_harmless) && predecessors(merge) == 2);
        require!(v.phis(merge).iter().all(|&phi| v.is_number(v.ty(phi)) && v.is_unadorned(phi)));
        effect(move |v| {
            v.detach(branch);
            v.detach(merge_inst);
            for arm in arms.into_iter().flatten() {
                let mut body = v.ctx.take_insts(arm);
                body.pop();
                body.into_iter().for_each(|inst| {
                    v.ctx.append(header, inst);
                    v.facts.forget(inst, Fact::Defined);
                });
                v.ctx.remove(arm);
            }
            for phi in v.phis(merge).to_vec() {
                let [yes, no] = arms.map(|arm| v.incoming_from(phi, arm.unwrap_or(header)).unwrap_or_default());
                let condition = v.arg(branch, 0);
                let selected = edit::select(&mut v.fill(header), condition, yes, no);
                v.ctx.replace(phi, selected);
            }
            v.fill(header).branch(merge);
            v.ctx.drop_removed(end.function);
        })
    }
}

record! {
    /// Turns a select into a selection and a phi.
    ReplaceSelectWithBranch { select: Ref }
}

impl Transform for ReplaceSelectWithBranch {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ReplaceSelectWithBranch { select: p.with_op(&[Op::Select])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (select, spot) = (v.get_as(self.select, &[Op::Select])?, v.cut_spot(Place(self.select, Ref::NONE))?);
        let [condition, yes, no] = [0, 1, 2].map(|operand| v.arg(select, operand));
        require!(v.op(v.ty(condition)) == Op::TypeBool && v.op(condition) != Op::Undef);
        require!(v.is_data(v.ty(select)) && v.is_unadorned(select));
        effect(move |v| {
            let rest = v.open(spot);
            let arm = v.block_after(spot.block);
            v.fill(spot.block).fork(condition, [arm, rest], Some(rest));
            v.fill(arm).branch(rest);
            v.ctx.rewrite(select, Op::Phi, &[yes, arm, no, spot.block], &[]);
        })
    }
}

record! {
    /// Negates a branch's condition and swaps its targets.
    SwapBranchArms { branch: Ref }
}

impl Transform for SwapBranchArms {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SwapBranchArms { branch: p.with_op(&[Op::BranchConditional])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (branch, spot) = v.code(self.branch).filter(|&(branch, _)| v.op(branch) == Op::BranchConditional)?;
        let [condition, yes, no] = [0, 1, 2].map(|operand| v.arg(branch, operand));
        effect(move |v| {
            let negated = v.build(spot, |b| b.apply(Op::LogicalNot, &[condition]));
            v.ctx.rewrite(branch, Op::BranchConditional, &[negated, no, yes], &[]);
        })
    }
}

record! {
    /// Leads the ways into a loop through a new block.
    AddLoopPreheader { header: Ref }
}

impl Transform for AddLoopPreheader {
    fn propose(p: &mut Picker) -> Option<Self> {
        let merge = p.v.get(p.with_op(&[Op::LoopMerge])?)?;
        Some(AddLoopPreheader { header: p.v.name_of(p.v.parent(merge)) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let end = v.block_end(self.header)?;
        let flow = v.flow(end.function);
        let (cfg, latch) = (&flow.cfg, flow.loops().at(end.number)?.latch);
        require!(flow.constructs.continue_of(end.number).is_none_or(|header| header == end.number));
        let sources = cfg.predecessors(end.number).iter().filter(|&&from| from != latch);
        let sources: Vec<Id> = sources.map(|&from| cfg.label(from)).collect();
        let ended_here = flow.constructs.merge_of(end.number).and_then(|header| v.merge_inst(cfg.label(header)));
        effect(move |v| {
            let preheader = edit::gather_edges(&mut v.ctx, end.block, &sources);
            v.ctx.append_block(end.function, preheader);
            ended_here.into_iter().for_each(|merge| v.ctx.set_arg(merge, 0, preheader));
            v.ctx.sort_blocks(end.function);
        })
    }
}
