//! Loads only the parts of a struct or array that are used.

use super::fixed::Fixed;
use crate::analysis::memory::is_ordinary;
use crate::analysis::users::LocalUsers;
use crate::editor::Editor;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Builder, Context, Id};
use std::collections::BTreeMap;

/// Which loads to narrow. Those of handles always are, since no driver takes a composite of them.
#[derive(Clone, Copy)]
pub(crate) struct Narrowing {
    /// Less than this share of the parts must be used.
    pub threshold: f64,
    /// Whether a part of memory that never changes is loaded where it is used.
    pub sinks: bool,
}

impl Narrowing {
    pub const HANDLES: Narrowing = Narrowing { threshold: 0.0, sinks: true };
    pub const PIPELINE: Narrowing = Narrowing { threshold: 0.9, sinks: true };
}

/// Whether a load is of a struct or an array that is not the invocation's own.
#[inline]
pub(crate) fn loads_aggregate(ctx: &Context, inst: Id) -> bool {
    ctx.op(inst) == Op::Load
        && matches!(ctx.op(ctx.ty(inst)), Op::TypeStruct | Op::TypeArray)
        && !matches!(ctx.class_of(ctx.pointer(inst)), StorageClass::Function | StorageClass::Private)
}

/// Returns whether it narrowed any, in which case the parts may have parts to leave out.
pub(crate) fn narrow_loads(e: &mut Editor, narrowing: Narrowing) -> bool {
    let (flow, ctx) = (e.flow(), &*e.ctx);
    let users = LocalUsers::new(ctx, e.function, |value| loads_aggregate(ctx, value));
    let is_worth_it = |&load: &Id| {
        let is_plain =
            ctx.arg_count(load) == 1 && is_ordinary(ctx, load) && ctx.pointee_of(ctx.pointer(load)) == ctx.ty(load);
        let extracts = users.of(load);
        let is_sparse = || used_share(ctx, load, extracts) < narrowing.threshold;
        // The members of a packed struct may be misaligned.
        is_plain
            && !ctx.contents(ctx.ty(load)).may_have(Decoration::CPacked)
            && !extracts.is_empty()
            && (ctx.contents(ctx.ty(load)).handle
                || (extracts.iter().all(|&user| ctx.op(user) == Op::CompositeExtract) && is_sparse()))
    };
    let loads: Vec<Id> =
        ctx.function_insts(e.function).filter(|&inst| loads_aggregate(ctx, inst)).filter(is_worth_it).collect();
    // The extracts that become loads, by the instruction that each goes before.
    let (mut places, mut fixed) = (FxHashMap::<Id, Vec<Id>>::default(), Fixed::default());
    for &load in &loads {
        let sinks = narrowing.sinks && fixed.holds(e, e.ctx.pointer(load));
        let ctx = &*e.ctx;
        // Within a further loop it would be loaded more often.
        let loop_of = |inst: Id| flow.loops().running(flow.cfg.block_of(ctx, inst)?).map(|of| of.header);
        for &extract in users.of(load).iter().filter(|&&user| ctx.op(user) == Op::CompositeExtract) {
            places
                .entry(if sinks && loop_of(extract) == loop_of(load) { extract } else { load })
                .or_default()
                .push(extract);
        }
    }
    if places.is_empty() {
        return false;
    }
    e.ctx.rebuild_function(e.function, |b, inst| {
        let mut parts = FxHashMap::<Vec<u32>, Id>::default();
        for extract in places.remove(&inst).unwrap_or_default() {
            let whole = b.arg(extract, 0);
            let part =
                *parts.entry(b.words(extract)[1..].to_vec()).or_insert_with_key(|path| load_part(b, whole, path));
            b.replace(extract, part);
        }
    });
    let unused: FxHashSet<Id> =
        loads.into_iter().filter(|&load| users.of(load).iter().all(|&user| e.ctx.is_removed(user))).collect();
    e.ctx.rebuild_function(e.function, |b, inst| {
        if unused.contains(&inst) || (b.is_debug(inst) && b.args(inst).any(|arg| unused.contains(&arg))) {
            b.remove(inst);
        }
    });
    true
}

/// How much of a loaded value some extracts take, if each member or element counts alike and vectors count whole.
fn used_share(ctx: &Context, load: Id, extracts: &[Id]) -> f64 {
    let part = |&extract: &Id| {
        let (path, mut ty, mut share, mut depth) = (&ctx.words(extract)[1..], ctx.ty(load), 1.0, 0);
        while depth < path.len() && matches!(ctx.op(ty), Op::TypeStruct | Op::TypeArray) {
            share /= ctx.element_count(ty).map_or(f64::INFINITY, f64::from);
            (ty, depth) = (ctx.element_type(ty, path[depth]), depth + 1);
        }
        (&path[..depth], share)
    };
    extracts.iter().map(part).collect::<BTreeMap<_, _>>().into_values().sum()
}

fn load_part(b: &mut Builder, whole: Id, path: &[u32]) -> Id {
    let indices: SmallVec<[Id; 4]> = path.iter().map(|&index| b.constant_u32(index)).collect();
    let chain = b.access(b.pointer(whole), &indices);
    b.pass_on_warnings(whole, chain);
    b.load(chain)
}
