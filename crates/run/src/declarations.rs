//! The types, constants and variables of a module or of one entry point, under one specialization.
//! Reflection and the interpreter both start here.

use crate::error::{Result, invalid, unsupported, unsupported_type, word};
use crate::interpreter::floats::{Liberty, Noise};
use crate::interpreter::memory::{FIRST_VARIABLE_REGION, REGION_SPAN};
use crate::interpreter::registers::{Cell, Registers, Slot};
use crate::outline::{Outline, WHOLE};
use crate::types::{Kind, Member, Sequence, Ty, Types, round_up};
use crate::{ImageType, Number};
use spirel_binary::Inst;
use spirel_eval::Operation;
use spirel_grammar::{Decoration, ExecutionMode, Op, StorageClass};
use std::collections::BTreeMap;
use std::ops::Deref;

/// The length that a runtime array of descriptors gets.
const RUNTIME_DESCRIPTORS: u64 = 64;
const MAX_DESCRIPTORS: u64 = 1 << 16;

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

pub(crate) struct Declarations<'m> {
    outline: &'m Outline<'m>,
    pub types: Types,
    pub registers: Registers,
    /// In the module's order.
    pub variables: Vec<Variable>,
    /// Specialization constants that have an id.
    pub spec_constants: Vec<(u32, Inst<'m>)>,
    pub regions: u64,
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

    /// What one entry point needs.
    pub fn of_entry_point(outline: &'m Outline<'m>, entry: Inst, specialization: &BTreeMap<u32, u64>) -> Self {
        let (mut own, function) = (Declarations::empty(outline), entry.args()[1]);
        let modes = outline.all_modes(function).iter().flat_map(|mode| mode.id_args());
        let roots = entry.id_args().chain(modes).chain(outline.workgroup_size_ids(function));
        own.declare_all(&outline.reachable(roots), specialization);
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
        }
    }

    fn declare_all(&mut self, globals: &[Inst<'m>], specialization: &BTreeMap<u32, u64>) {
        // A struct may hold a pointer that is declared after it.
        let is_pointer = |inst: &&Inst| inst.op() == Op::TypePointer;
        for &inst in globals.iter().filter(is_pointer).chain(globals.iter().filter(|inst| !is_pointer(inst))) {
            // A value that cannot be held matters only to code that uses it.
            self.declare(inst, specialization).unwrap_or_else(|error| self.registers.fail(inst.id(), error));
        }
    }

    fn declare(&mut self, inst: Inst<'m>, specialization: &BTreeMap<u32, u64>) -> Result<()> {
        match inst.op() {
            Op::Variable => {
                let variable = self.declare_variable(inst)?;
                self.variables.push(variable);
            }
            op if op.is_type() => self.declare_type(inst),
            op if op.is_constant() || op == Op::Undef => self.declare_constant(inst, specialization)?,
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
    }

    fn type_kind(&mut self, inst: Inst<'m>, packed: bool) -> Option<Kind> {
        let sequence = |op, element: u32, length: u64| {
            let element = self.types.of(element);
            let stride = self.decoration(inst.id(), WHOLE, Decoration::ArrayStride);
            Kind::Sequence(Sequence { op, element, length, stride: stride.map_or(self.types[element].size, u64::from) })
        };
        Some(match (inst.op(), inst.args()) {
            (Op::TypeVoid, _) => Kind::Void,
            (Op::TypeBool, _) => Kind::Number(Number::Bool),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), 0]) => Kind::Number(Number::Unsigned(width as u8)),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => Kind::Number(Number::Signed(width as u8)),
            (Op::TypeFloat, &[width @ (16 | 32 | 64)]) => Kind::Number(Number::Float(width as u8)),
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
            Member { ty, offset, first_lane }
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

    /// No function is recursive, so even a local variable's address is a constant.
    pub fn declare_variable(&mut self, inst: Inst<'m>) -> Result<Variable> {
        let pointer = self.types.of(inst.ty());
        let (storage, ty) = self.pointee(pointer)?;
        let variable =
            Variable { id: inst.id(), storage, ty, initializer: inst.args().get(1).copied(), region: self.regions };
        let mut slot = self.registers.allocate(&self.types, pointer)?;
        let mut regions = 1;
        if matches!(storage, StorageClass::Uniform | StorageClass::StorageBuffer) {
            // Indexing an array of buffers steps from region to region.
            let (arrays, mut element) = self.types.peel_arrays(ty);
            for array in arrays.into_iter().rev() {
                let length = if array.length == 0 { RUNTIME_DESCRIPTORS } else { array.length.min(MAX_DESCRIPTORS) };
                element = self
                    .types
                    .add(0, Kind::Sequence(Sequence { element, length, stride: regions * REGION_SPAN, ..array }));
                regions = (regions * length).min(MAX_DESCRIPTORS);
            }
            slot.pointee = Some(element);
        } else if storage == StorageClass::UniformConstant && variable.initializer.is_none() {
            // Handles need one region, but count towards the limit.
            regions = self.descriptors(ty);
        }
        if self.regions + regions > 16 * MAX_DESCRIPTORS {
            return Err(unsupported("a module with over a million variables and descriptors"));
        }
        self.regions += regions;
        self.registers.image[slot.range()].fill(Cell::new(variable.region * REGION_SPAN));
        self.registers.define(inst.id(), slot);
        Ok(variable)
    }
}
