//! Execution modes: which stage takes which, which go together, and the workgroup size.

use crate::check::{At, workgroup_matrix};
use crate::facts::{EntryPoint, Facts, Type};
use crate::fault::Check;
use crate::stages::*;
use crate::want::*;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Capability, ExecutionMode as M, FPFastMathMode as Fast, Op, OperandKind, Scope};

#[rustfmt::skip]
fn stages_of(mode: M) -> (Stages, &'static str) {
    let stages = match mode {
        M::NonCoherentTileAttachmentReadQCOM => return (FRAGMENT, "Execution-10687"),
        M::TileShadingRateQCOM => return (COMPUTE, "Execution-10688"),
        M::Invocations | M::InputPoints | M::InputLines | M::InputLinesAdjacency | M::InputTrianglesAdjacency
        | M::OutputLineStrip | M::OutputTriangleStrip => GEOMETRY,
        M::OutputPoints => GEOMETRY | MESH,
        M::SpacingEqual | M::SpacingFractionalEven | M::SpacingFractionalOdd | M::VertexOrderCw | M::VertexOrderCcw
        | M::PointMode | M::Quads | M::Isolines => TESSELLATION,
        M::Triangles => GEOMETRY | TESSELLATION,
        M::OutputVertices => GEOMETRY | TESSELLATION | MESH,
        M::OutputLinesEXT | M::OutputTrianglesEXT | M::OutputPrimitivesEXT => MESH,
        M::PixelCenterInteger | M::OriginUpperLeft | M::OriginLowerLeft | M::EarlyFragmentTests | M::DepthReplacing
        | M::DepthGreater | M::DepthLess | M::DepthUnchanged | M::NonCoherentColorAttachmentReadEXT
        | M::NonCoherentDepthAttachmentReadEXT | M::NonCoherentStencilAttachmentReadEXT
        | M::EarlyAndLateFragmentTestsAMD | M::PostDepthCoverage | M::StencilRefReplacingEXT | M::RequireFullQuadsKHR => FRAGMENT,
        _ if INTERLOCKS.contains(&mode) || FRONT_STENCILS.contains(&mode) || BACK_STENCILS.contains(&mode) => FRAGMENT,
        M::LocalSizeHint | M::VecTypeHint | M::ContractionOff | M::LocalSizeHintId => KERNEL,
        M::LocalSize | M::LocalSizeId => KERNEL | WORKGROUP,
        M::QuadDerivativesKHR => FRAGMENT | COMPUTE,
        _ => ALL,
    };
    (stages, "")
}

const FRONT_STENCILS: [M; 3] =
    [M::StencilRefUnchangedFrontAMD, M::StencilRefGreaterFrontAMD, M::StencilRefLessFrontAMD];
const BACK_STENCILS: [M; 3] = [M::StencilRefUnchangedBackAMD, M::StencilRefGreaterBackAMD, M::StencilRefLessBackAMD];
#[rustfmt::skip]
const INTERLOCKS: [M; 6] = [
    M::PixelInterlockOrderedEXT, M::PixelInterlockUnorderedEXT, M::SampleInterlockOrderedEXT,
    M::SampleInterlockUnorderedEXT, M::ShadingRateInterlockOrderedEXT, M::ShadingRateInterlockUnorderedEXT,
];

pub fn check(facts: &Facts<'_>) {
    let mut stages = FxHashMap::<u32, Stages>::default();
    facts.entry_points.iter().for_each(|entry| *stages.entry(entry.function).or_default() |= entry.stage);
    let mut seen = FxHashSet::default();
    for &(function, index) in &facts.modes {
        let i = facts.cursor(index as usize);
        facts.at(index as usize, || {
            let Some(&stages) = stages.get(&function) else { fail!(Mode, "%{function} must be an entry point") };
            let mode = M(i.arg(1));
            let is_per_type = (M::DenormPreserve..=M::RoundingModeRTZ).contains(&mode)
                || (M::RoundingModeRTPINTEL..=M::FloatingPointModeIEEEINTEL).contains(&mode)
                || mode == M::FPFastMathDefault;
            ensure!(
                seen.insert((function, mode, is_per_type.then(|| i.arg(2)))),
                Mode,
                "%{function} already has {mode}"
            );
            one(&i, mode, stages)
        });
    }
    let spans_workgroup =
        |ty: &&Type<'_>| ty.is_cooperative() && facts.constant(ty.arg(1)) == Some(Scope::Workgroup.0.into());
    if let Some(at) = facts.types.iter().find(spans_workgroup).and_then(|ty| facts.index_of(ty.id)) {
        facts.at(at, || workgroup_matrix(&facts.cursor(at)));
    }
    let size = facts.workgroup_size().map(|applied| applied.target);
    for entry in &facts.entry_points {
        facts.at(entry.at, || together(facts, entry));
        facts.at(entry.at, || workgroup(facts, entry, size));
    }
}

