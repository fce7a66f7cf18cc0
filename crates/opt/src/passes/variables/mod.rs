//! Passes that change which memory the code reads and writes.

pub(crate) mod copies;
mod fixed;
pub(crate) mod handle_arrays;
pub(crate) mod narrow;
pub(crate) mod private;
pub(crate) mod relocate;
pub(crate) mod tables;
pub(crate) mod texel_pointers;
