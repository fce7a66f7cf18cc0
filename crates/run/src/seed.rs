//! Well-typed inputs from a seed.
//!
//! Integers in uniforms are mostly sizes, counts and switches, so they are small; and no one range
//! suits every shader, so consecutive seeds go through a table of them.

use crate::allowance::Allowance;
use crate::error::{Result, unsupported};
use crate::job::MAX_RESOURCES;
use crate::random::Random;
use crate::scene::Scene;
use crate::varying::{by_place, components};
use crate::{
    Binding, Data, EntryPoint, Field, Image, ImageKind, ImageType, Job, Layout, Number, Place, Reflection, Resource,
    ResourceKind, Sampler, SpecConstant, Stage,
};
use spirel_eval::Scalar;
use std::collections::BTreeMap;

const PICTURE_SIDE: u32 = 8;
const VERTICES: u32 = 16;
const PRIMITIVES: u32 = 3;
/// For kernels that state none, and often assume a wide one.
const LOCAL_SIZES: [[u32; 3]; 7] = [[8, 1, 1], [4, 2, 1], [32, 1, 1], [64, 4, 1], [16, 1, 1], [128, 1, 1], [64, 1, 1]];
const RUNTIME_ELEMENTS: usize = 1024;
const RUNTIME_SCALARS: usize = 4096;
/// For all the resources of a job.
const MAX_SEEDED_BYTES: u64 = 1 << 26;
const TOO_MUCH: &str = "making up over 64 MiB of buffers";
const DISTINCT_DESCRIPTORS: u64 = 4;
const MAX_POINTEES: usize = 32;

#[derive(Clone, Copy)]
enum Integers {
    Between(u64, u64),
    /// 1, 2, 4 and so on up to this power.
    Powers(u64),
    /// Any bits, and often the edges of the type.
    Any,
}

#[derive(Clone, Copy)]
struct Profile {
    floats: (f64, f64),
    /// In eighths, the share of floats that are 0, 1/2 or 1, which shaders test for.
    round: u64,
    /// Whether some floats are infinite, NaN, zero of either sign, or at the ends of their range.
    special: bool,
    /// In uniforms, push constants, stage inputs and arguments.
    control: Integers,
    /// In storage buffers and images.
    data: Integers,
}

const fn profile(floats: (f64, f64), round: u64, control: Integers, data: Integers) -> Profile {
    Profile { floats, round, special: false, control, data }
}

const PROFILES: [Profile; 16] = {
    use Integers::{Any, Between, Powers};
    [
        profile((0.1, 1.0), 0, Between(1, 4), Between(1, 9)),
        profile((-1.0, 1.0), 0, Between(0, 3), Between(0, 3)),
        profile((0.0, 1.0), 3, Between(0, 1), Between(0, 1)),
        profile((0.25, 4.0), 0, Between(1, 8), Any),
        profile((-3.0, 3.0), 1, Between(0, 12), Between(0, 15)),
        profile((0.0, 0.5), 0, Between(1, 1), Between(0, 2)),
        profile((0.6, 1.4), 0, Between(4, 20), Between(0, 40)),
        profile((-0.25, 1.0), 2, Between(0, 5), Between(0, 6)),
        profile((0.0, 24.0), 1, Between(0, 70), Between(0, 255)),
        profile((-1.0, 1.0), 0, Between(32, 32), Any),
        profile((-2.0, 2.0), 0, Between(0, 0), Between(0, 1)),
        profile((0.0, 1.0), 0, Powers(6), Any),
        profile((0.0, 1.0), 1, Between(1, 2), Between(1, 2)),
        profile((-0.5, 0.5), 0, Between(16, 64), Between(0, 7)),
        profile((0.0, 2.0), 0, Between(2, 8), Between(0, 4)),
        profile((-1.0, 1.0), 0, Between(256, 256), Any),
    ]
};

impl Job {
    /// Inputs for an entry point, with specialization constants at their defaults.
    pub fn from_seed(reflection: &Reflection, entry: &EntryPoint, seed: u64) -> Result<Job> {
        Job::for_all(&[(reflection, entry)], seed, false)
    }

    /// Inputs in which every integer may be anything, to test bounds checks.
    pub fn wild(reflection: &Reflection, entry: &EntryPoint, seed: u64) -> Result<Job> {
        generate(&[(reflection, entry)], seed, profile((-1e3, 1e3), 1, Integers::Any, Integers::Any))
    }

