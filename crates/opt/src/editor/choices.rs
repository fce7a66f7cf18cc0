//! Takes handles and logical pointers out of phis and selects.
//!
//! Phis and selects that feed each other form a web. Where all values that enter a web are made alike,
//! such as by indexing one array, their operands meet instead and the value is made again afterwards.
//! Otherwise a number says which was meant, and each use is written out for each of them.
//!
//! New instructions, apart from phis, go into a loose block, and are copied from there to each use.

use super::arms::Agreed;
use super::descriptors::{mark_non_uniform, within_bounds};
use super::dominance::demote_phi;
use super::handles::Remaker;
use super::join::{new_phi, set_incoming};
use super::{Editor, select};
use crate::analysis::facts::Facts;
use crate::analysis::memory::{Space, descriptor_indices, freely_loaded, holds_descriptors, space_of};
use crate::analysis::parts::known_part;
use crate::analysis::passage::{Passage, is_remade};
use crate::analysis::safety::is_safe;
use crate::analysis::uniform::{all_agree, deciders};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Choice, Context, Flow, Id, Loc, Loop, Operand, Raw, RawFlow};

/// How often the operands of a web may turn out to need a web of their own.
const MOST_LEVELS: usize = 16;
/// About what a phi or a select takes for each entry, in words.
const ENTRY_WORDS: usize = 6;

struct Resolver<'r, 'e> {
    e: &'r mut Editor<'e>,
    loose: Id,
    /// The phis and selects of opaque types that the level at hand has made.
    next_level: Vec<Id>,
    /// The phis that are still to be placed, by block.
    new_phis: FxHashMap<Id, Vec<Id>>,
    /// The phis that nothing but a variable can stand for.
    demoted: Vec<Id>,
    agreed: Agreed,
    /// The phis and selects whose undefined entries only stand for other choices, and so are never used.
    padded: FxHashSet<Id>,
}

/// The values that a phi or a select chooses among.
fn alternatives(ctx: &Context, member: Id) -> Vec<Id> {
    match ctx.choice(member) {
        Some(Choice { yes, no, .. }) => vec![yes, no],
        None => ctx.incoming(member).map(|(value, _)| value).collect(),
    }
}

/// Sorts phis and selects into the sets that feed each other.
fn webs(ctx: &Context, members: &[Id]) -> Vec<Vec<Id>> {
    let mut neighbours: FxHashMap<Id, Vec<Id>> = members.iter().map(|&member| (member, Vec::new())).collect();
    for &member in members {
        for other in alternatives(ctx, member) {
            if let Some(list) = neighbours.get_mut(&other) {
                list.push(member);
                neighbours.entry(member).or_default().push(other);
            }
        }
    }
    let web_of = |&start: &Id| {
        let (mut web, mut pending) = (Vec::new(), vec![start]);
        while let Some(member) = pending.pop() {
            if let Some(next) = neighbours.remove(&member) {
                web.push(member);
                pending.extend(next);
            }
        }
        (!web.is_empty()).then_some(web)
    };
    members.iter().filter_map(web_of).collect()
}

/// What two values must share for one instruction to make either, given the right operands. Unless
/// all invocations make the same choice, that includes the descriptor.
fn recipe(ctx: &Context, value: Id, is_uniform_choice: bool) -> Vec<Operand> {
    if !is_remade(ctx, value) {
        return vec![Operand::Id(value)];
    }
    let (chain, mut indexed) = (ctx.chain(value), Id::NONE);
    let describe = |(position, operand): (usize, Operand)| {
        let Operand::Id(arg) = operand else { return operand };
        let outer = chain.map_or(Id::NONE, |chain| {
            let outer = if position == chain.first_index {
                chain.base_type.unwrap_or(ctx.pointee_of(chain.base))
            } else {
                indexed
            };
            indexed = if position >= chain.first_index { ctx.indexed_type(outer, [arg]) } else { Id::NONE };
            outer
        });
        match (ctx.int_value(arg), ctx.width(ctx.ty(arg))) {
            (Some(member), _) if ctx.op(outer) == Op::TypeStruct => Operand::Literal(member as u32),
            _ if !is_uniform_choice
                && holds_descriptors(ctx, outer)
                && !ctx.has_decoration(value, Decoration::NonUniform) =>
            {
                operand
            }
            (_, Some(width)) if ctx.op(ctx.ty(arg)) == Op::TypeInt => Operand::Literal(width),
            _ => Operand::Id(ctx.ty(arg).some().unwrap_or(arg)),
        }
    };
    [Operand::Literal(ctx.op(value).0.into())]
        .into_iter()
        .chain(ctx.operands(value).enumerate().map(describe))
        .collect()
}

