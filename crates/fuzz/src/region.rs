//! Stretches of code with one way in and one way out, apart from ending the function.

use crate::place::{Place, Spot};
use crate::variant::Variant;
use rustc_hash::FxHashSet;
use spirel_ir::Id;

pub(crate) struct Region {
    pub from: Spot,
    to: Spot,
    /// The blocks after the one that it starts in.
    later_blocks: Vec<Id>,
    pub insts: Vec<Id>,
}

/// A region that has blocks of its own. `head` has no terminator yet, and `last` branches to `exit`.
pub(crate) struct Isolated {
    pub head: Id,
    /// The entry first.
    pub blocks: Vec<Id>,
    pub last: Id,
    pub exit: Id,
}

impl Variant {
    /// The code from one instruction up to another, if that is a region.
    pub(crate) fn region(&self, from: Place, to: Place) -> Option<Region> {
        let (from, to) = (self.cut_spot(from)?, self.cut_spot(to)?);
        (from.function == to.function && (from.number, from.index) < (to.number, to.index)).then_some(())?;
        let flow = self.flow(from.function);
        let (cfg, constructs) = (&flow.cfg, &flow.constructs);
        let (sources, targets) = (from.number..to.number, from.number + 1..=to.number);
        let stays_inside = sources.clone().all(|block| {
            let named =
                self.args(self.merge_inst(cfg.label(block)).unwrap_or_default()).map(|label| cfg.number(self, label));
            let mut next = cfg.successors(block).iter().copied().chain(named);
            next.all(|next| targets.contains(&next))
        });
        let is_entered_once = targets.clone().all(|block| {
            let headers = [constructs.merge_of(block), constructs.continue_of(block)].into_iter().flatten();
            cfg.predecessors(block).iter().copied().chain(headers).all(|source| sources.contains(&source))
        });
        (stays_inside && is_entered_once).then_some(())?;
        let part = |block: usize| {
            let insts = self.insts(cfg.label(block));
            let end = if block == to.number { to.index } else { insts.len() };
            &insts[if block == from.number { from.index } else { 0 }..end]
        };
        let insts = (from.number..=to.number).flat_map(part).copied().collect();
        Some(Region { from, to, later_blocks: targets.map(|block| cfg.label(block)).collect(), insts })
    }

    /// The values of a region that code outside uses, if all are data that is ready at its end.
    pub(crate) fn outputs(&self, region: &Region) -> Option<Vec<Id>> {
        let mut unseen: FxHashSet<Id> = region.insts.iter().copied().collect();
        let outside = self.function_insts(region.from.function).filter(|inst| !unseen.contains(inst));
        let mut outputs: Vec<Id> = outside.flat_map(|inst| self.args(inst)).collect();
        outputs.retain(|arg| unseen.remove(arg));
        let can_pass = |&value: &Id| {
            self.is_data(self.ty(value)) && self.is_unadorned(value) && self.is_available(value, region.to)
        };
        outputs.iter().all(can_pass).then_some(outputs)
    }

    pub(crate) fn isolate(&mut self, region: &Region) -> Isolated {
        let exit = self.cut(region.to);
        let blocks: Vec<Id> = [self.open(region.from)].into_iter().chain(region.later_blocks.iter().copied()).collect();
        Isolated { head: region.from.block, last: blocks[blocks.len() - 1], blocks, exit }
    }

    /// Makes the instructions of some blocks use the second of each pair in place of the first.
    pub(crate) fn redirect(&mut self, blocks: &[Id], pairs: &[(Id, Id)]) {
        for inst in blocks.iter().flat_map(|&block| self.insts(block)).copied().collect::<Vec<_>>() {
            self.ctx.map_args(inst, |_, arg| pairs.iter().find(|pair| pair.0 == arg).map_or(arg, |pair| pair.1));
        }
    }
}
