//! Joins two loops that follow each other and count alike.

use super::counted::SimpleLoop;
use super::dependence::{Body, keeps_order, unread_variables};
use super::{is_inside, loop_insts, preheader, register_pressure};
use crate::flow::end_in_branch;
use crate::session::{Flow, Session, replace_value};
use rustc_hash::FxHashSet;
use spirel_grammar::Op;
use spirel_ir::{Context, Effects, Id, Loop, Operand, Users};

/// Fuses where the result needs at most `most_registers`. Each loop takes part once in a call.
pub(crate) fn fuse(s: &mut Session, flow: &Flow, users: &Users, most_registers: usize) -> bool {
    let unread = unread_variables(s.ctx, flow.function);
    let mut done_until = 0;
    for blocks in Loop::all(&flow.cfg).filter(|blocks| flow.cfg.is_reachable(blocks.header)) {
        if blocks.header > done_until
            && s.facts.structured
            && let Some(pair) = Pair::find(s, flow, users, &unread, blocks)
        {
            let insts: Vec<Id> =
                [pair.first, pair.second].iter().flat_map(|body| loop_insts(s.ctx, flow, body.simple.blocks)).collect();
            if register_pressure(s.ctx, &insts) <= most_registers {
                done_until = pair.second.simple.blocks.merge;
                pair.fuse(s.ctx, flow);
            }
        }
    }
    if done_until != 0 {
        s.ctx.drop_removed(flow.function);
        s.ctx.sort_blocks(flow.function);
    }
    done_until != 0
}

struct Pair {
    first: Body,
    second: Body,
}

fn body_at(ctx: &Context, flow: &Flow, blocks: Loop) -> Option<Body> {
    Body::new(ctx, flow, SimpleLoop::new(ctx, flow, blocks).filter(|simple| simple.tests_first(ctx, flow))?)
}

impl Pair {
    fn find(s: &Session, flow: &Flow, users: &Users, unread: &FxHashSet<Id>, blocks: Loop) -> Option<Pair> {
        let (ctx, cfg) = (&*s.ctx, &flow.cfg);
        let first = body_at(ctx, flow, blocks)?;
        let is_link = |block: usize| {
            cfg.merge(block).is_none() && cfg.successors(block) == [block + 1] && cfg.predecessors(block).len() == 1
        };
        let next =
            (blocks.merge..cfg.blocks().len()).find(|&block| !is_link(block)).filter(|&next| next > blocks.merge)?;
        let is_plain = |block: usize| {
            flow.constructs.merge_of(block).is_none() && flow.constructs.continue_of(block).is_none_or(|of| of == block)
        };
        let second = body_at(ctx, flow, Loop::at(cfg, next).filter(|_| (blocks.merge + 1..=next).all(is_plain))?)?;
        let pair = Pair { first, second };

        let same = |a: Id, b: Id| {
            a == b || (a, b) == (first.counter, second.counter) || (ctx.is_constant(a) && ctx.same_content(a, b))
        };
        let [test, other_test] = [first, second].map(|body| ctx.arg(body.simple.branch, 0));
        let [leaves_if_true, other_leaves] =
            [first, second].map(|body| ctx.arg(body.simple.branch, 2) == body.simple.onward);
        let counts_alike = first.step == second.step
            && same(first.simple.initial(ctx, first.counter), second.simple.initial(ctx, second.counter))
            && (ctx.op(test), leaves_if_true) == (ctx.op(other_test), other_leaves)
            && matches!(ctx.op(test), Op(170..=179))
            && ctx.args(test).zip(ctx.args(other_test)).all(|(a, b)| same(a, b));

        let is_dead_store = |inst: Id| ctx.op(inst) == Op::Store && unread.contains(&ctx.arg(inst, 0));
        let is_result = |value: Id| {
            is_inside(ctx, flow, blocks, value)
                || (ctx.op(value) == Op::Phi && ctx.parent(value) == cfg.label(blocks.merge))
        };
        let independent = |inst: Id| !ctx.args(inst).any(is_result);
        let can_go_first = |inst: Id| {
            ctx.op(inst) == Op::Phi
                || ((is_dead_store(inst) || ctx.effects(inst) == Effects::PURE) && independent(inst))
        };
        let is_apart = loop_insts(ctx, flow, pair.between()).all(can_go_first)
            && loop_insts(ctx, flow, second.simple.blocks).all(independent);
        // What the second loop computes before its test no longer runs after the last iteration.
        let stays_within = |inst: Id| {
            ctx.op(inst) == Op::Phi && ctx.parent(inst) == second.simple.header
                || users.of(inst).iter().all(|&user| is_inside(ctx, flow, second.simple.blocks, user))
        };
        (counts_alike && is_apart && loop_insts(ctx, flow, second.simple.blocks).all(stays_within)).then_some(())?;

        let (early, late) = (Body::accesses(ctx, flow, first.simple)?, Body::accesses(ctx, flow, second.simple)?);
        let may_pass = |a: Id| {
            is_dead_store(a) || late.iter().all(|&b| keeps_order(s, flow, [Some(first), Some(second)], [a, b], false))
        };
        // A load before the first loop's test runs once more, after everything.
        let tests_memory =
            loop_insts(ctx, flow, Loop { merge: first.simple.exit + 1, ..blocks }).any(|inst| ctx.op(inst) == Op::Load);
        (!tests_memory && early.into_iter().all(may_pass)).then_some(pair)
    }

    /// The blocks between the loops, as a range.
    fn between(&self) -> Loop {
        Loop {
            header: self.first.simple.blocks.merge,
            merge: self.second.simple.blocks.header,
            ..self.first.simple.blocks
        }
    }

    fn fuse(self, ctx: &mut Context, flow: &Flow) {
        let (cfg, first, second) = (&flow.cfg, self.first.simple, self.second.simple);
        let before = preheader(ctx, flow, first.blocks);
        for &block in &cfg.blocks()[self.between().blocks()] {
            for inst in ctx.take_insts(block) {
                match ctx.op(inst) {
                    Op::Phi => replace_value(ctx, inst, ctx.arg(inst, 0)),
                    op if op == Op::Branch || ctx.is_debug(inst) => {}
                    _ => ctx.append_to_body(before, inst),
                }
            }
            ctx.remove(block);
        }
        ctx.rename_predecessor(first.header, first.latch, second.latch);
        for phi in ctx.phis(second.header).to_vec() {
            if phi == self.second.counter {
                replace_value(ctx, phi, self.first.counter);
            } else {
                let entries = [second.initial(ctx, phi), before, second.next(ctx, phi), second.latch];
                ctx.rewrite_mixed(phi, Op::Phi, Operand::list(&entries, &[]));
                ctx.insert(first.header, 0, &[phi]);
            }
        }
        let (merge, exit) = (cfg.label(second.blocks.merge), cfg.label(first.exit));
        let loop_merge = ctx.merge_inst(first.header).unwrap_or_default();
        ctx.set_arg(loop_merge, 0, merge);
        ctx.set_arg(loop_merge, 1, cfg.label(second.blocks.continue_target));
        ctx.retarget(exit, cfg.label(first.blocks.merge), merge);
        ctx.rename_predecessor(merge, cfg.label(second.exit), exit);
        ctx.retarget(first.latch, first.header, second.header);
        ctx.take_merge_inst(second.header);
        end_in_branch(ctx, cfg.label(second.exit), second.onward);
        ctx.retarget(second.latch, second.header, first.header);
    }
}
