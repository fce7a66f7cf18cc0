//! The short forms of instructions whose operands are a word each, which a parser can check at a glance.

use crate::entry::Span;
use crate::tables::{CORE, ENTRIES, KINDS, OPERANDS};
use crate::{Category, Entry, Op, Operand, OperandKind as Kind, Quantifier};

/// The most words in a short form.
pub const SHORT_WORDS: usize = 8;

/// An opcode's operands, as far as they need no context. Positions count from the opcode's word.
#[derive(Clone, Copy, Debug)]
pub struct ShortForm {
    /// The kind of each word.
    pub kinds: [Kind; SHORT_WORDS],
    /// The position of the result type, or 0.
    pub type_at: u8,
    /// The position of the result id, or 0.
    pub result_at: u8,
    /// Bit `n` allows a length of `n + 1` words.
    lengths: u8,
    /// A bit for each position that holds an id.
    ids: u8,
    /// The position of the one enumerant, or 0, and a bit for each low value of it that has no parameters.
    choice_at: u8,
    choices: u16,
}

impl ShortForm {
    const NONE: ShortForm = ShortForm {
        kinds: [Kind::Continuation; SHORT_WORDS],
        type_at: 0,
        result_at: 0,
        lengths: 0,
        ids: 0,
        choice_at: 0,
        choices: 0,
    };

    /// Whether the instruction that starts `words` is well formed and has this form. Any other may still
    /// match the grammar. No step branches, as a processor cannot foresee what instruction comes next.
    #[inline]
    pub fn fits(&self, words: &[u32; SHORT_WORDS]) -> bool {
        let len = (words[0] >> 16).min(SHORT_WORDS as u32 + 1);
        let zeros = words.iter().zip(0..).fold(0, |zeros, (&word, at)| zeros | u32::from(word == 0) << at);
        let choice = words[self.choice_at as usize % SHORT_WORDS].min(u16::BITS);
        let lacks_choice = u32::from(self.choice_at).wrapping_sub(1) >= len.wrapping_sub(1);
        (u32::from(self.lengths) << 1 >> len & 1 != 0)
            & (zeros & u32::from(self.ids) & ((1 << len) - 1) == 0)
            & (lacks_choice | (u32::from(self.choices) >> choice & 1 != 0))
    }

    const fn of(mut operands: &[Operand]) -> ShortForm {
        let (mut form, mut at, mut ends_pair) = (ShortForm::NONE, 1, false);
        loop {
            if are_optional(operands) && !ends_pair {
                form.lengths |= 1 << (at - 1);
            }
            let ([operand, rest @ ..], ..SHORT_WORDS) = (operands, at) else { return form };
            form.kinds[at] = operand.kind;
            match operand.kind {
                Kind::IdResultType => form.type_at = at as u8,
                Kind::IdResult => form.result_at = at as u8,
                Kind::PairIdRefIdRef => (form.kinds[at], ends_pair) = (Kind::IdRef, !ends_pair),
                Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics | Kind::LiteralInteger => {}
                kind if form.choice_at == 0 => (form.choice_at, form.choices) = (at as u8, bare_values(kind)),
                _ => return form,
            }
            if matches!(KINDS[form.kinds[at] as usize].1, Category::Id) {
                form.ids |= 1 << at;
            }
            if !matches!(operand.quantifier, Quantifier::Repeated) {
                operands = rest;
            }
            at += 1;
        }
    }
}

const fn run<T>(Span(start, len): Span, table: &[T]) -> &[T] {
    table.split_at(start as usize).1.split_at(len as usize).0
}

const fn are_optional(operands: &[Operand]) -> bool {
    match operands {
        [] => true,
        [first, rest @ ..] => !matches!(first.quantifier, Quantifier::One) && are_optional(rest),
    }
}

/// A bit for each low value that is an enumerant of this kind without parameters, or an empty mask.
const fn bare_values(kind: Kind) -> u16 {
    let (_, category, family) = KINDS[kind as usize];
    let (mut values, mut entries) = (matches!(category, Category::BitEnum) as u16, run(family.entries, &ENTRIES));
    while let [Entry { value: value @ ..u16::BITS, operands, .. }, rest @ ..] = entries {
        values |= ((operands.1 == 0) as u16) << *value;
        entries = rest;
    }
    values
}

/// Later opcodes are rare.
static FORMS: [ShortForm; 256] = {
    let (mut forms, mut entries) = ([ShortForm::NONE; 256], run(CORE.entries, &ENTRIES));
    while let [Entry { value: value @ ..256, operands, .. }, rest @ ..] = entries {
        forms[*value as usize] = ShortForm::of(run(*operands, &OPERANDS));
        entries = rest;
    }
    forms
};

impl Op {
    /// The opcode's short form, which may fit nothing.
    #[inline]
    pub fn short_form(self) -> &'static ShortForm {
        FORMS.get(self.0 as usize).unwrap_or(&ShortForm::NONE)
    }
}
