//! Atomics and barriers.

use super::{At, memory, scope};
use crate::fault::Check;
use crate::stages::*;
use crate::want::*;
use spirel_grammar::{Capability as C, Class, Op, StorageClass as S, Version};

pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::ControlBarrier | Op::ControlBarrierArriveEXT | Op::ControlBarrierWaitEXT => {
            scope::execution(i, 0)?;
            scope::ordering(i, 1)?;
            match i.op {
                Op::ControlBarrier if i.since(3) => Ok(()),
                Op::ControlBarrier => {
                    i.limited(CONTROL | KERNEL | WORKGROUP, "", "before SPIR-V 1.3, OpControlBarrier")
                }
                _ => i.limited(COMPUTE | KERNEL, "SplitBarrierEXT-13552", i.op),
            }
        }
        Op::MemoryBarrier => scope::ordering(i, 0),
        Op::NamedBarrierInitialize => i.gives_op(Op::TypeNamedBarrier).and_then(|()| i.takes(0, I32)),
        Op::MemoryNamedBarrier if i.t(0).op != Op::TypeNamedBarrier => i.wrong_operand(0, "a named barrier"),
        Op::MemoryNamedBarrier => scope::ordering(i, 1),
        op if op.class() == Class::Atomic => atomic(i),
        _ => Ok(()),
    }
}

fn atomic(i: &At<'_>) -> Check {
    let is_flag = matches!(i.op, Op::AtomicFlagTestAndSet | Op::AtomicFlagClear);
    let halves = FLOAT.bits(16).vec(2).or_count(4);
    let is_halves = i.result.is(halves) && i.has(C::AtomicFloat16VectorNV);
    match i.op {
        Op::AtomicStore | Op::AtomicFlagClear => {}
        Op::AtomicFlagTestAndSet => i.gives(BOOL)?,
        Op::AtomicExchange | Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT if is_halves => {}
        Op::AtomicLoad | Op::AtomicExchange => i.gives(INT.or(FLOAT))?,
        Op::AtomicFAddEXT => float(i, [C::AtomicFloat16AddEXT, C::AtomicFloat32AddEXT, C::AtomicFloat64AddEXT])?,
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
            float(i, [C::AtomicFloat16MinMaxEXT, C::AtomicFloat32MinMaxEXT, C::AtomicFloat64MinMaxEXT])?
        }
        _ => i.gives(INT)?,
    }
    i.takes(0, if is_flag { I32.pointer() } else { POINTER })?;
    let (pointer, ty) = (i.t(0), if i.op == Op::AtomicStore { i.t(3) } else { i.result });
    if !is_flag {
        ensure!(
            pointer.element == ty.id || pointer.element == 0,
            Atomic,
            "{} must point to {ty}, but is a {pointer}",
            i.operand(0)
        );
        if ty.is(INT.bits(64)) {
            i.needs(C::Int64Atomics, "a 64-bit atomic")?;
        }
    }
    storage(i, pointer.class)?;
    if i.op != Op::AtomicLoad {
        memory::writes_through(i, 0);
    }
    scope::ordering(i, 1)?;
    match i.op {
        Op::AtomicStore => i.takes(3, INT.or(FLOAT)),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => scope::unequal(i).and_then(|()| i.rest(4, SAME)),
        _ => i.rest(3, SAME),
    }
}

fn float(i: &At<'_>, by_width: [C; 3]) -> Check {
    i.gives(FLOAT)?;
    i.needs(by_width[(i.result.width as usize / 32).min(2)], format_args!("{} on {}", i.op, i.result))
}

fn storage(i: &At<'_>, class: S) -> Check {
    let env = i.options.target_env;
    let is_vulkan = matches!(class, S::Uniform | S::Workgroup | S::Image | S::StorageBuffer | S::PhysicalStorageBuffer)
        || class == S::TaskPayloadWorkgroupEXT;
    let is_opencl = matches!(class, S::Function | S::Workgroup | S::CrossWorkgroup | S::Generic);
    let is_allowed = match class {
        _ if i.vulkan => is_vulkan,
        S::Generic if env.is_opencl() => env.api_version >= Version::new(2, 0),
        _ if env.is_opencl() => is_opencl,
        S::Function => !i.shader,
        _ => is_vulkan || is_opencl || class == S::AtomicCounter,
    };
    ensure!(is_allowed, Atomic["None-04686"], "atomics cannot work on {class} storage here");
    Ok(())
}