/// Whether a handle is read out of a composite that stays in local memory. A web of those composites would only
/// split into the same handles again.
fn is_part_of_local(ctx: &Context, value: Id) -> bool {
    let is_local_load = |whole: Id| ctx.op(whole) == Op::Load && !is_remade(ctx, whole);
    ctx.op(value) == Op::CompositeExtract && is_local_load(ctx.arg(value, 0))
}

/// The instructions that compute a value from those at hand, if they are few and give the same anywhere.
fn steps_to_compute(ctx: &Context, facts: &Facts, value: Id, is_at_hand: &dyn Fn(Id) -> bool) -> Option<Vec<Id>> {
    const MOST_STEPS: usize = 16;
    let (mut pending, mut steps) = (vec![value], Vec::new());
    while let Some(next) = pending.pop() {
        if is_at_hand(next) || steps.contains(&next) {
            continue;
        }
        let reads_fixed = || {
            freely_loaded(ctx, next).is_some_and(|root| {
                space_of(ctx, facts, root) == Space::ReadOnly && !holds_descriptors(ctx, ctx.pointee_of(root))
            })
        };
        (steps.len() < MOST_STEPS && (is_safe(ctx, next) || reads_fixed())).then_some(())?;
        steps.push(next);
        pending.extend(ctx.args(next));
    }
    Some(steps)
}

impl Resolver<'_, '_> {
    /// Whether all invocations are known to take the same way through a web.
    fn is_uniform_choice(&mut self, web: &[Id]) -> bool {
        let (flow, ctx) = (self.e.current_flow(), &*self.e.ctx);
        web.iter().all(|&member| {
            let conditions = match ctx.choice(member) {
                Some(choice) => Some(vec![choice.condition]),
                None => deciders(ctx, &flow, flow.cfg.number(ctx, ctx.parent(member))),
            };
            conditions.is_some_and(|conditions| all_agree(ctx, &self.e.facts, &flow, conditions, &self.agreed))
        })
    }

    fn add(&mut self, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        self.e.ctx.builder(self.loose, Loc::NONE).add(op, ty, ids, literals)
    }

    fn passage(&self, ty: Id) -> Passage {
        Passage::of(self.e.ctx, &self.e.facts, ty)
    }

    /// Builds a web of the same shape for values of `ty`, where `entering` says what stands for each
    /// value that enters. Returns the twin of each member.
    fn twin(&mut self, web: &[Id], ty: Id, mut entering: impl FnMut(&mut Self, Id) -> Id) -> Vec<Id> {
        let make = |&member: &Id| match self.e.ctx.op(member) {
            Op::Phi => {
                let (block, phi) = (self.e.ctx.parent(member), new_phi(self.e.ctx, ty));
                self.e.ctx.set_parent(phi, block);
                self.new_phis.entry(block).or_default().push(phi);
                phi
            }
            _ => self.add(Op::Select, ty, &[], &[]),
        };
        let twins: Vec<Id> = web.iter().map(make).collect();
        let mut known: FxHashMap<Id, Id> = web.iter().copied().zip(twins.iter().copied()).collect();
        for (&member, &twin) in web.iter().zip(&twins) {
            let values = alternatives(self.e.ctx, member).into_iter();
            let values: Vec<Id> =
                values.map(|value| *known.entry(value).or_insert_with(|| entering(self, value))).collect();
            if let Some(Choice { condition, .. }) = self.e.ctx.choice(member) {
                let selected = match self.e.ctx.op(ty) {
                    Op::TypeVector => {
                        select(&mut self.e.ctx.builder(self.loose, Loc::NONE), condition, values[0], values[1])
                    }
                    _ => self.add(Op::Select, ty, &[condition, values[0], values[1]], &[]),
                };
                let operands: Vec<Operand> = self.e.ctx.operands(selected).collect();
                self.e.ctx.rewrite_mixed(twin, Op::Select, operands);
            } else {
                let incoming: Vec<(Id, Id)> =
                    values.into_iter().zip(self.e.ctx.incoming(member).map(|entry| entry.1)).collect();
                set_incoming(self.e.ctx, twin, &incoming);
            }
        }
        if self.passage(ty).is_opaque() {
            self.next_level.extend(&twins);
        }
        twins
    }

