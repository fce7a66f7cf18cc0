//! Passes that say the same thing with other instructions, for another version, extension or driver.

pub(crate) mod amd;
mod coherence;
pub(crate) mod fixups;
pub(crate) mod half;
pub(crate) mod interpolants;
pub(crate) mod memory_model;
pub(crate) mod stages;
pub(crate) mod untyped;

use crate::editor::Session;
use crate::error::Outcome;
use spirel_grammar::{ExtSet, GlslOp, Op, Version};
use spirel_ir::{Builder, Context, Id, Operand, Section};

/// Raises the module to SPIR-V 1.3, which has subgroups and allows the Vulkan memory model.
fn require_1_3(s: &mut Session) -> Outcome {
    let (needed, env) = (Version::new(1, 3), s.options.target_env);
    if s.ctx.header.version < needed && env.spirv < needed {
        return Err(format!("the result needs SPIR-V 1.3, which {env} does not take"));
    }
    s.ctx.header.version = s.ctx.header.version.max(needed);
    Ok(())
}

/// The pointer through which `Modf` or `Frexp` gives its second result.
fn result_pointer(ctx: &Context, inst: Id) -> Option<Id> {
    let (set, number) = ctx.ext_inst(inst)?;
    (set == ExtSet::Glsl && matches!(GlslOp(number), GlslOp::Modf | GlslOp::Frexp)).then(|| ctx.arg(inst, 3))
}

/// Makes a `Modf` or `Frexp` write its second result by a store, which is returned.
fn store_second_result(b: &mut Builder, inst: Id) -> Id {
    let (pointer, value) = (b.arg(inst, 3), b.arg(inst, 2));
    let members = [b.ty(inst), b.pointee(b.ty(pointer))].map(Operand::Id);
    let pair_type = b.declare(Section::Globals, Op::TypeStruct, Id::NONE, members);
    let op = if b.literal(inst, 1) == GlslOp::Modf.0 { GlslOp::ModfStruct } else { GlslOp::FrexpStruct };
    let pair = b.ext(ExtSet::Glsl, op.0, pair_type, &[value]);
    b.rewrite(inst, Op::CompositeExtract, &[pair], &[0]);
    let second = b.extract(pair, &[1]);
    b.store(pointer, second)
}
