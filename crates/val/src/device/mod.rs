//! What a module requires of a Vulkan device, and whether a profile has it.
//!
//! The rules only say what is needed. [`Profile::meets`] alone compares that with a device.

/// Records a requirement: `need!(survey, index, "vuid", [one of these], "the subject", ...)`.
macro_rules! need {
    ($survey:expr, $at:expr, $vuid:expr, $any_of:expr, $($subject:tt)+) => {
        $survey.record($at.into(), $vuid, $any_of.into_iter().collect(), format_args!($($subject)+))
    };
}

mod cooperative;
mod declarations;
mod floats;
mod guaranteed;
mod images;
mod json;
mod need;
mod operations;
mod profile;
mod rays;
mod registry;
mod stages;
mod variables;

pub use json::ProfileError;
pub use need::{Need, Requirement};
pub use profile::Profile;

use crate::Options;
use crate::facts::{Facts, Measures};
use crate::fault::{Fault, Rule};
use crate::stages::*;
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability, TargetEnv, Version};
use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;

struct Survey<'a> {
    facts: &'a Facts<'a>,
    measures: Measures<'a>,
    /// A few amounts depend on the device, such as the unit in which it allocates a mesh's outputs.
    profile: &'a Profile,
    /// By what is needed, without its amount.
    found: RefCell<FxHashMap<String, Found>>,
}

struct Found {
    requirement: Requirement,
    amount: f64,
    /// The same as an error, for the case that it is not met.
    fault: Box<Fault>,
}

impl<'a> Deref for Survey<'a> {
    type Target = Facts<'a>;

    fn deref(&self) -> &Facts<'a> {
        self.facts
    }
}

impl Survey<'_> {
    /// Of the places that need the same, it keeps the first of those that need the most.
    #[cfg_attr(test, track_caller)]
    fn record(&self, at: Option<usize>, vuid: &str, any_of: Vec<Need>, subject: fmt::Arguments<'_>) {
        let (names, amounts): (Vec<String>, Vec<f64>) = any_of.iter().map(Need::split).unzip();
        let key = if any_of.is_empty() { format!("{vuid} {at:?}") } else { format!("{vuid} {}", names.join(" ")) };
        let (mut found, amount) = (self.found.borrow_mut(), amounts.first().copied().unwrap_or(0.0));
        if found.get(&key).is_some_and(|earlier| earlier.amount >= amount) {
            return;
        }
        let vuid = if vuid.matches('-').count() == 1 { format!("RuntimeSpirv-{vuid}") } else { vuid.into() };
        let public = (!vuid.is_empty()).then(|| format!("VUID-{vuid}"));
        let requirement = Requirement { subject: subject.to_string(), any_of, vuid: public, instruction: at };
        let fault = Fault::new(Rule::Device, &vuid, format_args!("{requirement}"));
        found.insert(key, Found { requirement, amount, fault });
    }

    /// A need for each of these stages among those of a property.
    #[cfg_attr(test, track_caller)]
    fn in_stages(&self, at: Option<usize>, vuid: &str, property: &str, stages: Stages, subject: impl fmt::Display) {
        for (stage, name) in STAGE_FLAGS.into_iter().filter(|row| row.0 & stages != 0) {
            let any_of = vec![Need::Flag { property: property.into(), flag: format!("VK_SHADER_STAGE_{name}") }];
            self.record(at, vuid, any_of, format_args!("{subject} in a {} shader", Names(stage & stages)));
        }
    }
}

#[rustfmt::skip]
const STAGE_FLAGS: [(Stages, &str); 14] = [
    (VERTEX, "VERTEX_BIT"), (CONTROL, "TESSELLATION_CONTROL_BIT"), (EVALUATION, "TESSELLATION_EVALUATION_BIT"),
    (GEOMETRY, "GEOMETRY_BIT"), (FRAGMENT, "FRAGMENT_BIT"), (COMPUTE, "COMPUTE_BIT"), (TASK, "TASK_BIT_EXT"),
    (MESH, "MESH_BIT_EXT"), (RAY_GEN, "RAYGEN_BIT_KHR"), (INTERSECTION, "INTERSECTION_BIT_KHR"),
    (ANY_HIT, "ANY_HIT_BIT_KHR"), (CLOSEST_HIT, "CLOSEST_HIT_BIT_KHR"), (MISS, "MISS_BIT_KHR"), (CALLABLE, "CALLABLE_BIT_KHR"),
];

