//! What cooperative matrices and vectors need. Profiles do not list the shapes that a device multiplies.

use super::{NOTHING, Need, Survey, any, limit};
use crate::check::At;
use crate::facts::Type;
use crate::want::FLOATS;
use spirel_grammar::{
    Capability as C, ComponentType as Component, CooperativeVectorMatrixLayout as Layout, Op, Scope, StorageClass as S,
};

fn spans_workgroup(s: &Survey<'_>, ty: &Type<'_>) -> bool {
    ty.op == Op::TypeCooperativeMatrixKHR && s.measures.value(ty.arg(1)) == Some(Scope::Workgroup.0.into())
}

/// The bytes of a workgroup's memory that the device keeps for matrices.
pub fn reserved_memory(s: &Survey<'_>) -> u64 {
    let reserved = s.profile.property("cooperativeMatrixWorkgroupScopeReservedSharedMemory", 0);
    reserved
        .filter(|_| s.has(C::CooperativeMatrixKHR) && s.types.iter().any(|ty| spans_workgroup(s, ty)))
        .unwrap_or(0.0) as u64
}

pub fn types(s: &Survey<'_>) {
    let is_flexible = s.profile.has(&Need::Feature("cooperativeMatrixFlexibleDimensions".into()));
    for (ty, at) in s.types.iter().map(|ty| (ty, s.index_of(ty.id))) {
        if spans_workgroup(s, ty) {
            need!(
                s,
                at,
                "cooperativeMatrixWorkgroupScope-10164",
                any("cooperativeMatrixWorkgroupScope"),
                "a matrix with Workgroup scope"
            );
        }
        match ty.op {
            Op::TypeCooperativeMatrixKHR if is_flexible => {
                let most = [2, 3].into_iter().filter_map(|n| s.measures.value(ty.arg(n))).max().unwrap_or(0);
                let any_of = limit("cooperativeMatrixFlexibleDimensionsMaxDimension", most);
                need!(
                    s,
                    at,
                    "cooperativeMatrixFlexibleDimensionsMaxDimension-10167",
                    any_of,
                    "a matrix with a side of {most}"
                )
            }
            Op::TypeVectorIdEXT if s.has(C::CooperativeVectorNV) => {
                let count = s.measures.count(ty);
                let any_of = limit("maxCooperativeVectorComponents", count);
                need!(
                    s,
                    at,
                    "maxCooperativeVectorComponents-10094",
                    any_of,
                    "a cooperative vector of {count} components"
                )
            }
            _ => {}
        }
    }
}

pub fn survey(s: &Survey<'_>, i: &At<'_>) {
    let stages = match i.result.op {
        Op::TypeCooperativeMatrixKHR => {
            Some(("cooperativeMatrixSupportedStages-08985", "cooperativeMatrixSupportedStages"))
        }
        Op::TypeCooperativeMatrixNV => Some(("OpTypeCooperativeMatrixNV-06322", "cooperativeMatrixSupportedStagesNV")),
        Op::TypeVectorIdEXT if !i.has(C::LongVectorEXT) => {
            Some(("cooperativeVectorSupportedStages-10091", "cooperativeVectorSupportedStages"))
        }
        _ => None,
    };
    if let Some((vuid, property)) = stages {
        s.in_stages(Some(i.inst.index()), vuid, property, i.stages(), i.result);
    }
    match i.op {
        Op::CooperativeVectorLoadNV | Op::CooperativeVectorStoreNV => {
            offset(s, i, 1, 16, ["OpCooperativeVectorLoadNV-10099", "OpCooperativeVectorLoadNV-11809"])
        }
        Op::CooperativeVectorMatrixMulNV => product(s, i, 7),
        Op::CooperativeVectorMatrixMulAddNV => {
            offset(s, i, 6, 16, ["OpCooperativeVectorMatrixMulAddNV-10098", "OpCooperativeVectorMatrixMulAddNV-11808"]);
            product(s, i, 10);
        }
        Op::CooperativeVectorReduceSumAccumulateNV => {
            offset(s, i, 1, 16, ["OpCooperativeVectorReduceSumAccumulateNV-10100", "OpCooperativeVectorLoadNV-11809"]);
            let width = if i.t(2).is(FLOATS) { i.t(2).width } else { 0 };
            accumulation(s, i, width, "OpCooperativeVectorReduceSumAccumulateNV-10092");
        }
        Op::CooperativeVectorOuterProductAccumulateNV => {
            offset(
                s,
                i,
                1,
                64,
                ["OpCooperativeVectorOuterProductAccumulateNV-10101", "OpCooperativeVectorLoadNV-11809"],
            );
            let [layout, component] = [4, 5].map(|n| s.measures.value(i.arg(n)).unwrap_or(0) as u32);
            let width = match Component(component) {
                _ if Layout(layout) != Layout::TrainingOptimalNV || !i.t(2).is(FLOATS.bits(16)) => 0,
                Component::Float16NV => 16,
                Component::Float32NV => 32,
                _ => 0,
            };
            accumulation(s, i, width, "OpCooperativeVectorOuterProductAccumulateNV-10093");
        }
        _ => {}
    }
}

fn aligned(s: &Survey<'_>, i: &At<'_>, n: usize, unit: u64, vuid: &str) {
    if i.constant(i.arg(n)).is_some_and(|bytes| bytes % unit != 0) {
        need!(s, i.inst.index(), vuid, NOTHING, "{}, which is not a multiple of {unit}", i.operand(n));
    }
}

/// `vuids` are those of the offset's alignment and of its width.
fn offset(s: &Survey<'_>, i: &At<'_>, n: usize, unit: u64, vuids: [&str; 2]) {
    aligned(s, i, n, unit, vuids[0]);
    if i.t(n).width == 64 {
        need!(s, i.inst.index(), vuids[1], any("shader64BitIndexing"), "a 64-bit offset");
    }
}

/// `n` is the place of the layout. Whether to transpose, and the stride, follow.
fn product(s: &Survey<'_>, i: &At<'_>, n: usize) {
    offset(s, i, 3, 64, ["OpCooperativeVectorMatrixMulNV-10097", "OpCooperativeVectorMatrixMulAddNV-11808"]);
    let [component, layout] = [4, n].map(|n| s.measures.value(i.arg(n)).unwrap_or(0) as u32);
    if matches!(Layout(layout), Layout::RowMajorNV | Layout::ColumnMajorNV) {
        aligned(s, i, n + 2, 16, "OpCooperativeVectorMatrixMulNV-10096");
        if matches!(Component(component), Component::FloatE4M3NV | Component::FloatE5M2NV) {
            need!(
                s,
                i.inst.index(),
                "OpCooperativeVectorMatrixMulNV-10090",
                NOTHING,
                "8-bit floats in the layout {}",
                Layout(layout)
            );
        }
    }
}

/// `width` is that of the floats that are summed, or 0 where the operands are of no kind that devices sum.
fn accumulation(s: &Survey<'_>, i: &At<'_>, width: u32, vuid: &str) {
    let feature = format!("cooperativeVectorTrainingFloat{width}Accumulation");
    let is_possible = matches!(width, 16 | 32) && i.t(0).class != S::Workgroup;
    need!(s, i.inst.index(), vuid, any(&feature).filter(|_| is_possible), "{} with these operands", i.op);
}
