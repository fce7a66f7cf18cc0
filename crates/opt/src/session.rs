//! What every pass works with.

use crate::Options;
use crate::float::FloatModel;
use spirel_grammar::{AddressingModel, Capability, Decoration, Op};
use spirel_ir::{Cfg, Constructs, Context, Id, Section, Table};

/// One run of the optimizer over one module.
pub(crate) struct Session<'a> {
    pub ctx: &'a mut Context,
    pub options: &'a Options,
    pub facts: Facts,
    /// Tables that engines borrow, so that work on a function never costs the module's size.
    pub numbers: Table<u32>,
    pub copies: Table<Id>,
    /// How many more instructions inlining and unrolling may add.
    pub growth_left: usize,
    /// How many more trips may be counted of loops that then turn out too long to unroll.
    pub vain_trips_left: usize,
    /// What `--loop-peeling-threshold` has set.
    pub peeling_threshold: usize,
}

/// What the module's declarations allow.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// Control flow must be structured.
    pub structured: bool,
    /// Pointer arithmetic can reach any part of a variable from any other.
    pub physical: bool,
    /// Built-ins that name the subgroup can change during an invocation.
    pub ray_tracing: bool,
    /// Some call passes a pointer of another type than the parameter's, as HLSL compilers' raw output does.
    pub mislabelled_pointers: bool,
    /// A function that was last seen to write a buffer, or [`Id::NONE`] once none was found to.
    pub buffer_writer: Option<Id>,
    pub floats: FloatModel,
    /// Which narrow types allow more than loads, stores and conversions.
    int8: bool,
    int16: bool,
    float16: bool,
}

/// What inlining and unrolling may add to any module, in instructions.
pub const GROWTH_LIMIT: usize = 2_000_000;

impl<'a> Session<'a> {
    pub fn new(ctx: &'a mut Context, options: &'a Options) -> Session<'a> {
        let facts = Facts::new(ctx, options);
        let (numbers, copies) = Default::default();
        Session {
            ctx,
            options,
            facts,
            numbers,
            copies,
            growth_left: GROWTH_LIMIT,
            vain_trips_left: 1 << 19,
            peeling_threshold: 1000,
        }
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> Vec<Id> {
        let mut functions = self.ctx.functions();
        functions.retain(|&function| !self.ctx.blocks(function).is_empty());
        functions
    }

    /// Runs an engine on every function that has a body.
    pub fn each_function<T>(&mut self, mut engine: impl FnMut(&mut Session, Id) -> T) {
        for function in self.definitions() {
            engine(self, function);
        }
    }

    /// Takes `count` instructions from the allowance for growth, if it has that many.
    pub fn may_grow(&mut self, count: usize) -> bool {
        self.growth_left.checked_sub(count).map(|left| self.growth_left = left).is_some()
    }
}

impl Facts {
    pub fn new(ctx: &Context, options: &Options) -> Facts {
        let model = ctx.find(Section::MemoryModel, Op::MemoryModel).next().unwrap_or_default();
        let structured = ctx.is_structured();
        Facts {
            structured,
            physical: matches!(
                AddressingModel(ctx.literal(model, 0)),
                AddressingModel::Physical32 | AddressingModel::Physical64
            ),
            ray_tracing: ctx.has_capability(Capability::RayTracingKHR) || ctx.has_capability(Capability::RayTracingNV),
            mislabelled_pointers: ctx
                .functions()
                .into_iter()
                .flat_map(|function| ctx.function_insts(function))
                .any(|inst| mislabels_pointer(ctx, inst)),
            buffer_writer: None,
            floats: FloatModel::new(ctx, options, structured && !ctx.has_capability(Capability::Kernel)),
            int8: ctx.has_capability(Capability::Int8),
            int16: ctx.has_capability(Capability::Int16),
            float16: ctx.has_capability(Capability::Float16),
        }
    }

    /// Whether a scalar type may have constants and take part in any operation.
    #[inline]
    pub fn is_full_scalar(&self, ctx: &Context, ty: Id) -> bool {
        match (ctx.op(ty), ctx.literal(ty, 0)) {
            (Op::TypeInt, 8) => self.int8,
            (Op::TypeInt, 16) => self.int16,
            (Op::TypeFloat, 16) if ctx.arg_count(ty) == 1 => self.float16,
            _ => true,
        }
    }
}

#[inline]
fn mislabels_pointer(ctx: &Context, inst: Id) -> bool {
    ctx.op(inst) == Op::FunctionCall
        && ctx
            .args(inst)
            .skip(1)
            .zip(ctx.params(ctx.arg(inst, 0)))
            .any(|(argument, &param)| ctx.ty(argument) != ctx.ty(param))
}

/// A function's control flow. Passes that change it say so, and their caller builds a new one.
pub(crate) struct Flow {
    pub function: Id,
    pub cfg: Cfg,
    pub constructs: Constructs,
}

impl Flow {
    pub fn new(ctx: &Context, function: Id) -> Flow {
        let cfg = Cfg::new(ctx, function);
        Flow { function, constructs: Constructs::new(ctx, &cfg), cfg }
    }

    /// The header of the innermost loop that a block runs in, which may be the block itself.
    #[inline]
    pub fn innermost_loop(&self, block: usize) -> Option<usize> {
        self.cfg.continue_target(block).map(|_| block).or(self.constructs.loop_header(block))
    }

    /// Runs a pass that returns whether it changed the control flow, and catches up if it did.
    pub fn apply(&mut self, s: &mut Session, pass: impl FnOnce(&mut Session, &Flow) -> bool) -> bool {
        let changed = pass(s, self);
        if changed {
            *self = Flow::new(s.ctx, self.function);
        }
        changed
    }

    /// Makes the blocks that were not removed the function's, in structured order.
    pub fn keep_remaining_blocks(&self, ctx: &mut Context) {
        let blocks = self.cfg.blocks().iter().copied().filter(|&block| !ctx.is_removed(block)).collect();
        ctx.set_blocks(self.function, blocks);
    }
}

/// Marks `new` as non-uniform if it comes to stand for a value that was.
#[inline]
pub(crate) fn keep_non_uniform(ctx: &mut Context, old: Id, new: Id) {
    let loses_mark =
        ctx.has_decoration(old, Decoration::NonUniform) && !ctx.has_decoration(new, Decoration::NonUniform);
    if loses_mark && (ctx.parent(new).is_some() || ctx.op(new) == Op::Phi) && ctx.op(new) != Op::Variable {
        ctx.decorate(new, Decoration::NonUniform, &[]);
    }
}

/// Replaces a value by one that equals it.
#[inline]
pub(crate) fn replace_value(ctx: &mut Context, old: Id, new: Id) {
    keep_non_uniform(ctx, old, ctx.resolve(new));
    ctx.replace(old, new);
}

/// A function's size in instructions, without debug information.
pub(crate) fn function_size(ctx: &Context, function: Id) -> usize {
    blocks_size(ctx, ctx.blocks(function))
}

/// The size of some blocks in instructions, without debug information.
pub(crate) fn blocks_size(ctx: &Context, blocks: &[Id]) -> usize {
    blocks.iter().map(|&block| 1 + ctx.insts(block).iter().filter(|&&inst| !ctx.is_debug(inst)).count()).sum()
}
