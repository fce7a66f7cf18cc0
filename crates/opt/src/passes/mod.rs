//! The engines that pipelines and flags are made of. One that works on a function takes its
//! [`Editor`](crate::editor::Editor), and says whether another round may find more.

pub(crate) mod convert;
pub(crate) mod declarations;
pub(crate) mod flow;
pub(crate) mod functions;
pub(crate) mod globals;
pub(crate) mod interface;
pub(crate) mod loops;
pub(crate) mod members;
pub(crate) mod offsets;
pub(crate) mod peephole;
pub(crate) mod phis;
pub(crate) mod resources;
mod rules;
pub(crate) mod simplify;
pub(crate) mod sink;
pub(crate) mod specialize;
pub(crate) mod strip;
pub(crate) mod sweep;
pub(crate) mod variables;
pub(crate) mod zeroing;
