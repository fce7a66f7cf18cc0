//! Scopes and memory semantics.

use super::At;
use crate::fault::{Check, WithVuid};
use crate::stages::*;
use crate::want::I32;
use spirel_grammar::{Capability as C, Class, MemoryModel, MemorySemantics as M, Op, Scope};

const ORDERS: M = M(M::Acquire.0 | M::Release.0 | M::AcquireRelease.0 | M::SequentiallyConsistent.0);
const ACQUIRES: M = M(M::Acquire.0 | M::AcquireRelease.0);
const RELEASES: M = M(M::Release.0 | M::AcquireRelease.0);
const VULKAN_STORAGE: M = M(M::UniformMemory.0 | M::WorkgroupMemory.0 | M::ImageMemory.0 | M::OutputMemory.0);

/// The value of a scope or of semantics, where it is known. A shader must make it known.
fn known(i: &At<'_>, n: usize) -> Check<Option<u32>> {
    i.takes(n, I32)?;
    let value = i.constant(i.arg(n));
    match value {
        None if i.shader && i.has(C::CooperativeMatrixNV) => i.takes(n, I32.constant())?,
        None if i.shader => i.takes_op(n, Op::Constant)?,
        _ => {}
    }
    Ok(value.map(|value| value as u32))
}

pub fn any(i: &At<'_>, n: usize) -> Check<Option<Scope>> {
    let scope = known(i, n)?.map(Scope);
    ensure!(scope.is_none_or(|scope| scope.entry().is_some()), Scope, "the value of %{} is not a scope", i.arg(n));
    Ok(scope)
}

pub fn execution(i: &At<'_>, n: usize) -> Check {
    let Some(scope) = any(i, n)? else { return Ok(()) };
    let is_local = matches!(scope, Scope::Subgroup | Scope::Workgroup);
    if i.op == Op::GroupNonUniformRotateKHR && !i.vulkan {
        ensure!(is_local, Scope, "the execution scope must be Subgroup or Workgroup, not {scope}");
    } else if i.op.class() == Class::NonUniform || i.op == Op::GroupNonUniformRotateKHR {
        ensure!(scope == Scope::Subgroup, Scope["None-04642"], "the execution scope must be Subgroup, not {scope}");
    }
    if !i.vulkan {
        return Ok(());
    }
    let vuid = if matches!(i.op, Op::ControlBarrierArriveEXT | Op::ControlBarrierWaitEXT) {
        "OpControlBarrierArriveEXT-13553"
    } else {
        "None-04636"
    };
    ensure!(is_local, Scope[vuid], "the execution scope must be Workgroup or Subgroup, not {scope}");
    if scope == Scope::Workgroup {
        let is_barrier = i.op == Op::ControlBarrier && i.stages() & ALL & !(WORKGROUP | CONTROL | CALLABLE) != 0;
        let vuid = if is_barrier { "OpControlBarrier-04682" } else { "None-04637" };
        i.limited(WORKGROUP | CONTROL, vuid, "Workgroup execution scope")?;
    }
    Ok(())
}

pub fn memory(i: &At<'_>, n: usize) -> Check {
    let Some(scope) = any(i, n)? else { return Ok(()) };
    match scope {
        Scope::QueueFamily => {
            i.needs(C::VulkanMemoryModel, "QueueFamily scope").vuid("RuntimeSpirv-vulkanMemoryModel-06266")
        }
        Scope::Device if i.has(C::VulkanMemoryModel) => {
            i.needs(C::VulkanMemoryModelDeviceScope, "Device scope").vuid("RuntimeSpirv-vulkanMemoryModel-06265")
        }
        _ if !i.vulkan => Ok(()),
        Scope::CrossDevice => fail!(Scope["None-04638"], "Vulkan does not have CrossDevice memory scope"),
        Scope::Subgroup if i.options.target_env.api_version.minor == 0 => {
            let has_subgroups =
                i.has_any(&[C::SubgroupBallotKHR, C::SubgroupVoteKHR, C::GroupNonUniformPartitionedEXT]);
            ensure!(
                has_subgroups,
                Scope["SubgroupVoteKHR-07951"],
                "Subgroup scope needs SubgroupBallotKHR or SubgroupVoteKHR in Vulkan 1.0"
            );
            Ok(())
        }
        Scope::ShaderCallKHR => i.limited(RAY, "None-04640", "ShaderCallKHR memory scope"),
        Scope::Workgroup => {
            i.limited(WORKGROUP | CONTROL, "None-07321", "Workgroup memory scope")?;
            let allowed = if i.memory_model == MemoryModel::GLSL450 { WORKGROUP } else { ALL };
            i.limited(allowed, "ExecutionModel-07320", "Workgroup memory scope under the GLSL450 model")
        }
        _ => Ok(()),
    }
}

/// Checks the memory scope at `scope` and the semantics after it.
pub fn ordering(i: &At<'_>, scope: usize) -> Check {
    memory(i, scope)?;
    semantics(i, scope + 1, scope)
}

