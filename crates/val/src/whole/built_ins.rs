//! Built-ins in Vulkan: their types, storage classes and stages.

use super::built_in_table::{Row, row};

use crate::facts::{Applied, EntryPoint, Facts};
use crate::fault::Check;
use crate::stages::*;
use spirel_grammar::{BuiltIn as B, Capability as C, Decoration as D, ExecutionMode as M, StorageClass as S};

pub fn vuid(built_in: B, number: u16) -> String {
    format!("{built_in}-{built_in}-{number:05}")
}

pub fn check(facts: &Facts<'_>) {
    if !facts.vulkan {
        return;
    }
    for applied in facts.built_ins() {
        facts.at(applied.at as usize, || declared(facts, applied));
    }
    if facts.all_stages & ALL & !WORKGROUP != 0 && facts.workgroup_size().is_some() {
        workgroup_size_uses(facts);
    }
    for &variable in &facts.globals {
        for (applied, row) in built_ins_of(facts, variable) {
            facts.at_def(variable, || held(facts, variable, applied, &row));
        }
    }
    for entry in facts.entry_points.iter().filter(|entry| entry.stage == MESH_EXT) {
        let mut culls = 0;
        for &variable in entry.interface {
            for (applied, row) in built_ins_of(facts, variable) {
                culls += u32::from(applied.value() == B::CullPrimitiveEXT.0);
                facts.at_def(variable, || mesh_output(facts, entry, variable, applied, &row));
            }
        }
        facts.at(entry.at, || {
            ensure!(culls <= 1, BuiltIn[&vuid(B::CullPrimitiveEXT, 10591)], "only one CullPrimitiveEXT may be listed");
            Ok(())
        });
    }
}

fn built_ins_of<'a>(facts: &'a Facts<'_>, variable: u32) -> impl Iterator<Item = (&'a Applied<'a>, Row)> {
    facts.built_ins_of(variable).filter_map(|applied| Some((applied, row(B(applied.value()))?)))
}

fn declared(facts: &Facts<'_>, applied: &Applied<'_>) -> Check {
    let built_in = B(applied.value());
    ensure!(built_in != B::VertexId, BuiltIn["BuiltIn-04668"], "Vulkan has VertexIndex in place of VertexId");
    let Some(Row { ty: (want, number), arrayed_in, per_primitive, .. }) = row(built_in) else { return Ok(()) };
    let is_subgroup = (B::SubgroupEqMask..=B::SubgroupLtMask).contains(&built_in)
        || matches!(built_in, B::SubgroupSize | B::SubgroupLocalInvocationId | B::SubgroupId | B::NumSubgroups);
    ensure!(!(is_subgroup && applied.member.is_some()), BuiltIn, "{built_in} cannot be a member");
    let (ty, i) = (facts.decorated_type(applied), facts.cursor(applied.at as usize));
    let stages = facts.stages_using(applied.target) & ALL;
    let may_be_arrayed = applied.member.is_none() && arrayed_in != 0 && stages & !arrayed_in == 0;
    let is_right = i.fits(ty, want) || may_be_arrayed && i.fits(facts.unarrayed(ty), want);
    let number = if per_primitive[1] != 0 && facts.has(C::MeshShadingEXT) { per_primitive[1] } else { number };
    ensure!(is_right, BuiltIn[&vuid(built_in, number)], "{built_in} must be {want}, but is {ty}");

    Ok(())
}

fn workgroup_size_uses(facts: &Facts<'_>) {
    for i in facts.code().filter(|i| i.stages() & ALL & !WORKGROUP != 0) {
        facts.at(i.inst.index(), || {
            let is_used = i.inst.id_args().any(|id| facts.decoration(id, None, D::BuiltIn) == Some(B::WorkgroupSize.0));
            ensure!(!is_used, BuiltIn[&vuid(B::WorkgroupSize, 4425)], "WorkgroupSize is only for {}", Names(WORKGROUP));
            Ok(())
        });
    }
}

