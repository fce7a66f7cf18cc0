//! A function's loops. In a shader each is a loop construct, which also holds the blocks that are
//! about to leave it. In a kernel each is a natural loop: a block, and all that lead back to it
//! among those that it dominates.

use crate::{Cfg, Flow};

/// A loop, by block numbers.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The only block that is entered from outside.
    pub header: usize,
    /// The block that branches back to the header, or the last of them in a kernel.
    pub latch: usize,
    /// Where the end of an iteration starts. In a kernel, that is the latch.
    pub continue_target: usize,
    /// The merge block. In a kernel, it is the block that every exit leads to, if there is one.
    pub merge: Option<usize>,
    /// Whether no other loop lies within it.
    pub is_innermost: bool,
    /// Where its blocks start and end in `Loops::order`.
    span: (usize, usize),
}

/// The loops that can be reached. A function with a cycle that has two ways in has none.
#[derive(Default)]
pub struct Loops {
    /// Each before those within it.
    loops: Vec<Loop>,
    /// The blocks, each after its dominators and with every loop in one run.
    order: Vec<usize>,
    places: Vec<usize>,
    /// For each block, the header of the innermost loop around it. A header is outside its own loop.
    outer: Vec<Option<usize>>,
}

impl Loops {
    pub(super) fn new(flow: &Flow) -> Loops {
        let cfg = &flow.cfg;
        let is_header = |block: usize| cfg.is_reachable(block) && latch_of(cfg, block).is_some();
        if !cfg.numbers().any(is_header) {
            Loops::default()
        } else if cfg.is_structured() {
            Loops::of_constructs(flow)
        } else if flow.dominators().is_reducible() {
            Loops::natural(cfg)
        } else {
            Loops::default()
        }
    }

    fn of_constructs(Flow { cfg, constructs, .. }: &Flow) -> Loops {
        let at = |header: usize| {
            let (continue_target, merge) = (cfg.continue_target(header)?, cfg.merge(header)?);
            let latch = *cfg.predecessors(header).iter().find(|&&from| (header..merge).contains(&from))?;
            Some(Loop { header, latch, continue_target, merge: Some(merge), is_innermost: true, span: (header, merge) })
        };
        let loops = cfg.numbers().filter(|&block| cfg.is_reachable(block)).filter_map(at).collect();
        let outer = cfg.numbers().map(|block| constructs.loop_header(block)).collect();
        Loops { loops, order: cfg.numbers().collect(), places: cfg.numbers().collect(), outer }.with_nesting()
    }

    fn natural(cfg: &Cfg) -> Loops {
        let outer = natural_headers(cfg);
        let mut sizes = vec![1; outer.len()];
        cfg.numbers().rev().for_each(|block| outer[block].into_iter().for_each(|header| sizes[header] += sizes[block]));
        let (mut order, mut places) = (vec![0; outer.len()], vec![0; outer.len()]);
        let (mut next_within, mut next_outside) = (vec![0; outer.len()], 0);
        for block in cfg.numbers() {
            let next = outer[block].map_or(&mut next_outside, |header| &mut next_within[header]);
            places[block] = *next;
            *next += sizes[block];
            (order[places[block]], next_within[block]) = (block, places[block] + 1);
        }
        let at = |&header: &usize| {
            let latch = latch_of(cfg, header).filter(|_| cfg.is_reachable(header))?;
            let span = (places[header], places[header] + sizes[header]);
            Some(Loop { header, latch, continue_target: latch, merge: None, is_innermost: true, span })
        };
        let mut found = Loops { loops: order.iter().filter_map(at).collect(), order, places, outer };
        found.find_merges(cfg);
        found.with_nesting()
    }

    /// Gives each loop the target of its exits, if they agree.
    fn find_merges(&mut self, cfg: &Cfg) {
        // Two targets show that a loop has several, and the two furthest on each side show it for outer loops too.
        let mut furthest: Vec<Vec<usize>> = vec![Vec::new(); self.order.len()];
        for place in (0..self.order.len()).rev() {
            let block = self.order[place];
            let mut targets = std::mem::take(&mut furthest[block]);
            targets.extend(cfg.successors(block).iter().map(|&next| self.places[next]));
            targets.sort_unstable();
            targets.dedup();
            if targets.len() > 4 {
                targets.drain(2..targets.len() - 2);
            }
            if let Ok(index) = self.loops.binary_search_by_key(&place, |found| found.span.0) {
                let (start, end) = self.loops[index].span;
                targets.retain(|target| !(start..end).contains(target));
                self.loops[index].merge = if let [only] = targets[..] { Some(self.order[only]) } else { None };
            }
            self.outer[block].into_iter().for_each(|header| furthest[header].extend(&targets));
        }
    }

    fn with_nesting(mut self) -> Loops {
        for index in 1..self.loops.len() {
            self.loops[index - 1].is_innermost = self.loops[index].span.0 >= self.loops[index - 1].span.1;
        }
        self
    }

    /// The loops, each before those within it.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The loop that a block heads, if it does.
    pub fn at(&self, header: usize) -> Option<Loop> {
        let index = self.loops.binary_search_by_key(self.places.get(header)?, |found| found.span.0).ok()?;
        Some(self.loops[index])
    }

    /// The innermost loop around a block. A header is outside its own loop.
    pub fn around(&self, block: usize) -> Option<Loop> {
        self.at((*self.outer.get(block)?)?)
    }

    /// The innermost loop that a block runs in, which may be the one that it heads.
    pub fn running(&self, block: usize) -> Option<Loop> {
        self.at(block).or_else(|| self.around(block))
    }

    /// A loop's blocks, those of inner loops included, each after its dominators.
    pub fn blocks(&self, of: Loop) -> &[usize] {
        &self.order[of.span.0..of.span.1]
    }

    /// Whether a block is one of a loop's.
    pub fn contains(&self, of: Loop, block: usize) -> bool {
        (of.span.0..of.span.1).contains(&self.places[block])
    }
}

/// The last block that branches back to `header`. A structured loop keeps its back edge even if that is never taken.
fn latch_of(cfg: &Cfg, header: usize) -> Option<usize> {
    let mut later = cfg.predecessors(header).iter().rev().copied().take_while(|&from| from >= header);
    later.find(|&from| cfg.is_structurally_reachable(from))
}

/// For each block of a reducible graph, the header of the innermost natural loop around it.
fn natural_headers(cfg: &Cfg) -> Vec<Option<usize>> {
    let mut outer = vec![None; cfg.blocks().len()];
    // The header of the outermost loop found so far around each block, by way of shortcuts.
    let mut outermost: Vec<usize> = cfg.numbers().collect();
    for header in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block)) {
        let mut pending: Vec<usize> = cfg.predecessors(header).iter().copied().filter(|&from| from > header).collect();
        while let Some(mut block) = pending.pop() {
            while outermost[block] != block {
                outermost[block] = outermost[outermost[block]];
                block = outermost[block];
            }
            if block != header && cfg.is_reachable(block) {
                (outer[block], outermost[block]) = (Some(header), header);
                pending.extend(cfg.predecessors(block).iter().filter(|&&from| from < block));
            }
        }
    }
    outer
}
