//! Declarations, and new values that are known to equal old ones.

use super::{Effect, Record, Transform, effect};
use crate::build::Build;
use crate::facts::{Equation, Fact};
use crate::picker::Picker;
use crate::place::{Place, Spot};
use crate::variant::{Ref, Variant};
use serde::{Deserialize, Serialize};
use spirel_grammar::Op;
use spirel_ir::{Id, Operand};
use spirel_opt::edit;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Declaration {
    /// With these bits in every lane.
    Constant(u64),
    Vector(u32),
    Array(u32),
    /// Of the type and these further members.
    Struct(Vec<Ref>),
    /// In this function.
    Local(Ref),
    Private,
}

record! {
    /// Declares a constant, a composite type, or a variable whose contents are irrelevant.
    Declare { ty: Ref, what: Declaration }
}

impl Transform for Declare {
    fn propose(p: &mut Picker) -> Option<Self> {
        let ty = p.v.name_of(p.data_type()?);
        let what = match p.below(8) {
            0 => Declaration::Constant(p.word().into()),
            1 => Declaration::Vector(2 + p.below(3)),
            2 => Declaration::Array(1 + p.below(5)),
            3 => Declaration::Struct((0..p.below(3)).filter_map(|_| Some(p.v.name_of(p.data_type()?))).collect()),
            4 => Declaration::Private,
            _ => Declaration::Local(p.v.name_of(p.spot()?.function)),
        };
        Some(Declare { ty, what })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let data_type = |name: Ref| v.get(name).filter(|&ty| v.is_data(ty));
        let ty = data_type(self.ty)?;
        let variable = move |function: Option<Id>| {
            effect(move |v| {
                let variable = v.add_variable(function, ty);
                v.facts.add(variable, Fact::IrrelevantPointee);
            })
        };
        match self.what {
            Declaration::Constant(bits) if v.is_number(ty) => effect(move |v| _ = v.ctx.constant(ty, bits)),
            Declaration::Vector(count @ 2..=4) if v.is_number(ty) && v.lanes_of(ty) == 1 => {
                effect(move |v| _ = v.ctx.type_vector(ty, count))
            }
            Declaration::Array(count @ 1..=8) => effect(move |v| {
                let length = v.ctx.constant_u32(count);
                v.ctx.intern(Op::TypeArray, Id::NONE, Operand::list(&[ty, length], &[]));
            }),
            Declaration::Struct(ref others) if others.len() < 8 => {
                let members: Vec<Id> =
                    [self.ty].iter().chain(others).map(|&name| data_type(name)).collect::<Option<_>>()?;
                effect(move |v| _ = v.ctx.intern(Op::TypeStruct, Id::NONE, Operand::list(&members, &[])))
            }
            Declaration::Local(function) => variable(Some(v.definition(function)?)),
            Declaration::Private if v.traits.is_shader => variable(None),
            _ => None,
        }
    }
}

choices!(Form { AddZero, SubtractZero, MultiplyByOne, Copy, OrFalse, AndTrue, BitwiseOrZero, BitwiseXorZero });

impl Form {
    /// The operation and the constant that leave every value of a type as it is.
    fn identity(self, v: &Variant, ty: Id) -> Option<(Op, u64)> {
        require!(v.is_number(ty));
        let scalar = v.scalar_of(ty);
        let width = v.literal(scalar, 0);
        Some(match (self, v.op(scalar)) {
            (Form::AddZero, Op::TypeInt) => (Op::IAdd, 0),
            (Form::SubtractZero, Op::TypeInt) => (Op::ISub, 0),
            (Form::MultiplyByOne, Op::TypeInt) => (Op::IMul, 1),
            (Form::BitwiseOrZero, Op::TypeInt) => (Op::BitwiseOr, 0),
            (Form::BitwiseXorZero, Op::TypeInt) => (Op::BitwiseXor, 0),
            (Form::OrFalse, Op::TypeBool) => (Op::LogicalOr, 0),
            (Form::AndTrue, Op::TypeBool) => (Op::LogicalAnd, 1),
            (_, Op::TypeFloat) if v.traits.flushes_denormals => return None,
            // The zero is negative, because -0.0 + 0.0 is 0.0.
            (Form::AddZero, Op::TypeFloat) => (Op::FAdd, 1 << (width - 1)),
            (Form::SubtractZero, Op::TypeFloat) => (Op::FSub, 0),
            (Form::MultiplyByOne, Op::TypeFloat) => match width {
                16 => (Op::FMul, 0x3C00),
                32 => (Op::FMul, 1f32.to_bits().into()),
                _ => (Op::FMul, 1f64.to_bits()),
            },
            _ => return None,
        })
    }
}

