//! What a device, or every device of some class, is known to have.

use super::need::is_floor;
use super::{Need, Requirement, guaranteed, registry};
use spirel_grammar::Version;
use std::collections::{BTreeMap, BTreeSet};

/// A Vulkan version with extensions, features and properties, by their names in Vulkan.
///
/// What is not stated is what Vulkan guarantees: the features that the version and the extensions make
/// mandatory, and the least limits that it allows.
///
/// ```
/// use spirel_grammar::Version;
/// use spirel_val::{Need, Profile};
///
/// let mut profile = Profile::new("my device", Version::new(1, 3));
/// profile.add_extension("VK_EXT_mesh_shader").set_feature("shaderInt64", true);
/// profile.set_property("maxComputeWorkGroupSize", [1024, 1024, 64]);
/// assert!(profile.has(&Need::Feature("meshShader".into())));
/// assert!(!profile.has(&Need::Feature("shaderFloat64".into())));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// How messages name it.
    pub name: String,
    /// The version of Vulkan.
    pub api_version: Version,
    extensions: BTreeSet<String>,
    /// Features and flags are numbers too.
    values: BTreeMap<String, Vec<f64>>,
    /// Every device has one of each list, but which is open.
    pub(super) choices: Vec<Vec<Profile>>,
}

/// The one name of a structure's member. Some have two, and a few older extensions share a name with a later one.
pub(super) fn key(structure: &str, member: &str) -> String {
    match (structure.trim_start_matches("VkPhysicalDevice"), member) {
        ("SubgroupProperties", "supportedStages") => "subgroupSupportedStages".into(),
        ("SubgroupProperties", "supportedOperations") => "subgroupSupportedOperations".into(),
        ("SubgroupProperties", "quadOperationsInAllStages") => "subgroupQuadOperationsInAllStages".into(),
        ("MeshShaderFeaturesNV" | "MeshShaderPropertiesNV", _) => format!("{member}NV"),
        ("CooperativeMatrixFeaturesNV" | "CooperativeMatrixPropertiesNV", _) => format!("{member}NV"),
        ("BufferDeviceAddressFeaturesEXT" | "BufferAddressFeaturesEXT", _) => format!("{member}EXT"),
        _ => member.into(),
    }
}

impl Profile {
    /// A profile with only what this version of Vulkan guarantees.
    pub fn new(name: impl Into<String>, api_version: Version) -> Profile {
        Profile {
            name: name.into(),
            api_version,
            extensions: BTreeSet::new(),
            values: BTreeMap::new(),
            choices: Vec::new(),
        }
    }

    /// Adds a device extension, such as `VK_KHR_shader_clock`.
    pub fn add_extension(&mut self, name: impl Into<String>) -> &mut Profile {
        self.extensions.insert(name.into());
        self
    }

    /// Sets a feature, or a property that is true or false. `false` also takes away a mandatory feature.
    ///
    /// The members of the structures of `VK_NV_mesh_shader` and `VK_NV_cooperative_matrix` take `NV` after
    /// their names, and those of `VK_EXT_buffer_device_address` take `EXT`.
    pub fn set_feature(&mut self, name: impl Into<String>, is_supported: bool) -> &mut Profile {
        self.set_property(name, [u8::from(is_supported)])
    }

    /// Sets a limit or another property, with a number for each element. Flags and enumerations take their values
    /// in Vulkan. The names for subgroups are those of `VkPhysicalDeviceVulkan11Properties`.
    pub fn set_property(
        &mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<f64>>,
    ) -> &mut Profile {
        self.values.insert(name.into(), values.into_iter().map(Into::into).collect());
        self
    }

    /// Adds a value that holds beside any that is already there.
    pub(super) fn merge(&mut self, name: String, values: Vec<f64>) {
        let better = |old: f64, new: f64| match () {
            _ if name.ends_with("Stages") || name.ends_with("Operations") => f64::from(old as u32 | new as u32),
            _ if name.ends_with("Independence") => new,
            _ if is_floor(&name) => old.min(new),
            _ => old.max(new),
        };
        let old = self.values.get(&name).map_or(&[][..], Vec::as_slice);
        let merged =
            values.iter().enumerate().map(|(n, &new)| old.get(n).map_or(new, |&old| better(old, new))).collect();
        self.values.insert(name, merged);
    }

    pub(super) fn states(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub(super) fn has_extension(&self, name: &str) -> bool {
        self.extensions.contains(name)
    }

    /// An element of a property, as stated or guaranteed.
    pub fn property(&self, name: &str, index: usize) -> Option<f64> {
        match self.values.get(name) {
            Some(values) => values.get(index).copied(),
            None => guaranteed::property(self, name, index),
        }
    }

    /// `depth` bounds the steps from one mandatory feature to another.
    fn has_feature(&self, name: &str, depth: u8) -> bool {
        let holds = |need: &Need| match need {
            Need::Feature(other) => depth > 0 && self.has_feature(other, depth - 1),
            _ => self.has(need),
        };
        let is_mandatory = || {
            let mut rules = registry::mandatory_features(name);
            rules.any(|(structure, member, conditions)| key(structure, member) == name && conditions.iter().all(holds))
        };
        self.property(name, 0).map_or_else(is_mandatory, |value| value != 0.0)
    }

    /// Whether every device of the profile has this. A limit that is neither stated nor guaranteed is taken as met.
    pub fn has(&self, need: &Need) -> bool {
        match need {
            Need::Version(version) => self.api_version >= *version,
            Need::Extension(name) => self.has_extension(name),
            Need::Feature(name) => self.has_feature(name, 2),
            Need::Flag { property, flag } => {
                self.property(property, 0).zip(registry::constant(flag)).is_some_and(|(all, bit)| all as u32 & bit != 0)
            }
            Need::Setting { property, value } => self.property(property, 0) == registry::constant(value).map(f64::from),
            Need::Limit { name, index, value } => self
                .property(name, index.unwrap_or(0))
                .is_none_or(|limit| if is_floor(name) { limit <= *value } else { limit >= *value }),
            Need::Alignment { name, offset } => {
                self.property(name, 0).is_none_or(|unit| offset.is_multiple_of(unit as u64))
            }
        }
    }

    /// Whether every device of the profile has one of the things that would meet a requirement.
    pub fn meets(&self, requirement: &Requirement) -> bool {
        // A choice adds only what it states, since the rest is this profile's to say.
        let adds = |choice: &Profile, need: &Need| match need {
            Need::Limit { name, .. } | Need::Alignment { name, .. } if !choice.states(name) => false,
            _ => choice.has(need),
        };
        let suffices = |choice: &Profile| requirement.any_of.iter().any(|need| adds(choice, need));
        requirement.any_of.iter().any(|need| self.has(need))
            || self.choices.iter().any(|list| list.iter().all(suffices))
    }
}
