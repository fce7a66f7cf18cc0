//! Clears away the blocks that are never reached, and the phi entries of edges that have gone.

use super::Editor;
use spirel_grammar::Op;
use spirel_ir::{Flow, Id, Loc, Raw};

/// Where an unreachable block that a merge instruction names must branch, if anywhere.
fn stub_target(Flow { cfg, constructs, .. }: &Flow, block: usize) -> Option<usize> {
    if let Some(header) = constructs.continue_of(block) {
        return Some(header);
    }
    // Every way through a continue construct must lead to its back edge.
    let header = constructs.header(block).filter(|_| constructs.in_continue(block))?;
    let has_back_edge = || cfg.predecessors(header).iter().any(|&from| from > header && cfg.is_reachable(from));
    match cfg.continue_target(header) {
        Some(target) if target <= block && !has_back_edge() => Some(header),
        _ => cfg.merge(header),
    }
}

impl Editor<'_> {
    pub(super) fn clear_unreachable(&mut self) {
        let flow = self.current_flow();
        let (cfg, constructs) = (&flow.cfg, &flow.constructs);
        let mut stubs = Vec::new();
        for block in cfg.numbers().filter(|&block| !cfg.is_reachable(block)) {
            let (label, headers) = (cfg.label(block), [constructs.merge_of(block), constructs.continue_of(block)]);
            if !headers.into_iter().flatten().any(|header| cfg.is_reachable(header)) {
                self.remove_block(label);
                continue;
            }
            let (ctx, target) = (&mut *self.ctx, stub_target(&flow, block).map(|target| cfg.label(target)));
            let op = if target.is_some() { Op::Branch } else { Op::Unreachable };
            if !matches!(*ctx.insts(label), [only] if ctx.op(only) == op && ctx.args(only).eq(target)) {
                ctx.take_insts(label);
                ctx.builder(label, Loc::NONE).add(op, Id::NONE, target.as_slice(), &[]);
                self.dirty.control = true;
            }
            stubs.extend(target.map(|target| (label, target)));
        }
        cfg.numbers().filter(|&block| cfg.is_reachable(block)).for_each(|block| self.drop_dead_entries(&flow, block));
        stubs.into_iter().for_each(|(stub, target)| self.add_undefined_incoming(target, stub));
    }

    fn drop_dead_entries(&mut self, Flow { cfg, .. }: &Flow, block: usize) {
        let (ctx, label, sources) = (&mut *self.ctx, cfg.label(block), cfg.predecessors(block));
        for position in 0..ctx.phis(label).len() {
            let phi = ctx.insts(label)[position];
            // A block that the graph lacks was removed earlier.
            ctx.retain_incoming(phi, |ctx, _, from| {
                cfg.find(ctx, from).is_some_and(|from| cfg.is_reachable(from) && sources.binary_search(&from).is_ok())
            });
            let only =
                Some(ctx.incoming(phi)).and_then(|mut entries| entries.next().filter(|_| entries.next().is_none()));
            if let Some((value, _)) = only {
                ctx.replace(phi, value);
            }
        }
    }
}
