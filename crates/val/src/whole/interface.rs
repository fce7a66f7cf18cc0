//! The variables that an entry point lists and uses.

use super::locations::Locations;
use crate::facts::{EntryPoint, Facts, GlobalUse, has};
use crate::fault::Check;
use crate::stages::*;
use crate::want::{FLOAT, INTS};
use spirel_grammar::{BuiltIn, Capability as C, Decoration as D, StorageClass as S};

/// Stamps hold the number of the entry point at hand, so that nothing is cleared between them.
struct Walk<'a> {
    facts: &'a Facts<'a>,
    /// In order of function.
    uses: &'a [GlobalUse],
    stamp: u32,
    /// By a variable's place in the module.
    listed: Vec<u32>,
    reached: Vec<u32>,
}

pub fn check(facts: &Facts<'_>) {
    let (uses, places) = (facts.global_uses.borrow(), facts.variable_stages.len());
    let mut walk =
        Walk { facts, uses: &uses, stamp: 0, listed: vec![0; places], reached: vec![0; facts.functions.len()] };
    for entry in &facts.entry_points {
        walk.stamp += 1;
        let mut tally = Tally::default();
        let mut locations = Locations::default();
        for &id in entry.interface {
            let mut is_new = false;
            facts.at(entry.at, || walk.list(id).map(|new| is_new = new));
            if is_new || facts.is_variable(id) && !facts.since(4) && facts.built_ins_of(id).next().is_some() {
                facts.at(entry.at, || tally.add(facts, id));
            }
            if is_new {
                facts.at_def(id, || for_stage(facts, entry, id));
                if facts.vulkan && entry.stage & (VERTEX | TESSELLATION | GEOMETRY | FRAGMENT) != 0 {
                    facts.at_def(id, || locations.assign(facts, entry.stage, id));
                }
            }
        }
        facts.at(entry.at, || tally.workgroup_blocks(facts));
        walk.used_variables(entry);
    }
}

impl Walk<'_> {
    /// Whether the variable was not listed before.
    fn list(&mut self, id: u32) -> Check<bool> {
        let (facts, def, class) = (self.facts, self.facts.def(id), self.facts.type_of(id).class);
        ensure!(
            facts.is_variable(id) && def.block == 0,
            Interface,
            "%{id} must be a global variable, but is an {}",
            def.op
        );
        let is_listable = facts.since(4) || matches!(class, S::Input | S::Output);
        ensure!(
            is_listable,
            Interface,
            "before SPIR-V 1.4, only inputs and outputs are listed, but %{id} has {class} storage"
        );
        let is_new = std::mem::replace(&mut self.listed[def.place as usize], self.stamp) != self.stamp;
        ensure!(is_new || !facts.since(4), Interface, "%{id} is listed twice");
        Ok(is_new)
    }

    fn used_variables(&mut self, entry: &EntryPoint<'_>) {
        let (facts, mut push_constant) = (self.facts, None);
        let mut work = vec![facts.function_row(entry.function)];
        while let Some(row) = work.pop() {
            if std::mem::replace(&mut self.reached[row], self.stamp) == self.stamp {
                continue;
            }
            work.extend(facts.callees(row));
            let rest = &self.uses[self.uses.partition_point(|used| (used.function as usize) < row)..];
            let named = rest.iter().take_while(|used| used.function as usize == row).map(|used| used.variable);
            // A variable may start as a pointer to another.
            let initializer = |&id: &u32| {
                facts
                    .args_of(id)
                    .get(1)
                    .copied()
                    .filter(|&other| facts.is_variable(other) && facts.def(other).place < facts.def(id).place)
            };
            for id in named.flat_map(|id| std::iter::successors(Some(id), initializer)) {
                facts.at(entry.at, || {
                    let class = facts.type_of(id).class;
                    let is_listed = self.listed[facts.def(id).place as usize] == self.stamp;
                    let must_be = facts.since(4) || matches!(class, S::Input | S::Output);
                    ensure!(is_listed || !must_be, Interface, "the entry point uses %{id}, so it must list it");
                    if facts.vulkan && class == S::PushConstant && !facts.has(C::PushConstantBanksNV) {
                        let first = *push_constant.get_or_insert(id);
                        ensure!(
                            first == id,
                            Interface["OpEntryPoint-06674"],
                            "both %{first} and %{id} are push constants that it uses"
                        );
                    }
                    Ok(())
                });
            }
        }
    }
}

/// What an entry point may list only once.
#[derive(Default)]
struct Tally {
    classes: Vec<S>,
    built_in_blocks: Vec<S>,
    built_ins: Vec<(S, BuiltIn)>,
    workgroup: u32,
    blocks: u32,
    aliased_blocks: u32,
}

fn is_first<T: PartialEq>(seen: &mut Vec<T>, item: T) -> bool {
    !seen.contains(&item) && {
        seen.push(item);
        true
    }
}

impl Tally {
    fn add(&mut self, facts: &Facts<'_>, id: u32) -> Check {
        let (class, ty) = (facts.type_of(id).class, facts.data_type(id));
        let vuid = match class {
            S::Input | S::Output => return self.add_built_ins(facts, id, class),
            S::Workgroup => {
                self.workgroup += 1;
                self.blocks += u32::from(ty.block);
                self.aliased_blocks += u32::from(ty.block && facts.is_decorated(id, D::Aliased));
                return Ok(());
            }
            S::TaskPayloadWorkgroupEXT => "",
            _ if !facts.vulkan => return Ok(()),
            S::PushConstant if !facts.has(C::PushConstantBanksNV) => "OpVariable-06673",
            S::IncomingRayPayloadKHR => "IncomingRayPayloadKHR-04700",
            S::HitAttributeKHR => "HitAttributeKHR-04702",
            S::IncomingCallableDataKHR => "IncomingCallableDataKHR-04706",
            _ => return Ok(()),
        };
        ensure!(
            is_first(&mut self.classes, class),
            Interface[vuid],
            "only one {class} variable may be listed, but %{id} is another"
        );
        Ok(())
    }

