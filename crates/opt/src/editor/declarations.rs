//! Small edits of a module's declarations, and what must follow when globals go.

use crate::analysis::survey::{entries, is_remark, number};
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, ExtSet, Op, ShaderDebugOp as Debug, StorageClass};
use spirel_ir::{Context, Id, Operand, Raw, Section};

pub(crate) fn set_number(ctx: &mut Context, id: Id, kind: Decoration, value: u32) {
    if number(ctx, id, kind) != Some(value) {
        ctx.retain_decorations(id, |found| found.kind != kind || found.member.is_some());
        ctx.decorate(id, kind, &[value]);
    }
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
    let ty = ctx.type_pointer(ctx.class_of(variable), pointee);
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
    forget_in_debug_info(ctx);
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

/// Makes global debug information say "none" for the functions and variables that are gone.
fn forget_in_debug_info(ctx: &mut Context) {
    let has_debug_info = ctx
        .find(Section::Imports, Op::ExtInstImport)
        .any(|import| ctx.ext_set(import).is_some_and(ExtSet::is_debug_info));
    if !has_debug_info {
        return;
    }
    let is_gone = |ctx: &Context, arg: Id| {
        is_described(ctx, arg) && (ctx.is_removed(arg) || ctx.op(ctx.parent(arg)) == Op::Label)
    };
    let stale = ctx
        .section(Section::Globals)
        .iter()
        .copied()
        .filter(|&id| ctx.is_debug(id) && ctx.args(id).any(|arg| is_gone(ctx, arg)));
    let stale: Vec<Id> = stale.collect();
    for same_set in stale.chunk_by(|&a, &b| ctx.arg(a, 0) == ctx.arg(b, 0)).map(<[Id]>::to_vec).collect::<Vec<_>>() {
        let none = ctx.create_debug(same_set[0], Debug::DebugInfoNone, []);
        let globals = ctx.section_mut(Section::Globals);
        globals.insert(globals.iter().position(|&id| id == same_set[0]).unwrap_or_default(), none);
        same_set.iter().for_each(|&id| ctx.map_args(id, |ctx, arg| if is_gone(ctx, arg) { none } else { arg }));
    }
}

/// Debug information mentions these without keeping them alive.
pub(crate) fn is_described(ctx: &Context, id: Id) -> bool {
    matches!(ctx.op(id), Op::Function | Op::Variable | Op::UntypedVariableKHR)
}

/// Takes the variables that are gone, or are no longer global, out of every entry point's interface.
fn drop_removed_from_interfaces(ctx: &mut Context) {
    for entry in ctx.section(Section::EntryPoints).to_vec() {
        let mut interface = ctx.interface(entry);
        let before = interface.len();
        interface.retain(|&variable| !ctx.is_removed(variable) && ctx.parent(variable).is_none());
        if interface.len() != before {
            ctx.set_interface(entry, &interface);
        }
    }
}

/// Takes the functions and variables that have gone out of the interfaces and the debug information.
pub(crate) fn tidy_declarations(ctx: &mut Context) {
    drop_removed_from_interfaces(ctx);
    forget_in_debug_info(ctx);
}
