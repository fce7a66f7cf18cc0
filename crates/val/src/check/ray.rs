//! Ray tracing, ray queries and hit objects.

use super::At;
use crate::fault::Check;
use crate::stages::*;
use crate::want::*;
use spirel_grammar::{Capability, Op, RayFlags, StorageClass as S};

const QUERY: Want = RAY_QUERY.pointer();
const OBJECT: Want = HIT_OBJECT.pointer();
const TRANSFORM: Want = VEC3.columns(4);
/// Origin, least distance, direction and greatest distance.
const SEGMENT: [Want; 4] = [VEC3, F32, VEC3, F32];
/// Structure, flags, mask, record offset, record stride and miss index.
const LAUNCH: [Want; 6] = [ACCELERATION, I32, I32, I32, I32, I32];
const PAYLOAD: [S; 2] = [S::RayPayloadKHR, S::IncomingRayPayloadKHR];
const ATTRIBUTES: [S; 2] = [S::HitObjectAttributeNV, S::HitObjectAttributeEXT];

#[rustfmt::skip]
pub fn check(i: &At<'_>) -> Check {
    let query = |result| i.row(result, &[QUERY, I32.constant()]);
    let object = |result| hit_object(i, result);
    if matches!(i.op, Op::TraceRayKHR | Op::TraceRayMotionNV | Op::ReportIntersectionKHR | Op::ExecuteCallableKHR) {
        repacks(i)?;
    }
    if i.op.0 < 4096 { return Ok(()); }
for n in (0..i.args.len().min(2)).filter(|&n| i.pointee(i.t(n)).is(RAY_QUERY.or(HIT_OBJECT))) {
        // spirv-val asks this only of the instructions of ray queries.
        i.warn_if(!i.name().starts_with("OpRayQuery"), || {
            let source = i.op_of(i.arg(n));
            let is_object = matches!(source, Op::Variable | Op::FunctionParameter | Op::AccessChain | Op::InBoundsAccessChain);
            ensure!(is_object, Operand, "{} must be a variable, a parameter or an access chain, not an {source}", i.operand(n));
            Ok(())
        })?;
    }
    match i.op {
        Op::TraceRayKHR => trace(i, 0, 0).and_then(|()| i.only_in(TRACING)),
        Op::TraceRayMotionNV => trace(i, 0, 1).and_then(|()| i.only_in(TRACING)),
        Op::ReportIntersectionKHR => i.row(BOOL, &[F32, U32]).and_then(|()| i.only_in(INTERSECTION)),
        Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => i.only_in(ANY_HIT),
        Op::ExecuteCallableKHR => {
            i.takes(0, U32)?;
            variable(i, 1, [S::CallableDataKHR, S::IncomingCallableDataKHR])?;
            i.only_in(TRACING | CALLABLE)
        }
        Op::ConvertUToAccelerationStructureKHR => i.row(ACCELERATION, &[if i.t(0).is_vector() { U32.vec(2) } else { UINT.bits(64) }]),

        Op::RayQueryInitializeKHR => {
            i.from(0, &[QUERY, ACCELERATION, I32, I32])?;
            i.from(4, &SEGMENT)?;
            flags(i, 2)
        }
        Op::RayQueryTerminateKHR | Op::RayQueryConfirmIntersectionKHR | Op::RayQueryGenerateIntersectionKHR => i.from(0, &[QUERY, F32]),
        Op::RayQueryProceedKHR | Op::RayQueryGetIntersectionFrontFaceKHR | Op::RayQueryGetIntersectionCandidateAABBOpaqueKHR
        | Op::RayQueryIsSphereHitNV | Op::RayQueryIsLSSHitNV => query(BOOL),
        Op::RayQueryGetIntersectionTKHR | Op::RayQueryGetRayTMinKHR | Op::RayQueryGetIntersectionSphereRadiusNV
        | Op::RayQueryGetIntersectionLSSHitValueNV => query(F32),
        Op::RayQueryGetIntersectionTypeKHR | Op::RayQueryGetIntersectionInstanceCustomIndexKHR | Op::RayQueryGetRayFlagsKHR
        | Op::RayQueryGetIntersectionInstanceIdKHR | Op::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR
        | Op::RayQueryGetIntersectionGeometryIndexKHR | Op::RayQueryGetIntersectionPrimitiveIndexKHR
        | Op::RayQueryGetIntersectionClusterIdNV => query(I32),
        Op::RayQueryGetIntersectionObjectRayDirectionKHR | Op::RayQueryGetIntersectionObjectRayOriginKHR
        | Op::RayQueryGetWorldRayDirectionKHR | Op::RayQueryGetWorldRayOriginKHR
        | Op::RayQueryGetIntersectionSpherePositionNV => query(VEC3),
        Op::RayQueryGetIntersectionBarycentricsKHR => query(F32.vec(2)),
        Op::RayQueryGetIntersectionObjectToWorldKHR | Op::RayQueryGetIntersectionWorldToObjectKHR => query(TRANSFORM),
        Op::RayQueryGetIntersectionTriangleVertexPositionsKHR => query(VEC3.array(3)),
        Op::RayQueryGetIntersectionLSSPositionsNV => query(VEC3.array(2)),
        Op::RayQueryGetIntersectionLSSRadiiNV => query(F32.array(2)),

        Op::HitObjectIsEmptyNV | Op::HitObjectIsHitNV | Op::HitObjectIsMissNV | Op::HitObjectIsEmptyEXT | Op::HitObjectIsHitEXT
        | Op::HitObjectIsMissEXT | Op::HitObjectIsSphereHitNV | Op::HitObjectIsLSSHitNV => object(BOOL),
        Op::HitObjectGetHitKindNV | Op::HitObjectGetPrimitiveIndexNV | Op::HitObjectGetGeometryIndexNV | Op::HitObjectGetInstanceIdNV
        | Op::HitObjectGetInstanceCustomIndexNV | Op::HitObjectGetShaderBindingTableRecordIndexNV | Op::HitObjectGetClusterIdNV
        | Op::HitObjectGetHitKindEXT | Op::HitObjectGetPrimitiveIndexEXT | Op::HitObjectGetGeometryIndexEXT
        | Op::HitObjectGetInstanceIdEXT | Op::HitObjectGetInstanceCustomIndexEXT | Op::HitObjectGetRayFlagsEXT
        | Op::HitObjectGetShaderBindingTableRecordIndexEXT => object(I32),
        Op::HitObjectGetCurrentTimeNV | Op::HitObjectGetRayTMaxNV | Op::HitObjectGetRayTMinNV | Op::HitObjectGetSphereRadiusNV
        | Op::HitObjectGetCurrentTimeEXT | Op::HitObjectGetRayTMaxEXT | Op::HitObjectGetRayTMinEXT => object(F32),
        Op::HitObjectGetObjectRayDirectionNV | Op::HitObjectGetObjectRayOriginNV | Op::HitObjectGetWorldRayDirectionNV
        | Op::HitObjectGetWorldRayOriginNV | Op::HitObjectGetSpherePositionNV | Op::HitObjectGetObjectRayDirectionEXT
        | Op::HitObjectGetObjectRayOriginEXT | Op::HitObjectGetWorldRayDirectionEXT | Op::HitObjectGetWorldRayOriginEXT => object(VEC3),
        Op::HitObjectGetWorldToObjectNV | Op::HitObjectGetObjectToWorldNV | Op::HitObjectGetWorldToObjectEXT
        | Op::HitObjectGetObjectToWorldEXT => object(TRANSFORM),
        Op::HitObjectGetShaderRecordBufferHandleNV | Op::HitObjectGetShaderRecordBufferHandleEXT => object(I32.vec(2)),
        Op::HitObjectGetIntersectionTriangleVertexPositionsEXT => object(VEC3.array(3)),
        Op::HitObjectGetLSSPositionsNV => object(VEC3.array(2)),
        Op::HitObjectGetLSSRadiiNV => object(F32.array(2)),
        Op::HitObjectRecordEmptyNV | Op::HitObjectRecordEmptyEXT => object(ANY),
        Op::HitObjectSetShaderBindingTableRecordIndexEXT => object(ANY).and_then(|()| i.takes(1, I32)),
        Op::HitObjectGetAttributesNV | Op::HitObjectGetAttributesEXT => object(ANY).and_then(|()| variable(i, 1, ATTRIBUTES)),
        Op::HitObjectExecuteShaderNV | Op::HitObjectExecuteShaderEXT => object(ANY).and_then(|()| variable(i, 1, PAYLOAD)),
        Op::HitObjectTraceRayNV | Op::HitObjectTraceRayEXT => object(ANY).and_then(|()| trace(i, 1, 0)),
        Op::HitObjectTraceRayMotionNV | Op::HitObjectTraceRayMotionEXT => object(ANY).and_then(|()| trace(i, 1, 1)),
        Op::HitObjectRecordMissNV | Op::HitObjectRecordMissMotionNV => object(ANY).and_then(|()| i.from(1, &[U32, VEC3, F32, VEC3, F32, F32])),
        Op::HitObjectRecordMissEXT | Op::HitObjectRecordMissMotionEXT => object(ANY).and_then(|()| i.from(1, &[I32, U32, VEC3, F32, VEC3, F32, F32])),
        Op::HitObjectRecordHitNV | Op::HitObjectRecordHitMotionNV => object(ANY).and_then(|()| record_hit(i, 8)),
        Op::HitObjectRecordHitWithIndexNV | Op::HitObjectRecordHitWithIndexMotionNV => object(ANY).and_then(|()| record_hit(i, 7)),
        Op::HitObjectRecordFromQueryEXT => {
            object(ANY)?;
            i.from(1, &[QUERY, I32, ANY, U32])?;
            variable(i, 3, ATTRIBUTES)
        }
        Op::ReorderThreadWithHintNV | Op::ReorderThreadWithHintEXT => reorder(i, 0),
        Op::ReorderThreadWithHitObjectNV | Op::ReorderThreadWithHitObjectEXT => object(ANY).and_then(|()| reorder(i, 1)),
        Op::HitObjectReorderExecuteShaderEXT => object(ANY).and_then(|()| variable(i, 1, PAYLOAD)).and_then(|()| reorder(i, 2)),
        Op::HitObjectTraceReorderExecuteEXT => object(ANY).and_then(|()| trace(i, 1, 0)).and_then(|()| reorder(i, 12)),
        Op::HitObjectTraceMotionReorderExecuteEXT => object(ANY).and_then(|()| trace(i, 1, 1)).and_then(|()| reorder(i, 13)),
        _ => Ok(()),
    }
}

