//! Decides which id of one module is which id of the other.
//!
//! Globals and functions pair up by keys, the most exact first. Then the code of paired functions is
//! lined up, and each pair of lines votes for pairing the ids that it defines and uses. Votes find
//! local values, and globals that were edited or that look alike.

use super::align::{align, gaps};
use super::shape::{Side, fingerprint, hash_of, mix};
use crate::outline::insts;
use rustc_hash::FxHashMap;
use spirel_binary::{IdMap, Inst, Module};
use spirel_grammar::Op;
use std::cmp::Reverse;
use std::ops::Range;

/// What does not count when variables are paired.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatchOptions {
    /// `DescriptorSet` and `Binding`.
    pub ignore_set_binding: bool,
    /// `Location`, `Component` and `Index`.
    pub ignore_location: bool,
}

/// A one-to-one pairing of some ids of a source module with ids of a destination module.
#[derive(Clone, Debug)]
pub struct IdMatch {
    /// For each side, the other side's id, or 0.
    partners: [IdMap<u32>; 2],
}

impl IdMatch {
    /// Pairs the ids by structure.
    pub fn new(source: &Module, destination: &Module, options: MatchOptions) -> IdMatch {
        IdMatch::of_sides(&[Side::new(source, options), Side::new(destination, options)])
    }

    pub(super) fn of_sides(sides: &[Side; 2]) -> IdMatch {
        let partners = sides.each_ref().map(|side| IdMap::new(side.module.header().bound, side.module.words().len()));
        let stretches = vec![sides.each_ref().map(|side| side.globals.clone())];
        let mut matcher = Matcher { sides, ids: IdMatch { partners }, stretches, aligned: 1 };
        matcher.run();
        matcher.ids
    }

    /// The source's id for one of the destination's.
    pub fn source_of(&self, id: u32) -> Option<u32> {
        Some(self.partners[1].get(id)).filter(|&id| id != 0)
    }

    /// The destination's id for one of the source's.
    pub fn destination_of(&self, id: u32) -> Option<u32> {
        Some(self.partners[0].get(id)).filter(|&id| id != 0)
    }

    /// A token that two paired ids share.
    fn token(&self, side: usize, id: u32) -> Option<u64> {
        let partner = self.partners[side].get(id);
        (partner != 0).then(|| mix(1, if side == 0 { id } else { partner }.into()))
    }
}

/// When several ids on a side have the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ties {
    Wait,
    /// Pair them in order if both sides have as many.
    PairIfEven,
    Pair,
}

struct Matcher<'a> {
    sides: &'a [Side<'a>; 2],
    ids: IdMatch,
    /// The two modules' globals, and then the functions in the order in which they were paired.
    stretches: Vec<[Range<usize>; 2]>,
    /// How many of those have had their first turn.
    aligned: usize,
}

/// Ids of different roles never pair.
fn role(side: &Side, inst: Inst) -> (bool, Op) {
    let op = match inst.op() {
        Op::Function | Op::Label | Op::Variable | Op::FunctionParameter => inst.op(),
        op if op.is_constant() => Op::Constant,
        op if side.is_global(inst) => op,
        _ => Op::Nop,
    };
    (side.is_global(inst), op)
}

/// The opcode, and what tells apart the instructions that share one.
fn kind(inst: Inst) -> u64 {
    let storage_class = inst.args().first().filter(|_| matches!(inst.op(), Op::Variable | Op::TypePointer));
    hash_of((inst.op(), inst.ext_inst(), storage_class))
}

