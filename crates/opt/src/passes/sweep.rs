//! Removes what does not contribute to a function's effects: instructions, components of composites,
//! stores that nothing loads, and whole selections and loops.

use crate::analysis::facts::Facts;
use crate::analysis::globals::shares_workgroup_memory;
use crate::analysis::memory::{effects, is_volatile, may_be_awaited, may_call};
use crate::analysis::parts::NO_LANE;
use crate::analysis::safety::is_lanewise;
use crate::editor::Editor;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Op, ShaderDebugOp, StorageClass};
use spirel_ir::{CallGraph, Changes, Context, Effects, Flow, Id, Raw, Table, Traits};

/// A mask with a bit for each live part of a value. Parts from the last bit on share it.
const WHOLE: u32 = u32::MAX;

#[inline]
fn bit(part: u32) -> u32 {
    1 << part.min(31)
}

/// What may go.
#[derive(Clone, Copy)]
pub(crate) struct Sweep {
    /// Stores, variables and control flow. Without this, only values that nothing uses.
    pub code: bool,
    pub components: bool,
    /// Nothing but this function runs in the invocation, so Private and Workgroup variables are its own.
    pub is_alone: bool,
}

impl Sweep {
    pub const ALL: Sweep = Sweep { code: true, components: true, is_alone: false };
}

/// The entry points that run no other function, and that no other runs.
pub(crate) fn lone_entries(ctx: &Context, facts: &Facts) -> FxHashSet<Id> {
    let mut entries: FxHashSet<Id> = ctx.entry_functions().collect();
    if ctx.functions().len() > entries.len() {
        let graph = CallGraph::new(ctx);
        let calls_any = |function: Id| ctx.function_insts(function).any(|inst| may_call(ctx, facts, inst));
        entries.retain(|&entry| graph.calls_of(entry).is_empty() && !calls_any(entry));
    }
    entries
}

struct Marker<'s> {
    ctx: &'s Context,
    facts: Facts,
    flow: &'s Flow,
    sweep: Sweep,
    /// With [`Sweep::is_alone`], the global variables that are not the function's own all the same.
    escaping: Option<&'s FxHashSet<Id>>,
    live: &'s mut Table<u32>,
    pending: Vec<Id>,
    /// For a variable, its latest store in `stores`, each of which links to the one before.
    last_store: FxHashMap<Id, usize>,
    stores: Vec<(Id, Option<usize>)>,
    live_blocks: Vec<bool>,
    /// For a header, the first block directly within its construct, and for such a block the next.
    first_inner: Vec<usize>,
    next_inner: Vec<usize>,
}

/// Returns whether the control flow changed. Every block must be structurally reachable.
pub(crate) fn sweep(e: &mut Editor, sweep: Sweep) -> bool {
    let flow = &*e.flow();
    let count = flow.cfg.blocks().len();
    e.numbers.clear();
    let (pending, last_store, stores) = (Vec::with_capacity(64), FxHashMap::default(), Vec::new());
    let (live_blocks, first_inner, next_inner) = (vec![false; count], vec![0; count], vec![0; count]);
    let mut marker = Marker {
        ctx: e.ctx,
        facts: e.facts,
        flow,
        sweep,
        escaping: sweep.is_alone.then(|| e.shared.escaping(e.ctx)),
        live: e.numbers,
        pending,
        last_store,
        stores,
        live_blocks,
        first_inner,
        next_inner,
    };
    marker.mark_roots();
    while let Some(inst) = marker.pending.pop() {
        marker.propagate(inst);
    }
    remove_dead(e, flow, sweep)
}

