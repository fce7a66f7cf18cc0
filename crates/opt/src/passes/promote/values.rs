//! The current value of each part during a walk of the dominator tree.
//!
//! Phis are planned on the iterated dominance frontier, but one becomes an instruction only when
//! something reads it.

use super::parts::Parts;
use crate::session::Flow;
use spirel_grammar::Op;
use spirel_ir::{Cfg, Context, Dominators, Id, Operand};

#[derive(Clone, Copy, Default)]
enum Value {
    #[default]
    Undefined,
    Known(Id),
    Phi(u32),
}

struct Phi {
    block: u32,
    part: u32,
    /// Where its values start in `inputs`, one for each predecessor.
    inputs: usize,
    inst: Id,
}

pub(super) struct Values {
    current: Vec<Value>,
    /// What to restore when the walk leaves a subtree.
    undo: Vec<(u32, Value)>,
    /// The blocks from the entry down to the current one, each with the length of `undo` before it.
    path: Vec<(usize, usize)>,
    /// In order of block.
    phis: Vec<Phi>,
    first_phi: Vec<u32>,
    inputs: Vec<Value>,
    /// The phis that have an instruction, but no operands yet.
    unfilled: Vec<u32>,
}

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

fn dominance_frontiers(cfg: &Cfg, dominators: &Dominators) -> Lists {
    let mut frontiers = Lists::new(cfg.blocks().len());
    for join in cfg.numbers().filter(|&block| cfg.predecessors(block).len() > 1 && cfg.is_reachable(block)) {
        for mut runner in cfg.predecessors(join).iter().copied().filter(|&from| cfg.is_reachable(from)) {
            while runner != dominators.parent(join) && frontiers.iter(runner).next() != Some(join) {
                frontiers.push(runner, join);
                runner = dominators.parent(runner);
            }
        }
    }
    frontiers
}

fn plan_phis(flow: &Flow, structured: bool, parts: &Parts) -> Vec<Phi> {
    let (cfg, dominators) = (&flow.cfg, &parts.dominators);
    let frontiers = dominance_frontiers(cfg, dominators);
    let mut stores = Lists::new(parts.all.len());
    parts.stores.iter().for_each(|&(part, block)| stores.push(part as usize, block as usize));
    let (mut phis, mut pending) = (Vec::new(), Vec::new());
    let mut planned_for = vec![usize::MAX; cfg.blocks().len()];
    for part in (0..parts.all.len()).filter(|&part| parts[part].crosses_blocks && parts[part].holder.is_none()) {
        if !parts.is_fully_split(part) {
            pending.extend(
                std::iter::successors(Some(part), |&part| parts[part].parent).flat_map(|part| stores.iter(part)),
            );
        }
        let root = &parts[parts[part].root];
        let (first, last) = root.scope.map_or((0, 0), |(first, last)| (first as usize, last as usize));
        let may_be_live = |&join: &usize| {
            let repeats = !structured || flow.innermost_loop(join).is_some();
            (join <= last || repeats) && (!root.starts_whole || (join != first && dominators.dominates(first, join)))
        };
        while let Some(block) = pending.pop() {
            for join in frontiers
                .iter(block)
                .filter(may_be_live)
                .filter(|&join| std::mem::replace(&mut planned_for[join], part) != part)
            {
                phis.push(Phi { block: join as u32, part: part as u32, inputs: 0, inst: Id::NONE });
                pending.push(join);
            }
        }
    }
    phis.sort_unstable_by_key(|phi| (phi.block, phi.part));
    phis
}

impl Values {
    pub fn new(flow: &Flow, structured: bool, parts: &Parts) -> Values {
        let cfg = &flow.cfg;
        let mut phis = if cfg.blocks().len() > 1 { plan_phis(flow, structured, parts) } else { Vec::new() };
        let mut first_phi = vec![0; cfg.blocks().len() + 1];
        let mut inputs = 0;
        for phi in &mut phis {
            first_phi[phi.block as usize + 1] += 1;
            phi.inputs = inputs;
            inputs += cfg.predecessors(phi.block as usize).len();
        }
        cfg.numbers().for_each(|block| first_phi[block + 1] += first_phi[block]);
        let (current, inputs) = (vec![Value::Undefined; parts.all.len()], vec![Value::Undefined; inputs]);
        Values { current, undo: Vec::new(), path: Vec::new(), phis, first_phi, inputs, unfilled: Vec::new() }
    }

