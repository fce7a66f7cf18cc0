//! Other ways and places to compute the same result.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::picker::Picker;
use crate::place::is_computation;
use crate::variant::{Ref, Variant};
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Builder, Id, Operand};

const LINEAR_ALGEBRA: &[Op] = &[
    Op::VectorTimesScalar,
    Op::MatrixTimesScalar,
    Op::OuterProduct,
    Op::Transpose,
    Op::Dot,
    Op::VectorTimesMatrix,
    Op::MatrixTimesVector,
    Op::MatrixTimesMatrix,
];

record! {
    /// Computes a vector or matrix operation scalar by scalar.
    ExpandLinearAlgebra { instruction: Ref }
}

/// A value's scalars, column by column. A vector is one column.
fn scalars(b: &mut Builder, value: Id) -> Vec<Vec<Id>> {
    let ty = b.ty(value);
    let lanes = |b: &mut Builder, ty: Id, column: &[u32]| {
        (0..b.element_count(ty).unwrap_or(0))
            .map(|row| b.extract(value, &[column, &[row]].concat()))
            .collect::<Vec<Id>>()
    };
    match b.op(ty) {
        Op::TypeMatrix => (0..b.literal(ty, 1)).map(|column| lanes(b, b.arg(ty, 0), &[column])).collect(),
        Op::TypeVector => vec![lanes(b, ty, &[])],
        _ => vec![vec![value]],
    }
}

fn transposed(columns: &[Vec<Id>]) -> Vec<Vec<Id>> {
    (0..columns[0].len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
}

fn product(b: &mut Builder, left: &[Vec<Id>], right: &[Vec<Id>]) -> Vec<Vec<Id>> {
    let mut dot = |row: &[Id], column: &[Id]| {
        let terms: Vec<Id> = row.iter().zip(column).map(|(&x, &y)| b.apply(Op::FMul, &[x, y])).collect();
        terms[1..].iter().fold(terms[0], |sum, &term| b.apply(Op::FAdd, &[sum, term]))
    };
    let rows = transposed(left);
    right.iter().map(|column| rows.iter().map(|row| dot(row, column)).collect()).collect()
}

impl Transform for ExpandLinearAlgebra {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ExpandLinearAlgebra { instruction: p.with_op(LINEAR_ALGEBRA)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction)?;
        let (op, ty) = (v.op(inst), v.ty(inst));
        let has_sums = LINEAR_ALGEBRA.iter().position(|&other| other == op)? >= 4;
        require!(v.is_data(ty) && v.args(inst).all(|arg| v.is_data(v.ty(arg))) && v.is_unadorned(inst));
        require!(!has_sums || v.traits.may_reorder_sums);
        effect(move |v| {
            let operands: Vec<Id> = v.args(inst).collect();
            let parts = v.build(spot, |b| {
                let operands: Vec<_> = operands.into_iter().map(|operand| scalars(b, operand)).collect();
                let (left, right) = (&operands[0], &operands[operands.len() - 1]);
                let columns = match op {
                    Op::Transpose => transposed(left),
                    Op::VectorTimesScalar | Op::MatrixTimesScalar => {
                        left.chunks(1).flat_map(|column| product(b, column, right)).collect()
                    }
                    Op::OuterProduct => product(b, left, &transposed(right)),
                    Op::Dot | Op::VectorTimesMatrix => product(b, &transposed(left), right),
                    _ => product(b, left, right),
                };
                if b.op(ty) != Op::TypeMatrix {
                    return columns.concat();
                }
                columns.iter().map(|column| b.add(Op::CompositeConstruct, b.arg(ty, 0), column, &[])).collect()
            });
            v.ctx.rewrite(inst, if op == Op::Dot { Op::CopyObject } else { Op::CompositeConstruct }, &parts, &[]);
        })
    }
}

record! {
    /// Computes `OpAny` or `OpAll` lane by lane.
    ExpandReduction { instruction: Ref }
}

