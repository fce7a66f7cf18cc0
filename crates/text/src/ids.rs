//! Gives each `%name` of a listing its number.

use crate::lex::{Key, Lexer, is_name_byte};
use crate::number::parse_u32;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use spirel_binary::IdMap;
use std::hash::BuildHasher;
use std::ops::Range;

struct Named {
    /// Where the name lies in `Ids::names`.
    span: Range<u32>,
    id: u32,
    /// Kept so that growing the table does not visit the names again.
    hash: u32,
}

pub(crate) struct Ids {
    /// Most names are small decimal numbers, which need no hashing.
    by_number: IdMap<u32>,
    by_name: HashTable<Named>,
    /// The other names, end to end.
    names: Vec<u8>,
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

impl Ids {
    pub fn new(text: &[u8], size: usize, preserve_numbers: bool) -> Self {
        let reserved = preserve_numbers.then(|| {
            let (mut lexer, mut numbers) = (Lexer::new(text), Vec::new());
            while !lexer.at_end() {
                numbers.extend(lexer.take().text.strip_prefix(b"%").and_then(kept_number));
            }
            numbers.sort_unstable_by(|a, b| b.cmp(a));
            numbers.dedup();
            numbers
        });
        let by_number = IdMap::growing(size / 8);
        Ids {
            names: Vec::with_capacity(size / 16),
            by_number,
            by_name: HashTable::with_capacity((size / 512).min(1 << 12)),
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
    pub fn get(&mut self, name: &[u8]) -> Option<u32> {
        let Some(number) = decimal(name).filter(|_| self.reserved.is_none()) else { return self.named(name) };
        let mut id = self.by_number.get(number);
        if id == 0 {
            id = self.fresh();
            *self.by_number.get_mut(number) = id;
        }
        Some(id)
    }

    #[inline(never)]
    fn named(&mut self, name: &[u8]) -> Option<u32> {
        if self.reserved.is_some()
            && let Some(id) = kept_number(name)
        {
            self.largest = self.largest.max(id);
            return Some(id);
        }
        let hash = FxBuildHasher.hash_one(Key(name)) as u32;
        let spelling = |row: &Named| Key(&self.names[row.span.start as usize..row.span.end as usize]);
        let found = self.by_name.find(spread(hash), |row| row.hash == hash && spelling(row) == Key(name));
        found.map(|row| row.id).or_else(|| self.add_name(name, hash))
    }

    #[inline(never)]
    fn add_name(&mut self, name: &[u8], hash: u32) -> Option<u32> {
        if name.is_empty() || !name.iter().all(|&byte| is_name_byte(byte)) {
            return None;
        }
        let id = self.fresh();
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        let row = Named { span: start..self.names.len() as u32, id, hash };
        self.by_name.insert_unique(spread(hash), row, |row| spread(row.hash));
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
