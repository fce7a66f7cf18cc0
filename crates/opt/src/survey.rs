//! What the passes that work on a whole module ask about it, and the small edits that they share.

use crate::flags::Outcome;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, ExecutionModel, Op, StorageClass};
use spirel_ir::{Builder, CallGraph, Context, Id, Operand, Section};

pub(crate) fn is_variable(ctx: &Context, id: Id) -> bool {
    matches!(ctx.op(id), Op::Variable | Op::UntypedVariableKHR)
}

/// The module's global variables.
pub(crate) fn variables(ctx: &Context) -> Vec<Id> {
    ctx.section(Section::Globals).iter().copied().filter(|&id| is_variable(ctx, id) && !ctx.is_removed(id)).collect()
}

pub(crate) fn class_of(ctx: &Context, pointer: Id) -> StorageClass {
    ctx.storage_class(ctx.ty(pointer))
}

pub(crate) fn pointee_of(ctx: &Context, pointer: Id) -> Id {
    ctx.pointee(ctx.ty(pointer))
}

pub(crate) fn is_array(ctx: &Context, ty: Id) -> bool {
    matches!(ctx.op(ty), Op::TypeArray | Op::TypeRuntimeArray)
}

pub(crate) fn entries(ctx: &Context) -> Vec<Id> {
    ctx.section(Section::EntryPoints).iter().copied().filter(|&entry| !ctx.is_removed(entry)).collect()
}

pub(crate) fn model_of(ctx: &Context, entry: Id) -> ExecutionModel {
    ExecutionModel(ctx.literal(entry, usize::from(ctx.op(entry) != Op::EntryPoint)))
}

/// The instructions of every function.
pub(crate) fn code(ctx: &Context) -> impl Iterator<Item = Id> + '_ {
    let functions = ctx.find(Section::Code, Op::Function);
    functions.flat_map(|function| ctx.function_insts(function)).filter(|&inst| !ctx.is_removed(inst))
}

/// The instructions that an entry point can run.
pub(crate) fn code_of<'c>(ctx: &'c Context, graph: &CallGraph, entry: Id) -> impl Iterator<Item = Id> + use<'c> {
    graph.reachable_from(ctx.entry_function(entry)).into_iter().flat_map(|function| ctx.function_insts(function))
}

/// The global variables that an entry point's code mentions, each once.
pub(crate) fn variables_of(ctx: &Context, graph: &CallGraph, entry: Id) -> Vec<Id> {
    let mut seen = FxHashSet::default();
    let mentioned = code_of(ctx, graph, entry).flat_map(|inst| ctx.args(inst));
    mentioned.filter(|&arg| is_variable(ctx, arg) && ctx.parent(arg).is_none() && seen.insert(arg)).collect()
}

/// Whether an instruction only describes the module.
pub(crate) fn is_remark(ctx: &Context, inst: Id) -> bool {
    ctx.ext_inst(inst).is_some_and(|(set, _)| set.is_debug_info() || set.is_non_semantic())
}

/// Whether an instruction gives a part of the pointer that is its first operand, or all of it.
pub(crate) fn is_step(ctx: &Context, inst: Id) -> bool {
    matches!(ctx.op(inst), Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject)
}

/// The value that a pointer is derived from, and all the indices that lead from there.
pub(crate) fn path(ctx: &Context, mut pointer: Id) -> (Id, Vec<Id>) {
    let mut indices = Vec::new();
    while is_step(ctx, pointer) {
        indices.extend(ctx.args(pointer).rev().take(ctx.arg_count(pointer) - 1));
        pointer = ctx.arg(pointer, 0);
    }
    indices.reverse();
    (pointer, indices)
}

/// [`Context::rebuild_function`] on every function.
pub(crate) fn rebuild(ctx: &mut Context, mut visit: impl FnMut(&mut Builder, Id)) {
    ctx.functions().into_iter().for_each(|function| ctx.rebuild_function(function, &mut visit));
}

/// [`rebuild`] up to the first failure.
pub(crate) fn try_rebuild(ctx: &mut Context, mut visit: impl FnMut(&mut Builder, Id) -> Outcome) -> Outcome {
    let mut outcome = Ok(());
    rebuild(ctx, |b, inst| {
        if outcome.is_ok() {
            outcome = visit(b, inst);
        }
    });
    outcome
}

