//! The rules of built-ins that depend on how they are used, and those of NVIDIA's viewports and views.

use super::indexing::is_fixed;
use crate::check::At;
use crate::facts::{Applied, EntryPoint, Facts};
use crate::fault::Check;
use crate::stages::*;
use crate::whole::built_in_table::{row, row_of_warnings};
use crate::whole::built_ins::{held, vuid};
use spirel_grammar::{
    BuiltIn as B, Capability as C, Decoration as D, ExecutionMode as M, FragmentShadingRate as Rate, MemoryAccess, Op,
};

pub fn check(facts: &Facts<'_>) {
    let mut watches_code = false;
    for &id in &facts.globals {
        for applied in facts.built_ins_of(id) {
            let built_in = B(applied.value());
            watches_code |=
                matches!(built_in, B::PrimitiveShadingRateKHR | B::PositionPerViewNV | B::ViewportMaskPerViewNV)
                    || changes(facts, id, built_in);
            facts.advise(facts.index_of(id), || declared(facts, id, applied));
        }
    }
    if watches_code {
        facts.code().for_each(|i| facts.advise(i.inst.index(), || used(&i)));
    }
    if facts.has_any(&[C::ShaderViewportMaskNV, C::TileShadingQCOM]) {
        facts.entry_points.iter().for_each(|entry| facts.advise(entry.at, || together(facts, entry)));
    }
}

/// Whether a built-in can change between two reads, as when a ray's invocation moves to another subgroup.
fn changes(facts: &Facts<'_>, variable: u32, built_in: B) -> bool {
    let stages = match built_in {
        B::SMIDNV | B::WarpIDNV | B::SubgroupSize | B::SubgroupLocalInvocationId => RAY & !ANY_HIT,
        _ if (B::SubgroupEqMask..=B::SubgroupLtMask).contains(&built_in) => RAY & !ANY_HIT,
        B::RayTmaxKHR => INTERSECTION,
        _ => 0,
    };
    facts.stages_using(variable) & stages != 0
}

fn declared(facts: &Facts<'_>, id: u32, applied: &Applied<'_>) -> Check {
    let (built_in, stages) = (B(applied.value()), facts.stages_using(id) & ALL);
    let has = |kind| facts.is_decorated(id, kind) || facts.decoration(applied.target, applied.member, kind).is_some();
    if changes(facts, id, built_in) && !facts.has(C::VulkanMemoryModel) {
        ensure!(
            has(D::Volatile),
            BuiltIn["VulkanMemoryModel-04678"],
            "{built_in} can change while a ray is traced, so it must be Volatile"
        );
    }
    let Some((row, levels, per_view)) = row_of_warnings(built_in) else {
        // These belong to provisional extensions, which have no rules yet.
        let is_provisional = matches!(built_in, B::RemainingRecursionLevelsAMDX | B::HitMicroTriangleVertexPositionsNV)
            || matches!(built_in, B::HitMicroTriangleVertexBarycentricsNV | B::HitKindFrontFacingMicroTriangleNV)
            || built_in == B::HitKindBackFacingMicroTriangleNV;
        ensure!(is_provisional || row(built_in).is_some(), BuiltIn["BuiltIn-04668"], "Vulkan does not have {built_in}");
        return Ok(());
    };
    // Compilers declare these in a block of built-ins whether or not its stage has them.
    if stages != 0 && (applied.member.is_none() || stages & row.stages.0 != 0) {
        held(facts, id, applied, &row)?;
    }
    ensure!(
        per_view == 0 || has(D::PerViewNV),
        BuiltIn[&vuid(built_in, per_view)],
        "{built_in} must also be decorated with PerViewNV"
    );
    let (ty, (want, number)) = (facts.decorated_type(applied), row.ty);
    let arrays = std::iter::successors(Some(ty), |ty| Some(facts.element(ty))).take_while(|ty| ty.is_array());
    let is_right = facts.innermost(ty).is(want) && arrays.clone().take(levels).count() == levels;
    let form = ["", "an array, each element ", "an array of arrays, each element "][levels];
    ensure!(is_right, BuiltIn[&vuid(built_in, number)], "{built_in} must be {form}{want}, but is {ty}");
    let views = arrays.last().filter(|_| built_in == B::ViewportMaskPerViewNV).map_or(0, |ty| ty.count);
    ensure!(views <= 32, BuiltIn[&vuid(built_in, 4415)], "{built_in} may have 32 elements, not {views}");
    Ok(())
}

