//! Types with their memory layout worked out.
//!
//! A value is its scalars in order, one a lane. In memory, decorations give offsets and strides;
//! where there are none, OpenCL's natural alignment applies.

use crate::allowance::Allowance;
use crate::error::{Result, invalid, unsupported, unsupported_type};
use crate::{ImageType, Number};
use rustc_hash::FxHashMap;
use spirel_eval::{Scalar, Shape};
use spirel_grammar::{Op, StorageClass};
use std::ops::Index;

/// An index into [`Types`]. The default stands for an id that is not a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ty(u32);

#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    /// `TypeVector`, `TypeMatrix` or `TypeArray`.
    pub op: Op,
    pub element: Ty,
    /// 0 for a runtime array.
    pub length: u64,
    pub stride: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_lane: u64,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Void,
    Number(Number),
    Sequence(Sequence),
    Struct(Vec<Member>),
    /// The pointee is an id, because it may be declared later.
    Pointer(StorageClass, u32),
    Image(ImageType),
    SampledImage(ImageType),
    Sampler,
    Other(Op),
}

pub(crate) struct Type {
    pub id: u32,
    pub kind: Kind,
    pub size: u64,
    pub align: u64,
    pub lanes: u64,
    /// The type inside this one that the interpreter cannot hold.
    pub unsupported: Option<Op>,
}

pub(crate) struct Types {
    list: Vec<Type>,
    by_id: FxHashMap<u32, Ty>,
}

impl Index<Ty> for Types {
    type Output = Type;

    fn index(&self, ty: Ty) -> &Type {
        &self.list[ty.0 as usize]
    }
}

pub(crate) fn round_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(size)
}

impl Types {
    pub fn new() -> Types {
        let mut types = Types { list: Vec::new(), by_id: FxHashMap::default() };
        types.add(0, Kind::Other(Op::Nop));
        types
    }

    pub fn of(&self, id: u32) -> Ty {
        self.by_id.get(&id).copied().unwrap_or_default()
    }

    pub fn declare(&mut self, id: u32, kind: Kind, packed: bool) {
        let ty = self.add(id, kind);
        if let (true, Some(Type { kind: Kind::Struct(members), .. })) = (packed, self.list.last()) {
            let size = self.end_of(members);
            self.list.last_mut().into_iter().for_each(|own| (own.size, own.align) = (size, 1));
        }
        self.by_id.insert(id, ty);
    }

    fn end_of(&self, members: &[Member]) -> u64 {
        members.iter().map(|member| member.offset.saturating_add(self[member.ty].size)).max().unwrap_or(0)
    }

    pub fn add(&mut self, id: u32, kind: Kind) -> Ty {
        let (size, align, lanes, unsupported) = match &kind {
            Kind::Void => (0, 1, 0, None),
            Kind::Other(op) => (0, 1, 0, Some(*op)),
            Kind::Number(number) => (number.size() as u64, number.size() as u64, 1, None),
            Kind::Sequence(Sequence { op, element, length, stride }) => {
                let element = &self[*element];
                let lanes = element.lanes.saturating_mul(*length);
                if *op == Op::TypeVector {
                    let size = length.next_power_of_two().saturating_mul(element.size).max(1);
                    (size, size, lanes, element.unsupported)
                } else {
                    (length.saturating_mul(*stride), element.align, lanes, element.unsupported)
                }
            }
            Kind::Struct(members) => {
                let types = || members.iter().map(|member| &self[member.ty]);
                let align = types().map(|ty| ty.align).max().unwrap_or(1);
                let lanes = types().fold(0, |sum, ty| ty.lanes.saturating_add(sum));
                (round_up(self.end_of(members), align), align, lanes, types().find_map(|ty| ty.unsupported))
            }
            _ => (8, 8, 1, None),
        };
        self.list.push(Type { id, kind, size, align, lanes, unsupported });
        Ty(self.list.len() as u32 - 1)
    }

    pub fn sequence(&self, ty: Ty) -> Option<Sequence> {
        if let Kind::Sequence(sequence) = self[ty].kind { Some(sequence) } else { None }
    }

