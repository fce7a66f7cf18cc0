//! The types, constants and variables of a module or of one entry point, under one specialization.
//! Reflection and the interpreter both start here.

use crate::error::{Result, invalid, unsupported, unsupported_type, word};
use crate::interpreter::floats::{Liberty, Noise};
use crate::interpreter::memory::{FIRST_VARIABLE_REGION, REGION_SPAN};
use crate::interpreter::registers::{Cell, Registers, Slot};
use crate::interpreter::{OBJECT_LANES, TENSOR_LANES, constant_sampler};
use crate::outline::{Outline, WHOLE};
use crate::types::{Kind, Member, Sequence, Ty, Types, round_up};
use crate::{ImageType, Job, Number};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::Inst;
use spirel_eval::{Encoding, Operation};
use spirel_grammar::{Decoration, ExecutionMode, FPEncoding, Op, Scope, StorageClass};
use std::collections::BTreeMap;
use std::ops::Deref;

/// The length that a runtime array of descriptors gets.
const RUNTIME_DESCRIPTORS: u64 = 64;
const MAX_DESCRIPTORS: u64 = 1 << 16;
const MAX_MATRIX_SIDE: u64 = 1 << 11;

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub id: u32,
    pub storage: StorageClass,
    /// What it holds.
    pub ty: Ty,
    pub initializer: Option<u32>,
    /// Its memory region; an array of buffers has one for each element, from this one on.
    pub region: u64,
}

/// A cooperative matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct MatrixType {
    pub rows: u32,
    pub columns: u32,
    /// How many invocations its elements are dealt out to.
    pub holders: u32,
    pub spans_workgroup: bool,
}

impl MatrixType {
    /// The lanes that each invocation has for it.
    pub fn share(self) -> u32 {
        (self.rows * self.columns).div_ceil(self.holders)
    }
}

pub(crate) struct Declarations<'m> {
    outline: &'m Outline<'m>,
    pub types: Types,
    pub registers: Registers,
    /// In the module's order.
    pub variables: Vec<Variable>,
    /// Specialization constants that have an id.
    pub spec_constants: Vec<(u32, Inst<'m>)>,
    pub regions: u64,
    pub matrices: FxHashMap<Ty, MatrixType>,
    /// For an array of blocks, its form as an array of buffers, in which indexing steps from region to region.
    buffer_arrays: FxHashMap<Ty, Ty>,
    /// The invocations of a subgroup and of a workgroup.
    group_sizes: [u32; 2],
}

impl<'m> Deref for Declarations<'m> {
    type Target = Outline<'m>;

    fn deref(&self) -> &Outline<'m> {
        self.outline
    }
}

