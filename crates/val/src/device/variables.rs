//! What the variables outside functions need, whichever entry point uses them.

use super::{NOTHING, Survey, any, limit, registry};
use crate::advice::indexing::{self, Undeclared};
use crate::facts::{Type, has};
use crate::resource::Resource;
use crate::stages::*;
use spirel_grammar::{Capability as C, Decoration as D, ImageFormat, Op, StorageClass as S};

pub fn survey(s: &Survey<'_>) {
    for &id in &s.globals {
        let (at, class, ty) = (s.index_of(id), s.type_of(id).class, s.data_type(id));
        small_types(s, at, class, ty);
        match class {
            S::Workgroup if s.args_of(id).len() > 1 + usize::from(s.op_of(id) != Op::Variable) => {
                let any_of = any("shaderZeroInitializeWorkgroupMemory");
                need!(s, at, "shaderZeroInitializeWorkgroupMemory-06372", any_of, "an initializer in Workgroup storage")
            }
            S::NodePayloadAMDX => node_payload(s, id),
            _ => {}
        }
        if s.stages_using(id) != 0 {
            size(s, id);
        }
        if let Some(resource) = Resource::of(s, id) {
            descriptor(s, id, resource);
        }
    }
    for Undeclared { at, variable, capability, vuid } in indexing::undeclared(s) {
        let (vuid, any_of) = (format!("StandaloneSpirv-{vuid}"), registry::for_capability(capability));
        need!(s, at, &vuid, any_of, "an index into %{variable} that is not a constant");
    }
    for pointer in s.types.iter().filter(|ty| ty.class == S::PhysicalStorageBuffer) {
        small_types(s, s.index_of(pointer.id), pointer.class, s.pointee(pointer));
    }
}

fn small_types(s: &Survey<'_>, at: Option<usize>, class: S, ty: &Type<'_>) {
    let block = s.innermost(ty);
    let (bytes, halves) = match class {
        S::Uniform if !block.buffer_block => {
            ("uniformAndStorageBuffer8BitAccess-06329", "uniformAndStorageBuffer16BitAccess-06332")
        }
        S::Uniform | S::StorageBuffer | S::ShaderRecordBufferKHR | S::PhysicalStorageBuffer => {
            ("storageBuffer8BitAccess-06328", "storageBuffer16BitAccess-11161")
        }
        S::PushConstant => ("storagePushConstant8-06330", "storagePushConstant16-06333"),
        S::Workgroup if block.block => {
            ("workgroupMemoryExplicitLayout8BitAccess-10756", "workgroupMemoryExplicitLayout16BitAccess-10757")
        }
        S::Input | S::Output => ("None-10980", "storageInputOutput16-11162"),
        _ => return,
    };
    // Each VUID is named for its feature. Access to bytes gives access to halves too.
    let features = |vuids: &[&'static str]| {
        let names = vuids.iter().filter_map(|vuid| vuid.split('-').next()).filter(|&name| name != "None");
        let is_untyped = s.has(C::UntypedPointersKHR) && !matches!(class, S::Input | S::Output);
        names.chain(is_untyped.then_some("shaderUntypedPointers")).flat_map(any).collect::<Vec<_>>()
    };
    if ty.holds(has::INT8) {
        need!(s, at, bytes, features(&[bytes]), "an 8-bit type in {class} storage");
    }
    if ty.holds(has::INT16 | has::FLOAT16) {
        need!(s, at, halves, features(&[halves, bytes]), "a 16-bit type in {class} storage");
    }
}

fn size(s: &Survey<'_>, id: u32) {
    let (ty, class) = (s.data_type(id), s.type_of(id).class);
    let (name, vuid, ty) = match (class, Resource::of(s, id)) {
        (S::PushConstant, _) if !s.has(C::DescriptorHeapEXT) => {
            ("maxPushConstantsSize", "VkPushConstantRange-size-00298", ty)
        }
        (S::HitAttributeKHR, _) => ("maxRayHitAttributeSize", "", ty),
        (_, Some(Resource::UniformBuffer)) => ("maxUniformBufferRange", "", s.innermost(ty)),
        _ => return,
    };
    let size = s.measures.of(ty);
    let bytes = if class == S::HitAttributeKHR { size.packed } else { size.bytes };
    need!(s, s.index_of(id), vuid, limit(name, bytes), "a {class} variable of {bytes} bytes");
}

