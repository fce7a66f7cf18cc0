//! Small repairs of what front ends emit, and of what drivers get wrong.

use crate::analysis::passage::Passage;
use crate::analysis::survey::code;
use crate::editor::Session;
use crate::editor::declarations::remove_extensions;
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability, ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Chain, Context, Flow, Id, Operand, Raw, Section, Table};

/// What an instruction interpolates, if it does.
fn interpolated(ctx: &Context, inst: Id) -> Option<Id> {
    let (set, number) = ctx.ext_inst(inst)?;
    let ops = [GlslOp::InterpolateAtCentroid, GlslOp::InterpolateAtSample, GlslOp::InterpolateAtOffset];
    (set == ExtSet::Glsl && ops.contains(&GlslOp(number))).then(|| ctx.arg(inst, 2))
}

/// DXC interpolates a local copy of an input. Its value can be followed back to the input, as glslang's is.
pub(crate) fn load_local_interpolants(s: &mut Session) {
    let local = |ctx: &Context, inst: Id| {
        let is_own =
            |&pointer: &Id| ctx.op(ctx.ty(pointer)) == Op::TypePointer && ctx.class_of(pointer) != StorageClass::Input;
        interpolated(ctx, inst).filter(is_own)
    };
    if s.ctx.has_capability(Capability::InterpolationFunction) {
        s.rebuild(|b, inst| {
            if let Some(pointer) = local(b, inst) {
                let value = b.load(pointer);
                b.set_arg(inst, 2, value);
            }
        });
    }
}

/// The one vector that a value takes all its lanes from.
fn swizzled(ctx: &Context, value: Id) -> Option<Id> {
    (ctx.op(value) == Op::VectorShuffle && ctx.arg(value, 0) == ctx.arg(value, 1)).then(|| ctx.arg(value, 0))
}

/// For an interpolation of a loaded input, the pointer that was loaded and the way into it.
fn interpolant(ctx: &Context, inst: Id) -> Option<(Id, Vec<Operand>)> {
    let given = interpolated(ctx, inst)?;
    let (mut value, mut path) = (swizzled(ctx, given).unwrap_or(given), Vec::new());
    while matches!(ctx.op(value), Op::CompositeExtract | Op::VectorExtractDynamic | Op::CopyObject) {
        path.splice(..0, ctx.operands(value).skip(1));
        value = ctx.arg(value, 0);
    }
    (ctx.op(value) == Op::Load && ctx.class_of(ctx.pointer(value)) == StorageClass::Input)
        .then(|| (ctx.pointer(value), path))
}

/// HLSL compilers pass an input's value where the instruction needs the input itself. Returns
/// whether there were any.
pub(crate) fn fix_interpolants(s: &mut Session) -> bool {
    if !code(s.ctx).any(|inst| interpolant(s.ctx, inst).is_some()) {
        return false;
    }
    s.rebuild(|b, inst| {
        if let Some((base, path)) = interpolant(b, inst) {
            let indices: Vec<Id> = path
                .into_iter()
                .map(|index| match index {
                    Operand::Id(index) => index,
                    Operand::Literal(index) => b.constant_u32(index),
                })
                .collect();
            let pointer = if indices.is_empty() { base } else { b.access(base, &indices) };
            let given = b.arg(inst, 2);
            b.set_arg(inst, 2, pointer);
            if let Some(vector) = swizzled(b, given) {
                let (whole, ty, picks) = (b.clone_inst(inst), b.ty(vector), b.words(given)[2..].to_vec());
                b.set_ty(whole, ty);
                b.place(whole);
                b.rewrite(inst, Op::VectorShuffle, &[whole, whole], &picks);
            }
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
    s.edit_each(|e| {
        let facts = e.facts;
        let is_part = |ctx: &Context, arg: Id| {
            ctx.chain(arg).is_some_and(Chain::is_step)
                && ctx.op(ctx.ty(arg)) == Op::TypePointer
                && ctx.class_of(arg) == StorageClass::Function
                && Passage::of(ctx, &facts, ctx.pointee_of(arg)) != Passage::Never
        };
        let mut locals = Vec::new();
        e.ctx.rebuild_function(e.function, |b, inst| {
            if b.op(inst) != Op::FunctionCall || !b.args(inst).any(|arg| is_part(b, arg)) {
                return;
            }
            let (call, mut stand_ins, mut order) = (b.clone_inst(inst), FxHashMap::default(), Vec::new());
            for position in 1..b.arg_count(call) {
                let part = b.arg(call, position);
                if is_part(b, part) {
                    let local = *stand_ins.entry(part).or_insert_with(|| {
                        let ty = b.pointee_of(part);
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
        e.ctx.add_locals(e.function, &locals);
    });
}

/// Makes each `OpUnreachable` within a loop leave the loop instead.
pub(crate) fn leave_loops_when_unreachable(s: &mut Session) {
    s.edit_each(|e| {
        let Flow { cfg, constructs, .. } = &*e.flow();
        let can_carry = e.can_carry_out_of(cfg.blocks(), |_| false);
        for block in cfg.numbers().filter(|&block| can_carry && !constructs.in_continue(block)) {
            let (label, merge) = (cfg.label(block), constructs.loop_header(block).and_then(|header| cfg.merge(header)));
            if let Some(merge) = merge.filter(|_| e.ctx.op(e.ctx.terminator(label)) == Op::Unreachable) {
                e.end_in_branch(label, cfg.label(merge));
                e.add_undefined_incoming(cfg.label(merge), label);
                e.note_new_paths();
            }
        }
    });
}
