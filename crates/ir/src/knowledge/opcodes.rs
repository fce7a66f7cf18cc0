//! What each operation does. An operation has the traits of every row that names it.

use spirel_grammar::{GlslOp as G, Op};

/// What an instruction does besides computing its result.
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

/// What may be relied on about an operation. The lowest bits are the effects that it lacks, so an
/// operation without traits has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u16);

impl Traits {
    /// Nothing is known.
    pub const NONE: Traits = Traits(0);
    /// It reaches no function, and no memory of its invocation but through a pointer operand.
    pub const KNOWN: Traits = Traits(1 << 4);
    /// No operand is a pointer.
    pub const ON_VALUES: Traits = Traits(1 << 5);
    /// Each lane of the result depends only on that lane of the vector operands.
    pub const LANEWISE: Traits = Traits(1 << 6);
    /// No operands make its behaviour undefined, so it may run where the program would not have.
    pub const SAFE: Traits = Traits(1 << 7);
    /// It takes a driver about one instruction for each lane.
    pub const CHEAP: Traits = Traits(1 << 8);
    /// Its result is poison only if an operand is.
    pub const TOTAL: Traits = Traits(1 << 9);
    /// Swapping its two operands changes nothing.
    pub const COMMUTATIVE: Traits = Traits(1 << 10);
    /// It compares two integers.
    pub const COMPARES_INTEGERS: Traits = Traits(1 << 11);
    /// It compares two floats.
    pub const COMPARES_FLOATS: Traits = Traits(1 << 12);
    /// It computes alike on floats of any width.
    pub const ANY_FLOAT_WIDTH: Traits = Traits(1 << 13);
    /// It only moves numbers around.
    pub const MOVES: Traits = Traits(1 << 14);
    /// A mask among its operands can make it volatile.
    pub(crate) const MASKED: Traits = Traits(1 << 15);

    const fn with_effects(effects: Effects) -> Traits {
        Traits((Effects::ALL.0 & !effects.0) as u16).and(Traits::KNOWN)
    }

    /// Both sets.
    pub const fn and(self, other: Traits) -> Traits {
        Traits(self.0 | other.0)
    }

    /// Whether all of `wanted` is in the set.
    #[inline]
    pub const fn has(self, wanted: Traits) -> bool {
        self.0 & wanted.0 == wanted.0
    }

    /// The operation's effects, unless its operands add some.
    #[inline]
    pub fn effects(self) -> Effects {
        Effects(Effects::ALL.0 & !self.0 as u8)
    }

    /// The traits of a core instruction.
    #[inline]
    pub const fn of(op: Op) -> Traits {
        if (op.0 as usize) < CORE_TABLE.len() { CORE_TABLE[op.0 as usize] } else { Traits::NONE }
    }

    /// The traits of a GLSL.std.450 instruction.
    #[inline]
    pub const fn of_glsl(op: G) -> Traits {
        if (op.0 as usize) < GLSL_TABLE.len() { GLSL_TABLE[op.0 as usize] } else { Traits::NONE }
    }
}

pub(crate) const PURE: Traits = Traits::with_effects(Effects::PURE);
pub(crate) const READS: Traits = Traits::with_effects(Effects::READS);
const WRITES: Traits = Traits::with_effects(Effects::WRITES);
const NEIGHBOURS: Traits = Traits::with_effects(Effects::NEIGHBOURS);
const ON_VALUES: Traits = PURE.and(Traits::ON_VALUES);
/// Arithmetic that some operands make poison.
const PARTIAL: Traits = ON_VALUES.and(Traits::SAFE);
const TOTAL: Traits = PARTIAL.and(Traits::TOTAL);
const CHEAP_LANES: Traits = Traits::CHEAP.and(Traits::LANEWISE);
const FLOAT: Traits = Traits::ANY_FLOAT_WIDTH;
/// The parts of a composite may be pointers.
const ASSEMBLES: Traits = PURE.and(Traits::SAFE).and(Traits::TOTAL).and(Traits::CHEAP).and(Traits::MOVES);

