//! What each memory operand and each loop control says.

use spirel_grammar::{LoopControl as L, MemoryAccess as M};

/// What a memory operand makes of an access, from the least to the most demanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessBit {
    /// It may be dropped.
    Hint,
    /// The access takes part in talking to other invocations, so it is not merged with another.
    Shared,
    /// The access happens as written.
    Volatile,
    /// It happens as written, and is not copied either.
    Unknown,
}

impl AccessBit {
    /// The most demanding bit of a mask.
    #[inline]
    pub fn of(mask: M) -> AccessBit {
        const HINTS: u32 = M::Aligned.0 | M::Nontemporal.0;
        const SHARED: u32 = HINTS | M::MakePointerAvailable.0 | M::MakePointerVisible.0 | M::NonPrivatePointer.0;
        const KNOWN: u32 = SHARED | M::Volatile.0;
        match mask.0 {
            bits if bits & !HINTS == 0 => AccessBit::Hint,
            bits if bits & !SHARED == 0 => AccessBit::Shared,
            bits if bits & !KNOWN == 0 => AccessBit::Volatile,
            _ => AccessBit::Unknown,
        }
    }
}

/// What a loop control speaks of, which tells when it stops being true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopBit {
    /// A wish, which no change makes false.
    Wish,
    /// It holds for any run of the loop's iterations, with any part of its body.
    EachIteration,
    /// It holds only for the number of iterations that the loop has.
    Count,
    /// The loop must stay as it is.
    Unknown,
}

impl LoopBit {
    /// The row for one bit.
    pub fn of(bit: L) -> LoopBit {
        match bit {
            L::Unroll | L::DontUnroll => LoopBit::Wish,
            L::DependencyInfinite | L::DependencyLength | L::MaxIterations => LoopBit::EachIteration,
            L::MinIterations | L::IterationMultiple | L::PeelCount | L::PartialCount => LoopBit::Count,
            _ => LoopBit::Unknown,
        }
    }
}
