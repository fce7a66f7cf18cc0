//! Moves code between functions, and changes how values get there.

use super::dead::leads_to;
use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::Place;
use crate::region::Isolated;
use crate::variant::{Ref, Variant};
use rustc_hash::FxHashSet;
use spirel_grammar::{FunctionControl, Op, StorageClass};
use spirel_ir::{Id, Loc, Operand, RawFlow};
use spirel_opt::edit;

const LARGEST_INLINED: usize = 250;
const MOST_PARAMETERS: usize = 16;

record! {
    /// Replaces a call by a copy of its callee.
    InlineCall { call: Ref }
}

impl Transform for InlineCall {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(InlineCall { call: p.with_op(&[Op::FunctionCall])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (call, spot) =
            v.code(self.call).filter(|&(call, spot)| v.op(call) == Op::FunctionCall && v.can_part(spot))?;
        let callee = v.arg(call, 0);
        require!(
            (1..=LARGEST_INLINED).contains(&v.function_insts(callee).count()) && !leads_to(v, callee, spot.function)
        );
        require!(!v.is_continuing(spot) || !v.function_insts(callee).any(|inst| v.op(inst).is_abort()));
        require!(v.op(v.ty(call)) == Op::TypeVoid || v.is_data(v.ty(call)));
        effect(move |v| {
            // The callee may need all the uses of a parameter to agree.
            v.ctx.args(call).for_each(|argument| v.facts.forget(argument, Fact::Irrelevant));
            edit::inline_call(&mut v.ctx, call);
        })
    }
}

fn new_struct(v: &mut Variant, values: &[Id]) -> Id {
    let members: Vec<Id> = values.iter().map(|&value| v.ty(value)).collect();
    v.ctx.intern(Op::TypeStruct, Id::NONE, Operand::list(&members, &[]))
}

record! {
    /// Moves a region into a new function, which returns the values that are used later.
    OutlineRegion { from: Place, to: Place }
}

impl Transform for OutlineRegion {
    fn propose(p: &mut Picker) -> Option<Self> {
        p.region().map(|(from, to)| OutlineRegion { from, to })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let region = v.region(self.from, self.to)?;
        require!(!region.insts.iter().any(|&inst| v.op(inst).is_return() || v.op(inst).is_abort() || v.is_debug(inst)));
        let (outputs, mut seen) = (v.outputs(&region)?, FxHashSet::from_iter(region.insts.iter().copied()));
        let is_local = |&arg: &Id| v.parent(arg).is_some() && v.op(arg) != Op::Label;
        let used = region.insts.iter().flat_map(|&inst| v.args(inst));
        let inputs: Vec<Id> = used.filter(is_local).filter(|&arg| seen.insert(arg)).collect();
        let can_pass = |&input: &Id| {
            let is_variable = matches!(v.op(input), Op::Variable | Op::FunctionParameter)
                && v.data_behind(input).is_some()
                && v.storage_class(v.ty(input)) == StorageClass::Function;
            (is_variable || v.is_data(v.ty(input))) && v.is_unadorned(input) && v.is_available(input, region.from)
        };
        require!(inputs.iter().all(can_pass) && inputs.len().max(outputs.len()) <= MOST_PARAMETERS);
        effect(move |v| {
            let (caller, Isolated { head, blocks, last, exit }) = (region.from.function, v.isolate(&region));
            let result = match outputs[..] {
                [] => v.ctx.type_void(),
                [only] => v.ty(only),
                _ => new_struct(v, &outputs),
            };
            let types: Vec<Id> = inputs.iter().map(|&input| v.ty(input)).collect();
            let ty = v.ctx.type_function(result, &types);
            let function = v.ctx.add_function(ty, FunctionControl::None);

            v.detach(v.terminator(last));
            let mut b = v.fill(last);
            let returned = if outputs.len() > 1 {
                vec![b.add(Op::CompositeConstruct, result, &outputs, &[])]
            } else {
                outputs.clone()
            };
            b.add(if returned.is_empty() { Op::Return } else { Op::ReturnValue }, Id::NONE, &returned, &[]);
            v.redirect(&blocks, &inputs.iter().copied().zip(v.params(function).iter().copied()).collect::<Vec<_>>());
            // Lines and scopes belong to the caller.
            region.insts.iter().for_each(|&inst| v.ctx.set_loc(inst, Loc::NONE));
            let staying: Vec<Id> = v.blocks(caller).iter().copied().filter(|block| !blocks.contains(block)).collect();
            v.ctx.set_blocks(function, blocks);

            let call = v.ctx.create(Op::FunctionCall, result, &[&[function], &inputs[..]].concat(), &[]);
            let mut b = v.fill(head);
            b.place(call);
            let part = |(&output, at)| (output, if outputs.len() == 1 { call } else { b.extract(call, &[at]) });
            let parts: Vec<(Id, Id)> = outputs.iter().zip(0..).map(part).collect();
            b.branch(exit);
            v.redirect(&staying, &parts);
            v.ctx.set_blocks(caller, staying);
        })
    }
}

record! {
    /// Gives a function a single return.
    MergeReturns { function: Ref }
}

fn has_several_returns(v: &Variant, function: Id) -> bool {
    v.blocks(function).iter().filter(|&&block| v.op(v.terminator(block)).is_return()).count() > 1
}

impl Transform for MergeReturns {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        p.among(v.functions().into_iter().filter(|&id| has_several_returns(v, id)))
            .map(|id| MergeReturns { function: v.name_of(id) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let function = v.definition(self.function).filter(|&function| has_several_returns(v, function))?;
        require!(v.op(v.ty(function)) == Op::TypeVoid || v.is_data(v.ty(function)));
        effect(move |v| edit::merge_returns(&mut v.ctx, function))
    }
}

const EARLY_TERMINATORS: &[Op] = &[Op::Kill, Op::TerminateInvocation, Op::Unreachable];

record! {
    /// Calls a function that ends the invocation, instead of doing so in place.
    WrapEarlyTerminator { terminator: Ref }
}

impl Transform for WrapEarlyTerminator {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(WrapEarlyTerminator { terminator: p.with_op(EARLY_TERMINATORS)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (last, spot) = v.code(self.terminator).filter(|&(last, _)| EARLY_TERMINATORS.contains(&v.op(last)))?;
        let (op, result) = (v.op(last), v.ty(spot.function));
        require!(v.blocks(spot.function).len() > 1 && (v.op(result) == Op::TypeVoid || v.is_data(result)));
        effect(move |v| {
            let void = v.ctx.type_void();
            let ty = v.ctx.type_function(void, &[]);
            let wrapper = v.ctx.add_function(ty, FunctionControl::None);
            let body = v.ctx.add_block(wrapper);
            v.fill(body).add(op, Id::NONE, &[], &[]);
            v.detach(last);
            v.fill(spot.block).add(Op::FunctionCall, void, &[wrapper], &[]);
            v.fill(spot.block).return_zero(result);
        })
    }
}

/// A function whose signature is the module's own affair.
struct Signature {
    function: Id,
    params: Vec<Id>,
    calls: Vec<Id>,
}

impl Signature {
    fn propose(p: &mut Picker) -> Option<(Ref, usize)> {
        let callee = p.v.arg(p.v.get(p.with_op(&[Op::FunctionCall])?)?, 0);
        Some((p.v.name_of(callee), p.v.params(callee).len()))
    }

