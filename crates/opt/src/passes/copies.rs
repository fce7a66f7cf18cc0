//! Array copy propagation: a variable that is written once, with a copy of memory that never changes,
//! is read from that memory instead. One that is written once with a constant starts out with it.

use super::retype::{is_derived_pointer, retype_pointers};
use crate::memory::{Space, is_ordinary, space_of, takes_no_pointer, wholly_decorated};
use crate::session::{Flow, Session};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirel_grammar::{Decoration, ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Context, Dominators, Effects, Id, Loc, Operand, Roots};

/// The most parts that are compared to recognize a copy made part by part.
const MOST_PARTS: u32 = 4096;

#[derive(Default)]
struct Usage {
    stores: SmallVec<[Id; 1]>,
    /// The loads, and the pointers derived from the variable.
    readers: Vec<Id>,
    escapes: bool,
}

/// A place in memory: a pointer, and constant indices from there.
#[derive(Clone, PartialEq)]
struct Place {
    pointer: Id,
    path: SmallVec<[u32; 4]>,
    load: Id,
}

/// The place that a value was loaded from, whole or part by part.
fn origin(ctx: &Context, value: Id, budget: &mut u32, depth: u32) -> Option<Place> {
    *budget = budget.checked_sub(1).filter(|_| depth < 32)?;
    match ctx.op(value) {
        Op::Load if is_ordinary(ctx, value) && ctx.arg_count(value) == 1 => {
            let pointer = Some(ctx.arg(value, 0)).filter(|&pointer| ctx.op(ctx.ty(pointer)) == Op::TypePointer)?;
            Some(Place { pointer, path: SmallVec::new(), load: value })
        }
        Op::CopyObject | Op::CopyLogical => origin(ctx, ctx.arg(value, 0), budget, depth + 1),
        Op::CompositeExtract => {
            let mut place = origin(ctx, ctx.arg(value, 0), budget, depth + 1)?;
            place.path.extend_from_slice(&ctx.words(value)[1..]);
            Some(place)
        }
        Op::CompositeConstruct | Op::CompositeInsert if ctx.op(ctx.ty(value)) != Op::TypeVector => {
            let count = ctx.element_count(ctx.ty(value)).filter(|&count| count <= *budget)?;
            let mut whole: Option<Place> = None;
            for (part, index) in parts_of(ctx, value, count)?.into_iter().zip(0..) {
                let mut place = origin(ctx, part, budget, depth + 1)?;
                (place.path.pop()? == index && *whole.get_or_insert_with(|| place.clone()) == place).then_some(())?;
            }
            whole.filter(|whole| ctx.element_count(place_type(ctx, whole)) == Some(count))
        }
        _ => None,
    }
}

fn parts_of(ctx: &Context, mut value: Id, count: u32) -> Option<Vec<Id>> {
    if ctx.op(value) == Op::CompositeConstruct {
        return Some(ctx.args(value).collect());
    }
    let mut parts = vec![Id::NONE; count as usize];
    for _ in 0..count {
        (ctx.op(value) == Op::CompositeInsert && ctx.arg_count(value) == 3).then_some(())?;
        *parts.get_mut(ctx.literal(value, 2) as usize)? = ctx.arg(value, 0);
        value = ctx.arg(value, 1);
    }
    Some(parts)
}

fn place_type(ctx: &Context, place: &Place) -> Id {
    place.path.iter().fold(ctx.pointee(ctx.ty(place.pointer)), |ty, &index| ctx.element_type(ty, index))
}

