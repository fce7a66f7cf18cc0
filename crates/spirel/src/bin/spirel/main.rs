//! The `spirel` command. Each subcommand is one file, with a `command` and a `run` function.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

/// One line on standard error, with its control characters escaped.
macro_rules! tell {
    ($($message:tt)*) => {
        crate::terminal::line(format_args!($($message)*))
    };
}

mod argument_files;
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
mod hunt;
mod interestingness;
mod interrupt;
mod link;
mod lint;
mod objdump;
mod opt;
mod out_dir;
mod output;
mod pass_flags;
mod plain;
mod reduce;
mod reflect;
mod run;
mod shims;
mod stats;
mod terminal;
mod val;
mod verify;

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, Command};
use spirel_text::printable;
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
        .try_get_matches_from(args)
        .map_err(escaped)?)
}

/// A usage error that shows the arguments which it quotes with their control characters escaped.
fn escaped(mut usage: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(quoted)) = usage.get(kind)
            && quoted.contains(char::is_control)
        {
            usage.insert(kind, ContextValue::String(printable(quoted)));
            usage.remove(ContextKind::Suggested);
        }
    }
    usage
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
        None => Ok(whole_command()
            .try_get_matches_from(["spirel".into()].into_iter().chain(args))
            .map(|_| ExitCode::FAILURE)
            .map_err(escaped)?),
    }
}

/// Prints what ended a run, which may be the help or the version.
fn report(error: &anyhow::Error) -> ExitCode {
    match error.downcast_ref::<clap::Error>() {
        Some(usage) => match usage.print() {
            _ if usage.use_stderr() => ExitCode::FAILURE,
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => report(&anyhow::anyhow!(error).context("cannot write to standard output")),
        },
        None => {
            terminal::report(files::message(error));
            ExitCode::FAILURE
        }
    }
}

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let tool = args.next().and_then(|program| shims::tool_called(&program));
    let mut args = tool.map(OsString::from).into_iter().chain(args).peekable();
    // For `equiv`, status 1 is a verdict.
    let is_equiv = args.peek().is_some_and(|name| name == "equiv");
    argument_files::expand(args).and_then(run).unwrap_or_else(|error| match report(&error) {
        ExitCode::FAILURE if is_equiv => equiv::CANNOT_JUDGE.into(),
        status => tool.and_then(|tool| shims::failure_status(tool, &error)).unwrap_or(status),
    })
}
