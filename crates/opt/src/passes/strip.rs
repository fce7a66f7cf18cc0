//! Removes what does not change a module's meaning.

use crate::session::Session;
use crate::survey::remove_extensions;
use spirel_grammar::{Decoration, ExtSet, Op};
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

pub(crate) fn strip_debug(s: &mut Session) {
    let ctx = &mut *s.ctx;
    remove_sets(ctx, ExtSet::is_debug_info);
    ctx.map_locations(|_| Location::default());
    ctx.retain_section(Section::Names, |_, _| false);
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
