//! What a module's declarations allow.

use super::float::FloatModel;
use super::passage::{Passage, allocates};
use super::survey::code;
use crate::Options;
use spirel_grammar::{AddressingModel, Capability, ExtSet, MemoryModel, Op};
use spirel_ir::{AccessBit, Context, Id, Section};

/// What holds for the whole module, until a pass changes its declarations.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// Control flow must be structured.
    pub structured: bool,
    /// Pointer arithmetic can reach any part of a variable from any other.
    pub physical: bool,
    /// Workgroup memory is coherent without a mark, as GLSL's shared variables are, so a loop may wait on it.
    pub coherent_workgroups: bool,
    /// Built-ins that name the subgroup can change during an invocation.
    pub ray_tracing: bool,
    /// Some call passes a pointer of another type than the parameter's, as HLSL compilers' raw output does.
    pub mislabelled_pointers: bool,
    /// Some access may have a memory operand that the table lacks.
    pub unknown_accesses: bool,
    /// Some value may be impossible to carry to another block. Without this, none needs checking.
    pub stranded_values: bool,
    /// Some loop may have an `OpLoopControlINTEL`.
    pub loose_loop_controls: bool,
    pub debug_info: bool,
    pub floats: FloatModel,
    /// Which logical pointers and handles may pass through a phi.
    pub buffer_pointers_vary: bool,
    pub workgroup_pointers_vary: bool,
    pub bindless: bool,
    /// Which narrow types allow more than loads, stores and conversions.
    int8: bool,
    int16: bool,
    float16: bool,
}

impl Facts {
    pub fn new(ctx: &Context, options: &Options) -> Facts {
        let model = ctx.find(Section::MemoryModel, Op::MemoryModel).next().unwrap_or_default();
        let structured = ctx.is_structured();
        let mut facts = Facts {
            structured,
            physical: matches!(
                AddressingModel(ctx.literal(model, 0)),
                AddressingModel::Physical32 | AddressingModel::Physical64
            ),
            coherent_workgroups: MemoryModel(ctx.literal(model, 1)) == MemoryModel::GLSL450,
            ray_tracing: ctx.has_capability(Capability::RayTracingKHR) || ctx.has_capability(Capability::RayTracingNV),
            mislabelled_pointers: false,
            unknown_accesses: false,
            stranded_values: false,
            loose_loop_controls: false,
            debug_info: ctx
                .find(Section::Imports, Op::ExtInstImport)
                .any(|import| ctx.ext_set(import).is_some_and(ExtSet::is_debug_info)),
            floats: FloatModel::new(ctx, options, structured && !ctx.has_capability(Capability::Kernel)),
            buffer_pointers_vary: ctx.has_capability(Capability::VariablePointersStorageBuffer),
            workgroup_pointers_vary: ctx.has_capability(Capability::VariablePointers),
            bindless: ctx.has_capability(Capability::BindlessTextureNV),
            int8: ctx.has_capability(Capability::Int8),
            int16: ctx.has_capability(Capability::Int16),
            float16: ctx.has_capability(Capability::Float16),
        };
        let mut telling = Default::default();
        for inst in code(ctx) {
            facts.note(ctx, inst);
            facts.floats.note(ctx, inst, &mut telling);
        }
        let is_stranded = |&ty: &Id| match ctx.op(ty) {
            Op::TypeFunction => Passage::of(ctx, &facts, ctx.arg(ty, 0)) != Passage::Direct,
            Op::TypeRayQueryKHR => false,
            op => op.is_type() && Passage::of(ctx, &facts, ty) == Passage::Never,
        };
        facts.stranded_values |= ctx.section(Section::Globals).iter().any(is_stranded);
        facts
    }

    #[inline]
    fn note(&mut self, ctx: &Context, inst: Id) {
        match ctx.op(inst) {
            Op::FunctionCall => {
                let mut pairs = ctx.args(inst).skip(1).zip(ctx.params(ctx.callee(inst)));
                self.mislabelled_pointers |= pairs.any(|(argument, &param)| ctx.ty(argument) != ctx.ty(param));
            }
            Op::Load | Op::Store | Op::CopyMemory | Op::CopyMemorySized => {
                self.unknown_accesses |= ctx.access_bit(inst) == AccessBit::Unknown;
            }
            Op::LoopControlINTEL => self.loose_loop_controls = true,
            op if allocates(op) => self.stranded_values = true,
            _ => {}
        }
    }

    /// A variable pointer may be loaded and stored within a composite, but not put into one or taken out.
    pub fn may_take_apart(&self, ctx: &Context, ty: Id) -> bool {
        self.physical
            || !self.buffer_pointers_vary
            || !ctx.contents(ty).logical_pointer
            || Passage::of(ctx, self, ty) != Passage::Direct
    }

    /// Whether a type is a scalar, vector or matrix that may have constants and take part in any operation.
    #[inline]
    pub fn is_full_type(&self, ctx: &Context, ty: Id) -> bool {
        ctx.scalar_type(ty).is_some_and(|scalar| match (ctx.op(scalar), ctx.words(scalar)) {
            (Op::TypeInt, [8, _]) => self.int8,
            (Op::TypeInt, [16, _]) => self.int16,
            (Op::TypeFloat, [16]) => self.float16,
            _ => true,
        })
    }
}
