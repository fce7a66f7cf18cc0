//! Writes one function out again, with the bodies of its planned callees in the places of their calls.

use super::inlined_at::Scopes;
use crate::analysis::survey::number;
use crate::editor::Editor;
use crate::passes::flow::merge_returns;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, FunctionParameterAttribute, MemoryAccess, Op, ShaderDebugOp};
use spirel_ir::{Context, Decorated, Id, Raw};

/// How a callee's body gets to a call.
#[derive(Clone, Copy)]
pub(super) enum Plan {
    Move,
    Copy { words: usize },
}

/// Whether a decoration makes a parameter point to the callee's own copy.
pub(super) fn is_by_value(decorated: Decorated) -> bool {
    decorated.kind == Decoration::FuncParamAttr && decorated.params == [FunctionParameterAttribute::ByVal.0]
}

/// A function body that is being written out.
struct Frame {
    call: Id,
    blocks: std::vec::IntoIter<Id>,
    /// The block being read, and what is left of it.
    label: Id,
    insts: std::vec::IntoIter<Id>,
    /// The merge block of the outermost loop around that block, going by the layout.
    loop_end: Id,
    marks_lifetimes: bool,
    scopes: Scopes,
}

pub(super) struct Inliner<'s, 'a> {
    e: &'s mut Editor<'a>,
    plans: &'s FxHashMap<Id, Plan>,
    marks_lifetimes: bool,
    frames: Vec<Frame>,
    blocks: Vec<Id>,
    variables: Vec<Id>,
    /// The block being written, and its instructions so far.
    block: Id,
    out: Vec<Id>,
    /// The block that ends as a block of the input did, where that is another.
    last_block_of: FxHashMap<Id, Id>,
}

impl<'s, 'a> Inliner<'s, 'a> {
    pub fn new(e: &'s mut Editor<'a>, plans: &'s FxHashMap<Id, Plan>) -> Self {
        let (frames, blocks, variables, block, out, last_block_of) = Default::default();
        Inliner { e, plans, marks_lifetimes: false, frames, blocks, variables, block, out, last_block_of }
    }

    /// Says where the lives of the callees' variables begin, which helps to promote them.
    pub fn marking_lifetimes(self, marks_lifetimes: bool) -> Self {
        Inliner { marks_lifetimes, ..self }
    }

    pub fn run(mut self) {
        let function = self.e.function;
        let blocks = self.e.take_blocks_of(function);
        self.block = blocks[0];
        let ctx = &mut *self.e.ctx;
        if let Some(call) = ctx.insts(self.block).iter().position(|&inst| ctx.op(inst) == Op::FunctionCall) {
            ctx.keep_definition_before(self.block, call);
        }
        self.push_frame(Id::NONE, blocks, Scopes::default(), false);
        while let Some(frame) = self.frames.last_mut() {
            if let Some(inst) = frame.insts.next() {
                self.visit(inst);
            } else if let Some(label) = frame.blocks.next() {
                self.block = label;
                self.read_block(label);
            } else {
                self.frames.pop();
            }
        }
        let ctx = &mut *self.e.ctx;
        for &block in &self.blocks {
            for position in 0..ctx.phis(block).len() {
                ctx.map_args(ctx.insts(block)[position], |_, arg| self.last_block_of.get(&arg).copied().unwrap_or(arg));
            }
        }
        self.e.set_blocks(self.blocks);
        self.e.ctx.add_locals(function, &self.variables);
        if self.e.facts.mislabelled_pointers {
            self.e.tidy();
            self.e.retype_pointers();
        }
    }

