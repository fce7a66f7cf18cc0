//! Joins two loops that follow each other and count alike.

use super::counted::SimpleLoop;
use super::dependence::{Body, keeps_order, unread_variables};
use super::{
    has_unknown_control, insts_of, is_inside, keep_controls, loop_insts, marked_block, preheader, register_pressure,
};
use crate::analysis::users::LocalUsers;
use crate::editor::Editor;
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::{Changes, Context, Effects, Flow, Id, Loop, LoopBit, Raw, Traits};

/// Fuses where the result needs at most `most_registers`. Each loop takes part once in a call.
pub(crate) fn fuse(e: &mut Editor, most_registers: usize) -> bool {
    let flow = e.flow();
    if flow.loops().all().len() < 2 {
        return false;
    }
    let (unread, users) = (unread_variables(e.ctx, e.function), LocalUsers::new(e.ctx, e.function, |_| true));
    let mut changed_until = None;
    for &of in flow.loops().all() {
        if changed_until.is_none_or(|last| of.header > last)
            && let Some(pair) = Pair::find(e, &flow, &users, &unread, of)
        {
            let insts: Vec<Id> =
                [pair.first, pair.second].iter().flat_map(|body| loop_insts(e.ctx, &flow, body.simple.of)).collect();
            if register_pressure(e.ctx, &insts) <= most_registers {
                changed_until = pair.second.simple.of.merge;
                pair.fuse(e, &flow);
            }
        }
    }
    changed_until.is_some()
}

struct Pair {
    first: Body,
    second: Body,
    /// The blocks from the first loop's merge block to the second's header.
    between: Vec<usize>,
}

fn body_at(ctx: &Context, flow: &Flow, of: Loop) -> Option<Body> {
    let simple = SimpleLoop::new(ctx, flow, of).filter(|simple| simple.tests_first(ctx, flow))?;
    Body::new(ctx, flow, simple).filter(|_| !has_unknown_control(ctx, flow, of))
}

/// The straight run of blocks after a loop, and the loop that it leads into.
fn next_loop(flow: &Flow, of: Loop) -> Option<(Vec<usize>, Loop)> {
    let (cfg, constructs) = (&flow.cfg, &flow.constructs);
    let (mut between, mut block) = (Vec::new(), of.merge?);
    loop {
        let (&[_], &[next], None) = (cfg.predecessors(block), cfg.successors(block), cfg.merge(block)) else {
            return None;
        };
        let has_outer_role = cfg.is_structured()
            && (constructs.merge_of(next).is_some()
                || constructs.continue_of(next).is_some_and(|header| header != next));
        (next > block && !has_outer_role).then_some(())?;
        between.push(std::mem::replace(&mut block, next));
        if let Some(found) = flow.loops().at(next) {
            return Some((between, found));
        }
    }
}