    /// A job without resources.
    pub(crate) fn empty(entry: &EntryPoint, stage: Stage, seed: u64) -> Job {
        let size = match stage {
            Stage::Fragment => [PICTURE_SIDE, PICTURE_SIDE, 1],
            Stage::Vertex => [VERTICES, 1, 1],
            _ if stage.takes_vertices() => [PRIMITIVES, 1, 1],
            _ if stage.traces_rays() => [[4, 4, 1], [8, 2, 1], [2, 3, 2]][seed as usize % 3],
            _ => [[2, 1, 1], [2, 2, 1], [2, 1, 1], [1, 2, 2], [3, 1, 1]][seed as usize % 5],
        };
        Job {
            entry_point: entry.name.clone(),
            stage,
            size,
            local_size: LOCAL_SIZES[seed as usize % LOCAL_SIZES.len()],
            subgroup_size: if seed.is_multiple_of(2) { 32 } else { 8 },
            instance: (seed % 3) as u32,
            front_facing: seed % 4 != 1,
            specialization: BTreeMap::new(),
            resources: Vec::new(),
        }
    }

    /// Inputs that serve the same entry point of several modules. The first one's types count.
    pub(crate) fn for_all(entries: &[(&Reflection, &EntryPoint)], seed: u64, special_floats: bool) -> Result<Job> {
        generate(entries, seed, Profile { special: special_floats, ..PROFILES[seed as usize % PROFILES.len()] })
    }
}

/// New values for constants. Integers above 1 tend to be tile sizes that depend on one another, so
/// only `bold` changes them.
pub(crate) fn specialization(constants: &[&SpecConstant], seed: u64, bold: bool) -> BTreeMap<u32, u64> {
    let mut random = Random(seed);
    let value = |constant: &&SpecConstant| {
        let bits = match constant.number.scalar() {
            Scalar::Bool => u64::from(random.below(4) != 0) ^ constant.default_bits,
            Scalar::Int(_) if constant.default_bits > 1 && !bold => return None,
            Scalar::Int(_) => 1 + random.below(3),
            scalar => scalar.from_f64(0.25 + random.fraction()),
        };
        Some((constant.id, bits))
    };
    constants.iter().filter_map(value).collect()
}

struct Generator {
    random: Random,
    profile: Profile,
    job: Job,
    /// Whether lone floats in uniforms grow from member to member, as pairs such as near and far must.
    ascending: bool,
    /// For each address target, its index among the reflection's pointees.
    targets: Vec<usize>,
    filled_targets: usize,
    bytes: Allowance,
}

fn generate(entries: &[(&Reflection, &EntryPoint)], seed: u64, profile: Profile) -> Result<Job> {
    let first = entries[0].1;
    let job = Job::empty(first, first.stage()?, seed);
    let mut generator = Generator {
        random: Random(seed),
        profile,
        job,
        ascending: seed.is_multiple_of(3),
        targets: Vec::new(),
        filled_targets: 0,
        bytes: Allowance::new(MAX_SEEDED_BYTES, TOO_MUCH),
    };
    for (reflection, entry) in entries {
        generator.add_entry(reflection, entry)?;
    }
    if first.needs_scene {
        let pool = generator.filled(Scene::pool(), ResourceKind::Values);
        generator.push("", Place::Scene, ResourceKind::Values, pool);
    }
    generator.job.check()?;
    Ok(generator.job)
}

impl Generator {
    fn add_entry(&mut self, reflection: &Reflection, entry: &EntryPoint) -> Result<()> {
        let sampled =
            entry.bindings.iter().filter(|it| it.kind != ResourceKind::StorageImage).filter_map(|it| it.image);
        let filterable = sampled.clone().all(|image| image.form.number == Number::Float(32));
        entry.bindings.iter().try_for_each(|binding| self.add_binding(binding, filterable))?;
        for sharing in by_place(entry.inputs.iter().filter(|input| input.is_fed())) {
            let input = sharing[0];
            if self.job.find(&input.place, ResourceKind::Values, None).is_err() {
                let field = Field::packed("", input.number, 0, &[self.job.input_rows(), components(&sharing)]);
                self.make_room(field.end())?;
                let data = self.filled(Data::zeroed([field]), ResourceKind::Values);
                self.push(&input.name, input.place.clone(), ResourceKind::Values, data);
            }
        }
        while let Some(&pointee) = self.targets.get(self.filled_targets) {
            let (pointee, place) = (&reflection.pointees[pointee], Place::Address(self.filled_targets as u8));
            self.filled_targets += 1;
            let data = sized(&pointee.layout, &mut self.bytes)?;
            let data = self.filled(data, ResourceKind::StorageBuffer);
            self.push(&pointee.name, place, ResourceKind::StorageBuffer, data);
        }
        Ok(())
    }

