//! One run of an optimizer's passes: the checks before and after, and the reports along the way.

use super::trail::{State, Trail};
use super::{Event, Optimizer, illegal};
use crate::{Error, Report, Result, ValidateOptions};
use spirel_binary::Module;
use spirel_ir::Context;
use spirel_opt::{LiveInputs, Progress};
use spirel_text::{DisassembleOptions, disassemble};
use spirel_val::validate;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

/// How many words of modules a run writes out after engines. From there on it does so only after passes.
const MOST_WORDS_SEEN: usize = 1 << 26;

pub(super) struct Run<'a> {
    optimizer: &'a Optimizer,
    observe: &'a mut dyn FnMut(Event),
    /// When the current step or engine began, if times are reported.
    clock: Option<Instant>,
    /// The time of each engine of the current pass.
    engines: Vec<(&'static str, Duration)>,
    /// The module as it was last seen, and how many states and words have been.
    last_seen: Vec<u32>,
    states: usize,
    words_seen: usize,
}

impl<'a> Run<'a> {
    pub fn new(optimizer: &'a Optimizer, observe: &'a mut dyn FnMut(Event)) -> Run<'a> {
        let clock = optimizer.time_report.then(Instant::now);
        Run { optimizer, observe, clock, engines: Vec::new(), last_seen: Vec::new(), states: 0, words_seen: 0 }
    }

    pub fn module(&mut self, module: &Module) -> Result<Vec<u32>> {
        self.report_time("read");
        let optimizer = self.optimizer;
        let validate = || validate(module, &optimizer.input_rules());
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
        self.print(module, heading(self.optimizer.pass_names().next()));
        self.passes(|| Ok(Context::load(module)?))
    }

    /// Runs the passes on what `load` gives. It is called again only to find an engine at fault.
    pub fn passes(&mut self, load: impl Fn() -> Result<Context>) -> Result<Vec<u32>> {
        let (optimizer, mut ctx) = (self.optimizer, load()?);
        self.report_time("build");
        let mut upcoming = optimizer.pass_names().skip(1);
        let outcome = optimizer.passes.run_observed(&mut ctx, |progress| match progress.engine {
            Some(engine) => self.after_engine(progress, engine),
            None => self.after_pass(progress, upcoming.next()),
        });
        outcome?;
        let words = optimizer.passes.emit(&mut ctx)?;
        self.report_time("write");
        if !optimizer.skip_validation {
            // The validator can use its memory.
            drop(ctx);
            if let Err(report) = self.check(&words) {
                return Err(self.blame(load()?, report));
            }
            self.report_time("validate the output");
        }
        Ok(words)
    }

    /// Validates the output. What only legalization asks for gives a warning, as another run may do the rest.
    fn check(&mut self, words: &[u32]) -> Result<(), Report> {
        let module = Module::parse(words)?;
        let illegal = match validate(&module, &self.optimizer.output_rules()) {
            Err(report) => validate(&module, &self.optimizer.interim_rules()).map(|()| Some(report))?,
            Ok(()) => self.optimizer.implied_vulkan_rules().and_then(|rules| {
                let report = validate(&module, &rules).err()?;
                validate(&module, &ValidateOptions { before_hlsl_legalization: true, ..rules })
                    .is_ok()
                    .then_some(report)
            }),
        };
        if let Some(report) = illegal {
            (self.observe)(Event::Warning(&illegal::warnings(&module, report)));
        }
        Ok(())
    }

    fn blame(&self, start: Context, report: Report) -> Error {
        let (trail, rules) = (Trail { passes: &self.optimizer.passes, start }, self.optimizer.interim_rules());
        match trail.first_fault(|module| validate(module, &rules).err()) {
            Ok(Some((state, report))) => invalid(state, report),
            Ok(None) => Error::InvalidOutput { engine: "writing the module".into(), report },
            Err(error) => error.into(),
        }
    }

    fn after_engine(&mut self, progress: &Progress, engine: &'static str) -> Result<()> {
        if let Some(start) = self.clock {
            match self.engines.iter_mut().find(|known| known.0 == engine) {
                Some(known) => known.1 += start.elapsed(),
                None => self.engines.push((engine, start.elapsed())),
            }
        }
        self.look(progress, None)
    }

    fn after_pass(&mut self, progress: &Progress, next_pass: Option<&str>) -> Result<()> {
        let pass = &progress.step.name;
        if let Some(start) = self.clock {
            let mut total = start.elapsed();
            for (engine, time) in std::mem::take(&mut self.engines) {
                self.report(time, &format!("  {pass}: {engine}"));
                total += time;
            }
            self.report(total, pass);
        }
        if progress.step.properties.reports_live_inputs {
            let failure = |reason| spirel_opt::Error::Pass { pass: pass.clone(), reason };
            (self.observe)(Event::LiveInputs(&LiveInputs::of(&progress.module()).map_err(failure)?));
        }
        self.look(progress, Some(next_pass))
    }

    /// Prints and validates a state, as far as that is asked for. `next_pass` is given if a pass has ended.
    fn look(&mut self, progress: &Progress, next_pass: Option<Option<&str>>) -> Result<()> {
        let optimizer = self.optimizer;
        if (optimizer.print_all || optimizer.validate_after_all)
            && (next_pass.is_some() || self.words_seen < MOST_WORDS_SEEN)
        {
            let state = State::new(self.states, progress)?;
            let is_new = state.module.words() != self.last_seen;
            self.words_seen += state.module.words().len();
            self.last_seen = state.module.words().to_vec();
            if is_new || next_pass.is_some() {
                self.print(&state.module, next_pass.map_or_else(|| format!("; after {}\n", state.name), heading));
            }
            if is_new
                && optimizer.validate_after_all
                && let Err(report) = validate(&state.module, &optimizer.interim_rules())
            {
                return Err(invalid(state, report));
            }
        }
        self.states += 1;
        self.clock = self.clock.map(|_| Instant::now());
        Ok(())
    }

    fn print(&mut self, module: &Module, heading: String) {
        if self.optimizer.print_all {
            let listing = disassemble(module, &DisassembleOptions::default());
            (self.observe)(Event::Listing(&[heading.into_bytes(), listing].concat()));
        }
    }

    fn report_time(&mut self, step: &str) {
        if let Some(start) = self.clock {
            self.report(start.elapsed(), step);
            self.clock = Some(Instant::now());
        }
    }

    fn report(&mut self, time: Duration, step: &str) {
        (self.observe)(Event::Time(&format!("{:10.3} ms  {step}\n", time.as_secs_f64() * 1e3)));
    }
}

fn heading(next_pass: Option<&str>) -> String {
    next_pass.map_or("; after the last pass\n".into(), |pass| format!("; before {pass}\n"))
}

fn invalid(state: State, report: Report) -> Error {
    match state.properties.is_users {
        true => Error::InvalidAfter { pass: state.name, report },
        false => Error::InvalidOutput { engine: state.name, report },
    }
}
