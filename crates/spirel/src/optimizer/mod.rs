//! The optimizer with its checks. The command and the C interface both go through it.

mod illegal;
mod run;
pub(crate) mod trail;

use crate::verify::{self, Verification};
use crate::{OptimizeOptions, Pass, Report, Result, Specialization, Spirv, TargetEnv, ValidateOptions};
use run::Run;
use spirel_ir::Context;
use spirel_opt::LiveInputs;
use spirel_run::CompareOptions;
use std::sync::{Mutex, PoisonError};

/// A list of passes, which run in the order added, with their options. It validates its input and its output.
///
/// ```
/// use spirel::{FloatMode, Optimizer};
///
/// let mut optimizer = Optimizer::new("vulkan1.2".parse()?).performance().flag("--strip-debug")?;
/// optimizer.options_mut().float = FloatMode::Exact;
/// optimizer.validation.scalar_block_layout = true;
/// assert!(optimizer.run(b"not a module").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Optimizer {
    passes: spirel_opt::Optimizer,
    /// The rules that the input and the output must keep. The environment is that of [`Optimizer::options`], and
    /// legalization accepts what it repairs.
    pub validation: ValidateOptions,
    /// Validates neither the input nor the output. The output of an invalid module is then unspecified.
    pub skip_validation: bool,
    /// Validates after each pass, and after each engine of a pipeline.
    pub validate_after_all: bool,
    /// Makes [`Optimizer::run_observed`] report [`Event::Listing`].
    pub print_all: bool,
    /// Makes [`Optimizer::run_observed`] report [`Event::Time`].
    pub time_report: bool,
}

/// What a run reports along the way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The module's assembly under a heading: before each pass, after the last, and after each
    /// engine that changes it.
    Listing(&'a [u8]),
    /// A line with the time of a step that has just ended, or of one of its engines.
    Time(&'a str),
    /// What `--analyze-live-input` found.
    LiveInputs(&'a LiveInputs),
    /// What is still not legal after `--legalize-hlsl`.
    Warning(&'a Report),
}

impl Optimizer {
    /// An optimizer without passes, for modules of this environment.
    pub fn new(env: TargetEnv) -> Optimizer {
        let options = OptimizeOptions { target_env: env, ..OptimizeOptions::default() };
        Optimizer { passes: spirel_opt::Optimizer::new(options), ..Optimizer::default() }
    }

    /// What holds for all passes.
    pub fn options(&self) -> &OptimizeOptions {
        &self.passes.options
    }

    /// The same, to change.
    pub fn options_mut(&mut self) -> &mut OptimizeOptions {
        &mut self.passes.options
    }

    /// Adds `-O`, which optimizes for speed.
    pub fn performance(self) -> Optimizer {
        self.pipeline("-O")
    }

    /// Adds `-Os`, which optimizes for size.
    pub fn size(self) -> Optimizer {
        self.pipeline("-Os")
    }

    /// Adds `--legalize-hlsl`, which makes an HLSL compiler's raw output legal for Vulkan.
    pub fn legalize_hlsl(self) -> Optimizer {
        self.pipeline("--legalize-hlsl")
    }

    fn pipeline(self, flag: &str) -> Optimizer {
        self.flag(flag).expect("the pipelines are in the table of flags")
    }

    /// Adds the passes of a flag as the command spells it, such as `--scalar-replacement=10`.
    /// [`crate::opt::flags`] lists them.
    pub fn flag(mut self, flag: &str) -> Result<Optimizer> {
        self.add_flag(flag)?;
        Ok(self)
    }

    /// Adds a pass of your own, or a [`Specialization`].
    pub fn pass(mut self, pass: impl Pass + 'static) -> Optimizer {
        self.add_pass(pass);
        self
    }

    /// [`Optimizer::flag`] in place.
    pub fn add_flag(&mut self, flag: &str) -> Result<&mut Optimizer> {
        self.passes.add_flag(flag)?;
        Ok(self)
    }

    /// [`Optimizer::pass`] in place.
    pub fn add_pass(&mut self, pass: impl Pass + 'static) -> &mut Optimizer {
        self.passes.add_pass(pass);
        self
    }

    /// The names of the passes, in order. A pipeline counts as its stages.
    pub fn pass_names(&self) -> impl Iterator<Item = &str> {
        self.passes.pass_names()
    }

    /// Validates a module and runs the passes on it.
    pub fn run(&self, module: &(impl Spirv + ?Sized)) -> Result<Vec<u32>> {
        self.run_observed(module, &mut |_| {})
    }

    /// [`Optimizer::run`], which shows `observe` each [`Event`].
    pub fn run_observed(&self, module: &(impl Spirv + ?Sized), observe: &mut dyn FnMut(Event)) -> Result<Vec<u32>> {
        Run::new(self, observe).module(&*module.to_module()?)
    }

    /// Validates and loads a module once, to [specialize](Prepared::specialize) it many times.
    pub fn prepare(&self, module: &(impl Spirv + ?Sized)) -> Result<Prepared> {
        let module = module.to_module()?;
        if !self.skip_validation {
            spirel_val::validate(&module, &self.input_rules())?;
        }
        Ok(Prepared { optimizer: self.clone(), ctx: Mutex::new(Context::load(&module)?) })
    }

    /// Checks that `output`, which this optimizer made of `input`, is valid and computes the same.
    pub fn verify(
        &self,
        input: &(impl Spirv + ?Sized),
        output: &[u32],
        options: &CompareOptions,
    ) -> Result<Verification> {
        let unchecked = self.skip_validation.then(|| self.interim_rules());
        Ok(verify::check(&self.passes, &*input.to_module()?, output, unchecked, options)?)
    }

    fn input_rules(&self) -> ValidateOptions {
        let before_hlsl_legalization =
            self.validation.before_hlsl_legalization || self.passes.any(|pass| pass.legalizes);
        ValidateOptions { target_env: self.options().target_env, before_hlsl_legalization, ..self.validation.clone() }
    }

    /// What holds between any two passes.
    fn interim_rules(&self) -> ValidateOptions {
        let skip_block_layout = self.validation.skip_block_layout || self.passes.any(|pass| pass.changes_layout);
        ValidateOptions { skip_block_layout, ..self.input_rules() }
    }

    fn output_rules(&self) -> ValidateOptions {
        ValidateOptions { before_hlsl_legalization: self.validation.before_hlsl_legalization, ..self.interim_rules() }
    }

    /// What legalization aims at, where the environment names no API and so asks for less.
    fn implied_vulkan_rules(&self) -> Option<ValidateOptions> {
        let (rules, target_env) = (self.output_rules(), "vulkan1.4".parse().ok()?);
        let is_universal = rules.target_env == TargetEnv::universal(rules.target_env.spirv);
        (is_universal && self.passes.any(|pass| pass.legalizes) && !rules.before_hlsl_legalization)
            .then_some(ValidateOptions { target_env, skip_block_layout: true, ..rules })
    }
}

/// A loaded module with the optimizer for its variants. Threads can share one.
pub struct Prepared {
    optimizer: Optimizer,
    /// Locked only to be copied.
    ctx: Mutex<Context>,
}

impl Prepared {
    /// Freezes these constants in a copy of the module, and runs the optimizer's passes on it.
    pub fn specialize(&self, values: &Specialization) -> Result<Vec<u32>> {
        let mut optimizer = self.optimizer.clone();
        optimizer.passes.add_first(values.clone());
        Run::new(&optimizer, &mut |_| {}).passes(|| Ok(self.to_ir()))
    }

    /// A copy of the module as it was loaded.
    pub fn to_ir(&self) -> Context {
        self.ctx.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
