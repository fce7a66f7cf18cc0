//! Drops the unused elements and members at the end of inputs and outputs.

use super::{is_per_vertex, only_stage};
use crate::analysis::globals::matters_unnamed;
use crate::analysis::survey::{is_remark, variables};
use crate::editor::Session;
use crate::editor::declarations::{Names, array_like, array_of, set_pointee};
use spirel_grammar::{Decoration, ExecutionModel as Model, Op, StorageClass};
use spirel_ir::{Context, Id, Operand, Section, Users};

/// Which shaders may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stages {
    /// No other stage must match a vertex shader's inputs.
    Vertex,
    Graphics,
}

pub(crate) fn trim_components(s: &mut Session, class: StorageClass, stages: Stages) {
    let ctx = &mut *s.ctx;
    let Ok(stage) = only_stage(ctx) else { return };
    let is_graphics = (Model::Vertex..=Model::Fragment).contains(&stage);
    if s.options.preserve_interface || !(stage == Model::Vertex || (stages == Stages::Graphics && is_graphics)) {
        return;
    }
    // Between two shaders, the other one may index an array by a variable and so keep its length.
    let trims_arrays = stage == if class == StorageClass::Input { Model::Vertex } else { Model::Fragment };
    let (users, names) = (Users::new(ctx), Names::new(ctx));
    for variable in variables(ctx) {
        let is_plain = ctx.op(variable) == Op::Variable && ctx.arg_count(variable) == 1;
        if ctx.class_of(variable) != class
            || !is_plain
            || ctx.has_decoration(variable, Decoration::BuiltIn)
            || matters_unnamed(ctx, variable)
        {
            continue;
        }
        let (outer, per_vertex) = (ctx.pointee_of(variable), is_per_vertex(ctx, stage, variable));
        let ty = if per_vertex { ctx.arg(outer, 0) } else { outer };
        let used = used_count(ctx, &users, variable, 1 + usize::from(per_vertex));
        let Some(count) = used.filter(|&used| ctx.element_count(ty).is_some_and(|count| used < count)) else {
            continue;
        };
        let trimmed = match ctx.op(ty) {
            Op::TypeArray if trims_arrays => array_of(ctx, ctx.arg(ty, 0), count),
            Op::TypeStruct => first_members(ctx, &names, ty, count),
            _ => continue,
        };
        let pointee = if per_vertex { array_like(ctx, outer, trimmed) } else { trimmed };
        set_pointee(ctx, variable, pointee);
    }
    ctx.sort_globals();
}

/// One more than the highest index at `position`, if every use has a constant there.
fn used_count(ctx: &Context, users: &Users, variable: Id, position: usize) -> Option<u32> {
    users.of(variable).iter().try_fold(1, |count: u32, &user| match ctx.op(user) {
        Op::AccessChain | Op::InBoundsAccessChain => {
            Some(count.max(u32::try_from(ctx.int_value(ctx.arg(user, position))?).ok()?.checked_add(1)?))
        }
        op => (op == Op::EntryPoint || is_remark(ctx, user)).then_some(count),
    })
}

fn first_members(ctx: &mut Context, names: &Names, ty: Id, count: u32) -> Id {
    let members: Vec<Operand> = ctx.operands(ty).take(count as usize).collect();
    let trimmed = ctx.declare(Section::Globals, Op::TypeStruct, Id::NONE, members);
    ctx.copy_decorations(ty, trimmed, |found| found.member.is_none_or(|member| member < count));
    names.derive(ctx, ty, trimmed, b"");
    for (member, name) in (0..count).filter_map(|member| Some((member, names.get(ty, Some(member))?))) {
        let head = [Operand::Id(trimmed), Operand::Literal(member)];
        ctx.declare(Section::Names, Op::MemberName, Id::NONE, head.into_iter().chain(Operand::string(name)));
    }
    trimmed
}
