//! Why fuzzing fails.

use spirel_ir::{EmitError, LoadError};
use spirel_val::Report;
use thiserror::Error;

/// Why there is no variant.
#[derive(Debug, Error)]
pub enum Error {
    /// The input is not valid.
    #[error("the module is not valid\n{0}")]
    InvalidInput(Report),
    /// Validation was asked for along the way, and this step broke the module.
    #[error("{kind} made the module invalid\n{report}")]
    InvalidVariant {
        /// The kind of transformation.
        kind: &'static str,
        /// What the validator says.
        report: Report,
    },
    /// A log, a list of facts, a donor or the module cannot be used, for this reason.
    #[error("{0}")]
    Unusable(String),
    /// The shrinker's test rejects the variant that it was to start from.
    #[error("the test does not find the variant interesting, so there is nothing to shrink")]
    NotInteresting,
    /// The input's structure is broken.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The result has no binary form.
    #[error(transparent)]
    Emit(#[from] EmitError),
}
