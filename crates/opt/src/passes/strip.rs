//! Removes what does not change a module's meaning.

use super::globals::remove_dead_globals;
use crate::analysis::survey::variables;
use crate::editor::Session;
use crate::editor::declarations::remove_extensions;
use rustc_hash::FxHashSet;
use spirel_grammar::{Decoration, ExtSet, Op, StorageClass};
use spirel_ir::{Context, Id, Location, Section, Table};

/// Removes the imports of the sets that `goes` accepts, with all their instructions.
fn remove_sets(ctx: &mut Context, goes: impl Fn(ExtSet) -> bool) {
    let before = ctx.section(Section::Imports).len();
    ctx.retain_section(Section::Imports, |ctx, import| !ctx.ext_set(import).is_some_and(&goes));
    if ctx.section(Section::Imports).len() == before {
        return;
    }
    let is_gone = |ctx: &Context, inst: Id| ctx.ext_inst(inst).is_some() && ctx.is_removed(ctx.arg(inst, 0));
    ctx.all_insts()
        .into_iter()
        .filter(|&inst| is_gone(ctx, inst))
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|inst| ctx.remove(inst));
    let markers_go = [ExtSet::ShaderDebug, ExtSet::OpenClDebug].map(|set| ctx.find_import(set).is_none());
    ctx.map_locations(|at| Location {
        debug_line: if markers_go[0] { Id::NONE } else { at.debug_line },
        scope: if markers_go == [true; 2] { Id::NONE } else { at.scope },
        ..at
    });
    if !ctx.section(Section::Imports).iter().any(|&import| ctx.ext_set(import).is_some_and(ExtSet::is_non_semantic)) {
        remove_extensions(ctx, &["SPV_KHR_non_semantic_info"]);
    }
}

/// Which names stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Names {
    None,
    ForReflection,
}

/// What an application looks up by name: resources, inputs and outputs with their types, and specialization constants.
fn reflected(ctx: &Context) -> FxHashSet<Id> {
    let is_shared = |&variable: &Id| !matches!(ctx.class_of(variable), StorageClass::Private | StorageClass::Workgroup);
    let mut pending: Vec<Id> = variables(ctx).into_iter().filter(is_shared).collect();
    let mut found: FxHashSet<Id> = pending.iter().copied().collect();
    found.extend(ctx.section(Section::Globals).iter().filter(|&&id| ctx.has_decoration(id, Decoration::SpecId)));
    while let Some(id) = pending.pop() {
        pending.extend(ctx.args(id).chain([ctx.ty(id)]).filter(|&used| ctx.op(used).is_type() && found.insert(used)));
    }
    found
}

/// Removes debug information, and the globals that only it used.
pub(crate) fn strip_debug(s: &mut Session, names: Names) {
    let described = if s.facts.debug_info { used_by_debug_info(s.ctx) } else { FxHashSet::default() };
    strip(s.ctx, names);
    if !described.is_empty() {
        s.ctx.settle();
        let is_reflected =
            |ctx: &Context, id: Id| names == Names::ForReflection && ctx.has_decoration(id, Decoration::SpecId);
        remove_dead_globals(s, &|ctx, id| described.contains(&id) && !is_reflected(ctx, id));
    }
}

/// The types and constants that debug instructions lead to.
fn used_by_debug_info(ctx: &Context) -> FxHashSet<Id> {
    let (mut pending, mut found) = (Vec::new(), FxHashSet::default());
    ctx.for_each_inst(|inst| {
        let markers = ctx.location(ctx.loc(inst)).ids().into_iter().chain([inst]);
        pending.extend(markers.filter(|&id| ctx.is_debug(id) && found.insert(id)));
    });
    while let Some(id) = pending.pop() {
        let is_declaration = |used: Id| {
            let op = ctx.op(used);
            ctx.parent(used).is_none() && (op.is_type() || op.is_constant() || op == Op::Undef)
        };
        pending.extend(ctx.args(id).chain([ctx.ty(id)]).filter(|&used| is_declaration(used) && found.insert(used)));
    }
    found
}

fn strip(ctx: &mut Context, names: Names) {
    let named = if names == Names::ForReflection { reflected(ctx) } else { FxHashSet::default() };
    remove_sets(ctx, ExtSet::is_debug_info);
    ctx.map_locations(|_| Location::default());
    ctx.retain_section(Section::Names, |ctx, name| named.contains(&ctx.name_target(name)));
    ctx.retain_section(Section::Processes, |_, _| false);
    // A format string or a kernel's name is no debug information.
    let mut needed = Table::<bool>::default();
    if ctx.find(Section::Sources, Op::String).next().is_some() {
        ctx.for_each_inst(|inst| {
            if ctx.op(inst) != Op::Source {
                ctx.args(inst).filter(|&arg| ctx.op(arg) == Op::String).for_each(|string| needed.set(string, true));
            }
        });
    }
    ctx.retain_section(Section::Sources, |_, id| needed.get(id));
}

pub(crate) fn strip_non_semantic(s: &mut Session) {
    let ctx = &mut *s.ctx;
    remove_sets(ctx, ExtSet::is_non_semantic);
    let mut has_string_decoration = false;
    for inst in ctx.all_insts() {
        let reflection = [Decoration::UserSemantic, Decoration::UserTypeGOOGLE, Decoration::CounterBuffer];
        ctx.retain_decorations(inst, |decorated| !reflection.contains(&decorated.kind));
        has_string_decoration |= ctx
            .decorations(inst)
            .any(|found| matches!(ctx.op(found.source), Op::DecorateString | Op::MemberDecorateString));
    }
    remove_extensions(ctx, &["SPV_GOOGLE_hlsl_functionality1", "SPV_GOOGLE_user_type", "SPV_KHR_non_semantic_info"]);
    if !has_string_decoration {
        remove_extensions(ctx, &["SPV_GOOGLE_decorate_string"]);
    }
}
