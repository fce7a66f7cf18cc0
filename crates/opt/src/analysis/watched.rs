//! The instructions whose exact results a shader watches: those that can reach a test for NaN or
//! infinity, or an invariant output.

use super::facts::Facts;
use super::float::is_special_value_test;
use super::memory::{ALL_SPACES, Space, WRITABLE_SPACES, space_of, written_spaces};
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Effects, Id, Table};

/// Maps each of them to itself in `found`. The function must be all the code that its invocations run.
pub(crate) fn find_watched(ctx: &Context, facts: &Facts, function: Id, found: &mut Table<Id>) {
    let is_invariant = |pointer: Id| {
        let root = ctx.pointer_root(pointer);
        ctx.class_of(pointer) == StorageClass::Output
            && (!ctx.is_variable(root)
                || ctx.has_decoration(root, Decoration::Invariant)
                || ctx.contents(ctx.data_type(root)).may_have(Decoration::Invariant))
    };
    // The local variable that an access is to. Any other write may reach any read of its kind of memory.
    let local = |access: Id| {
        let root = matches!(ctx.op(access), Op::Load | Op::Store).then(|| ctx.pointer_root(ctx.pointer(access)))?;
        (ctx.op(root) == Op::Variable && space_of(ctx, facts, root) == Space::Local).then_some(root)
    };
    let (mut pending, mut branches, mut other_writes, mut stores) =
        (Vec::new(), Vec::new(), <[Vec<Id>; WRITABLE_SPACES]>::default(), FxHashMap::<Id, Vec<Id>>::default());
    let mut has_invariant = false;
    for inst in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
        if matches!(ctx.op(inst), Op::BranchConditional | Op::Switch) {
            branches.push(inst);
        } else if let Some(variable) = local(inst).filter(|_| ctx.op(inst) == Op::Store) {
            stores.entry(variable).or_default().push(inst);
        } else if ctx.effects(inst).has(Effects::WRITES) {
            let spaces = written_spaces(ctx, facts, inst);
            (0..WRITABLE_SPACES)
                .filter(|space| spaces >> space & 1 != 0)
                .for_each(|space| other_writes[space].push(inst));
            if ctx.args(inst).any(|arg| ctx.is_pointer_type(ctx.ty(arg)) && is_invariant(arg)) {
                has_invariant = true;
                pending.push(inst);
            }
        } else if is_special_value_test(ctx, inst) {
            pending.push(inst);
        }
    }
    // Which value an invariant output gets also depends on the branches.
    pending.extend(branches.into_iter().filter(|_| has_invariant));
    found.clear();
    while let Some(inst) = pending.pop() {
        if found.get(inst).is_some() {
            continue;
        }
        found.set(inst, inst);
        pending.extend(ctx.args(inst).filter(|&arg| ctx.ty(arg).is_some() && !ctx.op(arg).is_constant()));
        if ctx.op(inst) == Op::Variable {
            pending.extend(stores.remove(&inst).unwrap_or_default());
        }
        if ctx.parent(inst).is_some() && ctx.effects(inst).has(Effects::READS) {
            let spaces =
                if ctx.op(inst) == Op::Load { space_of(ctx, facts, ctx.pointer(inst)).bits() } else { ALL_SPACES };
            (0..WRITABLE_SPACES)
                .filter(|space| spaces >> space & 1 != 0)
                .for_each(|space| pending.append(&mut other_writes[space]));
            if local(inst).is_none() && spaces & Space::Local.bits() != 0 {
                pending.extend(stores.drain().flat_map(|(_, all)| all));
            }
        }
    }
}
