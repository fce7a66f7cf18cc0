//! The generated tables, and the short spellings that they are written in.

use crate::entry::{Entry, Family, Operand, Quantifier, Quantifier::*, Span};
use crate::{Capability as C, Category, Class, ExtSet, Extension as X, OperandKind as K, Version};

const fn o(kind: K, quantifier: Quantifier, name: Span) -> Operand {
    Operand { kind, quantifier, name }
}

const fn e(value: u32, name: Span, class: Class, operands: Span, needs: [Span; 2], versions: [Version; 2]) -> Entry {
    let ([capabilities, extensions], [version, last_version]) = (needs, versions);
    Entry { value, name, class, operands, capabilities, extensions, version, last_version }
}

include!("generated/tables.rs");
