//! What the passes that work on a whole module ask about it.

use rustc_hash::FxHashSet;
use spirel_grammar::{Class, Decoration, ExecutionModel, ImageOperands, Op, OperandKind};
use spirel_ir::{CallGraph, Context, Id, Mask, Operand, Section};

/// The module's global variables.
pub(crate) fn variables(ctx: &Context) -> Vec<Id> {
    ctx.section(Section::Globals).iter().copied().filter(|&id| ctx.is_variable(id) && !ctx.is_removed(id)).collect()
}

pub(crate) fn entries(ctx: &Context) -> Vec<Id> {
    ctx.section(Section::EntryPoints).iter().copied().filter(|&entry| !ctx.is_removed(entry)).collect()
}

pub(crate) fn model_of(ctx: &Context, entry: Id) -> ExecutionModel {
    ExecutionModel(ctx.literal(entry, usize::from(ctx.op(entry) != Op::EntryPoint)))
}

/// The instructions of every function.
pub(crate) fn code(ctx: &Context) -> impl Iterator<Item = Id> + '_ {
    let functions = ctx.find(Section::Code, Op::Function);
    functions.flat_map(|function| ctx.function_insts(function)).filter(|&inst| !ctx.is_removed(inst))
}

/// The instructions that an entry point can run.
pub(crate) fn code_of<'c>(ctx: &'c Context, graph: &CallGraph, entry: Id) -> impl Iterator<Item = Id> + use<'c> {
    graph.reachable_from(ctx.entry_function(entry)).into_iter().flat_map(|function| ctx.function_insts(function))
}

/// The global variables that an entry point's code mentions, each once.
pub(crate) fn variables_of(ctx: &Context, graph: &CallGraph, entry: Id) -> Vec<Id> {
    let mut seen = FxHashSet::default();
    let mentioned = code_of(ctx, graph, entry).flat_map(|inst| ctx.args(inst));
    mentioned.filter(|&arg| ctx.is_variable(arg) && ctx.parent(arg).is_none() && seen.insert(arg)).collect()
}

/// Whether an instruction only describes the module.
pub(crate) fn is_remark(ctx: &Context, inst: Id) -> bool {
    ctx.ext_inst(inst).is_some_and(|(set, _)| set.is_debug_info() || set.is_non_semantic())
}

/// The value that a pointer is derived from, and all the indices that lead from there.
pub(crate) fn path(ctx: &Context, mut pointer: Id) -> (Id, Vec<Id>) {
    let mut indices = Vec::new();
    while let Some(chain) = ctx.chain(pointer).filter(|chain| chain.is_step()) {
        indices.extend(ctx.indices(pointer).rev());
        pointer = chain.base;
    }
    indices.reverse();
    (pointer, indices)
}

/// The operand of a decoration that has one number.
pub(crate) fn number(ctx: &Context, id: Id, kind: Decoration) -> Option<u32> {
    ctx.decoration(id, kind)?.first().copied()
}

/// For each member of a struct, the operand of a decoration, or 0 if it has no operand.
pub(crate) fn member_numbers(ctx: &Context, ty: Id, kind: Decoration) -> Vec<Option<u32>> {
    let mut numbers = vec![None; ctx.arg_count(ty)];
    for found in ctx.decorations(ty).filter(|found| found.kind == kind) {
        if let Some(slot) = found.member.and_then(|member| numbers.get_mut(member as usize)) {
            *slot = Some(found.params.first().copied().unwrap_or(0));
        }
    }
    numbers
}

/// The texel offset of an image instruction, if it is given as one that need not be constant.
fn variable_offset(ctx: &Context, inst: Id) -> Option<Id> {
    (ctx.op(inst).class() == Class::Image).then_some(())?;
    match Mask::of(ctx, inst, OperandKind::ImageOperands)?.param(ImageOperands::Offset.0)? {
        Operand::Id(offset) => Some(offset),
        Operand::Literal(_) => None,
    }
}

/// An offset that is no constant, on an instruction that takes only constants under Vulkan.
pub(crate) fn illegal_offset(ctx: &Context, inst: Id) -> Option<Id> {
    let gathers = matches!(
        ctx.op(inst),
        Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather | Op::ImageSparseDrefGather
    );
    variable_offset(ctx, inst).filter(|_| !gathers)
}

/// A kernel's control of a loop that has no merge instruction. It belongs just before the block's branch.
pub(crate) fn loose_loop_control(ctx: &Context, block: Id) -> Option<Id> {
    ctx.insts(block).iter().copied().rfind(|&inst| ctx.op(inst) == Op::LoopControlINTEL)
}
