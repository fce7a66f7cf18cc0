//! Small rewrites of single instructions that only a flag asks for.

use crate::memory::{is_access_chain, is_ordinary};
use crate::session::{Session, keep_non_uniform, replace_value};
use crate::values::splat_bits;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Builder, Context, Id, Operand, Users};

fn each_inst(s: &mut Session, mut visit: impl FnMut(&mut Builder, Id)) {
    s.each_function(|s, function| s.ctx.rebuild_function(function, &mut visit));
}

/// A product with a power of two becomes a shift.
pub(crate) fn reduce_strength(s: &mut Session) {
    each_inst(s, |b, inst| {
        let power =
            |side: usize| splat_bits(b, b.arg(inst, side)).filter(|&factor| factor > 1 && factor.is_power_of_two());
        if let Some((side, factor)) = (0..2)
            .filter(|_| b.op(inst) == Op::IMul && b.is_plain_type(b.ty(inst)))
            .find_map(|side| Some((side, power(side)?)))
        {
            let (lanes, value, word) = (b.lane_count(b.ty(inst)), b.arg(inst, 1 - side), b.type_int(32, false));
            let ty = b.type_vector(word, lanes);
            let shift = b.constant(ty, factor.ilog2().into());
            b.rewrite(inst, Op::ShiftLeftLogical, &[value, shift], &[]);
            b.retain_decorations(inst, |decorated| decorated.kind != Decoration::NoSignedWrap);
        }
    });
}

