//! Passes that reshape control flow and keep it structured. Each returns whether it changed any.

mod exits;
mod flatten;
mod leave;
mod merge;
mod prune;
mod returns;
mod wrappers;

pub(crate) use exits::shorten_exits;
pub(crate) use flatten::flatten;
pub(crate) use leave::leave_constructs;
pub(crate) use merge::merge_blocks;
pub(crate) use prune::{decided_target, needs_its_cases, prune};
pub(crate) use returns::{can_merge_returns, has_early_return, merge_returns};
pub(crate) use wrappers::{Wrappers, unwrap};
