//! Image types and instructions.

use super::{At, image_operands, types};
use crate::facts::{Facts, Type};
use crate::fault::{Check, WithVuid};
use crate::stages::FRAGMENT;
use crate::want::*;
use spirel_grammar::{
    Capability as C, Decoration as D, Dim, ImageFormat as F, ImageOperands as O, Op, OperandKind, StorageClass,
};

pub const LINE: Dim = Dim(0);
pub const PLANE: Dim = Dim(1);
pub const VOLUME: Dim = Dim(2);
const TEXEL: Want = INTS.or(FLOAT);

/// The operands of an `OpTypeImage`.
pub struct Image<'a> {
    pub ty: &'a Type<'a>,
    pub sampled_type: &'a Type<'a>,
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub sampled: u32,
    pub format: F,
}

impl<'a> Image<'a> {
    /// Takes an image type or a sampled image type.
    pub fn new(facts: &'a Facts<'a>, ty: &'a Type<'a>) -> Self {
        let ty = if ty.op == Op::TypeSampledImage { facts.ty(ty.arg(0)) } else { ty };
        let (sampled_type, dim, format) = (facts.ty(ty.arg(0)), Dim(ty.arg(1)), F(ty.arg(6)));
        Image {
            ty,
            sampled_type,
            dim,
            arrayed: ty.arg(3) != 0,
            multisampled: ty.arg(4) != 0,
            sampled: ty.arg(5),
            format,
        }
    }

    fn of(i: &At<'a>, want: Want) -> Check<Self> {
        i.takes(0, want).map(|()| Image::new(i.facts, i.t(0)))
    }

    /// The coordinates within one layer.
    pub fn axes(&self) -> u32 {
        match self.dim {
            LINE | Dim::Buffer => 1,
            VOLUME | Dim::Cube => 3,
            _ => 2,
        }
    }

    pub fn has_levels(&self) -> Check {
        self.is_among(&[LINE, PLANE, VOLUME, Dim::Cube])
    }

    fn is_among(&self, dims: &[Dim]) -> Check {
        ensure!(dims.contains(&self.dim), Image, "the image must be {}, not {}", either(dims), self.dim);
        Ok(())
    }

    pub fn is_single_sampled(&self) -> Check {
        ensure!(!self.multisampled, Image, "the image {} cannot be multisampled here", self.ty);
        Ok(())
    }

    fn holds(&self, texel: &Type<'_>) -> Check {
        let own = self.sampled_type;
        ensure!(own.is(VOID) || own.id == texel.scalar, Image, "the image holds {own}, but the texel is {texel}");
        Ok(())
    }
}

pub fn image_type(i: &At<'_>) -> Check {
    let (image, env) = (Image::new(i.facts, i.facts.ty(i.id())), i.options.target_env);
    let (ty, dim, sampled) = (image.sampled_type, image.dim, image.sampled);

    if i.vulkan {
        let is_half = ty.is(FLOAT.bits(16)) && i.has(C::Float16ImageAMD);
        let is_usual = ty.is(I32.or_bits(64)) || ty.is(F32) || is_half;
        ensure!(
            is_usual,
            Image["OpTypeImage-04656"],
            "the sampled type must be a 32-bit float or a 32- or 64-bit integer, not {ty}"
        );
    }
    types::part(i, 0, if env.is_opencl() { VOID } else { NUMBER.or(VOID) })?;
    for (n, name, most) in [(2, "Depth", 2), (3, "Arrayed", 1), (4, "MS", 1), (5, "Sampled", 2)] {
        ensure!(i.arg(n) <= most, Image, "{name} must be at most {most}, not {}", i.arg(n));
    }
    if matches!(dim, Dim::SubpassData | Dim::TileImageDataEXT) {
        let vuid = if dim == Dim::SubpassData { "OpTypeImage-06214" } else { "" };
        ensure!(sampled == 2, Image[vuid], "a {dim} image must have Sampled 2, not {sampled}");
        ensure!(image.format == F::Unknown, Image, "a {dim} image must have the format Unknown, not {}", image.format);
        ensure!(
            !(image.arrayed && (i.vulkan || dim != Dim::SubpassData)),
            Image[vuid],
            "a {dim} image cannot be arrayed"
        );
        ensure!(
            dim == Dim::SubpassData || !ty.is(VOID) && i.arg(2) == 0,
            Image,
            "a {dim} image needs a sampled type, and Depth 0"
        );
    } else if image.multisampled && sampled == 2 {
        i.needs(C::StorageImageMultisample, "a multisampled storage image")?;
    }
    if env.is_opencl() {
        ensure!(!image.arrayed || matches!(dim, LINE | PLANE), Image, "OpenCL has no arrayed {dim} images");
        ensure!(!image.multisampled && sampled == 0, Image, "in OpenCL, MS and Sampled must be 0");
        ensure!(i.args.len() > 7, Image, "in OpenCL, an image needs an access qualifier");
    }
    if i.vulkan {
        ensure!(sampled != 0, Image["OpTypeImage-04657"], "Sampled must be 1 or 2, not 0");
        ensure!(dim != Dim::Rect, Image["OpTypeImage-09638"], "Vulkan has no Rect images");
        let format = image.format;
        let agrees = ty.is(INT) == (format >= F::Rgba32i) && (ty.width == 64) == (format >= F::R64ui);
        ensure!(
            agrees || format == F::Unknown,
            Image["Image-04965"],
            "the format {format} does not match the sampled type {ty}"
        );
    }
    Ok(())
}

