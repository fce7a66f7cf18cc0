//! Code that never runs, and calls that change nothing.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::donor::transplant;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::{Place, Spot};
use crate::variant::{Ref, Variant};
use rustc_hash::FxHashSet;
use spirel_binary::Module;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Id, Operand};
use spirel_opt::edit;

record! {
    /// An empty block under a condition that never selects it.
    AddDeadBlock { before: Place, condition: bool }
}

impl Transform for AddDeadBlock {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(AddDeadBlock { before: p.v.name_spot(p.spot()?), condition: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (spot, condition) = (v.cut_spot(self.before)?, self.condition);
        effect(move |v| {
            let rest = v.open(spot);
            let dead = v.block_after(spot.block);
            v.fill(spot.block).fork_always(condition, rest, dead, Some(rest));
            v.fill(dead).branch(rest);
            v.facts.add(dead, Fact::Dead);
        })
    }
}

/// A branch from a place to the block with this number, which is never taken.
fn dead_edge(v: &Variant, spot: Spot, target: usize, condition: bool) -> Option<Effect> {
    let flow = v.flow(spot.function);
    require!(flow.cfg.is_reachable(target) && v.can_gain_edges(spot.function) && !v.is_continuing(spot));
    let target = flow.cfg.label(target);
    require!(v.phis(target).iter().all(|&phi| v.is_data(v.ty(phi))));
    effect(move |v| {
        let rest = v.open(spot);
        v.fill(spot.block).fork_always(condition, rest, target, None);
        for phi in v.phis(target).to_vec() {
            let zero = v.ctx.null(v.ty(phi));
            v.ctx.extend_operands(phi, Operand::list(&[zero, spot.block], &[]));
        }
        edit::restore_dominance(&mut v.ctx, spot.function);
    })
}

/// A place within a construct: in the block that a header's branch leads to, or one that follows it.
fn spot_under(p: &mut Picker, merges: &[Op]) -> Option<Place> {
    let v = p.v;
    let header = v.end_of(v.parent(v.get(p.with_op(merges)?)?))?;
    let flow = v.flow(header.function);
    let block = p.among(header.number + 1..flow.cfg.merge(header.number)?)?;
    Some(v.name_spot(p.spot_in(flow.cfg.label(block))?))
}

choices!(Construct { Innermost, LoopOrSwitch, Loop });

record! {
    /// A branch out of a construct, which is never taken.
    AddDeadBreak { before: Place, out_of: Construct, condition: bool }
}

impl Transform for AddDeadBreak {
    fn propose(p: &mut Picker) -> Option<Self> {
        let before = spot_under(p, &[Op::LoopMerge, Op::SelectionMerge])?;
        let out_of = if p.is_for_wgsl { Construct::LoopOrSwitch } else { p.one_of(Construct::ALL)? };
        Some(AddDeadBreak { before, out_of, condition: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.cut_spot(self.before)?;
        let flow = v.flow(spot.function);
        let header = match self.out_of {
            Construct::Innermost => flow.constructs.header(spot.number),
            Construct::LoopOrSwitch => flow.constructs.breakable(spot.number),
            Construct::Loop => flow.constructs.loop_header(spot.number),
        };
        dead_edge(v, spot, flow.cfg.merge(header?)?, self.condition)
    }
}

record! {
    /// A branch to a loop's continue target, which is never taken.
    AddDeadContinue { before: Place, condition: bool }
}

impl Transform for AddDeadContinue {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(AddDeadContinue { before: spot_under(p, &[Op::LoopMerge])?, condition: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.cut_spot(self.before)?;
        let flow = v.flow(spot.function);
        dead_edge(v, spot, flow.cfg.continue_target(flow.constructs.loop_header(spot.number)?)?, self.condition)
    }
}

choices!(Exit { Return, Kill, Unreachable });

record! {
    /// Ends a dead block by leaving the function instead of branching on.
    AddDeadExit { block: Ref, exit: Exit }
}

impl Transform for AddDeadExit {
    fn propose(p: &mut Picker) -> Option<Self> {
        let exit = p.one_of(Exit::ALL).filter(|&exit| !(p.is_for_wgsl && exit == Exit::Unreachable))?;
        Some(AddDeadExit { block: p.v.name_of(p.dead_spot()?.block), exit })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (end, exit) = (v.block_end(self.block)?, self.exit);
        let (last, result, flow) = (v.terminator(end.block), v.ty(end.function), v.flow(end.function));
        require!(
            v.op(last) == Op::Branch && v.merge_inst(end.block).is_none() && v.is_dead(end) && !v.is_continuing(end)
        );
        let next = flow.cfg.successors(end.number)[0];
        let is_other_way_in = |&from: &usize| from != end.number && from < next && flow.cfg.is_reachable(from);
        require!(next > end.number && flow.cfg.predecessors(next).iter().any(is_other_way_in));
        require!(match exit {
            Exit::Return => v.op(result) == Op::TypeVoid || v.is_data(result),
            Exit::Kill => v.traits.is_fragment,
            Exit::Unreachable => true,
        });
        effect(move |v| {
            for phi in v.phis(v.arg(last, 0)).to_vec() {
                v.ctx.retain_incoming(phi, |_, _, from| from != end.block);
            }
            v.detach(last);
            match exit {
                Exit::Return => v.fill(end.block).return_zero(result),
                Exit::Kill => _ = v.fill(end.block).add(Op::Kill, Id::NONE, &[], &[]),
                Exit::Unreachable => _ = v.fill(end.block).add(Op::Unreachable, Id::NONE, &[], &[]),
            }
            v.ctx.sort_blocks(end.function);
        })
    }
}

record! {
    /// The functions of a small module, which was cut from a donor. Unless they were made safe, they are dead.
    AddFunction { safe: bool, module: Vec<u32> }
}

impl Transform for AddFunction {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (donor, safe) = (p.donors.get(p.below(p.donors.len()) as usize)?, p.coin());
        Some(AddFunction { safe, module: donor.extract(p.below(donor.donations.len()) as usize, safe)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let module = Module::parse(&self.module[..]).ok().filter(|_| v.traits.is_shader)?;
        spirel_val::validate(&module, &Default::default()).ok()?;
        let (from, safe) = (Context::load(&module).ok()?, self.safe);
        // A trial run, because a failure would leave half a function behind.
        transplant(&from, &from.functions(), &mut Context::new(v.header.version), false)?;
        effect(move |v| {
            let Some(copies) = transplant(&from, &from.functions(), &mut v.ctx, false) else { return };
            copies
                .functions
                .iter()
                .for_each(|&copy| v.facts.add(copy, if safe { Fact::SafeToCall } else { Fact::Dead }));
            for variable in copies.privates {
                v.share_private(variable);
                v.facts.add(variable, Fact::IrrelevantPointee);
            }
        })
    }
}

fn callees(v: &Variant, function: Id) -> impl Iterator<Item = Id> {
    v.function_insts(function).filter(|&inst| v.op(inst) == Op::FunctionCall).map(|call| v.arg(call, 0))
}

/// Whether running `function` can involve `wanted`.
pub(super) fn leads_to(v: &Variant, function: Id, wanted: Id) -> bool {
    let (mut pending, mut seen) = (vec![function], FxHashSet::from_iter([function]));
    while let Some(next) = pending.pop() {
        pending.extend(callees(v, next).filter(|&callee| seen.insert(callee)));
    }
    seen.contains(&wanted)
}

record! {
    /// Calls a function that is safe to call. In dead code it may also be a dead one, or one that is called
    /// there anyway. An argument that does not fit is zero, or a new variable.
    AddCall { function: Ref, arguments: Vec<Ref>, before: Place }
}

impl Transform for AddCall {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, spot) = (p.v, p.spot_often_dead()?);
        let is_dead = v.is_dead(spot);
        let is_callable = |&id: &Id| v.facts.has(id, Fact::SafeToCall) || (is_dead && v.facts.has(id, Fact::Dead));
        let own_callees = callees(v, spot.function).filter(|_| is_dead).take(2);
        let function = p.among(v.functions().into_iter().filter(is_callable).chain(own_callees))?;
        let mut argument = |ty: Id| match v.is_pointer_type(ty) {
            true => {
                p.pointer(spot, &|id| v.ty(id) == ty && v.op(id) == Op::Variable).map_or(Ref::NONE, |id| v.name_of(id))
            }
            false => p.filler(spot, ty),
        };
        let arguments = v.params(function).iter().map(|&param| argument(v.ty(param))).collect();
        Some(AddCall { function: v.name_of(function), arguments, before: v.name_spot(spot) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (function, spot) = (v.definition(self.function)?, v.spot(self.before)?);
        let (is_safe, is_dead) = (v.facts.has(function, Fact::SafeToCall), v.is_dead(spot));
        let is_called_anyway = || callees(v, spot.function).any(|callee| callee == function);
        require!(is_safe || (is_dead && (v.facts.has(function, Fact::Dead) || is_called_anyway())));
        require!(!leads_to(v, function, spot.function));
        let mut arguments: Vec<(Id, Option<Id>)> = Vec::new();
        for (position, ty) in v.params(function).iter().map(|&param| v.ty(param)).enumerate() {
            let name = self.arguments.get(position).copied().unwrap_or_default();
            let given = if v.is_data(ty) {
                v.filler(name, ty, spot)
            } else {
                require!(v.is_data(v.pointee(ty)) && !v.is_decorated(ty));
                require!(matches!(v.storage_class(ty), StorageClass::Function | StorageClass::Private));
                let is_new = |id: Id| !arguments.iter().any(|&(_, earlier)| earlier == Some(id));
                let fits = |&id: &Id| v.ty(id) == ty && v.op(id) == Op::Variable && v.is_own(id) && is_new(id);
                // Parameters must not alias each other, or the private variables that the function uses itself.
                let is_harmless = |&id: &Id| is_dead || (v.has_irrelevant_pointee(id) && v.parent(id).is_some());
                v.pointer(name, spot).filter(fits).filter(is_harmless)
            };
            arguments.push((ty, given));
        }
        effect(move |v| {
            let (mut operands, next) = (vec![function], v.insts(spot.block)[spot.index]);
            for (ty, given) in arguments {
                let home = (v.storage_class(ty) == StorageClass::Function).then_some(spot.function);
                operands.push(match given {
                    None if v.is_pointer_type(ty) => v.add_variable(home, v.pointee(ty)),
                    _ => v.or_null(given, ty),
                });
            }
            let call = v.build_before(next, |b| b.add(Op::FunctionCall, b.ty(function), &operands, &[]));
            if is_safe {
                v.facts.add_irrelevant(call);
            }
        })
    }
}
