//! The kinds of cut, the largest first.

use crate::{code, declarations, flow};
use spirel_ir::{Context, Id};

/// An instruction, and a number whose meaning depends on the cut. An earlier cut may have removed it.
pub(crate) type Target = (Id, usize);

pub(crate) struct Cut {
    /// Lists the targets, given the functions that may change.
    pub targets: fn(&Context, &[Id]) -> Vec<Target>,
    pub make: fn(&mut Context, &[Target]),
    /// Whether it changes function bodies only.
    pub is_local: bool,
}

const fn local(targets: fn(&Context, &[Id]) -> Vec<Target>, make: fn(&mut Context, &[Target])) -> Cut {
    Cut { targets, make, is_local: true }
}

const fn global(targets: fn(&Context, &[Id]) -> Vec<Target>, make: fn(&mut Context, &[Target])) -> Cut {
    Cut { targets, make, is_local: false }
}

pub(crate) const CUTS: &[Cut] = &[
    global(declarations::debug_information, declarations::remove_with_users),
    global(declarations::entry_points, declarations::remove_with_users),
    local(flow::functions, flow::empty),
    global(declarations::unused, declarations::remove_with_users),
    local(flow::functions, flow::straighten),
    local(flow::headers, flow::skip_construct),
    local(code::instructions, code::remove),
    local(flow::branches, flow::take_branch),
    local(flow::loops, flow::run_once),
    local(flow::blocks, flow::return_early),
    local(flow::functions, flow::merge_blocks),
    local(code::forwardable, code::forward),
    local(code::calls, code::inline),
    global(code::parameters, code::remove_parameters),
    global(declarations::other_entry_functions, declarations::make_entry_function),
    global(declarations::unused, declarations::remove_with_users),
    global(declarations::composite_constants, declarations::zero),
    global(declarations::unused_members, declarations::remove_members),
    global(declarations::decorations, declarations::undecorate),
    global(declarations::preamble, declarations::remove_with_users),
];

/// Targets that need no number.
pub(crate) fn plain(ids: impl Iterator<Item = Id>) -> Vec<Target> {
    ids.map(|id| (id, 0)).collect()
}

/// The instructions in the blocks of some functions.
pub(crate) fn code_of<'a>(ctx: &'a Context, functions: &'a [Id]) -> impl Iterator<Item = Id> + 'a {
    functions.iter().flat_map(|&function| ctx.function_insts(function))
}

/// Whether an instruction of a function is still in the module, and so is all that holds it.
pub(crate) fn is_present(ctx: &Context, id: Id) -> bool {
    std::iter::successors(Some(id), |&id| ctx.parent(id).some()).all(|id| !ctx.is_removed(id))
}
