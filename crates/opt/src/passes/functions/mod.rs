//! Passes over calls and the functions that they call.

pub(crate) mod aborts;
pub(crate) mod identical;
pub(crate) mod inline;
mod inlined_at;
mod inliner;
pub(crate) mod params;