    /// The arrays around a type, outermost first, and what they hold.
    pub fn peel_arrays(&self, mut ty: Ty) -> (Vec<Sequence>, Ty) {
        let mut arrays = Vec::new();
        while let Some(array) = self.sequence(ty).filter(|sequence| sequence.op == Op::TypeArray) {
            arrays.push(array);
            ty = array.element;
        }
        (arrays, ty)
    }

    /// A struct member's type, with the layout that the member's decorations give to its matrices.
    pub fn with_matrix_layout(&mut self, ty: Ty, stride: u64, row_major: bool) -> Ty {
        let (arrays, inner) = self.peel_arrays(ty);
        let Some(matrix) = self.sequence(inner).filter(|sequence| sequence.op == Op::TypeMatrix) else { return ty };
        let Some(column) = self.sequence(matrix.element) else { return ty };
        let (across, down) = if row_major { (column.stride, stride) } else { (stride, column.stride) };
        let element = self.add(0, Kind::Sequence(Sequence { stride: down, ..column }));
        let matrix = self.add(0, Kind::Sequence(Sequence { element, stride: across, ..matrix }));
        arrays.iter().rev().fold(matrix, |element, &array| self.add(0, Kind::Sequence(Sequence { element, ..array })))
    }

    /// The number type of a scalar; pointers and handles are addresses.
    pub fn number(&self, ty: Ty) -> Option<Number> {
        match self[ty].kind {
            Kind::Number(number) => Some(number),
            Kind::Pointer(..) | Kind::Image(_) | Kind::SampledImage(_) | Kind::Sampler => Some(Number::Address),
            _ => None,
        }
    }

    pub fn shape(&self, ty: Ty) -> Result<Shape> {
        let mut shape = Shape::from(Scalar::Bool);
        let mut inner = ty;
        for (op, count) in [(Op::TypeMatrix, &mut shape.columns), (Op::TypeVector, &mut shape.rows)] {
            if let Some(sequence) = self.sequence(inner).filter(|sequence| sequence.op == op) {
                *count = u8::try_from(sequence.length).map_err(|_| unsupported("a vector of over 255 components"))?;
                inner = sequence.element;
            }
        }
        match self.number(inner) {
            Some(number) if shape.lanes() > 0 => Ok(Shape { scalar: number.scalar(), ..shape }),
            _ => Err(self[ty]
                .unsupported
                .map_or_else(|| invalid("a scalar, vector or matrix is needed"), unsupported_type)),
        }
    }

    /// The part of a composite at `index`.
    pub fn part(&self, ty: Ty, index: u64) -> Result<Member> {
        let part = match &self[ty].kind {
            Kind::Struct(members) => members.get(index as usize).copied(),
            Kind::Sequence(Sequence { element, length, stride, .. }) if index < *length => Some(Member {
                ty: *element,
                offset: index.saturating_mul(*stride),
                first_lane: index.saturating_mul(self[*element].lanes),
            }),
            _ => None,
        };
        part.ok_or_else(|| invalid(format!("type %{} has no part {index}", self[ty].id)))
    }

    /// The byte offset and type of each lane. Each part on the way is paid for.
    pub fn leaves(&self, ty: Ty, allowance: &mut Allowance) -> Result<Vec<(u64, Number)>> {
        let (mut leaves, mut stack) = (Vec::new(), vec![(ty, 0u64)]);
        while let Some((ty, offset)) = stack.pop() {
            let parts = match &self[ty].kind {
                _ if self[ty].lanes == 0 => 0,
                Kind::Struct(members) => members.len() as u64,
                Kind::Sequence(sequence) => sequence.length,
                _ => 0,
            };
            allowance.spend(parts as usize)?;
            let parts = (0..parts).rev().filter_map(|index| self.part(ty, index).ok());
            stack.extend(parts.map(|part| (part.ty, offset.saturating_add(part.offset))));
            leaves.extend(self.number(ty).map(|number| (offset, number)));
        }
        Ok(leaves)
    }
}
