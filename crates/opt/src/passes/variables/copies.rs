//! Array copy propagation: a variable that is written once, with a copy of memory that never changes,
//! is read from that memory instead. One that is written once with a constant starts out with it.

use super::fixed::Fixed;
use crate::analysis::memory::{holds_descriptors, is_ordinary};
use crate::analysis::parts::constant_path;
use crate::analysis::uniform::{Among, is_uniform, may_load_again};
use crate::editor::Editor;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirel_grammar::{Decoration, ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Chain, Changes, Context, Flow, Id, Operand, Roots, Traits};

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
#[derive(Clone)]
struct Place {
    pointer: Id,
    path: SmallVec<[u32; 4]>,
    /// The loads that read it or its parts. Of those in one block, two stand for all.
    loads: SmallVec<[Id; 2]>,
    /// Whether the copy has an array where the place has a struct, or the reverse.
    is_reshaped: bool,
}

/// The place that a value was loaded from, whole or part by part.
fn origin(ctx: &Context, value: Id, budget: &mut u32, depth: u32) -> Option<Place> {
    *budget = budget.checked_sub(1).filter(|_| depth < 32)?;
    match ctx.op(value) {
        Op::Load if is_ordinary(ctx, value) && ctx.arg_count(value) == 1 => {
            let pointer = Some(ctx.pointer(value)).filter(|&pointer| ctx.pointee_of(pointer) == ctx.ty(value))?;
            // The load of a part shows its place within the whole, unless the pointer to it says more than its base.
            let is_part = |chain: &Chain| depth > 0 && chain.is_plain() && !ctx.is_decorated(pointer);
            match ctx.chain(pointer).filter(is_part).zip(constant_path(ctx, pointer)) {
                Some((chain, path)) => {
                    Some(Place { pointer: chain.base, path, loads: smallvec![value], is_reshaped: false })
                }
                None => Some(Place { pointer, path: SmallVec::new(), loads: smallvec![value], is_reshaped: false }),
            }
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
                (place.path.pop()? == index).then_some(())?;
                let first = whole.get_or_insert_with(|| place.clone());
                ((first.pointer, &first.path) == (place.pointer, &place.path)).then_some(())?;
                for load in place.loads {
                    let is_new = |loads: &[Id]| {
                        loads.len() < 2 || loads.iter().all(|&other| ctx.parent(other) != ctx.parent(load))
                    };
                    if !first.loads.contains(&load) && is_new(&first.loads) {
                        first.loads.push(load);
                    }
                }
                first.is_reshaped |= place.is_reshaped;
            }
            let mut whole = whole.filter(|whole| ctx.element_count(place_type(ctx, whole)) == Some(count))?;
            whole.is_reshaped |= ctx.op(place_type(ctx, &whole)) != ctx.op(ctx.ty(value));
            Some(whole)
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
            && ctx.allows(inst, Changes::SUBSTITUTE)
            && !matches!(ctx.op(ctx.pointee(ctx.ty(inst))), Op::TypeVector | Op::TypeInt | Op::TypeFloat | Op::TypeBool)
    };
    let mut usages: FxHashMap<Id, Usage> =
        ctx.insts(flow.cfg.label(0)).iter().copied().filter(is_aggregate).map(|id| (id, Usage::default())).collect();
    if usages.is_empty() {
        return usages;
    }
    let mut roots = Roots::default();
    let may_use = |&inst: &Id| !ctx.traits(inst).has(Traits::ON_VALUES) && !ctx.is_debug(inst);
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
                op if ctx.chain(inst).is_some_and(Chain::is_step) || interpolates || op == Op::ImageTexelPointer => {
                    usage.readers.push(inst)
                }
                _ => usage.escapes = true,
            }
        }
    }
    usages
}

