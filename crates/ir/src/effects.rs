//! What an instruction does besides computing its result. An operation that is not listed here has
//! every effect, which is why passes need no list of permitted extensions.

use crate::{Context, Id};
use spirel_grammar::{Class, ExtSet, GlslOp, ImageOperands, MemoryAccess, Op, OpenClOp};

/// A set of effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects(u8);

impl Effects {
    /// The result depends on the operands alone.
    pub const PURE: Effects = Effects(0);
    /// It reads memory or other state that can change.
    pub const READS: Effects = Effects(1);
    /// It changes memory, or must happen for another reason.
    pub const WRITES: Effects = Effects(2);
    /// It depends on which other invocations run it.
    pub const NEIGHBOURS: Effects = Effects(4);
    /// It may end the invocation.
    pub const ENDS: Effects = Effects(8);
    /// Everything.
    pub const ALL: Effects = Effects(15);

    /// Both sets.
    pub const fn and(self, other: Effects) -> Effects {
        Effects(self.0 | other.0)
    }

    /// Whether any of `other` is in the set.
    #[inline]
    pub fn has(self, other: Effects) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the instruction can go once its result is unused.
    #[inline]
    pub fn is_removable(self) -> bool {
        !self.has(Effects::WRITES.and(Effects::ENDS))
    }
}

impl Context {
    /// The effects of an instruction in a block. A load is judged by its operands here; a variable
    /// can also be decorated `Volatile`.
    #[inline]
    #[rustfmt::skip]
    pub fn effects(&self, id: Id) -> Effects {
        match self.op(id) {
            // The core's composite, conversion, arithmetic, logical and bit instructions.
            Op(77..=84 | 109..=205) => Effects::PURE,
            Op::Nop | Op::Undef | Op::Phi | Op::Variable | Op::UntypedVariableKHR | Op::AccessChain
            | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::ArrayLength
            | Op::Branch | Op::BranchConditional | Op::Switch | Op::SelectionMerge | Op::LoopMerge => Effects::PURE,
            Op::Load if self.memory_access(id).contains(MemoryAccess::Volatile) => Effects::READS.and(Effects::WRITES),
            Op::Load => Effects::READS,
            Op::Store => Effects::WRITES,
            _ => self.rare_effects(id),
        }
    }

    #[rustfmt::skip]
    fn rare_effects(&self, id: Id) -> Effects {
        let op = self.op(id);
        match op {
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.ext_effects(id),
            Op::SampledImage | Op::Image | Op::ImageTexelPointer | Op::ImageQueryFormat | Op::ImageQueryOrder
            | Op::ImageQuerySizeLod | Op::ImageQuerySize | Op::ImageQueryLevels | Op::ImageQuerySamples
            | Op::ImageSparseTexelsResident | Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff
            | Op::SizeOf | Op::GenericPtrMemSemantics | Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR | Op::UntypedArrayLengthKHR
            | Op::RawAccessChainNV | Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat
            | Op::SUDotAccSat | Op::FmaKHR | Op::ExpectKHR | Op::CompositeConstructReplicateEXT
            | Op::CooperativeMatrixLengthKHR | Op::CooperativeMatrixLengthNV | Op::ConvertUToAccelerationStructureKHR
            | Op::CreateTensorLayoutNV | Op::TensorLayoutSetDimensionNV | Op::TensorLayoutSetStrideNV
            | Op::TensorLayoutSliceNV | Op::TensorLayoutSetClampValueNV | Op::TensorLayoutSetBlockSizeNV
            | Op::CreateTensorViewNV | Op::TensorViewSetDimensionNV | Op::TensorViewSetStrideNV
            | Op::TensorViewSetClipNV => Effects::PURE,
            // Sampled images cannot be written.
            Op::ImageSampleExplicitLod | Op::ImageSampleDrefExplicitLod | Op::ImageSampleProjExplicitLod
            | Op::ImageSampleProjDrefExplicitLod | Op::ImageFetch | Op::ImageGather | Op::ImageDrefGather
            | Op::ImageSparseSampleExplicitLod | Op::ImageSparseSampleDrefExplicitLod | Op::ImageSparseFetch
            | Op::ImageSparseGather | Op::ImageSparseDrefGather => Effects::PURE,
            Op::ImageSampleImplicitLod | Op::ImageSampleDrefImplicitLod | Op::ImageSampleProjImplicitLod
            | Op::ImageSampleProjDrefImplicitLod | Op::ImageSparseSampleImplicitLod
            | Op::ImageSparseSampleDrefImplicitLod | Op::ImageQueryLod | Op::CooperativeMatrixMulAddKHR
            | Op::CooperativeMatrixMulAddNV | Op::CooperativeMatrixConvertNV | Op::CooperativeMatrixTransposeNV
            | Op::SubgroupBallotKHR | Op::SubgroupFirstInvocationKHR | Op::SubgroupAllKHR | Op::SubgroupAnyKHR
            | Op::SubgroupAllEqualKHR | Op::SubgroupReadInvocationKHR | Op::GroupNonUniformRotateKHR => Effects::NEIGHBOURS,
            Op::ImageRead | Op::ImageSparseRead => match ImageOperands(self.literal(id, 2)) {
                operands if operands.contains(ImageOperands::VolatileTexel) => Effects::READS.and(Effects::WRITES),
                _ => Effects::READS,
            },
            Op::IsHelperInvocationEXT => Effects::READS,
            Op::CooperativeMatrixLoadKHR if !MemoryAccess(self.literal(id, 3)).contains(MemoryAccess::Volatile) => {
                Effects::READS.and(Effects::NEIGHBOURS)
            }
            Op::ImageWrite => Effects::WRITES,
            Op::CopyMemory | Op::CopyMemorySized => Effects::READS.and(Effects::WRITES),
            _ if matches!(op.class(), Class::Derivative | Class::NonUniform) => Effects::NEIGHBOURS,
            _ => Effects::ALL,
        }
    }

