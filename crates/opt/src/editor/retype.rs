//! Carries a pointer's storage class and layout on to what is derived from it, after a pass has put
//! one pointer in the place of another.

use super::{Budget, Editor};
use crate::analysis::users::LocalUsers;
use spirel_grammar::{Op, ShaderDebugOp};
use spirel_ir::{Builder, Context, Id, Mask};

/// About what copying one part takes, in words.
const PART_WORDS: usize = 6;
const DEEPEST: u32 = 64;

impl Editor<'_> {
    /// Gives each derived pointer the storage class of its base and the type that its indices reach.
    /// What is loaded or stored through one that now has another layout is copied part by part.
    pub fn retype_pointers(&mut self) {
        let mut mismatched = false;
        self.ctx.rebuild_function(self.function, |b, inst| mismatched |= retype_pointer(b, inst));
        if mismatched {
            self.convert_layouts();
        }
    }

    fn convert_layouts(&mut self) {
        let ctx = &*self.ctx;
        let users = LocalUsers::new(ctx, self.function, |value| ctx.lane_count(ctx.ty(value)).is_none());
        let budget = &mut *self.budget;
        self.ctx.rebuild_function(self.function, |b, inst| {
            let actual = match b.op(inst) {
                Op::Load => b.pointee_of(b.pointer(inst)),
                Op::CompositeExtract => {
                    b.words(inst)[1..].iter().fold(b.ty(b.arg(inst, 0)), |ty, &index| b.element_type(ty, index))
                }
                Op::Store => {
                    let (value, ty) = (b.stored(inst), b.pointee_of(b.pointer(inst)));
                    let converted = convert(b, budget, value, ty, 0);
                    return b.set_arg(inst, 1, converted);
                }
                _ => return,
            };
            let wanted = b.ty(inst);
            if actual.is_none() || actual == wanted {
                return;
            }
            // A value that is only taken apart or stored keeps its layout, so only what is read gets copied.
            if users.of(inst).iter().all(|&user| matches!(b.op(user), Op::CompositeExtract | Op::Store)) {
                return b.set_ty(inst, actual);
            }
            let own = b.clone_inst(inst);
            b.set_ty(own, actual);
            b.place(own);
            let converted = convert(b, budget, own, wanted, 0);
            b.replace(inst, converted);
        });
    }
}

/// Returns whether the instruction is an access whose value has another type than its memory.
fn retype_pointer(b: &mut Builder, inst: Id) -> bool {
    let differs =
        |ctx: &Context, value: Id| ctx.pointee_of(ctx.pointer(inst)).some().is_some_and(|ty| ty != ctx.ty(value));
    match (b.op(inst), b.chain(inst).filter(|chain| chain.is_step())) {
        (op, Some(chain)) => {
            let (class, pointee) = (b.class_of(chain.base), b.indexed_type(b.pointee_of(chain.base), b.indices(inst)));
            if pointee.is_some() && (class, pointee) != (b.class_of(inst), b.pointee_of(inst)) {
                let ty = if op == Op::CopyObject { b.ty(chain.base) } else { b.type_pointer(class, pointee) };
                b.set_ty(inst, ty);
            }
        }
        (Op::Phi | Op::Select, _) if b.op(b.ty(inst)) == Op::TypePointer => {
            let is_defined = |&arg: &Id| b.op(arg) != Op::Undef && b.op(b.ty(arg)) == Op::TypePointer;
            if let Some(ty) = { b.args(inst).find(is_defined) }.map(|first| b.ty(first)) {
                b.set_ty(inst, ty);
                b.map_args(inst, |ctx, arg| {
                    if ctx.op(arg) == Op::Undef && ctx.is_pointer_type(ctx.ty(arg)) { ctx.undef(ty) } else { arg }
                });
            }
        }
        (Op::Load, _) => return differs(b, inst),
        (Op::Store, _) => return differs(b, b.stored(inst)),
        (Op::CopyMemory, _) => {
            let [to, from] = [b.pointer(inst), b.stored(inst)].map(|pointer| b.pointee_of(pointer));
            return to.is_some() && from.is_some() && to != from && split_copy(b, inst).is_some();
        }
        // Only a variable or a parameter can be declared.
        _ if b.debug_op(inst) == Some(ShaderDebugOp::DebugDeclare) && b.chain(b.arg(inst, 3)).is_some() => {
            b.remove(inst)
        }
        _ => {}
    }
    false
}

/// Turns a copy into a store, and returns the load that now comes before it.
pub(crate) fn split_copy(b: &mut Builder, copy: Id) -> Option<Id> {
    let (target, source, [writing, reading]) = (b.pointer(copy), b.stored(copy), Mask::of_copy(b, copy)?);
    let ty = b.pointee_of(source).some().unwrap_or(b.pointee_of(target));
    let load = b.add(Op::Load, ty, &[source], &[]);
    b.rewrite(copy, Op::Store, &[target, load], &[]);
    Mask::write(b, load, &[reading]);
    Mask::write(b, copy, &[writing]);
    Some(load)
}

/// A struct or array as one of the same shape and another layout.
fn convert(b: &mut Builder, budget: &mut Budget, value: Id, ty: Id, depth: u32) -> Id {
    let count = b.element_count(ty).filter(|&count| b.ty(value) != ty && b.element_count(b.ty(value)) == Some(count));
    let Some(count) = count else { return value };
    if count >= 0xFFF0 || depth == DEEPEST || !budget.spend(count as usize * PART_WORDS) {
        // Where the version lacks this too, the check of the output reports it.
        return b.add(Op::CopyLogical, ty, &[value], &[]);
    }
    let parts = (0..count).map(|index| {
        let part = b.extract(value, &[index]);
        convert(b, budget, part, b.element_type(ty, index), depth + 1)
    });
    let parts: Vec<Id> = parts.collect();
    b.add(Op::CompositeConstruct, ty, &parts, &[])
}
