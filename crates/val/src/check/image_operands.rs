//! The optional operands of image instructions.

use super::image::Image;
use super::{At, scope};
use crate::facts::Type;
use crate::fault::Check;
use crate::want::*;
use spirel_grammar::{Capability as C, Dim, ImageFormat as F, ImageOperands as O};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Implicit,
    Explicit,
    Gather,
    Fetch,
    Read,
    Write,
}

/// Checks the mask at `n`, if there is one, and its operands.
pub fn check(i: &At<'_>, image: &Image<'_>, texel: &Type<'_>, mut n: usize, kind: Kind) -> Check {
    let mask = O(i.arg(n));
    ensure!(
        image.multisampled == mask.contains(O::Sample),
        ImageOperand,
        "Sample must be given just when the image is multisampled"
    );
    let offsets = mask.0 & (O::Offset | O::ConstOffset | O::ConstOffsets | O::Offsets).0;
    ensure!(offsets.count_ones() <= 1, ImageOperand, "there may be only one kind of offset");
    ensure!(offsets == 0 || image.dim != Dim::Cube, ImageOperand, "a Cube image takes no offset");
    if offsets != 0 && i.vulkan {
        i.warn(|| {
            ensure!(image.sampled == 1, ImageOperand["Offset-04865"], "a storage image takes no offset");
            Ok(())
        });
    }
    ensure!(!mask.contains(O::Lod | O::Grad), ImageOperand, "Lod and Grad exclude each other");
    n += 1;
    let mut left = mask.0;
    while left != 0 {
        n += operand(i, image, O(1 << left.trailing_zeros()), mask, n, kind)?;
        left &= left - 1;
    }
    signedness(i, image, texel, mask)
}

/// Gives the number of ids that the flag takes.
fn operand(i: &At<'_>, image: &Image<'_>, flag: O, mask: O, n: usize, kind: Kind) -> Check<usize> {
    let biases_gather = kind == Kind::Gather && i.has(C::ImageGatherBiasLodAMD);
    let is_storage = matches!(kind, Kind::Read | Kind::Write);
    let applies = match flag {
        O::Bias => kind == Kind::Implicit || biases_gather,
        O::Lod => {
            matches!(kind, Kind::Explicit | Kind::Fetch)
                || biases_gather
                || is_storage && i.has_any(&[C::ImageReadWriteLodAMD, C::ImageMipmap])
        }
        O::Grad => kind == Kind::Explicit,
        O::ConstOffset => !i.options.target_env.is_opencl(),
        O::ConstOffsets | O::Offsets => kind == Kind::Gather,
        O::Sample => is_storage || kind == Kind::Fetch,
        O::MinLod => kind == Kind::Implicit || mask.contains(O::Grad),
        O::MakeTexelAvailable => kind == Kind::Write,
        O::MakeTexelVisible => kind == Kind::Read,
        _ => true,
    };
    ensure!(applies, ImageOperand, "{flag} does not apply to {} here", i.op);
    let float = if i.has(C::Float16ImageAMD) { F32.or_bits(16) } else { F32 };
    let spans = |n: usize, want: Want| {
        i.takes(n, want.or_vector())?;
        ensure!(
            i.t(n).count == image.axes(),
            ImageOperand,
            "{flag} %{} must have {} components",
            i.arg(n),
            image.axes()
        );
        Ok(())
    };
    match flag {
        O::Bias | O::Lod | O::MinLod => {
            i.takes(n, if is_storage || kind == Kind::Fetch { I32 } else { float })?;
            image.has_levels()?;
            image.is_single_sampled()?;
        }
        O::Grad => return spans(n, float).and_then(|()| spans(n + 1, float)).map(|()| 2),
        O::ConstOffset => spans(n, I32.constant())?,
        O::Offset => {
            spans(n, I32)?;
            let is_allowed =
                kind == Kind::Gather || i.options.allow_offset_texture_operand || i.options.before_hlsl_legalization;
            ensure!(
                !i.vulkan || is_allowed,
                ImageOperand["RuntimeSpirv-Offset-10213"],
                "Offset is only for gathers, unless --allow-offset-texture-operand is given"
            );
        }
        O::ConstOffsets if i.options.before_hlsl_legalization => i.takes(n, I32.vec(2).array(4))?,
        O::ConstOffsets => i.takes(n, I32.vec(2).array(4).constant())?,
        O::Offsets => {}
        O::Sample => i.takes(n, I32)?,
        O::MakeTexelAvailable | O::MakeTexelVisible => {
            ensure!(mask.contains(O::NonPrivateTexel), ImageOperand, "{flag} needs NonPrivateTexel");
            scope::memory(i, n)?;
        }
        _ => return Ok(0),
    }
    Ok(1)
}

fn signedness(i: &At<'_>, image: &Image<'_>, texel: &Type<'_>, mask: O) -> Check {
    let (extends_sign, extends_zero) = (mask.contains(O::SignExtend), mask.contains(O::ZeroExtend));
    ensure!(
        !(extends_sign || extends_zero) || texel.is(INTS),
        ImageOperand,
        "only integers can be extended, not {texel}"
    );
    ensure!(!(extends_zero && texel.is_signed()), ImageOperand, "ZeroExtend cannot give the signed {texel}");
    let (format, ty) = (image.format, image.sampled_type);
    if i.vulkan && format >= F::Rgba32i {
        let is_signed = format <= F::R8i || format == F::R64i;
        let agrees = is_signed == (extends_sign || ty.is_signed() && !extends_zero);
        ensure!(
            agrees,
            Image["Image-04965"],
            "the format {format} does not match the signedness with which {ty} is accessed"
        );
    }
    Ok(())
}
