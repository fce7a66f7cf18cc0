//! Structured control flow, in linear time.
//!
//! The specification defines constructs by dominance in a graph that has edges to merge blocks and
//! continue targets too. One walk down that dominator tree gives each block its innermost construct.
//! Each branch must then stay in that construct or take one of its few exits.

use super::Facts;
use super::dominators::{Dominators, Graph};
use super::flow::{Flow, Header, targets};
use crate::fault::Check;
use crate::stages;
use spirel_grammar::Op;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Function,
    Selection,
    Switch,
    Loop,
    Continue,
}

#[derive(Clone, Copy, Default)]
struct Construct {
    kind: Kind,
    /// Whether it is a continue construct, or a selection within one.
    in_continue: bool,
    /// For a continue construct, the loop's header.
    header: u32,
    /// The header of the innermost loop.
    loop_header: u32,
    /// The merge block of the innermost switch within that loop.
    switch_merge: u32,
    depth: u32,
}

/// What is known about a block. The fields are blocks, or 0, unless they say otherwise.
#[derive(Clone, Copy, Default)]
struct Role {
    continue_of: u32,
    /// The construct that the block is in, not counting the one that it heads.
    outer: u32,
    /// The construct that its terminator is in.
    inner: u32,
    /// The case that it is in, where `outer` is a switch.
    case: u32,
    falls_to: u32,
    falls_from: u32,
    back_edge: u32,
    /// Whether an earlier merge instruction or conditional branch names it.
    is_named: bool,
    is_visited: bool,
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    flow: &'a Flow,
    tree: &'a Dominators,
    roles: Vec<Role>,
    constructs: Vec<Construct>,
}

pub fn check(facts: &Facts<'_>, flow: &Flow) {
    let count = facts.blocks.len();
    let mut graph = Graph { starts: Vec::with_capacity(count + 1), edges: Vec::with_capacity(3 * count) };
    graph.starts.push(0);
    for (block, header) in flow.headers.iter().enumerate() {
        graph.edges.extend([header.merge, header.continue_target].into_iter().filter(|&to| to != 0));
        graph.edges.extend(flow.successors.of(block as u32).iter().copied());
        graph.starts.push(graph.edges.len() as u32);
    }
    let reversed = graph.reversed();
    let tree = Dominators::new(&graph, &reversed);
    let constructs = vec![Construct::default()];
    let mut walk = Walk { facts, flow, tree: &tree, roles: vec![Role::default(); count], constructs };
    // One fault distorts the constructs around it, so a function gets only its first.
    let mut broken = vec![false; facts.functions.len()];
    let mut note = |block: u32, outcome: Check| {
        let block = &facts.blocks[block as usize];
        if outcome.is_err() && !std::mem::replace(&mut broken[block.function as usize], true) {
            facts.faults.note(block.end as usize, outcome);
        }
    };
    (1..count as u32).for_each(|block| note(block, walk.claim(block)));
    let order = || tree.postorder.iter().rev().skip(1).copied();
    order().for_each(|block| note(block, walk.place(block)));
    order().for_each(|block| note(block, walk.branches(block)));
    if tree.postorder.len() < count {
        for (from, to) in unreachable_back_edges(&graph, &reversed, &tree) {
            if flow.predecessors(to).binary_search(&from).is_ok() {
                note(from, walk.is_loop(to));
            }
        }
    }
    for construct in &walk.constructs {
        match construct.kind {
            Kind::Switch => note(construct.header, walk.case_order(construct.header)),
            Kind::Loop => note(construct.header, walk.has_back_edge(construct.header)),
            _ => {}
        }
    }
}

/// The edges that close a cycle among the blocks that no entry leads to.
fn unreachable_back_edges(graph: &Graph, reversed: &Graph, tree: &Dominators) -> Vec<(u32, u32)> {
    let blocks = 0..tree.nodes.len() as u32;
    let mut is_seen: Vec<bool> = blocks.clone().map(|block| tree.reaches(block)).collect();
    let (mut is_open, mut path, mut found) = (vec![false; is_seen.len()], Vec::new(), Vec::new());
    for root in blocks.clone().filter(|&block| reversed.of(block).is_empty()).chain(blocks) {
        let mut next = Some(root);
        while next.is_some() || !path.is_empty() {
            if let Some(block) = next.take().filter(|&block| !std::mem::replace(&mut is_seen[block as usize], true)) {
                is_open[block as usize] = true;
                path.push((block, graph.of(block).iter()));
            }
            let Some((from, edges)) = path.last_mut() else { break };
            match edges.next() {
                Some(&to) if is_open[to as usize] => found.push((*from, to)),
                Some(&to) => next = Some(to),
                None => {
                    is_open[*from as usize] = false;
                    path.pop();
                }
            }
        }
    }
    found
}

