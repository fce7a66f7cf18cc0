//! Folds of image instructions.

use super::{Folded, Simplifier};
use spirel_grammar::{ImageOperands, Op, OperandKind};
use spirel_ir::{Id, Mask, Operand};

/// Each operand that may vary, with its form for a constant, which is all that most instructions take under Vulkan.
const OFFSETS: [(ImageOperands, ImageOperands); 2] =
    [(ImageOperands::Offset, ImageOperands::ConstOffset), (ImageOperands::Offsets, ImageOperands::ConstOffsets)];

impl Simplifier<'_> {
    pub(super) fn fold_image(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &mut *self.ctx;
        if ctx.op(inst) == Op::Image {
            let image =
                Some(ctx.arg(inst, 0)).filter(|&both| ctx.op(both) == Op::SampledImage).map(|both| ctx.arg(both, 0))?;
            return (ctx.ty(image) == ctx.ty(inst)).then_some(Folded::Value(image));
        }
        let mut mask = Mask::of(ctx, inst, OperandKind::ImageOperands)?;
        let (varying, fixed, offset) = OFFSETS.iter().find_map(|&(varying, fixed)| match mask.param(varying.0)? {
            Operand::Id(offset) if ctx.op(offset).is_constant() && !mask.has(fixed.0) => Some((varying, fixed, offset)),
            _ => None,
        })?;
        mask.remove(varying.0);
        mask.add(fixed.0, Some(offset));
        Mask::write(ctx, inst, &[mask]);
        Some(Folded::Rewritten)
    }
}
