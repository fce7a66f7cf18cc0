//! Loads, stores and pointers that change nothing that matters.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::{Place, Spot};
use crate::variant::{Ref, Variant};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Effects, Id, Raw};

/// Whether a store through a pointer at a place changes nothing that matters.
fn is_storable(v: &Variant, pointer: Id, spot: Spot) -> bool {
    (v.has_irrelevant_pointee(pointer) && v.is_in_bounds(pointer)) || (v.is_writable(pointer) && v.is_dead(spot))
}

fn holds_defined_value(v: &Variant, pointer: Id) -> bool {
    (v.has_irrelevant_pointee(pointer) || v.is_read_only(pointer)) && v.is_in_bounds(pointer)
}

record! {
    /// A load whose result nothing needs yet.
    AddLoad { pointer: Ref, before: Place }
}

impl Transform for AddLoad {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, spot) = (p.v, p.spot_often_dead()?);
        let pointer = p.pointer(spot, &|id| v.data_behind(id).is_some() && v.is_readable(id, spot))?;
        Some(AddLoad { pointer: v.name_of(pointer), before: v.name_spot(spot) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let pointer =
            v.pointer(self.pointer, spot).filter(|&id| v.data_behind(id).is_some() && v.is_readable(id, spot))?;
        effect(move |v| {
            let value = v.build(spot, |b| b.load(pointer));
            if v.has_irrelevant_pointee(pointer) && v.is_in_bounds(pointer) {
                v.facts.add_irrelevant(value);
            }
        })
    }
}

record! {
    /// A store in dead code, or to an irrelevant pointee. A value that does not fit is zero.
    AddStore { pointer: Ref, value: Ref, before: Place }
}

impl Transform for AddStore {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, spot) = (p.v, p.spot_often_dead()?);
        let pointer = p.pointer(spot, &|id| v.data_behind(id).is_some() && is_storable(v, id, spot))?;
        let ty = v.data_behind(pointer)?;
        let any = if v.is_dead(spot) { p.value(spot, &|id| v.ty(id) == ty) } else { None };
        let value = any.map_or_else(|| p.filler(spot, ty), |id| v.name_of(id));
        Some(AddStore { pointer: v.name_of(pointer), value, before: v.name_spot(spot) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let pointer = v.pointer(self.pointer, spot).filter(|&id| is_storable(v, id, spot))?;
        let ty = v.data_behind(pointer)?;
        let value = v.value(self.value, spot).filter(|&id| v.ty(id) == ty && (v.is_defined(id) || v.is_dead(spot)));
        effect(move |v| {
            let value = v.or_null(value, ty);
            v.build(spot, |b| b.store(pointer, value));
        })
    }
}

record! {
    /// A pointer to a part of a composite: by `index` kept within bounds, if that fits, or else to `part`.
    AddAccessChain { base: Ref, index: Ref, part: u32, before: Place }
}

fn is_indexable(v: &Variant, base: Id, spot: Spot) -> bool {
    let ty = v.pointee(v.ty(base));
    (v.element_count(ty).is_some() || v.op(ty) == Op::TypeRuntimeArray) && v.is_readable(base, spot)
}

impl Transform for AddAccessChain {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, spot) = (p.v, p.spot_often_dead()?);
        let base = p.pointer(spot, &|id| is_indexable(v, id, spot))?;
        let index = p.value(spot, &|id| v.is_word(v.ty(id)) && v.is_int(v.ty(id)) && v.is_defined(id));
        let part = p.below(v.element_count(v.pointee(v.ty(base))).unwrap_or(4) as usize);
        Some(AddAccessChain {
            base: v.name_of(base),
            index: index.map_or(Ref::NONE, |id| v.name_of(id)),
            part,
            before: v.name_spot(spot),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (spot, part) = (v.spot(self.before)?, self.part);
        let base = v.pointer(self.base, spot).filter(|&id| is_indexable(v, id, spot))?;
        let ty = v.pointee(v.ty(base));
        let count = v.element_count(ty);
        require!(count.is_none_or(|count| part < count));
        let may_vary = v.op(ty) != Op::TypeStruct && v.storage_class(v.ty(base)) != StorageClass::Input;
        let is_index = |&id: &Id| may_vary && v.is_word(v.ty(id)) && v.is_int(v.ty(id)) && v.is_defined(id);
        let (index, is_in_bounds) =
            (v.firm_value(self.index, spot).filter(is_index), count.is_some() && v.is_in_bounds(base));
        effect(move |v| {
            let pointer = v.build(spot, |b| {
                let index = match (index, count) {
                    (Some(index), Some(count)) => b.clamp_index(index, count),
                    _ => index.unwrap_or_else(|| b.constant_u32(part)),
                };
                b.access(base, &[index])
            });
            if is_in_bounds {
                v.facts.add(pointer, Fact::Defined);
            }
        })
    }
}

record! {
    /// Copies memory into a new variable.
    AddCopyMemory { source: Ref, before: Place }
}

impl Transform for AddCopyMemory {
    fn propose(p: &mut Picker) -> Option<Self> {
        AddLoad::propose(p).map(|AddLoad { pointer, before }| AddCopyMemory { source: pointer, before })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let source = v.pointer(self.source, spot).filter(|&id| v.is_readable(id, spot))?;
        let (ty, next) = (v.data_behind(source)?, v.insts(spot.block)[spot.index]);
        effect(move |v| {
            let target = v.add_variable(Some(spot.function), ty);
            v.build_before(next, |b| b.add(Op::CopyMemory, Id::NONE, &[target, source], &[]));
            if holds_defined_value(v, source) {
                v.facts.add(target, Fact::IrrelevantPointee);
            }
        })
    }
}

