//! Shrinks the signatures of functions that stay functions: drops the parameters that are unused or
//! always the same, and passes values instead of pointers to the caller's variables.

use crate::analysis::memory::is_volatile;
use crate::editor::Session;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, FunctionControl, Op, StorageClass};
use spirel_ir::{Builder, CallGraph, Chain, Changes, Context, Id, Loc, Operand, Section, Users};

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    AsBefore,
    /// Nothing uses it, or every call passes this global.
    Dropped(Id),
    /// The pointee goes in, and if the caller can see a change, it also comes back with the result.
    ByValue {
        comes_back: bool,
    },
}

struct Signature {
    params: Vec<Passing>,
    old_result: Id,
}

impl Signature {
    fn returned(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.params.len()).filter(|&index| self.params[index] == Passing::ByValue { comes_back: true })
    }
}

/// Whether a function writes through a pointer. `None` if it does more with it than load and store.
fn is_written(ctx: &Context, users: &Users, pointer: Id) -> Option<bool> {
    let (mut pending, mut written) = (vec![pointer], false);
    while let Some(pointer) = pending.pop() {
        for &user in users.of(pointer).iter().filter(|&&user| !ctx.is_debug(user)) {
            match ctx.op(user) {
                Op::Load | Op::Store if is_volatile(ctx, user) => return None,
                Op::Load => {}
                Op::Store if ctx.arg(user, 1) != pointer => written = true,
                _ if ctx.chain(user).is_some_and(Chain::is_step) => pending.push(user),
                _ => return None,
            }
        }
    }
    Some(written)
}

fn choose(ctx: &Context, users: &Users, calls: &[Id], param: Id, index: usize) -> Passing {
    let argument = |call: Id| ctx.arg(call, 1 + index);
    let (first, pointee) = (argument(calls[0]), ctx.pointee(ctx.ty(param)));
    if !ctx.allows(param, Changes::SUBSTITUTE.and(Changes::REMOVE)) {
        return Passing::AsBefore;
    }
    if users.of(param).iter().all(|&user| ctx.is_debug(user)) {
        return Passing::Dropped(Id::NONE);
    }
    if calls.iter().any(|&call| ctx.ty(argument(call)) != ctx.ty(param)) {
        return Passing::AsBefore;
    }
    if ctx.parent(first).is_none() && calls.iter().all(|&call| argument(call) == first) {
        return Passing::Dropped(first);
    }
    let contents = ctx.contents(pointee);
    let is_copyable = (ctx.is_plain_type(pointee) || ctx.op(pointee) == Op::TypeStruct)
        && !(contents.handle || contents.pointer || contents.other)
        && contents.allow(Changes::SUBSTITUTE);
    // Through no other name may the callee reach the same variable.
    let is_unshared = |&call: &Id| {
        let others = || {
            ctx.args(call).filter(|&other| {
                ctx.is_pointer_type(ctx.ty(other)) && ctx.storage_class(ctx.ty(other)) == StorageClass::Function
            })
        };
        others().all(|other| ctx.op(other) == Op::Variable && ctx.allows(other, Changes::SUBSTITUTE))
            && others().filter(|&other| other == argument(call)).count() == 1
    };
    if !is_copyable || ctx.storage_class(ctx.ty(param)) != StorageClass::Function || !calls.iter().all(is_unshared) {
        return Passing::AsBefore;
    }
    // A temporary that is filled just before its one call shows no change.
    let is_temporary = |&call: &Id| match users
        .of(argument(call))
        .iter()
        .copied()
        .filter(|&user| !ctx.is_debug(user))
        .take(3)
        .collect::<Vec<Id>>()[..]
    {
        [store, last] => last == call && ctx.op(store) == Op::Store && ctx.parent(store) == ctx.parent(call),
        _ => false,
    };
    // What comes back shares a struct with the result.
    let result = ctx.contents(ctx.ty(ctx.parent(param)));
    let has_built_in = result.may_have(Decoration::BuiltIn) || contents.may_have(Decoration::BuiltIn);
    let may_come_back = !(has_built_in || result.handle || result.logical_pointer || result.other);
    match is_written(ctx, users, param).map(|written| written && !calls.iter().all(is_temporary)) {
        Some(comes_back) if may_come_back || !comes_back => Passing::ByValue { comes_back },
        _ => Passing::AsBefore,
    }
}

