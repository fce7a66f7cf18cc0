//! Finds the parts of each Function variable that the code names by constant indices, and which of
//! them must stay in memory.

use super::Promotion;
use crate::analysis::facts::Facts;
use crate::analysis::memory::{is_ordinary, is_volatile};
use crate::analysis::passage::Passage;
use crate::editor::Budget;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Changes, Context, Dominators, Flow, Id, Table, Traits};
use std::ops::{Index, IndexMut, Range};

/// How deep a variable is split. This also bounds the recursion over parts.
const MOST_DEPTH: u32 = 24;
/// How many instructions the loads and stores of one aggregate may turn into.
const MOST_EXPANSION: u64 = 1 << 17;
/// About what each part adds to a load or store of its whole, in words.
const PART_WORDS: usize = 6;

#[derive(Clone, Default)]
pub(super) struct Part {
    pub ty: Id,
    pub parent: Option<usize>,
    pub root: usize,
    /// The position in the parent.
    pub index: u32,
    pub depth: u32,
    /// The outermost part around this one, or itself, that stays in memory.
    pub holder: Option<usize>,
    /// A root's variable, or the one made for a holder.
    pub variable: Id,
    /// Whether a block reads it before writing it, which is what can take a phi.
    pub crosses_blocks: bool,
    /// For a root: the nearest block that dominates all accesses, and the last block that has one.
    pub scope: Option<(u32, u32)>,
    /// Whether the first access stores the whole variable, in the first of those blocks.
    pub starts_whole: bool,
    pinned: bool,
    /// The number, plus one, of the last block that stored to it.
    stored_in: u32,
    stores: u32,
    accesses: u32,
    child_count: u32,
    first_child: u32,
    element_count: u32,
}

/// A pointer to a part, or to one component of a part that is a vector.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub part: usize,
    pub lane: Id,
    /// It was cast to another type, which is harmless only for marking a lifetime.
    is_cast: bool,
}

pub(super) struct Parts<'t> {
    /// Each comes after its parent.
    pub all: Vec<Part>,
    /// A part and a block that stores to it.
    pub stores: Vec<(u32, u32)>,
    pub dominators: &'t Dominators,
    /// How many instructions the function has, without debug information.
    pub code_size: usize,
    /// The target and the source of each `OpCopyMemory`.
    copies: Vec<[Id; 2]>,
    pointers: Vec<Pointer>,
    /// For an instruction, its place in `pointers` plus one.
    pointer_numbers: &'t mut Table<u32>,
    by_index: FxHashMap<(u32, u32), u32>,
    /// The parts that have a parent, by parent and position.
    sorted: Vec<u32>,
}

impl Index<usize> for Parts<'_> {
    type Output = Part;
    #[inline]
    fn index(&self, part: usize) -> &Part {
        &self.all[part]
    }
}

impl IndexMut<usize> for Parts<'_> {
    #[inline]
    fn index_mut(&mut self, part: usize) -> &mut Part {
        &mut self.all[part]
    }
}

/// Whether an initializer shows its parts at every depth. Taking any other apart needs instructions,
/// which cannot stand among the variables.
fn comes_apart(ctx: &Context, initializer: Id) -> bool {
    let (mut pending, mut seen) = (vec![initializer], FxHashSet::default());
    while let Some(value) = pending.pop() {
        match ctx.op(value) {
            _ if !matches!(ctx.op(ctx.ty(value)), Op::TypeStruct | Op::TypeArray | Op::TypeMatrix) => {}
            Op::ConstantNull | Op::Undef => {}
            Op::ConstantComposite
            | Op::SpecConstantComposite
            | Op::ConstantCompositeReplicateEXT
            | Op::SpecConstantCompositeReplicateEXT => {
                pending.extend(ctx.args(value).filter(|&part| seen.insert(part)))
            }
            _ => return false,
        }
    }
    true
}

