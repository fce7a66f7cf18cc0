//! Whether the version, capabilities, extensions and environment allow an opcode or an enumerant.

use super::At;
use crate::fault::Check;
use crate::want::either;
use spirel_grammar::{
    AddressingModel, Api, BuiltIn, Capability as C, Category, Entry, Extension as X, MemoryModel, Op, OperandKind,
    Version,
};

/// Whether every module may use it.
#[inline]
fn is_everywhere(entry: &Entry) -> bool {
    entry.version.minor == 0 && entry.last_version == Version::NEVER && entry.capabilities().is_empty()
}

fn capabilities(i: &At<'_>, entry: &Entry) -> Check {
    let any = entry.capabilities();
    let vuid = || match entry.name() {
        "TileAttachmentQCOM" => "TileAttachmentQCOM-10689",
        "NonCoherentTileAttachmentReadQCOM" => "NonCoherentTileAttachmentReadQCOM-10690",
        "TileShadingRateQCOM" => "TileShadingRateQCOM-10691",
        _ => "",
    };
    ensure!(
        any.is_empty() || i.has_any(any),
        Capability[vuid()],
        "{} needs the {} capability",
        entry.name(),
        either(any)
    );
    Ok(())
}

fn not_removed(i: &At<'_>, entry: &Entry) -> Check {
    let (last, version) = (entry.last_version, i.version);
    ensure!(version <= last, Version, "{} needs SPIR-V {last} or earlier, but the module is {version}", entry.name());
    Ok(())
}

fn introduced(i: &At<'_>, entry: &Entry) -> Check {
    let (first, version, extensions) = (entry.version, i.version, entry.extensions());
    if first <= version || extensions.iter().any(|&extension| i.uses(extension)) {
        return Ok(());
    }
    let (name, names) = (entry.name(), || either(extensions.iter().map(|extension| extension.name())));
    match (extensions, first) {
        ([], Version::NEVER) => Ok(()),
        ([], _) => fail!(Version, "{name} needs SPIR-V {first} or later, but the module is {version}"),
        (_, Version::NEVER) => fail!(Extension, "{name} needs the {} extension", names()),
        _ => fail!(Extension, "{name} needs SPIR-V {first} or the {} extension", names()),
    }
}

pub fn opcode(i: &At<'_>) -> Check {
    let Some(entry) = i.op.entry() else { fail!(Version, "the opcode {} is unknown", i.op.0) };
    if is_everywhere(entry) {
        return Ok(());
    }
    let is_reserved = (Op::ImageSparseSampleProjImplicitLod..=Op::ImageSparseSampleProjDrefExplicitLod).contains(&i.op);
    ensure!(!is_reserved, Version, "{} is reserved", i.op);
    let is_amd_group = (Op::GroupIAddNonUniformAMD..=Op::GroupSMaxNonUniformAMD).contains(&i.op);
    if !(is_amd_group && i.uses(X::SPV_AMD_shader_ballot)) {
        capabilities(i, entry)?;
    }
    not_removed(i, entry)?;
    // A capability brings its own needs, except Shader.
    if entry.capabilities().is_empty() || i.op == Op::TerminateInvocation { introduced(i, entry) } else { Ok(()) }
}

