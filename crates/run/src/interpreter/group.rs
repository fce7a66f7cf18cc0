//! Operations that several invocations take together: barriers, subgroup operations and derivatives.

use super::decode::Decoder;
use super::decode_pure::{binary_kernel, computed, require};
use super::floats::Liberty;
use super::machine::{Invocation, Step};
use super::matrix::Joint;
use super::pure::Pure;
use super::registers::{Cell, Slot, ZERO};
use crate::State;
use crate::error::{Result, unsupported, word};
use crate::hazard::Hazard;
use spirel_eval::{LaneKernel, Operation, Scalar, Shape};
use spirel_grammar::{GlslOp, GroupOperation, Op, Scope};

pub(super) struct Collective {
    pub spans_workgroup: bool,
    pub action: Action,
    to: Slot,
    value: Slot,
    /// The register of a lane's index, a mask or a distance.
    argument: u32,
}

pub(super) enum Action {
    Meet,
    Joint(Joint),
    /// Checks that the value is the same in all lanes, once it is divided by `unit`.
    Agree {
        unit: u64,
        hazard: Hazard,
    },
    Elect,
    Ballot,
    AllEqual(LaneKernel),
    /// Takes the value of the lane that the instruction picks.
    Fetch {
        op: Op,
        cluster: Option<usize>,
    },
    /// Reads the invocation's own ballot.
    Query(Op, GroupOperation),
    Combine {
        kernel: LaneKernel,
        identity: u64,
        operation: GroupOperation,
        cluster: usize,
        looseness: State,
    },
    /// Gives the differences along x, then along y.
    Derivative {
        subtract: LaneKernel,
        fine: bool,
    },
}

/// The operation that a reduction applies, and its identity.
fn combining(op: Op, ty: Scalar) -> Option<(Operation, u64)> {
    use Operation::{Core, Glsl};
    Some(match op {
        Op::GroupNonUniformIAdd | Op::GroupIAdd | Op::GroupIAddNonUniformAMD => (Core(Op::IAdd), 0),
        Op::GroupNonUniformFAdd | Op::GroupFAdd | Op::GroupFAddNonUniformAMD => (Core(Op::FAdd), 0),
        Op::GroupNonUniformIMul | Op::GroupIMulKHR => (Core(Op::IMul), 1),
        Op::GroupNonUniformFMul | Op::GroupFMulKHR => (Core(Op::FMul), ty.from_f64(1.0)),
        Op::GroupNonUniformSMin | Op::GroupSMin | Op::GroupSMinNonUniformAMD => (Glsl(GlslOp::SMin), ty.sign_bit() - 1),
        Op::GroupNonUniformUMin | Op::GroupUMin | Op::GroupUMinNonUniformAMD => (Glsl(GlslOp::UMin), ty.mask()),
        Op::GroupNonUniformFMin | Op::GroupFMin | Op::GroupFMinNonUniformAMD => {
            (Glsl(GlslOp::NMin), ty.from_f64(f64::INFINITY))
        }
        Op::GroupNonUniformSMax | Op::GroupSMax | Op::GroupSMaxNonUniformAMD => (Glsl(GlslOp::SMax), ty.sign_bit()),
        Op::GroupNonUniformUMax | Op::GroupUMax | Op::GroupUMaxNonUniformAMD => (Glsl(GlslOp::UMax), 0),
        Op::GroupNonUniformFMax | Op::GroupFMax | Op::GroupFMaxNonUniformAMD => {
            (Glsl(GlslOp::NMax), ty.from_f64(f64::NEG_INFINITY))
        }
        Op::GroupNonUniformBitwiseAnd | Op::GroupBitwiseAndKHR => (Core(Op::BitwiseAnd), ty.mask()),
        Op::GroupNonUniformBitwiseOr | Op::GroupBitwiseOrKHR => (Core(Op::BitwiseOr), 0),
        Op::GroupNonUniformBitwiseXor | Op::GroupBitwiseXorKHR => (Core(Op::BitwiseXor), 0),
        Op::GroupNonUniformLogicalXor | Op::GroupLogicalXorKHR => (Core(Op::LogicalNotEqual), 0),
        Op::GroupNonUniformLogicalAnd | Op::GroupLogicalAndKHR => (Core(Op::LogicalAnd), 1),
        Op::GroupNonUniformLogicalOr | Op::GroupLogicalOrKHR => (Core(Op::LogicalOr), 0),
        _ => return None,
    })
}

impl Decoder<'_, '_> {
    fn spans_workgroup(&self, scope: u32) -> Result<bool> {
        match Scope(self.d.constant(scope)? as u32) {
            Scope::Workgroup => Ok(true),
            Scope::Subgroup => Ok(false),
            other => Err(unsupported(format!("execution scope {other}"))),
        }
    }

