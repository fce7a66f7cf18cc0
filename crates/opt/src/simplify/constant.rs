//! Operations whose operands are all constants.

use super::Simplifier;
use crate::float::Liberties;
use crate::session::Facts;
use crate::values::{constant_of, operation_of, shape_of, value_of};
use smallvec::SmallVec;
use spirel_eval::{Operation, Value, evaluate, evaluate_member, is_exact};
use spirel_grammar::Op;
use spirel_ir::{Context, Id};

/// The constant that an operation gives, if the module's rules for floats let it be computed here.
pub(crate) fn fold_values(
    ctx: &mut Context,
    facts: &Facts,
    inst: Id,
    operation: Operation,
    args: &[Value],
) -> Option<Id> {
    let ty = ctx.ty(inst);
    let is_float = |ty: Id| ctx.op(ctx.scalar_type(ty)) == Op::TypeFloat;
    let moves_bits = matches!(operation, Operation::Core(Op::Bitcast | Op::Select | Op::Transpose));
    if !moves_bits && (is_float(ty) || args.iter().any(|arg| arg.shape.scalar.is_float())) {
        let needed = if is_exact(operation) { Liberties::IEEE } else { Liberties::APPROXIMATE };
        facts.floats.of(ctx, inst).allow(needed).then_some(())?;
    }
    if ctx.op(ty) != Op::TypeStruct {
        let value = evaluate(operation, shape_of(ctx, ty)?, args)?;
        return constant_of(ctx, facts, ty, &value.lanes);
    }
    let members = (0..ctx.arg_count(ty)).map(|member| {
        let member_type = ctx.arg(ty, member);
        let value = evaluate_member(operation, member, shape_of(ctx, member_type)?, args)?;
        constant_of(ctx, facts, member_type, &value.lanes)
    });
    let members: SmallVec<[Id; 2]> = members.collect::<Option<_>>()?;
    (members.len() == 2).then(|| ctx.constant_composite(ty, &members))
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn fold_constants(&mut self, inst: Id) -> Option<Id> {
        let ctx = &*self.ctx;
        let (operation, args) = operation_of(ctx, inst)?;
        args.clone().all(|arg| ctx.is_constant(arg)).then_some(())?;
        let values: SmallVec<[Value; 3]> = args.map(|arg| value_of(ctx, arg)).collect::<Option<_>>()?;
        fold_values(self.ctx, &self.facts, inst, operation, &values)
    }
}
