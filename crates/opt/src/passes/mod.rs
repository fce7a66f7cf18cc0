//! The engines that pipelines and flags are made of, apart from `simplify` and `flow`.

pub(crate) mod bounds;
pub(crate) mod copies;
pub(crate) mod globals;
pub(crate) mod identical;
pub(crate) mod indices;
pub(crate) mod inline;
mod inlined_at;
pub(crate) mod members;
pub(crate) mod params;
pub(crate) mod peephole;
pub(crate) mod phis;
pub(crate) mod private;
pub(crate) mod promote;
pub(crate) mod relocate;
pub(crate) mod repair;
pub(crate) mod retype;
pub(crate) mod sink;
pub(crate) mod strip;
pub(crate) mod sweep;
