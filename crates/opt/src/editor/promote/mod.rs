//! Splits Function variables into the parts that the code uses, and turns those into SSA values.
//!
//! `parts` finds what can be split, `plan` where phis may be needed, `values` makes them, and this file rewrites the loads and stores.

mod describe;
mod parts;
mod plan;
mod values;

use super::Editor;
use crate::analysis::parts::index_within;
use describe::Declarations;
use parts::{Parts, Pointer};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Builder, Context, Id, Operand};
use values::Values;

/// Which variables to treat, and how.
#[derive(Clone, Copy)]
pub(crate) struct Promotion<'a> {
    /// The most parts that an aggregate may have and be split; 0 keeps every variable whole.
    pub split_limit: u32,
    /// Whether parts become values. If not, each becomes a variable.
    pub to_values: bool,
    /// Leaves the variables that are stored to more than once.
    pub single_store: bool,
    /// Leaves all but these.
    pub only: Option<&'a [Id]>,
}

impl Promotion<'_> {
    pub const ALL: Promotion<'static> =
        Promotion { split_limit: u32::MAX, to_values: true, single_store: false, only: None };
    pub const WHOLE: Promotion<'static> = Promotion { split_limit: 0, ..Promotion::ALL };
}

/// Returns whether any variable was split or promoted. The control flow stays as it is.
pub(crate) fn promote(e: &mut Editor, promotion: Promotion) -> bool {
    let (flow, was_clean) = (e.current_flow(), e.dirty.displacements == e.ctx.displacements());
    let Some(mut parts) = Parts::find(e.ctx, &e.facts, &flow, promotion, e.numbers, e.budget) else { return false };
    let phis = plan::plan_phis(&flow, &mut parts, e.budget);
    if !parts.changes_any() {
        return false;
    }
    let (ctx, cfg) = (&mut *e.ctx, &flow.cfg);
    let values = Values::new(cfg, &parts, &phis);
    let mut order = parts.dominators.preorder();
    let mut rewriter = Rewriter { parts, values, variables: Vec::new(), declarations: Declarations::default() };
    order.extend(cfg.numbers().filter(|&block| !cfg.is_reachable(block)));
    for block in order {
        rewriter.values.enter(block, cfg.is_reachable(block).then(|| rewriter.parts.dominators.parent(block)));
        ctx.rebuild_block(cfg.label(block), |b, inst| rewriter.visit(b, inst));
        rewriter.values.leave(cfg, block);
    }
    let Rewriter { parts, values, variables, declarations } = rewriter;
    for (block, phis) in values.finish(ctx, cfg, &parts) {
        declarations.describe_phis(ctx, &parts, block, &phis);
    }
    ctx.add_locals(flow.function, &variables);
    if was_clean {
        e.note_clean_lists();
    }
    true
}

struct Rewriter<'t> {
    parts: Parts<'t>,
    values: Values,
    /// The variables made for parts that stay in memory.
    variables: Vec<Id>,
    declarations: Declarations,
}