impl<'m> Declarations<'m> {
    /// All that the module declares, with specialization constants at their defaults.
    pub fn of_module(outline: &'m Outline<'m>) -> Declarations<'m> {
        let mut own = Declarations::empty(outline);
        own.declare_all(&outline.globals, &BTreeMap::new());
        own
    }

    /// What one entry point needs for a job.
    pub fn of_entry_point(outline: &'m Outline<'m>, entry: Inst, job: &Job) -> Self {
        let (mut own, function) = (Declarations::empty(outline), entry.args()[1]);
        // The types of cooperative matrices depend on the workgroup's size.
        let sizing = outline.reachable(outline.workgroup_size_ids(function));
        own.declare_all(&sizing, &job.specialization);
        let workgroup = own.workgroup_size(function).unwrap_or(job.local_size).into_iter().fold(1, u32::saturating_mul);
        own.group_sizes = [workgroup.min(job.subgroup_size), workgroup].map(|size| size.max(1));
        let declared: FxHashSet<u32> = sizing.into_iter().map(Inst::id).collect();
        let modes = outline.all_modes(function).iter().flat_map(|mode| mode.id_args());
        let mut rest = outline.reachable(entry.id_args().chain(modes));
        rest.retain(|inst| !declared.contains(&inst.id()));
        own.declare_all(&rest, &job.specialization);
        own
    }

    fn empty(outline: &'m Outline<'m>) -> Declarations<'m> {
        Declarations {
            outline,
            types: Types::new(),
            registers: Registers::new(),
            variables: Vec::new(),
            spec_constants: Vec::new(),
            regions: FIRST_VARIABLE_REGION,
            matrices: FxHashMap::default(),
            buffer_arrays: FxHashMap::default(),
            group_sizes: [1, 1],
        }
    }

    fn declare_all(&mut self, globals: &[Inst<'m>], specialization: &BTreeMap<u32, u64>) {
        // A struct may hold a pointer that is declared after it.
        let is_pointer = |inst: &&Inst| matches!(inst.op(), Op::TypePointer | Op::TypeUntypedPointerKHR);
        for &inst in globals.iter().filter(is_pointer).chain(globals.iter().filter(|inst| !is_pointer(inst))) {
            // A value that cannot be held matters only to code that uses it.
            self.declare(inst, specialization).unwrap_or_else(|error| self.registers.fail(inst.id(), error));
        }
    }

    fn declare(&mut self, inst: Inst<'m>, specialization: &BTreeMap<u32, u64>) -> Result<()> {
        match inst.op() {
            Op::Variable | Op::UntypedVariableKHR => {
                let (ty, initializer) = self.contents_of(inst)?;
                let variable = self.declare_memory(inst, ty, initializer)?;
                self.variables.push(variable);
            }
            op if op.is_type() => self.declare_type(inst),
            op if op.is_constant() || matches!(op, Op::Undef | Op::PoisonKHR) => {
                self.declare_constant(inst, specialization)?
            }
            op if inst.ty() != 0 && op != Op::Function => return Err(unsupported(op)),
            _ => {}
        }
        Ok(())
    }

    /// The bits of a scalar constant.
    pub fn constant(&self, id: u32) -> Result<u64> {
        let is_constant = self.module.def(id).is_some_and(|inst| inst.op().is_constant());
        let slot = self.registers.slot(id)?;
        let cell = self.registers.initial(slot).first().filter(|_| is_constant);
        cell.map(|cell| cell.bits).ok_or_else(|| invalid(format!("%{id} must be a constant")))
    }

    pub fn workgroup_size(&self, function: u32) -> Option<[u32; 3]> {
        let slots = self.workgroup_size_ids(function).into_iter().filter_map(|id| self.registers.slot(id).ok());
        let sizes: Vec<u32> =
            slots.flat_map(|slot| self.registers.initial(slot)).map(|cell| cell.bits as u32).collect();
        sizes.try_into().ok().or_else(|| self.modes(function, ExecutionMode::LocalSize).next()?.try_into().ok())
    }

    /// Those of `ids` that are global variables, each once and in the module's order.
    pub fn variables_among(&self, ids: impl Iterator<Item = u32>) -> impl Iterator<Item = &Variable> {
        let place = |id| self.module.def_index(id);
        let rows = ids.filter_map(|id| self.variables.binary_search_by_key(&place(id), |it| place(it.id)).ok());
        rows.collect::<std::collections::BTreeSet<_>>().into_iter().map(|row| &self.variables[row])
    }

    fn declare_type(&mut self, inst: Inst<'m>) {
        let packed = self.has(inst.id(), Decoration::CPacked);
        let kind = self.type_kind(inst, packed).unwrap_or(Kind::Other(inst.op()));
        self.types.declare(inst.id(), kind, packed);
        let ty = self.types.of(inst.id());
        self.matrices.extend(self.matrix_type(inst).filter(|_| self.types.sequence(ty).is_some()).map(|it| (ty, it)));
        let Some(array) = self.types.sequence(ty).filter(|_| self.is_block(self.types.innermost(ty))) else { return };
        let inner = self.buffer_arrays.get(&array.element).copied();
        let stride = inner.map_or(REGION_SPAN, |inner| self.types[inner].size);
        let length = if array.length == 0 { RUNTIME_DESCRIPTORS } else { array.length };
        let length = length.min(MAX_DESCRIPTORS * REGION_SPAN / stride);
        let buffers = Sequence { element: inner.unwrap_or(array.element), length, stride, ..array };
        self.buffer_arrays.insert(ty, self.types.add(0, Kind::Sequence(buffers)));
    }

    pub fn is_block(&self, ty: Ty) -> bool {
        [Decoration::Block, Decoration::BufferBlock].into_iter().any(|block| self.has(self.types[ty].id, block))
    }

    /// A type as it lies in a storage class.
    pub fn laid_out(&self, storage: StorageClass, ty: Ty) -> Ty {
        let holds_buffers = matches!(storage, StorageClass::Uniform | StorageClass::StorageBuffer);
        self.buffer_arrays.get(&ty).copied().filter(|_| holds_buffers).unwrap_or(ty)
    }

    fn matrix_type(&self, inst: Inst) -> Option<MatrixType> {
        let (Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV, &[_, scope, rows, columns, ..]) =
            (inst.op(), inst.args())
        else {
            return None;
        };
        let side = |id| self.constant(id).ok().filter(|side| (1..=MAX_MATRIX_SIDE).contains(side)).map(|it| it as u32);
        let spans_workgroup = self.constant(scope).ok()? == u64::from(Scope::Workgroup.0);
        let holders = self.group_sizes[usize::from(spans_workgroup)];
        Some(MatrixType { rows: side(rows)?, columns: side(columns)?, holders, spans_workgroup })
    }

    fn type_kind(&mut self, inst: Inst<'m>, packed: bool) -> Option<Kind> {
        let sequence = |op, element: u32, length: u64| {
            let element = self.types.of(element);
            let stride = self.decoration(inst.id(), WHOLE, Decoration::ArrayStride);
            Kind::Sequence(Sequence { op, element, length, stride: stride.map_or(self.types[element].size, u64::from) })
        };
        let opaque =
            |element, lanes: u32| Kind::Sequence(Sequence { op: inst.op(), element, length: lanes.into(), stride: 8 });
        Some(match (inst.op(), inst.args()) {
            (Op::TypeVoid, _) => Kind::Void,
            (Op::TypeBool, _) => Kind::Number(Number::Bool),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), 0]) => Kind::Number(Number::Unsigned(width as u8)),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => Kind::Number(Number::Signed(width as u8)),
            (Op::TypeFloat, &[width @ (16 | 32 | 64)]) => Kind::Number(Number::Float(width as u8)),
            (Op::TypeFloat, &[width, encoding]) => Kind::Number(Number::Encoded(
                Encoding::new(FPEncoding(encoding)).filter(|it| width == u32::from(it.width()))?,
            )),
            (Op::TypeVectorIdEXT, &[element, length]) => {
                sequence(Op::TypeVector, element, self.constant(length).ok().filter(|&it| (1..1 << 32).contains(&it))?)
            }
            (Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV, &[element, ..]) => {
                self.types.number(self.types.of(element))?;
                sequence(Op::TypeCooperativeMatrixKHR, element, self.matrix_type(inst)?.share().into())
            }
            (Op::TypeRayQueryKHR | Op::TypeHitObjectNV | Op::TypeHitObjectEXT, _) => opaque(Ty::LONG, OBJECT_LANES),
            (Op::TypeTensorLayoutNV | Op::TypeTensorViewNV, _) => opaque(Ty::WORD, TENSOR_LANES),
            (Op::TypeAccelerationStructureKHR, _) => Kind::AccelerationStructure,
            (Op::TypeUntypedPointerKHR, &[storage]) => Kind::Pointer(StorageClass(storage), 0),
            (op @ (Op::TypeVector | Op::TypeMatrix), &[element, length]) if length > 0 => {
                sequence(op, element, length.into())
            }
            (Op::TypeArray, &[element, length]) => {
                sequence(Op::TypeArray, element, self.constant(length).ok().filter(|&length| length > 0)?)
            }
            (Op::TypeRuntimeArray, &[element]) => sequence(Op::TypeArray, element, 0),
            (Op::TypeStruct, members) => self.struct_kind(inst.id(), members, packed),
            (Op::TypePointer, &[storage, pointee]) => Kind::Pointer(StorageClass(storage), pointee),
            (Op::TypeImage, &[texel, ref rest @ ..]) => {
                // A kernel leaves the type of its texels to the host.
                Kind::Image(ImageType::new(self.types.number(self.types.of(texel)).unwrap_or(Number::Float(32)), rest)?)
            }
            (Op::TypeSampledImage, &[image]) => match self.types[self.types.of(image)].kind {
                Kind::Image(image) => Kind::SampledImage(image),
                _ => return None,
            },
            (Op::TypeSampler, _) => Kind::Sampler,
            _ => return None,
        })
    }

    fn struct_kind(&mut self, id: u32, member_types: &[u32], packed: bool) -> Kind {
        let (mut end, mut lanes) = (0, 0u64);
        let member = |(index, &member): (u32, &u32)| {
            let mut ty = self.types.of(member);
            if let Some(stride) = self.decoration(id, index, Decoration::MatrixStride) {
                let row_major = self.decoration(id, index, Decoration::RowMajor).is_some();
                ty = self.types.with_matrix_layout(ty, stride.into(), row_major);
            }
            let natural = if packed { end } else { round_up(end, self.types[ty].align) };
            let offset = self.decoration(id, index, Decoration::Offset).map_or(natural, u64::from);
            let first_lane = lanes;
            (end, lanes) = (offset.saturating_add(self.types[ty].size), lanes.saturating_add(self.types[ty].lanes));
            Member { ty, offset, first_lane, marks: self.marks(id, index) }
        };
        Kind::Struct((0..).zip(member_types).map(member).collect())
    }

    fn declare_constant(&mut self, inst: Inst<'m>, specialization: &BTreeMap<u32, u64>) -> Result<()> {
        let (args, ty) = (inst.args(), self.types.of(inst.ty()));
        let slot = self.registers.allocate(&self.types, ty)?;
        let literal = args.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
        let mut bits = match inst.op() {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::Constant | Op::SpecConstant => literal,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef => 0,
            Op::ConstantComposite | Op::SpecConstantComposite => {
                return self.fold(inst, Op::CompositeConstruct, args, slot);
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                return self.fold(inst, Op::CompositeConstructReplicateEXT, args, slot);
            }
            Op::PoisonKHR => return self.fold(inst, Op::PoisonKHR, args, slot),
            Op::ConstantSampler => constant_sampler(args[0], args[1], args[2]),
            Op::SpecConstantOp => return self.fold(inst, Op(word(args, 0)? as u16), &args[1..], slot),
            op => return Err(unsupported(op)),
        };
        let scalar = self.types.number(ty).map(Number::scalar);
        if let (Some(id), Some(scalar)) = (self.decoration(inst.id(), WHOLE, Decoration::SpecId), scalar) {
            self.spec_constants.push((id, inst));
            bits = specialization.get(&id).map_or(bits, |&bits| if scalar.width() == 1 { bits.min(1) } else { bits });
        }
        let cell =
            if inst.op() == Op::Undef { Cell::UNDEFINED } else { Cell::new(bits & scalar.map_or(0, |it| it.mask())) };
        self.registers.image[slot.range()].fill(cell);
        self.registers.define(inst.id(), slot);
        Ok(())
    }

    /// Computes a constant with the steps that the same instruction would take in a function.
    fn fold(&mut self, inst: Inst<'m>, op: Op, args: &[u32], mut to: Slot) -> Result<()> {
        let mut steps = Vec::new();
        self.lower_pure(Operation::Core(op), args, &mut to, Liberty::None, &mut steps)?;
        steps.iter().for_each(|step| _ = step.run(&mut self.registers.image, &mut Noise::default()));
        self.registers.define(inst.id(), to);
        Ok(())
    }

    /// What a pointer points to.
    pub fn pointee(&self, pointer: Ty) -> Result<(StorageClass, Ty)> {
        match self.types[pointer].kind {
            Kind::Pointer(storage, pointee) => Ok((storage, self.types.of(pointee))),
            Kind::Other(op) => Err(unsupported_type(op)),
            _ => Err(invalid("a pointer is needed")),
        }
    }

    /// How many descriptors a variable of this type has.
    pub fn descriptors(&self, ty: Ty) -> u64 {
        let (arrays, _) = self.types.peel_arrays(ty);
        let lengths = arrays.iter().map(|array| if array.length == 0 { RUNTIME_DESCRIPTORS } else { array.length });
        lengths.fold(1, u64::saturating_mul).min(MAX_DESCRIPTORS)
    }

    /// The type that a variable holds, and its initializer.
    pub fn contents_of(&self, variable: Inst) -> Result<(Ty, Option<u32>)> {
        let operand = |index: usize| variable.args().get(index).copied();
        match variable.op() {
            Op::Variable => Ok((self.pointee(self.types.of(variable.ty()))?.1, operand(1))),
            _ => Ok((operand(1).map_or(Ty::WORD, |id| self.types.of(id)), operand(2))),
        }
    }

    /// Makes `inst` a pointer to new memory. No function is recursive, so even a local variable's address is a constant.
    pub fn declare_memory(&mut self, inst: Inst<'m>, ty: Ty, initializer: Option<u32>) -> Result<Variable> {
        let pointer = self.types.of(inst.ty());
        let storage = self.pointee(pointer)?.0;
        let variable = Variable { id: inst.id(), storage, ty, initializer, region: self.regions };
        let slot = Slot { pointee: Some(self.laid_out(storage, ty)), ..self.registers.allocate(&self.types, pointer)? };
        // Handles need only one region, but count towards the limit.
        let is_bound =
            matches!(storage, StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant);
        let regions = if is_bound && initializer.is_none() { self.descriptors(ty) } else { 1 };
        if self.regions + regions > 16 * MAX_DESCRIPTORS {
            return Err(unsupported("a module with over a million variables and descriptors"));
        }
        self.regions += regions;
        let marks = self.marks(inst.id(), WHOLE);
        self.registers.image[slot.range()].fill(Cell::new(variable.region * REGION_SPAN).with(marks));
        self.registers.define(inst.id(), slot);
        Ok(variable)
    }
}
