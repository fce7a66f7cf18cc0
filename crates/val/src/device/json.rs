//! Reads Vulkan Profiles JSON.

use super::profile::key;
use super::{Profile, registry};
use serde::Deserialize;
use serde_json::Value;
use spirel_grammar::Version;
use std::collections::{BTreeMap, BTreeSet};
use thiserror::Error;

/// Why a text gives no profile.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// It is not JSON, or not of the Vulkan Profiles schema.
    #[error("expected Vulkan Profiles JSON, as `vulkaninfo --json` writes: {0}")]
    Syntax(String),
    /// It has several profiles, or none, and no name was given. Holds their names.
    #[error("it has {} profiles instead of one: {}", .0.len(), .0.join(", "))]
    Unnamed(Vec<String>),
    /// A profile that was asked for, or that another builds on, is not there.
    #[error("there is no profile `{name}`, only {}", known.join(", "))]
    NoProfile {
        /// The one that is missing.
        name: String,
        /// Those that are there.
        known: Vec<String>,
    },
    /// A profile names a block of capabilities that is not there.
    #[error("the profile `{0}` names the capabilities `{1}`, which are not there")]
    NoCapabilities(String, String),
    /// A profile's `api-version` is not a version of Vulkan.
    #[error("the profile `{0}` has the api-version `{1}`; expected one such as 1.3.204")]
    Version(String, String),
}

#[derive(Deserialize)]
struct Document {
    capabilities: BTreeMap<String, Block>,
    profiles: BTreeMap<String, Entry>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Block {
    extensions: BTreeMap<String, Value>,
    features: BTreeMap<String, Value>,
    properties: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "api-version")]
    api_version: String,
    #[serde(default)]
    profiles: Vec<String>,
    #[serde(default)]
    capabilities: Vec<Choice>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice {
    Always(String),
    OneOf(Vec<String>),
}

impl Profile {
    /// Reads the profile of this name, or the only one, from Vulkan Profiles JSON.
    pub fn from_json(text: impl AsRef<[u8]>, name: Option<&str>) -> Result<Profile, ProfileError> {
        Profile::from_json_files([text], name)
    }

    /// The same from several files, for a profile of the first that builds on profiles of the others.
    pub fn from_json_files(
        texts: impl IntoIterator<Item = impl AsRef<[u8]>>,
        name: Option<&str>,
    ) -> Result<Profile, ProfileError> {
        let documents = texts.into_iter().map(|text| parse(text.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let names =
            |documents: &[Document]| documents.iter().flat_map(|it| it.profiles.keys().cloned()).collect::<Vec<_>>();
        let own = names(&documents[..documents.len().min(1)]);
        let name = match (name, &own[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => return Err(ProfileError::Unnamed(own)),
        };
        let (mut profile, mut work, mut seen) = (Profile::new(name, Version::new(1, 0)), vec![name], BTreeSet::new());
        while let Some(name) = work.pop() {
            let Some((document, entry)) = documents.iter().find_map(|it| Some((it, it.profiles.get(name)?))) else {
                return Err(ProfileError::NoProfile { name: name.into(), known: names(&documents) });
            };
            if seen.insert(name) {
                profile.add_entry(document, name, entry)?;
                work.extend(entry.profiles.iter().map(String::as_str));
            }
        }
        Ok(profile)
    }

    fn add_entry(&mut self, document: &Document, name: &str, entry: &Entry) -> Result<(), ProfileError> {
        let minor = entry.api_version.strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse().ok());
        let minor = minor.ok_or_else(|| ProfileError::Version(name.into(), entry.api_version.clone()))?;
        self.api_version = self.api_version.max(Version::new(1, minor));
        let block = |block: &String| {
            document.capabilities.get(block).ok_or_else(|| ProfileError::NoCapabilities(name.into(), block.clone()))
        };
        for choice in &entry.capabilities {
            match choice {
                Choice::Always(name) => self.add_block(block(name)?),
                Choice::OneOf(names) if names.is_empty() => {}
                Choice::OneOf(names) => {
                    let alone = |name| {
                        let mut choice = Profile::new(name, Version::new(1, 0));
                        choice.add_block(block(name)?);
                        Ok(choice)
                    };
                    self.choices.push(names.iter().map(alone).collect::<Result<_, _>>()?);
                }
            }
        }
        Ok(())
    }

    fn add_block(&mut self, block: &Block) {
        for name in block.extensions.keys() {
            self.add_extension(name);
        }
        for (structure, members) in block.features.iter().chain(&block.properties) {
            self.add_members(structure, members);
        }
    }

    fn add_members(&mut self, structure: &str, members: &Value) {
        for (member, value) in members.as_object().into_iter().flatten() {
            match numbers(value) {
                Some(values) => self.merge(key(structure, member), values),
                None => self.add_members(structure, value),
            }
        }
    }
}

fn parse(text: &[u8]) -> Result<Document, ProfileError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    // A driver's name need not be UTF-8.
    serde_json::from_str(&String::from_utf8_lossy(text)).map_err(|error| ProfileError::Syntax(error.to_string()))
}

/// A member's elements. `None` for a structure within a structure, and for text.
fn numbers(value: &Value) -> Option<Vec<f64>> {
    match value {
        Value::Bool(is_set) => Some(vec![u8::from(*is_set).into()]),
        Value::String(name) => Some(vec![registry::constant(name).map(f64::from).or(name.parse().ok())?]),
        Value::Array(flags) if flags.iter().all(Value::is_string) => Some(vec![
            flags.iter().filter_map(|flag| registry::constant(flag.as_str()?)).fold(0, |all, bit| all | bit).into(),
        ]),
        Value::Array(elements) => elements.iter().map(Value::as_f64).collect(),
        Value::Object(extent) => ["width", "height"].iter().map(|&side| extent.get(side)?.as_f64()).collect(),
        _ => Some(vec![value.as_f64()?]),
    }
}
