//! Flags that are the main engines with narrower options.

use super::{Argument, Flag, fallible, parse_or, pass};
use crate::flow::{flatten, merge_blocks, merge_returns, prune, remove_unreachable, unwrap};
use crate::passes::bounds::can_nest_deeper;
use crate::passes::copies::propagate_copies;
use crate::passes::globals::{remove_dead_functions, remove_dead_globals};
use crate::passes::inline::{Inlining, inline, wrap_aborts};
use crate::passes::members::remove_dead_members;
use crate::passes::peephole::{combine_chains, convert_local_chains, reduce_load_size, reduce_strength};
use crate::passes::private::private_to_local;
use crate::passes::promote::{Promotion, promote};
use crate::passes::repair::{holds_handle, legalize_handles};
use crate::passes::retype::retype_pointers;
use crate::passes::sink::sink;
use crate::passes::strip::{strip_debug, strip_non_semantic};
use crate::passes::sweep::{Sweep, sweep};
use crate::session::{Flow, Session};
use crate::simplify::{Jobs, Reach, propagate_optimistically, simplify};
use spirel_grammar::Op;
use spirel_ir::{CallGraph, Context, Id};

/// How often a pass runs again on a function in which it still finds work.
pub(super) const MOST_ROUNDS: usize = 16;

/// Runs an engine on each function for as long as it says that it may find more.
pub(crate) fn repeat(s: &mut Session, engine: impl Fn(&mut Session, &mut Flow) -> bool) {
    s.each_function(|s, function| {
        let mut flow = Flow::new(s.ctx, function);
        (0..MOST_ROUNDS).take_while(|_| engine(s, &mut flow)).count();
        legalize_handles(s, function);
    });
}

fn simplify_with(s: &mut Session, jobs: Jobs) {
    repeat(s, |s, flow| simplify(s, flow, jobs).unfinished);
}

fn promote_with(s: &mut Session, promotion: Promotion) {
    repeat(s, |s, flow| promote(s, flow, promotion));
}

fn sweep_with(s: &mut Session, how: Sweep) {
    let graph = CallGraph::new(s.ctx);
    repeat(s, |s, flow| {
        let function = flow.function;
        let is_entry = s.ctx.entry_functions().any(|entry| entry == function);
        let is_alone = is_entry && graph.callees(function).is_empty() && graph.calls_of(function).is_empty();
        remove_unreachable(s, flow);
        flow.apply(s, |s, flow| sweep(s, flow, Sweep { is_alone, ..how }))
    });
}

fn inline_with(s: &mut Session, wanted: &dyn Fn(&Context, Id, usize) -> bool) {
    inline(s, Inlining { wanted, clean: &|_, _| {}, is_pipeline: false });
    crate::passes::globals::forget_in_debug_info(s.ctx);
    s.each_function(legalize_handles);
}

/// Whether a function takes or returns an image or a sampler.
pub(crate) fn passes_handles(ctx: &Context, function: Id) -> bool {
    let types = ctx.params(function).iter().chain([&function]).map(|&value| ctx.ty(value));
    types.into_iter().any(|ty| holds_handle(ctx, ctx.pointee(ty).some().unwrap_or(ty)))
}

const SIMPLIFY: Jobs = Jobs { constants: true, algebra: true, trusts_operands: true, ..Jobs::NONE };

