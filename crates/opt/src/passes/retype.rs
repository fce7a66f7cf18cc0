//! Carries a pointer's storage class and layout on to what is derived from it, after a pass has put
//! one pointer in the place of another.

use crate::memory::is_access_chain;
use crate::session::replace_value;
use spirel_grammar::{Op, ShaderDebugOp};
use spirel_ir::{Builder, Context, Id};

pub(crate) fn is_derived_pointer(ctx: &Context, inst: Id) -> bool {
    is_access_chain(ctx.op(inst)) || (ctx.op(inst) == Op::CopyObject && ctx.op(ctx.ty(inst)) == Op::TypePointer)
}

/// Gives each derived pointer the storage class of its base and the type that its indices reach.
/// What is loaded or stored through one that now has another layout is copied part by part.
pub(crate) fn retype_pointers(ctx: &mut Context, function: Id) {
    ctx.rebuild_function(function, |b, inst| match b.op(inst) {
        _ if is_derived_pointer(b, inst) => {
            let base_type = b.ty(b.arg(inst, 0));
            let (class, pointee) =
                (b.storage_class(base_type), b.indexed_type(b.pointee(base_type), b.args(inst).skip(1)));
            if pointee.is_some() && (class, pointee) != (b.storage_class(b.ty(inst)), b.pointee(b.ty(inst))) {
                let ty = if b.op(inst) == Op::CopyObject { base_type } else { b.type_pointer(class, pointee) };
                b.set_ty(inst, ty);
            }
        }
        Op::Phi | Op::Select if b.op(b.ty(inst)) == Op::TypePointer => {
            let ty = b.ty(b.arg(inst, usize::from(b.op(inst) == Op::Select)));
            b.set_ty(inst, ty);
        }
        Op::Load => {
            let (wanted, stored) = (b.ty(inst), b.pointee(b.ty(b.arg(inst, 0))));
            if stored.is_some() && stored != wanted {
                let load = b.clone_inst(inst);
                b.set_ty(load, stored);
                b.place(load);
                let converted = convert(b, load, wanted, 0);
                replace_value(b, inst, converted);
            }
        }
        Op::Store => {
            let value = convert(b, b.arg(inst, 1), b.pointee(b.ty(b.arg(inst, 0))), 0);
            b.set_arg(inst, 1, value);
        }
        // Only a variable or a parameter can be declared.
        Op::ExtInst
            if b.debug_op(inst) == Some(ShaderDebugOp::DebugDeclare) && b.chain_base(b.arg(inst, 3)).is_some() =>
        {
            b.remove(inst)
        }
        _ => {}
    });
}

/// A struct or array as one of the same shape and another layout.
fn convert(b: &mut Builder, value: Id, ty: Id, depth: u32) -> Id {
    let count = b.element_count(ty).filter(|&count| b.ty(value) != ty && b.element_count(b.ty(value)) == Some(count));
    let Some(count) = count.filter(|&count| count < 0xFFF0 && depth < 64) else { return value };
    let parts = (0..count).map(|index| {
        let part = b.extract(value, &[index]);
        convert(b, part, b.element_type(ty, index), depth + 1)
    });
    let parts: Vec<Id> = parts.collect();
    b.add(Op::CompositeConstruct, ty, &parts, &[])
}
