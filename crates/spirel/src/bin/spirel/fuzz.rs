//! `spirel fuzz`.

use crate::files::{self, Input};
use crate::interestingness::Test;
use crate::{arguments, interrupt};
use anyhow::{Context, Result, bail, ensure};
use clap::{Command, CommandFactory, Parser, ValueEnum};
use spirel::flags::ValidatorFlags;
use spirel_binary::to_bytes;
use spirel_fuzz::{Donor, Fuzzed, Log, Options, Original, Strategy, Target, UniformFact};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel fuzz shader.spv -o variant.spv --seed=7 --donors=donors.txt
  spirel fuzz shader.spv -o again.spv --replay=variant.transformations
  spirel fuzz shader.spv -o small.spv --shrink=variant.transformations -- ./still-fails.sh

The log goes beside the output, as variant.transformations and variant.transformations_json.
shader.facts, if there is one, gives the values of uniforms.";

#[derive(Clone, Copy, ValueEnum)]
enum StrategyName {
    Looped,
    Random,
    Simple,
}

#[derive(Clone, Copy, ValueEnum)]
enum TargetName {
    SpirV,
    Wgsl,
}

/// Make a variant of a module that computes the same
#[derive(Parser)]
#[command(name = "fuzz", before_help = EXAMPLES)]
struct Args {
    /// A binary or a .spvasm file
    input: PathBuf,
    /// For --shrink: a test that gets a module as its last argument, and exits with 0 if it is interesting
    #[arg(requires = "shrink")]
    test: Vec<OsString>,
    /// Where to write the variant
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// Decides all that is random; without it, one is drawn and shown
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// A list of modules to take functions from, one a line
    #[arg(long, value_name = "FILE", conflicts_with = "mode")]
    donors: Option<PathBuf>,
    /// Use every pass instead of a random subset
    #[arg(long)]
    enable_all_passes: bool,
    /// Also use extensions that the input does not, and return handles from functions
    #[arg(long)]
    add_features: bool,
    /// How the next pass is chosen
    #[arg(long, value_enum, value_name = "STRATEGY", default_value_t = StrategyName::Looped)]
    repeated_pass_strategy: StrategyName,
    /// With wgsl, add nothing that WGSL cannot express
    #[arg(long, value_enum, value_name = "TARGET", default_value_t = TargetName::SpirV)]
    fuzzing_target: TargetName,
    /// Validate after each pass, and fail on an invalid module
    #[arg(long)]
    fuzzer_pass_validation: bool,
    /// Make a fragment shader write red, with its code under a false condition
    #[arg(long, group = "mode")]
    force_render_red: bool,
    /// Apply this log instead of fuzzing
    #[arg(long, value_name = "LOG", group = "mode")]
    replay: Option<PathBuf>,
    /// Replay the first N transformations, or all but the last -N; 0 means all
    #[arg(long, value_name = "N", allow_negative_numbers = true, requires = "replay")]
    replay_range: Option<i64>,
    /// Validate after each transformation while replaying or shrinking
    #[arg(long)]
    replay_validation: bool,
    /// Find the least of this log that keeps the test interested
    #[arg(long, value_name = "LOG", group = "mode", requires = "test")]
    shrink: Option<PathBuf>,
    /// The most candidates to test
    #[arg(long, value_name = "N", default_value_t = 1000)]
    shrinker_step_limit: usize,
    /// Keep the candidates, as PREFIX0001.spv and so on
    #[arg(long, value_name = "PREFIX")]
    shrinker_temp_file_prefix: Option<OsString>,
    /// The environment that the variant is valid for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    #[command(flatten)]
    validator: ValidatorFlags,
}

pub fn command() -> Command {
    Args::command()
}

fn read_log(path: &Path) -> Result<Log> {
    Log::parse(&files::read(path)?).with_context(|| files::display_name(path))
}

fn assume_facts(original: &mut Original, input: &Path) -> Result<()> {
    let path = input.with_extension("facts");
    if files::is_standard_stream(input) || !path.exists() {
        return Ok(());
    }
    for fact in UniformFact::parse_list(&files::read(&path)?).with_context(|| files::display_name(&path))? {
        if let Err(error) = original.assume(&fact) {
            tell!("note: skipping a fact in {}: {error}", path.display());
        }
    }
    Ok(())
}

fn read_donors(list: &Path, env: Option<TargetEnv>) -> Result<Vec<Donor>> {
    let text = String::from_utf8(files::read(list)?).with_context(|| files::display_name(list))?;
    let read = |path: &str| anyhow::Ok(Donor::new(&Input::read(Path::new(path), env)?.parse()?)?);
    let paths = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let note = |path: &str, error: &anyhow::Error| tell!("note: skipping the donor {path}: {}", error.root_cause());
    Ok(paths.filter_map(|path| read(path).inspect_err(|error| note(path, error)).ok()).collect())
}

