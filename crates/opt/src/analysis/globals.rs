//! What a global variable means beyond the instructions that name it.

use super::memory::block_type;
use super::survey::code;
use rustc_hash::FxHashSet;
use spirel_grammar::{Decoration, Op, StorageClass as S};
use spirel_ir::{Changes, Context, Id, Section};

/// Whether a variable matters although no instruction names it. Outputs are for the options to decide.
pub(crate) fn matters_unnamed(ctx: &Context, variable: Id) -> bool {
    let by_class = match ctx.class_of(variable) {
        // Blocks share their memory, so one's initializer is seen through the others.
        S::Workgroup => ctx.initializer(variable).is_some() && shares_workgroup_memory(ctx, variable),
        S::RayPayloadKHR | S::IncomingRayPayloadKHR | S::CallableDataKHR | S::IncomingCallableDataKHR => {
            let names_by_location =
                |inst| matches!(ctx.op(inst), Op::TraceNV | Op::TraceMotionNV | Op::ExecuteCallableNV);
            ctx.has_decoration(variable, Decoration::Location) && code(ctx).any(names_by_location)
        }
        S::Output => return ctx.initializer(variable).is_some() || !ctx.allows(variable, Changes::CLONE),
        S::UniformConstant | S::Input | S::Uniform | S::CrossWorkgroup | S::Private | S::PushConstant => false,
        S::AtomicCounter | S::StorageBuffer | S::TaskPayloadWorkgroupEXT | S::ShaderRecordBufferKHR => false,
        S::HitAttributeKHR | S::HitObjectAttributeNV | S::HitObjectAttributeEXT => false,
        _ => true,
    };
    by_class || !ctx.allows(variable, Changes::REMOVE) || !ctx.contents(ctx.data_type(variable)).allow(Changes::REMOVE)
}

/// Whether a Workgroup variable may overlap another.
pub(crate) fn shares_workgroup_memory(ctx: &Context, variable: Id) -> bool {
    ctx.op(variable) != Op::Variable
        || ctx.has_decoration(variable, Decoration::Aliased)
        || ctx.has_decoration(block_type(ctx, variable), Decoration::Block)
}

/// The global variables that code can reach without naming them: through a constant, an initializer,
/// a decoration or another module.
pub(crate) fn escaping_variables(ctx: &Context) -> FxHashSet<Id> {
    let globals = ctx.section(Section::Globals).iter().copied().filter(|&id| !ctx.is_removed(id) && !ctx.is_debug(id));
    let mut escaping = FxHashSet::default();
    for global in globals.filter(|&id| !ctx.op(id).is_type()) {
        escaping.extend(ctx.args(global).filter(|&arg| ctx.is_variable(arg)));
        if ctx.is_variable(global) && (ctx.linkage(global).is_some() || !ctx.allows(global, Changes::CLONE)) {
            escaping.insert(global);
        }
    }
    escaping
}
