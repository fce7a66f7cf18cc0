//! Extended instruction sets: their imports, GLSL.std.450 and OpenCL.std.

use super::{At, debug_info, group, memory, reflection};
use crate::facts::{Facts, Unlisted, is};
use crate::fault::Check;
use crate::stages::FRAGMENT;
use crate::want::*;
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability as C, ExtSet, Extension, GlslOp as G, Op, OpenClOp as K, StorageClass as S};

/// The number that ends the name of an imported set.
pub fn version(facts: &Facts<'_>, import: u32) -> Option<u32> {
    let name = facts.module.def(import)?.string(0);
    str::from_utf8(name.rsplit(|&byte| byte == b'.').next()?).ok()?.parse().ok()
}

pub fn import(i: &At<'_>) -> Check {
    let Some(set) = i.module.ext_set(i.id()) else { return Ok(()) };
    let is_enabled = !set.is_non_semantic() || i.since(6) || i.uses_unlisted(Unlisted::NonSemanticInfo);
    ensure!(is_enabled, Extension, "a non-semantic set needs SPIR-V 1.6 or the SPV_KHR_non_semantic_info extension");
    let has_graphs = set != ExtSet::GraphDebug || i.uses(Extension::SPV_ARM_graph);
    ensure!(has_graphs, Extension, "{} needs the SPV_ARM_graph extension", set.name());
    let known = match set {
        ExtSet::ShaderDebug => 100..=u32::MAX,
        ExtSet::GraphDebug | ExtSet::ArmMlOperations => 1..=1,
        _ => return Ok(()),
    };
    let is_known = version(i, i.id()).is_some_and(|version| known.contains(&version));
    ensure!(is_known, Extension, "the name must end with a known version of {}, such as {}", set.name(), known.start());
    Ok(())
}

#[inline]
pub fn check(outer: &At<'_>, source_lines: &mut FxHashMap<u32, Vec<u32>>) -> Check {
    let Some((set, number)) = outer.inst.ext_inst() else { return Ok(()) };
    let i = &At { args: &outer.args[2..], ..*outer };
    let is_allowed = i.op == Op::ExtInst || i.def(i.id()).is & is::NON_SEMANTIC != 0;
    ensure!(is_allowed, Use, "only a non-semantic instruction may have forward references");
    let looks_ahead = i.op == Op::ExtInst || i.args.iter().any(|&id| i.index_of(id) >= Some(i.inst.index()));
    ensure!(looks_ahead, Use, "there is no forward reference, so this must be an OpExtInst");
    match set {
        ExtSet::Glsl => glsl(i, G(number)),
        ExtSet::OpenCl => opencl(i, K(number)),
        ExtSet::ShaderDebug | ExtSet::OpenClDebug => debug_info::check(i, set, number, source_lines),
        ExtSet::ClspvReflection => reflection::clspv(i, number),
        ExtSet::GraphDebug => reflection::graph(i, number),
        ExtSet::DebugPrintf if number == 1 => i.gives(VOID).and_then(|()| i.takes_op(0, Op::String)),
        _ => Ok(()),
    }
}

