//! The locations and built-ins that a part of an input or output takes.

use super::is_per_vertex;
use crate::analysis::survey::{member_numbers, number};
use spirel_grammar::{BuiltIn, Decoration, ExecutionModel, Op};
use spirel_ir::{Context, Id, Section, Table};
use std::ops::Range;

/// Far more than any device has.
const MOST_LOCATIONS: u32 = 4096;

pub(super) enum Slot {
    Locations(Range<u32>),
    BuiltIn(BuiltIn),
}

/// How many locations each type takes, where that is known.
pub(super) struct Locations(Table<Option<u32>>);

impl Locations {
    pub fn new(ctx: &Context) -> Locations {
        let mut counts = Table::<Option<u32>>::default();
        for &ty in ctx.section(Section::Globals).iter().filter(|&&ty| ctx.op(ty).is_type()) {
            let count = match ctx.op(ty) {
                Op::TypeStruct => ctx.args(ty).map(|member| counts.get(member)).sum(),
                Op::TypeArray | Op::TypeMatrix => ctx
                    .element_count(ty)
                    .zip(counts.get(ctx.arg(ty, 0)))
                    .map(|(count, each)| count.saturating_mul(each)),
                Op::TypeVector if ctx.lane_count(ty) > Some(4) => None,
                Op::TypeVector if ctx.lane_count(ty) > Some(2) && ctx.width(ty) == Some(64) => Some(2),
                _ => (ctx.is_plain_type(ty) || ctx.is_pointer_type(ty)).then_some(1),
            };
            counts.set(ty, count.filter(|&count| count <= MOST_LOCATIONS));
        }
        Locations(counts)
    }

    pub fn count(&self, ty: Id) -> Option<u32> {
        self.0.get(ty)
    }

    /// What an access through these indices may touch, if that is known.
    pub fn touched(&self, ctx: &Context, stage: ExecutionModel, variable: Id, indices: &[Id]) -> Option<Vec<Slot>> {
        if let Some(built_in) = number(ctx, variable, Decoration::BuiltIn) {
            return Some(vec![Slot::BuiltIn(BuiltIn(built_in))]);
        }
        let (mut ty, mut start) = (ctx.pointee_of(variable).some()?, number(ctx, variable, Decoration::Location));
        let mut indices = indices.iter().map(|&index| ctx.int_value(index));
        if is_per_vertex(ctx, stage, variable) {
            ty = ctx.arg(ty, 0);
            indices.next();
        }
        for index in indices.map_while(|index| u32::try_from(index?).ok()) {
            start = match ctx.op(ty) {
                Op::TypeStruct => match self.members(ctx, ty, start)?.into_iter().nth(index as usize)? {
                    Slot::Locations(range) => Some(range.start),
                    built_in => return Some(vec![built_in]),
                },
                Op::TypeArray | Op::TypeMatrix => start?.checked_add(index.checked_mul(self.count(ctx.arg(ty, 0))?)?),
                _ => break,
            };
            ty = ctx.element_type(ty, index);
        }
        if ctx.op(ty) == Op::TypeStruct { self.members(ctx, ty, start) } else { Some(vec![self.at(ty, start?)?]) }
    }

    fn at(&self, ty: Id, start: u32) -> Option<Slot> {
        Some(Slot::Locations(start..start.checked_add(self.count(ty)?)?))
    }

    fn members(&self, ctx: &Context, ty: Id, mut next: Option<u32>) -> Option<Vec<Slot>> {
        let [locations, built_ins] =
            [Decoration::Location, Decoration::BuiltIn].map(|kind| member_numbers(ctx, ty, kind));
        let slots = ctx.args(ty).enumerate().map(|(at, member)| match built_ins[at] {
            Some(built_in) => Some(Slot::BuiltIn(BuiltIn(built_in))),
            None => {
                let start = locations[at].or(next)?;
                next = start.checked_add(self.count(member)?);
                self.at(member, start)
            }
        });
        slots.collect()
    }
}
