//! The command lines and library calls that both toolchains take.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;

#[derive(Clone, Copy)]
pub enum Reads {
    Module,
    Listing,
    /// The module, and the module after a pass.
    BeforeAndAfter,
}

pub struct Job {
    pub name: String,
    group: &'static str,
    pub work: Work,
    pub reads: Reads,
}

pub enum Work {
    /// A subcommand, whose namesake is `spirv-` and its name.
    Tool {
        name: &'static str,
        args: Vec<String>,
    },
    /// A function of the crate. SPIRV-Tools is reached from Rust through its C interface, so that is its match.
    RustCall(&'static str),
    CCall(&'static str),
}

const TOOLS: &[(&str, &[&str], Reads)] = &[
    ("val", &[], Reads::Module),
    ("dis", &[], Reads::Module),
    ("as", &["-o", "-"], Reads::Listing),
    ("link", &["--create-library", "-o", "-"], Reads::Module),
    ("diff", &[], Reads::BeforeAndAfter),
    ("cfg", &[], Reads::Module),
    ("lint", &[], Reads::Module),
    ("objdump", &["--source"], Reads::Module),
];

/// Each call's name in the crate and in `libspirv.h`.
const CALLS: &[(&str, &str, Reads)] = &[
    ("validate", "spvValidateBinary", Reads::Module),
    ("optimize", "spvOptimizerRun", Reads::Module),
    ("assemble", "spvTextToBinary", Reads::Listing),
    ("disassemble", "spvBinaryToText", Reads::Module),
];

const PIPELINES: &[&str] = &["-O", "-Os", "--legalize-hlsl"];

/// A value for each shape of argument that the help shows.
const ARGUMENTS: &[(&str, &str)] = &[
    ("N", "4"),
    ("\"ID:VALUE ...\"", "9999:1"),
    ("\"SET:BINDING ...\"", "99:99"),
    ("FROM:TO", "0:1"),
    ("NAME:RULE", "Uniforms:std140"),
    ("LIVE,...", "0"),
    ("add|remove", "add"),
    ("OLD:NEW", "main:start"),
    ("NAME", "main"),
];

/// The flags that name passes, which the help lists from the pipelines on.
fn flags(spirel: &Path) -> Result<Vec<String>> {
    let help = Command::new(spirel).args(["opt", "--help"]).output();
    let help = String::from_utf8(help.with_context(|| format!("cannot run {}", spirel.display()))?.stdout)?;
    let usages = help.lines().skip_while(|&line| line != "Pipelines:").filter(|line| line.starts_with("  -"));
    usages.map(spell).collect()
}

/// A flag as the help shows it, with a value if it needs one.
fn spell(usage: &str) -> Result<String> {
    match usage.trim().split_once('=') {
        None => Ok(usage.trim().into()),
        Some((name, _)) if name.ends_with('[') => Ok(name.trim_end_matches('[').into()),
        Some((name, shape)) => {
            let value = ARGUMENTS.iter().find(|row| row.0 == shape).with_context(|| format!("{name} needs a value"))?;
            Ok(format!("{name}={}", value.1))
        }
    }
}

/// The jobs and groups of these names, or all jobs if there is no name.
pub fn select(spirel: &Path, names: &[String]) -> Result<Vec<Job>> {
    let tools = TOOLS.iter().map(|&(tool, args, reads)| Job {
        name: tool.into(),
        group: "tools",
        work: Work::Tool { name: tool, args: args.iter().map(|&arg| arg.into()).collect() },
        reads,
    });
    let passes = flags(spirel)?.into_iter().map(|flag| Job {
        name: flag.split('=').next().unwrap_or_default().into(),
        group: if PIPELINES.contains(&&*flag) { "pipelines" } else { "flags" },
        work: Work::Tool { name: "opt", args: vec![flag, "-o".into(), "-".into()] },
        reads: Reads::Module,
    });
    let calls = CALLS.iter().flat_map(|&(call, in_c, reads)| {
        let job = |name, work| Job { name, group: "calls", work, reads };
        [job(format!("spirel::{call}"), Work::RustCall(call)), job(in_c.into(), Work::CCall(call))]
    });
    let mut jobs: Vec<Job> = tools.chain(calls).chain(passes).collect();
    let is_called = |job: &Job, name: &str| job.name == name || job.group == name;
    for name in names {
        ensure!(jobs.iter().any(|job| is_called(job, name)), "no job is called `{name}`");
    }
    jobs.retain(|job| names.is_empty() || names.iter().any(|name| is_called(job, name)));
    Ok(jobs)
}

#[test]
fn every_flag_can_be_given() {
    for flag in spirel::opt::flags().iter().flat_map(|topic| topic.1) {
        spirel::Optimizer::default().flag(&spell(&flag.usage()).unwrap()).unwrap();
    }
}
