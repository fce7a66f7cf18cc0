//! Constants and specialization constants.

use super::{At, composite, tensor};
use crate::facts::{Unlisted, has};
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{Capability as C, Op};

fn storable_only(i: &At<'_>) -> Check {
    ensure!(!i.result.holds(has::SMALL), SmallType, "{} is enabled for storage only, so it has no constants", i.result);
    Ok(())
}

#[inline]
pub fn number(i: &At<'_>) -> Check {
    let (ty, spare) = (i.result, i.result.width.wrapping_neg() % 32);
    if spare != 0 {
        let high = i.args.last().copied().unwrap_or(0);
        let extended = if ty.is_signed() { ((high << spare) as i32 >> spare) as u32 } else { high << spare >> spare };
        ensure!(high == extended, Constant, "the literal {high:#x} has stray bits beyond the {} of {ty}", ty.width);
    }
    storable_only(i)
}

pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => i.gives(BOOL)?,
        Op::ConstantComposite | Op::SpecConstantComposite => {
            constituents(i)?;
            match i.result.op {
                Op::TypeTensorARM => tensor::constant(i)?,
                _ if i.result.is_vector() => composite::parts(i)?,
                _ => composite::construct(i)?,
            }
        }
        Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
            constituents(i)?;
            if i.result.op == Op::TypeTensorARM { tensor::constant(i)? } else { composite::replicate(i)? }
        }
        Op::ConstantFunctionPointerINTEL => {
            i.takes_op(0, Op::Function)?;
            let ty = i.arg_of(i.arg(0), 1);
            if !i.result.is_pointer() || i.result.element != ty && i.result.element != 0 {
                i.wrong_result(format_args!("a pointer to %{ty}"))?;
            }
        }
        Op::ConstantSampler => i.gives(SAMPLER)?,
        Op::ConstantNull => ensure!(!i.result.holds(has::NO_NULL), Constant, "{} has no null value", i.result),
        Op::SpecConstantOp => operation(i)?,
        Op::ConstantSizeOfEXT => {
            i.gives(I32.or_bits(64))?;
            ensure!(i.ty(i.arg(0)).is_descriptor(), Constant, "{} must be a descriptor type", i.operand(0));
        }
        Op::ConstantDataKHR | Op::SpecConstantDataKHR => {
            i.gives(INT.array(0))?;
            ensure!(!i.result.holds(has::LAYOUT), Constant, "the type of constant data cannot have an ArrayStride");
            let (found, words) =
                (i.args.len() as u64, (u64::from(i.result.count) * u64::from(i.result.width)).div_ceil(32));
            ensure!(found != 0, Constant, "there must be at least one word of data");
            ensure!(words == 0 || found == words, Constant, "{} takes {words} words of data, not {found}", i.result);
        }

        _ => {}
    }
    storable_only(i)
}

fn constituents(i: &At<'_>) -> Check {
    for &id in i.args {
        let op = i.op_of(id);

        let is_fixed = op.is_constant() || matches!(op, Op::Undef | Op::PoisonKHR);
        ensure!(is_fixed, Constant, "the constituent %{id} must be a constant, but is an {op}");
        let is_allowed = i.op.is_spec_constant() || !op.is_spec_constant();
        ensure!(is_allowed, Constant, "%{id} is a specialization constant, so the composite must be one too");
    }
    Ok(())
}

#[rustfmt::skip]
fn operation(i: &At<'_>) -> Check {
    let op = Op(i.arg(0) as u16);
    match op {
        Op::QuantizeToF16 => i.needs(C::Shader, format_args!("specializing {op}"))?,
        Op::UConvert if i.since(4) || i.uses_unlisted(Unlisted::AmdInt16) => {}
        Op::UConvert | Op::ConvertFToS | Op::ConvertSToF | Op::ConvertFToU | Op::ConvertUToF | Op::ConvertPtrToU
        | Op::ConvertUToPtr | Op::GenericCastToPtr | Op::PtrCastToGeneric | Op::Bitcast | Op::FNegate | Op::FAdd
        | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::AccessChain | Op::InBoundsAccessChain
        | Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
        | Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
            i.needs(C::Kernel, format_args!("specializing {op}"))?
        }
                _ => {}
    }
    if (Op::AccessChain..=Op::InBoundsPtrAccessChain).contains(&op) {
        return i.gives(POINTER);
    }
    super::operation(&At { op, args: &i.args[1..], ..*i })
}
