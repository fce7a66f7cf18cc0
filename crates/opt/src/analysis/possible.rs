//! The few constants that a value may be, whichever way control flow goes.

use super::facts::Facts;
use super::values::{compute, operation_of, shape_of, value_of};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use spirel_eval::Value;
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Context, Id};
use std::ops::RangeInclusive;

const MOST_VALUES: usize = 64;
/// How many instructions one question may visit.
const MOST_STEPS: usize = 4096;
const MOST_DEPTH: usize = 16;
/// The offsets that every device takes.
const GUARANTEED: RangeInclusive<i64> = -8..=7;

struct Search {
    steps_left: usize,
    /// Whether it has computed with values that may never occur together.
    has_guessed: bool,
}

pub(crate) struct Possible<'c> {
    ctx: &'c Context,
    facts: &'c Facts,
    /// What is stored in each local variable, or `None` if something else may write it.
    stored: FxHashMap<Id, Option<Vec<Id>>>,
}

/// Whether a condition is a scalar, or one spread over all lanes as versions before 1.4 need.
fn is_one_condition(ctx: &Context, condition: Id) -> bool {
    let is_scalar = |value: Id| ctx.op(ctx.ty(value)) == Op::TypeBool;
    let first = || ctx.arg(condition, 0);
    is_scalar(condition)
        || (ctx.op(condition) == Op::CompositeConstruct
            && is_scalar(first())
            && ctx.args(condition).all(|lane| lane == first()))
}

