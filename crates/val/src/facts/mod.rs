//! Dense tables about a module, filled once and then only read.
//!
//! Every lookup is total: an unknown id gives an empty [`Def`] or [`Type`], so that a check can run on
//! a damaged module and simply fail.

mod calls;
mod decorations;
mod dominators;
mod features;
mod flow;
mod measures;
mod pointers;
mod scan;
mod structure;
mod types;

pub use calls::EntryPoint;
pub use decorations::Applied;
pub use features::Unlisted;
pub use flow::Flow;
pub use measures::{Measures, bits_of};
pub use types::{Type, has};

use crate::Options;
use crate::check::Likeness;
use crate::fault::Faults;
use crate::stages::Stages;
use features::Features;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{IdMap, Module};
use spirel_grammar::{AddressingModel, MemoryModel, Op, StorageClass, Version};
use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;

/// What kind of thing an id is. Each of the `RESTRICTED` kinds is an operand of only some instructions.
pub mod is {
    pub const TYPE: u16 = 1;
    /// Neither a type nor a value: a label, a string, an instruction set.
    pub const UNTYPED: u16 = 1 << 1;
    pub const FUNCTION: u16 = 1 << 2;
    pub const GROUP: u16 = 1 << 3;
    pub const NON_SEMANTIC: u16 = 1 << 4;
    /// The result of `OpSampledImage`.
    pub const COMBINED: u16 = 1 << 5;
    /// Holds an 8- or 16-bit type that is enabled for storage only.
    pub const SMALL: u16 = 1 << 6;
    pub const LOGICAL_POINTER: u16 = 1 << 7;
    pub const GLOBAL_VARIABLE: u16 = 1 << 8;
    pub const RESTRICTED: u16 = (1 << 9) - 1;

    pub const DECORATED: u16 = 1 << 9;
    pub const FORWARD_POINTER: u16 = 1 << 10;
}

#[derive(Clone, Copy, Default)]
pub struct Def {
    /// The instruction's index plus one, or 0 where nothing defines the id.
    pub place: u32,
    /// The row in `Facts::types` of the value's type, or of the type that the id declares.
    row: u32,
    /// 0 outside functions.
    pub block: u32,
    pub op: Op,
    pub is: u16,
}

#[derive(Clone, Copy, Default)]
pub struct Block {
    pub label: u32,
    pub function: u32,
    /// The terminator's index, or 0 for the stand-in block of a declaration or a graph.
    pub end: u32,
    /// The execution models that reach the block's function.
    pub stages: Stages,
}

#[derive(Clone, Default)]
pub struct Function {
    pub id: u32,
    pub start: u32,
    pub blocks: Range<u32>,
    /// A range of `Facts::calls`.
    pub calls: Range<u32>,
    pub is_declaration: bool,
    pub is_called: bool,
}

/// A function's first use of a variable declared outside functions.
#[derive(Clone, Copy)]
pub struct GlobalUse {
    pub function: u32,
    pub variable: u32,
}

pub struct Facts<'m> {
    pub module: &'m Module<'m>,
    pub options: &'m Options,
    pub faults: Faults,
    pub warnings: Faults,
    /// Whether warnings are looked for.
    pub advises: bool,
    pub version: Version,
    pub vulkan: bool,
    pub shader: bool,
    pub addressing: AddressingModel,
    pub memory_model: MemoryModel,
    /// The size of an image or sampler under `BindlessTextureNV`.
    pub handle_bits: Option<u32>,
    features: Features,
    defs: IdMap<Def>,
    /// Row 0 stands for no type.
    pub types: Vec<Type<'m>>,
    /// Sorted by target, then member, then kind.
    pub decorations: Vec<Applied<'m>>,
    /// An id, and where its decorations start and end.
    last_decorated: Cell<(u32, usize, usize)>,
    /// Block 0 and function 0 stand for everything outside functions.
    pub blocks: Vec<Block>,
    pub functions: Vec<Function>,
    /// The ids that functions call.
    calls: Vec<u32>,
    pub flow: Flow,
    pub entry_points: Vec<EntryPoint<'m>>,
    entries_by_function: OnceCell<Vec<(u32, usize)>>,
    /// The stages of all entry points together.
    pub all_stages: Stages,
    /// Each execution mode's function id and instruction index, sorted.
    pub modes: Vec<(u32, u32)>,
    /// The indexes of the instructions that apply decoration groups.
    pub group_uses: Vec<u32>,
    /// The ids of the variables outside functions.
    pub globals: Vec<u32>,
    /// In order of function. Filled while instructions are checked.
    pub global_uses: RefCell<Vec<GlobalUse>>,
    /// For each global variable by its place, the stages that use it. Filled at the same time.
    pub variable_stages: Vec<Cell<Stages>>,
    /// What [`Facts::root`] has found for pointers that are far from their variables.
    roots: RefCell<FxHashMap<u32, u32>>,
    /// The pairs of types that are known to match logically.
    pub alike: RefCell<FxHashSet<((u32, u32), Likeness)>>,
}

