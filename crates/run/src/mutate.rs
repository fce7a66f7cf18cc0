//! Random changes to a job.

use crate::random::Random;
use crate::seed::resized;
use crate::{Binding, Data, EntryPoint, Field, Job, Number, Place, Resource, ResourceKind, SpecConstant, Stage};
use spirel_binary::{Inst, Module};
use spirel_eval::Scalar;
use spirel_grammar::{Op, OperandKind};
use std::collections::{BTreeMap, BTreeSet};

/// The scalars of a lengthened buffer: enough for a matrix of 256 by 256.
const LONG_SCALARS: usize = 1 << 16;
/// No buffer is lengthened in a job that has this many bytes.
const LARGE_JOB: u64 = 1 << 22;
/// A larger constant is a mask or a marker. As a size it would only make jobs slow.
const LARGEST_SIZE: u64 = 256;

/// What the changes to all jobs of a pair of modules draw on.
pub(crate) struct Palette<'a> {
    /// The specialization constants that may be set.
    pub constants: Vec<&'a SpecConstant>,
    /// Values that they need for the module to work at all.
    pub required: BTreeMap<u32, u64>,
    /// The integers that the code tests for.
    pub tested: Vec<u64>,
}

/// The cases of a module's switches, and the constants that it compares integers with.
pub(crate) fn tested_integers(module: &Module) -> Vec<u64> {
    use Op as O;
    const COMPARISONS: [Op; 6] =
        [O::IEqual, O::INotEqual, O::UGreaterThan, O::SGreaterThan, O::UGreaterThanEqual, O::SGreaterThanEqual];
    let value = |id| module.def(id).filter(|it| it.op() == Op::Constant)?.args().first().copied();
    let operation = |inst: Inst| if inst.op() == Op::SpecConstantOp { Op(inst.args()[0] as u16) } else { inst.op() };
    let mut tested = BTreeSet::new();
    for inst in module.insts() {
        if inst.op() == Op::Switch {
            let cases = inst.operands().filter(|it| it.kind == OperandKind::LiteralContextDependentNumber);
            tested.extend(cases.map(|case| case.words[0]));
        } else if COMPARISONS.contains(&operation(inst)) {
            tested.extend(inst.id_args().filter_map(value));
        }
    }
    tested.into_iter().map(u64::from).collect()
}

/// Gives every runtime array one element, so that only a guard keeps an access within it.
pub(crate) fn shorten(job: &mut Job, entry: &EntryPoint) {
    for resource in &mut job.resources {
        resize(resource, &entry.bindings, 1);
    }
}

/// Gives a buffer's runtime array about this many scalars, and at least one element.
fn resize(resource: &mut Resource, bindings: &[Binding], scalars: usize) {
    let place = resource.place.at_element(0);
    let views = bindings.iter().filter(|binding| binding.place == place && binding.kind == resource.kind);
    let mut layouts = views.filter_map(|binding| binding.layout.as_ref()).peekable();
    if let Some(mut data) = layouts.peek().and_then(|layout| resized(&resource.data, layout, scalars)) {
        data.bytes.resize(layouts.map(|layout| layout.size).fold(data.bytes.len(), usize::max), 0);
        resource.data = data;
    }
}

/// Doubles an integer constant, and turns on or off one that may be a switch.
pub(crate) fn raise(job: &mut Job, constant: &SpecConstant) {
    let bits = job.specialization.entry(constant.id).or_insert(constant.default_bits);
    match constant.number.scalar() {
        Scalar::Bool => *bits ^= 1,
        scalar @ Scalar::Int(_) if *bits < LARGEST_SIZE => *bits = (2 * *bits).max(1) & scalar.mask(),
        _ => {}
    }
}

/// Whether a field is likely to steer the code, and not to be what it works on.
fn is_control(resource: &Resource, field: &Field) -> bool {
    let is_uniform = matches!(resource.kind, ResourceKind::Values | ResourceKind::UniformBuffer);
    field.number != Number::Address
        && resource.place != Place::Scene
        && (is_uniform || field.array_depth() == 0 && resource.image.is_none())
}

fn is_integer(field: &Field) -> bool {
    matches!(field.number, Number::Signed(_) | Number::Unsigned(_))
}

/// The indices of the resources and fields that pass a test.
fn fields_where(job: &Job, test: impl Fn(&Resource, &Field) -> bool) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for (index, resource) in job.resources.iter().enumerate() {
        let fields = resource.data.fields.iter().enumerate();
        found.extend(fields.filter(|(_, field)| test(resource, field)).map(|(field, _)| (index, field)));
    }
    found
}

/// Sets each scalar of a field, given its old bits.
fn fill(data: &mut Data, field: usize, mut value: impl FnMut(Scalar, u64) -> u64) {
    let fields = data.fields.clone();
    let (number, scalar) = (fields[field].number, fields[field].number.scalar());
    for offset in fields[field].offsets() {
        data.set(number, offset, value(scalar, data.get(number, offset)) & scalar.mask());
    }
}

pub(crate) struct Mutator<'a> {
    pub random: Random,
    pub entry: &'a EntryPoint,
    pub palette: &'a Palette<'a>,
}