#[rustfmt::skip]
const CORE: &[(Traits, &[Op])] = &[
    (TOTAL.and(CHEAP_LANES), &[
        Op::UConvert, Op::SConvert, Op::FConvert, Op::QuantizeToF16, Op::SNegate, Op::IAdd, Op::ISub, Op::IMul,
        Op::IsNan, Op::IsInf, Op::IsFinite, Op::IsNormal, Op::SignBitSet, Op::LessOrGreater, Op::Ordered, Op::Unordered,
        Op::LogicalEqual, Op::LogicalNotEqual, Op::LogicalOr, Op::LogicalAnd, Op::LogicalNot, Op::BitwiseOr,
        Op::BitwiseXor, Op::BitwiseAnd, Op::Not, Op::BitReverse, Op::BitCount,
    ]),
    (TOTAL.and(CHEAP_LANES).and(FLOAT), &[
        Op::ConvertSToF, Op::ConvertUToF, Op::FNegate, Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::VectorTimesScalar,
    ]),
    (TOTAL.and(CHEAP_LANES).and(Traits::COMPARES_INTEGERS), &[
        Op::IEqual, Op::INotEqual, Op::UGreaterThan, Op::SGreaterThan, Op::UGreaterThanEqual, Op::SGreaterThanEqual,
        Op::ULessThan, Op::SLessThan, Op::ULessThanEqual, Op::SLessThanEqual,
    ]),
    (TOTAL.and(CHEAP_LANES).and(Traits::COMPARES_FLOATS), &[
        Op::FOrdEqual, Op::FUnordEqual, Op::FOrdNotEqual, Op::FUnordNotEqual, Op::FOrdLessThan, Op::FUnordLessThan,
        Op::FOrdGreaterThan, Op::FUnordGreaterThan, Op::FOrdLessThanEqual, Op::FUnordLessThanEqual,
        Op::FOrdGreaterThanEqual, Op::FUnordGreaterThanEqual,
    ]),
    (PARTIAL.and(CHEAP_LANES), &[
        Op::ShiftRightLogical, Op::ShiftRightArithmetic, Op::ShiftLeftLogical, Op::BitFieldInsert, Op::BitFieldSExtract,
        Op::BitFieldUExtract,
    ]),
    (PARTIAL.and(CHEAP_LANES).and(FLOAT), &[Op::FRem, Op::FMod]),
    (ON_VALUES.and(Traits::LANEWISE), &[
        Op::ConvertFToU, Op::ConvertFToS, Op::UDiv, Op::SDiv, Op::UMod, Op::SRem, Op::SMod,
    ]),
    (TOTAL.and(Traits::CHEAP), &[Op::Any, Op::All]),
    (TOTAL.and(Traits::CHEAP).and(FLOAT), &[Op::Dot]),
    (TOTAL.and(FLOAT), &[
        Op::MatrixTimesScalar, Op::VectorTimesMatrix, Op::MatrixTimesVector, Op::MatrixTimesMatrix, Op::OuterProduct,
    ]),
    (TOTAL, &[
        Op::SatConvertSToU, Op::SatConvertUToS, Op::IAddCarry, Op::ISubBorrow, Op::UMulExtended, Op::SMulExtended,
        Op::SDot, Op::UDot, Op::SUDot, Op::FmaKHR,
    ]),
    (Traits::COMMUTATIVE, &[
        Op::IAdd, Op::IMul, Op::FAdd, Op::FMul, Op::Dot, Op::BitwiseAnd, Op::BitwiseOr, Op::BitwiseXor, Op::LogicalAnd,
        Op::LogicalOr, Op::LogicalEqual, Op::LogicalNotEqual, Op::IEqual, Op::INotEqual, Op::FOrdEqual, Op::FUnordEqual,
        Op::FOrdNotEqual, Op::FUnordNotEqual,
    ]),

    (ASSEMBLES, &[Op::CompositeConstruct, Op::CompositeInsert, Op::CopyObject]),
    (ASSEMBLES.and(Traits::ON_VALUES), &[Op::CompositeExtract, Op::VectorShuffle, Op::Transpose]),
    (ASSEMBLES.and(Traits::LANEWISE), &[Op::Select]),
    (ON_VALUES.and(Traits::MOVES), &[Op::VectorExtractDynamic, Op::VectorInsertDynamic]),
    (PURE.and(Traits::MOVES), &[Op::Phi, Op::CompositeConstructReplicateEXT]),
    (PURE.and(Traits::SAFE).and(Traits::TOTAL).and(Traits::CHEAP), &[Op::Bitcast]),

    (ON_VALUES, &[Op::Branch, Op::BranchConditional, Op::Switch, Op::SelectionMerge, Op::LoopMerge]),
    (PURE, &[
        Op::Nop, Op::Undef, Op::Variable, Op::UntypedVariableKHR, Op::AccessChain, Op::InBoundsAccessChain,
        Op::PtrAccessChain, Op::InBoundsPtrAccessChain, Op::UntypedAccessChainKHR, Op::UntypedInBoundsAccessChainKHR,
        Op::UntypedPtrAccessChainKHR, Op::UntypedInBoundsPtrAccessChainKHR, Op::RawAccessChainNV, Op::ArrayLength,
        Op::UntypedArrayLengthKHR, Op::ConvertPtrToU, Op::ConvertUToPtr, Op::PtrCastToGeneric,
        Op::GenericCastToPtr, Op::GenericCastToPtrExplicit, Op::GenericPtrMemSemantics, Op::PtrEqual, Op::PtrNotEqual,
        Op::PtrDiff, Op::SizeOf, Op::CopyLogical, Op::SDotAccSat, Op::UDotAccSat, Op::SUDotAccSat, Op::ExpectKHR,
        Op::CooperativeMatrixLengthKHR, Op::CooperativeMatrixLengthNV, Op::ConvertUToAccelerationStructureKHR,
        Op::CreateTensorLayoutNV, Op::TensorLayoutSetDimensionNV, Op::TensorLayoutSetStrideNV, Op::TensorLayoutSliceNV,
        Op::TensorLayoutSetClampValueNV, Op::TensorLayoutSetBlockSizeNV, Op::CreateTensorViewNV,
        Op::TensorViewSetDimensionNV, Op::TensorViewSetStrideNV, Op::TensorViewSetClipNV,
    ]),
    (ON_VALUES, &[
        Op::SampledImage, Op::Image, Op::ImageQueryFormat, Op::ImageQueryOrder, Op::ImageQuerySizeLod,
        Op::ImageQuerySize, Op::ImageQueryLevels, Op::ImageQuerySamples, Op::ImageSparseTexelsResident,
    ]),
    // Sampled images cannot be written.
    (ON_VALUES.and(Traits::TOTAL).and(Traits::MASKED), &[
        Op::ImageSampleExplicitLod, Op::ImageSampleDrefExplicitLod, Op::ImageSampleProjExplicitLod,
        Op::ImageSampleProjDrefExplicitLod, Op::ImageFetch, Op::ImageGather, Op::ImageDrefGather,
        Op::ImageSparseSampleExplicitLod, Op::ImageSparseSampleDrefExplicitLod, Op::ImageSparseFetch,
        Op::ImageSparseGather, Op::ImageSparseDrefGather,
    ]),
    (NEIGHBOURS.and(Traits::ON_VALUES).and(Traits::TOTAL), &[
        Op::ImageSampleImplicitLod, Op::ImageSampleDrefImplicitLod, Op::ImageSampleProjImplicitLod,
        Op::ImageSampleProjDrefImplicitLod, Op::ImageSparseSampleImplicitLod, Op::ImageSparseSampleDrefImplicitLod,
        Op::ImageQueryLod, Op::DPdx, Op::DPdy, Op::Fwidth, Op::DPdxFine, Op::DPdyFine, Op::FwidthFine, Op::DPdxCoarse,
        Op::DPdyCoarse, Op::FwidthCoarse,
    ]),
    (NEIGHBOURS, &[
        Op::CooperativeMatrixMulAddKHR, Op::CooperativeMatrixMulAddNV, Op::CooperativeMatrixConvertNV,
        Op::CooperativeMatrixTransposeNV, Op::SubgroupBallotKHR, Op::SubgroupFirstInvocationKHR, Op::SubgroupAllKHR,
        Op::SubgroupAnyKHR, Op::SubgroupAllEqualKHR, Op::SubgroupReadInvocationKHR, Op::GroupNonUniformRotateKHR,
        Op::GroupNonUniformElect, Op::GroupNonUniformAll, Op::GroupNonUniformAny, Op::GroupNonUniformAllEqual,
        Op::GroupNonUniformBroadcast, Op::GroupNonUniformBroadcastFirst, Op::GroupNonUniformBallot,
        Op::GroupNonUniformInverseBallot, Op::GroupNonUniformBallotBitExtract, Op::GroupNonUniformBallotBitCount,
        Op::GroupNonUniformBallotFindLSB, Op::GroupNonUniformBallotFindMSB, Op::GroupNonUniformShuffle,
        Op::GroupNonUniformShuffleXor, Op::GroupNonUniformShuffleUp, Op::GroupNonUniformShuffleDown,
        Op::GroupNonUniformIAdd, Op::GroupNonUniformFAdd, Op::GroupNonUniformIMul, Op::GroupNonUniformFMul,
        Op::GroupNonUniformSMin, Op::GroupNonUniformUMin, Op::GroupNonUniformFMin, Op::GroupNonUniformSMax,
        Op::GroupNonUniformUMax, Op::GroupNonUniformFMax, Op::GroupNonUniformBitwiseAnd, Op::GroupNonUniformBitwiseOr,
        Op::GroupNonUniformBitwiseXor, Op::GroupNonUniformLogicalAnd, Op::GroupNonUniformLogicalOr,
        Op::GroupNonUniformLogicalXor, Op::GroupNonUniformQuadBroadcast, Op::GroupNonUniformQuadSwap,
        Op::GroupNonUniformQuadAllKHR, Op::GroupNonUniformQuadAnyKHR, Op::GroupNonUniformPartitionEXT,
    ]),

    (READS.and(Traits::MASKED), &[Op::Load, Op::ImageRead, Op::ImageSparseRead]),
    // Before legalization, a texel's pointer depends on which image a variable holds.
    (READS, &[Op::IsHelperInvocationEXT, Op::ImageTexelPointer]),
    (Traits::with_effects(Effects::READS.and(Effects::NEIGHBOURS)).and(Traits::MASKED), &[Op::CooperativeMatrixLoadKHR]),
    (WRITES, &[Op::Store, Op::ImageWrite]),
    (Traits::with_effects(Effects::READS.and(Effects::WRITES)), &[Op::CopyMemory, Op::CopyMemorySized]),
    (Traits::KNOWN, &[
        Op::Return, Op::ReturnValue, Op::Unreachable, Op::Kill, Op::ControlBarrier, Op::MemoryBarrier, Op::AtomicLoad,
        Op::AtomicStore, Op::AtomicExchange, Op::AtomicCompareExchange, Op::AtomicCompareExchangeWeak,
        Op::AtomicIIncrement, Op::AtomicIDecrement, Op::AtomicIAdd, Op::AtomicISub, Op::AtomicSMin, Op::AtomicUMin,
        Op::AtomicSMax, Op::AtomicUMax, Op::AtomicAnd, Op::AtomicOr, Op::AtomicXor, Op::AtomicFAddEXT, Op::AtomicFMinEXT,
        Op::AtomicFMaxEXT, Op::LifetimeStart, Op::LifetimeStop,
    ]),
];

