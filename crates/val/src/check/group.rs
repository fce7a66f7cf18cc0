//! Operations across a subgroup or a workgroup.

use super::{At, scope};
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{AddressingModel, Class, GroupOperation as G, Op, OperandKind, StorageClass as S};

const BALLOT: Want = UINT.vec(4);
const PLAIN: Want = INTS.or(FLOAT).or(BOOL);

#[rustfmt::skip]
pub fn check(i: &At<'_>) -> Check {
    let is_scoped = i.op.class() == Class::NonUniform || i.op == Op::GroupNonUniformRotateKHR;
    if is_scoped && i.kinds().first() == Some(&OperandKind::IdScope) {
        scope::execution(i, 0)?;
    }
    let lane = if i.since(5) { UINT } else { UINT.constant() };
    match i.op {
        Op::GroupNonUniformElect | Op::GroupNonUniformAll | Op::GroupNonUniformAny | Op::GroupAll | Op::GroupAny => i.row(BOOL, &[ANY, BOOL]),
        Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR => i.row(BOOL, &[BOOL]),
        Op::GroupNonUniformAllEqual => i.row(BOOL, &[ANY, PLAIN]),
        Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast => i.row(PLAIN, &[ANY, SAME, lane]),
        Op::GroupNonUniformQuadSwap => i.row(PLAIN, &[ANY, SAME, UINT.constant()]),
        Op::GroupNonUniformBroadcastFirst | Op::GroupNonUniformShuffle | Op::GroupNonUniformShuffleXor
        | Op::GroupNonUniformShuffleUp | Op::GroupNonUniformShuffleDown => i.row(PLAIN, &[ANY, SAME, UINT]),
        Op::GroupNonUniformRotateKHR => {
            i.row(PLAIN, &[ANY, SAME, UINT, UINT.constant()])?;
            ensure!(i.constant(i.arg(3)).is_none_or(u64::is_power_of_two), Operand, "{} must be a power of two", i.operand(3));
            Ok(())
        }
        Op::GroupNonUniformBallot => i.row(BALLOT, &[ANY, BOOL]),
        Op::GroupNonUniformInverseBallot | Op::GroupNonUniformBallotBitExtract => i.row(BOOL, &[ANY, BALLOT, UINT]),
        Op::GroupNonUniformBallotFindLSB | Op::GroupNonUniformBallotFindMSB => i.row(UINT, &[ANY, BALLOT]),
        Op::GroupNonUniformBallotBitCount => {
            i.row(UINT, &[ANY, ANY, BALLOT])?;
            let operation = G(i.arg(1));
            ensure!(!i.vulkan || operation <= G::ExclusiveScan, Operand["OpGroupNonUniformBallotBitCount-04685"], "bits cannot be counted by {operation}");
            Ok(())
        }
        Op::GroupNonUniformIAdd | Op::GroupNonUniformIMul | Op::GroupNonUniformSMin | Op::GroupNonUniformSMax
        | Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformBitwiseXor => reduction(i, INTS),
        Op::GroupNonUniformUMin | Op::GroupNonUniformUMax => reduction(i, UINTS),
        Op::GroupNonUniformFAdd | Op::GroupNonUniformFMul | Op::GroupNonUniformFMin | Op::GroupNonUniformFMax => reduction(i, FLOATS),
        Op::GroupNonUniformLogicalAnd | Op::GroupNonUniformLogicalOr | Op::GroupNonUniformLogicalXor => reduction(i, BOOLS),
        Op::GroupBroadcast => i.row(VALUES, &[ANY, SAME]),
        Op::GroupFAdd | Op::GroupFMin | Op::GroupFMax => i.row(FLOATS, &[ANY, ANY, SAME]),
        Op::GroupIAdd | Op::GroupUMin | Op::GroupSMin | Op::GroupUMax | Op::GroupSMax => i.row(INTS, &[ANY, ANY, SAME]),
        Op::GroupAsyncCopy => async_copy(i),
        Op::GroupWaitEvents => i.from(1, &[I32, if i.t(2).op == Op::TypeUntypedPointerKHR { ANY } else { EVENT.pointer() }]),
        _ => Ok(()),
    }
}

fn reduction(i: &At<'_>, result: Want) -> Check {
    i.row(result, &[ANY, ANY, SAME])?;
    let operation = G(i.arg(1));
    ensure!(operation <= G::ExclusiveScan || i.args.len() > 3, Operand, "{operation} needs a cluster size or a ballot");
    i.takes(3, if operation > G::ClusteredReduce { INT.vec(4) } else { UINT.constant() })
}

/// An integer as wide as a pointer.
pub fn size_type(i: &At<'_>) -> Want {
    INT.bits(if i.addressing == AddressingModel::Physical64 { 64 } else { 32 })
}

fn async_copy(i: &At<'_>) -> Check {
    i.row(EVENT, &[ANY, NUMBERS.pointer(), POINTER, size_type(i), size_type(i), EVENT])?;
    let (to, from) = (i.t(1), i.t(2));
    ensure!(to.element == from.element, OperandType, "{to} and {from} must point to the same type");
    let crosses =
        matches!((to.class, from.class), (S::Workgroup, S::CrossWorkgroup) | (S::CrossWorkgroup, S::Workgroup));
    ensure!(
        crosses,
        OperandType,
        "the copy must be between Workgroup and CrossWorkgroup, not {} and {}",
        to.class,
        from.class
    );
    Ok(())
}