fn one(i: &At<'_>, mode: M, stages: Stages) -> Check {
    let takes_ids = i.kinds().get(2) == Some(&OperandKind::IdRef);
    let right = if takes_ids { Op::ExecutionModeId } else { Op::ExecutionMode };
    ensure!(i.op == right, Mode, "{mode} must be declared with {right}");
    match mode {
        M::SubgroupsPerWorkgroupId | M::LocalSizeHintId | M::LocalSizeId => i.rest(2, INT.constant())?,
        M::OpacityMicromapIdKHR => i.rest(2, BOOL.constant())?,
        M::FPFastMathDefault => {
            ensure!(i.ty(i.arg(2)).is(ANY_FLOAT), Mode, "%{} must be a scalar float type", i.arg(2));
            i.takes(3, I32)?;
            let Some(flags) = i.constant(i.arg(3)) else {
                fail!(Mode, "the flags %{} must be an OpConstant", i.arg(3))
            };
            ensure!(flags & !0x7_000F == 0, Mode, "the flags {flags:#x} must be fast-math flags other than Fast");
            fast_math(Fast(flags as u32))?;
        }
        _ if takes_ids => i.rest(2, ANY.constant())?,
        _ => {}
    }
    let (allowed, vuid) = stages_of(mode);
    ensure!(
        stages & !allowed == 0,
        Mode[vuid],
        "{mode} is only for {}, not {}",
        Names(allowed),
        Names(stages & !allowed)
    );
    let is_empty_mesh = stages & MESH_EXT != 0 && i.arg(2) == 0;
    match mode {
        M::TileShadingRateQCOM => {
            ensure!(i.arg(2).is_power_of_two() && i.arg(3).is_power_of_two(), Mode, "x and y must be powers of two")
        }
        _ if !i.vulkan => {}
        M::OriginLowerLeft => fail!(Mode["OriginLowerLeft-04653"], "Vulkan does not have {mode}"),
        M::PixelCenterInteger => fail!(Mode["PixelCenterInteger-04654"], "Vulkan does not have {mode}"),
        M::OutputVertices => ensure!(!is_empty_mesh, Mode["MeshEXT-07330"], "a mesh needs at least one vertex"),
        M::OutputPrimitivesEXT => ensure!(!is_empty_mesh, Mode["MeshEXT-07331"], "a mesh needs at least one primitive"),
        M::LocalSizeId => {
            let is_allowed = i.options.allow_local_size_id || i.options.target_env.api_version.minor >= 3;
            ensure!(is_allowed, Mode, "{mode} needs Vulkan 1.3, or --allow-localsizeid for the maintenance4 feature");
        }
        _ => {}
    }
    Ok(())
}

pub fn fast_math(flags: Fast) -> Check {
    let is_complete = !flags.contains(Fast::AllowTransform) || flags.contains(Fast::AllowContract | Fast::AllowReassoc);
    ensure!(is_complete, Decoration, "AllowTransform needs AllowContract and AllowReassoc");
    Ok(())
}

