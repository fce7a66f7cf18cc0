//! The control-flow graph of one function.

use crate::{Context, Id};
use spirel_grammar::{Capability, Op};

const NONE: usize = usize::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    successors: (u32, u32),
    predecessors: (u32, u32),
    merge: usize,
    continue_target: usize,
    reachable: bool,
}

/// A function's blocks, numbered in structured order: each comes after its predecessors, back edges
/// aside, and the blocks of a construct lie between its header and its merge block, a loop's
/// continue construct last. Blocks that not even a merge instruction leads to come at the end.
///
/// In a kernel, merge instructions are only hints and need not match the branches, so they do not count.
pub struct Cfg {
    blocks: Vec<Id>,
    nodes: Vec<Node>,
    edges: Vec<usize>,
    /// How many blocks can be reached when merge and continue targets count as successors.
    structural: usize,
}

impl Cfg {
    /// The graph of a function with a body. Only the newest graph of a function can look up labels.
    pub fn new(ctx: &Context, function: Id) -> Cfg {
        let structured = ctx.is_structured();
        let (blocks, structural) = structured_order(ctx, ctx.blocks(function), structured);
        blocks.iter().zip(0..).for_each(|(&block, number)| ctx.block(block).number.set(number));
        let number = |block: Id| ctx.block(block).number.get() as usize;
        let mut nodes = vec![Node::default(); blocks.len()];
        let mut edges = Vec::with_capacity(4 * blocks.len());
        // Until the predecessors are laid out, their span holds the last one seen and their count.
        for (index, &block) in blocks.iter().enumerate() {
            let start = edges.len() as u32;
            for target in ctx.targets(block).map(number) {
                let (last, count) = &mut nodes[target].predecessors;
                if *count == 0 || *last != index as u32 {
                    (*last, *count) = (index as u32, *count + 1);
                    edges.push(target);
                }
            }
            let (merge, node) = (ctx.merge_inst(block).filter(|_| structured), &mut nodes[index]);
            node.successors = (start, edges.len() as u32);
            node.merge = merge.map_or(NONE, |merge| number(ctx.arg(merge, 0)));
            node.continue_target =
                merge.filter(|&merge| ctx.op(merge) == Op::LoopMerge).map_or(NONE, |m| number(ctx.arg(m, 1)));
        }
        let mut end = edges.len() as u32;
        for node in &mut nodes {
            let count = std::mem::replace(&mut node.predecessors, (end, end)).1;
            end += count;
        }
        edges.resize(end as usize, 0);
        for index in 0..nodes.len() {
            for edge in nodes[index].successors.0..nodes[index].successors.1 {
                let end = &mut nodes[edges[edge as usize]].predecessors.1;
                edges[*end as usize] = index;
                *end += 1;
            }
        }
        let mut cfg = Cfg { blocks, nodes, edges, structural };
        cfg.find_reachable();
        cfg
    }

    /// As much of a graph as dominators need. All blocks must be reachable, and in reverse postorder.
    pub(super) fn from_predecessors(lists: impl Iterator<Item = Vec<usize>>) -> Cfg {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for mut list in lists {
            list.sort_unstable();
            let predecessors = (edges.len() as u32, (edges.len() + list.len()) as u32);
            edges.append(&mut list);
            nodes.push(Node { predecessors, merge: NONE, continue_target: NONE, reachable: true, ..Node::default() });
        }
        Cfg { blocks: vec![Id::NONE; nodes.len()], structural: nodes.len(), nodes, edges }
    }

    fn find_reachable(&mut self) {
        let mut pending = vec![0];
        self.nodes[0].reachable = true;
        while let Some(block) = pending.pop() {
            let (start, end) = self.nodes[block].successors;
            for &next in &self.edges[start as usize..end as usize] {
                if !std::mem::replace(&mut self.nodes[next].reachable, true) {
                    pending.push(next);
                }
            }
        }
    }

    /// The labels, by number.
    #[inline]
    pub fn blocks(&self) -> &[Id] {
        &self.blocks
    }

