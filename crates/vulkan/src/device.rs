//! Opens a device, and writes down what it was opened with as a profile for the validator.
#![allow(unsafe_code, reason = "every Vulkan call is unsafe; a driver's fault ends only the worker")]

use crate::instance::{Instance, Listed, missing, offers};
use ash::{Device, ext, khr, vk};
use spirel_binary::Module;
use spirel_grammar::{Capability, Extension, Op, Version};
use spirel_run::Result;
use spirel_val::Profile;
use std::collections::BTreeSet;
use std::ffi::CStr;

/// The extensions of SPIR-V that modules have needed, without `SPV_` and the vendor.
pub type Wanted = BTreeSet<String>;

/// What a module declares. A device is opened with no more, which also suits layers that are older than it.
pub fn wanted_by(module: &Module) -> Wanted {
    let mut names: Vec<String> = Vec::new();
    for inst in module.insts().take_while(|inst| inst.op() != Op::MemoryModel) {
        match inst.op() {
            Op::Extension => names.push(String::from_utf8_lossy(inst.string(0)).into()),
            Op::Capability => {
                let extensions = Capability(inst.args()[0]).entry().map_or(&[][..], |entry| entry.extensions());
                names.extend(extensions.iter().map(|&extension| Extension::name(extension).into()));
            }
            _ => {}
        }
    }
    names.iter().filter_map(|name| name.splitn(3, '_').nth(2)).map(String::from).collect()
}

