//! Makes Private variables local to the one function that uses them in an invocation.

use crate::editor::{Editor, Session};
use rustc_hash::FxHashMap;
use spirel_grammar::{ExtSet, Op, ShaderDebugOp, StorageClass};
use spirel_ir::{CallGraph, Chain, Changes, Context, Id, Loc, Operand, Raw, Roots, Section, Traits};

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
    let is_private =
        |&id: &Id| ctx.storage_class(ctx.ty(id)) == StorageClass::Private && ctx.allows(id, Changes::SUBSTITUTE);
    // The functions that use each variable, or none if something ties it to its storage class.
    let mut users: FxHashMap<Id, Option<Vec<Id>>> =
        ctx.find(Section::Globals, Op::Variable).filter(is_private).map(|id| (id, Some(Vec::new()))).collect();
    if users.is_empty() {
        return;
    }
    s.shared.escaping(ctx).iter().for_each(|variable| _ = users.remove(variable));
    let mut roots = Roots::default();
    for function in s.definitions() {
        for inst in ctx.function_insts(function).filter(|&inst| !ctx.traits(inst).has(Traits::ON_VALUES)) {
            let pointers = ctx.args(inst).enumerate().filter(|&(_, arg)| ctx.op(ctx.ty(arg)) == Op::TypePointer);
            for (position, pointer) in
                pointers.filter(|&(_, arg)| ctx.storage_class(ctx.ty(arg)) == StorageClass::Private)
            {
                let Some(entry) = users.get_mut(&roots.of(ctx, pointer)) else { continue };
                let takes_any_class = matches!(ctx.op(inst), Op::Load | Op::CopyMemory | Op::ImageTexelPointer)
                    || (position == 0 && (ctx.op(inst) == Op::Store || ctx.chain(inst).is_some_and(Chain::is_step)))
                    || ctx.ext_inst(inst).is_some_and(|(set, _)| set == ExtSet::Glsl || set.is_debug_info());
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
    let described = if s.facts.debug_info { describe_as_locals(s.ctx, &moved) } else { FxHashMap::default() };
    for (function, variables) in moves {
        s.edit(function, |e| localize(e, &variables, &described));
    }
    moved.iter().for_each(|&variable| s.ctx.remove(variable));
    s.ctx.retain_section(Section::Globals, |_, _| true);
}

/// Makes the debug information about each variable that of a local one. Returns that, with an empty expression.
fn describe_as_locals(ctx: &mut Context, variables: &[Id]) -> FxHashMap<Id, [Id; 2]> {
    // The name, type, source, line, column and scope come first in both forms.
    const SHARED_END: usize = 8;
    const VARIABLE: usize = 9;
    let is_moved: rustc_hash::FxHashSet<Id> = variables.iter().copied().collect();
    let describes_one = |&id: &Id| {
        ctx.debug_op(id) == Some(ShaderDebugOp::DebugGlobalVariable)
            && ctx.ext_inst(id).is_some_and(|(set, _)| set != ExtSet::DebugInfo)
            && is_moved.contains(&ctx.arg(id, VARIABLE))
    };
    let globals: Vec<Id> = ctx.section(Section::Globals).iter().copied().filter(describes_one).collect();
    let describe = |global: Id| {
        let (variable, flags) = (ctx.arg(global, VARIABLE), ctx.operands(global).nth(VARIABLE + 1));
        ctx.set_literal(global, 1, ShaderDebugOp::DebugLocalVariable.0);
        ctx.truncate_operands(global, SHARED_END);
        ctx.extend_operands(global, flags);
        let expression = ctx.create_debug(global, ShaderDebugOp::DebugExpression, []);
        ctx.section_mut(Section::Globals).push(expression);
        (variable, [global, expression])
    };
    globals.into_iter().map(describe).collect()
}

fn localize(e: &mut Editor, variables: &[Id], described: &FxHashMap<Id, [Id; 2]>) {
    let (ctx, function) = (&mut *e.ctx, e.function);
    e.copies.clear();
    let make_local = |&variable: &Id| {
        let (local, ty) =
            (ctx.clone_inst(variable), ctx.type_pointer(StorageClass::Function, ctx.pointee(ctx.ty(variable))));
        ctx.set_ty(local, ty);
        ctx.set_literal(local, 0, StorageClass::Function.0);
        e.copies.set(variable, local);
        local
    };
    let locals: Vec<Id> = variables.iter().map(make_local).collect();
    for inst in
        ctx.function_insts(function).filter(|&inst| !ctx.traits(inst).has(Traits::ON_VALUES)).collect::<Vec<_>>()
    {
        ctx.map_args(inst, |_, arg| e.copies.get(arg).some().unwrap_or(arg));
    }
    ctx.add_locals(function, &locals);
    ctx.copy_names(|named| e.copies.get(named).some());
    if !described.is_empty() {
        let entry = ctx.blocks(function)[0];
        let scoped =
            ctx.function_insts(function).map(|inst| ctx.loc(inst)).find(|&loc| ctx.location(loc).scope.is_some());
        ctx.build_at(entry, ctx.body_start(entry), |b| {
            b.loc = scoped.unwrap_or(Loc::NONE);
            for (&[description, expression], local) in
                variables.iter().zip(locals).filter_map(|(id, local)| Some((described.get(id)?, local)))
            {
                let declaration = b.create_debug(
                    description,
                    ShaderDebugOp::DebugDeclare,
                    [description, local, expression].map(Operand::Id),
                );
                b.place(declaration);
            }
        });
    }
    e.retype_pointers();
}
