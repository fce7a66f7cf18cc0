//! All that is known about one function's control flow.

use crate::{Cfg, Constructs, Context, Dominators, Id, Loops};
use std::cell::OnceCell;

/// A function's graph and constructs, with its dominators and loops once they are asked for. It
/// stays true until a branch, a merge instruction or the list of blocks changes.
pub struct Flow {
    /// The function.
    pub function: Id,
    /// Its blocks and edges.
    pub cfg: Cfg,
    /// What its merge instructions say.
    pub constructs: Constructs,
    dominators: OnceCell<Dominators>,
    loops: OnceCell<Loops>,
}

impl Flow {
    /// The flow of a function with a body.
    pub fn new(ctx: &Context, function: Id) -> Flow {
        Flow::of_graph(ctx, function, Cfg::new(ctx, function))
    }

    /// [`Flow::new`], which also lays the blocks out in the graph's order.
    pub fn sorted(ctx: &mut Context, function: Id) -> Flow {
        let cfg = Cfg::sorted(ctx, function);
        Flow::of_graph(ctx, function, cfg)
    }

    fn of_graph(ctx: &Context, function: Id, cfg: Cfg) -> Flow {
        let constructs = Constructs::new(ctx, &cfg);
        Flow { function, cfg, constructs, dominators: OnceCell::new(), loops: OnceCell::new() }
    }

    /// The dominator tree.
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(&self.cfg))
    }

    /// The loops.
    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self))
    }
}
