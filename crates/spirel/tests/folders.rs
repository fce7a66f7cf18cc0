//! Whole folders, the shims and the completions, on real files.

mod command;

use command::{expect, read, run};
use std::fs;
use std::time::{Duration, UNIX_EPOCH};
use tempfile::TempDir;

const LISTINGS: [&str; 2] = [include_str!("cases/run/quads.spvasm"), include_str!("cases/val/valid.spvasm")];

/// `in/a.spv` and `in/sub/deep/名 b.spv`, beside a file that is no module.
fn tree() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("in/sub/deep")).unwrap();
    for (name, listing) in ["in/a.spv", "in/sub/deep/名 b.spv"].into_iter().zip(LISTINGS) {
        let words = spirel::assemble_with(listing, &Default::default()).unwrap();
        fs::write(root.path().join(name), spirel::to_bytes(&words)).unwrap();
    }
    fs::write(root.path().join("in/notes.txt"), "not a module").unwrap();
    root
}

#[test]
fn a_tree_keeps_its_shape_and_gets_the_bytes_of_single_runs() {
    let root = tree();
    fs::write(root.path().join("in/sub/bad.spv"), [3, 2, 0x23, 7]).unwrap();
    let text = expect(&root, "spirel opt -O in --out-dir out -j 3", 1);
    assert!(text.contains("bad.spv") && text.contains("2 of 3 modules optimized, 1 failed"), "{text}");
    for name in ["a.spv", "sub/deep/名 b.spv"] {
        let single = run(&root, &format!("spirel opt -O 'in/{name}' -o -")).stdout;
        assert_eq!(read(&root, &format!("out/{name}")), single);
    }
    assert!(!root.path().join("out/sub/bad.spv").exists() && !root.path().join("out/notes.txt").exists());
    assert!(expect(&root, "spirel val in out", 1).contains("4 of 5 modules valid"));
}

#[test]
fn no_output_lands_on_another_or_on_an_input() {
    let root = tree();
    fs::copy(root.path().join("in/sub/deep/名 b.spv"), root.path().join("a.spv")).unwrap();
    assert!(expect(&root, "spirel opt -O in a.spv --out-dir out", 1).contains("would both be written"));
    fs::write(root.path().join("a.spvasm"), LISTINGS[1]).unwrap();
    assert!(expect(&root, "spirel opt -O a.spvasm a.spv --out-dir out", 1).contains("would both be written"));
    assert!(!root.path().join("out").exists());
    expect(&root, "spirel opt in --out-dir copy", 0);
    assert!(expect(&root, "spirel opt -O in 'copy/sub/deep/名 b.spv' --out-dir copy", 1).contains("another input"));
    assert!(expect(&root, "spirel opt -O in ./in/a.spv --out-dir out", 0).contains("2 of 2"));
}

#[test]
fn earlier_results_are_not_taken_for_inputs() {
    let root = tree();
    for line in ["opt -O in --out-dir in", "opt -O in --out-dir in/out", "opt -O in --out-dir in/out"] {
        assert!(expect(&root, &format!("spirel {line}"), 0).contains("2 of 2"));
    }
}

#[test]
fn several_inputs_need_a_folder_for_their_results() {
    let root = tree();
    for line in ["opt -O in -o out.spv", "opt -O in/a.spv in/a.spv -o out.spv", "opt -O --out-dir out"] {
        assert!(expect(&root, &format!("spirel {line}"), 1).contains("--out-dir"));
    }
}

