//! The few constants that a value may be, whichever way control flow goes.

use super::facts::Facts;
use super::survey::path;
use super::values::{compute, operation_of, shape_of, value_of};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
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

/// The way into an aggregate. A step is `None` where it may be any.
type Path = SmallVec<[Option<u32>; 4]>;

pub(crate) struct Possible<'c> {
    ctx: &'c Context,
    facts: &'c Facts,
    /// What is stored in each local variable and where, or `None` if something else may write it.
    stored: FxHashMap<Id, Option<Vec<(Path, Id)>>>,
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

fn path_to(ctx: &Context, pointer: Id) -> Path {
    path(ctx, pointer).1.into_iter().map(|index| ctx.int_value(index)?.try_into().ok()).collect()
}

/// Of some values and their places, those that a path may lead into, with the rest of it. `None` if one is only a part of what it leads to.
fn reached<'p>(parts: impl Iterator<Item = (&'p [Option<u32>], Id)>, path: &[Option<u32>]) -> Option<Vec<(Id, Path)>> {
    let may_meet =
        |place: &[Option<u32>]| place.iter().zip(path).all(|(one, other)| one.zip(*other).is_none() || one == other);
    parts
        .filter(|(place, _)| may_meet(place))
        .map(|(place, value)| Some((value, path.get(place.len()..)?.into())))
        .collect()
}

impl<'c> Possible<'c> {
    pub fn new(ctx: &'c Context, facts: &'c Facts, function: Id) -> Possible<'c> {
        let mut stored = FxHashMap::<Id, Option<Vec<(Path, Id)>>>::default();
        for inst in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
            if ctx.op(inst) == Op::Variable && ctx.class_of(inst) == StorageClass::Function {
                stored
                    .insert(inst, Some(ctx.initializer(inst).map(|whole| (Path::new(), whole)).into_iter().collect()));
            }
            for pointer in ctx.args(inst).filter(|&arg| ctx.is_pointer_type(ctx.ty(arg))) {
                let Some(values) = stored.get_mut(&ctx.pointer_root(pointer)) else { continue };
                match ctx.op(inst) {
                    Op::Store if pointer != ctx.stored(inst) => {
                        values.iter_mut().for_each(|values| values.push((path_to(ctx, pointer), ctx.stored(inst))))
                    }
                    Op::Load | Op::AccessChain | Op::InBoundsAccessChain => {}
                    _ => *values = None,
                }
            }
        }
        Possible { ctx, facts, stored }
    }

    /// The parts of other values that a part of a value merely passes on.
    fn passed_on(&self, value: Id, path: &Path) -> Option<Vec<(Id, Path)>> {
        let ctx = self.ctx;
        let is_aggregate = |value: Id| matches!(ctx.op(ctx.ty(value)), Op::TypeArray | Op::TypeStruct);
        let same_part = |source: Id| (source, path.clone());
        let literals = |first: usize| ctx.words(value)[first..].iter().copied().map(Some);
        match ctx.op(value) {
            Op::Phi => Some(ctx.incoming(value).map(|entry| same_part(entry.0)).collect()),
            Op::Select if is_one_condition(ctx, ctx.arg(value, 0)) => {
                Some(ctx.args(value).skip(1).map(same_part).collect())
            }
            Op::Load => {
                let stored = self.stored.get(&ctx.pointer_root(ctx.pointer(value)))?.as_ref()?;
                reached(
                    stored.iter().map(|(place, value)| (&place[..], *value)),
                    &[&path_to(ctx, ctx.pointer(value))[..], path].concat(),
                )
            }
            Op::CompositeExtract if is_aggregate(ctx.arg(value, 0)) => {
                Some(vec![(ctx.arg(value, 0), literals(1).chain(path.clone()).collect())])
            }
            _ if !is_aggregate(value) => None,
            Op::Undef => Some(Vec::new()),
            Op::CopyLogical => Some(vec![same_part(ctx.arg(value, 0))]),
            Op::ConstantComposite | Op::CompositeConstruct => {
                let (&first, rest) = path.split_first()?;
                let parts = ctx.args(value).zip(0..).filter(|&(_, index)| first.is_none_or(|first| first == index));
                Some(parts.map(|(part, _)| (part, rest.into())).collect())
            }
            Op::CompositeInsert => {
                let place: Path = literals(2).collect();
                let older = (!path.starts_with(&place)).then_some((&[][..], ctx.arg(value, 1)));
                reached([(&place[..], ctx.arg(value, 0))].into_iter().chain(older), path)
            }
            _ => None,
        }
    }

    /// Every constant that a texel offset can be if each undefined operand [behind](Possible::behind) it is zero,
    /// and perhaps more. As the shader may never use those, several count only if every device takes them.
    pub fn values(&self, offset: Id) -> Option<Vec<Value>> {
        let is_taken =
            |value: &Value| value.lanes.iter().all(|&lane| GUARANTEED.contains(&value.shape.scalar.to_i64(lane)));
        self.search(offset, 0, &mut { MOST_STEPS }).filter(|values| values.len() < 2 || values.iter().all(is_taken))
    }

    fn search(&self, start: Id, depth: usize, steps: &mut usize) -> Option<Vec<Value>> {
        let (ctx, shape) = (self.ctx, shape_of(self.ctx, self.ctx.ty(start))?);
        let (mut pending, mut seen, mut found) = (vec![(start, Path::new())], FxHashSet::default(), Vec::new());
        while let Some((value, path)) = pending.pop() {
            *steps = steps.checked_sub(1).filter(|_| depth < MOST_DEPTH)?;
            if let Some(sources) = self.passed_on(value, &path) {
                pending.extend(sources.into_iter().filter(|source| seen.insert(source.clone())));
                continue;
            }
            let own = match (ctx.op(value), &path[..]) {
                (Op::Undef | Op::ConstantNull, _) => vec![Value { shape, lanes: smallvec![0; shape.lanes()] }],
                (_, []) => value_of(ctx, value)
                    .map(|constant| vec![constant])
                    .or_else(|| self.computed(value, depth, steps))?,
                (_, &[wanted]) if ctx.op(ctx.ty(value)) == Op::TypeVector => {
                    let lanes = self
                        .search(value, depth + 1, steps)?
                        .into_iter()
                        .flat_map(|whole| whole.lanes.into_iter().zip(0..));
                    let lanes = lanes.filter(|&(_, lane)| wanted.is_none_or(|wanted| wanted == lane));
                    lanes.map(|(bits, _)| Value { shape, lanes: smallvec![bits] }).collect()
                }
                _ => return None,
            };
            for next in own {
                if !found.contains(&next) {
                    found.push(next);
                }
            }
            (found.len() <= MOST_VALUES).then_some(())?;
        }
        Some(found)
    }

    /// What an operation gives for each combination of its operands.
    fn computed(&self, inst: Id, depth: usize, steps: &mut usize) -> Option<Vec<Value>> {
        let (ctx, shape) = (self.ctx, shape_of(self.ctx, self.ctx.ty(inst))?);
        let mut combinations: Vec<Vec<Value>> = vec![Vec::new()];
        for arg in ctx.args(inst).filter(|&arg| ctx.ty(arg).is_some()) {
            let values = self
                .search(arg, depth + 1, steps)
                .filter(|values| (1..=MOST_VALUES).contains(&(values.len() * combinations.len())))?;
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
                pending.extend(
                    ctx.args(value).chain(self.stored.get(&value).into_iter().flatten().flatten().map(|part| part.1)),
                );
            }
        }
        found
    }
}
