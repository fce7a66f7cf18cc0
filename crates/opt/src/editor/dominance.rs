//! Carries values to uses that their definitions no longer dominate. Each goes through a variable,
//! which the editor turns into phis once the edges are final.

use super::Editor;
use super::handles::Remaker;
use super::join::{carrier_type, resize};
use crate::analysis::passage::is_remade;
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Builder, Context, Id};

impl Editor<'_> {
    pub(super) fn restore_dominance(&mut self) {
        let flow = self.current_flow();
        self.carry(|home, block| !flow.dominators().dominates(home, block));
    }

    /// Makes each use in a `block` independent of its value's `home`, where `is_cut_off(home, block)`.
    /// The control flow stays as it is.
    pub fn carry(&mut self, is_cut_off: impl Fn(usize, usize) -> bool) {
        let (flow, facts, ctx) = (self.current_flow(), self.facts, &mut *self.ctx);
        let (cfg, is_cut_off) = (&flow.cfg, &is_cut_off);
        let (mut variables, mut order): (FxHashMap<Id, Id>, Vec<Id>) = Default::default();
        let mut reload = |b: &mut Builder, value: Id| {
            if is_remade(b, value) {
                return None;
            }
            let ty = b.ty(value);
            let carrier = carrier_type(b, &facts, ty);
            let variable = *variables.entry(value).or_insert_with(|| {
                order.push(b.create_local(carrier));
                order[order.len() - 1]
            });
            let carried = b.load(variable);
            let value_here = resize(b, carried, ty);
            b.pass_on_warnings(value, value_here);
            Some(value_here)
        };
        let missing_in = |block: usize| {
            move |ctx: &Context, value: Id| cfg.block_of(ctx, value).is_some_and(|home| is_cut_off(home, block))
        };
        for block in cfg.numbers().filter(|&block| cfg.is_reachable(block)) {
            let (label, is_missing) = (cfg.label(block), missing_in(block));
            let (tail, last) = (ctx.insts(label)[ctx.body_end(label)], ctx.terminator(label));
            ctx.rebuild_block(label, |b, inst| {
                // What the terminator needs must come before the merge instruction.
                for user in [inst, if inst == tail { last } else { Id::NONE }] {
                    while let Some(value) = { b.args(user).find(|&arg| b.op(user) != Op::Phi && is_missing(b, arg)) } {
                        let stand_in = match b.is_debug(user) {
                            true => b.undef_like(value),
                            false => Remaker::default().remake(b, value, &is_missing, &mut reload),
                        };
                        b.map_args(user, |_, arg| if arg == value { stand_in } else { arg });
                    }
                }
            });
            for phi in ctx.phis(label).to_vec() {
                for (entry, (value, from)) in ctx.incoming(phi).enumerate().collect::<Vec<_>>() {
                    let is_missing = missing_in(cfg.number(ctx, from));
                    if cfg.is_reachable(cfg.number(ctx, from)) && is_missing(ctx, value) {
                        let remake = |b: &mut Builder| Remaker::default().remake(b, value, &is_missing, &mut reload);
                        let stand_in = ctx.build_at(from, ctx.body_end(from), remake);
                        ctx.set_arg(phi, 2 * entry, stand_in);
                    }
                }
            }
        }
        if order.is_empty() {
            return;
        }
        let mut unsaved = Vec::new();
        ctx.rebuild_function(self.function, |b, inst| {
            if b.op(inst) != Op::Phi {
                for (variable, value) in unsaved.drain(..) {
                    let carried = resize(b, value, b.pointee_of(variable));
                    b.store(variable, carried);
                }
            }
            unsaved.extend(variables.get(&inst).map(|&variable| (variable, inst)));
        });
        ctx.add_locals(self.function, &order);
        self.dirty.stand_ins.extend(order);
    }

    /// Lets new edges lead to a block without touching its phis. Each becomes a variable for now.
    pub fn loosen_phis(&mut self, block: Id) {
        let phis = self.ctx.phis(block).to_vec();
        let variables: Vec<Id> = phis.iter().map(|&phi| demote_phi(self.ctx, phi)).collect();
        self.ctx.add_locals(self.function, &variables);
        self.dirty.stand_ins.extend(variables);
    }
}

/// Makes a phi a load of a new variable, which each predecessor writes. The caller places the
/// variable, and sees to it that no phi stays behind the load.
pub(super) fn demote_phi(ctx: &mut Context, phi: Id) -> Id {
    let variable = ctx.create_local(ctx.ty(phi));
    for (value, from) in ctx.incoming(phi).filter(|&(value, _)| ctx.op(value) != Op::Undef).collect::<Vec<_>>() {
        ctx.build_at(from, ctx.body_end(from), |b| b.store(variable, value));
    }
    ctx.rewrite(phi, Op::Load, &[variable], &[]);
    variable
}
