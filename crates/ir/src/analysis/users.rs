//! Who uses each instruction.

use crate::{Context, Id};
use spirel_grammar::Op;

/// The users of every instruction of a module, as they were when this was built. A result type
/// counts as a use; names, decorations and locations do not.
pub struct Users {
    starts: Vec<u32>,
    users: Vec<Id>,
}

impl Users {
    /// Two sweeps over the module.
    pub fn new(ctx: &Context) -> Users {
        let mut insts = ctx.all_insts();
        insts.retain(|&id| !matches!(ctx.op(id), Op::Name | Op::MemberName));
        let uses = |id: Id| ctx.args(id).chain(ctx.resolve(ctx.ty(id)).some());
        let mut starts = vec![0; ctx.id_count() + 1];
        insts.iter().flat_map(|&id| uses(id)).for_each(|used| starts[used.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![Id::NONE; total as usize];
        for &user in insts.iter().rev() {
            for used in uses(user) {
                starts[used.index()] -= 1;
                users[starts[used.index()] as usize] = user;
            }
        }
        Users { starts, users }
    }

    /// The instructions that use `id`, in module order and once for each use.
    pub fn of(&self, id: Id) -> &[Id] {
        match self.starts.get(id.index()..id.index() + 2) {
            Some(&[start, end]) => &self.users[start as usize..end as usize],
            _ => &[],
        }
    }
}
