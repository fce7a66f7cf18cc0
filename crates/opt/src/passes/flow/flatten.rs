//! If-conversion: a selection whose arms are short and harmless becomes straight code and selects.
//! One marked `Flatten` does so at any length, with the selections within it.

use crate::analysis::memory::{Space, freely_loaded, is_always_loadable, space_of};
use crate::analysis::parts::variable_around;
use crate::analysis::safety::{is_safe, is_speculable};
use crate::editor::{Editor, is_selectable, select};
use smallvec::SmallVec;
use spirel_grammar::{Op, SelectionControl, StorageClass};
use spirel_ir::{Changes, Choice, Context, Flow, Id, Raw, Traits};

/// How many instructions of one arm may come to run always.
const MOST_SPECULATED: usize = 8;

struct Arm {
    blocks: SmallVec<[Id; 2]>,
    /// The block that branches to the join.
    last: Id,
    join: usize,
}

struct Flattener<'f> {
    flow: &'f Flow,
    /// The joins of the selections that are gone.
    flattened: Vec<bool>,
}

fn is_light(e: &Editor, inst: Id) -> bool {
    is_speculable(e.ctx, inst) || (e.ctx.op(inst) == Op::Load && is_always_loadable(e.ctx, &e.facts, inst))
}

/// Whether an instruction may run in vain where the author asked for that. The author then also
/// vouches that the descriptors which it names by constants are bound.
fn is_safe_on_request(e: &Editor, inst: Id) -> bool {
    let ctx = &*e.ctx;
    let by_operation = match ctx.op(inst) {
        Op::Load => freely_loaded(ctx, inst)
            .is_some_and(|root| matches!(space_of(ctx, &e.facts, root), Space::ReadOnly | Space::Local)),
        Op::SampledImage | Op::Image => true,
        Op::ImageFetch | Op::ImageSparseFetch => false,
        // Sampling, and derivatives, which are only more defined with more neighbours.
        _ => {
            ctx.traits(inst).has(Traits::TOTAL)
                && ctx.effects(inst).is_removable()
                && ctx.element_count(ctx.ty(inst)).is_some()
        }
    };
    let takes_known_handles =
        || ctx.args(inst).all(|arg| !ctx.contents(ctx.ty(arg)).handle || is_fixed_handle(ctx, arg));
    (by_operation && ctx.allows(inst, Changes::SPECULATE) && takes_known_handles()) || is_safe(ctx, inst)
}

/// Whether a handle is the same in all invocations and within bounds, whatever a branch tests.
fn is_fixed_handle(ctx: &Context, handle: Id) -> bool {
    let is_bound = |handle: Id| {
        ctx.op(handle) == Op::Load
            && variable_around(ctx, ctx.pointer(handle))
                .is_some_and(|root| ctx.class_of(root) == StorageClass::UniformConstant)
    };
    let combined = if ctx.op(handle) == Op::Image { ctx.arg(handle, 0) } else { handle };
    if ctx.op(combined) == Op::SampledImage { ctx.args(combined).all(is_bound) } else { is_bound(combined) }
}

/// For each block, whether it heads a selection that is marked `Flatten`, or lies within one that can be flattened whole.
fn requested(e: &Editor, Flow { cfg, constructs, .. }: &Flow) -> Vec<bool> {
    let ctx = &*e.ctx;
    let is_marked = |block: usize| {
        ctx.merge(cfg.label(block))
            .is_some_and(|merge| merge.continue_target.is_none() && merge.control & SelectionControl::Flatten.0 != 0)
    };
    let mut is_requested: Vec<bool> = cfg.numbers().map(is_marked).collect();
    if !is_requested.contains(&true) {
        return is_requested;
    }
    let may_run_always = |&inst: &Id| match ctx.op(inst) {
        Op::Phi | Op::Branch | Op::BranchConditional => true,
        Op::SelectionMerge => ctx.literal(inst, 1) & SelectionControl::DontFlatten.0 == 0,
        _ => ctx.is_debug(inst) || is_light(e, inst) || is_safe_on_request(e, inst),
    };
    let mut has_obstacle = vec![false; is_requested.len()];
    for (block, header) in cfg.numbers().rev().filter_map(|block| Some((block, constructs.header(block)?))) {
        let leaves = |&next: &usize| next < block || cfg.merge(header).is_none_or(|merge| next > merge);
        has_obstacle[header] |= has_obstacle[block]
            || cfg.successors(block).iter().any(leaves)
            || !ctx.insts(cfg.label(block)).iter().all(may_run_always);
    }
    for block in cfg.numbers() {
        is_requested[block] |=
            constructs.header(block).is_some_and(|header| is_requested[header] && !has_obstacle[header]);
    }
    is_requested
}