#[rustfmt::skip]
fn together(facts: &Facts<'_>, entry: &EntryPoint<'_>) -> Check {
    let among = |least: usize, group: &[M]| {
        let count = group.iter().filter(|&&mode| facts.mode(entry.function, mode).is_some()).count();
        let amount = if least == 0 { "at most" } else { "exactly" };
        ensure!((least..=1).contains(&count), Mode, "a {} entry point takes {amount} one of {}, but has {count}", entry.model, either(group));
        Ok(())
    };
    match entry.stage {
        FRAGMENT => {
            among(1, &[M::OriginUpperLeft, M::OriginLowerLeft])?;
            among(0, &[M::DepthGreater, M::DepthLess, M::DepthUnchanged])?;
            [&INTERLOCKS[..], &FRONT_STENCILS, &BACK_STENCILS].into_iter().try_for_each(|group| among(0, group))?;
        }
        CONTROL | EVALUATION => {
            among(0, &[M::SpacingEqual, M::SpacingFractionalEven, M::SpacingFractionalOdd])?;
            among(0, &[M::Triangles, M::Quads, M::Isolines])?;
            among(0, &[M::VertexOrderCw, M::VertexOrderCcw])?;
        }
        GEOMETRY => {
            among(1, &[M::InputPoints, M::InputLines, M::InputLinesAdjacency, M::Triangles, M::InputTrianglesAdjacency])?;
            among(1, &[M::OutputPoints, M::OutputLineStrip, M::OutputTriangleStrip])?;
        }
        MESH_EXT => {
            among(1, &[M::OutputPoints, M::OutputLinesEXT, M::OutputTrianglesEXT])?;
            among(1, &[M::OutputPrimitivesEXT]).and_then(|()| among(1, &[M::OutputVertices]))?;
        }
        _ => {}
    }
    if facts.has(Capability::FloatControls2) {
        among(0, &[M::FPFastMathDefault, M::ContractionOff])?;
        among(0, &[M::FPFastMathDefault, M::SignedZeroInfNanPreserve])?;
    }
    Ok(())
}

/// `built_in` is what the module decorates with `WorkgroupSize`.
fn workgroup(facts: &Facts<'_>, entry: &EntryPoint<'_>, built_in: Option<u32>) -> Check {
    let mode = |mode| facts.mode(entry.function, mode);
    let (literal, by_id) = (mode(M::LocalSize), mode(M::LocalSizeId));
    if facts.vulkan && entry.stage & WORKGROUP != 0 {
        let (is_tiled, is_sized) = (mode(M::TileShadingRateQCOM).is_some(), literal.or(by_id).is_some());
        ensure!(
            !(is_tiled && is_sized),
            Mode["TileShadingRateQCOM-10692"],
            "TileShadingRateQCOM excludes LocalSize and LocalSizeId"
        );
        let is_given = is_tiled || is_sized || built_in.is_some();
        ensure!(
            is_given,
            Mode["None-10685"],
            "a {} entry point needs LocalSize, LocalSizeId or a WorkgroupSize",
            entry.model
        );
    }
    let values = |ids: &[u32]| ids.first_chunk().map(|ids: &[u32; 3]| ids.map(|id| facts.constant(id)));
    let composite = built_in.filter(|&id| facts.op_of(id) == Op::ConstantComposite).map(|id| facts.args_of(id));
    let literal =
        literal.and_then(|sizes| sizes.first_chunk()).map(|sizes: &[u32; 3]| sizes.map(|size| Some(size.into())));
    let (declared, built) = (literal.or(by_id.and_then(values)), composite.and_then(values));
    // The built-in takes precedence.
    let sizes = if built_in.is_some() { built } else { declared }.unwrap_or_default();
    ensure!(!sizes.contains(&Some(0)), Mode, "the workgroup size cannot be 0 in any dimension");
    if let [Some(x), Some(y), Some(z)] = sizes {
        let has_quads = mode(M::DerivativeGroupQuadsKHR).is_none() || x % 2 == 0 && y % 2 == 0;
        ensure!(
            has_quads,
            Mode["DerivativeGroupQuadsKHR-10151"],
            "derivatives in quads need an even width and height, not {x} and {y}"
        );
        let has_fours = mode(M::DerivativeGroupLinearKHR).is_none() || x.wrapping_mul(y).wrapping_mul(z) % 4 == 0;
        ensure!(
            has_fours,
            Mode["DerivativeGroupLinearKHR-10152"],
            "linear derivatives need a multiple of 4 invocations, not {x} by {y} by {z}"
        );
    }
    Ok(())
}
