//! Decorations, as attributes of their targets.
//!
//! Each instruction heads an immutable list of notes. A note refers to the annotation instruction,
//! whose own target operand is ignored, so a clone shares its original's list for free.

use crate::{Context, Id, Operand};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op};

#[derive(Clone, Copy, Default)]
pub(crate) struct Note {
    pub inst: Id,
    pub next: u32,
    /// The member that an `OpGroupMemberDecorate` applies its group to.
    pub member: u32,
}

/// What passes ask about a type's members at every access, and what costs the type's size to find out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    All,
    Any,
}

/// One decoration of an instruction or of a struct's member, perhaps by way of a group.
#[derive(Clone, Copy, Debug)]
pub struct Decorated<'c> {
    /// The member, for a member's decoration.
    pub member: Option<u32>,
    /// Which decoration it is.
    pub kind: Decoration,
    /// Its extra operands as stored.
    pub params: &'c [u32],
    /// The annotation instruction, whose last operands are `params`.
    pub source: Id,
}

/// The decorations that passes ask about for most instructions have a bit of their own.
#[inline]
fn summary_bit(kind: Decoration) -> u16 {
    1 << match kind {
        Decoration::RelaxedPrecision => 0,
        Decoration::NoContraction => 1,
        Decoration::NonUniform => 2,
        Decoration::Volatile => 3,
        Decoration::Coherent => 4,
        Decoration::NonWritable => 5,
        Decoration::Restrict => 6,
        Decoration::Aliased => 7,
        Decoration::FPFastMathMode => 8,
        Decoration::FPRoundingMode => 9,
        Decoration::BuiltIn => 10,
        Decoration::BufferBlock => 11,
        Decoration::Block => 12,
        Decoration::Invariant => 13,
        Decoration::LinkageAttributes => 14,
        _ => 15,
    }
}

fn is_member_annotation(op: Op) -> bool {
    matches!(op, Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT)
}