    #[inline]
    fn ext_effects(&self, id: Id) -> Effects {
        match self.ext_inst(id) {
            Some((ExtSet::Glsl, number)) => match GlslOp(number) {
                GlslOp::Modf | GlslOp::Frexp => Effects::WRITES,
                GlslOp::InterpolateAtCentroid | GlslOp::InterpolateAtSample | GlslOp::InterpolateAtOffset => {
                    Effects::NEIGHBOURS
                }
                _ => Effects::PURE,
            },
            Some((ExtSet::OpenCl, number)) => match OpenClOp(number) {
                OpenClOp::vloadn | OpenClOp::vload_half | OpenClOp::vload_halfn | OpenClOp::vloada_halfn => {
                    Effects::READS
                }
                _ if self.args(id).any(|arg| self.is_pointer_type(self.ty(arg))) => Effects::ALL,
                _ => Effects::PURE,
            },
            Some((set, _)) if set == ExtSet::AmdTrinary || set.is_debug_info() => Effects::PURE,
            _ => Effects::ALL,
        }
    }

    /// The memory operands of a load, a store or a copy.
    #[inline]
    pub fn memory_access(&self, id: Id) -> MemoryAccess {
        MemoryAccess(self.literal(id, if self.op(id) == Op::Load { 1 } else { 2 }))
    }

    /// The pointer that an instruction indexes or copies, if it does.
    #[inline]
    pub fn chain_base(&self, id: Id) -> Option<Id> {
        match self.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                Some(self.arg(id, 0))
            }
            Op::CopyObject | Op::ImageTexelPointer | Op::RawAccessChainNV => Some(self.arg(id, 0)),
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => Some(self.arg(id, 1)),
            _ => None,
        }
    }

    /// [`Context::pointer_root`] at a bounded cost. On a very long chain it gives a pointer on the way.
    #[inline]
    pub fn near_root(&self, mut pointer: Id) -> Id {
        const MOST_STEPS: usize = 32;
        for _ in 0..MOST_STEPS {
            let Some(base) = self.chain_base(pointer) else { break };
            pointer = base;
        }
        pointer
    }

    /// The variable, parameter or other value that a pointer is derived from. This walks the whole
    /// chain, so to ask about every pointer, use [`Roots`](crate::Roots).
    #[inline]
    pub fn pointer_root(&self, mut pointer: Id) -> Id {
        for _ in 0..self.id_count() {
            let Some(base) = self.chain_base(pointer) else { return pointer };
            pointer = base;
        }
        unreachable!("a pointer of a valid module is not derived from itself")
    }
}
