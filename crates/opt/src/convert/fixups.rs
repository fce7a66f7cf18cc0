//! Small repairs of what front ends emit, and of what drivers get wrong.

use crate::flow::add_undefined_incoming;
use crate::passes::repair::restore_dominance;
use crate::session::{Flow, Session};
use crate::survey::{class_of, code, is_step, pointee_of, rebuild, remove_extensions};
use rustc_hash::FxHashMap;
use spirel_grammar::{ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Context, Id, Section, Table};

/// For an interpolation of a loaded input, the pointer that was loaded and the path into it.
fn interpolant(ctx: &Context, inst: Id) -> Option<(Id, Vec<u32>)> {
    let (set, number) = ctx.ext_inst(inst)?;
    let ops = [GlslOp::InterpolateAtCentroid, GlslOp::InterpolateAtSample, GlslOp::InterpolateAtOffset];
    (set == ExtSet::Glsl && ops.contains(&GlslOp(number))).then_some(())?;
    let (mut value, mut path) = (ctx.arg(inst, 2), Vec::new());
    while matches!(ctx.op(value), Op::CompositeExtract | Op::CopyObject) {
        path.splice(..0, ctx.words(value)[1..].iter().copied());
        value = ctx.arg(value, 0);
    }
    (ctx.op(value) == Op::Load && class_of(ctx, ctx.arg(value, 0)) == StorageClass::Input)
        .then(|| (ctx.arg(value, 0), path))
}

/// HLSL compilers pass an input's value where the instruction needs the input itself. Returns
/// whether there were any.
pub(crate) fn fix_interpolants(s: &mut Session) -> bool {
    if !code(s.ctx).any(|inst| interpolant(s.ctx, inst).is_some()) {
        return false;
    }
    rebuild(s.ctx, |b, inst| {
        if let Some((base, path)) = interpolant(b, inst) {
            let indices: Vec<Id> = path.into_iter().map(|index| b.constant_u32(index)).collect();
            let pointer = if indices.is_empty() { base } else { b.access(base, &indices) };
            b.set_arg(inst, 2, pointer);
        }
    });
    true
}

/// Gives the opcode for forward references to just those extended instructions that have any.
pub(crate) fn fix_ext_inst_opcodes(s: &mut Session) {
    const EXTENSION: &str = "SPV_KHR_relaxed_extended_instruction";
    let ctx = &mut *s.ctx;
    if !ctx.section(Section::Imports).iter().any(|&import| ctx.ext_set(import).is_some_and(ExtSet::is_non_semantic)) {
        return;
    }
    let (mut seen, mut any_forward) = (Table::<bool>::default(), false);
    for inst in ctx.all_insts() {
        if ctx.ext_inst(inst).is_some_and(|(set, _)| set.is_non_semantic()) {
            let looks_forward = ctx.args(inst).any(|arg| !seen.get(arg));
            ctx.set_op(inst, if looks_forward { Op::ExtInstWithForwardRefsKHR } else { Op::ExtInst });
            any_forward |= looks_forward;
        }
        seen.set(inst, true);
    }
    if any_forward { ctx.require_extension(EXTENSION) } else { remove_extensions(ctx, &[EXTENSION]) }
}

/// Passes a part of a local variable through a variable of its own, copied in and out.
pub(crate) fn fix_call_arguments(s: &mut Session) {
    s.each_function(|s, function| {
        let is_part = |ctx: &Context, arg: Id| {
            is_step(ctx, arg) && ctx.op(ctx.ty(arg)) == Op::TypePointer && class_of(ctx, arg) == StorageClass::Function
        };
        let mut locals = Vec::new();
        s.ctx.rebuild_function(function, |b, inst| {
            if b.op(inst) != Op::FunctionCall || !b.args(inst).any(|arg| is_part(b, arg)) {
                return;
            }
            let (call, mut stand_ins, mut order) = (b.clone_inst(inst), FxHashMap::default(), Vec::new());
            for position in 1..b.arg_count(call) {
                let part = b.arg(call, position);
                if is_part(b, part) {
                    let local = *stand_ins.entry(part).or_insert_with(|| {
                        let ty = pointee_of(b, part);
                        let (local, value) = (b.create_local(ty), b.load(part));
                        let pointer_type = b.ty(part);
                        b.set_ty(local, pointer_type);
                        b.store(local, value);
                        order.push((part, local));
                        local
                    });
                    b.set_arg(call, position, local);
                }
            }
            b.place(call);
            b.replace(inst, call);
            for (part, local) in order {
                let value = b.load(local);
                b.store(part, value);
                locals.push(local);
            }
        });
        s.ctx.add_locals(function, &locals);
    });
}

/// Makes each `OpUnreachable` within a loop leave the loop instead.
pub(crate) fn leave_loops_when_unreachable(s: &mut Session) {
    s.each_function(|s, function| {
        let (Flow { cfg, constructs, .. }, mut changed) = (Flow::new(s.ctx, function), false);
        for block in cfg.numbers().filter(|&block| !constructs.in_continue(block)) {
            let (label, merge) = (cfg.label(block), constructs.loop_header(block).and_then(|header| cfg.merge(header)));
            if let Some(merge) = merge.filter(|_| s.ctx.op(s.ctx.terminator(label)) == Op::Unreachable) {
                s.ctx.rewrite(s.ctx.terminator(label), Op::Branch, &[cfg.label(merge)], &[]);
                add_undefined_incoming(s.ctx, cfg.label(merge), label);
                changed |= cfg.is_reachable(block);
            }
        }
        if changed {
            s.ctx.sort_blocks(function);
            restore_dominance(s, function);
        }
    });
}
