//! The shapes of a job's images, and its samplers.

use crate::data::MAX_BYTES;
use crate::{Data, Field, Number};
use serde::{Deserialize, Serialize};

/// How an image is addressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageKind {
    /// By one coordinate.
    #[serde(rename = "1d")]
    Line,
    /// By two.
    #[serde(rename = "2d")]
    Plane,
    /// By three.
    #[serde(rename = "3d")]
    Volume,
    /// By a direction. Each cube is six layers.
    Cube,
    /// A texel buffer.
    Buffer,
    /// An input attachment.
    Subpass,
}

impl ImageKind {
    /// How many coordinates name a texel within a layer.
    pub fn axes(self) -> usize {
        match self {
            ImageKind::Line | ImageKind::Buffer => 1,
            ImageKind::Volume => 3,
            _ => 2,
        }
    }
}

/// The part of an image that a module's type fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageForm {
    /// How it is addressed.
    pub kind: ImageKind,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples a texel.
    pub multisampled: bool,
    /// The type of each channel: 32 bits wide, or a 64-bit integer.
    #[serde(rename = "type")]
    pub number: Number,
}

/// The shape of an image's data: levels of layers of slices of rows of texels of samples of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    /// What the module's type must say.
    pub form: ImageForm,
    /// Width, height and depth of the first level.
    pub extent: [usize; 3],
    /// Layers; six for each cube.
    pub layers: usize,
    /// Mipmap levels.
    pub levels: usize,
    /// Samples in a texel.
    pub samples: usize,
    /// 1, 2 or 4.
    pub channels: usize,
    /// Whether it holds depths for comparison.
    pub depth: bool,
}

impl Image {
    /// Width, height and depth of a level.
    pub fn level_extent(&self, level: usize) -> [usize; 3] {
        self.extent.map(|size| (size >> level).max(1))
    }

    /// Bytes before a level, or of all of them for `levels`.
    pub fn level_offset(&self, level: usize) -> usize {
        let texels: usize = (0..level).map(|level| self.level_extent(level).iter().product::<usize>()).sum();
        texels * self.layers * self.samples * self.channels * self.form.number.size()
    }

    /// One field for each level, without the indices that this kind of image lacks.
    pub fn fields(&self) -> Vec<Field> {
        let ImageForm { kind, multisampled, number, .. } = self.form;
        let field = |level: usize| {
            let extent = self.level_extent(level);
            let layers = (self.layers > 1).then_some(self.layers);
            let axes = extent[..kind.axes()].iter().rev().copied();
            let inner = multisampled.then_some(self.samples).into_iter().chain([self.channels]);
            let counts: Vec<usize> = layers.into_iter().chain(axes).chain(inner).collect();
            let name = if level == 0 { "texels".into() } else { format!("level{level}") };
            Field::packed(&name, number, self.level_offset(level), &counts)
        };
        (0..self.levels).map(field).collect()
    }

    pub(crate) fn fits(&self, data: &Data) -> bool {
        let ImageForm { kind, arrayed, multisampled, number } = self.form;
        let faces = if kind == ImageKind::Cube { 6 } else { 1 };
        let sizes = self.extent.into_iter().chain([self.layers, self.samples]);
        let texels = sizes.fold(1u64, |count, size| count.saturating_mul(size as u64));
        (1..=MAX_BYTES).contains(&texels)
            && self.extent[kind.axes()..].iter().all(|&size| size == 1)
            && (1..=self.extent.iter().fold(0, |most, size| size.ilog2().max(most)) as usize + 1).contains(&self.levels)
            && (self.layers == faces || arrayed && self.layers.is_multiple_of(faces))
            && (kind != ImageKind::Cube || self.extent[0] == self.extent[1])
            && (multisampled || self.samples == 1)
            && matches!(self.channels, 1 | 2 | 4)
            && (!self.depth || self.channels == 1 && number == Number::Float(32))
            && self.level_offset(self.levels) == data.bytes.len()
    }
}

/// How images are sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sampler {
    /// Whether texels and levels are blended, or the nearest is taken.
    pub linear: bool,
    /// Whether coordinates wrap around, or stop at the edge.
    pub repeat: bool,
    /// Whether it is for depth comparisons, which test that the reference is less than or equal to the texel.
    pub compare: bool,
}