impl Mutator<'_> {
    /// Does what every derived job needs: sets the required constants, and lengthens the `overrun` resources.
    pub fn prepare(&self, job: &mut Job, overrun: &BTreeSet<usize>) {
        for (&id, &bits) in &self.palette.required {
            job.specialization.entry(id).or_insert(bits);
        }
        for &index in overrun {
            let scalars: usize = job.resources[index].data.fields.iter().map(Field::count).sum();
            if scalars < LONG_SCALARS / 2 && job.bytes() < LARGE_JOB {
                resize(&mut job.resources[index], &self.entry.bindings, LONG_SCALARS);
            }
        }
    }

    /// Makes a few changes.
    pub fn change(&mut self, job: &mut Job) {
        if self.random.below(3) == 0 {
            self.set_shape(job);
        }
        let mut changes = 1 + self.random.below(3);
        for _ in 0..16 {
            let change = match self.random.below(14) {
                0..3 => Self::set_controls,
                3..8 => Self::enlarge_controls,
                8..12 => Self::set_constant,
                _ => Self::set_data,
            };
            changes -= u64::from(change(self, job).is_some());
            if changes == 0 {
                break;
            }
        }
    }

    fn tested(&mut self) -> u64 {
        self.random.choose(&self.palette.tested).copied().unwrap_or(0)
    }

    /// A value for a size, a flag or a selector that had the value `old`.
    fn control(&mut self, scalar: Scalar, old: u64) -> u64 {
        if scalar.is_float() {
            return scalar.from_f64(self.random.pick(&[0.0, 0.0, 1.0, -1.0, 0.5, 0.01, 4.0]));
        }
        match self.random.below(8) {
            0 => 0,
            1 => 1,
            2 => self.random.below(16),
            3 | 4 => self.tested(),
            5 => old / 2,
            6 => old.saturating_mul(2).min(16 * LARGEST_SIZE),
            _ => 1 << self.random.below(11),
        }
    }

    fn set_controls(&mut self, job: &mut Job) -> Option<()> {
        let controls = fields_where(job, is_control);
        for _ in 0..1 + self.random.below(controls.len() as u64 / 4) {
            let &(resource, field) = self.random.choose(&controls)?;
            fill(&mut job.resources[resource].data, field, |scalar, old| self.control(scalar, old));
        }
        Some(())
    }

    /// Sizes limit one another, so a larger one often helps only together with others.
    fn enlarge_controls(&mut self, job: &mut Job) -> Option<()> {
        let controls = fields_where(job, |resource, field| is_control(resource, field) && is_integer(field));
        let size = self.random.pick(&[16, 32, 64, 64, 128, 256, 256, 1024]);
        let (eighths, ragged) = (self.random.pick(&[1, 2, 4, 6]), self.random.below(4) == 0);
        let shrinks_others = self.random.below(3) == 0;
        for &(resource, field) in &controls {
            let bits = match self.random.below(8) < eighths {
                true => size + if ragged { self.random.below(size) } else { 0 },
                false if shrinks_others => 1 + self.random.below(3),
                false => continue,
            };
            fill(&mut job.resources[resource].data, field, |_, _| bits);
        }
        controls.first().map(|_| ())
    }

    fn set_constant(&mut self, job: &mut Job) -> Option<()> {
        let constant = self.random.choose(&self.palette.constants)?;
        let old = job.specialization.get(&constant.id).copied().unwrap_or(constant.default_bits);
        let bits = match constant.number.scalar() {
            Scalar::Bool => old ^ 1,
            Scalar::Int(_) if self.random.below(2) == 0 && old > 0 => {
                self.random.pick(&[old / 2, old.saturating_mul(2), 4, 16, 32]).clamp(1, LARGEST_SIZE)
            }
            scalar @ Scalar::Int(_) => {
                let choices = [1, self.random.below(16), self.tested()];
                self.random.pick(&choices).clamp(constant.sizes_something.into(), LARGEST_SIZE) & scalar.mask()
            }
            scalar => self.control(scalar, old),
        };
        job.specialization.insert(constant.id, bits);
        Some(())
    }

    /// Integers in buffers are tags, indices and counts as often as they are bits.
    fn set_data(&mut self, job: &mut Job) -> Option<()> {
        let data = fields_where(job, |resource, field| !is_control(resource, field) && is_integer(field));
        let &(resource, field) = self.random.choose(&data)?;
        let (way, common, limit) = (self.random.below(4), self.tested(), self.random.pick(&[2, 4, 16, 64]));
        fill(&mut job.resources[resource].data, field, |_, old| match way {
            0 => self.random.bits(),
            1 => self.random.below(limit),
            2 if self.random.below(2) == 0 => common,
            3 if self.random.below(2) == 0 => self.tested(),
            _ => old,
        });
        Some(())
    }

    /// Changes how many invocations there are, and how they are grouped.
    fn set_shape(&mut self, job: &mut Job) {
        // The inputs of other stages are made for their size.
        if !job.stage.has_workgroups() || job.stage.takes_vertices() {
            return;
        }
        match self.random.below(6) {
            0 => job.subgroup_size = self.random.pick(&[4, 16, 32, 32, 64]),
            1 if job.stage == Stage::Kernel => {
                job.local_size = [1 << self.random.below(8), self.random.pick(&[1, 1, 2, 4]), 1]
            }
            _ => job.size = self.random.pick(&[[1, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2], [2, 2, 1], [2, 2, 2]]),
        }
    }
}