fn hit_object(i: &At<'_>, result: Want) -> Check {
    i.row(result, &[OBJECT])?;
    let (found, is_nv) = (i.pointee(i.t(0)).op, i.name().ends_with("NV"));

    let own = if is_nv { Op::TypeHitObjectNV } else { Op::TypeHitObjectEXT };
    ensure!(found == own, OperandType, "{} must point to an {own}, not to an {found}", i.operand(0));
    i.only_in(TRACING)
}

fn variable(i: &At<'_>, n: usize, classes: [S; 2]) -> Check {
    let is_right = i.is_variable(i.arg(n)) && classes.contains(&i.t(n).class);
    ensure!(is_right, Operand, "{} must be a {} variable", i.operand(n), either(classes));
    Ok(())
}

/// `times` is 1 where a time comes before the payload.
fn trace(i: &At<'_>, first: usize, times: usize) -> Check {
    i.from(first, &LAUNCH)?;
    if first == 1 {
        i.from(3, &[U32; 4])?;
    }
    i.from(first + 6, &SEGMENT)?;
    i.from(first + 10, &[F32][..times])?;
    variable(i, first + 10 + times, PAYLOAD)?;
    flags(i, first + 1)
}

fn flags(i: &At<'_>, n: usize) -> Check {
    const FLAG: RayFlags = RayFlags::ForceOpacityMicromap2StateKHR;
    let is_forced = i.constant(i.arg(n)).is_some_and(|flags| RayFlags(flags as u32).contains(FLAG));
    if is_forced { i.needs(Capability::RayTracingOpacityMicromapKHR, FLAG) } else { Ok(()) }
}

fn record_hit(i: &At<'_>, segment: usize) -> Check {
    i.from(1, &[ACCELERATION, I32, I32, I32, U32, U32, U32][..segment - 1])?;
    i.from(segment, &[VEC3, F32, VEC3, F32, F32][..i.args.len() - 1 - segment])?;
    variable(i, i.args.len() - 1, ATTRIBUTES)
}

fn reorder(i: &At<'_>, hint: usize) -> Check {
    ensure!(i.args.len() != hint + 1, Operand, "a hint needs a count of bits");
    i.from(hint, &[I32, I32])?;
    repacks(i)?;
    i.only_in(RAY_GEN)
}

fn repacks(i: &At<'_>) -> Check {
    let is_allowed = i.stages() & MAXIMAL_RECONVERGENCE == 0;
    ensure!(is_allowed, Mode["MaximallyReconvergesKHR-09565"], "{} cannot be used with MaximallyReconvergesKHR", i.op);
    Ok(())
}