impl Marker<'_> {
    fn mark_roots(&mut self) {
        let (ctx, cfg) = (self.ctx, &self.flow.cfg);
        let mut roots = Vec::new();
        for block in cfg.numbers() {
            let (label, header) = (cfg.label(block), self.flow.constructs.header(block));
            if let Some(header) = header {
                self.next_inner[block] = std::mem::replace(&mut self.first_inner[header], block);
            }
            let own_loop = cfg.continue_target(block).map(|_| block).or(self.flow.constructs.loop_header(block));
            for &inst in ctx.insts(label) {
                match self.stored_variable(inst) {
                    Some(variable) => self.stores.push((inst, self.last_store.insert(variable, self.stores.len()))),
                    None if ctx.op(inst) == Op::Unreachable => {}
                    None if let effects = effects(ctx, inst)
                        && effects.is_removable() =>
                    {
                        // A loop may be waiting for another invocation's store.
                        let waits = |_: &usize| effects.has(Effects::READS) && may_be_awaited(ctx, &self.facts, inst);
                        roots.extend(own_loop.filter(waits).map(|header| ctx.terminator(cfg.label(header))));
                    }
                    None => roots.push(inst),
                }
            }
            // An idle loop that never ends becomes a return, which a continue construct cannot hold.
            let is_needed = cfg
                .merge(block)
                .map_or(header.is_none(), |merge| self.flow.constructs.in_continue(block) && !cfg.is_reachable(merge));
            if is_needed || !self.sweep.code {
                roots.push(ctx.terminator(label));
            }
        }
        roots.into_iter().for_each(|root| self.mark(root, WHOLE));
    }

    /// The variable that an instruction only writes, if no one outside the function can read it.
    #[inline]
    fn stored_variable(&self, inst: Id) -> Option<Id> {
        let ctx = self.ctx;
        let is_plain_copy = || ctx.op(inst) == Op::CopyMemory && ctx.arg_count(inst) == 2;
        let root = (self.sweep.code && (ctx.op(inst) == Op::Store || is_plain_copy()))
            .then(|| ctx.near_root(ctx.pointer(inst)))?;
        let is_named_only_here = || self.escaping.is_some_and(|escaping| !escaping.contains(&root));
        let is_own = match ctx.class_of(root) {
            StorageClass::Function => true,
            StorageClass::Private => is_named_only_here(),
            StorageClass::Workgroup => is_named_only_here() && !shares_workgroup_memory(ctx, root),
            _ => false,
        };
        (is_own && ctx.op(root) == Op::Variable && !is_volatile(ctx, inst) && ctx.allows(root, Changes::REMOVE))
            .then_some(root)
    }

    #[inline]
    fn mark(&mut self, value: Id, parts: u32) {
        let before = self.live.get(value);
        if before | parts != before {
            self.live.set(value, before | parts);
            // Of what is outside the function, only a variable leads to more.
            if self.ctx.parent(value).is_some() || self.ctx.op(value) == Op::Variable {
                self.pending.push(value);
            }
        }
    }

    fn mark_branch(&mut self, block: usize) {
        self.mark(self.ctx.terminator(self.flow.cfg.label(block)), WHOLE);
    }

    #[inline]
    fn propagate(&mut self, inst: Id) {
        let (ctx, cfg, op) = (self.ctx, &self.flow.cfg, self.ctx.op(inst));
        if op == Op::Variable {
            let mut next = self.last_store.remove(&inst);
            while let Some((store, before)) = next.map(|index| self.stores[index]) {
                self.mark(store, WHOLE);
                next = before;
            }
        }
        let Some(block) = cfg.block_of(ctx, inst) else { return };
        if !std::mem::replace(&mut self.live_blocks[block], true) {
            // A loop's header runs as often as the loop.
            let own_loop = cfg.continue_target(block).map(|_| block);
            [own_loop, self.flow.constructs.header(block)]
                .into_iter()
                .flatten()
                .for_each(|header| self.mark_branch(header));
        }
        match op {
            Op::Phi => cfg.predecessors(block).iter().for_each(|&from| self.mark_branch(from)),
            Op::Branch | Op::BranchConditional | Op::Switch => {
                if cfg.merge(block).is_some() {
                    self.mark_construct(block);
                }
                return if op != Op::Branch {
                    self.mark(ctx.arg(inst, 0), WHOLE)
                };
            }
            _ => {}
        }
        match self.live.get(inst) {
            _ if !self.sweep.components => ctx.args(inst).for_each(|arg| self.mark(arg, WHOLE)),
            parts => self.mark_operands(inst, parts),
        }
    }

    /// A live construct needs its own branches, and every break and continue, however deep.
    fn mark_construct(&mut self, header: usize) {
        let cfg = &self.flow.cfg;
        for exit in [cfg.merge(header), cfg.continue_target(header)].into_iter().flatten() {
            cfg.predecessors(exit).iter().for_each(|&from| self.mark_branch(from));
        }
        let mut inner = self.first_inner[header];
        while inner != 0 {
            if cfg.merge(inner).is_none() {
                self.mark_branch(inner);
            }
            inner = self.next_inner[inner];
        }
    }

    /// Marks the parts of the operands that the live `parts` of the result come from.
    #[inline]
    fn mark_operands(&mut self, inst: Id, parts: u32) {
        let ctx = self.ctx;
        match ctx.op(inst) {
            _ if !ctx.allows(inst, Changes::SPECULATE) => ctx.args(inst).for_each(|arg| self.mark(arg, WHOLE)),
            Op::CompositeExtract => self.mark(ctx.arg(inst, 0), bit(ctx.literal(inst, 1))),
            Op::CompositeInsert => {
                let index = ctx.literal(inst, 2);
                let overwritten = if ctx.arg_count(inst) == 3 && index < 31 { bit(index) } else { 0 };
                self.mark(ctx.arg(inst, 0), if parts & bit(index) == 0 { 0 } else { WHOLE });
                self.mark(ctx.arg(inst, 1), parts & !overwritten & all_parts(ctx, inst));
            }
            Op::VectorShuffle if let Some(first_lanes) = ctx.lane_count(ctx.ty(ctx.arg(inst, 0))) => {
                for (&pick, _) in ctx.words(inst)[2..]
                    .iter()
                    .zip(0..)
                    .filter(|&(&pick, lane)| pick != NO_LANE && parts & bit(lane) != 0)
                {
                    self.mark(
                        ctx.arg(inst, usize::from(pick >= first_lanes)),
                        bit(pick.checked_sub(first_lanes).unwrap_or(pick)),
                    );
                }
            }
            _ if parts == WHOLE => ctx.args(inst).for_each(|arg| self.mark(arg, WHOLE)),
            Op::CompositeConstruct if ctx.element_count(ctx.ty(inst)).is_some() => {
                let (is_vector, mut first) = (ctx.op(ctx.ty(inst)) == Op::TypeVector, Some(0));
                for part in ctx.args(inst) {
                    let lanes = if is_vector { ctx.lane_count(ctx.ty(part)) } else { Some(1) };
                    let own = match first.zip(lanes) {
                        Some((first, 1)) => WHOLE * u32::from(parts & bit(first) != 0),
                        Some((first, lanes)) if first + lanes < u32::BITS => parts >> first & ((1 << lanes) - 1),
                        _ => WHOLE,
                    };
                    self.mark(part, own);
                    first = first.zip(lanes).map(|(first, lanes)| first + lanes);
                }
            }
            Op::Phi | Op::CopyObject => ctx.args(inst).for_each(|arg| self.mark(arg, parts)),
            _ => {
                // Dividing by an undefined lane is undefined even if that lane of the result is unused.
                let is_safe = is_lanewise(ctx, inst) && ctx.traits(inst).has(Traits::SAFE);
                ctx.args(inst).for_each(|arg| {
                    self.mark(arg, if is_safe && ctx.op(ctx.ty(arg)) == Op::TypeVector { parts } else { WHOLE })
                });
            }
        }
    }
}

