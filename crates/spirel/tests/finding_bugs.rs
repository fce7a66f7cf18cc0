//! `fuzz`, `reduce` and `hunt` on real files. Shell scripts stand in for tests and faulty compilers.
#![cfg(unix)]

mod command;

use command::{expect, read, run};
use spirel::hunt::{FailureKind, Folder};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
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
    let test = r#"sh -c 'spirel dis "$0" | grep -q Volatile'"#;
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
fn variants_of_every_stage_are_valid_and_the_same() {
    let (root, cases) = (workplace(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/run"));
    let stages = "control evaluation geometry task mesh older-mesh launch intersection closest-hit queries matrices";
    for (seed, name) in stages.split(' ').enumerate() {
        fs::copy(cases.join(format!("{name}.spvasm")), root.path().join("in.spvasm")).unwrap();
        let flags = "--add-features --enable-all-passes --fuzzer-pass-validation";
        expect(&root, &format!("spirel fuzz in.spvasm -o a.spv --seed={seed} {flags}"), 0);
        expect(&root, "spirel equiv --jobs 4 in.spvasm a.spv", 0);
    }
}

#[test]
fn an_invalid_input_is_reported_in_lines() {
    let root = workplace();
    for command in ["fuzz seeds/seed.spv --seed=1", "reduce seeds/seed.spv"] {
        let test = if command.starts_with("reduce") { "-- true" } else { "" };
        let said = expect(&root, &format!("spirel {command} -o a.spv --max-id-bound=2 {test}"), 1);
        assert!(said.contains("the module is not valid\nerror["), "{said}");
    }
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
        let compiler = r#"sh "my compiler" {in} {out}"#;
        expect(&root, &format!("spirel hunt seeds --compiler '{compiler}' {options}"), 0);
        let folder = Folder::open(&root.path().join("hunt")).unwrap();
        let [finding] = folder.findings().collect::<Vec<_>>()[..] else { panic!("not one finding of {kind:?}") };
        assert_eq!(finding.failure.kind, kind);
        let negates = |kind: &String| kind == "swapBranchArms" || kind == "invertComparison" || kind == "addEquation";
        assert_eq!(finding.transformations.iter().any(negates), kind == FailureKind::WrongResult);
        assert!(finding.transformations.len() <= 4, "{:?}", finding.transformations);
        let reproduce = format!("sh -c 'cd hunt; findings/{}/reproduce.sh $1' sh", finding.name);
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

fn findings(root: &TempDir) -> Vec<spirel::hunt::Finding> {
    Folder::open(&root.path().join("hunt")).unwrap().findings().cloned().collect()
}

#[test]
fn each_compiler_has_findings_of_its_own() {
    let root = workplace();
    let compiler = |name: &str| format!("--compiler 'sh -c \"echo error: no; exit 1\" {name} {{in}}'");
    expect(&root, &format!("spirel hunt seeds {} {} --count 2", compiler("first"), compiler("second")), 0);
    let found = findings(&root);
    assert!(found.len() == 2 && found[0].compiler != found[1].compiler, "{found:?}");
}

#[test]
fn silent_crashes_are_grouped_by_what_is_left_of_their_modules() {
    let root = workplace();
    fs::remove_file(root.path().join("seeds/seed.spv")).unwrap();
    let seeds = [("UMod", 32, 1), ("UMod", 64, 2), ("UMod", 64, 3), ("SRem", 32, 4), ("SRem", 64, 5)];
    for (operation, width, size) in seeds {
        let text = format!(
            r#"OpCapability Shader OpCapability Int64 OpMemoryModel Logical GLSL450
               OpEntryPoint GLCompute %main "main" OpExecutionMode %main LocalSize {size} 1 1
               %void = OpTypeVoid %int = OpTypeInt {width} 0 %n = OpConstant %int {size} %type = OpTypeFunction %void
               %main = OpFunction %void None %type %entry = OpLabel %x = Op{operation} %int %n %n OpReturn OpFunctionEnd"#
        );
        fs::write(root.path().join(format!("seeds/{size}.spvasm")), text).unwrap();
    }
    fs::write(root.path().join("cc.sh"), r#"if spirel dis "$1" | grep -qE 'OpUMod|OpSRem'; then kill -SEGV $$; fi"#)
        .unwrap();
    expect(&root, "spirel hunt seeds --compiler 'sh cc.sh {in}' --count 10", 0);
    let listings = findings(&root)
        .into_iter()
        .map(|it| expect(&root, &format!("spirel dis hunt/findings/{}/reduced.spv", it.name), 0));
    let mut has_umod: Vec<bool> = listings.map(|listing| listing.contains("OpUMod")).collect();
    has_umod.sort();
    assert_eq!(has_umod, [false, true]);
}

/// Waits until the process whose id is in this file has ended.
fn assert_ends(root: &TempDir, file: &str) {
    let id = String::from_utf8(read(root, file)).unwrap();
    // One that nobody has waited for is still listed, with a Z.
    let is_gone =
        || run(root, &format!("ps -o stat= -p {id}")).stdout.trim_ascii().first().is_none_or(|&it| it == b'Z');
    wait_until(is_gone);
}

fn wait_until(condition: impl Fn() -> bool) {
    let pauses = std::iter::repeat_n(Duration::from_millis(20), 3000);
    assert!(pauses.map(std::thread::sleep).any(|()| condition()), "it never happened");
}

#[test]
fn a_compiler_leaves_no_process_behind_and_little_of_its_output() {
    let root = workplace();
    // It hangs once, and what does not happen again is no finding.
    fs::write(root.path().join("cc.sh"), "[ -e child ] && exit; sleep 600 & echo $! > child; yes").unwrap();
    expect(&root, "spirel hunt seeds --compiler 'sh cc.sh {in}' --count 1 --time-limit 2s -o hung", 0);
    assert_ends(&root, "child");
    fs::write(root.path().join("cc.sh"), "yes error | head -c 300000; exit 1").unwrap();
    expect(&root, "spirel hunt seeds --compiler 'sh cc.sh {in}' --count 1", 0);
    assert!((16_000..17_000).contains(&findings(&root)[0].failure.detail.len()));
}

#[test]
fn an_interrupt_leaves_no_process_and_no_temporary_folder() {
    let hunt = ["hunt", "seeds", "-j", "1", "--time-limit=600s", "--compiler", "sh slow.sh {in}"];
    let reduce = ["reduce", "seeds/seed.spv", "-o", "small.spv", "sh", "slow.sh"];
    let shrink = ["fuzz", "seeds/seed.spv", "-o", "small.spv", "--shrink=v.transformations", "sh", "slow.sh"];
    let of_hunt = [("INT", 2), ("TERM", 15), ("HUP", 1)].map(|(signal, number)| (&hunt[..], signal, number));
    // Under `nohup`, the command rightly ignores that signal too.
    let is_ignored =
        |signal: &str| Command::new("sh").args(["-c", &format!("kill -{signal} $$")]).status().unwrap().success();
    let all = of_hunt.into_iter().chain([(&reduce[..], "INT", 2), (&shrink, "INT", 2)]);
    for (args, signal, number) in all.filter(|&(_, signal, _)| signal != "HUP" || !is_ignored(signal)) {
        let root = workplace();
        let temporary = root.path().join("tmp");
        fs::create_dir(&temporary).unwrap();
        fs::write(root.path().join("slow.sh"), "echo $$ > draft; mv draft child; exec sleep 600").unwrap();
        expect(&root, "spirel fuzz seeds/seed.spv -o v.spv --seed=1", 0);
        let mut command = Command::new(env!("CARGO_BIN_EXE_spirel"));
        let mut spirel = command.args(args).current_dir(&root).env("TMPDIR", &temporary).spawn().unwrap();
        wait_until(|| root.path().join("child").exists());
        assert_eq!(temporary.read_dir().unwrap().count(), 1);
        expect(&root, &format!("sh -c 'kill -{signal} {}'", spirel.id()), 0);
        assert_eq!(spirel.wait().unwrap().signal(), Some(number), "{args:?}");
        assert_eq!(temporary.read_dir().unwrap().count(), 0, "{args:?}");
        assert_ends(&root, "child");
        assert!(findings(&root).is_empty());
    }
}

#[test]
fn a_mistake_in_the_command_does_not_claim_the_folder() {
    let root = workplace();
    std::os::unix::fs::symlink("nowhere", root.path().join("seeds/dangling.spv")).unwrap();
    for (options, cause) in [
        ("--compiler 'true {in}' -j 99999999999", "limit of 1024"),
        ("--compiler 'flase {in}'", "cannot run flase"),
        ("--compiler 'false {in}' --compiler 'ture {in}'", "cannot run ture"),
    ] {
        let message = expect(&root, &format!("spirel hunt seeds --count 1 {options}"), 1);
        assert!(message.contains(cause) && !root.path().join("hunt").exists(), "{message}");
    }
    assert!(expect(&root, "spirel hunt seeds --count 1 --compiler 'true {in}'", 0).contains("dangling.spv"));
}
