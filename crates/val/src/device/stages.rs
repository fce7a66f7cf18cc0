//! What each entry point needs for its stage, modes, workgroup, interface and descriptors.

use super::{NOTHING, Survey, any, cooperative, limit, limit_at};
use crate::capture;
use crate::facts::EntryPoint;
use crate::resource::Resource as R;
use crate::stages::*;
use crate::whole::locations::{Varying, all_varyings, is_arrayed};
use spirel_grammar::{BuiltIn as B, Capability as C, Decoration as D, ExecutionMode as M, StorageClass as S};
use std::collections::BTreeMap;

/// An entry point, with what several rules ask about it.
struct Stage<'a> {
    s: &'a Survey<'a>,
    entry: &'a EntryPoint<'a>,
    used: Vec<u32>,
    varyings: Vec<Varying<'a>>,
}

pub fn survey(s: &Survey<'_>) {
    for entry in &s.entry_points {
        let stage = Stage { s, entry, used: s.variables_used(entry), varyings: all_varyings(s, entry) };
        stage.model();
        s.modes(entry.function).for_each(|inst| stage.mode(inst.index(), M(inst.args()[1]), &inst.args()[2..]));
        stage.workgroup();
        stage.memory();
        stage.locations();
        stage.built_ins();
        stage.descriptors();
        stage.feedback();
    }
}

fn sum(amounts: impl IntoIterator<Item = u64>) -> u64 {
    amounts.into_iter().fold(0, u64::saturating_add)
}

