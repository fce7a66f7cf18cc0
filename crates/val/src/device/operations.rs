//! What atomics, group operations and other single instructions need.

use super::{NOTHING, Survey, any, limit, limit_at};
use crate::check::At;
use crate::facts::has;
use crate::stages::*;
use crate::want::{FLOAT, FLOATS, I32, INT};
use spirel_grammar::{Class, ExecutionMode as M, Op, OperandKind, Scope, StorageClass as S};

pub fn survey(s: &Survey<'_>, i: &At<'_>) {
    let at = i.inst.index();
    match i.op {
        Op::ReadClockKHR => match i.constant(i.arg(0)).map(|scope| Scope(scope as u32)) {
            Some(Scope::Device) => {
                need!(s, at, "shaderDeviceClock-06268", any("shaderDeviceClock"), "the device's clock")
            }
            _ => need!(s, at, "shaderSubgroupClock-06267", any("shaderSubgroupClock"), "a subgroup's clock"),
        },
        Op::FmaKHR => {
            let name = format!("shaderFmaFloat{}", i.result.width);
            need!(s, at, &format!("{name}-{}", 10977 + i.result.width / 32), any(&name), "{} on {}", i.op, i.result)
        }
        Op::BitCount | Op::BitReverse | Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract
            if !i.t(0).is(I32.or_vector()) =>
        {
            need!(s, at, "None-10824", any("maintenance9"), "{} on {}", i.op, i.t(0))
        }
        Op::EmitMeshTasksEXT => mesh_tasks(s, i),

        Op::TensorReadARM | Op::TensorWriteARM => {
            let data = if i.op == Op::TensorReadARM { i.result } else { i.t(2) };
            let (count, bytes) = (s.measures.count(data), s.measures.of(data).packed);
            let any_of = limit("maxTensorShaderAccessArrayLength", count);
            need!(s, at, "maxTensorShaderAccessArrayLength-09903", any_of, "moving {count} elements of a tensor");
            need!(
                s,
                at,
                "maxTensorShaderAccessSize-09904",
                limit("maxTensorShaderAccessSize", bytes),
                "moving {bytes} bytes of a tensor"
            );
        }
        Op::ArrayLength | Op::UntypedArrayLengthKHR if i.result.width == 64 => {
            need!(s, at, "OpArrayLength-11807", any("shader64BitIndexing"), "a 64-bit array length")
        }
        Op::AllocateNodePayloadsAMDX => {
            let (bytes, count) = (s.measures.of(i.pointee(i.result)).bytes, s.measures.value(i.arg(1)).unwrap_or(1));
            let any_of = limit("maxExecutionGraphShaderPayloadSize", bytes);
            need!(s, at, "maxExecutionGraphShaderPayloadSize-09194", any_of, "a node's payload of {bytes} bytes");
            let any_of = limit("maxExecutionGraphShaderPayloadCount", count);
            need!(s, at, "maxExecutionGraphShaderPayloadCount-09196", any_of, "allocating {count} payloads");
        }
        Op::ReportIntersectionKHR if i.constant(i.arg(1)).is_some_and(|kind| kind > 127) => {
            need!(s, at, "OpReportIntersectionKHR-06998", NOTHING, "a hit kind above 127")
        }
        Op::HitObjectSetShaderBindingTableRecordIndexEXT => {
            if let Some(index) = i.constant(i.arg(1)) {
                let any_of = limit("maxShaderBindingTableRecordIndex", index);
                need!(s, at, "maxShaderBindingTableRecordIndex-11888", any_of, "the record index {index}");
            }
        }
        op if op.class() == Class::Atomic => atomic(s, i),
        op if matches!(op.class(), Class::NonUniform | Class::Group) => group(s, i),
        _ => {}
    }
}

fn atomic(s: &Survey<'_>, i: &At<'_>) {
    let (at, class, ty) = (i.inst.index(), i.t(0).class, if i.op == Op::AtomicStore { i.t(3) } else { i.result });
    let (place, integer_vuid, float_vuid) = match class {
        S::Workgroup | S::TaskPayloadWorkgroupEXT => ("Shared", "None-06279", "None-06285"),
        S::Image => ("Image", "None-06288", "None-06286"),
        _ => ("Buffer", "None-06278", "None-06284"),
    };
    let operation = match i.op {
        Op::AtomicFAddEXT => "Add",
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "MinMax",
        _ => "s",
    };
    let (feature, vuid) = match () {
        _ if ty.is(INT.bits(64)) => (format!("shader{place}Int64Atomics"), integer_vuid),
        _ if ty.is(FLOAT) => (format!("shader{place}Float{}Atomic{operation}", ty.width), float_vuid),
        _ if ty.is(FLOATS) => ("shaderFloat16VectorAtomics".into(), "shaderFloat16VectorAtomics-09581"),
        _ => return,
    };
    need!(s, at, vuid, any(&feature), "{} on {ty} in {class} storage", i.op);
}

