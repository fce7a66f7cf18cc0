//! What pointers are derived from, without walking a long chain again for each of its links.

use crate::{Chain, Context, Id};
use rustc_hash::FxHashMap;

/// Remembers the roots of long chains of pointers, for as long as no pointer gets another base.
#[derive(Default)]
pub struct Roots(FxHashMap<Id, Id>);

impl Roots {
    /// [`Context::pointer_root`].
    #[inline]
    pub fn of(&mut self, ctx: &Context, pointer: Id) -> Id {
        let near = ctx.near_root(pointer);
        if ctx.chain(near).is_none() { near } else { self.far(ctx, near) }
    }

    #[cold]
    fn far(&mut self, ctx: &Context, mut pointer: Id) -> Id {
        let mut passed = Vec::new();
        while let Some(Chain { base, .. }) = ctx.chain(pointer) {
            assert!(passed.len() < ctx.id_count(), "a pointer of a valid module is not derived from itself");
            passed.push(pointer);
            pointer = self.0.get(&pointer).copied().unwrap_or(base);
        }
        self.0.extend(passed.into_iter().map(|link| (link, pointer)));
        pointer
    }
}
