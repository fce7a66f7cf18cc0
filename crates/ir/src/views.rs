//! The operands of common instructions, by name.

use crate::{Context, Id};
use spirel_grammar::{Op, StorageClass};

/// How a pointer is made from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivation {
    /// `OpCopyObject`.
    Copy,
    /// An access chain of any kind.
    Indexing,
    /// A texel's or a byte offset's address, which names no part of a type.
    Address,
}

/// An instruction that makes a pointer from another.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    /// How it does that.
    pub derivation: Derivation,
    /// The pointer that it starts from.
    pub base: Id,
    /// The type that an untyped chain takes its base to point to.
    pub base_type: Option<Id>,
    /// How many whole objects a pointer chain steps aside.
    pub element: Option<Id>,
    /// Whether it promises to stay within its base object.
    pub in_bounds: bool,
    /// The position of the first operand after these.
    pub first_index: usize,
}

impl Chain {
    /// Whether it is an `OpAccessChain` or an `OpInBoundsAccessChain`.
    #[inline]
    pub fn is_plain(self) -> bool {
        self.derivation == Derivation::Indexing && self.first_index == 1
    }

    /// Whether it gives a part of what its base points to, or all of it.
    #[inline]
    pub fn is_step(self) -> bool {
        self.is_plain() || self.derivation == Derivation::Copy
    }
}

/// An `OpBranchConditional` with its targets, or an `OpSelect` with its values.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// What decides.
    pub condition: Id,
    /// What is chosen if that is true.
    pub yes: Id,
    /// What is chosen otherwise.
    pub no: Id,
}

/// What a header's merge instruction says.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    /// The instruction.
    pub inst: Id,
    /// The merge block.
    pub block: Id,
    /// A loop's continue target.
    pub continue_target: Option<Id>,
    /// The loop control or the selection control.
    pub control: u32,
}

impl Context {
    /// An instruction as a chain, if it makes a pointer from another.
    #[inline(always)]
    pub fn chain(&self, id: Id) -> Option<Chain> {
        const TYPED: usize = 0;
        const UNTYPED: usize = 1;
        let op = self.op(id);
        let (derivation, base_at, has_element) = match op {
            Op::AccessChain | Op::InBoundsAccessChain => (Derivation::Indexing, TYPED, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (Derivation::Indexing, TYPED, true),
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => (Derivation::Indexing, UNTYPED, false),
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                (Derivation::Indexing, UNTYPED, true)
            }
            Op::CopyObject if self.is_pointer_type(self.ty(id)) => (Derivation::Copy, TYPED, false),
            Op::ImageTexelPointer | Op::RawAccessChainNV => (Derivation::Address, TYPED, false),
            Op::UntypedImageTexelPointerEXT => (Derivation::Address, UNTYPED, false),
            _ => return None,
        };
        Some(Chain {
            derivation,
            base: self.arg(id, base_at),
            base_type: (base_at == UNTYPED).then(|| self.arg(id, 0)),
            element: has_element.then(|| self.arg(id, base_at + 1)),
            in_bounds: matches!(
                op,
                Op::InBoundsAccessChain
                    | Op::InBoundsPtrAccessChain
                    | Op::UntypedInBoundsAccessChainKHR
                    | Op::UntypedInBoundsPtrAccessChainKHR
            ),
            first_index: base_at + 1 + usize::from(has_element),
        })
    }

    /// The indices of an access chain, after its base and its element. Any other instruction has none.
    #[inline]
    pub fn indices(&self, id: Id) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + Clone + '_ {
        let chain = self.chain(id).filter(|chain| chain.derivation == Derivation::Indexing);
        chain.map_or(0..0, |chain| chain.first_index..self.arg_count(id)).map(move |at| self.arg(id, at))
    }

    /// [`Context::pointer_root`] at a bounded cost. On a very long chain it gives a pointer on the way.
    #[inline]
    pub fn near_root(&self, mut pointer: Id) -> Id {
        const MOST_STEPS: usize = 32;
        for _ in 0..MOST_STEPS {
            let Some(chain) = self.chain(pointer) else { break };
            pointer = chain.base;
        }
        pointer
    }

    /// The variable, parameter or other value that a pointer is derived from. This walks the whole
    /// chain, so to ask about every pointer, use [`Roots`](crate::Roots).
    #[inline]
    pub fn pointer_root(&self, mut pointer: Id) -> Id {
        for _ in 0..self.id_count() {
            let Some(chain) = self.chain(pointer) else { return pointer };
            pointer = chain.base;
        }
        unreachable!("a pointer of a valid module is not derived from itself")
    }

    /// The operands of a conditional branch or of a select.
    #[inline]
    pub fn choice(&self, id: Id) -> Option<Choice> {
        matches!(self.op(id), Op::BranchConditional | Op::Select).then(|| Choice {
            condition: self.arg(id, 0),
            yes: self.arg(id, 1),
            no: self.arg(id, 2),
        })
    }

    /// A header's merge instruction.
    #[inline]
    pub fn merge(&self, header: Id) -> Option<Merge> {
        let inst = self.merge_inst(header)?;
        let continue_target = (self.op(inst) == Op::LoopMerge).then(|| self.arg(inst, 1));
        let control = self.literal(inst, 1 + usize::from(continue_target.is_some()));
        Some(Merge { inst, block: self.arg(inst, 0), continue_target, control })
    }

    /// What a load reads, or what a store or a copy writes.
    #[inline]
    pub fn pointer(&self, access: Id) -> Id {
        self.arg(access, 0)
    }

    /// What a store writes, or the pointer that a copy reads.
    #[inline]
    pub fn stored(&self, access: Id) -> Id {
        self.arg(access, 1)
    }

    /// The function that an `OpFunctionCall` calls.
    #[inline]
    pub fn callee(&self, call: Id) -> Id {
        self.arg(call, 0)
    }

    /// Whether an instruction is a variable, typed or not.
    #[inline]
    pub fn is_variable(&self, id: Id) -> bool {
        matches!(self.op(id), Op::Variable | Op::UntypedVariableKHR)
    }

    /// What a variable starts with.
    #[inline]
    pub fn initializer(&self, variable: Id) -> Option<Id> {
        self.arg(variable, 1 + usize::from(self.op(variable) == Op::UntypedVariableKHR)).some()
    }

    /// The type that a variable holds, or [`Id::NONE`] for an untyped one that names none.
    #[inline]
    pub fn data_type(&self, variable: Id) -> Id {
        if self.op(variable) == Op::UntypedVariableKHR { self.arg(variable, 1) } else { self.pointee_of(variable) }
    }

    /// The storage class of a pointer.
    #[inline]
    pub fn class_of(&self, pointer: Id) -> StorageClass {
        self.storage_class(self.ty(pointer))
    }

    /// The type that a typed pointer points to, or else [`Id::NONE`].
    #[inline]
    pub fn pointee_of(&self, pointer: Id) -> Id {
        self.pointee(self.ty(pointer))
    }

    /// The function that holds an instruction of a block.
    #[inline]
    pub fn function_of(&self, inst: Id) -> Id {
        self.parent(self.parent(inst))
    }
}
