//! Type declarations.

use super::{At, cooperative, graph, image, tensor};
use crate::facts::{Type, Unlisted, has, is};
use crate::fault::Check;
use crate::want::*;
use rustc_hash::FxHashSet;
use spirel_grammar::{Capability as C, Decoration, Extension as X, FPEncoding, Op, StorageClass as S};

pub fn check<'a>(i: &At<'a>, unique: &mut FxHashSet<(Op, &'a [u32])>) -> Check {
    let ty = i.ty(i.id());
    match i.op {
        Op::TypeStruct => return structure(i, ty),
        Op::TypeArray | Op::TypeRuntimeArray => return array(i),
        Op::TypePointer | Op::TypeUntypedPointerKHR => return pointer(i, ty),
        Op::TypeNodePayloadArrayAMDX => return Ok(()),
        Op::TypeInt => integer(i)?,
        Op::TypeFloat => float(i)?,
        Op::TypeVector | Op::TypeVectorIdEXT => vector(i, ty)?,
        Op::TypeMatrix => {
            part(i, 0, ANY_FLOAT.vector())?;
            ensure!((2..=4).contains(&ty.count), Type, "a matrix must have 2, 3 or 4 columns, not {}", ty.count);
        }
        Op::TypeFunction => {
            declared(i, 0)?;
            (1..i.args.len()).try_for_each(|n| non_void(i, n).map(drop))?;
            let (count, limit) = (i.args.len() - 1, i.options.limits.function_args);
            ensure!(count <= limit as usize, Limit, "the function has {count} parameters, above the limit of {limit}");
        }
        Op::TypeImage => image::image_type(i)?,
        Op::TypeSampledImage => image::sampled_image_type(i)?,
        Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => cooperative::matrix_type(i)?,
        Op::TypeTensorARM | Op::TypeTensorLayoutNV | Op::TypeTensorViewNV => tensor::declaration(i)?,
        Op::TypeGraphARM => graph::declaration(i)?,
        Op::TypeBufferEXT => {
            let class = S(i.arg(0));
            ensure!(matches!(class, S::Uniform | S::StorageBuffer), Type, "a buffer cannot be in {class} storage");
        }
        _ => {}
    }
    ensure!(
        unique.insert((i.op, i.args)) || i.uses_unlisted(Unlisted::RepeatedTypes),
        Type,
        "the same {} is already declared",
        i.op
    );
    Ok(())
}

/// The type that an operand names.
pub fn declared<'a>(i: &At<'a>, n: usize) -> Check<&'a Type<'a>> {
    let ty = i.facts.ty(i.arg(n));
    let is_pointed_to = i.op == Op::TypePointer && i.has(C::FunctionPointersINTEL);
    ensure!(ty.op != Op::TypeFunction || is_pointed_to, Use, "{} cannot be a function type", i.operand(n));
    ensure!(ty.id != 0, Type, "{} must be a type, but is an {}", i.operand(n), i.op_of(i.arg(n)));
    Ok(ty)
}

pub fn part<'a>(i: &At<'a>, n: usize, want: Want) -> Check<&'a Type<'a>> {
    let ty = declared(i, n)?;
    ensure!(ty.is(want), Type, "{} must be {want}", i.operand(n));
    Ok(ty)
}

fn non_void<'a>(i: &At<'a>, n: usize) -> Check<&'a Type<'a>> {
    let ty = declared(i, n)?;
    ensure!(!ty.is(VOID), Type, "{} cannot be void", i.operand(n));
    Ok(ty)
}

fn stores_16_bits(i: &At<'_>) -> bool {
    i.has_any(&[C::StorageBuffer16BitAccess, C::StoragePushConstant16, C::StorageInputOutput16])
        || i.has(C::WorkgroupMemoryExplicitLayout16BitAccessKHR)
}

