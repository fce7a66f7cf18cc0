//! `spirel completions`.

use crate::arguments;
use crate::files;
use anyhow::Result;
use clap::{Arg, ArgAction, Command, CommandFactory, Parser};
use clap_complete::Shell;
use spirel_opt::{Argument, flags};
use std::ffi::OsString;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel completions bash > ~/.local/share/bash-completion/completions/spirel
  spirel completions zsh > ~/.zfunc/_spirel
  spirel completions fish > ~/.config/fish/completions/spirel.fish";

/// Print a script that completes spirel's commands in a shell
#[derive(Parser)]
#[command(name = "completions", before_help = EXAMPLES)]
struct Args {
    /// The shell
    shell: Shell,
}

pub fn command() -> Command {
    Args::command()
}

/// The passes, which clap does not otherwise know. It cannot describe `-Os`.
fn passes() -> impl Iterator<Item = Arg> {
    flags().iter().flat_map(|topic| topic.1).filter_map(|flag| {
        let action = if matches!(flag.argument, Argument::Required(_)) { ArgAction::Append } else { ArgAction::Count };
        let arg = Arg::new(flag.name).help(flag.help).action(action);
        if flag.name == "-O" { Some(arg.short('O')) } else { Some(arg.long(flag.name.strip_prefix("--")?)) }
    })
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let (mut whole, mut script) = (crate::whole_command().mut_subcommand("opt", |opt| opt.args(passes())), Vec::new());
    clap_complete::generate(args.shell, &mut whole, "spirel", &mut script);
    files::write("-".as_ref(), &script)?;
    Ok(ExitCode::SUCCESS)
}
