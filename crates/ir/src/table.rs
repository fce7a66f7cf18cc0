//! Scratch data keyed by id.

use crate::Id;

/// A value for each id, the default unless set. Clearing is free, so one table serves function after
/// function at the cost of each one's size.
#[derive(Clone, Default)]
pub struct Table<T> {
    slots: Vec<(u32, T)>,
    /// Slots stamped with one more than this are set.
    generation: u32,
}

impl<T: Copy + Default> Table<T> {
    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: Id) -> T {
        match self.slots.get(id.index()) {
            Some(&(stamp, value)) if stamp == self.generation + 1 => value,
            _ => T::default(),
        }
    }

    /// Sets the value for `id`.
    #[inline]
    pub fn set(&mut self, id: Id, value: T) {
        if id.index() >= self.slots.len() {
            self.grow(id);
        }
        self.slots[id.index()] = (self.generation + 1, value);
    }

    #[cold]
    fn grow(&mut self, id: Id) {
        self.slots.resize(id.index() + 256, (0, T::default()));
    }

    /// Resets every value.
    #[inline]
    pub fn clear(&mut self) {
        self.generation += 1;
    }
}