    fn part_of(&mut self, whole: Id, index: u32) -> Id {
        let ty = self.e.ctx.element_type(self.e.ctx.ty(whole), index);
        match known_part(self.e.ctx, whole, &[index]) {
            Some(part) => part,
            None if self.e.ctx.op(whole) == Op::Undef => self.e.ctx.undef(ty),
            None => self.add(Op::CompositeExtract, ty, &[whole], &[index]),
        }
    }

    /// A web of composites becomes a web for each part.
    fn split(&mut self, web: &[Id], entries: usize) -> Option<Vec<Id>> {
        let ty = self.e.ctx.ty(web[0]);
        let count = self.e.ctx.element_count(ty)?;
        self.e.budget.spend(entries.saturating_mul(count as usize * ENTRY_WORDS)).then_some(())?;
        let twin_of_part =
            |index| self.twin(web, self.e.ctx.element_type(ty, index), |r, whole| r.part_of(whole, index));
        let parts: Vec<Vec<Id>> = (0..count).map(twin_of_part).collect();
        let whole = |at: usize| {
            self.add(Op::CompositeConstruct, ty, &parts.iter().map(|part| part[at]).collect::<Vec<_>>(), &[])
        };
        Some((0..web.len()).map(whole).collect())
    }

    /// Whether a web carries a chain beyond the trip of a loop that computed its descriptor. Invocations that
    /// agreed within each trip may then have it from different ones.
    fn spans_trips(&mut self, web: &[Id], chain: Id) -> bool {
        let (flow, ctx) = (self.e.current_flow(), &*self.e.ctx);
        let is_carried_from = |of: Loop| {
            let mut joins = web.iter().filter_map(|&member| self.block_of(&flow, member));
            joins.any(|join| join == of.header || !flow.loops().contains(of, join))
        };
        let indices = descriptor_indices(ctx, chain).into_iter().map(|(position, _)| ctx.arg(chain, position));
        indices.filter_map(|index| flow.loops().running(self.block_of(&flow, index)?)).any(is_carried_from)
    }

    fn block_of(&self, flow: &Flow, value: Id) -> Option<usize> {
        (self.e.ctx.parent(value) != self.loose).then(|| flow.cfg.block_of(self.e.ctx, value))?
    }

    /// For each member, the value that it has if that is one of `alike`, which share a recipe.
    fn remake(&mut self, web: &[Id], alike: &[Id], is_uniform_choice: bool) -> Vec<Id> {
        let model = alike[0];
        if !is_remade(self.e.ctx, model) {
            return vec![model; web.len()];
        }
        let has_gap = |&member: &Id| {
            !self.padded.contains(&member)
                && alternatives(self.e.ctx, member).into_iter().any(|value| self.e.ctx.op(value) == Op::Undef)
        };
        let is_sometimes_unset = web.iter().any(has_gap);
        let copies: Vec<Id> = web.iter().map(|_| self.e.ctx.clone_inst(model)).collect();
        let (is_alike, flow): (FxHashSet<Id>, _) = (alike.iter().copied().collect(), self.e.current_flow());
        for (position, operand) in self.e.ctx.operands(model).enumerate().collect::<Vec<_>>() {
            let Operand::Id(first) = operand else { continue };
            let ctx = &*self.e.ctx;
            let is_same =
                |other: Id| other == first || ctx.int_value(first).is_some_and(|n| ctx.int_value(other) == Some(n));
            let comes_first = |home: usize| {
                let is_after = |join: usize| join != home && flow.dominators().dominates(home, join);
                web.iter()
                    .all(|&member| ctx.op(member) == Op::Phi && flow.cfg.block_of(ctx, member).is_some_and(is_after))
            };
            let is_at_hand =
                |value: Id| ctx.parent(value).is_none() || self.block_of(&flow, value).is_some_and(comes_first);
            let is_index = ctx.op(ctx.ty(first)) == Op::TypeInt;
            if (is_index || ctx.parent(first).is_none())
                && alike.iter().all(|&value| is_same(ctx.arg(value, position)))
                && let Some(steps) = steps_to_compute(ctx, &self.e.facts, first, &is_at_hand)
            {
                let is_step = |_: &Context, value: Id| steps.contains(&value);
                let b = &mut self.e.ctx.builder(self.loose, Loc::NONE);
                let index = if steps.is_empty() {
                    first
                } else {
                    Remaker::default().remake(b, first, &is_step, &mut |_, _| None)
                };
                // It comes to be used on paths where the shader may have known it to be out of bounds.
                let array = descriptor_indices(b, model).into_iter().find(|found| found.0 == position);
                let array = array.filter(|_| is_sometimes_unset && !b.is_constant(index));
                let index = array.and_then(|(_, array)| within_bounds(b, index, array)).unwrap_or(index);
                copies.iter().for_each(|&copy| self.e.ctx.set_arg(copy, position, index));
                continue;
            }
            let ty = ctx.ty(first);
            let twins =
                self.twin(web, ty, |r, value| match is_alike.contains(&value).then(|| r.e.ctx.arg(value, position)) {
                    Some(own) if r.e.ctx.ty(own) == ty => own,
                    Some(own) => r.add(Op::Bitcast, ty, &[own], &[]),
                    // An index must be in bounds even where its result goes unused.
                    None if r.e.ctx.is_plain_type(ty) => r.e.ctx.constant(ty, 0),
                    None => r.e.ctx.undef(ty),
                });
            self.padded.extend(twins.iter().filter(|_| !is_sometimes_unset));
            copies.iter().zip(twins).for_each(|(&copy, twin)| self.e.ctx.set_arg(copy, position, twin));
        }
        let warned = alike.iter().copied().filter(|&value| self.e.ctx.is_decorated(value)).collect::<Vec<Id>>();
        warned.into_iter().for_each(|value| self.e.ctx.pass_on_warnings(value, copies[0]));
        if !is_uniform_choice && self.spans_trips(web, model) {
            mark_non_uniform(self.e.ctx, copies[0]);
        }
        for &copy in &copies {
            self.e.ctx.share_decorations(copies[0], copy);
            self.e.ctx.append(self.loose, copy);
        }
        copies
    }

