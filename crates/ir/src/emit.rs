//! Writes a context as words.

use crate::decorations::Note;
use crate::{Context, Id, Loc, Location, Section};
use spirel_binary::HEADER_WORDS;
use spirel_grammar::{Op, ShaderDebugOp};
use thiserror::Error;

/// Why a module has no binary form.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum EmitError {
    /// An instruction has grown past what its word count can say.
    #[error("an {0} needs more than 65,535 words")]
    TooLong(Op),
    /// The result ids have run out.
    #[error("the module needs result ids beyond 2^32")]
    OutOfIds,
}

impl Context {
    /// The module's binary form.
    pub fn emit(&self) -> Result<Vec<u32>, EmitError> {
        let mut numbers = if self.pack_ids { Vec::new() } else { self.result_ids.clone() };
        numbers.resize(self.id_count(), 0);
        let mut writer = Writer {
            ctx: self,
            out: Vec::with_capacity(self.pool.len() + HEADER_WORDS),
            numbers: Numbers { given: numbers, bound: if self.pack_ids { 1 } else { self.header.bound.max(1).into() } },
            present: vec![false; self.id_count()],
            current: Location::default(),
            current_loc: Loc::NONE,
            too_long: None,
        };
        writer.module();
        let Writer { mut out, numbers, too_long, .. } = writer;
        out[3] = numbers.bound.try_into().map_err(|_| EmitError::OutOfIds)?;
        too_long.map_or(Ok(out), |op| Err(EmitError::TooLong(op)))
    }
}

/// Result ids, given out at first mention.
struct Numbers {
    given: Vec<u32>,
    bound: u64,
}

impl Numbers {
    #[inline]
    fn of(&mut self, id: Id) -> u32 {
        if self.given[id.index()] == 0 {
            self.given[id.index()] = self.fresh();
        }
        self.given[id.index()]
    }

    #[inline]
    fn fresh(&mut self) -> u32 {
        self.bound += 1;
        (self.bound - 1) as u32
    }
}

struct Writer<'c> {
    ctx: &'c Context,
    out: Vec<u32>,
    numbers: Numbers,
    /// The instructions that are written, and the markers that have been written once.
    present: Vec<bool>,
    /// The markers in force.
    current: Location,
    current_loc: Loc,
    too_long: Option<Op>,
}

