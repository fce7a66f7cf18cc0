//! Marks float operations as relaxed, and computes relaxed ones in 16 bits.

use crate::analysis::survey::{code, is_remark};
use crate::editor::Session;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Capability, Class, Decoration, Op};
use spirel_ir::{Builder, Changes, Context, Id, Operand, Traits};

fn is_single(ctx: &Context, ty: Id) -> bool {
    ctx.is_float_type(ty) && ctx.width(ty) == Some(32)
}

fn is_relaxed(ctx: &Context, inst: Id) -> bool {
    ctx.has_decoration(inst, Decoration::RelaxedPrecision)
}

/// Whether an instruction works alike on floats of any width.
fn has_half_form(ctx: &Context, inst: Id) -> bool {
    ctx.traits(inst).has(Traits::ANY_FLOAT_WIDTH) || ctx.traits(inst).has(Traits::MOVES)
}

pub(crate) fn relax_floats(s: &mut Session) {
    // Only shaders have the decoration.
    if !s.facts.structured {
        return;
    }
    let ctx = &mut *s.ctx;
    let is_wanted = |&inst: &Id| match ctx.op(inst) {
        Op::FConvert | Op::Load => is_single(ctx, ctx.ty(inst)),
        _ if ctx.traits(inst).has(Traits::COMPARES_FLOATS) => is_single(ctx, ctx.ty(ctx.arg(inst, 0))),
        op => {
            is_single(ctx, ctx.ty(inst))
                && (has_half_form(ctx, inst) || matches!(op.class(), Class::Image | Class::Derivative))
        }
    };
    for inst in code(ctx).filter(is_wanted).filter(|&inst| !is_relaxed(ctx, inst)).collect::<Vec<_>>() {
        ctx.decorate(inst, Decoration::RelaxedPrecision, &[]);
    }
}

pub(crate) fn relaxed_to_half(s: &mut Session) {
    let ctx = &mut *s.ctx;
    let mut halved = FxHashSet::default();
    for inst in code(ctx).filter(|&inst| is_single(ctx, ctx.ty(inst)) && has_half_form(ctx, inst)) {
        let values = || ctx.args(inst).filter(|&arg| ctx.ty(arg).is_some());
        let floats = || values().filter(|&arg| is_single(ctx, ctx.ty(arg)));
        // Moving what is 16 bits already loses nothing.
        let follows = ctx.traits(inst).has(Traits::MOVES) && floats().all(|arg| halved.contains(&arg));
        if (follows || is_relaxed(ctx, inst))
            && ctx.allows(inst, Changes::FOLD)
            && values().all(|arg| ctx.is_plain_type(ctx.ty(arg)))
        {
            halved.insert(inst);
        }
    }
    for inst in code(ctx).filter(|inst| halved.contains(inst)).collect::<Vec<_>>() {
        let ty = with_width(ctx, ctx.ty(inst), 16);
        ctx.set_ty(inst, ty);
    }
    if !halved.is_empty() {
        ctx.require_capability(Capability::Float16);
    }
    // The width that `user` needs of `value`, unless it has it.
    let needed = |ctx: &Context, user: Id, value: Id| match halved.contains(&user) {
        true => is_single(ctx, ctx.ty(value)).then_some(16),
        false => (halved.contains(&value) && !is_remark(ctx, user)).then_some(32),
    };
    for block in ctx.functions().into_iter().flat_map(|function| ctx.blocks(function).to_vec()).collect::<Vec<_>>() {
        let mut converted = FxHashMap::default();
        ctx.rebuild_block(block, |b, inst| {
            for (position, operand) in b.operands(inst).enumerate().collect::<Vec<_>>() {
                if let Operand::Id(value) = operand
                    && b.op(inst) != Op::Phi
                    && let Some(width) = needed(b, inst, value)
                {
                    let new = *converted.entry(value).or_insert_with(|| convert(b, value, width));
                    b.set_arg(inst, position, new);
                }
            }
        });
    }
    for phi in code(ctx).filter(|&inst| ctx.op(inst) == Op::Phi).collect::<Vec<_>>() {
        for (at, (value, from)) in ctx.incoming(phi).enumerate().collect::<Vec<_>>() {
            if let Some(width) = needed(ctx, phi, value) {
                let new = ctx.build_at(from, ctx.body_end(from), |b| convert(b, value, width));
                ctx.set_arg(phi, 2 * at, new);
            }
        }
    }
    for id in ctx.all_insts() {
        ctx.retain_decorations(id, |found| found.kind != Decoration::RelaxedPrecision);
    }
}

fn with_width(ctx: &mut Context, ty: Id, width: u32) -> Id {
    if ctx.op(ty) == Op::TypeFloat {
        return ctx.type_float(width);
    }
    let element = with_width(ctx, ctx.arg(ty, 0), width);
    ctx.intern(ctx.op(ty), Id::NONE, Operand::list(&[element], &[ctx.literal(ty, 1)]))
}

fn convert(b: &mut Builder, value: Id, width: u32) -> Id {
    let old = b.ty(value);
    let ty = with_width(b, old, width);
    if b.op(ty) != Op::TypeMatrix {
        return b.add(Op::FConvert, ty, &[value], &[]);
    }
    let columns = (0..b.literal(ty, 1)).map(|index| {
        let column = b.extract(value, &[index]);
        convert(b, column, width)
    });
    let columns: Vec<Id> = columns.collect();
    b.add(Op::CompositeConstruct, ty, &columns, &[])
}
