//! One id, number or string, as words.

use super::{Assembler, Fallible};
use crate::lex::Word;
use crate::{number, scan};
use spirel_binary::{NumberType, push_string};
use spirel_grammar::ExtSet;
use std::borrow::Cow;

/// Drops each escaping backslash, or gives `None` if the last has nothing to escape.
fn unescaped(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !text.contains(&b'\\') {
        return Some(text.into());
    }
    let (mut plain, mut at) = (Vec::with_capacity(text.len()), 0);
    while at < text.len() {
        let end = scan::find(text, at, |bytes| scan::equal(bytes, b'\\'));
        plain.extend_from_slice(&text[at..end]);
        if end < text.len() {
            plain.push(*text.get(end + 1)?);
        }
        at = end + 2;
    }
    Some(plain.into())
}

impl<'t> Assembler<'t> {
    #[inline(always)]
    pub(super) fn id(&mut self, word: Word<'t>) -> Fallible<()> {
        match word.text.strip_prefix(b"%").and_then(|name| self.ids.get(name)) {
            Some(id) => self.out.push(id),
            None => return Err(self.expected("an id (`%`, then letters, digits or `_`)", word)),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn number(&mut self, word: Word, ty: NumberType) -> Fallible<()> {
        let bits = number::parse(word.text, ty).map_err(|fault| self.bad_number(word, ty, fault))?;
        self.out.push(bits as u32);
        self.out.extend((ty.width() > 32).then_some((bits >> 32) as u32));
        Ok(())
    }

    pub(super) fn string(&mut self, word: Word) -> Fallible<()> {
        let text = match word.text {
            [b'"', inner @ .., b'"'] => unescaped(inner),
            [b'"', ..] => None,
            _ => return Err(self.expected("a string in double quotes", word)),
        };
        let text = text.ok_or_else(|| self.error(word, "this string does not end in `\"`".into()))?;
        if self.name == "OpExtInstImport" {
            let Some(set) = ExtSet::from_import(&text) else {
                return Err(self.unknown("extended instruction set", word, ExtSet::names()));
            };
            if self.sets.insert(self.out[self.start + 1], set).is_some() {
                return Err(self.error(word, "this id already names an imported set".into()));
            }
        }
        push_string(&mut self.out, &text);
        Ok(())
    }
}
