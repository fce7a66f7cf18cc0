//! Makes a fragment shader begin and end its critical section exactly once on every path, by
//! widening the section to the nearest places that are outside all branches and loops.

use crate::editor::Session;
use rustc_hash::FxHashSet;
use spirel_grammar::{Capability, Op};
use spirel_ir::{CallGraph, Context, Flow, Id};

const BEGIN: Op = Op::BeginInvocationInterlockEXT;
const END: Op = Op::EndInvocationInterlockEXT;

pub(crate) fn place_interlocks(s: &mut Session) {
    use Capability as C;
    let ctx = &mut *s.ctx;
    let kinds = [
        C::FragmentShaderSampleInterlockEXT,
        C::FragmentShaderPixelInterlockEXT,
        C::FragmentShaderShadingRateInterlockEXT,
    ];
    if !kinds.iter().any(|&kind| ctx.has_capability(kind)) {
        return;
    }
    let (graph, entries) = (CallGraph::new(ctx), ctx.entry_functions().collect::<FxHashSet<Id>>());
    // The markers that have left each function for its callers.
    let mut hoisted = FxHashSet::<(Id, Op)>::default();
    for &function in graph.bottom_up() {
        for block in ctx.blocks(function).to_vec() {
            ctx.rebuild_block(block, |b, inst| {
                if b.op(inst) == Op::FunctionCall {
                    let callee = b.arg(inst, 0);
                    if hoisted.contains(&(callee, BEGIN)) {
                        b.add(BEGIN, Id::NONE, &[], &[]);
                    }
                    if hoisted.contains(&(callee, END)) {
                        let call = b.clone_inst(inst);
                        b.place(call);
                        b.replace(inst, call);
                        b.add(END, Id::NONE, &[], &[]);
                    }
                }
            });
        }
        let markers: Vec<Id> =
            ctx.function_insts(function).filter(|&inst| matches!(ctx.op(inst), BEGIN | END)).collect();
        if entries.contains(&function) && !markers.is_empty() {
            place(ctx, function, &markers);
        } else if !graph.is_external(function) {
            hoisted.extend(markers.iter().map(|&marker| (function, ctx.op(marker))));
            markers.iter().for_each(|&marker| ctx.remove(marker));
        }
        ctx.drop_removed(function);
    }
}

fn place(ctx: &mut Context, function: Id, markers: &[Id]) {
    let flow = Flow::new(ctx, function);
    let (cfg, constructs, dominators) = (&flow.cfg, &flow.constructs, flow.dominators());
    let marked: Vec<usize> = markers
        .iter()
        .filter_map(|&marker| cfg.block_of(ctx, marker))
        .filter(|&block| cfg.is_reachable(block))
        .collect();
    let returns = |&block: &usize| cfg.is_reachable(block) && ctx.op(ctx.terminator(cfg.label(block))).is_return();
    let exits: Vec<usize> = cfg.numbers().filter(returns).collect();
    let (Some(&last), Some(exit)) = (marked.iter().max(), dominators.common_of(exits.iter().copied())) else { return };
    // The blocks that run exactly once, the last first.
    let once: Vec<usize> = std::iter::successors(Some(exit), |&block| (block != 0).then(|| dominators.parent(block)))
        .filter(|&block| constructs.loop_header(block).is_none() && cfg.continue_target(block).is_none())
        .collect();
    let top = dominators.common_of(marked.iter().copied()).unwrap_or(0);
    let begin = cfg.label(once.iter().copied().find(|&block| dominators.dominates(block, top)).unwrap_or(0));
    let end = once.iter().rev().find(|&&block| block >= last);

    let is_marker = |ctx: &Context, inst: &Id| matches!(ctx.op(*inst), BEGIN | END);
    let mut places = vec![(
        BEGIN,
        begin,
        ctx.insts(begin).iter().position(|inst| is_marker(ctx, inst)).unwrap_or(ctx.body_end(begin)),
    )];
    match end.map(|&block| cfg.label(block)) {
        Some(block) => {
            let after = ctx.insts(block).iter().rposition(|inst| is_marker(ctx, inst)).map(|position| position + 1);
            places.push((END, block, after.unwrap_or(ctx.body_start(block))));
        }
        None => places.extend(exits.iter().map(|&exit| (END, cfg.label(exit), ctx.body_end(cfg.label(exit))))),
    }
    // Later positions first, so that the earlier ones stay true.
    for (op, block, position) in places.into_iter().rev() {
        ctx.build_at(block, position, |b| b.add(op, Id::NONE, &[], &[]));
    }
    markers.iter().for_each(|&marker| ctx.remove(marker));
}