fn group(s: &Survey<'_>, i: &At<'_>) {
    let (at, stages) = (Some(i.inst.index()), i.stages() & ALL);
    let is_scoped = i.kinds().first() == Some(&OperandKind::IdScope);
    if is_scoped && i.constant(i.arg(0)) == Some(Scope::Subgroup.0.into()) {
        s.in_stages(at, "None-06343", "subgroupSupportedStages", stages, i.op);
    }
    let value = if i.op == Op::GroupNonUniformAllEqual { i.t(1) } else { i.result };
    if is_scoped && (value.holds(has::INT8 | has::INT16 | has::FLOAT16) || value.is(INT.bits(64).or_vector())) {
        need!(s, at, "None-06275", any("shaderSubgroupExtendedTypes"), "{} on {value}", i.op);
    }
    let is_quad = matches!(i.op, Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap);
    if is_quad && stages & !(FRAGMENT | COMPUTE) != 0 {
        let others = Names(stages & !(FRAGMENT | COMPUTE));
        need!(s, at, "None-06342", any("subgroupQuadOperationsInAllStages"), "{} in a {others} shader", i.op);
    }
    match i.op {
        Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformBroadcast if !i.op_of(i.arg(2)).is_constant() => {
            let vuid = if is_quad { "subgroupBroadcastDynamicId-06276" } else { "subgroupBroadcastDynamicId-06277" };
            need!(s, at, vuid, any("subgroupBroadcastDynamicId"), "{} from a lane that is not a constant", i.op)
        }
        Op::GroupNonUniformRotateKHR if i.args.len() > 3 => {
            need!(
                s,
                at,
                "shaderSubgroupRotateClustered-09566",
                any("shaderSubgroupRotateClustered"),
                "rotating in clusters"
            )
        }
        _ => {}
    }
}

fn mesh_tasks(s: &Survey<'_>, i: &At<'_>) {
    let counts @ [x, y, z] = [0, 1, 2].map(|n| s.measures.value(i.arg(n)).unwrap_or(1));
    let each = (0..3).map(|axis| limit_at("maxMeshWorkGroupCount", axis, counts[axis]));
    let all = limit("maxMeshWorkGroupTotalCount", x.saturating_mul(y).saturating_mul(z));
    for (number, any_of) in (7299..).zip(each.chain([all])) {
        need!(
            s,
            i.inst.index(),
            &format!("TaskEXT-{number:05}"),
            any_of,
            "launching {x} by {y} by {z} mesh workgroups"
        );
    }
}

/// The streams that geometry shaders emit to.
pub fn streams(s: &Survey<'_>) {
    let has_mode = |mode| s.entry_points.iter().any(|entry| s.mode(entry.function, mode).is_some());
    let (has_strips, mut first) = (has_mode(M::OutputLineStrip) || has_mode(M::OutputTriangleStrip), None);
    for i in s.code().filter(|i| matches!(i.op, Op::EmitVertex | Op::EmitStreamVertex | Op::EndStreamPrimitive)) {
        let (at, stream) = (i.inst.index(), s.measures.value(i.arg(0)).unwrap_or(0));
        need!(
            s,
            at,
            "OpEmitStreamVertex-06310",
            limit("maxTransformFeedbackStreams", stream.saturating_add(1)),
            "stream {stream}"
        );
        if has_strips && i.op != Op::EndStreamPrimitive && *first.get_or_insert(stream) != stream {
            let any_of = any("transformFeedbackStreamsLinesTriangles");
            need!(
                s,
                at,
                "transformFeedbackStreamsLinesTriangles-06311",
                any_of,
                "emitting lines or triangles to several streams"
            );
        }
    }
}

/// The places that allocate payloads for other nodes of a work graph.
pub fn output_nodes(s: &Survey<'_>) {
    for (count, i) in (1..).zip(s.code().filter(|i| i.op == Op::AllocateNodePayloadsAMDX)) {
        let any_of = limit("maxExecutionGraphShaderOutputNodes", count);
        need!(
            s,
            i.inst.index(),
            "maxExecutionGraphShaderOutputNodes-09197",
            any_of,
            "allocating payloads in {count} places"
        );
    }
}
