//! Makes an edited function legal.

use super::Editor;
use super::dominance::demote_phi;
use crate::analysis::passage::{Passage, is_tied_to_block};
use crate::analysis::survey::code;
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Traits};

impl Editor<'_> {
    /// Says that the function must be finished after what comes now, even if it was before.
    pub fn note_unfinished(&mut self) {
        self.shared.unfinished.insert(self.function);
    }

    /// Takes handles and logical pointers out of phis and selects, makes each handle in the block that
    /// uses it, and mends the operands that must not be the constants they have become. Returns
    /// whether that added code which is worth optimizing.
    pub fn finish(&mut self) -> bool {
        self.tidy();
        let ctx = &*self.ctx;
        let (mut choices, mut suspects, mut has_handles) = (Vec::new(), Vec::new(), false);
        for inst in ctx.function_insts(self.function) {
            match ctx.op(inst) {
                Op::Phi | Op::Select if Passage::of(ctx, &self.facts, ctx.ty(inst)).is_opaque() => choices.push(inst),
                _ if is_tied_to_block(ctx, inst) => has_handles = true,
                op if Traits::of(op).has(Traits::ON_VALUES) => {}
                _ if self.may_have_bad_operand(inst) => suspects.push(inst),
                _ => {}
            }
        }
        self.mend_operands(&suspects);
        let loose = if choices.is_empty() { Id::NONE } else { self.resolve_choices(choices) };
        if ((has_handles || loose.is_some()) && self.remake_in_each_block(loose)) || loose.is_some() {
            self.remove_unused_handles(loose);
        }
        self.tidy();
        self.spread_warnings();
        if self.facts.loose_loop_controls {
            self.place_loop_controls();
        }
        self.shared.unfinished.remove(&self.function);
        loose.is_some()
    }
}

/// Turns each phi that has more entries than an instruction can hold into a variable. Returns whether
/// there was one.
pub(crate) fn demote_long_phis(ctx: &mut Context) -> bool {
    const MOST_OPERANDS: usize = 0xFFFF - 3;
    let is_long = |&inst: &Id| {
        ctx.op(inst) == Op::Phi && ctx.arg_count(inst) > MOST_OPERANDS && !ctx.is_pointer_type(ctx.ty(inst))
    };
    let phis: Vec<Id> = code(ctx).filter(is_long).collect();
    // All phis of a block are equally long, so none stays behind a load.
    for &phi in &phis {
        let variable = demote_phi(ctx, phi);
        ctx.add_locals(ctx.function_of(phi), &[variable]);
    }
    !phis.is_empty()
}
