//! Runs command lines in a temporary folder, with the program under test first on the path.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};
use tempfile::TempDir;

pub fn run(root: &TempDir, line: &str) -> Output {
    let own = Path::new(env!("CARGO_BIN_EXE_spirel")).with_file_name("");
    let path = env::join_paths([own].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let words = shlex::split(line).unwrap();
    // Systems differ in which folder a relative program is looked for.
    let program = if words[0].contains('/') { root.path().join(&words[0]) } else { words[0].clone().into() };
    Command::new(program).args(&words[1..]).env("PATH", path).current_dir(root).output().unwrap()
}

/// All that a command prints, which must end with this status.
pub fn expect(root: &TempDir, line: &str, status: i32) -> String {
    let output = run(root, line);
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{line}: {text}");
    text
}

pub fn read(root: &TempDir, name: &str) -> Vec<u8> {
    fs::read(root.path().join(name)).unwrap()
}
