//! Layouts and pointers: shader records, specializable arrays, and pointers into row-major matrices.

use crate::facts::{Facts, has};
use crate::fault::Check;
use crate::stages::*;
use crate::whole::block_layout::{self, Relaxations};
use crate::whole::locations::is_arrayed;
use rustc_hash::FxHashSet;
use spirel_grammar::{AddressingModel, Decoration as D, Op, StorageClass as S};

pub fn check(facts: &Facts<'_>) {
    if facts.all_stages & RAY != 0 {
        block_layout::check_records(facts, Relaxations::of(facts.options), &facts.warnings);
    }
    for &id in facts.globals.iter().filter(|&&id| facts.data_type(id).holds(has::SPEC_ARRAY)) {
        facts.advise(facts.index_of(id), || specializable(facts, id));
    }
    if facts.addressing == AddressingModel::PhysicalStorageBuffer64
        && facts.decorations.iter().any(|it| it.kind == D::RowMajor)
    {
        row_major(facts);
    }
}

/// Only the outermost array can change its length without moving something else.
fn specializable(facts: &Facts<'_>, id: u32) -> Check {
    let (class, ty) = (facts.type_of(id).class, facts.data_type(id));
    let is_free = class == S::Private || class == S::Workgroup && !facts.innermost(ty).block;
    let mut stages = [CONTROL, EVALUATION, GEOMETRY, FRAGMENT, MESH_EXT, MESH_NV].into_iter();
    let is_per_vertex = matches!(class, S::Input | S::Output)
        && stages.any(|stage| facts.stages_using(id) & stage != 0 && is_arrayed(facts, stage, id));
    let inner = facts.unarrayed(if is_per_vertex { facts.unarrayed(ty) } else { ty });
    ensure!(
        is_free || !inner.holds(has::SPEC_ARRAY),
        Variable["Function-04681"],
        "in {class} storage, only the outermost array may have a specializable length, but {inner} holds one"
    );
    Ok(())
}

fn row_major(facts: &Facts<'_>) {
    // Pointers to row-major matrices or arrays of them, and pointers into such a matrix.
    let (mut to_matrix, mut into_matrix) = (FxHashSet::default(), FxHashSet::default());
    for i in facts.code() {
        let is_about = i.inst.ext_inst().is_some_and(|(set, _)| set.is_debug_info() || set.is_non_semantic());
        let accessed = usize::from(matches!(i.op, Op::Load | Op::Store));
        if let Some(id) = i.inst.id_args().skip(accessed).find(|id| into_matrix.contains(id)).filter(|_| !is_about) {
            facts.advise(i.inst.index(), || {
                fail!(
                    Chain["PhysicalStorageBuffer64-04709"],
                    "%{id} points into a RowMajor matrix, so it may only be loaded or stored through"
                )
            });
        }
        if matches!(i.op, Op::AccessChain | Op::InBoundsAccessChain) {
            let (mut ty, mut is_row_major) = (i.pointee(i.t(0)), to_matrix.contains(&i.arg(0)));
            for &index in &i.args[1..] {
                let member = i.constant(index).unwrap_or(0) as u32;
                match ty.op {
                    Op::TypeStruct => is_row_major = i.decoration(ty.id, Some(member), D::RowMajor).is_some(),
                    Op::TypeMatrix if is_row_major => _ = into_matrix.insert(i.id()),
                    _ => {}
                }
                ty = facts.part(ty, member as usize);
            }
            to_matrix.extend(is_row_major.then_some(i.id()));
        }
    }
}