    fn phis_of(&self, block: usize) -> std::ops::Range<usize> {
        self.first_phi[block] as usize..self.first_phi[block + 1] as usize
    }

    /// Moves to a block, whose immediate dominator the walk has visited. An unreachable one has none.
    pub fn enter(&mut self, block: usize, dominator: Option<usize>) {
        while let Some((_, mark)) = self.path.pop_if(|(above, _)| Some(*above) != dominator) {
            self.undo.drain(mark..).rev().for_each(|(part, value)| self.current[part as usize] = value);
        }
        self.path.push((block, self.undo.len()));
        self.phis_of(block).for_each(|phi| self.set(self.phis[phi].part as usize, Value::Phi(phi as u32)));
    }

    /// Hands the values at the end of a block to its successors' phis.
    pub fn leave(&mut self, cfg: &Cfg, block: usize) {
        for &next in cfg.successors(block).iter().filter(|_| cfg.is_reachable(block)) {
            let position = cfg.predecessors(next).partition_point(|&from| from < block);
            for phi in &self.phis[self.first_phi[next] as usize..self.first_phi[next + 1] as usize] {
                self.inputs[phi.inputs + position] = self.current[phi.part as usize];
            }
        }
    }

    #[inline]
    fn set(&mut self, part: usize, value: Value) {
        self.undo.push((part as u32, std::mem::replace(&mut self.current[part], value)));
    }

    #[inline]
    pub fn write(&mut self, part: usize, value: Id) {
        self.set(part, Value::Known(value));
    }

    #[inline]
    pub fn read(&mut self, ctx: &mut Context, parts: &Parts, part: usize) -> Id {
        self.realize(ctx, parts[part].ty, self.current[part])
    }

    /// A part's value, if reading it would add nothing to the code.
    pub fn peek(&self, part: usize) -> Option<Id> {
        if let Value::Known(value) = self.current[part] { Some(value) } else { None }
    }

    #[inline]
    fn realize(&mut self, ctx: &mut Context, ty: Id, value: Value) -> Id {
        match value {
            Value::Known(value) => ctx.resolve(value),
            Value::Undefined => ctx.undef(ty),
            Value::Phi(number) => {
                let phi = &mut self.phis[number as usize];
                if phi.inst.is_none() {
                    phi.inst = ctx.create(Op::Phi, ty, &[], &[]);
                    self.unfilled.push(number);
                }
                phi.inst
            }
        }
    }

    /// Completes and places the phis that were read. Returns them by block, each with its part.
    pub fn finish(mut self, ctx: &mut Context, cfg: &Cfg, parts: &Parts) -> Vec<(Id, Vec<(Id, usize)>)> {
        let mut operands = Vec::new();
        while let Some(number) = self.unfilled.pop() {
            let Phi { block, part, inputs, inst } = self.phis[number as usize];
            for (position, &from) in cfg.predecessors(block as usize).iter().enumerate() {
                operands.extend([self.realize(ctx, ctx.ty(inst), self.inputs[inputs + position]), cfg.label(from)]);
            }
            ctx.rewrite_mixed(inst, Op::Phi, operands.drain(..).map(Operand::Id));
            parts.inherit_precision(ctx, part as usize, inst);
        }
        self.phis.retain(|phi| phi.inst.is_some());
        let place = |run: &[Phi]| {
            let label = cfg.label(run[0].block as usize);
            operands.extend(run.iter().map(|phi| phi.inst));
            ctx.insert(label, 0, &operands);
            operands.clear();
            (label, run.iter().map(|phi| (phi.inst, phi.part as usize)).collect())
        };
        self.phis.chunk_by(|a, b| a.block == b.block).map(place).collect()
    }
}
