//! Decorations, as attributes of their targets.
//!
//! Each instruction heads an immutable list of notes. A note refers to the annotation instruction,
//! whose own target operand is ignored, so a clone shares its original's list for free.

use crate::{Changes, Contents, Context, Id, Merging, Operand, Treatment};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op};

#[derive(Clone, Copy, Default)]
pub(crate) struct Note {
    pub inst: Id,
    pub next: u32,
    /// The member that an `OpGroupMemberDecorate` applies its group to.
    pub member: u32,
    /// Of this note and all that follow it.
    pub summary: Summary,
}

/// What passes ask about a type at every access, and what costs the type's size to find out.
#[derive(Clone, Default)]
pub(crate) struct Answers {
    pub contents: FxHashMap<Id, Contents>,
    all_members_have: FxHashMap<(Id, Decoration), bool>,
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

impl Decorated<'_> {
    /// How passes treat it.
    pub fn treatment(self) -> Treatment {
        Treatment::of(self.kind, self.params)
    }
}

/// Answers most questions about a list of decorations without reading it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    /// A bit for each of the core's decorations and for `NonUniform`. All others share one.
    kinds: u64,
    pub blocks: Changes,
}

impl Summary {
    const SHARED_BIT: u64 = 1 << 63;

    #[inline]
    fn bit(kind: Decoration) -> u64 {
        match kind {
            Decoration::NonUniform => 1 << 62,
            Decoration(number) if number < 62 => 1 << number,
            _ => Summary::SHARED_BIT,
        }
    }

    pub fn and(self, other: Summary) -> Summary {
        Summary { kinds: self.kinds | other.kinds, blocks: self.blocks.and(other.blocks) }
    }

    #[inline]
    pub fn may_have(self, kind: Decoration) -> bool {
        self.kinds & Summary::bit(kind) != 0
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

    #[inline]
    pub(crate) fn summary_of(&self, id: Id) -> Summary {
        self.notes[self.inst(id).notes as usize].summary
    }

    pub(crate) fn attach(&mut self, target: Id, inst: Id, member: u32) {
        let own = match self.op(inst) {
            Op::GroupDecorate | Op::GroupMemberDecorate => self.summary_of(self.arg(inst, 0)),
            _ => {
                let found = self.read_annotation(inst, None);
                Summary { kinds: Summary::bit(found.kind), blocks: found.treatment().blocks }
            }
        };
        self.summary = self.summary.and(own);
        self.forget_answers(target);
        self.notes.push(Note {
            inst,
            next: self.inst(target).notes,
            member,
            summary: self.summary_of(target).and(own),
        });
        self.inst_mut(target).notes = self.notes.len() as u32 - 1;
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
        self.summary_of(id).may_have(kind).then(|| self.find_decoration(id, None, kind))?
    }

    /// The extra operands of a decoration, if a struct's member has it.
    #[inline]
    pub fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<&[u32]> {
        self.summary_of(id).may_have(kind).then(|| self.find_decoration(id, Some(member), kind))?
    }

    fn find_decoration(&self, id: Id, member: Option<u32>, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id).find(|found| found.kind == kind && found.member == member).map(|found| found.params)
    }

    /// Whether an instruction, or any member of it, has this decoration.
    #[inline]
    pub fn has_decoration(&self, id: Id, kind: Decoration) -> bool {
        self.summary_of(id).may_have(kind)
            && (Summary::bit(kind) != Summary::SHARED_BIT || self.decorations(id).any(|found| found.kind == kind))
    }

    /// Whether every member of a struct has a decoration.
    pub fn all_members_have(&self, ty: Id, kind: Decoration) -> bool {
        let count = || self.decorations(ty).filter(|found| found.kind == kind).count();
        self.has_decoration(ty, kind) && {
            let known = &mut self.answers.borrow_mut().all_members_have;
            *known.entry((ty, kind)).or_insert_with(|| count() >= self.arg_count(ty))
        }
    }

