//! The arena of instructions and their operands.

use crate::RawFlow;
use crate::debug::{Loc, Location};
use crate::decorations::{Answers, Note, Summary};
use crate::function::{Block, Function};
use crate::intern::Interner;
use crate::sections::Section;
use rustc_hash::FxHashMap;
use spirel_binary::Header;
use spirel_grammar::{ExtSet, Op, Version};
use std::cell::RefCell;
use std::fmt;
use std::ops::Range;

/// An instruction of one [`Context`]. Ids are ordered by creation and never reused.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Id(pub(crate) u32);

impl Id {
    /// No instruction. It reads as an `OpNop` without operands.
    pub const NONE: Id = Id(0);
    /// The alias of an instruction that was removed without a replacement.
    const REMOVED: Id = Id(u32::MAX);

    /// The position in the arena, for tables keyed by id.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The id at a position in the arena.
    #[inline]
    pub fn from_index(index: usize) -> Id {
        Id(index as u32)
    }

    /// Whether this is an instruction.
    #[inline]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    /// Whether this is [`Id::NONE`].
    #[inline]
    pub fn is_none(self) -> bool {
        self.0 == 0
    }

    /// This id, unless it is [`Id::NONE`].
    #[inline]
    pub fn some(self) -> Option<Id> {
        self.is_some().then_some(self)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// One word of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A reference to an instruction.
    Id(Id),
    /// Anything else.
    Literal(u32),
}

impl Operand {
    /// Ids followed by literals, which is the shape of most instructions.
    pub fn list<'a>(ids: &'a [Id], literals: &'a [u32]) -> impl Iterator<Item = Operand> + 'a {
        ids.iter().map(|&id| Operand::Id(id)).chain(literals.iter().map(|&word| Operand::Literal(word)))
    }

