//! A type for each enumeration of the grammars, with a constant for each name.
#![allow(non_upper_case_globals, missing_docs, reason = "the names are the specification's, and documented there")]

use crate::Entry;
use std::fmt;

/// An opcode, named without its `Op`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Op(pub u16);

/// An extension that the grammars mention. Numbers are dense, and change with the grammars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Extension(pub u16);

macro_rules! classes {
    ($($name:ident),*) => {
        /// The section of the specification that lists an instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Class { $($name),* }
    };
}

macro_rules! operand_kinds {
    ($($name:ident),*) => {
        /// What an operand holds.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum OperandKind {
            $($name,)*
            /// A word that starts no operand: the opcode word, or a later word of a string or number.
            Continuation,
        }
    };
}

macro_rules! ext_sets {
    ($($name:ident),*) => {
        /// An extended instruction set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ExtSet {
            $($name,)*
            /// A `NonSemantic.` set without a grammar. All its operands are ids.
            OtherNonSemantic,
        }
    };
}

macro_rules! named_values {
    ($name:ident, $family:expr) => {
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The grammar's row for this value.
            #[inline]
            pub fn entry(self) -> Option<&'static Entry> {
                $family.get(self.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_name(f, self.entry(), self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write_name(f, self.entry(), self.0)
            }
        }
    };
}

pub(crate) fn write_name(f: &mut fmt::Formatter<'_>, entry: Option<&Entry>, value: u32) -> fmt::Result {
    match entry {
        Some(entry) => f.pad(entry.name()),
        None => write!(f, "{value}"),
    }
}

macro_rules! value_enum {
    ($name:ident) => {
        named_values!($name, OperandKind::$name.enumerants());
    };
}

macro_rules! ext_ops {
    ($name:ident, $set:ident) => {
        named_values!($name, ExtSet::$set.instructions());
    };
}

macro_rules! bit_enum {
    ($name:ident) => {
        value_enum!($name);

        impl $name {
            /// Whether all bits of `other` are set.
            #[inline]
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            /// Whether any bit of `other` is set.
            #[inline]
            pub const fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

include!("generated/names.rs");
