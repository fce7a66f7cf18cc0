//! Small repairs of what front ends emit, and of what drivers get wrong.

use crate::analysis::passage::Passage;
use crate::editor::Session;
use crate::editor::declarations::remove_extensions;
use rustc_hash::FxHashMap;
use spirel_grammar::{ExtSet, Op, StorageClass};
use spirel_ir::{Chain, Context, Flow, Id, Raw, Section, Table};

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