record! {
    /// A copy of a value or pointer, or the result of an operation that leaves it as it is.
    AddSynonym { value: Ref, before: Place, form: Form }
}

impl Transform for AddSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        if p.below(8) == 0 && !p.is_for_wgsl {
            let site = p.site(&|value| v.is_own(value))?;
            return Some(AddSynonym { value: v.name_of(site.value), before: v.name_spot(site.spot), form: Form::Copy });
        }
        let form = p.one_of(Form::ALL)?;
        let (value, before) = p.used_value(&|value| form == Form::Copy || form.identity(v, v.ty(value)).is_some())?;
        let ty = v.ty(v.get(value)?);
        if let Some((_, bits)) = form.identity(v, ty).filter(|&(_, bits)| v.find_constant(ty, bits).is_none()) {
            p.prelude.push(Record::Declare(Declare { ty: v.name_of(ty), what: Declaration::Constant(bits) }));
        }
        Some(AddSynonym { value, before, form })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let own_pointer = || v.pointer(self.value, spot).filter(|&pointer| v.is_own(pointer));
        let value = v.firm_value(self.value, spot).or_else(own_pointer)?;
        let (op, operands) = if self.form == Form::Copy {
            (Op::CopyObject, vec![value])
        } else {
            let (op, bits) = self.form.identity(v, v.ty(value))?;
            // Such a float may carry the bits of a NaN or a denormal.
            require!(!(v.op(value) == Op::Bitcast && v.is_float(v.ty(value))));
            (op, vec![value, v.find_constant(v.ty(value), bits)?])
        };
        effect(move |v| {
            let synonym = v.build(spot, |b| b.apply(op, &operands));
            v.equate(synonym, value);
        })
    }
}

record! {
    /// A phi that takes a value, or its newest synonym, from each predecessor.
    AddPhiSynonym { value: Ref, block: Ref }
}

impl Transform for AddPhiSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (value, before) = p.used_value(&|_| true)?;
        Some(AddPhiSynonym { value, block: p.v.name_of(p.v.spot(before)?.block) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let end = v.block_end(self.block)?;
        let (value, flow) = (v.firm_value(self.value, end)?, v.flow(end.function));
        require!(end.number != 0 && v.parent(value) != end.block);
        let mut entries = Vec::new();
        for from in flow.cfg.predecessors(end.number).iter().map(|&from| flow.cfg.label(from)) {
            let is_there =
                |&&other: &&Id| v.is_placed(other) && v.end_of(from).is_some_and(|end| v.is_available(other, end));
            entries.extend([*v.facts.synonyms(value).iter().rfind(is_there).unwrap_or(&value), from]);
        }
        effect(move |v| {
            let phi = v.ctx.create(Op::Phi, v.ty(value), &entries, &[]);
            v.ctx.insert(end.block, 0, &[phi]);
            v.equate(phi, value);
        })
    }
}

record! {
    /// Adds `trips * step` to an integer, and takes it off again in a loop.
    AddLoopSynonym { value: Ref, before: Place, trips: u8, step: u32, tests_last: bool }
}

impl Transform for AddLoopSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let (value, before) = p.used_value(&|value| v.is_word(v.ty(value)) && v.is_int(v.ty(value)))?;
        Some(AddLoopSynonym { value, before, trips: 1 + p.below(4) as u8, step: p.word(), tests_last: p.coin() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.cut_spot(self.before)?;
        let value = v.firm_value(self.value, spot)?;
        let (ty, trips, step, tests_last) = (v.ty(value), u64::from(self.trips), u64::from(self.step), self.tests_last);
        require!(v.is_word(ty) && v.is_int(ty) && trips > 0);
        effect(move |v| {
            let exit = v.open(spot);
            let header = v.block_after(spot.block);
            let body = if tests_last { header } else { v.block_after(header) };
            let latch = if tests_last { header } else { v.block_after(body) };
            let mut b = v.fill(spot.block);
            let (start, zero, limit) =
                (b.apply_bits(Op::IAdd, value, trips * step), b.like(value, 0), b.like(value, trips));
            b.branch(header);
            b.block = header;
            let [count, sum] = [zero, start].map(|first| b.add(Op::Phi, ty, &[first, spot.block], &[]));
            b.block = body;
            let less = b.apply_bits(Op::ISub, sum, step);
            b.block = latch;
            let next = b.apply_bits(Op::IAdd, count, 1);
            b.extend_operands(count, Operand::list(&[next, latch], &[]));
            b.extend_operands(sum, Operand::list(&[less, latch], &[]));
            b.block = header;
            let goes_on = b.compare(Op::SLessThan, if tests_last { next } else { count }, limit);
            b.add(Op::LoopMerge, Id::NONE, &[exit, latch], &[0]);
            b.fork(goes_on, [body, exit], None);
            if !tests_last {
                v.fill(body).branch(latch);
                v.fill(latch).branch(header);
            }
            let synonym = v.ctx.build_at(exit, 0, |b| b.apply(Op::CopyObject, &[if tests_last { less } else { sum }]));
            v.equate(synonym, value);
        })
    }
}