impl Pair {
    fn find(e: &Editor, flow: &Flow, users: &LocalUsers, unread: &FxHashSet<Id>, of: Loop) -> Option<Pair> {
        let ctx = &*e.ctx;
        let (first, (between, next)) = (body_at(ctx, flow, of)?, next_loop(flow, of)?);
        let second = body_at(ctx, flow, next)?;

        let same = |a: Id, b: Id| {
            a == b || (a, b) == (first.counter, second.counter) || (ctx.is_constant(a) && ctx.same_content(a, b))
        };
        let [test, other_test] = [first, second].map(|body| body.simple.condition(ctx));
        let counts_alike = first.step == second.step
            && same(first.simple.initial(ctx, first.counter), second.simple.initial(ctx, second.counter))
            && (ctx.op(test), first.simple.exit.leaves_if) == (ctx.op(other_test), second.simple.exit.leaves_if)
            && ctx.traits(test).has(Traits::COMPARES_INTEGERS)
            && ctx.args(test).zip(ctx.args(other_test)).all(|(a, b)| same(a, b));

        let is_dead_store = |inst: Id| ctx.op(inst) == Op::Store && unread.contains(&ctx.pointer(inst));
        let is_result = |value: Id| {
            is_inside(ctx, flow, of, value)
                || (ctx.op(value) == Op::Phi && between.iter().any(|&block| flow.cfg.label(block) == ctx.parent(value)))
        };
        let independent = |inst: Id| !ctx.args(inst).any(is_result);
        let can_go_first = |inst: Id| {
            let is_movable =
                is_dead_store(inst) || (ctx.effects(inst) == Effects::PURE && ctx.allows(inst, Changes::FOLD));
            ctx.op(inst) == Op::Phi || (is_movable && independent(inst))
        };
        let is_apart = insts_of(ctx, flow, &between).all(can_go_first) && loop_insts(ctx, flow, next).all(independent);
        // What the second loop computes before its test no longer runs after the last iteration.
        let stays_within = |inst: Id| {
            ctx.op(inst) == Op::Phi && ctx.parent(inst) == second.simple.header
                || users.of(inst).iter().all(|&user| is_inside(ctx, flow, next, user))
        };
        (counts_alike && is_apart && loop_insts(ctx, flow, next).all(stays_within)).then_some(())?;

        let (early, late) = (Body::accesses(ctx, flow, first.simple)?, Body::accesses(ctx, flow, second.simple)?);
        let may_pass = |a: Id| {
            is_dead_store(a) || late.iter().all(|&b| keeps_order(e, flow, [Some(first), Some(second)], [a, b], false))
        };
        // A load before the first loop's test runs once more, after everything.
        let tests_memory = insts_of(ctx, flow, first.simple.split_at_exit(flow).0).any(|inst| ctx.op(inst) == Op::Load);
        (!tests_memory && early.into_iter().all(may_pass)).then_some(Pair { first, second, between })
    }

    fn fuse(self, e: &mut Editor, flow: &Flow) {
        let (cfg, first, second) = (&flow.cfg, self.first.simple, self.second.simple);
        let before = preheader(e, flow, first.of);
        for block in self.between.iter().map(|&block| cfg.label(block)) {
            for inst in e.ctx.take_insts(block) {
                match e.ctx.op(inst) {
                    Op::Phi => e.ctx.replace(inst, e.ctx.arg(inst, 0)),
                    op if op == Op::Branch || e.ctx.is_debug(inst) => {}
                    _ => e.ctx.append_to_body(before, inst),
                }
            }
            e.remove_block(block);
        }
        e.rename_predecessor(first.header, first.latch, second.latch);
        for phi in e.ctx.phis(second.header).to_vec() {
            let incoming = [(second.initial(e.ctx, phi), before), (second.next(e.ctx, phi), second.latch)];
            let moved = if phi == self.second.counter {
                self.first.counter
            } else {
                e.join(first.header, e.ctx.ty(phi), &incoming)
            };
            e.ctx.replace(phi, moved);
        }
        if let Some((block, merge)) =
            marked_block(e.ctx, flow, first.of).and_then(|block| Some((block, e.ctx.merge(block)?)))
        {
            // What was promised of the first body says nothing of the second.
            keep_controls(e.ctx, merge.inst, &[LoopBit::Wish, LoopBit::Count]);
            e.move_role(block, merge.block, second.merge);
            e.move_role(block, merge.continue_target.unwrap_or_default(), cfg.label(second.of.continue_target));
        }
        marked_block(e.ctx, flow, second.of).into_iter().for_each(|block| _ = e.take_merge(block));
        let [exit, second_exit] = [first, second].map(|simple| cfg.label(simple.exit.block));
        e.retarget(exit, first.merge, second.merge);
        e.rename_predecessor(second.merge, second_exit, exit);
        e.retarget(first.latch, first.header, second.header);
        e.end_in_branch(second_exit, second.exit.onward);
        e.retarget(second.latch, second.header, first.header);
    }
}
