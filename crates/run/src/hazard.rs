//! The kinds of undefined behaviour that the interpreter notices.

use std::fmt;

/// A transformation may take one away, but never add one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hazard {
    BranchOnUndefined,
    StoreToUndefined,
    StoreOutOfBounds,
    Unreachable,
    DivergentBarrier,
    BrokenLoopControl,
    LoopDependency,
    FalseAssumption,
    MissingPayload,
    Wrap,
    Division,
    Misaligned,
    LoadOutOfBounds,
    /// An access beyond the end of the job's resource of this index. Only robust buffer access defines it.
    BeyondBuffer(u16),
    StoredPoison,
    /// Nothing on the way from the index to the access is decorated.
    UnmarkedIndex,
    /// The access's own operand is not decorated.
    UnmarkedOperand,
    PushConstantIndex,
}

impl Hazard {
    /// Whether it shows only where invocations stop to compare their indices.
    pub fn needs_audit(self) -> bool {
        matches!(self, Hazard::UnmarkedIndex | Hazard::UnmarkedOperand | Hazard::PushConstantIndex)
    }

    /// Whether a compiler may let it make more undefined than the interpreter does.
    pub fn spreads(self) -> bool {
        self.derails() || matches!(self, Hazard::Division | Hazard::LoadOutOfBounds)
    }

    /// Whether nothing that the invocation does afterwards can be relied on. After the others, real
    /// devices go on as expected, and made-up inputs cause them too often to give up.
    pub fn derails(self) -> bool {
        use Hazard as H;
        matches!(
            self,
            H::BranchOnUndefined
                | H::StoreToUndefined
                | H::StoreOutOfBounds
                | H::Unreachable
                | H::DivergentBarrier
                | H::BrokenLoopControl
                | H::FalseAssumption
                | H::MissingPayload
        )
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Hazard::BranchOnUndefined => "a branch on an undefined value",
            Hazard::StoreToUndefined => "a store to an undefined address",
            Hazard::StoreOutOfBounds => "a store out of bounds",
            Hazard::Unreachable => "a path to an unreachable block",
            Hazard::DivergentBarrier => "a barrier in divergent control flow",
            Hazard::BrokenLoopControl => "a loop that runs more or less often than its control promises",
            Hazard::LoopDependency => "a dependency between iterations that the loop's control promises not to have",
            Hazard::FalseAssumption => "a false assumption",
            Hazard::MissingPayload => "a call whose payload is not declared",
            Hazard::Wrap => "an operation that promises not to wrap, but can",
            Hazard::Division => "a division by zero, or one that overflows",
            Hazard::Misaligned => "an access that is less aligned than it promises",
            Hazard::LoadOutOfBounds => "a load out of bounds",
            Hazard::BeyondBuffer(_) => "an access beyond the end of a buffer",
            Hazard::StoredPoison => "poison stored where others can read it",
            Hazard::UnmarkedIndex => "a descriptor index that differs between invocations without NonUniform",
            Hazard::UnmarkedOperand => "an operand whose descriptor differs between invocations without NonUniform",
            Hazard::PushConstantIndex => "an index into push constants that differs between invocations",
        })
    }
}
