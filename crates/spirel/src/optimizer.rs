//! One whole run of the optimizer: validation, the passes and what is reported along the way. The
//! command and the C interface both go through it.

use crate::verify::{Verification, verify};
use crate::{Error, OptimizeOptions, Pass, Result, Specialization, Spirv, TargetEnv, ValidateOptions};
use spirel_binary::Module;
use spirel_ir::Context;
use spirel_opt::LiveInputs;
use spirel_run::CompareOptions;
use spirel_text::{DisassembleOptions, disassemble};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

/// A list of passes, which run in the order added, with their options. It validates its input first.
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
    /// The rules that the input must keep. The environment is that of [`Optimizer::options`], and
    /// legalization accepts what it repairs.
    pub validation: ValidateOptions,
    /// Trusts the input. The output of an invalid module is then unspecified.
    pub skip_validation: bool,
    /// Validates after each pass, which finds the one at fault.
    pub validate_after_all: bool,
    /// Makes [`Optimizer::run_observed`] report [`Event::Listing`].
    pub print_all: bool,
    /// Makes [`Optimizer::run_observed`] report [`Event::Time`].
    pub time_report: bool,
}

/// What a run reports along the way.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The module's assembly under a heading, before each pass and after the last.
    Listing(&'a [u8]),
    /// A line with the time of the step that has just ended.
    Time(&'a str),
    /// What `--analyze-live-input` found.
    LiveInputs(&'a LiveInputs),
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
        let mut run = Run::new(self, observe);
        run.module(&*module.to_module()?)
    }

    /// Validates and loads a module once, to [specialize](Prepared::specialize) it many times.
    pub fn prepare(&self, module: &(impl Spirv + ?Sized)) -> Result<Prepared> {
        let module = module.to_module()?;
        if !self.skip_validation {
            spirel_val::validate(&module, &self.rules())?;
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
        Ok(verify(&self.passes, &*input.to_module()?, output, &self.rules(), options)?)
    }

    fn rules(&self) -> ValidateOptions {
        ValidateOptions {
            target_env: self.options().target_env,
            before_hlsl_legalization: self.validation.before_hlsl_legalization || self.passes.legalizes_hlsl(),
            ..self.validation.clone()
        }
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
        let mut ctx = self.to_ir();
        spirel_opt::Optimizer::new(self.optimizer.options().clone()).add_pass(values.clone()).run(&mut ctx)?;
        Run::new(&self.optimizer, &mut |_| {}).passes(ctx)
    }

    /// A copy of the module as it was loaded.
    pub fn to_ir(&self) -> Context {
        self.ctx.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

struct Run<'a> {
    optimizer: &'a Optimizer,
    observe: &'a mut dyn FnMut(Event),
    /// When the current step began, if times are reported.
    clock: Option<Instant>,
}

impl<'a> Run<'a> {
    fn new(optimizer: &'a Optimizer, observe: &'a mut dyn FnMut(Event)) -> Run<'a> {
        Run { optimizer, observe, clock: optimizer.time_report.then(Instant::now) }
    }

    fn module(&mut self, module: &Module) -> Result<Vec<u32>> {
        self.report_time("read");
        let optimizer = self.optimizer;
        let validate = || spirel_val::validate(module, &optimizer.rules());
        if !optimizer.skip_validation {
            validate()?;
            self.report_time("validate");
            return self.trusted(module);
        }
        // Passes take validity for granted, so where one breaks down, the validator has the reason.
        panic::catch_unwind(AssertUnwindSafe(|| self.trusted(module))).unwrap_or_else(|payload| {
            validate()?;
            panic::resume_unwind(payload)
        })
    }

    fn trusted(&mut self, module: &Module) -> Result<Vec<u32>> {
        let ctx = Context::load(module)?;
        self.report_time("build");
        self.print(module, self.optimizer.pass_names().next());
        self.passes(ctx)
    }

    fn passes(&mut self, mut ctx: Context) -> Result<Vec<u32>> {
        let optimizer = self.optimizer;
        let reports = optimizer.time_report || optimizer.print_all || optimizer.validate_after_all;
        if reports || optimizer.pass_names().any(|pass| pass == LiveInputs::FLAG) {
            self.observed_passes(&mut ctx)?;
        } else {
            optimizer.passes.run(&mut ctx)?;
        }
        let words = optimizer.passes.emit(&mut ctx)?;
        self.report_time("write");
        Ok(words)
    }

    fn observed_passes(&mut self, ctx: &mut Context) -> Result<()> {
        let optimizer = self.optimizer;
        let mut upcoming = optimizer.pass_names().skip(1);
        optimizer.passes.run_observed(ctx, |pass, ctx| {
            self.report_time(pass);
            if pass == LiveInputs::FLAG {
                let failure = |reason| spirel_opt::Error::Pass { pass: pass.into(), reason };
                (self.observe)(Event::LiveInputs(&LiveInputs::of(ctx).map_err(failure)?));
            }
            if optimizer.print_all || optimizer.validate_after_all {
                let invalid = |report| Error::InvalidAfter { pass: pass.into(), report };
                let module = Module::parse(ctx.emit()?).map_err(|error| invalid(error.into()))?;
                self.print(&module, upcoming.next());
                if optimizer.validate_after_all {
                    spirel_val::validate(&module, &optimizer.rules()).map_err(invalid)?;
                }
                self.clock = self.clock.map(|_| Instant::now());
            }
            Ok(())
        })
    }

    fn print(&mut self, module: &Module, next_pass: Option<&str>) {
        if self.optimizer.print_all {
            let heading = next_pass.map_or("; after the last pass\n".into(), |pass| format!("; before {pass}\n"));
            let listing = disassemble(module, &DisassembleOptions::default());
            (self.observe)(Event::Listing(&[heading.into_bytes(), listing].concat()));
        }
    }

    fn report_time(&mut self, step: &str) {
        if let Some(start) = &mut self.clock {
            (self.observe)(Event::Time(&format!("{:10.3} ms  {step}\n", start.elapsed().as_secs_f64() * 1e3)));
            *start = Instant::now();
        }
    }
}