impl<'m> Facts<'m> {
    pub fn new(module: &'m Module<'m>, options: &'m Options) -> Self {
        let header = module.header();
        // Room for a typical module of this size spares the lists most of their growing.
        let room = module.inst_count().min(4096) / 8 + 8;
        let (mut types, mut blocks) = (Vec::with_capacity(room), Vec::with_capacity(room));
        types.push(Type::NONE);
        blocks.push(Block::default());
        Facts {
            module,
            options,
            faults: Faults::default(),
            warnings: Faults::default(),
            advises: false,
            roots: RefCell::default(),
            alike: RefCell::default(),
            version: header.version,
            vulkan: options.target_env.is_vulkan(),
            shader: false,
            addressing: AddressingModel::Logical,
            memory_model: MemoryModel::Simple,
            handle_bits: None,
            features: Features::default(),
            defs: IdMap::new(header.bound, module.words().len()),
            types,
            decorations: Vec::with_capacity(room),
            last_decorated: Cell::default(),
            blocks,
            functions: vec![Function::default()],
            calls: Vec::new(),
            flow: Flow::default(),
            entry_points: Vec::new(),
            entries_by_function: OnceCell::new(),
            all_stages: 0,
            modes: Vec::new(),
            group_uses: Vec::new(),
            variable_stages: Vec::new(),
            globals: Vec::with_capacity(room),
            global_uses: RefCell::new(Vec::with_capacity(room)),
        }
    }

    /// Fills the tables. False if the module's outline is too broken to check anything else.
    pub fn gather(&mut self) -> bool {
        self.scan();
        if !self.faults.is_empty() {
            return false;
        }
        self.spread_stages();
        self.variable_stages = vec![Cell::new(0); self.globals.last().map_or(0, |&id| self.def(id).place as usize + 1)];
        let Some(flow) = Flow::new(self) else { return false };
        self.flow = flow;
        true
    }

    #[inline]
    pub fn def(&self, id: u32) -> Def {
        self.defs.get(id)
    }

    #[inline]
    pub fn op_of(&self, id: u32) -> Op {
        self.def(id).op
    }

    /// The index of the instruction that defines `id`.
    pub fn index_of(&self, id: u32) -> Option<usize> {
        (self.def(id).place as usize).checked_sub(1)
    }

    /// The operands of the instruction that defines `id`.
    #[inline]
    pub fn args_of(&self, id: u32) -> &'m [u32] {
        self.module.def(id).map_or(&[], |inst| inst.args())
    }

    #[inline]
    pub fn arg_of(&self, id: u32, n: usize) -> u32 {
        self.args_of(id).get(n).copied().unwrap_or(0)
    }

    /// The type that `id` declares.
    #[inline]
    pub fn ty(&self, id: u32) -> &Type<'m> {
        let def = self.def(id);
        &self.types[if def.is & is::TYPE != 0 { def.row as usize } else { 0 }]
    }

    /// The type of the value `id`.
    #[inline]
    pub fn type_of(&self, id: u32) -> &Type<'m> {
        let def = self.def(id);
        &self.types[if def.is & is::TYPE == 0 { def.row as usize } else { 0 }]
    }

    /// The value of an integer constant that cannot be specialized.
    #[inline]
    pub fn constant(&self, id: u32) -> Option<u64> {
        match self.op_of(id) {
            Op::Constant | Op::ConstantNull => self.default_value(id),
            _ => None,
        }
    }

    /// The value of an integer constant, or the default of a specialization constant.
    #[inline]
    pub fn default_value(&self, id: u32) -> Option<u64> {
        match (self.op_of(id), self.args_of(id)) {
            _ if self.type_of(id).op != Op::TypeInt => None,
            (Op::ConstantNull, _) => Some(0),
            (Op::Constant | Op::SpecConstant, &[low]) => Some(low.into()),
            (Op::Constant | Op::SpecConstant, &[low, high, ..]) => Some(u64::from(high) << 32 | u64::from(low)),
            _ => None,
        }
    }

    /// Whether `id` is a constant of a signed type with a value below zero.
    pub fn is_negative(&self, id: u32) -> bool {
        self.type_of(id).is_signed() && self.args_of(id).last().is_some_and(|high| high >> 31 != 0)
    }

    /// The numbers in a constant that cannot be specialized, as far as a few vectors hold. Integers count as signed.
    pub fn numbers(&self, id: u32) -> Vec<f64> {
        let parts = |id: u32| match self.op_of(id) {
            Op::ConstantComposite => self.args_of(id).iter().copied().take(4).collect(),
            _ => vec![id],
        };
        let number = |id: u32| {
            let (ty, words) = (self.type_of(id), self.args_of(id));
            let scalar = measures::scalar_of(ty).filter(|_| self.op_of(id) == Op::Constant)?;
            let bits = measures::bits_of(words) & scalar.mask();
            Some(if scalar.is_float() { scalar.to_f64(bits) } else { scalar.to_i64(bits) as f64 })
        };
        let known = |id| if self.op_of(id) == Op::ConstantNull { Some(0.0) } else { number(id) };
        parts(id).into_iter().flat_map(parts).map(known).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn is_variable(&self, id: u32) -> bool {
        matches!(self.op_of(id), Op::Variable | Op::UntypedVariableKHR)
    }

    /// The type that a variable holds, or that any other pointer points to.
    #[inline]
    pub fn data_type(&self, pointer: u32) -> &Type<'m> {
        match self.op_of(pointer) {
            Op::UntypedVariableKHR => self.ty(self.arg_of(pointer, 1)),
            _ => self.pointee(self.type_of(pointer)),
        }
    }

    pub fn stages_using(&self, variable: u32) -> Stages {
        self.variable_stages.get(self.def(variable).place as usize).map_or(0, Cell::get)
    }

    pub fn since(&self, minor: u8) -> bool {
        self.version.minor >= minor
    }

    pub fn is_logical(&self) -> bool {
        matches!(self.addressing, AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64)
    }

    pub fn relaxes_pointers(&self) -> bool {
        self.options.relax_logical_pointer || self.options.before_hlsl_legalization
    }

    /// Whether pointers of this type are abstract, and the rules for such pointers apply.
    pub fn is_logical_pointer(&self, ty: &Type<'_>) -> bool {
        ty.is_pointer()
            && ty.class != StorageClass::PhysicalStorageBuffer
            && self.is_logical()
            && !self.relaxes_pointers()
    }
}
