//! The command line that builds run thousands of times: one input, and perhaps `-o` and
//! `--target-env`. Setting up clap would be a tenth of such a run, so it gets only all other lines.

use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Plain {
    pub input: PathBuf,
    pub output: Option<PathBuf>,
    pub target_env: Option<TargetEnv>,
}

impl Plain {
    /// Reads a subcommand's arguments, if they are of that form.
    pub fn read(args: &[OsString]) -> Option<Plain> {
        let is_path =
            |arg: &&OsString| *arg == "-" || arg.as_encoded_bytes().first().is_some_and(|&first| first != b'-');
        let (mut input, mut output, mut target_env) = (None, None, None);
        let mut args = args.iter().skip(1);
        while let Some(arg) = args.next() {
            match arg.to_str() {
                _ if is_path(&arg) && input.is_none() => input = Some(arg.into()),
                Some("-o") => output = Some(args.next().filter(is_path)?.into()),
                Some("--target-env") => target_env = Some(args.next()?.to_str()?.parse().ok()?),
                other => target_env = Some(other?.strip_prefix("--target-env=")?.parse().ok()?),
            }
        }
        Some(Plain { input: input?, output, target_env })
    }
}