fn integer(i: &At<'_>) -> Check {
    let (width, signedness) = (i.arg(0), i.arg(1));
    let stores_bytes =
        [C::StorageBuffer8BitAccess, C::StoragePushConstant8, C::WorkgroupMemoryExplicitLayout8BitAccessKHR];
    match width {
        32 => {}

        8 if i.has_any(&stores_bytes) => {}
        16 if stores_16_bits(i) => {}

        8 => i.needs(C::Int8, "an 8-bit integer")?,
        16 => i.needs(C::Int16, "a 16-bit integer")?,
        64 => i.needs(C::Int64, "a 64-bit integer")?,
        1.. if i.has(C::ArbitraryPrecisionIntegersALTERA) => {}
        4 => i.needs(C::Int4TypeINTEL, "a 4-bit integer")?,
        _ => fail!(Type, "an integer must have 8, 16, 32 or 64 bits, not {width}"),
    }
    ensure!(signedness <= 1, Type, "the signedness must be 0 or 1, not {signedness}");
    i.warn_if(width != 32, || {
        ensure!(signedness == 0 || !i.has(C::Kernel), Type, "with the Kernel capability, the signedness must be 0");
        Ok(())
    })
}

fn float(i: &At<'_>) -> Check {
    let width = i.arg(0);
    if let Some(encoding) = i.args.get(1).map(|&word| FPEncoding(word)) {
        let own = match encoding {
            FPEncoding::BFloat16KHR => 16,
            FPEncoding::Float6E2M3EXT | FPEncoding::Float6E3M2EXT => 6,
            FPEncoding::Float4E2M1EXT => 4,
            _ => 8,
        };
        ensure!(width == own, Type, "{encoding} has {own} bits, not {width}");
        return Ok(());
    }
    let is_amd = i.uses_unlisted(Unlisted::AmdHalfFloat) || i.uses(X::SPV_AMD_gpu_shader_half_float_fetch);
    match width {
        32 => Ok(()),
        16 if is_amd || stores_16_bits(i) || i.has(C::Float16Buffer) => Ok(()),
        16 => i.needs(C::Float16, "a 16-bit float"),
        64 => i.needs(C::Float64, "a 64-bit float"),
        _ => fail!(Type, "a float without an encoding must have 16, 32 or 64 bits, not {width}"),
    }
}

fn vector(i: &At<'_>, ty: &Type<'_>) -> Check {
    let scalar = NUMBER.or(BOOL);
    part(i, 0, if i.has(C::MaskedGatherScatterINTEL) { scalar.or(POINTER) } else { scalar })?;
    if i.op == Op::TypeVectorIdEXT {
        i.takes(1, I32.constant())?;
        ensure!(i.constant(i.arg(1)) != Some(0), Type, "a vector must have at least one component");
        return Ok(());
    }
    match ty.count {
        2..=4 => Ok(()),
        1.. if i.has_any(&[C::LongVectorEXT, C::VectorAnyINTEL]) => Ok(()),
        8 | 16 if i.has(C::Vector16) => Ok(()),
        8 | 16 => {
            fail!(Capability["None-12295"], "{} components need the Vector16 or LongVectorEXT capability", ty.count)
        }
        count => fail!(Type["None-12295"], "a vector must have 2, 3 or 4 components, not {count}"),
    }
}

fn array(i: &At<'_>) -> Check {
    let element = non_void(i, 0)?;
    let is_unsized = i.vulkan && element.op == Op::TypeRuntimeArray;
    ensure!(!is_unsized, Type["OpTypeRuntimeArray-04680"], "the element type {element} cannot be a runtime array");
    if i.shader && element.holds(has::BLOCK) {
        let has_stride =
            [Decoration::ArrayStride, Decoration::ArrayStrideIdEXT].map(|kind| i.is_decorated(i.id(), kind));
        ensure!(
            !element.is_any_block() || has_stride == [false; 2],
            Decoration,
            "an array of blocks cannot have a stride"
        );
    }
    if i.op == Op::TypeArray {
        let length = i.arg(1);
        i.takes(1, INT.constant())?;
        let is_positive = i.constant(length).is_none_or(|value| value != 0 && !i.is_negative(length));
        ensure!(is_positive, Type, "the length %{length} must be at least 1");
    }
    Ok(())
}