impl<'c> Possible<'c> {
    pub fn new(ctx: &'c Context, facts: &'c Facts, function: Id) -> Possible<'c> {
        let mut stored = FxHashMap::<Id, Option<Vec<Id>>>::default();
        for inst in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
            if ctx.op(inst) == Op::Variable && ctx.class_of(inst) == StorageClass::Function {
                stored.insert(inst, Some(ctx.initializer(inst).into_iter().collect()));
            }
            for pointer in ctx.args(inst).filter(|&arg| ctx.is_pointer_type(ctx.ty(arg))) {
                let Some(values) = stored.get_mut(&ctx.pointer_root(pointer)) else { continue };
                match ctx.op(inst) {
                    Op::Store if pointer != ctx.stored(inst) => {
                        values.iter_mut().for_each(|values| values.push(ctx.stored(inst)))
                    }
                    Op::Load | Op::AccessChain | Op::InBoundsAccessChain => {}
                    _ => *values = None,
                }
            }
        }
        Possible { ctx, facts, stored }
    }

    /// The values, of any type, that a value merely passes on in whole or in part.
    fn passed_on(&self, value: Id) -> Option<Vec<Id>> {
        let ctx = self.ctx;
        let is_aggregate = |value: Id| matches!(ctx.op(ctx.ty(value)), Op::TypeArray | Op::TypeStruct);
        match ctx.op(value) {
            Op::Undef if is_aggregate(value) => Some(Vec::new()),
            Op::Phi => Some(ctx.incoming(value).map(|entry| entry.0).collect()),
            Op::Select if is_one_condition(ctx, ctx.arg(value, 0)) => Some(ctx.args(value).skip(1).collect()),
            Op::Load => self.stored.get(&ctx.pointer_root(ctx.pointer(value)))?.clone(),
            Op::CompositeExtract if is_aggregate(ctx.arg(value, 0)) => Some(vec![ctx.arg(value, 0)]),
            Op::ConstantComposite | Op::CompositeConstruct | Op::CompositeInsert | Op::CopyLogical
                if is_aggregate(value) =>
            {
                Some(ctx.args(value).collect())
            }
            _ => None,
        }
    }

    /// Every constant that a texel offset can be if each undefined operand [behind](Possible::behind) it is zero,
    /// and perhaps more that every device takes.
    pub fn values(&self, offset: Id) -> Option<Vec<Value>> {
        let mut search = Search { steps_left: MOST_STEPS, has_guessed: false };
        let is_taken =
            |value: &Value| value.lanes.iter().all(|&lane| GUARANTEED.contains(&value.shape.scalar.to_i64(lane)));
        self.search(offset, 0, &mut search).filter(|values| !search.has_guessed || values.iter().all(is_taken))
    }

    fn search(&self, start: Id, depth: usize, search: &mut Search) -> Option<Vec<Value>> {
        let (ctx, ty) = (self.ctx, self.ctx.ty(start));
        let (mut pending, mut seen, mut found) = (vec![start], FxHashSet::from_iter([start]), Vec::new());
        while let Some(value) = pending.pop() {
            search.steps_left = search.steps_left.checked_sub(1).filter(|_| depth < MOST_DEPTH)?;
            if ctx.ty(value) != ty && ctx.is_plain_type(ctx.ty(value)) {
                // A lane may be written alone, or read out of a vector. Any other neighbour in an aggregate is of no concern.
                (ctx.scalar_type(ctx.ty(value)) != ctx.scalar_type(ty)).then_some(())?;
            } else if let Some(sources) = self.passed_on(value) {
                pending.extend(sources.into_iter().filter(|&source| seen.insert(source)));
            } else {
                let own = match ctx.op(value) {
                    Op::Undef => {
                        shape_of(ctx, ty).map(|shape| vec![Value { shape, lanes: smallvec![0; shape.lanes()] }])
                    }
                    _ => value_of(ctx, value)
                        .map(|constant| vec![constant])
                        .or_else(|| self.computed(value, depth, search)),
                };
                for next in own.filter(|_| ctx.ty(value) == ty)? {
                    if !found.contains(&next) {
                        found.push(next);
                    }
                }
                (found.len() <= MOST_VALUES).then_some(())?;
            }
        }
        Some(found)
    }

    /// What an operation gives for each combination of its operands.
    fn computed(&self, inst: Id, depth: usize, search: &mut Search) -> Option<Vec<Value>> {
        let (ctx, shape) = (self.ctx, shape_of(self.ctx, self.ctx.ty(inst))?);
        let mut combinations: Vec<Vec<Value>> = vec![Vec::new()];
        for arg in ctx.args(inst).filter(|&arg| ctx.ty(arg).is_some()) {
            let values = self
                .search(arg, depth + 1, search)
                .filter(|values| (1..=MOST_VALUES).contains(&(values.len() * combinations.len())))?;
            let moves_lanes = matches!(ctx.op(inst), Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle);
            search.has_guessed |= !moves_lanes && values.len() > 1 && combinations.len() > 1;
            combinations = combinations
                .iter()
                .flat_map(|args| values.iter().map(|value| [args.clone(), vec![value.clone()]].concat()))
                .collect();
        }
        let lanes = |args: &[Value]| args.iter().flat_map(|arg| arg.lanes.clone()).collect::<Vec<u64>>();
        let result = |args: &Vec<Value>| {
            let picked: Vec<u64> = match (ctx.op(inst), shape.columns) {
                (Op::CompositeConstruct, 1) => lanes(args),
                (Op::CompositeExtract, 1) if args[0].shape.columns == 1 => {
                    vec![*lanes(args).get(ctx.literal(inst, 1) as usize)?]
                }
                (Op::CompositeInsert, 1) => {
                    let mut all = lanes(&args[1..]);
                    *all.get_mut(ctx.literal(inst, 2) as usize)? = args[0].lanes[0];
                    all
                }
                (Op::VectorShuffle, 1) => {
                    let all = lanes(args);
                    ctx.words(inst)[2..].iter().map(|&pick| all.get(pick as usize).copied()).collect::<Option<_>>()?
                }
                _ => return compute(ctx, self.facts, inst, operation_of(ctx, inst)?.0, args),
            };
            Some(Value { shape, lanes: picked[..].into() })
        };
        combinations.iter().map(result).collect()
    }

    /// The instructions that some values are computed from, by way of local variables too.
    pub fn behind(&self, mut pending: Vec<Id>) -> FxHashSet<Id> {
        let (ctx, mut found) = (self.ctx, FxHashSet::default());
        while let Some(value) = pending.pop() {
            if ctx.ty(value).is_some() && ctx.op(ctx.parent(value)) == Op::Label && found.insert(value) {
                pending.extend(ctx.args(value).chain(self.stored.get(&value).into_iter().flatten().flatten().copied()));
            }
        }
        found
    }
}
