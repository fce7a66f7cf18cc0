//! Tells debuggers where a promoted variable went: a `DebugDeclare` becomes a `DebugValue` wherever
//! the variable or a part of it gets a value.

use super::parts::Parts;
use super::values::Values;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_grammar::ShaderDebugOp;
use spirel_ir::{Builder, Context, Id, Operand};

/// For each promoted variable, its own declaration and the latest, which is an inlined callee's
/// parameter if they differ.
#[derive(Default)]
pub(super) struct Declarations(FxHashMap<usize, [Id; 2]>);

/// Where an instruction's code was inlined.
fn inlined_at(ctx: &Context, loc: spirel_ir::Loc) -> Id {
    ctx.arg(ctx.location(loc).scope, 3)
}

fn describe(b: &mut Builder, parts: &Parts, declaration: Id, part: usize, value: Id) {
    let path =
        std::iter::successors(Some(part), |&part| parts[part].parent).filter(|&part| parts[part].parent.is_some());
    let mut indices: SmallVec<[Id; 4]> = path.map(|part| b.constant_u32(parts[part].index)).collect();
    indices.reverse();
    let head = [b.arg(declaration, 2), value, b.arg(declaration, 4)];
    let operands: SmallVec<[Id; 8]> = head.into_iter().chain(b.args(declaration).skip(4)).chain(indices).collect();
    let described = b.create_debug(declaration, ShaderDebugOp::DebugValue, Operand::list(&operands, &[]));
    b.place(described);
    // A variable can be shown only within its scope.
    if inlined_at(b, b.loc) != inlined_at(b, b.loc(declaration)) || b.location(b.loc).scope.is_none() {
        let loc = b.loc(declaration);
        b.set_loc(described, loc);
    }
}

impl Declarations {
    /// Visits an extended instruction.
    pub fn visit(&mut self, b: &mut Builder, parts: &Parts, values: &Values, inst: Id) {
        let Some(op @ (ShaderDebugOp::DebugDeclare | ShaderDebugOp::DebugValue)) = b.debug_op(inst) else { return };
        let Some(pointer) = parts.rewritten(b.arg(inst, 3)) else { return };
        b.remove(inst);
        if op == ShaderDebugOp::DebugValue || parts[pointer.part].parent.is_some() {
            return;
        }
        self.0.entry(pointer.part).or_insert([inst; 2])[1] = inst;
        let mut pending: SmallVec<[usize; 8]> = smallvec::smallvec![pointer.part];
        while let Some(part) = pending.pop() {
            pending.extend(parts.children(part).rev().map(|child| parts.child(child)));
            if let Some(value) = values.peek(part).filter(|&value| b.op(value) != spirel_grammar::Op::Undef) {
                describe(b, parts, inst, part, value);
            }
        }
    }

    #[inline]
    pub fn describe_store(&self, b: &mut Builder, parts: &Parts, part: usize, value: Id) {
        let Some(&[own, latest]) = self.0.get(&parts[part].root) else { return };
        describe(b, parts, own, part, value);
        if latest != own && inlined_at(b, b.loc) == inlined_at(b, b.loc(latest)) {
            describe(b, parts, latest, part, value);
        }
    }

    pub fn describe_phis(&self, ctx: &mut Context, parts: &Parts, block: Id, phis: &[(Id, usize)]) {
        if !self.0.is_empty() {
            ctx.build_at(block, ctx.body_start(block), |b| {
                phis.iter().for_each(|&(phi, part)| self.describe_store(b, parts, part, phi))
            });
        }
    }
}
