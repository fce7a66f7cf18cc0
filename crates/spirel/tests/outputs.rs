//! What an output's path may be, what a replaced file keeps, and what reaches a terminal.
#![cfg(unix)]

mod command;

use command::{expect, read, run};
use rustix::pty;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::process::Command;
use tempfile::TempDir;

const NOBODY: u32 = 65534;

/// A folder with `in/a.spv`.
fn workplace() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("in")).unwrap();
    let words = spirel::assemble_with(include_str!("../../../examples/lighting.spvasm"), &Default::default()).unwrap();
    fs::write(root.path().join("in/a.spv"), spirel::to_bytes(&words)).unwrap();
    root
}

#[test]
fn an_open_file_is_written_where_it_stands() {
    let root = workplace();
    let module = run(&root, "spirel opt -O in/a.spv -o -").stdout;
    symlink("/dev/stdout", root.path().join("link")).unwrap();
    for (path, number) in [("/dev/stdout", 1), ("/dev/fd/1", 1), ("link", 1), ("/dev/stderr", 2)] {
        let steps = format!("printf A >&{number}; spirel opt -O in/a.spv -o {path}; printf Z >&{number}");
        expect(&root, &format!("sh -c '({steps}) {number}> got'"), 0);
        assert!(read(&root, "got") == [b"A", &module[..], b"Z"].concat(), "{path}");
    }
    expect(&root, "sh -c 'printf A > got; spirel opt -O in/a.spv -o /dev/fd/5 5>> got'", 0);
    assert!(read(&root, "got") == [b"A", &module[..]].concat());
    // The reducer writes a file of its own again and again, and the fuzzer puts logs beside one.
    for line in ["reduce in/a.spv --step-limit=5 -o link true", "fuzz in/a.spv --seed=1 -o link"] {
        expect(&root, &format!("sh -c 'spirel {line} > got'"), 0);
        expect(&root, "spirel val got", 0);
    }
    assert!(!root.path().join("link.transformations").exists());
}

#[test]
fn no_source_is_replaced_through_a_link() {
    for (target, link) in
        [("../in/a.spv", "out/a.spv"), ("in", "out"), ("../in/sub", "out/sub"), ("../out/b.spv", "in/b.spv")]
    {
        let root = workplace();
        let (path, source) = (|name: &str| root.path().join(name), read(&root, "in/a.spv"));
        fs::create_dir(path("in/sub")).and_then(|()| fs::write(path("in/sub/c.spv"), &source)).unwrap();
        if link != "out" {
            fs::create_dir(path("out")).and_then(|()| fs::write(path("out/b.spv"), &source)).unwrap();
        }
        symlink(target, path(link)).unwrap();
        let message = expect(&root, "spirel opt -O in --out-dir out/", 1);
        assert!(message.contains("through a symbolic link"), "{link}: {message}");
        assert!(read(&root, "in/a.spv") == source && read(&root, "in/sub/c.spv") == source, "{link}");
        assert!(link == "out" || read(&root, "out/b.spv") == source);
    }
}

#[test]
fn a_folder_that_is_a_link_can_be_optimized_in_place() {
    let root = workplace();
    symlink("in", root.path().join("link")).unwrap();
    expect(&root, "spirel opt -O link --out-dir ./link/", 0);
}

#[test]
fn a_log_that_is_read_is_not_replaced() {
    let root = workplace();
    expect(&root, "spirel fuzz in/a.spv --seed=1 -o v.spv", 0);
    let log = read(&root, "v.transformations");
    symlink("v.transformations", root.path().join("w.transformations")).unwrap();
    symlink("v.transformations", root.path().join("x.spv")).unwrap();
    for output in ["v.spv", "w.spv", "x.spv"] {
        let message = expect(&root, &format!("spirel fuzz in/a.spv -o {output} --shrink=v.transformations true"), 1);
        assert!(message.contains("would replace the log"), "{message}");
    }
    expect(&root, "spirel fuzz in/a.spv -o v.spv --replay=v.transformations --replay-range=1", 0);
    assert!(read(&root, "v.transformations") == log);
}

#[test]
fn links_are_followed_even_to_nothing() {
    let root = workplace();
    symlink("new.spv", root.path().join("in/link")).unwrap();
    expect(&root, "spirel opt in/a.spv -o in/link", 0);
    assert!(root.path().join("in/link").is_symlink() && root.path().join("in/new.spv").is_file());
    symlink("ring", root.path().join("ring")).unwrap();
    assert!(expect(&root, "spirel opt in/a.spv -o ring", 1).contains("cannot write ring"));
}

