//! A case for every check. The cases are the lines of `tests/rules/*.txt`, written as [`sketch`] describes, each
//! followed by what the validator says of it, indented. `BLESS=1 cargo test -p spirel-val` writes those lines.

mod sketch;
mod vuids;

use crate::{Profile, Report, Review, Severity};
use sketch::Sketch;
use spirel_binary::Module;
use std::collections::BTreeSet;
use std::fs;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

/// The file and line of each check whose fault has got into a report.
static REACHED: Mutex<BTreeSet<(&str, u32)>> = Mutex::new(BTreeSet::new());

/// Starts the outcome of a case that is no module at all.
const BROKEN: &str = "broken: ";

pub fn reach(site: &'static Location<'static>) {
    REACHED.lock().unwrap().insert((site.file(), site.line()));
}

fn files_under(folder: &str) -> Vec<PathBuf> {
    let all = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).sort_by_file_name();
    all.into_iter().map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}

/// What the validator says of a case, a line for each message. `||` parts the stages of a pipeline.
fn verdict(shared: &str, case: &str) -> Vec<String> {
    let sketches: Vec<Sketch> = match case.split("||").map(|stage| Sketch::new(&format!("{shared}; {stage}"))).collect()
    {
        Ok(sketches) => sketches,
        Err(error) => return vec![format!("{BROKEN}{error}")],
    };
    let modules: Vec<Module<'_>> = sketches.iter().map(|sketch| sketch::parse(&sketch.words).expect(case)).collect();
    let Sketch { options, profile, .. } = &sketches[0];
    let profile =
        profile.as_ref().map(|name| Profile::from_json(include_str!("../../tests/profiles.json"), Some(name)).unwrap());
    let review = Review { strict: false, profile: profile.as_ref() };
    let reports = match &modules[..] {
        [only] => vec![review.module(only, options)],
        all => review.pipeline(&all.iter().collect::<Vec<_>>(), options, &[]),
    };
    let lines = |(sketch, report): (&Sketch, Report)| {
        let line = |it: crate::Diagnostic| {
            let severity = if it.severity == Severity::Error { "error" } else { "warning" };
            let vuid = it.vuid.map_or(String::new(), |vuid| format!(" ({vuid})"));
            format!("{severity}[{}]: {}{vuid}", it.rule, sketch.with_names(&it.message))
        };
        report.diagnostics.into_iter().map(line).collect::<Vec<_>>()
    };
    let all: Vec<String> = sketches.iter().zip(reports).flat_map(lines).collect();
    if all.is_empty() { vec!["valid".into()] } else { all }
}

/// Each file of cases, with its text as it should be.
static OUTCOMES: LazyLock<Vec<(PathBuf, String)>> = LazyLock::new(|| {
    let run = |path: PathBuf| {
        let (text, mut shared, mut outcome) = (fs::read_to_string(&path).unwrap(), "", String::new());
        for line in text.lines().filter(|line| !line.starts_with(' ')) {
            outcome += &format!("{line}\n");
            match line.strip_prefix('@') {
                Some(items) => shared = items,
                None if line.is_empty() || line.starts_with('#') => {}
                None => outcome.extend(verdict(shared, line).iter().map(|message| format!("    {message}\n"))),
            }
        }
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, &outcome).unwrap();
        }
        (path, outcome)
    };
    files_under("tests/rules").into_iter().map(run).collect()
});

#[test]
fn cases_get_their_messages() {
    for (path, outcome) in &*OUTCOMES {
        let text = fs::read_to_string(path).unwrap();
        let pairs = text.lines().chain([""]).zip(outcome.lines().chain([""]));
        for (number, (stated, found)) in (1..).zip(pairs) {
            assert!(stated == found && !found.contains(BROKEN), "{}:{number}: found\n{found}", path.display());
        }
    }
}

#[test]
fn every_check_has_a_case() {
    const CHECKS: [&str; 6] = ["ensure!(", "fail!(", "need!(", ".wrong_operand(", ".wrong_result(", ".in_stages("];
    LazyLock::force(&OUTCOMES);
    LazyLock::force(&vuids::OF_BUILT_INS);
    let (reached, mut missing) = (REACHED.lock().unwrap(), Vec::new());
    for path in
        files_under("src").into_iter().filter(|path| !path.ends_with("fault.rs") && !path.ends_with("tests/mod.rs"))
    {
        let text = fs::read_to_string(&path).unwrap();
        // The two that forward their caller's place hold no check of their own.
        let is_check = |line: &str| CHECKS.iter().any(|check| line.contains(check)) && !line.contains("//");
        let is_forwarded = |line: &str| {
            line.contains("fail!(ResultType, \"the result type of") || line.contains("\"{operand} must be {want}")
        };
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| is_check(line) && !is_forwarded(line)) {
            if !reached.iter().any(|&(file, at)| at == number && path.ends_with(file)) {
                missing.push(format!("{}:{number}: {}", path.display(), line.trim()));
            }
        }
    }
    assert!(missing.is_empty(), "{} checks have no case in tests/rules:\n{}", missing.len(), missing.join("\n"));
}

#[test]
fn a_percent_sign_in_a_name_is_not_an_id() {
    let text = "OpCapability Shader OpCapability Float64 OpExtension \"%1\" OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %1 \"main\" OpExecutionMode %1 LocalSize 1 1 1
        OpName %1 \"main\" %void = OpTypeVoid %fn = OpTypeFunction %void
        %1 = OpFunction %void None %fn %entry = OpLabel OpReturn OpFunctionEnd";
    let module = spirel_binary::Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap());
    let profile = crate::Profile::new("%1 of 95%%", spirel_grammar::Version::new(1, 3));
    let report = crate::Review { strict: false, profile: Some(&profile) }.module(&module.unwrap(), &Default::default());
    assert!(report.diagnostics[0].message.ends_with("(not in %1 of 95%%)"), "{report}");
    assert!(report.diagnostics[1].message.contains("the extension \\x251,"), "{report}");
}
