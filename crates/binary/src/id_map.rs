//! A table keyed by result id.

use rustc_hash::FxHashMap;

/// A vector for the ids that a module of some size plausibly has, and a hash map for the rest, so
/// that a tiny file with a huge id costs next to nothing. An id that was never set reads as the default.
#[derive(Clone, Debug, Default)]
pub struct IdMap<T> {
    dense: Vec<T>,
    sparse: FxHashMap<u32, T>,
}

impl<T: Copy + Default> IdMap<T> {
    /// A table for a module with this id bound and this many words.
    pub fn new(bound: u32, words: usize) -> Self {
        IdMap { dense: vec![T::default(); (bound as usize).min(2 * words + 1024)], sparse: FxHashMap::default() }
    }

    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: u32) -> T {
        match self.dense.get(id as usize) {
            Some(value) => *value,
            None => self.sparse.get(&id).copied().unwrap_or_default(),
        }
    }

    /// The place of the value for `id`.
    #[inline]
    pub fn get_mut(&mut self, id: u32) -> &mut T {
        match self.dense.get_mut(id as usize) {
            Some(value) => value,
            None => self.sparse.entry(id).or_default(),
        }
    }
}
