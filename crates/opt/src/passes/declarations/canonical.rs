//! Numbers results by what they are instead of where they stand, so that the same declarations and
//! code have the same bytes in different modules, and a set of modules compresses better.

use crate::editor::Session;
use crate::editor::declarations::Names;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Operand, Table};

/// Modules with up to half as many results all draw from the same range of ids.
const SMALLEST_RANGE: usize = 1 << 14;

/// The same on every platform, so that the ids are too.
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

/// A hash of an instruction that does not depend on any id. Code counts its operands' opcodes
/// alone, so that one edit does not renumber all that follows.
fn fingerprint(ctx: &Context, hashes: &Table<u64>, id: Id) -> u64 {
    let words = ctx.operands(id).map(|operand| match operand {
        Operand::Literal(word) => word.into(),
        Operand::Id(arg) if ctx.parent(arg).is_none() => hashes.get(arg),
        Operand::Id(arg) => ctx.op(arg).0.into(),
    });
    let code = if ctx.op(id) == Op::Label { ctx.insts(id) } else { &[] };
    let opcodes = code.iter().take(4).map(|&inst| ctx.op(inst).0.into());
    words.chain(opcodes).fold(mix(ctx.op(id).0.into(), hashes.get(ctx.ty(id))), mix)
}

pub(crate) fn canonicalize_ids(s: &mut Session) {
    let ctx = &mut *s.ctx;
    let (mut results, names) = (ctx.all_insts(), Names::new(ctx));
    results.retain(|&id| ctx.ty(id).is_some() || ctx.op(id).has_result());
    let range = (2 * results.len()).next_power_of_two().max(SMALLEST_RANGE) as u64;
    (0..ctx.id_count()).for_each(|index| ctx.set_result_id(Id::from_index(index), 0));
    (ctx.header.bound, ctx.pack_ids) = (1, false);
    let (mut hashes, mut taken) = (Table::<u64>::default(), FxHashSet::default());
    let mut attempts = FxHashMap::<u64, u64>::default();
    for id in results {
        let name = names.get(id, None).unwrap_or_default().iter().map(|&byte| byte.into());
        hashes.set(id, name.fold(fingerprint(ctx, &hashes, id), mix));
        let function = if ctx.op(ctx.parent(id)) == Op::Label { ctx.parent(ctx.parent(id)) } else { ctx.parent(id) };
        let hash = mix(hashes.get(id), hashes.get(function));
        // Equal instructions go on where the last one stopped, so each takes few attempts.
        let attempt = attempts.entry(hash).or_default();
        let number = loop {
            *attempt += 1;
            let number = 1 + mix(mix(hash, *attempt), 0) % range;
            if taken.insert(number) {
                break number;
            }
        };
        ctx.set_result_id(id, number as u32);
    }
}
