//! Ways to look at a module. All but [`lint`] take any module that parses, valid or not.

mod cfg;
mod diff;
mod embedded;
mod lint;
mod outline;
mod stats;

pub use cfg::{GraphOptions, control_flow_graph};
pub use diff::{Diff, DiffOptions, IdMatch, MatchOptions, diff};
pub use embedded::{EntryPoint, Source, compiler_commands, entry_points, file_names, sources};
pub use lint::lint;
pub use stats::{Row, Size, Stats};
