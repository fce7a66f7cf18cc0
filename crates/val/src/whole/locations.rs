//! The locations and components that an entry point's inputs and outputs take in Vulkan.

use crate::facts::{EntryPoint, Facts, Type, has};
use crate::fault::Check;
use crate::stages::*;
use crate::want::NUMBERS;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration as D, StorageClass as S};

/// No device has this many, so collisions past here are not looked for.
const MOST_LOCATIONS: u64 = 4096;

/// The variable that takes each component of each location.
#[derive(Default)]
pub struct Locations(FxHashMap<(Space, u32), [u32; 4]>);

/// Variables in different spaces may have the same location.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Space {
    class: S,
    is_patch: bool,
    /// The blend index or the geometry stream.
    index: u32,
}

impl Locations {
    pub fn assign(&mut self, facts: &Facts<'_>, entry: &EntryPoint<'_>, id: u32) -> Check {
        let (class, mut ty) = (facts.type_of(id).class, facts.data_type(id));
        if !matches!(class, S::Input | S::Output | S::TileImageEXT)
            || entry.stage & (VERTEX | TESSELLATION | GEOMETRY | FRAGMENT) == 0
        {
            return Ok(());
        }
        let decorations = facts.decorations_of(id, None);
        let own = |kind| decorations.iter().find(|applied| applied.kind == kind).map(|applied| applied.value());
        if class == S::TileImageEXT {
            let Some(location) = own(D::Location) else {
                fail!(Location["TileImageEXT-08723"], "a tile image needs a Location")
            };
            let count = if ty.is_array() { ty.count.max(1) } else { 1 };
            return self.claim(
                id,
                Space { class, is_patch: false, index: 0 },
                location.into(),
                0,
                4 * u64::from(count),
            );
        }
        let is_fragment_output = entry.stage == FRAGMENT && class == S::Output;
        ensure!(own(D::Index).is_none() || is_fragment_output, Location, "Index is only for fragment outputs");
        let is_patch = own(D::Patch).is_some();
        let is_per_vertex = match entry.stage {
            CONTROL => !is_patch,
            EVALUATION | GEOMETRY => class == S::Input && !is_patch,
            _ => own(D::PerVertexKHR).is_some(),
        };
        if is_per_vertex {
            ty = facts.unarrayed(ty);
        }

        if own(D::BuiltIn).is_some() || ty.built_in {
            return Ok(());
        }
        let space = |is_patch| Space {
            class,
            is_patch,
            index: own(if entry.stage == GEOMETRY { D::Stream } else { D::Index }).unwrap_or(0),
        };
        if let Some(location) = own(D::Location) {
            return self.place(facts, id, space(is_patch), ty, location, own(D::Component).unwrap_or(0));
        }
        ensure!(ty.is_struct(), Location["Location-04916"], "an {class} that is not a built-in needs a Location");
        ensure!(ty.block, Location["Location-04917"], "{ty} is not a Block, so the variable needs a Location");
        for member in 0..ty.count {
            let of = |kind| facts.decoration(ty.id, Some(member), kind);
            let Some(location) = of(D::Location) else {
                fail!(Location["Location-04919"], "the variable has no Location, so member {member} of {ty} needs one")
            };
            let space = space(is_patch || of(D::Patch).is_some());
            self.place(facts, id, space, facts.part(ty, member as usize), location, of(D::Component).unwrap_or(0))?;
        }
        Ok(())
    }

    fn place(
        &mut self,
        facts: &Facts<'_>,
        id: u32,
        space: Space,
        ty: &Type<'_>,
        location: u32,
        component: u32,
    ) -> Check {
        ensure!(
            !ty.holds(has::LOCATION),
            Location["Location-04918"],
            "{ty} is given a Location as a whole, so its members cannot have one"
        );
        ensure!(ty.locations != 0, Location, "{ty} cannot be given locations");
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
