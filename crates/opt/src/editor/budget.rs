//! One allowance for all that a run adds to a module.

use spirel_ir::Context;

/// What one run may add to a module, in words.
pub const GROWTH_LIMIT: usize = 8_000_000;
/// How many words of debug information may be copied for each word of code.
const DEBUG_PER_CODE_WORD: usize = 16;

#[derive(Clone)]
pub(crate) struct Budget {
    /// The words of code that were added. Only these decide whether more code may be.
    code: usize,
    debug: usize,
    /// How much debug information may be copied before any code is.
    debug_allowance: usize,
    /// How many more trips may be counted of loops that then turn out too long to unroll.
    pub vain_trips: usize,
}

impl Budget {
    pub fn new(ctx: &Context) -> Budget {
        Budget {
            code: 0,
            debug: 0,
            debug_allowance: (1 << 18) + DEBUG_PER_CODE_WORD * ctx.id_count(),
            vain_trips: 1 << 19,
        }
    }

    /// The words of code that may still be added.
    pub fn left(&self) -> usize {
        GROWTH_LIMIT - self.code
    }

    /// Pays for this much code, if that much is left.
    #[must_use]
    pub fn spend(&mut self, words: usize) -> bool {
        let is_affordable = words <= self.left();
        self.code += if is_affordable { words } else { 0 };
        is_affordable
    }

    /// Pays for copies of debug information. They get what the code leaves, and are dropped otherwise.
    #[must_use]
    pub fn spend_on_debug(&mut self, words: usize) -> bool {
        let is_affordable =
            self.debug + words <= self.left().min(self.debug_allowance + DEBUG_PER_CODE_WORD * self.code);
        self.debug += if is_affordable { words } else { 0 };
        is_affordable
    }
}
