//! Where each part may need a phi: on the iterated dominance frontier of its stores.

use super::parts::Parts;
use crate::editor::Budget;
use spirel_ir::{Cfg, Dominators, Flow};

/// How many steps planning may take for each instruction of the function. Parts that would take it
/// past that stay in memory, where a later round finds them if they are still used.
const STEPS_PER_INST: usize = 64;
/// How many phi entries for each instruction are no growth worth paying for.
const FREE_ENTRIES_PER_INST: usize = 8;

/// Lists of numbers, all in one allocation.
struct Lists {
    heads: Vec<u32>,
    /// An item and the link to the next. Link 0 ends a list.
    links: Vec<(u32, u32)>,
}

impl Lists {
    fn new(count: usize) -> Lists {
        Lists { heads: vec![0; count], links: vec![(u32::MAX, 0)] }
    }

    fn push(&mut self, list: usize, item: usize) {
        self.links.push((item as u32, self.heads[list]));
        self.heads[list] = self.links.len() as u32 - 1;
    }

    fn iter(&self, list: usize) -> impl Iterator<Item = usize> + '_ {
        let mut link = self.heads[list];
        std::iter::from_fn(move || {
            let item;
            (item, link) = *self.links.get(link as usize).filter(|_| link != 0)?;
            Some(item as usize)
        })
    }
}

/// For each block, enough of its dominance frontier to lead to all of it, or `None` if that is too much.
///
/// A loop's header is on the frontier of the blocks that lead to its back edge, and has all their
/// outer joins on its own. So the walk to an outer join skips them, and nested loops stay linear.
fn dominance_frontiers(cfg: &Cfg, dominators: &Dominators, most: usize) -> Option<Lists> {
    let mut frontiers = Lists::new(cfg.blocks().len());
    let mut headers: Vec<usize> = cfg.numbers().collect();
    let is_join = |&block: &usize| cfg.predecessors(block).len() > 1 && cfg.is_reachable(block);
    for join in cfg.numbers().rev().filter(is_join) {
        let top = dominators.parent(join);
        for &from in cfg.predecessors(join).iter().filter(|&&from| cfg.is_reachable(from)) {
            let (mut runner, is_back_edge) = (from, from >= join && dominators.dominates(join, from));
            while runner != top && frontiers.iter(runner).next() != Some(join) {
                let header = headers[runner];
                if is_back_edge {
                    headers[runner] = join;
                }
                if header != runner && header > top {
                    runner = header;
                } else {
                    frontiers.push(runner, join);
                    runner = dominators.parent(runner);
                }
            }
        }
        (frontiers.links.len() <= most).then_some(())?;
    }
    Some(frontiers)
}

/// The blocks and parts of the phis, in that order.
pub(super) fn plan_phis(flow: &Flow, parts: &mut Parts, budget: &mut Budget) -> Vec<(u32, u32)> {
    let (cfg, dominators) = (&flow.cfg, parts.dominators);
    let needs_phis =
        |&part: &usize| parts[part].crosses_blocks && parts[part].holder.is_none() && !parts.is_fully_split(part);
    if cfg.blocks().len() == 1 || !(0..parts.all.len()).any(|part| needs_phis(&part)) {
        return Vec::new();
    }
    let (mut steps_left, mut free_entries) =
        (STEPS_PER_INST * parts.code_size, FREE_ENTRIES_PER_INST * parts.code_size);
    let frontiers = dominance_frontiers(cfg, dominators, steps_left);
    let mut stores = Lists::new(parts.all.len());
    parts.stores.iter().for_each(|&(part, block)| stores.push(part as usize, block as usize));
    let (mut phis, mut pending, mut too_costly) = (Vec::new(), Vec::new(), Vec::new());
    let mut planned_for = vec![usize::MAX; cfg.blocks().len()];
    for part in (0..parts.all.len()).filter(needs_phis) {
        let Some(frontiers) = frontiers.as_ref().filter(|_| steps_left > 0) else {
            too_costly.push(part);
            continue;
        };
        let root = &parts[parts[part].root];
        let (first, last) = root.scope.map_or((0, 0), |(first, last)| (first as usize, last as usize));
        let may_be_live = |join: usize| {
            let repeats =
                !cfg.is_structured() || flow.constructs.loop_header(join).or(cfg.continue_target(join)).is_some();
            (join <= last || repeats) && (!root.starts_whole || (join != first && dominators.dominates(first, join)))
        };
        pending
            .extend(std::iter::successors(Some(part), |&part| parts[part].parent).flat_map(|part| stores.iter(part)));
        let (before, mut steps, mut entries) = (phis.len(), 0, 0);
        while let Some(block) = pending.pop() {
            for join in frontiers.iter(block) {
                steps += 1;
                if may_be_live(join) && std::mem::replace(&mut planned_for[join], part) != part {
                    phis.push((join as u32, part as u32));
                    pending.push(join);
                    entries += cfg.predecessors(join).len();
                }
            }
        }
        steps_left = steps_left.saturating_sub(steps + entries);
        if !budget.spend(2 * entries.saturating_sub(free_entries)) {
            phis.truncate(before);
            too_costly.push(part);
        }
        free_entries = free_entries.saturating_sub(entries);
    }
    if !too_costly.is_empty() {
        // Without physical addresses a part could stay alone, but a variable is simpler to find again.
        too_costly.iter_mut().for_each(|part| *part = parts[*part].root);
        parts.keep_in_memory(&too_costly);
        phis.retain(|&(_, part)| parts[part as usize].holder.is_none());
    }
    phis.sort_unstable();
    phis
}
