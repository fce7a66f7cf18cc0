//! Removes the functions, variables, constants and types that nothing needs.

use crate::analysis::globals::matters_unnamed;
use crate::editor::Session;
use crate::editor::declarations::is_described;
use spirel_grammar::{Decoration, Op, ShaderDebugOp as Debug, StorageClass};
use spirel_ir::{CallGraph, Changes, Context, Id, Loc, Section};

/// Removes the functions that no entry point or export leads to.
pub(crate) fn remove_dead_functions(s: &mut Session) {
    keep_functions(s.ctx, &CallGraph::new(s.ctx));
}

/// Removes the functions that a graph lacks.
pub(crate) fn keep_functions(ctx: &mut Context, graph: &CallGraph) {
    let mut goes = false;
    ctx.retain_section(Section::Code, |ctx, id| {
        match ctx.op(id) {
            Op::Function => goes = !graph.contains(id),
            // What follows a function and mentions it goes with it. No pass keeps a local id for its sake.
            Op::ExtInst => return !ctx.args(id).any(|arg| ctx.is_removed(arg) || ctx.parent(arg).is_some()),
            _ => goes = false,
        }
        !goes
    });
}

/// Whether a global means something although nothing refers to it.
fn is_root(s: &Session, id: Id) -> bool {
    let (ctx, options) = (&*s.ctx, s.options);
    match ctx.op(id) {
        Op::Variable | Op::UntypedVariableKHR => {
            let is_resource =
                || ctx.has_decoration(id, Decoration::Binding) || ctx.has_decoration(id, Decoration::DescriptorSet);
            // An input or an output matters only to the entry points that list it.
            let is_unlisted =
                || matches!(ctx.class_of(id), StorageClass::Input | StorageClass::Output) && ctx.linkage(id).is_none();
            (matters_unnamed(ctx, id) && !is_unlisted()) || (options.preserve_bindings && is_resource())
        }
        Op::TypeForwardPointer => false,
        _ if !ctx.allows(id, Changes::CLONE) => true,
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => match ctx.debug_op(id) {
            Some(
                Debug::DebugCompilationUnit
                | Debug::DebugGlobalVariable
                | Debug::DebugImportedEntity
                | Debug::DebugSource,
            ) => true,
            Some(
                Debug::DebugSourceContinued
                | Debug::DebugBuildIdentifier
                | Debug::DebugStoragePath
                | Debug::DebugEntryPoint,
            ) => true,
            Some(_) => false,
            None => true,
        },
        op if op.is_constant() => {
            ctx.has_decoration(id, Decoration::BuiltIn)
                || (options.preserve_spec_constants && ctx.has_decoration(id, Decoration::SpecId))
        }
        op => !op.is_type() && op != Op::Undef,
    }
}

/// Whether a variable in an entry point's interface means something although no code uses it.
fn shapes_interface(s: &Session, variable: Id) -> bool {
    let is_kept_output = s.ctx.class_of(variable) == StorageClass::Output && !s.options.remove_unused_outputs;
    !s.ctx.is_removed(variable) && (s.options.preserve_interface || is_kept_output || matters_unnamed(s.ctx, variable))
}

struct Marker<'c> {
    ctx: &'c Context,
    live: Vec<bool>,
    pending: Vec<Id>,
}

impl Marker<'_> {
    #[inline]
    fn mark(&mut self, id: Id) {
        if self.ctx.parent(id).is_none()
            && !std::mem::replace(&mut self.live[id.index()], true)
            && self.ctx.op(id) != Op::Function
        {
            self.pending.push(id);
        }
    }

    #[inline]
    fn mark_uses(&mut self, id: Id, last_loc: &mut Loc) {
        let ctx = self.ctx;
        self.mark(ctx.resolve(ctx.ty(id)));
        let weakly = ctx.is_debug(id) && ctx.parent(id).is_none();
        ctx.args(id).filter(|&arg| !(weakly && is_described(ctx, arg))).for_each(|arg| self.mark(arg));
        if std::mem::replace(last_loc, ctx.loc(id)) != ctx.loc(id) {
            ctx.location(ctx.loc(id)).ids().into_iter().for_each(|marker| self.mark(marker));
        }
        if ctx.is_decorated(id) {
            ctx.decoration_args(id).chain(ctx.decoration_groups(id)).for_each(|arg| self.mark(arg));
        }
    }
}

/// Removes the unused globals that `removable` accepts, and takes variables out of the entry points'
/// interfaces if they go. What only removed globals use counts as unused.
pub(crate) fn remove_dead_globals(s: &mut Session, removable: &dyn Fn(&Context, Id) -> bool) {
    let ctx = &*s.ctx;
    let mut marker = Marker { ctx, live: vec![false; ctx.id_count()], pending: Vec::new() };
    let mut last_loc = Loc::NONE;
    for &id in ctx.section(Section::Globals).iter().filter(|&&id| !ctx.is_removed(id)) {
        if ctx.op(id) != Op::TypeForwardPointer && (is_root(s, id) || !removable(ctx, id)) {
            marker.mark(id);
        }
    }
    for &entry in ctx.section(Section::EntryPoints) {
        let condition = ctx.args(entry).next().filter(|&arg| ctx.op(arg) != Op::Function);
        ctx.interface(entry)
            .into_iter()
            .filter(|&variable| shapes_interface(s, variable))
            .chain(condition)
            .for_each(|id| marker.mark(id));
    }
    let apart = [Section::EntryPoints, Section::Names, Section::Groups, Section::Globals];
    let others = Section::ALL.into_iter().filter(|section| !apart.contains(section));
    for &id in others.flat_map(|section| ctx.section(section)).filter(|&&id| !ctx.is_removed(id)) {
        marker.mark_uses(id, &mut last_loc);
        let parts = ctx.params(id).iter().chain(ctx.blocks(id)).copied();
        parts.chain(ctx.function_insts(id)).for_each(|inst| marker.mark_uses(inst, &mut last_loc));
    }
    while let Some(id) = marker.pending.pop() {
        marker.mark_uses(id, &mut last_loc);
    }

    let (live, ctx) = (marker.live, &mut *s.ctx);
    let subject = |ctx: &Context, id: Id| if ctx.op(id) == Op::TypeForwardPointer { ctx.arg(id, 0) } else { id };
    ctx.retain_section(Section::Globals, |ctx, id| live[subject(ctx, id).index()]);
    ctx.retain_section(Section::Groups, |ctx, id| live[id.index()] || !removable(ctx, id));
    ctx.retain_section(Section::Imports, |ctx, id| live[id.index()] || !removable(ctx, id));
}
