//! Promises that a module makes about its own run: wrap flags, assumptions, loop controls, and that an
//! index is the same in all invocations.

use super::decode::{Decoder, branch_targets};
use super::decode_pure::require;
use super::dependence::Independent;
use super::group::Collective;
use super::machine::{Invocation, Machine, Step};
use super::memory::REGION_SPAN;
use super::pure::{Index, Picks, Pure};
use super::registers::{Cell, Slot, ZERO};
use crate::State;
use crate::error::Result;
use crate::hazard::Hazard;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::Inst;
use spirel_eval::{Operation, Scalar};
use spirel_grammar::{Decoration, GlslOp, LoopControl, Op, OpenClOp, StorageClass};

pub(super) enum Check {
    /// Getting here is undefined behaviour.
    Never(Hazard),
    Assume(u32),
    NoWrap {
        exact: fn(i128, i128) -> Option<i128>,
        signed: bool,
        ty: Scalar,
        to: Slot,
        operands: [u32; 2],
    },
    /// At a loop's header.
    Iterate(Counted),
    /// At its merge block.
    Leave(Counted),
    /// At a return from this function, which leaves its loops too.
    Return(u32),
}

#[derive(Default)]
pub(super) struct Loops {
    by_header: FxHashMap<u32, Counted>,
    /// One loop's merge block can be the next one's header.
    by_merge: FxHashMap<u32, Counted>,
    /// The functions that have an [`Independent`] loop.
    watched: FxHashSet<u32>,
}

/// A loop whose control promises how often it runs, or that its iterations are independent.
#[derive(Clone, Copy)]
pub(super) struct Counted {
    header: u32,
    continued: u32,
    /// The block after the header, where that is the test of a `for` or `while` loop.
    test: u32,
    /// The register that counts how often the header has run. The next one holds an [`Exit`].
    count: u32,
    least: u64,
    most: u64,
    multiple: u64,
    independent: Option<Independent>,
}

/// Where a loop was left, which says whether the last run of its header began an iteration.
#[derive(Clone, Copy)]
enum Exit {
    Top,
    /// It may count either way.
    Middle,
    Bottom,
}

impl Decoder<'_, '_> {
    fn check(&mut self, check: Check) {
        self.emit(Step::Check(Box::new(check)));
    }

    pub fn misbehave(&mut self, hazard: Hazard) {
        self.check(Check::Never(hazard));
    }

    pub fn assume(&mut self, condition: u32) {
        self.check(Check::Assume(condition));
    }

    /// Follows the steps that compute `to`.
    pub fn check_wrap_flags(&mut self, operation: Operation, args: &[u32], to: Slot) -> Result<()> {
        let exact: fn(i128, i128) -> Option<i128> = match operation {
            Operation::Core(Op::IAdd) => i128::checked_add,
            Operation::Core(Op::ISub) => i128::checked_sub,
            Operation::Core(Op::IMul) => i128::checked_mul,
            Operation::Core(Op::SNegate) => |a, _| Some(-a),
            // An oversized shift is poison already.
            Operation::Core(Op::ShiftLeftLogical) => {
                |a, b| if (0..64).contains(&b) { a.checked_mul(1 << b) } else { Some(0) }
            }
            Operation::Glsl(GlslOp::SAbs) | Operation::OpenCl(OpenClOp::s_abs) => |a, _| Some(a.abs()),
            _ => return Ok(()),
        };
        for (decoration, signed) in [(Decoration::NoSignedWrap, true), (Decoration::NoUnsignedWrap, false)] {
            if self.d.has(self.current.id(), decoration) {
                let first = self.d.sized(args, 0, to.count)?;
                let operands = [first, if args.len() > 1 { self.d.sized(args, 1, to.count)? } else { first }];
                self.check(Check::NoWrap { exact, signed, ty: self.d.types.shape(to.ty)?.scalar, to, operands });
            }
        }
        Ok(())
    }

    /// Notes the loop that a block heads, if its control promises anything.
    pub fn prepare_loop(&mut self, block: &[Inst]) -> Result<()> {
        let [label, .., merge, last] = block else { return Ok(()) };
        let (Op::LoopMerge, &[merge, continued, control, ref literals @ ..]) = (merge.op(), merge.args()) else {
            return Ok(());
        };
        let (control, mut literals) = (LoopControl(control), literals.iter().map(|&literal| u64::from(literal)));
        let mut literal = |bit| if control.contains(bit) { literals.next() } else { None };
        let [length, least, most, multiple] = [
            LoopControl::DependencyLength,
            LoopControl::MinIterations,
            LoopControl::MaxIterations,
            LoopControl::IterationMultiple,
        ]
        .map(&mut literal);
        let distance = if control.contains(LoopControl::DependencyInfinite) { Some(u64::MAX) } else { length };
        if distance.is_some() {
            self.loops.watched.insert(self.function);
        }
        if least.or(most).or(multiple).or(distance).is_some() {
            let counted = Counted {
                header: label.id(),
                continued,
                test: if last.op() == Op::Branch { last.args()[0] } else { label.id() },
                count: self.d.registers.scratch(2)?.at,
                least: least.unwrap_or(0),
                most: most.unwrap_or(u64::MAX),
                multiple: multiple.unwrap_or(1).max(1),
                independent: distance.map(|distance| Independent {
                    function: self.function,
                    header: label.id(),
                    distance,
                }),
            };
            self.d.registers.image[counted.count as usize] = Cell::new(0);
            self.loops.by_header.insert(counted.header, counted);
            self.loops.by_merge.insert(merge, counted);
        }
        Ok(())
    }

