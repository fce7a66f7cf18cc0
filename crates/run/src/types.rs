//! Types with their memory layout worked out.
//!
//! A value is its scalars in order, one a lane. In memory, decorations give offsets and strides;
//! where there are none, OpenCL's natural alignment applies.

use crate::allowance::Allowance;
use crate::error::{Result, invalid, unsupported_type};
use crate::interpreter::memory::Piece;
use crate::{ImageType, Number, State};
use rustc_hash::FxHashMap;
use spirel_eval::{Scalar, Shape};
use spirel_grammar::{Op, StorageClass};
use std::ops::Index;

/// An index into [`Types`]. The default stands for an id that is not a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ty(u32);

impl Ty {
    pub const WORD: Ty = Ty(1);
    pub const LONG: Ty = Ty(2);
}

#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    /// `TypeVector`, `TypeMatrix` or `TypeArray`; `TypeCooperativeMatrixKHR` for an invocation's share of a
    /// matrix; or the opcode of an opaque type whose state this holds.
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
    /// What its decorations add to the state of what passes through it.
    pub marks: State,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Void,
    Number(Number),
    Sequence(Sequence),
    Struct(Vec<Member>),
    /// The pointee is an id, because it may be declared later. An untyped pointer has 0.
    Pointer(StorageClass, u32),
    Image(ImageType),
    SampledImage(ImageType),
    Sampler,
    AccelerationStructure,
    Other(Op),
}

pub(crate) struct Type {
    pub id: u32,
    pub kind: Kind,
    pub size: u64,
    pub align: u64,
    pub lanes: u64,
    /// The marks of all members within it.
    pub marks: State,
    innermost: Ty,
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
        types.add(0, Kind::Number(Number::Unsigned(32)));
        types.add(0, Kind::Number(Number::Unsigned(64)));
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
        let own = Ty(self.list.len() as u32);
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
        let (marks, innermost) = match &kind {
            Kind::Sequence(sequence) => (self[sequence.element].marks, self[sequence.element].innermost),
            Kind::Struct(members) => {
                (members.iter().fold(State::default(), |all, it| all | it.marks | self[it.ty].marks), own)
            }
            _ => (State::default(), own),
        };
        self.list.push(Type { id, kind, size, align, lanes, marks, innermost, unsupported });
        own
    }

    pub fn sequence(&self, ty: Ty) -> Option<Sequence> {
        if let Kind::Sequence(sequence) = self[ty].kind { Some(sequence) } else { None }
    }

    /// What is left without the sequences around it.
    pub fn innermost(&self, ty: Ty) -> Ty {
        self[ty].innermost
    }

    /// The size without what rounds it up at the end, as explicit layouts have it.
    pub fn extent(&self, ty: Ty) -> u64 {
        match &self[ty].kind {
            Kind::Struct(members) => self.end_of(members),
            _ => self[ty].size,
        }
    }

    /// A pointer's target, where an untyped pointer's is taken to hold words.
    pub fn or_words(&self, target: Ty) -> Ty {
        if target == Ty::default() { Ty::WORD } else { target }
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
            Kind::AccelerationStructure => Some(Number::Unsigned(64)),
            _ => None,
        }
    }

    /// The shape of a long vector or a cooperative matrix stops at 255 rows, and a [`Slot`]'s count does not.
    ///
    /// [`Slot`]: crate::interpreter::registers::Slot
    pub fn shape(&self, ty: Ty) -> Result<Shape> {
        let mut shape = Shape::from(Scalar::Bool);
        let mut inner = ty;
        let rows = [Op::TypeVector, Op::TypeCooperativeMatrixKHR];
        for (ops, count) in [(&[Op::TypeMatrix][..], &mut shape.columns), (&rows, &mut shape.rows)] {
            if let Some(sequence) = self.sequence(inner).filter(|sequence| ops.contains(&sequence.op)) {
                *count = u8::try_from(sequence.length).unwrap_or(u8::MAX);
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
                marks: State::default(),
            }),
            _ => None,
        };
        part.ok_or_else(|| invalid(format!("type %{} has no part {index}", self[ty].id)))
    }

    /// Where each lane lies. Each part on the way is paid for.
    pub fn leaves(&self, ty: Ty, allowance: &mut Allowance) -> Result<Vec<Piece>> {
        let (mut leaves, mut stack) = (Vec::new(), vec![(ty, 0u64, State::default())]);
        while let Some((ty, offset, marks)) = stack.pop() {
            let parts = match &self[ty].kind {
                _ if self[ty].lanes == 0 => 0,
                Kind::Struct(members) => members.len() as u64,
                Kind::Sequence(sequence) => sequence.length,
                _ => 0,
            };
            allowance.spend(parts as usize)?;
            let parts = (0..parts).rev().filter_map(|index| self.part(ty, index).ok());
            stack.extend(parts.map(|part| (part.ty, offset.saturating_add(part.offset), marks | part.marks)));
            leaves.extend(self.number(ty).map(|number| Piece { marks, ..Piece::new(offset, number) }));
        }
        Ok(leaves)
    }
}
