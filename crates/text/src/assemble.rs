//! Text to words, in one pass that the grammar drives.

mod faults;
mod operands;
mod raw;
mod values;

use crate::error::AssembleError;
use crate::float::Format;
use crate::ids::Ids;
use crate::lex::{Key, Lexer, Word, without_bom};
use faults::quoted;
use operands::Flow;
use rustc_hash::FxHashMap;
use spirel_binary::{HEADER_WORDS, Header, IdMap, NumberType};
use spirel_grammar::{Entry, ExtSet, Family, Op, OperandKind as Kind, TargetEnv, Version};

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
}
