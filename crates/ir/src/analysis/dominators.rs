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
#[derive(Clone)]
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
        if !tree.reducible {
            let parents = parents_in_any_graph(cfg);
            reachable().for_each(|block| tree.attach(block, parents[block]));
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

/// Each reachable block's immediate dominator, by Lengauer and Tarjan's algorithm, which takes
/// irreducible graphs in nearly linear time. Within it, blocks go by their order in a depth-first search.
fn parents_in_any_graph(cfg: &Cfg) -> Vec<usize> {
    let (mut blocks, mut ranks, mut search_parents) = (Vec::new(), vec![None; cfg.blocks().len()], Vec::new());
    // A reversed graph lists only predecessors.
    let mut successors = vec![Vec::new(); cfg.blocks().len()];
    cfg.numbers().for_each(|block| cfg.predecessors(block).iter().for_each(|&from| successors[from].push(block)));
    let mut pending = vec![(0, 0)];
    while let Some((block, parent)) = pending.pop() {
        if ranks[block].is_none() {
            ranks[block] = Some(blocks.len());
            pending.extend(successors[block].iter().map(|&next| (next, blocks.len())));
            blocks.push(block);
            search_parents.push(parent);
        }
    }
    let own_ranks = || (0..blocks.len()).collect::<Vec<usize>>();
    let mut forest = Forest { ancestors: vec![None; blocks.len()], lowest: own_ranks(), semi: own_ranks() };
    let (mut parents, mut waiting) = (vec![0; blocks.len()], vec![Vec::new(); blocks.len()]);
    for rank in (1..blocks.len()).rev() {
        for from in cfg.predecessors(blocks[rank]).iter().filter_map(|&from| ranks[from]) {
            let lowest = forest.lowest_above(from);
            forest.semi[rank] = forest.semi[rank].min(forest.semi[lowest]);
        }
        waiting[forest.semi[rank]].push(rank);
        let parent = search_parents[rank];
        forest.ancestors[rank] = Some(parent);
        for below in std::mem::take(&mut waiting[parent]) {
            let lowest = forest.lowest_above(below);
            parents[below] = if forest.semi[lowest] < forest.semi[below] { lowest } else { parent };
        }
    }
    let mut by_block = vec![0; cfg.blocks().len()];
    for rank in 1..blocks.len() {
        if parents[rank] != forest.semi[rank] {
            parents[rank] = parents[parents[rank]];
        }
        by_block[blocks[rank]] = blocks[parents[rank]];
    }
    by_block
}

/// The part of the search tree that has been handled.
struct Forest {
    ancestors: Vec<Option<usize>>,
    /// The block with the lowest semidominator on the way to each one's ancestor.
    lowest: Vec<usize>,
    semi: Vec<usize>,
}

impl Forest {
    /// The block with the lowest semidominator on the way to the root. This shortens the way.
    fn lowest_above(&mut self, start: usize) -> usize {
        let way: Vec<usize> = std::iter::successors(Some(start), |&rank| self.ancestors[rank]).collect();
        for pair in way.windows(2).rev().skip(1) {
            let (rank, above) = (pair[0], pair[1]);
            if self.semi[self.lowest[above]] < self.semi[self.lowest[rank]] {
                self.lowest[rank] = self.lowest[above];
            }
            self.ancestors[rank] = self.ancestors[above];
        }
        self.lowest[start]
    }
}
