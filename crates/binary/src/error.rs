//! Why some words are not a SPIR-V module.

use spirel_grammar::{ExtSet, Op, OperandKind};
use thiserror::Error;

/// A fault in the encoding, and where it is.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub struct ParseError {
    /// What is wrong.
    pub kind: ParseErrorKind,
    /// The faulty instruction's word offset and opcode, unless the fault is in the header.
    pub at: Option<(usize, Op)>,
    /// The faulty instruction's number, from 1, or 0 for the header.
    pub instruction: usize,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.at {
            Some((word, op)) if op.entry().is_some() => write!(f, "{op} at word {word}: {}", self.kind),
            Some((word, _)) => write!(f, "instruction at word {word}: {}", self.kind),
            None => self.kind.fmt(f),
        }
    }
}

impl From<ParseErrorKind> for ParseError {
    fn from(kind: ParseErrorKind) -> Self {
        ParseError { kind, at: None, instruction: 0 }
    }
}

/// The kinds of fault in an encoding.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum ParseErrorKind {
    #[error("expected a SPIR-V binary, but the input is empty")]
    Empty,
    #[error("expected a SPIR-V binary, which starts with 0x07230203, but this {0}")]
    NotSpirv(&'static str),
    #[error("the binary has {0} bytes, which is not a whole number of 32-bit words")]
    PartialWord(usize),
    #[error("the binary ends within its five-word header")]
    ShortHeader,
    #[error("the binary is larger than the limit of 4 GiB")]
    TooLarge,
    #[error("the header's version word {0:#010x} names no SPIR-V version from 1.0 to 1.6")]
    UnknownVersion(u32),
    #[error("its word count is 0")]
    ZeroLength,
    #[error("it claims {claimed} words, but the binary ends after {left}")]
    Truncated { claimed: usize, left: usize },
    #[error("unknown opcode {0}")]
    UnknownOpcode(u16),
    #[error("it ends before its {} operand", .0.name())]
    MissingOperand(OperandKind),
    #[error("it has {0} more word(s) than its operands take")]
    ExtraWords(usize),
    #[error("0 is not an id")]
    ZeroId,
    #[error("%{0} is defined twice")]
    Redefined(u32),
    #[error("{value} is not a value of {}", kind.name())]
    UnknownEnumerant { kind: OperandKind, value: u32 },
    #[error("its string has no terminating zero byte")]
    UnterminatedString,
    #[error("unknown extended instruction set `{0}`")]
    UnknownSet(String),
    #[error("%{0} is not an imported extended instruction set")]
    NotASet(u32),
    #[error("{} has no instruction {number}", set.name())]
    UnknownExtInst { set: ExtSet, number: u32 },
    #[error("the literal's width is unknown, because %{0} is not an earlier integer or float type")]
    NotANumberType(u32),
    #[error("the selector %{0} is not an earlier integer value")]
    BadSelector(u32),
    #[error("opcode {0} cannot be a specialization constant operation")]
    BadSpecOp(u32),
}
