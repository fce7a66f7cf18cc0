//! Runs a loop's counters to learn what the loop will do. What does not follow from constants stays
//! unknown, which can still leave a largest count, as in `i < 4 && more`.

use crate::analysis::facts::Facts;
use crate::analysis::safety::upper_bound;
use crate::analysis::values::{compute, operand_values, operation_of, shape_of, value_of};
use smallvec::{SmallVec, smallvec};
use spirel_eval::{Operation, Value, is_exact};
use spirel_grammar::{ExtSet, GlslOp, Op};
use spirel_ir::{Choice, Context, Flow, Id, Loop};

/// How many instructions the watched values may depend on.
const MOST_INPUTS: usize = 48;

/// A way out of a loop that every iteration passes.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub block: usize,
    pub branch: Id,
    /// Where the branch goes while the loop goes on, and where it leaves to.
    pub onward: Id,
    pub outside: Id,
    pub leaves_if: bool,
    header: Id,
    latch: Id,
}

/// How often a loop goes past an exit.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub most: usize,
    /// Whether this exit is known not to be taken earlier.
    pub is_exact: bool,
}

impl Trips {
    pub fn exact(self) -> Option<usize> {
        self.is_exact.then_some(self.most)
    }
}

impl Exit {
    /// The exit at the end of one of a loop's blocks, if it is one.
    pub fn at(ctx: &Context, flow: &Flow, of: Loop, block: usize) -> Option<Exit> {
        let (cfg, loops) = (&flow.cfg, flow.loops());
        let branch = ctx.terminator(cfg.label(block));
        let Choice { yes, no, .. } = ctx.choice(branch)?;
        let [leaves_if_true, leaves_if_false] = [yes, no].map(|target| !loops.contains(of, cfg.number(ctx, target)));
        let is_direct = block == of.header
            || match cfg.is_structured() {
                true => flow.constructs.header(block) == Some(of.header) && cfg.merge(block).is_none(),
                false => loops.running(block).is_some_and(|own| own.header == of.header),
            };
        let is_always_passed =
            || block == of.header || block == of.latch || flow.dominators().dominates(block, of.latch);
        let (outside, onward) = if leaves_if_true { (yes, no) } else { (no, yes) };
        let (header, latch) = (cfg.label(of.header), cfg.label(of.latch));
        (leaves_if_true != leaves_if_false && is_direct && cfg.is_reachable(of.latch) && is_always_passed())
            .then_some(Exit { block, branch, onward, outside, leaves_if: leaves_if_true, header, latch })
    }

    /// What one of the header's phis starts with, if the loop has one way in.
    pub fn initial(self, ctx: &Context, phi: Id) -> Id {
        let mut entering = ctx.incoming(phi).filter(|&(_, from)| from != self.latch);
        entering.next().filter(|_| entering.next().is_none()).map_or(Id::NONE, |(value, _)| value)
    }

    /// What one of the header's phis gets from the iteration before.
    pub fn next(self, ctx: &Context, phi: Id) -> Id {
        ctx.incoming_from(phi, self.latch).unwrap_or_default()
    }

    /// Counts up to `most` trips, and shows `visit` the `watched` value of each, which must be known.
    pub fn run(
        self,
        ctx: &Context,
        facts: &Facts,
        watched: Option<Id>,
        most: usize,
        mut visit: impl FnMut(Option<Value>),
    ) -> Option<Trips> {
        let (condition, mut is_exact) = (ctx.arg(self.branch, 0), true);
        let mut run = Run {
            ctx,
            facts,
            exit: self,
            state: SmallVec::new(),
            known: SmallVec::new(),
            now: SmallVec::new(),
            room: MOST_INPUTS,
        };
        watched.into_iter().chain([condition]).all(|value| run.prepare(value)).then_some(())?;
        for trips in 0..=most {
            run.evaluate_all();
            match run.truth(condition) {
                Some(value) if value == self.leaves_if => return Some(Trips { most: trips, is_exact }),
                verdict => is_exact &= verdict.is_some(),
            }
            visit(match watched {
                Some(value) => Some(run.value(value)?),
                None => None,
            });
            let advance = |&(phi, _): &(Id, Value)| Some((phi, run.value(self.next(ctx, phi))?));
            run.state = run.state.iter().map(advance).collect::<Option<_>>()?;
        }
        None
    }
}

/// Evaluates values of one iteration from the header's phis.
struct Run<'c> {
    ctx: &'c Context,
    facts: &'c Facts,
    exit: Exit,
    state: SmallVec<[(Id, Value); 2]>,
    /// The instructions that are worth evaluating, each after its operands.
    known: SmallVec<[Id; 8]>,
    /// Those of them that have a value in this iteration.
    now: SmallVec<[(Id, Value); 4]>,
    room: usize,
}

/// A condition that one part can decide: the part, the value with which it does, and the result then.
struct Shortcut {
    part: Id,
    decides_if: bool,
    result: bool,
}

