//! What the offsets, texels and filters of image instructions need.

use super::{NOTHING, Need, Survey, any, limit_at};
use crate::check::At;
use crate::check::image::{self, Image, PLANE};
use spirel_grammar::{Class, ExtSet, GlslOp, ImageFormat, ImageOperands as O, Op, StorageClass as S};

pub fn survey(s: &Survey<'_>, i: &At<'_>) {
    let at = i.inst.index();
    if i.inst.ext_inst() == Some((ExtSet::Glsl, GlslOp::InterpolateAtOffset.0)) {
        let vuids = [["Offset-06344", "Offset-06345"], ["Offset-06346", "Offset-06347"]];
        for (offset, vuids) in i.numbers(i.arg(3)).into_iter().zip(vuids) {
            offset_within(s, at, "InterpolationOffset", vuids, offset);
        }
    }
    if i.op.class() != Class::Image && i.op != Op::ImageTexelPointer {
        return;
    }
    offsets(s, i);
    let is_attachment = |variable| i.type_of(variable).class == S::TileAttachmentQCOM;
    match i.op {
        Op::ImageWrite => {
            let (format, given) = (Image::new(i.facts, i.t(0)).format, i.t(2).count);
            if given < channels(format) {
                need!(
                    s,
                    at,
                    "OpImageWrite-07112",
                    NOTHING,
                    "writing {given} of the {} components of {format}",
                    channels(format)
                );
            }
        }
        Op::ImageTexelPointer if is_attachment(i.root(i.arg(0))) => {
            need!(s, at, "OpImage-10706", any("tileShadingAtomicOps"), "an atomic on a tile attachment")
        }
        Op::ImageSampleWeightedQCOM => filtered(s, i, 2, true, "OpImageSampleWeightedQCOM-06980"),
        Op::ImageBoxFilterQCOM => {
            if let Some(&height) = i.numbers(i.arg(2)).get(1) {
                let most =
                    limit_at("maxBoxFilterBlockSize", 1, height.ceil() as u64).into_iter().filter(|_| height >= 1.0);
                need!(s, at, "OpImageBoxFilterQCOM-06989", most, "a box that is {height} high");
            }
        }
        Op::ImageBlockMatchSSDQCOM | Op::ImageBlockMatchSADQCOM => {
            block_match(s, i, ["OpImageBlockMatchSSDQCOM-06983", "OpImageBlockMatchSSDQCOM-06988"])
        }
        op if (Op::ImageBlockMatchWindowSSDQCOM..=Op::ImageBlockMatchGatherSADQCOM).contains(&op) => {
            block_match(s, i, ["OpImageBlockMatchWindow-09220", "maxBlockMatchRegion-09225"])
        }
        _ => {}
    }
    let is_processed = (Op::ImageSampleWeightedQCOM..=Op::ImageBlockMatchGatherSADQCOM).contains(&i.op);
    if is_processed && [0, 2].into_iter().any(|n| is_attachment(image::origin(i, n, 0))) {
        need!(
            s,
            at,
            "tileShadingImageProcessing-10712",
            any("tileShadingImageProcessing"),
            "{} on a tile attachment",
            i.op
        );
    }
}

/// A format's name starts with a letter for each channel.
fn channels(format: ImageFormat) -> u32 {
    let name = format.to_string().to_lowercase();
    let has = |channel| name.contains(channel) && format != ImageFormat::Unknown;
    let has_alpha = name.starts_with("rgba") || name.contains("a2");
    [has('r'), has('g'), has('b'), has_alpha].into_iter().map(u32::from).sum()
}

/// `vuids` are those of the lower and the upper limit.
fn offset_within(s: &Survey<'_>, at: usize, name: &str, vuids: [&str; 2], value: f64) {
    let (side, vuid) = if value < 0.0 { ("min", vuids[0]) } else { ("max", vuids[1]) };
    need!(s, at, vuid, [Need::Limit { name: format!("{side}{name}"), index: None, value }], "an offset of {value}");
}

fn offsets(s: &Survey<'_>, i: &At<'_>) {
    let (at, is_gather) = (i.inst.index(), image::is_gather(i.op));
    let Some((flag, id)) = image::offset(i) else { return };
    if flag == O::Offset && !is_gather {
        need!(s, at, "Offset-10213", any("maintenance8"), "the Offset operand outside a gather");
    }
    for offset in i.numbers(id) {
        match is_gather {
            true => offset_within(s, at, "TexelGatherOffset", ["OpImage-06376", "OpImage-06377"], offset),
            false => offset_within(s, at, "TexelOffset", ["OpImageSample-06435", "OpImageSample-06436"], offset),
        }
    }
}

fn filtered(s: &Survey<'_>, i: &At<'_>, n: usize, arrayed: bool, vuid: &str) {
    let image = Image::new(i.facts, i.t(n));
    if (image.ty.arg(2), image.dim, image.arrayed, image.multisampled, image.sampled) != (0, PLANE, arrayed, false, 1) {
        let kind = if arrayed { "2D array" } else { "2D image" };
        need!(s, i.inst.index(), vuid, NOTHING, "{} that is not a plain sampled {kind}", i.operand(n));
    }
}

/// `vuids` are those of the images' type and of the block's size.
fn block_match(s: &Survey<'_>, i: &At<'_>, vuids: [&str; 2]) {
    [0, 2].into_iter().for_each(|n| filtered(s, i, n, false, vuids[0]));
    for (axis, size) in i.numbers(i.arg(4)).into_iter().take(2).enumerate() {
        need!(
            s,
            i.inst.index(),
            vuids[1],
            limit_at("maxBlockMatchRegion", axis, size as u64),
            "a block of size {size}"
        );
    }
}
