//! Traces `Coherent` and `Volatile` from declarations to every pointer and image that may come from them.

use crate::analysis::survey::code;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Decorated, Id, Section, Table};

pub(super) const COHERENT: u8 = 1;
pub(super) const VOLATILE: u8 = 2;

fn mark_of(decorated: Decorated) -> u8 {
    match decorated.kind {
        Decoration::Coherent => COHERENT,
        Decoration::Volatile => VOLATILE,
        _ => 0,
    }
}

/// For a value, the marks of its sources. For a type, those of any member within it.
pub(super) struct Coherence(Table<u8>);

impl Coherence {
    pub fn new(ctx: &Context) -> Coherence {
        let (mut marks, mut members) = (Table::<u8>::default(), FxHashMap::<(Id, u32), u8>::default());
        let mut pending = Vec::new();
        ctx.for_each_inst(|id| {
            for found in ctx.decorations(id).filter(|&found| mark_of(found) != 0) {
                marks.set(id, marks.get(id) | mark_of(found));
                match found.member {
                    Some(member) => *members.entry((id, member)).or_default() |= mark_of(found),
                    None => pending.push(id),
                }
            }
        });
        for &ty in ctx.section(Section::Globals).iter().filter(|&&ty| ctx.element_type(ty, 0).is_some()) {
            marks.set(ty, ctx.args(ty).fold(marks.get(ty), |all, part| all | marks.get(part)));
        }
        for inst in code(ctx) {
            let Some(chain) = ctx.chain(inst) else { continue };
            let mut ty = chain.base_type.unwrap_or(ctx.pointee_of(chain.base));
            for index in ctx.indices(inst).map(|index| ctx.int_value(index).unwrap_or(0) as u32) {
                marks.set(inst, marks.get(inst) | members.get(&(ty, index)).copied().unwrap_or(0));
                ty = ctx.element_type(ty, index);
            }
            pending.push(inst);
        }
        let flows = flows(ctx);
        while let Some(from) = pending.pop() {
            for &to in flows.get(&from).into_iter().flatten() {
                if marks.get(from) & !marks.get(to) != 0 {
                    marks.set(to, marks.get(to) | marks.get(from));
                    pending.push(to);
                }
            }
        }
        // An untyped pointer points to whatever passes through it.
        for access in code(ctx).filter(|&inst| matches!(ctx.op(inst), Op::Load | Op::Store)) {
            let (pointer, value) =
                (ctx.pointer(access), if ctx.op(access) == Op::Load { access } else { ctx.stored(access) });
            marks.set(pointer, marks.get(pointer) | marks.get(ctx.ty(value)));
        }
        Coherence(marks)
    }

    /// The marks of an access to all that a pointer points to, or to an image.
    pub fn of(&self, ctx: &Context, value: Id) -> u8 {
        self.0.get(value) | self.0.get(ctx.pointee_of(value))
    }
}

/// For each pointer or image, those that may get its value. A function stands for its result, and a
/// local variable for what it holds.
fn flows(ctx: &Context) -> FxHashMap<Id, Vec<Id>> {
    let is_reference = |ty: Id| ctx.contents(ty).handle || ctx.contents(ty).pointer;
    let is_holder = |pointer: Id| {
        matches!(ctx.class_of(pointer), StorageClass::Function | StorageClass::Private)
            && is_reference(ctx.pointee_of(pointer))
    };
    let mut flows = FxHashMap::<Id, Vec<Id>>::default();
    let mut link = |from: Id, to: Id| {
        if is_reference(ctx.ty(from)) {
            flows.entry(from).or_default().push(to);
            // What is stored through one name of a holder can be loaded through any other.
            if is_holder(from) && is_holder(to) {
                flows.entry(to).or_default().push(from);
            }
        }
    };
    let globals = ctx.section(Section::Globals).iter().copied().filter(|&id| ctx.is_variable(id));
    for inst in globals.chain(code(ctx)) {
        match ctx.op(inst) {
            Op::FunctionCall => {
                let callee = ctx.arg(inst, 0);
                ctx.args(inst).skip(1).zip(ctx.params(callee)).for_each(|(arg, &param)| link(arg, param));
                link(callee, inst);
            }
            Op::ReturnValue => link(ctx.arg(inst, 0), ctx.parent(ctx.parent(inst))),
            Op::Store | Op::CopyMemory if is_holder(ctx.arg(inst, 0)) => link(ctx.arg(inst, 1), ctx.arg(inst, 0)),
            // An address in a buffer does not share the buffer's marks.
            Op::Load if !is_holder(ctx.arg(inst, 0)) && !ctx.contents(ctx.ty(inst)).handle => {}
            _ if is_reference(ctx.ty(inst)) => ctx.args(inst).for_each(|arg| link(arg, inst)),
            _ => {}
        }
    }
    flows
}
