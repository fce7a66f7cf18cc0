//! The optimizer: a few engines, and a table of flags that name them with narrower options.
//!
//! ```
//! use spirel_opt::{Optimizer, Options};
//!
//! let mut optimizer = Optimizer::new(Options::default());
//! optimizer.add_flag("-O")?.add_flag("--strip-debug")?;
//! # Ok::<(), spirel_opt::Error>(())
//! ```

mod convert;
mod declarations;
pub mod edit;
mod error;
mod flags;
mod float;
mod flow;
mod interface;
mod loops;
mod memory;
mod optimizer;
mod options;
mod passes;
mod pipeline;
mod resources;
mod rules;
mod session;
mod simplify;
mod size;
mod specialize;
mod survey;
mod values;

pub use error::Error;
pub use flags::{Argument, Flag, flags};
pub use interface::live::LiveInputs;
pub use loops::unroll::LARGEST_UNROLLED;
pub use optimizer::{Optimizer, Pass};
pub use options::{FloatMode, Options};
pub use passes::inline::LARGEST_COPIED;
pub use session::GROWTH_LIMIT;
pub use specialize::{SpecValue, Specialization};
