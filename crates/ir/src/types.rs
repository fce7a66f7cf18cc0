//! Reading and making types.

use crate::{Context, Id, Operand, Section, Table};
use smallvec::{SmallVec, smallvec};
use spirel_grammar::{Op, StorageClass};

impl Context {
    /// `OpTypeVoid`.
    pub fn type_void(&mut self) -> Id {
        self.intern(Op::TypeVoid, Id::NONE, [])
    }

    /// `OpTypeBool`.
    pub fn type_bool(&mut self) -> Id {
        self.intern(Op::TypeBool, Id::NONE, [])
    }

    /// An integer type.
    pub fn type_int(&mut self, width: u32, signed: bool) -> Id {
        self.intern(Op::TypeInt, Id::NONE, Operand::list(&[], &[width, signed.into()]))
    }

    /// An IEEE float type.
    pub fn type_float(&mut self, width: u32) -> Id {
        self.intern(Op::TypeFloat, Id::NONE, [Operand::Literal(width)])
    }

    /// A vector type, or `element` itself for a count of 1.
    pub fn type_vector(&mut self, element: Id, count: u32) -> Id {
        if count == 1 { element } else { self.intern(Op::TypeVector, Id::NONE, Operand::list(&[element], &[count])) }
    }

    /// A pointer type without decorations.
    pub fn type_pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Op::TypePointer, Id::NONE, [Operand::Literal(class.0), Operand::Id(pointee)])
    }

    /// A function type.
    pub fn type_function(&mut self, result: Id, params: &[Id]) -> Id {
        self.intern(Op::TypeFunction, Id::NONE, [Operand::Id(result)].into_iter().chain(Operand::list(params, &[])))
    }

    /// Whether a type is a signed integer.
    #[inline]
    pub fn is_signed_type(&self, ty: Id) -> bool {
        self.op(ty) == Op::TypeInt && self.literal(ty, 1) != 0
    }

    /// Whether a type is a pointer, typed or not.
    #[inline]
    pub fn is_pointer_type(&self, ty: Id) -> bool {
        matches!(self.op(ty), Op::TypePointer | Op::TypeUntypedPointerKHR)
    }

    /// What a typed pointer type points to, or else [`Id::NONE`].
    #[inline]
    pub fn pointee(&self, pointer_type: Id) -> Id {
        if self.op(pointer_type) == Op::TypePointer { self.arg(pointer_type, 1) } else { Id::NONE }
    }

    /// A pointer type's storage class.
    #[inline]
    pub fn storage_class(&self, pointer_type: Id) -> StorageClass {
        StorageClass(self.literal(pointer_type, 0))
    }

    /// The type of a composite's part, or [`Id::NONE`] if it has no such part. Only structs heed `index`.
    #[inline]
    pub fn element_type(&self, ty: Id, index: u32) -> Id {
        match self.op(ty) {
            Op::TypeStruct => self.arg(ty, index as usize),
            Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV
            | Op::TypeVectorIdEXT
            | Op::TypeNodePayloadArrayAMDX => self.arg(ty, 0),
            _ => Id::NONE,
        }
    }

    /// The type that an access chain's indices reach within `ty`.
    pub fn indexed_type(&self, ty: Id, indices: impl IntoIterator<Item = Id>) -> Id {
        indices.into_iter().fold(ty, |ty, index| self.element_type(ty, self.int_value(index).unwrap_or(0) as u32))
    }

    /// The number of parts of a vector, matrix, struct or array, unless specialization decides it.
    #[inline]
    pub fn element_count(&self, ty: Id) -> Option<u32> {
        match self.op(ty) {
            Op::TypeStruct => Some(self.arg_count(ty) as u32),
            Op::TypeVector | Op::TypeMatrix => Some(self.literal(ty, 1)),
            Op::TypeArray => self.int_value(self.arg(ty, 1))?.try_into().ok(),
            _ => None,
        }
    }

    /// A vector's size, or 1 for any other type.
    #[inline]
    pub fn lane_count(&self, ty: Id) -> u32 {
        if self.op(ty) == Op::TypeVector { self.literal(ty, 1) } else { 1 }
    }

    /// The scalar type within a vector or matrix; any other type itself.
    #[inline]
    pub fn scalar_type(&self, mut ty: Id) -> Id {
        while matches!(self.op(ty), Op::TypeVector | Op::TypeMatrix) {
            ty = self.arg(ty, 0);
        }
        ty
    }

    /// Whether a type is a boolean or a number, or a vector or matrix of them.
    #[inline]
    pub fn is_plain_type(&self, ty: Id) -> bool {
        matches!(self.op(self.scalar_type(ty)), Op::TypeBool | Op::TypeInt | Op::TypeFloat)
    }

    /// [`Context::type_contains`] for all types at once. Each must be declared after its parts.
    pub fn types_containing(&self, test: impl Fn(Id) -> bool) -> Table<bool> {
        let mut found = Table::default();
        for &ty in self.section(Section::Globals).iter().filter(|&&id| self.op(id).is_type()) {
            let is_composite = self.element_type(ty, 0).is_some();
            found.set(ty, test(ty) || (is_composite && self.args(ty).any(|part| found.get(part))));
        }
        found
    }

    /// Whether `test` holds for a type or any type that it holds by value.
    pub fn type_contains(&self, ty: Id, mut test: impl FnMut(Id) -> bool) -> bool {
        let mut pending: SmallVec<[Id; 8]> = smallvec![ty];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(next) = pending.pop() {
            if test(next) {
                return true;
            }
            match self.op(next) {
                Op::TypeStruct if next == ty || seen.insert(next) => pending.extend(self.args(next)),
                Op::TypeStruct => {}
                _ => pending.extend(self.element_type(next, 0).some()),
            }
        }
        false
    }
}
