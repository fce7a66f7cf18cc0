//! The flags that name passes. `--help` and the reference page are made from this table.

mod code;
mod loops;
mod module;

use crate::Properties;
use crate::editor::declarations::tidy_declarations;
use crate::editor::{Editor, Session};
use crate::error::Outcome;
use crate::pipelines::{LEGALIZATION, PERFORMANCE, SIZE, Stage};

/// Whether a flag takes an argument, and how the help shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// `--flag`.
    None,
    /// `--flag` or `--flag=VALUE`.
    Optional(&'static str),
    /// `--flag=VALUE`.
    Required(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// It runs on each function, for as long as it says that it may find more.
    Engine(fn(&mut Editor) -> bool),
    Run(fn(&mut Session)),
    /// It gets the flag's argument, which is empty if there is none.
    Try(fn(&mut Session, &str) -> Outcome),
    Stage(&'static Stage),
    Stages(&'static [Stage]),
}

impl Action {
    pub fn run(self, s: &mut Session, argument: &str) -> Outcome {
        match self {
            Action::Engine(engine) => s.drive(engine),
            Action::Run(pass) => pass(s),
            Action::Try(pass) => pass(s, argument)?,
            // A pipeline finishes its functions itself, when their code is final.
            Action::Stage(stage) => return stage.run(s).map(|()| tidy_declarations(s.ctx)),
            Action::Stages(stages) => return stages.iter().try_for_each(|stage| Action::Stage(stage).run(s, "")),
        }
        s.conclude();
        Ok(())
    }
}

/// A command-line flag that names a pass or a pipeline.
pub struct Flag {
    /// The flag, with its dashes.
    pub name: &'static str,
    /// Its argument.
    pub argument: Argument,
    /// What it does, in a sentence or two.
    pub help: &'static str,
    /// What sets it apart from a pass that only optimizes.
    pub properties: Properties,
    pub(crate) action: Action,
}

const fn row(name: &'static str, argument: Argument, help: &'static str, action: Action) -> Flag {
    Flag { name, argument, help, properties: Properties::PLAIN, action }
}

/// An engine that runs on each function, for as long as it says that it may find more.
const fn engine(name: &'static str, help: &'static str, run: fn(&mut Editor) -> bool) -> Flag {
    row(name, Argument::None, help, Action::Engine(run))
}

/// A pass that cannot fail.
const fn pass(name: &'static str, help: &'static str, run: fn(&mut Session)) -> Flag {
    row(name, Argument::None, help, Action::Run(run))
}

/// A pass that takes an argument, or can fail.
const fn fallible(
    name: &'static str,
    argument: Argument,
    help: &'static str,
    run: fn(&mut Session, &str) -> Outcome,
) -> Flag {
    row(name, argument, help, Action::Try(run))
}

const fn pipeline(name: &'static str, help: &'static str, stages: &'static [Stage]) -> Flag {
    row(name, Argument::None, help, Action::Stages(stages))
}

const PIPELINES: &[Flag] = &[
    pipeline("-O", "Optimize for speed.", PERFORMANCE),
    pipeline("-Os", "Optimize for size.", SIZE),
    pipeline("--legalize-hlsl", "Make an HLSL compiler's raw output legal for Vulkan.", LEGALIZATION)
        .with(Properties { legalizes: true, ..Properties::PLAIN }),
];

static TOPICS: &[(&str, &[Flag])] = &[
    ("Pipelines", PIPELINES),
    ("Functions and code", code::FLAGS),
    ("Loops", loops::FLAGS),
    ("Specialization", module::SPECIALIZATION),
    ("Resources", module::RESOURCES),
    ("Inputs and outputs", module::INTERFACE),
    ("Conversions", module::CONVERSIONS),
    ("Declarations", module::DECLARATIONS),
];

/// Every flag, under the heading of its topic.
pub fn flags() -> &'static [(&'static str, &'static [Flag])] {
    TOPICS
}

impl Flag {
    const fn with(self, properties: Properties) -> Flag {
        Flag { properties, ..self }
    }

    /// The flag with its argument, as help shows it.
    pub fn usage(&self) -> String {
        match self.argument {
            Argument::None => self.name.into(),
            Argument::Optional(value) => format!("{}[={value}]", self.name),
            Argument::Required(value) => format!("{}={value}", self.name),
        }
    }

    /// The flag of this name, dashes included.
    pub fn find(name: &str) -> Option<&'static Flag> {
        TOPICS.iter().flat_map(|topic| topic.1).find(|flag| flag.name == name)
    }
}

/// Reads a flag's argument, or gives `default` if there is none.
fn parse_or<T: std::str::FromStr>(argument: &str, default: T) -> Result<T, String> {
    if argument.is_empty() {
        Ok(default)
    } else {
        argument.parse().map_err(|_| format!("`{argument}` is not a valid number here"))
    }
}
