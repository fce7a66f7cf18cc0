//! The optimizer's flags: passes, whose order matters, and options, which hold for all of them.

use super::ValidatorFlags;
use crate::opt::{Argument, Flag};
use crate::{FloatMode, OptimizeOptions, Optimizer, Result, TargetEnv};
use std::ffi::OsString;

/// The options of `spirel opt` that decide its result.
#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct OptimizerFlags {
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
    /// Validate neither the input nor the output
    #[arg(long)]
    skip_validation: bool,
    /// Validate the module after each pass and engine
    #[arg(long)]
    validate_after_all: bool,
    #[command(flatten)]
    validator: ValidatorFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Float {
    /// Those that the module grants; a plain shader grants what Vulkan allows
    #[default]
    Module,
    /// None: every result stays the same, bit for bit
    Exact,
}

impl OptimizerFlags {
    /// Sets the optimizer's options, and leaves its passes.
    pub fn configure(&self, optimizer: &mut Optimizer, target_env: Option<TargetEnv>) {
        optimizer.validation = self.validator.options(target_env);
        optimizer.skip_validation = self.skip_validation;
        optimizer.validate_after_all = self.validate_after_all;
        *optimizer.options_mut() = OptimizeOptions {
            target_env: target_env.unwrap_or_default(),
            float: match self.float {
                Float::Module => FloatMode::Module,
                Float::Exact => FloatMode::Exact,
            },
            preserve_bindings: self.preserve_bindings,
            preserve_interface: self.preserve_interface,
            preserve_spec_constants: self.preserve_spec_constants,
            max_id_bound: optimizer.validation.limits.id_bound,
            ..OptimizeOptions::default()
        };
    }
}

/// Adds the passes that `args` name to `optimizer`, and returns the other arguments. There are about a hundred
/// passes, so they are looked up in their table instead of being described to clap at every start.
pub fn extract_passes(args: Vec<OsString>, optimizer: &mut Optimizer) -> Result<Vec<OsString>> {
    let (mut args, mut rest) = (args.into_iter(), Vec::new());
    while let Some(arg) = args.next() {
        let text = arg.to_str().unwrap_or_default();
        match Flag::find(text.split('=').next().unwrap_or_default()) {
            Some(flag) if matches!(flag.argument, Argument::Required(_)) && text == flag.name && args.len() > 0 => {
                optimizer.add_flag(&format!("{text}={}", args.next().unwrap_or_default().display()))?;
            }
            Some(_) => drop(optimizer.add_flag(text)?),
            None => {
                let verbatim = match text {
                    "-o" | "--out-dir" => 1,
                    "--" => usize::MAX,
                    _ => 0,
                };
                rest.push(arg);
                rest.extend(args.by_ref().take(verbatim));
            }
        }
    }
    Ok(rest)
}
