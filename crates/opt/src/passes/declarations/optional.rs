//! The capabilities that a module may lose, because every use of them is known.

use spirel_grammar::{Capability as C, Class, Dim, Op, StorageClass};
use spirel_ir::{Chain, Context, Id};

/// The capabilities of which the grammar names every use: an opcode, a mode, a built-in and so on.
#[rustfmt::skip]
const NAMED_BY_GRAMMAR: &[C] = &[
    C::AtomicFloat16AddEXT, C::AtomicFloat16MinMaxEXT, C::AtomicFloat32AddEXT, C::AtomicFloat32MinMaxEXT,
    C::AtomicFloat64AddEXT, C::AtomicFloat64MinMaxEXT, C::ClipDistance, C::ComputeDerivativeGroupLinearKHR,
    C::ComputeDerivativeGroupQuadsKHR, C::CooperativeMatrixKHR, C::CooperativeVectorNV,
    C::CooperativeVectorTrainingNV, C::CoreBuiltinsARM, C::CullDistance, C::DemoteToHelperInvocation,
    C::DenormFlushToZero, C::DenormPreserve, C::DerivativeControl, C::DeviceGroup, C::DotProduct, C::DrawParameters,
    C::ExpectAssumeKHR, C::FMAKHR, C::FragmentBarycentricKHR, C::FragmentDensityEXT, C::FragmentFullyCoveredEXT,
    C::FragmentMaskAMD, C::FragmentShaderPixelInterlockEXT, C::FragmentShaderSampleInterlockEXT,
    C::FragmentShaderShadingRateInterlockEXT, C::FragmentShadingRateKHR, C::Geometry, C::GeometryShaderPassthroughNV,
    C::GeometryStreams, C::GroupNonUniform, C::GroupNonUniformArithmetic, C::GroupNonUniformBallot,
    C::GroupNonUniformClustered, C::GroupNonUniformPartitionedEXT, C::GroupNonUniformQuad, C::GroupNonUniformRotateKHR,
    C::GroupNonUniformShuffle, C::GroupNonUniformShuffleRelative, C::GroupNonUniformVote, C::Groups,
    C::ImageFootprintNV, C::ImageQuery, C::InputAttachment, C::IntegerFunctions2INTEL, C::InterpolationFunction,
    C::MeshShadingEXT, C::MeshShadingNV, C::MinLod, C::MultiView, C::MultiViewport, C::PerViewAttributesNV,
    C::QuadControlKHR, C::RawAccessChainsNV, C::RayCullMaskKHR, C::RayQueryKHR, C::RayQueryPositionFetchKHR,
    C::RayTracingKHR, C::RayTracingMotionBlurNV, C::RayTracingNV, C::RayTracingPositionFetchKHR,
    C::ReplicatedCompositesEXT, C::RoundingModeRTE, C::RoundingModeRTZ, C::SampleMaskOverrideCoverageNV,
    C::SampleMaskPostDepthCoverage, C::SampleRateShading, C::Sampled1D, C::SampledBuffer, C::ShaderClockKHR,
    C::ShaderInvocationReorderEXT, C::ShaderInvocationReorderNV, C::ShaderLayer, C::ShaderNonUniform,
    C::ShaderSMBuiltinsNV, C::ShaderViewportIndex, C::ShaderViewportIndexLayerEXT, C::SignedZeroInfNanPreserve,
    C::SparseResidency, C::StencilExportEXT, C::StorageImageExtendedFormats, C::SubgroupBallotKHR, C::SubgroupVoteKHR,
    C::Tessellation, C::TextureBlockMatchQCOM, C::TextureBoxFilterQCOM, C::TextureSampleWeightedQCOM,
    C::TileImageColorReadAccessEXT, C::TileImageDepthReadAccessEXT, C::TileImageStencilReadAccessEXT,
    C::TransformFeedback,
];