impl Transform for ExpandReduction {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(ExpandReduction { instruction: p.with_op(&[Op::Any, Op::All])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction).filter(|&(inst, _)| matches!(v.op(inst), Op::Any | Op::All))?;
        let (op, vector) = (if v.op(inst) == Op::Any { Op::LogicalOr } else { Op::LogicalAnd }, v.arg(inst, 0));
        require!(v.is_number(v.ty(vector)));
        effect(move |v| {
            let operands = v.build(spot, |b| {
                let lanes = scalars(b, vector).concat();
                [lanes[0], lanes[2..].iter().fold(lanes[1], |all, &lane| b.apply(op, &[all, lane]))]
            });
            v.ctx.rewrite(inst, op, &operands, &[]);
        })
    }
}

record! {
    /// Takes the low half of an operation that also gives the carry or the high half.
    UseExtendedArithmetic { instruction: Ref }
}

impl Transform for UseExtendedArithmetic {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(UseExtendedArithmetic { instruction: p.with_op(&[Op::IAdd, Op::ISub, Op::IMul])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction)?;
        let (ty, scalar) = (v.ty(inst), v.scalar_of(v.ty(inst)));
        let op = match (v.op(inst), v.literal(scalar, 1) != 0) {
            (Op::IAdd, false) => Op::IAddCarry,
            (Op::ISub, false) => Op::ISubBorrow,
            (Op::IMul, false) => Op::UMulExtended,
            (Op::IMul, true) => Op::SMulExtended,
            _ => return None,
        };
        let operands: Vec<Id> = v.args(inst).collect();
        require!(v.is_word(scalar) && v.is_unadorned(inst) && operands.iter().all(|&operand| v.ty(operand) == ty));
        effect(move |v| {
            let pair = v.ctx.intern(Op::TypeStruct, Id::NONE, Operand::list(&[ty, ty], &[]));
            let both = v.build(spot, |b| b.add(op, pair, &operands, &[]));
            v.ctx.rewrite(inst, Op::CompositeExtract, &[both], &[0]);
        })
    }
}

/// The other opcode of the pair that has `op`.
fn partner(pairs: &[[Op; 2]], op: Op) -> Option<Op> {
    pairs.iter().find(|pair| pair.contains(&op)).map(|pair| pair[usize::from(pair[0] == op)])
}

/// Floats are not among them, because drivers need not tell ordered comparisons from unordered ones.
const OPPOSITES: &[[Op; 2]] = &[
    [Op::IEqual, Op::INotEqual],
    [Op::LogicalEqual, Op::LogicalNotEqual],
    [Op::ULessThan, Op::UGreaterThanEqual],
    [Op::UGreaterThan, Op::ULessThanEqual],
    [Op::SLessThan, Op::SGreaterThanEqual],
    [Op::SGreaterThan, Op::SLessThanEqual],
];

record! {
    /// Negates the opposite comparison.
    InvertComparison { instruction: Ref }
}

impl Transform for InvertComparison {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(InvertComparison { instruction: p.with_op(OPPOSITES.as_flattened())? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction)?;
        let (op, operands) = (partner(OPPOSITES, v.op(inst))?, [v.arg(inst, 0), v.arg(inst, 1)]);
        effect(move |v| {
            let opposite = v.build(spot, |b| b.add(op, b.ty(inst), &operands, &[]));
            v.ctx.rewrite(inst, Op::LogicalNot, &[opposite], &[]);
        })
    }
}

#[rustfmt::skip]
const MIRRORS: &[[Op; 2]] = &[
    [Op::IAdd; 2], [Op::IMul; 2], [Op::FAdd; 2], [Op::FMul; 2], [Op::Dot; 2], [Op::IEqual; 2], [Op::INotEqual; 2],
    [Op::BitwiseAnd; 2], [Op::BitwiseOr; 2], [Op::BitwiseXor; 2], [Op::LogicalAnd; 2], [Op::LogicalOr; 2],
    [Op::FOrdEqual; 2], [Op::ULessThan, Op::UGreaterThan], [Op::ULessThanEqual, Op::UGreaterThanEqual],
    [Op::SLessThan, Op::SGreaterThan], [Op::SLessThanEqual, Op::SGreaterThanEqual],
    [Op::FOrdLessThan, Op::FOrdGreaterThan], [Op::FOrdLessThanEqual, Op::FOrdGreaterThanEqual],
];

record! {
    /// Swaps the operands of a commutative operation, or of a comparison that has a mirror image.
    SwapOperands { instruction: Ref }
}