pub fn sampled_image_type(i: &At<'_>) -> Check {
    let image = Image::new(i.facts, types::part(i, 0, IMAGE)?);
    ensure!(image.sampled <= 1, Image["OpTypeImage-04657"], "{} is a storage image, so it cannot be sampled", image.ty);
    ensure!(!i.since(6) || image.dim != Dim::Buffer, Image, "from SPIR-V 1.6, a Buffer image cannot be sampled");
    Ok(())
}

#[rustfmt::skip]
pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op(87..=94 | 305..=308) => sample(i),
        op if is_gather(op) => gather(i),
        Op::ImageFetch | Op::ImageSparseFetch => fetch(i),
        Op::ImageRead | Op::ImageSparseRead => read(i),
        Op::ImageWrite => write(i),
        Op::SampledImage => combine(i),
        Op::Image => i.row(IMAGE, &[SAMPLED_IMAGE]).and_then(|()| i.gives_type(i.ty(i.t(0).arg(0)))),
        Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => texel_pointer(i),
        Op::ImageQueryFormat | Op::ImageQueryOrder => {
            ensure!(Image::of(i, IMAGE)?.dim != Dim::TileImageDataEXT, Image, "{} cannot take a tile image", i.op);
            i.gives(INT)
        }
        Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLod | Op::ImageQueryLevels | Op::ImageQuerySamples => query(i),
        Op::ImageSparseTexelsResident => i.row(BOOL, &[INT]),
        Op::ColorAttachmentReadEXT => {
            i.row(TEXEL, &[IMAGE, I32])?;
            let image = Image::of(i, IMAGE)?;
            image.is_among(&[Dim::TileImageDataEXT])?;
            image.holds(i.result)?;
            i.only_in(FRAGMENT)
        }
        Op::DepthAttachmentReadEXT => i.row(F32, &[I32]).and_then(|()| i.only_in(FRAGMENT)),
        Op::StencilAttachmentReadEXT => i.row(I32, &[I32]).and_then(|()| i.only_in(FRAGMENT)),
        Op::ImageSampleWeightedQCOM => marked(i, 2, 0, D::WeightTextureQCOM),
        Op::ImageBlockMatchSSDQCOM | Op::ImageBlockMatchSADQCOM | Op::ImageBlockMatchGatherSSDQCOM | Op::ImageBlockMatchGatherSADQCOM => {
            [0, 2].into_iter().try_for_each(|n| marked(i, n, 0, D::BlockMatchTextureQCOM))
        }
        Op::ImageBlockMatchWindowSSDQCOM | Op::ImageBlockMatchWindowSADQCOM => [0, 2].into_iter().try_for_each(|n| {
            marked(i, n, 0, D::BlockMatchTextureQCOM).and_then(|()| marked(i, n, 1, D::BlockMatchSamplerQCOM))
        }),
        _ => Ok(()),
    }
}

pub fn is_gather(op: Op) -> bool {
    matches!(
        op,
        Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather | Op::ImageSparseDrefGather | Op::ImageGatherQCOM
    )
}

/// The kind of offset that an instruction has among its image operands, and the offset.
pub fn offset(i: &At<'_>) -> Option<(O, u32)> {
    let n = i.kinds().iter().position(|&kind| kind == OperandKind::ImageOperands)?;
    let mask = O(i.arg(n));
    let flag = [O::ConstOffset, O::Offset, O::ConstOffsets].into_iter().find(|&flag| mask.contains(flag))?;
    let earlier = (mask.0 & (flag.0 - 1)).count_ones() + u32::from(mask.contains(O::Grad));
    Some((flag, i.arg(n + 1 + earlier as usize)))
}