    /// Decodes the current instruction if invocations take it together.
    pub fn collective(&mut self) -> Result<bool> {
        let (op, mut args) = (self.current.op(), self.current.args());
        let scoped = (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op)
            || (Op::GroupAll..=Op::GroupSMax).contains(&op)
            || combining(op, Scalar::Bool).is_some()
            || matches!(op, Op::GroupNonUniformRotateKHR | Op::ControlBarrier | Op::ControlBarrierWaitEXT);
        let unscoped = matches!(op, Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR)
            || matches!(op, Op::SubgroupBallotKHR | Op::SubgroupFirstInvocationKHR | Op::SubgroupReadInvocationKHR)
            || (Op::SubgroupAllKHR..=Op::SubgroupAllEqualKHR).contains(&op);
        if (Op::DPdx..=Op::FwidthCoarse).contains(&op) {
            return self.derivative_instruction(op).map(|()| true);
        } else if !scoped && !unscoped {
            return Ok(false);
        }
        let mut collective = Collective::meeting(scoped && self.spans_workgroup(args[0])?);
        args = &args[usize::from(scoped)..];
        if self.current.id() != 0 {
            collective.to = self.result_slot()?;
            let mut operation = GroupOperation::Reduce;
            if op == Op::GroupNonUniformBallotBitCount || combining(op, Scalar::Bool).is_some() {
                (operation, args) = (GroupOperation(args[0]), &args[1..]);
            }
            collective.value = args.first().map_or(Ok(collective.to), |&id| self.d.registers.slot(id))?;
            collective.action = self.action(op, operation, args, &collective)?;
            if args.len() > 1 {
                collective.argument = self.d.sized(args, 1, 1).map_err(|_| unsupported(format!("{op} by a vector")))?;
            }
        }
        self.emit(Step::Wait(Box::new(collective)));
        Ok(true)
    }

    fn action(&self, op: Op, operation: GroupOperation, args: &[u32], step: &Collective) -> Result<Action> {
        let ty = self.d.types.shape(step.value.ty)?.scalar;
        let lanes = |result: u32, value: u32| require(step.to.count == result && step.value.count == value);
        let combine = |op: Op, cluster: usize| {
            let (combiner, identity) = combining(op, ty).ok_or_else(|| unsupported(op))?;
            require(step.to.count == step.value.count && cluster > 0)?;
            let looseness = if ty.is_float() { State::LOOSE } else { State::default() };
            Ok(Action::Combine { kernel: binary_kernel(combiner, ty, ty)?, identity, operation, cluster, looseness })
        };
        match op {
            _ if operation > GroupOperation::ClusteredReduce => {
                Err(unsupported(format!("group operation {operation}")))
            }
            Op::GroupNonUniformElect => lanes(1, 1).map(|()| Action::Elect),
            Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => lanes(4, 1).map(|()| Action::Ballot),
            Op::GroupNonUniformAll | Op::GroupAll | Op::SubgroupAllKHR => {
                combine(Op::GroupNonUniformLogicalAnd, usize::MAX)
            }
            Op::GroupNonUniformAny | Op::GroupAny | Op::SubgroupAnyKHR => {
                combine(Op::GroupNonUniformLogicalOr, usize::MAX)
            }
            Op::GroupNonUniformQuadAllKHR => combine(Op::GroupNonUniformLogicalAnd, 4),
            Op::GroupNonUniformQuadAnyKHR => combine(Op::GroupNonUniformLogicalOr, 4),
            Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => {
                let equal = match ty {
                    Scalar::Bool => Op::LogicalEqual,
                    Scalar::Int(_) => Op::IEqual,
                    _ => Op::FOrdEqual,
                };
                lanes(1, step.value.count)?;
                binary_kernel(Operation::Core(equal), Scalar::Bool, ty).map(Action::AllEqual)
            }
            _ if (Op::GroupNonUniformInverseBallot..=Op::GroupNonUniformBallotFindMSB).contains(&op) => {
                lanes(1, 4).map(|()| Action::Query(op, operation))
            }
            _ if operation == GroupOperation::ClusteredReduce => combine(op, self.d.constant(word(args, 1)?)? as usize),
            _ if combining(op, ty).is_some() => combine(op, usize::MAX),
            _ => {
                let cluster =
                    args.get(2).map(|&id| self.d.constant(id).map(|size| size.max(1) as usize)).transpose()?;
                lanes(step.value.count, step.value.count).map(|()| Action::Fetch { op, cluster })
            }
        }
    }

