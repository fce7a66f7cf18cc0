//! What a type holds at any depth, worked out once for each type.

use crate::decorations::Summary;
use crate::{Changes, Context, Id};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};

/// What a type is, or holds by value.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    /// An image, a sampler, both in one, or an acceleration structure.
    pub handle: bool,
    /// A pointer.
    pub pointer: bool,
    /// A pointer that is no address in a buffer.
    pub logical_pointer: bool,
    /// A type whose values are not known to pass freely from one instruction to another.
    pub other: bool,
    decorations: Summary,
}

impl Contents {
    fn and(self, other: Contents) -> Contents {
        Contents {
            handle: self.handle | other.handle,
            pointer: self.pointer | other.pointer,
            logical_pointer: self.logical_pointer | other.logical_pointer,
            other: self.other | other.other,
            decorations: self.decorations.and(other.decorations),
        }
    }

    /// False if no type or member within has this decoration.
    pub fn may_have(self, kind: Decoration) -> bool {
        self.decorations.may_have(kind)
    }

    /// Whether the decorations of every type and member within allow a change.
    pub fn allow(self, changes: Changes) -> bool {
        !self.decorations.blocks.has(changes)
    }
}

impl Context {
    /// What a type is, or holds by value.
    #[inline]
    pub fn contents(&self, ty: Id) -> Contents {
        if self.element_type(ty, 0).is_none() { self.own_contents(ty) } else { self.composite_contents(ty) }
    }

    #[inline]
    fn own_contents(&self, ty: Id) -> Contents {
        let mut own = Contents { decorations: self.summary_of(ty), ..Contents::default() };
        match self.op(ty) {
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage | Op::TypeAccelerationStructureKHR => {
                own.handle = true
            }
            Op::TypePointer | Op::TypeUntypedPointerKHR => {
                own.pointer = true;
                own.logical_pointer = self.storage_class(ty) != StorageClass::PhysicalStorageBuffer;
            }
            Op::TypeVoid | Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeStruct => {}
            Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => {}
            Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId | Op::TypeQueue | Op::TypePipe => {}
            _ => own.other = self.element_type(ty, 0).is_none(),
        }
        own
    }

    fn composite_contents(&self, ty: Id) -> Contents {
        let known = &mut self.answers.borrow_mut().contents;
        if let Some(&contents) = known.get(&ty) {
            return contents;
        }
        let parts = |ty: Id| {
            let count = if self.op(ty) == Op::TypeStruct { self.arg_count(ty) } else { 1 };
            (0..count as u32).filter_map(move |index| self.element_type(ty, index).some())
        };
        let mut pending = SmallVec::<[_; 16]>::from_elem((ty, false), 1);
        while let Some((next, has_parts)) = pending.pop() {
            if has_parts {
                let all = parts(next).fold(self.own_contents(next), |all, part| all.and(known[&part]));
                known.insert(next, all);
            } else if !known.contains_key(&next) {
                pending.push((next, true));
                pending.extend(parts(next).map(|part| (part, false)));
            }
        }
        known[&ty]
    }
}
