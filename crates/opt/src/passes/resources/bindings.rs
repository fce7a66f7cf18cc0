//! Renumbers descriptor sets and bindings.

use super::{parse_pair, slot_of};
use crate::analysis::memory::block_type;
use crate::analysis::survey::{entries, number, variables, variables_of};
use crate::editor::Session;
use crate::editor::declarations::set_number;
use crate::error::Outcome;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{CallGraph, Id};

pub(crate) fn switch_set(s: &mut Session, argument: &str) -> Outcome {
    let (from, to) = parse_pair(argument, "from:to")?;
    for variable in variables(s.ctx) {
        if number(s.ctx, variable, Decoration::DescriptorSet) == Some(from) {
            set_number(s.ctx, variable, Decoration::DescriptorSet, to);
        }
    }
    Ok(())
}

/// Keeps the order of the bindings, a sampler after the image that it shared one with, and moves
/// each up just enough to pass those before it in every entry point that uses it.
pub(crate) fn resolve_conflicts(s: &mut Session, _: &str) -> Outcome {
    let (ctx, mut users) = (&mut *s.ctx, FxHashMap::<Id, Vec<Id>>::default());
    let graph = CallGraph::new(ctx);
    for entry in entries(ctx) {
        variables_of(ctx, &graph, entry).into_iter().for_each(|used| users.entry(used).or_default().push(entry));
    }
    let is_sampler = |variable: Id| ctx.op(block_type(ctx, variable)) == Op::TypeSampler;
    let mut order: Vec<_> = users.keys().filter_map(|&id| Some((slot_of(ctx, id)?, is_sampler(id), id))).collect();
    order.sort_unstable();
    let mut next_free = FxHashMap::<(Id, u32), u64>::default();
    for ((set, binding), _, variable) in order {
        let taken = users[&variable].iter().filter_map(|&entry| next_free.get(&(entry, set)).copied());
        let binding = taken.fold(binding.into(), u64::max);
        next_free.extend(users[&variable].iter().map(|&entry| ((entry, set), binding + 1)));
        let binding = binding.try_into().map_err(|_| format!("no binding is left for {}", ctx.describe(variable)))?;
        set_number(ctx, variable, Decoration::Binding, binding);
    }
    Ok(())
}