    /// The one of `values` that `number` names, which count from `first`.
    fn pick(&mut self, number: Id, first: usize, values: &[Id]) -> Id {
        let (low, high) = match values {
            [only] => return *only,
            _ => values.split_at(values.len() / 2),
        };
        let (bool_type, middle) = (self.e.ctx.type_bool(), self.e.ctx.constant_u32((first + low.len()) as u32));
        let is_low = self.add(Op::ULessThan, bool_type, &[number, middle], &[]);
        if self.agreed.contains(&number) {
            self.agreed.insert(is_low);
        }
        let (low, high) = (self.pick(number, first, low), self.pick(number, first + low.len(), high));
        self.add(Op::Select, self.e.ctx.ty(low), &[is_low, low, high], &[])
    }

    /// What stands for each member of a web of handles or pointers.
    fn merge(&mut self, web: &[Id], entries: usize) -> Option<Vec<Id>> {
        let (is_uniform_choice, ctx) = (self.is_uniform_choice(web), &*self.e.ctx);
        let mut seen: FxHashSet<Id> = web.iter().copied().collect();
        let (mut kinds, mut numbers, mut number_of): (Vec<Vec<Id>>, FxHashMap<_, _>, FxHashMap<_, _>) =
            Default::default();
        for value in web.iter().flat_map(|&member| alternatives(ctx, member)) {
            if ctx.op(value) != Op::Undef && seen.insert(value) {
                let number = *numbers.entry(recipe(ctx, value, is_uniform_choice)).or_insert(kinds.len());
                kinds.resize(kinds.len().max(number + 1), Vec::new());
                kinds[number].push(value);
                number_of.insert(value, number);
            }
        }
        let has_phi = web.iter().any(|&member| ctx.op(member) == Op::Phi);
        let is_at_hand =
            |value: Id| ctx.op(ctx.parent(value)) != Op::Label || ctx.is_variable(value) || is_remade(ctx, value);
        let is_possible = kinds.iter().all(|alike| is_at_hand(alike[0]) && !is_part_of_local(ctx, alike[0]))
            && (has_phi || kinds.len() == 1);
        (is_possible && self.e.budget.spend(entries.saturating_mul(kinds.len() * ENTRY_WORDS))).then_some(())?;
        let remade: Vec<Vec<Id>> = kinds.iter().map(|alike| self.remake(web, alike, is_uniform_choice)).collect();
        if remade.len() <= 1 {
            return Some(remade.into_iter().next().unwrap_or_else(|| vec![self.e.ctx.undef_like(web[0]); web.len()]));
        }
        let uint = self.e.ctx.type_int(32, false);
        let numbers =
            self.twin(web, uint, |r, value| r.e.ctx.constant_u32(number_of.get(&value).map_or(0, |&n| n as u32)));
        self.agreed.extend(numbers.iter().filter(|_| is_uniform_choice));
        let choose = |(at, number)| self.pick(number, 0, &remade.iter().map(|kind| kind[at]).collect::<Vec<Id>>());
        Some(numbers.into_iter().enumerate().map(choose).collect())
    }

