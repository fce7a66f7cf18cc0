//! Whether invocations agree on a value.

use super::facts::Facts;
use super::memory::{Space, is_ordinary, space_of};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Effects, Id};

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

pub(crate) fn is_uniform(ctx: &Context, facts: &Facts, value: Id, among: Among) -> bool {
    let mut pending = SmallVec::<[Id; 16]>::from_elem(value, 1);
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else { return true };
        let by_operands = match ctx.op(value) {
            _ if among == Among::Subgroup && ctx.has_decoration(value, Decoration::Uniform) => continue,
            Op::Variable => {
                ctx.class_of(value) != StorageClass::Input && space_of(ctx, facts, value) == Space::ReadOnly
            }
            Op::Undef | Op::Phi | Op::UntypedVariableKHR => false,
            // A kernel's entry point cannot be called.
            Op::FunctionParameter => ctx.entry_functions().any(|entry| entry == ctx.parent(value)),
            _ if ctx.parent(value).is_none() => continue,
            Op::Load => is_ordinary(ctx, value) && space_of(ctx, facts, ctx.pointer(value)) == Space::ReadOnly,
            _ => ctx.effects(value) == Effects::PURE,
        };
        if !by_operands {
            return false;
        }
        pending.extend(ctx.args(value));
    }
    false
}
