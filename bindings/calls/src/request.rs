//! The requests, as the packages spell them in JSON. Each package documents the options and their defaults.

use crate::Failure;
use serde::Deserialize;
use serde_json::Value;
use spirel::{SpecValue, Specialization, TargetEnv};
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Request {
    Optimize {
        target_env: Env,
        flags: Vec<String>,
        constants: Option<BTreeMap<u32, Value>>,
    },
    Validate {
        target_env: Env,
        flags: Vec<String>,
    },
    Assemble {
        target_env: Env,
        preserve_numeric_ids: bool,
    },
    Disassemble {
        header: bool,
        indent: bool,
        friendly_names: bool,
        nested_indent: bool,
        reorder_blocks: bool,
        offsets: bool,
        comments: bool,
    },
    Link {
        create_library: bool,
        allow_partial_linkage: bool,
        allow_pointer_mismatch: bool,
        use_highest_version: bool,
    },
    Reflect {},
    Run(RunOptions),
    Draw(RunOptions),
    Equiv {
        seed: u64,
        jobs: Option<u32>,
        step_budget: Option<u64>,
        exact: bool,
        specialize: bool,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunOptions {
    pub job: Option<String>,
    pub seed: u64,
    pub entry_point: Option<String>,
    pub size: Option<[u32; 3]>,
    pub max_steps: Option<u64>,
}

#[derive(Deserialize)]
#[serde(try_from = "Option<String>")]
pub struct Env(pub Option<TargetEnv>);

impl TryFrom<Option<String>> for Env {
    type Error = String;

    fn try_from(name: Option<String>) -> Result<Env, String> {
        let parse = |name: String| name.parse().map_err(|error| format!("the environment `{name}`: {error}"));
        name.map(parse).transpose().map(Env)
    }
}

pub fn specialization(constants: BTreeMap<u32, Value>) -> Result<Specialization, Failure> {
    constants.into_iter().try_fold(Specialization::new(), |values, (id, value)| {
        let number =
            value.as_number().and_then(|it| it.as_i128().map(SpecValue::Int).or(it.as_f64().map(SpecValue::Float)));
        let value =
            number.or(value.as_bool().map(SpecValue::Bool)).or(value.as_str().map(|it| SpecValue::Text(it.into())));
        let unfit =
            || Failure::usage(format!("constant {id} needs a boolean, a finite number or a literal as a string"));
        Ok(values.with(id, value.ok_or_else(unfit)?))
    })
}
