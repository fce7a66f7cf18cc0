//! Graphs in compressed rows, and their dominators by the Semi-NCA algorithm.

pub const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Graph {
    /// Where each node's edges start, and then the end of the last.
    pub starts: Vec<u32>,
    pub edges: Vec<u32>,
}

impl Graph {
    #[inline]
    pub fn of(&self, node: u32) -> &[u32] {
        &self.edges[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn reversed(&self) -> Graph {
        let mut starts = vec![0; self.starts.len()];
        self.edges.iter().for_each(|&to| starts[to as usize] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut edges = vec![0; self.edges.len()];
        for from in (0..self.starts.len() as u32 - 1).rev() {
            for &to in self.of(from) {
                starts[to as usize] -= 1;
                edges[starts[to as usize] as usize] = from;
            }
        }
        Graph { starts, edges }
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    /// The immediate dominator, or `NONE` for an unreachable node.
    pub parent: u32,
    /// The node's subtree takes the numbers from `first` up to `first + size`.
    first: u32,
    size: u32,
}

#[derive(Default)]
pub struct Dominators {
    pub nodes: Vec<Node>,
    /// The reachable nodes in depth-first postorder.
    pub postorder: Vec<u32>,
}

/// A node of the depth-first tree. All fields but `node` are preorder numbers.
#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    parent: u32,
    ancestor: u32,
    semi: u32,
    /// The least `semi` on the path up to `ancestor`.
    best: u32,
}

impl Dominators {
    /// The dominators from node 0.
    pub fn new(graph: &Graph, reversed: &Graph) -> Dominators {
        let count = graph.starts.len() - 1;
        let (mut number, mut postorder) = (vec![NONE; count], Vec::with_capacity(count));
        let mut visits = Vec::with_capacity(count);
        visits.push(Visit { node: 0, parent: 0, ancestor: 0, semi: 0, best: 0 });
        number[0] = 0;
        // The tree itself is the stack; `best` holds each open node's next edge.
        let mut top = 0;
        loop {
            let Visit { node, parent, best: edge, .. } = visits[top];
            if edge == graph.starts[node as usize + 1] {
                postorder.push(node);
                if top == 0 {
                    break;
                }
                top = parent as usize;
                continue;
            }
            visits[top].best += 1;
            let next = graph.edges[edge as usize];
            if number[next as usize] == NONE {
                let (parent, best) = (top as u32, graph.starts[next as usize]);
                top = visits.len();
                number[next as usize] = top as u32;
                visits.push(Visit { node: next, parent, ancestor: parent, semi: parent, best });
            }
        }
        let mut path = Vec::new();
        for at in (1..visits.len()).rev() {
            let mut semi = visits[at].parent;
            for &from in reversed.of(visits[at].node) {
                match number[from as usize] {
                    NONE => {}
                    from if from as usize <= at => semi = semi.min(from),
                    from => semi = semi.min(least_semi(&mut visits, from, at as u32, &mut path)),
                }
            }
            (visits[at].semi, visits[at].best) = (semi, semi);
        }
        let mut nodes = vec![Node { parent: NONE, first: NONE, size: 0 }; count];
        // From here `best` is a depth, and `ancestor` a jump up the tree that makes the search logarithmic.
        visits[0].best = 0;
        for at in 1..visits.len() {
            let Visit { mut parent, semi, .. } = visits[at];
            while parent > semi {
                let above = visits[parent as usize];
                parent = if above.ancestor > semi { above.ancestor } else { above.parent };
            }
            let (near, far) = (visits[parent as usize], visits[visits[parent as usize].ancestor as usize]);
            let is_even = near.best - far.best == far.best - visits[far.ancestor as usize].best;
            let ancestor = if is_even { far.ancestor } else { parent };
            visits[at] = Visit { parent, ancestor, best: near.best + 1, ..visits[at] };
        }
        visits.iter_mut().for_each(|visit| visit.best = 1);
        // From here `best` is a subtree's size, and `semi` the next free number within it.
        for at in (1..visits.len()).rev() {
            let Visit { parent, best, .. } = visits[at];
            visits[parent as usize].best += best;
        }
        nodes[0] = Node { parent: 0, first: 0, size: visits.len() as u32 };
        visits[0].semi = 1;
        for at in 1..visits.len() {
            let Visit { node, parent, best: size, .. } = visits[at];
            let first = visits[parent as usize].semi;
            visits[parent as usize].semi += size;
            visits[at].semi = first + 1;
            nodes[node as usize] = Node { parent: visits[parent as usize].node, first, size };
        }
        Dominators { nodes, postorder }
    }

    #[inline]
    pub fn reaches(&self, node: u32) -> bool {
        self.nodes[node as usize].parent != NONE
    }

    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        let above = self.nodes[above as usize];
        self.nodes[below as usize].first.wrapping_sub(above.first) < above.size
    }
}

/// The least semidominator among `from` and its ancestors numbered above `limit`. Compresses the path.
fn least_semi(visits: &mut [Visit], from: u32, limit: u32, path: &mut Vec<u32>) -> u32 {
    let mut at = from;
    while visits[at as usize].ancestor > limit {
        path.push(at);
        at = visits[at as usize].ancestor;
    }
    while let Some(below) = path.pop() {
        let Visit { ancestor, best, .. } = visits[at as usize];
        let visit = &mut visits[below as usize];
        (visit.ancestor, visit.best, at) = (ancestor, visit.best.min(best), below);
    }
    visits[from as usize].best
}

#[test]
fn agrees_with_the_definition_on_random_graphs() {
    let mut seed = 1u64;
    let mut below = |limit: u32| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as u32 % limit
    };
    for _ in 0..500 {
        let count = 2 + below(12);
        let mut graph = Graph { starts: vec![0], edges: vec![] };
        for _ in 0..count {
            graph.edges.extend((0..below(4)).map(|_| 1 + below(count - 1)).collect::<Vec<_>>());
            graph.starts.push(graph.edges.len() as u32);
        }
        let reached_without = |removed| {
            let (mut seen, mut work) = (vec![false; count as usize], vec![0]);
            while let Some(node) = work.pop() {
                if node != removed && !std::mem::replace(&mut seen[node as usize], true) {
                    work.extend(graph.of(node));
                }
            }
            seen
        };
        let (tree, reached) = (Dominators::new(&graph, &graph.reversed()), reached_without(NONE));
        for above in 0..count {
            let still = reached_without(above);
            for node in 0..count {
                assert_eq!(tree.dominates(above, node), reached[node as usize] && !still[node as usize]);
            }
        }
    }
}