    /// Pays for one more resource.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.job.resources.len() > MAX_RESOURCES {
            return Err(unsupported(format!("an entry point with over {MAX_RESOURCES} resources")));
        }
        self.bytes.spend(bytes)
    }

    fn push(&mut self, name: &str, place: Place, kind: ResourceKind, data: Data) -> &mut Resource {
        self.job.resources.push_mut(Resource { name: name.into(), place, kind, image: None, sampler: None, data })
    }

    fn add_binding(&mut self, binding: &Binding, filterable: bool) -> Result<()> {
        if binding.kind == ResourceKind::Other {
            return Err(unsupported(format!("the {} at {}", binding.kind, binding.place)));
        }
        for kind in binding.kind.parts().into_iter().flatten() {
            let image_type = binding.image.filter(|_| kind != ResourceKind::Sampler);
            if let Ok(index) = self.job.find(&binding.place, kind, image_type.map(|image| image.form)) {
                // Another view of the same buffer, which may be longer.
                let bytes = &mut self.job.resources[index].data.bytes;
                let more = binding.layout.as_ref().map_or(0, |it| it.size.saturating_sub(bytes.len()));
                self.bytes.spend(more)?;
                bytes.resize(bytes.len() + more, 0);
                continue;
            }
            self.make_room(0)?;
            let count = if binding.count == 0 { DISTINCT_DESCRIPTORS } else { binding.count.min(DISTINCT_DESCRIPTORS) };
            for element in 0..count as u32 {
                let place = binding.place.at_element(element);
                let image = image_type.map(|image| image_for(image, kind, binding.compared));
                let mut data = match (&binding.layout, image) {
                    (Some(layout), _) => sized(layout, &mut self.bytes)?,
                    (_, Some(image)) => Data::zeroed(image.fields()),
                    _ => Data::default(),
                };
                let profile = self.profile;
                if image.is_some_and(|image| image.depth) {
                    self.profile.floats = (0.0, 1.0);
                }
                (data, self.profile) = (self.filled(data, kind), profile);
                let sampler = (kind == ResourceKind::Sampler).then(|| Sampler {
                    linear: filterable,
                    repeat: self.random.below(4) != 0,
                    compare: binding.compared,
                });
                let resource = self.push(&binding.name, place, kind, data);
                (resource.image, resource.sampler) = (image, sampler);
            }
        }
        Ok(())
    }

    fn filled(&mut self, mut data: Data, kind: ResourceKind) -> Data {
        let is_control = matches!(kind, ResourceKind::Values | ResourceKind::UniformBuffer);
        let integers = if is_control { self.profile.control } else { self.profile.data };
        let fields = data.fields.clone();
        for (position, field) in fields.iter().enumerate() {
            let scalar = field.number.scalar();
            let ordered = is_control && self.ascending && field.dimensions.len() == field.array_depth();
            let share = if ordered { (position, fields.len()) } else { (0, 1) };
            for offset in field.offsets() {
                let bits = match (field.number, field.pointee) {
                    (Number::Address, Some(pointee)) if self.targets.len() < MAX_POINTEES => {
                        self.targets.push(pointee);
                        Number::address(self.targets.len() as u8 - 1)
                    }
                    (Number::Address, _) => 0,
                    _ if scalar.is_float() && self.profile.special && self.random.below(2) == 0 => {
                        let (infinity, sign) = (scalar.from_f64(f64::INFINITY), self.random.bits() & scalar.sign_bit());
                        self.random.pick(&[
                            sign,
                            sign | 1,
                            sign | infinity.wrapping_sub(1),
                            sign | infinity,
                            scalar.from_f64(f64::NAN),
                        ])
                    }
                    _ if scalar.is_float() => scalar.from_f64(self.float(share)),
                    _ => self.integer(integers, scalar),
                };
                data.set(field.number, offset, bits & scalar.mask());
            }
        }
        data
    }

    /// A float from one of a number of equal shares of the range.
    fn float(&mut self, (share, shares): (usize, usize)) -> f64 {
        let Profile { floats: (low, high), round, .. } = self.profile;
        match round > 0 && self.random.below(8) < round {
            true => self.random.pick(&[0.0, 0.5, 1.0]),
            false => low + (high - low) * (share as f64 + self.random.fraction()) / shares as f64,
        }
    }

    fn integer(&mut self, integers: Integers, scalar: Scalar) -> u64 {
        match integers {
            Integers::Between(low, high) => low + self.random.below(high - low + 1),
            Integers::Powers(most) => 1 << self.random.below(most + 1),
            Integers::Any if self.random.below(8) == 0 => {
                self.random.pick(&[0, 1, scalar.mask(), scalar.sign_bit(), scalar.sign_bit() - 1])
            }
            Integers::Any => self.random.bits(),
        }
    }
}

