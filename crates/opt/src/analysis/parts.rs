//! Where a part of a composite comes from.

use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Changes, Context, Id};

pub(crate) type Path = SmallVec<[u32; 4]>;

/// How many instructions a search for a composite's part looks through.
pub(crate) const MOST_STEPS: usize = 64;

/// The most indices that extracts are joined into, far below what an instruction may have.
const LONGEST_PATH: usize = 16;
/// A shuffle's index for a component that has no source.
pub(crate) const NO_LANE: u32 = u32::MAX;

/// The same part of a value, described through what the value was made from. `None` at the source.
#[inline]
pub(crate) fn look_through(ctx: &Context, value: Id, path: &mut Path) -> Option<Id> {
    let is_vector = ctx.op(ctx.ty(value)) == Op::TypeVector;
    match ctx.op(value) {
        _ if !ctx.allows(value, Changes::FOLD) => None,
        Op::CompositeConstruct if is_vector => {
            let mut lane = path[0];
            for part in ctx.args(value) {
                match lane.checked_sub(ctx.lane_count(ctx.ty(part))?) {
                    Some(rest) => lane = rest,
                    None => {
                        path.clear();
                        path.extend((ctx.op(ctx.ty(part)) == Op::TypeVector).then_some(lane));
                        return Some(part);
                    }
                }
            }
            None
        }
        // Cross-compilers can name a specialized workgroup size only as a whole.
        Op::SpecConstantComposite
            if ctx.has_decoration(value, Decoration::BuiltIn) && !ctx.is_constant(ctx.arg(value, path[0] as usize)) =>
        {
            None
        }
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            // A cooperative matrix is built from one value for all its elements.
            (ctx.element_count(ctx.ty(value))? > path[0]).then(|| ctx.arg(value, path.remove(0) as usize))
        }
        Op::CompositeConstructReplicateEXT | Op::ConstantCompositeReplicateEXT => {
            path.remove(0);
            Some(ctx.arg(value, 0))
        }
        Op::CompositeInsert => {
            let written = &ctx.words(value)[2..];
            if written.iter().zip(path.iter()).any(|(a, b)| a != b) {
                return Some(ctx.arg(value, 1));
            }
            (written.len() <= path.len()).then(|| {
                path.drain(..written.len());
                ctx.arg(value, 0)
            })
        }
        Op::VectorShuffle => {
            let pick = ctx.words(value).get(2 + path[0] as usize).copied().filter(|&pick| pick != NO_LANE)?;
            let first_lanes = ctx.lane_count(ctx.ty(ctx.arg(value, 0)))?;
            let second = pick >= first_lanes;
            path[0] = pick - if second { first_lanes } else { 0 };
            Some(ctx.arg(value, second.into()))
        }
        // Vectors stay whole, so that their components can be recognized as a shuffle.
        Op::CompositeExtract if !is_vector && path.len() + ctx.arg_count(value) <= LONGEST_PATH => {
            path.insert_from_slice(0, &ctx.words(value)[1..]);
            Some(ctx.arg(value, 0))
        }
        _ => None,
    }
}

/// Whether a part that [`look_through`] stopped at has no defined value.
pub(crate) fn is_undefined_part(ctx: &Context, value: Id, path: &[u32]) -> bool {
    ctx.op(value) == Op::Undef
        || (ctx.op(value) == Op::VectorShuffle
            && path.first().is_some_and(|&lane| ctx.literal(value, 2 + lane as usize) == NO_LANE))
}

/// An index into a composite of type `ty`, if it is a constant within bounds.
pub(crate) fn index_within(ctx: &Context, ty: Id, index: Id) -> Option<u32> {
    u32::try_from(ctx.int_value(index)?).ok().filter(|&index| ctx.element_count(ty).is_some_and(|count| index < count))
}

/// The variable that a pointer is, or is sure to be within.
pub(crate) fn variable_around(ctx: &Context, pointer: Id) -> Option<Id> {
    let base = match ctx.chain(pointer) {
        Some(chain) => constant_path(ctx, pointer).filter(|_| chain.is_plain()).map(|_| chain.base)?,
        None => pointer,
    };
    (ctx.op(base) == Op::Variable).then_some(base)
}

/// The indices of a chain on a variable, if all are constants within bounds.
pub(crate) fn constant_path(ctx: &Context, chain: Id) -> Option<SmallVec<[u32; 4]>> {
    let mut ty = ctx.pointee_of(ctx.chain(chain)?.base);
    let step = |index: Id| {
        let index = index_within(ctx, ty, index)?;
        ty = ctx.element_type(ty, index);
        Some(index)
    };
    ctx.indices(chain).map(step).collect()
}

/// The value that was put into a composite at a path, if the search finds it.
pub(crate) fn known_part(ctx: &Context, mut whole: Id, path: &[u32]) -> Option<Id> {
    let mut path = Path::from_slice(path);
    while !path.is_empty() {
        whole = look_through(ctx, whole, &mut path)?;
    }
    Some(whole)
}
