//! The wording of what the assembler refuses.

use super::Assembler;
use crate::error::{AssembleError, nearest_name};
use crate::lex::Word;
use crate::number::NumberFault;
use spirel_binary::NumberType;
use spirel_grammar::OperandKind as Kind;

/// A word as a message quotes it.
pub(super) fn quoted(word: Word) -> String {
    let text = String::from_utf8_lossy(word.text);
    let shown: String = text.chars().take_while(|&c| c != '\n' && c != '\r').take(60).collect();
    match shown.len() {
        0 => "the end of the text".into(),
        length => format!("`{shown}{}`", if length < text.len() { "..." } else { "" }),
    }
}

impl Assembler<'_> {
    #[cold]
    pub(super) fn error(&self, word: Word, message: String) -> Box<AssembleError> {
        let span = if word.text.is_empty() { self.lexer.taken..self.lexer.taken } else { word.span() };
        Box::new(AssembleError::new(self.text, span, message))
    }

    #[cold]
    pub(super) fn expected(&self, what: &str, word: Word) -> Box<AssembleError> {
        self.error(word, format!("expected {what}, found {}", quoted(word)))
    }

    #[cold]
    pub(super) fn unknown(
        &self,
        what: &str,
        word: Word,
        names: impl Iterator<Item = &'static str>,
    ) -> Box<AssembleError> {
        let mut error = self.error(word, format!("unknown {what} {}", quoted(word)));
        error.suggestion = nearest_name(&String::from_utf8_lossy(word.text), names);
        error
    }

    #[cold]
    pub(super) fn missing(&self, kind: Kind, name: &str) -> Box<AssembleError> {
        let name = match kind {
            _ if !name.is_empty() => name,
            Kind::IdResultType => "Result Type",
            _ => kind.name(),
        };
        let message = format!("{} lacks an operand: {name}", self.name);
        self.error(Word { text: &[], start: 0 }, message)
    }

    #[cold]
    pub(super) fn bad_number(&self, word: Word, ty: NumberType, fault: NumberFault) -> Box<AssembleError> {
        let ty = match ty {
            NumberType::Int { width, signed: true } => format!("a signed integer of {width} bits"),
            NumberType::Int { width, signed: false } => format!("an unsigned integer of {width} bits"),
            NumberType::Float { width, encoding: None } => format!("a float of {width} bits"),
            NumberType::Float { encoding: Some(encoding), .. } => format!("a float in encoding {encoding}"),
        };
        match fault {
            NumberFault::Malformed => self.expected(&ty, word),
            NumberFault::OutOfRange => self.error(word, format!("{} does not fit {ty}", quoted(word))),
            NumberFault::UnsupportedType => self.error(word, format!("{ty} has no literals; give its words with `!`")),
        }
    }
}
