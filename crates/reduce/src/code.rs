//! Cuts of instructions, calls and parameters.

use crate::cuts::{Target, code_of, is_present, plain};
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Users};

/// A value of a type that depends on nothing. Pointers and handles have none.
pub(crate) fn stand_in(ctx: &mut Context, ty: Id) -> Option<Id> {
    let is_opaque = |part: Id| !ctx.is_plain_type(part) && !matches!(ctx.op(part), Op::TypeStruct | Op::TypeArray);
    (!ctx.type_contains(ty, is_opaque)).then(|| ctx.null(ty))
}

/// Removes instructions. Their users get a stand-in, or failing that go as well.
pub(crate) fn remove_all(ctx: &mut Context, mut pending: Vec<Id>) {
    let (users, mut doomed) = (Users::new(ctx), FxHashSet::from_iter(pending.iter().copied()));
    while let Some(inst) = pending.pop() {
        let is_used = users.of(inst).iter().any(|&user| !doomed.contains(&user) && !ctx.is_removed(user));
        match is_used.then(|| stand_in(ctx, ctx.ty(inst))).flatten() {
            Some(value) => ctx.replace(inst, value),
            None => {
                let can_go = |&&user: &&Id| !ctx.op(user).is_terminator() && !ctx.is_removed(user);
                pending.extend(users.of(inst).iter().filter(can_go).filter(|&&user| doomed.insert(user)));
                ctx.remove(inst);
            }
        }
    }
}

pub(crate) fn instructions(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let blocks = functions.iter().flat_map(|&function| ctx.blocks(function));
    plain(blocks.flat_map(|&block| &ctx.insts(block)[..ctx.body_end(block)]).copied())
}

pub(crate) fn remove(ctx: &mut Context, targets: &[Target]) {
    remove_all(ctx, targets.iter().map(|&(inst, _)| inst).filter(|&inst| is_present(ctx, inst)).collect());
}

/// Instructions that one of their operands could stand for, each with its position among the ids.
pub(crate) fn forwardable(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let candidates = |inst: Id| {
        let fits = move |&(_, arg): &(usize, Id)| ctx.ty(arg) == ctx.ty(inst) && ctx.parent(arg).is_some();
        ctx.args(inst).enumerate().filter(fits).map(move |(position, _)| (inst, position))
    };
    code_of(ctx, functions).filter(|&inst| ctx.ty(inst).is_some()).flat_map(candidates).collect()
}

pub(crate) fn forward(ctx: &mut Context, targets: &[Target]) {
    for &(inst, position) in targets {
        let value = ctx.args(inst).nth(position).filter(|&value| value != inst && is_present(ctx, inst));
        value.into_iter().for_each(|value| ctx.replace(inst, value));
    }
}

/// The calls that are the only one of their function.
pub(crate) fn calls(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let users = Users::new(ctx);
    let is_only = |&call: &Id| users.of(ctx.arg(call, 0)).len() == 1 && functions.contains(&ctx.arg(call, 0));
    plain(code_of(ctx, functions).filter(|&inst| ctx.op(inst) == Op::FunctionCall).filter(is_only))
}

pub(crate) fn inline(ctx: &mut Context, targets: &[Target]) {
    for &(call, _) in targets {
        let callee = ctx.arg(call, 0);
        if is_present(ctx, call) && callee != ctx.parent(ctx.parent(call)) {
            spirel_opt::edit::inline_call(ctx, call);
            ctx.remove(callee);
        }
    }
}

/// Parameters, and each function for its result.
pub(crate) fn parameters(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let results = functions.iter().filter(|&&function| ctx.op(ctx.ty(function)) != Op::TypeVoid);
    plain(functions.iter().flat_map(|&function| ctx.params(function)).chain(results).copied())
}

pub(crate) fn remove_parameters(ctx: &mut Context, targets: &[Target]) {
    let users = Users::new(ctx);
    for &(target, _) in targets {
        let function = ctx.parent(target).some().unwrap_or(target);
        let calls: Vec<Id> =
            users.of(function).iter().copied().filter(|&user| ctx.op(user) == Op::FunctionCall).collect();
        let mut params = ctx.params(function).to_vec();
        if let Some(position) = params.iter().position(|&param| param == target) {
            for &call in &calls {
                let mut operands: Vec<Id> = ctx.args(call).collect();
                operands.remove(position + 1);
                ctx.rewrite(call, Op::FunctionCall, &operands, &[]);
            }
            remove_all(ctx, vec![params.remove(position)]);
        } else if target == function && calls.iter().all(|&call| users.of(call).is_empty()) {
            let void = ctx.type_void();
            calls.into_iter().chain([function]).for_each(|id| ctx.set_ty(id, void));
            for last in ctx.function_insts(function).filter(|&inst| ctx.op(inst) == Op::ReturnValue).collect::<Vec<_>>()
            {
                ctx.rewrite(last, Op::Return, &[], &[]);
            }
        }
        let types: Vec<Id> = params.iter().map(|&param| ctx.ty(param)).collect();
        let (old, new) = (ctx.arg(function, 1), ctx.type_function(ctx.ty(function), &types));
        ctx.set_arg(function, 1, new);
        ctx.set_params(function, params);
        // Or the new type would outweigh the cut.
        if old != new && !ctx.functions().into_iter().any(|other| ctx.arg(other, 1) == old) {
            ctx.remove(old);
        }
    }
}