#[inline(never)]
pub fn operand(i: &At<'_>, kind: OperandKind, value: u32) -> Check {
    match kind.category() {
        Category::ValueEnum => enumerant(i, kind, value),
        Category::BitEnum => {
            let mut left = value;
            while left != 0 {
                enumerant(i, kind, 1 << left.trailing_zeros())?;
                left &= left - 1;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

#[inline]
fn enumerant(i: &At<'_>, kind: OperandKind, value: u32) -> Check {
    let Some(entry) = kind.enumerants().get(value).filter(|entry| !is_everywhere(entry)) else { return Ok(()) };
    match kind {
        // Compilers declare these in every vertex output block, used or not.
        OperandKind::BuiltIn
            if matches!(BuiltIn(value), BuiltIn::PointSize | BuiltIn::ClipDistance | BuiltIn::CullDistance) => {}
        OperandKind::GroupOperation if value <= 2 && i.uses(X::SPV_AMD_shader_ballot) => {}
        OperandKind::Capability => {}
        _ => capabilities(i, entry)?,
    }
    not_removed(i, entry)?;
    introduced(i, entry)
}

#[rustfmt::skip]
pub fn capability(i: &At<'_>) -> Check {
    let (capability, env) = (C(i.arg(0)), i.options.target_env);
    let extensions = capability.entry().map_or(&[][..], |entry| entry.extensions());
    let is_allowed = extensions.iter().any(|&extension| i.uses(extension)) || match (env.api, capability) {
        (Api::Vulkan, C::Addresses | C::Linkage | C::Kernel | C::Vector16 | C::Float16Buffer | C::ImageBasic
            | C::ImageReadWrite | C::ImageMipmap | C::Pipes | C::Groups | C::DeviceEnqueue | C::LiteralSampler
            | C::AtomicStorage | C::ImageRect | C::SampledRect | C::GenericPointer | C::SubgroupDispatch
            | C::NamedBarrier | C::PipeStorage | C::UniformDecoration) => false,
        _ if !env.is_opencl() => true,
        (_, C::Addresses | C::Float16Buffer | C::Int16 | C::Int8 | C::Kernel | C::Linkage | C::Vector16
            | C::ImageBasic | C::Float64 | C::Float16) => true,
        (api, C::Int64) => api == Api::OpenCl,
        (_, C::DeviceEnqueue | C::GenericPointer | C::Groups | C::Pipes) => env.api_version.major >= 2,
        (_, C::SubgroupDispatch | C::PipeStorage) => env.api_version >= Version::new(2, 2),
        (_, C::LiteralSampler | C::Sampled1D | C::Image1D | C::SampledBuffer | C::ImageBuffer) => i.has(C::ImageBasic),
        (_, C::ImageReadWrite) => env.api_version.major >= 2,
        _ => false,
    };
    let is_known = || {
        ensure!(is_allowed, Capability, "{env} does not have the {capability} capability");
        Ok(())
    };
    // spirv-val checks no capability in this environment.
    i.warn_if(env.is_vulkan() && (env.api_version.minor, env.spirv.minor) == (1, 4), is_known)?;
    if capability == C::CooperativeMatrixKHR && i.shader {
        i.needs(C::VulkanMemoryModel, "CooperativeMatrixKHR in a shader")?;
    }
    Ok(())
}

#[rustfmt::skip]
pub fn extension(i: &At<'_>) -> Check {
    let Some(extension) = X::from_name(i.inst.string(0)) else { return Ok(()) };
    let minor = match extension {
        X::SPV_KHR_vulkan_memory_model | X::SPV_QCOM_cooperative_matrix_conversion => 3,
        X::SPV_KHR_workgroup_memory_explicit_layout | X::SPV_EXT_mesh_shader | X::SPV_NV_shader_invocation_reorder
        | X::SPV_EXT_shader_invocation_reorder | X::SPV_NV_cluster_acceleration_structure | X::SPV_NV_linear_swept_spheres
        | X::SPV_QCOM_image_processing | X::SPV_QCOM_image_processing2 | X::SPV_KHR_opacity_micromap => 4,
        _ => 0,
    };
    ensure!(i.since(minor), Version, "{} needs SPIR-V 1.{minor} or later, but the module is {}", extension.name(), i.version);
    Ok(())
}

pub fn memory_model(i: &At<'_>) -> Check {
    let (addressing, model, env) = (i.addressing, i.memory_model, i.options.target_env);
    let is_consistent = model == MemoryModel::Vulkan || !i.has(C::VulkanMemoryModel);
    ensure!(is_consistent, Capability, "the VulkanMemoryModel capability needs the Vulkan memory model, not {model}");
    ensure!(!i.vulkan || i.is_logical(), Capability["None-04635"], "{env} does not have {addressing} addressing");
    if env.is_opencl() {
        let is_physical = matches!(addressing, AddressingModel::Physical32 | AddressingModel::Physical64);
        ensure!(is_physical, Capability, "{env} needs Physical32 or Physical64 addressing, not {addressing}");
        ensure!(model == MemoryModel::OpenCL, Capability, "{env} needs the OpenCL memory model, not {model}");
    }
    Ok(())
}
