//! The command's flags, which the Python and JavaScript packages take too.

mod optimizer;
mod validator;

pub use optimizer::{OptimizerFlags, extract_passes};
pub use validator::ValidatorFlags;
