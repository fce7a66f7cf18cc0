//! The numbers that C gives to operand kinds, instruction sets and float encodings.

use spirel_grammar::{Category, ExtSet, FPEncoding, OperandKind as Kind};
use std::ffi::c_uint;

macro_rules! operand_types {
    ($($code:literal $kind:ident)*) => {
        /// The `spv_operand_type_t` of a parsed operand.
        pub fn operand_type(kind: Kind) -> c_uint {
            match kind {
                $(Kind::$kind => $code,)*
                // Pairs are split by the parser, and scopes and semantics occur only as ids.
                Kind::MemorySemantics | Kind::Scope
                | Kind::PairLiteralIntegerIdRef | Kind::PairIdRefLiteralInteger | Kind::PairIdRefIdRef
                | Kind::Continuation => 0,
            }
        }

        /// The reverse. Codes for optional and repeated operands have no kind.
        fn kind_of(code: c_uint) -> Option<Kind> {
            match code {
                $($code => Some(Kind::$kind),)*
                _ => None,
            }
        }
    };
}

operand_types! {
    1 IdRef 2 IdResultType 3 IdResult 4 IdMemorySemantics 5 IdScope 6 LiteralInteger 7 LiteralExtInstInteger
    8 LiteralSpecConstantOpInteger 9 LiteralContextDependentNumber 10 LiteralFloat 11 LiteralString
    12 SourceLanguage 13 ExecutionModel 14 AddressingModel 15 MemoryModel 16 ExecutionMode 17 StorageClass 18 Dim
    19 SamplerAddressingMode 20 SamplerFilterMode 21 ImageFormat 22 ImageChannelOrder 23 ImageChannelDataType
    24 FPRoundingMode 25 LinkageType 26 AccessQualifier 27 FunctionParameterAttribute 28 Decoration 29 BuiltIn
    30 GroupOperation 31 KernelEnqueueFlags 32 KernelProfilingInfo 33 Capability 34 FPEncoding 35 ImageOperands
    36 FPFastMathMode 37 SelectionControl 38 LoopControl 39 FunctionControl 40 MemoryAccess 41 FragmentShadingRate
    56 DebugInfoFlags 57 DebugInfoBaseTypeAttributeEncoding 58 DebugInfoCompositeType 59 DebugInfoTypeQualifier
    60 DebugInfoOperation 61 OpenClDebugFlags 62 OpenClDebugBaseTypeAttributeEncoding 63 OpenClDebugCompositeType
    64 OpenClDebugTypeQualifier 65 OpenClDebugOperation 66 OpenClDebugImportedEntity 67 FPDenormMode
    68 FPOperationMode 69 QuantizationModes 70 OverflowModes 71 RayFlags 72 RayQueryIntersection
    73 RayQueryCommittedIntersectionType 74 RayQueryCandidateIntersectionType 75 PackedVectorFormat
    77 CooperativeMatrixOperands 79 CooperativeMatrixLayout 80 CooperativeMatrixUse 81 InitializationModeQualifier
    82 HostAccessQualifier 83 LoadCacheControl 84 StoreCacheControl 85 NamedMaximumNumberOfRegisters
    86 RawAccessChainOperands 88 TensorClampMode 89 CooperativeMatrixReduce 90 TensorAddressingOperands
    91 MatrixMultiplyAccumulateOperands 93 CooperativeVectorMatrixLayout 94 ComponentType
    95 ClspvReflectionKernelPropertyFlags 96 ShaderDebugBuildIdentifierFlags 97 ShaderDebugBaseTypeAttributeEncoding
    98 ShaderDebugCompositeType 99 ShaderDebugImportedEntity 100 ShaderDebugFlags 101 ShaderDebugOperation
    102 ShaderDebugTypeQualifier 103 TensorOperands 107 GatherModes
}

#[apply(export)]
extern "C" fn spvOperandIsConcrete(code: c_uint) -> bool {
    kind_of(code).is_some()
}

#[apply(export)]
extern "C" fn spvOperandIsConcreteMask(code: c_uint) -> bool {
    kind_of(code).is_some_and(|kind| kind.category() == Category::BitEnum)
}

/// The `spv_ext_inst_type_t` of a set.
pub fn ext_inst_type(set: ExtSet) -> c_uint {
    match set {
        ExtSet::Glsl => 1,
        ExtSet::OpenCl => 2,
        ExtSet::AmdVertexParameter => 3,
        ExtSet::AmdTrinary => 4,
        ExtSet::AmdGcn => 5,
        ExtSet::AmdBallot => 6,
        ExtSet::DebugInfo => 7,
        ExtSet::OpenClDebug => 8,
        ExtSet::ClspvReflection => 9,
        ExtSet::GraphDebug => 10,
        ExtSet::ShaderDebug => 11,
        ExtSet::VkspReflection => 12,
        ExtSet::Tosa => 13,
        ExtSet::ArmMotionEngine => 14,
        ExtSet::ArmMlOperations => 15,
        ExtSet::DebugPrintf => 16,
        ExtSet::DebugBreak | ExtSet::OtherNonSemantic => 17,
    }
}

/// The `spv_fp_encoding_t` of a float type. As in SPIRV-Tools, it is 0 unless the type names an encoding.
pub fn fp_encoding(encoding: Option<FPEncoding>) -> c_uint {
    match encoding {
        Some(FPEncoding::BFloat16KHR) => 4,
        Some(FPEncoding::Float8E4M3EXT) => 5,
        Some(FPEncoding::Float8E5M2EXT) => 6,
        Some(FPEncoding::Float6E2M3EXT) => 7,
        Some(FPEncoding::Float6E3M2EXT) => 8,
        Some(FPEncoding::Float4E2M1EXT) => 9,
        Some(FPEncoding::Float8UnsignedE8M0EXT) => 10,
        Some(FPEncoding::MXInt8EXT) => 11,
        _ => 0,
    }
}
