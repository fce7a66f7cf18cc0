//! Runs a list of passes.

use crate::flags::{Action, Flag};
use crate::passes::bounds::demote_long_phis;
use crate::passes::indices::unsign_negative_indices;
use crate::session::{Facts, Session};
use crate::{Argument, Error, Options};
use spirel_binary::Module;
use spirel_ir::Context;
use std::sync::Arc;

/// A transformation of your own, to run among the built-in ones.
pub trait Pass: Send + Sync {
    /// How messages and reports name the pass.
    fn name(&self) -> &str;

    /// Changes a valid module into a valid module, or gives the reason why it cannot.
    fn run(&self, ctx: &mut Context, options: &Options) -> Result<(), String>;
}

#[derive(Clone)]
enum Step {
    BuiltIn { name: String, action: Action, argument: String },
    Custom(Arc<dyn Pass>),
}

impl Step {
    fn name(&self) -> &str {
        match self {
            Step::BuiltIn { name, .. } => name,
            Step::Custom(pass) => pass.name(),
        }
    }
}

/// A list of passes with their options. One optimizer can serve many modules and threads.
#[derive(Clone, Default)]
pub struct Optimizer {
    /// What holds for all passes.
    pub options: Options,
    steps: Vec<Step>,
}

impl Optimizer {
    /// An optimizer without passes.
    pub fn new(options: Options) -> Optimizer {
        Optimizer { options, steps: Vec::new() }
    }

    /// Adds the passes of a flag as spirv-opt spells it, such as `-O` or `--scalar-replacement=10`.
    pub fn add_flag(&mut self, text: &str) -> Result<&mut Self, Error> {
        let (name, argument) = text.split_once('=').map_or((text, None), |(name, argument)| (name, Some(argument)));
        let flag = Flag::find(name).ok_or_else(|| Error::UnknownFlag(text.into()))?;
        let fault = |reason: String| Err(Error::Pass { pass: name.into(), reason });
        match (flag.argument, argument, flag.action) {
            (Argument::None, Some(_), _) => return fault("takes no argument".into()),
            (Argument::Required(shape), None, _) => return fault(format!("needs an argument, as in {name}={shape}")),
            (.., Action::Stages(stages)) => self.steps.extend(stages.iter().map(|stage| Step::BuiltIn {
                name: [name, " (", stage.name, ")"].concat(),
                action: stage.action,
                argument: String::new(),
            })),
            // It is a setting, which holds wherever it stands.
            (.., action) if name == "--loop-peeling-threshold" => {
                self.steps
                    .insert(0, Step::BuiltIn { name: name.into(), action, argument: argument.unwrap_or("").into() });
            }
            (.., action) => {
                self.steps.push(Step::BuiltIn { name: name.into(), action, argument: argument.unwrap_or("").into() })
            }
        }
        Ok(self)
    }

    /// Adds a pass of your own.
    pub fn add_pass(&mut self, pass: impl Pass + 'static) -> &mut Self {
        self.steps.push(Step::Custom(Arc::new(pass)));
        self
    }

    /// The names of the passes, in order. A pipeline counts as its stages.
    pub fn pass_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(Step::name)
    }

    /// Whether the passes legalize HLSL, so that the input need only be valid before legalization.
    pub fn legalizes_hlsl(&self) -> bool {
        self.pass_names().any(|name| name.starts_with("--legalize-hlsl"))
    }

    /// Optimizes a valid module.
    pub fn optimize(&self, module: &Module) -> Result<Vec<u32>, Error> {
        let mut ctx = Context::load(module)?;
        self.run(&mut ctx)?;
        self.emit(&mut ctx)
    }

    /// Runs the passes on the IR of a valid module.
    pub fn run(&self, ctx: &mut Context) -> Result<(), Error> {
        self.run_steps(ctx, None::<fn(&str, &Context) -> Result<(), Error>>)
    }

    /// [`Optimizer::run`], which shows `after_each` the name and the result of every pass.
    pub fn run_observed<E: From<Error>>(
        &self,
        ctx: &mut Context,
        after_each: impl FnMut(&str, &Context) -> Result<(), E>,
    ) -> Result<(), E> {
        self.run_steps(ctx, Some(after_each))
    }

    fn run_steps<E: From<Error>>(
        &self,
        ctx: &mut Context,
        mut after_each: Option<impl FnMut(&str, &Context) -> Result<(), E>>,
    ) -> Result<(), E> {
        if self.steps.is_empty() {
            return Ok(());
        }
        let mut s = Session::new(ctx, &self.options);
        for step in &self.steps {
            let result = match step {
                Step::BuiltIn { action, argument, .. } => action.run(&mut s, argument),
                Step::Custom(pass) => pass.run(s.ctx, &self.options),
            };
            result.map_err(|reason| Error::Pass { pass: step.name().into(), reason })?;
            // A stage leaves the lists clean and the declarations as they were.
            if !matches!(step, Step::BuiltIn { action: Action::Stage(_), .. }) {
                s.ctx.settle();
                s.facts = Facts::new(s.ctx, &self.options);
            }
            if let Some(observe) = &mut after_each {
                unsign_negative_indices(s.ctx);
                observe(step.name(), s.ctx)?;
            }
        }
        unsign_negative_indices(s.ctx);
        Ok(())
    }

    /// The binary form of a module. Its ids are packed if they would exceed the bound otherwise.
    pub fn emit(&self, ctx: &mut Context) -> Result<Vec<u32>, Error> {
        let words = ctx.emit().or_else(|error| if demote_long_phis(ctx) { ctx.emit() } else { Err(error) })?;
        let limit = self.options.max_id_bound;
        match words[3] {
            bound if bound <= limit => Ok(words),
            needed if std::mem::replace(&mut ctx.pack_ids, true) => Err(Error::IdBound { needed, limit }),
            _ => self.emit(ctx),
        }
    }
}