    /// Registers that hold a float value's differences along x, and along y.
    pub fn derivatives(&mut self, value: Slot, ty: Scalar, fine: bool) -> Result<[Slot; 2]> {
        let to = self.temporary(2 * value.count)?;
        let action = Action::Derivative { subtract: binary_kernel(Operation::Core(Op::FSub), ty, ty)?, fine };
        self.emit(Step::Wait(Box::new(Collective { action, to, value, ..Collective::meeting(false) })));
        Ok([to.at, to.at + value.count].map(|at| Slot { at, ..value }))
    }

    fn derivative_instruction(&mut self, op: Op) -> Result<()> {
        let (to, value) = (self.result_slot()?, self.d.operand(self.current.args(), 0)?);
        let shape: Shape = self.d.types.shape(value.ty)?;
        require(to.count == value.count)?;
        let along = self.derivatives(value, shape.scalar, op < Op::DPdxCoarse)?;
        // The nine opcodes are x, y and width, three times over.
        if let Some(&from) = along.get(usize::from(op.0 - Op::DPdx.0) % 3) {
            self.emit_pure(Pure::copy(to.at, from));
            return Ok(());
        }
        let along = along.map(|slot| (slot, shape));
        for difference in along {
            self.emit_pure(computed(Operation::Glsl(GlslOp::FAbs), None, &[difference], difference, Liberty::None)?);
        }
        self.emit_pure(computed(Operation::Core(Op::FAdd), None, &along, (to, shape), Liberty::Rounding)?);
        Ok(())
    }
}

impl Collective {
    /// Invocations only wait for one another.
    pub fn meeting(spans_workgroup: bool) -> Collective {
        Collective {
            spans_workgroup,
            action: Action::Meet,
            to: Slot::default(),
            value: Slot::default(),
            argument: ZERO,
        }
    }

    pub fn joint(joint: Joint, spans_workgroup: bool) -> Collective {
        Collective { action: Action::Joint(joint), ..Collective::meeting(spans_workgroup) }
    }

    pub fn agreement(register: u32, unit: u64, hazard: Hazard) -> Collective {
        let value = Slot { at: register, count: 1, ..Slot::default() };
        Collective { action: Action::Agree { unit, hazard }, value, ..Collective::meeting(false) }
    }

