//! `spirel link`.

use crate::arguments;
use crate::files::{self, Input};
use anyhow::{Context as _, Result, ensure};
use clap::{Command, CommandFactory, Parser};
use spirel::flags::ValidatorFlags;
use spirel::opt::{Optimizer, Options, Pass, Properties};
use spirel_binary::to_bytes;
use spirel_grammar::{Capability, TargetEnv};
use spirel_ir::Context;
use spirel_link::{CsvError, LinkOptions, Linker, Variants, drop_spare_linkage};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel link main.spv lighting.spv -o shader.spv
  spirel link --create-library noise.spv lighting.spv -o library.spv
  spirel link -O --use-highest-version kernel.spv libclc.spv -o program.spv";

/// Link modules into one
#[derive(Parser)]
#[command(name = "link", before_help = EXAMPLES)]
struct Args {
    /// Binaries or .spvasm files
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the result
    #[arg(short, value_name = "FILE", default_value = "out.spv")]
    output: PathBuf,
    /// The environment that the modules are for
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,
    /// Validate and optimize the result; only what it reaches must then be defined
    #[arg(short = 'O', conflicts_with_all = ["fnvar_targets", "fnvar_architectures"])]
    optimize: bool,
    /// Keep the exports
    #[arg(long)]
    create_library: bool,
    /// Keep imports that nothing exports
    #[arg(long)]
    allow_partial_linkage: bool,
    /// Cast pointer arguments whose pointees differ between import and export
    #[arg(long)]
    allow_pointer_mismatch: bool,
    /// Take inputs of different SPIR-V versions, and give the result the highest
    #[arg(long)]
    use_highest_version: bool,
    /// Check that instruction ids and result ids are unique in the result
    #[arg(long)]
    verify_ids: bool,
    /// Link later inputs as variants of the first, for the targets in this table: module,target,features
    #[arg(long, value_name = "CSV")]
    fnvar_targets: Option<PathBuf>,
    /// The same for architectures: module,category,family,op,architecture
    #[arg(long, value_name = "CSV")]
    fnvar_architectures: Option<PathBuf>,
    /// Make each variant also ask for the capabilities that it declares
    #[arg(long)]
    fnvar_capabilities: bool,
    #[command(flatten)]
    validator: ValidatorFlags,
}

pub fn command() -> Command {
    Args::command()
}

fn variants(args: &Args) -> Result<Option<Variants>> {
    let mut variants = None;
    let mut add = |path: &Option<PathBuf>, read: fn(&mut Variants, &str) -> Result<(), CsvError>| {
        let Some(path) = path else { return Ok(()) };
        let variants =
            variants.get_or_insert(Variants { capabilities: args.fnvar_capabilities, ..Variants::default() });
        read(variants, &String::from_utf8_lossy(&files::read(path)?)).with_context(|| files::display_name(path))
    };
    add(&args.fnvar_targets, Variants::read_targets)?;
    add(&args.fnvar_architectures, Variants::read_architectures)?;
    Ok(variants)
}

fn optimize(linked: Context, args: &Args) -> Result<Vec<u32>> {
    ensure!(
        args.create_library || linked.entry_functions().next().is_some(),
        "there is no entry point, so -O would remove everything; --create-library keeps the exports"
    );
    // Vulkan and OpenGL take no module that still imports or exports, so only the core rules apply to one.
    let env = args.target_env.filter(|env| env.is_opencl() || !linked.has_capability(Capability::Linkage));
    let mut optimizer = Optimizer::new(env.unwrap_or_default()).performance().pass(DropSpareLinkage);
    optimizer.validation = args.validator.options(env);
    optimizer.options_mut().max_id_bound = optimizer.validation.limits.id_bound;
    optimizer.run(&linked.emit()?).map_err(|error| crate::opt::explain(error, "<linked>"))
}

struct DropSpareLinkage;

impl Pass for DropSpareLinkage {
    fn name(&self) -> &str {
        "dropping Linkage"
    }

    fn run(&self, ctx: &mut Context, _: &Options) -> Result<(), String> {
        drop_spare_linkage(ctx);
        Ok(())
    }

    fn properties(&self) -> Properties {
        Properties::PLAIN
    }
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    let options = LinkOptions {
        create_library: args.create_library,
        allow_partial_linkage: args.allow_partial_linkage,
        allow_pointer_mismatch: args.allow_pointer_mismatch,
        use_highest_version: args.use_highest_version,
        ignore_unreachable_imports: args.optimize,
        verify_ids: args.verify_ids,
        variants: variants(&args)?,
    };
    let mut linker = Linker::default();
    for path in &args.inputs {
        let input = Input::read(path, args.target_env)?;
        linker.add(&input.name, &Context::load(&input.parse()?).with_context(|| input.name.clone())?);
    }
    let linked = match linker.link(&options) {
        Ok(linked) => linked,
        Err(error) => {
            error.0.iter().for_each(|problem| crate::terminal::report(format_args!("error: {problem}")));
            return Ok(ExitCode::FAILURE);
        }
    };
    let words = if args.optimize { optimize(linked, &args)? } else { linked.emit()? };
    files::write(&args.output, to_bytes(&words))?;
    Ok(ExitCode::SUCCESS)
}
