//! A summary of each type, computed from those before it, so that no check walks a type to test it.

use super::Facts;
use crate::want::{Want, bit};
use spirel_binary::Inst;
use spirel_grammar::{Capability, Decoration, FPEncoding, Op, StorageClass};
use std::fmt;

/// What a type is, or holds at any depth without going through a pointer.
pub mod has {
    pub const BOOL: u32 = 1;
    pub const INT8: u32 = 1 << 1;
    pub const INT16: u32 = 1 << 2;
    pub const FLOAT16: u32 = 1 << 3;
    /// One of the three above, without the capability for arithmetic on it.
    pub const SMALL: u32 = 1 << 4;
    pub const BFLOAT16: u32 = 1 << 5;
    pub const FLOAT8: u32 = 1 << 6;
    pub const MICROSCALING: u32 = 1 << 7;
    pub const SUB_BYTE_FLOAT: u32 = 1 << 8;
    pub const MATRIX: u32 = 1 << 9;
    pub const RUNTIME_ARRAY: u32 = 1 << 10;
    pub const COOPERATIVE_MATRIX: u32 = 1 << 11;
    pub const ID_VECTOR: u32 = 1 << 12;
    pub const LONG_VECTOR: u32 = 1 << 13;
    pub const SPEC_VECTOR: u32 = 1 << 14;
    pub const DESCRIPTOR: u32 = 1 << 15;
    /// An opaque type that is not a descriptor.
    pub const OPAQUE: u32 = 1 << 16;
    pub const PHYSICAL_POINTER: u32 = 1 << 17;
    pub const STORAGE_POINTER: u32 = 1 << 18;
    pub const WORKGROUP_POINTER: u32 = 1 << 19;
    pub const OTHER_POINTER: u32 = 1 << 20;
    pub const NO_NULL: u32 = 1 << 21;
    pub const BLOCK: u32 = 1 << 22;
    pub const LAYOUT: u32 = 1 << 23;

    pub const INVARIANT: u32 = 1 << 24;
    pub const LOCATION: u32 = 1 << 25;
    pub const SAMPLED_IMAGE: u32 = 1 << 26;
    /// A 64-bit scalar.
    pub const WIDE: u32 = 1 << 27;
    pub const INTEGER: u32 = 1 << 28;
    /// An array whose length can be specialized.
    pub const SPEC_ARRAY: u32 = 1 << 29;
    /// An opaque type other than a descriptor, a ray query or a hit object.
    pub const OPAQUE_OBJECT: u32 = 1 << 30;
    pub const NO_LOCATIONS: u32 =
        BOOL | RUNTIME_ARRAY | COOPERATIVE_MATRIX | DESCRIPTOR | OPAQUE | NO_NULL | LOGICAL_POINTER;
    pub const LOGICAL_POINTER: u32 = STORAGE_POINTER | WORKGROUP_POINTER | OTHER_POINTER;
}

#[derive(Clone, Copy)]
pub struct Type<'m> {
    pub id: u32,
    pub op: Op,
    pub block: bool,
    pub buffer_block: bool,
    /// The summary that a [`Want`] tests.
    pub bits: u32,
    /// The bits of a scalar or of a component. For an array or struct, of its widest scalar.
    pub width: u32,
    /// Components, columns, elements or members. 1 for other types, and 0 where it is not fixed.
    pub count: u32,
    /// The id of the component, column, element or pointee type.
    pub element: u32,
    /// The id of the scalar type of a scalar, vector or matrix.
    pub scalar: u32,
    /// The id of the type under all levels of array.
    pub innermost: u32,
    pub class: StorageClass,
    pub has: u32,
    /// Levels of struct.
    pub depth: u32,
    /// The locations that it takes as an input or output.
    pub locations: u32,
    /// Whether it is a struct with a built-in member.
    pub built_in: bool,
    pub args: &'m [u32],
}

