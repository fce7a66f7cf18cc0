//! Where a pointer comes from.

use super::Facts;
use spirel_grammar::Op;

/// Front ends keep a pointer within a few steps of its variable. Only longer paths are remembered.
const NEAR: usize = 8;

impl<'m> Facts<'m> {
    /// The pointer that a chain or a copy starts from, and its indexes, the element of a pointer chain included.
    #[inline]
    pub fn step_back(&self, id: u32) -> Option<(u32, &'m [u32])> {
        let base = match self.op_of(id) {
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => 0,
            Op::CopyObject => 0,
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR | Op::UntypedPtrAccessChainKHR => 1,
            _ => return None,
        };
        let (&base, indexes) = self.args_of(id).get(base..)?.split_first()?;
        // A damaged module can have a circle.
        (self.def(base).place < self.def(id).place).then_some((base, indexes))
    }

    /// The variable or parameter that a pointer is derived from.
    #[inline]
    pub fn root(&self, mut id: u32) -> u32 {
        for _ in 0..NEAR {
            let Some((base, _)) = self.step_back(id) else { return id };
            id = base;
        }
        self.far_root(id)
    }

    #[cold]
    fn far_root(&self, mut id: u32) -> u32 {
        let (mut roots, mut path) = (self.roots.borrow_mut(), Vec::new());
        while let Some((base, _)) = self.step_back(id) {
            path.push(id);
            id = roots.get(&id).copied().unwrap_or(base);
        }
        roots.extend(path.into_iter().map(|step| (step, id)));
        id
    }
}
