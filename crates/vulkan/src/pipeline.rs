//! Builds the pipeline that a plan describes.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::context::{Context, Scope};
use crate::plan::{Attribute, Plan};
use ash::{Device, khr, vk};
use spirel_run::{Error, Result, Stage};
use std::ffi::CString;

/// The depth holds `FragDepth`, and the stencil marks the fragments that were kept.
pub const DEPTH_STENCIL: vk::Format = vk::Format::D32_SFLOAT_S8_UINT;
/// The bytes of one attribute of one vertex, and of one pixel of a colour target.
pub const VECTOR_BYTES: usize = 16;

pub struct Pipeline<'c> {
    pub handle: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    _scope: Scope<'c>,
}

impl<'c> Pipeline<'c> {
    pub fn new(context: &'c Context<'c>, plan: &Plan) -> Result<Pipeline<'c>> {
        context.admit_plan(plan)?;
        let attaches = context
            .format(DEPTH_STENCIL)
            .optimal_tiling_features
            .contains(vk::FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT);
        if plan.stage == Stage::Fragment && !attaches {
            return Err(context.lacks("a 32-bit depth with a stencil"));
        }
        let (device, mut scope) = (&context.device, Scope::new(context));
        let binding = |(index, &(ty, count))| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(index).descriptor_type(ty);
            binding.descriptor_count(count).stage_flags(vk::ShaderStageFlags::ALL)
        };
        let bindings: Vec<_> = (0..).zip(&plan.descriptors).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let made = unsafe { device.create_descriptor_set_layout(&info, None) };
        let set_layouts = [scope.own(made, "lay out the descriptors", Device::destroy_descriptor_set_layout)?];
        let pushed =
            [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: plan.push_size }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        let made = unsafe {
            device.create_pipeline_layout(&info.push_constant_ranges(&pushed[..plan.push_size.min(1) as usize]), None)
        };
        let layout = scope.own(made, "lay out the pipeline", Device::destroy_pipeline_layout)?;

        let (mut entries, mut values) = (Vec::new(), Vec::new());
        for (id, bytes) in &plan.constants {
            entries.push(vk::SpecializationMapEntry {
                constant_id: *id,
                offset: values.len() as u32,
                size: bytes.len(),
            });
            values.extend(bytes);
        }
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let name = CString::new(&*plan.entry_point).map_err(|error| Error::Job(error.to_string()))?;
        let mut stage = |flags, code: &[u32]| {
            let made = unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None) };
            let module = scope.own(made, "take the module", Device::destroy_shader_module)?;
            Ok(vk::PipelineShaderStageCreateInfo::default().stage(flags).module(module).name(c"main"))
        };
        let own = stage(flag(plan.stage), &plan.code)?.name(&name).specialization_info(&specialization);
        let companions = plan.companions.iter().map(|(other, code)| stage(flag(*other), code));
        let stages: Vec<_> = companions.chain([Ok(own)]).collect::<Result<_>>()?;
        let made = match plan.stage {
            Stage::Compute => {
                let info = vk::ComputePipelineCreateInfo::default().stage(own).layout(layout);
                unsafe { device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) }
            }
            Stage::RayGeneration => rays(context, layout, &stages),
            _ => graphics(device, plan, layout, &stages),
        };
        let made = made.map(|pipelines| pipelines[0]).map_err(|(_, error)| error);
        let handle = scope.own(made, "compile the module", Device::destroy_pipeline)?;
        Ok(Pipeline { handle, layout, set_layout: set_layouts[0], _scope: scope })
    }
}

type Made = std::result::Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

fn flag(stage: Stage) -> vk::ShaderStageFlags {
    use vk::ShaderStageFlags as S;
    match stage {
        Stage::Vertex => S::VERTEX,
        Stage::TessellationControl => S::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => S::TESSELLATION_EVALUATION,
        Stage::Geometry => S::GEOMETRY,
        Stage::Fragment => S::FRAGMENT,
        Stage::Task => S::TASK_EXT,
        Stage::Mesh => S::MESH_EXT,
        Stage::RayGeneration => S::RAYGEN_KHR,
        _ => S::COMPUTE,
    }
}

fn rays(context: &Context, layout: vk::PipelineLayout, stages: &[vk::PipelineShaderStageCreateInfo]) -> Made {
    let group =
        vk::RayTracingShaderGroupCreateInfoKHR::default().general_shader(0).closest_hit_shader(vk::SHADER_UNUSED_KHR);
    let groups = [group.any_hit_shader(vk::SHADER_UNUSED_KHR).intersection_shader(vk::SHADER_UNUSED_KHR)];
    let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(stages).groups(&groups).layout(layout);
    let loader = khr::ray_tracing_pipeline::Device::new(&context.instance.handle, &context.device);
    unsafe { loader.create_ray_tracing_pipelines(Default::default(), Default::default(), &[info], None) }
}

fn graphics(
    device: &Device,
    plan: &Plan,
    layout: vk::PipelineLayout,
    stages: &[vk::PipelineShaderStageCreateInfo],
) -> Made {
    let draws = plan.stage == Stage::Fragment;
    let attribute = |(binding, &Attribute { location, format, .. })| {
        let buffer = vk::VertexInputBindingDescription::default().binding(binding).stride(VECTOR_BYTES as u32);
        (buffer, vk::VertexInputAttributeDescription { location, binding, format, offset: 0 })
    };
    let (buffers, attributes): (Vec<_>, Vec<_>) = (0..).zip(&plan.attributes).map(attribute).unzip();
    let inputs = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&attributes);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(plan.topology);
    let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(plan.corners);
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
        .rasterizer_discard_enable(!draws)
        .front_face(if plan.front_facing { vk::FrontFace::CLOCKWISE } else { vk::FrontFace::COUNTER_CLOCKWISE })
        .line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let mark = vk::StencilOpState::default().pass_op(vk::StencilOp::REPLACE).compare_op(vk::CompareOp::ALWAYS);
    let mark = mark.write_mask(1).reference(1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS)
        .stencil_test_enable(true)
        .front(mark)
        .back(mark);
    let unblended = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let targets = vec![unblended; plan.targets.len()];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);
    let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
    let depth_format = if draws { DEPTH_STENCIL } else { vk::Format::UNDEFINED };
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&plan.targets)
        .depth_attachment_format(depth_format)
        .stencil_attachment_format(depth_format);
    let mut info = vk::GraphicsPipelineCreateInfo::default()
        .stages(stages)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(layout)
        .push_next(&mut rendering);
    if !matches!(plan.stage, Stage::Task | Stage::Mesh) {
        info = info.vertex_input_state(&inputs).input_assembly_state(&assembly);
    }
    if plan.topology == vk::PrimitiveTopology::PATCH_LIST {
        info = info.tessellation_state(&patches);
    }
    unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) }
}