    pub fn count_iterations(&mut self, label: u32) {
        if let Some(&counted) = self.loops.by_merge.get(&label) {
            self.check(Check::Leave(counted));
        }
        if let Some(&counted) = self.loops.by_header.get(&label) {
            self.check(Check::Iterate(counted));
        }
    }

    pub fn leave_function(&mut self) {
        if self.loops.watched.contains(&self.function) {
            self.check(Check::Return(self.function));
        }
        self.emit(Step::Return);
    }

    /// Precedes the branch of the block `label`.
    pub fn note_loop_edges(&mut self, label: u32) {
        for target in branch_targets(self.current) {
            if let Some(&counted) = self.loops.by_merge.get(&target) {
                let exit = match label {
                    _ if label == counted.continued || branch_targets(self.current).any(|it| it == counted.header) => {
                        Exit::Bottom
                    }
                    _ if label == counted.test => Exit::Top,
                    _ => Exit::Middle,
                };
                self.emit_pure(Pure::Set { to: counted.count + 1, cell: Cell::new(exit as u64) });
            }
            if let Some(&counted) = self.loops.by_header.get(&target).filter(|_| !self.is_decoded(target)) {
                self.emit_pure(Pure::Copy { to: counted.count, from: ZERO, count: 1 });
            }
        }
    }

    /// Precedes an access chain, and returns what to mark its result with.
    pub fn audit_indices(&mut self, indices: &[Index]) -> State {
        for index in indices.iter().filter(|index| index.picks != Picks::Data) {
            self.code.needs_audit = true;
            if self.audits && index.picks == Picks::PushConstant {
                let agreement = Collective::agreement(index.at, 1, Hazard::PushConstantIndex);
                self.emit(Step::Wait(Box::new(agreement)));
            }
        }
        let is_indexed = self.audits && indices.iter().any(|index| index.picks == Picks::Descriptor);
        if is_indexed { State::INDEXED } else { State::default() }
    }

    /// Precedes an access through the pointer or the handle `id`.
    pub fn audit_operand(&mut self, id: u32) -> Result<()> {
        if !self.audits || self.d.has(id, Decoration::NonUniform) || self.promoted.contains_key(&id) {
            return Ok(());
        }
        let operand = self.d.registers.slot(id)?;
        let unit = match self.d.pointee(operand.ty) {
            Ok((StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::Image, _)) => REGION_SPAN,
            Ok(_) => return Ok(()),
            Err(_) => 1,
        };
        require(operand.count == 1)?;
        self.emit(Step::Wait(Box::new(Collective::agreement(operand.at, unit, Hazard::UnmarkedOperand))));
        Ok(())
    }
}

impl Machine<'_> {
    pub(super) fn check(&mut self, check: &Check, invocation: &mut Invocation, step: usize) {
        let registers = &mut invocation.registers;
        let broken = match *check {
            Check::Never(hazard) => Some(hazard),
            Check::Assume(condition) => {
                let cell = registers[condition as usize];
                (cell.bits == 0 && !cell.state.has(State::UNKNOWN)).then_some(Hazard::FalseAssumption)
            }
            Check::NoWrap { exact, signed, ty, to, operands } => {
                let read = |cell: Cell| if signed { i128::from(ty.to_i64(cell.bits)) } else { cell.bits.into() };
                let mut wraps = false;
                for lane in 0..to.count {
                    let [a, b, result] = [operands[0], operands[1], to.at].map(|at| registers[(at + lane) as usize]);
                    let is_poison = result.state.has(State::POISON);
                    let can_wrap =
                        (a.state | b.state).has(State::UNDEFINED) || exact(read(a), read(b)) != Some(read(result));
                    if can_wrap && !is_poison {
                        registers[(to.at + lane) as usize].state |= Cell::POISON.state;
                        wraps = true;
                    }
                }
                (wraps && !self.code.prefers_poison).then_some(Hazard::Wrap)
            }
            Check::Iterate(Counted { count, most, independent, .. }) => {
                if let Some(promise) = independent {
                    invocation.dependences.begin_iteration(promise);
                }
                registers[count as usize].bits += 1;
                (registers[count as usize].bits - 1 > most).then_some(Hazard::BrokenLoopControl)
            }
            Check::Return(function) => {
                invocation.dependences.leave_function(function);
                None
            }
            Check::Leave(Counted { header, count, least, most, multiple, .. }) => {
                invocation.dependences.leave_loop(header);
                let (headers, exit) =
                    (std::mem::take(&mut registers[count as usize].bits), registers[count as usize + 1].bits);
                let keeps = |count: u64| (least..=most).contains(&count) && count.is_multiple_of(multiple);
                let kept = headers == 0
                    || exit != Exit::Top as u64 && keeps(headers)
                    || exit != Exit::Bottom as u64 && keeps(headers - 1);
                (!kept).then_some(Hazard::BrokenLoopControl)
            }
        };
        if let Some(hazard) = broken {
            self.misbehave(invocation, hazard, step);
        }
    }
}
