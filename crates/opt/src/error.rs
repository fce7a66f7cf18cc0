//! Why a run fails.

use spirel_ir::{EmitError, LoadError};
use thiserror::Error;

/// What a pass gives back: nothing, or why it could not do its job.
pub(crate) type Outcome = Result<(), String>;

/// Why the optimizer could not do its job.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum Error {
    /// No pass has this flag.
    #[error("unknown flag `{0}`")]
    UnknownFlag(String),
    /// A pass was given an argument that it cannot use, or cannot do what users rely on it for.
    #[error("{pass}: {reason}")]
    Pass {
        /// The pass's name.
        pass: String,
        /// What went wrong.
        reason: String,
    },
    /// The input's structure is broken.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The result has no binary form.
    #[error(transparent)]
    Emit(#[from] EmitError),
    /// The result needs more ids than `Options::max_id_bound` allows.
    #[error("the result needs an id bound of {needed}, above the limit of {limit}; raise it with --max-id-bound")]
    IdBound {
        /// The result's bound.
        needed: u32,
        /// The limit.
        limit: u32,
    },
}