fn find_usages(ctx: &Context, flow: &Flow, positions: &mut spirel_ir::Table<u32>) -> FxHashMap<Id, Usage> {
    let is_aggregate = |&inst: &Id| {
        ctx.op(inst) == Op::Variable
            && !matches!(ctx.op(ctx.pointee(ctx.ty(inst))), Op::TypeVector | Op::TypeInt | Op::TypeFloat | Op::TypeBool)
    };
    let mut usages: FxHashMap<Id, Usage> =
        ctx.insts(flow.cfg.label(0)).iter().copied().filter(is_aggregate).map(|id| (id, Usage::default())).collect();
    if usages.is_empty() {
        return usages;
    }
    let mut roots = Roots::default();
    let may_use = |&inst: &Id| !takes_no_pointer(ctx.op(inst)) && !ctx.is_debug(inst);
    for (inst, position) in ctx.function_insts(flow.function).filter(may_use).zip(0..) {
        positions.set(inst, position);
        for (index, pointer) in ctx
            .args(inst)
            .enumerate()
            .filter(|&(_, arg)| ctx.op(ctx.ty(arg)) == Op::TypePointer && ctx.op(arg) != Op::ImageTexelPointer)
        {
            let root = roots.of(ctx, pointer);
            let Some(usage) = usages.get_mut(&root) else { continue };
            let interpolates = matches!(ctx.ext_inst(inst), Some((ExtSet::Glsl, number)) if (GlslOp::InterpolateAtCentroid.0..=GlslOp::InterpolateAtOffset.0).contains(&number));
            match ctx.op(inst) {
                Op::Store if index == 0 && pointer == root && is_ordinary(ctx, inst) => usage.stores.push(inst),
                Op::Load if is_ordinary(ctx, inst) => usage.readers.push(inst),
                op if is_derived_pointer(ctx, inst) || interpolates || op == Op::ImageTexelPointer => {
                    usage.readers.push(inst)
                }
                _ => usage.escapes = true,
            }
        }
    }
    usages
}

/// Whether nothing in the module can write to a buffer that is not `Restrict`.
fn buffers_are_unwritten(s: &mut Session) -> bool {
    let writes = |inst: Id| {
        let is_own = s.ctx.op(inst).is_terminator() || s.ctx.op(inst) == Op::FunctionCall;
        let is_restricted = || {
            s.ctx.op(inst) == Op::Store
                && wholly_decorated(s.ctx, s.ctx.near_root(s.ctx.arg(inst, 0)), Decoration::Restrict)
        };
        !is_own
            && s.ctx.effects(inst).has(Effects::WRITES)
            && crate::memory::written_spaces(s.ctx, &s.facts, inst) & Space::Buffer.bits() != 0
            && !is_restricted()
    };
    let is_writer = |&function: &Id| !s.ctx.is_removed(function) && s.ctx.function_insts(function).any(writes);
    // No pass makes a buffer written, so the module is searched again only when its writer is gone.
    if s.facts.buffer_writer.is_none_or(|known| known.is_some() && !is_writer(&known)) {
        s.facts.buffer_writer = Some(s.ctx.functions().into_iter().find(is_writer).unwrap_or_default());
    }
    s.facts.buffer_writer == Some(Id::NONE)
}

