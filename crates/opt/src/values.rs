//! Constants of the IR as values of the evaluator, and back.

use crate::session::Facts;
use smallvec::SmallVec;
use spirel_eval::{Operation, Scalar, Shape, Value};
use spirel_grammar::{ExtSet, GlslOp, Op, OpenClOp};
use spirel_ir::{Context, Id};

/// The evaluator's name for a type, if it can compute with it.
#[inline]
pub(crate) fn shape_of(ctx: &Context, ty: Id) -> Option<Shape> {
    let (column, columns) = if ctx.op(ty) == Op::TypeMatrix { (ctx.arg(ty, 0), ctx.literal(ty, 1)) } else { (ty, 1) };
    let element = ctx.scalar_type(column);
    let scalar = match (ctx.op(element), ctx.words(element)) {
        (Op::TypeBool, _) => Scalar::Bool,
        (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => Scalar::Int(width as u8),
        (Op::TypeFloat, &[width @ (16 | 32 | 64)]) => Scalar::Float(width as u8),
        _ => return None,
    };
    let rows = ctx.lane_count(column);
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
        return facts.is_full_scalar(ctx, ty).then(|| ctx.constant(ty, lanes[0]));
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

/// Whether swapping the two operands changes nothing.
#[inline]
#[rustfmt::skip]
pub(crate) const fn is_commutative(op: Op) -> bool {
    matches!(
        op,
        Op::IAdd | Op::IMul | Op::FAdd | Op::FMul | Op::Dot | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor
        | Op::LogicalAnd | Op::LogicalOr | Op::LogicalEqual | Op::LogicalNotEqual | Op::IEqual | Op::INotEqual
        | Op::FOrdEqual | Op::FUnordEqual | Op::FOrdNotEqual | Op::FUnordNotEqual
    )
}

/// Whether each lane of the result depends only on that lane of the vector operands.
#[inline]
pub(crate) fn is_lanewise(ctx: &Context, inst: Id) -> bool {
    match ctx.op(inst) {
        // Conversions; arithmetic; tests, logic, comparisons and bit operations.
        Op(109..=116 | 126..=142 | 156..=205) => true,
        Op::Bitcast => ctx.lane_count(ctx.ty(inst)) == ctx.lane_count(ctx.ty(ctx.arg(inst, 0))),
        // From Round to InverseSqrt, from FMin to Fma, the bit searches, and from NMin to NClamp.
        Op::ExtInst => matches!(ctx.ext_inst(inst), Some((ExtSet::Glsl, 1..=32 | 37..=50 | 73..=75 | 79..=81))),
        _ => false,
    }
}

/// Whether an instruction is cheap and safe to run where the program would not have.
pub(crate) fn is_speculable(ctx: &Context, inst: Id) -> bool {
    let safe = match ctx.op(inst) {
        Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod => value_of(ctx, ctx.arg(inst, 1))
            .is_some_and(|by| by.lanes.iter().all(|&lane| by.shape.scalar.to_i64(lane) > 0)),
        Op::ConvertFToU | Op::ConvertFToS => false,
        Op::AccessChain | Op::InBoundsAccessChain => return ctx.args(inst).skip(1).all(|index| ctx.is_constant(index)),
        Op(79..=84 | 111..=116 | 124 | 126..=142 | 148 | 154..=205) => true,
        Op::ExtInst => match ctx.ext_inst(inst) {
            // From Round to Degrees, from FMin to Step, Fma, and from NMin to NClamp.
            Some((ExtSet::Glsl, number)) => matches!(number, 1..=12 | 37..=48 | 50 | 79..=81),
            _ => false,
        },
        _ => false,
    };
    safe && ctx.is_plain_type(ctx.ty(inst))
        && (!ctx.is_decorated(inst) || ctx.decorations(inst).all(|d| is_hint(d.kind)))
}

/// Whether a decoration means the same on any instruction, and can never make one undefined.
pub(crate) fn is_hint(kind: spirel_grammar::Decoration) -> bool {
    use spirel_grammar::Decoration as D;
    matches!(kind, D::RelaxedPrecision | D::NonUniform | D::NoContraction | D::FPFastMathMode)
}
