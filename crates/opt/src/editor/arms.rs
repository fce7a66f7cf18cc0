//! Writes each use of a selected handle or pointer once for each side, in the arms of a branch.

use super::descriptors::guard_descriptor;
use super::{Cursor, Editor, is_selectable, select};
use crate::analysis::nesting::has_room_for;
use crate::analysis::passage::{Passage, is_remade};
use crate::analysis::uniform::{Among, is_uniform};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Choice, Context, Effects, Flow, Id};

/// How many selects, one within the other, a use is written out for.
const MOST_NESTED: usize = 32;
/// How many selects, in all, a use is written out for.
const MOST_ARMS: usize = 1024;

/// The conditions that are known on the way to one copy of a use.
type Decided = Vec<(Id, bool)>;

/// The values that resolving choices has made, and that all invocations agree on.
pub(super) type Agreed = FxHashSet<Id>;

/// A use that is being written out.
#[derive(Clone, Copy)]
struct Use<'a> {
    user: Id,
    agreed: &'a Agreed,
    /// Whether the copy at hand runs for invocations that chose otherwise too.
    runs_for_all: bool,
}

fn side_taken(choice: Choice, decided: &Decided) -> Option<Id> {
    let (_, value) = decided.iter().find(|(condition, _)| *condition == choice.condition)?;
    Some(if *value { choice.yes } else { choice.no })
}

