//! Post-dominance: dominance in the graph with its edges turned round.

use crate::{Cfg, Dominators};

/// For each block of a [`Cfg`], the nearest one that every way out of the function passes.
pub struct PostDominators {
    parents: Vec<Option<usize>>,
}

impl PostDominators {
    /// The tree for a function that can be left from the blocks that `is_exit` accepts. A loop with
    /// no way out counts as left at its back edge. Other paths that lead to no exit do not count.
    pub fn new(cfg: &Cfg, is_exit: impl Fn(usize) -> bool) -> PostDominators {
        let count = cfg.blocks().len();
        let (mut seen, mut leaves, mut order) = (vec![false; count], vec![false; count], Vec::with_capacity(count));
        let reachable = || cfg.numbers().rev().filter(|&block| cfg.is_reachable(block));
        let latches = reachable().filter(|&block| cfg.successors(block).iter().any(|&next| next <= block));
        for root in reachable().filter(|&block| is_exit(block)).chain(latches) {
            leaves[root] |= is_exit(root) || !seen[root];
            let mut stack = vec![(root, false)];
            while let Some((block, finished)) = stack.pop() {
                if finished {
                    order.push(block);
                } else if cfg.is_reachable(block) && !std::mem::replace(&mut seen[block], true) {
                    stack.push((block, true));
                    stack.extend(cfg.predecessors(block).iter().map(|&from| (from, false)));
                }
            }
        }
        order.reverse();

        // In the reversed graph, 0 is the outside, and `order[n]` is `n + 1`.
        let mut numbers = vec![None; count];
        order.iter().zip(1..).for_each(|(&block, number)| numbers[block] = Some(number));
        let sources = |&block: &usize| {
            cfg.successors(block).iter().filter_map(|&next| numbers[next]).chain(leaves[block].then_some(0)).collect()
        };
        let tree = Dominators::new(&Cfg::from_predecessors([Vec::new()].into_iter().chain(order.iter().map(sources))));
        let parent = |number: &Option<usize>| Some(order[tree.parent((*number)?).checked_sub(1)?]);
        PostDominators { parents: numbers.iter().map(parent).collect() }
    }

    /// A block's immediate post-dominator, unless only the outside is, or the block leads to no exit.
    pub fn parent(&self, block: usize) -> Option<usize> {
        self.parents[block]
    }
}
