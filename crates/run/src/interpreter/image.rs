//! Image instructions. Texels keep 32 bits a channel whatever format the module declares.
//!
//! A handle is an image's index among the job's resources plus one, below a sampler's.

use super::access::{Direction, Transfer};
use super::decode::Decoder;
use super::decode_pure::{computed, require};
use super::floats::Liberty;
use super::machine::{Invocation, Machine, Step};
use super::memory::{FIRST_RESOURCE_REGION, Piece, REGION_SPAN};
use super::pure::Pure;
use super::registers::{Cell, Slot};
use super::sampling::{Filter, Texel, Texture};
use crate::error::{Result, unsupported};
use crate::hazard::Hazard;
use crate::types::Kind;
use crate::{Image, ImageKind, Number, State};
use spirel_eval::{Operation, Scalar, Shape};
use spirel_grammar::{Class, ImageOperands as Mask, Op, SamplerAddressingMode, SamplerFilterMode};

pub(super) const SAMPLER_SHIFT: u32 = 32;
/// Sets apart a sampler that a kernel declares, whose settings are in its handle.
const DECLARED: u64 = 1 << 63;

/// The handle for the operands of `OpConstantSampler`.
pub(crate) fn constant_sampler(addressing: u32, normalized: u32, filter: u32) -> u64 {
    let settings =
        (addressing & 7) << 2 | u32::from(normalized != 0) << 1 | u32::from(filter == SamplerFilterMode::Linear.0);
    DECLARED | u64::from(settings) << SAMPLER_SHIFT
}

/// The instruction that does the same, but does not say whether the texels are resident. They always are.
fn dense_form(op: Op) -> Option<Op> {
    Some(match op {
        Op::ImageSparseSampleImplicitLod => Op::ImageSampleImplicitLod,
        Op::ImageSparseSampleExplicitLod => Op::ImageSampleExplicitLod,
        Op::ImageSparseSampleDrefImplicitLod => Op::ImageSampleDrefImplicitLod,
        Op::ImageSparseSampleDrefExplicitLod => Op::ImageSampleDrefExplicitLod,
        Op::ImageSparseFetch => Op::ImageFetch,
        Op::ImageSparseGather => Op::ImageGather,
        Op::ImageSparseDrefGather => Op::ImageDrefGather,
        Op::ImageSparseRead => Op::ImageRead,
        _ => return None,
    })
}

/// Registers that hold numbers of one type. An absent operand has none.
#[derive(Clone, Copy)]
struct Numbers {
    slot: Slot,
    ty: Scalar,
}

impl Default for Numbers {
    fn default() -> Numbers {
        Numbers { slot: Slot::default(), ty: Scalar::Bool }
    }
}

impl Numbers {
    fn is_present(self) -> bool {
        self.slot.count > 0
    }
}

#[derive(Default)]
pub(super) struct ImageAccess {
    op: Op,
    image: u32,
    /// The result, or the texel to write.
    texel: Numbers,
    coordinate: Numbers,
    reference: Numbers,
    component: Numbers,
    lod: Numbers,
    bias: Numbers,
    least_lod: Numbers,
    gradients: [Numbers; 2],
    /// One offset, or four for a gather.
    offsets: Numbers,
    sample: Numbers,
    marks: State,
}

impl Decoder<'_, '_> {
    fn numbers(&self, slot: Slot) -> Result<Numbers> {
        let (_, element) = self.d.types.peel_arrays(slot.ty);
        Ok(Numbers { slot, ty: self.d.types.shape(element)?.scalar })
    }

