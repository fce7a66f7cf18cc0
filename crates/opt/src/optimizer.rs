//! Runs a list of passes.

use crate::editor::{Session, Shared, Watcher, demote_long_phis};
use crate::flags::{Action, Flag};
use crate::{Argument, Error, Options, Pass, Properties};
use spirel_binary::Module;
use spirel_ir::{Context, Id};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

#[derive(Clone)]
enum Work {
    BuiltIn { action: Action, argument: String },
    Custom(Arc<dyn Pass>),
}

/// One pass of a list. A pipeline counts as its stages.
#[derive(Clone)]
pub struct Step {
    /// How messages and reports name it.
    pub name: String,
    /// What sets it apart.
    pub properties: Properties,
    work: Work,
}

/// The state of a run after a pass, or after an engine within one.
pub struct Progress<'a> {
    /// The pass that has ended, or is under way.
    pub step: &'a Step,
    /// The engine that has just run, unless the whole pass has ended.
    pub engine: Option<&'static str>,
    function: Option<Id>,
    ctx: &'a Context,
    shared: &'a Shared,
    options: &'a Options,
}

impl Progress<'_> {
    /// The pass, with the engine and the function that it ran on.
    pub fn name(&self) -> String {
        match (self.engine, self.function) {
            (Some(engine), Some(function)) => {
                format!("{}: {engine} in {}", self.step.name, self.ctx.describe(function))
            }
            (Some(engine), None) => format!("{}: {engine}", self.step.name),
            (None, _) => self.step.name.clone(),
        }
    }

    /// The module as it would be if the run ended here. This is a copy, so looking changes nothing.
    pub fn module(&self) -> Context {
        let mut ctx = self.ctx.clone();
        let mut s = Session::new(&mut ctx, self.options);
        s.shared = self.shared.clone();
        s.conclude();
        s.mend_all_operands();
        demote_long_phis(&mut ctx);
        ctx
    }
}

/// Shows an observer each [`Progress`], until it fails.
struct Relay<'a, F, E> {
    observe: RefCell<F>,
    failure: RefCell<Option<E>>,
    step: Cell<&'a Step>,
    options: &'a Options,
}

impl<F: FnMut(&Progress) -> Result<(), E>, E> Relay<'_, F, E> {
    fn show(&self, ctx: &Context, shared: &Shared, engine: Option<&'static str>, function: Option<Id>) {
        if self.failure.borrow().is_none() {
            let progress = Progress { step: self.step.get(), engine, function, ctx, shared, options: self.options };
            self.failure.replace(self.observe.borrow_mut()(&progress).err());
        }
    }
}

impl<F: FnMut(&Progress) -> Result<(), E>, E> Watcher for Relay<'_, F, E> {
    fn after_engine(&self, ctx: &Context, shared: &Shared, engine: &'static str, function: Option<Id>) {
        self.show(ctx, shared, Some(engine), function);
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
        let step = |name: String, action: Action| Step {
            name,
            properties: flag.properties,
            work: Work::BuiltIn { action, argument: argument.unwrap_or("").into() },
        };
        match (flag.argument, argument, flag.action) {
            (Argument::None, Some(_), _) => return fault("takes no argument".into()),
            (Argument::Required(shape), None, _) => return fault(format!("needs an argument, as in {name}={shape}")),
            (.., Action::Stages(stages)) => {
                self.steps.extend(
                    stages.iter().map(|stage| step([name, " (", stage.name, ")"].concat(), Action::Stage(stage))),
                );
            }
            (_, Some(more), _)
                if flag.properties.accumulates
                    && let Some(Step { name: last, work: Work::BuiltIn { argument, .. }, .. }) =
                        self.steps.last_mut()
                    && last == name =>
            {
                argument.extend(["\0", more]);
            }
            (.., action) if flag.properties.is_setting => self.steps.insert(0, step(name.into(), action)),
            (.., action) => self.steps.push(step(name.into(), action)),
        }
        Ok(self)
    }

    /// Adds a pass of your own.
    pub fn add_pass(&mut self, pass: impl Pass + 'static) -> &mut Self {
        self.steps.push(Step {
            name: pass.name().into(),
            properties: pass.properties(),
            work: Work::Custom(Arc::new(pass)),
        });
        self
    }

    /// Puts a pass of your own before all others.
    pub fn add_first(&mut self, pass: impl Pass + 'static) {
        self.add_pass(pass).steps.rotate_right(1);
    }

    /// The passes, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The names of the passes, in order. A pipeline counts as its stages.
    pub fn pass_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| step.name.as_str())
    }

    /// Whether any of the passes has a property.
    pub fn any(&self, has: impl Fn(Properties) -> bool) -> bool {
        self.steps.iter().any(|step| has(step.properties))
    }

    /// Optimizes a valid module. Nothing here validates it, before or after.
    pub fn optimize(&self, module: &Module) -> Result<Vec<u32>, Error> {
        let mut ctx = Context::load(module)?;
        self.run(&mut ctx)?;
        self.emit(&mut ctx)
    }

    /// Runs the passes on the IR of a valid module.
    pub fn run(&self, ctx: &mut Context) -> Result<(), Error> {
        self.run_observed(ctx, |_| Ok(()))
    }

    /// [`Optimizer::run`], which shows `observe` the state after every pass and every engine of a pipeline.
    pub fn run_observed<E: From<Error>>(
        &self,
        ctx: &mut Context,
        observe: impl FnMut(&Progress) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(first) = self.steps.first() else { return Ok(()) };
        ctx.untie_markers();
        let relay = Relay {
            observe: RefCell::new(observe),
            failure: RefCell::new(None),
            step: Cell::new(first),
            options: &self.options,
        };
        let mut s = Session::new(ctx, &self.options);
        s.watcher = &relay;
        let mut is_stale = false;
        for step in &self.steps {
            relay.step.set(step);
            if is_stale {
                s.read_declarations_again();
            }
            let outcome = match &step.work {
                Work::BuiltIn { action, argument } => action.run(&mut s, argument),
                Work::Custom(pass) => pass.run(s.ctx, &self.options).map(|()| s.conclude()),
            };
            if outcome.is_ok() {
                relay.show(s.ctx, &s.shared, None, None);
            }
            relay.failure.take().map_or(Ok(()), Err)?;
            outcome.map_err(|reason| Error::Pass { pass: step.name.clone(), reason })?;
            // A stage leaves the declarations as they were.
            is_stale = !matches!(step.work, Work::BuiltIn { action: Action::Stage(_), .. });
        }
        if is_stale {
            s.mend_all_operands();
        }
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