    fn add_built_ins(&mut self, facts: &Facts<'_>, id: u32, class: S) -> Check {
        let ty = facts.data_type(id);
        let is_alone = !ty.built_in || is_first(&mut self.built_in_blocks, class);
        ensure!(is_alone, Interface, "only one {class} block of built-ins may be listed, but %{id} is another");
        let members = if ty.built_in { facts.all_decorations(ty.id) } else { &[] };
        let vuid = if class == S::Input { "OpEntryPoint-09658" } else { "OpEntryPoint-09659" };
        for applied in facts
            .decorations_of(id, None)
            .iter()
            .chain(members)
            .filter(|applied| facts.vulkan && applied.kind == D::BuiltIn)
        {
            let built_in = BuiltIn(applied.value());
            ensure!(
                is_first(&mut self.built_ins, (class, built_in)),
                Interface[vuid],
                "%{id} is a second {class} for {built_in}"
            );
        }
        Ok(())
    }

    fn workgroup_blocks(&self, facts: &Facts<'_>) -> Check {
        let is_enabled = self.blocks == 0 || facts.has(C::WorkgroupMemoryExplicitLayoutKHR);
        ensure!(is_enabled, Capability, "a Block in Workgroup storage needs WorkgroupMemoryExplicitLayoutKHR");
        if !facts.has(C::UntypedPointersKHR) {
            ensure!(
                self.blocks == 0 || self.blocks == self.workgroup,
                Interface,
                "all Workgroup variables must be blocks, or none"
            );
            ensure!(
                self.blocks <= 1 || self.aliased_blocks == self.blocks,
                Interface,
                "several Workgroup blocks must all be Aliased"
            );
        }
        Ok(())
    }
}

fn for_stage(facts: &Facts<'_>, entry: &EntryPoint<'_>, id: u32) -> Check {
    let (class, ty, model) = (facts.type_of(id).class, facts.data_type(id), entry.model);
    if !matches!(class, S::Input | S::Output) {
        return Ok(());
    }
    ensure!(!ty.built_in || ty.block, Location["Location-04919"], "{ty} has built-in members, so it must be a Block");
    if ty.holds(has::LAYOUT)
        && entry.stage & (MESH | TASK) == 0
        && (class == S::Input || !facts.has(C::TransformFeedback))
    {
        let has_offsets = facts.all_decorations(ty.innermost).iter().any(|applied| applied.kind == D::Offset);
        let vuid = if class == S::Input { "Offset-12509" } else { "Offset-04716" };
        ensure!(
            !has_offsets,
            Interface[vuid],
            "only outputs under TransformFeedback take offsets, but this {class} of {ty} has one"
        );
    }
    let decorations = facts.decorations_of(id, None);
    let has = |kind| decorations.iter().any(|applied| applied.kind == kind);
    if has(D::PerPrimitiveEXT) && facts.has(C::MeshShadingEXT) && entry.stage & (FRAGMENT | MESH_EXT) != 0 {
        let is_right = (class == S::Input) == (entry.stage == FRAGMENT);
        ensure!(is_right, Interface["PrimitiveId-PrimitiveId-04336"], "a {model} {class} cannot be PerPrimitiveEXT");
    }
    let is_arrayed = entry.stage != MESH_EXT || class == S::Input || ty.is_array() || has(D::BuiltIn);
    ensure!(is_arrayed, Interface, "a mesh output must be an array, not {ty}");
    if !facts.vulkan {
        return Ok(());
    }
    ensure!(!ty.holds(has::PHYSICAL_POINTER), Interface["Input-09557"], "an {class} cannot hold a physical pointer");
    ensure!(
        !(has(D::BuiltIn) && (has(D::Location) || has(D::Component))),
        Location["Location-04915"],
        "a built-in cannot have a Location or a Component"
    );

    ensure!(
        entry.stage == FRAGMENT || !has(D::PerVertexKHR),
        Interface["PerVertexKHR-06777"],
        "PerVertexKHR is only for Fragment, not {model}"
    );
    let interpolation = [D::Flat, D::NoPerspective, D::Sample, D::Centroid].into_iter().find(|&kind| has(kind));
    match (entry.stage, class, interpolation) {
        (VERTEX, S::Input, Some(kind)) => fail!(Interface["Flat-06202"], "a {model} {class} cannot be {kind}"),
        (FRAGMENT, S::Output, Some(kind)) => fail!(Interface["Flat-06201"], "a {model} {class} cannot be {kind}"),
        (FRAGMENT, S::Input, _) if has(D::PerVertexKHR) => {
            ensure!(ty.is_array(), Interface["Input-06778"], "a PerVertexKHR input must be an array, not {ty}")
        }
        (FRAGMENT, S::Input, _) if ty.is(INTS) || ty.is(FLOAT.bits(64)) => {
            ensure!(has(D::Flat), Interface["Flat-04744"], "{ty} cannot be interpolated, so the input must be Flat")
        }
        _ => {}
    }
    Ok(())
}
