//! A table keyed by result id.

use rustc_hash::FxHashMap;

/// A vector for the ids that a module of some size plausibly has, and a hash map for the rest, so
/// that a tiny file with a huge id costs next to nothing. An id that was never set reads as the default.
#[derive(Clone, Debug, Default)]
pub struct IdMap<T> {
    dense: Vec<T>,
    /// How long `dense` may grow.
    limit: usize,
    sparse: FxHashMap<u32, T>,
}

impl<T: Copy + Default> IdMap<T> {
    /// A table for a module with this id bound and this many words.
    pub fn new(bound: u32, words: usize) -> Self {
        let limit = (bound as usize).min(2 * words + 1024);
        IdMap { dense: vec![T::default(); limit], limit, sparse: FxHashMap::default() }
    }

    /// A table for a module of about this many words, whose bound is not known yet.
    pub fn growing(words: usize) -> Self {
        IdMap { dense: Vec::new(), limit: 2 * words + 1024, sparse: FxHashMap::default() }
    }

    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: u32) -> T {
        match self.dense.get(id as usize) {
            Some(value) => *value,
            None => self.get_sparse(id),
        }
    }

    #[cold]
    #[inline(never)]
    fn get_sparse(&self, id: u32) -> T {
        self.sparse.get(&id).copied().unwrap_or_default()
    }

    /// The place of the value for `id`.
    #[inline]
    pub fn get_mut(&mut self, id: u32) -> &mut T {
        if (id as usize) < self.dense.len() { &mut self.dense[id as usize] } else { self.make_room(id) }
    }

    #[cold]
    fn make_room(&mut self, id: u32) -> &mut T {
        if id as usize >= self.limit {
            return self.sparse.entry(id).or_default();
        }
        self.dense.resize(self.limit.min(id as usize + 512), T::default());
        &mut self.dense[id as usize]
    }
}
