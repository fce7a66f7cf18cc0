//! Checks words against the grammar and records what each one is.

use crate::module::Record;
use crate::words::{in_host_order, not_spirv};
use crate::{HEADER_WORDS, Header, IdMap, MAGIC, Module, NumberType, ParseError, ParseErrorKind as Fault};
use spirel_grammar::{Category, ExtSet, Op, Operand, OperandKind as Kind, Quantifier, SHORT_WORDS, Version};
use std::borrow::Cow;

/// How strictly to parse.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Keeps an instruction with an unknown opcode, enumerant or extended instruction number. It has
    /// no result, and all its words are of kind `LiteralInteger`.
    pub allow_unknown: bool,
}

impl<'a> Module<'a> {
    /// Parses a module's words, in either byte order.
    pub fn parse(words: impl Into<Cow<'a, [u32]>>) -> Result<Module<'a>, ParseError> {
        Module::parse_with(words.into(), ParseOptions::default())
    }

    /// Parses a module's words with options.
    pub fn parse_with(words: Cow<'a, [u32]>, options: ParseOptions) -> Result<Module<'a>, ParseError> {
        let words = in_host_order(words);
        let header = parse_header(&words)?;
        let mut parser = Parser::new(&words, header.bound);
        while parser.short_instructions() < words.len() {
            if parser.declarations() {
                continue;
            }
            match parser.instruction() {
                Ok(()) => {}
                Err(Fault::UnknownOpcode(_) | Fault::UnknownExtInst { .. } | Fault::UnknownEnumerant { .. })
                    if options.allow_unknown =>
                {
                    parser.keep_raw()
                }
                Err(kind) => {
                    let at = Some((parser.current.offset as usize, parser.current.op));
                    return Err(ParseError { kind, at, instruction: parser.records.len() + 1 });
                }
            }
            parser.records.push(parser.current);
        }
        let Parser { mut kinds, records, defs, sets, .. } = parser;
        kinds.truncate(words.len());
        Ok(Module { header, words, kinds, records, defs, sets })
    }
}

fn parse_header(words: &[u32]) -> Result<Header, Fault> {
    match *words {
        _ if words.len() > 1 << 30 => Err(Fault::TooLarge),
        [MAGIC, word, generator, bound, schema, ..] => {
            let version = Version::from_word(word);
            let known = version.word() == word && (Version::new(1, 0)..=Version::LATEST).contains(&version);
            if known { Ok(Header { version, generator, bound, schema }) } else { Err(Fault::UnknownVersion(word)) }
        }
        [MAGIC, ..] => Err(Fault::ShortHeader),
        _ => Err(not_spirv(crate::to_bytes(words))),
    }
}

/// Whether the last of the words, and no other, has a zero byte.
#[inline]
fn is_one_string(words: &[u32]) -> bool {
    let has_zero = |word: &u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0;
    words.split_last().is_some_and(|(last, others)| has_zero(last) && !others.iter().any(has_zero))
}

/// Whether a decoration is one of the common ones whose only parameter is a number.
#[inline]
fn takes_a_number(decoration: u32) -> bool {
    use spirel_grammar::Decoration as D;
    matches!(
        D(decoration),
        D::SpecId | D::ArrayStride | D::MatrixStride | D::Location | D::Binding | D::DescriptorSet | D::Offset
    )
}

struct Parser<'w> {
    words: &'w [u32],
    kinds: Vec<Kind>,
    records: Vec<Record>,
    defs: IdMap<u32>,
    sets: IdMap<Option<ExtSet>>,
    /// The next word, and the end of the current instruction.
    at: usize,
    end: usize,
    current: Record,
}

impl<'w> Parser<'w> {
    fn new(words: &'w [u32], bound: u32) -> Self {
        Parser {
            words,
            kinds: vec![Kind::Continuation; words.len() + SHORT_WORDS],
            records: Vec::with_capacity(words.len() / 3),
            defs: IdMap::new(bound, words.len()),
            sets: IdMap::new(bound.min(256), 0),
            at: HEADER_WORDS,
            end: HEADER_WORDS,
            current: Record { offset: 0, ty: 0, id: 0, op: Op::Nop, len: 0 },
        }
    }

