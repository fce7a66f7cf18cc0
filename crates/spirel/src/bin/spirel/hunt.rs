//! `spirel hunt`.

use crate::device::Kind;
use crate::files::{self, Input};
use crate::{interrupt, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches, Parser};
use spirel::flags::ValidatorFlags;
use spirel::hunt::{Campaign, Compiler, Folder, Progress, Seed, Shard};
use spirel_grammar::TargetEnv;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const EXAMPLES: &str = "Examples:
  spirel hunt shaders/ --compiler 'spirv-opt -O {in} -o {out}' --time 15m
  spirel hunt shaders/ --device vulkan --count 10000 -o driver-hunt
  spirel hunt shaders/ --compiler 'my-compiler {in}' --count 100000 --shard 3/8

Findings go into the output folder, with index.html for a summary. The same command resumes a campaign.";

/// Search a compiler or a driver for bugs
#[derive(Parser)]
#[command(name = "hunt", before_help = EXAMPLES)]
struct Args {
    /// Modules to make variants of, or folders of .spv and .spvasm files
    #[arg(required = true)]
    seeds: Vec<PathBuf>,
    /// A command that compiles {in}. What it writes to {out} is validated and run. Can be repeated
    #[arg(long, value_name = "COMMAND")]
    compiler: Vec<Compiler>,
    /// Where modules run: interpreter, vulkan, or vulkan:N. Without --compiler, the Vulkan driver is what is tested
    #[arg(long, default_value = "interpreter")]
    device: Kind,
    /// The campaign's folder
    #[arg(short, long, value_name = "FOLDER", default_value = "hunt")]
    output: PathBuf,
    /// Stop after this long, such as 90s, 15m or 8h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// Stop once this many variants have been tried, by all shards together
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Run one of N parts of the campaign
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Decides the variants
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Let variants use extensions that their seeds do not, and return handles from functions
    #[arg(long)]
    add_features: bool,
    /// How long the compiler or the driver may take on one module
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = duration)]
    time_limit: Duration,
    /// How many variants to try at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The environment that variants, and the compiler's output, must be valid for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    #[command(flatten)]
    validator: ValidatorFlags,
}

pub fn command() -> Command {
    Args::command()
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0), ("", 1.0)];
    let seconds =
        units.iter().find_map(|(unit, seconds)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * seconds));
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|time| !time.is_zero());
    time.ok_or("expected a time such as 90s, 15m or 8h")
}

/// The options that `spirel val` needs in order to judge as the campaign does.
fn rule_flags(matches: &ArgMatches) -> Vec<String> {
    let command = command();
    let is_rule = |arg: &&clap::Arg| arg.get_help_heading() == Some("Validation") || arg.get_id() == "target_env";
    let given = command
        .get_arguments()
        .filter(is_rule)
        .filter(|arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine));
    let spell = |arg: &clap::Arg| {
        let value = matches.get_raw(arg.get_id().as_str())?.next_back().filter(|_| arg.get_action().takes_values());
        Some(format!("--{}{}", arg.get_long()?, value.map_or(String::new(), |value| format!("={}", value.display()))))
    };
    given.filter_map(spell).collect()
}

fn read_seeds(args: &Args, rules: &spirel_val::Options) -> Result<Vec<Seed>> {
    let read = |path: &Path| {
        let module = Input::read(path, args.target_env)?.parse()?.into_owned();
        let first_error = |report: spirel_val::Report| report.diagnostics.into_iter().next().map(|first| first.message);
        spirel_val::validate(&module, rules)
            .map_err(|report| anyhow!("it is not valid: {}", first_error(report).unwrap_or_default()))?;
        anyhow::Ok(module)
    };
    // The campaign's own files are no seeds, even if its folder lies among them.
    let own = args.output.canonicalize().ok();
    let (mut paths, mut seeds) = (Vec::new(), Vec::new());
    for root in &args.seeds {
        if files::is_standard_stream(root) {
            paths.push(root.clone());
            continue;
        }
        let walk = walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !entry.file_type().is_dir() || entry.path().canonicalize().ok() != own) {
            if let Some(link) = entry.as_ref().err().and_then(|error| error.path()).filter(|path| path.is_symlink()) {
                tell!("note: skipping the link {}, which cannot be followed", link.display());
                continue;
            }
            let entry = entry.map_err(io::Error::from).with_context(|| format!("cannot read {}", root.display()))?;
            let is_module = entry
                .path()
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("spv") || it.eq_ignore_ascii_case("spvasm"));
            paths.extend((!entry.file_type().is_dir() && (is_module || entry.depth() == 0)).then(|| entry.into_path()));
        }
    }
    for path in paths {
        match read(&path) {
            Ok(module) => seeds.push(Seed { name: files::display_name(&path), module }),
            Err(error) => tell!("note: skipping the seed {}: {}", path.display(), error.root_cause()),
        }
    }
    ensure!(!seeds.is_empty(), "there is no valid .spv or .spvasm file among the seeds");
    Ok(seeds)
}

/// Shows each finding, and the counts now and then: on a terminal in one line that is written over.
fn progress_display() -> impl Fn(Progress) + Sync {
    let (start, shown, is_terminal) = (Instant::now(), Mutex::new(Instant::now()), io::stderr().is_terminal());
    let pause = if is_terminal { Duration::from_millis(250) } else { Duration::from_secs(30) };
    move |Progress { trials, findings, new }| {
        let Ok(mut shown) = shown.lock() else { return };
        if let Some(finding) = new {
            let headline = finding.failure.signature.as_deref().or(finding.failure.detail.lines().next());
            terminal::progress("");
            tell!("found {}: {}", finding.name, headline.unwrap_or_default());
        } else if shown.elapsed() >= pause {
            *shown = Instant::now();
            let counts = format!("{} s, variants: {trials}, findings: {findings}", start.elapsed().as_secs());
            if is_terminal { terminal::progress(counts) } else { tell!("{counts}") }
        }
    }
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let matches = crate::matches(command(), args)?;
    let args = Args::from_arg_matches(&matches)?;
    ensure!(
        !args.compiler.is_empty() || args.device != Kind::Interpreter,
        "give a --compiler to test, or --device vulkan"
    );
    ensure!(!files::is_standard_stream(&args.output), "a campaign is a folder, and cannot go to standard output");
    let (rules, mut folder) = (args.validator.options(args.target_env), Folder::open(&args.output)?);
    let campaign = Campaign {
        seeds: read_seeds(&args, &rules)?,
        compilers: args.compiler,
        driver: args.device.worker()?,
        rules,
        rule_flags: rule_flags(&matches),
        seed: args.seed,
        add_features: args.add_features,
        time_limit: args.time_limit,
        shard: args.shard.unwrap_or(Shard::WHOLE),
        count: args.count,
        time: args.time,
        jobs: args.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
    };
    interrupt::deferred(|stop| {
        let outcome = campaign.run_until(stop, &mut folder, &progress_display());
        terminal::progress("");
        Ok(outcome?)
    })?;
    let (trials, compared, findings) = (folder.trial_count(), folder.compared_count(), folder.findings().count());
    let page = args.output.join("index.html");
    let summary = format!(
        "variants: {trials}, with results compared: {compared}, findings: {findings}\nsee {}\n",
        page.display()
    );
    files::write(Path::new("-"), summary.as_bytes()).map(|()| ExitCode::SUCCESS)
}