    /// Decodes the current instruction if it accesses or queries an image.
    pub fn image_access(&mut self) -> Result<bool> {
        let (dense, args) = (dense_form(self.current.op()), self.current.args());
        let op = dense.unwrap_or(self.current.op());
        if matches!(op, Op::ImageQueryFormat | Op::ImageQueryOrder) {
            return self.describe_channels(op).map(|()| true);
        }
        let sampling = (Op::ImageSampleImplicitLod..=Op::ImageSampleProjDrefExplicitLod).contains(&op);
        let other = (Op::ImageFetch..=Op::ImageWrite).contains(&op)
            || (Op::ImageQuerySizeLod..=Op::ImageQuerySamples).contains(&op);
        if !sampling && !other && op != Op::ImageTexelPointer {
            let known = op.class() != Class::Image
                || matches!(op, Op::Image | Op::SampledImage | Op::ImageSparseTexelsResident);
            return if known { Ok(false) } else { Err(unsupported(op)) };
        }
        // The sampling opcodes count in binary: explicit level, depth comparison, projection.
        let has = |bit: u16| sampling && (op.0 - Op::ImageSampleImplicitLod.0) & bit != 0;
        let mut image = self.d.operand(args, 0)?;
        if op == Op::ImageTexelPointer {
            let handle = Slot { ty: self.d.target(image)?, ..self.temporary(1)? };
            self.emit(Step::Load(Transfer::new(handle.at, image.at, [Piece::new(0, Number::Address)].into())));
            image = handle;
        } else {
            self.audit_operand(args[0])?;
        }
        let (Kind::Image(declared) | Kind::SampledImage(declared)) = self.d.types[image.ty].kind else {
            return Err(unsupported("an image of this type"));
        };
        let mut access = ImageAccess { op, image: image.at, ..ImageAccess::default() };
        if op != Op::ImageWrite {
            let mut to = self.result_slot()?;
            if dense.is_some() {
                self.clear(to);
                to = self.d.part_of(to, &[1])?;
            }
            access.texel = self.numbers(to)?;
        }
        let ImageAccess { coordinate, texel, reference, component, lod, sample, .. } = &mut access;
        let fixed = match op {
            Op::ImageQuerySize | Op::ImageQueryLevels | Op::ImageQuerySamples => vec![],
            Op::ImageQuerySizeLod => vec![lod],
            Op::ImageWrite => vec![coordinate, texel],
            Op::ImageGather => vec![coordinate, component],
            Op::ImageTexelPointer => vec![coordinate, sample],
            _ if has(2) || op == Op::ImageDrefGather => vec![coordinate, reference],
            _ => vec![coordinate],
        };
        let optional = &args[1 + fixed.len()..];
        for (operand, &id) in fixed.into_iter().zip(&args[1..]) {
            *operand = self.numbers(self.d.registers.slot(id)?)?;
        }
        self.optional_operands(optional, &mut access)?;
        let axes = if declared.form.kind == ImageKind::Cube { 3 } else { declared.form.kind.axes() as u32 };
        if has(4) {
            require(access.coordinate.slot.count > axes)?;
            let divisor = Slot { at: access.coordinate.slot.at + axes, count: 1, ..Slot::default() };
            access.coordinate.slot.count = axes;
            access.coordinate = self.divided(access.coordinate, divisor)?;
            access.reference = self.divided(access.reference, divisor)?;
        }
        if sampling && !has(1) || op == Op::ImageQueryLod {
            let Numbers { slot, ty } = access.coordinate;
            let spatial = Slot { count: slot.count.min(axes), ..slot };
            access.gradients = self.derivatives(spatial, ty, false)?.map(|slot| Numbers { slot, ty });
        }
        self.emit(Step::Image(Box::new(access)));
        Ok(true)
    }

    /// A kernel's images have four channels of floats.
    fn describe_channels(&mut self, op: Op) -> Result<()> {
        use spirel_grammar::{ImageChannelDataType, ImageChannelOrder};
        let answer = if op == Op::ImageQueryOrder { ImageChannelOrder::RGBA.0 } else { ImageChannelDataType::Float.0 };
        let to = self.result_slot()?;
        require(to.count == 1)?;
        self.emit_pure(Pure::Set { to: to.at, cell: Cell::new(answer.into()) });
        Ok(())
    }

    fn optional_operands(&self, words: &[u32], access: &mut ImageAccess) -> Result<()> {
        let Some((&mask, ids)) = words.split_first() else { return Ok(()) };
        let mut ids = ids.iter();
        let mut next = || self.numbers(self.d.registers.slot(ids.next().copied().unwrap_or(0))?);
        for bit in (0..32).map(|bit| Mask(mask & 1 << bit)) {
            match bit {
                Mask::Bias => access.bias = next()?,
                Mask::Lod => access.lod = next()?,
                Mask::Grad => access.gradients = [next()?, next()?],
                Mask::ConstOffset | Mask::Offset | Mask::ConstOffsets | Mask::Offsets => access.offsets = next()?,
                Mask::Sample => access.sample = next()?,
                Mask::MinLod => access.least_lod = next()?,
                Mask::MakeTexelAvailable | Mask::MakeTexelVisible => _ = next()?,
                Mask::VolatileTexel => access.marks = State::VOLATILE,
                _ => {}
            }
        }
        Ok(())
    }

