//! `spirel opt`.

use crate::batch::{self, Jobs};
use crate::files::{self, Input, Rendered};
use crate::plain::Plain;
use crate::verify::VerifyArgs;
use crate::{out_dir, pass_flags, terminal};
use anyhow::{Context, Result, anyhow, bail};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches, Parser};
use indicatif::DecimalBytes;
use spirel::flags::OptimizerFlags;
use spirel::{Error, Event, Optimizer, Report, TargetEnv, to_bytes};
use std::ffi::OsString;
use std::io::Write;
use std::panic;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

const EXAMPLES: &str = "Examples:
  spirel opt -O shader.spv -o fast.spv
  spirel opt -O shaders/ --out-dir build/
  spirel opt -Os --strip-debug shader.spv -o small.spv
  spirel opt --legalize-hlsl --target-env vulkan1.2 raw.spv -o legal.spv
  spirel opt --specialize \"0:true 3:64\" -O shader.spv -o special.spv";

const USAGE: &str = "spirel opt [PASSES] [OPTIONS] [INPUT] -o <FILE>
       spirel opt [PASSES] [OPTIONS] <INPUTS>... --out-dir <DIR>";

/// Optimize modules
#[derive(Parser, Default)]
#[command(name = "opt", before_help = EXAMPLES, override_usage = USAGE)]
struct Args {
    /// Binaries, .spvasm files, or folders to search for .spv files
    #[arg(default_value = "-")]
    inputs: Vec<PathBuf>,
    /// Where to write the result
    #[arg(short, value_name = "FILE", required_unless_present = "out_dir", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Where to write the results of several inputs, each folder's in the shape of its tree
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    #[command(flatten)]
    jobs: Jobs,
    /// The environment that the module is for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// Print the module to standard error before each pass, after the last, and after each engine that changes it
    #[arg(long)]
    print_all: bool,
    /// Print each pass's and engine's time to standard error
    #[arg(long)]
    time_report: bool,
    #[command(flatten)]
    verify: VerifyArgs,
    #[command(flatten)]
    flags: OptimizerFlags,
}

pub fn command() -> Command {
    Args::command().after_help(pass_flags::help())
}

fn parse(args: Vec<OsString>) -> Result<(Args, Optimizer)> {
    let mut optimizer = Optimizer::default();
    let rest = pass_flags::extract(args, &mut optimizer)?;
    let args = match Plain::read(&rest) {
        Some(Plain { input, output: Some(output), target_env }) => {
            Args { inputs: vec![input], output: Some(output), target_env, ..Args::default() }
        }
        _ => {
            let wants_help = rest.iter().any(|arg| arg == "-h" || arg == "--help");
            let command = if wants_help { command() } else { Args::command() };
            Args::from_arg_matches(&crate::matches(command, rest).map_err(suggest_pass)?)?
        }
    };
    args.flags.configure(&mut optimizer, args.target_env);
    optimizer.print_all = args.print_all;
    optimizer.time_report = args.time_report;
    Ok((args, optimizer))
}

/// clap knows only the options, so its suggestion for an unknown flag may miss the nearest pass.
fn suggest_pass(mut error: anyhow::Error) -> anyhow::Error {
    if let Some(usage) = error.downcast_mut::<clap::Error>().filter(|usage| usage.kind() == ErrorKind::UnknownArgument)
        && let Some(pass) = usage.get(ContextKind::InvalidArg).and_then(|flag| pass_flags::nearest(&flag.to_string()))
    {
        usage.insert(ContextKind::SuggestedArg, ContextValue::String(pass.into()));
        usage.remove(ContextKind::Suggested);
    }
    error
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let (args, optimizer) = parse(args)?;
    if optimizer.skip_validation {
        // Invalid input can then break a pass, which the library turns into the validator's report.
        panic::set_hook(Box::new(|_| {}));
    }
    match (&args.inputs[..], &args.output, &args.out_dir) {
        (inputs, _, Some(out_dir)) => whole_folders(inputs, out_dir, &args, &optimizer),
        ([input], Some(output), _) => {
            let job = || optimize(input, output, &args, &optimizer, &mut terminal::log());
            match if optimizer.skip_validation { batch::without_panic(input, job) } else { job() } {
                Err(_) if input.is_dir() => bail!("{} is a folder, so give --out-dir instead of -o", input.display()),
                outcome => outcome.map(|_| ExitCode::SUCCESS),
            }
        }
        _ => bail!("-o takes the result of one input; give --out-dir for several"),
    }
}

