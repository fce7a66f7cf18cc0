//! The engines that a pipeline runs on one function, again for as long as one opens work for another.

use crate::editor::{Editor, Promotion, promote};
use crate::passes::flow::{Wrappers, flatten, merge_blocks, shorten_exits, unwrap};
use crate::passes::loops::guards::drop_guards;
use crate::passes::loops::unroll::{LARGEST_UNROLLED, Unrolling, unroll};
use crate::passes::offsets::select_by_offset;
use crate::passes::phis::split_phis;
use crate::passes::simplify::{Jobs, Outcome, may_keep_constant, propagate_optimistically, simplify};
use crate::passes::sweep::{Sweep, sweep};
use crate::passes::variables::copies::propagate_copies;
use crate::passes::variables::handle_arrays::select_from_handle_arrays;
use crate::passes::variables::narrow::{Narrowing, narrow_loads};
use crate::passes::variables::tables::read_through_tables;
use crate::passes::variables::texel_pointers::trace_texel_pointers;
use crate::passes::zeroing::spread_zeroing;

/// Each level of nested unrolled loops takes a round.
const MOST_ROUNDS: usize = 24;

/// Beyond this, a marked loop whose copies would not fold keeps its mark, and the driver decides.
const MOST_UNFOLDING: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Speed,
    /// Speed, and whatever it takes to be legal for Vulkan.
    Legality,
    /// Marked loops stay.
    Size,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// The copies are optimized again, so this only has to make them small.
    BeforeCopying,
    /// `is_alone` is as for [`Sweep`].
    Final { is_alone: bool },
}

pub(super) fn optimize_function(e: &mut Editor, goal: Goal, effort: Effort) {
    let is_final = effort != Effort::BeforeCopying;
    let is_alone = effort == Effort::Final { is_alone: true };
    let sweeping = Sweep { is_alone, ..Sweep::ALL };
    let unrolling = Unrolling {
        marked: goal != Goal::Size,
        most_unfolding: if goal == Goal::Legality { LARGEST_UNROLLED } else { MOST_UNFOLDING },
        single: true,
        illegal: goal == Goal::Legality && is_final,
    };
    e.note_cut_edges();
    e.run("promote", |e| promote(e, Promotion::ALL));
    if is_final && may_keep_constant(e) {
        e.run("propagate-constants", propagate_optimistically);
    }
    let mut memory_changed = true;
    for _ in 0..MOST_ROUNDS {
        let outcome = e.run("simplify", |e| simplify(e, Jobs { is_alone, ..Jobs::ALL }));
        // Indices may have become constant.
        let promoted = (memory_changed || outcome.decided_branch)
            && (e.run("propagate-copies", propagate_copies) | e.run("promote", |e| promote(e, Promotion::ALL)));
        e.run("sweep", |e| sweep(e, sweeping));
        let split = e.run("split-phis", split_phis);
        let made_selects = reshape(e);
        let unrolled = e.run("unroll", |e| unroll(e, unrolling));
        let trimmed = is_final && !unrolled && trim(e, goal, effort, outcome);
        memory_changed = unrolled || promoted || trimmed || outcome.unfinished;
        if unrolled || promoted || trimmed || split || (is_final && (made_selects || outcome.unfinished)) {
            continue;
        }
        memory_changed = is_final && conclude(e, goal);
        if !memory_changed {
            break;
        }
    }
}

/// Runs the engines of control flow until none finds more. Returns whether any value changed with it.
fn reshape(e: &mut Editor) -> bool {
    // Each round peels one level of nested wrappers; code that is deeper than this stays valid.
    const MOST_ROUNDS: usize = 8;
    let mut made_selects = false;
    for _ in 0..MOST_ROUNDS {
        if e.ctx.blocks(e.function).len() == 1 {
            break;
        }
        made_selects |= e.run("flatten", flatten);
        e.run("merge-blocks", merge_blocks);
        if !(e.run("shorten-exits", shorten_exits) | e.run("unwrap", |e| unwrap(e, Wrappers::SwitchesAndLoops))) {
            break;
        }
    }
    made_selects
}

/// The engines that wait neither for each other nor for the last folds, so that one further round serves all.
/// Returns whether any changed the code.
fn trim(e: &mut Editor, goal: Goal, effort: Effort, outcome: Outcome) -> bool {
    let may_spread = goal != Goal::Size && effort == Effort::Final { is_alone: true };
    let narrowing = if goal == Goal::Size { Narrowing::HANDLES } else { Narrowing::PIPELINE };
    (outcome.loads_aggregates && e.run("narrow-loads", |e| narrow_loads(e, narrowing)))
        | e.run("drop-guards", drop_guards)
        | (may_spread && e.run("spread-zeroing", spread_zeroing))
}

/// What is best decided on the code as it will stay. Returns whether that calls for another round.
fn conclude(e: &mut Editor, goal: Goal) -> bool {
    e.run("read-through-tables", read_through_tables)
        || e.run("select-handles", select_from_handle_arrays)
        || (goal == Goal::Legality && e.run("trace-texel-pointers", trace_texel_pointers))
        || (goal == Goal::Legality && e.run("select-by-offset", select_by_offset))
        || e.run("finish", |e| e.finish())
}
