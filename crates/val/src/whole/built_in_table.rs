//! Vulkan's rules for each built-in. The numbers are those of the VUIDs.

use crate::stages::*;
use crate::want::*;
use spirel_grammar::{BuiltIn as B, StorageClass};

#[derive(Clone, Copy)]
pub struct Row {
    pub stages: (Stages, u16),
    /// The one storage class, or else either of Input and Output.
    pub class: (Option<StorageClass>, u16),
    pub ty: (Want, u16),
    pub input_in: (Stages, u16),
    pub output_in: (Stages, u16),
    /// The stages in which a variable has an element for each vertex or primitive.
    pub arrayed_in: Stages,
    /// For a mesh shader's output: PerPrimitiveEXT, the type, the length of an array, and that of a block.
    pub per_primitive: [u16; 4],
}

/// Most built-ins have three VUIDs in a row: stage, storage class and type.
const fn input(stages: Stages, ty: Want, first: u16) -> Row {
    let (class, none) = ((Some(StorageClass::Input), first + 1), (0, 0));
    Row {
        stages: (stages, first),
        class,
        ty: (ty, first + 2),
        input_in: none,
        output_in: none,
        arrayed_in: 0,
        per_primitive: [0; 4],
    }
}

const fn output(stages: Stages, ty: Want, first: u16) -> Row {
    Row { class: (Some(StorageClass::Output), first + 1), ..input(stages, ty, first) }
}

const fn anywhere(ty: Want, first: u16) -> Row {
    input(ALL, ty, first - 1)
}

const fn both(stages: (Stages, u16), class: u16, ty: (Want, u16)) -> Row {
    Row { stages, class: (None, class), ty, ..input(0, ANY, 0) }
}

const PER_VERTEX: Stages = TESSELLATION | GEOMETRY | MESH;
const PRE_RASTER: Stages = VERTEX | PER_VERTEX;

const fn position(ty: Want, first: u16) -> Row {
    Row {
        output_in: (VERTEX | MESH, first + 1),
        arrayed_in: PER_VERTEX,
        ..both((PRE_RASTER, first), first + 2, (ty, first + 3))
    }
}

const fn distance(first: u16) -> Row {
    let plain = both((PRE_RASTER | FRAGMENT, first), first + 3, (F32.array(0), first + 4));
    Row { output_in: (VERTEX | MESH, first + 1), input_in: (FRAGMENT, first + 2), arrayed_in: PER_VERTEX, ..plain }
}

const fn layer(first: u16, per_primitive: [u16; 4]) -> Row {
    let writers = PRE_RASTER & !CONTROL;
    let plain = both((writers | FRAGMENT, first), first + 2, (I32, first + 4));
    Row { output_in: (writers, first + 2), input_in: (FRAGMENT, first + 3), arrayed_in: MESH, per_primitive, ..plain }
}

const fn level(count: u16, first: u16) -> Row {
    let plain = both((TESSELLATION, first), first + 1, (F32.array(count), first + 3));
    Row { output_in: (CONTROL, first + 1), input_in: (EVALUATION, first + 2), ..plain }
}

const fn indices(ty: Want, first: u16) -> Row {
    Row { stages: (MESH_EXT, first), per_primitive: [0, 0, first + 5, first + 5], ..output(0, ty.array(0), first + 1) }
}

