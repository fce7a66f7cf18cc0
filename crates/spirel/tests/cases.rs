//! Runs every file under `tests/cases/<topic>/` through the real command, and compares the outcome
//! with the `<file>.snap` beside it.
//!
//! A case starts with one or more lines like these (`//` and `#` also start the comment):
//!
//! ```text
//! ; RUN: spirel opt -O %s -o -
//! ; RUN: spirel link %s library.spvasm -o - | spirel val -
//! ```
//!
//! Commands run in the case's folder. `%s` is the case, and `%t` is an empty folder that its commands
//! share. `|` feeds one command's output to the next. A file with no `RUN:` line is an input for the
//! cases that name it. The snapshot holds each command's output, errors and exit status, and then
//! the files left in `%t`. Binary modules appear disassembled.
//!
//! Further lines say what no new snapshot may change:
//!
//! ```text
//! ; KEEPS: 2 OpLoad .* Volatile     Exactly two lines of the snapshot match; `2+` is at least two.
//! ; DROPS: OpPhi                    None does.
//! ; JUDGED: yes                     The interpreter must find each result of `spirel opt` the same as its input.
//! ; JUDGED: no, as it is a library  Every case of `spirel opt` has one of the two.
//! ```
//!
//! `BLESS=1 cargo test --test cases` writes the snapshots, and `CASE=text` picks cases by path.

use regex_lite::{Captures, Regex};
use spirel::binary::{Module, words_from_bytes};
use spirel::text::{DisassembleOptions, disassemble};
use std::fmt::Write as _;
use std::io::{Seek, Write as _};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs, io};

const NOWHERE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_path_buf()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    files.sort();
    files
}

/// The rest of each line of a case that starts with `key`.
fn stated(case: &Path, key: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(&fs::read(case).unwrap()).into_owned();
    let lines = text.lines().map(|line| line.trim_start_matches(['\u{feff}', ';', '/', '#', ' ']));
    lines.filter_map(|line| Some(line.strip_prefix(key)?.trim().to_string())).collect()
}

fn commands(case: &Path) -> Vec<String> {
    stated(case, "RUN:")
}

/// The `KEEPS` and `DROPS` lines that a transcript does not bear out.
fn unmet(case: &Path, transcript: &str) -> Vec<String> {
    let is_unmet = |claim: &String| {
        let (count, pattern) = claim.split_once(' ').unwrap();
        let pattern = Regex::new(pattern).unwrap();
        let found = transcript.lines().filter(|line| !line.starts_with("$ ") && pattern.is_match(line)).count();
        let wanted: usize = count.trim_end_matches('+').parse().unwrap();
        found < wanted || (found > wanted && !count.ends_with('+'))
    };
    let drops = stated(case, "DROPS:").into_iter().map(|pattern| format!("0 {pattern}"));
    stated(case, "KEEPS:").into_iter().chain(drops).filter(is_unmet).collect()
}

fn shown(bytes: &[u8]) -> String {
    let listing = words_from_bytes(bytes).and_then(Module::parse).map(|module| {
        let header = module.header();
        let mut text = format!("(binary: version {}, bound {})\n", header.version, header.bound).into_bytes();
        text.extend(disassemble(&module, &DisassembleOptions { header: false, ..Default::default() }));
        text
    });
    let text = String::from_utf8_lossy(listing.as_deref().unwrap_or(bytes)).replace('\x1b', "\\e");
    if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" }
}

fn spirel(folder: &Path, words: &[String], input: &[u8]) -> Output {
    assert_eq!(words[0], "spirel", "a case in {} runs another program", folder.display());
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_spirel"));
    command.args(&words[1..]).current_dir(folder).env_remove("CLICOLOR_FORCE").stdin(stdin).output().unwrap()
}

/// `change` edits the words of every `spirel opt`.
fn transcript(case: &Path, change: &dyn Fn(&mut Vec<String>)) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let (name, scratch_name) = (case.file_name().unwrap().to_str().unwrap(), scratch.path().to_str().unwrap());
    let mut log = String::new();
    for command in commands(case) {
        writeln!(log, "$ {command}").unwrap();
        let words = shlex::split(&command).unwrap();
        let fill = |word: &String| word.replace("%s", name).replace("%t", scratch_name).replace("/dev/null", NOWHERE);
        let words: Vec<String> = words.iter().map(fill).collect();
        let (mut piped, mut errors, mut status) = (Vec::new(), Vec::new(), 0);
        for stage in words.split(|word| word == "|") {
            let mut stage = stage.to_vec();
            if stage.get(1).is_some_and(|word| word == "opt") {
                change(&mut stage);
            }
            let output = spirel(case.parent().unwrap(), &stage, &piped);
            let code = output.status.code().filter(|&code| code != 101);
            status = code.unwrap_or_else(|| panic!("{} crashed:\n{}", case.display(), shown(&output.stderr)));
            errors.extend(output.stderr);
            piped = output.stdout;
            if status != 0 {
                break;
            }
        }
        log += &shown(&piped);
        if !errors.is_empty() {
            write!(log, "--- stderr\n{}", shown(&errors)).unwrap();
        }
        writeln!(log, "--- exit {status}").unwrap();
    }
    for file in files_under(scratch.path()) {
        write!(log, "--- file {}\n{}", file.display(), shown(&fs::read(&file).unwrap())).unwrap();
    }
    // The summary of several files ends with the time that they took.
    let timeless = |line: &str| match line.split_once("; took ") {
        Some((summary, _)) => format!("{summary}\n"),
        None => line.into(),
    };
    as_on_linux(&log, scratch_name).split_inclusive('\n').map(timeless).collect()
}

