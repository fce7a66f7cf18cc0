//! The control-flow graph of one function.

use crate::{Context, Id, RawFlow};
use spirel_grammar::{Capability, Op};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    successors: (u32, u32),
    predecessors: (u32, u32),
    merge: u32,
    continue_target: u32,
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
    /// Each block's number, by its place in the function's list.
    numbers: Vec<u32>,
    structured: bool,
    /// How many blocks can be reached when merge and continue targets count as successors.
    structural: usize,
}

impl Cfg {
    /// The graph of a function with a body.
    pub fn new(ctx: &Context, function: Id) -> Cfg {
        let listed = ctx.blocks(function);
        let mut links = Links::new(ctx, listed);
        let (order, structural) = links.structured_order();
        let mut blocks = Vec::with_capacity(order.len());
        for (&place, number) in order.iter().zip(0..) {
            links.numbers[place as usize] = number;
            blocks.push(listed[place as usize]);
        }
        let number = |place: u32| links.numbers.get(place as usize).copied().unwrap_or(NONE);
        let mut nodes = vec![Node::default(); blocks.len()];
        let mut edges = Vec::with_capacity(2 * links.places.len() - 4 * blocks.len());
        // Until the predecessors are laid out, their span holds the last one seen and their count.
        for (&place, index) in order.iter().zip(0..) {
            let (start, (targets, &[continue_target, merge])) = (edges.len() as u32, links.of(place));
            for target in targets.iter().map(|&target| number(target) as usize) {
                let (last, count) = &mut nodes[target].predecessors;
                if *count == 0 || *last != index {
                    (*last, *count) = (index, *count + 1);
                    edges.push(target);
                }
            }
            let node = &mut nodes[index as usize];
            node.successors = (start, edges.len() as u32);
            (node.merge, node.continue_target) = (number(merge), number(continue_target));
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
        let mut cfg = Cfg { blocks, nodes, edges, numbers: links.numbers, structured: links.structured, structural };
        cfg.find_reachable();
        cfg
    }

    /// [`Cfg::new`], which also lays the blocks out in the graph's order. That always satisfies the layout rules.
    pub fn sorted(ctx: &mut Context, function: Id) -> Cfg {
        let mut cfg = Cfg::new(ctx, function);
        if cfg.blocks != ctx.blocks(function) {
            ctx.set_blocks(function, cfg.blocks.clone());
            cfg.numbers.iter_mut().zip(0..).for_each(|(number, place)| *number = place);
        }
        cfg
    }

    /// Whether merge instructions count, as in a shader.
    #[inline]
    pub fn is_structured(&self) -> bool {
        self.structured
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
        let (blocks, structural) = (vec![Id::NONE; nodes.len()], nodes.len());
        Cfg { blocks, nodes, edges, numbers: Vec::new(), structured: false, structural }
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
        let number = self.numbers[ctx.block(label).place as usize] as usize;
        debug_assert_eq!(self.blocks.get(number), Some(&label));
        number
    }

    /// The number of a label, if the graph has it.
    #[inline]
    pub fn find(&self, ctx: &Context, label: Id) -> Option<usize> {
        Some(*self.numbers.get(ctx.block(label).place as usize)? as usize)
            .filter(|&number| self.blocks[number] == label)
    }

    /// The number of the block that holds an instruction, unless it is a global or a parameter.
    #[inline]
    pub fn block_of(&self, ctx: &Context, inst: Id) -> Option<usize> {
        let parent = ctx.parent(inst);
        (ctx.op(parent) == Op::Label).then(|| self.number(ctx, parent))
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
        Some(self.nodes[header].merge).filter(|&merge| merge != NONE).map(|merge| merge as usize)
    }

    /// A loop header's continue target.
    #[inline]
    pub fn continue_target(&self, header: usize) -> Option<usize> {
        Some(self.nodes[header].continue_target).filter(|&target| target != NONE).map(|target| target as usize)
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

/// Where blocks lead, by their places in the function's list. A search that went from instruction to
/// instruction would wait for memory at each step, so one pass in list order gathers this first.
struct Links {
    /// For each block, its targets, and then its continue target and its merge block or `NONE`.
    places: Vec<u32>,
    starts: Vec<u32>,
    /// For each block, `NONE` until the search has seen it.
    numbers: Vec<u32>,
    structured: bool,
}

impl Links {
    fn new(ctx: &Context, blocks: &[Id]) -> Links {
        let (place, structured) = (|block: Id| ctx.block(block).place, ctx.is_structured());
        let (mut places, mut starts) = (Vec::with_capacity(4 * blocks.len()), Vec::with_capacity(blocks.len() + 1));
        starts.push(0);
        for &block in blocks {
            ctx.targets(block).for_each(|target| places.push(place(target)));
            places.extend(match ctx.merge(block).filter(|_| structured) {
                Some(merge) => [merge.continue_target.map_or(NONE, place), place(merge.block)],
                None => [NONE; 2],
            });
            starts.push(places.len() as u32);
        }
        Links { places, starts, numbers: vec![NONE; blocks.len()], structured }
    }

    #[inline]
    fn all_of(&self, place: u32) -> &[u32] {
        &self.places[self.starts[place as usize] as usize..self.starts[place as usize + 1] as usize]
    }

    #[inline]
    fn of(&self, place: u32) -> (&[u32], &[u32; 2]) {
        self.all_of(place).split_last_chunk().unwrap_or((&[], &[NONE; 2]))
    }

    /// Reverse postorder of a search that takes merge and continue targets first, so that they come
    /// last, and how many blocks it reaches. The others follow.
    fn structured_order(&mut self) -> (Vec<u32>, usize) {
        let count = self.numbers.len();
        let (mut order, mut stack) = (Vec::with_capacity(count), Vec::with_capacity(32));
        stack.push((0, false));
        while let Some((place, finished)) = stack.pop() {
            if finished {
                order.push(place);
            } else if std::mem::replace(&mut self.numbers[place as usize], 0) == NONE {
                stack.push((place, true));
                let unseen = self.all_of(place).iter().filter(|&&next| self.numbers.get(next as usize) == Some(&NONE));
                unseen.for_each(|&next| stack.push((next, false)));
            }
        }
        order.reverse();
        let reached = order.len();
        if reached < count {
            order.extend((0..count as u32).filter(|&place| self.numbers[place as usize] == NONE));
        }
        (order, reached)
    }
}

impl Context {
    /// Whether control flow must be structured, as in a shader.
    pub fn is_structured(&self) -> bool {
        self.has_capability(Capability::Shader)
    }

    /// Lays a function's blocks out in structured order, which always satisfies the layout rules.
    pub fn sort_blocks(&mut self, function: Id) {
        let listed = self.blocks(function);
        let (order, _) = Links::new(self, listed).structured_order();
        self.set_blocks(function, order.iter().map(|&place| listed[place as usize]).collect());
    }
}
