//! Inserts, constructs and shuffles of vectors. Each is traced lane by lane to where its components
//! come from, and becomes the one instruction that gathers them from there, if there is one.

use super::{Folded, Simplifier};
use crate::analysis::parts::{MOST_STEPS, NO_LANE, Path, is_undefined_part, look_through};
use smallvec::{SmallVec, smallvec};
use spirel_grammar::Op;
use spirel_ir::{Context, Id};

/// Where a component comes from. With neither a scalar nor a vector, it is undefined.
#[derive(Clone, Copy, Default)]
struct Lane {
    scalar: Id,
    vector: Id,
    index: u32,
}

type Lanes = SmallVec<[Lane; 4]>;

/// Traces a component back through at most `steps` instructions.
fn trace(ctx: &Context, mut value: Id, index: u32, steps: usize) -> Lane {
    let mut path: Path = smallvec![index];
    for _ in 0..steps {
        let Some(source) = look_through(ctx, value, &mut path) else { break };
        value = source;
        if path.is_empty() {
            break;
        }
    }
    match path.first() {
        _ if is_undefined_part(ctx, value, &path) => Lane::default(),
        Some(&index) => Lane { scalar: Id::NONE, vector: value, index },
        None if ctx.op(value) == Op::CompositeExtract && ctx.op(ctx.ty(ctx.arg(value, 0))) == Op::TypeVector => {
            Lane { scalar: value, vector: ctx.arg(value, 0), index: ctx.literal(value, 1) }
        }
        None => Lane { scalar: value, ..Lane::default() },
    }
}

impl Lane {
    fn is_undefined(self) -> bool {
        self.scalar.is_none() && self.vector.is_none()
    }

    fn is_constant(self, ctx: &Context) -> bool {
        ctx.is_constant(self.scalar) || ctx.op(self.vector) == Op::ConstantNull
    }
}