#[rustfmt::skip]
fn glsl(i: &At<'_>, op: G) -> Check {
    let exponents = if i.uses_unlisted(Unlisted::AmdInt16) { I32.or_bits(16).or_vector() } else { I32.or_vector() };
    match op {
        G::Round | G::RoundEven | G::Trunc | G::FAbs | G::FSign | G::Floor | G::Ceil | G::Fract | G::Sqrt | G::InverseSqrt
        | G::FMin | G::FMax | G::FClamp | G::FMix | G::Step | G::SmoothStep | G::Fma | G::Normalize | G::FaceForward
        | G::Reflect | G::NMin | G::NMax | G::NClamp => i.hot(FLOATS, [SAME, SAME, SAME]),
        G::SAbs | G::SSign | G::UMin | G::SMin | G::UMax | G::SMax | G::UClamp | G::SClamp | G::FindILsb => i.row(INTS, &[INTS.sized(); 3]),
        G::FindSMsb | G::FindUMsb => i.row(I32.or_vector(), &[INTS.sized()]),
        _ if (G::Radians..=G::Log2).contains(&op) => i.hot(F32.or_bits(16).or_vector(), [SAME, SAME]),
        G::Determinant | G::MatrixInverse => {
            if op == G::Determinant { i.row(FLOAT, &[FLOAT.matrix().component()])? } else { i.row(FLOAT.matrix(), &[SAME])? }
            if i.t(0).count == i.element(i.t(0)).count { Ok(()) } else { i.wrong_operand(0, "a square matrix") }
        }
        G::Modf => i.row(FLOATS, &[SAME, typed(i, 1, SAME)]).map(|()| memory::writes_through(i, 1)),
        G::Frexp => i.row(FLOATS, &[SAME, typed(i, 1, exponents.counted())]).map(|()| memory::writes_through(i, 1)),
        G::Ldexp => i.row(FLOATS, &[SAME, INTS.counted()]),
        G::ModfStruct | G::FrexpStruct => {
            i.takes(0, FLOATS)?;
            let (x, second) = (i.t(0), i.part(i.result, 1));
            let fits = if op == G::ModfStruct { second == x } else { second.is(exponents) && second.counts(x.count) };
            let is_pair = i.result.is_struct() && i.result.args == [x.id, second.id];
            if is_pair && fits { Ok(()) } else { i.wrong_result(format_args!("a struct of {x} and its other part")) }
        }
        G::PackSnorm4x8 | G::PackUnorm4x8 => i.row(I32, &[F32.vec(4)]),
        G::PackSnorm2x16 | G::PackUnorm2x16 | G::PackHalf2x16 => i.row(I32, &[F32.vec(2)]),
        G::PackDouble2x32 => i.row(FLOAT.bits(64), &[I32.vec(2)]),
        G::UnpackSnorm4x8 | G::UnpackUnorm4x8 => i.row(F32.vec(4), &[I32]),
        G::UnpackSnorm2x16 | G::UnpackUnorm2x16 | G::UnpackHalf2x16 => i.row(F32.vec(2), &[I32]),
        G::UnpackDouble2x32 => i.row(I32.vec(2), &[FLOAT.bits(64)]),
        G::Length | G::Distance => i.row(FLOAT, &[FLOATS.component(), PREVIOUS]),
        G::Cross => i.row(FLOAT.vec(3), &[SAME, SAME]),
        G::Refract => i.row(FLOATS, &[SAME, SAME, FLOAT]),
        G::InterpolateAtCentroid | G::InterpolateAtSample | G::InterpolateAtOffset => interpolate(i, op),
        _ => fail!(Version, "{op} is reserved"),
    }
}

/// A pointer to `want`, or any untyped pointer.
fn typed(i: &At<'_>, n: usize, want: Want) -> Want {
    if i.t(n).op == Op::TypeUntypedPointerKHR { POINTER } else { want.pointer() }
}

fn interpolate(i: &At<'_>, op: G) -> Check {
    i.needs(C::InterpolationFunction, op)?;
    let floats = if i.uses_unlisted(Unlisted::AmdHalfFloat) { F32.or_bits(16) } else { F32 };
    i.row(floats.or_vector(), &[ANY, if op == G::InterpolateAtSample { I32 } else { floats.vec(2) }])?;
    // HLSL compilers pass a value or a local copy of the input, and legalization restores the pointer.
    let (given, is_raw) = (i.t(0), i.options.before_hlsl_legalization);
    let may_point = given.class == S::Input || is_raw && matches!(given.class, S::Function | S::Private);
    if !(may_point && given.element == i.result.id || is_raw && given.id == i.result.id) {
        return i.wrong_operand(0, format_args!("an Input pointer to {}", i.result));
    }
    i.limited(FRAGMENT, "", op)
}

const WRITABLE: [S; 4] = [S::Generic, S::CrossWorkgroup, S::Workgroup, S::Function];
const READABLE: [S; 5] = [S::Generic, S::CrossWorkgroup, S::Workgroup, S::Function, S::UniformConstant];

fn pointer(i: &At<'_>, n: usize, want: Want, classes: &[S]) -> Check {
    i.takes(n, typed(i, n, want))?;
    if classes.contains(&i.t(n).class) {
        Ok(())
    } else {
        i.wrong_operand(n, format_args!("a {} pointer", either(classes)))
    }
}

fn size(i: &At<'_>, n: usize) -> Check {
    ensure!(!i.is_logical(), Pointer, "{} needs physical addressing", i.name());
    i.takes(n, group::size_type(i))
}