impl Walk<'_> {
    fn label(&self, block: u32) -> u32 {
        self.facts.blocks[block as usize].label
    }

    fn terminator(&self, block: u32) -> spirel_binary::Inst<'_> {
        self.facts.module.inst(self.facts.blocks[block as usize].end as usize)
    }

    #[inline]
    fn claim(&mut self, block: u32) -> Check {
        let Header { merge, continue_target, .. } = self.flow.headers[block as usize];
        if merge == 0 || !self.tree.reaches(block) {
            let is_entered = continue_target != 0 && self.tree.reaches(continue_target);
            ensure!(
                !is_entered,
                Structure,
                "the loop is unreachable, but its continue target %{} is not",
                self.label(continue_target)
            );
            return Ok(());
        }
        let encloses = |other: u32| self.tree.nodes[other as usize].parent == block;
        let header = self.label(block);
        ensure!(encloses(merge), Structure, "%{header} must strictly dominate its merge block %{}", self.label(merge));
        if continue_target != 0 && continue_target != block {
            let target = self.label(continue_target);
            ensure!(encloses(continue_target), Structure, "%{header} must dominate its continue target %{target}");
            self.roles[continue_target as usize].continue_of = block;
        }
        Ok(())
    }

    fn open(&mut self, construct: Construct) -> u32 {
        self.constructs.push(construct);
        self.constructs.len() as u32 - 1
    }

    #[inline]
    fn place(&mut self, block: u32) -> Check {
        let parent = self.tree.nodes[block as usize].parent;
        let (role, above) = (self.roles[block as usize], self.roles[parent as usize]);
        let around = self.constructs[above.inner as usize];
        let (outer, case) = match parent {
            0 => (0, 0),
            _ if self.flow.headers[block as usize].merge_of == parent => (above.outer, above.case),
            _ if role.continue_of == parent => {
                (self.open(Construct { kind: Kind::Continue, in_continue: true, ..around }), 0)
            }
            _ if around.kind == Kind::Switch && around.header == parent => (above.inner, block),
            _ => (above.inner, above.case),
        };
        let Header { merge, continue_target, .. } = self.flow.headers[block as usize];
        let mut inner = outer;
        if merge != 0 {
            let around = self.constructs[outer as usize];
            let new = Construct { kind: Kind::Selection, header: block, depth: around.depth + 1, ..around };
            inner = self.open(match self.terminator(block).op() {
                _ if continue_target != 0 => {
                    Construct { kind: Kind::Loop, loop_header: block, switch_merge: 0, in_continue: false, ..new }
                }
                Op::Switch => Construct { kind: Kind::Switch, switch_merge: merge, ..new },
                _ => new,
            });
        }
        self.roles[block as usize] = Role { outer, inner, case, ..role };
        let limit = self.facts.options.limits.control_flow_nesting_depth;
        ensure!(self.constructs[outer as usize].depth <= limit, Limit, "control flow is nested over {limit} deep");
        Ok(())
    }

    #[inline]
    fn branches(&mut self, block: u32) -> Check {
        let (flow, header) = (self.flow, self.flow.headers[block as usize]);
        let successors = flow.successors.of(block);
        self.roles[block as usize].is_visited = true;
        self.roles[header.merge as usize].is_named = true;
        self.roles[header.continue_target as usize].is_named = true;
        let (op, is_selection) = (self.terminator(block).op(), header.merge != 0 && header.continue_target == 0);
        if op == Op::Switch {
            ensure!(is_selection, Structure, "OpSwitch must follow OpSelectionMerge");
            for &case in successors {
                let is_inside = self.tree.nodes[case as usize].parent == block;
                ensure!(is_inside, Structure, "the switch must dominate its case %{}", self.label(case));
            }
        }
        if op != Op::Branch {
            let mut name = |to: &&u32| !std::mem::replace(&mut self.roles[**to as usize].is_named, true);
            let fresh = successors.iter().filter(&mut name).count();
            ensure!(
                is_selection || fresh < 2,
                Structure,
                "a branch that neither breaks nor continues needs OpSelectionMerge"
            );
        }
        let construct = self.constructs[self.roles[block as usize].inner as usize];
        if successors.is_empty() && construct.in_continue {
            let header = self.label(construct.loop_header);
            fail!(Structure, "every path from the continue target must reach the back edge to %{header}");
        }
        successors.iter().try_for_each(|&to| self.edge(block, to, construct))
    }

    #[inline]
    fn edge(&mut self, from: u32, to: u32, construct: Construct) -> Check {
        let (source, target) = (self.roles[from as usize], self.roles[to as usize]);
        let enclosing = self.flow.headers[construct.loop_header as usize];
        let label = self.label(to);
        if target.is_visited {
            let continue_target = self.flow.headers[to as usize].continue_target;
            self.is_loop(to)?;
            let other = std::mem::replace(&mut self.roles[to as usize].back_edge, from);
            ensure!(other == 0, Structure, "loop %{label} already has a back edge from %{}", self.label(other));
            let is_single = from == to && continue_target == to;
            let ends_continue = construct.kind == Kind::Continue && construct.header == to;
            ensure!(is_single || ends_continue, Structure, "the back edge to %{label} must end its continue construct");
            let strays = self.flow.successors.of(from).iter().any(|&other| other != to && other != enclosing.merge);
            ensure!(
                !strays,
                Structure,
                "besides loop header %{label}, its back-edge block may only branch to its merge"
            );
        } else if target.outer == source.inner && to != enclosing.merge {
            if construct.kind == Kind::Switch && from != construct.header && source.case != target.case {
                return self.fall_through(source.case, to, construct.header);
            }
        } else if construct.in_continue && to == enclosing.merge {
            let is_back_edge = self.flow.successors.of(from).contains(&construct.loop_header);
            ensure!(is_back_edge, Structure, "only the back-edge block may leave a continue construct for %{label}");
        } else {
            let own = self.flow.headers[construct.header as usize].merge;
            let is_exit = [own, construct.switch_merge, enclosing.merge, enclosing.continue_target].contains(&to);
            let header = self.label(construct.header);
            match construct.kind {
                _ if is_exit => {}
                Kind::Function => fail!(Structure, "the branch to %{label} enters a construct past its header"),
                _ => fail!(
                    Structure,
                    "the branch to %{label} leaves the construct of %{header}, but is no merge, break or continue"
                ),
            }
        }
        Ok(())
    }

    fn fall_through(&mut self, case: u32, to: u32, header: u32) -> Check {
        let (from_label, label) = (self.label(case), self.label(to));
        let is_case = self.flow.predecessors(to).binary_search(&header).is_ok();
        ensure!(is_case, Structure, "case %{from_label} shares block %{label} with another case");
        let earlier = std::mem::replace(&mut self.roles[case as usize].falls_to, to);
        ensure!(earlier == 0 || earlier == to, Structure, "case %{from_label} falls through to two cases");
        let earlier = std::mem::replace(&mut self.roles[to as usize].falls_from, case);
        ensure!(earlier == 0 || earlier == case, Structure, "two cases fall through to %{label}");
        Ok(())
    }

    fn case_order(&self, header: u32) -> Check {
        let mut blocks = targets(self.terminator(header)).map(|label| self.facts.def(label).block);
        let (default, cases) = (blocks.next().unwrap_or(0), blocks.collect::<Vec<_>>());
        let (default_is_listed, merge) = (cases.contains(&default), self.flow.headers[header as usize].merge);
        let falls_to = |case: u32| if case == merge { 0 } else { self.roles[case as usize].falls_to };
        for (n, &case) in cases.iter().enumerate() {
            let next = cases.get(n + 1).copied();
            let to = if falls_to(case) == default && !default_is_listed { falls_to(default) } else { falls_to(case) };
            let is_ordered = to == 0 || next == Some(case) || next == Some(to);
            let (case, to) = (self.label(case), self.label(to));
            ensure!(is_ordered, Structure, "case %{case} falls through to %{to}, so it must be listed just before it");
        }
        Ok(())
    }

    fn is_loop(&self, block: u32) -> Check {
        let is_header = self.flow.headers[block as usize].continue_target != 0;
        ensure!(is_header, Structure, "a branch back to %{} needs it to be a loop header", self.label(block));
        Ok(())
    }

    fn has_back_edge(&self, header: u32) -> Check {
        ensure!(self.roles[header as usize].back_edge != 0, Structure, "loop %{} has no back edge", self.label(header));
        Ok(())
    }
}

/// Under maximal reconvergence, paths may join only where a header says that they do.
pub fn check_reconvergence(facts: &Facts<'_>, flow: &Flow) {
    let mut may_join = vec![false; facts.blocks.len()];
    for (block, header) in flow.headers.iter().enumerate() {
        may_join[block] |= header.continue_target != 0;
        (may_join[header.merge as usize], may_join[header.continue_target as usize]) = (true, true);
        if facts.module.inst(facts.blocks[block].end as usize).op() == Op::Switch {
            flow.successors.of(block as u32).iter().for_each(|&case| may_join[case as usize] = true);
        }
    }
    for (row, block) in facts.blocks.iter().enumerate() {
        let joins = flow.predecessors(row as u32).len() > 1 && !may_join[row];
        if joins && block.stages & stages::MAXIMAL_RECONVERGENCE != 0 {
            let outcome =
                (|| fail!(Structure, "with MaximallyReconvergesKHR, this block may have only one predecessor"))();
            facts.faults.note(facts.index_of(block.label), outcome);
        }
    }
}
