//! Building composites, taking them apart, and copying them.

use super::At;
use crate::facts::{Facts, Type, has};
use crate::fault::Check;
use crate::want::*;

use spirel_grammar::{Decoration, Op};

const MOST_INDEXES: usize = 255;

/// A composite of types that are enabled for storage only is neither built nor taken apart.
#[inline]
pub fn whole(i: &At<'_>, ty: &Type<'_>) -> Check {
    ensure!(!ty.holds(has::SMALL), SmallType, "{ty} is enabled for storage only, so {} cannot work on it", i.op);
    Ok(())
}

#[inline]
pub fn is_composite(ty: &Type<'_>) -> bool {
    ty.is_struct() || ty.element != 0 && !ty.is_pointer() && ty.op != Op::TypeTensorARM
}

#[inline]
fn walk<'a>(i: &At<'a>, composite: usize) -> Check<&'a Type<'a>> {
    let (mut ty, indexes) = (i.t(composite), &i.args[composite + 1..]);
    ensure!((1..=MOST_INDEXES).contains(&indexes.len()), Composite, "there must be 1 to {MOST_INDEXES} indexes");
    for &index in indexes {
        ensure!(is_composite(ty), Composite, "index {index} goes into {ty}, which is not a composite");
        let is_within = index < ty.count || ty.count == 0 && !ty.is_struct();
        ensure!(is_within, Composite, "index {index} is out of range, as {ty} has {} parts", ty.count);
        ty = i.facts.part(ty, index as usize);
    }
    Ok(ty)
}

#[inline]
pub fn extract(i: &At<'_>) -> Check {
    i.gives_type(walk(i, 0)?)
}

pub fn insert(i: &At<'_>) -> Check {
    i.takes(1, SAME)?;
    i.takes_type(0, walk(i, 1)?)
}

#[inline]
pub fn construct(i: &At<'_>) -> Check {
    let ty = i.result;
    if !ty.is_vector() {
        return parts(i);
    }
    ensure!(
        i.args.len() >= 2 || ty.op != Op::TypeVector || i.has(spirel_grammar::Capability::LongVectorEXT),
        Composite,
        "a vector needs two constituents or more"
    );
    let mut count = 0u32;
    for (n, &id) in i.args.iter().enumerate() {
        let part = i.type_of(id);
        if part.id != ty.element && !(part.is_vector() && part.element == ty.element) {
            return i.wrong_operand(n, format_args!("a %{} or a vector of it", ty.element));
        }
        count = if part.count == 0 { u32::MAX } else { count.saturating_add(part.count) };
    }
    ensure!(
        ty.counts(count) || count == u32::MAX,
        Composite,
        "{ty} has {} components, but {count} are given",
        ty.count
    );
    whole(i, ty)
}

/// Checks one operand for each part.
pub fn parts(i: &At<'_>) -> Check {
    let (ty, given) = (i.result, i.args.len());
    if !is_composite(ty) {
        return i.wrong_result("a composite");
    }
    let count = if ty.is_cooperative() { 1 } else { ty.count as usize };
    let is_open = count == 0 && !ty.is_struct() || i.has(spirel_grammar::Capability::LongCompositesINTEL);
    ensure!(given == count || is_open, Composite, "{ty} has {count} parts, but {given} are given");
    (0..given.min(if ty.is_struct() { count } else { given })).try_for_each(|n| i.takes_type(n, i.part(ty, n)))?;
    whole(i, ty)
}

pub fn replicate(i: &At<'_>) -> Check {
    let ty = i.result;
    if !is_composite(ty) && (ty.op != Op::TypeTensorARM || ty.args.len() < 3) {
        return i.wrong_result("a composite");
    }
    (0..if ty.is_struct() { ty.args.len() } else { 1 }).try_for_each(|n| i.takes_type(0, i.part(ty, n)))?;
    whole(i, ty)
}

#[inline]
pub fn shuffle(i: &At<'_>) -> Check {
    const SOURCE: Want = ANY.vector().component();
    i.hot(ANY.vector(), [SOURCE, SOURCE])?;
    let (picks, counts) = (&i.args[2..], [i.t(0).count, i.t(1).count]);
    let is_complete = picks.len() == i.result.count as usize || i.result.count == 0;
    ensure!(is_complete, Composite, "{} has {} components, but {} are picked", i.result, i.result.count, picks.len());
    let count = counts[0].saturating_add(counts[1]);
    for &pick in picks {
        let is_within = pick < count || pick == u32::MAX || counts.contains(&0);
        ensure!(is_within, Composite, "component {pick} is out of range, as the vectors have {count} together");
    }
    whole(i, i.result)
}

pub fn copy(i: &At<'_>) -> Check {
    i.takes(0, SAME)?;
    if i.result.is(VOID) { i.wrong_result("a type other than void") } else { Ok(()) }
}

pub fn copy_logical(i: &At<'_>) -> Check {
    let (source, result) = (i.t(0), i.result);
    ensure!(source != result, Composite, "the types must differ, but both are {result}");
    ensure!(
        match_logically(i, source, result, Likeness::Build),
        Composite,
        "{source} and {result} do not match logically"
    );
    Ok(())
}

pub fn transpose(i: &At<'_>) -> Check {
    i.row(ANY.matrix(), &[ANY.matrix().component()])?;
    let (source, result) = (i.t(0), i.result);
    let is_flipped = (source.count, i.element(source).count) == (i.element(result).count, result.count);
    ensure!(is_flipped, Composite, "{result} is not the transpose of {source}");
    Ok(())
}

/// What two types must share besides their build.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Likeness {
    Build,
    /// They are structs all the way down, and no offsets differ.
    Offsets,
    /// The second has only decorations that the first has too.
    Decorations,
}

impl Likeness {
    pub fn holds(self, facts: &Facts<'_>, left: &Type<'_>, right: &Type<'_>) -> bool {
        match self {
            Likeness::Build => true,
            Likeness::Offsets => {
                let mut offsets =
                    facts.all_decorations(left.id).iter().filter(|applied| applied.kind == Decoration::Offset);
                left.is_struct()
                    && offsets.all(|own| {
                        facts.decoration(right.id, own.member, own.kind).is_none_or(|other| other == own.value())
                    })
            }
            Likeness::Decorations => facts.all_decorations(right.id).iter().all(|own| {
                facts
                    .decorations_of(left.id, own.member)
                    .iter()
                    .any(|other| (other.kind, other.params) == (own.kind, own.params))
            }),
        }
    }
}

/// Whether two types are arrays or structs of the same build, and alike at each level.
pub fn match_logically(facts: &Facts<'_>, left: &Type<'_>, right: &Type<'_>, likeness: Likeness) -> bool {
    // The pairs stay for later instructions, unless one of them fails.
    let (mut work, mut seen) = (vec![(left.id, right.id)], facts.alike.take());
    while let Some(pair) = work.pop() {
        if pair.0 == pair.1 || !seen.insert((pair, likeness)) {
            continue;
        }
        let (left, right) = (facts.ty(pair.0), facts.ty(pair.1));
        match (left.op, right.op) {
            _ if !likeness.holds(facts, left, right) => return false,
            (Op::TypeArray, Op::TypeArray) if left.arg(1) == right.arg(1) => work.push((left.element, right.element)),
            (Op::TypeStruct, Op::TypeStruct) if left.count == right.count => {
                work.extend(left.args.iter().copied().zip(right.args.iter().copied()))
            }
            _ => return false,
        }
    }
    facts.alike.replace(seen);
    true
}