impl Rewriter<'_> {
    #[inline]
    fn visit(&mut self, b: &mut Builder, inst: Id) {
        match b.op(inst) {
            Op::Load => {
                let Some(pointer) = self.parts.rewritten(b.pointer(inst)) else { return };
                let value = self.load(b, pointer);
                b.replace(inst, value);
            }
            Op::Store => {
                let Some(pointer) = self.parts.rewritten(b.pointer(inst)) else { return };
                self.store(b, pointer, b.stored(inst));
                b.remove(inst);
            }
            Op::CopyMemory => {
                let [target, source] = [b.pointer(inst), b.stored(inst)];
                let (to, from) = (self.parts.rewritten(target), self.parts.rewritten(source));
                if to.is_some() || from.is_some() {
                    let value = if let Some(from) = from { self.load(b, from) } else { b.load(source) };
                    if let Some(to) = to {
                        self.store(b, to, value)
                    } else {
                        _ = b.store(target, value)
                    }
                    b.remove(inst);
                }
            }
            Op::Variable => {
                let Some(pointer) = self.parts.rewritten(inst) else { return };
                if let Some(initializer) = b.initializer(inst) {
                    self.initialize(b, pointer.part, initializer);
                }
                b.remove(inst);
            }
            Op::LifetimeStart | Op::LifetimeStop if self.parts.rewritten(b.arg(inst, 0)).is_some() => b.remove(inst),
            Op::ExtInst => self.declarations.visit(b, &self.parts, &self.values, inst),
            _ => self.visit_pointer(b, inst),
        }
    }

    /// Drops a pointer to a part that is a value now, or bases it on the variable that holds the part.
    fn visit_pointer(&mut self, b: &mut Builder, inst: Id) {
        let Some(pointer) = self.parts.pointer(inst) else { return };
        let Some(holder) = self.parts[pointer.part].holder else { return b.remove(inst) };
        let Some(base) = self.parts.rewritten(b.arg(inst, 0)) else { return };
        let rest: SmallVec<[Id; 4]> =
            b.indices(inst).skip((self.parts[holder].depth - self.parts[base.part].depth) as usize).collect();
        let variable = self.variable(b, holder);
        if rest.is_empty() {
            b.replace(inst, variable);
        } else {
            b.rewrite_mixed(
                inst,
                Op::AccessChain,
                [Operand::Id(variable)].into_iter().chain(Operand::list(&rest, &[])),
            );
        }
    }

    /// The variable of a part that stays in memory.
    fn variable(&mut self, b: &mut Builder, part: usize) -> Id {
        if self.parts[part].variable.is_none() {
            let variable = b.create_local(self.parts[part].ty);
            self.parts.inherit_decorations(b, part, variable, |kind| {
                !matches!(kind, Decoration::Alignment | Decoration::MaxByteOffset)
            });
            let loc = Context::loc(b, self.parts.root_variable(part));
            b.set_loc(variable, loc);
            self.variables.push(variable);
            self.parts[part].variable = variable;
        }
        self.parts[part].variable
    }

    fn load(&mut self, b: &mut Builder, pointer: Pointer) -> Id {
        let whole = self.read(b, pointer.part);
        let Some(lane) = pointer.lane.some().map(|lane| b.resolve(lane)) else { return whole };
        match index_within(b, b.ty(whole), lane) {
            Some(lane) => b.extract(whole, &[lane]),
            None => b.add(Op::VectorExtractDynamic, b.arg(b.ty(whole), 0), &[whole, lane], &[]),
        }
    }

    fn store(&mut self, b: &mut Builder, pointer: Pointer, mut value: Id) {
        if let Some(lane) = pointer.lane.some().map(|lane| b.resolve(lane)) {
            let (whole, ty) = (self.read(b, pointer.part), self.parts[pointer.part].ty);
            value = match index_within(b, ty, lane) {
                Some(lane) => b.add(Op::CompositeInsert, ty, &[value, whole], &[lane]),
                None => b.add(Op::VectorInsertDynamic, ty, &[whole, value, lane], &[]),
            };
            self.parts.inherit_precision(b, pointer.part, value);
        }
        self.write(b, pointer.part, value);
        self.declarations.describe_store(b, &self.parts, pointer.part, value);
    }

    /// The value of a part, put together from its own parts.
    fn read(&mut self, b: &mut Builder, part: usize) -> Id {
        let (ty, children) = (self.parts[part].ty, self.parts.children(part));
        if self.parts[part].holder.is_some() {
            let variable = self.variable(b, part);
            return b.load(variable);
        }
        if self.parts.is_fully_split(part) {
            let values: SmallVec<[Id; 8]> = children.map(|child| self.read(b, self.parts.child(child))).collect();
            return b.add(Op::CompositeConstruct, ty, &values, &[]);
        }
        let rest = self.values.read(b, &self.parts, part);
        children.fold(rest, |whole, child| {
            let child = self.parts.child(child);
            let value = self.read(b, child);
            b.add(Op::CompositeInsert, ty, &[value, whole], &[self.parts[child].index])
        })
    }

    fn write(&mut self, b: &mut Builder, part: usize, value: Id) {
        if self.parts[part].holder.is_some() {
            if b.op(value) != Op::Undef {
                let variable = self.variable(b, part);
                b.store(variable, value);
            }
            return;
        }
        if !self.parts.is_fully_split(part) {
            self.values.write(part, value);
        }
        for child in self.parts.children(part) {
            let child = self.parts.child(child);
            let piece = self.piece(b, value, child);
            self.write(b, child, piece);
        }
    }

    /// [`Rewriter::write`] among the variables, where no other instruction may stand.
    fn initialize(&mut self, b: &mut Builder, part: usize, value: Id) {
        if self.parts[part].holder.is_some() {
            let variable = self.variable(b, part);
            let initializer = (b.op(value) != Op::Undef).then_some(Operand::Id(value));
            return b.extend_operands(variable, initializer);
        }
        self.values.write(part, value);
        for child in self.parts.children(part) {
            let child = self.parts.child(child);
            let piece = self.piece(b, value, child);
            self.initialize(b, child, piece);
        }
    }

    /// What a value of the parent holds for the part `child`.
    fn piece(&mut self, b: &mut Builder, value: Id, child: usize) -> Id {
        let (ty, index) = (self.parts[child].ty, self.parts[child].index);
        match b.op(value) {
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => b.arg(value, index as usize),
            Op::CompositeConstructReplicateEXT
            | Op::ConstantCompositeReplicateEXT
            | Op::SpecConstantCompositeReplicateEXT => b.arg(value, 0),
            Op::Undef => b.undef(ty),
            Op::ConstantNull => b.null(ty),
            _ => b.add(Op::CompositeExtract, ty, &[value], &[index]),
        }
    }
}