    /// Every block's number.
    #[inline]
    pub fn numbers(&self) -> std::ops::Range<usize> {
        0..self.blocks.len()
    }

    /// A block's label.
    #[inline]
    pub fn label(&self, block: usize) -> Id {
        self.blocks[block]
    }

    /// The number of a label that the graph has.
    #[inline]
    pub fn number(&self, ctx: &Context, label: Id) -> usize {
        let number = ctx.block(label).number.get() as usize;
        debug_assert_eq!(self.blocks.get(number), Some(&label));
        number
    }

    /// The number of a label, if the graph has it.
    #[inline]
    pub fn find(&self, ctx: &Context, label: Id) -> Option<usize> {
        Some(ctx.block(label).number.get() as usize).filter(|&number| self.blocks.get(number) == Some(&label))
    }

    /// The number of the block that holds an instruction, unless it is a global or a parameter.
    #[inline]
    pub fn block_of(&self, ctx: &Context, inst: Id) -> Option<usize> {
        let parent = ctx.parent(inst);
        (ctx.op(parent) == Op::Label).then(|| ctx.block(parent).number.get() as usize)
    }

    /// The blocks that a block branches to, each once.
    #[inline]
    pub fn successors(&self, block: usize) -> &[usize] {
        let (start, end) = self.nodes[block].successors;
        &self.edges[start as usize..end as usize]
    }

    /// The blocks that branch to a block, each once and in order, reachable or not.
    #[inline]
    pub fn predecessors(&self, block: usize) -> &[usize] {
        let (start, end) = self.nodes[block].predecessors;
        &self.edges[start as usize..end as usize]
    }

    /// A header's merge block.
    #[inline]
    pub fn merge(&self, header: usize) -> Option<usize> {
        Some(self.nodes[header].merge).filter(|&merge| merge != NONE)
    }

    /// A loop header's continue target.
    #[inline]
    pub fn continue_target(&self, header: usize) -> Option<usize> {
        Some(self.nodes[header].continue_target).filter(|&target| target != NONE)
    }

    /// Whether branches lead from the entry to a block.
    #[inline]
    pub fn is_reachable(&self, block: usize) -> bool {
        self.nodes[block].reachable
    }

    /// Whether branches, merge targets and continue targets lead from the entry to a block.
    #[inline]
    pub fn is_structurally_reachable(&self, block: usize) -> bool {
        block < self.structural
    }
}

/// Reverse postorder of a search that takes merge and continue targets first, so that they come last.
fn structured_order(ctx: &Context, blocks: &[Id], structured: bool) -> (Vec<Id>, usize) {
    const UNSEEN: u32 = u32::MAX;
    blocks.iter().for_each(|&block| ctx.block(block).number.set(UNSEEN));
    let unseen = |block: &Id| ctx.block(*block).number.get() == UNSEEN;
    let mut order = Vec::with_capacity(blocks.len());
    let mut stack = Vec::with_capacity(32);
    stack.push((blocks[0], false));
    while let Some((block, finished)) = stack.pop() {
        if finished {
            order.push(block);
        } else if unseen(&block) {
            ctx.block(block).number.set(0);
            stack.push((block, true));
            ctx.targets(block).filter(unseen).for_each(|next| stack.push((next, false)));
            if let Some(merge) = ctx.merge_inst(block).filter(|_| structured) {
                if ctx.op(merge) == Op::LoopMerge {
                    stack.push((ctx.arg(merge, 1), false));
                }
                stack.push((ctx.arg(merge, 0), false));
            }
        }
    }
    order.reverse();
    let structural = order.len();
    if structural < blocks.len() {
        order.extend(blocks.iter().copied().filter(unseen));
    }
    (order, structural)
}

impl Context {
    /// Whether control flow must be structured, as in a shader.
    pub fn is_structured(&self) -> bool {
        self.has_capability(Capability::Shader)
    }

    /// Lays a function's blocks out in structured order, which always satisfies the layout rules.
    pub fn sort_blocks(&mut self, function: Id) {
        let (blocks, _) = structured_order(self, self.blocks(function), self.is_structured());
        self.set_blocks(function, blocks);
    }
}