/// The variable that the image (`part` 0) or sampler (1) of an operand is loaded from.
pub fn origin(i: &At<'_>, n: usize, part: usize) -> u32 {
    let id = if i.op_of(i.arg(n)) == Op::SampledImage { i.arg_of(i.arg(n), part) } else { i.arg(n) };
    if i.op_of(id) == Op::Load { i.arg_of(id, 0) } else { 0 }
}

fn marked(i: &At<'_>, n: usize, part: usize, mark: D) -> Check {
    let vuid = match i.op {
        Op::ImageSampleWeightedQCOM => "RuntimeSpirv-OpImageSampleWeightedQCOM-06981",
        Op::ImageBlockMatchSSDQCOM | Op::ImageBlockMatchSADQCOM => "RuntimeSpirv-OpImageBlockMatchSSDQCOM-06984",
        _ => "RuntimeSpirv-OpImageBlockMatchWindow-09221",
    };
    ensure!(
        i.is_decorated(origin(i, n, part), mark),
        Image[vuid],
        "{} must be loaded from a variable with {mark}",
        i.operand(n)
    );
    Ok(())
}

fn unmarked(i: &At<'_>) -> Check {
    if i.has_any(&[C::TextureSampleWeightedQCOM, C::TextureBlockMatchQCOM, C::TextureBlockMatch2QCOM]) {
        for (part, mark) in [(0, D::WeightTextureQCOM), (0, D::BlockMatchTextureQCOM), (1, D::BlockMatchSamplerQCOM)] {
            ensure!(
                !i.is_decorated(origin(i, 0, part), mark),
                Image,
                "an image with {mark} cannot be used by {}",
                i.op
            );
        }
    }
    Ok(())
}

/// The type of the texel that an instruction gives.
fn texel<'a>(i: &At<'a>, want: Want) -> Check<&'a Type<'a>> {
    if !matches!(i.op.0, 305..=315 | 320) {
        return i.gives(want).map(|()| i.result);
    }
    let (ty, texel) = (i.result, i.facts.part(i.result, 1));
    if !(ty.is_struct() && ty.count == 2 && i.part(ty, 0).is(INT) && texel.is(want)) {
        i.wrong_result(format_args!("a struct of an integer and {want}"))?;
    }
    Ok(texel)
}

fn coordinate(i: &At<'_>, want: Want, least: u32) -> Check {
    let ty = i.t(1);
    i.takes(1, if ty.is(FLOATS.bits(16)) && i.has(C::Float16ImageAMD) { want } else { want.bits(32) })?;
    ensure!(ty.count >= least, Image, "{} needs at least {least} components, but has {}", i.operand(1), ty.count);
    Ok(())
}

fn reference(i: &At<'_>, image: &Image<'_>) -> Check {
    i.takes(2, F32)?;
    ensure!(!image.sampled_type.is(VOID), Image, "an image without a sampled type cannot be compared with a depth");
    ensure!(!i.vulkan || image.dim != VOLUME, Image["OpImage-04777"], "a 3D image cannot be compared with a depth");
    Ok(())
}

fn sample(i: &At<'_>) -> Check {
    // The opcodes come in runs of eight, whose three bits mean explicit, depth and projective.
    let form = i.op.0 - if i.op.0 < 305 { 87 } else { 305 };
    let (is_explicit, is_depth, is_projective) = (form & 1 != 0, form & 2 != 0, form & 4 != 0);
    let texel = texel(i, if is_depth { INT.or(FLOAT) } else { TEXEL.vec(4) })?;
    let image = Image::of(i, SAMPLED_IMAGE)?;
    if is_projective {
        image.is_among(&[LINE, PLANE, VOLUME, Dim::Rect])?;
        ensure!(!image.arrayed, Image, "an arrayed image cannot be sampled projectively");
    }
    image.is_single_sampled()?;
    image.holds(texel)?;
    let takes_integers = form == 1;
    coordinate(
        i,
        if takes_integers { TEXEL } else { FLOATS },
        image.axes() + u32::from(image.arrayed || is_projective),
    )?;
    if is_depth {
        reference(i, &image)?;
    }
    let kind = if is_explicit { image_operands::Kind::Explicit } else { image_operands::Kind::Implicit };
    image_operands::check(i, &image, texel, 2 + usize::from(is_depth), kind)?;
    unmarked(i)?;
    if is_explicit { Ok(()) } else { i.needs_derivatives() }
}

