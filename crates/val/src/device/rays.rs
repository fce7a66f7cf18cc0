//! Rays whose constant operands no device takes.

use super::{NOTHING, Survey};
use crate::check::At;
use spirel_grammar::{Op, RayFlags as F};

/// Where an instruction has its operands, and the numbers of its VUIDs.
struct Form {
    /// The middle of each VUID.
    name: &'static str,
    flags: usize,
    /// The origin. The least distance, the direction, the greatest distance and any time follow.
    origin: usize,
    /// For a vector that is not finite, a negative distance, distances out of order, a NaN, and a time outside 0 to 1.
    values: [u32; 5],
    /// For each of [`RIVALS`].
    rivals: [u32; 3],
}

/// At most one flag of each set.
const RIVALS: [(&[F], &str); 3] = [
    (&[F::SkipTrianglesKHR, F::SkipAABBsKHR], "flags that skip both triangles and boxes"),
    (
        &[F::SkipTrianglesKHR, F::CullBackFacingTrianglesKHR, F::CullFrontFacingTrianglesKHR],
        "several flags that drop triangles",
    ),
    (&[F::OpaqueKHR, F::NoOpaqueKHR, F::CullOpaqueKHR, F::CullNoOpaqueKHR], "several flags about opacity"),
];

#[rustfmt::skip]
fn form(op: Op) -> Option<Form> {
    let (name, flags, origin, values, rivals) = match op {
        Op::RayQueryInitializeKHR => ("OpRayQueryInitializeKHR", 2, 4, [6348, 6349, 6350, 6351, 0], [6889, 6890, 6891]),
        Op::TraceRayKHR => ("OpTraceRayKHR", 1, 6, [6355, 6356, 6357, 6358, 0], [6552, 6892, 6893]),
        Op::TraceRayMotionNV => ("OpTraceRayMotionNV", 1, 6, [6361, 6362, 6363, 6364, 6366], [0; 3]),
        Op::HitObjectTraceRayNV | Op::HitObjectTraceRayMotionNV => {
            ("OpHitObjectTraceRayNV", 2, 7, [7705, 7706, 7707, 7708, 7710], [7712, 7713, 7714])
        }
        Op::HitObjectTraceRayEXT | Op::HitObjectTraceRayMotionEXT | Op::HitObjectTraceReorderExecuteEXT
        | Op::HitObjectTraceMotionReorderExecuteEXT => {
            ("OpHitObjectTraceRayEXT", 2, 7, [11878, 11879, 11880, 11881, 11882], [11883, 11884, 11885])
        }
        _ => return None,
    };
    Some(Form { name, flags, origin, values, rivals })
}

pub fn survey(s: &Survey<'_>, i: &At<'_>) {
    let Some(Form { name, flags, origin, values, rivals }) = form(i.op) else { return };
    let [start, near, direction, far, time] = [0, 1, 2, 3, 4].map(|n| i.numbers(i.arg(origin + n)));
    let (vectors, distances) = (|| start.iter().chain(&direction), || near.iter().chain(&far));
    let broken = [
        (vectors().any(|value| value.is_infinite()), "an origin or direction that is not finite"),
        (distances().any(|&value| value < 0.0), "a negative distance"),
        (near.first().zip(far.first()).is_some_and(|(near, far)| near > far), "its least distance above its greatest"),
        (vectors().chain(distances()).any(|value| value.is_nan()), "a NaN"),
        (time.iter().any(|time| !(0.0..=1.0).contains(time)), "a time outside 0 to 1"),
    ];
    let flags = F(i.constant(i.arg(flags)).unwrap_or(0) as u32);
    let clashes = RIVALS.map(|(set, what)| (set.iter().filter(|&&flag| flags.contains(flag)).count() > 1, what));
    for ((is_broken, what), number) in broken.into_iter().chain(clashes).zip(values.into_iter().chain(rivals)) {
        if is_broken && number != 0 {
            need!(s, i.inst.index(), &format!("{name}-{number:05}"), NOTHING, "a ray with {what}");
        }
    }
}
