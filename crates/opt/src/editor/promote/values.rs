//! The current value of each part during a walk of the dominator tree.
//!
//! A planned phi becomes an instruction only when something reads it.

use super::parts::Parts;
use crate::editor::join::{new_phi, set_incoming};
use spirel_ir::{Cfg, Context, Id};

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

impl Values {
    pub fn new(cfg: &Cfg, parts: &Parts, planned: &[(u32, u32)]) -> Values {
        let mut phis: Vec<Phi> =
            planned.iter().map(|&(block, part)| Phi { block, part, inputs: 0, inst: Id::NONE }).collect();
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
                    phi.inst = new_phi(ctx, ty);
                    self.unfilled.push(number);
                }
                phi.inst
            }
        }
    }

    /// Completes and places the phis that were read. Returns them by block, each with its part.
    pub fn finish(mut self, ctx: &mut Context, cfg: &Cfg, parts: &Parts) -> Vec<(Id, Vec<(Id, usize)>)> {
        let (mut incoming, mut operands) = (Vec::new(), Vec::new());
        while let Some(number) = self.unfilled.pop() {
            let Phi { block, part, inputs, inst } = self.phis[number as usize];
            for (position, &from) in cfg.predecessors(block as usize).iter().enumerate() {
                incoming.push((self.realize(ctx, ctx.ty(inst), self.inputs[inputs + position]), cfg.label(from)));
            }
            set_incoming(ctx, inst, &incoming);
            incoming.clear();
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