    fn divided(&mut self, numbers: Numbers, divisor: Slot) -> Result<Numbers> {
        let (to, shape) = (self.temporary(numbers.slot.count)?, Shape::from(numbers.ty));
        for lane in 0..to.count {
            let one = |slot: Slot| (Slot { at: slot.at + lane, count: 1, ..slot }, shape);
            let operands = [one(numbers.slot), (divisor, shape)];
            self.emit_pure(computed(Operation::Core(Op::FDiv), None, &operands, one(to), Liberty::Rounding)?);
        }
        Ok(Numbers { slot: to, ..numbers })
    }
}

/// Reads operands, and gathers the states of the lanes that were read.
struct Reader<'a> {
    registers: &'a [Cell],
    state: State,
}

impl Reader<'_> {
    fn lane(&mut self, numbers: Numbers, index: usize) -> f64 {
        let cell = self.registers[numbers.slot.range()].get(index).copied().unwrap_or_default();
        self.state |= cell.state;
        numbers.ty.to_f64(cell.bits)
    }

    fn lanes(&mut self, numbers: Numbers, first: usize, count: usize) -> [f64; 3] {
        std::array::from_fn(|index| if index < count { self.lane(numbers, first + index) } else { 0.0 })
    }

    fn optional(&mut self, numbers: Numbers) -> Option<f64> {
        numbers.is_present().then(|| self.lane(numbers, 0))
    }
}

fn size_query(op: Op, image: &Image, level: f64) -> [Cell; 4] {
    let mut sizes = [0; 4];
    let axes = image.form.kind.axes();
    match op {
        Op::ImageQueryLevels => sizes[0] = image.levels,
        Op::ImageQuerySamples => sizes[0] = image.samples,
        _ if !(0.0..image.levels as f64).contains(&level) => return [Cell::UNDEFINED; 4],
        _ => {
            sizes[..3].copy_from_slice(&image.level_extent(level as usize));
            sizes[axes] = image.layers / if image.form.kind == ImageKind::Cube { 6 } else { 1 };
        }
    }
    sizes.map(|size| Cell::new(size as u64))
}

/// A kernel may read or write integers in an image of floats, and then gets their bits.
fn converted(cell: Cell, from: Scalar, to: Scalar, signed: bool) -> Cell {
    let bits = match to {
        _ if from == to => cell.bits,
        Scalar::Float(_) if from.is_float() => to.from_f64(from.to_f64(cell.bits)),
        _ if signed => from.to_i64(cell.bits) as u64 & to.mask(),
        _ => cell.bits & to.mask(),
    };
    Cell { bits, ..cell }
}

impl Machine<'_> {
    pub(super) fn access_image(
        &mut self,
        access: &ImageAccess,
        invocation: &mut Invocation,
        step: usize,
    ) -> Result<()> {
        let handle = invocation.registers[access.image as usize];
        let index = (handle.bits as u32 as usize).wrapping_sub(1);
        let resources = &self.job.resources;
        let Some(image) = resources.get(index).and_then(|resource| resource.image.as_ref()) else {
            match access.op {
                Op::ImageWrite => self.misbehave(invocation, Hazard::StoreToUndefined, step),
                _ => invocation.registers[access.texel.slot.range()].fill(Cell::UNDEFINED),
            }
            return Ok(());
        };
        let settings = (handle.bits & !DECLARED) >> SAMPLER_SHIFT;
        let sampler = if handle.bits & DECLARED != 0 {
            Filter {
                edge: SamplerAddressingMode(settings as u32 >> 2),
                normalized: settings & 2 != 0,
                linear: settings & 1 != 0,
            }
        } else {
            resources.get((settings as usize).wrapping_sub(1)).and_then(|it| it.sampler).unwrap_or_default().into()
        };
        let volatility = (handle.state | access.marks).only(State::VOLATILE);
        let address = (FIRST_RESOURCE_REGION + index as u64) * REGION_SPAN;
        let texture = Texture { image, sampler, address, memory: self.memory };
        let mut read = Reader { registers: &invocation.registers, state: handle.state.without(State::VOLATILE) };
        let (stored, signed) = (image.form.number.scalar(), matches!(image.form.number, Number::Signed(_)));
        let texel = access.texel;
        let mut texel_read = None;
        let result = match access.op {
            Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLevels | Op::ImageQuerySamples => {
                size_query(access.op, image, read.lane(access.lod, 0))
            }
            Op::ImageFetch | Op::ImageRead | Op::ImageWrite | Op::ImageTexelPointer => {
                let found = texture.address_of(access.texel_position(image, invocation.pixel, &mut read));
                let pointer =
                    Cell::new(found.unwrap_or(texture.beyond())).with(read.state.only(State::UNKNOWN) | volatility);
                if access.op == Op::ImageWrite {
                    let cells = invocation.registers[texel.slot.range()].iter();
                    let mut channels = [Cell::UNDEFINED; 4];
                    channels
                        .iter_mut()
                        .zip(cells)
                        .for_each(|(to, &cell)| *to = converted(cell, texel.ty, stored, signed));
                    let mut stores = texture.pieces().into_iter().zip(channels).take(image.channels);
                    return stores
                        .try_for_each(|(piece, cell)| self.store_scalar(invocation, pointer, piece, cell, step));
                } else if access.op == Op::ImageTexelPointer {
                    [pointer; 4]
                } else {
                    let (channels, first) = (texture.load(pointer), texture.pieces()[0]);
                    texel_read = Some((pointer, first));
                    found.is_none().then(|| self.count_out_of_bounds(step));
                    channels.map(|cell| converted(cell, stored, texel.ty, signed))
                }
            }
            Op::ImageQueryLod => {
                let lod = texture.level_of_detail(access.direction(image, &mut read), access.gradient_pair(&mut read));
                let lod = lod + self.noise.level_error();
                let levels = [texture.level_used(lod), lod, 0.0, 0.0];
                levels.map(|level| Cell::new(texel.ty.from_f64(level)).with(State::LOOSE))
            }
            _ => access
                .sampled(&texture, &mut read, self.noise.level_error())
                .map(|cell| converted(cell, stored, texel.ty, signed)),
        };
        let state = read.state;
        let blends = self.noise.variant != 0 && texel.ty.is_float() && sampler.linear;
        for (to, cell) in invocation.registers[texel.slot.range()].iter_mut().zip(result) {
            *to = if blends { self.noise.shake(texel.ty, cell, &mut std::iter::empty()) } else { cell }.with(state);
        }
        texel_read.map_or(Ok(()), |(pointer, piece)| {
            self.observe(Direction::Load, invocation, pointer, piece, Cell::UNDEFINED, step)
        })
    }
}

