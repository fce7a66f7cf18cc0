//! `spirel val`.

use crate::files::{self, Input, Rendered};
use crate::plain::Plain;
use crate::val_flags::ValidatorFlags;
use anyhow::{Context, Result, ensure};
use clap::{Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use spirel_grammar::TargetEnv;
use spirel_val::{Options, Report, validate};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel val --target-env vulkan1.3 shader.spv
  spirel val --target-env vulkan1.2 --scalar-block-layout build/shaders/
  spirel val --format=json shader.spv";

/// Check modules against the specification and an environment's rules
#[derive(Parser, Default)]
#[command(name = "val", before_help = EXAMPLES)]
struct Args {
    /// Binaries, .spvasm files, or folders to search for .spv files
    #[arg(default_value = "-")]
    inputs: Vec<PathBuf>,
    /// The environment that the modules are for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// How to report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    flags: ValidatorFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    /// Messages on standard error
    #[default]
    Text,
    /// A line of JSON for each module on standard output
    Json,
}

impl Format {
    pub fn print(self, report: &Report) -> Result<()> {
        match self {
            Format::Json => files::write("-".as_ref(), (report.to_json() + "\n").as_bytes()),
            Format::Text if report.diagnostics.is_empty() => Ok(()),
            Format::Text => {
                // The exit status still tells the verdict if nobody reads this.
                let _ = writeln!(anstream::stderr(), "{}\n", report.render(true));
                Ok(())
            }
        }
    }
}

pub fn command() -> Command {
    Args::command()
}

/// The path itself, or every `.spv` file under it in order of name.
fn modules_at(path: &Path) -> Result<Vec<PathBuf>> {
    if files::is_standard_stream(path) || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let file = entry.with_context(|| format!("cannot read {}", path.display()))?.into_path();
        if file.extension().is_some_and(|extension| extension == "spv") && file.is_file() {
            found.push(file);
        }
    }
    ensure!(!found.is_empty(), "there is no .spv file under {}", path.display());
    Ok(found)
}

fn report_on(path: &Path, env: Option<TargetEnv>, options: &Options) -> Result<Report> {
    Ok(match Input::read(path, env)?.parse() {
        Ok(module) => validate(&module, options).err().unwrap_or_default(),
        Err(error) => Report::error("encoding", error.root_cause().to_string()),
    })
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = match Plain::read(&args) {
        Some(Plain { input, output: None, target_env }) => Args { inputs: vec![input], target_env, ..Args::default() },
        _ => Args::from_arg_matches(&crate::matches(command(), args)?)?,
    };
    let options = args.flags.options(args.target_env);
    let paths = args.inputs.iter().map(|path| modules_at(path)).collect::<Result<Vec<_>>>()?.concat();
    let mut status = ExitCode::SUCCESS;
    for path in paths {
        let report = match (report_on(&path, args.target_env, &options), args.format) {
            (Ok(report), _) => report,
            (Err(error), Format::Text) if error.is::<Rendered>() => {
                anstream::eprintln!("{error}\n");
                status = ExitCode::FAILURE;
                continue;
            }
            (Err(error), _) => Report::error("input", anstream::adapter::strip_str(&format!("{error:#}")).to_string()),
        };
        if report.has_errors() {
            status = ExitCode::FAILURE;
        }
        args.format.print(&report.in_file(files::display_name(&path)))?;
    }
    Ok(status)
}
