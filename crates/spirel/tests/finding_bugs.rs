//! `fuzz`, `reduce` and `hunt` on real files. Shell scripts stand in for tests and faulty compilers.
#![cfg(unix)]

mod command;

use command::{expect, read, run};
use spirel::hunt::{FailureKind, Folder};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Refuses modules that a certain transformation has touched.
const PICKY: &str = "--compiler 'spirel val --max-function-args=2 {in}'";

fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/campaign-version-1")
}

/// A folder with `seeds/seed.spv`.
fn workplace() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("seeds")).unwrap();
    fs::copy(stored().join("seed.spv"), root.path().join("seeds/seed.spv")).unwrap();
    root
}

fn records(root: &TempDir, name: &str) -> usize {
    let json: serde_json::Value = serde_json::from_slice(&read(root, &format!("{name}.transformations_json"))).unwrap();
    json["transformation"].as_array().unwrap().len()
}

#[test]
fn a_variant_replays_without_its_donors_and_shrinks() {
    let root = workplace();
    fs::write(root.path().join("donors.txt"), "seeds/seed.spv\nmissing.spv\n").unwrap();
    let notes =
        expect(&root, "spirel fuzz seeds/seed.spv -o a.spv --seed=1 --donors=donors.txt --enable-all-passes", 0);
    assert!(notes.starts_with("note: skipping the donor missing.spv") && notes.lines().count() == 1, "{notes}");
    assert!(String::from_utf8(read(&root, "a.transformations")).unwrap().contains("addFunction"));
    expect(&root, "spirel fuzz seeds/seed.spv -o b.spv --replay=a.transformations", 0);
    assert_eq!(read(&root, "a.spv"), read(&root, "b.spv"));
    for (range, count) in [(5, 5), (-5, records(&root, "a") - 5)] {
        expect(
            &root,
            &format!("spirel fuzz seeds/seed.spv -o b.spv --replay=a.transformations --replay-range={range}"),
            0,
        );
        assert_eq!(records(&root, "b"), count);
    }
    let test = r#"sh -c 'spirel dis "$0" | grep -q OpInBoundsAccessChain'"#;
    expect(
        &root,
        &format!(
            "spirel fuzz seeds/seed.spv -o c.spv --shrink=a.transformations --shrinker-temp-file-prefix=try -- {test}"
        ),
        0,
    );
    assert!((1..=3).contains(&records(&root, "c")));
    assert_eq!(read(&root, "try0000.spv"), read(&root, "a.spv"));
}

#[test]
fn a_donor_list_gives_the_same_variant_however_it_was_saved() {
    let root = workplace();
    fs::write(root.path().join("seeds/光 b.spvasm"), include_str!("../../../examples/lighting.spvasm")).unwrap();
    let variant = |list: &str| {
        fs::write(root.path().join("donors.txt"), list).unwrap();
        let line = "spirel fuzz seeds/seed.spv -o a.spv --seed=1 --donors=donors.txt --enable-all-passes";
        assert_eq!(expect(&root, line, 0), "", "{list:?}");
        read(&root, "a.spv")
    };
    let (first, last) = ("seeds/seed.spv", "seeds/光 b.spvasm");
    let clean = variant(&format!("{first}\n{last}\n"));
    assert!(variant(first) != clean && variant(last) != clean, "losing a line would go unseen");
    for list in [
        format!("{first}\r\n{last}\r\n"),
        format!("{first}\r{last}\r"),
        format!("\u{feff}{first}\n{last}\n"),
        format!("\t{first}\t\n\t\n {last} \t\n"),
        format!("{first}\n{last}"),
        format!("\u{feff}\t{first} \r\n\r\n{last}"),
    ] {
        assert!(variant(&list) == clean, "{list:?}");
    }
}

