//! The arguments of `spirel opt` that name passes, and the files that hold more of them.

use crate::argument_files;
use anyhow::Result;
use spirel::Optimizer;
use spirel_opt::flags;
use std::ffi::OsString;
use std::fmt::Write;

const CONFIG: &str = "-Oconfig=";

/// Adds the passes that `args` name to `optimizer`, and returns the other arguments.
pub fn extract(args: Vec<OsString>, optimizer: &mut Optimizer) -> Result<Vec<OsString>> {
    let mut expanded = Vec::with_capacity(args.len());
    for arg in args {
        match arg.to_str().and_then(|text| text.strip_prefix(CONFIG)) {
            Some(path) => expanded.extend(argument_files::read(path.as_ref(), |word| word.starts_with(CONFIG))?),
            None => expanded.push(arg),
        }
    }
    Ok(spirel::flags::extract_passes(expanded, optimizer)?)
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
