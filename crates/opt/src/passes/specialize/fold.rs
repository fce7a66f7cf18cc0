//! Turns specialization constants whose operands are all known into plain constants.

use crate::analysis::facts::Facts;
use crate::analysis::values::{fold_values, value_of};
use crate::editor::Session;
use crate::error::Outcome;
use spirel_eval::Operation;
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Operand, Raw, Section};

pub(crate) fn fold_spec_constants(s: &mut Session) -> Outcome {
    let (ctx, mut replaced) = (&mut *s.ctx, false);
    for inst in ctx.section(Section::Globals).to_vec() {
        if !ctx.op(inst).is_spec_constant()
            || !ctx.args(inst).all(|arg| ctx.is_constant(arg) || ctx.op(arg) == Op::Undef)
        {
            continue;
        }
        match ctx.op(inst) {
            Op::SpecConstantComposite => ctx.set_op(inst, Op::ConstantComposite),
            Op::SpecConstantCompositeReplicateEXT => ctx.set_op(inst, Op::ConstantCompositeReplicateEXT),
            Op::SpecConstantOp => match fold(ctx, &s.facts, inst).filter(|&folded| ctx.is_constant(folded)) {
                Some(folded) if ctx.is_decorated(inst) => {
                    ctx.rewrite_mixed(inst, ctx.op(folded), ctx.operands(folded).collect::<Vec<_>>());
                    replaced = true;
                }
                Some(folded) => {
                    ctx.replace(inst, folded);
                    replaced = true;
                }
                None => {}
            },
            _ => {}
        }
    }
    if replaced {
        ctx.inherit_names();
        ctx.sort_globals();
        ctx.unify_globals(|ctx, id| ctx.op(id).is_type() && !ctx.is_array_type(id) && !ctx.is_pointer_type(id));
    }
    let is_empty = |length: Id| {
        let is_signed = ctx.literal(ctx.ty(length), 1) != 0;
        let sign_bit = ctx.literal(ctx.ty(length), 0).clamp(1, 64) - 1;
        ctx.int_value(length).is_some_and(|value| value == 0 || (is_signed && value >> sign_bit != 0))
    };
    match ctx.find(Section::Globals, Op::TypeArray).find(|&array| is_empty(ctx.arg(array, 1))) {
        Some(array) => Err(format!("these values leave the array type {} without elements", ctx.describe(array))),
        None => Ok(()),
    }
}

fn fold(ctx: &mut Context, facts: &Facts, inst: Id) -> Option<Id> {
    let args: Vec<Id> = ctx.args(inst).collect();
    let literals = ctx.words(inst).get(1 + args.len()..)?.to_vec();
    match (Op(ctx.literal(inst, 0) as u16), &args[..]) {
        (Op::CompositeExtract, &[whole]) => literals.iter().try_fold(whole, |whole, &index| part(ctx, whole, index)),
        (Op::CompositeInsert, &[value, whole]) => {
            let mut levels = vec![whole];
            for &index in &literals {
                levels.push(part(ctx, *levels.last()?, index)?);
            }
            literals.iter().zip(levels).rev().try_fold(value, |value, (&index, level)| {
                let mut parts = parts(ctx, level)?;
                *parts.get_mut(index as usize)? = value;
                Some(ctx.constant_composite(ctx.ty(level), &parts))
            })
        }
        (Op::VectorShuffle, &[first, second]) => {
            let lanes = [parts(ctx, first)?, parts(ctx, second)?].concat();
            let chosen = literals.iter().map(|&lane| lanes.get(lane as usize).copied().map(Operand::Id));
            Some(ctx.intern(Op::ConstantComposite, ctx.ty(inst), chosen.collect::<Option<Vec<_>>>()?))
        }
        (Op::Select, &[condition, yes, no]) if ctx.bool_value(condition).is_some() => {
            Some(if ctx.bool_value(condition)? { yes } else { no })
        }
        (op, _) => {
            let values: Vec<_> = args.iter().map(|&arg| value_of(ctx, arg)).collect::<Option<_>>()?;
            fold_values(ctx, facts, inst, Operation::Core(op), &values)
        }
    }
}

fn part(ctx: &mut Context, whole: Id, index: u32) -> Option<Id> {
    let ty = ctx.element_type(ctx.ty(whole), index).some()?;
    match ctx.op(whole) {
        Op::ConstantComposite => ctx.arg(whole, index as usize).some(),
        Op::ConstantCompositeReplicateEXT => Some(ctx.arg(whole, 0)),
        Op::ConstantNull => Some(ctx.null(ty)),
        Op::Undef => Some(ctx.undef(ty)),
        _ => None,
    }
}

fn parts(ctx: &mut Context, whole: Id) -> Option<Vec<Id>> {
    let count = ctx.element_count(ctx.ty(whole)).filter(|&count| count < 0xFFF0)?;
    (0..count).map(|index| part(ctx, whole, index)).collect()
}
