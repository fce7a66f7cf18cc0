//! Random choices for the passes that propose records. No other code is random.

use crate::donor::Donor;
use crate::kinds::Record;
use crate::place::{Place, Site, Spot};
use crate::variant::{Ref, Variant};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use spirel_grammar::Op;
use spirel_ir::{Id, Section};

/// How many of the nearest suitable values a choice is among.
const NEAREST: usize = 12;

pub(crate) struct Picker<'a> {
    pub v: &'a Variant,
    pub rng: &'a mut ChaCha8Rng,
    pub donors: &'a [Donor],
    pub is_for_wgsl: bool,
    /// Records that set the scene for the proposed one.
    pub prelude: Vec<Record>,
}

/// A number below `count`. Drawing 32 bits gives the same on every machine.
pub(crate) fn below(rng: &mut ChaCha8Rng, count: usize) -> usize {
    rng.random_range(0..count.max(1) as u32) as usize
}

pub(crate) fn shuffle<T>(rng: &mut ChaCha8Rng, items: &mut [T]) {
    (1..items.len()).for_each(|at| items.swap(at, below(rng, at + 1)));
}

impl Picker<'_> {
    pub fn below(&mut self, count: usize) -> u32 {
        below(self.rng, count) as u32
    }

    pub fn coin(&mut self) -> bool {
        self.below(2) == 1
    }

    /// Small numbers and edge cases as often as any others.
    pub fn word(&mut self) -> u32 {
        let edges = [0, 1, 2, 31, 32, 255, 0x7FFF_FFFF, 0x8000_0000, u32::MAX];
        [self.below(16), edges[below(self.rng, edges.len())], self.rng.random()][below(self.rng, 3)]
    }

    pub fn one_of<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(below(self.rng, items.len())).copied()
    }

    pub fn among<T: Copy>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        self.one_of(&items.collect::<Vec<T>>())
    }

    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        shuffle(self.rng, &mut order);
        order
    }

    /// Any instruction that `wanted` accepts. Draws find a common one fairly, and a search finds a rare one.
    pub fn any(&mut self, wanted: &dyn Fn(Id) -> bool) -> Option<Id> {
        let (v, count) = (self.v, self.v.id_count());
        let fits = |&id: &Id| v.name_of(id) != Ref::NONE && !v.is_removed(id) && wanted(id) && v.is_placed(id);
        let drawn = (0..64).map(|_| Id::from_index(below(self.rng, count))).find(fits);
        let start = below(self.rng, count);
        drawn.or_else(|| (start..count).chain(0..start).map(Id::from_index).find(fits))
    }

    /// The name of an instruction in a block that `wanted` accepts.
    pub fn inst(&mut self, wanted: &dyn Fn(Id) -> bool) -> Option<Ref> {
        let v = self.v;
        self.any(&|id| v.op(v.parent(id)) == Op::Label && wanted(id)).map(|id| v.name_of(id))
    }

    /// The name of any instruction with one of these opcodes.
    pub fn with_op(&mut self, ops: &[Op]) -> Option<Ref> {
        let v = self.v;
        self.any(&|id| ops.contains(&v.op(id))).map(|id| v.name_of(id))
    }

    /// The name of the block that ends in an instruction with this opcode.
    pub fn block_ending_in(&mut self, op: Op) -> Option<Ref> {
        let last = self.v.get(self.with_op(&[op])?)?;
        Some(self.v.name_of(self.v.parent(last)))
    }

    pub fn data_type(&mut self) -> Option<Id> {
        let v = self.v;
        self.among(v.section(Section::Globals).iter().copied().filter(|&id| v.op(id).is_type() && v.is_data(id)))
    }

    pub fn spot(&mut self) -> Option<Spot> {
        let v = self.v;
        v.spot_before(v.get(self.inst(&|id| !matches!(v.op(id), Op::Phi | Op::Variable))?)?)
    }

    pub fn spot_in(&mut self, block: Id) -> Option<Spot> {
        let start = self.v.code_start(block);
        self.v.spot_in(block, start + below(self.rng, self.v.insts(block).len() - start))
    }

    pub fn dead_spot(&mut self) -> Option<Spot> {
        let v = self.v;
        let dead = self.one_of(&v.facts.dead).filter(|&dead| v.is_placed(dead))?;
        let block = if v.op(dead) == Op::Function { self.one_of(v.blocks(dead))? } else { dead };
        self.spot_in(block)
    }

    /// Any place, and a dead one more often than its share.
    pub fn spot_often_dead(&mut self) -> Option<Spot> {
        if self.coin() { self.dead_spot().or_else(|| self.spot()) } else { self.spot() }
    }

    /// An operand that can change, and whose value `wanted` accepts.
    pub fn site(&mut self, wanted: &dyn Fn(Id) -> bool) -> Option<Site> {
        let v = self.v;
        let user = v.get(self.inst(&|id| v.args(id).any(wanted) && !v.is_debug(id))?)?;
        self.among(v.sites_of(user).filter(|site| wanted(site.value)))
    }

    /// A firm value and a place where it is available: just before a use, so that a synonym can serve there.
    pub fn used_value(&mut self, wanted: &dyn Fn(Id) -> bool) -> Option<(Ref, Place)> {
        let v = self.v;
        let site = self.site(&|value| v.is_firm(value) && wanted(value))?;
        let earlier = self
            .spot_in(site.spot.block)
            .filter(|&spot| spot.index < site.spot.index && v.is_available(site.value, spot));
        Some((v.name_of(site.value), v.name_spot(earlier.unwrap_or(site.spot))))
    }

    /// One of the results and parameters nearest to a place, or sometimes a global, that `wanted` accepts.
    fn nearby(&mut self, spot: Spot, wanted: &dyn Fn(Id) -> bool, is_usable: &dyn Fn(Id) -> bool) -> Option<Id> {
        let (v, flow) = (self.v, self.v.flow(spot.function));
        let dominators =
            std::iter::successors(Some(spot.number), |&at| (at != 0).then(|| flow.dominators().parent(at)));
        let earlier = dominators.skip(1).flat_map(|block| v.insts(flow.cfg.label(block)).iter().rev());
        let locals = v.insts(spot.block)[..spot.index].iter().rev().chain(earlier).chain(v.params(spot.function));
        let fits = |&id: &Id| v.ty(id).is_some() && v.name_of(id) != Ref::NONE && wanted(id);
        let local = self.among(locals.copied().filter(fits).take(NEAREST));
        if local.is_some() && self.below(4) != 0 {
            return local;
        }
        self.among(v.section(Section::Globals).iter().copied().filter(|&id| is_usable(id)).filter(fits)).or(local)
    }

    /// Data that is available at a place.
    pub fn value(&mut self, spot: Spot, wanted: &dyn Fn(Id) -> bool) -> Option<Id> {
        let v = self.v;
        self.nearby(spot, &|id| wanted(id) && v.is_data(v.ty(id)), &|id| v.op(id).is_constant())
    }

    /// A defined value of a type, or [`Ref::NONE`].
    pub fn filler(&mut self, spot: Spot, ty: Id) -> Ref {
        let v = self.v;
        self.value(spot, &|id| v.ty(id) == ty && v.is_defined(id)).map_or(Ref::NONE, |id| v.name_of(id))
    }

    pub fn pointer(&mut self, spot: Spot, wanted: &dyn Fn(Id) -> bool) -> Option<Id> {
        let v = self.v;
        self.nearby(spot, &|id| v.op(v.ty(id)) == Op::TypePointer && wanted(id), &|id| {
            v.op(id) == Op::Variable && v.reaches(id, spot)
        })
    }

    /// The two ends of what may be a region.
    pub fn region(&mut self) -> Option<(Place, Place)> {
        let (v, from) = (self.v, self.spot()?);
        let flow = v.flow(from.function);
        let onward = |&block: &usize| flow.cfg.merge(block).or_else(|| flow.cfg.successors(block).first().copied());
        let steps = below(self.rng, 4);
        let last = std::iter::successors(Some(from.number), onward).take(steps + 1).last()?;
        let to = self.spot_in(flow.cfg.label(last))?;
        let [from, to] = if (to.number, to.index) < (from.number, from.index) { [to, from] } else { [from, to] };
        Some((v.name_spot(from), v.name_spot(to)))
    }
}
