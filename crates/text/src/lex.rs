//! Splits assembly into words. Line ends mean nothing, except that they end comments.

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
            [b'%', ..] => self.text.get(self.at) == Some(&b'=') && self.word_end(self.at) == self.at + 1,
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

    #[inline]
    fn skip_space(&self, mut at: usize) -> usize {
        loop {
            // Indentation is a third of a listing, so spaces go eight at a time.
            while let Some(chunk) = self.text[at..].first_chunk() {
                let spaces = (u64::from_le_bytes(*chunk) ^ 0x2020_2020_2020_2020).trailing_zeros() / 8;
                at += spaces as usize;
                if spaces < 8 {
                    break;
                }
            }
            match self.text.get(at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => at += 1,
                Some(b';') => at += self.text[at..].iter().take_while(|&&byte| byte != b'\n' && byte != 0).count(),
                _ => return at,
            }
        }
    }

    #[inline]
    fn word_end(&self, start: usize) -> usize {
        let mut at = start;
        loop {
            // Every byte with a meaning here is below `-`, but for `;` and `\`.
            let is_plain = |byte: u8| byte == b'%' || (byte > b',' && byte != b';' && byte != b'\\');
            at += self.text[at..].iter().take_while(|&&byte| is_plain(byte)).count();
            match self.text.get(at) {
                Some(b'(' | b')' | b',') => return at.max(start + 1),
                None | Some(b' ' | b'\t' | b'\r' | b'\n' | b';' | 0) => return at,
                Some(b'"') => at = self.quote_end(at + 1),
                Some(_) => at += 1,
            }
        }
    }

    fn quote_end(&self, mut at: usize) -> usize {
        loop {
            match self.text.get(at) {
                None | Some(0) => return at,
                Some(b'"') => return at + 1,
                Some(b'\\') if self.text.get(at + 1).is_some_and(|&byte| byte != 0) => at += 2,
                Some(_) => at += 1,
            }
        }
    }
}