fn gather(i: &At<'_>) -> Check {
    let (texel, image) = (texel(i, TEXEL.vec(4))?, Image::of(i, SAMPLED_IMAGE)?);
    image.is_single_sampled()?;
    image.holds(texel)?;
    image.is_among(&[PLANE, Dim::Cube, Dim::Rect])?;
    coordinate(i, FLOATS, image.axes() + u32::from(image.arrayed))?;
    match i.op {
        Op::ImageDrefGather | Op::ImageSparseDrefGather => reference(i, &image)?,
        _ => i
            .takes(2, I32)
            .and_then(|()| i.takes(2, if i.vulkan { I32.constant() } else { I32 }).vuid("OpImageGather-04664"))?,
    }
    if i.op == Op::ImageGatherQCOM {
        i.takes(3, I32)?;
        if let Some(mode) = i.constant(i.arg(3)) {
            ensure!(mode <= 3, Operand, "the gather mode must be 0 to 3, not {mode}");
            let capability = if mode == 0 { C::ImageGatherLinearQCOM } else { C::ImageGatherExtendedModesQCOM };
            i.needs(capability, format_args!("gather mode {mode}"))?;
        }
    }
    image_operands::check(
        i,
        &image,
        texel,
        3 + usize::from(i.op == Op::ImageGatherQCOM),
        image_operands::Kind::Gather,
    )?;
    unmarked(i)
}

fn fetch(i: &At<'_>) -> Check {
    let (texel, image) = (texel(i, TEXEL.vec(4))?, Image::of(i, IMAGE)?);
    image.holds(texel)?;
    ensure!(image.dim != Dim::Cube, Image, "a Cube image cannot be fetched from");
    ensure!(image.sampled == 1, Image, "the image must have Sampled 1, not {}", image.sampled);
    coordinate(i, INTS, image.axes() + u32::from(image.arrayed))?;
    image_operands::check(i, &image, texel, 2, image_operands::Kind::Fetch)
}

fn storage(i: &At<'_>, image: &Image<'_>, texel: &Type<'_>, without_format: C) -> Check {
    ensure!(image.sampled != 1, Image, "the image must have Sampled 0 or 2, not 1");
    ensure!(image.dim != Dim::TileImageDataEXT, Image, "{} cannot take a tile image", i.op);
    match image.dim {
        _ if image.sampled == 0 => {}
        LINE => i.needs(C::Image1D, "a 1D storage image")?,
        Dim::Rect => i.needs(C::ImageRect, "a Rect storage image")?,
        Dim::Buffer => i.needs(C::ImageBuffer, "a Buffer storage image")?,
        Dim::Cube if image.arrayed => i.needs(C::ImageCubeArray, "a Cube array storage image")?,
        _ if image.multisampled && image.arrayed => i.needs(C::ImageMSArray, "a multisampled array storage image")?,
        _ => {}
    }
    image.holds(texel)?;
    // The third coordinate of a cube counts faces and layers together.
    coordinate(i, TEXEL, image.axes() + u32::from(image.arrayed && image.dim != Dim::Cube))?;
    if i.vulkan && image.format == F::Unknown && image.dim != Dim::SubpassData {
        i.needs(without_format, "a storage image without a format")?;
    }
    Ok(())
}

fn read(i: &At<'_>) -> Check {
    let (ty, image) = (texel(i, TEXEL)?, Image::of(i, IMAGE)?);
    if i.vulkan {
        texel(i, TEXEL.vec(4)).vuid("Result-04780")?;
    } else if i.options.target_env.is_opencl() {
        texel(i, if image.ty.arg(2) != 0 { FLOAT } else { TEXEL.vec(4) })?;
    }
    storage(i, &image, ty, C::StorageImageReadWithoutFormat)?;
    if image.dim == Dim::SubpassData {
        ensure!(i.op == Op::ImageRead, Image, "subpass data cannot be sparse");
        i.limited(FRAGMENT, "", "subpass data")?;
        let id = i.arg(1);
        let is_origin = i.op_of(id) == Op::ConstantNull
            || i.op_of(id) == Op::ConstantComposite && i.args_of(id).iter().all(|&part| i.constant(part) == Some(0));
        ensure!(is_origin, Image["SubpassData-04660"], "subpass data must be read at the constant (0, 0)");
    }
    image_operands::check(i, &image, ty, 2, image_operands::Kind::Read)
}

fn write(i: &At<'_>) -> Check {
    let image = Image::of(i, IMAGE)?;
    ensure!(image.dim != Dim::SubpassData, Image, "subpass data cannot be written");
    i.takes(2, TEXEL)?;
    storage(i, &image, i.t(2), C::StorageImageWriteWithoutFormat)?;
    ensure!(
        i.args.len() == 3 || !i.options.target_env.is_opencl(),
        ImageOperand,
        "in OpenCL, a write takes no image operands"
    );
    image_operands::check(i, &image, i.t(2), 3, image_operands::Kind::Write)
}

