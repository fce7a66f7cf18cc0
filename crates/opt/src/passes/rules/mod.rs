//! Rewrite rules, as data.
//!
//! ```text
//! (IMul (IMul x A) B) => (IMul x (IMul A B));
//! (FAdd x 0) => x, needs NO_SIGNED_ZERO;
//! (SNegate (SDiv x A)) => (SDiv x (SNegate A)), if (INotEqual A MIN);
//! ```
//!
//! `x`, `y` and `z` match any value, and `A`, `B` and `C` any constant. A number, `MINUS_1`, `MIN`
//! and `MAX` (the signed limits), `WIDTH`, `TRUE` and `FALSE` stand for that value in every lane.
//! `(glsl Name …)` is a GLSL.std.450 instruction. A rule covers scalars and vectors of every width.
//!
//! The engine tries both orders of commutative operands, checks `needs` against every instruction
//! that it matches, and computes the terms that hold only constants; a rule does not apply where one
//! is undefined, overflows or underflows. Nor does it apply where it would add more instructions
//! than it frees. `tests` evaluates both sides of every rule.

#[macro_use]
mod syntax;
mod arithmetic;
mod bits;
pub(crate) mod engine;
mod logic;
#[cfg(test)]
mod tests;
mod traits;

use syntax::{KEYS, Rule, Source};

const SOURCES: &[&[Source]] = &[
    arithmetic::INTEGER,
    arithmetic::FLOAT,
    arithmetic::INTEGER_SUMS,
    arithmetic::FLOAT_SUMS,
    arithmetic::FLOAT_PRODUCTS,
    arithmetic::EXTENDED,
    bits::BITS,
    logic::LOGIC,
    logic::COMPARISONS,
    logic::CLAMPS,
];

/// The rules in order of their outermost operation, and where each operation's rules start. It holds
/// no pointers, so loading the program does not touch it.
static TABLE: ([Rule; syntax::count(SOURCES)], [u16; KEYS + 1]) = syntax::compile(SOURCES);
