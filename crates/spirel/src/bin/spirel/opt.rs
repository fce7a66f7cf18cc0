//! `spirel opt`.

use crate::files::{self, Input, Rendered};
use crate::pass_flags;
use crate::plain::Plain;
use crate::val_flags::ValidatorFlags;
use crate::verify::VerifyArgs;
use anyhow::{Context as _, Result, anyhow};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use spirel_binary::{Module, to_bytes};
use spirel_grammar::TargetEnv;
use spirel_ir::Context;
use spirel_opt::{FloatMode, LiveInputs, Optimizer, Options};
use spirel_text::{DisassembleOptions, disassemble};
use std::ffi::OsString;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

const EXAMPLES: &str = "Examples:
  spirel opt -O shader.spv -o fast.spv
  spirel opt -Os --strip-debug shader.spv -o small.spv
  spirel opt --legalize-hlsl --target-env vulkan1.2 raw.spv -o legal.spv
  spirel opt --specialize \"0:true 3:64\" -O shader.spv -o special.spv";

/// Optimize a module
#[derive(Parser, Default)]
#[command(name = "opt", before_help = EXAMPLES, override_usage = "spirel opt [PASSES] [OPTIONS] [INPUT] -o <FILE>")]
struct Args {
    /// A binary or a .spvasm file
    #[arg(default_value = "-")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// The environment that the module is for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// Which liberties to take with floats
    #[arg(long, value_enum, default_value = "module")]
    float: Float,
    /// Keep unused resources
    #[arg(long)]
    preserve_bindings: bool,
    /// Keep the unused variables that entry points list
    #[arg(long)]
    preserve_interface: bool,
    /// Keep unused specialization constants
    #[arg(long)]
    preserve_spec_constants: bool,
    /// Print the module to standard error before each pass and after the last
    #[arg(long)]
    print_all: bool,
    /// Print each pass's time to standard error
    #[arg(long)]
    time_report: bool,
    /// Trust that the input is valid
    #[arg(long)]
    skip_validation: bool,
    /// Validate the module after each pass
    #[arg(long)]
    validate_after_all: bool,
    #[command(flatten)]
    verify: VerifyArgs,
    #[command(flatten)]
    validator: ValidatorFlags,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Float {
    /// Those that the module grants; a plain shader grants what Vulkan allows
    #[default]
    Module,
    /// None: every result stays the same, bit for bit
    Exact,
}

pub fn command() -> Command {
    Args::command().after_help(pass_flags::help())
}

fn parse(args: Vec<OsString>) -> Result<(Args, Optimizer)> {
    let mut optimizer = Optimizer::default();
    let rest = pass_flags::extract(args, &mut optimizer)?;
    let args = match Plain::read(&rest) {
        Some(Plain { input, output: Some(output), target_env }) => {
            Args { input, output, target_env, ..Args::default() }
        }
        _ => {
            let wants_help = rest.iter().any(|arg| arg == "-h" || arg == "--help");
            let command = if wants_help { command() } else { Args::command() };
            Args::from_arg_matches(&crate::matches(command, rest).map_err(suggest_pass)?)?
        }
    };
    optimizer.options = Options {
        target_env: args.target_env.unwrap_or_default(),
        float: match args.float {
            Float::Module => FloatMode::Module,
            Float::Exact => FloatMode::Exact,
        },
        preserve_bindings: args.preserve_bindings,
        preserve_interface: args.preserve_interface,
        preserve_spec_constants: args.preserve_spec_constants,
        max_id_bound: args.validator.options(None).limits.id_bound,
        ..Options::default()
    };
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
    let input = Input::read(&args.input, args.target_env)?;
    let mut rules = args.validator.options(args.target_env);
    rules.before_hlsl_legalization |= optimizer.legalizes_hlsl();
    let job = Job {
        args: &args,
        optimizer: &optimizer,
        rules,
        name: &input.name,
        clock: args.time_report.then(Instant::now),
    };
    files::write(&args.output, to_bytes(&job.run(&input)?))?;
    Ok(ExitCode::SUCCESS)
}

/// The work on one module.
struct Job<'a> {
    args: &'a Args,
    optimizer: &'a Optimizer,
    rules: spirel_val::Options,
    name: &'a str,
    /// When the current step began, if times are reported.
    clock: Option<Instant>,
}

impl Job<'_> {
    fn run(mut self, input: &Input) -> Result<Vec<u32>> {
        let module = input.parse()?;
        self.report_time("read");
        if !self.args.skip_validation {
            self.validate(&module, self.name)?;
            self.report_time("validate");
            return self.optimize(&module);
        }
        // Passes take validity for granted, so where one breaks down, the validator has the reason.
        let report_panic = panic::take_hook();
        panic::set_hook(Box::new(|_| {}));
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.optimize(&module)));
        panic::set_hook(report_panic);
        result.unwrap_or_else(|_| self.validate(&module, self.name).and_then(|()| self.optimize(&module)))
    }

    fn validate(&self, module: &Module, name: &str) -> Result<()> {
        spirel_val::validate(module, &self.rules).map_err(|report| anyhow!(Rendered(report.in_file(name).render(true))))
    }

    fn optimize(&mut self, module: &Module) -> Result<Vec<u32>> {
        let (name, optimizer) = (self.name, self.optimizer);
        let mut ctx = Context::load(module).with_context(|| name.to_string())?;
        self.report_time("build");
        let mut upcoming = optimizer.pass_names();
        self.print(module, upcoming.next());
        let result = optimizer.run_observed(&mut ctx, |pass, ctx| {
            self.report_time(pass);
            if pass == LiveInputs::FLAG {
                let live = LiveInputs::of(ctx).map_err(anyhow::Error::msg)?;
                // Standard output may be carrying the module.
                if self.args.output.as_os_str() == "-" {
                    writeln!(std::io::stderr(), "{live}")?;
                } else {
                    writeln!(std::io::stdout(), "{live}")?;
                }
            }
            if self.args.print_all || self.args.validate_after_all {
                let module = Module::parse(ctx.emit()?)?;
                self.print(&module, upcoming.next());
                if self.args.validate_after_all {
                    self.validate(&module, &format!("{name} after {pass}"))?;
                }
                self.clock = self.clock.map(|_| Instant::now());
            }
            anyhow::Ok(())
        });
        let words = result.and_then(|()| Ok(optimizer.emit(&mut ctx)?)).with_context(|| name.to_string())?;
        self.report_time("write");
        self.args.verify.check(name, optimizer, module, &words, &self.rules)?;
        Ok(words)
    }

    fn print(&self, module: &Module, next_pass: Option<&str>) {
        if self.args.print_all {
            let heading = next_pass.map_or("; after the last pass\n".into(), |pass| format!("; before {pass}\n"));
            _ = std::io::stderr()
                .write_all(&[heading.into_bytes(), disassemble(module, &DisassembleOptions::default())].concat());
        }
    }

    fn report_time(&mut self, step: &str) {
        if let Some(start) = &mut self.clock {
            _ = writeln!(std::io::stderr(), "{:10.3} ms  {step}", start.elapsed().as_secs_f64() * 1e3);
            *start = Instant::now();
        }
    }
}
