//! `spirel val`.

use crate::batch::{self, Jobs};
use crate::files::{self, Input, Rendered};
use crate::plain::Plain;
use crate::terminal;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use indicatif::DecimalBytes;
use spirel::flags::ValidatorFlags;
use spirel_grammar::TargetEnv;
use spirel_val::{Options, Profile, ProfileError, Report, Review};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

const EXAMPLES: &str = "Examples:
  spirel val --target-env vulkan1.3 shader.spv
  spirel val --target-env vulkan1.2 --scalar-block-layout build/shaders/
  spirel val --profile VP_KHR_roadmap.json --profile-name VP_KHR_roadmap_2022 shader.spv
  spirel val --pipeline shader.vert.spv shader.frag.spv
  spirel val --strict --format=json shader.spv";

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
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
    /// Report what the device in this Vulkan Profiles JSON lacks. Repeat it for files that the first builds on
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// Which profile, if the file has several
    #[arg(long, value_name = "NAME", requires = "profile")]
    profile_name: Option<String>,
    /// Also check the inputs against each other, as the stages of one pipeline
    #[arg(long)]
    pipeline: bool,
    /// An entry point of the pipeline, for modules that have several
    #[arg(long, value_name = "NAME", requires = "pipeline")]
    entry_point: Vec<String>,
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
    pub fn print(self, report: Report, input: &Path) -> Result<()> {
        let report = report.in_file(match self {
            // JSON has escapes of its own.
            Format::Json if !files::is_standard_stream(input) => input.display().to_string(),
            _ => files::display_name(input),
        });
        match self {
            Format::Json => files::write("-".as_ref(), (report.to_json() + "\n").as_bytes()),
            Format::Text if report.diagnostics.is_empty() => Ok(()),
            Format::Text => {
                terminal::report(report.render(true) + "\n");
                Ok(())
            }
        }
    }
}

pub fn command() -> Command {
    Args::command()
}

fn encoding(error: &anyhow::Error) -> Report {
    Report::error("encoding", error.root_cause().to_string())
}

fn read_profile(args: &Args) -> Result<Option<Profile>> {
    if args.profile.is_empty() {
        return Ok(None);
    }
    let texts = args.profile.iter().map(|path| files::read(path)).collect::<Result<Vec<_>>>()?;
    let profile = Profile::from_json_files(texts, args.profile_name.as_deref());
    let hint = if let Err(ProfileError::Unnamed(_)) = profile { " needs --profile-name" } else { "" };
    let names: Vec<String> = args.profile.iter().map(|path| files::display_name(path)).collect();

    profile.map(Some).with_context(|| format!("{}{hint}", names.join(" and ")))
}

fn pipeline(args: &Args, review: Review<'_>, options: &Options) -> Result<ExitCode> {
    let is_folder = |path: &PathBuf| !files::is_standard_stream(path) && path.is_dir();
    let paths = match args.inputs.iter().any(is_folder) {
        true => batch::find(&args.inputs, None)?.into_iter().map(|source| source.path).collect(),
        false => args.inputs.clone(),
    };
    let inputs = paths.iter().map(|path| Input::read(path, args.target_env)).collect::<Result<Vec<_>>>()?;
    let modules: Vec<_> = inputs.iter().map(Input::parse).collect();
    let names: Vec<&str> = args.entry_point.iter().map(String::as_str).collect();
    let reports = match modules.iter().map(|module| module.as_ref().ok()).collect::<Option<Vec<_>>>() {
        Some(all) => review.pipeline(&all, options, &names),
        None => modules
            .iter()
            .map(|it| it.as_ref().map_or_else(encoding, |module| review.module(module, options)))
            .collect(),
    };
    let mut is_valid = true;
    for (path, report) in paths.iter().zip(reports) {
        is_valid &= tell(path, Ok(report), args.format)?;
    }
    Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args = match Plain::read(&args) {
        Some(Plain { input, output: None, target_env }) => Args { inputs: vec![input], target_env, ..Args::default() },
        _ => Args::from_arg_matches(&crate::matches(command(), args)?)?,
    };
    let options = args.flags.options(args.target_env);
    let profile = read_profile(&args)?;
    let review = Review { strict: args.strict, profile: profile.as_ref() };
    if args.pipeline {
        return pipeline(&args, review, &options);
    }
    let check = |path: &Path| {
        let input = Input::read(path, args.target_env)?;
        Ok(input.parse().as_ref().map_or_else(encoding, |module| review.module(module, &options)))
    };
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
            terminal::report(format_args!("{error}\n"));
            return Ok(false);
        }
        (Err(error), _) => Report::error("input", anstream::adapter::strip_str(&format!("{error:#}")).to_string()),
    };
    let is_valid = !report.has_errors();
    format.print(report, path)?;
    Ok(is_valid)
}