#[test]
fn a_shim_is_its_tool_and_replaces_nothing_unasked() {
    let root = tree();
    expect(&root, "spirel install-shims bin", 0);
    let shim = |name: &str| root.path().join("bin").join(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    let optimized = run(&root, "bin/spirv-opt -O in/a.spv -o -");
    assert!(optimized.status.success() && optimized.stderr.is_empty());
    assert_eq!(optimized.stdout, run(&root, "spirel opt -O in/a.spv -o -").stdout);
    for (name, status) in [("spirv-val", 1), ("spirv-as", 251), ("spirv-dis", 252), ("spirv-cfg", 252)] {
        assert_eq!(run(&root, &format!("bin/{name} in/notes.txt")).status.code(), Some(status));
        assert_eq!(run(&root, &format!("bin/{name} missing")).status.code(), Some(1));
    }

    fs::remove_file(shim("spirv-dis")).and_then(|()| fs::write(shim("spirv-dis"), "another tool")).unwrap();
    assert!(expect(&root, "spirel install-shims bin", 1).contains("--force"));
    assert_eq!(fs::read(shim("spirv-dis")).unwrap(), b"another tool");
    expect(&root, "spirel install-shims bin --force", 0);
    assert!(run(&root, "bin/spirv-dis in/a.spv").stdout.starts_with(b"; SPIR-V"));
}

#[test]
fn completions_know_options_and_passes() {
    for shell in ["bash", "zsh", "fish"] {
        let script = String::from_utf8(run(&tree(), &format!("spirel completions {shell}")).stdout).unwrap();
        assert!(script.contains("out-dir") && script.contains("loop-unswitch"), "{shell}");
    }
}

#[test]
fn shims_can_be_installed_again() {
    let root = tree();
    expect(&root, "spirel install-shims bin", 0);
    expect(&root, "spirel install-shims bin", 0);
}

#[test]
fn an_output_that_would_not_change_keeps_its_time() {
    let root = tree();
    expect(&root, "spirel opt -O in --out-dir out", 0);
    let (path, long_ago) = (root.path().join("out/a.spv"), UNIX_EPOCH + Duration::from_secs(1_000_000_000));
    fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago).unwrap();
    let is_untouched = || path.metadata().unwrap().modified().unwrap() == long_ago;
    assert!(expect(&root, "spirel opt -O in --out-dir out", 0).contains("2 of 2") && is_untouched());
    expect(&root, "spirel opt in --out-dir out", 0);
    assert!(!is_untouched());
}

#[test]
fn arguments_can_come_from_a_file() {
    let root = tree();
    let write = |name: &str, text: &str| fs::write(root.path().join(name), text).unwrap();
    let native = |path: &str| path.replace('/', std::path::MAIN_SEPARATOR_STR);
    write("flags", "-O");
    let lines =
        format!("\u{feff}# speed\r\n-Oconfig=flags\t\"{}\"\r\n-o {}", native("in/sub/deep/名 b.spv"), native("in/b"));
    write("args", &lines);
    expect(&root, "spirel opt @args", 0);
    assert_eq!(read(&root, "in/b"), run(&root, "spirel opt -O 'in/sub/deep/名 b.spv' -o -").stdout);
    write("input", "in/a.spv");
    for tool in ["val", "dis", "reflect", "stats", "cfg", "lint", "objdump", "link"] {
        expect(&root, &format!("spirel {tool} @input"), 0);
    }
    expect(&root, "spirel opt in/a.spv -o @flags", 0);
    expect(&root, "spirel opt in/a.spv -o @other", 0);
    expect(&root, "spirel val @other", 0);
    write("nested", "\n@input");
    assert!(expect(&root, "spirel val @nested", 1).contains("nested:2: one file of flags cannot name another"));
    assert!(expect(&root, "spirel dis @missing", 1).contains("cannot read @missing"));
}

#[test]
fn a_file_of_arguments_is_never_misread() {
    let root = tree();
    let mut cases: Vec<(&[u8], i32, &str)> = vec![
        (b"# caf\xe9\nin/a.spv", 0, ""),
        (b"\nin/caf\xe9.spv", 1, "args:2: this text is not UTF-8"),
        (b"\xff\xfea\0", 1, "args: this text is UTF-16"),
        (b"'in/a.spv", 1, "args:1: a quotation is not closed"),
    ];
    cases.extend(cfg!(unix).then_some((&b"--target-env \\\r\n spv1.6 in/a\\\n.spv \\"[..], 0, "")));
    for (text, status, message) in cases {
        fs::write(root.path().join("args"), text).unwrap();
        assert!(expect(&root, "spirel val @args", status).contains(message));
        if status == 1 {
            assert!(expect(&root, "spirel equiv @args", 2).contains(message));
        }
    }
}