fn descriptor(s: &Survey<'_>, id: u32, resource: Resource) {
    let (at, ty, element) = (s.index_of(id), s.data_type(id), s.innermost(s.data_type(id)));
    let stages = s.stages_using(id);
    if let Some((set, _)) = Resource::slot(s, id).filter(|_| stages != 0 && !s.has(C::DescriptorHeapEXT)) {
        let any_of = limit("maxBoundDescriptorSets", u64::from(set) + 1);
        need!(s, at, "VkPipelineLayoutCreateInfo-setLayoutCount-00286", any_of, "descriptor set {set}");
    }
    for (writers, feature, vuid) in [
        (FRAGMENT, "fragmentStoresAndAtomics", "NonWritable-06340"),
        (VERTEX | TESSELLATION | GEOMETRY, "vertexPipelineStoresAndAtomics", "NonWritable-06341"),
    ] {
        if stages & writers != 0 && Resource::is_writable(s, id) {
            need!(s, at, vuid, any(feature), "{resource} without NonWritable in a {} shader", Names(stages & writers));
        }
    }
    match resource {
        Resource::InputAttachment if s.is_decorated(id, D::InputAttachmentIndex) => {}
        Resource::InputAttachment if ty.is_array() => {
            need!(s, at, "OpTypeImage-09644", NOTHING, "an array of input attachments without InputAttachmentIndex")
        }
        Resource::InputAttachment => {
            need!(s, at, "None-09558", any("dynamicRenderingLocalRead"), "{resource} without InputAttachmentIndex")
        }
        Resource::StorageImage | Resource::StorageTexelBuffer
            if ImageFormat(element.arg(6)) == ImageFormat::Unknown =>
        {
            for (mark, verb, vuid) in
                [(D::NonWritable, "Write", "apiVersion-07954"), (D::NonReadable, "Read", "apiVersion-07955")]
            {
                let names =
                    format!("shaderStorageImage{verb}WithoutFormat VK_VERSION_1_3 VK_KHR_format_feature_flags2");
                if !s.is_decorated(id, mark) {
                    need!(s, at, vuid, any(&names), "{resource} with neither a format nor {mark}");
                }
            }
        }
        Resource::UniformBuffer if element.holds(has::RUNTIME_ARRAY) => {
            let any_of = any("shaderUniformBufferUnsizedArray");
            need!(s, at, "shaderUniformBufferUnsizedArray-11806", any_of, "a runtime array in {resource}")
        }
        Resource::Tensor if stages != 0 => {
            s.in_stages(at, "shaderTensorSupportedStages-09901", "shaderTensorSupportedStages", stages, resource);
            match element.args.len() {
                1 => need!(s, at, "OpTypeTensorARM-09907", NOTHING, "a tensor without a rank in a shader"),
                2 => {}
                _ => need!(s, at, "OpTypeTensorARM-09902", NOTHING, "a tensor with a shape in a shader"),
            }
        }
        _ => {}
    }
}

fn node_payload(s: &Survey<'_>, id: u32) {
    let (at, others) = (s.index_of(id), s.stages_using(id) & ALL & !(COMPUTE | MESH_EXT));
    if others != 0 {
        need!(s, at, "NodePayloadAMDX-09192", NOTHING, "a node's payload in a {} shader", Names(others));
    }
    let bytes = s.measures.of(s.data_type(id)).bytes;
    let any_of = limit("maxExecutionGraphShaderPayloadSize", bytes);
    need!(s, at, "maxExecutionGraphShaderPayloadSize-09193", any_of, "a node's payload of {bytes} bytes");
}