/// The built-in that a pointer leads into, and the indexes of its last access chain from there on.
pub fn reached<'a>(facts: &'a Facts<'a>, pointer: u32) -> Option<(B, &'a [u32])> {
    let variable = facts.root(pointer);
    let (base, indexes) = facts.step_back(pointer).unwrap_or((pointer, &[]));
    if let Some(built_in) = facts.decoration(variable, None, D::BuiltIn) {
        return Some((B(built_in), indexes));
    }
    let skipped = usize::from(facts.data_type(base).is_array());
    let (&member, rest) = indexes.get(skipped..)?.split_first()?;
    let block = facts.unarrayed(facts.data_type(base));
    Some((B(facts.decoration(block.id, Some(facts.constant(member)? as u32), D::BuiltIn)?), rest))
}

fn used(i: &At<'_>) -> Check {
    let pointer = if matches!(i.op, Op::Load | Op::Store) { i.arg(0) } else { return Ok(()) };
    let Some((built_in, indexes)) = reached(i.facts, pointer) else { return Ok(()) };
    match built_in {
        B::PositionPerViewNV | B::ViewportMaskPerViewNV if i.stages() & MESH_NV == 0 => {
            let number = if built_in == B::PositionPerViewNV { 4326 } else { 4417 };
            let is_constant = indexes.first().is_none_or(|&index| is_fixed(i, index));
            ensure!(is_constant, BuiltIn[&vuid(built_in, number)], "{built_in} may only be indexed by a constant");
        }
        B::PrimitiveShadingRateKHR if i.op == Op::Store => {
            let rate = Rate(i.constant(i.arg(1)).unwrap_or(0) as u32);
            for (both, number) in [
                (Rate::Vertical2Pixels | Rate::Vertical4Pixels, 4487),
                (Rate::Horizontal2Pixels | Rate::Horizontal4Pixels, 4488),
            ] {
                ensure!(
                    !rate.contains(both),
                    BuiltIn[&vuid(built_in, number)],
                    "the rate {} has both 2 and 4 pixels in one direction",
                    rate.0
                );
            }
            ensure!(rate.0 < 16, BuiltIn[&vuid(built_in, 4489)], "the rate {} has bits that are no rate's", rate.0);
        }
        _ if i.op == Op::Load && i.has(C::VulkanMemoryModel) && changes(i, i.root(pointer), built_in) => ensure!(
            MemoryAccess(i.arg(1)).contains(MemoryAccess::Volatile),
            BuiltIn["VulkanMemoryModel-04679"],
            "{built_in} can change while a ray is traced, so the load must be Volatile"
        ),
        _ => {}
    }
    Ok(())
}

fn together(facts: &Facts<'_>, entry: &EntryPoint<'_>) -> Check {
    let used = facts.variables_used(entry);
    let all = || used.iter().flat_map(|&id| facts.built_ins_of(id));
    let uses = |built_in: B| all().any(|applied| applied.value() == built_in.0);
    for &id in &used {
        let marks =
            facts.all_decorations(id).iter().chain(facts.all_decorations(facts.innermost(facts.data_type(id)).id));
        for mark in marks.filter(|applied| applied.kind == D::ViewportRelativeNV) {
            let is_layer = facts.decoration(mark.target, mark.member, D::BuiltIn) == Some(B::Layer.0);
            ensure!(
                is_layer && entry.stage & (VERTEX | EVALUATION | GEOMETRY) != 0,
                BuiltIn["ViewportRelativeNV-04672"],
                "ViewportRelativeNV is only for the Layer of a Vertex, TessellationEvaluation or Geometry shader, not for %{id}"
            );
            let has_viewport = uses(B::ViewportIndex) || uses(B::ViewportMaskNV);
            ensure!(
                has_viewport,
                BuiltIn["ViewportRelativeNV-04673"],
                "ViewportRelativeNV needs ViewportIndex or ViewportMaskNV to be used"
            );
        }
    }
    // A member of a block is declared whether or not it is used.
    let uses_alone = |built_in: B| all().any(|applied| applied.value() == built_in.0 && applied.member.is_none());
    let has_both = uses_alone(B::ViewportIndex) && uses_alone(B::ViewportMaskNV);
    ensure!(!has_both, BuiltIn["ViewportMaskNV-04674"], "ViewportIndex and ViewportMaskNV exclude each other");
    let is_fixed_twice =
        facts.mode(entry.function, M::TileShadingRateQCOM).is_some() && facts.workgroup_size().is_some();
    ensure!(
        !is_fixed_twice,
        BuiltIn["WorkgroupSize-TileShadingRateQCOM-10635"],
        "under TileShadingRateQCOM, WorkgroupSize cannot be a constant"
    );
    Ok(())
}
