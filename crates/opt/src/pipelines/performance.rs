//! `-O` and `--legalize-hlsl`.

use super::function::Goal;
use super::{Stage, Work, inline_for, optimize_all, remove_all_dead_globals, stage, unify_constants};
use crate::editor::Session;
use crate::passes::convert::fixups::fix_ext_inst_opcodes;
use crate::passes::convert::interpolants::{fix_interpolants, load_local_interpolants};
use crate::passes::functions::inline::{ALWAYS, overrule_dont_inline};
use crate::passes::interface::interlock::place_interlocks;
use crate::passes::interface::listed::remove_foreign;
use crate::passes::resources::flatten::flatten_resource_arrays;
use crate::passes::variables::private::private_to_local;

// Only after inlining do most Private variables have a single user.
const PRIVATE_TO_LOCAL: Stage = stage("private-to-local", private_to_local);
const REMOVE_DEAD_GLOBALS: Stage = stage("remove-dead-globals", remove_all_dead_globals);

pub(crate) const PERFORMANCE: &[Stage] = &[
    stage("inline", |s| inline_all(s, Goal::Speed)),
    PRIVATE_TO_LOCAL,
    stage("optimize-functions", |s| optimize_all(s, Goal::Speed)),
    REMOVE_DEAD_GLOBALS,
];

/// What makes the code legal is the same that makes it fast: once calls and copies are gone, each
/// resource is used where it is declared.
pub(crate) const LEGALIZATION: &[Stage] = &[
    stage("inline", inline_for_legality),
    PRIVATE_TO_LOCAL,
    stage("fix-storage-class", |s| s.edit_each(|e| e.retype_pointers())),
    stage("optimize-functions", legalize_functions),
    // This needs each resource to be used where it is declared.
    Stage { name: "legalize-multidim-array", work: Work::Fallible(|s| flatten_resource_arrays(s, "")) },
    stage("invocation-interlock-placement", place_interlocks),
    stage("remove-unused-interface-variables", remove_foreign),
    REMOVE_DEAD_GLOBALS,
    stage("fix-opextinst-opcodes", fix_ext_inst_opcodes),
];

fn inline_all(s: &mut Session, goal: Goal) {
    unify_constants(s);
    inline_for(s, ALWAYS, Some(goal));
}

fn inline_for_legality(s: &mut Session) {
    s.run("load-interpolants", load_local_interpolants);
    s.run("overrule-dont-inline", overrule_dont_inline);
    inline_all(s, Goal::Legality);
}

fn legalize_functions(s: &mut Session) {
    optimize_all(s, Goal::Legality);
    // Only now is each interpolated value a load of its input.
    if s.run("interpolate-fixup", fix_interpolants) {
        optimize_all(s, Goal::Size);
    }
}
