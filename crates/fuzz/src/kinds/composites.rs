//! Composites whose parts are known, so that values can take a detour through them.

use super::{Effect, Transform, effect};
use crate::picker::Picker;
use crate::place::{Place, Spot};
use crate::variant::{Ref, Variant};
use spirel_grammar::Op;
use spirel_ir::{Id, Section};

const MOST_PARTS: u32 = 8;

fn part_types(v: &Variant, ty: Id) -> impl Iterator<Item = Id> {
    (0..v.element_count(ty).unwrap_or(0)).map(move |index| v.element_type(ty, index))
}

/// A firm composite at some place, most often one that something is known about.
fn propose_composite(p: &mut Picker, wanted: &dyn Fn(Id) -> bool) -> Option<(Id, Spot)> {
    let v = p.v;
    let known =
        p.one_of(&v.facts.components).map(|known| known.composite).filter(|&id| v.is_placed(id) && wanted(v.ty(id)));
    if let Some(spot) = known.and_then(|composite| v.spot_before(composite)).filter(|_| p.coin()) {
        return Some((known?, v.spot_in(spot.block, spot.index + 1)?));
    }
    let spot = p.spot()?;
    Some((p.value(spot, &|id| v.element_count(v.ty(id)).is_some() && wanted(v.ty(id)) && v.is_firm(id))?, spot))
}

record! {
    /// Builds a composite. A part that does not fit is zero.
    ConstructComposite { ty: Ref, parts: Vec<Ref>, before: Place }
}

impl Transform for ConstructComposite {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, (used, before)) = (p.v, p.used_value(&|_| true)?);
        let (used_type, spot) = (v.ty(v.get(used)?), v.spot(before)?);
        let holds_it =
            |&ty: &Id| v.op(ty).is_type() && v.is_data(ty) && part_types(v, ty).any(|part| part == used_type);
        let ty = p.among(v.section(Section::Globals).iter().copied().filter(holds_it))?;
        let part = |ty: Id| if ty == used_type && p.coin() { used } else { p.filler(spot, ty) };
        Some(ConstructComposite {
            ty: v.name_of(ty),
            parts: part_types(v, ty).take(MOST_PARTS as usize).map(part).collect(),
            before,
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (ty, spot) = (v.get(self.ty).filter(|&ty| v.is_data(ty))?, v.spot(self.before)?);
        require!(v.element_count(ty)? as usize == self.parts.len());
        let part = |(ty, &name)| (v.value(name, spot).filter(|&id| v.ty(id) == ty), ty);
        let parts: Vec<(Option<Id>, Id)> = part_types(v, ty).zip(&self.parts).map(part).collect();
        effect(move |v| {
            let parts: Vec<Id> = parts.into_iter().map(|(part, ty)| v.or_null(part, ty)).collect();
            let composite = v.build(spot, |b| b.add(Op::CompositeConstruct, ty, &parts, &[]));
            parts.into_iter().zip(0..).for_each(|(part, index)| v.facts.add_component(composite, index, part));
        })
    }
}

record! {
    /// Takes a part out of a composite.
    ExtractComponent { composite: Ref, index: u32, before: Place }
}

impl Transform for ExtractComponent {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, (composite, spot)) = (p.v, propose_composite(p, &|_| true)?);
        let index = p.below(v.element_count(v.ty(composite))? as usize);
        Some(ExtractComponent { composite: v.name_of(composite), index, before: v.name_spot(spot) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (spot, index) = (v.spot(self.before)?, self.index);
        let composite = v.firm_value(self.composite, spot)?;
        require!(index < v.element_count(v.ty(composite))?);
        effect(move |v| {
            let part = v.build(spot, |b| b.extract(composite, &[index]));
            match v.facts.component(composite, index) {
                Some(known) => v.equate(part, known),
                None => v.facts.add_component(composite, index, part),
            }
        })
    }
}

/// Records that each part of a new composite is the given part of an old one.
fn inherit(v: &mut Variant, new: Id, sources: impl Iterator<Item = (u32, Id, u32)>) {
    for (index, old, old_index) in sources {
        v.facts.component(old, old_index).into_iter().for_each(|value| v.facts.add_component(new, index, value));
    }
}

record! {
    /// A composite with one part changed.
    InsertComponent { composite: Ref, index: u32, value: Ref, before: Place }
}

