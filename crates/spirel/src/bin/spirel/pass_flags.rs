//! The arguments of `spirel opt` that name passes. Their order matters and there are about a hundred,
//! so they are looked up in the optimizer's table instead of being described to clap at every start.

use crate::argument_files;
use anyhow::Result;
use spirel::Optimizer;
use spirel_opt::{Argument, Flag, flags};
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
