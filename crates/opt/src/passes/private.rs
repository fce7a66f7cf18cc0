//! Makes Private variables local to the one function that uses them in an invocation.

use super::globals::{drop_removed_from_interfaces, forget_in_debug_info};
use super::retype::{is_derived_pointer, retype_pointers};
use crate::memory::takes_no_pointer;
use crate::session::Session;
use rustc_hash::FxHashMap;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{CallGraph, Context, Id, Roots, Section};

/// Whether a function runs at most once in an invocation, so that its variables live as long as Private ones.
fn runs_once(ctx: &Context, graph: &CallGraph, function: Id) -> bool {
    let mut function = function;
    // A longer chain of calls is not worth following.
    for _ in 0..16 {
        match *graph.calls_of(function) {
            [] => return ctx.entry_functions().any(|entry| entry == function) || !graph.contains(function),
            [call]
                if !graph.is_external(function) && ctx.blocks(ctx.parent(ctx.parent(call)))[0] == ctx.parent(call) =>
            {
                function = ctx.parent(ctx.parent(call));
            }
            _ => return false,
        }
    }
    false
}

pub(crate) fn private_to_local(s: &mut Session) {
    let ctx = &*s.ctx;
    let is_private = |&id: &Id| ctx.storage_class(ctx.ty(id)) == StorageClass::Private && ctx.linkage(id).is_none();
    // The functions that use each variable, or none if something ties it to its storage class.
    let mut users: FxHashMap<Id, Option<Vec<Id>>> =
        ctx.find(Section::Globals, Op::Variable).filter(is_private).map(|id| (id, Some(Vec::new()))).collect();
    if users.is_empty() {
        return;
    }
    for &global in ctx.section(Section::Globals).iter().filter(|&&global| !ctx.is_debug(global)) {
        ctx.args(global).for_each(|arg| _ = users.entry(arg).and_modify(|functions| *functions = None));
    }
    let mut roots = Roots::default();
    for function in s.definitions() {
        for inst in ctx.function_insts(function).filter(|&inst| !takes_no_pointer(ctx.op(inst))) {
            let pointers = ctx.args(inst).enumerate().filter(|&(_, arg)| ctx.op(ctx.ty(arg)) == Op::TypePointer);
            for (position, pointer) in
                pointers.filter(|&(_, arg)| ctx.storage_class(ctx.ty(arg)) == StorageClass::Private)
            {
                let Some(entry) = users.get_mut(&roots.of(ctx, pointer)) else { continue };
                let takes_any_class = matches!(ctx.op(inst), Op::Load | Op::CopyMemory | Op::ImageTexelPointer)
                    || (position == 0 && (ctx.op(inst) == Op::Store || is_derived_pointer(ctx, inst)))
                    || ctx
                        .ext_inst(inst)
                        .is_some_and(|(set, _)| set == spirel_grammar::ExtSet::Glsl || set.is_debug_info());
                match entry {
                    Some(functions) if takes_any_class => {
                        functions.extend((functions.last() != Some(&function)).then_some(function))
                    }
                    _ => *entry = None,
                }
            }
        }
    }

    let graph = CallGraph::new(ctx);
    let mut verdicts: FxHashMap<Id, bool> = FxHashMap::default();
    let mut moves: std::collections::BTreeMap<Id, Vec<Id>> = Default::default();
    let mut moved = Vec::new();
    for variable in ctx.find(Section::Globals, Op::Variable) {
        let Some(Some(functions)) = users.get(&variable) else { continue };
        // Entry points that nothing calls never share an invocation, so each can have its own.
        // A table is better shared.
        let is_table = ctx.arg_count(variable) > 1 && ctx.op(ctx.pointee(ctx.ty(variable))) == Op::TypeArray;
        let are_apart = functions.len() == 1
            || (!is_table && functions.iter().all(|&function| graph.calls_of(function).is_empty()));
        if !functions.is_empty()
            && are_apart
            && functions.iter().all(|&f| *verdicts.entry(f).or_insert_with(|| runs_once(ctx, &graph, f)))
        {
            functions.iter().for_each(|&function| moves.entry(function).or_default().push(variable));
            moved.push(variable);
        }
    }
    for (function, variables) in moves {
        localize(s, function, &variables);
    }
    moved.iter().for_each(|&variable| s.ctx.remove(variable));
    s.ctx.retain_section(Section::Globals, |_, _| true);
    drop_removed_from_interfaces(s.ctx);
    forget_in_debug_info(s.ctx);
}

fn localize(s: &mut Session, function: Id, variables: &[Id]) {
    let ctx = &mut *s.ctx;
    s.copies.clear();
    let make_local = |&variable: &Id| {
        let (local, ty) =
            (ctx.clone_inst(variable), ctx.type_pointer(StorageClass::Function, ctx.pointee(ctx.ty(variable))));
        ctx.set_ty(local, ty);
        ctx.set_literal(local, 0, StorageClass::Function.0);
        s.copies.set(variable, local);
        local
    };
    let locals: Vec<Id> = variables.iter().map(make_local).collect();
    for inst in ctx.function_insts(function).collect::<Vec<_>>() {
        ctx.map_args(inst, |_, arg| s.copies.get(arg).some().unwrap_or(arg));
    }
    ctx.add_locals(function, &locals);
    ctx.copy_names(|named| s.copies.get(named).some());
    retype_pointers(ctx, function);
}