fn whole_folders(inputs: &[PathBuf], out_dir: &Path, args: &Args, optimizer: &Optimizer) -> Result<ExitCode> {
    let start = Instant::now();
    let sources = out_dir::plan(inputs, out_dir)?;
    let outcomes = args.jobs.each(&sources, |source| {
        let (output, mut log) = (out_dir.join(&source.relative), Vec::new());
        let size = batch::without_panic(&source.path, || optimize(&source.path, &output, args, optimizer, &mut log));
        (size, log)
    });
    let (mut done, mut before, mut after) = (0, 0, 0);
    for (source, (size, log)) in sources.iter().zip(outcomes) {
        if !log.is_empty() && (args.print_all || args.time_report) {
            tell!("; {}", source.path.display());
        }
        _ = terminal::log().write_all(&log);
        match size {
            Ok(size) => (done, before, after) = (done + 1, before + source.size, after + size),
            Err(error) => terminal::report(files::message(&error) + "\n"),
        }
    }
    let sizes = format!("{} to {}", DecimalBytes(before), DecimalBytes(after));
    Ok(batch::summarize("optimized", done, sources.len(), &sizes, start))
}

/// Optimizes one file into another, and returns the size of that.
fn optimize(input: &Path, output: &Path, args: &Args, optimizer: &Optimizer, log: &mut dyn Write) -> Result<u64> {
    let input = Input::read(input, args.target_env)?;
    let (name, module) = (&input.name, input.parse()?);
    let mut analysis = Vec::new();
    let result = optimizer.run_observed(&module, &mut |event| {
        _ = match event {
            Event::Listing(text) => log.write_all(text),
            Event::Time(line) => log.write_all(line.as_bytes()),
            Event::LiveInputs(live) if args.out_dir.is_some() => writeln!(log, "{name}: {live}"),
            // Standard output is carrying the module.
            Event::LiveInputs(live) if files::is_standard_output(output) => writeln!(log, "{live}"),
            Event::LiveInputs(live) => writeln!(analysis, "{live}"),
            Event::Warning(report) => {
                writeln!(log, "{}", report.clone().in_file(format!("the output of {name}")).render(false))
            }
            _ => Ok(()),
        }
    });
    let words = result.map_err(|error| explain(error, name))?;
    args.verify.check(name, optimizer, &module, &words, log)?;
    if !analysis.is_empty() {
        files::write("-".as_ref(), &analysis)?;
    }
    if let Some(folder) = output.parent().filter(|folder| args.out_dir.is_some() && !folder.is_dir()) {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    let write = if args.out_dir.is_some() { files::update } else { files::write };
    write(output, to_bytes(&words))?;
    Ok(4 * words.len() as u64)
}

/// The message for what went wrong with the module called `name`.
pub fn explain(error: Error, name: &str) -> anyhow::Error {
    let after = |pass: &str, report: Report| report.in_file(format!("{name} after {pass}")).render(true);
    match error {
        Error::Invalid(report) => anyhow!(Rendered(report.in_file(name).render(true))),
        Error::InvalidAfter { pass, report } => anyhow!(Rendered(after(&pass, report))),
        Error::InvalidOutput { engine, report } => {
            let findings = after(&engine, report);
            anyhow!(Rendered(format!(
                "error: {name}: this is a bug in spirel: the output of {engine} is not valid\n{findings}"
            )))
        }
        other => anyhow!(other).context(name.to_string()),
    }
}
