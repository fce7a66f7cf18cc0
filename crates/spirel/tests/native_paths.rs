//! `hunt` and `reduce` without a shell, on paths as this system spells them: with backslashes on Windows.

mod command;

use command::{expect, read};
use spirel::hunt::{FailureKind, Folder};
use std::fs;
use std::path::MAIN_SEPARATOR as SEPARATOR;
use tempfile::TempDir;

/// A folder with `seeds/seed.spv`, and the shims in `new tools`.
fn workplace() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("seeds")).unwrap();
    fs::write(root.path().join("seeds/seed.spv"), include_bytes!("campaign-version-1/seed.spv")).unwrap();
    expect(&root, "spirel install-shims 'new tools'", 0);
    root
}

#[test]
fn a_campaign_runs_compilers_by_their_paths() {
    let root = workplace();
    let sound = format!(r#"--compiler '"new tools{SEPARATOR}spirv-opt" -O {{in}} -o {{out}}'"#);
    let picky = format!(r#"--compiler '"new tools"{SEPARATOR}spirv-val --max-function-args=2 {{in}}'"#);
    let line = format!("spirel hunt 'seeds{SEPARATOR}seed.spv' {sound} {picky} --count 2");
    assert!(expect(&root, &line, 0).starts_with("variants: 2,"));
    let folder = Folder::open(&root.path().join("hunt")).unwrap();
    let [finding] = folder.findings().collect::<Vec<_>>()[..] else { panic!("only the picky compiler fails") };
    assert_eq!(finding.failure.kind, FailureKind::Crash);
    expect(&root, &format!("spirel val --max-function-args=2 hunt/findings/{}/reduced.spv", finding.name), 1);
}

#[test]
fn the_reducer_runs_a_test_by_its_path() {
    let root = workplace();
    expect(&root, &format!("spirel reduce seeds/seed.spv -o small.spv -- 'new tools{SEPARATOR}spirv-val'"), 0);
    assert!(read(&root, "small.spv").len() < read(&root, "seeds/seed.spv").len() / 2);
}
