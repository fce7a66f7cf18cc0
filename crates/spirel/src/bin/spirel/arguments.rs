//! The arguments that several subcommands share, and parsing a subcommand's own.

use crate::files::Input;
use anyhow::Result;
use clap::{Args, Parser};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub fn parse<A: Parser>(args: Vec<OsString>) -> Result<A> {
    Ok(A::from_arg_matches(&crate::matches(A::command(), args)?)?)
}

/// `--target-env`, for a subcommand that needs it only to assemble its inputs.
#[derive(Args, Default)]
pub struct AssemblyEnv {
    /// The environment whose SPIR-V version a .spvasm input gets
    #[arg(long, value_name = "ENV")]
    pub target_env: Option<TargetEnv>,
}

impl AssemblyEnv {
    pub fn read(&self, path: &Path) -> Result<Input> {
        Input::read(path, self.target_env)
    }
}

/// The module that such a subcommand reads.
#[derive(Args, Default)]
pub struct ModuleArgs {
    /// A binary, a stream of hexadecimal words or bytes, or a .spvasm file
    #[arg(default_value = "-")]
    pub input: PathBuf,
    #[command(flatten)]
    pub env: AssemblyEnv,
}

impl ModuleArgs {
    pub fn read(&self) -> Result<Input> {
        self.env.read(&self.input)
    }
}
