//! Flags that are the main engines with narrower options.

use super::{Argument, Flag, engine, fallible, parse_or, pass};
use crate::analysis::nesting::has_room_for;
use crate::analysis::passage::Passage;
use crate::editor::{Editor, Promotion, Session, promote};
use crate::passes::flow::{
    Wrappers, can_merge_returns, flatten, has_early_return, merge_blocks, merge_returns, prune, unwrap,
};
use crate::passes::functions::aborts::{Aborts, wrap_aborts};
use crate::passes::functions::inline::{Inlining, Wanted, inline};
use crate::passes::globals::{remove_dead_functions, remove_dead_globals};
use crate::passes::members::{Structs, remove_dead_members};
use crate::passes::peephole::{combine_chains, convert_local_chains, reduce_strength};
use crate::passes::simplify::{Jobs, Reach, propagate_optimistically, simplify};
use crate::passes::sink::sink;
use crate::passes::strip::{Names, strip_debug, strip_non_semantic};
use crate::passes::sweep::{Sweep, lone_entries, sweep};
use crate::passes::variables::copies::propagate_copies;
use crate::passes::variables::narrow::{Narrowing, narrow_loads};
use crate::passes::variables::private::private_to_local;
use spirel_grammar::Op;
use spirel_ir::{CallGraph, Context, Id};

fn simplify_instructions(e: &mut Editor) -> bool {
    simplify(e, Jobs { constants: true, algebra: true, trusts_operands: true, ..Jobs::NONE }).unfinished
}

fn rewrite_to_ssa(e: &mut Editor) -> bool {
    promote(e, Promotion::WHOLE)
}

fn sweep_components(e: &mut Editor) -> bool {
    e.note_cut_edges();
    sweep(e, Sweep { code: false, ..Sweep::ALL })
}

fn remove_dead_code(s: &mut Session) {
    remove_dead_functions(s);
    let lone = lone_entries(s.ctx, &s.facts);
    s.drive(|e| {
        e.note_cut_edges();
        sweep(e, Sweep { components: false, is_alone: lone.contains(&e.function), ..Sweep::ALL })
    });
    s.finish_functions();
    remove_dead_functions(s);
    remove_dead_globals(s, &|ctx, id| ctx.op(id) != Op::ExtInstImport);
}

fn merge_returns_if_possible(e: &mut Editor) {
    let returns = e.ctx.function_insts(e.function).any(|inst| e.ctx.op(inst).is_return());
    // A function cannot return a choice of handles from one place.
    let has_joinable_result = !Passage::of(e.ctx, &e.facts, e.ctx.ty(e.function)).is_opaque();
    if returns && has_joinable_result && has_room_for(&e.flow(), 1) && can_merge_returns(e, e.function, |_| false) {
        merge_returns(e);
    }
}

fn inline_as_is(s: &mut Session, wanted: Wanted) {
    inline(s, Inlining { wanted, clean: &|_| {}, is_pipeline: false });
}

/// Whether a function takes or returns an image or a sampler.
fn passes_handles(ctx: &Context, function: Id) -> bool {
    let mut types = ctx.params(function).iter().chain([&function]).map(|&value| ctx.ty(value));
    types.any(|ty| ctx.contents(ctx.pointee(ty).some().unwrap_or(ty)).handle)
}