#[rustfmt::skip]
fn opencl(i: &At<'_>, op: K) -> Check {
    const fn sized(want: Want) -> Want { want.vec(2).or_count(3).or_count(4).or_count(8).or_count(16) }
    const SHORT: Want = FLOAT.vec(1).or_count(2).or_count(3).or_count(4).or(Want { allowed: bit::SCALAR, ..FLOAT });
    const SHUFFLED: Want = NUMBER.vec(2).or_count(4).or_count(8).or_count(16);
    const EXPONENTS: Want = I32.or_vector().counted();
    const HALF: Want = FLOAT.bits(16);
    if i.result.is_vector() {
        i.gives(sized(NUMBER))?;
    }
    match op {
        K::fract | K::modf | K::sincos => i.row(FLOATS, &[SAME]).and_then(|()| pointer(i, 1, SAME, &WRITABLE)),
        K::frexp | K::lgamma_r => i.row(FLOATS, &[SAME]).and_then(|()| pointer(i, 1, EXPONENTS, &WRITABLE)),
        K::remquo => i.row(FLOATS, &[SAME, SAME]).and_then(|()| pointer(i, 2, EXPONENTS, &WRITABLE)),
        K::ilogb => i.row(I32.or_vector(), &[FLOATS.counted()]),
        K::ldexp | K::pown | K::rootn => i.row(FLOATS, &[SAME, EXPONENTS]),
        K::nan => i.row(FLOATS, &[INTS.sized()]),
        K::cross => i.row(FLOAT.vec(3).or_count(4), &[SAME, SAME]),
        K::distance | K::fast_distance | K::length | K::fast_length => i.row(FLOAT, &[SHORT.component(), PREVIOUS]),
        K::normalize | K::fast_normalize => i.row(SHORT, &[SAME]),
        _ if op <= K::sign => i.row(FLOATS, &[SAME; 3]),
        K::s_mad24 | K::u_mad24 | K::s_mul24 | K::u_mul24 => i.row(I32.or_vector(), &[SAME; 3]),
        K::u_upsample | K::s_upsample => {
            i.row(INTS.bits(16).or_bits(32).or_bits(64), &[INTS.counted(), PREVIOUS])?;
            i.takes(0, INTS.bits(i.result.width / 2))
        }
        K::bitselect => i.row(NUMBERS, &[SAME; 3]),
        K::select => i.row(NUMBERS, &[SAME, SAME, INTS.sized()]),
        K::shuffle => i.row(SHUFFLED, &[SHUFFLED.component(), INT.vector().sized()]),
        K::shuffle2 => i.row(SHUFFLED, &[SHUFFLED.component(), PREVIOUS, INT.vector().sized()]),
        K::vloadn | K::vload_half | K::vload_halfn | K::vloada_halfn => {
            i.gives(match op { K::vloadn => sized(NUMBER), K::vload_half => FLOAT, _ => sized(FLOAT) })?;
            size(i, 0)?;
            pointer(i, 1, if op == K::vloadn { NUMBER.component() } else { HALF }, &READABLE)?;
            ensure!(op == K::vload_half || i.arg(2) == i.result.count, Operand, "n is {}, but {} has {} components", i.arg(2), i.result, i.result.count);
            Ok(())
        }
        _ if (K::vstoren..=K::vstorea_halfn_r).contains(&op) => {
            let data = match op { K::vstoren => sized(NUMBER), K::vstore_half | K::vstore_half_r => F32.or_bits(64), _ => sized(F32.or_bits(64)) };
            i.row(VOID, &[data])?;
            size(i, 1)?;
            let stored = At { result: i.t(0), ..*i };
            pointer(&stored, 2, if op == K::vstoren { NUMBER.component() } else { HALF }, &WRITABLE)
        }
        K::printf => {
            let is_array = i.pointee(i.t(0)).is_array();
            let classes = if i.uses_unlisted(Unlisted::RelaxedPrintf) { &READABLE[..] } else { &READABLE[4..] };
            i.gives(I32).and_then(|()| pointer(i, 0, if is_array { INT.bits(8).array(0) } else { INT.bits(8) }, classes))
        }
        K::prefetch => i.gives(VOID).and_then(|()| pointer(i, 0, NUMBERS, &[S::CrossWorkgroup])).and_then(|()| size(i, 1)),
        _ => i.row(INTS, &[SAME; 3]),
    }
}