impl ImageAccess {
    fn texel_position(&self, image: &Image, pixel: [u32; 2], read: &mut Reader) -> Texel {
        let axes = image.form.kind.axes();
        let (point, offset) = (read.lanes(self.coordinate, 0, axes), read.lanes(self.offsets, 0, axes));
        let origin = if image.form.kind == ImageKind::Subpass { [pixel[0], pixel[1], 0] } else { [0; 3] };
        let layered = image.form.arrayed || image.form.kind == ImageKind::Cube;
        Texel {
            point: std::array::from_fn(|axis| (point[axis] + offset[axis] + f64::from(origin[axis])) as i64),
            layer: if layered { read.lane(self.coordinate, axes) as i64 } else { 0 },
            level: read.lane(self.lod, 0) as i64,
            sample: read.lane(self.sample, 0) as i64,
        }
    }

    fn direction(&self, image: &Image, read: &mut Reader) -> [f64; 3] {
        read.lanes(self.coordinate, 0, if image.form.kind == ImageKind::Cube { 3 } else { image.form.kind.axes() })
    }

    fn gradient_pair(&self, read: &mut Reader) -> [[f64; 3]; 2] {
        self.gradients.map(|gradient| read.lanes(gradient, 0, 3))
    }

    fn sampled(&self, texture: &Texture, read: &mut Reader, level_error: f64) -> [Cell; 4] {
        let image = texture.image;
        let point = self.direction(image, read);
        let layer_lane = if image.form.kind == ImageKind::Cube { 3 } else { image.form.kind.axes() };
        let layer = if image.form.arrayed { read.lane(self.coordinate, layer_lane) } else { 0.0 };
        let reference = read.optional(self.reference);
        if matches!(self.op, Op::ImageGather | Op::ImageDrefGather) {
            let component = read.lane(self.component, 0) as usize;
            let several = self.offsets.slot.count == 8;
            return std::array::from_fn(|corner| {
                let offset = read.lanes(self.offsets, if several { 2 * corner } else { 0 }, 2);
                let texel = texture.gather(point, layer, offset, if several { 3 } else { corner }, reference);
                texel.get(component).copied().unwrap_or(Cell::UNDEFINED)
            });
        }
        let lod = match read.optional(self.lod) {
            Some(lod) => lod + level_error / 8.0,
            // With one level, the neighbours that a derivative needs make no difference.
            None if image.levels == 1 => 0.0,
            None => texture.level_of_detail(point, self.gradient_pair(read)) + read.lane(self.bias, 0) + level_error,
        };
        let lod = read.optional(self.least_lod).map_or(lod, |least| lod.max(least));
        texture.sample(point, layer, read.lanes(self.offsets, 0, 3), lod, reference)
    }
}