record! {
    /// Selects a value over any other, by a constant condition that later records can hide.
    AddSelectSynonym { value: Ref, before: Place, other: Ref, condition: bool }
}

impl Transform for AddSelectSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let (value, before) = p.used_value(&|value| v.is_number(v.ty(value)))?;
        Some(AddSelectSynonym {
            value,
            before,
            other: p.filler(v.spot(before)?, v.ty(v.get(value)?)),
            condition: p.coin(),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let value = v.firm_value(self.value, spot).filter(|&value| v.is_number(v.ty(value)))?;
        let (other, holds) = (v.filler(self.other, v.ty(value), spot), self.condition);
        effect(move |v| {
            let (other, condition) = (v.or_null(other, v.ty(value)), v.ctx.constant_bool(holds));
            let [yes, no] = if holds { [value, other] } else { [other, value] };
            let synonym = v.build(spot, |b| edit::select(b, condition, yes, no));
            v.equate(synonym, value);
        })
    }
}

/// An operation on firm scalars of its own type, whose opcode is one of these.
fn scalar_operation(v: &Variant, name: Ref, ops: &[Op]) -> Option<(Id, Spot, Vec<Id>)> {
    let (inst, spot) = v.code(name)?;
    require!(ops.contains(&v.op(inst)) && v.lanes_of(v.ty(inst)) == 1 && v.is_firm(inst) && !v.is_decorated(inst));
    v.args(inst).all(|arg| v.ty(arg) == v.ty(inst) && v.is_firm(arg)).then(|| (inst, spot, v.args(inst).collect()))
}

const BITWISE: &[Op] = &[Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor, Op::Not];

record! {
    /// Computes a bitwise operation again, its lowest `bits` one by one and then the rest.
    AddBitwiseSynonym { instruction: Ref, bits: u32 }
}

impl Transform for AddBitwiseSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let most = if p.below(16) == 0 { 31 } else { 4 };
        Some(AddBitwiseSynonym { instruction: p.with_op(BITWISE)?, bits: 1 + p.below(most) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let ((inst, spot, operands), bits) = (scalar_operation(v, self.instruction, BITWISE)?, self.bits);
        require!(bits < v.literal(v.ty(inst), 0));
        effect(move |v| {
            let synonym = v.build(spot, |b| {
                let zero = b.like(inst, 0);
                (0..bits).map(|bit| 1 << bit).chain([u64::MAX << bits]).fold(zero, |whole, mask| {
                    let parts: Vec<Id> =
                        operands.iter().map(|&operand| b.apply_bits(Op::BitwiseAnd, operand, mask)).collect();
                    let part = b.apply(b.op(inst), &parts);
                    let part = b.apply_bits(Op::BitwiseAnd, part, mask);
                    b.apply(Op::BitwiseOr, &[whole, part])
                })
            });
            v.equate(synonym, inst);
        })
    }
}

const LANEWISE: &[Op] =
    &[Op::IAdd, Op::ISub, Op::IMul, Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor, Op::LogicalAnd, Op::LogicalOr];

record! {
    /// Computes a scalar operation again, in one lane of a vector.
    AddVectorSynonym { instruction: Ref, lanes: u32, lane: u32 }
}

impl Transform for AddVectorSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        let lanes = 2 + p.below(3);
        Some(AddVectorSynonym { instruction: p.with_op(LANEWISE)?, lanes, lane: p.below(lanes as usize) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let ((inst, spot, operands), lanes, lane) =
            (scalar_operation(v, self.instruction, LANEWISE)?, self.lanes, self.lane);
        require!((2..=4).contains(&lanes) && lane < lanes);
        effect(move |v| {
            let ty = v.ctx.type_vector(v.ty(inst), lanes);
            let synonym = v.build(spot, |b| {
                let vectors = [0, 1].map(|side| {
                    let parts: Vec<Id> =
                        (0..lanes).map(|at| operands[if at == lane { side } else { 1 - side }]).collect();
                    b.add(Op::CompositeConstruct, ty, &parts, &[])
                });
                let whole = b.apply(b.op(inst), &vectors);
                b.extract(whole, &[lane])
            });
            v.equate(synonym, inst);
        })
    }
}