impl Transform for SwapOperands {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SwapOperands { instruction: p.with_op(MIRRORS.as_flattened())? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, _) = v.code(self.instruction)?;
        let op = partner(MIRRORS, v.op(inst))?;
        effect(move |v| v.ctx.rewrite(inst, op, &[v.arg(inst, 1), v.arg(inst, 0)], &[]))
    }
}

record! {
    /// Computes a value in each predecessor of its block, and joins the results in a phi.
    PropagateUp { instruction: Ref }
}

fn needs_only_phis(v: &Variant, inst: Id) -> bool {
    v.is_speculable(inst) && v.args(inst).all(|arg| v.parent(arg) != v.parent(inst) || v.op(arg) == Op::Phi)
}

impl Transform for PropagateUp {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        Some(PropagateUp { instruction: p.inst(&|id| needs_only_phis(v, id))? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) =
            v.code(self.instruction).filter(|&(inst, spot)| spot.number != 0 && needs_only_phis(v, inst))?;
        let flow = v.flow(spot.function);
        let sources = flow.cfg.predecessors(spot.number).iter().map(|&from| v.end_of(flow.cfg.label(from)));
        let sources: Vec<Id> = sources.map(|end| Some(end?.block)).collect::<Option<_>>()?;
        effect(move |v| {
            let phis = v.args(inst).filter(|&arg| v.parent(arg) == spot.block);
            let incoming: FxHashMap<(Id, Id), Id> =
                phis.flat_map(|phi| v.incoming(phi).map(move |(value, from)| ((phi, from), value))).collect();
            let mut entries = Vec::new();
            for from in sources {
                let copy = v.ctx.clone_inst(inst);
                v.ctx.map_args(copy, |_, arg| incoming.get(&(arg, from)).copied().unwrap_or(arg));
                v.ctx.append_to_body(from, copy);
                entries.extend([copy, from]);
            }
            v.detach(inst);
            v.ctx.rewrite(inst, Op::Phi, &entries, &[]);
            v.ctx.insert(spot.block, 0, &[inst]);
        })
    }
}

record! {
    /// Computes a value again in each block that only its own leads to, for the uses there and beyond.
    PropagateDown { instruction: Ref }
}

impl Transform for PropagateDown {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let is_from_afar = |user: Id, arg: Id| is_computation(v.op(arg)) && v.parent(arg) != v.parent(user);
        let user = v.get(p.inst(&|id| v.args(id).any(|arg| is_from_afar(id, arg)))?)?;
        Some(PropagateDown { instruction: v.name_of(v.args(user).find(|&arg| is_from_afar(user, arg))?) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) =
            v.code(self.instruction).filter(|&(inst, _)| is_computation(v.op(inst)) && v.is_data(v.ty(inst)))?;
        // Two copies of a float operation may be rounded differently, and two of an irrelevant value may come to differ.
        require!(
            !v.is_float(v.ty(inst))
                || !v.args(inst).any(|arg| v.is_float(v.ty(arg)))
                || v.op(inst).0 < Op::ConvertFToU.0
        );
        require!(v.args(inst).all(|arg| v.is_firm(arg)));
        let flow = v.flow(spot.function);
        let (cfg, is_user) = (&flow.cfg, |&user: &Id| v.args(user).any(|arg| arg == inst));
        let users: Vec<Id> = v.function_insts(spot.function).filter(is_user).collect();
        let served_by = |next: usize| {
            let is_served =
                |&user: &Id| v.op(user) != Op::Phi && flow.dominators().dominates(next, cfg.number(v, v.parent(user)));
            (cfg.label(next), users.iter().copied().filter(is_served).collect::<Vec<Id>>())
        };
        let private = cfg.successors(spot.number).iter().copied().filter(|&next| cfg.predecessors(next).len() == 1);
        let moves: Vec<(Id, Vec<Id>)> = private.map(served_by).filter(|(_, served)| !served.is_empty()).collect();
        require!(!moves.is_empty());
        let stays = moves.iter().map(|(_, served)| served.len()).sum::<usize>() < users.len();
        effect(move |v| {
            for (block, served) in moves {
                let copy = v.ctx.clone_inst(inst);
                v.ctx.insert(block, v.code_start(block), &[copy]);
                served.into_iter().for_each(|user| v.ctx.map_args(user, |_, arg| if arg == inst { copy } else { arg }));
            }
            if !stays {
                v.detach(inst);
            }
        })
    }
}