    /// Starts on a body, whose first block goes on where the output stands.
    fn push_frame(&mut self, call: Id, mut blocks: Vec<Id>, scopes: Scopes, marks_lifetimes: bool) {
        self.split_loop_headers(&mut blocks);
        // The caller's code goes on in the block that returns, so that comes last.
        let ctx = &*self.e.ctx;
        if let Some(position) =
            blocks.iter().rposition(|&block| call.is_some() && ctx.op(ctx.terminator(block)).is_return())
        {
            if position > 0 {
                blocks[position..].rotate_left(1);
            } else {
                // The others cannot be reached.
                blocks.truncate(1);
            }
        }
        let mut blocks = blocks.into_iter();
        let entry = blocks.next().unwrap_or_default();
        self.frames.push(Frame {
            call,
            blocks,
            label: entry,
            insts: Default::default(),
            loop_end: Id::NONE,
            marks_lifetimes,
            scopes,
        });
        self.read_block(entry);
    }

    fn read_block(&mut self, label: Id) {
        let (ctx, Some(frame)) = (&mut *self.e.ctx, self.frames.last_mut()) else { return };
        if frame.loop_end == label || frame.loop_end.is_none() {
            frame.loop_end =
                ctx.merge(label).filter(|merge| merge.continue_target.is_some()).map_or(Id::NONE, |merge| merge.block);
        }
        (frame.label, frame.insts) = (label, ctx.take_insts(label).into_iter());
    }

    /// An `OpLoopMerge` must stay in the block that the back edge goes to, so calls move out of that.
    fn split_loop_headers(&mut self, blocks: &mut Vec<Id>) {
        for position in 0..blocks.len() {
            let (ctx, header) = (&*self.e.ctx, blocks[position]);
            let is_planned =
                |&inst: &Id| ctx.op(inst) == Op::FunctionCall && self.plans.contains_key(&ctx.callee(inst));
            if ctx.merge(header).is_some_and(|merge| merge.continue_target.is_some())
                && ctx.insts(header).iter().any(is_planned)
            {
                self.e.clear_header(header);
                // The function's own list is empty meanwhile, so this gives just the new blocks.
                blocks.extend(self.e.take_blocks_of(self.e.function));
            }
        }
    }

    #[inline]
    fn visit(&mut self, inst: Id) {
        let (ctx, Some(frame)) = (&mut *self.e.ctx, self.frames.last_mut()) else { return };
        let (op, is_inlined) = (ctx.op(inst), frame.call.is_some());
        if is_inlined {
            frame.scopes.relocate(ctx, self.e.budget, inst);
        }
        match op {
            Op::FunctionCall if self.enter_call(inst) => {}
            Op::Variable | Op::UntypedVariableKHR if is_inlined => self.hoist_variable(inst),
            Op::Return | Op::ReturnValue if is_inlined => self.leave_call(inst),
            Op::ExtInst if is_inlined && !describes_inlined_code(self.e.ctx, inst) => {}
            _ => {
                self.out.push(inst);
                if op.is_terminator() {
                    self.end_block();
                }
            }
        }
    }

    fn end_block(&mut self) {
        let label = self.frames.last().map_or(self.block, |frame| frame.label);
        if label != self.block {
            self.last_block_of.insert(label, self.block);
        }
        self.e.ctx.set_insts(self.block, self.out.clone());
        self.out.clear();
        self.blocks.push(self.block);
    }

    /// A callee's variable starts afresh at every call.
    fn hoist_variable(&mut self, variable: Id) {
        let ctx = &mut *self.e.ctx;
        let initializer_at = if ctx.op(variable) == Op::Variable { 1 } else { 2 };
        let marks = self.frames.last().is_some_and(|frame| frame.marks_lifetimes) && ctx.op(variable) == Op::Variable;
        let is_storable = |ctx: &Context| {
            ctx.element_count(ctx.pointee(ctx.ty(variable))).is_some()
                || ctx.is_plain_type(ctx.pointee(ctx.ty(variable)))
        };
        let value = match ctx.arg(variable, initializer_at).some() {
            None if marks && is_storable(ctx) => Some(ctx.undef(ctx.pointee(ctx.ty(variable)))),
            initializer => initializer,
        };
        if let Some(value) = value {
            ctx.truncate_operands(variable, initializer_at);
            self.out.push(ctx.create(Op::Store, Id::NONE, &[variable, value], &[]));
            ctx.set_loc(self.out[self.out.len() - 1], ctx.loc(variable));
        }
        self.variables.push(variable);
    }