    fn new(v: &Variant, name: Ref) -> Option<Signature> {
        let function = v
            .definition(name)
            .filter(|&id| v.linkage(id).is_none() && !v.entry_functions().any(|entry| entry == id))?;
        let code = v.functions().into_iter().flat_map(|caller| v.function_insts(caller));
        let calls: Vec<Id> =
            code.filter(|&inst| v.args(inst).any(|arg| arg == function) && !v.is_debug(inst)).collect();
        require!(calls.iter().all(|&call| v.op(call) == Op::FunctionCall && v.parent(v.parent(call)) != function));
        Some(Signature { function, params: v.params(function).to_vec(), calls })
    }

    /// Whether a parameter is data that can reach the function in another way.
    fn is_movable(&self, v: &Variant, position: usize) -> bool {
        self.params.get(position).is_some_and(|&param| v.is_data(v.ty(param)) && v.is_unadorned(param))
    }

    /// Gives the function these parameters, and each call the arguments that `pass` makes of its old ones.
    fn change(&self, v: &mut Variant, params: Vec<Id>, pass: impl Fn(&mut Variant, Id, Vec<Id>) -> Vec<Id>) {
        let types: Vec<Id> = params.iter().map(|&param| v.ty(param)).collect();
        let ty = v.ctx.type_function(v.ty(self.function), &types);
        v.ctx.set_arg(self.function, 1, ty);
        v.ctx.set_params(self.function, params);
        for &call in &self.calls {
            let old = v.args(call).skip(1).collect();
            let arguments = pass(v, call, old);
            v.ctx.rewrite(call, Op::FunctionCall, &[&[self.function], &arguments[..]].concat(), &[]);
        }
    }