#[rustfmt::skip]
pub fn row(built_in: B) -> Option<Row> {
    const SHADED: Stages = ANY_HIT | CLOSEST_HIT;
    const TRACED: Stages = HIT | MISS;
    Some(match built_in {
        B::Position => position(F32.vec(4), 4318),
        B::PointSize => position(F32, 4314),
        B::ClipDistance => distance(4187),
        B::CullDistance => distance(4196),
        B::Layer => layer(4272, [7039, 10592, 10593, 10594]),
        B::ViewportIndex => layer(4404, [7060, 10601, 10602, 10603]),
        B::TessLevelOuter => level(4, 4390),
        B::TessLevelInner => level(2, 4394),
        B::PrimitiveId => Row {
            input_in: (TESSELLATION | FRAGMENT | HIT, 4334), output_in: (MESH, 4336), arrayed_in: MESH,
            per_primitive: [7040, 10595, 10596, 10597], ..both((PER_VERTEX | FRAGMENT | HIT, 4330), 4335, (I32, 4337))
        },
        B::PrimitiveShadingRateKHR => {
            Row { arrayed_in: MESH, per_primitive: [7059, 10598, 10599, 10600], ..output(VERTEX | GEOMETRY | MESH, I32, 4484) }
        }
        B::CullPrimitiveEXT => Row { arrayed_in: MESH, per_primitive: [7038, 7036, 10589, 10590], ..output(MESH_EXT, BOOL, 7034) },
        B::PrimitivePointIndicesEXT => indices(I32, 7041),
        B::PrimitiveLineIndicesEXT => indices(I32.vec(2), 7047),
        B::PrimitiveTriangleIndicesEXT => indices(I32.vec(3), 7053),

        B::VertexIndex => input(VERTEX, I32, 4398),
        B::InstanceIndex => input(VERTEX, I32, 4263),
        B::BaseVertex => input(VERTEX, I32, 4184),
        B::BaseInstance => input(VERTEX, I32, 4181),
        B::DrawIndex => input(VERTEX | MESH | TASK, I32, 4207),
        B::ViewIndex => input(ALL & !COMPUTE, I32, 4401),
        B::InvocationId => input(CONTROL | GEOMETRY, I32, 4257),
        B::TessCoord => input(EVALUATION, VEC3, 4387),
        B::PatchVertices => input(TESSELLATION, I32, 4308),

        B::FragCoord => input(FRAGMENT, F32.vec(4), 4210),
        B::PointCoord => input(FRAGMENT, F32.vec(2), 4311),
        B::FrontFacing => input(FRAGMENT, BOOL, 4229),
        B::SampleId => input(FRAGMENT, I32, 4354),
        B::SamplePosition => input(FRAGMENT, F32.vec(2), 4360),
        B::SampleMask => both((FRAGMENT, 4357), 4358, (I32.array(0), 4359)),
        B::FragDepth => output(FRAGMENT, F32, 4213),
        B::FragStencilRefEXT => output(FRAGMENT, INT, 4223),
        B::HelperInvocation => input(FRAGMENT, BOOL, 4239),
        B::ShadingRateKHR => input(FRAGMENT, I32, 4490),
        B::FullyCoveredEXT => input(FRAGMENT, BOOL, 4232),
        B::FragSizeEXT => input(FRAGMENT, I32.vec(2), 4220),
        B::FragInvocationCountEXT => input(FRAGMENT, I32, 4217),
        B::BaryCoordKHR => input(FRAGMENT, VEC3, 4154),
        B::BaryCoordNoPerspKHR => input(FRAGMENT, VEC3, 4160),
        B::BaryCoordNoPerspAMD => input(FRAGMENT, F32.vec(2), 4157),
        B::BaryCoordNoPerspCentroidAMD => input(FRAGMENT, F32.vec(2).or_count(3), 4163),
        B::BaryCoordNoPerspSampleAMD => input(FRAGMENT, F32.vec(2), 4166),
        B::BaryCoordPullModelAMD => input(FRAGMENT, VEC3, 4169),
        B::BaryCoordSmoothAMD => input(FRAGMENT, F32.vec(2), 4172),
        B::BaryCoordSmoothCentroidAMD => input(FRAGMENT, F32.vec(2), 4175),
        B::BaryCoordSmoothSampleAMD => input(FRAGMENT, F32.vec(2), 4178),
        B::TileOffsetQCOM => input(FRAGMENT | COMPUTE, U32.vec(2), 10626),
        B::TileDimensionQCOM => input(FRAGMENT | COMPUTE, U32.vec(3), 10629),
        B::TileApronSizeQCOM => input(FRAGMENT | COMPUTE, U32.vec(2), 10632),

        B::NumWorkgroups => input(WORKGROUP, I32.vec(3), 4296),
        B::WorkgroupSize => input(WORKGROUP, I32.vec(3), 4425),
        B::WorkgroupId => input(WORKGROUP, I32.vec(3), 4422),
        B::LocalInvocationId => input(WORKGROUP, I32.vec(3), 4281),
        B::GlobalInvocationId => input(WORKGROUP, I32.vec(3), 4236),
        B::LocalInvocationIndex => input(WORKGROUP, I32, 4284),
        B::NumSubgroups => input(WORKGROUP, I32, 4293),
        B::SubgroupId => input(WORKGROUP, I32, 4367),
        B::TaskCountNV => output(TASK_NV, I32, 4384),
        B::PrimitiveCountNV => output(MESH_NV, I32, 4327),
        B::PrimitiveIndicesNV => output(MESH_NV, I32.array(0), 4338),
        B::MeshViewCountNV => input(MESH_NV | TASK_NV, I32, 4287),
        B::MeshViewIndicesNV => input(MESH_NV | TASK_NV, I32.array(0), 4290),

        B::SubgroupSize => anywhere(I32, 4382),
        B::SubgroupLocalInvocationId => anywhere(I32, 4380),
        B::SubgroupEqMask => anywhere(I32.vec(4), 4370),
        B::SubgroupGeMask => anywhere(I32.vec(4), 4372),
        B::SubgroupGtMask => anywhere(I32.vec(4), 4374),
        B::SubgroupLeMask => anywhere(I32.vec(4), 4376),
        B::SubgroupLtMask => anywhere(I32.vec(4), 4378),
        B::DeviceIndex => anywhere(I32, 4205),
        B::ShaderIndexAMDX => anywhere(I32, 9175),
        B::CoreCountARM => anywhere(I32, 7595),
        B::CoreMaxIDARM => anywhere(I32, 7597),
        B::CoreIDARM => anywhere(I32, 7599),
        B::WarpMaxIDARM => anywhere(I32, 7601),
        B::WarpIDARM => anywhere(I32, 7603),
        B::SMCountNV => anywhere(I32, 4363),
        B::SMIDNV => anywhere(I32, 4365),
        B::WarpsPerSMNV => anywhere(I32, 4418),
        B::WarpIDNV => anywhere(I32, 4420),
        B::SamplerHeapEXT => Row { class: (Some(StorageClass::UniformConstant), 11239), ..anywhere(ANY, 1) },
        B::ResourceHeapEXT => Row { class: (Some(StorageClass::UniformConstant), 11241), ..anywhere(ANY, 1) },

        B::LaunchIdKHR => input(RAY, I32.vec(3), 4266),
        B::LaunchSizeKHR => input(RAY, I32.vec(3), 4269),
        B::WorldRayOriginKHR => input(TRACED, VEC3, 4431),
        B::WorldRayDirectionKHR => input(TRACED, VEC3, 4428),
        B::RayTminKHR => input(TRACED, F32, 4351),
        B::RayTmaxKHR => input(TRACED, F32, 4348),
        B::IncomingRayFlagsKHR => input(TRACED, I32, 4248),
        B::CullMaskKHR => input(TRACED, I32, 6735),
        B::CurrentRayTimeNV => input(TRACED, F32, 4942),
        B::InstanceId => input(HIT, I32, 4254),
        B::InstanceCustomIndexKHR => input(HIT, I32, 4251),
        B::RayGeometryIndexKHR => input(HIT, I32, 4345),
        B::ObjectRayOriginKHR => input(HIT, VEC3, 4302),
        B::ObjectRayDirectionKHR => input(HIT, VEC3, 4299),
        B::ObjectToWorldKHR => input(HIT, VEC3.columns(4), 4305),
        B::WorldToObjectKHR => input(HIT, VEC3.columns(4), 4434),
        B::HitTNV => input(SHADED, F32, 4245),
        B::HitKindKHR => input(SHADED, I32, 4242),
        B::HitTriangleVertexPositionsKHR => input(SHADED, VEC3.array(3), 8747),
        B::HitIsSphereNV => input(SHADED, BOOL, 10513),
        B::HitIsLSSNV => input(SHADED, BOOL, 10516),
        B::HitSpherePositionNV => input(SHADED, VEC3, 10519),
        B::HitSphereRadiusNV => input(SHADED, F32, 10522),
        B::HitLSSPositionsNV => input(SHADED, VEC3.array(2), 10525),
        B::HitLSSRadiiNV => input(SHADED, F32.array(2), 10528),
        B::ClusterIDNV => input(SHADED, I32, 10531),
        _ => return None,
    })
}

