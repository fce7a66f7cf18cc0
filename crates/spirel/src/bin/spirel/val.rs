//! `spirel val`.

use crate::batch::{self, Jobs};
use crate::files::{self, Input, Rendered};
use crate::plain::Plain;
use crate::val_flags::ValidatorFlags;
use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use indicatif::DecimalBytes;
use spirel_grammar::TargetEnv;
use spirel_val::{Options, Report, validate};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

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
    jobs: Jobs,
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
    let check = |path: &Path| report_on(path, args.target_env, &options);
    if let [input] = &args.inputs[..]
        && (files::is_standard_stream(input) || !input.is_dir())
    {
        return Ok(if tell(input, check(input), args.format)? { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    let start = Instant::now();
    let sources = batch::find(&args.inputs, None)?;
    let outcomes = args.jobs.each(&sources, |source| batch::without_panic(&source.path, || check(&source.path)));
    let mut valid = 0;
    for (source, outcome) in sources.iter().zip(outcomes) {
        valid += usize::from(tell(&source.path, outcome, args.format)?);
    }
    let size = DecimalBytes(sources.iter().map(|source| source.size).sum());
    Ok(batch::summarize("valid", valid, sources.len(), &size.to_string(), start))
}

/// Reports on one input, and returns whether it is valid.
fn tell(path: &Path, outcome: Result<Report>, format: Format) -> Result<bool> {
    let report = match (outcome, format) {
        (Ok(report), _) => report,
        (Err(error), Format::Text) if error.is::<Rendered>() => {
            tell!("{error}\n");
            return Ok(false);
        }
        (Err(error), _) => Report::error("input", anstream::adapter::strip_str(&format!("{error:#}")).to_string()),
    };
    let is_valid = !report.has_errors();
    format.print(&report.in_file(files::display_name(path)))?;
    Ok(is_valid)
}
