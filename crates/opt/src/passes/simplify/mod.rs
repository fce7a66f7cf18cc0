//! One walk over a function, dominators first, that folds instructions, numbers values, forwards
//! loads and finds the branches that are never taken. Dominance is worked out during the walk, over
//! the edges that are still possible.

mod composite;
mod forward;
mod image;
mod number;
mod optimistic;
mod scalar;
mod vector;

use crate::analysis::facts::Facts;
use crate::analysis::memory::{effects, written_spaces};
use crate::analysis::values::{fold_values, operand_values, value_of};
use crate::analysis::watched::find_watched;
use crate::editor::Editor;
use crate::passes::flow::{decided_target, needs_its_cases, prune};
use crate::passes::variables::narrow::loads_aggregate;
use forward::Memory;
use hashbrown::HashTable;
pub(crate) use optimistic::{may_keep_constant, propagate_optimistically};
use rustc_hash::FxHashMap;
use spirel_grammar::Op;
use spirel_ir::{Changes, Context, Dominators, Effects, Flow, Id, Loc, Raw, Table};

/// How far to look for an equal value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Nowhere,
    Block,
    Function,
}

/// Which of the walk's jobs to do.
#[derive(Clone, Copy)]
pub(crate) struct Jobs {
    /// Compute operations on constants.
    pub constants: bool,
    /// Apply the rules, and the folds of composites, phis and selections.
    pub algebra: bool,
    /// Reuse equal values, loads of read-only memory included.
    pub numbering: Reach,
    /// Reuse what was stored or loaded before, and drop stores that change nothing.
    pub forwarding: Reach,
    /// Remove branches that are never taken, and move code between blocks.
    pub control: bool,
    /// Grant the rules `Liberties::DEFINED`.
    pub trusts_operands: bool,
    /// No other function runs in the invocation, so it shows all that a float can reach.
    pub is_alone: bool,
}

impl Jobs {
    pub const NONE: Jobs = Jobs {
        constants: false,
        algebra: false,
        numbering: Reach::Nowhere,
        forwarding: Reach::Nowhere,
        control: false,
        trusts_operands: false,
        is_alone: false,
    };
    pub const ALL: Jobs = Jobs {
        constants: true,
        algebra: true,
        numbering: Reach::Function,
        forwarding: Reach::Function,
        control: true,
        trusts_operands: false,
        is_alone: false,
    };
}

/// What a walk leaves to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    /// Some branch has a constant condition.
    pub decided_branch: bool,
    /// A value changed after its users were visited, so another walk may find more.
    pub unfinished: bool,
    /// Some load is of a whole struct or array.
    pub loads_aggregates: bool,
}

/// What folding made of an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Folded {
    /// It equals this value.
    Value(Id),
    /// It was rewritten in place, and may fold further.
    Rewritten,
}

pub(crate) struct Simplifier<'s> {
    pub ctx: &'s mut Context,
    pub facts: Facts,
    pub jobs: Jobs,
    flow: &'s Flow,
    dominators: Dominators,
    /// An estimate of each value's uses, which guides only what is worth doing.
    uses: &'s mut Table<u32>,
    watched: &'s mut Table<Id>,
    numbered: HashTable<Id>,
    memory: Memory,
    /// For a condition and its value, the block from which on that is known.
    known: FxHashMap<(Id, bool), usize>,
    /// The one successor that each finished block can go to, if it was decided.
    taken: Vec<Option<usize>>,
    block: usize,
    /// Whether the block's branch may lose targets.
    may_decide: bool,
    /// The block's instructions so far.
    out: Vec<Id>,
    loc: Loc,
    depth: u32,
    outcome: Outcome,
    /// Whether an instruction was removed or moved after the walk had listed it.
    left_stale: bool,
}

/// Simplifies a function. With [`Jobs::control`], the branches that it decides go.
pub(crate) fn simplify(e: &mut Editor, jobs: Jobs) -> Outcome {
    let flow = e.flow();
    let mut simplifier = Simplifier::new(e, &flow, jobs);
    simplifier.walk();
    let Simplifier { outcome, left_stale, .. } = simplifier;
    if !left_stale {
        e.note_clean_lists();
    }
    // Values are already used where only the edges that are left make them dominate.
    if outcome.decided_branch {
        prune(e);
    }
    outcome
}

