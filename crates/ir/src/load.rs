//! Builds a context from the flat view. Instruction `n` of the module gets the id `n + 1`.

use crate::context::Inst;
use crate::function::{Block, Function};
use crate::{Context, Id, Loc, Location, Raw, Section};
use spirel_binary::Module;
use spirel_grammar::{Op, ShaderDebugOp};
use thiserror::Error;

/// Why a module has no IR. The validator rejects all of these, with more detail.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum LoadError {
    /// An operand refers to nothing.
    #[error("%{0} is used but never defined")]
    Undefined(u32),
    /// An instruction stands where the structure of functions and blocks has no place for it.
    #[error("{op} at word {word} is out of place")]
    Misplaced {
        /// The opcode.
        op: Op,
        /// The offset in the module.
        word: usize,
    },
    /// The last function is unfinished.
    #[error("the module ends inside a function")]
    Unfinished,
}

impl Context {
    /// The IR of a module.
    pub fn load(module: &Module) -> Result<Context, LoadError> {
        let mut ctx = Context::new(module.header().version);
        ctx.header = module.header();
        ctx.copy_instructions(module)?;
        // Room for a typical module of this size spares the lists most of their growing.
        let room = module.inst_count().min(4096) / 4;
        ctx.section_mut(Section::Globals).reserve(room);
        ctx.section_mut(Section::Names).reserve(room);
        ctx.blocks.reserve(room);
        let mut loader = Loader {
            ctx,
            function: None,
            block: Id::NONE,
            pending: Vec::with_capacity(room),
            early: Vec::new(),
            at: Location::default(),
            loc: Loc::NONE,
        };
        for index in 0..module.inst_count() {
            if !loader.place(Id::from_index(index + 1)) {
                return Err(LoadError::Misplaced { op: module.inst(index).op(), word: module.inst(index).offset() });
            }
        }
        if loader.function.is_some() { Err(LoadError::Unfinished) } else { Ok(loader.ctx) }
    }

    fn copy_instructions(&mut self, module: &Module) -> Result<(), LoadError> {
        // Untouched capacity costs nothing, and saves moving the arena as passes add to it.
        let (count, words) = (module.inst_count(), module.words());
        self.insts.reserve(3 * count);
        self.pool.reserve(3 * words.len());
        self.is_id.reserve(3 * words.len());
        self.is_id.extend(module.kinds().iter().map(|kind| kind.is_id_use()));
        let mut undefined = None;
        self.pool.extend(words.iter().zip(&self.is_id).map(
            |(&word, &is_id)| match is_id.then(|| module.def_index(word)) {
                None => Id(word),
                Some(Some(index)) => Id::from_index(index + 1),
                Some(None) => Id(*undefined.get_or_insert(word)),
            },
        ));
        if let Some(id) = undefined {
            return Err(LoadError::Undefined(id));
        }
        self.result_ids = [0].into_iter().chain(module.insts().map(|inst| inst.id())).collect();
        self.insts.extend(module.insts().map(|inst| {
            let (len, end) = (inst.args().len(), inst.offset() + inst.words().len());
            let ty = if inst.ty() == 0 { Id::NONE } else { self.pool[inst.offset() + 1] };
            Inst { op: inst.op(), ty, start: (end - len) as u32, len: len as u32, ..Inst::default() }
        }));
        Ok(())
    }
}

/// Whether a type or constant precedes one of its parts, so that a walk over them might never end.
fn may_hold_itself(ctx: &Context, id: Id) -> bool {
    let has_parts = |id: Id| ctx.op(id).is_constant() || (ctx.op(id).is_type() && !ctx.is_pointer_type(id));
    has_parts(id) && ctx.args(id).any(|part| part >= id && has_parts(part))
}

struct Loader {
    ctx: Context,
    function: Option<(Id, Function)>,
    block: Id,
    /// The open block's instructions.
    pending: Vec<Id>,
    /// Debug information that stands before a block, and goes into it after its variables.
    early: Vec<Id>,
    at: Location,
    loc: Loc,
}

