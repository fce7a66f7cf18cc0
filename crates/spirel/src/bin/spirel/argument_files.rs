//! Arguments that come from a file: `@file` for any subcommand, and the optimizer's `-Oconfig=file`.

use crate::files;
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The words of a file, split as a shell would. `#` starts a comment. `names_file` tells the words that are refused.
pub fn read(path: &Path, names_file: impl Fn(&str) -> bool) -> Result<Vec<OsString>> {
    let text = String::from_utf8_lossy(&files::read(path)?).replace("\r\n", "\n");
    let mut words = Vec::new();
    for (line, number) in text.trim_start_matches('\u{feff}').split(['\n', '\r']).zip(1..) {
        let place = || format!("{}:{number}", path.display());
        for word in spirel::process::split(line).with_context(|| format!("{}: a quotation is not closed", place()))? {
            ensure!(!names_file(&word), "{}: one file of flags cannot name another", place());
            words.push(word.into());
        }
    }
    Ok(words)
}

/// As with compilers, a word that names no such file stands for itself, so `@scope/a.spv` can be a path.
fn named_file(arg: &OsStr) -> Option<&Path> {
    Some(Path::new(arg.to_str()?.strip_prefix('@')?)).filter(|path| path.exists() && !path.is_dir())
}

/// Replaces each `@file` before `--` by the file's words. What `-o` and `--out-dir` take is always a path.
pub fn expand(args: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let (mut args, mut expanded) = (args.into_iter(), Vec::<OsString>::new());
    while let Some(arg) = args.next() {
        let is_output = expanded.last().is_some_and(|flag| flag == "-o" || flag == "--out-dir");
        match named_file(&arg).filter(|_| !is_output) {
            Some(path) => expanded.extend(read(path, |word| named_file(word.as_ref()).is_some())?),
            None if arg == "--" => expanded.extend([arg].into_iter().chain(&mut args)),
            None => expanded.push(arg),
        }
    }
    Ok(expanded)
}