    fn forget_answers(&mut self, changed: Id) {
        let Answers { contents, all_members_have } = self.answers.get_mut();
        if !(contents.is_empty() && all_members_have.is_empty()) && self.op(changed).is_type() {
            self.answers.take();
        }
    }

    /// False if nothing in the module has this decoration. It may be true although nothing does.
    #[inline]
    pub fn may_have_decoration(&self, kind: Decoration) -> bool {
        self.summary.may_have(kind)
    }

    /// Whether the decorations of an instruction and its members allow all of these changes.
    #[inline]
    pub fn allows(&self, id: Id, changes: Changes) -> bool {
        !self.summary_of(id).blocks.has(changes)
    }

    /// Whether no decoration that the module has had blocks any of these changes.
    #[inline]
    pub fn always_allows(&self, changes: Changes) -> bool {
        !self.summary.blocks.has(changes)
    }

    /// Gives `new` the decorations of `old` that warn, as it comes to stand for it or to be made from it.
    #[inline]
    pub fn pass_on_warnings(&mut self, old: Id, new: Id) {
        if self.is_decorated(old) {
            self.copy_warnings(old, new);
        }
    }

    fn copy_warnings(&mut self, old: Id, new: Id) {
        // A variable or a constant is the same for all its users, and needs no warning.
        if self.is_variable(new) || self.op(new).is_constant() || self.op(new) == Op::Undef {
            return;
        }
        let present = self.summary_of(new);
        self.copy_decorations(old, new, |found| {
            found.member.is_none() && found.treatment().merging == Merging::Either && !present.may_have(found.kind)
        });
    }

    /// Drops the decorations that held only for an instruction's old operation and operands.
    #[inline]
    pub fn forget_promises(&mut self, id: Id) {
        if self.is_decorated(id) {
            self.retain_decorations(id, |found| found.treatment().survives_rewriting);
        }
    }

    /// Whether two instructions agree in the decorations that keep values apart.
    pub fn decorations_agree(&self, a: Id, b: Id) -> bool {
        self.same_where(a, b, |found| found.treatment().merging == Merging::Alike)
    }

    /// Readies `kept` to replace an equal instruction, unless their decorations keep them apart.
    #[inline]
    pub fn merge_decorations(&mut self, kept: Id, other: Id) -> bool {
        self.inst(kept).notes == self.inst(other).notes || self.merge_differing(kept, other)
    }

    fn merge_differing(&mut self, kept: Id, other: Id) -> bool {
        if !self.decorations_agree(kept, other) {
            return false;
        }
        let is_shared = |own: Decorated| self.decoration(other, own.kind) == Some(own.params);
        let lost = self.decorations(kept).filter(|&own| own.treatment().merging == Merging::Both && !is_shared(own));
        let lost: SmallVec<[Decoration; 4]> = lost.map(|own| own.kind).collect();
        self.retain_decorations(kept, |own| !lost.contains(&own.kind));
        true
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
        self.inst_mut(to).notes = self.inst(from).notes;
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
        self.summary_of(a) == self.summary_of(b) && self.same_where(a, b, |_| true)
    }

    fn same_where(&self, a: Id, b: Id, counts: impl Fn(Decorated) -> bool) -> bool {
        let sorted = |id| {
            let counted = self.decorations(id).filter(|&found| counts(found));
            let mut all: SmallVec<[_; 4]> = counted.map(|found| (found.member, found.kind, found.params)).collect();
            all.sort_unstable();
            all.dedup();
            all
        };
        let only_group = |id| self.only_group(id).unwrap_or(id);
        self.inst(only_group(a)).notes == self.inst(only_group(b)).notes || sorted(a) == sorted(b)
    }

    /// The group that all of an instruction's decorations come from, if there is one.
    pub fn only_group(&self, id: Id) -> Option<Id> {
        let Note { inst, next, .. } = self.notes[self.inst(id).notes as usize];
        (next == 0 && self.op(inst) == Op::GroupDecorate).then(|| self.arg(inst, 0))
    }
}
