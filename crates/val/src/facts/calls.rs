//! Entry points, their execution modes, and the functions that they reach.

use super::Facts;
use crate::stages::{self, Stages};
use rustc_hash::FxHashSet;
use spirel_binary::Inst;
use spirel_grammar::{ExecutionMode as Mode, ExecutionModel, Op};

#[derive(Clone, Copy)]
pub struct EntryPoint<'m> {
    pub at: usize,
    pub model: ExecutionModel,
    /// The one bit of `model`.
    pub stage: Stages,
    pub function: u32,
    pub name: &'m [u8],
    pub interface: &'m [u32],
}

impl<'m> EntryPoint<'m> {
    pub fn new(inst: Inst<'m>) -> Self {
        let skip = usize::from(inst.op() == Op::ConditionalEntryPointINTEL);
        let (args, name) = (&inst.args()[skip..], inst.string(skip + 2));
        let (model, interface) = (ExecutionModel(args[0]), &args[3 + name.len() / 4..]);
        EntryPoint { at: inst.index(), model, stage: stages::of(model), function: args[1], name, interface }
    }
}

impl<'m> Facts<'m> {
    /// The instructions that give an entry point's function its execution modes.
    pub fn modes(&self, function: u32) -> impl Iterator<Item = Inst<'m>> + Clone {
        let rest = &self.modes[self.modes.partition_point(|mode| mode.0 < function)..];
        rest.iter().take_while(move |mode| mode.0 == function).map(|mode| self.module.inst(mode.1 as usize))
    }

    /// The operands of an execution mode.
    pub fn mode(&self, function: u32, mode: Mode) -> Option<&'m [u32]> {
        self.mode_at(function, mode).map(|found| found.1)
    }

    /// The row in `functions` of a function's id, or 0.
    pub fn function_row(&self, id: u32) -> usize {
        let start = self.def(id).place.wrapping_sub(1);
        self.functions[1..].binary_search_by_key(&start, |function| function.start).map_or(0, |row| row + 1)
    }

    /// The entry points that name a function.
    pub fn entry_points_of(&self, function: u32) -> impl Iterator<Item = &EntryPoint<'m>> + Clone {
        let sorted = self.entries_by_function.get_or_init(|| {
            let mut sorted: Vec<(u32, usize)> = self.entry_points.iter().map(|entry| entry.function).zip(0..).collect();
            sorted.sort_unstable();
            sorted
        });
        let rest = &sorted[sorted.partition_point(|row| row.0 < function)..];
        rest.iter().take_while(move |row| row.0 == function).map(|row| &self.entry_points[row.1])
    }

    /// The ids of a function's parameters.
    pub fn parameters(&self, function: u32) -> impl Iterator<Item = u32> {
        let after = (self.def(function).place as usize..self.module.inst_count()).map(|index| self.module.inst(index));
        let header = after.take_while(|inst| !matches!(inst.op(), Op::Label | Op::FunctionEnd));
        header.filter(|inst| inst.op() == Op::FunctionParameter).map(|inst| inst.id())
    }

    /// The rows of the functions that a function calls.
    pub fn callees(&self, row: usize) -> impl Iterator<Item = usize> {
        let calls = &self.functions[row].calls;
        self.calls[calls.start as usize..calls.end as usize].iter().map(|&row| row as usize)
    }

    /// The variables outside functions that an entry point's code names, in the module's order.
    pub fn variables_used(&self, entry: &EntryPoint<'_>) -> Vec<u32> {
        let (uses, mut reached, mut found) = (self.global_uses.borrow(), FxHashSet::default(), Vec::new());
        let mut work = vec![self.function_row(entry.function)];
        while let Some(row) = work.pop() {
            if reached.insert(row) {
                work.extend(self.callees(row));
                let rest = &uses[uses.partition_point(|used| (used.function as usize) < row)..];
                found.extend(rest.iter().take_while(|used| used.function as usize == row).map(|used| used.variable));
            }
        }
        found.sort_unstable_by_key(|&id| self.def(id).place);
        found.dedup();
        found
    }

    /// The index of the instruction that gives an entry point's function a mode, and the mode's operands.
    pub fn mode_at(&self, function: u32, mode: Mode) -> Option<(usize, &'m [u32])> {
        self.modes(function).find(|inst| inst.args()[1] == mode.0).map(|inst| (inst.index(), &inst.args()[2..]))
    }

    fn traits(&self, entry: &EntryPoint<'_>) -> Stages {
        let derives = entry.stage & (stages::COMPUTE | stages::MESH_EXT | stages::TASK_EXT) != 0;
        let mut traits = entry.stage | stages::NO_INTERLOCK | stages::NO_DEPTH_REPLACING;
        traits |= if derives { stages::NO_DERIVATIVES } else { 0 };
        for inst in self.modes(entry.function) {
            match Mode(inst.args()[1]) {
                Mode::DerivativeGroupQuadsKHR | Mode::DerivativeGroupLinearKHR => traits &= !stages::NO_DERIVATIVES,
                Mode::FPFastMathDefault => traits |= stages::FAST_MATH_DEFAULT,
                Mode::MaximallyReconvergesKHR => traits |= stages::MAXIMAL_RECONVERGENCE,
                Mode::DepthReplacing => traits &= !stages::NO_DEPTH_REPLACING,
                mode if (Mode::PixelInterlockOrderedEXT..=Mode::ShadingRateInterlockUnorderedEXT).contains(&mode) => {
                    traits &= !stages::NO_INTERLOCK
                }
                _ => {}
            }
        }
        traits
    }

    /// Gives each block the stages that can run it. A function is revisited only when it gains a bit.
    pub(super) fn spread_stages(&mut self) {
        self.calls = self.calls.iter().map(|&id| self.function_row(id) as u32).collect();
        self.calls.iter().for_each(|&row| self.functions[row as usize].is_called = true);
        let mut reached = vec![0; self.functions.len()];
        let mut work: Vec<_> =
            self.entry_points.iter().map(|e| (self.function_row(e.function), self.traits(e))).collect();
        self.all_stages = work.iter().fold(0, |all, root| all | root.1);
        while let Some((row, stages)) = work.pop() {
            if row != 0 && stages & !reached[row] != 0 {
                reached[row] |= stages;
                work.extend(self.callees(row).map(|callee| (callee, stages)));
            }
        }
        self.blocks.iter_mut().for_each(|block| block.stages = reached[block.function as usize]);
    }
}