#[rustfmt::skip]
const GLSL: &[(Traits, &[G])] = &[
    (TOTAL.and(CHEAP_LANES).and(FLOAT), &[
        G::Round, G::RoundEven, G::Trunc, G::FAbs, G::FSign, G::Floor, G::Ceil, G::Fract, G::Radians, G::Degrees,
        G::FMin, G::FMax, G::FMix, G::Step, G::Fma, G::NMin, G::NMax,
    ]),
    (TOTAL.and(CHEAP_LANES), &[G::SAbs, G::SSign, G::UMin, G::SMin, G::UMax, G::SMax]),
    (PARTIAL.and(CHEAP_LANES).and(FLOAT), &[G::FClamp, G::NClamp]),
    (PARTIAL.and(CHEAP_LANES), &[G::UClamp, G::SClamp]),
    (TOTAL.and(Traits::LANEWISE).and(FLOAT), &[
        G::Sin, G::Cos, G::Tan, G::Atan, G::Sinh, G::Cosh, G::Tanh, G::Asinh, G::Exp, G::Exp2,
    ]),
    (PARTIAL.and(Traits::LANEWISE).and(FLOAT), &[
        G::Asin, G::Acos, G::Acosh, G::Atanh, G::Atan2, G::Pow, G::Log, G::Log2, G::Sqrt, G::InverseSqrt, G::SmoothStep,
    ]),
    (TOTAL.and(Traits::LANEWISE), &[G::FindILsb, G::FindSMsb, G::FindUMsb]),
    (TOTAL.and(FLOAT), &[
        G::Determinant, G::Length, G::Distance, G::Cross, G::Normalize, G::FaceForward, G::Reflect, G::Refract,
    ]),
    (PARTIAL.and(FLOAT), &[G::MatrixInverse, G::Ldexp]),
    (PARTIAL, &[G::ModfStruct, G::FrexpStruct]),
    (TOTAL, &[
        G::PackSnorm4x8, G::PackUnorm4x8, G::PackSnorm2x16, G::PackUnorm2x16, G::PackHalf2x16, G::PackDouble2x32,
        G::UnpackSnorm2x16, G::UnpackUnorm2x16, G::UnpackHalf2x16, G::UnpackSnorm4x8, G::UnpackUnorm4x8,
        G::UnpackDouble2x32,
    ]),
    (Traits::COMMUTATIVE, &[G::UMin, G::SMin, G::UMax, G::SMax, G::NMin, G::NMax]),
    (WRITES, &[G::Modf, G::Frexp]),
    (NEIGHBOURS, &[G::InterpolateAtCentroid, G::InterpolateAtSample, G::InterpolateAtOffset]),
];

/// Gathers rows into an array by number, while compiling.
macro_rules! by_number {
    ($rows:expr, $len:expr) => {{
        let (mut table, mut rows) = ([Traits::NONE; $len], $rows);
        while let [(traits, names), later_rows @ ..] = rows {
            let mut names = *names;
            while let [name, later_names @ ..] = names {
                table[name.0 as usize] = table[name.0 as usize].and(*traits);
                names = later_names;
            }
            rows = later_rows;
        }
        table
    }};
}

static CORE_TABLE: [Traits; 6144] = by_number!(CORE, 6144);
static GLSL_TABLE: [Traits; 96] = by_number!(GLSL, 96);