/// The bits that stand for a part of a value.
fn all_parts(ctx: &Context, value: Id) -> u32 {
    ctx.element_count(ctx.ty(value)).filter(|&count| count < 32).map_or(WHOLE, |count| (1 << count) - 1)
}

fn remove_dead(e: &mut Editor, flow: &Flow, sweep: Sweep) -> bool {
    // Where no other pass follows to fold it, an insert forgets a composite of which nothing else is read.
    let (cfg, cuts_inserts) = (&flow.cfg, !sweep.code);
    let (mut changed, mut skip_to) = (false, 0);
    for block in cfg.numbers() {
        let label = cfg.label(block);
        if block < skip_to {
            e.remove_block(label);
            continue;
        }
        if let Some(merge) = cfg.merge(block).filter(|_| e.numbers.get(e.ctx.terminator(label)) == 0) {
            e.take_merge(label);
            e.end_in_branch(label, cfg.label(merge));
            if !cfg.is_reachable(merge) {
                e.end_in_return(cfg.label(merge));
            }
            (changed, skip_to) = (true, merge);
        }
        let (ctx, live) = (&mut *e.ctx, &*e.numbers);
        let is_dead = |ctx: &Context, value: Id| live.get(value) == 0 && ctx.op(ctx.parent(value)) == Op::Label;
        let mut insts = ctx.take_insts(label);
        insts.retain(|&inst| {
            let parts = live.get(inst);
            match ctx.op(inst) {
                Op::Branch | Op::SelectionMerge | Op::LoopMerge | Op::Unreachable | Op::Return | Op::ReturnValue => {
                    return true;
                }
                Op::ExtInst if ctx.is_debug(inst) => {
                    let describes_dead = ctx.args(inst).any(|arg| is_dead(ctx, arg));
                    if describes_dead && ctx.debug_op(inst) != Some(ShaderDebugOp::DebugValue) {
                        return false;
                    }
                }
                _ if parts == 0 => return false,
                Op::CompositeInsert
                    if parts & bit(ctx.literal(inst, 2)) == 0 && ctx.allows(inst, Changes::SPECULATE) =>
                {
                    ctx.replace(inst, ctx.arg(inst, 1));
                    return false;
                }
                Op::CompositeInsert
                    if cuts_inserts
                        && ctx.arg_count(inst) == 3
                        && parts & !bit(31) == bit(ctx.literal(inst, 2))
                        && ctx.op(ctx.ty(inst)) == Op::TypeVector =>
                {
                    let undefined = ctx.undef_like(inst);
                    ctx.set_arg(inst, 1, undefined);
                }
                Op::CompositeInsert | Op::VectorShuffle | Op::CompositeConstruct => {}
                _ => return true,
            }
            ctx.map_args(inst, |ctx, arg| if is_dead(ctx, arg) { ctx.undef_like(arg) } else { arg });
            true
        });
        ctx.restore_insts(label, insts);
    }
    if !changed {
        e.note_clean_lists();
    }
    changed
}
