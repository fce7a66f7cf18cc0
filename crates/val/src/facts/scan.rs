//! The first pass: checks the module's outline, and records definitions, functions and blocks.

use super::{Block, EntryPoint, Facts, Function, is, types::has};
use crate::fault::Check;
use spirel_binary::Inst;
use spirel_grammar::{AddressingModel, Capability, Class, ExtSet, MemoryModel, Op, ShaderDebugOp, StorageClass};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    ImageAddressing,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Annotations,
    Globals,
    Functions,
    Graphs,
}

/// Where an instruction stands within the function and graph sections.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    Parameters,
    BetweenBlocks,
    Variables,
    Phis,
    Body,
    GraphInputs,
    GraphBody,
    GraphOutputs,
}

struct Scan<'f, 'm> {
    facts: &'f mut Facts<'m>,
    section: Section,
    place: Place,
    /// The block that results now belong to.
    block: u32,
    locals: u32,
    has_memory_model: bool,
    has_definitions: bool,
}

/// The section of an instruction that cannot be in a function.
#[inline]
fn section_of(op: Op) -> Option<Section> {
    Some(match op {
        Op::Capability | Op::ConditionalCapabilityINTEL => Section::Capabilities,
        Op::Extension | Op::ConditionalExtensionINTEL => Section::Extensions,
        Op::ExtInstImport => Section::Imports,
        Op::MemoryModel => Section::MemoryModel,
        Op::SamplerImageAddressingModeNV => Section::ImageAddressing,
        Op::EntryPoint | Op::ConditionalEntryPointINTEL => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::ExecutionModes,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Section::Sources,
        Op::Name | Op::MemberName => Section::Names,
        Op::ModuleProcessed => Section::Processes,
        Op::Decorate | Op::MemberDecorate => Section::Annotations,
        Op::TypeForwardPointer | Op::GraphConstantARM | Op::AsmTargetINTEL | Op::AsmINTEL => Section::Globals,
        Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => Section::Annotations,
        _ if op.is_type() || op.is_constant() => Section::Globals,
        _ => match op.class() {
            Class::Annotation => Section::Annotations,
            Class::TypeDeclaration | Class::ConstantCreation => Section::Globals,
            _ => return None,
        },
    })
}

fn kind_of(set: ExtSet) -> u16 {
    match set {
        ExtSet::Glsl | ExtSet::OpenCl => 0,
        ExtSet::ShaderDebug => is::NON_SEMANTIC,
        _ if set.is_non_semantic() => is::NON_SEMANTIC,
        _ => 0,
    }
}

/// Whether an instruction that describes source code belongs in a function.
fn is_local_debug(set: ExtSet, number: u32) -> bool {
    use ShaderDebugOp as D;
    match D(number) {
        D::DebugScope | D::DebugNoScope | D::DebugDeclare | D::DebugValue => true,
        D::DebugLine | D::DebugNoLine | D::DebugFunctionDefinition => set == ExtSet::ShaderDebug,
        _ => false,
    }
}

impl Facts<'_> {
    pub(super) fn scan(&mut self) {
        let module = self.module;
        self.faults.note(None, self.check_header());
        let mut scan = Scan {
            facts: self,
            section: Section::Capabilities,
            place: Place::Outside,

            block: 0,
            locals: 0,
            has_memory_model: false,

            has_definitions: false,
        };
        for inst in module.insts() {
            if let Err(fault) = scan.visit(inst) {
                // Once the outline is lost, everything after looks misplaced.
                return scan.facts.faults.note(inst.index(), Err(fault));
            }
        }
        let outcome = scan.finish();
        self.faults.note(None, outcome);
    }

    fn check_header(&self) -> Check {
        let (header, env, limit) = (self.module.header(), self.options.target_env, self.options.limits.id_bound);
        let version = header.version;
        ensure!(version <= env.spirv, Version, "the module is SPIR-V {version}, but {env} takes at most {}", env.spirv);
        ensure!(header.bound <= limit, Limit, "the id bound is {}, above the limit of {limit}", header.bound);
        Ok(())
    }
}