#[test]
fn a_replaced_file_keeps_its_owner_and_permissions() {
    let root = workplace();
    let path = root.path().join("out.spv");
    fs::write(&path, "old").unwrap();
    if path.metadata().unwrap().uid() == 0 {
        chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    fs::set_permissions(&path, Permissions::from_mode(0o4750)).unwrap();
    let facts = || path.metadata().map(|it| (it.uid(), it.gid(), it.mode())).unwrap();
    let before = facts();
    expect(&root, "spirel opt in/a.spv -o out.spv", 0);
    assert_eq!(facts(), before);

    let written = read(&root, "out.spv");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    assert!(expect(&root, "spirel opt -O in/a.spv -o out.spv", 1).contains("cannot write out.spv"));
    assert!(read(&root, "out.spv") == written && written != b"old");
}

#[test]
fn the_draft_of_a_private_file_is_private() {
    let root = workplace();
    expect(&root, "sh -c 'mkdir out; touch out/a; chmod 600 out/a'", 0);
    // The signal for a file that is too large leaves the draft behind.
    run(&root, "sh -c 'umask 0; ulimit -c 0; ulimit -f 1; exec spirel dis in/a.spv -o out/a'");
    let modes = fs::read_dir(root.path().join("out")).unwrap().map(|it| it.unwrap().metadata().unwrap().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o600]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_an_error() {
    let root = workplace();
    for line in ["opt --analyze-live-input in/a.spv -o b.spv", "dis in/a.spv", "val --format=json in", "--version"] {
        let message = expect(&root, &format!("sh -c 'spirel {line} > /dev/full'"), 1);
        assert!(message.contains("cannot write to standard output"), "{line}: {message}");
    }
}

/// All that a command shows on a terminal.
fn on_terminal(root: &TempDir, args: &[&str]) -> String {
    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    let terminal = || File::options().write(true).open(&name).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_spirel"))
        .args(args)
        .current_dir(root)
        .env("CLICOLOR_FORCE", "1")
        .stdout(terminal())
        .stderr(terminal())
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // Linux reports the end as an error.
    _ = File::from(screen).read_to_end(&mut shown);
    child.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn control_characters_never_reach_a_terminal() {
    const TRICK: &str = "\x1b[8m\x1b]0;title\x07\u{9b}2J\r\x08";
    let root = workplace();
    let module = |value: &str| {
        format!(
            r#"OpCapability Shader OpMemoryModel Logical GLSL450
               OpEntryPoint GLCompute %main "{TRICK}" OpExecutionMode %main LocalSize 1 1 1
               %file = OpString "{TRICK}" OpSource GLSL 450 %file "{TRICK}" OpName %main "{TRICK}"
               %void = OpTypeVoid %int = OpTypeInt 32 0 %one = OpConstant %int 1 %type = OpTypeFunction %void
               %main = OpFunction %void None %type %entry = OpLabel OpLine %file 1 1
               %sum = OpIAdd %int %one {value} OpReturn OpFunctionEnd"#
        )
    };
    let [good, bad, broken, missing] =
        ["good", "bad", "broken", "missing"].map(|name| format!("{name}{TRICK}\nerror: forged.spvasm"));
    for (name, text) in [(&good, module("%one")), (&bad, module("%void")), (&broken, format!("Op{TRICK}"))] {
        fs::write(root.path().join(name), text).unwrap();
    }
    let (good, bad, broken, missing) = (&*good, &*bad, &*broken, &*missing);
    for args in [
        &["dis", good][..],
        &["dis", good, "-o", "/dev/stderr"],
        &["diff", "--full", good, bad],
        &["objdump", good],
        &["cfg", "--instructions", good],
        &["reflect", "--json", good],
        &["opt", "-O", "--print-all", "--verify", good, "-o", "out.spv"],
        &["opt", "-O", bad, "-o", "out.spv"],
        &["opt", "-O", "--time-report", good, bad, missing, "--out-dir", "out"],
        &["val", bad, broken, missing],
        &["val", "--format=json", bad],
        &["link", good, good],
        &["as", broken],
        &["dis", missing],
        &["dis", good, good],
        &["dis", &format!("--{good}")],
        &["hunt", missing, "--compiler", "true {in}"],
        &[good],
    ] {
        let shown = on_terminal(&root, args);
        assert!(shown.contains("title"), "{args:?} shows nothing of the kind: {shown}");
        let parts = ["\x1b[8m", "\x1b]", "\x07", "\u{9b}", "\x08", "\nerror: forged"];
        assert!(!parts.iter().any(|part| shown.contains(part)), "{args:?}: {shown:?}");
    }
    assert!(on_terminal(&root, &["dis", "in/a.spv"]).contains("\x1b[33m"));
    for tool in ["dis", "objdump"] {
        let piped = Command::new(env!("CARGO_BIN_EXE_spirel")).args([tool, good]).current_dir(&root).output().unwrap();
        assert!(String::from_utf8(piped.stdout).unwrap().contains(TRICK), "{tool}");
    }
}