pub(super) const FLAGS: &[Flag] = &[
    pass("--ccp", "Propagate constants, also through branches that they decide.", |s| {
        s.ctx.unify_globals(|ctx, id| ctx.is_constant(id));
        s.each_function(|s, function| propagate_optimistically(s, &Flow::new(s.ctx, function)));
    }),
    pass("--code-sink", "Move addresses and loads of read-only memory down to the code that uses them.", |s| {
        s.each_function(|s, function| sink(s, &Flow::new(s.ctx, function)));
    }),
    pass("--combine-access-chains", "Make one access chain of a chain on a chain.", combine_chains),
    pass(
        "--convert-local-access-chains",
        "Reach parts of local variables by extracts and inserts instead of constant access chains.",
        convert_local_chains,
    ),
    fallible(
        "--reduce-load-size",
        Argument::Optional("RATIO"),
        "Load only the used parts of a struct or array, if they are less than RATIO of all (default 0.9).",
        |s, argument| {
            parse_or(argument, 0.9).map(|threshold| _ = (0..MOST_ROUNDS).find(|_| !reduce_load_size(s, threshold)))
        },
    ),
    pass("--strength-reduction", "Turn multiplication by a power of two into a shift.", reduce_strength),
    pass("--cfg-cleanup", "Remove unreachable blocks.", |s| repeat(s, remove_unreachable)),
    pass("--copy-propagate-arrays", "Read an array from the memory that it is a copy of, if neither changes.", |s| {
        repeat(s, |s, flow| propagate_copies(s, flow));
    }),
    pass("--eliminate-dead-branches", "Fold branches on constants, and remove the code that they skip.", |s| {
        repeat(s, |s, flow| prune(s, flow) | flow.apply(s, |s, flow| unwrap(s, flow, false)));
    }),
    pass(
        "--eliminate-dead-code-aggressive",
        "Remove code, functions and globals that do not contribute to any output.",
        |s| {
            remove_dead_functions(s);
            sweep_with(s, Sweep { components: false, ..Sweep::ALL });
            remove_dead_functions(s);
            remove_dead_globals(s, &|ctx, id| ctx.op(id) != Op::ExtInstImport);
        },
    ),
    pass("--eliminate-dead-const", "Remove unused constants.", |s| {
        remove_dead_globals(s, &|ctx, id| ctx.op(id).is_constant())
    }),
    pass(
        "--eliminate-dead-functions",
        "Remove functions that no entry point or export reaches.",
        remove_dead_functions,
    ),
    pass("--eliminate-dead-inserts", "Remove inserts into parts of composites that nothing reads.", |s| {
        sweep_with(s, Sweep { code: false, ..Sweep::ALL });
    }),
    pass("--eliminate-insert-extract", "The same as --simplify-instructions.", |s| simplify_with(s, SIMPLIFY)),
    pass("--eliminate-local-multi-store", "The same as --ssa-rewrite.", |s| promote_with(s, Promotion::WHOLE)),
    pass("--eliminate-local-single-block", "Reuse what a block has stored to or loaded from a local variable.", |s| {
        simplify_with(s, Jobs { forwarding: Reach::Block, ..Jobs::NONE });
    }),
    pass(
        "--eliminate-local-single-store",
        "Replace a local variable that is stored to once by the stored value.",
        |s| {
            promote_with(s, Promotion { single_store: true, ..Promotion::WHOLE });
        },
    ),
    pass(
        "--eliminate-dead-members",
        "Remove the members of structs and blocks that nothing uses. The rest keep their offsets.",
        |s| _ = remove_dead_members(s),
    ),
    pass(
        "--fix-storage-class",
        "Give derived pointers the storage class and layout of the memory that they point to.",
        |s| {
            s.each_function(|s, function| retype_pointers(s.ctx, function));
        },
    ),
    pass("--if-conversion", "Turn short selections into OpSelect.", |s| repeat(s, |s, flow| flow.apply(s, flatten))),
    pass("--inline-entry-points-exhaustive", "Inline every call, except of functions marked DontInline.", |s| {
        inline_with(s, &|_, _, _| true);
    }),
    pass("--inline-entry-points-opaque", "Inline the functions that take or return images or samplers.", |s| {
        inline_with(s, &|ctx, function, _| passes_handles(ctx, function));
    }),
    pass("--local-redundancy-elimination", "Reuse equal values within each block.", |s| {
        simplify_with(s, Jobs { numbering: Reach::Block, ..Jobs::NONE });
    }),
    pass("--merge-blocks", "Join each block with the one that alone branches to it.", |s| {
        repeat(s, |s, flow| flow.apply(s, merge_blocks));
    }),
    pass("--merge-return", "Give each function a single return.", |s| {
        s.each_function(|s, function| {
            if s.ctx.function_insts(function).any(|inst| s.ctx.op(inst).is_return()) && can_nest_deeper(s.ctx, function)
            {
                merge_returns(s, function);
                legalize_handles(s, function);
            }
        });
    }),
    pass("--private-to-local", "Make Private variables local to the one function that uses them.", private_to_local),
    pass("--redundancy-elimination", "Reuse equal values.", |s| {
        simplify_with(s, Jobs { numbering: Reach::Function, ..Jobs::NONE });
    }),
    fallible(
        "--scalar-replacement",
        Argument::Optional("N"),
        "Split local structs and arrays of up to N parts (default 100; 0 for any) into a variable for each part.",
        |s, argument| {
            let split_limit = Some(parse_or(argument, 100)?).filter(|&limit| limit != 0).unwrap_or(u32::MAX);
            promote_with(s, Promotion { split_limit, to_values: false, ..Promotion::ALL });
            Ok(())
        },
    ),
    pass("--simplify-instructions", "Fold constants and apply the algebraic rules.", |s| simplify_with(s, SIMPLIFY)),
    pass("--ssa-rewrite", "Replace local variables that are only loaded and stored whole by values and phis.", |s| {
        promote_with(s, Promotion::WHOLE);
    }),
    pass("--strip-debug", "Remove names, sources, lines and other debug information.", strip_debug),
    pass(
        "--strip-nonsemantic",
        "Remove non-semantic instructions and HLSL reflection decorations.",
        strip_non_semantic,
    ),
    pass("--strip-reflect", "The same as --strip-nonsemantic.", strip_non_semantic),
    pass("--vector-dce", "Remove the computation of vector components that nothing reads.", |s| {
        sweep_with(s, Sweep { code: false, ..Sweep::ALL });
    }),
    pass(
        "--wrap-opkill",
        "In functions that a continue construct calls, replace OpKill by a call, so that they can be inlined.",
        |s| {
            wrap_aborts(s, &CallGraph::new(s.ctx), true);
        },
    ),
    pass("--compact-ids", "Number the ids from 1 without gaps.", |s| s.ctx.pack_ids = true),
    pass("--unify-const", "Merge equal constants.", |s| {
        s.ctx.unify_globals(|ctx, id| ctx.op(id).is_constant() || ctx.op(id) == Op::Undef)
    }),
];
