//! Who uses some of the values of one function.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_ir::{Context, Id};

/// Unlike [`spirel_ir::Users`], this costs the function's size, not the module's.
pub(crate) struct LocalUsers(FxHashMap<Id, SmallVec<[Id; 4]>>);

impl LocalUsers {
    /// The users of the values that `is_wanted` names. Debug information does not count.
    pub fn new(ctx: &Context, function: Id, is_wanted: impl Fn(Id) -> bool) -> LocalUsers {
        let mut users = FxHashMap::<Id, SmallVec<[Id; 4]>>::default();
        for user in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
            ctx.args(user).filter(|&used| is_wanted(used)).for_each(|used| users.entry(used).or_default().push(user));
        }
        LocalUsers(users)
    }

    /// In order, and once for each use.
    pub fn of(&self, value: Id) -> &[Id] {
        self.0.get(&value).map_or(&[], |users| users)
    }
}
