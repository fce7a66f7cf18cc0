//! Facts derived from a context. They are cheap, so passes compute them again instead of repairing them.

mod calls;
mod cfg;
mod constructs;
mod dominators;
mod flow;
mod loops;
mod post_dominators;
mod roots;
mod users;

pub use calls::CallGraph;
pub use cfg::Cfg;
pub use constructs::Constructs;
pub use dominators::Dominators;
pub use flow::Flow;
pub use loops::{Loop, Loops};
pub use post_dominators::PostDominators;
pub use roots::Roots;
pub use users::Users;
