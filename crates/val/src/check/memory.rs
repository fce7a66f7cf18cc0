//! Loads, stores and copies, and their memory operands.

use super::{At, Likeness, composite, scope};
use crate::facts::{Type, has};
use crate::fault::Check;
use crate::stages;
use crate::want::*;
use spirel_grammar::{AddressingModel, BuiltIn, Capability as C, Decoration, MemoryAccess as M, Op, StorageClass as S};

/// The type of a pointer that is read or written through.
#[inline(always)]
pub fn pointer<'a>(i: &At<'a>, n: usize) -> Check<&'a Type<'a>> {
    i.takes(n, POINTER)?;
    if !matches!(i.op_of(i.arg(n)), Op::Variable | Op::AccessChain | Op::FunctionParameter) {
        unusual_pointer(i, i.arg(n))?;
    }
    Ok(i.t(n))
}

fn unusual_pointer(i: &At<'_>, id: u32) -> Check {
    let is_usable = match i.op_of(id) {
        _ if i.addressing != AddressingModel::Logical || i.relaxes_pointers() => true,
        Op::Undef => false,
        Op::Select | Op::Phi | Op::FunctionCall | Op::Load | Op::ConstantNull => {
            i.has(C::VariablePointersStorageBuffer)
        }
        _ => true,
    };
    ensure!(is_usable, Pointer, "with logical addressing, memory cannot be reached through an {}", i.op_of(id));
    Ok(())
}

#[inline(always)]
pub fn load(i: &At<'_>) -> Check {
    let pointer = pointer(i, 0)?;
    if pointer.element != i.result.id && pointer.element != 0 {
        i.gives_type(i.pointee(pointer))?;
    }
    if i.result.holds(has::RUNTIME_ARRAY | has::SMALL | has::DESCRIPTOR | has::OPAQUE) || pointer.class == S::Output {
        unusual_load(i, pointer.class)?;
    }
    if i.args.len() > 1 || pointer.class == S::PhysicalStorageBuffer {
        operands(i, 1, &[pointer], M::MakePointerAvailable, i.result)?;
    }
    Ok(())
}

fn unusual_load(i: &At<'_>, class: S) -> Check {
    let ty = i.result;
    ensure!(
        !ty.holds(has::RUNTIME_ARRAY) || i.options.before_hlsl_legalization,
        Access,
        "{ty} holds a runtime array, so it cannot be loaded"
    );
    small(ty)?;
    stays_in_place(i, ty);
    let reads_output = class == S::Output && i.stages() & stages::MESH_EXT != 0;
    ensure!(!reads_output, Stage["MeshEXT-07107"], "a mesh shader cannot read its outputs");
    if i.vulkan && ty.is_descriptor() && i.has(C::DescriptorHeapEXT) && class == S::UniformConstant {
        let (heap, vuid) = match ty.op {
            Op::TypeSampler => (BuiltIn::SamplerHeapEXT, "Result-11336"),
            Op::TypeImage => (BuiltIn::ResourceHeapEXT, "Result-11337"),
            Op::TypeAccelerationStructureKHR => (BuiltIn::ResourceHeapEXT, "Result-11339"),
            _ => return Ok(()),
        };
        let variable = i.root(i.arg(0));
        let is_bound = i.is_decorated(variable, Decoration::Binding) || !i.is_variable(variable);
        let is_heap = i.decoration(variable, None, Decoration::BuiltIn) == Some(heap.0);
        ensure!(is_bound || is_heap, Access[vuid], "{ty} must come from a variable with a binding, or from {heap}");
    }
    Ok(())
}

fn stays_in_place(i: &At<'_>, ty: &Type<'_>) {
    i.warn(|| {
        ensure!(!i.innermost(ty).is(RAY_QUERY), Access, "a ray query cannot be loaded, stored or copied");
        Ok(())
    });
}

fn small(ty: &Type<'_>) -> Check {
    let is_aggregate = ty.is_array() || ty.is_struct();
    ensure!(
        !(is_aggregate && ty.holds(has::SMALL)),
        SmallType,
        "{ty} holds a type that is enabled for storage only, so it moves in parts"
    );
    Ok(())
}

#[inline(always)]
pub fn store(i: &At<'_>) -> Check {
    let (pointer, object) = (pointer(i, 0)?, i.t(1));
    if pointer.class != S::Function {
        writable(i, 0)?;
    }
    if matches!(pointer.class, S::StorageBuffer | S::Uniform) {
        i.warn(|| unmarked(i, 0));
    }
    if pointer.element != object.id
        || object.id == 0
        || object.holds(has::SMALL | has::DESCRIPTOR | has::NO_NULL | has::LOGICAL_POINTER)
    {
        unusual_store(i, pointer, object)?;
    }
    if i.args.len() > 2 || pointer.class == S::PhysicalStorageBuffer {
        operands(i, 2, &[pointer], M::MakePointerVisible, object)?;
    }
    Ok(())
}

