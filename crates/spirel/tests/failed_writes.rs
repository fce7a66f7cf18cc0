//! A write that fails says so, and leaves the old file whole and no part of the new one.
#![cfg(unix)]

mod command;

use command::{expect, read, run};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;
use tempfile::TempDir;

const NOBODY: u32 = 65534;
const OLD: &[u8] = b"an earlier result";

/// Each writes over `out/in.spv`, and more than 1 kB.
const WRITERS: [&str; 10] = [
    "as in.spvasm -o out/in.spv",
    "dis in.spvasm -o out/in.spv",
    "opt -O in.spvasm -o out/in.spv",
    "opt -O in.spvasm --out-dir out",
    "link in.spvasm -o out/in.spv",
    "cfg --instructions in.spvasm -o out/in.spv",
    "fuzz in.spvasm --seed=1 -o out/in.spv",
    "reduce in.spvasm -o out/in.spv true",
    "run in.spvasm --write-job out/in.spv",
    "objdump source.spvasm --force --outdir out",
];

fn workplace() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    let source = format!(r#"%name = OpString "in.spv" OpSource GLSL 450 %name "{}""#, "text\n".repeat(40_000));
    fs::write(root.path().join("source.spvasm"), source).unwrap();
    fs::write(root.path().join("in.spvasm"), include_str!("../../../examples/lighting.spvasm")).unwrap();
    fs::create_dir(root.path().join("out")).unwrap();
    fs::write(root.path().join("out/in.spv"), OLD).unwrap();
    root
}

fn assert_untouched(root: &TempDir, line: &str, message: &str) {
    assert!(message.contains("cannot write "), "{line}: {message}");
    assert_eq!(read(root, "out/in.spv"), OLD, "{line}");
    assert_eq!(fs::read_dir(root.path().join("out")).unwrap().count(), 1, "{line}");
}

#[test]
fn an_unwritable_folder_stays_as_it_was() {
    let root = workplace();
    // Root may write anywhere, so it runs the program as another user, who needs a copy within reach.
    let is_root = root.path().metadata().unwrap().uid() == 0;
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_spirel")).arg(root.path()).status().unwrap().success());
    expect(&root, "chmod -R a+rX .", 0);
    let set_mode = |mode| fs::set_permissions(root.path().join("out"), Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    for line in WRITERS {
        let mut command = Command::new(root.path().join("spirel"));
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.args(line.split(' ')).current_dir(&root).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains("cannot write out/in.spv"), "{line}: {message}");
        assert_untouched(&root, line, &message);
    }
    set_mode(0o755);
}

#[test]
fn running_out_of_room_leaves_the_old_file() {
    let root = workplace();
    for line in WRITERS {
        let message = expect(&root, &format!("sh -c 'trap \"\" XFSZ; ulimit -f 1; exec spirel {line}'"), 1);
        assert_untouched(&root, line, &message);
    }
}

#[test]
fn a_kill_in_mid_write_leaves_the_old_file() {
    let root = workplace();
    for line in WRITERS {
        // The signal for a file that is too large comes in the middle of a write.
        let output = run(&root, &format!("sh -c 'ulimit -c 0; ulimit -f 1; exec spirel {line}'"));
        assert_eq!((output.status.code(), &read(&root, "out/in.spv")[..]), (None, OLD), "{line}");
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let root = workplace();
    for tool in ["dis", "objdump"] {
        let line = format!("sh -c '(spirel {tool} source.spvasm; echo $? >&2) | head -c 1 > /dev/null'");
        assert_eq!(expect(&root, &line, 0), "0\n");
    }
}
