//! A limit that holds for a whole run, however many bindings, types or entry points draw on it.

use crate::error::{Result, unsupported};

pub(crate) struct Allowance {
    left: u64,
    /// Completes "... is not supported".
    excess: &'static str,
}

impl Allowance {
    pub fn new(limit: u64, excess: &'static str) -> Allowance {
        Allowance { left: limit, excess }
    }

    pub fn spend(&mut self, amount: usize) -> Result<()> {
        self.left = self.left.checked_sub(amount as u64).ok_or_else(|| unsupported(self.excess))?;
        Ok(())
    }
}
