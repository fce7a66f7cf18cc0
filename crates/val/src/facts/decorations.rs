//! Which decorations each id and member has, with groups expanded.

use super::{Facts, Type, is};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::Inst;
use spirel_grammar::{BuiltIn, Decoration, Op};

/// One decoration on one id or member.
#[derive(Clone, Copy)]
pub struct Applied<'m> {
    pub target: u32,
    pub member: Option<u32>,
    pub kind: Decoration,
    /// The index of the instruction that applies it.
    pub at: u32,
    pub params: &'m [u32],
}

impl Applied<'_> {
    pub fn value(&self) -> u32 {
        self.params.first().copied().unwrap_or(0)
    }
}

/// The decorations at the start that belong. There are usually few, but a search keeps many from costing their number.
#[inline]
fn leading<'a, 'm>(all: &'a [Applied<'m>], belongs: impl Fn(&Applied<'m>) -> bool) -> &'a [Applied<'m>] {
    &all[..all.iter().take(4).position(|applied| !belongs(applied)).unwrap_or_else(|| all.partition_point(belongs))]
}

impl<'m> Facts<'m> {
    pub(super) fn record_decoration(&mut self, inst: Inst<'m>) {
        let (target, member, kind, params) = match (inst.op(), inst.args()) {
            (Op::Decorate | Op::DecorateId | Op::DecorateString, [target, kind, params @ ..]) => {
                (*target, None, *kind, params)
            }
            (Op::GroupDecorate | Op::GroupMemberDecorate | Op::DecorationGroup, _) => return,
            (_, [target, member, kind, params @ ..]) => (*target, Some(*member), *kind, params),
            _ => return,
        };
        self.defs.get_mut(target).is |= is::DECORATED;
        self.decorations.push(Applied { target, member, kind: Decoration(kind), at: inst.index() as u32, params });
    }

    /// Sorts the decorations, and copies those of groups to their targets.
    pub(super) fn finish_decorations(&mut self) {
        self.decorations.sort_by_key(|applied| (applied.target, applied.member, applied.kind));
        let (mut copies, mut done, mut groups) = (Vec::new(), FxHashSet::default(), FxHashMap::default());
        for inst in self.group_uses.iter().map(|&index| self.module.inst(index as usize)) {
            let (group, targets) = (inst.args()[0], &inst.args()[1..]);
            // One of each kind is all that the rules look at, and it bounds the number of copies.
            let shared: &Vec<Applied<'m>> = groups.entry(group).or_insert_with(|| {
                let mut kinds = FxHashSet::default();
                self.decorations_of(group, None).iter().copied().filter(|applied| kinds.insert(applied.kind)).collect()
            });
            for place in targets.chunks(if inst.op() == Op::GroupDecorate { 1 } else { 2 }) {
                let (target, member, at) = (place[0], place.get(1).copied(), inst.index() as u32);
                if done.insert((group, target, member)) {
                    copies.extend(shared.iter().map(|applied| Applied { target, member, at, ..*applied }));
                }
            }
        }
        if !copies.is_empty() {
            copies.iter().for_each(|copy| self.defs.get_mut(copy.target).is |= is::DECORATED);
            self.decorations.append(&mut copies);
            self.last_decorated.take();
            self.decorations.sort_by_key(|applied| (applied.target, applied.member, applied.kind));
        }
    }

    /// The decorations of an id and of its members.
    #[inline]
    pub fn all_decorations(&self, id: u32) -> &[Applied<'m>] {
        if self.def(id).is & is::DECORATED == 0 { &[] } else { self.search_decorations(id) }
    }

    /// Rules ask several things about one id in a row, so the last answer is kept.
    fn search_decorations(&self, id: u32) -> &[Applied<'m>] {
        if self.last_decorated.get().0 != id {
            let start = self.decorations.partition_point(|applied| applied.target < id);
            let count = leading(&self.decorations[start..], |applied| applied.target == id).len();
            self.last_decorated.set((id, start, start + count));
        }
        let (_, start, end) = self.last_decorated.get();
        &self.decorations[start..end]
    }

    #[inline]
    pub fn decorations_of(&self, id: u32, member: Option<u32>) -> &[Applied<'m>] {
        let all = self.all_decorations(id);
        let start = if member.is_some() { all.partition_point(|applied| applied.member < member) } else { 0 };
        leading(&all[start..], |applied| applied.member == member)
    }

    /// The first parameter of a decoration, or 0 if it has none.
    pub fn decoration(&self, id: u32, member: Option<u32>, kind: Decoration) -> Option<u32> {
        let own = self.decorations_of(id, member);
        own.get(own.partition_point(|applied| applied.kind < kind))
            .filter(|applied| applied.kind == kind)
            .map(Applied::value)
    }

    /// The decorations that make a variable or its block's members built-ins.
    pub fn built_ins_of(&self, variable: u32) -> impl Iterator<Item = &Applied<'m>> {
        let block = self.innermost(self.data_type(variable));
        let members = if block.built_in { self.all_decorations(block.id) } else { &[] };
        self.decorations_of(variable, None).iter().chain(members).filter(|applied| applied.kind == Decoration::BuiltIn)
    }

    /// The type of the member, constant or variable's contents that a decoration is on.
    pub fn decorated_type(&self, applied: &Applied<'_>) -> &Type<'m> {
        match applied.member {
            Some(member) => self.part(self.ty(applied.target), member as usize),
            None if self.type_of(applied.target).is_pointer() => self.data_type(applied.target),
            None => self.type_of(applied.target),
        }
    }

    /// The decorations that make something other than a group a built-in.
    pub fn built_ins(&self) -> impl Iterator<Item = &Applied<'m>> {
        let all = self.decorations.iter().filter(|applied| applied.kind == Decoration::BuiltIn);
        all.filter(|applied| self.op_of(applied.target) != Op::DecorationGroup)
    }

    /// The decoration of the constant that sets every workgroup's size.
    pub fn workgroup_size(&self) -> Option<&Applied<'m>> {
        self.built_ins().find(|applied| applied.value() == BuiltIn::WorkgroupSize.0)
    }

    pub fn is_decorated(&self, id: u32, kind: Decoration) -> bool {
        self.decoration(id, None, kind).is_some()
    }
}