    /// `active` lists, in order, the lanes of `group` that take part. A full group has `width` lanes.
    /// Returns the undefined behaviour that it finds.
    pub fn run(&self, group: &mut [Invocation], active: &[usize], width: usize) -> &'static [Hazard] {
        // Which lanes are here is in doubt if any lane's path is.
        let doubt = group.iter().fold(State::default(), |doubt, invocation| doubt | invocation.doubt);
        let read = |group: &[Invocation], lane: usize, component: u32| match active.binary_search(&lane) {
            Ok(_) => group[lane].registers[(self.value.at + component) as usize],
            Err(_) => Cell::UNDEFINED,
        };
        let write = |group: &mut [Invocation], lane: usize, component: u32, cell: Cell| {
            group[lane].registers[(self.to.at + component) as usize] = cell.with(doubt);
        };
        let apply = |kernel: LaneKernel, a: Cell, b: Cell| {
            Cell::computed(kernel.apply([a.bits, b.bits, 0, 0]), a.state | b.state)
        };
        let components = 0..self.value.count;
        match self.action {
            Action::Meet | Action::Joint(_) => {}
            Action::Agree { unit, hazard } => {
                let cells =
                    active.iter().filter(|&&lane| !group[lane].helper).map(|&lane| read(group, lane, 0).with(doubt));
                // Null is what an index beyond its array gives.
                let mut cells = cells.filter(|cell| !cell.state.has(State::UNKNOWN) && (unit == 1 || cell.bits != 0));
                let Some(first) = cells.next() else { return &[] };
                if let Some(other) = cells.find(|cell| cell.bits / unit != first.bits / unit) {
                    let is_indexed = (first.state | other.state).has(State::INDEXED);
                    return match hazard {
                        Hazard::PushConstantIndex => &[Hazard::PushConstantIndex],
                        _ if first.state.has(State::NON_UNIFORM) || !is_indexed => &[Hazard::UnmarkedOperand],
                        _ => &[Hazard::UnmarkedIndex, Hazard::UnmarkedOperand],
                    };
                }
            }
            Action::Elect => {
                active.iter().for_each(|&lane| write(group, lane, 0, Cell::new((lane == active[0]).into())))
            }
            Action::Ballot => (0..4).for_each(|word| {
                let votes =
                    active.iter().filter(|&&lane| lane / 32 == word as usize).map(|&lane| (lane, read(group, lane, 0)));
                let ballot = votes.fold(Cell::new(0), |all, (lane, vote)| Cell {
                    bits: all.bits | (vote.bits & 1) << (lane % 32),
                    state: all.state | vote.state,
                });
                active.iter().for_each(|&lane| write(group, lane, word, ballot));
            }),
            Action::AllEqual(equal) => {
                let pairs = active.iter().flat_map(|&lane| components.clone().map(move |component| (lane, component)));
                let tests = pairs.map(|(lane, it)| apply(equal, read(group, lane, it), read(group, active[0], it)));
                let all = tests
                    .fold(Cell::new(1), |all, test| Cell { bits: all.bits & test.bits, state: all.state | test.state });
                active.iter().for_each(|&lane| write(group, lane, 0, all));
            }
            Action::Fetch { op, cluster } => active.iter().for_each(|&lane| {
                let argument = group[lane].registers[self.argument as usize];
                let source = source_lane(op, lane, argument.bits as usize, active[0], cluster.unwrap_or(width));
                components.clone().for_each(|it| {
                    write(group, lane, it, read(group, source, it).with(argument.state.without(State::RELAXED)))
                });
            }),
            Action::Query(op, operation) => active.iter().for_each(|&lane| {
                let words = [3, 2, 1, 0].map(|word| read(group, lane, word));
                let argument = group[lane].registers[self.argument as usize];
                let ballot = words.iter().fold(0u128, |bits, word| bits << 32 | u128::from(word.bits as u32));
                let state = words.iter().fold(argument.state, |state, word| state | word.state);
                write(group, lane, 0, Cell::computed(query(op, operation, ballot, lane, argument.bits, width), state));
            }),
            Action::Combine { kernel, identity, operation, cluster, looseness } => {
                for (lanes, component) in active
                    .chunk_by(|a, b| a / cluster == b / cluster)
                    .flat_map(|lanes| components.clone().map(move |it| (lanes, it)))
                {
                    let mut total = Cell::new(identity).with(looseness);
                    for (position, &lane) in lanes.iter().enumerate() {
                        let (before, value) = (total, read(group, lane, component));
                        total = if position == 0 { value.with(looseness) } else { apply(kernel, total, value) };
                        write(
                            group,
                            lane,
                            component,
                            if operation == GroupOperation::ExclusiveScan { before } else { total },
                        );
                    }
                    if matches!(operation, GroupOperation::Reduce | GroupOperation::ClusteredReduce) {
                        lanes.iter().for_each(|&lane| write(group, lane, component, total));
                    }
                }
            }
            Action::Derivative { subtract, fine } => active.iter().for_each(|&lane| {
                for (axis, component) in
                    [1, 2].into_iter().flat_map(|axis| components.clone().map(move |it| (axis, it)))
                {
                    let first = lane & !if fine { axis } else { 3 };
                    let difference =
                        apply(subtract, read(group, first | axis, component), read(group, first, component));
                    write(group, lane, (axis as u32 - 1) * self.value.count + component, difference.with(State::LOOSE));
                }
            }),
        }
        &[]
    }
}

fn source_lane(op: Op, lane: usize, argument: usize, first: usize, width: usize) -> usize {
    match op {
        Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => first,
        Op::GroupNonUniformShuffleXor => lane ^ argument,
        Op::GroupNonUniformShuffleUp => lane.wrapping_sub(argument),
        Op::GroupNonUniformShuffleDown => lane.saturating_add(argument),
        Op::GroupNonUniformRotateKHR => lane - lane % width + lane.wrapping_add(argument) % width,
        Op::GroupNonUniformQuadBroadcast if argument < 4 => lane & !3 | argument,
        Op::GroupNonUniformQuadSwap if argument < 3 => lane ^ (argument + 1),
        Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap => usize::MAX,
        _ => argument,
    }
}

fn query(op: Op, operation: GroupOperation, ballot: u128, lane: usize, index: u64, width: usize) -> Option<u64> {
    let below = |limit: usize| ballot & 1u128.checked_shl(limit as u32).unwrap_or(0).wrapping_sub(1);
    let bit = |index: u64| (index < width.min(128) as u64).then(|| (ballot >> index) as u64 & 1);
    match (op, operation) {
        (Op::GroupNonUniformInverseBallot, _) => bit(lane as u64),
        (Op::GroupNonUniformBallotBitExtract, _) => bit(index),
        (Op::GroupNonUniformBallotFindLSB, _) => (below(width) != 0).then(|| ballot.trailing_zeros().into()),
        (Op::GroupNonUniformBallotFindMSB, _) => below(width).checked_ilog2().map(u64::from),
        (_, GroupOperation::InclusiveScan) => Some(below(lane + 1).count_ones().into()),
        (_, GroupOperation::ExclusiveScan) => Some(below(lane).count_ones().into()),
        _ => Some(below(width).count_ones().into()),
    }
}
