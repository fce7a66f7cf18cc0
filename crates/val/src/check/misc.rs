//! Instructions that belong to no larger family: the preamble, stage control, pipes and hints.

use super::{At, Likeness, available, composite, extended, scope, types};
use crate::facts::has;
use crate::fault::Check;
use crate::stages::*;
use crate::want::*;
use spirel_grammar::{AccessQualifier, BuiltIn, Capability, Decoration, ExecutionMode, Op, Scope, StorageClass as S};

#[rustfmt::skip]
pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::Capability => available::capability(i)?,
        Op::Extension => available::extension(i)?,
        Op::ExtInstImport => extended::import(i)?,
        Op::MemoryModel => available::memory_model(i)?,
        Op::SamplerImageAddressingModeNV => ensure!(matches!(i.arg(0), 32 | 64), Operand, "the width must be 32 or 64, not {}", i.arg(0)),
        Op::TypeForwardPointer => types::forward_pointer(i)?,
        Op::Undef | Op::PoisonKHR => {
            ensure!(!i.result.is(VOID), ResultType, "there is no undefined value of type void");
            ensure!(!i.result.holds(has::SMALL), SmallType, "{} is enabled for storage only, so it has no undefined value", i.result);
        }

        Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation => i.only_in(FRAGMENT)?,
        Op::IsHelperInvocationEXT => i.gives(BOOL).and_then(|()| i.only_in(FRAGMENT))?,
        Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {
            i.only_in(FRAGMENT)?;
            ensure!(i.stages() & NO_INTERLOCK == 0, Mode, "{} needs an interlock execution mode", i.op);
        }
        Op::EmitVertex | Op::EndPrimitive | Op::EmitStreamVertex | Op::EndStreamPrimitive => {
            i.takes(0, INT.constant()).and_then(|()| i.only_in(GEOMETRY))?
        }
        Op::EmitMeshTasksEXT => {
            i.from(0, &[U32, U32, U32]).and_then(|()| i.only_in(TASK_EXT))?;
            let is_payload = i.args.len() < 4 || i.is_variable(i.arg(3)) && i.t(3).class == S::TaskPayloadWorkgroupEXT;
            ensure!(is_payload, Operand, "{} must be a TaskPayloadWorkgroupEXT variable", i.operand(3));
        }
        Op::SetMeshOutputsEXT => mesh_outputs(i)?,
        Op::AbortKHR => {
            let (declared, message) = (types::declared(i, 0)?, i.t(1));
            ensure!(composite::match_logically(i, declared, message, Likeness::Build), OperandType, "{message} does not match {declared} logically");
        }

        Op::ConditionalCapabilityINTEL | Op::ConditionalExtensionINTEL => i.needs(Capability::SpecConditionalINTEL, i.op)?,
        // Front ends give a pointer, or its type.
        Op::SizeOf if i.t(0).id == 0 => i.in_stages_of(types::declared(i, 0)?.class)?,
        Op::ReadClockKHR => clock(i)?,
        Op::AssumeTrueKHR => i.takes(0, BOOL)?,
        Op::ExpectKHR => i.row(INTS.or(BOOL), &[SAME, SAME])?,
        Op::LifetimeStart | Op::LifetimeStop => {
            i.takes(0, POINTER)?;
            ensure!(i.t(0).class == S::Function, OperandType, "{} must be a Function pointer", i.operand(0));
            if i.arg(1) != 0 {
                i.needs(Capability::Addresses, "a lifetime with a size")?;
            }
        }
        Op::BufferPointerEXT => {
            let is_buffer = matches!(i.result.class, S::Uniform | S::StorageBuffer);
            ensure!(is_buffer, ResultType, "{} must be a Uniform or StorageBuffer pointer", i.result);
            let heap = i.decoration(i.root( i.arg(0)), None, Decoration::BuiltIn);
            ensure!(heap == Some(BuiltIn::ResourceHeapEXT.0), Operand, "{} must point into the resource heap", i.operand(0));
        }

        Op::ReadPipe | Op::WritePipe => pipe(i, 0, I32, &[POINTER, I32, I32])?,
        Op::ReservedReadPipe | Op::ReservedWritePipe => pipe(i, 0, I32, &[RESERVE_ID, I32, POINTER, I32, I32])?,
        Op::ReserveReadPipePackets | Op::ReserveWritePipePackets => pipe(i, 0, RESERVE_ID, &[I32, I32, I32])?,
        Op::GroupReserveReadPipePackets | Op::GroupReserveWritePipePackets => pipe(i, 1, RESERVE_ID, &[I32, I32, I32])?,
        Op::CommitReadPipe | Op::CommitWritePipe => pipe(i, 0, ANY, &[RESERVE_ID, I32, I32])?,
        Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => pipe(i, 1, ANY, &[RESERVE_ID, I32, I32])?,
        Op::GetNumPipePackets | Op::GetMaxPipePackets => {
            pipe(i, 0, I32, &[I32, I32])?;
            ensure!(i.t(0).arg(0) != AccessQualifier::ReadWrite.0, OperandType, "{} must be a ReadOnly or WriteOnly pipe", i.operand(0));
        }
        Op::CreatePipeFromPipeStorage => i.gives_op(Op::TypePipe).and_then(|()| i.takes_op(0, Op::ConstantPipeStorage))?,
        Op::ConstantPipeStorage => i.gives_op(Op::TypePipeStorage)?,
        Op::IsValidReserveId => i.row(BOOL, &[RESERVE_ID])?,
        _ => {}
    }
    Ok(())
}

fn mesh_outputs(i: &At<'_>) -> Check {
    i.from(0, &[U32, U32])?;
    i.only_in(MESH_EXT)?;
    for (n, mode) in [ExecutionMode::OutputVertices, ExecutionMode::OutputPrimitivesEXT].into_iter().enumerate() {
        if let (Some(count), Some(&[most])) = (i.constant(i.arg(n)), i.mode(i.function(), mode)) {
            ensure!(
                count <= most.into(),
                Operand[["RuntimeSpirv-MeshEXT-07332", "RuntimeSpirv-MeshEXT-07333"][n]],
                "{} is {count}, above the {most} of {mode}",
                i.operand(n)
            );
        }
    }
    Ok(())
}

fn clock(i: &At<'_>) -> Check {
    match scope::any(i, 0)? {
        None | Some(Scope::Subgroup | Scope::Device) => {}
        Some(Scope::Workgroup) if !i.vulkan => {}
        Some(_) if !i.vulkan && !i.options.target_env.is_opencl() => {}
        Some(scope) => fail!(Scope["OpReadClockKHR-04652"], "there is no clock with {scope} scope"),
    }
    i.gives(if i.result.is_vector() { U32.vec(2) } else { UINT.bits(64) })
}

fn pipe(i: &At<'_>, n: usize, result: Want, rest: &[Want]) -> Check {
    i.gives(result)?;
    let (ty, name) = (i.t(n), i.name());
    if ty.op != Op::TypePipe {
        return i.wrong_operand(n, "a pipe");
    }
    for (verb, access) in [("Read", AccessQualifier::ReadOnly), ("Write", AccessQualifier::WriteOnly)] {
        ensure!(!name.contains(verb) || ty.arg(0) == access.0, OperandType, "{} must be a {access} pipe", i.operand(n));
    }
    if let Some(packet) = rest.iter().position(|&want| want == POINTER).map(|place| n + 1 + place) {
        ensure!(i.t(packet).class == S::Generic, OperandType, "{} must be a Generic pointer", i.operand(packet));
    }
    i.from(n + 1, rest)
}
