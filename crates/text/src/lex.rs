//! Splits assembly into words. Line ends mean nothing, except that they end comments.

use crate::scan::{below, equal, find, other_than};
use std::hash::{Hash, Hasher};

/// A run of text without unquoted white space. It is empty at the end of the input.
#[derive(Clone, Copy)]
pub(crate) struct Word<'t> {
    pub text: &'t [u8],
    pub start: usize,
}

impl Word<'_> {
    pub fn span(self) -> std::ops::Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// The bytes that make a name.
pub(crate) const fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < 128 {
            table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) struct Lexer<'t> {
    text: &'t [u8],
    /// The word that [`Lexer::take`] gives next.
    pub next: Word<'t>,
    /// Where the word after that starts.
    at: usize,
    /// Where the last word taken ends.
    pub taken: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let at = text.len() - without_bom(text).len();
        let mut lexer = Lexer { text, next: Word { text: &[], start: at }, at, taken: at };
        lexer.at = lexer.skip_space(at);
        lexer.take();
        lexer
    }

    #[inline]
    pub fn at_end(&self) -> bool {
        self.next.text.is_empty()
    }

    /// Whether the next word cannot be an operand: the text ends, or an opcode or `%id =` follows.
    #[inline]
    pub fn at_boundary(&self) -> bool {
        match self.next.text {
            [] | [b'O', b'p', b'A'..=b'Z', ..] => true,
            [b'%', ..] => matches!(self.text[self.at..], [b'='] | [b'=', ..=b' ' | b';', ..]),
            _ => false,
        }
    }

    #[inline]
    pub fn take(&mut self) -> Word<'t> {
        let (word, start) = (self.next, self.at);
        let end = self.word_end(start);
        self.next = Word { text: &self.text[start..end], start };
        self.at = self.skip_space(end);
        if !word.text.is_empty() {
            self.taken = word.span().end;
        }
        word
    }

    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        loop {
            at = find(self.text, at + usize::from(self.text.get(at) == Some(&b'\n')), |bytes| other_than(bytes, b' '));
            match self.text.get(at) {
                Some(b'\t' | b'\r' | b'\n') => at += 1,
                Some(b';') => at = find(self.text, at, |bytes| equal(bytes, b'\n') | equal(bytes, 0)),
                _ => return at,
            }
        }
    }

    #[inline(always)]
    fn word_end(&self, start: usize) -> usize {
        let mut at = start + usize::from(self.text.get(start) == Some(&b'%'));
        loop {
            // Every byte with a meaning here is below `-`, but for `;`.
            at = find(self.text, at, |bytes| below(bytes, b'-') | equal(bytes, b';'));
            match self.text.get(at) {
                None | Some(b' ' | b'\t' | b'\r' | b'\n' | b';' | 0) => return at,
                Some(b'(' | b')' | b',') => return at.max(start + 1),
                Some(b'"') => at = self.quote_end(at + 1),
                Some(_) => at += 1,
            }
        }
    }

    fn quote_end(&self, mut at: usize) -> usize {
        loop {
            at = find(self.text, at, |bytes| equal(bytes, b'"') | equal(bytes, b'\\') | equal(bytes, 0));
            match self.text[at..] {
                [] | [0, ..] => return at,
                [b'"', ..] => return at + 1,
                [_, 1..=255, ..] => at += 2,
                _ => at += 1,
            }
        }
    }
}

/// A word as a key in a table. Most are short enough to compare without a call.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Key<'t>(pub &'t [u8]);

impl Hash for Key<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

impl PartialEq for Key<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            a.first_chunk::<N>() == b.first_chunk::<N>() && a.last_chunk::<N>() == b.last_chunk::<N>()
        }
        let (a, b) = (self.0, other.0);
        a.len() == b.len()
            && match a.len() {
                4..8 => same_ends::<4>(a, b),
                8..16 => same_ends::<8>(a, b),
                16..=32 => same_ends::<16>(a, b),
                _ => a == b,
            }
    }
}