choices!(Operation { Add, Subtract, Xor, Negate, Not });

impl Operation {
    fn opcode(self, v: &Variant, ty: Id) -> Option<Op> {
        require!(v.is_number(ty));
        Some(match (self, v.op(v.scalar_of(ty))) {
            (Operation::Add, Op::TypeInt) => Op::IAdd,
            (Operation::Subtract, Op::TypeInt) => Op::ISub,
            (Operation::Xor, Op::TypeInt) => Op::BitwiseXor,
            (Operation::Negate, Op::TypeInt) => Op::SNegate,
            (Operation::Not, Op::TypeInt) => Op::Not,
            (Operation::Xor, Op::TypeBool) => Op::LogicalNotEqual,
            (Operation::Not, Op::TypeBool) => Op::LogicalNot,
            _ => return None,
        })
    }

    fn is_unary(self) -> bool {
        matches!(self, Operation::Negate | Operation::Not)
    }
}

/// The operation that undoes one with the same second operand.
fn inverse(op: Op) -> Op {
    match op {
        Op::IAdd => Op::ISub,
        Op::ISub => Op::IAdd,
        own_inverse => own_inverse,
    }
}

record! {
    /// An exact operation whose equation is remembered. One that undoes another gives a synonym.
    AddEquation { operation: Operation, left: Ref, right: Ref, before: Place }
}

impl Transform for AddEquation {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        if let Some(known) = v.facts.equations.last().filter(|known| v.is_placed(known.result) && p.coin()) {
            let undoes = |it: &Operation| it.opcode(v, v.ty(known.result)) == Some(inverse(known.op));
            let spot = v.spot_before(known.result)?;
            let before = v.name_spot(v.spot_in(spot.block, spot.index + 1)?);
            let (left, right) = (v.name_of(known.result), v.name_of(known.operands[1]));
            return Some(AddEquation { operation: Operation::ALL.iter().copied().find(undoes)?, left, right, before });
        }
        let operation = p.one_of(Operation::ALL)?;
        let (left, before) = p.used_value(&|value| operation.opcode(v, v.ty(value)).is_some())?;
        let right = if operation.is_unary() { Ref::NONE } else { p.filler(v.spot(before)?, v.ty(v.get(left)?)) };
        Some(AddEquation { operation, left, right, before })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let left = v.firm_value(self.left, spot)?;
        let op = self.operation.opcode(v, v.ty(left))?;
        let right = match self.operation.is_unary() {
            true => Id::NONE,
            false => v.filler(self.right, v.ty(left), spot).filter(|&right| v.is_firm(right))?,
        };
        let is_undone = |known: &&Equation| {
            inverse(known.op) == op
                && v.facts.are_equal(known.result, left)
                && v.facts.are_equal(known.operands[1], right)
        };
        let undone = v.facts.equations.iter().find(is_undone).map(|known| known.operands[0]);
        effect(move |v| {
            let result = v.build(spot, |b| b.apply(op, &[left, right][..1 + usize::from(right.is_some())]));
            match undone {
                Some(value) => v.equate(result, value),
                None => v.facts.equations.push(Equation { result, op, operands: [left, right] }),
            }
        })
    }
}

record! {
    /// Computes a value that nothing depends on.
    AddIrrelevantValue { operation: Operation, left: Ref, right: Ref, before: Place }
}

impl Transform for AddIrrelevantValue {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, operation, spot) = (p.v, p.one_of(Operation::ALL)?, p.spot_often_dead()?);
        let left = p.value(spot, &|value| operation.opcode(v, v.ty(value)).is_some() && v.is_defined(value))?;
        Some(AddIrrelevantValue {
            operation,
            left: v.name_of(left),
            right: p.filler(spot, v.ty(left)),
            before: v.name_spot(spot),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let spot = v.spot(self.before)?;
        let left = v.value(self.left, spot).filter(|&left| v.is_defined(left))?;
        let op = self.operation.opcode(v, v.ty(left))?;
        let (right, count) =
            (v.filler(self.right, v.ty(left), spot).unwrap_or(left), 2 - usize::from(self.operation.is_unary()));
        effect(move |v| {
            let result = v.build(spot, |b| b.apply(op, &[left, right][..count]));
            v.facts.add_irrelevant(result);
        })
    }
}
