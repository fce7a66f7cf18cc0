//! Gives each `%name` of a listing its number.

use crate::lex::{Key, Lexer, is_name_byte};
use crate::number::parse_u32;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use spirel_binary::IdMap;
use std::hash::BuildHasher;

pub(crate) struct Ids<'t> {
    /// Most names are small decimal numbers, which need no hashing.
    by_number: IdMap<u32>,
    /// Each name with its id and its hash, so that growing the table does not visit the text again.
    by_name: HashTable<(Key<'t>, u32, u32)>,
    /// Where numeric ids are kept: those of the text that `next` has not passed, largest first.
    reserved: Option<Vec<u32>>,
    next: u32,
    largest: u32,
}

/// The value of a name that is a number in plain decimal.
#[inline]
pub(crate) fn decimal(name: &[u8]) -> Option<u32> {
    if !matches!(name, [b'1'..=b'9', ..]) || name.len() > 10 {
        return None;
    }
    let digit = |byte: u8| Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    name.iter().try_fold(0, |value, &byte| Some(value * 10 + digit(byte)?))?.try_into().ok()
}

/// No module can hold 0 or the largest word as an id, so those are names like any other.
fn kept_number(name: &[u8]) -> Option<u32> {
    parse_u32(name).filter(|&id| id != 0 && id != u32::MAX && name[0].is_ascii_digit())
}

/// The table reads both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<'t> Ids<'t> {
    pub fn new(text: &'t [u8], preserve_numbers: bool) -> Self {
        let reserved = preserve_numbers.then(|| {
            let (mut lexer, mut numbers) = (Lexer::new(text), Vec::new());
            while !lexer.at_end() {
                numbers.extend(lexer.take().text.strip_prefix(b"%").and_then(kept_number));
            }
            numbers.sort_unstable_by(|a, b| b.cmp(a));
            numbers.dedup();
            numbers
        });
        let by_number = IdMap::growing(text.len() / 8);
        Ids {
            by_number,
            by_name: HashTable::with_capacity((text.len() / 512).min(1 << 12)),
            reserved,
            next: 1,
            largest: 0,
        }
    }

    pub fn bound(&self) -> u32 {
        self.next.max(self.largest + 1)
    }

    /// The id for a name without its `%`, or `None` if that is no name.
    #[inline(always)]
    pub fn get(&mut self, name: &'t [u8]) -> Option<u32> {
        let Some(number) = decimal(name).filter(|_| self.reserved.is_none()) else { return self.named(name) };
        let mut id = self.by_number.get(number);
        if id == 0 {
            id = self.fresh();
            *self.by_number.get_mut(number) = id;
        }
        Some(id)
    }

    #[inline(never)]
    fn named(&mut self, name: &'t [u8]) -> Option<u32> {
        if self.reserved.is_some()
            && let Some(id) = kept_number(name)
        {
            self.largest = self.largest.max(id);
            return Some(id);
        }
        let hash = FxBuildHasher.hash_one(Key(name)) as u32;
        let found = self.by_name.find(spread(hash), |row| row.2 == hash && row.0 == Key(name));
        found.map(|row| row.1).or_else(|| self.add_name(name, hash))
    }

    #[inline(never)]
    fn add_name(&mut self, name: &'t [u8], hash: u32) -> Option<u32> {
        if name.is_empty() || !name.iter().all(|&byte| is_name_byte(byte)) {
            return None;
        }
        let id = self.fresh();
        self.by_name.insert_unique(spread(hash), (Key(name), id, hash), |row| spread(row.2));
        Some(id)
    }

    #[inline]
    fn fresh(&mut self) -> u32 {
        while self.reserved.as_mut().is_some_and(|reserved| reserved.pop_if(|id| *id == self.next).is_some()) {
            self.next += 1;
        }
        self.next += 1;
        self.next - 1
    }
}
