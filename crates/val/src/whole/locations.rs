//! The locations and components that an entry point's inputs and outputs take in Vulkan.

use crate::facts::{EntryPoint, Facts, Type, has};
use crate::fault::Check;
use crate::stages::*;
use crate::want::NUMBERS;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration as D, StorageClass as S};

/// No device has this many, so collisions past here are not looked for.
pub const MOST_LOCATIONS: u64 = 4096;

/// The variable that takes each component of each location.
#[derive(Default)]
pub struct Locations(FxHashMap<(Space, u32), [u32; 4]>);

/// Variables in different spaces may have the same location.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Space {
    pub class: S,
    pub is_patch: bool,
    /// The blend index or the geometry stream.
    pub index: u32,
}

/// A variable or a block's member that has a location of its own.
#[derive(Clone, Copy)]
pub struct Varying<'a> {
    pub variable: u32,
    /// The block and the member's number.
    pub member: Option<(u32, u32)>,
    pub space: Space,
    /// For one vertex or primitive.
    pub ty: &'a Type<'a>,
    pub location: u32,
    pub component: u32,
}

impl Varying<'_> {
    /// Whether it or its variable has a decoration. A whole block has those of its first member.
    pub fn is(&self, facts: &Facts<'_>, kind: D) -> bool {
        let (owner, member) = self.member.unwrap_or((self.ty.id, 0));
        facts.is_decorated(self.variable, kind) || facts.decoration(owner, Some(member), kind).is_some()
    }
}

/// Whether an input or output has an element for each vertex or primitive.
pub fn is_arrayed(facts: &Facts<'_>, stage: Stages, id: u32) -> bool {
    let is_input = facts.type_of(id).class == S::Input;
    match stage {
        CONTROL => !facts.is_decorated(id, D::Patch),
        EVALUATION | GEOMETRY => is_input && !facts.is_decorated(id, D::Patch),
        MESH_EXT | MESH_NV => !is_input && !facts.is_decorated(id, D::PerTaskNV),
        _ => facts.is_decorated(id, D::PerVertexKHR),
    }
}

/// Visits the parts of an input or output that have locations. A built-in has none.
#[inline]
pub fn varyings<'a>(
    facts: &'a Facts<'a>,
    stage: Stages,
    id: u32,
    mut visit: impl FnMut(Varying<'a>) -> Check,
) -> Check {
    let (class, mut ty) = (facts.type_of(id).class, facts.data_type(id));
    let decorations = facts.decorations_of(id, None);
    let own = |kind| decorations.iter().find(|applied| applied.kind == kind).map(|applied| applied.value());
    if ty.is_array() && is_arrayed(facts, stage, id) {
        ty = facts.element(ty);
    }
    if !matches!(class, S::Input | S::Output) || own(D::BuiltIn).is_some() || ty.built_in {
        return Ok(());
    }
    let index = own(if stage == GEOMETRY { D::Stream } else { D::Index }).filter(|_| class == S::Output);
    let space = Space { class, is_patch: own(D::Patch).is_some(), index: index.unwrap_or(0) };
    if let Some(location) = own(D::Location) {
        return visit(Varying {
            variable: id,
            member: None,
            space,
            ty,
            location,
            component: own(D::Component).unwrap_or(0),
        });
    }
    ensure!(ty.is_struct(), Location["Location-04916"], "an {class} that is not a built-in needs a Location");
    ensure!(ty.block, Location["Location-04917"], "{ty} is not a Block, so the variable needs a Location");
    for member in 0..ty.count {
        let of = |kind| facts.decoration(ty.id, Some(member), kind);
        let Some(location) = of(D::Location) else {
            fail!(Location["Location-04919"], "the variable has no Location, so member {member} of {ty} needs one")
        };
        visit(Varying {
            variable: id,
            member: Some((ty.id, member)),
            space: Space { is_patch: space.is_patch || of(D::Patch).is_some(), ..space },
            ty: facts.part(ty, member as usize),
            location,
            component: of(D::Component).unwrap_or(0),
        })?;
    }
    Ok(())
}

/// All that have locations in an entry point's interface.
pub fn all_varyings<'a>(facts: &'a Facts<'a>, entry: &EntryPoint<'_>) -> Vec<Varying<'a>> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for &id in entry.interface.iter().filter(|&&id| seen.insert(id)) {
        // A missing location is reported elsewhere.
        _ = varyings(facts, entry.stage, id, |varying| {
            found.push(varying);
            Ok(())
        });
    }
    found
}

impl Locations {
    pub fn assign(&mut self, facts: &Facts<'_>, stage: Stages, id: u32) -> Check {
        let (class, ty) = (facts.type_of(id).class, facts.data_type(id));
        if class == S::TileImageEXT {
            let Some(location) = facts.decoration(id, None, D::Location) else {
                fail!(Location["TileImageEXT-08723"], "a tile image needs a Location")
            };
            let count = if ty.is_array() { ty.count.max(1) } else { 1 };
            let space = Space { class, is_patch: false, index: 0 };
            return self.claim(id, space, location.into(), 0, 4 * u64::from(count));
        }
        let may_blend = stage == FRAGMENT && class == S::Output;
        ensure!(may_blend || !facts.is_decorated(id, D::Index), Location, "Index is only for fragment outputs");
        varyings(facts, stage, id, |varying| self.place(facts, varying))
    }

    fn place(&mut self, facts: &Facts<'_>, varying: Varying<'_>) -> Check {
        let Varying { variable: id, space, ty, location, component, .. } = varying;
        ensure!(
            !ty.holds(has::LOCATION),
            Location["Location-04918"],
            "{ty} is given a Location as a whole, so its members cannot have one"
        );
        ensure!(!ty.holds(has::NO_LOCATIONS), Location, "{ty} cannot be given locations");
        let (element, location, count) = (facts.innermost(ty), u64::from(location), u64::from(ty.locations));
        if !element.is(NUMBERS) {
            return self.claim(id, space, location, 0, 4 * count);
        }
        let components = u64::from(element.count) * if element.width == 64 { 2 } else { 1 };
        let mut starts = (location..MOST_LOCATIONS.min(location + count)).step_by(element.locations.max(1) as usize);
        starts.try_for_each(|location| self.claim(id, space, location, component.into(), components))
    }

    fn claim(&mut self, id: u32, space: Space, location: u64, component: u64, count: u64) -> Check {
        let vuid = match space.class {
            S::Input => "OpEntryPoint-08721",
            S::Output => "OpEntryPoint-08722",
            _ => "TileImageEXT-08723",
        };
        let (mut slot, end) = (4 * location + component, (4 * location + component + count).min(4 * MOST_LOCATIONS));
        while slot < end {
            let (location, next) = (slot / 4, end.min(slot / 4 * 4 + 4));
            let owners = self.0.entry((space, location as u32)).or_default();
            for component in slot % 4..next - 4 * location {
                let owner = std::mem::replace(&mut owners[component as usize], id);
                ensure!(
                    owner == 0,
                    Location[vuid],
                    "component {component} of location {location} is already taken by %{owner}"
                );
            }
            slot = next;
        }
        Ok(())
    }
}