/// Returns whether anything changed. The copies that become unused are left for a sweep.
pub(crate) fn propagate_copies(e: &mut Editor) -> bool {
    let flow = &*e.flow();
    let usages = find_usages(e.ctx, flow, e.numbers);
    let mut candidates: Vec<(Id, &Usage)> = usages
        .iter()
        .map(|(&id, usage)| (id, usage))
        .filter(|(_, usage)| !usage.escapes && usage.stores.len() <= 1)
        .collect();
    if candidates.is_empty() {
        return false;
    }
    candidates
        .sort_unstable_by_key(|&(variable, usage)| (usage.stores.first().map(|&store| e.numbers.get(store)), variable));
    let dominators = flow.dominators();
    let precedes = |e: &Editor, a: Id, b: Id| match [a, b].map(|inst| flow.cfg.block_of(e.ctx, inst).unwrap_or(0)) {
        [home, block] if home == block => e.numbers.get(a) < e.numbers.get(b),
        [home, block] => dominators.dominates(home, block),
    };
    let mut tables: FxHashMap<Id, Id> = FxHashMap::default();
    // The new pointers, each by the store that it goes before.
    let mut addresses: FxHashMap<Id, Id> = FxHashMap::default();
    let (mut changed, mut fixed) = (false, Fixed::default());
    for (variable, usage) in candidates {
        let (store, initializer) = (usage.stores.first().copied(), e.ctx.initializer(variable));
        let Some(value) = store.map(|store| e.ctx.stored(store)).xor(initializer) else { continue };
        if e.ctx.is_constant(value) {
            // Reading before the store gives an undefined value, which may as well be this one.
            let first = *tables.entry(value).or_insert(variable);
            let table = if e.ctx.same_decorations(first, variable) && e.ctx.ty(first) == e.ctx.ty(variable) {
                first
            } else {
                variable
            };
            if table != variable {
                e.ctx.replace(variable, table);
            } else if store.is_some() {
                e.ctx.extend_operands(variable, [Operand::Id(value)]);
            }
            store.into_iter().for_each(|store| e.ctx.remove(store));
            changed |= store.is_some() || table != variable;
            continue;
        }
        let (Some(store), Some(place)) = (store, origin(e.ctx, value, &mut { MOST_PARTS }, 0)) else { continue };
        let root = e.ctx.pointer_root(place.pointer);
        // Another variable of this kind serves too, if it is written once for all.
        let is_fixed = fixed.holds(e, place.pointer)
            || usages.get(&root).is_some_and(|source| {
                let is_before = |&first: &Id| {
                    let runs_once = || {
                        flow.cfg
                            .block_of(e.ctx, first)
                            .is_some_and(|block| dominators.is_reducible() && flow.loops().running(block).is_none())
                    };
                    e.ctx.is_removed(first)
                        || (matches!(place.loads[..], [load] if precedes(e, first, load)) && runs_once())
                };
                !source.escapes && source.stores.len() <= 1 && source.stores.iter().all(is_before)
            });
        // Where layouts differ, so do the types of aggregates.
        let same_type = place_type(e.ctx, &place) == e.ctx.pointee(e.ctx.ty(variable));
        let is_physical = e.ctx.storage_class(e.ctx.ty(place.pointer)) == StorageClass::PhysicalStorageBuffer;
        let fits = |&reader: &Id| {
            precedes(e, store, reader)
                && place.loads.iter().all(|&load| may_load_again(e.ctx, &e.facts, flow, load, reader))
                && !(e.facts.physical && counts_on_alignment(e.ctx, variable, reader))
                && may_index(e, &place, reader)
                && (same_type
                    || e.ctx.op(reader) != Op::Load
                    || is_layout_free(e.ctx, e.ctx.ty(reader))
                    || conversion_cost(e.ctx, e.ctx.ty(reader), 0).is_some())
        };
        if is_fixed && !is_physical && root != variable && !usage.readers.is_empty() && usage.readers.iter().all(fits) {
            let source = address(e.ctx, &place);
            addresses.extend((source != place.pointer).then_some((store, source)));
            usage
                .readers
                .iter()
                .for_each(|&reader| e.ctx.map_args(reader, |_, arg| if arg == variable { source } else { arg }));
            changed = true;
        }
    }
    if !addresses.is_empty() {
        e.ctx.rebuild_function(flow.function, |b, inst| _ = addresses.get(&inst).map(|&pointer| b.place(pointer)));
    }
    if changed {
        e.retype_pointers();
    }
    changed
}

/// Whether the indices of a pointer into the copy are ones that the place's type and storage class allow.
fn may_index(e: &Editor, place: &Place, reader: Id) -> bool {
    let ctx = &*e.ctx;
    let class = ctx.class_of(place.pointer);
    let are_descriptors = holds_descriptors(ctx, place_type(ctx, place));
    let agree = || ctx.indices(reader).all(|index| is_uniform(ctx, &e.facts, index, Among::All));
    // A variable index among descriptors needs a feature of the device, unless a local array of handles leaves no choice.
    let picks_known_descriptor = || ctx.indices(reader).take(1).all(|index| ctx.is_constant(index));
    let may_pick_descriptor =
        || picks_known_descriptor() || place.loads.len() == 1 || (class == StorageClass::UniformConstant && agree());
    let is_member_index = |index: Id| ctx.op(index) == Op::Constant && ctx.width(ctx.ty(index)) == Some(32);
    let picks_members = || {
        ctx.indices(reader).len() == 0
            || (ctx.indices(reader).all(is_member_index) && constant_path(ctx, reader).is_some())
    };
    let must_agree = class == StorageClass::PushConstant || (are_descriptors && class != StorageClass::UniformConstant);
    (!place.is_reshaped || picks_members()) && (!are_descriptors || may_pick_descriptor()) && (!must_agree || agree())
}

/// Whether a reader of a kernel's variable may rely on an alignment that other memory lacks.
fn counts_on_alignment(ctx: &Context, variable: Id, reader: Id) -> bool {
    ctx.is_decorated(reader)
        || (ctx.op(reader) == Op::Load && ctx.arg_count(reader) > 1)
        || ctx.contents(ctx.pointee_of(variable)).may_have(Decoration::CPacked)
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
    let ty = ctx.type_pointer(ctx.class_of(place.pointer), place_type(ctx, place));
    ctx.create(Op::AccessChain, ty, &[&[place.pointer], &indices[..]].concat(), &[])
}