impl<'t> Parts<'t> {
    /// `None` if there is nothing to split or promote.
    pub fn find(
        ctx: &Context,
        facts: &Facts,
        flow: &'t Flow,
        promotion: Promotion,
        table: &'t mut Table<u32>,
        budget: &mut Budget,
    ) -> Option<Parts<'t>> {
        let is_local = |&&variable: &&Id| {
            ctx.op(variable) == Op::Variable && ctx.storage_class(ctx.ty(variable)) == StorageClass::Function
        };
        let mut variables = promotion.only.unwrap_or(ctx.insts(flow.cfg.label(0))).iter().filter(is_local).peekable();
        variables.peek()?;
        table.clear();
        let (all, stores, copies, pointers, by_index, sorted) = Default::default();
        let dominators = flow.dominators();
        let mut parts =
            Parts { all, stores, dominators, code_size: 0, copies, pointers, pointer_numbers: table, by_index, sorted };
        variables.for_each(|&variable| parts.add_root(ctx, variable));
        for (block, &label) in flow.cfg.blocks().iter().enumerate() {
            ctx.insts(label).iter().for_each(|&inst| parts.scan(ctx, promotion, block as u32, inst));
        }
        // A phi can name a pointer that is defined further on.
        for &phi in
            flow.cfg.blocks().iter().flat_map(|&label| ctx.phis(label)).filter(|&&phi| ctx.is_pointer_type(ctx.ty(phi)))
        {
            ctx.args(phi).for_each(|value| parts.escape(value));
        }
        if facts.physical {
            parts.keep_padding(ctx);
        }
        parts.decide(ctx, facts, promotion, budget);
        parts.changes_any().then_some(parts)
    }

    /// Whether any variable is split or becomes a value.
    pub fn changes_any(&self) -> bool {
        self.all.iter().any(|part| part.parent.is_none() && part.holder.is_none())
    }

    /// Leaves these parts in memory after all, with all within them.
    pub fn keep_in_memory(&mut self, parts: &[usize]) {
        parts.iter().for_each(|&part| self[part].pinned = true);
        self.find_holders();
    }

    /// A copy carries the bytes between members too, as unions need, and a value does not. So a variable that
    /// hands a copy on stays in memory.
    fn keep_padding(&mut self, ctx: &Context) {
        let may_pad = |ty: Id| match ctx.op(ty) {
            Op::TypeStruct => ctx.args(ty).any(|member| member != ctx.arg(ty, 0)),
            _ => ctx.lane_count(ty) == Some(3),
        };
        let padded: Vec<[Id; 2]> =
            self.copies.iter().copied().filter(|&[to, _]| ctx.type_contains(ctx.pointee_of(to), may_pad)).collect();
        let [targets, sources]: [FxHashSet<usize>; 2] = [0, 1]
            .map(|side| padded.iter().filter_map(|copy| Some(self[self.pointer(copy[side])?.part].root)).collect());
        targets.intersection(&sources).for_each(|&root| self[root].pinned = true);
    }

    fn find_holders(&mut self) {
        for number in 0..self.all.len() {
            let above = self[number].parent.map(|parent| (self[parent].holder, self[parent].crosses_blocks));
            let (holder, crosses_blocks) = above.unwrap_or_default();
            self[number].holder = holder.or(self[number].pinned.then_some(number));
            self[number].crosses_blocks |= crosses_blocks;
        }
    }

    fn add_root(&mut self, ctx: &Context, variable: Id) {
        let (root, ty) = (self.all.len(), ctx.pointee(ctx.ty(variable)));
        let pinned = !ctx.allows(variable, Changes::SUBSTITUTE);
        self.all.push(Part { ty, root, variable, pinned, ..Part::default() });
        self.add_pointer(variable, Pointer { part: root, lane: Id::NONE, is_cast: false });
        if let Some(initializer) = ctx.initializer(variable) {
            self.note_store(root, 0);
            self.note_scope(root, 0, true);
            self[root].element_count = if comes_apart(ctx, initializer) { 0 } else { u32::MAX };
        }
    }

    fn add_pointer(&mut self, inst: Id, pointer: Pointer) {
        self.pointers.push(pointer);
        self.pointer_numbers.set(inst, self.pointers.len() as u32);
    }

    /// What an instruction points to, if it is a variable or is derived from one.
    #[inline]
    pub fn pointer(&self, inst: Id) -> Option<Pointer> {
        self.pointers.get((self.pointer_numbers.get(inst) as usize).wrapping_sub(1)).copied()
    }

    /// What an instruction points to, if that will no longer be in one piece of memory.
    #[inline]
    pub fn rewritten(&self, inst: Id) -> Option<Pointer> {
        self.pointer(inst).filter(|pointer| self[pointer.part].holder.is_none())
    }

    fn escape(&mut self, value: Id) {
        if let Some(pointer) = self.pointer(value) {
            self[pointer.part].pinned = true;
        }
    }

    #[inline]
    fn scan(&mut self, ctx: &Context, promotion: Promotion, block: u32, inst: Id) {
        self.code_size += usize::from(!ctx.is_debug(inst));
        match ctx.op(inst) {
            Op::Load if !is_volatile(ctx, inst) => self.note_access(ctx.arg(inst, 0), block, false),
            Op::Store if !is_volatile(ctx, inst) => {
                self.note_access(ctx.arg(inst, 0), block, true);
                self.escape(ctx.arg(inst, 1));
            }
            Op::CopyMemory
                if ctx.arg_count(inst) == 2
                    && is_ordinary(ctx, inst)
                    && ctx.pointee(ctx.ty(ctx.arg(inst, 0))) == ctx.pointee(ctx.ty(ctx.arg(inst, 1))) =>
            {
                self.copies.push([ctx.pointer(inst), ctx.stored(inst)]);
                self.note_access(ctx.arg(inst, 1), block, false);
                self.note_access(ctx.arg(inst, 0), block, true);
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => self.follow(ctx, promotion, inst),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain if ctx.int_value(ctx.arg(inst, 1)) == Some(0) => {
                self.follow(ctx, promotion, inst)
            }
            Op::Load | Op::Store | Op::CopyMemory if is_volatile(ctx, inst) => {
                ctx.args(inst).for_each(|arg| self.escape(ctx.pointer_root(arg)))
            }
            Op::Bitcast
                if ctx.is_pointer_type(ctx.ty(inst))
                    && self.pointer(ctx.arg(inst, 0)).is_some_and(|to| self[to.part].parent.is_none()) =>
            {
                self.pointer(ctx.arg(inst, 0))
                    .into_iter()
                    .for_each(|pointer| self.add_pointer(inst, Pointer { is_cast: true, ..pointer }));
            }
            Op::LifetimeStart | Op::LifetimeStop => {}
            op if Traits::of(op).has(Traits::ON_VALUES) => {}
            _ if ctx.is_debug(inst) => {}
            _ => ctx.args(inst).for_each(|arg| self.escape(arg)),
        }
    }

    #[inline]
    fn note_access(&mut self, pointer: Id, block: u32, is_store: bool) {
        let Some(Pointer { part, lane, is_cast }) = self.pointer(pointer) else { return };
        self[part].pinned |= is_cast;
        self[part].accesses += 1;
        self.note_scope(self[part].root, block, is_store && lane.is_none() && part == self[part].root);
        if !is_store || lane.is_some() {
            let mut enclosing = std::iter::successors(Some(part), |&part| self[part].parent);
            if !enclosing.any(|part| self[part].stored_in == block + 1) {
                self[part].crosses_blocks = true;
            }
        }
        if is_store {
            self.note_store(part, block);
        }
    }

    #[inline]
    fn note_scope(&mut self, root: usize, block: u32, stores_whole: bool) {
        match self[root].scope {
            _ if !self.dominators.contains(block as usize) => {}
            None => (self[root].scope, self[root].starts_whole) = (Some((block, block)), stores_whole),
            Some((first, last)) if last != block => {
                let common = self.dominators.common(first as usize, block as usize) as u32;
                self[root].scope = Some((common, block));
                self[root].starts_whole &= common == first;
            }
            Some(_) => {}
        }
    }

    fn note_store(&mut self, part: usize, block: u32) {
        let root = self[part].root;
        self[root].stores += 1;
        if std::mem::replace(&mut self[part].stored_in, block + 1) != block + 1 {
            self.stores.push((part as u32, block));
        }
    }

    /// Follows the indices as far as they name a part.
    fn follow(&mut self, ctx: &Context, promotion: Promotion, inst: Id) {
        let Some(mut pointer) = self.pointer(ctx.arg(inst, 0)) else { return };
        self[pointer.part].pinned |= pointer.is_cast || !ctx.allows(inst, Changes::FOLD);
        for index in ctx.indices(inst) {
            let (part, ty) = (pointer.part, self[pointer.part].ty);
            let count =
                ctx.element_count(ty).filter(|&count| count <= promotion.split_limit && self[part].depth < MOST_DEPTH);
            let is_vector = ctx.op(ty) == Op::TypeVector;
            match (count, ctx.int_value(index)) {
                (Some(count), known) if is_vector && known.is_none_or(|lane| lane < count.into()) => {
                    pointer.lane = index
                }
                (Some(count), Some(index))
                    if index < count.into() && !self[part].pinned && self[part].element_count != u32::MAX =>
                {
                    self[part].element_count = count;
                    pointer.part = self.child_at(ctx, part, index as u32);
                }
                _ => {
                    self[part].pinned = true;
                    break;
                }
            }
        }
        self.add_pointer(inst, pointer);
    }

    fn child_at(&mut self, ctx: &Context, parent: usize, index: u32) -> usize {
        *self.by_index.entry((parent as u32, index)).or_insert_with(|| {
            let above = &mut self.all[parent];
            above.child_count += 1;
            let (ty, root, depth) = (ctx.element_type(above.ty, index), above.root, above.depth + 1);
            self.all.push(Part { ty, parent: Some(parent), root, index, depth, ..Part::default() });
            self.all.len() as u32 - 1
        }) as usize
    }

    /// Works out which parts stay in memory, and lists each part's children.
    fn decide(&mut self, ctx: &Context, facts: &Facts, promotion: Promotion, budget: &mut Budget) {
        if !promotion.to_values {
            self.split_whole_accesses(ctx, promotion, budget);
        }
        let mut sizes = vec![1u64; self.all.len()];
        for number in (0..self.all.len()).rev() {
            let Part { parent, root, pinned, accesses, child_count, stores, .. } = self[number];
            let expansion = if child_count > 0 && !pinned { sizes[number] * u64::from(accesses) } else { 0 };
            let too_costly = expansion > MOST_EXPANSION || !budget.spend(expansion as usize * PART_WORDS);
            let ty = self[number].ty;
            let is_stranded = (facts.stranded_values && Passage::of(ctx, facts, ty) == Passage::Never)
                || (child_count > 0 && !facts.may_take_apart(ctx, ty));
            let is_final = !promotion.to_values && child_count == 0;
            self[number].pinned |= too_costly || is_stranded || is_final || (promotion.single_store && stores > 1);
            self[root].pinned |= pinned && facts.physical;
            parent.into_iter().for_each(|parent| sizes[parent] += sizes[number]);
        }
        self.find_holders();
        let mut sorted: Vec<u32> =
            (0..self.all.len() as u32).filter(|&part| self[part as usize].parent.is_some()).collect();
        sorted.sort_unstable_by_key(|&part| (self[part as usize].parent, self[part as usize].index));
        for (place, &part) in sorted.iter().enumerate().rev() {
            let parent = self[part as usize].parent.unwrap_or_default();
            self[parent].first_child = place as u32;
        }
        self.sorted = sorted;
    }

    /// Without values to hold the rest of an aggregate, one that is copied whole needs all its parts.
    fn split_whole_accesses(&mut self, ctx: &Context, promotion: Promotion, budget: &mut Budget) {
        let mut number = 0;
        while let Some(&Part { ty, parent, pinned, depth, mut accesses, element_count, .. }) = self.all.get(number) {
            accesses += parent.map_or(0, |parent| self[parent].accesses);
            self[number].accesses = accesses;
            let is_aggregate = matches!(ctx.op(ty), Op::TypeStruct | Op::TypeArray) && element_count != u32::MAX;
            let limit = promotion.split_limit.min(MOST_EXPANSION.saturating_sub(self.all.len() as u64) as u32);
            match ctx.element_count(ty).filter(|&count| is_aggregate && !pinned && count <= limit && depth < MOST_DEPTH)
            {
                Some(_) if accesses == 0 => {}
                Some(count) if budget.spend(count as usize * PART_WORDS * accesses as usize) => {
                    self[number].element_count = count;
                    (0..count).for_each(|index| _ = self.child_at(ctx, number, index));
                }
                _ => self[number].pinned = true,
            }
            number += 1;
        }
    }

    /// The places of a part's children, in order, for [`Parts::child`].
    #[inline]
    pub fn children(&self, part: usize) -> Range<usize> {
        self[part].first_child as usize..(self[part].first_child + self[part].child_count) as usize
    }

    #[inline]
    pub fn child(&self, place: usize) -> usize {
        self.sorted[place] as usize
    }

    /// Whether the children are all there is to a part. If not, a value of its own holds the rest.
    #[inline]
    pub fn is_fully_split(&self, part: usize) -> bool {
        self[part].child_count > 0 && self[part].child_count == self[part].element_count
    }

    pub fn root_variable(&self, part: usize) -> Id {
        self[self[part].root].variable
    }

    /// Gives `target` those decorations of the part's variable that `wanted` accepts, and its member's precision.
    pub fn inherit_decorations(&self, ctx: &mut Context, part: usize, target: Id, wanted: impl Fn(Decoration) -> bool) {
        ctx.copy_decorations(self.root_variable(part), target, |decorated| wanted(decorated.kind));
        let relaxed_member = self[part]
            .parent
            .and_then(|parent| ctx.member_decoration(self[parent].ty, self[part].index, Decoration::RelaxedPrecision));
        if relaxed_member.is_some() && !ctx.has_decoration(target, Decoration::RelaxedPrecision) {
            ctx.decorate(target, Decoration::RelaxedPrecision, &[]);
        }
    }

    #[inline]
    pub fn inherit_precision(&self, ctx: &mut Context, part: usize, value: Id) {
        if ctx.may_have_decoration(Decoration::RelaxedPrecision) {
            self.inherit_decorations(ctx, part, value, |kind| kind == Decoration::RelaxedPrecision);
        }
    }
}
