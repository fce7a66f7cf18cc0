//! Text to words, in one pass that the grammar drives.

use crate::error::{AssembleError, nearest_name};
use crate::float::Format;
use crate::ids::Ids;
use crate::lex::{Key, Lexer, Word, without_bom};
use crate::number::{self, FLOAT, NumberFault, UINT};
use crate::scan;
use rustc_hash::FxHashMap;
use spirel_binary::{HEADER_WORDS, Header, IdMap, NumberType, push_string};
use spirel_grammar::{
    Category, Entry, ExtSet, Family, Op, Operand, OperandKind as Kind, Quantifier, TargetEnv, Version,
};
use std::borrow::Cow;

/// How to assemble.
#[derive(Clone, Copy, Debug, Default)]
pub struct AssembleOptions {
    /// Gives the module this environment's newest version. Without one, the version is the
    /// [`declared_version`], or else the latest.
    pub target_env: Option<TargetEnv>,
    /// Makes `%7` id 7. Other names fill the gaps.
    pub preserve_numeric_ids: bool,
}

/// The version that a `; Version: 1.3` comment before the first instruction names.
pub fn declared_version(text: &[u8]) -> Option<Version> {
    let lines = without_bom(text).split(|&byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii);
    let mut comments = lines.take_while(|line| matches!(line, [] | [b';', ..]));
    comments.find_map(|line| match *line.strip_prefix(b"; Version: 1.")? {
        [_, b'0'..=b'9', ..] => None,
        [minor @ b'0'..=b'9', ..] => Some(Version::new(1, minor - b'0')).filter(|version| *version <= Version::LATEST),
        _ => None,
    })
}

/// The words of the module that `text` spells. Only the syntax is checked.
pub fn assemble(text: &[u8], options: &AssembleOptions) -> Result<Vec<u32>, AssembleError> {
    let refusal = match text {
        [] => Some("the input is empty"),
        [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..] => Some("this is a SPIR-V binary, not assembly"),
        [b'D', b'X', b'B', b'C', ..] => Some("this is a DirectX container (DXIL or DXBC), not SPIR-V assembly"),
        _ if without_bom(text).starts_with(b"#version") => Some("this is GLSL, not SPIR-V assembly; compile it first"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Some("this text is UTF-16; save it as UTF-8"),
        _ if text.len() > u32::MAX as usize => Some("the text is larger than the limit of 4 GiB"),
        _ => None,
    };
    if let Some(message) = refusal {
        return Err(AssembleError::new(text, 0..0, message.into()));
    }
    let mut assembler = Assembler::new(text, text.len(), options).over(text);
    assembler.run().map_err(|error| *error)?;
    Ok(assembler.finish())
}

/// Boxed, so that the usual result fits a register.
type Fallible<T> = Result<T, Box<AssembleError>>;

/// Whether the grammar still says what comes next. It does not after a `!` immediate.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Guided,
    Free,
}

pub(crate) struct Assembler<'t> {
    text: &'t [u8],
    version: Version,
    lexer: Lexer<'t>,
    ids: Ids,
    out: Vec<u32>,
    /// The current instruction: where its words start, its name, and its `%id =` until that is encoded.
    start: usize,
    name: &'static str,
    result: Option<Word<'t>>,
    /// The names seen so far; hashing beats searching the grammar.
    opcodes: FxHashMap<Key<'static>, &'static Entry>,
    enumerants: FxHashMap<(Kind, Key<'static>), &'static Entry>,
    ext_insts: FxHashMap<(ExtSet, Key<'static>), &'static Entry>,
    value_types: IdMap<u32>,
    types: FxHashMap<u32, Option<NumberType>>,
    sets: FxHashMap<u32, ExtSet>,
}

/// A word as a message quotes it.
fn quoted(word: Word) -> String {
    let text = String::from_utf8_lossy(word.text);
    let shown: String = text.chars().take_while(|&c| c != '\n' && c != '\r').take(60).collect();
    match shown.len() {
        0 => "the end of the text".into(),
        length => format!("`{shown}{}`", if length < text.len() { "..." } else { "" }),
    }
}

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

impl Assembler<'static> {
    /// For a listing of `size` bytes that begins with `start`. To keep numeric ids, that must be all of it.
    pub fn new(start: &[u8], size: usize, options: &AssembleOptions) -> Self {
        let version = options.target_env.map(|env| env.spirv).or_else(|| declared_version(start));
        let mut out = Vec::with_capacity(size / 8 + HEADER_WORDS);
        out.resize(HEADER_WORDS, 0);
        Assembler {
            text: &[],
            version: version.unwrap_or(Version::LATEST),
            lexer: Lexer::new(&[]),
            ids: Ids::new(start, size, options.preserve_numeric_ids),
            out,
            start: 0,
            name: "",
            result: None,
            opcodes: FxHashMap::with_capacity_and_hasher(100, Default::default()),
            enumerants: FxHashMap::default(),
            ext_insts: FxHashMap::default(),
            value_types: IdMap::growing(size / 8),
            types: FxHashMap::default(),
            sets: FxHashMap::default(),
        }
    }
}