fn replay(args: &Args, original: &Original, path: &Path) -> Result<Fuzzed> {
    let all = read_log(path)?.transformations;
    let range = args.replay_range.unwrap_or(0);
    let count = usize::try_from(range.unsigned_abs()).unwrap_or(usize::MAX).min(all.len());
    let wanted = &all[..if range > 0 { count } else { all.len() - count }];
    let replayed = spirel_fuzz::replay(original, wanted, args.replay_validation)?;
    if let skipped @ 1.. = wanted.len() - replayed.log.transformations.len() {
        tell!("note: {skipped} of {} transformations do not apply, and were skipped", wanted.len());
    }
    Ok(replayed)
}

fn fuzz(args: &Args, original: &Original) -> Result<Fuzzed> {
    let donors = args.donors.as_deref().map_or(Ok(Vec::new()), |list| read_donors(list, args.target_env))?;
    let seed = args.seed.unwrap_or_else(|| {
        let seed = RandomState::new().hash_one(0) >> 32;
        tell!("note: using --seed={seed}");
        seed
    });
    let strategy = match args.repeated_pass_strategy {
        StrategyName::Looped => Strategy::Looped,
        StrategyName::Random => Strategy::Random,
        StrategyName::Simple => Strategy::Simple,
    };
    let target = match args.fuzzing_target {
        TargetName::SpirV => Target::SpirV,
        TargetName::Wgsl => Target::Wgsl,
    };
    let (all_passes, validate_passes) = (args.enable_all_passes, args.fuzzer_pass_validation);
    let options = Options { seed, all_passes, add_features: args.add_features, strategy, target, validate_passes };
    Ok(spirel_fuzz::fuzz(original, &donors, &options)?)
}

/// The validator's report keeps its lines, which those of any other error do not.
pub fn invalid(report: spirel_val::Report, name: &str) -> anyhow::Error {
    files::Rendered(format!("error: {name}: the module is not valid\n{}", report.in_file(name).render(true))).into()
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let [log_path, json_path] = ["transformations", "transformations_json"].map(|it| args.output.with_extension(it));
    ensure!(args.output != log_path && args.output != json_path, "{} is where the log goes", args.output.display());
    let takes_place_of = |log: &&PathBuf| [&log_path, &json_path].iter().any(|path| files::is_same_file(path, log));
    let is_output = |log: &&PathBuf| files::is_same_file(log, &args.output);
    let lost = args.shrink.iter().find(takes_place_of).or(args.shrink.iter().chain(&args.replay).find(is_output));
    if let Some(log) = lost {
        bail!(
            "-o {} would replace the log that is read, {}; choose another name",
            args.output.display(),
            log.display()
        );
    }
    let input = Input::read(&args.input, args.target_env)?;
    let rules = args.validator.options(args.target_env);
    let mut original = match Original::new(&input.parse()?, &rules) {
        Err(spirel_fuzz::Error::InvalidInput(report)) => return Err(invalid(report, &input.name)),
        other => other.with_context(|| input.name.clone())?,
    };
    assume_facts(&mut original, &args.input)?;
    if args.force_render_red {
        let words = spirel_fuzz::force_render_red(&original).with_context(|| input.name.clone())?;
        return files::write(&args.output, to_bytes(&words)).map(|()| ExitCode::SUCCESS);
    }
    let fuzzed = match (&args.replay, &args.shrink) {
        (Some(path), _) => replay(&args, &original, path)?,
        (_, Some(path)) => {
            let log = read_log(path)?;
            let (limit, validate) = (args.shrinker_step_limit, args.replay_validation);
            let shrunk = interrupt::deferred(|stop| {
                let mut test = Test::new(&args.test, args.shrinker_temp_file_prefix.clone(), stop)?;
                spirel_fuzz::shrink(&original, &log, limit, validate, |words| test.accepts(words))
            })?;
            tell!("shrunk from {} to {} transformations", log.transformations.len(), shrunk.log.transformations.len());
            shrunk
        }
        _ => fuzz(&args, &original)?,
    };
    files::write(&args.output, to_bytes(&fuzzed.words))?;
    // Replaying a part of a log must not cost the whole. A stream or a device has no place beside it.
    if files::is_own_file(&args.output) && !args.replay.iter().any(|log| takes_place_of(&log)) {
        files::write(&log_path, fuzzed.log.to_text().as_bytes())?;
        files::write(&json_path, fuzzed.log.to_json().as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}
