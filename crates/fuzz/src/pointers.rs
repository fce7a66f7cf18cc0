//! Which memory new code may touch.

use crate::facts::Fact;
use crate::place::Spot;
use crate::variant::{Ref, Variant};
use rustc_hash::FxHashSet;
use spirel_grammar::{BuiltIn, Decoration, Op, StorageClass};
use spirel_ir::{CallGraph, Context, Id, Operand, Raw, Section};

/// What the input does with its global variables. New code does no more, so the interface stays the same.
#[derive(Clone, Default)]
pub(crate) struct Globals {
    /// Functions and the variables that they mention. [`Id::NONE`] stands for every function.
    usable: FxHashSet<(Id, Id)>,
    written: FxHashSet<Id>,
}

impl Globals {
    pub fn new(ctx: &Context) -> Globals {
        let (mut globals, has_one_entry) = (Globals::default(), ctx.section(Section::EntryPoints).len() == 1);
        let graph = CallGraph::new(ctx);
        let reached = ctx.entry_functions().next().filter(|_| has_one_entry).map(|entry| graph.reachable_from(entry));
        for &function in reached.as_deref().unwrap_or(graph.bottom_up()) {
            for inst in ctx.function_insts(function).filter(|&inst| !ctx.is_debug(inst)) {
                let variables = ctx.args(inst).filter(|&arg| ctx.op(arg) == Op::Variable && ctx.parent(arg).is_none());
                globals
                    .usable
                    .extend(variables.map(|variable| (if has_one_entry { Id::NONE } else { function }, variable)));
                globals.written.extend((ctx.op(inst) == Op::Store).then(|| ctx.pointer_root(ctx.arg(inst, 0))));
            }
        }
        globals
    }
}

impl Variant {
    fn class_of(&self, pointer: Id) -> Option<StorageClass> {
        (self.op(self.ty(pointer)) == Op::TypePointer).then(|| self.storage_class(self.ty(pointer)))
    }

    /// Whether a pointer leads into a declaration that can be accessed without ceremony.
    fn has_plain_root(&self, pointer: Id) -> bool {
        let root = self.pointer_root(pointer);
        let special = [Decoration::Volatile, Decoration::PerVertexKHR, Decoration::NonReadable];
        matches!(self.op(root), Op::Variable | Op::FunctionParameter)
            && !special.into_iter().any(|kind| self.has_decoration(root, kind))
    }

    /// Memory that belongs to one invocation, and may be written.
    pub(crate) fn is_own(&self, pointer: Id) -> bool {
        matches!(self.class_of(pointer), Some(StorageClass::Function | StorageClass::Private))
            && self.has_plain_root(pointer)
            && !self.has_decoration(self.pointer_root(pointer), Decoration::NonWritable)
    }

    /// Memory that is set before the invocation starts, and never changes.
    pub(crate) fn is_read_only(&self, pointer: Id) -> bool {
        let root = self.pointer_root(pointer);
        let pointee = self.pointee(self.ty(root));
        let is_steady = |built_in: &[u32]| {
            matches!(
                BuiltIn(built_in[0]),
                BuiltIn::GlobalInvocationId
                    | BuiltIn::LocalInvocationId
                    | BuiltIn::LocalInvocationIndex
                    | BuiltIn::WorkgroupId
                    | BuiltIn::FragCoord
                    | BuiltIn::VertexIndex
                    | BuiltIn::InstanceIndex
            )
        };
        let is_fixed = match self.class_of(pointer) {
            Some(StorageClass::Input) => {
                self.is_number(pointee) && self.decoration(root, Decoration::BuiltIn).is_none_or(is_steady)
            }
            Some(StorageClass::Uniform | StorageClass::PushConstant) => self.has_decoration(pointee, Decoration::Block),
            _ => false,
        };
        is_fixed && self.has_plain_root(pointer)
    }

    /// Memory that code which never runs may write.
    pub(crate) fn is_writable(&self, pointer: Id) -> bool {
        let root = self.pointer_root(pointer);
        let pointee = self.pointee(self.ty(root));
        let is_shared = match self.class_of(pointer) {
            Some(StorageClass::Output | StorageClass::Workgroup) => self.is_data(pointee),
            Some(StorageClass::StorageBuffer | StorageClass::Uniform) => {
                self.op(pointee) == Op::TypeStruct && !self.has_decoration(pointee, Decoration::NonWritable)
            }
            _ => false,
        };
        self.is_own(pointer) || (is_shared && self.has_plain_root(pointer) && self.globals.written.contains(&root))
    }

    pub(crate) fn has_irrelevant_pointee(&self, pointer: Id) -> bool {
        self.facts.has(self.pointer_root(pointer), Fact::IrrelevantPointee)
    }

    pub(crate) fn is_in_bounds(&self, mut pointer: Id) -> bool {
        loop {
            match self.op(pointer) {
                _ if self.facts.has(pointer, Fact::Defined) => return true,
                Op::Variable | Op::FunctionParameter => return true,
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {}
                _ => return false,
            }
            let step = |ty: Id, index: Id| {
                let index = self.int_value(index)?;
                (index < self.element_count(ty)?.into()).then(|| self.element_type(ty, index as u32))
            };
            let base = self.arg(pointer, 0);
            if self.args(pointer).skip(1).try_fold(self.pointee(self.ty(base)), step).is_none() {
                return false;
            }
            pointer = base;
        }
    }

    /// Whether a load through a pointer at a place is harmless.
    pub(crate) fn is_readable(&self, pointer: Id, spot: Spot) -> bool {
        let is_private = self.is_own(pointer) || self.is_read_only(pointer);
        let is_shared = || self.is_writable(pointer) && self.class_of(pointer) != Some(StorageClass::Output);
        (is_private && self.is_in_bounds(pointer)) || ((is_private || is_shared()) && self.is_dead(spot))
    }

    /// Whether code at a place can mention a pointer.
    pub(crate) fn reaches(&self, pointer: Id, spot: Spot) -> bool {
        let is_usable = |function: Id| self.globals.usable.contains(&(function, pointer));
        self.class_of(pointer).is_some()
            && (is_usable(Id::NONE)
                || is_usable(spot.function)
                || (self.parent(pointer).is_some() && self.is_available(pointer, spot)))
    }

    pub(crate) fn pointer(&self, name: Ref, spot: Spot) -> Option<Id> {
        self.get(name).filter(|&pointer| self.reaches(pointer, spot))
    }

    /// What a pointer points to, if that is data.
    pub(crate) fn data_behind(&self, pointer: Id) -> Option<Id> {
        Some(self.pointee(self.ty(pointer))).filter(|&ty| self.is_data(ty))
    }

    /// A variable that starts as zero: of `function`, or a private one.
    pub(crate) fn add_variable(&mut self, function: Option<Id>, pointee: Id) -> Id {
        let class = if function.is_some() { StorageClass::Function } else { StorageClass::Private };
        let (ty, zero) = (self.ctx.type_pointer(class, pointee), self.ctx.null(pointee));
        let variable = self.ctx.create_mixed(Op::Variable, ty, [Operand::Literal(class.0), Operand::Id(zero)]);
        if let Some(function) = function {
            self.ctx.add_locals(function, &[variable]);
        } else {
            self.ctx.section_mut(Section::Globals).push(variable);
            self.share_private(variable);
        }
        variable
    }

    /// Lets every function use a new private variable.
    pub(crate) fn share_private(&mut self, variable: Id) {
        self.list_in_interfaces(variable);
        self.globals.usable.insert((Id::NONE, variable));
    }
}