fn structure(i: &At<'_>, ty: &Type<'_>) -> Check {
    let (limits, count) = (i.options.limits, ty.count);
    ensure!(
        count <= limits.struct_members,
        Limit,
        "there are {count} members, above the limit of {}",
        limits.struct_members
    );
    ensure!(ty.depth <= limits.struct_depth, Limit, "structs are nested over {} deep", limits.struct_depth);
    for n in 0..i.args.len() {
        let member = non_void(i, n)?;
        ensure!(!member.built_in, Type, "{member} has built-in members, so it cannot be a member itself");
        let is_nested = ty.is_any_block() && member.holds(has::BLOCK);
        ensure!(!is_nested, Decoration, "a block cannot hold another, but member {n} of type {member} does");
        if i.vulkan && member.op == Op::TypeRuntimeArray {
            const VUID: &str = "OpTypeRuntimeArray-04680";
            ensure!(n + 1 == i.args.len(), Type[VUID], "only the last member may be a runtime array, not member {n}");
            ensure!(ty.is_any_block(), Type[VUID], "a struct with a runtime array must be a Block or BufferBlock");
        }
    }
    if ty.built_in {
        let is_built_in = |member: &u32| i.decoration(ty.id, Some(*member), Decoration::BuiltIn).is_some();
        let other = (0..count).find(|member| !is_built_in(member));
        ensure!(
            other.is_none(),
            BuiltIn,
            "all members or none must be built-ins, but member {} is not",
            other.unwrap_or(0)
        );
    }
    if i.vulkan && !i.options.before_hlsl_legalization && ty.holds(has::OPAQUE | has::DESCRIPTOR) {
        // Front ends keep ray queries and hit objects in structs, and spirv-val lets them.
        let (opaque, vuid, what) = match () {
            _ if i.has(C::DescriptorHeapEXT) => {
                (has::SAMPLED_IMAGE, "DescriptorHeapEXT-11482", " other than a descriptor")
            }
            _ if i.has(C::BindlessTextureNV) => (0, "None-04667", " other than a handle"),
            _ => (has::DESCRIPTOR, "None-04667", ""),
        };
        i.warn_if(!ty.holds(opaque | has::OPAQUE_OBJECT), || {
            ensure!(!ty.holds(opaque | has::OPAQUE), Type[vuid], "a struct cannot hold an opaque type{what}");
            Ok(())
        })?;
    }
    Ok(())
}

fn pointer(i: &At<'_>, ty: &Type<'_>) -> Check {
    let class = ty.class;
    if i.op == Op::TypePointer {
        declared(i, 1)?;
    } else if i.vulkan {
        match class {
            S::Workgroup => i.needs(C::WorkgroupMemoryExplicitLayoutKHR, "an untyped Workgroup pointer")?,
            S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform | S::PushConstant => {}
            S::UniformConstant | S::Image if i.has(C::DescriptorHeapEXT) => {}
            _ => fail!(Type["OpTypeUntypedPointerKHR-11417"], "an untyped pointer cannot be into {class} storage"),
        }
    }
    storage_class(i, class)
}

pub fn storage_class(i: &At<'_>, class: S) -> Check {
    let is_foreign =
        matches!(class, S::CrossWorkgroup | S::Generic | S::AtomicCounter | S::CodeSectionINTEL) || class.0 > 5900;
    ensure!(!(i.vulkan && is_foreign), Type["None-04643"], "Vulkan does not have {class} storage");
    Ok(())
}

pub fn forward_pointer(i: &At<'_>) -> Check {
    let (ty, class) = (i.ty(i.arg(0)), S(i.arg(1)));
    ensure!(ty.is_pointer() && i.def(ty.id).is & is::TYPE != 0, Type, "%{} must be a pointer type", i.arg(0));
    ensure!(i.index_of(ty.id) > Some(i.inst.index()), Type, "{ty} must be declared after its forward declaration");
    ensure!(ty.class == class, Type, "{ty} is a {} pointer, not a {class} pointer", ty.class);
    ensure!(i.pointee(ty).is_struct(), Type, "{ty} must point to a struct");
    let is_physical = class == S::PhysicalStorageBuffer;
    ensure!(
        !i.vulkan || is_physical,
        Type["OpTypeForwardPointer-04711"],
        "the class must be PhysicalStorageBuffer, not {class}"
    );
    Ok(())
}

pub fn member_name(i: &At<'_>) -> Check {
    let (ty, member) = (i.ty(i.arg(0)), i.arg(1));
    ensure!(ty.is_struct() && member < ty.count, Operand, "%{} must be a struct with a member {member}", i.arg(0));
    Ok(())
}