/// Stores a value, just before `next`, in a new variable.
fn stash(v: &mut Variant, value: Id, next: Id, is_private: bool) -> Id {
    let variable = v.add_variable((!is_private).then(|| v.parent(v.parent(next))), v.ty(value));
    v.build_before(next, |b| b.store(variable, value));
    variable
}

record! {
    /// Stores a value in a new variable, and loads a synonym from it.
    PushThroughVariable { value: Ref, before: Place, private: bool }
}

impl Transform for PushThroughVariable {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (value, before) = p.used_value(&|_| true)?;
        Some(PushThroughVariable { value, before, private: p.below(4) == 0 })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let (value, next) = (v.firm_value(self.value, spot)?, v.insts(spot.block)[spot.index]);
        let is_private = self.private && v.traits.is_shader;
        effect(move |v| {
            let variable = stash(v, value, next, is_private);
            let synonym = v.build_before(next, |b| b.load(variable));
            v.equate(synonym, value);
        })
    }
}

record! {
    /// Overwrites memory, and puts back what it held.
    MutatePointer { pointer: Ref, value: Ref, before: Place }
}

impl Transform for MutatePointer {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, spot) = (p.v, p.spot()?);
        let pointer = p.pointer(spot, &|id| v.data_behind(id).is_some() && v.is_own(id) && v.is_in_bounds(id))?;
        Some(MutatePointer {
            pointer: v.name_of(pointer),
            value: p.filler(spot, v.data_behind(pointer)?),
            before: v.name_spot(spot),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let pointer = v.pointer(self.pointer, spot).filter(|&id| v.is_own(id) && v.is_in_bounds(id))?;
        let ty = v.data_behind(pointer)?;
        let value = v.filler(self.value, ty, spot);
        effect(move |v| {
            let value = v.or_null(value, ty);
            v.build(spot, |b| {
                let saved = b.load(pointer);
                b.store(pointer, value);
                b.store(pointer, saved);
            });
        })
    }
}

record! {
    /// Copies a value by way of a new variable.
    ReplaceCopyWithStoreLoad { copy: Ref }
}

impl Transform for ReplaceCopyWithStoreLoad {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ReplaceCopyWithStoreLoad { copy: p.with_op(&[Op::CopyObject])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (copy, _) = v.code(self.copy)?;
        require!(v.op(copy) == Op::CopyObject && v.is_data(v.ty(copy)) && v.is_unadorned(copy));
        effect(move |v| {
            let variable = stash(v, v.arg(copy, 0), copy, false);
            v.ctx.rewrite(copy, Op::Load, &[variable], &[]);
        })
    }
}

record! {
    /// Copies memory by a load and a store.
    ReplaceCopyMemoryWithLoadStore { copy: Ref }
}

impl Transform for ReplaceCopyMemoryWithLoadStore {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ReplaceCopyMemoryWithLoadStore { copy: p.with_op(&[Op::CopyMemory])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (copy, spot) =
            v.code(self.copy).filter(|&(copy, _)| v.op(copy) == Op::CopyMemory && v.arg_count(copy) == 2)?;
        let (target, source) = (v.arg(copy, 0), v.arg(copy, 1));
        v.data_behind(source)?;
        effect(move |v| {
            let value = v.build(spot, |b| b.load(source));
            v.ctx.rewrite(copy, Op::Store, &[target, value], &[]);
        })
    }
}

record! {
    /// Copies memory instead of storing what was just loaded.
    ReplaceLoadStoreWithCopyMemory { store: Ref }
}

impl Transform for ReplaceLoadStoreWithCopyMemory {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        Some(ReplaceLoadStoreWithCopyMemory {
            store: p.inst(&|id| v.op(id) == Op::Store && v.op(v.arg(id, 1)) == Op::Load)?,
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (store, spot) =
            v.code(self.store).filter(|&(store, _)| v.op(store) == Op::Store && v.arg_count(store) == 2)?;
        let (target, load) = (v.arg(store, 0), v.arg(store, 1));
        require!(v.op(load) == Op::Load && v.arg_count(load) == 1 && v.parent(load) == spot.block);
        let source = v.arg(load, 0);
        require!((v.is_own(source) || v.is_read_only(source)) && v.data_behind(target) == Some(v.ty(load)));
        let mut between = v.insts(spot.block)[..spot.index].iter().rev().take_while(|&&inst| inst != load);
        require!(
            !between.any(|&inst| v.effects(inst).has(Effects::WRITES))
                && v.pointer_root(source) != v.pointer_root(target)
        );
        effect(move |v| v.ctx.rewrite(store, Op::CopyMemory, &[target, source], &[]))
    }
}

record! {
    /// Switches between `OpAccessChain` and `OpInBoundsAccessChain`.
    ToggleInBounds { chain: Ref }
}

impl Transform for ToggleInBounds {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ToggleInBounds { chain: p.with_op(&[Op::AccessChain, Op::InBoundsAccessChain])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (chain, _) = v.code(self.chain)?;
        let op = match v.op(chain) {
            Op::AccessChain if v.is_in_bounds(chain) => Op::InBoundsAccessChain,
            Op::InBoundsAccessChain => Op::AccessChain,
            _ => return None,
        };
        effect(move |v| v.ctx.set_op(chain, op))
    }
}