impl Type<'_> {
    pub const NONE: Type<'static> = Type {
        id: 0,
        op: Op::Nop,
        block: false,
        buffer_block: false,
        bits: bit::OTHER | bit::SCALAR | bit::width(0) | bit::count(1),
        width: 0,
        count: 1,
        element: 0,
        scalar: 0,
        innermost: 0,
        class: StorageClass(u32::MAX),
        has: 0,
        depth: 0,
        locations: 0,
        built_in: false,
        args: &[],
    };

    /// Whether it matches a pattern that has no ties.
    #[inline]
    pub fn is(&self, want: Want) -> bool {
        self.bits & !want.allowed == 0
    }

    #[inline]
    pub fn holds(&self, what: u32) -> bool {
        self.has & what != 0
    }

    pub fn arg(&self, n: usize) -> u32 {
        self.args.get(n).copied().unwrap_or(0)
    }

    pub fn is_pointer(&self) -> bool {
        self.class != Type::NONE.class
    }

    pub fn is_vector(&self) -> bool {
        self.bits & bit::VECTOR != 0
    }

    pub fn is_cooperative(&self) -> bool {
        self.bits & bit::COOPERATIVE != 0
    }

    pub fn is_signed(&self) -> bool {
        self.bits & bit::SIGNED != 0
    }

    pub fn is_array(&self) -> bool {
        matches!(self.op, Op::TypeArray | Op::TypeRuntimeArray)
    }

    pub fn is_struct(&self) -> bool {
        self.op == Op::TypeStruct
    }

    pub fn is_any_block(&self) -> bool {
        self.block || self.buffer_block
    }

    pub fn is_descriptor(&self) -> bool {
        self.holds(has::DESCRIPTOR) && !self.is_array() && !self.is_struct()
    }

    /// Whether it has this many parts, or may have once it is specialized.
    #[inline]
    pub fn counts(&self, count: u32) -> bool {
        self.count == count || (self.count == 0 && !self.is_struct()) || count == 0
    }

    fn set(&mut self, group: u32, bits: u32) {
        self.bits = self.bits & !group | bits;
    }
}

impl PartialEq for Type<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.id == 0 { f.write_str("no type") } else { write!(f, "%{}", self.id) }
    }
}