#[test]
fn the_reducer_runs_the_test_and_writes_nothing_for_a_dull_module() {
    let root = workplace();
    expect(&root, r#"spirel reduce seeds/seed.spv -o small.spv -- sh -c 'spirel dis "$0" | grep -q OpUDiv'"#, 0);
    let listing = expect(&root, "spirel dis small.spv --no-header", 0);
    assert!(listing.contains("OpUDiv") && listing.lines().count() < 16, "{listing}");
    assert!(expect(&root, "spirel reduce seeds/seed.spv -o none.spv false", 1).contains("nothing to reduce"));
    assert!(!root.path().join("none.spv").exists());
}

#[test]
fn each_kind_of_failure_is_found_and_can_be_reproduced() {
    let miscompile = r#"spirel dis "$1" | sed s/OpLogicalNot/OpCopyObject/ | spirel as - -o "$2""#;
    let compilers = [
        (FailureKind::WrongResult, miscompile, "--count 1"),
        (FailureKind::InvalidOutput, r#"head -c 60 "$1" > "$2""#, "--count 1"),
        (FailureKind::Crash, "echo '<b>error</b> 7' >&2; kill -SEGV $$", "--count 2"),
        (FailureKind::Hang, "exec sleep 60", "--count 1 --time-limit 0.05s"),
    ];
    for (kind, script, options) in compilers {
        let root = workplace();
        fs::write(root.path().join("my compiler"), script).unwrap();
        let compiler = format!("sh \"{}/my compiler\" {{in}} {{out}}", root.path().display());
        expect(&root, &format!("spirel hunt seeds --compiler '{compiler}' {options}"), 0);
        let folder = Folder::open(&root.path().join("hunt")).unwrap();
        let [finding] = folder.findings().collect::<Vec<_>>()[..] else { panic!("not one finding of {kind:?}") };
        assert_eq!(finding.failure.kind, kind);
        let negates = |kind: &String| kind == "swapBranchArms" || kind == "invertComparison" || kind == "addEquation";
        assert_eq!(finding.transformations.iter().any(negates), kind == FailureKind::WrongResult);
        assert!(finding.transformations.len() <= 4, "{:?}", finding.transformations);
        let reproduce = format!("sh hunt/findings/{}/reproduce.sh", finding.name);
        for module in ["variant.spv", "reduced.spv"] {
            assert!(!run(&root, &format!("{reproduce} {module}")).status.success());
        }
        fs::write(root.path().join("my compiler"), r#"cp "$1" "$2""#).unwrap();
        expect(&root, &reproduce, 0);
        let page = String::from_utf8(read(&root, "hunt/index.html")).unwrap();
        assert!(page.contains(&finding.name) && !page.contains("<b>"));
    }
}

#[test]
fn shards_share_the_trials_and_a_killed_campaign_resumes() {
    let root = workplace();
    let hunt = |options: &str| {
        expect(&root, &format!("spirel hunt seeds --compiler 'sh -c \"echo >> calls\" {{in}}' {options}"), 0)
    };
    assert!(hunt("--count 5 --shard 1/2").starts_with("variants: 2,"));
    let journal = read(&root, "hunt/journal-1-of-2.jsonl");
    fs::write(root.path().join("hunt/journal-1-of-2.jsonl"), &journal[..journal.len() - 4]).unwrap();
    assert!(hunt("--count 5 --shard 2/2").starts_with("variants: 4,"));
    assert!(hunt("--count 5 --shard 1/2").starts_with("variants: 5,"));
    assert!(hunt("--count 5").starts_with("variants: 5,"));
    assert_eq!(read(&root, "calls").len(), 6);
    assert!(expect(&root, &format!("spirel hunt seeds {PICKY}"), 1).contains("other compilers"));
    assert!(expect(&root, &format!("spirel hunt seeds {PICKY} -o seeds"), 1).contains("other files"));
    assert!(
        expect(&root, "spirel hunt seeds --compiler './missing {in}' -o other", 1).contains("cannot run ./missing")
    );
}

#[test]
fn a_campaign_of_version_1_opens_and_goes_on() {
    let root = workplace();
    expect(&root, &format!("cp -R '{}/hunt' hunt", stored().display()), 0);
    let before = Folder::open(&root.path().join("hunt")).unwrap();
    let [finding] = before.findings().collect::<Vec<_>>()[..] else { panic!("it has one finding") };
    assert_eq!((before.trial_count(), &finding.transformations[..]), (2, &["addParameter".to_string()][..]));
    let files = format!("hunt/findings/{}", finding.name);
    expect(
        &root,
        &format!("spirel fuzz {files}/original.spv -o again.spv --replay={files}/variant.transformations"),
        0,
    );
    assert_eq!(read(&root, "again.spv"), read(&root, &format!("{files}/variant.spv")));
    assert!(expect(&root, &format!("spirel hunt seeds {PICKY} --count 3"), 0).starts_with("variants: 3,"));
    assert!(String::from_utf8(read(&root, "hunt/index.html")).unwrap().contains(&finding.name));
}