    /// The words of a string.
    pub fn string(text: &[u8]) -> impl Iterator<Item = Operand> + use<> {
        let mut words = Vec::new();
        spirel_binary::push_string(&mut words, text);
        words.into_iter().map(Operand::Literal)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Inst {
    pub op: Op,
    /// The set of an extended instruction.
    pub set: Option<ExtSet>,
    pub ty: Id,
    /// Where the operands start in the pool. A label has none, and keeps its block's number here; the pool has a word
    /// for each block, so that this is in bounds too.
    pub start: u32,
    pub len: u32,
    pub parent: Id,
    pub loc: Loc,
    /// The head of a list of decorations. Lists are never edited, so clones share them.
    pub notes: u32,
    pub alias: Id,
}

/// A module, and the unit of work of every pass.
///
/// "Operands" are the words after the opcode, result type and result id.
#[derive(Clone)]
pub struct Context {
    /// The header to write. The bound is the input's, and grows as needed on output.
    pub header: Header,
    /// Whether output numbers the results from 1 without gaps, instead of keeping the input's ids.
    pub pack_ids: bool,
    pub(crate) insts: Vec<Inst>,
    pub(crate) pool: Vec<Id>,
    pub(crate) is_id: Vec<bool>,
    /// The result ids that instructions had in the input, or were given since.
    pub(crate) result_ids: Vec<u32>,
    pub(crate) sections: [Vec<Id>; Section::ALL.len()],
    pub(crate) blocks: Vec<Block>,
    pub(crate) functions: FxHashMap<Id, Function>,
    pub(crate) notes: Vec<Note>,
    /// The summaries of all notes together.
    pub(crate) summary: Summary,
    /// Holds until a type's decorations change, or until [`Context::settle`].
    pub(crate) answers: RefCell<Answers>,
    pub(crate) locations: Vec<Location>,
    pub(crate) sets: Vec<(Id, ExtSet)>,
    pub(crate) interner: Interner,
    pub(crate) displaced: usize,
    /// An empty list, kept for its allocation.
    pub(crate) spare: Vec<Id>,
}

impl Context {
    /// An empty module.
    pub fn new(version: Version) -> Context {
        Context {
            header: Header { version, generator: 0, bound: 1, schema: 0 },
            pack_ids: false,
            insts: vec![Inst::default()],
            pool: Vec::new(),
            is_id: Vec::new(),
            result_ids: Vec::new(),
            sections: Default::default(),
            blocks: Vec::new(),
            functions: FxHashMap::default(),
            notes: vec![Note::default()],
            summary: Summary::default(),
            answers: RefCell::default(),
            locations: vec![Location::default()],
            sets: Vec::new(),
            interner: Interner::default(),
            displaced: 0,
            spare: Vec::new(),
        }
    }

    /// More than the index of every id so far.
    #[inline]
    pub fn id_count(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub(crate) fn inst(&self, id: Id) -> &Inst {
        &self.insts[id.index()]
    }

    #[inline]
    pub(crate) fn inst_mut(&mut self, id: Id) -> &mut Inst {
        &mut self.insts[id.index()]
    }

    #[inline]
    pub(crate) fn span(&self, id: Id) -> Range<usize> {
        let inst = self.inst(id);
        inst.start as usize..inst.start as usize + inst.len as usize
    }

    /// As much of [`Context::span`] as can hold ids, which spares a scan of names and embedded sources.
    #[inline]
    pub(crate) fn id_span(&self, id: Id) -> Range<usize> {
        let Range { start, end } = self.span(id);
        start..if self.op(id) <= Op::String { end.min(start + 3) } else { end }
    }

    /// The opcode.
    #[inline]
    pub fn op(&self, id: Id) -> Op {
        self.inst(id).op
    }

    /// The result type, or [`Id::NONE`]. After replacing a type, call [`Context::settle`].
    #[inline]
    pub fn ty(&self, id: Id) -> Id {
        self.inst(id).ty
    }

    /// An instruction's block, a block's or parameter's function, or [`Id::NONE`] at module level.
    #[inline]
    pub fn parent(&self, id: Id) -> Id {
        self.inst(id).parent
    }

    /// The number of operand words.
    #[inline]
    pub fn arg_count(&self, id: Id) -> usize {
        self.inst(id).len as usize
    }

    /// Operand `index`, which must be an id, with replacements applied. [`Id::NONE`] past the end.
    #[inline]
    pub fn arg(&self, id: Id, index: usize) -> Id {
        let inst = self.inst(id);
        if index >= inst.len as usize {
            return Id::NONE;
        }
        debug_assert!(self.is_id[inst.start as usize + index], "operand {index} of {} is no id", inst.op);
        self.resolve(self.pool[inst.start as usize + index])
    }

    /// Operand `index` as a literal word, or 0 past the end.
    #[inline]
    pub fn literal(&self, id: Id, index: usize) -> u32 {
        self.words(id).get(index).copied().unwrap_or(0)
    }

    /// The operands as they are stored. Ids among them may have been replaced since.
    #[inline]
    pub fn words(&self, id: Id) -> &[u32] {
        bytemuck::cast_slice(&self.pool[self.span(id)])
    }

    /// The string that starts at operand `index`.
    pub fn string(&self, id: Id, index: usize) -> &[u8] {
        spirel_binary::string_bytes(self.words(id).get(index..).unwrap_or_default())
    }

    /// Every operand, with replacements applied.
    #[inline]
    pub fn operands(&self, id: Id) -> impl DoubleEndedIterator<Item = Operand> + ExactSizeIterator + Clone + '_ {
        let span = self.span(id);
        let tagged = self.pool[span.clone()].iter().zip(&self.is_id[span]);
        tagged.map(|(&word, &is_id)| if is_id { Operand::Id(self.resolve(word)) } else { Operand::Literal(word.0) })
    }

    /// The operands that are ids, with replacements applied.
    #[inline]
    pub fn args(&self, id: Id) -> impl DoubleEndedIterator<Item = Id> + Clone + '_ {
        let span = self.id_span(id);
        self.pool[span.clone()]
            .iter()
            .zip(&self.is_id[span])
            .filter(|(_, is_id)| **is_id)
            .map(|(&id, _)| self.resolve(id))
    }

    /// The operands from `first` on, with replacements applied, if all of them are ids.
    #[inline]
    pub fn args_from(&self, id: Id, first: usize) -> Option<impl Iterator<Item = Id> + Clone + '_> {
        let Range { start, end } = self.span(id);
        let are_ids = self.is_id.get(start + first..end)?.iter().all(|&is_id| is_id);
        are_ids.then(|| self.pool[start + first..end].iter().map(|&id| self.resolve(id)))
    }

    /// What stands for `id` now: itself, unless it was replaced.
    #[inline]
    pub fn resolve(&self, mut id: Id) -> Id {
        loop {
            match self.inst(id).alias {
                Id::NONE | Id::REMOVED => return id,
                alias => id = alias,
            }
        }
    }

    /// Creates an instruction whose operands are `ids` and then `literals`. It is not placed yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        self.create_mixed(op, ty, Operand::list(ids, literals))
    }

    /// Creates an instruction with any operands. It is not placed yet.
    #[inline]
    pub fn create_mixed(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let id = Id::from_index(self.insts.len());
        self.insts.push(Inst { ty, ..Inst::default() });
        self.rewrite_mixed(id, op, operands);
        id
    }

    /// Gives an instruction another opcode and operands. Its type, place, users and attributes stay.
    #[inline]
    pub fn rewrite(&mut self, id: Id, op: Op, ids: &[Id], literals: &[u32]) {
        self.rewrite_mixed(id, op, Operand::list(ids, literals));
    }