/// Whether Vulkan's rules for semantics apply.
fn is_strict(i: &At<'_>) -> bool {
    i.vulkan || i.memory_model == MemoryModel::Vulkan
}

fn semantics(i: &At<'_>, n: usize, scope: usize) -> Check {
    let Some(flags) = known(i, n)?.map(M) else { return Ok(()) };
    let (op, order) = (i.op, M(flags.0 & ORDERS.0));
    if flags.contains(M::UniformMemory) {
        i.needs(C::Shader, M::UniformMemory)?;
    }
    for flag in [M::OutputMemory, M::MakeAvailable, M::MakeVisible, M::Volatile]
        .into_iter()
        .filter(|&flag| flags.contains(flag))
    {
        i.needs(C::VulkanMemoryModel, flag)?;
    }
    ensure!(
        order.0.count_ones() <= 1,
        Semantics["MemorySemantics-10865"],
        "the semantics {:#x} have more than one memory order",
        flags.0
    );

    ensure!(
        !is_strict(i) || order != M::SequentiallyConsistent,
        Semantics["MemorySemantics-10866"],
        "Vulkan does not have {order}"
    );
    match op {
        Op::AtomicStore | Op::AtomicFlagClear => {
            ensure!(!order.intersects(ACQUIRES), Semantics["MemorySemantics-10867"], "{op} cannot be {order}")
        }
        Op::AtomicLoad => {
            ensure!(!order.intersects(RELEASES), Semantics["MemorySemantics-10868"], "{op} cannot be {order}")
        }
        _ => {}
    }
    let (is_relaxed, has_storage) = (order.0 == 0, flags.intersects(VULKAN_STORAGE));
    if is_strict(i) {
        match op {
            Op::ControlBarrierArriveEXT => {
                ensure!(is_relaxed || order == M::Release, Semantics["MemorySemantics-13556"], "{op} cannot be {order}")
            }
            Op::ControlBarrierWaitEXT => {
                ensure!(is_relaxed || order == M::Acquire, Semantics["MemorySemantics-13557"], "{op} cannot be {order}")
            }
            _ => {}
        }
    }
    if is_strict(i) {
        ensure!(!is_relaxed || op != Op::MemoryBarrier, Semantics["MemorySemantics-10869"], "{op} cannot be relaxed");
        ensure!(
            is_relaxed || has_storage,
            Semantics["MemorySemantics-10870"],
            "{order} needs a storage class that Vulkan has"
        );
        ensure!(
            !is_relaxed || !has_storage,
            Semantics["MemorySemantics-10871"],
            "relaxed semantics cannot name a storage class"
        );
    }
    ensure!(
        !flags.contains(M::MakeAvailable) || order.intersects(RELEASES),
        Semantics["MemorySemantics-10872"],
        "MakeAvailable needs Release or AcquireRelease"
    );
    ensure!(
        !flags.contains(M::MakeVisible) || order.intersects(ACQUIRES),
        Semantics["MemorySemantics-10873"],
        "MakeVisible needs Acquire or AcquireRelease"
    );
    let is_barrier = op.class() == Class::Barrier;
    ensure!(
        !(is_barrier && flags.contains(M::Volatile)),
        Semantics["MemorySemantics-13551"],
        "a barrier cannot be Volatile"
    );
    let is_private = i.vulkan && i.constant(i.arg(scope)) == Some(Scope::Invocation.0.into());
    ensure!(
        is_relaxed || !is_private,
        Semantics["None-04641"],
        "with Invocation scope, the order must be relaxed, not {order}"
    );
    Ok(())
}

/// The semantics of a compare-and-exchange that fails.
pub fn unequal(i: &At<'_>) -> Check {
    semantics(i, 3, 1)?;
    let Some(unequal) = known(i, 3)?.map(M) else { return Ok(()) };
    ensure!(
        !unequal.intersects(RELEASES),
        Semantics["UnequalMemorySemantics-10875"],
        "the Unequal semantics cannot release"
    );
    let Some(equal) = known(i, 2)?.map(M) else { return Ok(()) };
    let extra = M(unequal.0 & !equal.0);
    let is_stronger =
        extra.contains(M::SequentiallyConsistent) || unequal.contains(M::Acquire) && !equal.intersects(ORDERS);
    ensure!(
        !is_stronger,
        Semantics["UnequalMemorySemantics-10876"],
        "the Unequal order cannot be stronger than the Equal order"
    );
    if is_strict(i) {
        ensure!(
            !extra.intersects(VULKAN_STORAGE),
            Semantics["UnequalMemorySemantics-10877"],
            "Unequal names a storage class that Equal does not"
        );
        ensure!(
            !extra.contains(M::MakeVisible),
            Semantics["UnequalMemorySemantics-10878"],
            "Unequal has MakeVisible, but Equal does not"
        );
    }
    let agree = unequal.contains(M::Volatile) == equal.contains(M::Volatile);
    ensure!(agree, Semantics["UnequalMemorySemantics-10879"], "both Equal and Unequal must be Volatile, or neither");
    Ok(())
}
