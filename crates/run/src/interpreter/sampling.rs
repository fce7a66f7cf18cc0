//! Texel addressing and filtering, by the formulas of Vulkan's chapter on image operations.

use super::memory::{Memory, Piece, REGION_SPAN};
use super::registers::Cell;
use crate::{Image, ImageKind, Sampler, State};
use spirel_grammar::SamplerAddressingMode;

/// In texels.
const FARTHEST: f64 = (1 << 24) as f64;

/// For each face of a cube: the axes and signs that give s, t and the major direction.
const FACES: [[(usize, f64); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

/// A position that may lie outside the image.
#[derive(Clone, Copy)]
pub(super) struct Texel {
    pub point: [i64; 3],
    pub layer: i64,
    pub level: i64,
    pub sample: i64,
}

/// A job's sampler, or one that a kernel declares.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    pub linear: bool,
    pub edge: SamplerAddressingMode,
    /// Whether coordinates run from 0 to 1, and not in texels.
    pub normalized: bool,
}

impl From<Sampler> for Filter {
    fn from(Sampler { linear, repeat, .. }: Sampler) -> Filter {
        let edge = if repeat { SamplerAddressingMode::Repeat } else { SamplerAddressingMode::ClampToEdge };
        Filter { linear, edge, normalized: true }
    }
}

pub(super) struct Texture<'a> {
    pub image: &'a Image,
    pub sampler: Filter,
    pub address: u64,
    pub memory: &'a Memory,
}

fn face_of(direction: [f64; 3]) -> usize {
    let axis = (0..3).fold(0, |best, axis| if direction[axis].abs() >= direction[best].abs() { axis } else { best });
    2 * axis + usize::from(direction[axis] < 0.0)
}

fn in_face(face: usize, direction: [f64; 3]) -> [f64; 3] {
    FACES[face].map(|(axis, sign)| sign * direction[axis])
}

/// The face that a direction hits, and where, from 0 to 1.
fn project(direction: [f64; 3]) -> (usize, [f64; 3]) {
    let face = face_of(direction);
    let [s, t, major] = in_face(face, direction);
    (face, [0.5 * s / major + 0.5, 0.5 * t / major + 0.5, 0.0])
}