/// Returns whether anything changed. The copies that become unused are left for a sweep.
pub(crate) fn propagate_copies(s: &mut Session, flow: &Flow) -> bool {
    let usages = find_usages(s.ctx, flow, &mut s.numbers);
    let mut candidates: Vec<(Id, &Usage)> = usages
        .iter()
        .map(|(&id, usage)| (id, usage))
        .filter(|(_, usage)| !usage.escapes && usage.stores.len() <= 1)
        .collect();
    if candidates.is_empty() {
        return false;
    }
    candidates
        .sort_unstable_by_key(|&(variable, usage)| (usage.stores.first().map(|&store| s.numbers.get(store)), variable));
    let dominators = Dominators::new(&flow.cfg);
    let precedes = |s: &Session, a: Id, b: Id| match [a, b].map(|inst| flow.cfg.block_of(s.ctx, inst).unwrap_or(0)) {
        [home, block] if home == block => s.numbers.get(a) < s.numbers.get(b),
        [home, block] => dominators.dominates(home, block),
    };
    let mut tables: FxHashMap<Id, Id> = FxHashMap::default();
    // The new pointers, each by the store that it goes before.
    let mut addresses: FxHashMap<Id, Id> = FxHashMap::default();
    let (mut changed, mut unwritten) = (false, None);
    for (variable, usage) in candidates {
        let (store, initializer) = (usage.stores.first().copied(), s.ctx.arg(variable, 1).some());
        let Some(value) = store.map(|store| s.ctx.arg(store, 1)).xor(initializer) else { continue };
        if s.ctx.is_constant(value) {
            // Reading before the store gives an undefined value, which may as well be this one.
            let table = *tables.entry(value).or_insert(variable);
            if table != variable {
                s.ctx.replace(variable, table);
            } else if store.is_some() {
                s.ctx.extend_operands(variable, [Operand::Id(value)]);
            }
            store.into_iter().for_each(|store| s.ctx.remove(store));
            changed |= store.is_some() || table != variable;
            continue;
        }
        let (Some(store), Some(place)) = (store, origin(s.ctx, value, &mut { MOST_PARTS }, 0)) else { continue };
        let root = s.ctx.pointer_root(place.pointer);
        let is_fixed = match space_of(s.ctx, &s.facts, place.pointer) {
            Space::ReadOnly => true,
            Space::Buffer => {
                wholly_decorated(s.ctx, root, Decoration::NonWritable)
                    && *unwritten.get_or_insert_with(|| buffers_are_unwritten(s))
            }
            // Another variable of this kind, if it is written once for all.
            _ => usages.get(&root).is_some_and(|source| {
                !source.escapes
                    && source.stores.len() <= 1
                    && source.stores.iter().all(|&first| {
                        s.ctx.is_removed(first)
                            || (precedes(s, first, place.load)
                                && flow
                                    .cfg
                                    .block_of(s.ctx, first)
                                    .is_some_and(|block| s.facts.structured && flow.innermost_loop(block).is_none()))
                    })
            }),
        };
        // Where layouts differ, so do the types of aggregates.
        let same_type = place_type(s.ctx, &place) == s.ctx.pointee(s.ctx.ty(variable));
        let is_physical = s.ctx.storage_class(s.ctx.ty(place.pointer)) == StorageClass::PhysicalStorageBuffer;
        let fits = |&reader: &Id| {
            precedes(s, store, reader)
                && (same_type
                    || s.ctx.op(reader) != Op::Load
                    || is_layout_free(s.ctx, s.ctx.ty(reader))
                    || conversion_cost(s.ctx, s.ctx.ty(reader), 0).is_some())
        };
        if is_fixed && !is_physical && root != variable && !usage.readers.is_empty() && usage.readers.iter().all(fits) {
            let source = address(s.ctx, &place);
            addresses.extend((source != place.pointer).then_some((store, source)));
            usage
                .readers
                .iter()
                .for_each(|&reader| s.ctx.map_args(reader, |_, arg| if arg == variable { source } else { arg }));
            changed = true;
        }
    }
    if !addresses.is_empty() {
        s.ctx.rebuild_function(flow.function, |b, inst| _ = addresses.get(&inst).map(|&pointer| b.place(pointer)));
    }
    if changed {
        s.ctx.drop_removed(flow.function);
        retype_pointers(s.ctx, flow.function);
    }
    changed
}

fn is_layout_free(ctx: &Context, ty: Id) -> bool {
    !matches!(ctx.op(ty), Op::TypeStruct | Op::TypeArray)
}

/// How many parts it takes to copy a value of a type part by part, if that is few.
fn conversion_cost(ctx: &Context, ty: Id, depth: u32) -> Option<u32> {
    if is_layout_free(ctx, ty) {
        return Some(1);
    }
    let count = ctx.element_count(ty).filter(|&count| count <= 64 && depth < 4)?;
    (0..count)
        .map(|index| conversion_cost(ctx, ctx.element_type(ty, index), depth + 1))
        .sum::<Option<u32>>()
        .filter(|&cost| cost <= 64)
}

/// A pointer to a place. If it is new, it is not placed yet.
fn address(ctx: &mut Context, place: &Place) -> Id {
    if place.path.is_empty() {
        return place.pointer;
    }
    let indices: SmallVec<[Id; 4]> = place.path.iter().map(|&index| ctx.constant_u32(index)).collect();
    let aside = ctx.create_block();
    let pointer = ctx.builder(aside, Loc::NONE).access(place.pointer, &indices);
    crate::session::keep_non_uniform(ctx, place.pointer, pointer);
    pointer
}
