//! Everything in a module outside its functions, under one specialization. Reflection and the
//! interpreter both start here.

use crate::error::{Result, invalid, unsupported, unsupported_type, word};
use crate::interpreter::floats::{Liberty, Noise};
use crate::interpreter::memory::{FIRST_VARIABLE_REGION, REGION_SPAN};
use crate::interpreter::registers::{Cell, Registers, Slot};
use crate::types::{Kind, Member, Sequence, Ty, Types, round_up};
use crate::{ImageType, Number};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{IdMap, Inst, Module};
use spirel_eval::Operation;
use spirel_grammar::{AddressingModel, BuiltIn, Decoration, ExecutionMode, Op, StorageClass};
use std::collections::BTreeMap;
use std::ops::Range;

/// In place of a member's index, for the object itself.
pub(crate) const WHOLE: u32 = u32::MAX;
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
    pub module: &'m Module<'m>,
    pub types: Types,
    pub registers: Registers,
    pub variables: Vec<Variable>,
    pub entry_points: Vec<Inst<'m>>,
    pub functions: FxHashMap<u32, Range<usize>>,
    /// Specialization constants that have an id.
    pub spec_constants: Vec<(u32, Inst<'m>)>,
    pub regions: u64,
    pub addressing: AddressingModel,
    modes: FxHashMap<u32, Vec<&'m [u32]>>,
    names: FxHashMap<(u32, u32), &'m [u8]>,
    decorations: FxHashMap<(u32, u32), Vec<&'m [u32]>>,
    workgroup_size: Option<u32>,
}

