//! Each input against the output of the stage before, a component at a time.

use super::Shader;
use super::resources::Scalar;
use crate::facts::Type;
use crate::fault::Check;
use crate::stages::*;
use crate::whole::locations::{MOST_LOCATIONS, Varying, all_varyings};
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration as D, Op, StorageClass as S};

/// One of the four components of a location.
#[derive(Clone, Copy)]
struct Slot {
    /// Four for each location before, and then the component.
    place: u64,
    scalar: Scalar,
    /// The components of its vector, in the vector's first slot. Otherwise 0.
    starts: u32,
}

fn slots(shader: &Shader<'_>, varying: &Varying<'_>) -> Vec<Slot> {
    let (facts, measures) = (shader.facts, shader.measures);
    let (mut found, mut work): (_, Vec<(&Type<'_>, u64)>) = (Vec::new(), vec![(varying.ty, varying.location.into())]);
    while let Some((ty, mut location)) = work.pop() {
        if matches!(ty.op, Op::TypeStruct | Op::TypeArray | Op::TypeMatrix) {
            let parts = (0..measures.count(ty).min(if ty.is_struct() { ty.count.into() } else { MOST_LOCATIONS }))
                .map(|n| facts.part(ty, n as usize));
            for part in parts.filter(|part| measures.of(part).locations != 0) {
                if location < MOST_LOCATIONS {
                    work.push((part, location));
                }
                location = location.saturating_add(measures.of(part).locations);
            }
        } else {
            let (first, scalar) = (4 * location + u64::from(varying.component), Scalar::of(facts.ty(ty.scalar)));
            let count = u64::from(ty.count.min(4)) * if ty.width == 64 { 2 } else { 1 };
            found.extend((0..count).map(|n| Slot {
                place: first + n,
                scalar,
                starts: if n == 0 { ty.count } else { 0 },
            }));
        }
    }
    found.sort_by_key(|slot| slot.place);
    found
}

pub fn check(before: &Shader<'_>, shader: &Shader<'_>, takes_wider: bool) {
    let mut outputs = FxHashMap::default();
    // Only the first stream reaches the rasterizer.
    for output in all_varyings(before.facts, before.entry)
        .into_iter()
        .filter(|it| it.space.class == S::Output && it.space.index == 0)
    {
        outputs.extend(
            slots(before, &output).into_iter().map(|slot| ((output.space.is_patch, slot.place), (slot, output))),
        );
    }
    for input in all_varyings(shader.facts, shader.entry).into_iter().filter(|it| it.space.class == S::Input) {
        shader.at(shader.facts.index_of(input.variable), || {
            slots(shader, &input).into_iter().try_for_each(|slot| {
                let find = |is_patch| outputs.get(&(is_patch, slot.place));
                let output = find(input.space.is_patch).or(find(!input.space.is_patch));
                matches(before, shader, output, (slot, input), takes_wider)
            })
        });
    }
}

fn matches(
    before: &Shader<'_>,
    shader: &Shader<'_>,
    output: Option<&(Slot, Varying<'_>)>,
    (slot, input): (Slot, Varying<'_>),
    takes_wider: bool,
) -> Check {
    let (earlier, location, component) = (before.entry.model, slot.place / 4, slot.place % 4);
    let Some((given, output)) = output else {
        fail!(
            Pipeline["RuntimeSpirv-OpEntryPoint-08743"],
            "the {earlier} shader has no output for component {component} of location {location}"
        )
    };
    ensure!(
        given.scalar == slot.scalar,
        Pipeline["RuntimeSpirv-OpEntryPoint-07754"],
        "location {location} is read as {}, but the {earlier} shader writes {}",
        slot.scalar,
        given.scalar
    );
    let kind = if before.entry.stage & MESH != 0 { D::PerPrimitiveEXT } else { D::Patch };
    ensure!(
        input.is(shader.facts, kind) == output.is(before.facts, kind),
        Pipeline["RuntimeSpirv-OpVariable-08746"],
        "location {location} must be {kind} both here and in the {earlier} shader, or in neither"
    );
    ensure!(
        takes_wider || slot.starts < 2 || given.starts <= slot.starts,
        Pipeline["RuntimeSpirv-maintenance4-06817"],
        "location {location} is read as {} components, but the {earlier} shader writes {}, which needs maintenance4",
        slot.starts,
        given.starts
    );
    let is_written = before.uses(output.variable) || before.facts.args_of(output.variable).len() > 1;
    ensure!(
        is_written || !shader.uses(input.variable),
        Pipeline,
        "the {earlier} shader declares location {location}, but never writes it"
    );
    Ok(())
}
