//! The descriptors and push constants that stages share.

use super::Shader;
use crate::facts::Type;
use crate::fault::Check;
use crate::resource::Resource as R;
use spirel_grammar::{Decoration as D, Op, StorageClass as S};
use std::collections::BTreeMap;
use std::fmt;

/// A block is compared up to this many of its members and elements.
const MOST_PARTS: u64 = 16_384;

/// A scalar type, in a form that means the same in every module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scalar {
    op: Op,
    width: u32,
    is_signed: bool,
}

impl Scalar {
    pub fn of(ty: &Type<'_>) -> Scalar {
        Scalar { op: ty.op, width: ty.width, is_signed: ty.is_signed() }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.op, self.is_signed) {
            (Op::TypeFloat, _) => write!(f, "{}-bit floats", self.width),
            (Op::TypeInt, true) => write!(f, "{}-bit signed integers", self.width),
            (Op::TypeInt, false) => write!(f, "{}-bit unsigned integers", self.width),
            _ => f.write_str("addresses"),
        }
    }
}

/// The scalars of a type by their offsets.
pub fn scalars(shader: &Shader<'_>, ty: &Type<'_>) -> BTreeMap<u64, Scalar> {
    let (facts, measures, mut left) = (shader.facts, shader.measures, MOST_PARTS);
    // With each type go its offset, and the strides of a matrix's columns and components.
    let (mut found, mut work) = (BTreeMap::new(), vec![(facts.ty(ty.id), 0u64, [None; 2])]);
    while let Some((ty, offset, strides)) = work.pop() {
        if !ty.is_struct() && (ty.element == 0 || ty.is_pointer()) {
            found.insert(offset, Scalar::of(ty));
            continue;
        }
        let (start, mut end, count) =
            (work.len(), 0, if ty.is_struct() { ty.count.into() } else { measures.count(ty) }.min(left));
        left -= count;
        for n in 0..count {
            let (part, mut inner) = (facts.part(ty, n as usize), strides);
            let of = |kind| facts.decoration(ty.id, ty.is_struct().then_some(n as u32), kind).map(u64::from);
            let stated = match ty.op {
                Op::TypeStruct => {
                    let (stride, scalar) = (of(D::MatrixStride), Some(u64::from(part.width / 8)));
                    inner = if of(D::RowMajor).is_some() { [scalar, stride] } else { [stride, None] };
                    of(D::Offset)
                }
                Op::TypeMatrix => strides[0].map(|stride| n * stride),
                _ if ty.is_vector() => strides[1].map(|stride| n * stride),
                _ => of(D::ArrayStride).map(|stride| n * stride),
            };
            end = measures.of(part).after(end);
            let own = stated.unwrap_or(end.saturating_sub(measures.of(part).bytes));
            work.push((part, offset.saturating_add(own), inner));
        }
        work[start..].reverse();
    }
    found
}

/// A variable, and the stage that uses it.
type User<'a> = (&'a Shader<'a>, u32);

pub fn check(shaders: &[Shader<'_>]) {
    let mut first_users = BTreeMap::<(u32, u32), User<'_>>::new();
    let mut pushed = BTreeMap::new();
    for shader in shaders {
        let mut slots = BTreeMap::<_, Vec<u32>>::new();
        for &id in &shader.used {
            match R::slot(shader.facts, id) {
                Some(slot) => slots.entry(slot).or_default().push(id),
                None if shader.facts.type_of(id).class == S::PushConstant => {
                    shader.at(shader.facts.index_of(id), || same_bytes(&mut pushed, (shader, id), "the push constants"))
                }
                None => {}
            }
        }
        // A stage that has several variables for one binding means to see it in several ways.
        for (slot, id) in slots.into_iter().filter(|(_, ids)| ids.len() == 1).map(|(slot, ids)| (slot, ids[0])) {
            let first = *first_users.entry(slot).or_insert((shader, id));
            shader.at(shader.facts.index_of(id), || same_descriptor(first, (shader, id), slot));
        }
    }
}

fn same_descriptor(first: User<'_>, user: User<'_>, (set, binding): (u32, u32)) -> Check {
    let (earlier, place) = (first.0.entry.model, format!("binding {binding} of set {set}"));
    let [Some(other), Some(own)] = [first, user].map(|(it, id)| R::of(it.facts, id)) else { return Ok(()) };
    // A combined descriptor serves a variable for either of its halves.
    let is_combined = |kind| matches!(kind, R::Sampler | R::SampledImage | R::CombinedImageSampler);
    ensure!(
        own == other || is_combined(own) && is_combined(other),
        Pipeline["VkGraphicsPipelineCreateInfo-layout-07990"],
        "{place} is {own} here, but {other} in the {earlier} shader"
    );
    let [given, taken] = [first, user].map(|(it, id)| {
        let ty = it.facts.innermost(it.facts.data_type(id));
        let image = if ty.op == Op::TypeSampledImage { it.facts.ty(ty.arg(0)) } else { ty };
        (image.op == Op::TypeImage).then(|| (Scalar::of(it.facts.ty(image.arg(0))), [1, 3, 4].map(|n| image.arg(n))))
    });
    let agree = given.zip(taken).is_none_or(|(given, taken)| given == taken);
    ensure!(agree, Pipeline, "{place} is an image of another shape or sampled type in the {earlier} shader");
    if matches!(own, R::UniformBuffer | R::StorageBuffer) && !std::ptr::eq(first.0, user.0) {
        let mut bytes = BTreeMap::new();
        same_bytes(&mut bytes, first, &place).and_then(|()| same_bytes(&mut bytes, user, &place))?;
    }
    Ok(())
}

/// Checks that a block has the scalars of `known` wherever it overlaps them, and adds its own. Signs may differ.
fn same_bytes<'a>(known: &mut BTreeMap<u64, (Scalar, &'a Shader<'a>)>, (shader, id): User<'a>, place: &str) -> Check {
    let own = scalars(shader, shader.facts.innermost(shader.facts.data_type(id)));
    for (&offset, &scalar) in &own {
        let end = offset.saturating_add((scalar.width / 8).into());
        let overlapping = known
            .range(..end)
            .next_back()
            .filter(|(start, other)| start.saturating_add((other.0.width / 8).into()) > offset);
        if let Some((&start, &(other, earlier))) = overlapping {
            ensure!(
                (start, other.op, other.width) == (offset, scalar.op, scalar.width),
                Pipeline,
                "byte {offset} of {place} holds {scalar} here, but byte {start} holds {other} in the {} shader",
                earlier.entry.model
            );
        }
    }
    known.extend(own.into_iter().map(|(offset, scalar)| (offset, (scalar, shader))));
    Ok(())
}