impl<'m> Declarations<'m> {
    pub fn new(module: &'m Module<'m>, specialization: &BTreeMap<u32, u64>) -> Declarations<'m> {
        let (bound, words) = (module.header().bound, module.words().len());
        let mut own = Declarations {
            module,
            types: Types::new(IdMap::new(bound, words)),
            registers: Registers::new(IdMap::new(bound, words)),
            variables: Vec::new(),
            entry_points: Vec::new(),
            functions: FxHashMap::default(),
            spec_constants: Vec::new(),
            regions: FIRST_VARIABLE_REGION,
            addressing: AddressingModel::Logical,
            modes: FxHashMap::default(),
            names: FxHashMap::default(),
            decorations: FxHashMap::default(),
            workgroup_size: None,
        };
        let mut function = None;
        for inst in module.insts() {
            match (inst.op(), function) {
                (Op::Function, _) => function = Some(inst),
                (Op::FunctionEnd, Some(start)) => {
                    own.functions.insert(start.id(), start.index()..inst.index());
                    function = None;
                }
                (_, Some(_)) => {}
                // A value that cannot be held matters only to code that uses it.
                _ => own.declare(inst, specialization).unwrap_or_else(|error| own.registers.fail(inst.id(), error)),
            }
        }
        own
    }

    fn declare(&mut self, inst: Inst<'m>, specialization: &BTreeMap<u32, u64>) -> Result<()> {
        let args = inst.args();
        match (inst.op(), args) {
            (Op::MemoryModel, &[addressing, _]) => self.addressing = AddressingModel(addressing),
            (Op::EntryPoint, _) => self.entry_points.push(inst),
            (Op::ExecutionMode | Op::ExecutionModeId, [id, mode @ ..]) => self.modes.entry(*id).or_default().push(mode),
            (Op::Name, &[id, ..]) => _ = self.names.insert((id, WHOLE), inst.string(1)),
            (Op::MemberName, &[id, member, ..]) => _ = self.names.insert((id, member), inst.string(2)),
            (Op::Decorate | Op::DecorateId, [id, rest @ ..]) => self.decorate((*id, WHOLE), &[rest]),
            (Op::MemberDecorate, [id, member, rest @ ..]) => self.decorate((*id, *member), &[rest]),
            (Op::GroupDecorate | Op::GroupMemberDecorate, [group, targets @ ..]) => {
                let shared = self.decorations.get(&(*group, WHOLE)).cloned().unwrap_or_default();
                for target in targets.chunks(if inst.op() == Op::GroupDecorate { 1 } else { 2 }) {
                    self.decorate((target[0], target.get(1).copied().unwrap_or(WHOLE)), &shared);
                }
            }
            (Op::TypeForwardPointer, &[id, _]) => {
                let pointer = self.module.def(id).filter(|pointer| pointer.op() == Op::TypePointer);
                pointer.into_iter().for_each(|pointer| self.declare_type(pointer));
            }
            (Op::Variable, _) => {
                let variable = self.declare_variable(inst)?;
                self.variables.push(variable);
            }
            (op, _) if op.is_type() => self.declare_type(inst),
            (op, _) if op.is_constant() || op == Op::Undef => self.declare_constant(inst, specialization)?,
            (op, _) if inst.id() != 0 && inst.ty() != 0 && op != Op::ExtInst => return Err(unsupported(op)),
            _ => {}
        }
        Ok(())
    }

    /// Repeats are dropped, so that a look-up takes a bounded time.
    fn decorate(&mut self, target: (u32, u32), added: &[&'m [u32]]) {
        let list = self.decorations.entry(target).or_default();
        for &words in added {
            if !list.iter().any(|known| known.first() == words.first()) {
                list.push(words);
            }
        }
    }

    /// The decoration's first parameter, or 0 if it has none.
    pub fn decoration(&self, id: u32, member: u32, decoration: Decoration) -> Option<u32> {
        let found = self.decorations.get(&(id, member))?.iter().find(|words| words.first() == Some(&decoration.0))?;
        Some(found.get(1).copied().unwrap_or(0))
    }

    pub fn has(&self, id: u32, decoration: Decoration) -> bool {
        self.decoration(id, WHOLE, decoration).is_some()
    }

    pub fn name(&self, id: u32, member: u32) -> Option<String> {
        self.names.get(&(id, member)).filter(|name| !name.is_empty()).map(|name| String::from_utf8_lossy(name).into())
    }

    /// The parameters of each use of an execution mode.
    pub fn modes(&self, function: u32, mode: ExecutionMode) -> impl Iterator<Item = &'m [u32]> {
        self.modes.get(&function).into_iter().flatten().filter_map(move |words| words.strip_prefix(&[mode.0]))
    }

    pub fn body(&self, function: u32) -> impl Iterator<Item = Inst<'m>> + Clone + use<'m> {
        let module = self.module;
        self.functions.get(&function).cloned().unwrap_or_default().map(move |index| module.inst(index))
    }

    /// The bits of a scalar constant.
    pub fn constant(&self, id: u32) -> Result<u64> {
        let is_constant = self.module.def(id).is_some_and(|inst| inst.op().is_constant());
        let slot = self.registers.slot(id)?;
        let cell = self.registers.initial(slot).first().filter(|_| is_constant);
        cell.map(|cell| cell.bits).ok_or_else(|| invalid(format!("%{id} must be a constant")))
    }

    /// The ids that give the workgroup size, where constants do.
    pub fn workgroup_size_ids(&self, function: u32) -> Vec<u32> {
        let ids = || self.modes(function, ExecutionMode::LocalSizeId).flatten().copied().collect();
        self.workgroup_size.map_or_else(ids, |id| vec![id])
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

    /// The functions, variables and constants that `roots` refer to, directly or not.
    pub fn reachable(&self, roots: impl IntoIterator<Item = u32>) -> FxHashSet<u32> {
        let (mut seen, mut work) = (FxHashSet::default(), Vec::from_iter(roots));
        let is_global = |inst: &Inst| match inst.op() {
            Op::Variable => inst.args()[0] != StorageClass::Function.0,
            op => op == Op::Function || op.is_constant(),
        };
        while let Some(id) = work.pop() {
            let Some(inst) = self.module.def(id).filter(is_global).filter(|_| seen.insert(id)) else { continue };
            work.extend(self.body(id).chain([inst]).filter(|inst| !is_annotation(*inst)).flat_map(Inst::id_args));
        }
        seen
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
        if self.decoration(inst.id(), WHOLE, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0) {
            self.workgroup_size = Some(inst.id());
        }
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
        }
        if self.regions + regions > 16 * MAX_DESCRIPTORS {
            return Err(unsupported("a module with over a million variables and buffers"));
        }
        self.regions += regions;
        self.registers.image[slot.range()].fill(Cell::new(variable.region * REGION_SPAN));
        self.registers.define(inst.id(), slot);
        Ok(variable)
    }
}

/// Whether an instruction in a function only describes the code.
pub(crate) fn is_annotation(inst: Inst) -> bool {
    matches!(inst.op(), Op::Line | Op::NoLine | Op::Nop)
        || inst.ext_inst().is_some_and(|(set, _)| set.is_non_semantic() || set.is_debug_info())
}
