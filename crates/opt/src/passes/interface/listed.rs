//! Keeps the variables that each entry point lists in step with those that it uses.

use crate::analysis::globals::matters_unnamed;
use crate::analysis::survey::{entries, variables, variables_of};
use crate::editor::Session;
use rustc_hash::FxHashSet;
use spirel_grammar::{StorageClass, Version};
use spirel_ir::{CallGraph, Context, Id};

/// Lists what each entry point uses, and of the rest what `stays` accepts.
pub(crate) fn relist(ctx: &mut Context, stays: impl Fn(Id) -> bool) {
    let (graph, lists_all) = (CallGraph::new(ctx), ctx.header.version >= Version::new(1, 4));
    for entry in entries(ctx) {
        let mut used = variables_of(ctx, &graph, entry);
        used.retain(|&id| lists_all || matches!(ctx.class_of(id), StorageClass::Input | StorageClass::Output));
        let (is_used, mut seen) = (used.iter().copied().collect::<FxHashSet<Id>>(), FxHashSet::default());
        let mut listed = [ctx.interface(entry), used].concat();
        listed.retain(|&id| {
            (is_used.contains(&id)
                || stays(id)
                || (ctx.class_of(id) != StorageClass::Output && matters_unnamed(ctx, id)))
                && seen.insert(id)
        });
        ctx.set_interface(entry, &listed);
    }
}

pub(crate) fn remove_unused(s: &mut Session) {
    let is_initialized = |&id: &Id| s.ctx.class_of(id) == StorageClass::Output && matters_unnamed(s.ctx, id);
    let written: FxHashSet<Id> = variables(s.ctx).into_iter().filter(is_initialized).collect();
    relist(s.ctx, |id| s.options.preserve_interface || written.contains(&id));
}

/// HLSL compilers list every variable of the module for each entry point. This takes out those that
/// belong to another, and leaves the outputs that no one writes, since the next stage may name them.
pub(crate) fn remove_foreign(s: &mut Session) {
    let all = entries(s.ctx);
    if all.len() > 1 && !s.options.preserve_interface {
        let graph = CallGraph::new(s.ctx);
        let used: FxHashSet<Id> = all.into_iter().flat_map(|entry| variables_of(s.ctx, &graph, entry)).collect();
        relist(s.ctx, |variable| !used.contains(&variable));
    }
}
