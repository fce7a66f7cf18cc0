//! What the execution modes and decorations that control floats need.

use super::{Need, Survey, any};
use crate::facts::EntryPoint;
use crate::want::FLOAT;
use spirel_grammar::{Decoration as D, ExecutionMode as M, FPFastMathMode as Fast};

const WIDTHS: [u32; 3] = [16, 32, 64];

/// Each mode, and the number of its VUID for 16 bits. Those for 32 and 64 follow.
const MODES: [(M, u32); 5] = [
    (M::SignedZeroInfNanPreserve, 6293),
    (M::DenormPreserve, 6296),
    (M::DenormFlushToZero, 6299),
    (M::RoundingModeRTE, 6302),
    (M::RoundingModeRTZ, 6305),
];

fn rank(width: u32) -> Option<u32> {
    WIDTHS.iter().position(|&known| known == width).map(|rank| rank as u32)
}

pub fn survey(s: &Survey<'_>) {
    for inst in s.modes.iter().map(|mode| s.module.inst(mode.1 as usize)) {
        let (mode, operands) = (M(inst.args()[1]), &inst.args()[2..]);
        match (MODES.iter().find(|row| row.0 == mode), operands) {
            (Some((_, first)), &[width]) => {
                let (name, number) = (format!("shader{mode}Float{width}"), first + rank(width).unwrap_or(0));
                need!(s, inst.index(), &format!("{name}-{number:05}"), any(&name), "{mode} for {width} bits");
            }
            (None, &[ty, flags]) if mode == M::FPFastMathDefault => {
                fast_math(s, inst.index(), ty, s.constant(flags).unwrap_or(0) as u32, 9559)
            }
            _ => {}
        }
    }
    for applied in s.decorations.iter().filter(|applied| applied.kind == D::FPFastMathMode) {
        let operands = s.module.def(applied.target).into_iter().flat_map(|inst| inst.id_args());
        for id in operands.chain([applied.target]) {
            fast_math(s, applied.at as usize, s.type_of(id).scalar, applied.value(), 9560);
        }
    }
    for entry in &s.entry_points {
        independence(s, entry, [M::DenormPreserve, M::DenormFlushToZero], "denormBehaviorIndependence", 6289);
        independence(s, entry, [M::RoundingModeRTE, M::RoundingModeRTZ], "roundingModeIndependence", 6291);
    }
}

/// Flags that leave signed zeros, infinities or NaNs in force need a device that keeps them.
fn fast_math(s: &Survey<'_>, at: usize, ty: u32, flags: u32, first: u32) {
    let (ty, flags) = (s.ty(ty), Fast(flags));
    let is_free = flags.contains(Fast::Fast) || flags.contains(Fast::NSZ | Fast::NotInf | Fast::NotNaN);
    if let Some(rank) = rank(ty.width).filter(|_| ty.is(FLOAT) && !is_free) {
        let name = format!("shaderSignedZeroInfNanPreserveFloat{}", ty.width);
        let vuid = format!("{name}-{:05}", first + 2 * rank);
        need!(s, at, &vuid, any(&name), "fast math on {ty} without all of NSZ, NotInf and NotNaN");
    }
}

fn independence(s: &Survey<'_>, entry: &EntryPoint<'_>, rivals: [M; 2], property: &str, first: u32) {
    let [half, single, double] = WIDTHS.map(|width| {
        let mut modes = s.modes(entry.function).map(|inst| inst.args());
        modes.find(|args| rivals.contains(&M(args[1])) && args.get(2) == Some(&width)).map(|args| args[1])
    });
    let differ = |one: Option<u32>, other: Option<u32>| one.zip(other).is_some_and(|(one, other)| one != other);
    let (values, number) = match () {
        _ if differ(half, double) => (&["ALL"][..], first),
        _ if differ(half, single) || differ(single, double) => (&["32_BIT_ONLY", "ALL"][..], first + 1),
        _ => return,
    };
    let setting = |value| Need::Setting {
        property: property.into(),
        value: format!("VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_{value}"),
    };
    let vuid = format!("{property}-{number:05}");
    need!(s, entry.at, &vuid, values.iter().map(setting), "{} for one width with {} for another", rivals[0], rivals[1]);
}
