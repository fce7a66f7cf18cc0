//! Removes the functions, variables, constants and types that nothing needs.

use crate::session::Session;
use spirel_grammar::{BuiltIn, Decoration, ExtSet, Op, ShaderDebugOp as Debug, StorageClass};
use spirel_ir::{CallGraph, Context, Id, Loc, Section};

/// Removes the functions that no entry point or export leads to.
pub(crate) fn remove_dead_functions(s: &mut Session) {
    let graph = CallGraph::new(s.ctx);
    let ctx = &mut *s.ctx;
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
    forget_in_debug_info(ctx);
}

/// Makes global debug information say "none" for the functions and variables that are gone.
pub(crate) fn forget_in_debug_info(ctx: &mut Context) {
    let has_debug_info = ctx
        .find(Section::Imports, Op::ExtInstImport)
        .any(|import| ctx.ext_set(import).is_some_and(ExtSet::is_debug_info));
    if !has_debug_info {
        return;
    }
    let is_gone = |ctx: &Context, arg: Id| {
        is_described(ctx, arg) && (ctx.is_removed(arg) || ctx.op(ctx.parent(arg)) == Op::Label)
    };
    let stale = ctx
        .section(Section::Globals)
        .iter()
        .copied()
        .filter(|&id| ctx.is_debug(id) && ctx.args(id).any(|arg| is_gone(ctx, arg)));
    let stale: Vec<Id> = stale.collect();
    for same_set in stale.chunk_by(|&a, &b| ctx.arg(a, 0) == ctx.arg(b, 0)).map(<[Id]>::to_vec).collect::<Vec<_>>() {
        let none = ctx.create_debug(same_set[0], Debug::DebugInfoNone, []);
        let globals = ctx.section_mut(Section::Globals);
        globals.insert(globals.iter().position(|&id| id == same_set[0]).unwrap_or_default(), none);
        same_set.iter().for_each(|&id| ctx.map_args(id, |ctx, arg| if is_gone(ctx, arg) { none } else { arg }));
    }
}

/// Debug information mentions these without keeping them alive.
fn is_described(ctx: &Context, id: Id) -> bool {
    matches!(ctx.op(id), Op::Function | Op::Variable | Op::UntypedVariableKHR)
}

/// Whether a global means something although nothing refers to it.
fn is_root(s: &Session, id: Id) -> bool {
    let (ctx, options) = (&*s.ctx, s.options);
    match ctx.op(id) {
        Op::Variable | Op::UntypedVariableKHR => {
            let is_resource =
                || ctx.has_decoration(id, Decoration::Binding) || ctx.has_decoration(id, Decoration::DescriptorSet);
            ctx.is_exported(id) || (options.preserve_bindings && is_resource())
        }
        Op::TypeForwardPointer => false,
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
    let ctx = &*s.ctx;
    let built_in = ctx.decoration(variable, Decoration::BuiltIn).map(|params| BuiltIn(params[0]));
    let runs_per_sample = ctx.has_decoration(variable, Decoration::Sample)
        || matches!(built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition));
    let is_output = ctx.storage_class(ctx.ty(variable)) == StorageClass::Output;
    let is_initialized = ctx.args(variable).next().is_some();
    s.options.preserve_interface || runs_per_sample || is_output && (is_initialized || !s.options.remove_unused_outputs)
}

struct Marker<'c> {
    ctx: &'c Context,
    live: Vec<bool>,
    pending: Vec<Id>,
}

impl Marker<'_> {
    #[inline]
    fn mark(&mut self, id: Id) {
        if !std::mem::replace(&mut self.live[id.index()], true)
            && self.ctx.parent(id).is_none()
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
        for inst in ctx.params(id).iter().chain(ctx.blocks(id)).copied().chain(ctx.function_insts(id)) {
            marker.mark_uses(inst, &mut last_loc);
        }
    }
    while let Some(id) = marker.pending.pop() {
        marker.mark_uses(id, &mut last_loc);
    }

    let (live, ctx) = (marker.live, &mut *s.ctx);
    let subject = |ctx: &Context, id: Id| if ctx.op(id) == Op::TypeForwardPointer { ctx.arg(id, 0) } else { id };
    ctx.retain_section(Section::Globals, |ctx, id| live[subject(ctx, id).index()]);
    ctx.retain_section(Section::Groups, |ctx, id| live[id.index()] || !removable(ctx, id));
    ctx.retain_section(Section::Imports, |ctx, id| live[id.index()] || !removable(ctx, id));
    drop_removed_from_interfaces(ctx);
    forget_in_debug_info(ctx);
}

/// Takes the variables that are gone, or are no longer global, out of every entry point's interface.
pub(crate) fn drop_removed_from_interfaces(ctx: &mut Context) {
    for entry in ctx.section(Section::EntryPoints).to_vec() {
        let mut interface = ctx.interface(entry);
        let before = interface.len();
        interface.retain(|&variable| !ctx.is_removed(variable) && ctx.parent(variable).is_none());
        if interface.len() != before {
            ctx.set_interface(entry, &interface);
        }
    }
}