/// Zeros in a layout whose runtime array has been given a length.
fn sized(layout: &Layout, bytes: &mut Allowance) -> Result<Data> {
    zeroed(layout, bytes, |per_element| (RUNTIME_SCALARS / per_element).clamp(2, RUNTIME_ELEMENTS))
}

/// The data of a layout, with its runtime array cut or repeated to about so many scalars.
pub(crate) fn resized(old: &Data, layout: &Layout, scalars: usize) -> Option<Data> {
    let mut bytes = Allowance::new(MAX_SEEDED_BYTES, TOO_MUCH);
    let mut new = zeroed(layout, &mut bytes, |per_element| (scalars / per_element).max(1)).ok()?;
    for (to, from) in new.fields.clone().iter().zip(&*old.fields) {
        let values: Vec<u64> = from.offsets().map(|offset| old.get(from.number, offset)).collect();
        to.offsets().zip(values.iter().cycle()).for_each(|(offset, &bits)| new.set(to.number, offset, bits));
    }
    Some(new)
}

/// `length` gets the scalars in an element of the runtime array.
fn zeroed(layout: &Layout, bytes: &mut Allowance, length: impl Fn(usize) -> usize) -> Result<Data> {
    let with_length = |length: usize| {
        let mut fields = layout.fields.clone();
        let runtime = fields.iter_mut().flat_map(|field| &mut field.dimensions).filter(|it| it.count == 0);
        runtime.for_each(|dimension| dimension.count = length);
        fields
    };
    let scalars = |fields: &[Field]| fields.iter().map(Field::count).fold(0, usize::saturating_add);
    let per_element = scalars(&with_length(1)) - scalars(&layout.fields);
    let fields = with_length(length(per_element.max(1)));
    // Fields may overlap.
    bytes.spend(fields.iter().map(Field::end).fold(scalars(&fields), usize::max))?;
    let mut data = Data::zeroed(fields);
    data.bytes.resize(data.bytes.len().next_multiple_of(4), 0);
    Ok(data)
}

fn image_for(declared: ImageType, kind: ResourceKind, depth: bool) -> Image {
    let form = declared.form;
    let side = PICTURE_SIDE as usize;
    let extent = match form.kind {
        ImageKind::Buffer => [256, 1, 1],
        ImageKind::Line => [2 * side, 1, 1],
        ImageKind::Subpass => [side, side, 1],
        ImageKind::Plane => [2 * side, side, 1],
        ImageKind::Cube => [4, 4, 1],
        ImageKind::Volume => [side, 4, 4],
    };
    let has_levels = kind == ResourceKind::SampledImage
        && !form.multisampled
        && !matches!(form.kind, ImageKind::Buffer | ImageKind::Subpass);
    let depth = depth && form.number == Number::Float(32);
    Image {
        form,
        extent,
        layers: if form.kind == ImageKind::Cube { 6 } else { 1 } * if form.arrayed { 2 } else { 1 },
        levels: if has_levels { 3 } else { 1 },
        samples: if form.multisampled { 4 } else { 1 },
        channels: if depth { 1 } else { declared.channels() },
        depth,
    }
}
