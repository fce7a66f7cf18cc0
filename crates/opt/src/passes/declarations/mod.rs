//! Passes that tidy what a module declares.

pub(crate) mod canonical;
pub(crate) mod capabilities;
mod optional;

use crate::analysis::survey::entries;
use crate::editor::Session;
use crate::passes::globals::remove_dead_globals;
use rustc_hash::FxHashSet;
use spirel_grammar::{FunctionControl, Op};
use spirel_ir::{Id, Section, Users};

pub(crate) fn remove_duplicates(s: &mut Session) {
    let ctx = &mut *s.ctx;
    ctx.merge_sections(&[Section::Capabilities, Section::Extensions, Section::Imports]);
    let lengths: FxHashSet<Id> = ctx.find(Section::Globals, Op::TypeArray).map(|array| ctx.arg(array, 1)).collect();
    ctx.merge_globals(|ctx, id| ctx.op(id).is_type() || (ctx.op(id) == Op::Constant && lengths.contains(&id)));
    let mut seen = FxHashSet::default();
    // A group is looked at once, not again for each of its targets.
    for id in ctx.all_insts().into_iter().filter(|&id| ctx.only_group(id).is_none()).collect::<Vec<Id>>() {
        ctx.retain_decorations(id, |found| seen.insert((id, found.member, found.kind, found.params.to_vec())));
    }
}

pub(crate) fn flatten_decorations(s: &mut Session) {
    for id in s.ctx.all_insts() {
        if s.ctx.decoration_groups(id).next().is_some() {
            s.ctx.flatten_decorations(id);
        }
    }
    // A non-semantic instruction may mention a group.
    let users = Users::new(s.ctx);
    s.ctx.retain_section(Section::Groups, |_, group| !users.of(group).is_empty());
}

pub(crate) fn remove_dead_variables(s: &mut Session) {
    let listed: FxHashSet<Id> = entries(s.ctx).into_iter().flat_map(|entry| s.ctx.interface(entry)).collect();
    remove_dead_globals(s, &|ctx, id| ctx.is_variable(id) && !listed.contains(&id));
}

pub(crate) fn remove_dont_inline(s: &mut Session) {
    for function in s.ctx.functions() {
        s.ctx.set_literal(function, 0, s.ctx.literal(function, 0) & !FunctionControl::DontInline.0);
    }
}