/// Puts `%t` for the scratch folder, and spells paths and a missing file as the snapshots do.
fn as_on_linux(log: &str, scratch_name: &str) -> String {
    let in_json = scratch_name.replace('\\', r"\\");
    let log = log.replace(scratch_name, "%t").replace(&in_json, "%t");
    let forward = |path: &Captures| path[0].replace(r"\\", "/").replace('\\', "/");
    let missing = io::Error::from_raw_os_error(2).to_string();
    let log = Regex::new(r#"%t[^\s"]*"#).unwrap().replace_all(&log, forward);
    log.replace(&missing, "No such file or directory (os error 2)")
}

fn snapshot_of(case: &Path) -> PathBuf {
    case.with_added_extension("snap")
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

#[test]
fn cases_match_their_snapshots() {
    let filter = env::var("CASE").unwrap_or_default();
    let mut cases = files_under(&root());
    cases.retain(|path| path.to_string_lossy().contains(&filter) && !commands(path).is_empty());
    assert!(!cases.is_empty(), "no case matches `{filter}`");
    let mut failures = String::new();
    for case in &cases {
        let (expected, actual) = (fs::read_to_string(snapshot_of(case)).unwrap_or_default(), transcript(case, &|_| {}));
        unmet(case, &actual).iter().for_each(|claim| writeln!(failures, "{}: not {claim}", case.display()).unwrap());
        if expected != actual && env::var_os("BLESS").is_some() {
            fs::write(snapshot_of(case), actual).unwrap();
        } else if expected != actual {
            let diff = similar::TextDiff::from_lines(&expected, &actual);
            writeln!(failures, "{}\n{}", case.display(), diff.unified_diff()).unwrap();
        }
    }
    assert!(failures.is_empty(), "{failures}If this is right, run again with BLESS=1.");
}

/// Runs the input and the output of every `spirel opt` on the interpreter, wherever that can judge.
#[test]
fn optimizing_keeps_the_meaning() {
    let filter = env::var("CASE").unwrap_or_default();
    let optimizes = |path: &PathBuf| commands(path).iter().any(|command| command.contains("spirel opt"));
    let cases =
        files_under(&root()).into_iter().filter(|path| path.to_string_lossy().contains(&filter)).filter(optimizes);
    let mut faults = String::new();
    for case in cases {
        let log = transcript(&case, &|words| {
            _ = words.splice(2..2, ["--verify", "--verify-budget=300000"].map(String::from))
        });
        for line in
            log.lines().filter(|line| line.contains("is the first pass at fault") || line.contains("a bug in spirel"))
        {
            writeln!(faults, "{}: {line}", case.display()).unwrap();
        }
        let verdicts = log.lines().filter_map(|line| Some(line.split_once("--verify: ")?.1));
        let verdicts: Vec<&str> =
            verdicts.filter(|verdict| !verdict.contains("every pass is meant to change")).collect();
        match stated(&case, "JUDGED:").concat().as_str() {
            "yes" if !verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.starts_with("same")) => {}
            "yes" => writeln!(faults, "{} was not judged: {verdicts:?}", case.display()).unwrap(),
            reason if reason.starts_with("no, as ") => {}
            _ => writeln!(faults, "{} needs `JUDGED: yes` or `JUDGED: no, as ...`: {verdicts:?}", case.display())
                .unwrap(),
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn every_flag_of_the_optimizer_changes_some_case() {
    let cases: Vec<_> = files_under(&root()).into_iter().map(|case| (commands(&case).join(" "), case)).collect();
    let is_idle = |flag: &&str| {
        let is_flag = |word: &str| word.split('=').next() == Some(flag);
        let mut users = cases.iter().filter(|(commands, _)| commands.split(' ').any(is_flag));
        !users.any(|(_, case)| {
            transcript(case, &|words| words.retain(|word| !is_flag(word)))
                != fs::read_to_string(snapshot_of(case)).unwrap_or_default()
        })
    };
    let idle: Vec<&str> =
        spirel::opt::flags().iter().flat_map(|topic| topic.1).map(|flag| flag.name).filter(is_idle).collect();
    assert!(idle.is_empty(), "no case would fail if these did nothing: {idle:?}");
}

/// A mistyped `RUN:` line must not turn a case off.
#[test]
fn every_file_is_used() {
    let files = files_under(&root());
    let all_commands: String = files.iter().flat_map(|path| commands(path)).collect();
    for path in files.iter().filter(|path| commands(path).is_empty()) {
        let is_used = match path.extension().is_some_and(|extension| extension == "snap") {
            true => path.with_extension("").exists() && !commands(&path.with_extension("")).is_empty(),
            false => all_commands.contains(path.file_name().unwrap().to_str().unwrap()),
        };
        assert!(is_used, "{} is no case, no case's input and no case's snapshot", path.display());
    }
}
