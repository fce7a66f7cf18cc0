//! Reading and making types.

use crate::{Context, Id, Operand};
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

    /// A vector's size, or 1 for a scalar. Any other type has no known lanes.
    #[inline]
    pub fn lane_count(&self, ty: Id) -> Option<u32> {
        match self.op(ty) {
            Op::TypeVector => Some(self.literal(ty, 1)),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => Some(1),
            _ => None,
        }
    }

    /// The boolean or number that a type is, or is a vector or matrix of.
    #[inline]
    pub fn scalar_type(&self, mut ty: Id) -> Option<Id> {
        while matches!(self.op(ty), Op::TypeVector | Op::TypeMatrix) {
            ty = self.arg(ty, 0);
        }
        matches!(self.op(ty), Op::TypeBool | Op::TypeInt | Op::TypeFloat).then_some(ty)
    }

    /// The bits of a number, or of each in a vector or matrix.
    #[inline]
    pub fn width(&self, ty: Id) -> Option<u32> {
        self.words(self.scalar_type(ty)?).first().copied()
    }

    /// Whether a type is a float, or a vector or matrix of floats.
    #[inline]
    pub fn is_float_type(&self, ty: Id) -> bool {
        self.scalar_type(ty).is_some_and(|scalar| self.op(scalar) == Op::TypeFloat)
    }

    /// Whether a type is an array, with or without a length.
    #[inline]
    pub fn is_array_type(&self, ty: Id) -> bool {
        matches!(self.op(ty), Op::TypeArray | Op::TypeRuntimeArray)
    }

    /// Whether a type is a boolean or a number, or a vector or matrix of them.
    #[inline]
    pub fn is_plain_type(&self, ty: Id) -> bool {
        self.scalar_type(ty).is_some()
    }

    /// Whether `test` holds for a type or any type that it holds by value.
    pub fn type_contains(&self, ty: Id, mut test: impl FnMut(Id) -> bool) -> bool {
        let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
        while let Some(next) = pending.pop() {
            if test(next) {
                return true;
            }
            match self.op(next) {
                Op::TypeStruct if seen.insert(next) => pending.extend(self.args(next)),
                Op::TypeStruct => {}
                _ => pending.extend(self.element_type(next, 0).some()),
            }
        }
        false
    }
}
