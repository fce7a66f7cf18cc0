//! A finding's `reproduce.sh`, which fails for as long as the defect is there.

use super::subject::{COMPARISON, quote};
use super::{Campaign, Case, FailureKind};

const START: &str = r#"#!/bin/sh
# Fails while the defect is there. Give it reduced.spv to try that instead.
set -e
finding=$(CDPATH= cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
in=$work/in.spv out=$work/out.spv module=${1:-variant.spv}
if [ -e "$finding/$module" ]; then module=$finding/$module; fi
cp "$module" "$in"
"#;

pub(super) fn script(campaign: &Campaign, case: &Case) -> String {
    let mut lines = Vec::new();
    let (kind, seconds) = (case.failure.kind, campaign.time_limit.as_secs_f64().ceil());
    let is_drivers = case.failure.is_drivers();
    if let Some(compiler) = case.compiler {
        if let Ok(folder) = std::env::current_dir() {
            let folder = quote([&*folder.to_string_lossy()]);
            lines.push("# The campaign ran here, which is where the compiler's relative paths start.".into());
            lines.push(format!("if [ -d {folder} ]; then cd {folder}; fi"));
        }
        let limit =
            if kind == FailureKind::Hang && !is_drivers { format!("timeout {seconds} ") } else { String::new() };
        lines.push(limit + &compiler.for_shell());
    }
    let compares = is_drivers || kind == FailureKind::WrongResult;
    if case.compiler.is_some() && (compares || kind == FailureKind::InvalidOutput) {
        let rules = quote(campaign.rule_flags.iter().map(String::as_str));
        lines.push(format!(r#"spirel val "$out" {rules}"#).trim_end().into());
    }
    if compares {
        let pair = if case.compiler.is_some() { r#""$in" "$out""# } else { r#""$finding/original.spv" "$in""# };
        let effort = format!("--jobs={} --step-budget={}", COMPARISON.jobs, COMPARISON.step_budget);
        lines.push(match campaign.driver {
            // Here status 2 may mean that there is no driver, which must not pass for a fix.
            Some(_) => format!("spirel equiv {pair} {effort} --device=vulkan --time-limit={seconds}"),
            None => format!("spirel equiv {pair} {effort} || [ $? = 2 ] # What cannot be judged is no finding."),
        });
    }
    format!("{START}{}\n", lines.join("\n"))
}
