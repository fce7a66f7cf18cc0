//! The arguments of `spirel opt` that name passes. Their order matters and there are about a hundred,
//! so they are looked up in the optimizer's table instead of being described to clap at every start.

use crate::files;
use anyhow::{Context, Result, bail};
use spirel::Optimizer;
use spirel_opt::{Argument, Flag, flags};
use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;

const CONFIG: &str = "-Oconfig=";

/// Adds the passes that `args` name to `optimizer`, and returns the other arguments.
pub fn extract(args: Vec<OsString>, optimizer: &mut Optimizer) -> Result<Vec<OsString>> {
    let mut expanded = Vec::with_capacity(args.len());
    for arg in args {
        match arg.to_str().and_then(|text| text.strip_prefix(CONFIG)) {
            Some(path) => expanded.extend(read_config(path.as_ref())?),
            None => expanded.push(arg),
        }
    }
    let (mut args, mut rest) = (expanded.into_iter(), Vec::new());
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or_default();
        match Flag::find(text.split('=').next().unwrap_or_default()) {
            Some(flag) if matches!(flag.argument, Argument::Required(_)) && text == flag.name && args.len() > 0 => {
                optimizer.add_flag(&format!("{text}={}", args.next().unwrap_or_default().display()))?;
            }
            Some(_) => drop(optimizer.add_flag(text)?),
            None => {
                let verbatim = match text {
                    "-o" | "--out-dir" => 1,
                    "--" => usize::MAX,
                    _ => 0,
                };
                rest.push(arg);
                rest.extend(args.by_ref().take(verbatim));
            }
        }
    }
    Ok(rest)
}

/// A file of flags, split as a shell would. `#` starts a comment.
fn read_config(path: &Path) -> Result<Vec<OsString>> {
    let bytes = files::read(path)?;
    let mut words = Vec::new();
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    for (line, number) in text.trim_start_matches('\u{feff}').split(['\n', '\r']).zip(1..) {
        let place = || format!("{}:{number}", path.display());
        for word in shlex::split(line).with_context(|| format!("{}: a quotation is not closed", place()))? {
            if word.starts_with(CONFIG) {
                bail!("{}: one file of flags cannot name another", place());
            }
            words.push(word.into());
        }
    }
    Ok(words)
}

/// The passes' part of `--help`.
pub fn help() -> String {
    let mut text = String::new();
    for (topic, flags) in flags() {
        _ = writeln!(text, "{topic}:");
        flags.iter().for_each(|flag| _ = writeln!(text, "  {}\n          {}", flag.usage(), flag.help));
        text.push('\n');
    }
    text + "Passes run in the order given. -Oconfig=FILE reads more flags from FILE; `#` starts a comment there."
}

/// The pass that a mistyped flag may have meant.
pub fn nearest(mistyped: &str) -> Option<&'static str> {
    spirel_text::nearest_name(mistyped, flags().iter().flat_map(|topic| topic.1).map(|flag| flag.name))
}