/// The operand of a decoration that has one number.
pub(crate) fn number(ctx: &Context, id: Id, kind: Decoration) -> Option<u32> {
    ctx.decoration(id, kind)?.first().copied()
}

pub(crate) fn set_number(ctx: &mut Context, id: Id, kind: Decoration, value: u32) {
    if number(ctx, id, kind) != Some(value) {
        ctx.retain_decorations(id, |found| found.kind != kind || found.member.is_some());
        ctx.decorate(id, kind, &[value]);
    }
}

/// For each member of a struct, the operand of a decoration, or 0 if it has no operand.
pub(crate) fn member_numbers(ctx: &Context, ty: Id, kind: Decoration) -> Vec<Option<u32>> {
    let mut numbers = vec![None; ctx.arg_count(ty)];
    for found in ctx.decorations(ty).filter(|found| found.kind == kind) {
        if let Some(slot) = found.member.and_then(|member| numbers.get_mut(member as usize)) {
            *slot = Some(found.params.first().copied().unwrap_or(0));
        }
    }
    numbers
}

pub(crate) fn array_of(ctx: &mut Context, element: Id, count: u32) -> Id {
    let length = ctx.constant_u32(count);
    ctx.intern(Op::TypeArray, Id::NONE, Operand::list(&[element, length], &[]))
}

/// An array with the length of `array`, and other elements.
pub(crate) fn array_like(ctx: &mut Context, array: Id, element: Id) -> Id {
    let operands: Vec<Id> = [element].into_iter().chain(ctx.args(array).skip(1)).collect();
    ctx.intern(ctx.op(array), Id::NONE, Operand::list(&operands, &[]))
}

/// Declares a global variable.
pub(crate) fn add_variable(ctx: &mut Context, class: StorageClass, pointee: Id) -> Id {
    let ty = ctx.type_pointer(class, pointee);
    ctx.declare(Section::Globals, Op::Variable, ty, [Operand::Literal(class.0)])
}

/// Makes a variable hold another type. The caller sorts the globals.
pub(crate) fn set_pointee(ctx: &mut Context, variable: Id, pointee: Id) {
    let ty = ctx.type_pointer(class_of(ctx, variable), pointee);
    ctx.set_ty(variable, ty);
}

/// Removes variables, and lists their parts wherever an entry point listed them.
pub(crate) fn replace_variables(ctx: &mut Context, parts: &FxHashMap<Id, Vec<Id>>) {
    for entry in entries(ctx) {
        let old = ctx.interface(entry);
        let new = old.iter().flat_map(|id| parts.get(id).map_or(std::slice::from_ref(id), Vec::as_slice));
        ctx.set_interface(entry, &new.copied().collect::<Vec<_>>());
    }
    parts.keys().for_each(|&variable| ctx.remove(variable));
    crate::passes::globals::forget_in_debug_info(ctx);
    ctx.retain_section(Section::Globals, |ctx, id| {
        !is_remark(ctx, id) || !ctx.args(id).any(|arg| parts.contains_key(&arg))
    });
}

pub(crate) fn remove_extensions(ctx: &mut Context, names: &[&str]) {
    ctx.retain_section(Section::Extensions, |ctx, id| {
        ctx.op(id) != Op::Extension || names.iter().all(|name| name.as_bytes() != ctx.string(id, 0))
    });
}

/// The names of instructions and members, for passes that look up many.
pub(crate) struct Names(FxHashMap<(Id, Option<u32>), Vec<u8>>);

impl Names {
    pub fn new(ctx: &Context) -> Names {
        let names = ctx.section(Section::Names).iter().filter(|&&name| !ctx.is_removed(name)).map(|&name| {
            let member = (ctx.op(name) == Op::MemberName).then(|| ctx.literal(name, 1));
            ((ctx.name_target(name), member), ctx.string(name, 1 + usize::from(member.is_some())).to_vec())
        });
        Names(names.collect())
    }

    pub fn get(&self, id: Id, member: Option<u32>) -> Option<&[u8]> {
        self.0.get(&(id, member)).map(Vec::as_slice)
    }

    /// Names `part` after `whole`, if that has a name.
    pub fn derive(&self, ctx: &mut Context, whole: Id, part: Id, suffix: &[u8]) {
        if let Some(name) = self.get(whole, None) {
            ctx.add_name(part, &[name, suffix].concat());
        }
    }
}
