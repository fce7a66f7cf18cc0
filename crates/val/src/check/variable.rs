//! Variable declarations, and the stages that may use each storage class.

use super::{At, memory, types};
use crate::facts::{Type, has};
use crate::fault::Check;
use crate::want::POINTER;
use spirel_grammar::{BuiltIn, Capability as C, Decoration as D, Dim, Op, StorageClass as S};

#[inline]
pub fn check(i: &At<'_>) -> Check {
    let (class, is_untyped) = (S(i.arg(0)), i.op == Op::UntypedVariableKHR);
    i.gives(POINTER)?;
    let ty = if is_untyped { untyped(i, class)? } else { i.pointee(i.result) };
    ensure!(is_untyped == (i.result.element == 0), Variable, "{} cannot declare a variable of type {}", i.op, i.result);
    if class != i.result.class {
        types::storage_class(i, class)?;
    }
    ensure!(
        class == i.result.class,
        Variable,
        "the class is {class}, but {} is a {} pointer",
        i.result,
        i.result.class
    );
    if let Some(&initializer) = i.args.get(1 + usize::from(is_untyped)) {
        initialized(i, class, ty, initializer)?;
    }
    match i.block {
        0 => global(i, class, ty)?,
        _ => {
            ensure!(class == S::Function, Variable, "a variable in a function must have Function storage, not {class}")
        }
    }
    if ty.holds(has::SMALL | has::LOGICAL_POINTER | has::RUNTIME_ARRAY) { contents(i, class, ty) } else { Ok(()) }
}

fn untyped<'a>(i: &At<'a>, class: S) -> Check<&'a Type<'a>> {
    if i.args.len() > 1 {
        return types::declared(i, 1);
    }
    ensure!(
        !matches!(class, S::Function | S::Private | S::Workgroup),
        Variable,
        "a {class} variable needs a data type"
    );
    if i.vulkan {
        ensure!(
            class == S::UniformConstant,
            Variable["OpUntypedVariableKHR-11167"],
            "a {class} variable needs a data type"
        );
        ensure!(is_heap(i), Variable["OpUntypedVariableKHR-11347"], "only a descriptor heap may have no data type");
    }
    Ok(&Type::NONE)
}

fn is_heap(i: &At<'_>) -> bool {
    matches!(
        i.decoration(i.id(), None, D::BuiltIn).map(BuiltIn),
        Some(BuiltIn::SamplerHeapEXT | BuiltIn::ResourceHeapEXT)
    )
}

fn initialized(i: &At<'_>, class: S, ty: &Type<'_>, id: u32) -> Check {
    let op = i.op_of(id);
    let is_fixed = op.is_constant() || i.is_variable(id) && i.def(id).block == 0;
    ensure!(is_fixed, Variable, "the initializer %{id} must be a constant or a global variable, but is an {op}");
    i.takes_type(i.args.len() - 1, ty)?;
    match class {
        S::Output | S::Private | S::Function => {}
        S::Workgroup if i.vulkan => {
            ensure!(
                op == Op::ConstantNull,
                Variable["OpVariable-04734"],
                "a Workgroup initializer must be OpConstantNull"
            )
        }
        _ if i.vulkan => fail!(Variable["OpVariable-04651"], "a {class} variable cannot have an initializer"),
        S::Input
        | S::PushConstant
        | S::TaskPayloadWorkgroupEXT
        | S::HitObjectAttributeNV
        | S::HitObjectAttributeEXT => {
            fail!(Variable, "a {class} variable cannot have an initializer")
        }
        _ => {}
    }
    Ok(())
}

fn global(i: &At<'_>, class: S, ty: &Type<'_>) -> Check {
    ensure!(class != S::Function, Variable, "a variable outside functions cannot have Function storage");
    ensure!(
        !matches!(class, S::Generic | S::PhysicalStorageBuffer),
        Variable,
        "a variable cannot have {class} storage"
    );
    if ty.holds(has::BOOL) {
        match class {
            S::Input | S::Output => {
                let is_built_in = i.is_decorated(i.id(), D::BuiltIn) || i.innermost(ty).built_in;
                ensure!(is_built_in, Variable["Input-07290"], "an {class} variable with a boolean must be a built-in");
            }
            S::Uniform
            | S::StorageBuffer
            | S::PushConstant
            | S::ShaderRecordBufferKHR
            | S::AtomicCounter
            | S::TileImageEXT
            | S::TileAttachmentQCOM
            | S::CodeSectionINTEL
            | S::DeviceOnlyALTERA
            | S::HostOnlyALTERA
            | S::Image => {
                fail!(Variable, "{ty} holds a boolean, which has no size in {class} storage")
            }
            _ => {}
        }
    }
    if class != S::Private {
        ensure!(!ty.holds(has::COOPERATIVE_MATRIX), Variable, "a cooperative matrix cannot be in {class} storage");
        let is_cooperative = ty.holds(has::ID_VECTOR) && !i.has(C::LongVectorEXT);
        ensure!(!is_cooperative, Variable, "a cooperative vector cannot be in {class} storage");
        ensure!(!ty.holds(has::SUB_BYTE_FLOAT), Variable, "a 4- or 6-bit float cannot be in {class} storage");
    }
    if i.op == Op::UntypedVariableKHR
        && class == S::Workgroup
        && i.has(C::WorkgroupMemoryExplicitLayoutKHR)
        && !is_heap(i)
    {
        ensure!(ty.block, Variable, "an untyped Workgroup variable must hold a Block, not {ty}");
    }
    tile(i, class, ty)?;
    if i.vulkan { vulkan_global(i, class, ty) } else { Ok(()) }
}

