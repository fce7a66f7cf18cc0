//! Merges functions that have the same code.

use crate::editor::Session;
use rustc_hash::FxHashMap;
use spirel_ir::{CallGraph, Id, Operand, Section};

/// Returns whether any function went. Callees come first, so merging them can make their callers equal.
pub(crate) fn merge_identical_functions(s: &mut Session) -> bool {
    let (graph, ctx) = (CallGraph::new(s.ctx), &mut *s.ctx);
    // A function's instructions, by its code with its own values numbered in order.
    let mut seen: FxHashMap<Vec<u64>, Vec<Id>> = FxHashMap::default();
    let mut changed = false;
    for &function in graph.bottom_up().iter().filter(|&&function| !graph.is_external(function)) {
        let blocks = ctx.blocks(function).iter().flat_map(|block| [block].into_iter().chain(ctx.insts(*block)));
        let insts: Vec<Id> = [&function]
            .into_iter()
            .chain(ctx.params(function))
            .chain(blocks)
            .copied()
            .filter(|&inst| !ctx.is_debug(inst))
            .collect();
        s.numbers.clear();
        insts.iter().zip(1..).for_each(|(&inst, number)| s.numbers.set(inst, number));
        let mut code = Vec::new();
        for &inst in &insts {
            code.extend([u64::from(ctx.op(inst).0) << 32 | ctx.arg_count(inst) as u64, ctx.ty(inst).index() as u64]);
            code.extend(ctx.operands(inst).map(|operand| match operand {
                Operand::Literal(word) => word.into(),
                Operand::Id(id) if s.numbers.get(id) == 0 => 1 << 32 | id.index() as u64,
                Operand::Id(id) => 2 << 32 | u64::from(s.numbers.get(id)),
            }));
        }
        let first = seen.entry(code).or_insert_with(|| insts.clone());
        if first[0] != function
            && !ctx.blocks(function).is_empty()
            && first.iter().zip(&insts).all(|(&a, &b)| ctx.same_decorations(a, b))
        {
            graph.calls_of(function).iter().for_each(|&call| ctx.set_arg(call, 0, first[0]));
            ctx.remove(function);
            changed = true;
        }
    }
    ctx.retain_section(Section::Code, |_, _| true);
    changed
}