impl Loader {
    /// Puts an instruction where it belongs, or returns false if it belongs nowhere.
    #[inline]
    fn place(&mut self, id: Id) -> bool {
        let op = self.ctx.op(id);
        self.ctx.note_ext_set(id);
        if matches!(op, Op::Line | Op::NoLine | Op::ExtInst) && self.follow_marker(id) {
            return true;
        }
        self.ctx.set_loc(id, self.loc);
        if self.block.is_some() {
            self.pending.push(id);
            self.ctx.inst_mut(id).parent = self.block;
            if op.is_terminator() {
                let place = self.function.as_ref().map_or(0, |(_, body)| body.blocks.len() as u32 - 1);
                self.ctx.blocks.push(Block { insts: self.pending.clone(), place });
                self.pending.clear();
                if !self.early.is_empty() {
                    self.ctx.insert(self.block, self.ctx.body_start(self.block), &std::mem::take(&mut self.early));
                }
                (self.block, self.at, self.loc) = (Id::NONE, Location::default(), Loc::NONE);
            }
            return !matches!(op, Op::Label | Op::Function | Op::FunctionEnd | Op::FunctionParameter);
        }
        match (op, &mut self.function) {
            (Op::Label, Some((function, body))) => {
                let number = self.ctx.blocks.len() as u32;
                (self.ctx.inst_mut(id).start, self.ctx.inst_mut(id).parent) = (number, *function);
                body.blocks.push(id);
                self.block = id;
            }
            (Op::FunctionParameter, Some((function, body))) if body.blocks.is_empty() => {
                self.ctx.inst_mut(id).parent = *function;
                body.params.push(id);
            }
            (Op::ExtInst, Some(_)) => self.early.push(id),
            (Op::FunctionEnd, Some(_)) => self.ctx.functions.extend(self.function.take()),
            (_, Some(_)) | (Op::Label | Op::FunctionParameter | Op::FunctionEnd, None) => return false,
            (_, None) if may_hold_itself(&self.ctx, id) => return false,
            (_, None) => self.place_at_module_level(id),
        }
        true
    }

    fn place_at_module_level(&mut self, id: Id) {
        let ctx = &mut self.ctx;
        let section = match ctx.op(id) {
            Op::Decorate | Op::DecorateId | Op::DecorateString => return ctx.attach(ctx.arg(id, 0), id, 0),
            Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT => {
                return ctx.attach(ctx.arg(id, 0), id, 0);
            }
            Op::GroupDecorate => return (1..ctx.arg_count(id)).for_each(|at| ctx.attach(ctx.arg(id, at), id, 0)),
            Op::GroupMemberDecorate => {
                let pairs = (1..ctx.arg_count(id)).step_by(2);
                return pairs.for_each(|at| ctx.attach(ctx.arg(id, at), id, ctx.literal(id, at + 1)));
            }
            Op::Function => {
                self.function = Some((id, Function::default()));
                Section::Code
            }
            Op::GraphARM | Op::GraphEntryPointARM => Section::Code,
            op => match Section::of_preamble(op) {
                Some(section) => section,
                None if ctx.section(Section::Code).is_empty() => Section::Globals,
                None => Section::Code,
            },
        };
        if section == Section::Imports {
            ctx.sets.extend(ctx.ext_set(id).map(|set| (id, set)));
        }
        ctx.section_mut(section).push(id);
    }

    /// Whether the instruction marks a line or a scope, which then applies to what follows.
    fn follow_marker(&mut self, id: Id) -> bool {
        match (self.ctx.op(id), self.ctx.debug_op(id).filter(|_| self.function.is_some())) {
            (Op::Line, _) => self.at.line = id,
            (Op::NoLine, _) => self.at.line = Id::NONE,
            (_, Some(ShaderDebugOp::DebugLine)) => self.at.debug_line = id,
            (_, Some(ShaderDebugOp::DebugNoLine)) => self.at.debug_line = Id::NONE,
            (_, Some(ShaderDebugOp::DebugScope)) => self.at.scope = id,
            (_, Some(ShaderDebugOp::DebugNoScope)) => self.at.scope = Id::NONE,
            // Scopes refer to it from wherever their code goes.
            (_, Some(ShaderDebugOp::DebugInlinedAt)) => {
                self.ctx.untie_marker(id);
                self.ctx.section_mut(Section::Globals).push(id);
            }
            _ => return false,
        }
        self.loc = self.ctx.add_location(self.at);
        true
    }
}
