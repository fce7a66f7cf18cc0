//! Constants of the IR as values of the evaluator, and the one way to compute with them.

use super::facts::Facts;
use super::float::Liberties;
use smallvec::SmallVec;
use spirel_eval::{Operation, Scalar, Shape, Value, evaluate, evaluate_member, is_exact};
use spirel_grammar::{ExtSet, GlslOp, Op, OpenClOp};
use spirel_ir::{Changes, Context, Id};

/// The evaluator's name for a type, if it can compute with it.
#[inline]
pub(crate) fn shape_of(ctx: &Context, ty: Id) -> Option<Shape> {
    let (column, columns) = if ctx.op(ty) == Op::TypeMatrix { (ctx.arg(ty, 0), ctx.literal(ty, 1)) } else { (ty, 1) };
    let element = ctx.scalar_type(column)?;
    let scalar = match (ctx.op(element), ctx.words(element)) {
        (Op::TypeBool, _) => Scalar::Bool,
        (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => Scalar::Int(width as u8),
        (Op::TypeFloat, &[width @ (16 | 32 | 64)]) => Scalar::Float(width as u8),
        _ => return None,
    };
    let rows = ctx.lane_count(column)?;
    (rows <= 16 && columns <= 4).then_some(Shape { scalar, rows: rows as u8, columns: columns as u8 })
}

/// The value of a scalar, vector or matrix constant.
pub(crate) fn value_of(ctx: &Context, constant: Id) -> Option<Value> {
    fn collect(ctx: &Context, constant: Id, lanes: &mut SmallVec<[u64; 4]>) -> Option<()> {
        let count = || shape_of(ctx, ctx.ty(constant)).map(Shape::lanes);
        match ctx.op(constant) {
            Op::ConstantComposite => ctx.args(constant).try_for_each(|part| collect(ctx, part, lanes))?,
            Op::ConstantCompositeReplicateEXT => {
                (0..ctx.element_count(ctx.ty(constant))?)
                    .try_for_each(|_| collect(ctx, ctx.arg(constant, 0), lanes))?;
            }
            Op::ConstantNull => lanes.extend(std::iter::repeat_n(0, count()?)),
            _ => lanes.push(ctx.scalar_bits(constant)?),
        }
        Some(())
    }
    let mut value = Value { shape: shape_of(ctx, ctx.ty(constant))?, lanes: SmallVec::new() };
    collect(ctx, constant, &mut value.lanes)?;
    (value.lanes.len() == value.shape.lanes()).then_some(value)
}

/// The bits that every lane of a constant has, if they agree.
#[inline]
pub(crate) fn splat_bits(ctx: &Context, constant: Id) -> Option<u64> {
    match ctx.op(constant) {
        Op::ConstantNull => Some(0),
        Op::ConstantComposite | Op::ConstantCompositeReplicateEXT if ctx.op(ctx.ty(constant)) == Op::TypeVector => {
            let first = ctx.scalar_bits(ctx.arg(constant, 0))?;
            ctx.args(constant).all(|part| ctx.scalar_bits(part) == Some(first)).then_some(first)
        }
        _ => ctx.scalar_bits(constant),
    }
}

/// The constant of a type with these lanes, unless the module may have no constants of that type.
pub(crate) fn constant_of(ctx: &mut Context, facts: &Facts, ty: Id, lanes: &[u64]) -> Option<Id> {
    if !matches!(ctx.op(ty), Op::TypeVector | Op::TypeMatrix) {
        return facts.is_full_type(ctx, ty).then(|| ctx.constant(ty, lanes[0]));
    }
    let (element, count) = (ctx.arg(ty, 0), ctx.literal(ty, 1) as usize);
    let parts = lanes.chunks(lanes.len() / count).map(|part| constant_of(ctx, facts, element, part));
    let parts: SmallVec<[Id; 4]> = parts.collect::<Option<_>>()?;
    Some(ctx.constant_composite(ty, &parts))
}

/// What the evaluator calls an instruction's operation, and its operands, unless one is a literal.
#[inline]
pub(crate) fn operation_of(ctx: &Context, inst: Id) -> Option<(Operation, impl Iterator<Item = Id> + Clone)> {
    let (operation, first) = match ctx.ext_inst(inst) {
        None => (Operation::Core(ctx.op(inst)), 0),
        Some((ExtSet::Glsl, number)) => (Operation::Glsl(GlslOp(number)), 2),
        Some((ExtSet::OpenCl, number)) => (Operation::OpenCl(OpenClOp(number)), 2),
        Some(_) => return None,
    };
    Some((operation, ctx.args_from(inst, first)?))
}

/// Whether an operation may be computed here, as `inst` would compute it.
fn may_compute(ctx: &Context, facts: &Facts, inst: Id, operation: Operation, args: &[Value]) -> bool {
    let moves_bits = matches!(operation, Operation::Core(Op::Bitcast | Op::Select | Op::Transpose));
    let on_floats =
        !moves_bits && (ctx.is_float_type(ctx.ty(inst)) || args.iter().any(|arg| arg.shape.scalar.is_float()));
    let needed = || if is_exact(operation) { Liberties::IEEE } else { Liberties::APPROXIMATE };
    ctx.allows(inst, Changes::FOLD) && (!on_floats || facts.floats.of(ctx, inst).allow(needed()))
}

/// What `inst` gives for these operands, if that is defined and the module lets it be computed here.
pub(crate) fn compute(ctx: &Context, facts: &Facts, inst: Id, operation: Operation, args: &[Value]) -> Option<Value> {
    may_compute(ctx, facts, inst, operation, args).then(|| evaluate(operation, shape_of(ctx, ctx.ty(inst))?, args))?
}

/// [`compute`] as a constant, also for operations that give a pair.
pub(crate) fn fold_values(
    ctx: &mut Context,
    facts: &Facts,
    inst: Id,
    operation: Operation,
    args: &[Value],
) -> Option<Id> {
    let ty = ctx.ty(inst);
    if ctx.op(ty) != Op::TypeStruct {
        let value = compute(ctx, facts, inst, operation, args)?;
        return constant_of(ctx, facts, ty, &value.lanes);
    }
    (ctx.arg_count(ty) == 2 && may_compute(ctx, facts, inst, operation, args)).then_some(())?;
    let members = (0..2).map(|member| {
        let member_type = ctx.arg(ty, member);
        let value = evaluate_member(operation, member, shape_of(ctx, member_type)?, args)?;
        constant_of(ctx, facts, member_type, &value.lanes)
    });
    let members: SmallVec<[Id; 2]> = members.collect::<Option<_>>()?;
    Some(ctx.constant_composite(ty, &members))
}

/// The values of an instruction's operands, where `value` knows each.
#[inline]
pub(crate) fn operand_values(
    ctx: &Context,
    inst: Id,
    value: impl FnMut(Id) -> Option<Value>,
) -> Option<(Operation, SmallVec<[Value; 3]>)> {
    let (operation, args) = operation_of(ctx, inst)?;
    Some((operation, args.map(value).collect::<Option<_>>()?))
}
