//! Inputs and outputs: interpolation, components, and the locations of meshes.

use crate::facts::{EntryPoint, Facts, has};
use crate::fault::Check;
use crate::stages::*;
use crate::want::NUMBERS;
use crate::whole::locations::{Locations, MOST_LOCATIONS, Varying, all_varyings, varyings};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration as D, StorageClass as S};

pub fn check(facts: &Facts<'_>) {
    for entry in facts.entry_points.iter().filter(|entry| entry.stage & GRAPHICS != 0) {
        let mut shares_locations = false;
        for &id in entry.interface {
            let (class, ty) = (facts.type_of(id).class, facts.data_type(id));
            if ty.is_array() && facts.element(ty).is_array() {
                facts.advise(facts.index_of(id), || nested_array(facts, entry, id));
            }
            if entry.stage == FRAGMENT && class == S::Input {
                shares_locations |= ty.is_struct() || facts.is_decorated(id, D::Component);
                if ty.holds(has::INTEGER | has::WIDE) && !ty.is(NUMBERS) {
                    facts.advise(facts.index_of(id), || varyings(facts, FRAGMENT, id, |input| flat(facts, &input)));
                }
            }
        }
        if shares_locations {
            interpolation(facts, entry);
        }
        if entry.stage & MESH != 0 {
            mesh_locations(facts, entry);
        }
    }
}

fn nested_array(facts: &Facts<'_>, entry: &EntryPoint<'_>, id: u32) -> Check {
    let (allowed, vuid) = match facts.type_of(id).class {
        S::Input => (CONTROL | GEOMETRY, "Execution-10584"),
        _ => (MESH_NV, "Execution-10585"),
    };
    let is_allowed = entry.stage & allowed != 0 || !facts.is_decorated(id, D::Component);
    ensure!(is_allowed, Location[vuid], "in a {} shader, an array of arrays cannot have a Component", entry.model);
    Ok(())
}

fn flat(facts: &Facts<'_>, input: &Varying<'_>) -> Check {
    let is_exempt = |of: &dyn Fn(D) -> bool| [D::Flat, D::PerVertexKHR, D::ExplicitInterpAMD].into_iter().any(of);
    let (ty, inner) = (input.ty, facts.innermost(input.ty));
    let is_covered = |member: u32| {
        !facts.part(inner, member as usize).holds(has::INTEGER | has::WIDE)
            || is_exempt(&|kind| facts.decoration(inner.id, Some(member), kind).is_some())
    };
    let is_marked = |kind| {
        let on_member = input.member.and_then(|(block, member)| facts.decoration(block, Some(member), kind));
        facts.is_decorated(input.variable, kind) || on_member.is_some()
    };
    let is_right = !ty.holds(has::INTEGER | has::WIDE)
        || is_exempt(&is_marked)
        || inner.is_struct() && (0..inner.count).all(is_covered);
    ensure!(is_right, Interface["Flat-04744"], "{ty} holds what cannot be interpolated, so the input must be Flat");
    Ok(())
}

fn interpolation(facts: &Facts<'_>, entry: &EntryPoint<'_>) {
    const KINDS: [D; 5] = [D::PerVertexKHR, D::Flat, D::NoPerspective, D::Sample, D::Centroid];
    let mut first_at = FxHashMap::default();
    for input in all_varyings(facts, entry).into_iter().filter(|it| it.space.class == S::Input) {
        let (own, start) = (KINDS.map(|kind| input.is(facts, kind)), u64::from(input.location));
        facts.advise(facts.index_of(input.variable), || {
            for location in start..MOST_LOCATIONS.min(start + u64::from(input.ty.locations)) {
                let (other, kinds) = *first_at.entry(location).or_insert((input.variable, own));
                ensure!(
                    kinds == own,
                    Location["Input-10604"],
                    "%{other} shares location {location}, but is interpolated differently"
                );
            }
            Ok(())
        });
    }
}

fn mesh_locations(facts: &Facts<'_>, entry: &EntryPoint<'_>) {
    let (mut locations, mut seen) = (Locations::default(), FxHashSet::default());
    for &id in entry.interface.iter().filter(|&&id| facts.type_of(id).class == S::Output && seen.insert(id)) {
        let marks =
            facts.all_decorations(id).iter().chain(facts.all_decorations(facts.innermost(facts.data_type(id)).id));
        // These have no locations, or a further level of array.
        if !marks.into_iter().any(|applied| matches!(applied.kind, D::PerTaskNV | D::PerViewNV)) {
            facts.advise(facts.index_of(id), || locations.assign(facts, entry.stage, id));
        }
    }
}
