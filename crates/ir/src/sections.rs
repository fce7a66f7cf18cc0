//! The module-level lists, and what the declarations in them say.

use crate::{Context, Id, Operand, Raw, Table};
use spirel_grammar::{Capability, Decoration, ExtSet, LinkageType, Op, ShaderDebugOp};

/// A part of the module's logical layout. Decorations are attributes, and have no section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// `OpCapability`.
    Capabilities,
    /// `OpExtension`.
    Extensions,
    /// `OpExtInstImport`.
    Imports,
    /// `OpMemoryModel` and `OpSamplerImageAddressingModeNV`.
    MemoryModel,
    /// `OpEntryPoint`.
    EntryPoints,
    /// `OpExecutionMode` and `OpExecutionModeId`.
    Modes,
    /// `OpString` and the `OpSource` family.
    Sources,
    /// `OpName` and `OpMemberName`. One whose target has gone is not written.
    Names,
    /// `OpModuleProcessed`.
    Processes,
    /// `OpDecorationGroup`.
    Groups,
    /// Types, constants, variables, and non-semantic instructions.
    Globals,
    /// Functions, and what stands between or after them: non-semantic instructions and graphs.
    Code,
}

impl Section {
    /// Every section, in the order of the binary.
    pub const ALL: [Section; 12] = {
        use Section::*;
        [
            Capabilities,
            Extensions,
            Imports,
            MemoryModel,
            EntryPoints,
            Modes,
            Sources,
            Names,
            Processes,
            Groups,
            Globals,
            Code,
        ]
    };

    /// The section of an opcode that can stand in only one, before the types.
    pub(crate) fn of_preamble(op: Op) -> Option<Section> {
        Some(match op {
            Op::Capability | Op::ConditionalCapabilityINTEL => Section::Capabilities,
            Op::Extension | Op::ConditionalExtensionINTEL => Section::Extensions,
            Op::ExtInstImport => Section::Imports,
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => Section::MemoryModel,
            Op::EntryPoint | Op::ConditionalEntryPointINTEL => Section::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Section::Modes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Section::Sources,
            Op::Name | Op::MemberName => Section::Names,
            Op::ModuleProcessed => Section::Processes,
            Op::DecorationGroup => Section::Groups,
            _ => return None,
        })
    }
}

impl Context {
    /// A section's instructions, which may include removed ones until [`Context::settle`].
    #[inline]
    pub fn section(&self, section: Section) -> &[Id] {
        &self.sections[section as usize]
    }