pub fn held(facts: &Facts<'_>, variable: u32, applied: &Applied<'_>, row: &Row) -> Check {
    let (built_in, class, traits) = (B(applied.value()), facts.type_of(variable).class, facts.stages_using(variable));
    let stages = traits & ALL;
    match row.class {
        (Some(only), number) => {
            ensure!(class == only, BuiltIn[&vuid(built_in, number)], "{built_in} must have {only} storage, not {class}")
        }
        (None, number) => {
            ensure!(
                matches!(class, S::Input | S::Output),
                BuiltIn[&vuid(built_in, number)],
                "{built_in} must be an Input or an Output, not {class}"
            )
        }
    }
    let (allowed, number) = row.stages;
    ensure!(
        stages & !allowed == 0,
        BuiltIn[&vuid(built_in, number)],
        "{built_in} is only for {}, not {}",
        Names(allowed),
        Names(stages & !allowed)
    );
    let (refused, number) = if class == S::Input { row.output_in } else { row.input_in };
    ensure!(
        stages & refused == 0,
        BuiltIn[&vuid(built_in, number)],
        "{built_in} cannot be an {class} in {}",
        Names(stages & refused)
    );
    match built_in {
        B::FragDepth => ensure!(
            traits & NO_DEPTH_REPLACING == 0,
            BuiltIn[&vuid(built_in, 4216)],
            "{built_in} needs the DepthReplacing execution mode"
        ),
        B::Layer | B::ViewportIndex if stages & (VERTEX | EVALUATION) != 0 => {
            let (own, number) =
                if built_in == B::Layer { (C::ShaderLayer, 4273) } else { (C::ShaderViewportIndex, 4405) };
            let is_enabled = facts.has_any(&[own, C::ShaderViewportIndexLayerEXT]);
            ensure!(
                is_enabled,
                BuiltIn[&vuid(built_in, number)],
                "before the geometry stage, {built_in} needs the {own} capability"
            );
        }
        B::PrimitiveId if stages & FRAGMENT != 0 => {
            let is_enabled = facts.has_any(&[C::Geometry, C::Tessellation, C::MeshShadingEXT, C::MeshShadingNV]);
            ensure!(
                is_enabled,
                BuiltIn["PrimitiveId-Fragment-04333"],
                "in a fragment shader, {built_in} needs a geometry, tessellation or mesh capability"
            );
        }
        B::TessLevelInner | B::TessLevelOuter => {
            let is_patch = facts.decoration(applied.target, applied.member, D::Patch).is_some()
                || facts.is_decorated(variable, D::Patch);
            ensure!(is_patch, BuiltIn["TessLevelInner-10880"], "{built_in} must also be decorated with Patch");
        }
        _ => {}
    }
    Ok(())
}

fn mesh_output(facts: &Facts<'_>, entry: &EntryPoint<'_>, variable: u32, applied: &Applied<'_>, row: &Row) -> Check {
    let (built_in, ty, [marked, typed, array, block]) =
        (B(applied.value()), facts.data_type(variable), row.per_primitive);
    if array == 0 || facts.stages_using(variable) & MESH_EXT == 0 {
        return Ok(());
    }
    let topology = match built_in {
        B::PrimitivePointIndicesEXT => Some(M::OutputPoints),
        B::PrimitiveLineIndicesEXT => Some(M::OutputLinesEXT),
        B::PrimitiveTriangleIndicesEXT => Some(M::OutputTrianglesEXT),
        _ => None,
    };
    if let Some(mode) = topology {
        ensure!(
            facts.mode(entry.function, mode).is_some(),
            BuiltIn[&vuid(built_in, row.stages.1 + 1)],
            "{built_in} needs the {mode} execution mode"
        );
    } else {
        let is_typed = ty.is_array() && (applied.member.is_none() || facts.innermost(ty).block);
        ensure!(
            is_typed,
            BuiltIn[&vuid(built_in, typed)],
            "in a mesh shader, {built_in} must be an array, or in an array of blocks"
        );
        let is_marked = facts.decoration(applied.target, applied.member, D::PerPrimitiveEXT).is_some();
        ensure!(is_marked, BuiltIn[&vuid(built_in, marked)], "in a mesh shader, {built_in} must be PerPrimitiveEXT");
    }
    if let Some(&[count]) = facts.mode(entry.function, M::OutputPrimitivesEXT).filter(|_| ty.is_array()) {
        let number = if applied.member.is_some() { block } else { array };
        ensure!(
            ty.count == count || topology.is_some() && ty.counts(count),
            BuiltIn[&vuid(built_in, number)],
            "{built_in} has {} elements, but OutputPrimitivesEXT is {count}",
            ty.count
        );
    }
    Ok(())
}
