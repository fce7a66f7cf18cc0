//! Records in the scopes of inlined code where it was called from.

use crate::editor::Budget;
use rustc_hash::FxHashMap;
use spirel_grammar::ShaderDebugOp;
use spirel_ir::{Context, Id, Loc, Location, Operand, Raw, Section};

/// The scopes of one inlined call.
#[derive(Default)]
pub(super) struct Scopes {
    /// The call's `DebugInlinedAt`, or none where the call has no scope.
    call: Id,
    /// Copies of the callee's `DebugScope` markers, and of its `DebugInlinedAt` chains, that end in `call`.
    copies: FxHashMap<Id, Id>,
    last: (Loc, Loc),
    /// The call's own location, which the callee's code gets once the budget pays for no more scopes.
    fallback: Option<Loc>,
}

/// About what one link of a chain takes, in words.
const LINK_WORDS: usize = 8;

impl Scopes {
    pub fn at_call(ctx: &mut Context, budget: &mut Budget, call: Id) -> Scopes {
        let Some(marker) = ctx.location(ctx.loc(call)).scope.some() else { return Scopes::default() };
        let fallback = Some(ctx.loc(call));
        if !budget.spend_on_debug(LINK_WORDS) {
            return Scopes { fallback, ..Scopes::default() };
        }
        let line = ctx.debug_number(marker, ctx.line_number(ctx.loc(call)).unwrap_or(0));
        let operands: Vec<Operand> = [line].into_iter().chain(ctx.operands(marker).skip(2)).collect();
        let call = ctx.create_debug(marker, ShaderDebugOp::DebugInlinedAt, operands);
        ctx.section_mut(Section::Globals).push(call);
        Scopes { call, fallback, ..Scopes::default() }
    }

    /// Updates the location of one of the callee's instructions.
    #[inline]
    pub fn relocate(&mut self, ctx: &mut Context, budget: &mut Budget, inst: Id) {
        let Some(fallback) = self.fallback else { return };
        if ctx.loc(inst) != self.last.0 {
            let location = ctx.location(ctx.loc(inst));
            let scope = location.scope.some().map_or(Some(Id::NONE), |marker| self.extend_chain(ctx, budget, marker));
            self.last =
                (ctx.loc(inst), scope.map_or(fallback, |scope| ctx.add_location(Location { scope, ..location })));
        }
        ctx.set_loc(inst, self.last.1);
    }

    /// A copy of a scope marker whose chain of calls goes on to this call.
    fn extend_chain(&mut self, ctx: &mut Context, budget: &mut Budget, marker: Id) -> Option<Id> {
        self.call.some()?;
        // The link to the next call follows the scope, and in a `DebugInlinedAt` the line too.
        let link_at = |link: Id| if link == marker { 3 } else { 4 };
        let mut chain = Vec::new();
        let mut link = marker;
        while link.is_some() && !self.copies.contains_key(&link) {
            budget.spend_on_debug(LINK_WORDS).then(|| chain.push(link))?;
            link = ctx.arg(link, link_at(link));
        }
        let end = self.copies.get(&link).copied().unwrap_or(self.call);
        Some(chain.into_iter().rev().fold(end, |next, original| {
            let copy = ctx.clone_inst(original);
            ctx.truncate_operands(copy, link_at(original));
            ctx.extend_operands(copy, [Operand::Id(next)]);
            ctx.section_mut(Section::Globals).extend((original != marker).then_some(copy));
            self.copies.insert(original, copy);
            copy
        }))
    }
}
