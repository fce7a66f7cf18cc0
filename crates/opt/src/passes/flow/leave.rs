//! Leaves several constructs one at a time. Each gets a new merge block, where a flag says whether to go on leaving.

use crate::editor::Editor;
use spirel_grammar::Op;
use spirel_ir::{Flow, Id, Operand};
use std::collections::BTreeMap;

/// Blocks that are about to leave a construct, each after the value that it takes along.
pub(crate) type Leaving = Vec<(Id, Id)>;

/// Makes `sources`, which branch to `exit`, leave each construct that `enclosing` names on their way.
/// Each takes along a value of type `ty`, if there is one. Returns what then branches to `exit`.
pub(crate) fn leave_constructs(
    e: &mut Editor,
    flow: &Flow,
    sources: impl Iterator<Item = (Id, usize)>,
    (exit, ty): (Id, Option<Id>),
    enclosing: impl Fn(usize) -> Option<usize>,
) -> Leaving {
    // By header, where `None` is the outside. Inner constructs have higher numbers.
    let mut leaving: BTreeMap<Option<usize>, Leaving> = BTreeMap::new();
    sources
        .for_each(|(value, block)| leaving.entry(enclosing(block)).or_default().push((value, flow.cfg.label(block))));
    while let Some((header, blocks)) = leaving.pop_last() {
        let Some(header) = header else { return blocks };
        let onward = leave_construct(e, flow, header, &blocks, (exit, ty));
        leaving.entry(enclosing(header)).or_default().push(onward);
        e.note_new_paths();
    }
    Vec::new()
}

/// Returns the construct's new merge block, which branches to `exit` in turn, after its value.
fn leave_construct(
    e: &mut Editor,
    flow: &Flow,
    header: usize,
    leaving: &Leaving,
    (exit, ty): (Id, Option<Id>),
) -> (Id, Id) {
    let (cfg, merge) = (&flow.cfg, flow.cfg.merge(header).unwrap_or_default());
    let others = cfg.predecessors(merge).iter().filter(|&&from| from < merge).map(|&from| cfg.label(from));
    let (others, old_merge) = (others.collect::<Vec<Id>>(), cfg.label(merge));
    let gate = e.gather_edges(old_merge, &others);
    e.move_role(cfg.label(header), old_merge, gate);
    for &(_, from) in leaving {
        e.retarget(from, exit, gate);
        e.add_undefined_incoming(gate, from);
    }
    let value = ty.map_or(Id::NONE, |ty| {
        let undefined: Leaving = others.iter().map(|&from| (e.ctx.undef(ty), from)).collect();
        e.join(gate, ty, &[&leaving[..], &undefined].concat())
    });
    // A branch to an `OpUnreachable` could not be inlined into a continue construct.
    let is_dead_end = e.ctx.op(e.ctx.insts(old_merge)[0]) == Op::Unreachable;
    if is_dead_end && others.len() == cfg.predecessors(merge).len() {
        e.retarget(gate, old_merge, exit);
        e.remove_block(old_merge);
        return (value, gate);
    }
    let (yes, no) = (e.ctx.constant_bool(true), e.ctx.constant_bool(false));
    let flags: Leaving =
        leaving.iter().map(|&(_, from)| (yes, from)).chain(others.iter().map(|&from| (no, from))).collect();
    let is_leaving = e.join(gate, e.ctx.ty(yes), &flags);
    e.set_terminator(gate, Op::BranchConditional, [is_leaving, exit, old_merge].map(Operand::Id));
    (value, gate)
}