    /// A section's instructions with this opcode.
    pub fn find(&self, section: Section, op: Op) -> impl Iterator<Item = Id> + '_ {
        self.section(section).iter().copied().filter(move |&id| self.op(id) == op && !self.is_removed(id))
    }

    /// Creates an instruction at the end of a section.
    pub fn declare(&mut self, section: Section, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let id = self.create_mixed(op, ty, operands);
        self.section_mut(section).push(id);
        id
    }

    /// Removes the instructions of a section that `keep` rejects.
    pub fn retain_section(&mut self, section: Section, mut keep: impl FnMut(&Context, Id) -> bool) {
        let mut list = std::mem::take(self.section_mut(section));
        list.retain(|&id| {
            if !self.is_removed(id) && !keep(self, id) {
                self.remove(id);
            }
            !self.is_removed(id)
        });
        *self.section_mut(section) = list;
    }

    /// Every function, declarations included.
    pub fn functions(&self) -> Vec<Id> {
        self.find(Section::Code, Op::Function).collect()
    }

    /// Every instruction that output would write, apart from decorations and line and scope markers.
    pub fn all_insts(&self) -> Vec<Id> {
        let mut all = Vec::new();
        self.for_each_inst(|id| all.push(id));
        all
    }

    /// Visits [`Context::all_insts`] in order.
    pub fn for_each_inst(&self, mut visit: impl FnMut(Id)) {
        let present = |id: &&Id| !self.is_removed(**id);
        for &id in self.sections.iter().flatten().filter(present) {
            visit(id);
            if self.op(id) == Op::Function {
                self.params(id).iter().filter(present).for_each(|&param| visit(param));
                for &block in self.blocks(id).iter().filter(present) {
                    visit(block);
                    self.insts(block).iter().filter(present).for_each(|&inst| visit(inst));
                }
            }
        }
    }

    /// Drops removed instructions from every list, and stores every replacement, of types too.
    pub fn settle(&mut self) {
        let names = std::mem::take(self.section_mut(Section::Names));
        for section in Section::ALL {
            self.retain_section(section, |_, _| true);
        }
        for function in self.functions() {
            self.drop_removed(function);
        }
        for id in self.all_insts() {
            self.settle_args(id);
            self.set_ty(id, self.resolve(self.ty(id)));
        }
        *self.section_mut(Section::Names) = names;
        self.retain_section(Section::Names, |ctx, name| !ctx.is_removed(ctx.name_target(name)));
        self.forget_interned();
        self.answers.take();
    }

    /// Reorders the globals so that each follows what it uses. Call it after making an existing
    /// global use a newer one.
    pub fn sort_globals(&mut self) {
        const WAITING: u8 = 1;
        const ANNOUNCED: u8 = 2;
        let list = std::mem::take(self.section_mut(Section::Globals));
        let mut state = Table::<u8>::default();
        list.iter().filter(|&&id| !self.is_removed(id)).for_each(|&id| state.set(id, WAITING));
        let mut sorted = Vec::with_capacity(list.len());
        for &root in &list {
            let mut stack = vec![(root, false)];
            while let Some((id, expanded)) = stack.pop() {
                if expanded {
                    sorted.push(id);
                } else if state.get(id) == WAITING || (id == root && state.get(id) == ANNOUNCED) {
                    state.set(id, 0);
                    stack.push((id, true));
                    match self.op(id) {
                        Op::TypeForwardPointer if state.get(self.arg(id, 0)) == WAITING => {
                            state.set(self.arg(id, 0), ANNOUNCED);
                        }
                        Op::TypeForwardPointer => {}
                        Op::ExtInstWithForwardRefsKHR => stack.push((self.ty(id), false)),
                        // The members of a described struct name it as their parent, and come after it.
                        Op::ExtInst if self.debug_op(id) == Some(ShaderDebugOp::DebugTypeComposite) => {
                            let is_member = |arg: Id| {
                                matches!(
                                    self.debug_op(arg),
                                    Some(
                                        ShaderDebugOp::DebugTypeMember
                                            | ShaderDebugOp::DebugFunction
                                            | ShaderDebugOp::DebugFunctionDeclaration
                                            | ShaderDebugOp::DebugTypeInheritance
                                    )
                                )
                            };
                            let uses = self.args(id).rev().filter(|&arg| !is_member(arg)).chain([self.ty(id)]);
                            stack.extend(uses.map(|used| (used, false)));
                        }
                        _ => {
                            let uses =
                                self.args(id).rev().chain(self.decoration_args(id)).chain([self.resolve(self.ty(id))]);
                            stack.extend(uses.map(|used| (used, false)));
                        }
                    }
                }
            }
        }
        *self.section_mut(Section::Globals) = sorted;
    }

    /// Whether the module declares a capability, or one that implies it.
    pub fn has_capability(&self, wanted: Capability) -> bool {
        fn implies(declared: Capability, wanted: Capability) -> bool {
            declared == wanted || declared.entry().is_some_and(|e| e.capabilities().iter().any(|&c| implies(c, wanted)))
        }
        self.find(Section::Capabilities, Op::Capability).any(|id| implies(Capability(self.literal(id, 0)), wanted))
    }

    /// Declares a capability, unless the module has it.
    pub fn require_capability(&mut self, capability: Capability) {
        if !self.has_capability(capability) {
            self.declare(Section::Capabilities, Op::Capability, Id::NONE, [Operand::Literal(capability.0)]);
        }
    }

    /// Whether the module declares an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.find(Section::Extensions, Op::Extension).any(|id| self.string(id, 0) == name.as_bytes())
    }

    /// Declares an extension, unless the module has it.
    pub fn require_extension(&mut self, name: &str) {
        if !self.has_extension(name) {
            self.declare(Section::Extensions, Op::Extension, Id::NONE, Operand::string(name.as_bytes()));
        }
    }

    /// The set that an `OpExtInstImport` names.
    #[inline]
    pub fn ext_set(&self, import: Id) -> Option<ExtSet> {
        match self.sets.iter().take(8).find(|(id, _)| *id == import) {
            Some(&(_, set)) => Some(set),
            None => self.read_ext_set(import),
        }
    }

    #[cold]
    fn read_ext_set(&self, import: Id) -> Option<ExtSet> {
        ExtSet::from_import(self.string(import, 0))
    }

    /// The module's import of a set.
    pub fn find_import(&self, set: ExtSet) -> Option<Id> {
        self.find(Section::Imports, Op::ExtInstImport).find(|&id| self.ext_set(id) == Some(set))
    }

    /// The import of a set that has no version in its name, added if need be.
    pub fn require_import(&mut self, set: ExtSet) -> Id {
        self.find_import(set).unwrap_or_else(|| {
            let id =
                self.declare(Section::Imports, Op::ExtInstImport, Id::NONE, Operand::string(set.name().as_bytes()));
            self.sets.push((id, set));
            id
        })
    }

    /// The set and number of an extended instruction. Its own operands start at index 2.
    #[inline]
    pub fn ext_inst(&self, id: Id) -> Option<(ExtSet, u32)> {
        Some((self.inst(id).set?, self.literal(id, 1)))
    }

    /// The function of each entry point.
    pub fn entry_functions(&self) -> impl Iterator<Item = Id> + '_ {
        let entries = self.section(Section::EntryPoints).iter().filter(|&&entry| !self.is_removed(entry));
        entries.map(|&entry| self.entry_function(entry))
    }

    /// The function that an entry point names.
    pub fn entry_function(&self, entry: Id) -> Id {
        self.arg(entry, 1 + usize::from(self.op(entry) != Op::EntryPoint))
    }

    /// Where an entry point's name starts among its operands.
    pub fn entry_name_position(&self, entry: Id) -> usize {
        2 + usize::from(self.op(entry) != Op::EntryPoint)
    }

    /// An entry point's name.
    pub fn entry_name(&self, entry: Id) -> &[u8] {
        self.string(entry, self.entry_name_position(entry))
    }

    fn interface_start(&self, entry: Id) -> usize {
        self.entry_name_position(entry) + self.entry_name(entry).len() / 4 + 1
    }

    /// The variables that an entry point lists.
    pub fn interface(&self, entry: Id) -> Vec<Id> {
        (self.interface_start(entry)..self.arg_count(entry)).map(|index| self.arg(entry, index)).collect()
    }

    /// Changes the variables that an entry point lists.
    pub fn set_interface(&mut self, entry: Id, variables: &[Id]) {
        self.truncate_operands(entry, self.interface_start(entry));
        self.extend_operands(entry, Operand::list(variables, &[]));
    }

    /// How a function or variable is linked, if it is.
    pub fn linkage(&self, id: Id) -> Option<LinkageType> {
        self.decoration(id, Decoration::LinkageAttributes)?.last().map(|&word| LinkageType(word))
    }

    /// Whether another module can refer to this definition.
    pub fn is_exported(&self, id: Id) -> bool {
        self.linkage(id).is_some_and(|linkage| linkage != LinkageType::Import)
    }

    /// What an `OpName` or `OpMemberName` names. A name does not follow a replacement.
    pub fn name_target(&self, name: Id) -> Id {
        Id(self.literal(name, 0))
    }

    /// An instruction's name. This searches all names.
    pub fn name(&self, id: Id) -> Option<&[u8]> {
        self.find(Section::Names, Op::Name).find(|&name| self.name_target(name) == id).map(|name| self.string(name, 1))
    }

    /// Gives each copy that `copy_of` knows the names of its original.
    pub fn copy_names(&mut self, copy_of: impl Fn(Id) -> Option<Id>) {
        for position in 0..self.section(Section::Names).len() {
            let name = self.section(Section::Names)[position];
            if let Some(target) = copy_of(self.name_target(name)).filter(|_| !self.is_removed(name)) {
                let copy = self.clone_inst(name);
                self.set_arg(copy, 0, target);
                self.section_mut(Section::Names).push(copy);
            }
        }
    }

    /// Names an instruction that has no name yet.
    pub fn add_name(&mut self, id: Id, name: &[u8]) {
        self.declare(Section::Names, Op::Name, Id::NONE, [Operand::Id(id)].into_iter().chain(Operand::string(name)));
    }
}
