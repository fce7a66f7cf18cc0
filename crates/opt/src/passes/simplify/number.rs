//! Value numbering: an instruction that repeats an earlier one is replaced by it.

use super::{Reach, Simplifier};
use crate::analysis::memory::is_always_loadable;
use crate::analysis::passage::is_tied_to_block;
use crate::analysis::safety::is_speculable;
use crate::analysis::uniform::{Among, is_uniform};
use hashbrown::hash_table::Entry;
use spirel_grammar::Op;
use spirel_ir::{Changes, Id, Traits};

impl Simplifier<'_> {
    /// An earlier instruction that equals this pure one.
    #[inline]
    pub(super) fn number(&mut self, inst: Id) -> Option<Id> {
        let (op, ctx) = (self.ctx.op(inst), &mut *self.ctx);
        let is_unique = ctx.is_variable(inst) || !ctx.allows(inst, Changes::REMOVE) || ctx.ty(inst).is_none();
        if self.jobs.numbering == Reach::Nowhere || is_unique {
            return None;
        }
        if Traits::of(op).has(Traits::COMMUTATIVE) {
            let (left, right) = (ctx.arg(inst, 0), ctx.arg(inst, 1));
            let rank = |value: Id| if ctx.parent(value).is_none() { usize::MAX } else { value.index() };
            let is_float = ctx.is_float_type(ctx.ty(inst)) || !ctx.is_plain_type(ctx.ty(inst));
            if is_float || rank(left) > rank(right) {
                ctx.set_arg(inst, 0, right);
                ctx.set_arg(inst, 1, left);
            }
            // Hardware takes a NaN's payload from the first operand, so floats swap only to match an earlier value.
            let is_equal = |&other: &Id| ctx.same_content(inst, other);
            if is_float && self.numbered.find(ctx.content_hash(inst), is_equal).is_none() {
                ctx.set_arg(inst, 0, left);
                ctx.set_arg(inst, 1, right);
            }
        }
        let ctx = &*self.ctx;
        let entry = self.numbered.entry(
            ctx.content_hash(inst),
            |&other| ctx.same_content(inst, other),
            |&other| ctx.content_hash(other),
        );
        let earlier = match entry {
            Entry::Occupied(found) => *found.get(),
            Entry::Vacant(place) => {
                place.insert(inst);
                return None;
            }
        };
        // A pipeline ends by making handles again in the blocks that use them.
        let is_local_handle = !self.jobs.control && is_tied_to_block(ctx, inst);
        let reusable = match self.jobs.numbering == Reach::Block || op == Op::Phi || is_local_handle {
            true => ctx.parent(earlier) == ctx.parent(inst),
            false => {
                (self.is_available(earlier) && self.is_in_scope(earlier, self.flow.cfg.block_of(ctx, earlier)))
                    || self.hoist(earlier)
            }
        };
        if reusable && self.ctx.merge_decorations(earlier, inst) {
            return Some(earlier);
        }
        *self.numbered.find_mut(self.ctx.content_hash(inst), |&other| other == earlier)? = inst;
        None
    }

    /// Cross-compilers turn constructs into scopes, and cannot keep a pointer for after its scope has ended.
    fn is_in_scope(&self, earlier: Id, home: Option<usize>) -> bool {
        let (cfg, is_pointer) = (&self.flow.cfg, self.ctx.is_pointer_type(self.ctx.ty(earlier)));
        let scope = |home: usize| cfg.continue_target(home).map(|_| home).or(self.flow.constructs.header(home));
        !is_pointer || home.and_then(scope).and_then(|header| cfg.merge(header)).is_none_or(|end| self.block < end)
    }

    /// Moves an instruction of another branch up to where the branches part, so that it serves both.
    fn hoist(&mut self, earlier: Id) -> bool {
        let (ctx, cfg) = (&*self.ctx, &self.flow.cfg);
        let Some(home) = cfg.block_of(ctx, earlier).filter(|_| self.jobs.control) else { return false };
        let fork = self.dominators.common(home, self.block);
        let is_ready = |arg: Id| cfg.block_of(ctx, arg).is_none_or(|source| self.dominators.dominates(source, fork));
        // Further apart, the value would hold a register for long, or be computed more often.
        let is_near = |block: usize| self.dominators.parent(block) == fork;
        let loops = &self.flow.constructs;
        let same_loop = loops.loop_header(home) == loops.loop_header(self.block);
        let is_reference = ctx.op(earlier) == Op::Load && is_always_loadable(ctx, &self.facts, earlier);
        if !(self.facts.structured
            && same_loop
            && is_near(home)
            && is_near(self.block)
            && self.is_in_scope(earlier, Some(fork))
            && ctx.args(earlier).all(is_ready))
        {
            return false;
        }
        // It takes a register at the fork, unless it frees an operand's or all invocations share one.
        let adds_no_pressure = || {
            ctx.args(earlier).any(|arg| ctx.parent(arg).is_some() && self.uses.get(arg) <= 2)
                || is_uniform(ctx, &self.facts, earlier, Among::Subgroup)
        };
        let movable = (is_reference || is_speculable(ctx, earlier)) && adds_no_pressure();
        if movable {
            self.ctx.append_to_body(cfg.label(fork), earlier);
            self.left_stale = true;
        }
        movable
    }
}
