//! Reads a module's interface from its declarations.

use crate::allowance::Allowance;
use crate::declarations::{Declarations, Variable};
use crate::error::Result;
use crate::interpreter::tessellated;
use crate::job::PATCH_VERTICES;
use crate::outline::{Outline, WHOLE, entry_name};
use crate::types::{Kind, Ty};
use crate::varying::directions;
use crate::{
    Binding, Dimension, EntryPoint, Field, Layout, Number, Place, Pointee, Reflection, ResourceKind, SpecConstant,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{Inst, Module};
use spirel_grammar::{Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

/// The most work that all layouts and stage interfaces may take: parts visited, plus the lengths of their paths.
const MAX_WORK: u64 = 1 << 22;
const WORK_PER_WORD: u64 = 16;
/// Beyond what any device allows.
const MAX_PER_PRIMITIVE: u32 = 1 << 13;
/// The modes that name a primitive, each with its vertices as a geometry shader's input.
const PRIMITIVES: [(ExecutionMode, u32); 7] = [
    (ExecutionMode::InputPoints, 1),
    (ExecutionMode::InputLines, 2),
    (ExecutionMode::InputLinesAdjacency, 4),
    (ExecutionMode::Triangles, 3),
    (ExecutionMode::InputTrianglesAdjacency, 6),
    (ExecutionMode::Quads, 4),
    (ExecutionMode::Isolines, 2),
];

/// Describes a module's interface.
pub fn reflect(module: &Module) -> Result<Reflection> {
    Declarations::of_module(&Outline::new(module)).reflect()
}

struct Reflector<'d, 'm> {
    declarations: &'d Declarations<'m>,
    /// The pointer types met in layouts, each with its index among the pointees.
    pointers: Vec<Ty>,
    pointer_indices: FxHashMap<u32, usize>,
    work: Allowance,
}

impl Declarations<'_> {
    pub(crate) fn reflect(&self) -> Result<Reflection> {
        let mut reflector = Reflector::new(self);
        let entry_points: Vec<EntryPoint> =
            self.entry_points.iter().map(|&inst| reflector.entry_point(inst)).collect::<Result<_>>()?;
        let used: FxHashSet<u32> = entry_points.iter().flat_map(|it| &it.bindings).map(|binding| binding.id).collect();
        let unused_bindings = reflector.bindings(self.variables.iter().filter(|it| !used.contains(&it.id)))?;
        let mut pointees = Vec::new();
        while let Some(&pointer) = reflector.pointers.get(pointees.len()) {
            let stride = self.decoration(self.types[pointer].id, WHOLE, Decoration::ArrayStride);
            let declared = self.pointee(pointer)?.1;
            let target = self.types.or_words(declared);
            let stride = stride.map(u64::from).or((target != declared).then_some(self.types[target].size));
            let layout = reflector.layout(target, stride)?;
            pointees.push(Pointee { name: self.name(self.types[target].id, WHOLE).unwrap_or_default(), layout });
        }
        Ok(Reflection { entry_points, unused_bindings, specialization_constants: self.reflect_constants(), pointees })
    }

    /// Describes one entry point, without spending time on the others.
    pub(crate) fn reflect_entry_point(&self, entry: Inst) -> Result<EntryPoint> {
        Reflector::new(self).entry_point(entry)
    }

    fn reflect_constants(&self) -> Vec<SpecConstant> {
        let types = self.globals.iter().filter(|inst| inst.op().is_type()).map(|inst| inst.id());
        let workgroups = self.entry_points.iter().flat_map(|entry| self.workgroup_size_ids(entry.args()[1]));
        let sizing: FxHashSet<u32> = self.reachable(types.chain(workgroups)).into_iter().map(Inst::id).collect();
        let width = |entry: &Inst| match self.workgroup_size_ids(entry.args()[1])[..] {
            [composite] => self.module.def(composite)?.id_args().next(),
            ref sizes => sizes.first().copied(),
        };
        let widths: FxHashSet<u32> = self.entry_points.iter().filter_map(width).collect();
        let constant = |&(id, inst): &(u32, Inst)| {
            Some(SpecConstant {
                id,
                name: self.name(inst.id(), WHOLE).unwrap_or_default(),
                number: self.types.number(self.types.of(inst.ty()))?,
                default_bits: self.constant(inst.id()).ok()?,
                sizes_something: sizing.contains(&inst.id()),
                is_workgroup_width: widths.contains(&inst.id()),
            })
        };
        self.spec_constants.iter().filter_map(constant).collect()
    }
}

impl<'d, 'm> Reflector<'d, 'm> {
    fn new(declarations: &'d Declarations<'m>) -> Self {
        let limit = MAX_WORK + WORK_PER_WORD * declarations.module.words().len() as u64;
        let work = Allowance::new(limit, "an interface with so many members");
        Reflector { declarations, pointers: Vec::new(), pointer_indices: FxHashMap::default(), work }
    }

    fn entry_point(&mut self, inst: Inst) -> Result<EntryPoint> {
        use ExecutionModel as M;
        let d = self.declarations;
        let (model, function) = (ExecutionModel(inst.args()[0]), inst.args()[1]);
        let used = d.reachable([function]);
        let mut bindings = self.bindings(d.variables_among(used.iter().map(|it| it.id())))?;
        for (index, parameter) in (0..).zip(d.body(function).filter(|inst| inst.op() == Op::FunctionParameter)) {
            bindings.push(self.argument(index, parameter)?);
        }
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for variable in d.variables_among(used.iter().map(|it| it.id()).chain(inst.id_args())) {
            let (comes_in, goes_out) = directions(model, variable.storage);
            if comes_in || goes_out {
                let varyings = d.varyings(variable, model, &mut self.work)?;
                inputs.extend_from_slice(if comes_in { &varyings } else { &[] });
                outputs.extend(if goes_out { varyings } else { Vec::new() });
            }
        }
        let has = |mode| d.modes(function, mode).next().is_some();
        let count = |mode| d.modes(function, mode).flatten().next().map(|&count| count.clamp(1, MAX_PER_PRIMITIVE));
        let primitive = PRIMITIVES.iter().find(|(mode, _)| has(*mode));
        let (input_vertices, invocations_per_primitive) = match model {
            M::TessellationControl => (PATCH_VERTICES, count(ExecutionMode::OutputVertices).unwrap_or(3)),
            M::TessellationEvaluation => (PATCH_VERTICES, tessellated(primitive.map(|it| it.0)).len() as u32),
            M::Geometry => (primitive.map_or(3, |it| it.1), count(ExecutionMode::Invocations).unwrap_or(1)),
            _ => (3, 1),
        };
        let has_workgroups =
            matches!(model, M::GLCompute | M::Kernel | M::TaskNV | M::MeshNV | M::TaskEXT | M::MeshEXT);
        let needs_scene = !matches!(model, M::Vertex | M::Fragment | M::GLCompute | M::Kernel)
            || used.iter().any(|inst| inst.op() == Op::TypeAccelerationStructureKHR);
        let grants_nothing = |mode: &[u32]| mode.last().is_some_and(|&flags| d.constant(flags) == Ok(0));
        let keeps_special_floats = model == M::Kernel
            || d.modes(function, ExecutionMode::SignedZeroInfNanPreserve).any(|width| width == [32])
            || d.modes(function, ExecutionMode::FPFastMathDefault).any(grants_nothing);
        Ok(EntryPoint {
            name: entry_name(inst),
            model,
            workgroup_size: d.workgroup_size(function).filter(|_| has_workgroups),
            bindings,
            inputs,
            outputs,
            primitive: primitive.map(|it| it.0),
            input_vertices,
            invocations_per_primitive,
            has_quads: has(ExecutionMode::DerivativeGroupQuadsKHR),
            needs_scene,
            function,
            keeps_special_floats,
        })
    }

    fn bindings(&mut self, variables: impl Iterator<Item = &'d Variable>) -> Result<Vec<Binding>> {
        let mut bindings: Vec<Binding> =
            variables.filter_map(|it| self.binding(it).transpose()).collect::<Result<_>>()?;
        bindings.sort_by(|a, b| a.place.cmp(&b.place));
        Ok(bindings)
    }

    fn binding(&mut self, variable: &Variable) -> Result<Option<Binding>> {
        let d = self.declarations;
        let id = variable.id;
        let (arrays, element) = d.types.peel_arrays(variable.ty);
        let ty = &d.types[element];
        let (kind, image) = match (variable.storage, &ty.kind) {
            (StorageClass::PushConstant | StorageClass::ShaderRecordBufferKHR, _) => (ResourceKind::Values, None),
            (StorageClass::Uniform, _) if !d.has(ty.id, Decoration::BufferBlock) => (ResourceKind::UniformBuffer, None),
            (StorageClass::Uniform | StorageClass::StorageBuffer, _) => (ResourceKind::StorageBuffer, None),
            (StorageClass::UniformConstant, _) if variable.initializer.is_some() => return Ok(None),
            (StorageClass::UniformConstant, kind) => match *kind {
                Kind::Image(image) if image.storage => (ResourceKind::StorageImage, Some(image)),
                Kind::Image(image) => (ResourceKind::SampledImage, Some(image)),
                Kind::SampledImage(image) => (ResourceKind::CombinedImageSampler, Some(image)),
                Kind::Sampler => (ResourceKind::Sampler, None),
                Kind::AccelerationStructure => (ResourceKind::AccelerationStructure, None),
                _ => (ResourceKind::Other, None),
            },
            _ => return Ok(None),
        };
        let number = |decoration| d.decoration(id, WHOLE, decoration).unwrap_or(0);
        let descriptor = Place::Descriptor {
            set: number(Decoration::DescriptorSet),
            binding: number(Decoration::Binding),
            element: 0,
        };
        let read_only_members = matches!(&ty.kind, Kind::Struct(members)
            if (0..members.len() as u32).all(|index| d.decoration(ty.id, index, Decoration::NonWritable).is_some()));
        let has_layout = variable.storage != StorageClass::UniformConstant;
        Ok(Some(Binding {
            name: d.name(id, WHOLE).or_else(|| d.name(ty.id, WHOLE)).unwrap_or_default(),
            place: match variable.storage {
                StorageClass::PushConstant => Place::PushConstants,
                StorageClass::ShaderRecordBufferKHR => Place::ShaderRecord,
                _ => descriptor,
            },
            kind,
            count: arrays.iter().fold(1, |count, array| array.length.saturating_mul(count)),
            writable: kind.is_writable() && !d.has(id, Decoration::NonWritable) && !read_only_members,
            compared: d.compared.contains(&id),
            image,
            layout: has_layout.then(|| self.layout(element, None)).transpose()?,
            id,
        }))
    }

    fn argument(&mut self, index: u32, parameter: Inst) -> Result<Binding> {
        let d = self.declarations;
        let ty = d.types.of(parameter.ty());
        let image = if let Kind::Image(image) = d.types[ty].kind { Some(image) } else { None };
        let (kind, layout) = match d.pointee(ty).map(|(storage, target)| (storage, d.types.or_words(target))) {
            _ if image.is_some_and(|image| image.storage) => (ResourceKind::StorageImage, None),
            _ if image.is_some() => (ResourceKind::SampledImage, None),
            _ if matches!(d.types[ty].kind, Kind::Sampler) => (ResourceKind::Sampler, None),
            Ok((StorageClass::Workgroup, _)) => (ResourceKind::LocalMemory, None),
            Ok((StorageClass::Function, target)) => (ResourceKind::Values, Some(self.layout(target, None)?)),
            Ok((_, target)) => (ResourceKind::StorageBuffer, Some(self.layout(target, Some(d.types[target].size))?)),
            _ if d.types[ty].unsupported.is_some() || d.types.number(ty) == Some(Number::Address) => {
                (ResourceKind::Other, None)
            }
            _ => (ResourceKind::Values, Some(self.layout(ty, None)?)),
        };
        let (id, place, writable) = (parameter.id(), Place::Argument(index), kind.is_writable());
        let name = d.name(id, WHOLE).unwrap_or_default();
        Ok(Binding { name, place, kind, count: 1, writable, compared: false, image, layout, id })
    }

    /// The layout of a type or, with a `stride`, of a runtime array of it.
    fn layout(&mut self, root: Ty, stride: Option<u64>) -> Result<Layout> {
        let d = self.declarations;
        let dimensions = Vec::from_iter(stride.map(|stride| Dimension { count: 0, stride: stride as usize }));
        let name = "[]".repeat(dimensions.len());
        let mut stack = vec![(root, Field { name, number: Number::Bool, offset: 0, dimensions, pointee: None })];
        let mut layout = Layout::default();
        while let Some((ty, mut field)) = stack.pop() {
            let id = d.types[ty].id;
            match &d.types[ty].kind {
                Kind::Struct(members) => {
                    for (index, member) in members.iter().enumerate().rev() {
                        let name = d.name(id, index as u32).unwrap_or_else(|| format!("_{index}"));
                        let name = if field.name.is_empty() { name } else { format!("{}.{name}", field.name) };
                        self.work.spend(1 + name.len() + field.dimensions.len())?;
                        let offset = field.offset.saturating_add(member.offset as usize);
                        stack.push((member.ty, Field { name, offset, ..field.clone() }));
                    }
                }
                Kind::Sequence(sequence) => {
                    field.name += if sequence.op == Op::TypeArray { "[]" } else { "" };
                    field
                        .dimensions
                        .push(Dimension { count: sequence.length as usize, stride: sequence.stride as usize });
                    self.work.spend(1)?;
                    stack.push((sequence.element, field));
                }
                kind => {
                    if let Kind::Pointer(..) = kind {
                        field.pointee = Some(*self.pointer_indices.entry(id).or_insert_with(|| {
                            self.pointers.push(ty);
                            self.pointers.len() - 1
                        }));
                    }
                    let Some(number) = d.types.number(ty) else { continue };
                    field.number = number;
                    let runtime = field.dimensions.iter().any(|dimension| dimension.count == 0);
                    layout.size = layout.size.max(if runtime { 0 } else { field.end() });
                    layout.fields.push(field);
                }
            }
        }
        Ok(layout)
    }
}
