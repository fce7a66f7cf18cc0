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
    /// One sweep over the module.
    pub fn new(ctx: &Context) -> Users {
        let mut uses = Vec::new();
        for user in ctx.all_insts().into_iter().filter(|&id| !matches!(ctx.op(id), Op::Name | Op::MemberName)) {
            uses.extend(ctx.args(user).chain(ctx.resolve(ctx.ty(user)).some()).map(|used| (used, user)));
        }
        Users::from_uses(ctx, &uses)
    }

    /// The users of only those operands in functions that `is_wanted` names.
    pub fn of_some(ctx: &Context, is_wanted: impl Fn(Id) -> bool) -> Users {
        let mut uses = Vec::new();
        for user in ctx.functions().into_iter().flat_map(|function| ctx.function_insts(function)) {
            uses.extend(ctx.args(user).filter(|&used| is_wanted(used)).map(|used| (used, user)));
        }
        Users::from_uses(ctx, &uses)
    }

    fn from_uses(ctx: &Context, uses: &[(Id, Id)]) -> Users {
        let mut starts = vec![0; ctx.id_count() + 1];
        uses.iter().for_each(|(used, _)| starts[used.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut users = vec![Id::NONE; uses.len()];
        for &(used, user) in uses.iter().rev() {
            starts[used.index()] -= 1;
            users[starts[used.index()] as usize] = user;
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
