//! The control flow of all functions as one graph, whose node 0 leads to each function's first block.

use super::Facts;
use super::dominators::{Dominators, Graph, NONE};
use crate::fault::Check;
use crate::stages;
use spirel_binary::Inst;
use spirel_grammar::Op;

/// The blocks that a block's merge instruction names, or 0.
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub merge: u32,
    pub continue_target: u32,
    /// The header whose merge block this is.
    pub merge_of: u32,
}

#[derive(Default)]
pub struct Flow {
    /// Without repeats.
    pub(super) successors: Graph,
    pub(super) headers: Vec<Header>,
    predecessors: Graph,
    dominators: Dominators,
}

impl Flow {
    /// `None` after a fault that leaves the graph unknown.
    pub fn new(facts: &Facts<'_>) -> Option<Flow> {
        let count = facts.blocks.len();
        let mut flow = Flow { headers: vec![Header::default(); count], ..Flow::default() };
        flow.successors = Graph { starts: Vec::with_capacity(count + 1), edges: Vec::with_capacity(2 * count) };
        flow.successors.edges.extend(facts.functions[1..].iter().map(|function| function.blocks.start));
        flow.successors.starts.extend([0, flow.successors.edges.len() as u32]);
        let mut last_source = vec![0; count];
        for (block, end) in facts.blocks.iter().map(|block| block.end as usize).enumerate().skip(1) {
            if end != 0 {
                facts.faults.note(end, flow.add_branches(facts, block, &mut last_source));
                facts.faults.note(end - 1, flow.add_header(facts, block));
            }
            flow.successors.starts.push(flow.successors.edges.len() as u32);
        }
        if !facts.faults.is_empty() {
            return None;
        }
        flow.predecessors = flow.successors.reversed();
        flow.dominators = Dominators::new(&flow.successors, &flow.predecessors);
        flow.check_order(facts);
        if facts.shader && count > facts.functions.len() {
            super::structure::check(facts, &flow);
        }
        if facts.blocks.iter().any(|block| block.stages & stages::MAXIMAL_RECONVERGENCE != 0) {
            super::structure::check_reconvergence(facts, &flow);
        }
        Some(flow)
    }

    fn add_branches(&mut self, facts: &Facts<'_>, block: usize, last_source: &mut [u32]) -> Check {
        for label in targets(facts.module.inst(facts.blocks[block].end as usize)) {
            let target = block_named(facts, block, label)?;
            if std::mem::replace(&mut last_source[target as usize], block as u32) != block as u32 {
                self.successors.edges.push(target);
            }
        }
        Ok(())
    }

    fn add_header(&mut self, facts: &Facts<'_>, block: usize) -> Check {
        let inst = facts.module.inst(facts.blocks[block].end as usize - 1);
        if matches!(inst.op(), Op::LoopMerge | Op::SelectionMerge) {
            let merge = block_named(facts, block, inst.args()[0])?;
            let other = std::mem::replace(&mut self.headers[merge as usize].merge_of, block as u32);
            ensure!(
                other == 0,
                Structure,
                "%{} is already the merge block of %{}",
                inst.args()[0],
                facts.blocks[other as usize].label
            );
            self.headers[block].merge = merge;
        }
        if inst.op() == Op::LoopMerge {
            let (merge, target) = (self.headers[block].merge, block_named(facts, block, inst.args()[1])?);
            ensure!(merge != target, Structure, "the merge block and the continue target must differ");
            ensure!(merge != block as u32, Structure, "a loop's header cannot be its merge block");
            self.headers[block].continue_target = target;
        }
        Ok(())
    }

    fn check_order(&self, facts: &Facts<'_>) {
        for (block, node) in self.dominators.nodes.iter().enumerate() {
            if node.parent != NONE && node.parent as usize > block {
                let (label, above) = (facts.blocks[block].label, facts.blocks[node.parent as usize].label);
                let outcome = (|| fail!(Dominance, "block %{label} must come after %{above}, which dominates it"))();
                facts.faults.note(facts.index_of(label), outcome);
            }
        }
    }

    pub fn successors(&self, block: u32) -> &[u32] {
        self.successors.of(block)
    }

    /// In ascending order, without repeats.
    #[inline]
    pub fn predecessors(&self, block: u32) -> &[u32] {
        self.predecessors.of(block)
    }

    #[inline]
    pub fn is_reachable(&self, block: u32) -> bool {
        self.dominators.reaches(block)
    }

    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        self.dominators.dominates(above, below)
    }
}

/// The labels that a terminator names. A switch's default is the first.
#[inline]
pub(super) fn targets(inst: Inst<'_>) -> impl Iterator<Item = u32> {
    let args = inst.args();
    let (labels, step) = match inst.op() {
        Op::Branch => (args, 1),
        Op::BranchConditional => (&args[1..3], 1),
        Op::Switch => (&args[1..], inst.arg_kinds()[2..].iter().position(|kind| kind.is_id_use()).unwrap_or(0) + 1),
        _ => (&args[..0], 1),
    };
    labels.iter().copied().step_by(step)
}

#[inline]
fn block_named(facts: &Facts<'_>, from: usize, label: u32) -> Check<u32> {
    let (def, function) = (facts.def(label), &facts.functions[facts.blocks[from].function as usize]);
    let is_own = def.op == Op::Label && function.blocks.contains(&def.block);
    ensure!(is_own, Branch, "%{label} must be a block of function %{}", function.id);
    ensure!(def.block != function.blocks.start, Branch, "%{label} is the first block, so nothing may lead to it");
    Ok(def.block)
}
