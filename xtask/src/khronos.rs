//! The shape of Khronos's JSON grammars.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
pub struct Grammar {
    #[serde(default)]
    pub copyright: Vec<String>,
    pub instructions: Vec<Entry>,
    #[serde(default)]
    pub operand_kinds: Vec<Kind>,
}

/// An instruction or an enumerant.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Entry {
    #[serde(alias = "opname", alias = "enumerant")]
    pub name: String,
    #[serde(alias = "opcode")]
    value: serde_json::Value,
    pub class: String,
    pub aliases: Vec<String>,
    #[serde(alias = "parameters")]
    pub operands: Vec<Operand>,
    pub capabilities: Vec<String>,
    pub extensions: Vec<String>,
    pub version: Option<String>,
    #[serde(rename = "lastVersion")]
    pub last_version: Option<String>,
}

#[derive(Deserialize)]
pub struct Operand {
    pub kind: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub quantifier: String,
}

#[derive(Deserialize)]
pub struct Kind {
    pub kind: String,
    pub category: String,
    #[serde(default)]
    pub enumerants: Vec<Entry>,
}

impl Entry {
    pub fn value(&self) -> u32 {
        let text = self.value.to_string();
        let text = text.trim_matches('"');
        let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16));
        parsed.unwrap_or_else(|_| panic!("{} has the value {text}", self.name))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }
}

pub fn read(path: &Path) -> Result<Grammar> {
    let parse = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    parse().with_context(|| path.display().to_string())
}
