//! The two forms that write words without the grammar: `!` immediates and `OpUnknown`.

use super::{Assembler, Fallible};
use crate::lex::Word;
use crate::number::{self, FLOAT};
use spirel_binary::NumberType;
use spirel_grammar::OperandKind as Kind;

impl<'t> Assembler<'t> {
    pub(super) fn immediate(&mut self, word: Word) -> Fallible<()> {
        let digits = &word.text[1..];
        let value = number::parse_u32(digits).or((digits == b"-0").then_some(0));
        self.out.push(value.ok_or_else(|| self.expected("an unsigned integer of 32 bits after `!`", word))?);
        Ok(())
    }

    pub(super) fn free_operands(&mut self) -> Fallible<()> {
        while let Some(word) = self.lexer.take_operand() {
            self.free_operand(word)?;
        }
        Ok(())
    }

    /// An operand that only its own spelling gives a meaning.
    fn free_operand(&mut self, word: Word<'t>) -> Fallible<()> {
        match word.text[0] {
            b'!' => self.immediate(word),
            b'%' => self.id(word),
            b'"' => self.string(word),
            b'0'..=b'9' | b'-' | b'+' | b'.' if word.text.contains(&b'.') => self.number(word, FLOAT),
            first @ (b'0'..=b'9' | b'-' | b'+') => {
                self.number(word, NumberType::Int { width: 32, signed: first == b'-' })
            }
            _ => Err(self.expected("a number, a string or an id, since no grammar applies here", word)),
        }
    }

    /// What follows `OpUnknown`: `(opcode, word count)` and the operands.
    pub(super) fn unknown_instruction(&mut self) -> Fallible<()> {
        self.name = "OpUnknown";
        let mut first_word = 0;
        for (mark, what, least, shift) in [("(", "an opcode", 0, 0), (",", "a word count", 1, 16)] {
            self.punctuation(mark)?;
            let word = self.lexer.take();
            let value = number::parse_u32(word.text).filter(|value| (least..=0xFFFF).contains(value));
            first_word |= value.ok_or_else(|| self.expected(&format!("{what} from {least} to 65535"), word))? << shift;
        }
        self.punctuation(")")?;
        let end = self.out.len() + (first_word >> 16) as usize;
        self.out.push(first_word);
        while self.out.len() < end {
            let word = self.lexer.take_operand();
            self.free_operand(word.ok_or_else(|| self.missing(Kind::LiteralInteger, "its word count promises more"))?)?;
        }
        Ok(())
    }

    fn punctuation(&mut self, mark: &str) -> Fallible<()> {
        let word = self.lexer.take();
        if word.text == mark.as_bytes() { Ok(()) } else { Err(self.expected(&format!("`{mark}`"), word)) }
    }
}