fn writable(i: &At<'_>, n: usize) -> Check {
    match i.t(n).class {
        class @ (S::UniformConstant | S::Input | S::PushConstant | S::ShaderRecordBufferKHR) => {
            fail!(Access, "{class} storage is read-only")
        }
        S::HitAttributeKHR => i.limited(
            !(stages::ANY_HIT | stages::CLOSEST_HIT) & stages::RAY,
            "HitAttributeKHR-04703",
            "writing a hit attribute",
        ),
        S::Uniform if i.vulkan => {
            let variable = i.root(i.arg(n));
            let is_block = i.is_variable(variable) && i.unarrayed(i.data_type(variable)).block;
            ensure!(!is_block, Access["Uniform-06925"], "the uniform block %{variable} is read-only");
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Checks that neither the buffer nor the member that is written is `NonWritable`.
fn unmarked(i: &At<'_>, n: usize) -> Check {
    let variable = i.root(i.arg(n));
    let (ty, step) = (i.data_type(variable), i.step_back(i.arg(n)).filter(|step| step.0 == variable));
    let member = step.and_then(|step| i.constant(*step.1.get(usize::from(ty.is_array()))?));
    let is_marked = i.is_decorated(variable, Decoration::NonWritable)
        || member.is_some_and(|member| {
            i.decoration(i.unarrayed(ty).id, Some(member as u32), Decoration::NonWritable).is_some()
        });
    ensure!(!is_marked, Access, "this writes to a part of %{variable} that is NonWritable");
    Ok(())
}

/// Warns of a write to read-only memory by an instruction other than `OpStore`.
pub fn writes_through(i: &At<'_>, n: usize) {
    i.warn(|| writable(i, n).and_then(|()| unmarked(i, n)));
}

fn unusual_store(i: &At<'_>, pointer: &Type<'_>, object: &Type<'_>) -> Check {
    let pointee = i.pointee(pointer);
    ensure!(object.id != 0 && !object.is(VOID), Access, "%{} is not a value, so it cannot be stored", i.arg(1));
    if pointee.id != 0
        && !(i.options.relax_struct_store
            && pointee.is_struct()
            && composite::match_logically(i, pointee, object, Likeness::Offsets))
    {
        i.takes_type(1, pointee)?;
    }
    let is_handle = i.innermost(object).is_descriptor();
    let is_allowed = !(i.vulkan && is_handle) || i.options.before_hlsl_legalization;
    ensure!(is_allowed, Access["OpTypeImage-06924"], "{object} is a handle, so it cannot be stored");
    stays_in_place(i, object);
    small(object)
}

/// Checks the memory operands that start at `n`, if any, and gives the place after them.
pub fn operands(i: &At<'_>, mut n: usize, pointers: &[&Type<'_>], refused: M, accessed: &Type<'_>) -> Check<usize> {
    let mask = M(i.arg(n));
    let is_physical = pointers.iter().any(|pointer| pointer.class == S::PhysicalStorageBuffer);
    n += 1;
    if mask.contains(M::Aligned) {
        let (alignment, largest) = (i.arg(n), accessed.width / 8);
        ensure!(alignment.is_power_of_two(), Access, "the alignment {alignment} must be a power of two");
        let is_enough = !is_physical || alignment >= largest;
        ensure!(
            is_enough,
            Access["PhysicalStorageBuffer64-06314"],
            "the alignment {alignment} is below the {largest} bytes of the largest scalar"
        );
        n += 1;
    } else {
        ensure!(
            !is_physical,
            Access["PhysicalStorageBuffer64-04708"],
            "an access through a physical pointer must be Aligned"
        );
    }
    ensure!(!mask.intersects(refused), Access, "{refused} does not apply to this access");
    for flag in [M::MakePointerAvailable, M::MakePointerVisible].into_iter().filter(|&flag| mask.contains(flag)) {
        ensure!(mask.contains(M::NonPrivatePointer), Access, "{flag} needs NonPrivatePointer");
        scope::memory(i, n)?;
        n += 1;
    }
    for class in pointers.iter().map(|pointer| pointer.class).filter(|_| mask.contains(M::NonPrivatePointer)) {
        let is_buffer = matches!(class, S::Uniform | S::StorageBuffer | S::PhysicalStorageBuffer | S::Image);
        let is_shared = matches!(class, S::Workgroup | S::CrossWorkgroup | S::Generic | S::TaskPayloadWorkgroupEXT);
        ensure!(is_buffer || is_shared, Access, "NonPrivatePointer does not apply to {class} storage");
    }
    let end = n + (mask.0 & (M::AliasScopeINTELMask | M::NoAliasINTELMask).0).count_ones() as usize;
    let is_list = |n| i.warn_if(i.t(n).id != 0, || i.takes_op(n, Op::AliasScopeListDeclINTEL));
    (n..end).try_for_each(is_list).map(|()| end)
}

pub fn copy(i: &At<'_>) -> Check {
    i.from(0, &[POINTER, POINTER])?;
    writes_through(i, 0);
    let (target, source) = (i.t(0), i.t(1));
    let (to, from) = (i.pointee(target), i.pointee(source));
    let copied = if to.id != 0 { to } else { from };
    let first = if i.op == Op::CopyMemory {
        ensure!(!to.is(VOID) && !from.is(VOID), Access, "void cannot be copied");
        ensure!(copied.id != 0, Access, "the source or the target must be a typed pointer");
        ensure!(to == from || to.id == 0 || from.id == 0, Access, "the target holds {to}, but the source holds {from}");
        2
    } else {
        size(i, [target.class, source.class])?;
        3
    };
    stays_in_place(i, copied);
    let mask = M(i.arg(first));
    let parameters = mask.0 & !(M::Volatile | M::Nontemporal | M::NonPrivatePointer).0;
    if first + 1 + (parameters.count_ones() as usize) < i.args.len() {
        ensure!(i.since(4), Version, "two sets of memory operands need SPIR-V 1.4 or later");
        let second = operands(i, first, &[target], M::MakePointerVisible, copied)?;
        operands(i, second, &[source], M::MakePointerAvailable, copied)?;
    } else {
        operands(i, first, &[target, source], M::None, copied)?;
    }
    ensure!(
        !copied.holds(has::SMALL),
        SmallType,
        "{copied} holds a type that is enabled for storage only, so it cannot be copied"
    );
    Ok(())
}

/// The capability that gives a storage class 8- or 16-bit types.
pub fn small_access(class: S, bits: u32) -> Option<C> {
    let (bytes, halves) = match class {
        S::StorageBuffer | S::PhysicalStorageBuffer => (C::StorageBuffer8BitAccess, C::StorageBuffer16BitAccess),
        S::Uniform => (C::UniformAndStorageBuffer8BitAccess, C::UniformAndStorageBuffer16BitAccess),
        S::PushConstant => (C::StoragePushConstant8, C::StoragePushConstant16),
        S::Workgroup => (C::WorkgroupMemoryExplicitLayout8BitAccessKHR, C::WorkgroupMemoryExplicitLayout16BitAccessKHR),
        S::Input | S::Output => return (bits == 16).then_some(C::StorageInputOutput16),
        _ => return None,
    };
    Some(if bits == 8 { bytes } else { halves })
}

fn size(i: &At<'_>, classes: [S; 2]) -> Check {
    i.takes(2, INT)?;
    let Some(size) = i.constant(i.arg(2)) else { return Ok(()) };
    ensure!(size != 0 && !i.is_negative(i.arg(2)), Access, "the size %{} must be above 0", i.arg(2));
    let supports = |class, bits| small_access(class, bits).is_some_and(|capability| i.has(capability));
    let unit = |class| {
        if supports(class, 8) {
            1
        } else if supports(class, 16) {
            2
        } else {
            4
        }
    };
    let unit = unit(classes[0]).max(unit(classes[1]));
    ensure!(
        !i.shader || size % unit == 0,
        Access["RuntimeSpirv-Size-11165"],
        "the size {size} must be a multiple of {unit}"
    );
    Ok(())
}

pub fn predicated(i: &At<'_>) -> Check {
    let is_load = i.op == Op::PredicatedLoadINTEL;
    let (pointer, ty) = (pointer(i, 0)?, if is_load { i.result } else { i.t(1) });
    if is_load {
        i.row(NUMBERS, &[ANY, BOOL, SAME])?
    } else {
        i.from(1, &[NUMBERS, BOOL])?
    }
    ensure!(pointer.element == ty.id || pointer.element == 0, Access, "{pointer} must point to {ty}");
    operands(i, 3, &[pointer], M::Volatile, ty).map(drop)
}