impl<'m> Scan<'_, 'm> {
    #[inline]
    fn visit(&mut self, inst: Inst<'m>) -> Check {
        let kind = match inst.op().0 {
            // Lines, memory access, arithmetic and the like: most of a module, and nothing to record.
            8 | 60..=70 | 77..=244 if self.place == Place::Body => 0,
            // Likewise names, and then types and constants, once their section has begun.
            5 | 6 if self.section == Section::Names => 0,
            19..=33 | 41..=44 if self.section == Section::Globals => 0,
            _ => self.place(inst)?,
        };
        if inst.id() != 0 { self.define(inst, kind) } else { Ok(()) }
    }

    #[inline]
    fn define(&mut self, inst: Inst<'m>, mut kind: u16) -> Check {
        let (facts, id, op) = (&mut *self.facts, inst.id(), inst.op());
        let bound = facts.module.header().bound;
        ensure!(id < bound, Limit, "the result id {id} must be below the header's bound of {bound}");
        let mut row = 0;
        if inst.ty() != 0 {
            let declared = facts.def(inst.ty());
            row = if declared.is & is::TYPE != 0 { declared.row } else { 0 };
            let ty = &facts.types[row as usize];
            if ty.holds(has::SMALL | has::LOGICAL_POINTER) && kind & is::FUNCTION == 0 {
                kind |= if ty.holds(has::SMALL) { is::SMALL } else { 0 };
                kind |= if facts.is_logical_pointer(ty) { is::LOGICAL_POINTER } else { 0 };
            }
            kind |= if op == Op::SampledImage { is::COMBINED } else { 0 };
        } else if op != Op::Label && op.is_type() {
            (row, kind) = (facts.types.len() as u32, is::TYPE);
            let ty = facts.summarize(inst);
            facts.types.push(ty);
        } else {
            kind |= if op == Op::DecorationGroup { is::GROUP } else { is::UNTYPED };
        }
        let def = facts.defs.get_mut(id);
        let block = if kind & is::FUNCTION != 0 { 0 } else { self.block };
        *def = super::Def { place: inst.index() as u32 + 1, row, block, op, is: def.is | kind };
        Ok(())
    }

    /// Checks that an instruction may stand here, and gives the `is` bits that its place implies.
    #[inline(never)]
    fn place(&mut self, inst: Inst<'m>) -> Check<u16> {
        match self.place {
            Place::Outside => self.outside(inst),
            Place::Variables | Place::Phis | Place::Body => self.in_block(inst),
            Place::Parameters | Place::BetweenBlocks => self.between_blocks(inst).map(|()| 0),
            _ => self.in_graph(inst).map(|()| 0),
        }
    }

    #[inline]
    fn enter(&mut self, section: Section, op: Op) -> Check {
        if section == self.section { Ok(()) } else { self.advance(section, op) }
    }

    fn advance(&mut self, section: Section, op: Op) -> Check {
        let now = self.section;
        ensure!(section > now, Layout, "{op} belongs in the {section:?} section, before the {now:?} section");
        let is_in_order = self.has_memory_model || section <= Section::MemoryModel;
        ensure!(is_in_order, Layout, "OpMemoryModel must come before {op}");
        if now <= Section::Annotations && section > Section::Annotations {
            self.facts.finish_decorations();
        }
        self.section = section;
        Ok(())
    }

    fn outside(&mut self, inst: Inst<'m>) -> Check<u16> {
        let (op, args) = (inst.op(), inst.args());
        match op {
            Op::Function | Op::GraphARM => {
                self.enter(if op == Op::Function { Section::Functions } else { Section::Graphs }, op)?;
                let (blocks, calls) = (self.facts.blocks.len() as u32, self.facts.calls.len() as u32);
                let (id, start) = (inst.id(), inst.index() as u32);
                let function =
                    Function { id, start, blocks: blocks..blocks, calls: calls..calls, ..Function::default() };
                self.facts.functions.push(function);
                (self.block, self.locals) = (blocks, 0);
                self.place = if op == Op::Function { Place::Parameters } else { Place::GraphInputs };
                return Ok(is::FUNCTION);
            }
            Op::GraphEntryPointARM => self.enter(Section::Graphs, op)?,
            Op::Line | Op::NoLine => self.enter(self.section.max(Section::Globals), op)?,
            Op::Undef | Op::PoisonKHR => self.enter(Section::Globals, op)?,
            Op::Variable | Op::UntypedVariableKHR => {
                self.enter(Section::Globals, op)?;
                self.facts.globals.push(inst.id());
                let limit = self.facts.options.limits.global_variables;
                ensure!(self.facts.globals.len() <= limit as usize, Limit, "there are over {limit} global variables");
                return Ok(is::GLOBAL_VARIABLE);
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                let (set, number) = inst.ext_inst().unwrap_or((ExtSet::OtherNonSemantic, 0));
                let is_global = if set.is_debug_info() { !is_local_debug(set, number) } else { set.is_non_semantic() };
                ensure!(is_global, Layout, "this instruction of {} must be in a function", set.name());
                ensure!(self.section >= Section::Globals, Layout, "{op} must come after its result type");
                if set.is_debug_info() {
                    self.enter(Section::Globals, op)?;
                }
                return Ok(kind_of(set));
            }
            _ => {
                let Some(section) = section_of(op) else { fail!(Layout, "{op} must be in a block of a function") };
                self.enter(section, op)?;
                match section {
                    Section::Annotations if matches!(op, Op::GroupDecorate | Op::GroupMemberDecorate) => {
                        self.facts.group_uses.push(inst.index() as u32)
                    }
                    Section::Annotations if inst.id() == 0 => self.facts.record_decoration(inst),
                    Section::Globals if op == Op::TypeForwardPointer => {
                        let def = self.facts.defs.get_mut(args[0]);
                        ensure!(
                            def.is & is::FORWARD_POINTER == 0,
                            Type,
                            "%{} is already declared as a forward pointer",
                            args[0]
                        );
                        def.is |= is::FORWARD_POINTER;
                    }
                    Section::Names | Section::Globals => {}
                    _ => self.preamble(inst)?,
                }
            }
        }
        Ok(0)
    }

    fn preamble(&mut self, inst: Inst<'m>) -> Check {
        let (facts, op, args) = (&mut *self.facts, inst.op(), inst.args());
        match op {
            Op::Capability => facts.declare(Capability(args[0])),
            Op::ConditionalCapabilityINTEL => facts.declare(Capability(args[1])),
            Op::Extension => facts.declare_extension(inst.string(0)),
            Op::ConditionalExtensionINTEL => facts.declare_extension(inst.string(1)),
            Op::MemoryModel => {
                ensure!(!std::mem::replace(&mut self.has_memory_model, true), Layout, "a module has only one {op}");
                (facts.addressing, facts.memory_model) = (AddressingModel(args[0]), MemoryModel(args[1]));
            }
            Op::SamplerImageAddressingModeNV => {
                ensure!(facts.handle_bits.replace(args[0]).is_none(), Layout, "a module has only one {op}")
            }
            Op::EntryPoint | Op::ConditionalEntryPointINTEL => facts.entry_points.push(EntryPoint::new(inst)),
            Op::ExecutionMode | Op::ExecutionModeId => facts.modes.push((args[0], inst.index() as u32)),
            Op::SourceContinued => {
                let previous = facts.module.inst(inst.index() - 1).op();
                let continues = matches!(previous, Op::Source | Op::SourceContinued);
                ensure!(continues, Layout, "{op} must follow OpSource or another {op}, not {}", previous);
            }
            _ => {}
        }
        Ok(())
    }

    fn open_block(&mut self, label: u32) {
        self.block = self.facts.blocks.len() as u32;
        self.facts.blocks.push(Block { label, function: self.facts.functions.len() as u32 - 1, end: 0, stages: 0 });
    }

    fn close_function(&mut self) {
        let is_declaration = self.place != Place::BetweenBlocks;
        if is_declaration {
            self.open_block(0);
        }
        if let Some(function) = self.facts.functions.last_mut() {
            (function.blocks.end, function.calls.end) = (self.facts.blocks.len() as u32, self.facts.calls.len() as u32);
            function.is_declaration = is_declaration;
        }
        (self.place, self.block) = (Place::Outside, 0);
    }

    fn between_blocks(&mut self, inst: Inst<'m>) -> Check {
        let is_first = self.place == Place::Parameters;
        match inst.op() {
            Op::Label => {
                self.open_block(inst.id());
                self.place = if is_first { Place::Variables } else { Place::Phis };
                self.has_definitions = true;
            }
            Op::FunctionParameter if is_first => {}
            Op::FunctionEnd => {
                let is_late = is_first && self.has_definitions;
                ensure!(!is_late, Layout, "functions without a body must come before those with one");
                self.close_function();
            }
            Op::Line | Op::NoLine => {}
            Op::ExtInst if inst.ext_inst().is_some_and(|(set, n)| set.is_debug_info() && is_local_debug(set, n)) => {}
            op => fail!(Layout, "expected OpLabel or OpFunctionEnd, but found {op} outside any block"),
        }
        Ok(())
    }

    fn in_block(&mut self, inst: Inst<'m>) -> Check<u16> {
        let op = inst.op();
        match op {
            Op::Line | Op::NoLine => return Ok(0),
            Op::Phi => {
                ensure!(self.place == Place::Phis, Phi, "OpPhi must be at the start of a block other than the first");
                return Ok(0);
            }
            Op::Variable | Op::UntypedVariableKHR => {
                if inst.args()[0] == StorageClass::Function.0 {
                    ensure!(
                        self.place == Place::Variables,
                        Layout,
                        "variables must start their function's first block"
                    );
                    self.locals += 1;
                    let limit = self.facts.options.limits.local_variables;
                    ensure!(self.locals <= limit, Limit, "the function has over {limit} variables");
                }
                return Ok(0);
            }
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
                let (set, number) = inst.ext_inst().unwrap_or((ExtSet::OtherNonSemantic, 0));
                let is_misplaced = set.is_debug_info() && !is_local_debug(set, number);
                ensure!(!is_misplaced, Layout, "this instruction of {} must come before all functions", set.name());
                if !set.is_debug_info() || set == ExtSet::ShaderDebug {
                    self.place = Place::Body;
                }
                return Ok(kind_of(set));
            }
            Op::FunctionCall => self.facts.calls.push(inst.args()[0]),
            Op::LoopMerge | Op::SelectionMerge => {
                let (module, after) = (self.facts.module, inst.index() + 1);
                let next = if after < module.inst_count() { module.inst(after).op() } else { Op::Nop };
                let other = if op == Op::LoopMerge { Op::Branch } else { Op::Switch };
                ensure!(
                    next == Op::BranchConditional || next == other,
                    Layout,
                    "{op} must be followed by OpBranchConditional or {other}, not by {next}"
                );
            }
            // Pipe storage is a constant, but spirv-val takes it only in a block.
            Op(60..=70 | 77..=244) | Op::ConstantPipeStorage => {}
            _ if op.is_terminator() => {
                self.facts.blocks[self.block as usize].end = inst.index() as u32;
                self.place = Place::BetweenBlocks;
                return Ok(0);
            }
            Op::Label | Op::Function | Op::FunctionEnd | Op::FunctionParameter | Op::GraphARM | Op::GraphEndARM => {
                let label = self.facts.blocks[self.block as usize].label;
                fail!(Layout, "block %{label} must end with a branch or another terminator before {op}")
            }
            Op::GraphInputARM | Op::GraphSetOutputARM | Op::GraphEntryPointARM => {
                fail!(Layout, "{op} cannot be in a function")
            }
            _ => ensure!(section_of(op).is_none(), Layout, "{op} must come before all functions"),
        }
        self.place = Place::Body;
        Ok(0)
    }

    fn in_graph(&mut self, inst: Inst<'m>) -> Check {
        let (op, after_output) = (inst.op(), self.place == Place::GraphOutputs);
        match op {
            Op::GraphInputARM => ensure!(self.place == Place::GraphInputs, Graph, "inputs must start their graph"),
            Op::GraphSetOutputARM => self.place = Place::GraphOutputs,
            Op::GraphEndARM => {
                ensure!(after_output, Graph, "a graph must end with OpGraphSetOutputARM");
                self.close_function();
            }
            Op::ExtInst if inst.ext_inst().is_some_and(|(set, _)| set.is_non_semantic()) => {}
            Op::ExtInst | Op::CompositeExtract if !after_output => self.place = Place::GraphBody,
            _ => fail!(Graph, "{op} cannot be at this place in a graph"),
        }
        Ok(())
    }

    fn finish(mut self) -> Check {
        ensure!(self.has_memory_model, Layout, "the module has no OpMemoryModel");
        ensure!(self.place == Place::Outside, Layout, "the module ends within a function or graph");
        let lacks_mode = self.facts.has(Capability::BindlessTextureNV) && self.facts.handle_bits.is_none();
        ensure!(!lacks_mode, Layout, "BindlessTextureNV needs an OpSamplerImageAddressingModeNV");
        self.facts.modes.sort_unstable();
        self.enter(Section::Graphs, Op::Nop)
    }
}
