//! What a file test cannot set up for `spirel objdump`.
#![cfg(unix)]

use std::fs;
use std::process::Command;

#[test]
fn a_symbolic_link_does_not_lead_out_of_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let [module, outside, folder] = ["in.spvasm", "outside", "out"].map(|name| root.path().join(name));
    fs::write(&module, r#"%name = OpString "a.glsl" OpSource GLSL 450 %name "embedded""#).unwrap();
    fs::write(&outside, "precious").unwrap();
    fs::create_dir(&folder).unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("a.glsl")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_spirel"));
    assert!(
        command.args(["objdump", "--force", "--outdir"]).args([&folder, &module]).output().unwrap().status.success()
    );
    assert_eq!(fs::read_to_string(outside).unwrap(), "precious");
    assert_eq!(fs::read_to_string(folder.join("a.glsl")).unwrap(), "embedded");
}

#[test]
fn a_repeated_string_is_not_copied_for_each_mention() {
    let (root, text) = (tempfile::tempdir().unwrap(), "x".repeat(250_000));
    let mut listing = format!(
        r#"%set = OpExtInstImport "NonSemantic.Shader.DebugInfo.100" %name = OpString "a.glsl" %text = OpString "{text}"
           %void = OpTypeVoid %source = OpExtInst %void %set DebugSource %name %text "#
    );
    // Ten gigabytes, if they were ever put together.
    listing.extend((0..40_000).map(|part| format!("%more{part} = OpExtInst %void %set DebugSourceContinued %text\n")));
    fs::write(root.path().join("in.spvasm"), listing).unwrap();
    let objdump = |flag| {
        Command::new(env!("CARGO_BIN_EXE_spirel")).args(["objdump", flag, "in.spvasm"]).current_dir(&root).output()
    };
    assert_eq!(objdump("--list").unwrap().stdout, b"a.glsl\n");
    let refusal = objdump("--source").unwrap();
    assert!(refusal.stdout.is_empty() && String::from_utf8(refusal.stderr).unwrap().contains("limit of 1 GiB"));
}