impl Simplifier<'_> {
    pub(super) fn fold_vector(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, ty) = (&*self.ctx, self.ctx.ty(inst));
        let count = ctx.lane_count(ty).filter(|&count| count <= 16)?;
        let lanes: Lanes = (0..count).map(|index| trace(ctx, inst, index, MOST_STEPS)).collect();
        // A lane that cannot be traced, or that comes from a vector of unknown size, stays where it is.
        let is_traced = |lane: &Lane| {
            lane.vector.is_none() || (lane.vector != inst && ctx.op(ctx.ty(lane.vector)) == Op::TypeVector)
        };
        lanes.iter().all(is_traced).then_some(())?;
        let Some(first) = lanes.iter().find(|lane| !lane.is_undefined()) else {
            return Some(Folded::Value(self.ctx.undef(ty)));
        };
        if lanes.iter().all(|lane| lane.is_constant(ctx)) {
            return Some(Folded::Value(self.constant_vector(ty, &lanes)));
        }
        if !self.jobs.algebra {
            return None;
        }
        let in_place =
            |(lane, index): (&Lane, u32)| lane.is_undefined() || (lane.vector == first.vector && lane.index == index);
        if ctx.ty(first.vector) == ty && lanes.iter().zip(0..).all(in_place) {
            return Some(Folded::Value(first.vector));
        }
        let gathered = self.gather_by_construct(inst, &lanes, true).or_else(|| self.gather_by_shuffle(inst, &lanes));
        gathered.or_else(|| self.gather_by_construct(inst, &lanes, false)).unwrap_or_else(|| self.shorten(inst))
    }

    /// The constant lanes as a vector, with zero for the others.
    fn constant_vector(&mut self, ty: Id, lanes: &[Lane]) -> Id {
        let element = self.ctx.arg(ty, 0);
        let parts =
            lanes.iter().map(|lane| if self.ctx.is_constant(lane.scalar) { lane.scalar } else { self.zero(element) });
        let parts: SmallVec<[Id; 4]> = parts.collect();
        self.ctx.constant_composite(ty, &parts)
    }

    /// Rewrites the instruction, and returns `None` if it already was so.
    fn update(&mut self, inst: Id, op: Op, ids: &[Id], literals: &[u32]) -> Option<Folded> {
        let same = self.ctx.op(inst) == op && self.ctx.operands(inst).eq(spirel_ir::Operand::list(ids, literals));
        if same { None } else { self.become_op(inst, op, ids, literals) }
    }

    /// Lanes from at most two vectors, where constants count as one. `None` if they are not.
    fn gather_by_shuffle(&mut self, inst: Id, lanes: &[Lane]) -> Option<Option<Folded>> {
        let (ctx, ty) = (&*self.ctx, self.ctx.ty(inst));
        // The instruction itself stands for the vector of constants.
        let source_of = |lane: &Lane| if lane.is_constant(ctx) { inst } else { lane.vector };
        let mut sources: SmallVec<[Id; 2]> = SmallVec::new();
        for source in lanes.iter().filter(|lane| !lane.is_undefined()).map(source_of) {
            if !sources.contains(&source) {
                (source.is_some() && sources.len() < 2).then(|| sources.push(source))?;
            }
        }
        if ctx.op(inst) == Op::VectorShuffle
            && sources
                .iter()
                .all(|source| ctx.args(inst).any(|arg| arg == *source || ctx.is_constant(arg) && *source == inst))
        {
            let is_used = |arg: Id| sources.contains(&arg) || ctx.parent(arg).is_none();
            if ctx.args(inst).all(is_used) {
                return Some(None);
            }
        }
        let first_lanes = ctx.lane_count(ctx.ty(sources[0]))?;
        let pick = |(lane, own): (&Lane, u32)| match source_of(lane) {
            _ if lane.is_undefined() => 0,
            source => {
                (if source == inst { own } else { lane.index }) + if source == sources[0] { 0 } else { first_lanes }
            }
        };
        let picks: SmallVec<[u32; 4]> = lanes.iter().zip(0..).map(pick).collect();
        let operands = [sources[0], sources[sources.len() - 1]]
            .map(|source| if source == inst { self.constant_vector(ty, lanes) } else { source });
        Some(self.update(inst, Op::VectorShuffle, &operands, &picks))
    }

    /// Lanes that are scalars or whole vectors. With `pure`, no scalar may be a vector's component.
    fn gather_by_construct(&mut self, inst: Id, lanes: &[Lane], pure: bool) -> Option<Option<Folded>> {
        let (ctx, element) = (&*self.ctx, self.ctx.arg(self.ctx.ty(inst), 0));
        let mut parts: SmallVec<[Lane; 4]> = SmallVec::new();
        let mut rest = lanes;
        while let [lane, ..] = rest {
            let size = if lane.vector.is_some() { ctx.lane_count(ctx.ty(lane.vector))? as usize } else { 1 };
            let in_order = |run: &[Lane]| {
                run.iter().zip(0..).all(|(next, index)| next.vector == lane.vector && next.index == index)
            };
            let whole = size > 1 && rest.get(..size).is_some_and(in_order);
            (whole || lane.vector.is_none() || lane.is_constant(ctx) || (!pure && lane.scalar.is_some()))
                .then_some(())?;
            parts.push(if whole { Lane { scalar: lane.vector, ..*lane } } else { *lane });
            rest = &rest[if whole { size } else { 1 }..];
        }
        let parts = parts.iter().map(|part| match part.scalar.some() {
            Some(value) => value,
            None if part.is_undefined() => self.ctx.undef(element),
            None => self.zero(element),
        });
        let parts: SmallVec<[Id; 4]> = parts.collect();
        Some(self.update(inst, Op::CompositeConstruct, &parts, &[]))
    }

    /// Where no one instruction gathers all lanes, an operand may still be skipped.
    fn shorten(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &*self.ctx;
        match ctx.op(inst) {
            Op::CompositeInsert => {
                let (base, lane) = (ctx.arg(inst, 1), ctx.literal(inst, 2));
                if ctx.op(base) == Op::CompositeInsert && ctx.literal(base, 2) == lane {
                    return self.become_op(inst, Op::CompositeInsert, &[ctx.arg(inst, 0), ctx.arg(base, 1)], &[lane]);
                }
                // A run of inserts from one vector is a shuffle with what came before the run.
                let lanes: Lanes = (0..ctx.lane_count(ctx.ty(inst))?).map(|index| trace(ctx, inst, index, 1)).collect();
                lanes[lane as usize].vector.some()?;
                self.gather_by_shuffle(inst, &lanes)?
            }
            Op::VectorShuffle => (0..2).find_map(|side| {
                let ctx = &*self.ctx;
                let step = |index: u32| {
                    let lane = trace(ctx, inst, index, 1);
                    if lane.vector == ctx.arg(inst, side) { trace(ctx, lane.vector, lane.index, 1) } else { lane }
                };
                let lanes: Lanes = (0..ctx.lane_count(ctx.ty(inst))?).map(step).collect();
                lanes.iter().all(|lane| lane.index != NO_LANE).then(|| self.gather_by_shuffle(inst, &lanes))??
            }),
            _ => None,
        }
    }
}
