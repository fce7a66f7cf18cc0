//! A mesh's outputs: that their counts are set first, and that constant indices stay within the counts.

use super::built_ins::reached;
use crate::check::At;
use crate::facts::{EntryPoint, Facts};
use crate::fault::Check;
use crate::stages::*;
use crate::whole::built_ins::vuid;
use spirel_grammar::{BuiltIn as B, Decoration as D, ExecutionMode as M, Op, StorageClass as S};

pub fn check(facts: &Facts<'_>) {
    let writes = |i: &At<'_>| matches!(i.op, Op::Store | Op::CopyMemory) && i.t(0).class == S::Output;
    let (counts, first_after) = (most_counts(facts), first_after_counts(facts));
    for i in facts.code().filter(|i| i.stages() & MESH != 0 && writes(i)) {
        facts.advise(i.inst.index(), || {
            let is_early = i.stages() & MESH_EXT != 0 && i.inst.index() < first_after[i.block as usize];
            ensure!(!is_early, Mesh["MeshEXT-07106"], "this output is written before OpSetMeshOutputsEXT");
            written(&i, counts)
        });
    }
    for entry in facts.entry_points.iter().filter(|entry| entry.stage == MESH_NV) {
        entry.interface.iter().for_each(|&id| facts.advise(facts.index_of(id), || index_count(facts, entry, id)));
    }
}

/// For each block, the index of the first instruction that `OpSetMeshOutputsEXT` may have run before.
fn first_after_counts(facts: &Facts<'_>) -> Vec<usize> {
    let function_of = |i: &At<'_>| facts.blocks[i.block as usize].function as usize;
    let mut callers = vec![Vec::new(); facts.functions.len()];
    for i in facts.code().filter(|i| i.op == Op::FunctionCall) {
        callers[facts.function_row(i.arg(0))].push(i);
    }
    // Each place that sets the counts, itself or by a call, and then what can follow.
    let (mut setters, mut sets): (Vec<At<'_>>, _) =
        (facts.code().filter(|i| i.op == Op::SetMeshOutputsEXT).collect(), Vec::new());
    while let Some(i) = setters.pop() {
        sets.push((i.block, i.inst.index()));
        setters.append(&mut callers[function_of(&i)]);
    }
    let mut first_after = vec![usize::MAX; facts.blocks.len()];
    // In this order, a block is gone through at most twice: from its first setter, and from its start.
    sets.sort_unstable_by(|a, b| b.cmp(a));
    while let Some((block, index)) = sets.pop() {
        if index < first_after[block as usize] {
            first_after[block as usize] = index;
            let calls = facts.cursors(block).filter(|i| i.op == Op::FunctionCall && i.inst.index() > index);
            let callees = calls.map(|i| facts.functions[facts.function_row(i.arg(0))].blocks.start);
            sets.extend(callees.chain(facts.flow.successors(block).iter().copied()).map(|next| (next, 0)));
        }
    }
    first_after
}

/// The most vertices and the most primitives that any mesh of the module has.
fn most_counts(facts: &Facts<'_>) -> [u64; 2] {
    [(0, M::OutputVertices), (1, M::OutputPrimitivesEXT)].map(|(n, mode)| {
        let modes = facts.entry_points.iter().filter_map(|entry| facts.mode(entry.function, mode));
        let declared = modes.map(|operands| u64::from(operands[0])).max().unwrap_or(u64::MAX);
        let set =
            facts.code().filter(|i| i.op == Op::SetMeshOutputsEXT).map(|i| i.constant(i.arg(n)).unwrap_or(declared));
        set.max().filter(|_| facts.all_stages & MESH_NV == 0).unwrap_or(declared)
    })
}

fn written(i: &At<'_>, [vertices, primitives]: [u64; 2]) -> Check {
    let (variable, built_in) = (i.root(i.arg(0)), reached(i.facts, i.arg(0)).map(|found| found.0));
    let (index_vuid, value_number) = match built_in {
        Some(own @ B::PrimitivePointIndicesEXT) => (vuid(own, 7045), 12335),
        Some(own @ B::PrimitiveLineIndicesEXT) => (vuid(own, 7051), 12336),
        Some(own @ B::PrimitiveTriangleIndicesEXT) => (vuid(own, 7057), 12337),
        Some(B::PrimitiveIndicesNV) => (String::new(), 4341),
        _ => {
            let block = i.innermost(i.data_type(variable));
            let is_per_primitive = i.is_decorated(variable, D::PerPrimitiveEXT)
                || i.decoration(block.id, Some(0), D::PerPrimitiveEXT).is_some();
            (
                if is_per_primitive && i.stages() & MESH_EXT != 0 {
                    "RuntimeSpirv-MeshEXT-12333".into()
                } else {
                    String::new()
                },
                0,
            )
        }
    };
    let first = i.step_back(i.arg(0)).filter(|step| step.0 == variable).and_then(|step| i.constant(*step.1.first()?));
    if let Some(index) = first.filter(|_| !index_vuid.is_empty()) {
        ensure!(index < primitives, Mesh[&index_vuid], "this writes primitive {index}, but the mesh has {primitives}");
    }
    if let Some(built_in) = built_in.filter(|_| value_number != 0) {
        for index in i.numbers(i.arg(1)) {
            let is_within = (0.0..vertices as f64).contains(&index);
            ensure!(
                is_within,
                Mesh[&vuid(built_in, value_number)],
                "this names vertex {index}, but the mesh has {vertices}"
            );
        }
    }
    Ok(())
}

fn index_count(facts: &Facts<'_>, entry: &EntryPoint<'_>, id: u32) -> Check {
    let is_indices = facts.decoration(id, None, D::BuiltIn) == Some(B::PrimitiveIndicesNV.0);
    let Some(&[primitives]) = facts.mode(entry.function, M::OutputPrimitivesEXT).filter(|_| is_indices) else {
        return Ok(());
    };
    let kinds = [
        (M::OutputPoints, "OutputPoints-04342"),
        (M::OutputLinesEXT, "OutputLinesNV-04343"),
        (M::OutputTrianglesEXT, "OutputTrianglesNV-04344"),
    ];
    for (corners, (_, vuid)) in (1..).zip(kinds).filter(|(_, kind)| facts.mode(entry.function, kind.0).is_some()) {
        let (ty, count) = (facts.data_type(id), primitives.saturating_mul(corners));
        ensure!(
            ty.counts(count),
            Mesh[&format!("PrimitiveIndicesNV-{vuid}")],
            "there must be {count} indices, not {}",
            ty.count
        );
    }
    Ok(())
}
