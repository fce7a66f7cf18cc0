//! Why a module did not run.

use serde::{Deserialize, Serialize};
use spirel_grammar::Op;
use spirel_text::printable;

/// Why a module did not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The module needs the named feature, which the device lacks.
    #[error("{} is not supported", printable(.0))]
    Unsupported(String),
    /// The module breaks a rule that running it relies on.
    #[error("the module is not valid: {0}")]
    Invalid(String),
    /// The job is malformed, or does not fit the module.
    #[error("{}", printable(.0))]
    Job(String),
    /// The interpreter used up this many steps.
    #[error("it is still running after {0} steps")]
    OutOfSteps(u64),
    /// There is no driver to run on.
    #[error("Vulkan is not available: {0}")]
    NoDriver(String),
    /// The job needs more than the device has, so it was not run.
    #[error("the device cannot run it: {}", printable(.0))]
    Unfit(String),
    /// The driver refused the module, crashed or ran out of time.
    #[error("the driver {0}")]
    Driver(String),
}

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn unsupported(what: impl ToString) -> Error {
    Error::Unsupported(what.to_string())
}

/// For a type that the interpreter cannot hold, given the opcode that declares it.
pub(crate) fn unsupported_type(op: Op) -> Error {
    match op {
        Op::Nop => invalid("a type is needed"),
        Op::TypeInt => unsupported("an integer that is not 8, 16, 32 or 64 bits wide"),
        Op::TypeFloat => unsupported("a float of this width or encoding"),
        Op::TypeArray => unsupported("an array whose length is zero or cannot be computed"),
        Op::TypeImage | Op::TypeSampledImage => unsupported("a rectangle or tile image"),
        _ => unsupported(op),
    }
}

pub(crate) fn invalid(why: impl ToString) -> Error {
    Error::Invalid(why.to_string())
}

/// Word `index` of an instruction's operands.
pub(crate) fn word(args: &[u32], index: usize) -> Result<u32> {
    args.get(index).copied().ok_or_else(|| invalid("an operand is missing"))
}