impl Transform for InsertComponent {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, ExtractComponent { composite, index, before }) = (p.v, ExtractComponent::propose(p)?);
        let ty = v.element_type(v.ty(v.get(composite)?), index);
        Some(InsertComponent {
            composite,
            index,
            value: v.name_of(p.value(v.spot(before)?, &|id| v.ty(id) == ty)?),
            before,
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (spot, index) = (v.spot(self.before)?, self.index);
        let (composite, value) = (v.firm_value(self.composite, spot)?, v.value(self.value, spot)?);
        let (ty, count) = (v.ty(composite), v.element_count(v.ty(composite))?);
        require!(index < count && v.element_type(ty, index) == v.ty(value));
        effect(move |v| {
            let new = v.build(spot, |b| b.add(Op::CompositeInsert, ty, &[value, composite], &[index]));
            v.facts.add_component(new, index, value);
            inherit(v, new, (0..count).filter(|&other| other != index).map(|other| (other, composite, other)));
        })
    }
}

record! {
    /// A vector of lanes from two others.
    ShuffleVectors { first: Ref, second: Ref, lanes: Vec<u32>, before: Place }
}

impl Transform for ShuffleVectors {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let (first, spot) = propose_composite(p, &|ty| v.op(ty) == Op::TypeVector)?;
        let second = p.value(spot, &|id| v.ty(id) == v.ty(first))?;
        let lanes = (0..2 + p.below(3)).map(|_| p.below(2 * v.lanes_of(v.ty(first)) as usize)).collect();
        Some(ShuffleVectors { first: v.name_of(first), second: v.name_of(second), lanes, before: v.name_spot(spot) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (spot, lanes) = (v.spot(self.before)?, self.lanes.clone());
        let sources = [v.firm_value(self.first, spot)?, v.firm_value(self.second, spot)?];
        let (ty, count) = (v.ty(sources[0]), v.lanes_of(v.ty(sources[0])));
        require!(
            count > 1
                && v.ty(sources[1]) == ty
                && (2..=4).contains(&lanes.len())
                && lanes.iter().all(|&lane| lane < 2 * count)
        );
        effect(move |v| {
            let ty = v.ctx.type_vector(v.scalar_of(ty), lanes.len() as u32);
            let new = v.build(spot, |b| b.add(Op::VectorShuffle, ty, &sources, &lanes));
            inherit(
                v,
                new,
                lanes.iter().zip(0..).map(|(lane, index)| (index, sources[(lane / count) as usize], lane % count)),
            );
        })
    }
}

record! {
    /// Names a vector's lane by a constant, which later records can hide, instead of by a literal.
    MakeIndexDynamic { instruction: Ref }
}

impl Transform for MakeIndexDynamic {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(MakeIndexDynamic { instruction: p.with_op(&[Op::CompositeExtract, Op::CompositeInsert])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, _) = v.code(self.instruction)?;
        let (op, mut operands) = match v.op(inst) {
            Op::CompositeExtract => (Op::VectorExtractDynamic, vec![v.arg(inst, 0)]),
            Op::CompositeInsert => (Op::VectorInsertDynamic, vec![v.arg(inst, 1), v.arg(inst, 0)]),
            _ => return None,
        };
        require!(v.op(v.ty(operands[0])) == Op::TypeVector && v.is_number(v.ty(operands[0])));
        effect(move |v| {
            operands.push(v.ctx.constant_u32(v.literal(inst, operands.len())));
            v.ctx.rewrite(inst, op, &operands, &[]);
        })
    }
}

/// Projective sampling is not among them, because its divisor is the coordinate's last lane.
const SAMPLES: &[Op] = &[
    Op::ImageSampleImplicitLod,
    Op::ImageSampleExplicitLod,
    Op::ImageSampleDrefImplicitLod,
    Op::ImageSampleDrefExplicitLod,
];

record! {
    /// Appends a lane, which sampling ignores, to a coordinate.
    AddUnusedCoordinates { sample: Ref, value: Ref }
}

impl Transform for AddUnusedCoordinates {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, sample) = (p.v, p.with_op(SAMPLES)?);
        let (inst, spot) = v.code(sample)?;
        Some(AddUnusedCoordinates { sample, value: p.filler(spot, v.scalar_of(v.ty(v.arg(inst, 1)))) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (sample, spot) = v.code(self.sample).filter(|&(sample, _)| SAMPLES.contains(&v.op(sample)))?;
        let coordinate = v.arg(sample, 1);
        let (scalar, lanes) = (v.scalar_of(v.ty(coordinate)), v.lanes_of(v.ty(coordinate)));
        require!(lanes < 4 && v.traits.is_shader);
        let value = v.filler(self.value, scalar, spot);
        effect(move |v| {
            let (ty, value) = (v.ctx.type_vector(scalar, lanes + 1), v.or_null(value, scalar));
            let longer = v.build(spot, |b| b.add(Op::CompositeConstruct, ty, &[coordinate, value], &[]));
            v.ctx.set_arg(sample, 1, longer);
        })
    }
}
