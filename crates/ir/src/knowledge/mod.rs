//! All that is known about opcodes, decorations and masks, by name. What these tables lack has every
//! effect and blocks every change, so a new release of the grammar makes passes cautious, never wrong.

mod decorations;
mod masks;
mod opcodes;

pub use decorations::{Changes, Merging, Treatment};
pub use masks::{AccessBit, LoopBit};
pub use opcodes::{Effects, Traits};
pub(crate) use opcodes::{PURE, READS};