    fn resolve(&mut self, web: &[Id], level: usize) {
        let entries = web.iter().map(|&member| self.e.ctx.arg_count(member) / 2 + 1).sum();
        let stand_ins = match self.passage(self.e.ctx.ty(web[0])) {
            _ if level == MOST_LEVELS => None,
            Passage::Split => self.split(web, entries),
            _ => self.merge(web, entries),
        };
        match stand_ins {
            Some(stand_ins) => web.iter().zip(stand_ins).for_each(|(&member, value)| self.e.ctx.replace(member, value)),
            // No variable may hold one, but a phi may.
            None if self.e.ctx.op(self.e.ctx.ty(web[0])) == Op::TypeAccelerationStructureKHR => {}
            None => self.demoted.extend(web.iter().filter(|&&member| self.e.ctx.op(member) == Op::Phi)),
        }
    }

    /// Takes what is read out of a composite of handles straight from where it was put in.
    fn skip_composites(&mut self) {
        let ctx = &*self.e.ctx;
        let insts = ctx.function_insts(self.e.function).chain(ctx.insts(self.loose).iter().copied());
        for extract in insts.filter(|&inst| ctx.op(inst) == Op::CompositeExtract).collect::<Vec<_>>() {
            let (ctx, whole) = (&*self.e.ctx, self.e.ctx.arg(extract, 0));
            if !ctx.is_removed(extract)
                && self.passage(ctx.ty(whole)) == Passage::Split
                && let Some(part) = known_part(ctx, whole, &ctx.words(extract)[1..])
            {
                self.e.ctx.replace(extract, part);
            }
        }
    }

    fn place_phis(&mut self) {
        let ctx = &mut *self.e.ctx;
        for &block in ctx.blocks(self.e.function).to_vec().iter() {
            self.new_phis.remove(&block).into_iter().for_each(|phis| ctx.insert(block, 0, &phis));
        }
        let variables: Vec<Id> = self.demoted.iter().map(|&phi| demote_phi(ctx, phi)).collect();
        for block in self.demoted.iter().map(|&load| ctx.parent(load)).collect::<FxHashSet<Id>>() {
            let mut insts = ctx.take_insts(block);
            insts.sort_by_key(|&inst| ctx.op(inst) != Op::Phi);
            ctx.restore_insts(block, insts);
        }
        ctx.add_locals(self.e.function, &variables);
    }
}

impl Editor<'_> {
    /// Returns the loose block.
    pub(super) fn resolve_choices(&mut self, mut members: Vec<Id>) -> Id {
        let loose = self.ctx.create_block();
        let mut resolver = Resolver {
            e: self,
            loose,
            next_level: Vec::new(),
            new_phis: FxHashMap::default(),
            demoted: Vec::new(),
            agreed: Agreed::default(),
            padded: FxHashSet::default(),
        };
        for level in 0..=MOST_LEVELS {
            // What is read out of a composite may feed the other webs, so those wait for it.
            let is_composite = |&member: &Id| resolver.passage(resolver.e.ctx.ty(member)) == Passage::Split;
            let (composites, others): (Vec<Id>, Vec<Id>) = members.into_iter().partition(is_composite);
            let has_composites = !composites.is_empty() && level < MOST_LEVELS;
            let (now, later) =
                if has_composites { (composites, others) } else { ([composites, others].concat(), Vec::new()) };
            resolver.next_level = later;
            webs(resolver.e.ctx, &now).iter().for_each(|web| resolver.resolve(web, level));
            if has_composites {
                resolver.skip_composites();
            }
            members = std::mem::take(&mut resolver.next_level);
        }
        resolver.place_phis();
        let agreed = resolver.agreed;
        self.tidy();
        self.write_out_uses(&agreed);
        loose
    }
}