impl Editor<'_> {
    fn is_opaque(&self, value: Id) -> bool {
        self.ctx.ty(value).is_some() && Passage::of(self.ctx, &self.facts, self.ctx.ty(value)).is_opaque()
    }

    /// Whether a value hands a choice among its operands on to its users.
    fn hands_on(&self, value: Id) -> bool {
        (self.ctx.op(value) == Op::Select || is_remade(self.ctx, value)) && self.is_opaque(value)
    }

    /// The nearest select that the operands of `user` come through, and whose condition is still open.
    fn open_choice(&self, user: Id, decided: &Decided) -> Option<Choice> {
        let (mut pending, mut seen): (Vec<Id>, FxHashSet<Id>) = (self.ctx.args(user).collect(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            match self.ctx.choice(value) {
                _ if !self.hands_on(value) || !seen.insert(value) => {}
                Some(choice) => match side_taken(choice, decided) {
                    Some(side) => pending.push(side),
                    None => return Some(choice),
                },
                None => pending.extend(self.ctx.args(value)),
            }
        }
        None
    }

    /// Whether writing a use out takes no more than `arms_left` further copies of it.
    fn is_within_limits(&self, user: Id, decided: &mut Decided, arms_left: &mut usize) -> bool {
        let Some(choice) = self.open_choice(user, decided) else { return true };
        *arms_left = arms_left.saturating_sub(1);
        (*arms_left > 0 && decided.len() < MOST_NESTED)
            && [true, false].into_iter().all(|value| {
                decided.push((choice.condition, value));
                let fits = self.is_within_limits(user, decided, arms_left);
                decided.pop();
                fits
            })
    }

    /// Writes each use of a chosen handle or pointer once for each that it can be.
    pub(super) fn write_out_uses(&mut self, agreed: &Agreed) {
        const ARM_WORDS: usize = 48;
        let mut users = FxHashSet::default();
        for user in self.ctx.function_insts(self.function).collect::<Vec<Id>>() {
            let (op, mut arms_left) = (self.ctx.op(user), MOST_ARMS);
            let can_branch = op != Op::Phi && !op.is_terminator() && !self.ctx.is_debug(user) && !self.is_opaque(user);
            if can_branch
                && self.open_choice(user, &Vec::new()).is_some()
                && self.is_within_limits(user, &mut Vec::new(), &mut arms_left)
                && self.budget.spend((MOST_ARMS - arms_left) * ARM_WORDS)
            {
                users.insert(user);
            }
        }
        if users.is_empty() || !has_room_for(&Flow::new(self.ctx, self.function), MOST_NESTED) {
            return;
        }
        self.open_before(
            |inst| users.contains(&inst),
            |e, user, mut cursor| {
                let value = e.write_out(Use { user, agreed, runs_for_all: false }, &mut cursor, &mut Vec::new());
                let rest = e.ctx.parent(user);
                e.at(cursor).branch(rest);
                e.ctx.replace(user, value);
            },
        );
    }

    fn write_out(&mut self, at_hand: Use, cursor: &mut Cursor, decided: &mut Decided) -> Id {
        let Some(Choice { condition, .. }) = self.open_choice(at_hand.user, decided) else {
            return self.copy_with_choices_made(at_hand, *cursor, decided);
        };
        let ty = self.ctx.ty(at_hand.user);
        // A derivative needs its neighbours, so unless they go the same way, both sides run.
        let needs_neighbours = self.ctx.effects(at_hand.user) == Effects::NEIGHBOURS
            && !at_hand.agreed.contains(&condition)
            && !is_uniform(self.ctx, &self.facts, condition, Among::Subgroup);
        let inner = Use { runs_for_all: at_hand.runs_for_all || needs_neighbours, ..at_hand };
        let mut side = |e: &mut Editor, cursor: &mut Cursor, value: bool| {
            decided.push((condition, value));
            let result = e.write_out(inner, cursor, decided);
            decided.pop();
            result
        };
        let both = needs_neighbours.then(|| [true, false].map(|value| side(self, cursor, value)));
        if let Some([yes, no]) = both.filter(|_| is_selectable(self.ctx, &self.facts, ty)) {
            return select(&mut self.at(*cursor), condition, yes, no);
        }
        let [yes, no, merge] = [(); 3].map(|()| self.add_block());
        self.at(*cursor).add(Op::BranchConditional, Id::NONE, &[condition, yes, no], &[]);
        self.add_selection_merge(cursor.block, merge);
        let incoming = [(yes, true), (no, false)].map(|(block, value)| {
            let mut arm = Cursor { block, ..*cursor };
            let result = both.map_or_else(|| side(self, &mut arm, value), |[yes, no]| if value { yes } else { no });
            self.at(arm).branch(merge);
            (result, arm.block)
        });
        cursor.block = merge;
        if ty.is_none() || self.ctx.op(ty) == Op::TypeVoid { incoming[0].0 } else { self.join(merge, ty, &incoming) }
    }

    /// The handles and pointers that a use takes whichever way the choices go.
    fn unchosen(&self, user: Id) -> FxHashSet<Id> {
        let (mut pending, mut found): (Vec<Id>, FxHashSet<Id>) = (self.ctx.args(user).collect(), FxHashSet::default());
        while let Some(value) = pending.pop() {
            if self.hands_on(value) && self.ctx.op(value) != Op::Select && found.insert(value) {
                pending.extend(self.ctx.args(value));
            }
        }
        found
    }

    fn copy_with_choices_made(&mut self, Use { user, runs_for_all, .. }: Use, cursor: Cursor, decided: &Decided) -> Id {
        let (facts, unchosen) = (self.facts, self.unchosen(user));
        let is_missing = |ctx: &Context, value: Id| {
            (ctx.op(value) == Op::Select || is_remade(ctx, value))
                && Passage::of(ctx, &facts, ctx.ty(value)).is_opaque()
        };
        let chosen = |ctx: &Context, mut value: Id| {
            while let Some(side) = ctx.choice(value).and_then(|choice| side_taken(choice, decided)) {
                value = side;
            }
            value
        };
        let mut b = self.at(cursor);
        let mut sides = FxHashMap::<Id, Id>::default();
        let mut pending = vec![user];
        while let Some(&next) = pending.last() {
            let waiting = b
                .args(next)
                .filter(|&arg| is_missing(&b, arg))
                .map(|arg| chosen(&b, arg))
                .find(|arg| is_missing(&b, *arg) && !sides.contains_key(arg));
            match waiting {
                Some(arg) => pending.push(arg),
                None => {
                    let copy = b.clone_inst(next);
                    b.map_args(copy, |ctx, arg| {
                        let side = if is_missing(ctx, arg) { chosen(ctx, arg) } else { arg };
                        let value = sides.get(&side).copied().unwrap_or(side);
                        ctx.pass_on_warnings(arg, value);
                        value
                    });
                    if runs_for_all && !unchosen.contains(&next) {
                        guard_descriptor(&mut b, &facts, copy, decided);
                    }
                    sides.insert(next, b.place(copy));
                    pending.pop();
                }
            }
        }
        sides[&user]
    }
}
