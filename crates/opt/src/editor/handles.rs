//! Makes handles again in each block that uses them, and keeps `NonUniform` on the way to each use.

use super::Editor;
use crate::analysis::passage::{Passage, is_remade, is_tied_to_block};
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Builder, Context, Id};

/// The copies that were made at one place.
#[derive(Default)]
pub(super) struct Remaker(FxHashMap<Id, Id>);

impl Remaker {
    /// Places a copy of `value`, and first of those of its operands that `is_missing` names. For any
    /// of them, `other` may give a value to use instead.
    pub fn remake(
        &mut self,
        b: &mut Builder,
        value: Id,
        is_missing: &dyn Fn(&Context, Id) -> bool,
        other: &mut dyn FnMut(&mut Builder, Id) -> Option<Id>,
    ) -> Id {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            if self.0.contains_key(&next) {
                pending.pop();
            } else if let Some(stand_in) = other(b, next) {
                self.0.insert(next, stand_in);
            } else if let Some(arg) = { b.args(next).find(|arg| is_missing(b, *arg) && !self.0.contains_key(arg)) } {
                pending.push(arg);
            } else {
                let copy = b.clone_inst(next);
                b.map_args(copy, |_, arg| self.0.get(&arg).copied().unwrap_or(arg));
                self.0.insert(next, b.place(copy));
            }
        }
        self.0[&value]
    }
}

impl Editor<'_> {
    /// Gives each block its own copy of the handles that it uses, and of whatever is in the block
    /// `loose`, which is not part of the function. Returns whether it made any.
    pub(super) fn remake_in_each_block(&mut self, loose: Id) -> bool {
        let (ctx, mut remade) = (&mut *self.ctx, false);
        let is_loose = |ctx: &Context, value: Id| loose.is_some() && ctx.parent(value) == loose;
        for block in ctx.blocks(self.function).to_vec() {
            let is_missing = |ctx: &Context, value: Id| {
                (is_tied_to_block(ctx, value) && ctx.parent(value) != block) || is_loose(ctx, value)
            };
            let missing_arg = |ctx: &Context, inst: Id| {
                let consumes = || ctx.op(inst) != Op::Phi && !ctx.is_debug(inst);
                ctx.args(inst).find(|&arg| is_missing(ctx, arg) && consumes())
            };
            if ctx.insts(block).iter().any(|&inst| missing_arg(ctx, inst).is_some()) {
                let mut remaker = Remaker::default();
                ctx.rebuild_block(block, |b, inst| {
                    while let Some(value) = missing_arg(b, inst) {
                        let copy = remaker.remake(b, value, &is_missing, &mut |_, _| None);
                        b.map_args(inst, |_, arg| if arg == value { copy } else { arg });
                    }
                });
                remade = true;
            }
            for phi in if loose.is_some() { ctx.phis(block).to_vec() } else { Vec::new() } {
                for (entry, (value, from)) in ctx.incoming(phi).enumerate().collect::<Vec<_>>() {
                    if is_loose(ctx, value) {
                        let remake = |b: &mut Builder| Remaker::default().remake(b, value, &is_loose, &mut |_, _| None);
                        let copy = ctx.build_at(from, ctx.body_end(from), remake);
                        ctx.set_arg(phi, 2 * entry, copy);
                    }
                }
            }
        }
        remade
    }

    /// Removes the handles and pointers that nothing uses any more, and what debug information says of them.
    pub(super) fn remove_unused_handles(&mut self, loose: Id) {
        let (ctx, uses) = (&mut *self.ctx, &mut *self.numbers);
        let insts: Vec<Id> = ctx.function_insts(self.function).filter(|&inst| !ctx.is_removed(inst)).collect();
        uses.clear();
        for arg in insts.iter().filter(|&&inst| !ctx.is_debug(inst)).flat_map(|&inst| ctx.args(inst)) {
            uses.set(arg, uses.get(arg) + 1);
        }
        // Uses come after definitions, apart from those of phis.
        for &inst in insts.iter().rev() {
            let only_makes_value = is_remade(ctx, inst)
                || matches!(ctx.op(inst), Op::Select | Op::CompositeConstruct | Op::CompositeInsert);
            if uses.get(inst) == 0 && only_makes_value && Passage::of(ctx, &self.facts, ctx.ty(inst)).is_opaque() {
                ctx.args(inst).for_each(|arg| uses.set(arg, uses.get(arg) - 1));
                ctx.remove(inst);
            }
        }
        for inst in insts.into_iter().filter(|_| self.facts.debug_info) {
            let is_gone = |arg: Id| ctx.is_removed(arg) || (loose.is_some() && ctx.parent(arg) == loose);
            if ctx.is_debug(inst) && ctx.args(inst).any(is_gone) {
                ctx.remove(inst);
            }
        }
    }

    /// An access counts as non-uniform only if the very pointer or handle that it takes says so.
    pub(super) fn spread_warnings(&mut self) {
        let ctx = &mut *self.ctx;
        if !ctx.may_have_decoration(Decoration::NonUniform) {
            return;
        }
        for inst in ctx.function_insts(self.function).filter(|&inst| is_remade(ctx, inst)).collect::<Vec<_>>() {
            let is_reference = |&arg: &Id| ctx.is_pointer_type(ctx.ty(arg)) || ctx.contents(ctx.ty(arg)).handle;
            let sources: smallvec::SmallVec<[Id; 2]> = ctx.args(inst).filter(is_reference).collect();
            sources.into_iter().for_each(|source| ctx.pass_on_warnings(source, inst));
        }
    }
}
