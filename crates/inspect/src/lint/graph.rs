//! A graph of what makes what divergent, and the search through it.

use rustc_hash::FxHashMap;
use spirel_ir::Id;

/// Something that can differ between the invocations of a quad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// An instruction's result, or what a function returns.
    Value(Id),
    /// What a variable holds, or what a pointer parameter points to.
    Contents(Id),
    /// Whether a block runs once its function does; or whether a function runs.
    Runs(Id),
    /// Which way a block's last instruction goes.
    Choice(Id),
    /// Whether a function or a call ends the invocation.
    Ends(Id),
    /// What a call's argument for a pointer parameter points to, before the call or after it.
    Slot(Id, Id, bool),
}

/// Where an edge leads. A divergent argument must not come back out of a function at its other
/// calls, so what has gone down into a callee does not go up again; each call has shortcuts instead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// Within a function.
    Level,
    /// From a call into its callee.
    Down,
    /// From a callee to its call.
    Up,
    /// To or from a global variable, which all calls share.
    Global,
}

#[derive(Default)]
pub(super) struct Graph {
    /// One past the position of each node's last edge.
    heads: FxHashMap<Node, u32>,
    /// The target, the way, and the link to the source's edge before.
    edges: Vec<(Node, Way, u32)>,
    /// What is divergent by nature, with the instruction or variable to blame.
    pub sources: Vec<(Node, Id)>,
}

/// Why a node is divergent.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    /// What is divergent by nature.
    pub source: Id,
    /// The last block on the way whose branch diverges, or [`Id::NONE`].
    pub branch: Id,
    gone_down: bool,
}

impl Graph {
    pub fn add(&mut self, from: Node, to: Node, way: Way) {
        let before = self.heads.insert(from, self.edges.len() as u32 + 1);
        self.edges.push((to, way, before.unwrap_or(0)));
    }

    fn edges(&self, from: Node) -> impl Iterator<Item = (Node, Way)> {
        let edge = |link: u32| self.edges.get((link as usize).checked_sub(1)?);
        std::iter::successors(self.heads.get(&from).and_then(|&link| edge(link)), move |last| edge(last.2))
            .map(|edge| (edge.0, edge.1))
    }

    /// For each node that `inputs` lead to within their function, a bit for each that does. Inputs
    /// past the 64th share bits.
    pub fn summarize(&self, inputs: &[Node]) -> FxHashMap<Node, u64> {
        let mut masks: FxHashMap<Node, u64> =
            inputs.iter().enumerate().map(|(at, &node)| (node, 1 << (at % 64))).collect();
        let mut work = inputs.to_vec();
        while let Some(node) = work.pop() {
            let mask = masks[&node];
            for (next, _) in self.edges(node).filter(|&(_, way)| way == Way::Level) {
                let known = masks.entry(next).or_default();
                work.extend((mask & !*known != 0).then_some(next));
                *known |= mask;
            }
        }
        masks
    }

    /// Every divergent node, with its nearest cause.
    pub fn divergent(&self) -> FxHashMap<Node, Cause> {
        let mut causes = FxHashMap::<Node, Cause>::default();
        let start = |&(node, source): &(Node, Id)| (node, Cause { source, branch: Id::NONE, gone_down: false });
        let mut queue: std::collections::VecDeque<(Node, Cause)> = self.sources.iter().map(start).collect();
        while let Some((node, mut cause)) = queue.pop_front() {
            if causes.get(&node).is_some_and(|known| cause.gone_down || !known.gone_down) {
                continue;
            }
            if let Node::Choice(block) = node {
                cause.branch = block;
            }
            causes.insert(node, cause);
            for (next, way) in self.edges(node).filter(|&(_, way)| way != Way::Up || !cause.gone_down) {
                let gone_down = way == Way::Down || (way == Way::Level && cause.gone_down);
                queue.push_back((next, Cause { gone_down, ..cause }));
            }
        }
        causes
    }
}