impl Matcher<'_> {
    fn run(&mut self) {
        let slot = |side: &Side, inst: Inst| side.slots.get(&inst.id()).map(|&slot| mix(slot, kind(inst)));
        let title = |side: &Side, inst: Inst| side.titles.get(inst.id()).map(|title| hash_of((title, kind(inst))));
        let bare = |side: &Side, inst: Inst| Some(side.whole(inst, &side.bare));
        self.pair_by(Ties::PairIfEven, |side, inst| Some(side.whole(inst, &side.deep)));
        self.pair_by(Ties::Wait, |side, inst| slot(side, inst).zip(title(side, inst)).map(hash_of));
        self.pair_by(Ties::Wait, title);
        self.pair_by(Ties::Wait, slot);
        self.pair_by(Ties::Wait, bare);
        self.align_new_functions();
        self.align_everything();
        self.pair_by_operands();
        self.pair_by(Ties::Pair, title);
        self.pair_by(Ties::Pair, bare);
        self.pair_by(Ties::Pair, |side, inst| {
            (inst.op() == Op::Function && side.titles.get(inst.id()).is_none()).then(|| side.bare.get(inst.id()))
        });
        self.align_new_functions();
        self.align_everything();
    }

    /// Lining up a function can pair its callees, which are lined up in turn.
    fn align_new_functions(&mut self) {
        while self.aligned < self.stretches.len() {
            let new = self.aligned..self.stretches.len();
            self.aligned = new.end;
            self.vote(new);
        }
    }

    /// Lines up the code again with what has been learnt since, and the globals too.
    fn align_everything(&mut self) {
        self.vote(0..self.aligned);
        self.align_new_functions();
    }

    fn is_free(&self, side: usize, id: u32) -> bool {
        id != 0 && self.ids.partners[side].get(id) == 0
    }

    /// Pairs two ids if they are free. With two globals go the ones that they are made from.
    fn pair(&mut self, pair: [u32; 2]) {
        let ([source, destination], mut work) = (self.sides, Vec::new());
        let mut next = Some(pair);
        while let Some([a, b]) = next.take().or_else(|| work.pop()) {
            if !self.is_free(0, a) || !self.is_free(1, b) {
                continue;
            }
            *self.ids.partners[0].get_mut(a) = b;
            *self.ids.partners[1].get_mut(b) = a;
            let defs =
                |(a, b)| source.module.def(a).zip(destination.module.def(b)).filter(|&(a, b)| kind(a) == kind(b));
            let Some((a, b)) = defs((a, b)).filter(|&(a, b)| source.is_global(a) && destination.is_global(b)) else {
                continue;
            };
            self.stretches.extend(source.function(a).zip(destination.function(b)).map(<[_; 2]>::from));
            let parts = a.id_args().zip(b.id_args()).filter(|_| a.args().len() == b.args().len());
            let parts = parts.chain([(a.ty(), b.ty())]).filter_map(defs);
            work.extend(parts.filter(|&(a, b)| role(source, a) == role(destination, b)).map(|(a, b)| [a.id(), b.id()]));
        }
    }

    fn free_globals(&self, side: usize) -> Vec<usize> {
        let Side { module, globals, functions, .. } = &self.sides[side];
        let all = globals.clone().chain(functions.iter().map(|function| function.start));
        all.filter(|&index| self.is_free(side, module.inst(index).id())).collect()
    }

    fn pair_by(&mut self, ties: Ties, key: impl Fn(&Side, Inst) -> Option<u64>) {
        let mut keyed = Vec::new();
        for (number, side) in self.sides.iter().enumerate() {
            let free = self.free_globals(number).into_iter().map(|index| side.module.inst(index));
            keyed.extend(free.filter_map(|inst| Some((key(side, inst)?, number, inst.id()))));
        }
        keyed.sort_by_key(|&(key, ..)| key);
        for group in keyed.chunk_by(|a, b| a.0 == b.0) {
            let (ours, theirs) = group.split_at(group.partition_point(|&(_, side, _)| side == 0));
            if group.len() == 2 || ties == Ties::Pair || (ties == Ties::PairIfEven && ours.len() == theirs.len()) {
                ours.iter().zip(theirs).for_each(|(a, b)| self.pair([a.2, b.2]));
            }
        }
    }

    /// Pairs the types and constants that are made the same way from paired ids, such as the
    /// pointers to an edited struct.
    fn pair_by_operands(&mut self) {
        let mut waiting = FxHashMap::default();
        for inst in self.free_globals(0).into_iter().rev().map(|index| self.sides[0].module.inst(index)) {
            if !matches!(inst.op(), Op::Variable | Op::Function) {
                waiting.insert(fingerprint(inst, u64::from), inst.id());
            }
        }
        for inst in self.free_globals(1).into_iter().map(|index| self.sides[1].module.inst(index)) {
            if let Some(id) = waiting.remove(&fingerprint(inst, |id| self.ids.partners[1].get(id).into())) {
                self.pair([id, inst.id()]);
            }
        }
    }

    /// Tokens for a stretch of one side, from what an instruction computes down to what kind it is.
    fn tokens(&self, number: usize, stretch: Range<usize>) -> [Vec<u64>; 4] {
        let side = &self.sides[number];
        let mut levels: [Vec<u64>; 4] = Default::default();
        for inst in insts(side.module, stretch.clone()) {
            let known = |id| self.ids.token(number, id);
            let outline = |id| side.module.def(id).map_or(0, |def| mix(kind(def), side.bare.get(id)));
            let earlier = |id| levels[0].get(side.module.def_index(id)?.checked_sub(stretch.start)?).copied();
            let computed = fingerprint(inst, |id| known(id).or_else(|| earlier(id)).unwrap_or_else(|| outline(id)));
            let own = known(inst.id());
            let tokens = [
                own.unwrap_or(mix(computed, side.attributes.get(inst.id()))),
                own.unwrap_or_else(|| fingerprint(inst, |id| known(id).unwrap_or_else(|| outline(id)))),
                own.unwrap_or(mix(kind(inst), known(inst.ty()).unwrap_or(0))),
                own.unwrap_or(if inst.ty() != 0 && !side.is_global(inst) {
                    hash_of(role(side, inst))
                } else {
                    kind(inst)
                }),
            ];
            levels.iter_mut().zip(tokens).for_each(|(level, token)| level.push(token));
        }
        levels
    }

    fn vote(&mut self, stretches: Range<usize>) {
        let has_free_id = |side: usize, stretch: &Range<usize>| {
            let is_free = |id| self.is_free(side, id);
            let mut insts = insts(self.sides[side].module, stretch.clone());
            insts.any(|inst| is_free(inst.id()) || is_free(inst.ty()) || inst.id_args().any(is_free))
        };
        let mut votes: FxHashMap<[u32; 2], u32> = FxHashMap::default();
        for [left, right] in self.stretches[stretches].iter().filter(|[a, b]| has_free_id(0, a) && has_free_id(1, b)) {
            let mut count = |(i, j): (usize, usize), weight: usize| {
                let pair = [self.sides[0].module.inst(left.start + i), self.sides[1].module.inst(right.start + j)];
                self.count_votes(pair, weight as u32, &mut votes)
            };
            let (ours, theirs) = (self.tokens(0, left.clone()), self.tokens(1, right.clone()));
            let levels: Vec<[Vec<u64>; 2]> = ours.into_iter().zip(theirs).map(Into::into).collect();
            let pairs = align(&levels);
            for &(i, j) in &pairs {
                count((i, j), levels.iter().filter(|[a, b]| a[i] == b[j]).count());
            }
            // What is left over on both sides has moved.
            let [ours, theirs] = &levels[0];
            let left_over = || gaps(&pairs, 0..ours.len(), 0..theirs.len());
            let mut places: FxHashMap<u64, usize> = left_over().flat_map(|gap| gap.0).map(|i| (ours[i], i)).collect();
            for j in left_over().flat_map(|gap| gap.1) {
                places.remove(&theirs[j]).into_iter().for_each(|i| count((i, j), 2));
            }
        }
        let mut votes: Vec<([u32; 2], u32)> = votes.into_iter().collect();
        // Positions break ties, since numbers must not matter.
        let position = |side: usize, id| self.sides[side].module.def_index(id);
        votes.sort_by_cached_key(|&([a, b], count)| (Reverse(count), position(0, a), position(1, b), a, b));
        votes.into_iter().for_each(|(pair, _)| self.pair(pair));
    }

    fn count_votes(&self, [a, b]: [Inst; 2], weight: u32, votes: &mut FxHashMap<[u32; 2], u32>) {
        let operands = (a.op() == b.op()).then(|| a.id_args().zip(b.id_args())).into_iter().flatten();
        let uses = operands.chain([(a.ty(), b.ty())]).map(|pair| (pair, true));
        for ((ours, theirs), is_use) in uses.chain([((a.id(), b.id()), false)]) {
            if !self.is_free(0, ours) || !self.is_free(1, theirs) {
                continue;
            }
            let describe = |side: &Side, id| side.module.def(id).map(|def| (role(side, def), kind(def))).unzip();
            let ((role, kind), other) = (describe(&self.sides[0], ours), describe(&self.sides[1], theirs));
            // Of two definitions that look alike, the one with the same user is the partner.
            let strength = match is_use {
                true if kind == other.1 => 4,
                true => 2,
                false => 3,
            };
            if role == other.0 {
                *votes.entry([ours, theirs]).or_default() += strength * weight;
            }
        }
    }
}