impl Texture<'_> {
    pub fn pieces(&self) -> [Piece; 4] {
        let number = self.image.form.number;
        [0, 1, 2, 3].map(|channel| Piece::new(channel * number.size() as u64, number))
    }

    /// An address that is out of bounds.
    pub fn beyond(&self) -> u64 {
        self.address + REGION_SPAN / 2
    }

    pub fn address_of(&self, Texel { point, layer, level, sample }: Texel) -> Option<u64> {
        let image = self.image;
        let level = usize::try_from(level).ok().filter(|&level| level < image.levels)?;
        let [width, height, depth] = image.level_extent(level);
        let indices =
            [(layer, image.layers), (point[2], depth), (point[1], height), (point[0], width), (sample, image.samples)];
        let texel = indices.into_iter().try_fold(0, |texel, (index, count)| {
            usize::try_from(index).ok().filter(|&index| index < count).map(|index| texel * count + index)
        })?;
        Some(self.address + (image.level_offset(level) + texel * image.channels * image.form.number.size()) as u64)
    }

    /// Channels that the image lacks read as 0, or 1 for alpha.
    pub fn load(&self, pointer: Cell) -> [Cell; 4] {
        let mut channels = [0, 0, 0, self.image.form.number.scalar().from_f64(1.0)].map(Cell::new);
        self.memory.load(pointer, 0, &self.pieces()[..self.image.channels], &mut channels);
        channels
    }

    pub fn level_of_detail(&self, point: [f64; 3], gradients: [[f64; 3]; 2]) -> f64 {
        let footprint = |mut gradient: [f64; 3]| {
            if self.image.form.kind == ImageKind::Cube {
                let face = face_of(point);
                let ([s, t, major], [ds, dt, dmajor]) = (in_face(face, point), in_face(face, gradient));
                gradient = [major * ds - s * dmajor, major * dt - t * dmajor, 0.0].map(|it| 0.5 * it / (major * major));
            }
            gradient
                .iter()
                .zip(self.image.extent)
                .map(|(slope, size)| slope * size as f64)
                .map(|it| it * it)
                .sum::<f64>()
        };
        0.5 * libm::log2(footprint(gradients[0]).max(footprint(gradients[1])))
    }

    pub fn level_used(&self, lod: f64) -> f64 {
        let level = if lod > 0.0 { lod.min((self.image.levels - 1) as f64) } else { 0.0 };
        if self.blends() { level } else { libm::ceil(level + 0.5) - 1.0 }
    }

    fn blends(&self) -> bool {
        self.sampler.linear && self.image.form.number.scalar().is_float()
    }

    /// The layer of texels, and the position within it in texels of `level`.
    fn locate(&self, point: [f64; 3], layer: f64, offset: [f64; 3], level: usize) -> (i64, [f64; 3]) {
        let is_cube = self.image.form.kind == ImageKind::Cube;
        let (faces, (face, point)) = if is_cube { (6, project(point)) } else { (1, (0, point)) };
        let layer = (libm::rint(layer) as i64).clamp(0, (self.image.layers / faces) as i64 - 1);
        let extent = if self.sampler.normalized { self.image.level_extent(level) } else { [1; 3] };
        let position = |axis: usize| (point[axis] * extent[axis] as f64 + offset[axis]).clamp(-FARTHEST, FARTHEST);
        (layer * faces as i64 + face as i64, std::array::from_fn(position))
    }

    /// A texel after wrapping, and after the depth comparison if there is one.
    fn fetch(&self, mut point: [i64; 3], mut layer: i64, level: usize, reference: Option<f64>) -> [Cell; 4] {
        let extent = self.image.level_extent(level).map(|size| size as i64);
        let is_cube = self.image.form.kind == ImageKind::Cube;
        let outside = point[..2].iter().filter(|index| is_cube && !(0..extent[0]).contains(index)).count();
        if outside == 2 && self.blends() {
            // Only three texels meet at a cube's corner. Their mean stands in for the fourth.
            let ([x, y, _], ty) = (point.map(|index| index.clamp(0, extent[0] - 1)), self.image.form.number.scalar());
            let three =
                [[x, y, 0], [point[0], y, 0], [x, point[1], 0]].map(|it| self.fetch(it, layer, level, reference));
            let mean = |channel: usize| three.iter().map(|texel| ty.to_f64(texel[channel].bits)).sum::<f64>() / 3.0;
            return std::array::from_fn(|channel| Cell::new(ty.from_f64(mean(channel))).with(State::LOOSE));
        } else if outside > 0 {
            // Over the edge lies the next face.
            let centre = |index: i64| (2.0 * index as f64 + 1.0) / extent[0] as f64 - 1.0;
            let mut direction = [0.0; 3];
            for ((axis, sign), value) in
                FACES[layer as usize % 6].into_iter().zip([centre(point[0]), centre(point[1]), 1.0])
            {
                direction[axis] = sign * value;
            }
            let (face, position) = project(direction);
            (layer, point) = (layer - layer % 6 + face as i64, position.map(|it| (it * extent[0] as f64) as i64));
        }
        let edge = if is_cube { SamplerAddressingMode::ClampToEdge } else { self.sampler.edge };
        let is_outside = (0..3).any(|axis| !(0..extent[axis]).contains(&point[axis]));
        match edge {
            SamplerAddressingMode::Clamp if is_outside => return [Cell::new(0); 4],
            SamplerAddressingMode::None if is_outside => return [Cell::UNDEFINED; 4],
            _ => {}
        }
        let wrapped = |axis: usize| match (edge, point[axis].rem_euclid(2 * extent[axis])) {
            (SamplerAddressingMode::Repeat, twice) => twice % extent[axis],
            (SamplerAddressingMode::RepeatMirrored, twice) => twice.min(2 * extent[axis] - 1 - twice),
            _ => point[axis].clamp(0, extent[axis] - 1),
        };
        let texel = Texel { point: std::array::from_fn(wrapped), layer, level: level as i64, sample: 0 };
        let mut channels = self.load(Cell::new(self.address_of(texel).unwrap_or(0)));
        if let Some(reference) = reference {
            let ty = self.image.form.number.scalar();
            channels[0].bits = ty.from_f64(f64::from(reference <= ty.to_f64(channels[0].bits)));
        }
        channels
    }

    /// One of the four texels that blending would use, counted as `OpImageGather` does.
    pub fn gather(
        &self,
        point: [f64; 3],
        layer: f64,
        offset: [f64; 3],
        corner: usize,
        reference: Option<f64>,
    ) -> [Cell; 4] {
        let (layer, position) = self.locate(point, layer, offset, 0);
        let [x, y, _] = position.map(|it| libm::floor(it - 0.5) as i64);
        let (right, down) = [(0, 1), (1, 1), (1, 0), (0, 0)][corner];
        self.fetch([x + right, y + down, 0], layer, 0, reference)
    }

    pub fn sample(&self, point: [f64; 3], layer: f64, offset: [f64; 3], lod: f64, reference: Option<f64>) -> [Cell; 4] {
        let used = self.level_used(lod);
        let level = used as usize;
        // So far out, a float no longer tells one texel from the next.
        if lod.is_nan() || !self.locate(point, layer, offset, level).1.iter().all(|it| it.abs() < FARTHEST) {
            return [Cell::UNDEFINED; 4];
        } else if !self.blends() {
            let (layer, position) = self.locate(point, layer, offset, level);
            return self.fetch(position.map(|it| libm::floor(it) as i64), layer, level, reference);
        }
        let (ty, axes) = (self.image.form.number.scalar(), self.image.form.kind.axes());
        let (mut sums, mut state) = ([0.0; 4], State::LOOSE);
        let share = used - level as f64;
        for (level, share) in [(level, 1.0 - share), (level + 1, share)].into_iter().filter(|(_, share)| *share > 0.0) {
            let (layer, position) = self.locate(point, layer, offset, level);
            let first = position.map(|it| libm::floor(it - 0.5));
            for corner in 0..1 << axes {
                let (mut point, mut weight) = ([0; 3], share);
                for axis in 0..axes {
                    let (far, fraction) = (corner >> axis & 1, position[axis] - 0.5 - first[axis]);
                    point[axis] = first[axis] as i64 + far;
                    weight *= if far == 1 { fraction } else { 1.0 - fraction };
                }
                for (sum, cell) in sums.iter_mut().zip(self.fetch(point, layer, level, reference)) {
                    *sum += weight * ty.to_f64(cell.bits);
                    state |= cell.state;
                }
            }
        }
        sums.map(|sum| Cell { bits: ty.from_f64(sum), state })
    }
}
