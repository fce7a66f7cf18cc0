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