impl Writer<'_> {
    fn module(&mut self) {
        let ctx = self.ctx;
        self.out.extend(ctx.header.words());
        let mut annotations = Vec::new();
        ctx.for_each_inst(|id| {
            self.present[id.index()] = true;
            annotations.extend(ctx.note_indices(id).map(|note| (ctx.notes[note as usize].inst, note, id)));
        });
        annotations.extend(ctx.find(Section::Groups, Op::DecorationGroup).map(|group| (group, 0, Id::NONE)));
        annotations.sort_unstable();
        for section in Section::ALL {
            if section == Section::Groups {
                self.annotations(&annotations);
                continue;
            }
            for &id in ctx.section(section).iter().filter(|&&id| !ctx.is_removed(id)) {
                match ctx.op(id) {
                    Op::Name | Op::MemberName if !self.present[ctx.name_target(id).index()] => {}
                    Op::Function => self.function(id),
                    _ if section >= Section::Globals => self.with_line(id),
                    _ => self.inst(id),
                }
            }
        }
    }

    fn annotations(&mut self, annotations: &[(Id, u32, Id)]) {
        let ctx = self.ctx;
        for run in annotations.chunk_by(|a, b| a.0 == b.0) {
            let (inst, op) = (run[0].0, ctx.op(run[0].0));
            match op {
                Op::DecorationGroup => self.inst(inst),
                Op::GroupDecorate | Op::GroupMemberDecorate => {
                    let start = self.begin();
                    self.id(ctx.arg(inst, 0));
                    for &(_, note, target) in run {
                        let Note { member, .. } = ctx.notes[note as usize];
                        self.id(target);
                        self.out.extend((op == Op::GroupMemberDecorate).then_some(member));
                    }
                    self.end(start, op);
                }
                _ => run.iter().for_each(|&(_, _, target)| {
                    let start = self.begin();
                    self.id(target);
                    self.operands(inst, 1);
                    self.end(start, op);
                }),
            }
        }
    }

    fn function(&mut self, function: Id) {
        let ctx = self.ctx;
        self.with_line(function);
        ctx.params(function).iter().for_each(|&param| self.with_line(param));
        for &block in ctx.blocks(function).iter().filter(|&&block| !ctx.is_removed(block)) {
            if ctx.loc(block) == Loc::NONE {
                self.inst(block)
            } else {
                self.with_line(block)
            }
            let mut previous = Op::Label;
            for &inst in ctx.insts(block).iter().filter(|&&inst| !ctx.is_removed(inst)) {
                let op = ctx.op(inst);
                // Nothing may part a merge instruction from its branch, and only lines may precede these.
                if ctx.loc(inst) != self.current_loc && !matches!(previous, Op::SelectionMerge | Op::LoopMerge) {
                    let lines_only = matches!(op, Op::Phi | Op::Variable | Op::UntypedVariableKHR);
                    if lines_only { self.move_to_line(ctx.loc(inst)) } else { self.move_to(ctx.loc(inst)) }
                }
                self.inst(inst);
                previous = op;
            }
            (self.current, self.current_loc) = (Location::default(), Loc::NONE);
        }
        self.out.push(1 << 16 | u32::from(Op::FunctionEnd.0));
    }

    fn with_line(&mut self, id: Id) {
        self.move_to_line(self.ctx.loc(id));
        self.inst(id);
    }

    fn move_to_line(&mut self, loc: Loc) {
        let wanted = self.ctx.location(loc).line;
        if !self.ctx.same_content(wanted, self.current.line) {
            if wanted.is_some() {
                self.inst(wanted)
            } else {
                self.out.push(1 << 16 | u32::from(Op::NoLine.0))
            }
            // No handle stands for the markers now in force.
            (self.current.line, self.current_loc) = (wanted, Loc(u32::MAX));
        }
    }

    fn move_to(&mut self, loc: Loc) {
        let wanted = self.ctx.location(loc);
        self.marker(self.current.scope, wanted.scope, ShaderDebugOp::DebugNoScope);
        self.marker(self.current.debug_line, wanted.debug_line, ShaderDebugOp::DebugNoLine);
        self.move_to_line(loc);
        (self.current, self.current_loc) = (wanted, loc);
    }

    fn marker(&mut self, current: Id, wanted: Id, none: ShaderDebugOp) {
        if self.ctx.same_content(current, wanted) {
            return;
        }
        if wanted.is_some() {
            // Each further copy needs a result id of its own.
            if std::mem::replace(&mut self.present[wanted.index()], true) {
                self.numbers.given[wanted.index()] = 0;
            }
            return self.inst(wanted);
        }
        let start = self.begin();
        self.id(self.ctx.resolve(self.ctx.ty(current)));
        self.out.push(self.numbers.fresh());
        self.id(self.ctx.arg(current, 0));
        self.out.push(none.0);
        self.end(start, Op::ExtInst);
    }

    #[inline]
    fn inst(&mut self, id: Id) {
        let (op, ty) = (self.ctx.op(id), self.ctx.ty(id));
        let start = self.begin();
        if ty.is_some() {
            self.id(self.ctx.resolve(ty));
        }
        if ty.is_some() || op.has_result() {
            self.id(id);
        }
        self.operands(id, 0);
        self.end(start, op);
    }

    #[inline]
    fn operands(&mut self, id: Id, skip: usize) {
        let (ctx, span) = (self.ctx, self.ctx.id_span(id));
        let (first, numbers) = (span.start + skip, &mut self.numbers);
        let words = ctx.pool[first..span.end].iter().zip(&ctx.is_id[first..span.end]);
        self.out.extend(words.map(|(&word, &is_id)| if is_id { numbers.of(ctx.resolve(word)) } else { word.0 }));
        if span.len() < ctx.arg_count(id) {
            self.out.extend_from_slice(&ctx.words(id)[span.len()..]);
        }
    }

    #[inline]
    fn id(&mut self, id: Id) {
        self.out.push(self.numbers.of(id));
    }

    #[inline]
    fn begin(&mut self) -> usize {
        self.out.push(0);
        self.out.len() - 1
    }

    #[inline]
    fn end(&mut self, start: usize, op: Op) {
        let len = self.out.len() - start;
        if len > 0xFFFF {
            self.too_long = Some(op);
        }
        self.out[start] = (len as u32) << 16 | u32::from(op.0);
    }
}