impl Context {
    /// The positions of an instruction's notes, the newest first.
    pub(crate) fn note_indices(&self, id: Id) -> impl Iterator<Item = u32> + '_ {
        let first = Some(self.inst(id).notes).filter(|&index| index != 0);
        std::iter::successors(first, |&index| Some(self.notes[index as usize].next).filter(|&next| next != 0))
    }

    pub(crate) fn attach(&mut self, target: Id, inst: Id, member: u32) {
        let summary = match self.op(inst) {
            Op::GroupDecorate | Op::GroupMemberDecorate => self.inst(self.arg(inst, 0)).summary,
            _ => summary_bit(self.read_annotation(inst, None).kind),
        };
        self.summary |= summary;
        self.forget_answers(target);
        self.notes.push(Note { inst, next: self.inst(target).notes, member });
        let notes = self.notes.len() as u32 - 1;
        let target = self.inst_mut(target);
        (target.notes, target.summary) = (notes, target.summary | summary);
    }

    fn read_annotation(&self, source: Id, group_member: Option<u32>) -> Decorated<'_> {
        let own_member = is_member_annotation(self.op(source)).then(|| self.literal(source, 1));
        let at = 1 + usize::from(own_member.is_some());
        let (kind, params) = (Decoration(self.literal(source, at)), &self.words(source)[at + 1..]);
        Decorated { member: own_member.or(group_member), kind, params, source }
    }

    /// Whether an instruction, or any member of it, has a decoration.
    #[inline]
    pub fn is_decorated(&self, id: Id) -> bool {
        self.inst(id).notes != 0
    }

    /// The decorations of an instruction and its members, the last declared first.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorated<'_>> {
        self.note_indices(id).flat_map(move |index| {
            let Note { inst, member, .. } = self.notes[index as usize];
            let (group, member) = match self.op(inst) {
                Op::GroupDecorate => (self.arg(inst, 0), None),
                Op::GroupMemberDecorate => (self.arg(inst, 0), Some(member)),
                _ => (Id::NONE, None),
            };
            let grouped = self.note_indices(group).map(|index| self.notes[index as usize].inst);
            grouped.chain(group.is_none().then_some(inst)).map(move |source| self.read_annotation(source, member))
        })
    }

    /// The ids that an instruction's decorations refer to.
    pub fn decoration_args(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        self.decorations(id).flat_map(|decorated| self.args(decorated.source).skip(1))
    }

    /// The extra operands of a decoration, if the instruction itself has it.
    #[inline]
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&[u32]> {
        if self.inst(id).summary & summary_bit(kind) == 0 { None } else { self.find_decoration(id, None, kind) }
    }

    /// The extra operands of a decoration, if a struct's member has it.
    #[inline]
    pub fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<&[u32]> {
        if self.inst(id).summary & summary_bit(kind) == 0 { None } else { self.find_decoration(id, Some(member), kind) }
    }

    fn find_decoration(&self, id: Id, member: Option<u32>, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id).find(|found| found.kind == kind && found.member == member).map(|found| found.params)
    }

    /// Whether an instruction, or any member of it, has this decoration.
    #[inline]
    pub fn has_decoration(&self, id: Id, kind: Decoration) -> bool {
        let bit = summary_bit(kind);
        self.inst(id).summary & bit != 0 && (bit != 1 << 15 || self.decorations(id).any(|found| found.kind == kind))
    }

    /// Whether every member of a struct has a decoration.
    pub fn all_members_have(&self, ty: Id, kind: Decoration) -> bool {
        let count = || self.decorations(ty).filter(|found| found.kind == kind).count();
        self.has_decoration(ty, kind) && self.recall((ty, kind, Question::All), || count() >= self.arg_count(ty))
    }

    /// Whether a type, or any member at any depth within it, has a decoration.
    pub fn any_part_has(&self, ty: Id, kind: Decoration) -> bool {
        self.recall((ty, kind, Question::Any), || self.type_contains(ty, |part| self.has_decoration(part, kind)))
    }

    fn recall(&self, question: (Id, Decoration, Question), find: impl FnOnce() -> bool) -> bool {
        *self.answers.borrow_mut().entry(question).or_insert_with(find)
    }

    fn forget_answers(&mut self, changed: Id) {
        if !self.answers.get_mut().is_empty() && self.op(changed).is_type() {
            self.answers.take();
        }
    }

    /// False if nothing in the module has this decoration. It may be true although nothing does.
    #[inline]
    pub fn may_have_decoration(&self, kind: Decoration) -> bool {
        self.summary & summary_bit(kind) != 0
    }

    /// Adds a decoration with literal operands.
    pub fn decorate(&mut self, id: Id, kind: Decoration, params: &[u32]) {
        self.annotate(id, Op::Decorate, Operand::list(&[], &[kind.0]).chain(Operand::list(&[], params)));
    }

    /// Adds a decoration with literal operands to a struct's member.
    pub fn decorate_member(&mut self, id: Id, member: u32, kind: Decoration, params: &[u32]) {
        self.annotate(id, Op::MemberDecorate, Operand::list(&[], &[member, kind.0]).chain(Operand::list(&[], params)));
    }

    /// Adds any annotation, given its operands after the target.
    pub fn annotate(&mut self, id: Id, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let inst = self.create_mixed(op, Id::NONE, [Operand::Id(id)].into_iter().chain(operands));
        self.attach(id, inst, 0);
    }

    /// Gives `target`, or a member of it, the decoration of an annotation from [`Decorated::source`].
    pub fn redecorate(&mut self, target: Id, member: Option<u32>, source: Id) {
        let own = self.read_annotation(source, None).member;
        if own == member {
            return self.attach(target, source, 0);
        }
        let op = match (self.op(source), member) {
            (Op::DecorateString | Op::MemberDecorateString, Some(_)) => Op::MemberDecorateString,
            (Op::DecorateId | Op::MemberDecorateIdEXT, Some(_)) => Op::MemberDecorateIdEXT,
            (_, Some(_)) => Op::MemberDecorate,
            (Op::MemberDecorateString, None) => Op::DecorateString,
            (Op::MemberDecorateIdEXT, None) => Op::DecorateId,
            (_, None) => Op::Decorate,
        };
        let rest: SmallVec<[Operand; 4]> = self.operands(source).skip(1 + usize::from(own.is_some())).collect();
        self.annotate(target, op, member.map(Operand::Literal).into_iter().chain(rest));
    }

    /// Adds to `to` those of `from`'s decorations that `wanted` accepts.
    pub fn copy_decorations(&mut self, from: Id, to: Id, mut wanted: impl FnMut(Decorated) -> bool) {
        let chosen = self.decorations(from).filter(|&found| wanted(found)).map(|found| (found.member, found.source));
        let chosen: SmallVec<[_; 4]> = chosen.collect();
        chosen.into_iter().rev().for_each(|(member, source)| self.redecorate(to, member, source));
    }

    /// Gives `to` exactly the decorations of `from`, which may be [`Id::NONE`].
    #[inline]
    pub fn share_decorations(&mut self, from: Id, to: Id) {
        self.forget_answers(to);
        let from = *self.inst(from);
        let to = self.inst_mut(to);
        (to.notes, to.summary) = (from.notes, from.summary);
    }

    /// Drops the decorations that `keep` rejects. If any goes, the rest no longer come by way of a group.
    pub fn retain_decorations(&mut self, id: Id, mut keep: impl FnMut(Decorated) -> bool) {
        let all: SmallVec<[_; 4]> =
            self.decorations(id).map(|found| (keep(found), found.member, found.source)).collect();
        if all.iter().any(|(kept, ..)| !kept) {
            self.share_decorations(Id::NONE, id);
            all.into_iter()
                .rev()
                .filter(|row| row.0)
                .for_each(|(_, member, source)| self.redecorate(id, member, source));
        }
    }

    /// Gives an instruction directly the decorations that it has by way of groups.
    pub fn flatten_decorations(&mut self, id: Id) {
        let all: Vec<_> = self.decorations(id).map(|found| (found.member, found.source)).collect();
        self.share_decorations(Id::NONE, id);
        all.into_iter().rev().for_each(|(member, source)| self.redecorate(id, member, source));
    }

    /// The groups that decorate an instruction or its members.
    pub fn decoration_groups(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        let annotations = self.note_indices(id).map(|index| self.notes[index as usize].inst);
        annotations
            .filter(|&inst| matches!(self.op(inst), Op::GroupDecorate | Op::GroupMemberDecorate))
            .map(|inst| self.arg(inst, 0))
    }

    /// Whether two instructions have the same decorations, in any order.
    pub fn same_decorations(&self, a: Id, b: Id) -> bool {
        let sorted = |id| {
            let mut all: SmallVec<[_; 4]> =
                self.decorations(id).map(|found| (found.member, found.kind, found.params)).collect();
            all.sort_unstable();
            all.dedup();
            all
        };
        self.inst(a).notes == self.inst(b).notes
            || (self.inst(a).summary == self.inst(b).summary && sorted(a) == sorted(b))
    }
}
