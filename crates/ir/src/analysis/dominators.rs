//! The dominator tree, which can also be grown block by block as edges turn out to be dead.

use crate::Cfg;

const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    parent: u32,
    /// A further ancestor, spaced as in a skew-binary list, so that any climb takes logarithmic time.
    jump: u32,
    depth: u32,
}

/// Dominance among the reachable blocks of a [`Cfg`], by number. A dominator has a lower number.
pub struct Dominators {
    nodes: Vec<Node>,
    reducible: bool,
}

impl Dominators {
    /// The tree over real edges.
    pub fn new(cfg: &Cfg) -> Dominators {
        let mut tree = Dominators::entry_only(cfg);
        let reachable = || cfg.numbers().skip(1).filter(|&block| cfg.is_reachable(block));
        for block in reachable() {
            // Structured order can put a block before its only way in, where the graph is irreducible.
            let parent = tree.common_of(cfg.predecessors(block).iter().copied().filter(|&from| tree.contains(from)));
            tree.attach(block, parent.unwrap_or(0));
        }
        let enters_loop_sideways = |block: usize| {
            let mut later = cfg.predecessors(block).iter().rev().take_while(|&&from| from >= block);
            later.any(|&from| tree.contains(from) && !tree.dominates(block, from))
        };
        tree.reducible = !reachable().any(enters_loop_sideways);
        let mut changed = !tree.reducible;
        while std::mem::take(&mut changed) {
            for block in reachable() {
                let sources = cfg.predecessors(block).iter().filter(|&&from| cfg.is_reachable(from));
                let old = tree.parent(block);
                let parent = sources.fold(old, |common, &from| tree.common_by_parents(common, from));
                changed |= parent != old;
                tree.attach(block, parent);
            }
        }
        tree
    }

    /// A tree that holds the entry block alone.
    pub fn entry_only(cfg: &Cfg) -> Dominators {
        let mut nodes = vec![Node { parent: ABSENT, jump: 0, depth: 0 }; cfg.blocks().len()];
        nodes[0].parent = 0;
        Dominators { nodes, reducible: true }
    }

    /// Adds a block below its immediate dominator.
    #[inline]
    pub fn attach(&mut self, block: usize, parent: usize) {
        let above = self.nodes[parent];
        let jump = self.nodes[above.jump as usize];
        let even =
            above.depth.wrapping_sub(jump.depth) == jump.depth.wrapping_sub(self.nodes[jump.jump as usize].depth);
        let jump = if even { jump.jump } else { parent as u32 };
        self.nodes[block] = Node { parent: parent as u32, jump, depth: above.depth + 1 };
    }

    /// Whether every loop is entered only through a block that dominates it.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    /// Whether the tree holds a block.
    #[inline]
    pub fn contains(&self, block: usize) -> bool {
        self.nodes[block].parent != ABSENT
    }

    /// A block's immediate dominator; the entry's is itself.
    #[inline]
    pub fn parent(&self, block: usize) -> usize {
        self.nodes[block].parent as usize
    }

    /// The nearest dominator of `block`, or itself, whose number is at most `limit`.
    #[inline]
    fn climb(&self, mut block: usize, limit: usize) -> usize {
        while block > limit {
            let node = self.nodes[block];
            block = if node.jump as usize >= limit { node.jump } else { node.parent } as usize;
        }
        block
    }

    /// Whether every path to `b` passes `a`, which may be `b`. False if `b` is not in the tree.
    #[inline]
    pub fn dominates(&self, a: usize, b: usize) -> bool {
        self.contains(b) && self.climb(b, a) == a
    }

    /// The nearest block that dominates both.
    #[inline]
    pub fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if a > b { a = self.climb(a, b) } else { b = self.climb(b, a) }
        }
        a
    }

    /// The nearest block that dominates all of these.
    #[inline]
    pub fn common_of(&self, blocks: impl Iterator<Item = usize>) -> Option<usize> {
        blocks.reduce(|a, b| self.common(a, b))
    }

    /// [`Dominators::common`] while the jumps are out of date.
    fn common_by_parents(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            if a > b { a = self.parent(a) } else { b = self.parent(b) }
        }
        a
    }

    /// The blocks, each before those that it dominates and with each subtree in one run.
    pub fn preorder(&self) -> Vec<usize> {
        let blocks = || (1..self.nodes.len()).filter(|&block| self.contains(block));
        let mut sizes = vec![1; self.nodes.len()];
        blocks().rev().for_each(|block| sizes[self.parent(block)] += sizes[block]);
        let mut order = vec![0; sizes[0]];
        // From here on, a placed block's entry is the next free place in its subtree.
        sizes[0] = 1;
        for block in blocks() {
            let place = sizes[self.parent(block)];
            order[place] = block;
            sizes[self.parent(block)] += sizes[block];
            sizes[block] = place + 1;
        }
        order
    }
}