impl<'s> Simplifier<'s> {
    pub fn new(e: &'s mut Editor, flow: &'s Flow, mut jobs: Jobs) -> Simplifier<'s> {
        let (ctx, cfg) = (&mut *e.ctx, &flow.cfg);
        let mut dominators = Dominators::entry_only(cfg);
        if !e.facts.structured && !flow.dominators().is_reducible() {
            (dominators, jobs.control) = (flow.dominators().clone(), false);
        }
        let mut memory = Memory::new(cfg.blocks().len());
        let mut size = 0;
        e.numbers.clear();
        for block in cfg.numbers() {
            let insts = ctx.insts(cfg.label(block));
            // Only a loop's header asks what later blocks write.
            let may_repeat =
                !cfg.is_structured() || cfg.continue_target(block).or(flow.constructs.loop_header(block)).is_some();
            let mut written = 0;
            for &inst in insts.iter().filter(|&&inst| !ctx.is_debug(inst)) {
                ctx.args(inst).for_each(|arg| e.numbers.set(arg, e.numbers.get(arg) + 1));
                if may_repeat && effects(ctx, inst).has(Effects::WRITES) && !ctx.op(inst).is_terminator() {
                    written |= written_spaces(ctx, &e.facts, inst);
                }
            }
            memory.add_block(written);
            size += insts.len();
        }
        Simplifier {
            ctx,
            facts: e.facts,
            jobs,
            flow,
            dominators,
            uses: e.numbers,
            watched: e.copies,
            numbered: HashTable::with_capacity(if jobs.numbering == Reach::Nowhere { 0 } else { size }),
            memory,
            known: FxHashMap::default(),
            taken: vec![None; cfg.blocks().len()],
            block: 0,
            may_decide: false,
            out: Vec::new(),
            loc: Loc::NONE,
            depth: 0,
            outcome: Outcome::default(),
            left_stale: false,
        }
    }

    fn walk(&mut self) {
        let cfg = &self.flow.cfg;
        let (mut sources, mut insts, strict) = (Vec::new(), Vec::new(), self.facts.floats);
        let free = strict.unwatched().filter(|_| self.jobs.is_alone);
        if free.is_some() {
            find_watched(self.ctx, &self.facts, self.flow.function, self.watched);
        }
        for block in cfg.numbers() {
            self.block = block;
            sources.clear();
            sources
                .extend(cfg.predecessors(block).iter().filter(|&&from| from < block && self.is_live_edge(from, block)));
            if !self.dominators.contains(block) {
                let Some(parent) = self.dominators.common_of(sources.iter().copied()) else { continue };
                self.dominators.attach(block, parent);
            }
            self.enter_memory(&sources);
            if let ([from], 1) = (&sources[..], cfg.predecessors(block).len()) {
                self.learn_from_branch(*from);
            }
            let label = cfg.label(block);
            self.may_decide = self.jobs.control && !needs_its_cases(self.ctx, cfg, block);
            self.out = self.ctx.take_insts(label);
            insts.append(&mut self.out);
            for inst in insts.drain(..) {
                self.loc = self.ctx.loc(inst);
                if let Some(free) = free {
                    self.facts.floats = if self.watched.get(inst).is_some() { strict } else { free };
                }
                self.visit(inst);
            }
            self.ctx.restore_insts(label, std::mem::take(&mut self.out));
            self.leave_memory();
        }
        if self.jobs.algebra || self.jobs.constants {
            self.revisit_loop_phis();
        }
    }

    /// Whether control can pass along an edge, as far as the walk knows. Later blocks may still be live.
    #[inline]
    fn is_live_edge(&self, from: usize, to: usize) -> bool {
        if from >= self.block {
            return self.flow.cfg.is_reachable(from);
        }
        self.dominators.contains(from) && self.taken[from].is_none_or(|target| target == to)
    }

    /// Whether a value is defined on every way into the current block, or in it.
    #[inline]
    fn is_available(&self, value: Id) -> bool {
        self.flow.cfg.block_of(self.ctx, value).is_none_or(|home| self.dominators.dominates(home, self.block))
    }

    #[inline]
    pub fn has_one_use(&self, value: Id) -> bool {
        self.uses.get(value) <= 1
    }

    /// Simplifies a new instruction, places it if it is still needed, and returns its value.
    pub fn emit(&mut self, inst: Id) -> Id {
        self.ctx.set_loc(inst, self.loc);
        self.ctx.set_parent(inst, self.flow.cfg.label(self.block));
        self.uses.set(inst, 1);
        self.depth += 1;
        self.visit(inst);
        self.depth -= 1;
        self.ctx.resolve(inst)
    }

    /// [`Simplifier::emit`] for an instruction whose operands are `ids` and then `literals`.
    pub fn add(&mut self, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let inst = self.ctx.create(op, ty, ids, literals);
        self.emit(inst)
    }

    #[inline]
    fn visit(&mut self, inst: Id) {
        // No rule undoes another, but a bound is cheaper than a proof.
        const MOST_STEPS: u32 = 16;
        self.ctx.settle_args(inst);
        if self.ctx.is_debug(inst) || matches!(self.ctx.op(inst), Op::Branch | Op::SelectionMerge | Op::LoopMerge) {
            return self.out.push(inst);
        }
        for _ in self.depth..MOST_STEPS {
            match self.fold(inst) {
                Some(Folded::Value(value)) => return self.replace(inst, value),
                Some(Folded::Rewritten) => {}
                None => break,
            }
        }
        let equal = match (self.ctx.op(inst), effects(self.ctx, inst)) {
            (Op::BranchConditional | Op::Switch, _) => return self.visit_branch(inst),
            (Op::Store, _) if self.is_needless_store(inst) => return self.ctx.remove(inst),
            (Op::Store, _) => None,
            (_, Effects::PURE) => self.number(inst),
            (_, effects) => {
                self.outcome.loads_aggregates |= loads_aggregate(self.ctx, inst);
                self.visit_effect(inst, effects)
            }
        };
        match equal {
            Some(value) => self.replace(inst, value),
            None => self.out.push(inst),
        }
    }

    #[inline]
    fn replace(&mut self, inst: Id, value: Id) {
        self.uses.set(
            value,
            (self.uses.get(value) + self.uses.get(inst))
                .saturating_sub(u32::from(self.ctx.args(inst).any(|arg| arg == value))),
        );
        self.ctx.replace(inst, value);
    }

    #[inline]
    fn fold(&mut self, inst: Id) -> Option<Folded> {
        if !self.jobs.constants || self.ctx.ty(inst).is_none() || !self.ctx.allows(inst, Changes::FOLD) {
            return None;
        }
        let folded = match self.ctx.op(inst) {
            Op::Load | Op::Variable | Op::FunctionCall => return None,
            Op::Phi => self.fold_phi(inst).map(Folded::Value),
            Op::CopyObject => {
                Some(self.ctx.arg(inst, 0)).filter(|&value| self.ctx.allows(value, Changes::REUSE)).map(Folded::Value)
            }
            Op::AccessChain | Op::InBoundsAccessChain if self.jobs.algebra => self.fold_chain(inst),
            Op::CompositeExtract => self.fold_extract(inst),
            Op::CompositeInsert | Op::CompositeConstruct | Op::VectorShuffle | Op::CopyLogical => {
                self.fold_assembly(inst)
            }
            Op::VectorExtractDynamic | Op::VectorInsertDynamic => self.fold_dynamic(inst),
            _ => self.fold_constants(inst).map(Folded::Value).or_else(|| self.fold_operation(inst)),
        };
        folded.filter(|folded| {
            self.jobs.algebra || !matches!(*folded, Folded::Value(value) if !self.ctx.is_constant(value))
        })
    }

    #[inline]
    fn fold_constants(&mut self, inst: Id) -> Option<Id> {
        let ctx = &*self.ctx;
        ctx.args(inst).rev().all(|arg| ctx.is_constant(arg) || ctx.op(arg) == Op::ExtInstImport).then_some(())?;
        let (operation, values) = operand_values(ctx, inst, |arg| value_of(ctx, arg))?;
        fold_values(self.ctx, &self.facts, inst, operation, &values)
    }

    /// The value of a condition, if it is constant or a branch on the way here decided it.
    fn condition_value(&self, condition: Id) -> Option<bool> {
        let is_known = |value| {
            self.known.get(&(condition, value)).is_some_and(|&from| self.dominators.dominates(from, self.block))
        };
        self.ctx.bool_value(condition).or_else(|| [true, false].into_iter().find(|&value| is_known(value)))
    }

    fn learn_from_branch(&mut self, from: usize) {
        let branch = self.ctx.terminator(self.flow.cfg.label(from));
        if self.jobs.control
            && self.ctx.op(branch) == Op::BranchConditional
            && self.flow.cfg.successors(from).len() == 2
        {
            let (condition, value) =
                (self.ctx.arg(branch, 0), self.ctx.arg(branch, 1) == self.flow.cfg.label(self.block));
            self.known.insert((condition, value), self.block);
            if self.ctx.op(condition) == if value { Op::LogicalAnd } else { Op::LogicalOr } {
                self.known.extend(self.ctx.args(condition).map(|part| ((part, value), self.block)));
            }
        }
    }

    fn visit_branch(&mut self, branch: Id) {
        self.out.push(branch);
        if !self.may_decide {
            return;
        }
        let condition = self.ctx.arg(branch, 0);
        if self.ctx.op(condition) == Op::LogicalNot {
            let mut operands: smallvec::SmallVec<[_; 5]> = self.ctx.operands(branch).collect();
            operands[0] = spirel_ir::Operand::Id(self.ctx.arg(condition, 0));
            operands[1..].chunks_exact_mut(2).for_each(|pair| pair.swap(0, 1));
            self.ctx.rewrite_mixed(branch, Op::BranchConditional, operands);
        }
        if self.ctx.op(branch) == Op::BranchConditional
            && let Some(value) = self.condition_value(self.ctx.arg(branch, 0))
        {
            let constant = self.ctx.constant_bool(value);
            self.ctx.set_arg(branch, 0, constant);
        }
        if let Some(target) = decided_target(self.ctx, branch) {
            self.taken[self.block] = Some(self.flow.cfg.number(self.ctx, target));
            self.outcome.decided_branch |= self.flow.cfg.successors(self.block).len() > 1;
        }
    }

    /// The one value that a phi takes along the edges that are still possible.
    fn fold_phi(&mut self, phi: Id) -> Option<Id> {
        let (ctx, cfg) = (&*self.ctx, &self.flow.cfg);
        let home = cfg.block_of(ctx, phi)?;
        let (mut only, mut has_undefined) = (Id::NONE, false);
        for (value, from) in ctx.incoming(phi) {
            if value == phi || value == only || !self.is_live_edge(cfg.number(ctx, from), home) {
                continue;
            } else if ctx.op(value) == Op::Undef {
                has_undefined = true;
            } else if only.is_none() {
                only = value;
            } else if !(ctx.is_constant(value) && ctx.same_content(value, only)) {
                return None;
            }
        }
        if only.is_none() {
            return Some(self.ctx.undef(self.ctx.ty(phi)));
        }
        let precedes = |source: usize| source != home && self.dominators.dominates(source, home);
        (!has_undefined || cfg.block_of(ctx, only).is_none_or(precedes)).then_some(only)
    }

    /// A loop's phis were visited before what they get from the back edge.
    fn revisit_loop_phis(&mut self) {
        let cfg = &self.flow.cfg;
        self.block = cfg.blocks().len();
        let headers =
            cfg.numbers().rev().filter(|&block| cfg.predecessors(block).last().is_some_and(|&from| from >= block));
        for header in headers {
            for position in 0..if self.dominators.contains(header) { self.ctx.phis(cfg.label(header)).len() } else { 0 }
            {
                let phi = self.ctx.insts(cfg.label(header))[position];
                if let Some(value) =
                    self.fold_phi(phi).filter(|&value| self.jobs.algebra || self.ctx.is_constant(value))
                {
                    self.replace(phi, value);
                    (self.outcome.unfinished, self.left_stale) = (true, true);
                }
            }
        }
    }
}