fn combine(i: &At<'_>) -> Check {
    i.row(SAMPLED_IMAGE, &[IMAGE, SAMPLER])?;
    let (own, wanted) = (i.t(0), i.ty(i.result.arg(0)));
    let agree =
        own.args.len() == wanted.args.len() && (0..own.args.len()).all(|n| n == 2 || own.arg(n) == wanted.arg(n));
    ensure!(agree, Image, "the image type {own} must match the result's, {wanted}, except in depth");
    Ok(())
}

fn texel_pointer(i: &At<'_>) -> Check {
    let first = usize::from(i.op == Op::UntypedImageTexelPointerEXT);
    ensure!(i.result.class == StorageClass::Image, ResultType, "{} must be an Image pointer", i.result);
    ensure!(
        first == 0 || i.t(1).op == Op::TypeUntypedPointerKHR,
        OperandType,
        "{} must be an untyped pointer",
        i.operand(1)
    );
    let ty = if first == 1 {
        types::part(i, 0, IMAGE)?
    } else {
        i.takes(0, IMAGE.pointer()).map(|()| i.facts.pointee(i.t(0)))?
    };
    let (image, texel) = (Image::new(i.facts, ty), i.pointee(i.result));
    let is_halves = texel.is(FLOAT.bits(16).vec(2).or_count(4)) && i.has(C::AtomicFloat16VectorNV);
    let is_same = texel == image.sampled_type || texel.id == 0 || is_halves;
    ensure!(is_same, Image, "the image holds {}, but the result points to {texel}", image.sampled_type);
    ensure!(
        !matches!(image.dim, Dim::SubpassData | Dim::TileImageDataEXT),
        Image,
        "a {} image has no texel pointers",
        image.dim
    );
    i.from(first + 1, &[INTS, INT])?;
    let (count, found) = (image.axes() + u32::from(image.arrayed && image.dim != Dim::Cube), i.t(first + 1).count);
    ensure!(count == found, Image, "{} must have {count} components, but has {found}", i.operand(first + 1));
    ensure!(
        image.multisampled || i.constant(i.arg(first + 2)) == Some(0),
        Image,
        "the image has one sample, so {} must be 0",
        i.operand(first + 2)
    );
    let is_atomic = matches!(image.format, F::R64i | F::R64ui | F::R32f | F::R32i | F::R32ui) || is_halves;
    let vuid = ["OpImageTexelPointer-04658", "OpUntypedImageTexelPointerEXT-11416"][first];
    ensure!(
        !i.vulkan || is_atomic,
        Image[vuid],
        "atomics need a 32- or 64-bit format of one channel, not {}",
        image.format
    );
    Ok(())
}

fn query(i: &At<'_>) -> Check {
    let image = Image::of(i, if i.op == Op::ImageQueryLod { SAMPLED_IMAGE } else { IMAGE })?;
    let is_attachment = i.type_of(origin(i, 0, 0)).class == StorageClass::TileAttachmentQCOM;
    ensure!(!is_attachment, Image["TileAttachmentQCOM-10697"], "a tile attachment cannot be queried");
    match i.op {
        Op::ImageQueryLod => {
            i.gives(FLOAT.vec(2))?;
            coordinate(i, FLOATS, image.axes())?;
            i.needs_derivatives()?;
        }
        Op::ImageQueryLevels | Op::ImageQuerySamples => i.gives(INT)?,
        _ => {
            i.row(INTS, &[ANY, I32])?;
            let count = if image.dim == Dim::Cube { 2 } else { image.axes() } + u32::from(image.arrayed);
            ensure!(
                i.result.count == count,
                ResultType,
                "the size has {count} components, but {} has {}",
                i.result,
                i.result.count
            );
        }
    }
    match i.op {
        Op::ImageQuerySamples => {
            image.is_among(&[PLANE])?;
            ensure!(image.multisampled, Image, "the image must be multisampled");
        }
        Op::ImageQuerySize if matches!(image.dim, Dim::Buffer | Dim::Rect) => {}
        Op::ImageQuerySize => {
            image.has_levels()?;
            ensure!(
                image.multisampled || image.sampled != 1,
                Image,
                "a sampled image with levels needs OpImageQuerySizeLod"
            );
        }
        _ => {
            image.has_levels()?;
            if i.op == Op::ImageQuerySizeLod {
                image.is_single_sampled()?;
            }
            ensure!(
                !i.vulkan || image.sampled == 1,
                Image["OpImageQuerySizeLod-04659"],
                "only an image with Sampled 1 has levels"
            );
        }
    }
    Ok(())
}