impl Stage<'_> {
    fn model(&self) {
        let (s, EntryPoint { at, model, stage, .. }) = (self.s, *self.entry);
        let feature = match stage {
            MESH_EXT => Some(("meshShader", "VkPipelineShaderStageCreateInfo-stage-02091")),
            MESH_NV => Some(("meshShaderNV", "VkPipelineShaderStageCreateInfo-stage-02091")),
            TASK_EXT => Some(("taskShader", "VkPipelineShaderStageCreateInfo-stage-02092")),
            TASK_NV => Some(("taskShaderNV", "VkPipelineShaderStageCreateInfo-stage-02092")),
            COMPUTE if s.has(C::TileShadingQCOM) => Some(("tileShading", "TileShadingQCOM-10698")),
            FRAGMENT if s.has(C::TileShadingQCOM) => Some(("tileShadingFragmentStage", "TileShadingQCOM-10699")),
            _ => None,
        };
        if let Some((name, vuid)) = feature {
            need!(s, at, vuid, any(name), "this {model} shader");
        }
        if s.has(C::ShaderEnqueueAMDX) && stage & (COMPUTE | MESH_EXT) == 0 {
            need!(s, at, "ShaderEnqueueAMDX-09191", NOTHING, "the ShaderEnqueueAMDX capability in a {model} shader");
        }
    }

    fn mode(&self, at: usize, mode: M, operands: &[u32]) {
        let (s, stage) = (self.s, self.entry.stage);
        let early_and_late =
            |number| ("shaderEarlyAndLateFragmentTests", format!("shaderEarlyAndLateFragmentTests-{number:05}"));
        let (feature, vuid) = match mode {
            M::LocalSizeId => ("maintenance4", "LocalSizeId-06434".into()),
            M::Isolines => ("tessellationIsolines", "tessellationShader-06326".into()),
            M::PointMode => ("tessellationPointMode", "tessellationShader-06327".into()),
            M::OutputPoints if stage & MESH != 0 && !self.uses_point_size() => {
                return need!(s, at, "MeshEXT-09218", any("maintenance5"), "a mesh of points without a PointSize");
            }
            M::MaximallyReconvergesKHR => ("shaderMaximalReconvergence", String::new()),
            M::EarlyAndLateFragmentTestsAMD => early_and_late(6767),
            M::StencilRefUnchangedFrontAMD => early_and_late(6768),
            M::StencilRefUnchangedBackAMD => early_and_late(6769),
            M::StencilRefGreaterFrontAMD => early_and_late(6770),
            M::StencilRefGreaterBackAMD => early_and_late(6771),
            M::StencilRefLessFrontAMD => early_and_late(6772),
            M::StencilRefLessBackAMD => early_and_late(6773),
            M::DerivativeGroupLinearKHR | M::DerivativeGroupQuadsKHR if stage & (MESH | TASK) != 0 => {
                ("meshAndTaskShaderDerivatives", "meshAndTaskShaderDerivatives-10153".into())
            }
            M::SubgroupUniformControlFlowKHR => {
                s.in_stages(Some(at), "SubgroupUniformControlFlowKHR-06379", "subgroupSupportedStages", stage, mode);
                ("shaderSubgroupUniformControlFlow", "SubgroupUniformControlFlowKHR-06379".into())
            }
            _ => return self.amounts(at, mode, operands),
        };
        need!(s, at, &vuid, any(feature), "the {mode} execution mode");
    }

    fn uses_point_size(&self) -> bool {
        self.used.iter().flat_map(|&id| self.s.built_ins_of(id)).any(|applied| applied.value() == B::PointSize.0)
    }

    fn amounts(&self, at: usize, mode: M, operands: &[u32]) {
        let (name, vuid) = match (mode, self.entry.stage) {
            (M::OutputVertices, MESH_NV) => ("maxMeshOutputVerticesNV", "MeshNV-07113"),
            (M::OutputPrimitivesEXT, MESH_NV) => ("maxMeshOutputPrimitivesNV", "MeshNV-07114"),
            (M::OutputVertices, MESH_EXT) => ("maxMeshOutputVertices", "MeshEXT-07115"),
            (M::OutputPrimitivesEXT, MESH_EXT) => ("maxMeshOutputPrimitives", "MeshEXT-07116"),
            (M::OutputVertices, GEOMETRY) => {
                ("maxGeometryOutputVertices", "VkPipelineShaderStageCreateInfo-stage-00714")
            }
            (M::OutputVertices, _) => ("maxTessellationPatchSize", "VkPipelineShaderStageCreateInfo-stage-00713"),
            (M::Invocations, _) => ("maxGeometryShaderInvocations", "VkPipelineShaderStageCreateInfo-stage-00715"),
            (M::TileShadingRateQCOM, _) => {
                for (axis, (vuid, &rate)) in ["x-10702", "y-10703"].into_iter().zip(operands).enumerate() {
                    need!(
                        self.s,
                        at,
                        vuid,
                        limit_at("maxTileShadingRate", axis, rate.into()),
                        "a tile shading rate of {rate}"
                    );
                }
                return;
            }
            _ => return,
        };
        need!(self.s, at, vuid, limit(name, operands[0].into()), "{mode} {}", operands[0]);
    }

    fn workgroup(&self) {
        let (kind, suffix, vuids) = match self.entry.stage {
            COMPUTE => ("Compute", "", ["x-06429", "y-06430", "z-06431", "x-06432"]),
            TASK_EXT => ("Task", "", ["TaskEXT-07291", "TaskEXT-07292", "TaskEXT-07293", "TaskEXT-07294"]),
            MESH_EXT => ("Mesh", "", ["MeshEXT-07295", "MeshEXT-07296", "MeshEXT-07297", "MeshEXT-07298"]),
            TASK_NV => ("Task", "NV", [""; 4]),
            MESH_NV => ("Mesh", "NV", [""; 4]),
            _ => return,
        };
        let Some((at, sizes @ [x, y, z])) = self.s.measures.workgroup(self.entry) else { return };
        let each = (0..3).map(|axis| limit_at(&format!("max{kind}WorkGroupSize{suffix}"), axis, sizes[axis]));
        let all = limit(&format!("max{kind}WorkGroupInvocations{suffix}"), x.saturating_mul(y).saturating_mul(z));
        for (vuid, any_of) in vuids.into_iter().zip(each.chain([all])) {
            need!(self.s, at, vuid, any_of, "a workgroup of {x} by {y} by {z}");
        }
    }

    /// The bytes of the variables of a class, and the largest of them. Blocks share their memory.
    fn bytes(&self, class: S) -> (u64, Option<usize>) {
        let s = self.s;
        let variables = self.used.iter().copied().filter(|&id| s.type_of(id).class == class);
        let total = variables.clone().map(|id| s.data_type(id)).fold(0, |end: u64, ty| match ty.block {
            true => end.max(s.measures.of(ty).bytes),
            false => s.measures.of(ty).after(end),
        });
        (total, variables.max_by_key(|&id| s.measures.of(s.data_type(id)).bytes).and_then(|id| s.index_of(id)))
    }

    fn memory(&self) {
        let (s, (shared, largest), (payload, _)) =
            (self.s, self.bytes(S::Workgroup), self.bytes(S::TaskPayloadWorkgroupEXT));
        let outputs = if self.entry.stage == MESH_EXT { self.mesh_outputs() } else { 0 };
        let reserved = cooperative::reserved_memory(s);
        let rows: &[(&str, &str, u64)] = match self.entry.stage {
            COMPUTE if reserved > 0 => {
                &[("maxComputeSharedMemorySize", "maxComputeSharedMemorySize-10168", sum([shared, reserved]))]
            }
            COMPUTE => &[("maxComputeSharedMemorySize", "Workgroup-06530", shared)],
            MESH_EXT => &[
                ("maxMeshSharedMemorySize", "maxMeshSharedMemorySize-08754", shared),
                (
                    "maxMeshPayloadAndSharedMemorySize",
                    "maxMeshPayloadAndSharedMemorySize-08755",
                    sum([payload, shared]),
                ),
                ("maxMeshOutputMemorySize", "maxMeshOutputMemorySize-08756", outputs),
                (
                    "maxMeshPayloadAndOutputMemorySize",
                    "maxMeshPayloadAndOutputMemorySize-08757",
                    sum([payload, outputs]),
                ),
            ],
            TASK_EXT => &[
                ("maxTaskPayloadSize", "maxTaskPayloadSize-08758", payload),
                ("maxTaskSharedMemorySize", "maxTaskSharedMemorySize-08759", shared),
                (
                    "maxTaskPayloadAndSharedMemorySize",
                    "maxTaskPayloadAndSharedMemorySize-08760",
                    sum([payload, shared]),
                ),
            ],
            _ => &[],
        };
        for &(name, vuid, bytes) in rows {
            let at = largest.filter(|_| name.contains("Shared")).unwrap_or(self.entry.at);
            need!(s, at, vuid, limit(name, bytes), "memory of {bytes} bytes for a workgroup");
        }
    }

    /// The bytes of a mesh's outputs in one view: 16 for each location, and the built-ins other than indices.
    fn mesh_outputs(&self) -> u64 {
        let (s, mut bytes) = (self.s, [0u64; 2]);
        let mut taken = BTreeMap::new();
        for varying in self.varyings.iter().filter(|it| it.space.class == S::Output) {
            let count = taken.entry((varying.is(s, D::PerPrimitiveEXT), varying.location)).or_insert(0);
            *count = s.measures.of(varying.ty).locations.max(*count);
        }
        let located = taken.into_iter().map(|((is_primitive, _), count)| (is_primitive, count.saturating_mul(16)));
        let outputs = self.used.iter().filter(|&&id| s.type_of(id).class == S::Output);
        let is_index = |built_in| (B::PrimitivePointIndicesEXT..=B::PrimitiveTriangleIndicesEXT).contains(&B(built_in));
        let built_ins = outputs.flat_map(|&id| s.built_ins_of(id)).filter(|it| !is_index(it.value())).map(|it| {
            let ty = if it.member.is_some() { s.decorated_type(it) } else { s.unarrayed(s.decorated_type(it)) };
            (s.decoration(it.target, it.member, D::PerPrimitiveEXT).is_some(), s.measures.of(ty).packed)
        });
        for (is_primitive, size) in located.chain(built_ins) {
            bytes[usize::from(is_primitive)] = sum([bytes[usize::from(is_primitive)], size]);
        }
        let kinds = [
            (M::OutputVertices, "meshOutputPerVertexGranularity"),
            (M::OutputPrimitivesEXT, "meshOutputPerPrimitiveGranularity"),
        ];
        sum(kinds.into_iter().zip(bytes).map(|((mode, granularity), bytes)| {
            let count = s.mode(self.entry.function, mode).map_or(0, |operands| u64::from(operands[0]));
            let unit = s.profile.property(granularity, 0).unwrap_or(1.0) as u32;
            count.next_multiple_of(unit.max(1).into()).saturating_mul(bytes)
        }))
    }

    fn locations(&self) {
        for varying in &self.varyings {
            let (name, unit) = match (self.entry.stage, varying.space.class == S::Input) {
                (VERTEX, true) => ("maxVertexInputAttributes", 1),
                (VERTEX, false) => ("maxVertexOutputComponents", 4),
                (CONTROL, true) => ("maxTessellationControlPerVertexInputComponents", 4),
                (CONTROL | EVALUATION, _) if varying.space.is_patch => {
                    ("maxTessellationControlPerPatchOutputComponents", 4)
                }
                (CONTROL, false) => ("maxTessellationControlPerVertexOutputComponents", 4),
                (EVALUATION, true) => ("maxTessellationEvaluationInputComponents", 4),
                (EVALUATION, false) => ("maxTessellationEvaluationOutputComponents", 4),
                (GEOMETRY, true) => ("maxGeometryInputComponents", 4),
                (GEOMETRY, false) => ("maxGeometryOutputComponents", 4),
                (FRAGMENT, true) | (MESH_NV, false) => ("maxFragmentInputComponents", 4),
                (FRAGMENT, false) => ("maxFragmentOutputAttachments", 1),
                (MESH_EXT, false) => ("maxMeshOutputComponents", 4),
                _ => continue,
            };
            let end = sum([varying.location.into(), self.s.measures.of(varying.ty).locations]);
            let (at, any_of) = (self.s.index_of(varying.variable), limit(name, end.saturating_mul(unit)));
            need!(
                self.s,
                at,
                "Location-06272",
                any_of,
                "an {} that reaches location {}",
                varying.space.class,
                end.max(1) - 1
            );
        }
    }

    fn built_ins(&self) {
        let (s, entry) = (self.s, self.entry);
        let mut distances = [0; 2];
        for (id, applied) in entry.interface.iter().flat_map(|&id| s.built_ins_of(id).map(move |applied| (id, applied)))
        {
            let (at, built_in, mut ty) = (s.index_of(id), B(applied.value()), s.decorated_type(applied));
            if applied.member.is_none() && is_arrayed(s, entry.stage, id) {
                ty = s.unarrayed(ty);
            }
            let count = s.measures.count(ty);
            let (any_of, vuid): (Vec<_>, _) = match built_in {
                B::ClipDistance => {
                    (limit("maxClipDistances", count).into(), "VkPipelineShaderStageCreateInfo-maxClipDistances-00708")
                }
                B::CullDistance => {
                    (limit("maxCullDistances", count).into(), "VkPipelineShaderStageCreateInfo-maxCullDistances-00709")
                }
                B::SampleMask => (
                    limit("maxSampleMaskWords", count).into(),
                    "VkPipelineShaderStageCreateInfo-maxSampleMaskWords-00711",
                ),
                B::PrimitiveShadingRateKHR if entry.stage == MESH_EXT => (
                    any("primitiveFragmentShadingRateMeshShader").collect(),
                    "PrimitiveShadingRateKHR-PrimitiveShadingRateKHR-12275",
                ),
                B::FullyCoveredEXT if s.mode(entry.function, M::PostDepthCoverage).is_some() => (
                    any("conservativeRasterizationPostDepthCoverage").collect(),
                    "FullyCoveredEXT-conservativeRasterizationPostDepthCoverage-04235",
                ),
                _ => continue,
            };
            // Compilers declare both distances in every vertex block, and devices without them have limits of 0.

            match built_in {
                B::ClipDistance if !s.has(C::ClipDistance) => continue,
                B::CullDistance if !s.has(C::CullDistance) => continue,
                B::ClipDistance | B::CullDistance => {
                    let total = &mut distances[usize::from(s.type_of(id).class == S::Output)];
                    *total = sum([*total, count]);
                }
                _ => {}
            }
            need!(s, at, vuid, any_of, "this {built_in}");
        }
        let (most, vuid) =
            (distances[0].max(distances[1]), "VkPipelineShaderStageCreateInfo-maxCombinedClipAndCullDistances-00710");
        need!(
            s,
            entry.at,
            vuid,
            limit("maxCombinedClipAndCullDistances", most),
            "a total of {most} clip and cull distances"
        );
    }

    fn descriptors(&self) {
        let (s, at) = (self.s, self.entry.at);
        // Variables may share a binding.
        let mut slots = BTreeMap::new();
        for &id in self.used.iter().filter(|_| !s.has(C::DescriptorHeapEXT)) {
            let Some((slot, resource)) = R::slot(s, id).zip(R::of(s, id)) else { continue };
            let count = if s.data_type(id).is_array() { s.measures.count(s.data_type(id)) } else { 1 };
            let row = slots.entry((slot, resource as u8)).or_insert((resource, 0, false));
            *row = (resource, count.max(row.1), row.2 || R::is_writable(s, id));
        }
        let count = |kinds: &[R]| sum(slots.values().filter(|row| kinds.contains(&row.0)).map(|row| row.1));
        let sampled = [R::SampledImage, R::CombinedImageSampler, R::UniformTexelBuffer];
        for (name, number, kinds) in [
            ("Samplers", "descriptorType-03016", &[R::Sampler, R::CombinedImageSampler][..]),
            ("UniformBuffers", "descriptorType-03017", &[R::UniformBuffer]),
            ("StorageBuffers", "descriptorType-03018", &[R::StorageBuffer]),
            ("SampledImages", "descriptorType-06939", &sampled),
            ("StorageImages", "descriptorType-03020", &[R::StorageImage, R::StorageTexelBuffer]),
            ("InputAttachments", "descriptorType-03021", &[R::InputAttachment]),
            ("AccelerationStructures", "descriptorType-03571", &[R::AccelerationStructure]),
        ] {
            let count = count(kinds);
            let any_of =
                ["", "UpdateAfterBind"].map(|kind| limit(&format!("maxPerStageDescriptor{kind}{name}"), count));
            need!(
                s,
                at,
                &format!("VkPipelineLayoutCreateInfo-{number}"),
                any_of.concat(),
                "a stage with {count} such descriptors"
            );
        }
        if self.entry.stage == FRAGMENT {
            let colors = self
                .varyings
                .iter()
                .filter(|it| it.space.class == S::Output && it.space.index == 0 && it.component == 0);
            let written = slots.values().filter(|row| row.2).map(|row| row.1);
            let count = sum(colors.map(|it| s.measures.of(it.ty).locations).chain(written));
            let any_of = limit("maxFragmentCombinedOutputResources", count);
            need!(s, at, "Location-06428", any_of, "writing to {count} attachments, buffers and images");
        }
    }

    fn feedback(&self) {
        let (s, mut ends) = (self.s, BTreeMap::new());
        if !s.has_any(&[C::TransformFeedback, C::GeometryStreams]) {
            return;
        }
        for output in capture::outputs(s, &s.measures, self.entry) {
            let (at, end) = (s.index_of(output.variable), output.end());
            need!(
                s,
                at,
                "Stream-06312",
                limit("maxTransformFeedbackStreams", u64::from(output.stream) + 1),
                "stream {}",
                output.stream
            );
            if let Some(stride) = output.stride {
                need!(
                    s,
                    at,
                    "XfbStride-06313",
                    limit("maxTransformFeedbackBufferDataStride", stride.into()),
                    "XfbStride {stride}"
                );
            }
            if let Some(buffer) = output.buffer.filter(|_| output.offset.is_some()) {
                need!(s, at, "", limit("maxTransformFeedbackBuffers", u64::from(buffer) + 1), "XfbBuffer {buffer}");
                need!(
                    s,
                    at,
                    "Offset-06308",
                    limit("maxTransformFeedbackBufferDataSize", end),
                    "capturing up to byte {end}"
                );
                let most = ends.entry(output.stream).or_insert_with(BTreeMap::new).entry(buffer).or_insert(0);
                *most = end.max(*most);
            }
        }
        for (stream, bytes) in ends.into_iter().map(|(stream, buffers)| (stream, sum(buffers.into_values()))) {
            let any_of = limit("maxTransformFeedbackStreamDataSize", bytes);
            need!(s, self.entry.at, "XfbBuffer-06309", any_of, "capturing {bytes} bytes of stream {stream}");
        }
    }
}
