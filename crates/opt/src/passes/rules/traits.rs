//! What an instruction's first two operands are at a glance, which rules out most rules in one step.

use super::engine::{key_of, number_in};
use super::syntax::{Key, Node, Number, Term};
use spirel_ir::{Context, Id};

/// Half of the bits for each operand. A pattern wants some traits, and an instruction must have them all.
#[derive(Clone, Copy)]
pub struct Traits(u64);

const CONSTANT: u32 = 1;
/// An operation with a constant operand.
const ON_CONSTANT: u32 = 1 << 1;
/// Both are one value.
const SAME: u32 = 1 << 2;
/// Among the two and their own operands, one value is on both sides.
const RELATED: u32 = 1 << 3;

/// The numbers that most rules on a constant are about.
const fn number(value: i8) -> u32 {
    if matches!(value, -1..=1) { 1 << (5 + value) } else { 0 }
}

/// The key and its complement, so that no key's traits include another's.
const fn operation(key: Key) -> u32 {
    (key.0 as u32 | (!key.0 as u32 & 0x1ff) << 9) << 8
}

impl Traits {
    pub const NONE: Traits = Traits(0);

    const fn new(left: u32, right: u32, are_same: bool, are_related: bool) -> Traits {
        let both = SAME * are_same as u32 + RELATED * are_related as u32;
        Traits((left | both) as u64 | ((right | both) as u64) << 32)
    }

    /// For a pattern with these operands.
    pub const fn wanted_by(operands: &[Term]) -> Traits {
        let (left, left_names) = wanted_of(&operands[0]);
        let (right, right_names) = if operands.len() > 1 { wanted_of(&operands[1]) } else { (0, 0) };
        let are_related = left_names & right_names != 0;
        Traits::new(left, right, are_related && left | right == 0, are_related)
    }

    #[inline]
    pub fn of(ctx: &Context, operands: [Id; 2]) -> Traits {
        let [(left, left_values), (right, right_values)] = operands.map(|operand| shown_by(ctx, operand));
        let is_shared = |value: &Id| value.is_some() & right_values.contains(value);
        Traits::new(left, right, operands[0] == operands[1], left_values.iter().any(is_shared))
    }

    #[inline]
    pub fn swapped(self) -> Traits {
        Traits(self.0.rotate_left(32))
    }

    #[inline]
    pub fn include(self, wanted: Traits) -> bool {
        wanted.0 & !self.0 == 0
    }
}

/// The traits that a term asks for, and a bit for each variable that is the term or one of its operands.
const fn wanted_of(term: &Term) -> (u32, u8) {
    match *term {
        Term::Leaf(Node::Any(name)) => (0, 1 << name),
        Term::Leaf(Node::Number(Number::Small(value))) => (CONSTANT | number(value), 0),
        Term::Leaf(_) => (CONSTANT, 0),
        Term::Apply(key, mut args) => {
            let (mut traits, mut names) = (operation(key), 0);
            while let [arg, rest @ ..] = args {
                match *arg {
                    Term::Leaf(Node::Any(name)) => names |= 1 << name,
                    Term::Leaf(_) => traits |= ON_CONSTANT,
                    Term::Apply(..) => {}
                }
                args = rest;
            }
            (traits, names)
        }
    }
}

/// A value's traits, and the value with those of its operands that a pattern can name.
#[inline]
fn shown_by(ctx: &Context, value: Id) -> (u32, [Id; 4]) {
    let mut values = [value, Id::NONE, Id::NONE, Id::NONE];
    if ctx.is_constant(value) {
        let Some((bits, scalar)) = number_in(ctx, value) else { return (CONSTANT, values) };
        let trait_for = |small: i8| if Number::Small(small).bits(scalar, 0) == bits { number(small) } else { 0 };
        return (CONSTANT | trait_for(-1) | trait_for(0) | trait_for(1), values);
    }
    let Some((key, first)) = key_of(ctx, value) else { return (0, values) };
    let mut traits = operation(key);
    for (slot, arg) in values[1..].iter_mut().zip(ctx.args_from(value, first).into_iter().flatten()) {
        *slot = arg;
        traits |= ON_CONSTANT * u32::from(ctx.is_constant(arg));
    }
    (traits, values)
}