    /// Takes instructions for as long as they have their short form, and returns where the next starts.
    #[inline]
    fn short_instructions(&mut self) -> usize {
        let mut at = self.at;
        while let Some(words) = self.words[at..].first_chunk::<SHORT_WORDS>() {
            let (op, len) = (Op(words[0] as u16), (words[0] >> 16) as u16);
            let form = op.short_form();
            let word_at = |position: u8| words[position as usize % SHORT_WORDS] * u32::from(position != 0);
            let (ty, id) = (word_at(form.type_at), word_at(form.result_at));
            if !form.fits(words) || self.defs.get(id) != 0 {
                break;
            }
            self.records.push(Record { offset: at as u32, ty, id, op, len });
            *self.defs.get_mut(id) = self.records.len() as u32 * u32::from(id != 0);
            self.kinds[at..at + SHORT_WORDS].copy_from_slice(&form.kinds);
            at += len as usize;
        }
        // The last form may have been longer than its instruction.
        self.kinds[at..at + SHORT_WORDS].fill(Kind::Continuation);
        self.at = at;
        at
    }

    /// Takes a run of the names, decorations and constants that have no short form but are a quarter of a module.
    /// Returns whether there was one.
    #[inline]
    fn declarations(&mut self) -> bool {
        let start = self.at;
        while let Some(&first) = self.words.get(self.at) {
            let (op, len) = (Op(first as u16), (first >> 16) as u16);
            let Some(args) = self.words.get(self.at + 1..self.at + len as usize) else { break };
            let (mut ty, mut id) = (0, 0);
            let kinds = match (op, args) {
                (Op::Name, [(1..), text @ ..]) if is_one_string(text) => {
                    [Kind::IdRef, Kind::LiteralString, Kind::Continuation, Kind::Continuation]
                }
                (Op::MemberName, [(1..), _, text @ ..]) if is_one_string(text) => {
                    [Kind::IdRef, Kind::LiteralInteger, Kind::LiteralString, Kind::Continuation]
                }
                (Op::Decorate, &[(1..), kind, _]) if takes_a_number(kind) => {
                    [Kind::IdRef, Kind::Decoration, Kind::LiteralInteger, Kind::Continuation]
                }
                (Op::MemberDecorate, &[(1..), _, kind, _]) if takes_a_number(kind) => {
                    [Kind::IdRef, Kind::LiteralInteger, Kind::Decoration, Kind::LiteralInteger]
                }
                (Op::Constant, &[own_type, own @ (1..), _])
                    if self.defs.get(own) == 0 && self.number_type(own_type).is_some_and(|it| it.width() <= 32) =>
                {
                    (ty, id) = (own_type, own);
                    *self.defs.get_mut(id) = self.records.len() as u32 + 1;
                    [Kind::IdResultType, Kind::IdResult, Kind::LiteralContextDependentNumber, Kind::Continuation]
                }
                _ => break,
            };
            self.kinds[self.at + 1..][..kinds.len()].copy_from_slice(&kinds);
            self.records.push(Record { offset: self.at as u32, ty, id, op, len });
            self.at += len as usize;
        }
        self.at > start
    }

    #[inline]
    fn instruction(&mut self) -> Result<(), Fault> {
        let first = self.words[self.at];
        let (op, len) = (Op(first as u16), (first >> 16) as u16);
        self.current = Record { offset: self.at as u32, ty: 0, id: 0, op, len };
        self.end = self.at + len as usize;
        if len == 0 {
            return Err(Fault::ZeroLength);
        }
        if self.end > self.words.len() {
            return Err(Fault::Truncated { claimed: len as usize, left: self.words.len() - self.at });
        }
        self.at += 1;
        let Some(entry) = op.entry() else { return Err(Fault::UnknownOpcode(op.0)) };
        self.operands(entry.operands())?;
        if self.at < self.end { Err(Fault::ExtraWords(self.end - self.at)) } else { Ok(()) }
    }

    fn keep_raw(&mut self) {
        self.kinds[self.current.offset as usize..self.end].fill(Kind::LiteralInteger);
        if self.current.id != 0 {
            *self.defs.get_mut(self.current.id) = 0;
        }
        (self.current.ty, self.current.id, self.at) = (0, 0, self.end);
    }