/// A member's name in Vulkan, from the one in `ash`.
fn vulkan_name(member: &str) -> String {
    let word = |(index, word): (usize, &str)| match word {
        _ if index == 0 => word.into(),
        "rte" | "rtz" => word.to_uppercase(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    member.split('_').enumerate().map(word).collect()
}

/// A member's elements.
trait Numbers {
    fn numbers(self) -> Vec<f64>;
}

macro_rules! numbers {
    ($($($ty:ty),+ => |$it:ident| $numbers:expr;)*) => {$($(
        impl Numbers for $ty {
            fn numbers(self) -> Vec<f64> {
                let $it = self;
                $numbers
            }
        }
    )+)*};
}

numbers! {
    u32, i32, f32 => |it| vec![it.into()];
    [u32; 3] => |it| it.map(f64::from).into();
    vk::ShaderStageFlags, vk::SubgroupFeatureFlags, vk::ShaderFloatControlsIndependence => |it| vec![it.as_raw().into()];
}

/// Copies members of a structure to a profile.
macro_rules! state {
    ($profile:expr, $structure:expr; $($member:ident)*) => {
        $($profile.set_property(vulkan_name(stringify!($member)), $structure.$member.numbers());)*
    };
}

/// Enables every core feature that the device has, robust access included, and the extensions that are `wanted`.
pub fn open(instance: &Instance, listed: &Listed, wanted: &Wanted) -> Result<(Device, Profile)> {
    let (instance, physical) = (&instance.handle, listed.physical);
    let offered = unsafe { instance.enumerate_device_extension_properties(physical) }.map_err(missing)?;
    let mut profile = Profile::new(listed.name(), Version::new(1, 3));
    let mut names: Vec<&CStr> = Vec::new();
    // An extension with no need of its own is always taken.
    let mut take = |needs: &str, all: &[&'static CStr]| {
        let is_wanted = needs.is_empty() || needs.split(' ').any(|name| wanted.contains(name));
        let is_taken = is_wanted && all.iter().all(|name| offers(&offered, name));
        names.extend(all.iter().filter(|_| is_taken));
        is_taken
    };
    take("shader_ballot", &[ext::shader_subgroup_ballot::NAME]);
    take("subgroup_vote", &[ext::shader_subgroup_vote::NAME]);
    take("shader_stencil_export", &[ext::shader_stencil_export::NAME]);
    take("shader_viewport_index_layer", &[ext::shader_viewport_index_layer::NAME]);
    take("post_depth_coverage", &[ext::post_depth_coverage::NAME]);
    take("shader_trinary_minmax", &[ash::amd::shader_trinary_minmax::NAME]);
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut features =
        vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(listed.family.unwrap_or(0)).queue_priorities(&[1.0])];
    macro_rules! create {
        ($($needs:literal $extensions:expr => $own:ident: $structure:ident [$($member:ident)*])*) => {{
            $(let mut $own = take($needs, &$extensions).then(vk::$structure::default);)*
            $(if let Some(own) = &mut $own {
                features = features.push_next(own);
            })*
            unsafe { instance.get_physical_device_features2(physical, &mut features) };
            let core = features.features;
            let made = create(instance, physical, &queues, &names, &mut features);
            $($(if let Some(own) = $own {
                state!(profile, own; $member);
            })*)*
            (made.map_err(missing)?, core)
        }};
    }
    let rays = [khr::acceleration_structure::NAME, khr::deferred_host_operations::NAME];
    let (device, core) = create! {
        "" [ext::robustness2::NAME] => robust: PhysicalDeviceRobustness2FeaturesEXT []
        "" [c"VK_KHR_portability_subset"] => portable: PhysicalDevicePortabilitySubsetFeaturesKHR [
            shader_sample_rate_interpolation_functions tessellation_isolines tessellation_point_mode
            mutable_comparison_samplers
        ]
        "shader_atomic_float_add shader_atomic_float_min_max shader_atomic_float16_add" [ext::shader_atomic_float::NAME]
            => atomic: PhysicalDeviceShaderAtomicFloatFeaturesEXT [
            shader_buffer_float32_atomics shader_buffer_float32_atomic_add shader_buffer_float64_atomics
            shader_buffer_float64_atomic_add shader_shared_float32_atomics shader_shared_float32_atomic_add
            shader_shared_float64_atomics shader_shared_float64_atomic_add shader_image_float32_atomics
            shader_image_float32_atomic_add
        ]
        "shader_atomic_float_min_max shader_atomic_float16_add" [ext::shader_atomic_float2::NAME]
            => atomic2: PhysicalDeviceShaderAtomicFloat2FeaturesEXT [
            shader_buffer_float16_atomics shader_buffer_float16_atomic_add shader_buffer_float16_atomic_min_max
            shader_buffer_float32_atomic_min_max shader_buffer_float64_atomic_min_max shader_shared_float16_atomics
            shader_shared_float16_atomic_add shader_shared_float16_atomic_min_max shader_shared_float32_atomic_min_max
            shader_shared_float64_atomic_min_max shader_image_float32_atomic_min_max
        ]
        "fragment_shader_interlock" [ext::fragment_shader_interlock::NAME]
            => interlock: PhysicalDeviceFragmentShaderInterlockFeaturesEXT [
            fragment_shader_sample_interlock fragment_shader_pixel_interlock fragment_shader_shading_rate_interlock
        ]
        "cooperative_matrix" [khr::cooperative_matrix::NAME]
            => matrices: PhysicalDeviceCooperativeMatrixFeaturesKHR [cooperative_matrix]
        "expect_assume" [khr::shader_expect_assume::NAME]
            => assume: PhysicalDeviceShaderExpectAssumeFeaturesKHR [shader_expect_assume]
        "float_controls2" [khr::shader_float_controls2::NAME]
            => controls: PhysicalDeviceShaderFloatControls2FeaturesKHR [shader_float_controls2]
        "maximal_reconvergence quad_control" [khr::shader_maximal_reconvergence::NAME]
            => reconverge: PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR [shader_maximal_reconvergence]
        "quad_control" [khr::shader_quad_control::NAME]
            => quads: PhysicalDeviceShaderQuadControlFeaturesKHR [shader_quad_control]
        "subgroup_rotate" [khr::shader_subgroup_rotate::NAME]
            => rotate: PhysicalDeviceShaderSubgroupRotateFeaturesKHR [shader_subgroup_rotate shader_subgroup_rotate_clustered]
        "workgroup_memory_explicit_layout" [khr::workgroup_memory_explicit_layout::NAME]
            => layout: PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR [
            workgroup_memory_explicit_layout workgroup_memory_explicit_layout_scalar_block_layout
            workgroup_memory_explicit_layout8_bit_access workgroup_memory_explicit_layout16_bit_access
        ]
        "mesh_shader" [ext::mesh_shader::NAME] => meshes: PhysicalDeviceMeshShaderFeaturesEXT [task_shader mesh_shader]
        "ray_tracing" rays => structures: PhysicalDeviceAccelerationStructureFeaturesKHR [acceleration_structure]
        "ray_tracing" [khr::ray_tracing_pipeline::NAME]
            => tracing: PhysicalDeviceRayTracingPipelineFeaturesKHR [ray_tracing_pipeline ray_traversal_primitive_culling]
    };
    names.iter().for_each(|name| _ = profile.add_extension(name.to_string_lossy()));
    state!(profile, core;
        geometry_shader tessellation_shader sample_rate_shading multi_viewport image_cube_array
        vertex_pipeline_stores_and_atomics fragment_stores_and_atomics shader_tessellation_and_geometry_point_size
        shader_image_gather_extended shader_storage_image_extended_formats shader_storage_image_multisample
        shader_storage_image_read_without_format shader_storage_image_write_without_format
        shader_uniform_buffer_array_dynamic_indexing shader_sampled_image_array_dynamic_indexing
        shader_storage_buffer_array_dynamic_indexing shader_storage_image_array_dynamic_indexing shader_clip_distance
        shader_cull_distance shader_float64 shader_int64 shader_int16 shader_resource_residency shader_resource_min_lod
    );
    state!(profile, v11;
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16 storage_input_output16
        multiview variable_pointers_storage_buffer variable_pointers shader_draw_parameters
    );
    state!(profile, v12;
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
        shader_buffer_int64_atomics shader_shared_int64_atomics shader_float16 shader_int8 runtime_descriptor_array
        shader_uniform_texel_buffer_array_dynamic_indexing shader_storage_texel_buffer_array_dynamic_indexing
        shader_uniform_buffer_array_non_uniform_indexing shader_sampled_image_array_non_uniform_indexing
        shader_storage_buffer_array_non_uniform_indexing shader_storage_image_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_non_uniform_indexing shader_storage_texel_buffer_array_non_uniform_indexing
        scalar_block_layout uniform_buffer_standard_layout shader_subgroup_extended_types buffer_device_address
        vulkan_memory_model vulkan_memory_model_device_scope vulkan_memory_model_availability_visibility_chains
        shader_output_viewport_index shader_output_layer subgroup_broadcast_dynamic_id
    );
    state!(profile, v13;
        shader_demote_to_helper_invocation shader_terminate_invocation shader_zero_initialize_workgroup_memory
        shader_integer_dot_product maintenance4 compute_full_subgroups
    );
    state_properties(instance, physical, &names, &mut profile);
    Ok((device, profile))
}

fn create(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    queues: &[vk::DeviceQueueCreateInfo],
    names: &[&CStr],
    features: &mut vk::PhysicalDeviceFeatures2,
) -> ash::prelude::VkResult<Device> {
    // This one needs a feature of an extension that is never taken.
    let mut next = features.p_next.cast::<vk::BaseOutStructure>();
    while let Some(structure) = unsafe { next.as_mut() } {
        if structure.s_type == vk::StructureType::PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT {
            let meshes = unsafe { &mut *next.cast::<vk::PhysicalDeviceMeshShaderFeaturesEXT>() };
            meshes.primitive_fragment_shading_rate_mesh_shader = vk::FALSE;
        }
        next = unsafe { (*next).p_next };
    }
    let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let info = vk::DeviceCreateInfo::default().queue_create_infos(queues).enabled_extension_names(&names);
    unsafe { instance.create_device(physical, &info.push_next(features), None) }
}

fn state_properties(instance: &ash::Instance, physical: vk::PhysicalDevice, taken: &[&CStr], profile: &mut Profile) {
    let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
    let mut meshes = vk::PhysicalDeviceMeshShaderPropertiesEXT::default();
    let mut rays = vk::PhysicalDeviceRayTracingPipelinePropertiesKHR::default();
    let mut matrices = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
    if taken.contains(&ext::mesh_shader::NAME) {
        all = all.push_next(&mut meshes);
    }
    if taken.contains(&khr::ray_tracing_pipeline::NAME) {
        all = all.push_next(&mut rays);
    }
    if taken.contains(&khr::cooperative_matrix::NAME) {
        all = all.push_next(&mut matrices);
    }
    unsafe { instance.get_physical_device_properties2(physical, &mut all) };
    let limits = all.properties.limits;
    state!(profile, limits;
        max_uniform_buffer_range max_storage_buffer_range max_push_constants_size max_bound_descriptor_sets
        max_texel_buffer_elements max_sampler_allocation_count max_per_stage_descriptor_samplers
        max_per_stage_descriptor_uniform_buffers max_per_stage_descriptor_storage_buffers
        max_per_stage_descriptor_sampled_images max_per_stage_descriptor_storage_images max_per_stage_resources
        max_vertex_input_attributes max_vertex_input_bindings max_vertex_output_components max_tessellation_patch_size
        max_tessellation_control_per_vertex_input_components max_tessellation_control_per_vertex_output_components
        max_tessellation_control_per_patch_output_components max_tessellation_evaluation_input_components
        max_tessellation_evaluation_output_components max_geometry_shader_invocations max_geometry_input_components
        max_geometry_output_components max_geometry_output_vertices max_fragment_input_components
        max_fragment_output_attachments max_fragment_combined_output_resources max_compute_shared_memory_size
        max_compute_work_group_count max_compute_work_group_invocations max_compute_work_group_size min_texel_offset
        max_texel_offset min_texel_gather_offset max_texel_gather_offset min_interpolation_offset max_interpolation_offset
        max_sample_mask_words max_clip_distances max_cull_distances max_combined_clip_and_cull_distances
        max_framebuffer_width max_framebuffer_height max_color_attachments
    );
    state!(profile, v11; subgroup_size subgroup_supported_stages subgroup_supported_operations subgroup_quad_operations_in_all_stages);
    state!(profile, v12;
        denorm_behavior_independence rounding_mode_independence
        shader_signed_zero_inf_nan_preserve_float16 shader_signed_zero_inf_nan_preserve_float32
        shader_signed_zero_inf_nan_preserve_float64 shader_denorm_preserve_float16 shader_denorm_preserve_float32
        shader_denorm_preserve_float64 shader_denorm_flush_to_zero_float16 shader_denorm_flush_to_zero_float32
        shader_denorm_flush_to_zero_float64 shader_rounding_mode_rte_float16 shader_rounding_mode_rte_float32
        shader_rounding_mode_rte_float64 shader_rounding_mode_rtz_float16 shader_rounding_mode_rtz_float32
        shader_rounding_mode_rtz_float64
    );
    if taken.contains(&ext::mesh_shader::NAME) {
        state!(profile, meshes;
            max_task_work_group_total_count max_task_work_group_count max_task_work_group_invocations
            max_task_work_group_size max_task_payload_size max_task_shared_memory_size
            max_task_payload_and_shared_memory_size max_mesh_work_group_total_count max_mesh_work_group_count
            max_mesh_work_group_invocations max_mesh_work_group_size max_mesh_shared_memory_size
            max_mesh_payload_and_shared_memory_size max_mesh_output_memory_size max_mesh_payload_and_output_memory_size
            max_mesh_output_components max_mesh_output_vertices max_mesh_output_primitives
            mesh_output_per_vertex_granularity mesh_output_per_primitive_granularity
        );
    }
    state!(profile, rays; shader_group_handle_size shader_group_base_alignment max_ray_dispatch_invocation_count);
    state!(profile, matrices; cooperative_matrix_supported_stages);
}