fn vulkan_global(i: &At<'_>, class: S, ty: &Type<'_>) -> Check {
    let element = i.unarrayed(ty);
    match class {
        S::UniformConstant if ty.id != 0 => {
            ensure!(
                element.is_descriptor() || is_heap(i),
                Variable["UniformConstant-04655"],
                "{ty} must be a handle or an array of handles"
            )
        }
        S::Uniform | S::StorageBuffer => {
            ensure!(element.is_struct(), Variable["Uniform-06807"], "{ty} must be a struct or an array of structs")
        }
        S::PushConstant => ensure!(ty.is_struct(), Variable["PushConstant-06808"], "{ty} must be a struct"),
        S::Input | S::Output => {
            ensure!(!ty.holds(has::BFLOAT16), Variable["OpTypeFloat-10370"], "an {class} cannot hold a BFloat16");
            ensure!(
                !ty.holds(has::FLOAT8 | has::MICROSCALING),
                Variable["OpTypeFloat-10823"],
                "an {class} cannot hold an 8-bit float"
            );
        }
        _ => {}
    }
    let is_invariant = ty.is_struct()
        && ty.holds(has::INVARIANT)
        && i.all_decorations(ty.id).iter().any(|applied| applied.kind == D::Invariant);
    ensure!(
        !is_invariant || matches!(class, S::Input | S::Output),
        Decoration["Invariant-04677"],
        "{ty} has an Invariant member, so it cannot be in {class} storage"
    );
    let is_buffer = matches!(class, S::StorageBuffer | S::Uniform | S::PushConstant | S::ShaderRecordBufferKHR);
    let takes_long = is_buffer || matches!(class, S::Private | S::Workgroup);
    ensure!(
        takes_long || !ty.holds(has::LONG_VECTOR),
        Variable["Type-12297"],
        "{class} storage cannot hold a vector of over 4 components"
    );
    let is_laid_out = is_buffer || class == S::Workgroup && element.block;
    ensure!(
        !(is_laid_out && ty.holds(has::SPEC_VECTOR)),
        Variable["Function-12294"],
        "a vector in a block cannot have a specializable size"
    );
    Ok(())
}

#[inline(never)]
fn contents(i: &At<'_>, class: S, ty: &Type<'_>) -> Check {
    if ty.holds(has::LOGICAL_POINTER) && i.is_logical() && !i.relaxes_pointers() {
        let is_fixed = |kind, class| ty.holds(kind) && !i.may_vary(class);
        let is_refused = ty.holds(has::OTHER_POINTER)
            || is_fixed(has::STORAGE_POINTER, S::StorageBuffer)
            || is_fixed(has::WORKGROUP_POINTER, S::Workgroup);
        ensure!(!is_refused, Pointer, "{ty} holds a pointer, and no capability lets pointers of that class vary");
        ensure!(matches!(class, S::Function | S::Private), Pointer, "{class} storage cannot hold a logical pointer");
    }
    let narrow = [(has::INT8, C::Int8, 8), (has::INT16, C::Int16, 16), (has::FLOAT16, C::Float16, 16)];
    for (_, arithmetic, bits) in
        narrow.into_iter().filter(|&(kind, capability, _)| i.shader && ty.holds(kind) && !i.has(capability))
    {
        let is_storage = class == S::Uniform && i.unarrayed(ty).buffer_block;
        let capability =
            memory::small_access(if is_storage { S::StorageBuffer } else { class }, bits).unwrap_or(arithmetic);
        i.needs(capability, format_args!("a {bits}-bit type in {class} storage"))?;
    }
    if i.vulkan {
        const VUID: &str = "OpTypeRuntimeArray-04680";
        if ty.op == Op::TypeRuntimeArray {
            ensure!(
                i.has(C::RuntimeDescriptorArray),
                Variable[VUID],
                "a runtime array of descriptors needs RuntimeDescriptorArray"
            );
            let is_resource = matches!(class, S::StorageBuffer | S::Uniform | S::UniformConstant);
            ensure!(is_resource, Variable[VUID], "a {class} variable cannot be a runtime array");
        }
        let block = i.unarrayed(ty);
        if block.is_struct() && block.args.last().is_some_and(|&last| i.ty(last).op == Op::TypeRuntimeArray) {
            let is_buffer = class == S::StorageBuffer && block.block || class == S::Uniform;
            ensure!(is_buffer, Variable[VUID], "{block} ends with a runtime array, so it must be a buffer's block");
        }
    }
    Ok(())
}

fn tile(i: &At<'_>, class: S, ty: &Type<'_>) -> Check {
    let (element, decorated) = (i.unarrayed(ty), |kind| i.is_decorated(i.id(), kind));
    match class {
        S::TileImageEXT => {
            let is_tile = element.op == Op::TypeImage && Dim(element.arg(1)) == Dim::TileImageDataEXT;
            ensure!(is_tile, Variable["None-08724"], "TileImageEXT storage is only for tile images, not {ty}");
        }
        S::TileAttachmentQCOM => {
            if element.op == Op::TypeImage {
                ensure!(element.arg(1) == 1, Variable["OpTypeImage-10693"], "a tile attachment must be a 2D image");
                ensure!(
                    element.arg(5) != 0,
                    Variable["OpTypeImage-10694"],
                    "a tile attachment must have Sampled 1 or 2"
                );
            }
            let is_bound = decorated(D::DescriptorSet) && decorated(D::Binding);
            ensure!(
                is_bound,
                Variable["TileAttachmentQCOM-10695"],
                "a tile attachment needs DescriptorSet and Binding"
            );
            ensure!(
                !decorated(D::Component),
                Variable["TileAttachmentQCOM-10696"],
                "a tile attachment cannot have a Component"
            );
        }
        _ => {}
    }
    Ok(())
}