    /// What a parameter stands for: the argument, or for one passed by value, a copy of what that points to.
    fn pass(&mut self, call: Id, param: Id, argument: Id) -> Id {
        let ctx = &mut *self.e.ctx;
        if !ctx.is_decorated(param) || !ctx.decorations(param).any(is_by_value) {
            return argument;
        }
        let own = ctx.create_local(ctx.pointee_of(param));
        ctx.set_ty(own, ctx.ty(param));
        ctx.copy_decorations(param, own, |decorated| {
            matches!(decorated.kind, Decoration::Alignment | Decoration::AlignmentId)
        });
        let operands = if may_be_misaligned(ctx, param) { &[MemoryAccess::Aligned.0, 1][..] } else { &[] };
        let copy = ctx.create(Op::CopyMemory, Id::NONE, &[own, argument], operands);
        ctx.set_loc(copy, ctx.loc(call));
        self.variables.push(own);
        self.out.push(copy);
        own
    }

    fn enter_call(&mut self, call: Id) -> bool {
        let callee = self.e.ctx.callee(call);
        let plan = match self.plans.get(&callee) {
            Some(&Plan::Copy { words }) if !self.e.budget.spend(words) => return false,
            Some(&plan) => plan,
            None => return false,
        };
        let mut pairs: Vec<(Id, Id)> =
            self.e.ctx.params(callee).iter().copied().zip(self.e.ctx.args(call).skip(1)).collect();
        pairs.iter_mut().for_each(|(param, argument)| *argument = self.pass(call, *param, *argument));
        let blocks = if let Plan::Move = plan {
            self.e.edit_other(callee, merge_returns);
            pairs.into_iter().for_each(|(param, argument)| self.e.ctx.replace(param, argument));
            self.e.ctx.remove(callee);
            self.e.take_blocks_of(callee)
        } else {
            self.e.copies.clear();
            for (param, argument) in pairs {
                self.e.ctx.pass_on_warnings(param, argument);
                self.e.copies.set(param, argument);
            }
            let originals = self.e.ctx.blocks(callee).to_vec();
            self.e.copy_loose_blocks(&originals)
        };
        // Only within a loop can a variable seem to carry a value from the call before.
        let in_loop = self.frames.last().is_some_and(|frame| frame.marks_lifetimes || frame.loop_end.is_some());
        let scopes = Scopes::at_call(self.e.ctx, self.e.budget, call);
        self.push_frame(call, blocks, scopes, in_loop && self.marks_lifetimes);
        true
    }

    fn leave_call(&mut self, last: Id) {
        let (ctx, Some(frame)) = (&mut *self.e.ctx, self.frames.pop()) else { return };
        match ctx.arg(last, 0).some() {
            Some(value) => ctx.replace(frame.call, value),
            None => ctx.remove(frame.call),
        }
    }
}

/// False for debug information that made sense only while the callee was a function.
fn describes_inlined_code(ctx: &Context, inst: Id) -> bool {
    match ctx.debug_op(inst) {
        Some(ShaderDebugOp::DebugFunctionDefinition) => false,
        Some(ShaderDebugOp::DebugDeclare) => matches!(ctx.op(ctx.arg(inst, 3)), Op::Variable | Op::FunctionParameter),
        _ => true,
    }
}

/// Whether a pointer parameter states an alignment that may be less than its pointee's own.
fn may_be_misaligned(ctx: &Context, param: Id) -> bool {
    let needs_more = |stated: u32| {
        ctx.type_contains(ctx.pointee_of(param), |ty| match ctx.lane_count(ty).zip(ctx.width(ty)) {
            Some((lanes, width)) => lanes.next_power_of_two() * width / 8 > stated,
            None => ctx.is_pointer_type(ty) && stated < 8,
        })
    };
    ctx.has_decoration(param, Decoration::AlignmentId)
        || number(ctx, param, Decoration::Alignment).is_some_and(needs_more)
}
