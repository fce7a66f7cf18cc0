//! Moves a branch on a uniform value out of a loop, with a copy of the loop for each way.

use super::{choose_loops, close_loops, is_inside, labels, loop_insts, preheader, selections};
use crate::analysis::nesting::has_room_for;
use crate::analysis::safety::may_be_poison;
use crate::analysis::size::Size;
use crate::analysis::uniform::{Among, is_uniform};
use crate::editor::Editor;
use crate::passes::flow::{needs_its_cases, prune};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Effects, Flow, Id, Loc, Loop, Operand};

/// The largest that a loop's copies may be together, in instructions.
const LARGEST_UNSWITCHED: usize = 20_000;

pub(crate) fn unswitch(e: &mut Editor) -> bool {
    let flow = e.flow();
    if flow.loops().all().is_empty() || !has_room_for(&flow, 1) {
        return false;
    }
    let mut chosen = choose_loops(e, &flow, |e, of| {
        let (branch, blocks) = (movable_branch(e, &flow, of)?, labels(&flow, of));
        let (size, ways) = (Size::of_blocks(e.ctx, &blocks), e.ctx.targets(e.ctx.parent(branch)).count());
        let is_possible =
            size.insts * ways <= LARGEST_UNSWITCHED && e.can_copy(&blocks) && e.can_carry_out_of(&blocks, |_| false);
        let merge = of.merge?;
        (is_possible && e.budget.spend(size.words * ways)).then_some((of, merge, branch))
    });
    // A condition that comes out of a copied loop is not at hand until the copies have joined.
    let copied: FxHashSet<Id> = chosen.iter().flat_map(|&(of, ..)| labels(&flow, of)).collect();
    chosen.retain(|&(.., branch)| !copied.contains(&e.ctx.parent(e.ctx.arg(branch, 0))));
    close_loops(e, &flow, chosen.iter().map(|&(of, ..)| of));
    chosen.iter().for_each(|&(of, merge, branch)| split(e, &flow, of, merge, branch));
    if !chosen.is_empty() {
        prune(e);
    }
    !chosen.is_empty()
}

fn movable_branch(e: &Editor, flow: &Flow, of: Loop) -> Option<Id> {
    let (ctx, blocks) = (&*e.ctx, flow.loops().blocks(of));
    let body = &blocks[..blocks.iter().take_while(|&&block| block != of.continue_target).count()];
    // Invocations that meet in the loop must stay together through the new branch.
    let among = || match loop_insts(ctx, flow, of)
        .any(|inst| ctx.effects(inst).has(Effects::NEIGHBOURS) && !ctx.op(inst).is_terminator())
    {
        true => Among::All,
        false => Among::Subgroup,
    };
    selections(ctx, flow, of, body).find(|&branch| {
        let condition = ctx.arg(branch, 0);
        !ctx.is_constant(condition)
            && flow.cfg.block_of(ctx, branch).is_some_and(|block| !needs_its_cases(ctx, &flow.cfg, block))
            && !is_inside(ctx, flow, of, condition)
            && is_uniform(ctx, &e.facts, condition, Among::Subgroup)
            && is_uniform(ctx, &e.facts, condition, among())
            // The branch comes to run even where the loop would not have reached it.
            && !may_be_poison(ctx, &e.facts, condition)
    })
}

fn split(e: &mut Editor, flow: &Flow, of: Loop, merge: usize, branch: Id) {
    let cfg = &flow.cfg;
    let exits = cfg.predecessors(merge).iter().filter(|&&from| flow.loops().contains(of, from));
    let exits: Vec<Id> = exits.map(|&from| cfg.label(from)).collect();
    let (header, merge, before) = (cfg.label(of.header), cfg.label(merge), preheader(e, flow, of));
    // The loop gets a merge block of its own, whose phis are all that leaves it, and the copies meet in `join`.
    let (own_merge, join) = (e.gather_edges(merge, &exits), e.add_branch_block(merge));
    [header, cfg.label(of.latch)].into_iter().for_each(|block| e.move_role(block, merge, own_merge));
    e.retarget(own_merge, merge, join);
    e.rename_predecessor(merge, own_merge, join);

    let (originals, leaving) = ([labels(flow, of), vec![own_merge]].concat(), e.ctx.phis(own_merge).to_vec());
    let (mut entries, mut incoming) = (FxHashMap::<Id, Id>::default(), vec![Vec::new(); leaving.len()]);
    for target in e.ctx.targets(e.ctx.parent(branch)).collect::<Vec<Id>>() {
        if entries.contains_key(&target) {
            continue;
        }
        let entry = e.add_block();
        e.copies.clear();
        e.copies.set(before, entry);
        if let Some(choice) = e.ctx.choice(branch) {
            let value = e.ctx.constant_bool(choice.yes == target);
            e.copies.set(choice.condition, value);
        }
        e.copy_blocks(&originals);
        let first = e.copy_of(header);
        e.ctx.builder(entry, Loc::NONE).branch(first);
        if e.ctx.op(branch) == Op::Switch {
            e.end_in_default(e.ctx.parent(e.copy_of(branch)), e.copy_of(target));
        }
        incoming.iter_mut().zip(&leaving).for_each(|(list, &phi)| list.push((e.copy_of(phi), e.copy_of(own_merge))));
        entries.insert(target, entry);
    }
    for (phi, incoming) in leaving.into_iter().zip(incoming) {
        let joined = e.join(join, e.ctx.ty(phi), &incoming);
        e.ctx.replace(phi, joined);
    }
    let to_entry =
        |operand| if let Operand::Id(id) = operand { Operand::Id(*entries.get(&id).unwrap_or(&id)) } else { operand };
    let operands: Vec<Operand> = e.ctx.operands(branch).map(to_entry).collect();
    e.set_terminator(before, e.ctx.op(branch), operands);
    e.add_selection_merge(before, join);
    originals.into_iter().for_each(|block| e.remove_block(block));
}