    /// Replaces a parameter by what `read` computes at the start of the function.
    fn read_at_entry(&self, v: &mut Variant, param: Id, read: impl FnOnce(&mut spirel_ir::Builder) -> Id) {
        let entry = v.blocks(self.function)[0];
        let value = v.ctx.build_at(entry, v.body_start(entry), read);
        v.ctx.replace(param, value);
    }
}

record! {
    /// Adds an irrelevant parameter. If its type is gone, it is an integer.
    AddParameter { function: Ref, ty: Ref }
}

impl Transform for AddParameter {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(AddParameter { function: Signature::propose(p)?.0, ty: p.v.name_of(p.data_type()?) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (signature, ty) = (Signature::new(v, self.function)?, v.get(self.ty).filter(|&ty| v.is_data(ty)));
        require!(signature.params.len() < MOST_PARAMETERS);
        effect(move |v| {
            let ty = ty.unwrap_or_else(|| v.ctx.type_int(32, false));
            let (param, zero) = (v.ctx.create(Op::FunctionParameter, ty, &[], &[]), v.ctx.null(ty));
            v.facts.add_irrelevant(param);
            signature.change(v, [&signature.params[..], &[param]].concat(), |v, call, mut arguments| {
                arguments.push(v.build_before(call, |b| b.apply(Op::CopyObject, &[zero])));
                v.facts.add_irrelevant(arguments[arguments.len() - 1]);
                arguments
            });
        })
    }
}

/// Whether a list holds each number below `count` once.
pub(super) fn is_permutation(order: &[usize], count: usize) -> bool {
    count > 1 && order.len() == count && (0..count).all(|position| order.contains(&position))
}

record! {
    /// Reorders a function's parameters.
    PermuteParameters { function: Ref, order: Vec<usize> }
}

impl Transform for PermuteParameters {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (function, count) = Signature::propose(p)?;
        Some(PermuteParameters { function, order: p.permutation(count) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (signature, order) = (Signature::new(v, self.function)?, self.order.clone());
        require!(is_permutation(&order, signature.params.len()));
        let permuted = move |list: &[Id]| order.iter().map(|&position| list[position]).collect();
        effect(move |v| signature.change(v, permuted(&signature.params), |_, _, arguments| permuted(&arguments)))
    }
}

record! {
    /// Passes some parameters together in a struct.
    PackParameters { function: Ref, positions: Vec<usize> }
}

impl Transform for PackParameters {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, (function, count)) = (p.v, Signature::propose(p)?);
        let params = v.params(v.get(function)?);
        Some(PackParameters {
            function,
            positions: (0..count).filter(|&at| v.is_data(v.ty(params[at])) && p.coin()).collect(),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (signature, positions) = (Signature::new(v, self.function)?, self.positions.clone());
        require!(!positions.is_empty() && positions.is_sorted_by(|a, b| a < b));
        require!(positions.iter().all(|&position| signature.is_movable(v, position)));
        let split = move |list: &[Id]| {
            [true, false].map(|is_packed| {
                (0..list.len()).filter(|at| positions.contains(at) == is_packed).map(|at| list[at]).collect::<Vec<Id>>()
            })
        };
        effect(move |v| {
            let [packed, mut params] = split(&signature.params);
            let ty = new_struct(v, &packed);
            let whole = v.ctx.create(Op::FunctionParameter, ty, &[], &[]);
            params.push(whole);
            signature.change(v, params, |v, call, arguments| {
                let [packed, mut arguments] = split(&arguments);
                arguments.push(v.build_before(call, |b| b.add(Op::CompositeConstruct, ty, &packed, &[])));
                arguments
            });
            packed
                .into_iter()
                .zip(0..)
                .for_each(|(param, at)| signature.read_at_entry(v, param, |b| b.extract(whole, &[at])));
        })
    }
}

record! {
    /// Passes a parameter through a private variable.
    PassParameterThroughGlobal { function: Ref, position: usize }
}

impl Transform for PassParameterThroughGlobal {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (function, count) = Signature::propose(p)?;
        Some(PassParameterThroughGlobal { function, position: p.below(count) as usize })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (signature, position) = (Signature::new(v, self.function)?, self.position);
        require!(v.traits.is_shader && signature.is_movable(v, position));
        effect(move |v| {
            let mut params = signature.params.clone();
            let param = params.remove(position);
            let variable = v.add_variable(None, v.ty(param));
            signature.change(v, params, |v, call, mut arguments| {
                let argument = arguments.remove(position);
                v.build_before(call, |b| b.store(variable, argument));
                arguments
            });
            signature.read_at_entry(v, param, |b| b.load(variable));
        })
    }
}