pub(super) const FLAGS: &[Flag] = &[
    pass("--ccp", "Propagate constants, also through branches that they decide.", |s| {
        s.ctx.unify_globals(|ctx, id| ctx.is_constant(id));
        s.edit_each(propagate_optimistically);
    }),
    pass("--code-sink", "Move addresses and loads of read-only memory down to the code that uses them.", |s| {
        s.edit_each(sink)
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
            parse_or(argument, 0.9).map(|threshold| s.drive(|e| narrow_loads(e, Narrowing { threshold, sinks: false })))
        },
    ),
    pass("--strength-reduction", "Turn multiplication by a power of two into a shift.", reduce_strength),
    pass("--cfg-cleanup", "Remove unreachable blocks.", |s| s.edit_each(|e| e.note_cut_edges())),
    engine(
        "--copy-propagate-arrays",
        "Read an array from the memory that it is a copy of, if neither changes.",
        propagate_copies,
    ),
    engine("--eliminate-dead-branches", "Fold branches on constants, and remove the code that they skip.", |e| {
        prune(e) | unwrap(e, Wrappers::Switches)
    }),
    pass(
        "--eliminate-dead-code-aggressive",
        "Remove code, functions and globals that do not contribute to any output.",
        remove_dead_code,
    ),
    pass("--eliminate-dead-const", "Remove unused constants.", |s| {
        remove_dead_globals(s, &|ctx, id| ctx.op(id).is_constant())
    }),
    pass(
        "--eliminate-dead-functions",
        "Remove functions that no entry point or export reaches.",
        remove_dead_functions,
    ),
    engine("--eliminate-dead-inserts", "Remove inserts into parts of composites that nothing reads.", sweep_components),
    engine("--eliminate-insert-extract", "The same as --simplify-instructions.", simplify_instructions),
    engine("--eliminate-local-multi-store", "The same as --ssa-rewrite.", rewrite_to_ssa),
    engine(
        "--eliminate-local-single-block",
        "Reuse what a block has stored to or loaded from a local variable.",
        |e| simplify(e, Jobs { forwarding: Reach::Block, ..Jobs::NONE }).unfinished,
    ),
    engine(
        "--eliminate-local-single-store",
        "Replace a local variable that is stored to once by the stored value.",
        |e| promote(e, Promotion { single_store: true, ..Promotion::WHOLE }),
    ),
    pass(
        "--eliminate-dead-members",
        "Remove the members of structs and blocks that nothing uses. The rest keep their offsets.",
        |s| _ = remove_dead_members(s, Structs::All),
    ),
    pass(
        "--fix-storage-class",
        "Give derived pointers the storage class and layout of the memory that they point to.",
        |s| s.edit_each(|e| e.retype_pointers()),
    ),
    engine("--if-conversion", "Turn short selections, and those marked Flatten, into OpSelect.", flatten),
    pass(
        "--inline-entry-points-exhaustive",
        "Inline every call, except of functions that are marked DontInline or return early. Put --merge-return first for those.",
        |s| inline_as_is(s, &|ctx, function, _| !has_early_return(ctx, function)),
    ),
    pass("--inline-entry-points-opaque", "Inline the functions that take or return images or samplers.", |s| {
        inline_as_is(s, &|ctx, function, _| passes_handles(ctx, function))
    }),
    engine("--local-redundancy-elimination", "Reuse equal values within each block.", |e| {
        simplify(e, Jobs { numbering: Reach::Block, ..Jobs::NONE }).unfinished
    }),
    engine("--merge-blocks", "Join each block with the one that alone branches to it.", merge_blocks),
    pass("--merge-return", "Give each function a single return.", |s| s.edit_each(merge_returns_if_possible)),
    pass("--private-to-local", "Make Private variables local to the one function that uses them.", private_to_local),
    engine("--redundancy-elimination", "Reuse equal values.", |e| {
        simplify(e, Jobs { numbering: Reach::Function, ..Jobs::NONE }).unfinished
    }),
    fallible(
        "--scalar-replacement",
        Argument::Optional("N"),
        "Split local structs and arrays of up to N parts (default 100; 0 for any) into a variable for each part.",
        |s, argument| {
            let split_limit = Some(parse_or(argument, 100)?).filter(|&limit| limit != 0).unwrap_or(u32::MAX);
            s.drive(|e| promote(e, Promotion { split_limit, to_values: false, ..Promotion::ALL }));
            Ok(())
        },
    ),
    engine("--simplify-instructions", "Fold constants and apply the algebraic rules.", simplify_instructions),
    engine(
        "--ssa-rewrite",
        "Replace local variables that are only loaded and stored whole by values and phis.",
        rewrite_to_ssa,
    ),
    fallible(
        "--strip-debug",
        Argument::Optional("keep-names"),
        "Remove names, sources, lines and other debug information. With keep-names, the names of resources, their members, inputs, outputs and specialization constants stay.",
        |s, argument| {
            match argument {
                "" => strip_debug(s, Names::None),
                "keep-names" => strip_debug(s, Names::ForReflection),
                _ => return Err(format!("`{argument}` is not `keep-names`")),
            }
            Ok(())
        },
    ),
    pass(
        "--strip-nonsemantic",
        "Remove non-semantic instructions and HLSL reflection decorations.",
        strip_non_semantic,
    ),
    pass("--strip-reflect", "The same as --strip-nonsemantic.", strip_non_semantic),
    engine("--vector-dce", "Remove the computation of vector components that nothing reads.", sweep_components),
    pass(
        "--wrap-opkill",
        "In functions that a continue construct calls, replace OpKill by a call, so that they can be inlined.",
        |s| {
            wrap_aborts(s, &CallGraph::new(s.ctx), Aborts::All);
        },
    ),
    pass("--compact-ids", "Number the ids from 1 without gaps.", |s| s.ctx.pack_ids = true),
    pass("--unify-const", "Merge equal constants.", |s| {
        s.ctx.unify_globals(|ctx, id| ctx.op(id).is_constant() || ctx.op(id) == Op::Undef)
    }),
];
