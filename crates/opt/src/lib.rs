//! The optimizer: a few engines, and a table of flags that name them with narrower options.
//!
//! ```
//! use spirel_opt::{Optimizer, Options};
//!
//! let mut optimizer = Optimizer::new(Options::default());
//! optimizer.add_flag("-O")?.add_flag("--strip-debug")?;
//! # Ok::<(), spirel_opt::Error>(())
//! ```

// A module uses only those below it.
mod optimizer;

pub mod edit;
mod flags;

mod pipelines;

mod passes;

mod driver;

mod editor;

mod analysis;

mod error;
mod options;
mod pass;

pub use editor::GROWTH_LIMIT;
pub use error::Error;
pub use flags::{Argument, Flag, flags};
pub use optimizer::{Optimizer, Progress, Step};
pub use options::{FloatMode, Options};
pub use pass::{Pass, Properties};
pub use passes::functions::inline::LARGEST_COPIED;
pub use passes::interface::live::LiveInputs;
pub use passes::loops::unroll::LARGEST_UNROLLED;
pub use passes::specialize::{SpecValue, Specialization};