/// The shortcuts of `&&` and `||`, as operations, as selects and as branches around their second part.
fn shortcuts(ctx: &Context, condition: Id) -> SmallVec<[Shortcut; 2]> {
    let by_choice = |choice: Choice, decides_if: bool, value: Id| {
        Some(Shortcut {
            part: choice.condition,
            decides_if,
            result: ctx.bool_value(value).or((value == choice.condition).then_some(decides_if))?,
        })
    };
    let heads_loop = |block: Id| ctx.merge(block).is_some_and(|merge| merge.continue_target.is_some());
    match (ctx.op(condition), ctx.choice(condition)) {
        (op @ (Op::LogicalAnd | Op::LogicalOr), _) => ctx
            .args(condition)
            .map(|part| Shortcut { part, decides_if: op == Op::LogicalOr, result: op == Op::LogicalOr })
            .collect(),
        (_, Some(choice)) => [(true, choice.yes), (false, choice.no)]
            .into_iter()
            .filter_map(|(side, value)| by_choice(choice, side, value))
            .collect(),
        // At a loop's header, an entry would hold for its first trip alone.
        (Op::Phi, _) if ctx.is_structured() && !heads_loop(ctx.parent(condition)) => {
            let join = ctx.parent(condition);
            let by_header = |(value, from): (Id, Id)| {
                let choice = ctx.choice(ctx.terminator(from)).filter(|choice| choice.yes != choice.no)?;
                let is_own_merge =
                    ctx.merge(from).is_some_and(|merge| merge.block == join && merge.continue_target.is_none());
                is_own_merge.then(|| by_choice(choice, choice.yes == join, value))?
            };
            ctx.incoming(condition).filter_map(by_header).collect()
        }
        _ => SmallVec::new(),
    }
}

/// For a comparison of a counter with a value that is unknown but has a limit: the counter, the
/// limit, and the result that holds for the value if it holds for the limit.
fn limited_comparison(ctx: &Context, comparison: Id) -> Option<(Id, Value, bool)> {
    let (is_signed, result) = match ctx.op(comparison) {
        Op::ULessThan | Op::ULessThanEqual => (false, false),
        Op::SLessThan | Op::SLessThanEqual => (true, false),
        Op::UGreaterThan | Op::UGreaterThanEqual => (false, true),
        Op::SGreaterThan | Op::SGreaterThanEqual => (true, true),
        _ => return None,
    };
    let (counter, bound) = (ctx.arg(comparison, 0), ctx.arg(comparison, 1));
    let shape = shape_of(ctx, ctx.ty(bound)).filter(|shape| shape.lanes() == 1 && !ctx.is_constant(bound))?;
    let limit = match ctx.ext_inst(bound).map(|(set, number)| (set, GlslOp(number))) {
        Some((ExtSet::Glsl, GlslOp::SMin)) if is_signed => ctx.args(bound).find_map(|arg| ctx.int_value(arg))?,
        Some((ExtSet::Glsl, GlslOp::SClamp)) if is_signed => ctx.int_value(ctx.args(bound).next_back()?)?,
        _ => upper_bound(ctx, bound).filter(|&limit| !is_signed || limit < shape.scalar.sign_bit())?,
    };
    Some((counter, Value { shape, lanes: smallvec![limit] }, result))
}

impl Run<'_> {
    /// Finds the phis that a value follows from, and returns whether it can ever be known.
    fn prepare(&mut self, value: Id) -> bool {
        let ctx = self.ctx;
        if ctx.is_constant(value) || self.state.iter().any(|(phi, _)| *phi == value) {
            return true;
        }
        let Some(room) = self.room.checked_sub(1) else { return false };
        self.room = room;
        let before = self.state.len();
        let is_known = if ctx.op(value) == Op::Phi && ctx.parent(value) == self.exit.header {
            let Some(initial) = value_of(ctx, self.exit.initial(ctx, value)) else { return false };
            self.state.push((value, initial));
            self.prepare(self.exit.next(ctx, value))
        } else if let shortcuts @ [_, ..] = &shortcuts(ctx, value)[..] {
            shortcuts.iter().filter(|shortcut| self.prepare(shortcut.part)).count() > 0
        } else if let Some((counter, ..)) = limited_comparison(ctx, value) {
            self.prepare(counter)
        } else {
            let operation = operation_of(ctx, value).filter(|&(operation, _)| is_exact(operation));
            operation.is_some_and(|(_, mut args)| args.all(|arg| self.prepare(arg)))
        };
        if is_known {
            self.known.push(value)
        } else {
            self.state.truncate(before)
        }
        is_known
    }

    fn truth(&self, condition: Id) -> Option<bool> {
        Some(self.value(condition)?.lanes[0] == 1)
    }

    fn value(&self, value: Id) -> Option<Value> {
        match self.state.iter().chain(&self.now).find(|(known, _)| *known == value) {
            Some((_, now)) => Some(now.clone()),
            None => self.ctx.is_constant(value).then(|| value_of(self.ctx, value))?,
        }
    }

    fn evaluate_all(&mut self) {
        self.now.clear();
        for &inst in &self.known {
            let is_new = self.state.iter().chain(&self.now).all(|(known, _)| *known != inst);
            if let Some(value) = is_new.then(|| self.evaluate(inst)).flatten() {
                self.now.push((inst, value));
            }
        }
    }

    fn evaluate(&self, value: Id) -> Option<Value> {
        let ctx = self.ctx;
        let boolean =
            |result: bool| Some(Value { shape: shape_of(ctx, ctx.ty(value))?, lanes: smallvec![result.into()] });
        if let Some((operation, args)) = operand_values(ctx, value, |arg| self.value(arg)) {
            return compute(ctx, self.facts, value, operation, &args);
        }
        if let Some((counter, limit, result)) = limited_comparison(ctx, value) {
            let at_limit =
                compute(ctx, self.facts, value, Operation::Core(ctx.op(value)), &[self.value(counter)?, limit])?;
            return boolean(result).filter(|known| *known == at_limit);
        }
        let taken = shortcuts(ctx, value)
            .into_iter()
            .find(|shortcut| self.truth(shortcut.part) == Some(shortcut.decides_if))?;
        boolean(taken.result).filter(|known| known.shape.lanes() == 1)
    }
}