/// Those whose other uses the pass knows. A capability in no list stays.
#[rustfmt::skip]
const KNOWN_HERE: &[C] = &[
    C::Float16, C::Float64, C::ImageGatherExtended, C::ImageMSArray, C::Int8, C::Int16, C::Int64,
    C::PhysicalStorageBufferAddresses, C::RayTraversalPrimitiveCullingKHR, C::StorageBuffer16BitAccess,
    C::StorageImageReadWithoutFormat, C::StorageImageWriteWithoutFormat, C::StorageInputOutput16,
    C::StoragePushConstant16, C::UniformAndStorageBuffer16BitAccess, C::VulkanMemoryModelDeviceScope,
];

type Test = fn(&Context, Id) -> bool;

/// Capabilities that the grammar says little of, with a test for the instructions that may need them.
pub(super) const TESTED: &[(&[C], Test)] = &[
    (&[C::VariablePointers, C::VariablePointersStorageBuffer], may_vary_pointer),
    (&[C::Int64Atomics], |ctx, id| {
        ctx.op(id).class() == Class::Atomic
            && ctx.args(id).chain([id]).any(|value| ctx.width(ctx.ty(value)) == Some(64))
    }),
    (&[C::StorageBuffer8BitAccess, C::UniformAndStorageBuffer8BitAccess, C::StoragePushConstant8], |ctx, id| {
        ctx.op(id).is_type() && ctx.width(id).is_some_and(|width| width <= 8)
    }),
    // It lets a shader specialize scopes and semantics.
    (&[C::CooperativeMatrixNV], |ctx, id| ctx.op(id).is_spec_constant()),
    (&[C::Image1D], |ctx, id| image_dim(ctx, id) == Some(Dim::_1D)),
    (&[C::ImageBuffer], |ctx, id| image_dim(ctx, id) == Some(Dim::Buffer)),
    (&[C::ImageCubeArray, C::SampledCubeArray], |ctx, id| {
        image_dim(ctx, id) == Some(Dim::Cube) && ctx.literal(id, 3) == 1
    }),
    (&[C::StorageImageMultisample], |ctx, id| {
        image_dim(ctx, id).is_some() && ctx.literal(id, 4) == 1 && ctx.literal(id, 5) != 1
    }),
];

/// Any one capability that the grammar lists for these will do, so they keep none if another use keeps one.
pub(super) const FLEXIBLE: [Op; 3] =
    [Op::BeginInvocationInterlockEXT, Op::EndInvocationInterlockEXT, Op::TypeAccelerationStructureKHR];

pub(super) fn trimmed() -> impl Iterator<Item = C> {
    [NAMED_BY_GRAMMAR, KNOWN_HERE].into_iter().chain(TESTED.iter().map(|row| row.0)).flatten().copied()
}

fn image_dim(ctx: &Context, id: Id) -> Option<Dim> {
    (ctx.op(id) == Op::TypeImage).then(|| Dim(ctx.literal(id, 1)))
}

/// Whether an instruction does more with a logical pointer than step from it, access it, or pass a variable to a call.
fn may_vary_pointer(ctx: &Context, id: Id) -> bool {
    let is_logical = |value: Id| ctx.contents(ctx.ty(value)).logical_pointer;
    let is_own = |value: Id| {
        matches!(ctx.class_of(value), StorageClass::Function | StorageClass::Private | StorageClass::UniformConstant)
    };
    match ctx.op(id) {
        Op::TypePointer => ctx.contents(ctx.pointee(id)).logical_pointer,
        Op::Variable | Op::UntypedVariableKHR => ctx.contents(ctx.data_type(id)).logical_pointer,
        Op::ImageTexelPointer | Op::CopyObject => false,
        Op::FunctionParameter => is_logical(id) && !is_own(id),
        Op::FunctionCall => {
            is_logical(id)
                || ctx
                    .args(id)
                    .skip(1)
                    .any(|arg| is_logical(arg) && !matches!(ctx.op(arg), Op::Variable | Op::FunctionParameter))
        }
        Op::PtrEqual | Op::PtrNotEqual => true,
        _ => is_logical(id) && !ctx.chain(id).is_some_and(Chain::is_step),
    }
}
