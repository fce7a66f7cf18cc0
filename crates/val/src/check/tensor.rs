//! Tensors, and the tensor layouts and views of cooperative matrices.

use super::{At, scope, types};
use crate::facts::Type;
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{Op, TensorClampMode, TensorOperands as T};

const SCALAR: Want = NUMBER.or(BOOL);

pub fn declaration(i: &At<'_>) -> Check {
    if i.op == Op::TypeTensorARM {
        types::part(i, 0, SCALAR)?;
        i.from(1, &[INT.constant(), INT.array(0).constant()])?;
        ensure!(i.constant(i.arg(1)) != Some(0), Tensor, "the rank must be above 0");
        ensure!(
            i.args.len() < 3 || has_rank(i, i.ty(i.id()), i.t(2)),
            Tensor,
            "the shape must have an element for each dimension"
        );
        ensure!(
            shape(i, i.ty(i.id())).all(|size| size != Some(0)),
            Tensor,
            "each dimension of the shape must be above 0"
        );
        return Ok(());
    }
    i.takes(0, I32.constant())?;
    let dimensions = i.constant(i.arg(0));
    ensure!(dimensions.is_none_or(|count| (1..=5).contains(&count)), Tensor, "there must be 1 to 5 dimensions");
    if i.op == Op::TypeTensorLayoutNV {
        i.takes(1, I32.constant())?;
        let is_mode = i.constant(i.arg(1)).is_none_or(|mode| TensorClampMode(mode as u32).entry().is_some());
        ensure!(is_mode, Tensor, "the value of {} is not a clamp mode", i.operand(1));
        return Ok(());
    }
    i.takes(1, BOOL.constant())?;
    i.rest(2, I32.constant())?;
    let order: Option<Vec<u64>> = i.args[2..].iter().map(|&id| i.constant(id)).collect();
    if let (Some(count), Some(mut order)) = (dimensions, order) {
        order.sort_unstable();
        ensure!(order.into_iter().eq(0..count), Tensor, "the order must be a permutation of the {count} dimensions");
    }
    Ok(())
}

fn has_rank(i: &At<'_>, tensor: &Type<'_>, array: &Type<'_>) -> bool {
    i.constant(tensor.arg(1)).is_none_or(|rank| array.counts(rank as u32))
}

fn shape<'a>(i: &'a At<'a>, tensor: &Type<'_>) -> impl Iterator<Item = Option<u64>> + use<'a> {
    let sizes = if matches!(i.op_of(tensor.arg(2)), Op::ConstantComposite | Op::SpecConstantComposite) {
        i.args_of(tensor.arg(2))
    } else {
        &[]
    };
    sizes.iter().map(|&id| i.constant(id))
}

/// A composite constant of tensor type.
pub fn constant(i: &At<'_>) -> Check {
    let ty = i.result;
    ensure!(ty.args.len() == 3, Tensor, "a constant's tensor type must have a shape, but {ty} has none");
    let is_replicated = !matches!(i.op, Op::ConstantComposite | Op::SpecConstantComposite);
    if let Some(Some(count)) = shape(i, ty).next().filter(|_| !is_replicated) {
        ensure!(count == i.args.len() as u64, Tensor, "{ty} has {count} parts, but {} are given", i.args.len());
    }
    for n in 0..i.args.len() {
        let part = i.t(n);
        match i.constant(ty.arg(1)) {
            None => {}
            Some(1) => i.takes_type(n, i.element(ty))?,
            Some(_) if is_replicated && part.id == ty.element => {}
            Some(rank) => {
                let agree = |(own, whole): (Option<u64>, Option<u64>)| own.is_none() || whole.is_none() || own == whole;
                let is_slice = part.op == Op::TypeTensorARM
                    && part.element == ty.element
                    && i.constant(part.arg(1)).is_none_or(|own| own.wrapping_add(1) == rank)
                    && shape(i, part).zip(shape(i, ty).skip(1)).all(agree);
                ensure!(
                    is_slice,
                    Tensor,
                    "%{} must be a tensor like {ty} without its first dimension, not {part}",
                    i.arg(n)
                );
            }
        }
    }
    Ok(())
}

pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::TensorReadARM => access(i, i.result, 2, T::MakeElementAvailableARM),
        Op::TensorWriteARM => access(i, i.t(2), 3, T::MakeElementVisibleARM | T::OutOfBoundsValueARM),
        Op::TensorQuerySizeARM => {
            i.row(INT, &[ANY, INT.constant()])?;
            if let (Some(rank), Some(dimension)) = (i.constant(ranked(i)?.arg(1)), i.constant(i.arg(1))) {
                ensure!(dimension < rank, Tensor, "dimension {dimension} is out of range for rank {rank}");
            }
            Ok(())
        }
        Op::CreateTensorLayoutNV => setter(i, Op::TypeTensorLayoutNV, 0, 0),
        Op::CreateTensorViewNV => setter(i, Op::TypeTensorViewNV, 0, 0),
        Op::TensorLayoutSetDimensionNV | Op::TensorLayoutSetStrideNV | Op::TensorLayoutSetBlockSizeNV => {
            setter(i, Op::TypeTensorLayoutNV, 1, 1)
        }
        Op::TensorLayoutSliceNV => setter(i, Op::TypeTensorLayoutNV, 1, 2),
        Op::TensorLayoutSetClampValueNV => setter(i, Op::TypeTensorLayoutNV, 2, 0),
        Op::TensorViewSetDimensionNV | Op::TensorViewSetStrideNV => setter(i, Op::TypeTensorViewNV, 1, 1),
        Op::TensorViewSetClipNV => setter(i, Op::TypeTensorViewNV, 5, 0),
        _ => Ok(()),
    }
}

/// An instruction with `fixed` operands, and more for each dimension.
fn setter(i: &At<'_>, ty: Op, fixed: u64, per_dimension: u64) -> Check {
    i.gives_op(ty)?;
    i.takes(0, SAME)?;
    if let Some(count) = i.constant(i.result.arg(0)).map(|dimensions| fixed + per_dimension * (dimensions & 0xFF)) {
        ensure!(count == i.args.len() as u64, Tensor, "there must be {count} operands, not {}", i.args.len());
    }
    i.rest(1, I32)
}

fn ranked<'a>(i: &At<'a>) -> Check<&'a Type<'a>> {
    if i.t(0).op != Op::TypeTensorARM || i.t(0).args.len() < 2 {
        i.wrong_operand(0, "a tensor with a rank")?;
    }
    Ok(i.t(0))
}

fn access(i: &At<'_>, data: &Type<'_>, mut n: usize, refused: T) -> Check {
    let (tensor, mask) = (ranked(i)?, T(i.arg(n)));
    let element = if data.op == Op::TypeArray { data.element } else { data.id };
    ensure!(element == tensor.element, Tensor, "the data must be %{} or an array of it, not {data}", tensor.element);
    i.takes(1, INT.array(0))?;
    ensure!(has_rank(i, tensor, i.t(1)), Tensor, "{} must have an element for each dimension", i.operand(1));
    ensure!(!mask.intersects(refused), Tensor, "{} does not apply to {}", T(mask.0 & refused.0), i.op);
    if mask.contains(T::OutOfBoundsValueARM) {
        n += 1;
        i.takes_type(n, i.element(tensor))?;
    }
    if mask.intersects(T::MakeElementAvailableARM | T::MakeElementVisibleARM) {
        ensure!(
            mask.contains(T::NonPrivateElementARM),
            Tensor,
            "making an element available or visible needs NonPrivateElementARM"
        );
        scope::any(i, n + 1)?;
    }
    Ok(())
}
