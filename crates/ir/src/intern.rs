//! Finding an existing type or constant instead of declaring it twice.

use crate::{Changes, Context, Id, Operand, Raw, RawFlow, Section};
use hashbrown::HashTable;
use rustc_hash::FxHasher;
use spirel_grammar::Op;
use std::hash::Hasher;

#[derive(Clone, Default)]
pub(crate) struct Interner {
    table: HashTable<Id>,
    /// Whether the table covers the module. It is filled when a pass first creates something.
    filled: bool,
}

/// Whether a type other than a struct may be declared twice, so that decorations can tell the two apart.
fn may_repeat(op: Op) -> bool {
    matches!(
        op,
        Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeNodePayloadArrayAMDX
            | Op::TypePointer
            | Op::TypeUntypedPointerKHR
    )
}

/// Whether a module may have only one such type with given operands, however it is decorated.
fn is_unique(op: Op) -> bool {
    op.is_type() && op != Op::TypeStruct && !may_repeat(op)
}

impl Context {
    /// A hash of the opcode, type and stored operands.
    #[inline]
    pub fn content_hash(&self, id: Id) -> u64 {
        let mut hasher = FxHasher::default();
        hasher.write_u64(u64::from(self.op(id).0) << 32 | u64::from(self.ty(id).0));
        self.words(id).iter().for_each(|&word| hasher.write_u32(word));
        hasher.finish()
    }

    /// Whether two instructions have the same opcode, type and stored operands.
    #[inline]
    pub fn same_content(&self, a: Id, b: Id) -> bool {
        self.op(a) == self.op(b) && self.ty(a) == self.ty(b) && self.words(a).iter().eq(self.words(b))
    }

    /// Whether another declaration with the same content would mean the same.
    pub fn is_interchangeable(&self, id: Id) -> bool {
        match self.op(id) {
            Op::TypeStruct => false,
            Op::SpecConstantOp | Op::SpecConstantComposite => !self.is_decorated(id),
            op if op == Op::Undef || may_repeat(op) => !self.is_decorated(id),
            op if op.is_type() => self.allows(id, Changes::CLONE),
            op => op.is_constant() && !op.is_spec_constant() && !self.is_decorated(id),
        }
    }

    /// The type, constant or `OpUndef` with this content, declared if need be.
    pub fn intern(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        if !self.interner.filled {
            self.fill_interner();
        }
        let pool_len = self.pool.len();
        let candidate = self.create_mixed(op, ty, operands);
        let found = self.find_or_remember(candidate);
        if found == candidate {
            self.section_mut(Section::Globals).push(candidate);
        } else {
            // No one has seen the candidate's id.
            self.insts.pop();
            self.pool.truncate(pool_len);
            self.is_id.truncate(pool_len);
        }
        found
    }

    /// Call this after editing a type or constant in place, or adding one without [`Context::intern`].
    pub fn forget_interned(&mut self) {
        self.interner = Interner::default();
    }

    /// Replaces each interchangeable global that `wanted` accepts by the first with the same content.
    pub fn unify_globals(&mut self, wanted: impl Fn(&Context, Id) -> bool) {
        self.interner =
            Interner { table: HashTable::with_capacity(self.section(Section::Globals).len()), filled: true };
        let (mut replaced_any, mut types_changed) = (false, false);
        for position in 0..self.section(Section::Globals).len() {
            let id = self.section(Section::Globals)[position];
            if self.can_be_found(id) {
                self.settle_args(id);
                self.set_ty(id, self.resolve(self.ty(id)));
                let first = self.find_or_remember(id);
                // Merging constants can make two types equal that must not be declared twice.
                let must_merge = replaced_any && is_unique(self.op(id));
                let may_merge = || self.is_interchangeable(id) && self.is_interchangeable(first) && wanted(self, id);
                if first != id && (must_merge || may_merge()) {
                    self.alias(id, first);
                    (replaced_any, types_changed) = (true, types_changed || self.op(id).is_type());
                }
            }
        }
        if types_changed {
            self.settle();
        }
    }

    #[cold]
    fn fill_interner(&mut self) {
        self.unify_globals(|_, _| false);
    }

    fn can_be_found(&self, id: Id) -> bool {
        !self.is_removed(id) && (is_unique(self.op(id)) || self.is_interchangeable(id))
    }

    fn find_or_remember(&mut self, id: Id) -> Id {
        let hash = self.content_hash(id);
        let usable = |&other: &Id| self.same_content(id, other) && self.can_be_found(other);
        if let Some(&found) = self.interner.table.find(hash, usable) {
            return found;
        }
        let mut table = std::mem::take(&mut self.interner.table);
        table.insert_unique(hash, id, |&other| self.content_hash(other));
        self.interner.table = table;
        id
    }
}