/// One chain for a chain on a chain, where no index has to be computed: its opcode and operands.
pub(crate) fn joined_chain(ctx: &Context, outer: Id) -> Option<(Op, SmallVec<[Id; 8]>)> {
    let inner = ctx.arg(outer, 0);
    let steps_aside = |chain: Id| matches!(ctx.op(chain), Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
    let in_bounds = [inner, outer]
        .iter()
        .all(|&chain| matches!(ctx.op(chain), Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain));
    let is_joinable =
        (is_access_chain(ctx.op(inner)) || steps_aside(inner)) && crate::simplify::is_foldable(ctx, inner);
    let stays = !steps_aside(outer) || ctx.int_value(ctx.arg(outer, 1)) == Some(0);
    (is_joinable && stays && ctx.arg_count(inner) + ctx.arg_count(outer) <= 32).then_some(())?;
    let op = [[Op::AccessChain, Op::InBoundsAccessChain], [Op::PtrAccessChain, Op::InBoundsPtrAccessChain]]
        [usize::from(steps_aside(inner))][usize::from(in_bounds)];
    Some((op, ctx.args(inner).chain(ctx.args(outer).skip(1 + usize::from(steps_aside(outer)))).collect()))
}

/// Moves an `OpPtrAccessChain`'s element into the last index of the chain below it, if that picks an
/// array's element or is an element itself.
fn absorb_element(b: &mut Builder, outer: Id) -> Option<()> {
    let (inner, element) = (b.arg(outer, 0), b.arg(outer, 1));
    let first = match b.op(inner) {
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => 2,
        op => is_access_chain(op).then_some(1)?,
    };
    let last = b.arg_count(inner) - 1;
    let base_type = b.ty(b.arg(inner, 0));
    let container = if last < first {
        base_type
    } else {
        b.indexed_type(b.pointee(base_type), b.args(inner).take(last).skip(first))
    };
    let same_stride =
        b.decoration(container, Decoration::ArrayStride) == b.decoration(b.ty(inner), Decoration::ArrayStride);
    let index = (last > 0 && same_stride && b.op(container) != Op::TypeStruct).then(|| b.arg(inner, last))?;
    (b.literal(b.ty(index), 0) == b.literal(b.ty(element), 0)).then_some(())?;
    let ty = b.ty(index);
    let sum = match (b.int_value(index), b.int_value(element)) {
        (Some(index), Some(element)) => b.constant(ty, index.wrapping_add(element)),
        _ => b.add(Op::IAdd, ty, &[index, element], &[]),
    };
    let (moved, zero) = (b.clone_inst(inner), b.constant(ty, 0));
    b.set_arg(moved, last, sum);
    b.set_arg(outer, 0, moved);
    b.set_arg(outer, 1, zero);
    Some(())
}

pub(crate) fn combine_chains(s: &mut Session) {
    each_inst(s, |b, inst| {
        let steps_aside = matches!(b.op(inst), Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        if !steps_aside && !is_access_chain(b.op(inst)) {
            return;
        }
        let inner = b.arg(inst, 0);
        if b.arg_count(inst) == 1 && b.ty(inner) == b.ty(inst) {
            return replace_value(b, inst, inner);
        }
        let original: SmallVec<[Operand; 8]> = b.operands(inst).collect();
        if steps_aside && b.int_value(b.arg(inst, 1)) != Some(0) {
            absorb_element(b, inst);
        }
        let (op, operands) =
            joined_chain(b, inst).map_or((b.op(inst), original), |(op, ids)| (op, Operand::list(&ids, &[]).collect()));
        b.rewrite_mixed(inst, op, operands);
        if b.arg(inst, 0) != inner {
            keep_non_uniform(b, inner, inst);
        }
    });
}

/// The indices of a chain on a variable, if all are constants within bounds.
pub(crate) fn constant_path(ctx: &Context, chain: Id) -> Option<SmallVec<[u32; 4]>> {
    let mut ty = ctx.pointee(ctx.ty(ctx.arg(chain, 0)));
    let step = |index: Id| {
        let index =
            ctx.int_value(index).filter(|&index| ctx.element_count(ty).is_some_and(|count| index < count.into()))?
                as u32;
        ty = ctx.element_type(ty, index);
        Some(index)
    };
    ctx.args(chain).skip(1).map(step).collect()
}

/// Loads and stores parts of Function variables by way of the whole variable.
pub(crate) fn convert_local_chains(s: &mut Session) {
    let (ctx, users) = (&*s.ctx, Users::new(s.ctx));
    let is_access = |user: Id, pointer: Id| {
        ctx.is_debug(user)
            || (matches!(ctx.op(user), Op::Load | Op::Store)
                && ctx.arg(user, 0) == pointer
                && !crate::memory::is_volatile(ctx, user))
    };
    let is_simple_chain = |chain: Id| {
        is_access_chain(ctx.op(chain))
            && constant_path(ctx, chain).is_some()
            && users.of(chain).iter().all(|&user| is_access(user, chain))
    };
    let locals = s
        .definitions()
        .into_iter()
        .flat_map(|function| ctx.insts(ctx.blocks(function)[0]))
        .filter(|&&inst| ctx.op(inst) == Op::Variable);
    let convertible = locals
        .filter(|&&variable| users.of(variable).iter().all(|&user| is_access(user, variable) || is_simple_chain(user)));
    let chains: FxHashSet<Id> = convertible
        .flat_map(|&variable| users.of(variable))
        .copied()
        .filter(|&user| is_access_chain(ctx.op(user)))
        .collect();
    each_inst(s, |b, inst| {
        if !matches!(b.op(inst), Op::Load | Op::Store) || !chains.contains(&b.arg(inst, 0)) {
            return;
        }
        let (variable, path) = (b.arg(b.arg(inst, 0), 0), constant_path(b, b.arg(inst, 0)).unwrap_or_default());
        if path.is_empty() {
            return b.set_arg(inst, 0, variable);
        }
        let whole = b.load(variable);
        if b.op(inst) == Op::Load {
            b.rewrite(inst, Op::CompositeExtract, &[whole], &path);
        } else {
            let updated = b.add(Op::CompositeInsert, b.ty(whole), &[b.arg(inst, 1), whole], &path);
            b.copy_decorations(variable, updated, |decorated| decorated.kind == Decoration::RelaxedPrecision);
            b.rewrite(inst, Op::Store, &[variable, updated], &[]);
        }
        b.copy_decorations(variable, whole, |decorated| decorated.kind == Decoration::RelaxedPrecision);
    });
    chains.into_iter().for_each(|chain| s.ctx.remove(chain));
}

/// Loads only the used parts of a struct or array that is not local, if they are under `threshold` of all.
/// Returns whether it did, in which case the parts may have parts to leave out.
pub(crate) fn reduce_load_size(s: &mut Session, threshold: f64) -> bool {
    let (users, mut changed) = (Users::new(s.ctx), false);
    each_inst(s, |b, load| {
        let is_aggregate = b.op(load) == Op::Load
            && matches!(b.op(b.ty(load)), Op::TypeStruct | Op::TypeArray)
            && b.arg_count(load) == 1;
        let pointer = if is_aggregate && is_ordinary(b, load) { b.arg(load, 0) } else { return };
        let is_shared = !matches!(b.storage_class(b.ty(pointer)), StorageClass::Function | StorageClass::Private)
            && b.pointee(b.ty(pointer)).is_some();
        let extracts: Vec<Id> = users.of(load).iter().copied().filter(|&user| !b.is_debug(user)).collect();
        if !is_shared || extracts.is_empty() || extracts.iter().any(|&user| b.op(user) != Op::CompositeExtract) {
            return;
        }
        let used = extracts.iter().map(|&extract| b.literal(extract, 1)).collect::<FxHashSet<u32>>().len();
        if used as f64 >= threshold * b.element_count(b.ty(load)).map_or(f64::INFINITY, f64::from) {
            return;
        }
        let mut parts: FxHashMap<Vec<u32>, Id> = FxHashMap::default();
        for extract in extracts {
            let part = *parts.entry(b.words(extract)[1..].to_vec()).or_insert_with_key(|path| {
                let indices: SmallVec<[Id; 4]> = path.iter().map(|&index| b.constant_u32(index)).collect();
                let chain = b.access(pointer, &indices);
                keep_non_uniform(b, pointer, chain);
                b.load(chain)
            });
            replace_value(b, extract, part);
        }
        if users.of(load).iter().all(|&user| b.is_removed(user)) {
            b.remove(load);
        }
        changed = true;
    });
    changed
}
