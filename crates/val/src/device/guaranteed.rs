//! The properties that every device has, from the specification's table of required limits. `vk.xml` lacks them.

use super::{Need, Profile, registry};

/// A name, its value, and after a `/` its value from Vulkan 1.4 on. Commas part elements.
const LIMITS: &str = "
    maxUniformBufferRange=16384/65536 maxStorageBufferRange=134217728 maxPushConstantsSize=128/256
    maxBoundDescriptorSets=4/7 maxPerStageDescriptorSamplers=16 maxPerStageDescriptorUniformBuffers=12/15
    maxPerStageDescriptorStorageBuffers=4 maxPerStageDescriptorSampledImages=16 maxPerStageDescriptorStorageImages=4
    maxPerStageDescriptorInputAttachments=4 maxPerStageDescriptorAccelerationStructures=16 maxPerStageResources=128/200
    maxVertexInputAttributes=16 maxVertexOutputComponents=64 maxTessellationPatchSize=32
    maxTessellationControlPerVertexInputComponents=64 maxTessellationControlPerVertexOutputComponents=64
    maxTessellationControlPerPatchOutputComponents=120 maxTessellationEvaluationInputComponents=64
    maxTessellationEvaluationOutputComponents=64 maxGeometryShaderInvocations=32 maxGeometryInputComponents=64
    maxGeometryOutputComponents=64 maxGeometryOutputVertices=256 maxFragmentInputComponents=64
    maxFragmentOutputAttachments=4 maxFragmentCombinedOutputResources=4/16 maxComputeSharedMemorySize=16384
    maxComputeWorkGroupInvocations=128/256 maxComputeWorkGroupSize=128,128,64/256,256,64
    minTexelOffset=-8 maxTexelOffset=7 minTexelGatherOffset=-8 maxTexelGatherOffset=7
    minInterpolationOffset=-0.5 maxInterpolationOffset=0.4375 maxSampleMaskWords=1
    maxClipDistances=8 maxCullDistances=8 maxCombinedClipAndCullDistances=8
    shaderSignedZeroInfNanPreserveFloat16=0/1 shaderSignedZeroInfNanPreserveFloat32=0/1

    maxTaskWorkGroupInvocationsNV=32 maxTaskWorkGroupSizeNV=32,1,1 maxMeshWorkGroupInvocationsNV=32
    maxMeshWorkGroupSizeNV=32,1,1 maxMeshOutputVerticesNV=256 maxMeshOutputPrimitivesNV=256
    maxTaskWorkGroupInvocations=128 maxTaskWorkGroupSize=128,128,128 maxTaskPayloadSize=16384
    maxTaskSharedMemorySize=32768 maxTaskPayloadAndSharedMemorySize=32768 maxMeshWorkGroupTotalCount=4194304
    maxMeshWorkGroupCount=65535,65535,65535 maxMeshWorkGroupInvocations=128 maxMeshWorkGroupSize=128,128,128
    maxMeshSharedMemorySize=28672 maxMeshPayloadAndSharedMemorySize=28672 maxMeshOutputMemorySize=32768
    maxMeshPayloadAndOutputMemorySize=48128 maxMeshOutputComponents=128 maxMeshOutputVertices=256
    maxMeshOutputPrimitives=256 meshOutputPerVertexGranularity=32 meshOutputPerPrimitiveGranularity=32

    maxTransformFeedbackStreams=1 maxTransformFeedbackBuffers=1 maxTransformFeedbackStreamDataSize=512
    maxTransformFeedbackBufferDataSize=512 maxTransformFeedbackBufferDataStride=512 maxRayHitAttributeSize=32
    maxBlockMatchRegion=64,64 maxBoxFilterBlockSize=64,64 maxExecutionGraphShaderOutputNodes=256
    maxExecutionGraphShaderPayloadSize=32768 maxExecutionGraphShaderPayloadCount=256
";

/// Features that a device lacks only if it says that it is a portability subset.
const PORTABILITY: [&str; 3] =
    ["shaderSampleRateInterpolationFunctions", "tessellationIsolines", "tessellationPointMode"];

pub fn property(profile: &Profile, name: &str, index: usize) -> Option<f64> {
    let constant = |name| registry::constant(name).map(f64::from);
    let minor = profile.api_version.minor;
    match name {
        "subgroupSupportedOperations" if minor >= 1 => constant("VK_SUBGROUP_FEATURE_BASIC_BIT"),
        _ if name.contains("SupportedStages") => constant("VK_SHADER_STAGE_COMPUTE_BIT"),
        _ if PORTABILITY.contains(&name) => Some(u8::from(!profile.has_extension("VK_KHR_portability_subset")).into()),
        _ if name.contains("UpdateAfterBind") && name.starts_with("max") => Some(update_after_bind(profile, name)),
        _ => {
            let row = LIMITS.split_ascii_whitespace().find_map(|row| row.strip_prefix(name)?.strip_prefix('='))?;
            let values = row.split_once('/').map_or(row, |(before, after)| if minor >= 4 { after } else { before });
            values.split(',').nth(index)?.parse().ok()
        }
    }
}

fn update_after_bind(profile: &Profile, name: &str) -> f64 {
    let is_supported =
        profile.has_extension("VK_EXT_descriptor_indexing") || profile.has(&Need::Feature("descriptorIndexing".into()));
    let is_raised = !name.ends_with("UniformBuffers") && !name.ends_with("InputAttachments");
    if is_supported && is_raised { 500_000.0 } else { 0.0 }
}