impl<'m> Facts<'m> {
    /// The component, column, element or pointee. Only a pointer's can lead round in a circle.
    #[inline]
    pub fn element(&self, ty: &Type<'_>) -> &Type<'m> {
        self.ty(ty.element)
    }

    #[inline]
    pub fn pointee(&self, ty: &Type<'_>) -> &Type<'m> {
        self.ty(if ty.is_pointer() { ty.element } else { 0 })
    }

    pub fn innermost(&self, ty: &Type<'_>) -> &Type<'m> {
        self.ty(ty.innermost)
    }

    /// An array's element, or else the type itself.
    pub fn unarrayed(&self, ty: &Type<'_>) -> &Type<'m> {
        self.ty(if ty.is_array() { ty.element } else { ty.id })
    }

    /// A struct's member, or any other composite's element.
    #[inline]
    pub fn part(&self, ty: &Type<'_>, n: usize) -> &Type<'m> {
        self.ty(if ty.is_struct() { ty.arg(n) } else { ty.element })
    }

    pub(super) fn summarize(&self, inst: Inst<'m>) -> Type<'m> {
        let (id, op, args) = (inst.id(), inst.op(), inst.args());
        let mut ty = Type { id, op, args, innermost: id, ..Type::NONE };
        let first = self.ty(ty.arg(0));
        let length = |id| self.constant(id).map_or(0, |length| u32::try_from(length).unwrap_or(0));
        match op {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => self.summarize_scalar(&mut ty),
            Op::TypeVector | Op::TypeVectorIdEXT | Op::TypeMatrix => {
                let count = if op == Op::TypeVectorIdEXT { length(args[1]) } else { args[1] };
                ty = Type { id, op, args, count, element: first.id, innermost: id, ..*first };
                ty.class = Type::NONE.class;
                if op == Op::TypeMatrix {
                    ty.set(bit::FORMS, bit::MATRIX);
                    ty.has |= has::MATRIX;
                } else {
                    ty.set(bit::FORMS | bit::COUNTS, bit::VECTOR | bit::count(count));
                    ty.has |= if op == Op::TypeVectorIdEXT { has::ID_VECTOR } else { 0 };
                    ty.has |= if count > 4 { has::LONG_VECTOR } else { 0 };
                    ty.has |= if count == 0 { has::SPEC_VECTOR } else { 0 };
                }
            }
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {
                ty = Type { id, op, args, count: 0, element: first.id, innermost: id, ..*first };
                ty.set(bit::FORMS | bit::COUNTS, bit::COOPERATIVE);
                ty.has |= has::COOPERATIVE_MATRIX;
            }
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypeNodePayloadArrayAMDX => {
                let count = if op == Op::TypeArray { length(args[1]) } else { 0 };
                let Type { id: element, innermost, has, width, depth, .. } = *first;
                ty = Type { count, element, innermost, has: has | self.forward_pointer(args[0]), width, depth, ..ty };
                if self.forward_pointer(args[0]) != 0 {
                    (ty.element, ty.innermost) = (args[0], args[0]);
                }
                ty.has |=
                    if op == Op::TypeArray && self.op_of(args[1]).is_spec_constant() { has::SPEC_ARRAY } else { 0 };
                ty.has |= if op == Op::TypeRuntimeArray { has::RUNTIME_ARRAY | has::NO_NULL } else { 0 };
            }
            Op::TypeStruct => {
                ty.count = args.len() as u32;
                for &member in args {
                    let part = self.ty(member);
                    ty.has |= part.has | self.forward_pointer(member);
                    ty.width = ty.width.max(if part.id == 0 { 64 } else { part.width });
                    ty.depth = ty.depth.max(part.depth);
                }
                ty.depth += 1;
            }
            Op::TypePointer | Op::TypeUntypedPointerKHR => {
                (ty.class, ty.element, ty.width) = (StorageClass(args[0]), ty.arg(1), 64);
                ty.set(bit::KINDS, bit::POINTER);
                ty.has = match ty.class {
                    StorageClass::PhysicalStorageBuffer => has::PHYSICAL_POINTER | has::NO_NULL,
                    StorageClass::StorageBuffer => has::STORAGE_POINTER,
                    StorageClass::Workgroup => has::WORKGROUP_POINTER,
                    _ => has::OTHER_POINTER,
                };
            }
            Op::TypeTensorARM => {
                (ty.element, ty.count) = (first.id, 0);
                ty.has = has::DESCRIPTOR | if args.len() < 3 { has::NO_NULL } else { 0 };
            }
            _ => {
                let (kind, has) = match op {
                    Op::TypeVoid => (bit::VOID, has::NO_NULL),
                    Op::TypeImage => (bit::IMAGE, has::DESCRIPTOR | has::NO_NULL),
                    Op::TypeSampler => (bit::SAMPLER, has::DESCRIPTOR | has::NO_NULL),
                    Op::TypeSampledImage => (bit::SAMPLED_IMAGE, has::SAMPLED_IMAGE | has::DESCRIPTOR | has::NO_NULL),
                    Op::TypeAccelerationStructureKHR => (bit::ACCELERATION, has::DESCRIPTOR | has::NO_NULL),
                    Op::TypeBufferEXT => (bit::OTHER, has::DESCRIPTOR | has::NO_NULL),
                    Op::TypeEvent => (bit::EVENT, has::OPAQUE),
                    Op::TypeReserveId => (bit::RESERVE_ID, has::OPAQUE),
                    Op::TypeDeviceEvent | Op::TypeQueue => (bit::OTHER, has::OPAQUE),
                    Op::TypeRayQueryKHR => (bit::RAY_QUERY, has::OPAQUE | has::NO_NULL),
                    Op::TypeHitObjectNV | Op::TypeHitObjectEXT => (bit::HIT_OBJECT, has::OPAQUE | has::NO_NULL),
                    Op::TypeFunction | Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => (bit::OTHER, has::NO_NULL),
                    _ => (bit::OTHER, has::OPAQUE | has::NO_NULL),
                };
                ty.set(bit::KINDS, kind);
                let is_object = has & has::OPAQUE != 0 && kind & (bit::RAY_QUERY | bit::HIT_OBJECT) == 0;
                ty.has = has | if is_object { has::OPAQUE_OBJECT } else { 0 };
            }
        }
        ty.locations = self.locations(&ty);
        if ty.is_struct() || ty.is_array() {
            self.summarize_decorations(&mut ty);
        }
        ty
    }

    fn locations(&self, ty: &Type<'_>) -> u32 {
        match ty.op {
            Op::TypeInt | Op::TypeFloat => 1,
            Op::TypeVector | Op::TypeVectorIdEXT => {
                if ty.width == 64 && ty.count > 2 {
                    2
                } else {
                    1
                }
            }
            Op::TypeMatrix | Op::TypeArray => self.element(ty).locations.saturating_mul(ty.count.max(1)),
            Op::TypeStruct => ty.args.iter().fold(0, |sum, &member| self.ty(member).locations.saturating_add(sum)),
            _ => 0,
        }
    }

    fn forward_pointer(&self, id: u32) -> u32 {
        let def = self.def(id);
        let is_pending = def.place == 0 && def.is & super::is::FORWARD_POINTER != 0;
        let is_pointer = || self.module.def(id).is_some_and(|inst| inst.op() == Op::TypePointer);
        if is_pending && is_pointer() { has::PHYSICAL_POINTER } else { 0 }
    }

    fn summarize_scalar(&self, ty: &mut Type<'_>) {
        (ty.scalar, ty.width) = (ty.id, ty.arg(0));
        let small = |capability| if self.shader && !self.has(capability) { has::SMALL } else { 0 };
        let (kind, has) = match (ty.op, ty.width, ty.args.get(1).map(|&word| FPEncoding(word))) {
            (Op::TypeBool, ..) => (bit::BOOL, has::BOOL),
            (Op::TypeInt, width, _) => {
                let has = match width {
                    8 => has::INT8 | small(Capability::Int8),
                    16 => has::INT16 | small(Capability::Int16),
                    _ => 0,
                };
                (if ty.arg(1) == 0 { bit::UNSIGNED } else { bit::SIGNED }, has)
            }
            (_, 16, None) => (bit::FLOAT, has::FLOAT16 | small(Capability::Float16)),
            (_, _, None) => (bit::FLOAT, 0),
            (_, _, Some(FPEncoding::BFloat16KHR)) => (bit::ENCODED, has::BFLOAT16),
            (_, _, Some(FPEncoding::Float8E4M3EXT | FPEncoding::Float8E5M2EXT)) => (bit::ENCODED, has::FLOAT8),
            (_, width, _) => (bit::ENCODED, has::MICROSCALING | if width < 8 { has::SUB_BYTE_FLOAT } else { 0 }),
        };
        ty.set(bit::KINDS | bit::WIDTHS, kind | bit::width(ty.width));
        ty.has = has | if ty.width == 64 { has::WIDE } else { 0 } | if ty.op == Op::TypeInt { has::INTEGER } else { 0 };
    }

    fn summarize_decorations(&self, ty: &mut Type<'_>) {
        for applied in self.all_decorations(ty.id) {
            match applied.kind {
                Decoration::Block => ty.block = true,
                Decoration::Location => ty.has |= has::LOCATION,
                Decoration::Invariant => ty.has |= has::INVARIANT,
                Decoration::BufferBlock => ty.buffer_block = true,
                Decoration::BuiltIn => ty.built_in |= applied.member.is_some(),
                Decoration::Offset
                | Decoration::OffsetIdEXT
                | Decoration::ArrayStride
                | Decoration::ArrayStrideIdEXT
                | Decoration::MatrixStride
                | Decoration::RowMajor
                | Decoration::ColMajor => ty.has |= has::LAYOUT,
                _ => {}
            }
        }
        ty.has |= if ty.is_any_block() { has::BLOCK } else { 0 };
    }
}