impl<'t> Assembler<'t> {
    /// Goes on with another text.
    pub fn over(self, text: &[u8]) -> Assembler<'_> {
        let Assembler {
            version, ids, out, start, name, opcodes, enumerants, ext_insts, value_types, types, sets, ..
        } = self;
        let (lexer, result) = (Lexer::new(text), None);
        Assembler {
            text,
            version,
            lexer,
            ids,
            out,
            start,
            name,
            result,
            opcodes,
            enumerants,
            ext_insts,
            value_types,
            types,
            sets,
        }
    }

    /// Assembles all of the current text.
    #[inline(never)]
    pub fn run(&mut self) -> Fallible<()> {
        while !self.lexer.at_end() {
            self.instruction()?;
        }
        // A C string's terminator may end the text, but nothing must be lost behind one.
        if self.lexer.rest().iter().any(|&byte| byte != 0 && !byte.is_ascii_whitespace()) {
            let start = self.text.len() - self.lexer.rest().len();
            return Err(self.error(Word { text: &[0], start }, "the text goes on after a NUL byte".into()));
        }
        Ok(())
    }

    pub fn met_nul(&self) -> bool {
        !self.lexer.rest().is_empty()
    }

    pub fn finish(mut self) -> Vec<u32> {
        let header = Header { version: self.version, generator: 0, bound: self.ids.bound(), schema: 0 };
        self.out[..HEADER_WORDS].copy_from_slice(&header.words());
        self.out
    }

    #[cold]
    fn error(&self, word: Word, message: String) -> Box<AssembleError> {
        let span = if word.text.is_empty() { self.lexer.taken..self.lexer.taken } else { word.span() };
        Box::new(AssembleError::new(self.text, span, message))
    }

    #[cold]
    fn expected(&self, what: &str, word: Word) -> Box<AssembleError> {
        self.error(word, format!("expected {what}, found {}", quoted(word)))
    }

    #[cold]
    fn unknown(&self, what: &str, word: Word, names: impl Iterator<Item = &'static str>) -> Box<AssembleError> {
        let mut error = self.error(word, format!("unknown {what} {}", quoted(word)));
        error.suggestion = nearest_name(&String::from_utf8_lossy(word.text), names);
        error
    }

    #[inline]
    fn instruction(&mut self) -> Fallible<()> {
        let mut word = self.lexer.take();
        self.result = None;
        match word.text {
            [b'!', ..] => return self.immediate(word).and_then(|()| self.free_operands()),
            [b'%', ..] if self.lexer.take_equals_sign() => {
                self.result = Some(word);
                word = self.lexer.take();
            }
            b"OpUnknown" => return self.unknown_instruction(),
            _ => {}
        }
        let entry = match self.opcodes.get(&Key(word.text)) {
            Some(&entry) => entry,
            None => self.new_opcode(word)?,
        };
        let (op, operands) = (Op(entry.value as u16), entry.operands());
        let result_at = operands.iter().take(2).position(|operand| operand.kind == Kind::IdResult);
        let result = match (self.result, result_at) {
            (Some(id), None) => return Err(self.error(id, format!("{op} has no result to call {}", quoted(id)))),
            (None, Some(_)) => return Err(self.error(word, format!("{op} needs a result: write `%name = {op}`"))),
            (result, _) => result,
        };
        (self.start, self.name) = (self.out.len(), entry.name());
        self.out.push(0);
        if self.operands(operands)? == Flow::Free {
            if let Some(result) = self.result.take() {
                self.id(result)?;
            }
            self.free_operands()?;
        }
        let length = self.out.len() - self.start;
        if length > 0xFFFF {
            return Err(self.error(word, format!("this {op} has {length} words, and the limit is 65535")));
        }
        self.out[self.start] = (length as u32) << 16 | entry.value;
        match (result, result_at) {
            (Some(_), Some(1)) => *self.value_types.get_mut(self.out[self.start + 2]) = self.out[self.start + 1],
            (Some(result), _) if op.is_type() => self.declare_type(op, result)?,
            _ => {}
        }
        Ok(())
    }

    fn new_opcode(&mut self, word: Word<'t>) -> Fallible<&'static Entry> {
        let Some(entry) = Family::INSTRUCTIONS.find(word.text) else {
            let follows_on_line = self.text[..word.start].iter().rev().find(|byte| !matches!(byte, b' ' | b'\t'));
            return Err(match word.text {
                [b'%', ..] if word.text.contains(&b'=') || self.lexer.rest().starts_with(b"=") => {
                    self.error(word, "`=` needs white space on both sides".into())
                }
                b"OpUnknown" => self.error(word, "OpUnknown takes its result id as an operand".into()),
                [b'O' | b'o', b'P' | b'p', ..] => self.unknown("opcode", word, Family::INSTRUCTIONS.names()),
                _ if self.result.is_some() => self.expected("an opcode", word),
                _ if !self.name.is_empty() && follows_on_line != Some(&b'\n') => {
                    self.error(word, format!("{} takes no more operands, but {} follows", self.name, quoted(word)))
                }
                _ => self.expected("an opcode or `%name =`", word),
            });
        };
        // Whether a capability or an extension is declared is for the validator to say.
        if entry.version > self.version && entry.capabilities().is_empty() && entry.extensions().is_empty() {
            let (name, needed) = (entry.name(), entry.version);
            return Err(self.error(word, format!("{name} needs SPIR-V {needed}, but the target is {}", self.version)));
        }
        self.opcodes.insert(Key(entry.name().as_bytes()), entry);
        Ok(entry)
    }

    fn declare_type(&mut self, op: Op, result: Word) -> Fallible<()> {
        let (id, args) = (self.out[self.start + 1], &self.out[self.start + 2..]);
        let number = NumberType::declared_by(op, args);
        let fault = match number {
            None if op == Op::TypeInt => "OpTypeInt takes a width and a signedness".into(),
            Some(NumberType::Float { width, encoding: Some(encoding) })
                if Format::of(width, Some(encoding)).is_none() =>
            {
                format!("encoding {encoding} does not have {width} bits")
            }
            _ if self.types.insert(id, number).is_some() => format!("type {} is declared twice", quoted(result)),
            _ => return Ok(()),
        };
        Err(self.error(result, fault))
    }

    #[inline(always)]
    fn operands(&mut self, operands: &[Operand]) -> Fallible<Flow> {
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

    #[cold]
    fn missing(&self, kind: Kind, name: &str) -> Box<AssembleError> {
        let name = match kind {
            _ if !name.is_empty() => name,
            Kind::IdResultType => "Result Type",
            _ => kind.name(),
        };
        let message = format!("{} lacks an operand: {name}", self.name);
        self.error(Word { text: &[], start: 0 }, message)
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

    #[inline(always)]
    fn id(&mut self, word: Word<'t>) -> Fallible<()> {
        match word.text.strip_prefix(b"%").and_then(|name| self.ids.get(name)) {
            Some(id) => self.out.push(id),
            None => return Err(self.expected("an id (`%`, then letters, digits or `_`)", word)),
        }
        Ok(())
    }

    fn number_type(&self, id: u32) -> Option<NumberType> {
        self.types.get(&id).copied().flatten()
    }

    #[inline]
    fn number(&mut self, word: Word, ty: NumberType) -> Fallible<()> {
        let bits = number::parse(word.text, ty).map_err(|fault| self.bad_number(word, ty, fault))?;
        self.out.push(bits as u32);
        self.out.extend((ty.width() > 32).then_some((bits >> 32) as u32));
        Ok(())
    }

    #[cold]
    fn bad_number(&self, word: Word, ty: NumberType, fault: NumberFault) -> Box<AssembleError> {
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

    fn string(&mut self, word: Word) -> Fallible<()> {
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

    fn immediate(&mut self, word: Word) -> Fallible<()> {
        let digits = &word.text[1..];
        let value = number::parse_u32(digits).or((digits == b"-0").then_some(0));
        self.out.push(value.ok_or_else(|| self.expected("an unsigned integer of 32 bits after `!`", word))?);
        Ok(())
    }

    fn free_operands(&mut self) -> Fallible<()> {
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
    fn unknown_instruction(&mut self) -> Fallible<()> {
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
