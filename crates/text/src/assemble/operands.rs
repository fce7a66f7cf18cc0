//! Operands, as the grammar orders them.

use super::{Assembler, Fallible};
use crate::lex::{Key, Word};
use crate::number::{self, FLOAT, UINT};
use spirel_binary::NumberType;
use spirel_grammar::{Category, Entry, Family, Op, Operand, OperandKind as Kind, Quantifier};

/// Whether the grammar still says what comes next. It does not after a `!` immediate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Guided,
    Free,
}

impl<'t> Assembler<'t> {
    #[inline(always)]
    pub(super) fn operands(&mut self, operands: &[Operand]) -> Fallible<Flow> {
        for operand in operands {
            if operand.kind == Kind::IdResult {
                if let Some(result) = self.result.take() {
                    self.id(result)?;
                }
                continue;
            }
            loop {
                let Some(word) = self.lexer.take_operand() else {
                    if operand.quantifier == Quantifier::One {
                        return Err(self.missing(operand.kind, operand.name()));
                    }
                    break;
                };
                match (word.text[0], operand.kind) {
                    (b'!', _) => return self.immediate(word).map(|()| Flow::Free),
                    (_, kind) if kind.is_id_use() => self.id(word)?,
                    // These two choose the operands that follow.
                    (_, Kind::LiteralExtInstInteger) => return self.ext_inst(word),
                    (_, Kind::LiteralSpecConstantOpInteger) => return self.spec_op(word),
                    (_, kind) if self.other_operand(kind, word)? == Flow::Free => return Ok(Flow::Free),
                    _ => {}
                }
                if operand.quantifier != Quantifier::Repeated {
                    break;
                }
            }
        }
        Ok(Flow::Guided)
    }

    #[inline(never)]
    fn nested_operands(&mut self, operands: &[Operand]) -> Fallible<Flow> {
        self.operands(operands)
    }

    fn other_operand(&mut self, kind: Kind, word: Word<'t>) -> Fallible<Flow> {
        match kind {
            Kind::LiteralInteger => self.number(word, UINT)?,
            Kind::LiteralFloat => self.number(word, FLOAT)?,
            Kind::LiteralString => self.string(word)?,
            Kind::LiteralContextDependentNumber => {
                let message = || format!("the type of {} must be an integer or float type declared earlier", self.name);
                let ty = self.number_type(self.out[self.start + 1]).ok_or_else(|| self.error(word, message()))?;
                self.number(word, ty)?
            }
            Kind::PairLiteralIntegerIdRef => {
                let Some(ty @ NumberType::Int { .. }) =
                    self.number_type(self.value_types.get(self.out[self.start + 1]))
                else {
                    return Err(self.error(word, "the selector must be an integer value defined earlier".into()));
                };
                return self.number(word, ty).and_then(|()| self.second_of_pair(Kind::IdRef));
            }
            Kind::PairIdRefIdRef => self.id(word)?,
            Kind::PairIdRefLiteralInteger => {
                return self.id(word).and_then(|()| self.second_of_pair(Kind::LiteralInteger));
            }
            _ if kind.category() == Category::BitEnum => return self.mask(kind, word),
            _ => {
                let entry = self.enumerant(kind, word)?;
                self.out.push(entry.value);
                return self.nested_operands(entry.operands());
            }
        }
        Ok(Flow::Guided)
    }

    fn second_of_pair(&mut self, kind: Kind) -> Fallible<Flow> {
        let word = self.lexer.take_operand().ok_or_else(|| self.missing(kind, "the second of a pair"))?;
        self.id_or_integer(kind, word)
    }

    fn id_or_integer(&mut self, kind: Kind, word: Word<'t>) -> Fallible<Flow> {
        match kind {
            _ if word.text[0] == b'!' => return self.immediate(word).map(|()| Flow::Free),
            Kind::IdRef => self.id(word)?,
            _ => self.number(word, UINT)?,
        }
        Ok(Flow::Guided)
    }

    fn enumerant(&mut self, kind: Kind, word: Word<'t>) -> Fallible<&'static Entry> {
        if let Some(&entry) = self.enumerants.get(&(kind, Key(word.text))) {
            return Ok(entry);
        }
        let family = kind.enumerants();
        let entry = family.find(word.text).ok_or_else(|| self.unknown(kind.name(), word, family.names()))?;
        self.enumerants.insert((kind, Key(entry.name().as_bytes())), entry);
        Ok(entry)
    }

    fn mask(&mut self, kind: Kind, word: Word<'t>) -> Fallible<Flow> {
        let (mut mask, mut start) = (0, word.start);
        for text in word.text.split(|&byte| byte == b'|') {
            if text.is_empty() {
                return Err(self.expected("names joined by `|`, without spaces", word));
            }
            mask |= self.enumerant(kind, Word { text, start })?.value;
            start += text.len() + 1;
        }
        self.out.push(mask);
        while mask != 0 {
            let parameters = kind.enumerants().get(1 << mask.trailing_zeros()).map_or(&[][..], Entry::operands);
            if self.nested_operands(parameters)? == Flow::Free {
                return Ok(Flow::Free);
            }
            mask &= mask - 1;
        }
        Ok(Flow::Guided)
    }

    fn ext_inst(&mut self, word: Word<'t>) -> Fallible<Flow> {
        let Some(&set) = self.out.last().and_then(|import| self.sets.get(import)) else {
            return Err(self.error(word, "the id before this is not that of an earlier OpExtInstImport".into()));
        };
        let family = set.instructions();
        let known = self.ext_insts.get(&(set, Key(word.text))).copied();
        let remember = |&entry: &&'static Entry| _ = self.ext_insts.insert((set, Key(entry.name().as_bytes())), entry);
        if let Some(entry) = known.or_else(|| family.find(word.text).inspect(remember)) {
            self.out.push(entry.value);
            if self.nested_operands(entry.operands())? == Flow::Free {
                return Ok(Flow::Free);
            }
        } else {
            let Some(number) = number::parse_u32(word.text).filter(|_| set.is_non_semantic()) else {
                return Err(self.unknown(
                    &format!("{} instruction", set.name().trim_end_matches('.')),
                    word,
                    family.names(),
                ));
            };
            self.out.push(number);
        }
        // A later version of a non-semantic set may add operands, which are always ids.
        while set.is_non_semantic()
            && let Some(word) = self.lexer.take_operand()
        {
            if self.id_or_integer(Kind::IdRef, word)? == Flow::Free {
                return Ok(Flow::Free);
            }
        }
        Ok(Flow::Guided)
    }

    fn spec_op(&mut self, word: Word) -> Fallible<Flow> {
        let is_allowed = |entry: &&Entry| Op(entry.value as u16).is_spec_op();
        let Some(entry) = Family::INSTRUCTIONS.find(&[b"Op", word.text].concat()).filter(is_allowed) else {
            let names = Family::INSTRUCTIONS.entries().iter().filter(is_allowed).map(|entry| &entry.name()[2..]);
            return Err(self.unknown("specialization constant operation", word, names));
        };
        self.out.push(entry.value);
        self.nested_operands(&entry.operands()[2..])
    }

    fn number_type(&self, id: u32) -> Option<NumberType> {
        self.types.get(&id).copied().flatten()
    }
}
