//! The `spirel` command. Each subcommand is one file, with a `command` and a `run` function.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

/// A line on standard error. Unlike `eprintln!`, it does not panic if that is full or closed; the exit
/// status still tells the outcome.
macro_rules! tell {
    ($($message:tt)*) => {
        _ = std::io::Write::write_fmt(&mut anstream::stderr(), format_args!("{}\n", format_args!($($message)*)))
    };
}

mod arguments;
mod assemble;
mod batch;
mod cfg;
mod completions;
mod device;
mod diff;
mod dis;
#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod entry;
mod equiv;
mod files;
mod fuzz;
mod heap;
mod hunt;
mod interestingness;
mod link;
mod lint;
mod objdump;
mod opt;
mod out_dir;
mod pass_flags;
mod plain;
mod reduce;
mod reflect;
mod run;
mod shims;
mod stats;
mod val;
mod val_flags;
mod verify;

use anyhow::Result;
use clap::{ArgMatches, Command};
use std::ffi::OsString;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel opt -O shader.spv -o fast.spv
  spirel opt -O shaders/ --out-dir build/
  spirel val --target-env vulkan1.3 shader.spv
  spirel dis shader.spv
  spirel install-shims ~/.local/bin";

struct Subcommand {
    name: &'static str,
    command: fn() -> Command,
    /// Takes the arguments from the subcommand's name on.
    run: fn(Vec<OsString>) -> Result<ExitCode>,
}

macro_rules! subcommands {
    ($($name:literal => $module:ident,)*) => {
        &[$(Subcommand { name: $name, command: $module::command, run: $module::run }),*]
    };
}

const SUBCOMMANDS: &[Subcommand] = subcommands! {
    "opt" => opt,
    "val" => val,
    "as" => assemble,
    "dis" => dis,
    "link" => link,
    "run" => run,
    "equiv" => equiv,
    "reflect" => reflect,
    "fuzz" => fuzz,
    "reduce" => reduce,
    "hunt" => hunt,
    "diff" => diff,
    "cfg" => cfg,
    "lint" => lint,
    "objdump" => objdump,
    "stats" => stats,
    "install-shims" => shims,
    "completions" => completions,
};

/// Parses a subcommand's arguments. `main` prints the error, which may also be the help or the version.
fn matches(command: Command, args: Vec<OsString>) -> Result<ArgMatches> {
    let name = format!("spirel {}", command.get_name());
    Ok(command
        .display_name(&name)
        .bin_name(name)
        .version(env!("CARGO_PKG_VERSION"))
        .args_override_self(true)
        .try_get_matches_from(args)?)
}

fn whole_command() -> Command {
    Command::new("spirel")
        .about("A SPIR-V toolchain")
        .before_help(EXAMPLES)
        .version(env!("CARGO_PKG_VERSION"))
        .arg_required_else_help(true)
        .subcommand_required(true)
        .subcommands(SUBCOMMANDS.iter().map(|subcommand| (subcommand.command)()))
}

fn run(args: Vec<OsString>) -> Result<ExitCode> {
    // Start-up is most of a small job, so only the chosen subcommand's arguments are ever described.
    match SUBCOMMANDS.iter().find(|subcommand| args.first().is_some_and(|name| name == subcommand.name)) {
        Some(subcommand) => (subcommand.run)(args),
        None => Ok(whole_command().try_get_matches().map(|_| ExitCode::FAILURE)?),
    }
}

/// Prints what ended a run, which may be the help or the version.
fn report(error: &anyhow::Error) -> ExitCode {
    match error.downcast_ref::<clap::Error>() {
        Some(usage) if usage.print().is_ok() && !usage.use_stderr() => ExitCode::SUCCESS,
        Some(_) => ExitCode::FAILURE,
        None => {
            tell!("{}", files::message(error));
            ExitCode::FAILURE
        }
    }
}

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let tool = args.next().and_then(|program| shims::tool_called(&program));
    run(tool.map(OsString::from).into_iter().chain(args).collect()).unwrap_or_else(|error| {
        let status = report(&error);
        tool.and_then(|tool| shims::failure_status(tool, &error)).unwrap_or(status)
    })
}