/// The rules that spirv-val lacks. The type is that under some levels of array, whose number comes next.
/// Last is the VUID, if any, by which the built-in must be `PerViewNV`.
pub fn row_of_warnings(built_in: B) -> Option<(Row, usize, u16)> {
    let per_view = |ty, first| Row { ty: (ty, first + 3), ..output(MESH_NV, ty, first) };
    Some(match built_in {
        B::ClipDistancePerViewNV => (per_view(F32, 4192), 2, 4194),
        B::CullDistancePerViewNV => (per_view(F32, 4201), 2, 4203),
        B::LayerPerViewNV => (per_view(I32, 4277), 1, 4279),
        B::PositionPerViewNV => (Row { stages: (PRE_RASTER & !MESH_EXT, 4322), ..position(F32.vec(4), 4322) }, 1, 0),
        B::ViewportMaskNV => (output(VERTEX | MESH_NV | EVALUATION | GEOMETRY, I32, 4409), 1, 0),
        B::ViewportMaskPerViewNV => (output(PRE_RASTER & !MESH_EXT, I32, 4412), 1, 0),
        B::NumWorkgroups => (input(COMPUTE | MESH_EXT | TASK_EXT, I32.vec(3), 4296), 0, 0),
        B::ViewIndex => (input(GRAPHICS & !(TASK | MESH_NV), I32, 4401), 0, 0),
        _ => return None,
    })
}
