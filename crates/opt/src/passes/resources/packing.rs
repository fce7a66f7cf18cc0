//! Gives a struct's members the offsets of a packing rule. Strides and inner structs stay as declared,
//! and get the room that the rule gives them, or more if they need it.

use crate::analysis::survey::{member_numbers, number};
use crate::editor::Session;
use crate::error::Outcome;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Context, Id, Section};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Std140,
    Std430,
    Hlsl,
    Scalar,
}

const RULES: [(&str, Rule); 8] = [
    ("std140", Rule::Std140),
    ("std140EnhancedLayout", Rule::Std140),
    ("std430", Rule::Std430),
    ("std430EnhancedLayout", Rule::Std430),
    ("hlslCbuffer", Rule::Hlsl),
    ("hlslCbufferPackOffset", Rule::Hlsl),
    ("scalar", Rule::Scalar),
    ("scalarEnhancedLayout", Rule::Scalar),
];

/// The size of a constant buffer's register.
const REGISTER: u64 = 16;

#[derive(Clone, Copy)]
struct Extent {
    /// Up to the end of the last byte in use.
    size: u64,
    alignment: u64,
}

struct Packer<'c> {
    ctx: &'c Context,
    rule: Rule,
    structs: FxHashMap<Id, Option<Extent>>,
}

pub(crate) fn pack_struct(s: &mut Session, argument: &str) -> Outcome {
    let (name, rule) = argument.rsplit_once(':').ok_or_else(|| format!("`{argument}` is not of the form name:rule"))?;
    let known = RULES.iter().find(|known| known.0 == rule);
    let rule = known.ok_or_else(|| format!("`{rule}` is none of {}", RULES.map(|known| known.0).join(", ")))?.1;
    let ctx = &*s.ctx;
    let mut packer = Packer { ctx, rule, structs: FxHashMap::default() };
    let named = ctx.find(Section::Names, Op::Name).filter(|&id| ctx.string(id, 1) == name.as_bytes());
    let named: Vec<Id> = named.map(|id| ctx.name_target(id)).filter(|&ty| ctx.op(ty) == Op::TypeStruct).collect();
    if named.is_empty() {
        return Err(format!("no struct is named `{name}`"));
    }
    for ty in ctx.find(Section::Globals, Op::TypeStruct) {
        packer.structs.insert(ty, packer.struct_extent(ty));
    }
    let packed = named.into_iter().map(|ty| Some((ty, packer.offsets(ty)?))).collect::<Option<Vec<_>>>();
    for (ty, offsets) in packed.ok_or_else(|| format!("a member of `{name}` has no known size below 4 GiB"))? {
        s.ctx.retain_decorations(ty, |found| found.kind != Decoration::Offset);
        (0..)
            .zip(offsets)
            .for_each(|(member, offset)| s.ctx.decorate_member(ty, member, Decoration::Offset, &[offset]));
    }
    Ok(())
}

impl Packer<'_> {
    fn offsets(&self, ty: Id) -> Option<Vec<u32>> {
        let mut end = 0u64;
        let offsets =
            self.members(ty)?.into_iter().zip(self.ctx.args(ty)).map(|(Extent { size, alignment }, member)| {
                let mut offset = end.next_multiple_of(alignment);
                if self.rule == Rule::Hlsl && offset % REGISTER + size > REGISTER {
                    offset = offset.next_multiple_of(REGISTER);
                }
                end = offset.checked_add(size).filter(|&end| end <= u32::MAX.into())?;
                let is_aggregate = !self.ctx.is_plain_type(member) || self.ctx.op(member) == Op::TypeMatrix;
                if is_aggregate && self.rule != Rule::Hlsl {
                    end = end.next_multiple_of(alignment);
                }
                u32::try_from(offset).ok()
            });
        offsets.collect()
    }

    fn struct_extent(&self, ty: Id) -> Option<Extent> {
        let (members, offsets) = (self.members(ty)?, member_numbers(self.ctx, ty, Decoration::Offset));
        let mut whole = Extent { size: 0, alignment: 1 };
        for ((member, declared), packed) in members.into_iter().zip(offsets).zip(self.offsets(ty)?) {
            whole.size = whole.size.max(member.size.checked_add(packed.max(declared.unwrap_or(0)).into())?);
            whole.alignment = whole.alignment.max(member.alignment);
        }
        Some(self.aggregate(whole))
    }

    fn members(&self, ty: Id) -> Option<Vec<Extent>> {
        let [strides, row_major] =
            [Decoration::MatrixStride, Decoration::RowMajor].map(|kind| member_numbers(self.ctx, ty, kind));
        self.ctx.args(ty).enumerate().map(|(at, ty)| self.extent(ty, strides[at], row_major[at].is_some())).collect()
    }

    fn extent(&self, mut ty: Id, matrix_stride: Option<u32>, row_major: bool) -> Option<Extent> {
        let (ctx, mut arrays) = (self.ctx, Vec::new());
        while ctx.is_array_type(ty) {
            let count = if ctx.op(ty) == Op::TypeArray { ctx.element_count(ty)? } else { 1 };
            arrays.push((count, number(ctx, ty, Decoration::ArrayStride)));
            ty = ctx.arg(ty, 0);
        }
        let element = match ctx.op(ty) {
            Op::TypeStruct => (*self.structs.get(&ty)?)?,
            Op::TypePointer | Op::TypeUntypedPointerKHR => Extent { size: 8, alignment: 8 },
            Op::TypeMatrix => {
                let (columns, rows) = (ctx.element_count(ty)?, ctx.lane_count(ctx.arg(ty, 0))?);
                arrays.push((if row_major { rows } else { columns }, matrix_stride));
                self.vector(ty, if row_major { columns } else { rows })?
            }
            _ => self.vector(ty, ctx.lane_count(ty)?)?,
        };
        arrays.into_iter().rev().try_fold(element, |element, (count, stride)| {
            let Extent { size, alignment } = self.aggregate(element);
            let stride = size.checked_next_multiple_of(alignment)?.max(stride.unwrap_or(0).into());
            Some(Extent { size: stride.checked_mul(count.saturating_sub(1).into())?.checked_add(size)?, alignment })
        })
    }

    fn vector(&self, ty: Id, lanes: u32) -> Option<Extent> {
        let bytes = u64::from(self.ctx.width(ty)? / 8);
        let aligned = if matches!(self.rule, Rule::Std140 | Rule::Std430) { lanes.next_power_of_two() } else { 1 };
        (bytes > 0).then_some(Extent { size: bytes * u64::from(lanes), alignment: bytes * u64::from(aligned) })
    }

    fn aggregate(&self, extent: Extent) -> Extent {
        let least = if matches!(self.rule, Rule::Std140 | Rule::Hlsl) { REGISTER } else { 1 };
        Extent { alignment: extent.alignment.max(least), ..extent }
    }
}
