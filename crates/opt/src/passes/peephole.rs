//! Small rewrites of single instructions that only a flag asks for.

use crate::analysis::memory::is_volatile;
use crate::analysis::parts::constant_path;
use crate::analysis::values::splat_bits;
use crate::editor::Session;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Builder, Chain, Changes, Context, Derivation, Id, Operand, Users};

/// A product with a power of two becomes a shift.
pub(crate) fn reduce_strength(s: &mut Session) {
    s.rebuild(|b, inst| {
        let power =
            |side: usize| splat_bits(b, b.arg(inst, side)).filter(|&factor| factor > 1 && factor.is_power_of_two());
        if let Some((side, factor)) = (0..2)
            .filter(|_| b.op(inst) == Op::IMul && b.allows(inst, Changes::FOLD))
            .find_map(|side| Some((side, power(side)?)))
            && let Some(lanes) = b.lane_count(b.ty(inst))
        {
            let (value, word) = (b.arg(inst, 1 - side), b.type_int(32, false));
            let ty = b.type_vector(word, lanes);
            let shift = b.constant(ty, factor.ilog2().into());
            b.rewrite(inst, Op::ShiftLeftLogical, &[value, shift], &[]);
            b.retain_decorations(inst, |decorated| decorated.kind != Decoration::NoSignedWrap);
        }
    });
}

/// A typed access chain that may be written in another way.
fn typed_chain(ctx: &Context, inst: Id) -> Option<Chain> {
    let is_typed = |chain: &Chain| chain.derivation == Derivation::Indexing && chain.base_type.is_none();
    ctx.chain(inst).filter(is_typed).filter(|_| ctx.allows(inst, Changes::FOLD))
}

/// One chain for a chain on a chain, where no index has to be computed: its opcode and operands.
pub(crate) fn joined_chain(ctx: &Context, inst: Id) -> Option<(Op, SmallVec<[Id; 8]>)> {
    let outer = typed_chain(ctx, inst)?;
    let inner = typed_chain(ctx, outer.base)?;
    let stays = outer.element.is_none_or(|element| ctx.int_value(element) == Some(0));
    (stays && ctx.arg_count(outer.base) + ctx.arg_count(inst) <= 32).then_some(())?;
    let op = match (inner.element.is_some(), inner.in_bounds && outer.in_bounds) {
        (false, false) => Op::AccessChain,
        (false, true) => Op::InBoundsAccessChain,
        (true, false) => Op::PtrAccessChain,
        (true, true) => Op::InBoundsPtrAccessChain,
    };
    Some((op, ctx.args(outer.base).chain(ctx.indices(inst)).collect()))
}

/// Moves an `OpPtrAccessChain`'s element into the last index of the chain below it, if that picks an
/// array's element or is an element itself.
fn absorb_element(b: &mut Builder, outer: Id, inner: Id, element: Id) -> Option<()> {
    let first = typed_chain(b, inner)?.first_index;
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
    (b.width(b.ty(index)) == b.width(b.ty(element))).then_some(())?;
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
    s.rebuild(|b, inst| {
        let Some(Chain { base: inner, element, .. }) = typed_chain(b, inst) else { return };
        if b.arg_count(inst) == 1 && b.ty(inner) == b.ty(inst) {
            return b.replace(inst, inner);
        }
        let original: SmallVec<[Operand; 8]> = b.operands(inst).collect();
        if let Some(element) = element.filter(|&element| b.int_value(element) != Some(0)) {
            absorb_element(b, inst, inner, element);
        }
        let (op, operands) =
            joined_chain(b, inst).map_or((b.op(inst), original), |(op, ids)| (op, Operand::list(&ids, &[]).collect()));
        b.rewrite_mixed(inst, op, operands);
        if b.arg(inst, 0) != inner {
            b.pass_on_warnings(inner, inst);
        }
    });
}

/// Loads and stores parts of Function variables by way of the whole variable.
pub(crate) fn convert_local_chains(s: &mut Session) {
    let (ctx, users) = (&*s.ctx, Users::new(s.ctx));
    let is_access = |user: Id, pointer: Id| {
        ctx.is_debug(user)
            || (matches!(ctx.op(user), Op::Load | Op::Store) && ctx.arg(user, 0) == pointer && !is_volatile(ctx, user))
    };
    let is_simple_chain = |chain: Id| {
        ctx.chain(chain).is_some_and(Chain::is_plain)
            && constant_path(ctx, chain).is_some()
            && users.of(chain).iter().all(|&user| is_access(user, chain))
    };
    let can_be_value = |ty: Id| {
        !ctx.type_contains(ty, |part| ctx.op(part) == Op::TypeRuntimeArray)
            && !ctx.contents(ty).other
            && s.facts.may_take_apart(ctx, ty)
    };
    let locals = s
        .definitions()
        .into_iter()
        .flat_map(|function| ctx.insts(ctx.blocks(function)[0]))
        .filter(|&&inst| ctx.op(inst) == Op::Variable && can_be_value(ctx.pointee_of(inst)));
    let convertible = locals
        .filter(|&&variable| users.of(variable).iter().all(|&user| is_access(user, variable) || is_simple_chain(user)));
    let chains: FxHashSet<Id> = convertible
        .flat_map(|&variable| users.of(variable))
        .copied()
        .filter(|&user| ctx.chain(user).is_some_and(Chain::is_plain))
        .collect();
    s.rebuild(|b, inst| {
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
