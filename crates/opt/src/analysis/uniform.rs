//! Whether invocations agree on a value.

use super::facts::Facts;
use super::memory::{Space, holds_descriptors, is_ordinary, space_of};
use super::survey::path;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Effects, Flow, Id};

/// How many instructions a value may depend on.
const MOST_STEPS: u32 = 64;

/// The invocations that must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Among {
    /// Those of a subgroup, which is all that the `Uniform` decoration promises.
    Subgroup,
    /// All of a draw or a dispatch.
    All,
}

/// What makes invocations agree on a value.
enum Agreement {
    Always,
    /// They do if they agree on its operands.
    ByOperands,
    Unknown,
}

fn agreement(ctx: &Context, facts: &Facts, value: Id, among: Among) -> Agreement {
    let by_operands = match ctx.op(value) {
        _ if among == Among::Subgroup && ctx.has_decoration(value, Decoration::Uniform) => return Agreement::Always,
        Op::Variable => ctx.class_of(value) != StorageClass::Input && space_of(ctx, facts, value) == Space::ReadOnly,
        Op::Undef | Op::Phi | Op::UntypedVariableKHR => false,
        // A kernel's entry point cannot be called.
        Op::FunctionParameter => ctx.entry_functions().any(|entry| entry == ctx.parent(value)),
        _ if ctx.parent(value).is_none() => return Agreement::Always,
        Op::Load => is_ordinary(ctx, value) && space_of(ctx, facts, ctx.pointer(value)) == Space::ReadOnly,
        _ => ctx.effects(value) == Effects::PURE,
    };
    if by_operands { Agreement::ByOperands } else { Agreement::Unknown }
}

pub(crate) fn is_uniform(ctx: &Context, facts: &Facts, value: Id, among: Among) -> bool {
    let mut pending = SmallVec::<[Id; 16]>::from_elem(value, 1);
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else { return true };
        match agreement(ctx, facts, value, among) {
            Agreement::Always => {}
            Agreement::ByOperands => pending.extend(ctx.args(value)),
            Agreement::Unknown => return false,
        }
    }
    false
}

/// The conditions that decide by which way, and after how many trips, control comes to a block. `None` if they are many.
pub(crate) fn deciders(ctx: &Context, flow: &Flow, join: usize) -> Option<Vec<Id>> {
    const MOST_BLOCKS: usize = 64;
    let (cfg, loops, mut first) = (&flow.cfg, flow.loops(), flow.dominators().parent(join));
    while let Some(left) = loops.running(first).filter(|&of| !loops.contains(of, join)) {
        first = flow.dominators().parent(left.header);
    }
    let blocks = first..cfg.predecessors(join).last().map_or(join, |&last| join.max(last + 1));
    let condition = |block: usize| ctx.arg(ctx.terminator(cfg.label(block)), 0);
    (blocks.len() <= MOST_BLOCKS)
        .then(|| blocks.filter(|&block| cfg.successors(block).len() > 1).map(condition).collect())
}

/// [`is_uniform`] among all for several values, which also follows phis, and takes those in `agreed` for granted.
pub(crate) fn all_agree(
    ctx: &Context,
    facts: &Facts,
    flow: &Flow,
    mut pending: Vec<Id>,
    agreed: &FxHashSet<Id>,
) -> bool {
    let (most, mut seen) = ((pending.len() + 1) * MOST_STEPS as usize, FxHashSet::default());
    while let Some(value) = pending.pop() {
        match agreement(ctx, facts, value, Among::All) {
            _ if agreed.contains(&value) || !seen.insert(value) => {}
            _ if seen.len() > most => return false,
            Agreement::Always => {}
            Agreement::ByOperands => pending.extend(ctx.args(value)),
            Agreement::Unknown
                if ctx.op(value) == Op::Phi
                    && let Some(conditions) = deciders(ctx, flow, flow.cfg.number(ctx, ctx.parent(value))) =>
            {
                pending.extend(ctx.incoming(value).map(|entry| entry.0).chain(conditions));
            }
            Agreement::Unknown => return false,
        }
    }
    true
}

/// Whether the invocations at `user` agree on the descriptor or push constant that `load` reads, as they did there.
/// A loop may have let them through in groups, one for each value of an index.
pub(crate) fn may_load_again(ctx: &Context, facts: &Facts, flow: &Flow, load: Id, user: Id) -> bool {
    let block_of = |inst: Id| flow.cfg.block_of(ctx, inst).unwrap_or(0);
    flow.loops().running(block_of(load)).is_none_or(|of| flow.loops().contains(of, block_of(user))) || {
        let (root, indices) = path(ctx, ctx.pointer(load));
        let types = std::iter::successors(Some(ctx.pointee_of(root)), |&array| Some(ctx.element_type(array, 0)));
        let must_agree = |&(_, indexed): &(Id, Id)| {
            ctx.class_of(root) == StorageClass::PushConstant || holds_descriptors(ctx, indexed)
        };
        ctx.has_decoration(ctx.pointer(load), Decoration::NonUniform)
            || indices
                .into_iter()
                .zip(types)
                .take_while(must_agree)
                .all(|(index, _)| is_uniform(ctx, facts, index, Among::All))
    }
}