impl Flattener<'_> {
    /// Follows an arm from its first block to where paths join, if it is a straight run that may be speculated.
    fn read_arm(&self, e: &Editor, header: usize, first: Id, is_requested: bool) -> Option<Arm> {
        let (ctx, Flow { cfg, constructs, .. }) = (&*e.ctx, self.flow);
        let mut room = MOST_SPECULATED;
        let mut arm = Arm { blocks: SmallVec::new(), last: cfg.label(header), join: cfg.number(ctx, first) };
        while self.flattened[arm.join] || (cfg.predecessors(arm.join).len() == 1 && !constructs.has_role(arm.join)) {
            let label = cfg.label(arm.join);
            let (&branch, body) = ctx.insts(label).split_last()?;
            (arm.join > header && ctx.op(branch) == Op::Branch).then_some(())?;
            for &inst in body.iter().filter(|&&inst| !ctx.is_debug(inst) && !ctx.is_removed(inst)) {
                room = if is_requested { room } else { room.checked_sub(1)? };
                (is_light(e, inst) || (is_requested && is_safe_on_request(e, inst))).then_some(())?;
            }
            arm.blocks.push(label);
            (arm.last, arm.join) = (label, cfg.number(ctx, ctx.arg(branch, 0)));
        }
        Some(arm)
    }

    fn flatten(&mut self, e: &mut Editor, header: usize, is_requested: bool) -> Option<()> {
        let (ctx, cfg) = (&*e.ctx, &self.flow.cfg);
        let label = cfg.label(header);
        let (Choice { condition, yes, no }, merge) = (ctx.choice(ctx.terminator(label))?, ctx.merge(label));
        let is_allowed = match merge {
            Some(merge) => merge.continue_target.is_none() && merge.control & SelectionControl::DontFlatten.0 == 0,
            None => !cfg.is_structured(),
        };
        let yes = is_allowed.then(|| self.read_arm(e, header, yes, is_requested))??;
        let no = self.read_arm(e, header, no, is_requested)?;
        let (join, join_label) = (yes.join, cfg.label(yes.join));
        let phis: SmallVec<[Id; 4]> = ctx.phis(join_label).into();
        let is_diamond = no.join == join && join > header && yes.last != no.last && cfg.predecessors(join).len() == 2;
        let can_select = |&phi: &Id| is_selectable(ctx, &e.facts, ctx.ty(phi)) && ctx.allows(phi, Changes::FOLD);
        (is_diamond && merge.is_none_or(|merge| merge.block == join_label) && phis.iter().all(can_select))
            .then_some(())?;

        e.ctx.build_at(label, e.ctx.body_end(label), |b| {
            for &block in yes.blocks.iter().chain(&no.blocks) {
                for inst in b.take_insts(block) {
                    // What an arm says about variables holds only if it is taken.
                    if b.op(inst) != Op::Branch && !b.is_debug(inst) && !b.is_removed(inst) {
                        b.append(label, inst);
                    }
                }
            }
            for &phi in &phis {
                let [yes, no] = [yes.last, no.last].map(|from| b.incoming_from(phi, from).unwrap_or_default());
                let selected = select(b, condition, yes, no);
                b.share_decorations(phi, selected);
                b.replace(phi, selected);
            }
        });
        yes.blocks.iter().chain(&no.blocks).for_each(|&block| e.remove_block(block));
        e.end_in_branch(label, join_label);
        self.flattened[join] = true;
        Some(())
    }
}

pub(crate) fn flatten(e: &mut Editor) -> bool {
    let flow = e.flow();
    let cfg = &flow.cfg;
    let is_requested = requested(e, &flow);
    let mut flattener = Flattener { flow: &flow, flattened: vec![false; cfg.blocks().len()] };
    for header in cfg.numbers().rev().filter(|&block| cfg.is_reachable(block) && cfg.successors(block).len() == 2) {
        flattener.flatten(e, header, is_requested[header]);
    }
    flattener.flattened.contains(&true)
}
