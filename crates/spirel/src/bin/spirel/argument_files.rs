//! Arguments that come from a file: `@file` for any subcommand, and the optimizer's `-Oconfig=file`.

use crate::files;
use anyhow::{Result, ensure};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The words of a file, split as a shell would. `#` starts a comment. `names_file` tells the words that are refused.
pub fn read(path: &Path, names_file: impl Fn(&str) -> bool) -> Result<Vec<OsString>> {
    let (bytes, name) = (files::read(path)?, files::display_name(path));
    ensure!(!matches!(bytes[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]), "{name}: this text is UTF-16; save it as UTF-8");
    let (text, is_utf8) = (String::from_utf8_lossy(&bytes).replace("\r\n", "\n"), str::from_utf8(&bytes).is_ok());
    let (mut words, mut line) = (Vec::new(), String::new());
    // An empty line at the end finishes a last one that is continued.
    for (part, number) in text.trim_start_matches('\u{feff}').split(['\n', '\r']).chain([""]).zip(1..) {
        line += part;
        let Some(found) = spirel::process::split(&line) else {
            ensure!(
                line.pop() == Some('\\') && spirel::process::split(&line).is_some(),
                "{name}:{number}: a quotation is not closed"
            );
            continue;
        };
        for word in found {
            // A comment may be in any encoding.
            ensure!(is_utf8 || !word.contains(char::REPLACEMENT_CHARACTER), "{name}:{number}: this text is not UTF-8");
            ensure!(!names_file(&word), "{name}:{number}: one file of flags cannot name another");
            words.push(word.into());
        }
        line.clear();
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