/// For a part that no device takes.
const NOTHING: [Need; 0] = [];

/// Versions, extensions and features, by the registry's names, with spaces between.
fn any(names: &str) -> impl Iterator<Item = Need> {
    names.split(' ').map(registry::named)
}

fn limit(name: &str, value: u64) -> [Need; 1] {
    [Need::Limit { name: name.into(), index: None, value: value as f64 }]
}

fn limit_at(name: &str, index: usize, value: u64) -> [Need; 1] {
    [Need::Limit { name: name.into(), index: Some(index), value: value as f64 }]
}

fn survey(facts: &Facts<'_>, profile: &Profile) -> Vec<Found> {
    let survey = Survey { facts, measures: Measures::new(facts), profile, found: RefCell::default() };
    declarations::survey(&survey);
    floats::survey(&survey);
    variables::survey(&survey);
    stages::survey(&survey);
    cooperative::types(&survey);
    if facts.has(Capability::ShaderEnqueueAMDX) {
        operations::output_nodes(&survey);
    }
    if facts.has(Capability::GeometryStreams) {
        operations::streams(&survey);
    }
    for i in facts.code() {
        operations::survey(&survey, &i);
        images::survey(&survey, &i);
        rays::survey(&survey, &i);
        cooperative::survey(&survey, &i);
    }
    let mut found: Vec<(String, Found)> = survey.found.into_inner().into_iter().collect();
    found.sort_by(|a, b| (a.1.requirement.instruction, &a.0).cmp(&(b.1.requirement.instruction, &b.0)));
    found.into_iter().map(|(_, found)| found).collect()
}

/// What the module needs beyond what every device has.
pub fn requirements(facts: &Facts<'_>) -> Vec<Requirement> {
    let bare = Profile::new("", Version::new(1, 0));
    let is_open = |need: &Need| match need {
        Need::Limit { name, index, .. } => bare.property(name, index.unwrap_or(0)).is_none(),
        Need::Alignment { .. } => true,
        _ => false,
    };
    let all = survey(facts, &bare).into_iter().map(|found| found.requirement);
    all.filter(|it| !bare.meets(it) || it.any_of.iter().any(is_open)).collect()
}

pub fn check(facts: &Facts<'_>, profile: &Profile) {
    let name = profile.name.replace('%', "%%");
    for Found { requirement, fault, .. } in survey(facts, profile) {
        if facts.faults.is_full() || profile.meets(&requirement) {
            continue;
        }
        let stated = match requirement.any_of.first() {
            Some(Need::Limit { name, index, .. }) => profile.property(name, index.unwrap_or(0)),
            Some(Need::Alignment { name, .. }) => profile.property(name, 0),
            _ => None,
        };
        let fault = match stated {
            _ if requirement.any_of.is_empty() => fault,
            Some(value) => fault.and(format_args!("{name} has {value}")),
            None => fault.and(format_args!("not in {name}")),
        };
        facts.faults.note(requirement.instruction, Err(fault));
    }
}

/// The options under which whatever a device may allow is valid, and left to the requirements.
pub fn lenient(options: &Options, api_version: Version, spirv: Version) -> Options {
    let mut all = TargetEnv::ALL.into_iter().filter(|env| env.is_vulkan());
    let fitting = all.clone().find(|env| env.api_version >= api_version && env.spirv >= spirv).or(all.next_back());
    Options {
        target_env: if options.target_env.is_vulkan() { options.target_env } else { fitting.unwrap_or_default() },
        scalar_block_layout: true,
        workgroup_scalar_block_layout: true,
        allow_local_size_id: true,
        allow_offset_texture_operand: true,
        allow_vulkan_32_bit_bitwise: true,
        ..options.clone()
    }
}
