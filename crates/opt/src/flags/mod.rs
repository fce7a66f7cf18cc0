//! The flags that name passes. `--help` and the reference page are made from this table.

mod code;
mod loops;
mod module;

use crate::session::Session;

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

/// What a pass gives back: nothing, or why it could not do its job.
pub(crate) type Outcome = Result<(), String>;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Run(fn(&mut Session)),
    /// It gets the flag's argument, which is empty if there is none.
    Try(fn(&mut Session, &str) -> Outcome),
    Stage(fn(&mut Session)),
    Stages(&'static [Flag]),
}

impl Action {
    pub fn run(self, s: &mut Session, argument: &str) -> Outcome {
        match self {
            Action::Run(pass) | Action::Stage(pass) => pass(s),
            Action::Try(pass) => pass(s, argument)?,
            Action::Stages(stages) => stages.iter().try_for_each(|stage| stage.action.run(s, ""))?,
        }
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
    pub(crate) action: Action,
}

/// A pass that cannot fail.
pub(crate) const fn pass(name: &'static str, help: &'static str, run: fn(&mut Session)) -> Flag {
    Flag { name, argument: Argument::None, help, action: Action::Run(run) }
}

/// A pass that takes an argument, or can fail.
pub(crate) const fn fallible(
    name: &'static str,
    argument: Argument,
    help: &'static str,
    run: fn(&mut Session, &str) -> Outcome,
) -> Flag {
    Flag { name, argument, help, action: Action::Try(run) }
}

/// A step of a pipeline.
pub(crate) const fn stage(name: &'static str, run: fn(&mut Session)) -> Flag {
    Flag { name, argument: Argument::None, help: "", action: Action::Stage(run) }
}

const fn pipeline(name: &'static str, help: &'static str, stages: &'static [Flag]) -> Flag {
    Flag { name, argument: Argument::None, help, action: Action::Stages(stages) }
}

const PIPELINES: &[Flag] = &[
    pipeline("-O", "Optimize for speed.", crate::pipeline::PERFORMANCE),
    pipeline("-Os", "Optimize for size.", crate::size::SIZE),
    pipeline("--legalize-hlsl", "Make an HLSL compiler's raw output legal for Vulkan.", crate::pipeline::LEGALIZATION),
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
pub(crate) fn parse_or<T: std::str::FromStr>(argument: &str, default: T) -> Result<T, String> {
    if argument.is_empty() {
        Ok(default)
    } else {
        argument.parse().map_err(|_| format!("`{argument}` is not a valid number here"))
    }
}
