//! Reading a list of the command's flags.

use crate::Failure;
use clap::{Args, Command};
use spirel::flags::{OptimizerFlags, ValidatorFlags, extract_passes};
use spirel::{Optimizer, TargetEnv, ValidateOptions};
use std::ffi::OsString;

#[derive(Args, Default)]
struct WithEnv<A: Args> {
    #[arg(long)]
    target_env: Option<TargetEnv>,
    #[command(flatten)]
    flags: A,
}

fn parse<A: Args + Default>(args: Vec<OsString>) -> Result<WithEnv<A>, Failure> {
    // Describing the flags to clap takes as long as optimizing a small shader.
    if args.is_empty() {
        return Ok(WithEnv::default());
    }
    let command = Command::new("spirel").no_binary_name(true).args_override_self(true).disable_help_flag(true);
    let matches = WithEnv::<A>::augment_args(command).try_get_matches_from(args);
    matches.and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        Failure::usage(text.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })
}

pub fn configure(optimizer: &mut Optimizer, env: Option<TargetEnv>, flags: Vec<String>) -> Result<(), Failure> {
    let options = extract_passes(flags.into_iter().map(OsString::from).collect(), optimizer)?;
    let WithEnv { target_env, flags } = parse::<OptimizerFlags>(options)?;
    flags.configure(optimizer, target_env.or(env));
    Ok(())
}

pub fn rules(env: Option<TargetEnv>, flags: Vec<String>) -> Result<ValidateOptions, Failure> {
    let WithEnv { target_env, flags } = parse::<ValidatorFlags>(flags.into_iter().map(OsString::from).collect())?;
    Ok(flags.options(target_env.or(env)))
}
