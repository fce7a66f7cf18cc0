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

/// Every byte with a meaning between words is below `-`, but for `;`.
#[inline(always)]
fn may_end_word(bytes: u64) -> u64 {
    below(bytes, b'-') | equal(bytes, b';')
}

#[inline(always)]
fn starts_plain_word(byte: u8) -> bool {
    byte == b'%' || (byte > b',' && byte != b';')
}

pub(crate) struct Lexer<'t> {
    text: &'t [u8],
    /// Where the next word starts.
    at: usize,
    /// Where the last word taken ends.
    pub taken: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        let start = text.len() - without_bom(text).len();
        let mut lexer = Lexer { text, at: start, taken: start };
        lexer.at = lexer.skip_space(start);
        lexer
    }

    /// The text from the next word on.
    #[inline]
    pub fn rest(&self) -> &'t [u8] {
        &self.text[self.at..]
    }

    #[inline]
    pub fn at_end(&self) -> bool {
        matches!(self.rest(), [] | [0, ..])
    }

    #[inline(always)]
    pub fn take(&mut self) -> Word<'t> {
        let (start, (end, after)) = (self.at, self.scan());
        if end > start {
            (self.taken, self.at) = (end, after);
        }
        Word { text: &self.text[start..end], start }
    }

    /// The next word, unless it cannot be an operand: the text ends, or an opcode or `%id =` follows.
    #[inline(always)]
    pub fn take_operand(&mut self) -> Option<Word<'t>> {
        let (start, (end, after)) = (self.at, self.scan());
        match &self.text[start..end] {
            [b'%', ..] if self.is_equals_sign(after) => None,
            [] | [b'O', b'p', b'A'..=b'Z', ..] => None,
            text => {
                (self.taken, self.at) = (end, after);
                Some(Word { text, start })
            }
        }
    }

    /// Takes the next word if it is `=`.
    #[inline(always)]
    pub fn take_equals_sign(&mut self) -> bool {
        let found = self.is_equals_sign(self.at);
        if found {
            (self.taken, self.at) = (self.at + 1, self.next_word(self.at + 1));
        }
        found
    }

    #[inline(always)]
    fn is_equals_sign(&self, at: usize) -> bool {
        self.text.get(at) == Some(&b'=') && matches!(self.text.get(at + 1), None | Some(..=b' ' | b';'))
    }

    /// Where the next word ends, and where the one after it starts.
    #[inline(always)]
    fn scan(&self) -> (usize, usize) {
        if self.text.get(self.at).is_some_and(|&byte| starts_plain_word(byte)) {
            let end = find(self.text, self.at + 1, may_end_word);
            match self.text.get(end..end + 2) {
                Some(&[b' ', next]) if starts_plain_word(next) => return (end, end + 1),
                Some(&[b'\n', _]) => return (end, self.next_word(end + 1)),
                _ => {}
            }
        }
        let end = self.word_end(self.at);
        (end, self.skip_space(end))
    }

    /// [`Lexer::skip_space`], without a call where there are only spaces.
    #[inline(always)]
    fn next_word(&self, at: usize) -> usize {
        let at = find(self.text, at, |bytes| other_than(bytes, b' '));
        if self.text.get(at).is_some_and(|&byte| starts_plain_word(byte)) { at } else { self.skip_space(at) }
    }

    #[inline(never)]
    fn skip_space(&self, mut at: usize) -> usize {
        loop {
            at = find(self.text, at, |bytes| other_than(bytes, b' '));
            match self.text.get(at) {
                Some(b'\t' | b'\r' | b'\n') => at += 1,
                Some(b';') => {
                    at = find(self.text, at, |bytes| equal(bytes, b'\n') | equal(bytes, b'\r') | equal(bytes, 0))
                }
                _ => return at,
            }
        }
    }

    #[inline(never)]
    fn word_end(&self, start: usize) -> usize {
        let mut at = start;
        loop {
            at = find(self.text, at, may_end_word);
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
                2..4 => same_ends::<2>(a, b),
                4..8 => same_ends::<4>(a, b),
                8..16 => same_ends::<8>(a, b),
                16..=32 => same_ends::<16>(a, b),
                33..=64 => same_ends::<32>(a, b),
                _ => a == b,
            }
    }
}