/// Returns whether any signature changed. Promoting variables then cleans up on both sides.
pub(crate) fn shrink_signatures(s: &mut Session) -> bool {
    let (graph, ctx) = (CallGraph::new(s.ctx), &mut *s.ctx);
    let is_ours = |&function: &Id| {
        !graph.is_external(function)
            && ctx.allows(function, Changes::SUBSTITUTE)
            && !ctx.blocks(function).is_empty()
            && !ctx.params(function).is_empty()
    };
    let functions: Vec<Id> = graph.bottom_up().iter().copied().filter(is_ours).collect();
    if functions.is_empty() || s.facts.physical {
        return false;
    }
    let users = Users::of_some(ctx, |id| ctx.op(id) == Op::FunctionParameter || ctx.is_pointer_type(ctx.ty(id)));
    let mut signatures: FxHashMap<Id, Signature> = FxHashMap::default();
    for &function in &functions {
        let params = ctx
            .params(function)
            .iter()
            .enumerate()
            .map(|(index, &param)| choose(ctx, &users, graph.calls_of(function), param, index));
        // spirv-cross fails where a value parameter meets an operation of another precision.
        let is_relaxed = |id: Id| ctx.has_decoration(id, Decoration::RelaxedPrecision);
        let mixes_precisions = ctx.may_have_decoration(Decoration::RelaxedPrecision)
            && ctx.params(function).iter().copied().chain(ctx.function_insts(function)).any(is_relaxed);
        let allowed = |passing| {
            if mixes_precisions && matches!(passing, Passing::ByValue { .. }) { Passing::AsBefore } else { passing }
        };
        let params: Vec<Passing> = params.map(allowed).collect();
        if params.iter().any(|&passing| passing != Passing::AsBefore) {
            signatures.insert(function, Signature { params, old_result: ctx.ty(function) });
        }
    }
    let mut result_types = FxHashMap::default();
    for (&function, signature) in functions.iter().filter_map(|function| signatures.get_key_value(function)) {
        change_callee(ctx, &users, function, signature, &mut result_types);
    }
    for &function in graph
        .bottom_up()
        .iter()
        .filter(|&&function| graph.callees(function).iter().any(|callee| signatures.contains_key(callee)))
    {
        ctx.rebuild_function(function, |b, inst| {
            if let Some(signature) = (b.op(inst) == Op::FunctionCall).then(|| signatures.get(&b.arg(inst, 0))).flatten()
            {
                change_call(b, inst, signature);
            }
        });
    }
    !signatures.is_empty()
}

fn change_callee(
    ctx: &mut Context,
    users: &Users,
    function: Id,
    signature: &Signature,
    result_types: &mut FxHashMap<Vec<Id>, Id>,
) {
    let (old_params, entry) = (ctx.params(function).to_vec(), ctx.blocks(function)[0]);
    let (mut params, mut locals) = (Vec::new(), Vec::new());
    for (&param, &passing) in old_params.iter().zip(&signature.params) {
        match passing {
            Passing::AsBefore => params.push(param),
            Passing::Dropped(value) => {
                users
                    .of(param)
                    .iter()
                    .filter(|&&user| ctx.is_debug(user))
                    .copied()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|user| ctx.remove(user));
                if value.is_some() { ctx.replace(param, value) } else { ctx.remove(param) }
            }
            Passing::ByValue { .. } => {
                let pointee = ctx.pointee(ctx.ty(param));
                let (local, value) = (ctx.create_local(pointee), ctx.create(Op::FunctionParameter, pointee, &[], &[]));
                ctx.build_at(entry, ctx.body_start(entry), |b| b.store(local, value));
                ctx.replace(param, local);
                params.push(value);
                locals.push(local);
            }
        }
    }
    ctx.add_locals(function, &locals);
    let returned: Vec<Id> = signature.returned().map(|index| ctx.resolve(old_params[index])).collect();
    let old_result = Some(signature.old_result).filter(|&ty| ctx.op(ty) != Op::TypeVoid);
    let members: Vec<Id> =
        old_result.into_iter().chain(returned.iter().map(|&local| ctx.pointee(ctx.ty(local)))).collect();
    let result = match members[..] {
        [] => signature.old_result,
        [only] => only,
        _ => *result_types.entry(members).or_insert_with_key(|members| {
            ctx.declare(Section::Globals, Op::TypeStruct, Id::NONE, Operand::list(members, &[]))
        }),
    };
    ctx.rebuild_function(function, |b, inst| {
        if b.op(inst).is_return() && !returned.is_empty() {
            let mut parts: Vec<Id> = b.args(inst).collect();
            parts.extend(returned.iter().map(|&local| b.load(local)));
            let value = if let [only] = parts[..] { only } else { b.add(Op::CompositeConstruct, result, &parts, &[]) };
            b.rewrite(inst, Op::ReturnValue, &[value], &[]);
        }
    });
    if !returned.is_empty() {
        ctx.share_decorations(Id::NONE, function);
    }
    let param_types: Vec<Id> = params.iter().map(|&param| ctx.ty(param)).collect();
    let ty = ctx.type_function(result, &param_types);
    // A function that is handed a global now reads it by itself.
    ctx.set_literal(function, 0, ctx.literal(function, 0) & !(FunctionControl::Const | FunctionControl::Pure).0);
    ctx.set_arg(function, 1, ty);
    ctx.set_ty(function, result);
    params.iter().for_each(|&param| ctx.set_loc(param, Loc::NONE));
    ctx.set_params(function, params);
}

fn change_call(b: &mut Builder, call: Id, signature: &Signature) {
    let (callee, arguments) = (b.arg(call, 0), b.args(call).skip(1).collect::<Vec<Id>>());
    let mut operands = vec![callee];
    for (&argument, passing) in arguments.iter().zip(&signature.params) {
        match passing {
            Passing::AsBefore => operands.push(argument),
            Passing::Dropped(_) => {}
            Passing::ByValue { .. } => operands.push(b.load(argument)),
        }
    }
    let has_result = b.op(signature.old_result) != Op::TypeVoid;
    let count = usize::from(has_result) + signature.returned().count();
    let result = b.add(Op::FunctionCall, b.ty(callee), &operands, &[]);
    let part = |b: &mut Builder, index: usize| if count > 1 { b.extract(result, &[index as u32]) } else { result };
    for (position, index) in signature.returned().enumerate() {
        let value = part(b, position + usize::from(has_result));
        b.store(arguments[index], value);
    }
    let value = if has_result { part(b, 0) } else { result };
    b.replace(call, value);
}
