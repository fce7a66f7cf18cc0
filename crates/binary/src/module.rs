//! The flat, read-only view of a parsed module.

use crate::{Header, IdMap, string_bytes};
use spirel_grammar::{ExtSet, Op, OperandKind};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Record {
    pub offset: u32,
    pub ty: u32,
    pub id: u32,
    pub op: Op,
    pub len: u16,
}

/// A module whose instructions all match the grammar. Nothing else is checked: ids may be undefined
/// or beyond the bound.
#[derive(Clone, Debug)]
pub struct Module<'a> {
    pub(crate) header: Header,
    pub(crate) words: Cow<'a, [u32]>,
    /// For each word, the kind of the operand that starts there.
    pub(crate) kinds: Vec<OperandKind>,
    pub(crate) records: Vec<Record>,
    /// For each result id, its instruction's index plus one.
    pub(crate) defs: IdMap<u32>,
    pub(crate) sets: IdMap<Option<ExtSet>>,
}

/// The scalar type that gives a literal its width and meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberType {
    /// `OpTypeInt`.
    Int {
        /// Bits.
        width: u32,
        /// Whether the type is signed.
        signed: bool,
    },
    /// `OpTypeFloat`.
    Float {
        /// Bits.
        width: u32,
        /// The encoding, where it is not IEEE 754's.
        encoding: Option<spirel_grammar::FPEncoding>,
    },
}

impl NumberType {
    /// The type that an instruction with these operands after its result id declares.
    pub fn declared_by(op: Op, args: &[u32]) -> Option<NumberType> {
        match (op, args) {
            (Op::TypeInt, &[width, signed]) => Some(NumberType::Int { width, signed: signed != 0 }),
            (Op::TypeFloat, &[width, ref rest @ ..]) => {
                Some(NumberType::Float { width, encoding: rest.first().map(|&word| spirel_grammar::FPEncoding(word)) })
            }
            _ => None,
        }
    }

    /// Bits.
    pub fn width(self) -> u32 {
        let (NumberType::Int { width, .. } | NumberType::Float { width, .. }) = self;
        width
    }
}

impl Module<'_> {
    /// The header.
    #[inline]
    pub fn header(&self) -> Header {
        self.header
    }

    /// All words, header included, in the host's byte order.
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// For each of [`Module::words`], the kind of the operand that starts there.
    #[inline]
    pub fn kinds(&self) -> &[OperandKind] {
        &self.kinds
    }

    /// The number of instructions.
    #[inline]
    pub fn inst_count(&self) -> usize {
        self.records.len()
    }

    /// The instruction at `index`.
    #[inline]
    pub fn inst(&self, index: usize) -> Inst<'_> {
        Inst { module: self, record: &self.records[index], index: index as u32 }
    }

    /// Every instruction in order.
    #[inline]
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst<'_>> + ExactSizeIterator + Clone {
        self.records.iter().enumerate().map(|(index, record)| Inst { module: self, record, index: index as u32 })
    }

    /// The index of the instruction that defines `id`.
    #[inline]
    pub fn def_index(&self, id: u32) -> Option<usize> {
        (self.defs.get(id) as usize).checked_sub(1)
    }

    /// The instruction that defines `id`.
    #[inline]
    pub fn def(&self, id: u32) -> Option<Inst<'_>> {
        self.def_index(id).map(|index| self.inst(index))
    }

    /// The set that `id` imports.
    #[inline]
    pub fn ext_set(&self, id: u32) -> Option<ExtSet> {
        self.sets.get(id)
    }

    /// The scalar number type that `id` declares.
    pub fn number_type(&self, id: u32) -> Option<NumberType> {
        self.def(id).and_then(|ty| NumberType::declared_by(ty.op(), ty.args()))
    }

    /// The same module, owning its words.
    pub fn into_owned(self) -> Module<'static> {
        let Module { header, words, kinds, records, defs, sets } = self;
        Module { header, words: Cow::Owned(words.into_owned()), kinds, records, defs, sets }
    }
}

/// One instruction of a [`Module`].
#[derive(Clone, Copy)]
pub struct Inst<'m> {
    module: &'m Module<'m>,
    record: &'m Record,
    index: u32,
}

/// One operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'m> {
    /// What it holds. Pairs are split into their halves, and a switch's case value is a
    /// `LiteralContextDependentNumber`.
    pub kind: OperandKind,
    /// One word, or more for a string or a wide number.
    pub words: &'m [u32],
}

impl<'m> Inst<'m> {
    /// The module that holds it.
    #[inline]
    pub fn module(self) -> &'m Module<'m> {
        self.module
    }

    /// The position among the module's instructions.
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// The position of the first word in the module.
    #[inline]
    pub fn offset(self) -> usize {
        self.record.offset as usize
    }

    /// The opcode.
    #[inline]
    pub fn op(self) -> Op {
        self.record.op
    }

    /// Whether the grammar does not describe it. See [`crate::ParseOptions::allow_unknown`].
    #[inline]
    pub fn is_unknown(self) -> bool {
        self.module.kinds[self.offset()] != OperandKind::Continuation
    }

    /// The result type, or 0.
    #[inline]
    pub fn ty(self) -> u32 {
        self.record.ty
    }

    /// The result id, or 0.
    #[inline]
    pub fn id(self) -> u32 {
        self.record.id
    }

    #[inline]
    fn span(self, skip: usize) -> std::ops::Range<usize> {
        self.offset() + skip..self.offset() + self.record.len as usize
    }

    #[inline]
    fn first_arg(self) -> usize {
        1 + usize::from(self.ty() != 0) + usize::from(self.id() != 0)
    }

    /// All words, from the opcode word on.
    #[inline]
    pub fn words(self) -> &'m [u32] {
        &self.module.words[self.span(0)]
    }

    /// The words after the opcode, result type and result id.
    #[inline]
    pub fn args(self) -> &'m [u32] {
        &self.module.words[self.span(self.first_arg())]
    }

    /// For each of [`Inst::args`], the kind of the operand that starts there.
    #[inline]
    pub fn arg_kinds(self) -> &'m [OperandKind] {
        &self.module.kinds[self.span(self.first_arg())]
    }

    /// The ids that [`Inst::args`] refer to.
    #[inline]
    pub fn id_args(self) -> impl Iterator<Item = u32> + 'm {
        self.args().iter().zip(self.arg_kinds()).filter(|(_, kind)| kind.is_id_use()).map(|(id, _)| *id)
    }

    /// The string that starts at word `index` of [`Inst::args`].
    pub fn string(self, index: usize) -> &'m [u8] {
        string_bytes(self.args().get(index..).unwrap_or_default())
    }

    /// Every operand, result type and result id included.
    #[inline]
    pub fn operands(self) -> impl Iterator<Item = Operand<'m>> + Clone + 'm {
        let mut words = &self.module.words[self.span(1)];
        self.module.kinds[self.span(1)].chunk_by(|_, next| *next == OperandKind::Continuation).map(move |kinds| {
            let own;
            (own, words) = words.split_at(kinds.len());
            Operand { kind: kinds[0], words: own }
        })
    }

    /// The set and number of an extended instruction.
    #[inline]
    pub fn ext_inst(self) -> Option<(ExtSet, u32)> {
        match (self.op(), self.args()) {
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, number, ..]) => {
                Some((self.module.ext_set(set)?, number))
            }
            _ => None,
        }
    }
}