    /// [`Context::rewrite`] with any operands.
    #[inline]
    pub fn rewrite_mixed(&mut self, id: Id, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let start = self.pool.len();
        operands.into_iter().for_each(|operand| self.push_to_pool(operand));
        let len = self.pool.len() - start;
        let inst = self.inst_mut(id);
        (inst.op, inst.start, inst.len) = (op, start as u32, len as u32);
        self.note_ext_set(id);
    }

    #[inline]
    pub(crate) fn note_ext_set(&mut self, id: Id) {
        let is_extended = matches!(self.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        self.inst_mut(id).set = if is_extended { self.ext_set(self.arg(id, 0)) } else { None };
    }

    #[inline]
    pub(crate) fn push_to_pool(&mut self, operand: Operand) {
        let (word, is_id) = match operand {
            Operand::Id(id) => (id, true),
            Operand::Literal(word) => (Id(word), false),
        };
        self.pool.push(word);
        self.is_id.push(is_id);
    }

    /// Appends operands.
    pub fn extend_operands(&mut self, id: Id, operands: impl IntoIterator<Item = Operand>) {
        let span = self.span(id);
        if span.end != self.pool.len() || span.is_empty() {
            self.inst_mut(id).start = self.pool.len() as u32;
            self.pool.extend_from_within(span.clone());
            self.is_id.extend_from_within(span);
        }
        operands.into_iter().for_each(|operand| self.push_to_pool(operand));
        self.inst_mut(id).len = self.pool.len() as u32 - self.inst(id).start;
    }

    /// Changes the result type.
    #[inline]
    pub fn set_ty(&mut self, id: Id, ty: Id) {
        self.inst_mut(id).ty = ty;
    }

    /// Makes operand `index` the id `value`.
    #[inline]
    pub fn set_arg(&mut self, id: Id, index: usize, value: Id) {
        let span = self.span(id);
        self.pool[span.clone()][index] = value;
        self.is_id[span][index] = true;
    }

    /// Makes operand `index` the literal `value`.
    pub fn set_literal(&mut self, id: Id, index: usize, value: u32) {
        let span = self.span(id);
        self.pool[span.clone()][index] = Id(value);
        self.is_id[span][index] = false;
    }

    /// Passes each id operand, with replacements applied, through `change`.
    #[inline]
    pub fn map_args(&mut self, id: Id, mut change: impl FnMut(&mut Context, Id) -> Id) {
        for at in self.id_span(id) {
            if self.is_id[at] {
                let value = self.resolve(self.pool[at]);
                self.pool[at] = change(self, value);
            }
        }
    }

    /// Stores the replacements of an instruction's operands, so that [`Context::words`] is current.
    #[inline]
    pub fn settle_args(&mut self, id: Id) {
        self.map_args(id, |_, value| value);
    }

    /// Makes every use of the value `old` a use of `new`, which equals it, and removes `old`. The
    /// decorations that warn, such as `NonUniform`, pass on to `new`.
    #[inline]
    pub fn replace(&mut self, old: Id, new: Id) {
        self.pass_on_warnings(old, self.resolve(new));
        self.alias(old, new);
    }

    /// Marks an instruction, block or function as removed. Output skips it, but it stays in its list
    /// until [`Context::settle`], [`Context::settle_function`] or [`Context::rebuild_block`].
    #[inline]
    pub fn remove(&mut self, id: Id) {
        self.inst_mut(id).alias = Id::REMOVED;
        self.displaced += 1;
    }

    /// A count that grows whenever an instruction is removed, replaced or moved, and so may be in a list that it has left.
    pub fn displacements(&self) -> usize {
        self.displaced
    }

    /// Whether the instruction was removed or replaced.
    #[inline]
    pub fn is_removed(&self, id: Id) -> bool {
        self.inst(id).alias.is_some()
    }

    /// The instruction's result id in the input, or the one it was given; 0 if it has none yet.
    pub fn result_id(&self, id: Id) -> u32 {
        self.result_ids.get(id.index()).copied().unwrap_or(0)
    }

    /// Chooses the result id that output gives an instruction. The caller keeps them unique.
    pub fn set_result_id(&mut self, id: Id, number: u32) {
        if self.result_ids.len() <= id.index() {
            self.result_ids.resize(id.index() + 1, 0);
        }
        self.result_ids[id.index()] = number;
        self.header.bound = self.header.bound.max(number.saturating_add(1));
    }

    /// How a message refers to an instruction: by its name, its result id or its opcode.
    pub fn describe(&self, id: Id) -> String {
        match (self.name(id), self.result_id(id)) {
            (Some(name), _) if !name.is_empty() => format!("`{}`", String::from_utf8_lossy(name)),
            (_, 0) => format!("an {}", self.op(id)),
            (_, number) => format!("%{number}"),
        }
    }
}
