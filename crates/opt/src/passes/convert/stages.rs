//! Conversions that depend on the stages of a module's entry points.

use crate::analysis::survey::{code_of, entries, model_of, number};
use crate::editor::Session;
use crate::editor::declarations::remove_extensions;
use crate::error::Outcome;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{BuiltIn, Capability, Class, Decoration, ExecutionMode, ExecutionModel as Model, MemoryAccess};
use spirel_grammar::{Op, OperandKind, Version};
use spirel_ir::{CallGraph, Context, Id, Mask, Operand, Roots, Section};

/// Whether a built-in can change while an invocation of a stage runs.
#[rustfmt::skip]
fn can_change(ctx: &Context, model: Model, built_in: BuiltIn) -> bool {
    use BuiltIn as B;
    match built_in {
        B::HelperInvocation => model == Model::Fragment && ctx.header.version >= Version::new(1, 6),
        B::RayTmaxKHR => model == Model::IntersectionKHR,
        B::SMIDNV | B::WarpIDNV | B::SubgroupSize | B::SubgroupLocalInvocationId | B::SubgroupEqMask
        | B::SubgroupGeMask | B::SubgroupGtMask | B::SubgroupLeMask | B::SubgroupLtMask => matches!(
            model,
            Model::RayGenerationKHR | Model::ClosestHitKHR | Model::MissKHR | Model::IntersectionKHR | Model::CallableKHR
        ),
        _ => false,
    }
}

pub(crate) fn spread_volatile(s: &mut Session) {
    let ctx = &mut *s.ctx;
    let (graph, marks_loads) = (CallGraph::new(ctx), ctx.has_capability(Capability::VulkanMemoryModel));
    let mut roots = Roots::default();
    for entry in entries(ctx) {
        let loads = code_of(ctx, &graph, entry).filter(|&inst| ctx.op(inst) == Op::Load);
        for load in loads.collect::<Vec<_>>() {
            let variable = roots.of(ctx, ctx.arg(load, 0));
            let built_in = number(ctx, variable, Decoration::BuiltIn).map(BuiltIn);
            if !built_in.is_some_and(|built_in| can_change(ctx, model_of(ctx, entry), built_in)) {
                continue;
            }
            if let Some(mut mask) = Mask::of(ctx, load, OperandKind::MemoryAccess).filter(|_| marks_loads) {
                mask.add(MemoryAccess::Volatile.0, None);
                Mask::write(ctx, load, &[mask]);
            } else if !ctx.has_decoration(variable, Decoration::Volatile) {
                ctx.decorate(variable, Decoration::Volatile, &[]);
            }
        }
    }
}

pub(crate) fn modify_reconvergence(s: &mut Session, argument: &str) -> Outcome {
    const EXTENSION: &str = "SPV_KHR_maximal_reconvergence";
    let (ctx, mode) = (&mut *s.ctx, ExecutionMode::MaximallyReconvergesKHR.0);
    match argument {
        "add" => {
            let present = ctx.find(Section::Modes, Op::ExecutionMode).filter(|&id| ctx.literal(id, 1) == mode);
            let mut done: FxHashSet<Id> = present.map(|id| ctx.arg(id, 0)).collect();
            let shaders = entries(ctx).into_iter().filter(|&entry| model_of(ctx, entry) != Model::Kernel);
            for function in shaders
                .map(|entry| ctx.entry_function(entry))
                .filter(|&function| done.insert(function))
                .collect::<Vec<_>>()
            {
                ctx.require_capability(Capability::Shader);
                ctx.require_extension(EXTENSION);
                ctx.declare(Section::Modes, Op::ExecutionMode, Id::NONE, Operand::list(&[function], &[mode]));
            }
        }
        "remove" => {
            ctx.retain_section(Section::Modes, |ctx, id| ctx.literal(id, 1) != mode);
            remove_extensions(ctx, &[EXTENSION]);
        }
        _ => return Err(format!("`{argument}` is neither `add` nor `remove`")),
    }
    Ok(())
}

/// Whether an instruction needs the invocations of a quad.
fn takes_derivatives(op: Op) -> bool {
    op.class() == Class::Derivative
        || op == Op::ImageQueryLod
        || (op.class() == Class::Image && op.entry().is_some_and(|entry| entry.name().ends_with("ImplicitLod")))
}

/// Replaces the instructions that none of the entry points that reach them may run. A result becomes zero.
pub(crate) fn replace_invalid_opcodes(s: &mut Session) {
    let ctx = &mut *s.ctx;
    if ctx.has_capability(Capability::Linkage) || !s.facts.structured {
        return;
    }
    let quads = [ExecutionMode::DerivativeGroupQuadsKHR.0, ExecutionMode::DerivativeGroupLinearKHR.0];
    let with_quads = ctx.find(Section::Modes, Op::ExecutionMode).filter(|&id| quads.contains(&ctx.literal(id, 1)));
    let with_quads: FxHashSet<Id> = with_quads.map(|id| ctx.arg(id, 0)).collect();
    let (graph, mut is_allowed) = (CallGraph::new(ctx), FxHashMap::<Id, bool>::default());
    for entry in entries(ctx) {
        let model = model_of(ctx, entry);
        let has_quads = model == Model::Fragment || with_quads.contains(&ctx.entry_function(entry));
        let has_barriers = ctx.header.version >= Version::new(1, 3)
            || matches!(model, Model::TessellationControl | Model::GLCompute | Model::TaskNV | Model::MeshNV);
        for inst in code_of(ctx, &graph, entry) {
            match ctx.op(inst) {
                Op::ControlBarrier => *is_allowed.entry(inst).or_default() |= has_barriers,
                op if takes_derivatives(op) => *is_allowed.entry(inst).or_default() |= has_quads,
                _ => {}
            }
        }
    }
    for inst in ctx.all_insts().into_iter().filter(|inst| is_allowed.get(inst) == Some(&false)) {
        match ctx.ty(inst).some().map(|ty| ctx.null(ty)) {
            Some(zero) => ctx.replace(inst, zero),
            None => ctx.remove(inst),
        }
    }
}