    #[inline(always)]
    fn operands(&mut self, operands: &[Operand]) -> Result<(), Fault> {
        for operand in operands {
            if self.at == self.end && operand.quantifier != Quantifier::One {
                continue;
            }
            loop {
                match operand.kind {
                    Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => drop(self.id(operand.kind)?),
                    Kind::IdResultType => self.current.ty = self.id(operand.kind)?,
                    Kind::IdResult => self.result()?,
                    Kind::LiteralInteger => drop(self.word(operand.kind)?),
                    // These two choose the operands that follow.
                    Kind::LiteralExtInstInteger => return self.ext_inst(),
                    Kind::LiteralSpecConstantOpInteger => return self.spec_op(),
                    kind => self.rare_operand(kind)?,
                }
                if operand.quantifier != Quantifier::Repeated || self.at == self.end {
                    break;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn nested_operands(&mut self, operands: &[Operand]) -> Result<(), Fault> {
        self.operands(operands)
    }

    #[inline(always)]
    fn word(&mut self, kind: Kind) -> Result<u32, Fault> {
        if self.at >= self.end {
            return Err(Fault::MissingOperand(kind));
        }
        self.kinds[self.at] = kind;
        self.at += 1;
        Ok(self.words[self.at - 1])
    }

    #[inline(always)]
    fn id(&mut self, kind: Kind) -> Result<u32, Fault> {
        match self.word(kind)? {
            0 => Err(Fault::ZeroId),
            id => Ok(id),
        }
    }

    #[inline(always)]
    fn result(&mut self) -> Result<(), Fault> {
        let id = self.id(Kind::IdResult)?;
        self.current.id = id;
        match std::mem::replace(self.defs.get_mut(id), self.records.len() as u32 + 1) {
            0 => Ok(()),
            _ => Err(Fault::Redefined(id)),
        }
    }

    fn rare_operand(&mut self, kind: Kind) -> Result<(), Fault> {
        match kind {
            Kind::LiteralString => self.string(),
            Kind::LiteralContextDependentNumber => {
                self.number(self.number_type(self.current.ty).ok_or(Fault::NotANumberType(self.current.ty))?)
            }
            Kind::PairLiteralIntegerIdRef => {
                let selector = self.words[self.current.offset as usize + 1];
                match self.record(selector).and_then(|value| self.number_type(value.ty)) {
                    Some(ty @ NumberType::Int { .. }) => self.number(ty)?,
                    _ => return Err(Fault::BadSelector(selector)),
                }
                self.id(Kind::IdRef).map(drop)
            }
            Kind::PairIdRefLiteralInteger => {
                self.id(Kind::IdRef).and_then(|_| self.word(Kind::LiteralInteger)).map(drop)
            }
            Kind::PairIdRefIdRef => self.id(Kind::IdRef).and_then(|_| self.id(Kind::IdRef)).map(drop),
            _ => {
                let mut value = self.word(kind)?;
                match kind.category() {
                    Category::ValueEnum => self.enumerant(kind, value)?,
                    Category::BitEnum => {
                        while value != 0 {
                            self.enumerant(kind, 1 << value.trailing_zeros())?;
                            value &= value - 1;
                        }
                    }
                    _ => {}
                }
                Ok(())
            }
        }
    }

    fn enumerant(&mut self, kind: Kind, value: u32) -> Result<(), Fault> {
        match kind.enumerants().get(value).map(|entry| entry.operands()) {
            Some([]) => Ok(()),
            Some(parameters) => self.nested_operands(parameters),
            None => Err(Fault::UnknownEnumerant { kind, value }),
        }
    }

    fn string(&mut self) -> Result<(), Fault> {
        let words = &self.words[self.at..self.end];
        self.word(Kind::LiteralString)?;
        let text = crate::string_bytes(words);
        if text.len() == 4 * words.len() {
            return Err(Fault::UnterminatedString);
        }
        self.at += text.len() / 4;
        if self.current.op == Op::ExtInstImport {
            let set =
                ExtSet::from_import(text).ok_or_else(|| Fault::UnknownSet(String::from_utf8_lossy(text).into()))?;
            *self.sets.get_mut(self.current.id) = Some(set);
        }
        Ok(())
    }

    fn number(&mut self, ty: NumberType) -> Result<(), Fault> {
        self.word(Kind::LiteralContextDependentNumber)?;
        self.at += (ty.width().div_ceil(32) as usize).saturating_sub(1);
        if self.at > self.end { Err(Fault::MissingOperand(Kind::LiteralContextDependentNumber)) } else { Ok(()) }
    }

    #[inline]
    fn record(&self, id: u32) -> Option<&Record> {
        self.records.get((self.defs.get(id) as usize).checked_sub(1)?)
    }

    #[inline]
    fn number_type(&self, id: u32) -> Option<NumberType> {
        let ty = self.record(id)?;
        NumberType::declared_by(ty.op, &self.words[ty.offset as usize..][2..ty.len as usize])
    }

    fn ext_inst(&mut self) -> Result<(), Fault> {
        let import = self.words[self.at - 1];
        let number = self.word(Kind::LiteralExtInstInteger)?;
        let set = self.sets.get(import).ok_or(Fault::NotASet(import))?;
        match set.instructions().get(number) {
            Some(entry) => self.nested_operands(entry.operands())?,
            None if set.is_non_semantic() => {}
            None => return Err(Fault::UnknownExtInst { set, number }),
        }
        // A later version of a non-semantic set may add operands, which are always ids.
        while self.at < self.end && set.is_non_semantic() {
            self.id(Kind::IdRef)?;
        }
        Ok(())
    }

    fn spec_op(&mut self) -> Result<(), Fault> {
        let opcode = self.word(Kind::LiteralSpecConstantOpInteger)?;
        match u16::try_from(opcode).map(Op) {
            Ok(op) if op.is_spec_op() => self.nested_operands(op.entry().map_or(&[], |entry| &entry.operands()[2..])),
            _ => Err(Fault::BadSpecOp(opcode)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{SeedableRng, seq::IndexedRandom};

    #[test]
    fn short_forms_agree_with_the_grammar() {
        let (mut rng, mut taken) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
        let values: Vec<u32> = (0..20).chain([0, 0, 1, 2, 32, 64, u32::MAX]).collect();
        for first in (0..300).flat_map(|op| (0..=10).map(move |len| len << 16 | op)).flat_map(|first| [first; 30]) {
            let mut words = vec![MAGIC, 0x1_0000, 0, 30, 0, first];
            words.extend((1..first >> 16).map(|_| values.choose(&mut rng).unwrap()));
            words.extend([0; SHORT_WORDS]);
            let [mut short, mut long] = [Parser::new(&words, 30), Parser::new(&words, 30)];
            if short.short_instructions() > HEADER_WORDS {
                assert!(long.instruction().is_ok(), "{words:x?}");
                assert_eq!((short.at, short.records[0], &short.kinds), (long.at, long.current, &long.kinds));
                assert!(values.iter().all(|&id| short.defs.get(id) == long.defs.get(id)));
                taken += 1;
            }
        }
        assert!(taken > 5000, "{taken}");
    }

    #[test]
    fn declarations_agree_with_the_grammar() {
        let (mut rng, mut taken) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), [0; 5]);
        let values = [0, 1, 1, 2, 3, 6, 7, 11, 30, 33, 34, 35, 0x61, 0x6161_6161, 0x6100_6161, 0x8080_8001];
        for (kind, op) in
            [Op::Name, Op::MemberName, Op::Decorate, Op::MemberDecorate, Op::Constant].into_iter().enumerate()
        {
            for len in (0..=6).flat_map(|len| [len; 1000]) {
                // A 32-bit and a 64-bit type come first.
                let mut words = vec![
                    MAGIC,
                    0x1_0000,
                    0,
                    40,
                    0,
                    0x4_0015,
                    1,
                    32,
                    0,
                    0x4_0015,
                    2,
                    64,
                    0,
                    len << 16 | u32::from(op.0),
                ];
                words.extend((1..len).map(|_| values.choose(&mut rng).unwrap()));
                words.extend([0; SHORT_WORDS]);
                let [mut quick, mut long] = [Parser::new(&words, 40), Parser::new(&words, 40)];
                assert_eq!(quick.short_instructions(), long.short_instructions());
                if quick.declarations() {
                    assert!(long.instruction().is_ok(), "{words:x?}");
                    assert_eq!((quick.at, quick.records[2], &quick.kinds), (long.at, long.current, &long.kinds));
                    assert!(values.iter().all(|&id| quick.defs.get(id) == long.defs.get(id)));
                    taken[kind] += 1;
                }
            }
        }
        assert!(taken.iter().all(|&count| count > 20), "{taken:?}");
    }
}
