//! The tables that `cargo xtask vulkan` takes from Vulkan's registry.

use super::Need;
use spirel_grammar::{Capability, OperandKind, Version};

fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

/// For a message about what the tables lack, which a later Vulkan may have.
pub fn as_of(providers: &[Need]) -> String {
    let header = include_str!("../generated/providers.txt").lines().next().unwrap_or_default();
    let version = header.trim_end_matches('.').rsplit(' ').next().unwrap_or_default();
    if providers.is_empty() { format!(", as of Vulkan {version}") } else { String::new() }
}

fn providers(is_wanted: impl Fn(&str) -> bool) -> Vec<Need> {
    let rows = rows(include_str!("../generated/providers.txt")).filter(|(name, _)| is_wanted(name));
    rows.flat_map(|(_, providers)| providers.split(' ')).map(named).collect()
}

/// What provides a capability, under any of its names. Empty if nothing does.
pub fn for_capability(capability: Capability) -> Vec<Need> {
    let names = OperandKind::Capability.enumerants();
    providers(|name| names.find(name.as_bytes()).is_some_and(|entry| entry.value == capability.0))
}

pub fn for_extension(extension: &[u8]) -> Vec<Need> {
    providers(|name| name.as_bytes() == extension && name.starts_with("SPV_"))
}

/// The features whose names `name` starts with: the structure, the member, and all that together makes it mandatory.
pub fn mandatory_features(name: &str) -> impl Iterator<Item = (&'static str, &'static str, Vec<Need>)> {
    rows(include_str!("../generated/mandatory_features.txt")).filter_map(move |(feature, conditions)| {
        let (structure, member) = feature.split_once('.').filter(|(_, member)| name.starts_with(member))?;
        Some((structure, member, conditions.split(' ').map(named).collect()))
    })
}

/// The value of a stage, a subgroup feature or a kind of float independence.
pub fn constant(name: &str) -> Option<u32> {
    rows(include_str!("../generated/flags.txt")).find(|row| row.0 == name)?.1.parse().ok()
}

/// A version, an extension, a feature, or `property=flag`, as the registry writes them.
pub fn named(name: &str) -> Need {
    let minor = name.strip_prefix("VK_VERSION_1_").and_then(|minor| minor.parse().ok());
    match (minor, name.split_once('=')) {
        (Some(minor), _) => Need::Version(Version::new(1, minor)),
        (_, Some((property, flag))) => Need::Flag { property: property.into(), flag: flag.into() },
        _ if name.starts_with("VK_") => Need::Extension(name.into()),
        _ => Need::Feature(name.into()),
    }
}
