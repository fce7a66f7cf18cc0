//! How much code there is. Debug information never counts, so that it never decides anything.

use spirel_ir::{Context, Id};

/// The size of some blocks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub insts: usize,
    pub words: usize,
}

impl Size {
    pub fn of_blocks(ctx: &Context, blocks: &[Id]) -> Size {
        let code = blocks.iter().flat_map(|&block| ctx.insts(block)).filter(|&&inst| !ctx.is_debug(inst));
        let labels = Size { insts: blocks.len(), words: 2 * blocks.len() };
        code.fold(labels, |size, &inst| Size { insts: size.insts + 1, words: size.words + words_of(ctx, inst) })
    }

    pub fn of_function(ctx: &Context, function: Id) -> Size {
        Size::of_blocks(ctx, ctx.blocks(function))
    }
}

/// The words of one instruction of a block.
#[inline]
pub(crate) fn words_of(ctx: &Context, inst: Id) -> usize {
    1 + 2 * usize::from(ctx.ty(inst).is_some()) + ctx.arg_count(inst)
}
