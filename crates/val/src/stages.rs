//! Sets of execution models.

use spirel_grammar::{ExecutionModel, OperandKind, StorageClass as S};
use std::fmt;

/// A bit for each execution model, and bits for what an entry point's modes mean to its callees.
pub type Stages = u32;

pub const VERTEX: Stages = 1;
pub const CONTROL: Stages = 1 << 1;
pub const EVALUATION: Stages = 1 << 2;
pub const GEOMETRY: Stages = 1 << 3;
pub const FRAGMENT: Stages = 1 << 4;
pub const COMPUTE: Stages = 1 << 5;
pub const KERNEL: Stages = 1 << 6;
pub const TASK_NV: Stages = 1 << 7;
pub const MESH_NV: Stages = 1 << 8;
pub const RAY_GEN: Stages = 1 << 9;
pub const INTERSECTION: Stages = 1 << 10;
pub const ANY_HIT: Stages = 1 << 11;
pub const CLOSEST_HIT: Stages = 1 << 12;
pub const MISS: Stages = 1 << 13;
pub const CALLABLE: Stages = 1 << 14;
pub const TASK_EXT: Stages = 1 << 15;
pub const MESH_EXT: Stages = 1 << 16;
pub const ALL: Stages = (1 << 17) - 1;

pub const TESSELLATION: Stages = CONTROL | EVALUATION;
pub const MESH: Stages = MESH_NV | MESH_EXT;
pub const TASK: Stages = TASK_NV | TASK_EXT;
pub const WORKGROUP: Stages = COMPUTE | MESH | TASK;
pub const HIT: Stages = INTERSECTION | ANY_HIT | CLOSEST_HIT;
pub const TRACING: Stages = RAY_GEN | CLOSEST_HIT | MISS;
pub const RAY: Stages = HIT | TRACING | CALLABLE;
pub const GRAPHICS: Stages = VERTEX | TESSELLATION | GEOMETRY | FRAGMENT | MESH | TASK;

/// A compute, mesh or task entry point without a derivative group mode.
pub const NO_DERIVATIVES: Stages = 1 << 24;
pub const NO_INTERLOCK: Stages = 1 << 25;
pub const FAST_MATH_DEFAULT: Stages = 1 << 26;
pub const MAXIMAL_RECONVERGENCE: Stages = 1 << 27;
pub const NO_DEPTH_REPLACING: Stages = 1 << 28;

pub fn of(model: ExecutionModel) -> Stages {
    match model.0 {
        value @ 0..=6 => 1 << value,
        value @ 5267..=5268 => TASK_NV << (value - 5267),
        value @ 5313..=5318 => RAY_GEN << (value - 5313),
        value @ 5364..=5365 => TASK_EXT << (value - 5364),
        _ => 0,
    }
}

/// The stages that may use a storage class, and the VUID that says so.
pub fn stages_of_class(class: S, is_vulkan: bool) -> (Stages, &'static str) {
    match class {
        S::Output if is_vulkan => (ALL & !(COMPUTE | RAY), "None-04644"),
        S::Workgroup if is_vulkan => (WORKGROUP, "None-04645"),
        S::TileImageEXT if is_vulkan => (FRAGMENT, "None-08720"),
        S::CallableDataKHR => (TRACING | CALLABLE, "CallableDataKHR-04704"),
        S::IncomingCallableDataKHR => (CALLABLE, "IncomingCallableDataKHR-04705"),
        S::RayPayloadKHR => (TRACING, "RayPayloadKHR-04698"),
        S::IncomingRayPayloadKHR => (ANY_HIT | CLOSEST_HIT | MISS, "IncomingRayPayloadKHR-04699"),
        S::HitAttributeKHR => (HIT, "HitAttributeKHR-04701"),
        S::ShaderRecordBufferKHR => (RAY, "ShaderRecordBufferKHR-07119"),
        S::TaskPayloadWorkgroupEXT => (TASK_EXT | MESH_EXT, ""),
        S::HitObjectAttributeNV | S::HitObjectAttributeEXT => (TRACING, ""),
        _ => (ALL, ""),
    }
}

/// Displays as a list of execution models.
pub struct Names(pub Stages);

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models = OperandKind::ExecutionModel.enumerants().entries().iter();
        let chosen = models.filter(|model| of(ExecutionModel(model.value)) & self.0 != 0);
        f.write_str(&crate::want::either(chosen.map(|model| model.name())))
    }
}
