//! One error type for the whole library.

use crate::{Report, binary, ir, link, run, text};

/// What the functions of this crate return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. It displays as the command's message, without colours.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not SPIR-V assembly.
    #[error(transparent)]
    Assemble(#[from] text::AssembleError),
    /// The words or bytes are not a SPIR-V binary.
    #[error(transparent)]
    Parse(#[from] binary::ParseError),
    /// The input breaks a rule.
    #[error(transparent)]
    Invalid(#[from] Report),
    /// A pass of your own, or one that is given values such as specialization constants, has made an invalid module.
    #[error("the output of {pass} is not valid\n{report}")]
    InvalidAfter {
        /// The pass's name.
        pass: String,
        /// The rules that its output breaks.
        report: Report,
    },
    /// A built-in pass has made an invalid module of a valid one.
    #[error("this is a bug in spirel: the output of {engine} is not valid\n{report}")]
    InvalidOutput {
        /// The pass, and the engine within it.
        engine: String,
        /// The rules that its output breaks.
        report: Report,
    },
    /// A flag is unknown, or a pass cannot do its job.
    #[error(transparent)]
    Optimize(#[from] spirel_opt::Error),
    /// The module's sections, functions or blocks are not whole.
    #[error(transparent)]
    Load(#[from] ir::LoadError),
    /// The result has no binary form.
    #[error(transparent)]
    Emit(#[from] ir::EmitError),
    /// The modules do not link.
    #[error(transparent)]
    Link(#[from] link::LinkError),
    /// The module's interface cannot be described.
    #[error(transparent)]
    Reflect(#[from] run::Error),
    /// A panic that was caught. See [`Error::from_panic`].
    #[error("this is a bug in spirel: {0}")]
    Bug(String),
}

impl Error {
    /// The error for what [`std::panic::catch_unwind`] has caught, where one module must not end a process.
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Error {
        let reason = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Error::Bug(reason.unwrap_or("it panicked").into())
    }
}
