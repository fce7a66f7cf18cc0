//! The order and depth of a function's blocks as a reader of structured control flow expects them.
//! The module need not be valid.

use spirel_binary::Module;
use spirel_grammar::Op;
use std::ops::Range;

pub(crate) struct Block {
    /// From the label on.
    pub insts: Range<usize>,
    /// Steps of indentation.
    pub depth: usize,
    /// The place in structured order. Unreachable blocks come last.
    pub rank: usize,
}

/// The blocks from the label at `start` to the end of its function, as they lie in the module.
pub(crate) fn blocks(module: &Module, start: usize) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for inst in (start..module.inst_count()).map(|index| module.inst(index)) {
        match (inst.op(), blocks.last_mut()) {
            (Op::FunctionEnd, _) => break,
            (Op::Label, _) | (_, None) => {
                blocks.push(Block { insts: inst.index()..inst.index() + 1, depth: 0, rank: usize::MAX })
            }
            (_, Some(block)) => block.insts.end += 1,
        }
    }

    // Reverse post-order. Merge blocks are entered first, so that they come after their constructs.
    let (mut has_depth, mut entered) = (vec![false; blocks.len()], vec![false; blocks.len()]);
    has_depth[0] = true;
    let (mut stack, mut rank) = (vec![(0, false)], blocks.len());
    while let Some((at, is_leaving)) = stack.pop() {
        if is_leaving {
            rank -= 1;
            blocks[at].rank = rank;
        } else if !std::mem::replace(&mut entered[at], true) {
            stack.push((at, true));
            let first_pushed = stack.len();
            for (label, deeper) in successors(module, blocks[at].insts.clone()) {
                let found = module.def_index(label).map(|index| blocks.binary_search_by_key(&index, |b| b.insts.start));
                let Some(Ok(next)) = found else { continue };
                if !std::mem::replace(&mut has_depth[next], true) {
                    blocks[next].depth = blocks[at].depth + deeper;
                }
                stack.push((next, false));
            }
            stack[first_pushed..].reverse();
        }
    }
    blocks
}

/// The labels that a block leads to, last in reading order first, and how much deeper each lies.
fn successors(module: &Module, insts: Range<usize>) -> Vec<(u32, usize)> {
    let mut tail = insts.rev().map(|index| module.inst(index));
    let Some(last) = tail.next() else { return Vec::new() };
    let mut targets: Vec<u32> = last.id_args().collect();
    let (mut found, deeper) = match tail.next().map(|inst| (inst.op(), inst.args())) {
        Some((Op::LoopMerge, &[merge, continuing, ..])) => (vec![(merge, 0), (continuing, 1)], 2),
        Some((Op::SelectionMerge, &[merge, ..])) => (vec![(merge, 0)], 2),
        _ => (Vec::new(), 0),
    };
    targets.drain(
        ..if last.op().is_branch() { usize::from(last.op() != Op::Branch).min(targets.len()) } else { targets.len() },
    );
    let deeper = if last.op() == Op::Branch { deeper } else { 2 };
    found.extend(targets.into_iter().rev().map(|label| (label, deeper)));
    found
}
