//! Where invocation 0 zeroes workgroup arrays before the first barrier, as naga has it do, the whole
//! workgroup shares the work. A driver would otherwise write out a store for each element.

use crate::analysis::globals::shares_workgroup_memory;
use crate::analysis::memory::{Space, is_ordinary, space_of};
use crate::analysis::survey::{entries, model_of, number};
use crate::analysis::values::{splat_bits, value_of};
use crate::editor::{Cursor, Editor};
use spirel_grammar::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemorySemantics, Op, Scope, StorageClass,
};
use spirel_ir::{Builder, Changes, Choice, Context, Effects, Id, Section};
use std::collections::BTreeMap;

/// Fewer elements than this are not worth sharing out.
const FEWEST_ELEMENTS: u32 = 8;
/// The most runs that one variable is split into, and the deepest that one may lie.
const MOST_RUNS: usize = 32;
/// About what one run adds, in words.
const RUN_WORDS: usize = 64;

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Into an array of this length.
    Each(u32),
}

/// All the scalars, vectors or matrices that one path leads to.
struct Run {
    variable: Id,
    path: Vec<Step>,
    count: u32,
}

/// Returns whether anything changed. The function must be an entry point that nothing calls.
pub(crate) fn spread_zeroing(e: &mut Editor) -> bool {
    spread(e).is_some()
}

fn spread(e: &mut Editor) -> Option<()> {
    let (ctx, header) = (&*e.ctx, e.ctx.blocks(e.function)[0]);
    let (Choice { condition, yes: arm, no: join }, merge) = (ctx.choice(ctx.terminator(header))?, ctx.merge(header)?);
    (merge.block == join && arm != join && ctx.targets(arm).eq([join])).then_some(())?;
    // Under this model, a barrier would not order the other invocations' private stores.
    (!ctx.has_capability(Capability::VulkanMemoryModel)).then_some(())?;
    let (id, size) = (tested_id(ctx, condition)?, workgroup_size(ctx, e.function)?);
    // Until the barrier, nothing else may see or change the memory.
    let code = |block: Id| ctx.insts(block)[..ctx.body_end(block)].iter().copied().filter(|&inst| !ctx.is_debug(inst));
    let is_blind = |inst: Id| match ctx.op(inst) {
        Op::Load | Op::Store => space_of(ctx, &e.facts, ctx.pointer(inst)).bits() & Space::Workgroup.bits() == 0,
        _ => ctx.effects(inst) == Effects::PURE,
    };
    (code(header).all(is_blind) && is_full_barrier(ctx, code(join).find(|&inst| !is_blind(inst))?)).then_some(())?;
    code(arm).all(|inst| is_zeroing(ctx, inst)).then_some(())?;

    let (mut by_count, mut stores) = (BTreeMap::<u32, Vec<Run>>::new(), Vec::new());
    for store in code(arm) {
        let runs = runs_of(ctx, ctx.pointer(store)).filter(|runs| runs.iter().any(|run| run.count >= FEWEST_ELEMENTS));
        if let Some(runs) =
            runs.filter(|runs| runs.iter().all(|run| run.is_storable(e)) && e.budget.left() > runs.len() * RUN_WORDS)
        {
            stores.push(store);
            runs.into_iter().for_each(|run| by_count.entry(run.count).or_default().push(run));
        }
    }
    (!stores.is_empty() && e.budget.spend(by_count.values().flatten().count() * RUN_WORDS)).then_some(())?;
    stores.into_iter().for_each(|store| e.ctx.remove(store));
    e.open_before(
        |inst| inst == merge.inst,
        |e, inst, mut cursor| {
            let index = flat_index(&mut e.at(cursor), id, size);
            by_count
                .iter()
                .for_each(|(&count, runs)| share_out(e, &mut cursor, index, (count, size.iter().product()), runs));
            let rest = e.ctx.parent(inst);
            e.at(cursor).branch(rest);
        },
    );
    Some(())
}

/// The local invocation's index or id, if the condition is that it is zero.
fn tested_id(ctx: &Context, condition: Id) -> Option<Id> {
    let (test, built_in) = match ctx.op(condition) {
        Op::All => (ctx.arg(condition, 0), BuiltIn::LocalInvocationId),
        _ => (condition, BuiltIn::LocalInvocationIndex),
    };
    (ctx.op(test) == Op::IEqual && splat_bits(ctx, ctx.arg(test, 1))? == 0).then_some(())?;
    let id = Some(ctx.arg(test, 0)).filter(|&id| ctx.op(id) == Op::Load && ctx.width(ctx.ty(id)) == Some(32))?;
    (number(ctx, ctx.pointer(id), Decoration::BuiltIn)? == built_in.0).then_some(id)
}

/// The size of a compute shader's workgroup, unless it can be specialized.
fn workgroup_size(ctx: &Context, function: Id) -> Option<[u32; 3]> {
    let mut models =
        entries(ctx).into_iter().filter(|&entry| ctx.arg(entry, 1) == function).map(|entry| model_of(ctx, entry));
    models.all(|model| model == ExecutionModel::GLCompute).then_some(())?;
    let is_size = |&&id: &&Id| number(ctx, id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0);
    let size: Vec<u64> = match ctx.section(Section::Globals).iter().find(is_size) {
        Some(&constant) => value_of(ctx, constant)?.lanes.to_vec(),
        None => ctx.section(Section::Modes).iter().filter(|&&mode| ctx.arg(mode, 0) == function).find_map(|&mode| {
            match ExecutionMode(ctx.literal(mode, 1)) {
                ExecutionMode::LocalSize => Some(ctx.words(mode)[2..].iter().map(|&length| length.into()).collect()),
                ExecutionMode::LocalSizeId => ctx.args(mode).skip(1).map(|length| ctx.int_value(length)).collect(),
                _ => None,
            }
        })?,
    };
    let size: [u64; 3] = size.try_into().ok()?;
    size.iter().all(|length| (1..=1024).contains(length)).then(|| size.map(|length| length as u32))
}

/// Whether every invocation of the workgroup waits here, and then sees what the others wrote to its memory.
fn is_full_barrier(ctx: &Context, inst: Id) -> bool {
    let operand = |index: usize| ctx.int_value(ctx.arg(inst, index)).map(|value| value as u32);
    ctx.op(inst) == Op::ControlBarrier
        && [operand(0), operand(1)] == [Some(Scope::Workgroup.0); 2]
        && operand(2).is_some_and(|bits| {
            MemorySemantics(bits).contains(MemorySemantics::AcquireRelease | MemorySemantics::WorkgroupMemory)
        })
}

fn is_zeroing(ctx: &Context, inst: Id) -> bool {
    ctx.op(inst) == Op::Store && ctx.arg_count(inst) == 2 && is_ordinary(ctx, inst) && {
        let (variable, value) = (ctx.pointer(inst), ctx.stored(inst));
        ctx.op(variable) == Op::Variable
            && ctx.class_of(variable) == StorageClass::Workgroup
            && !shares_workgroup_memory(ctx, variable)
            && ctx.allows(variable, Changes::SUBSTITUTE)
            && is_zero(ctx, value)
    }
}

fn is_zero(ctx: &Context, constant: Id) -> bool {
    let (mut pending, mut seen) = (vec![constant], rustc_hash::FxHashSet::default());
    while let Some(part) = pending.pop() {
        match ctx.op(part) {
            Op::ConstantComposite => pending.extend(ctx.args(part).filter(|&inner| seen.insert(inner))),
            _ if splat_bits(ctx, part) == Some(0) => {}
            _ => return false,
        }
    }
    true
}

fn runs_of(ctx: &Context, variable: Id) -> Option<Vec<Run>> {
    let (mut pending, mut runs) = (vec![(ctx.pointee_of(variable), Vec::new(), 1u32)], Vec::new());
    while let Some((ty, path, count)) = pending.pop() {
        let within = |step: Step| [&path[..], &[step]].concat();
        match ctx.op(ty) {
            _ if pending.len() + runs.len() + path.len() > MOST_RUNS => return None,
            Op::TypeStruct => {
                pending.extend(ctx.args(ty).zip(0..).map(|(member, at)| (member, within(Step::Member(at)), count)))
            }
            Op::TypeArray => {
                let length = ctx.element_count(ty)?;
                let total = count.checked_mul(length).filter(|&total| total < 1 << 30)?;
                pending.push((ctx.element_type(ty, 0), within(Step::Each(length)), total));
            }
            _ => runs.push(Run { variable, path, count }),
        }
    }
    Some(runs)
}

fn flat_index(b: &mut Builder, id: Id, size: [u32; 3]) -> Id {
    let uint = b.type_int(32, false);
    if b.lane_count(b.ty(id)) == Some(1) {
        return if b.ty(id) == uint { id } else { b.add(Op::Bitcast, uint, &[id], &[]) };
    }
    let zero = b.constant_u32(0);
    (0..3).rev().filter(|&axis| size[axis] > 1).fold(zero, |outer, axis| {
        let (scaled, own) = (with_constant(b, Op::IMul, outer, size[axis]), b.extract(id, &[axis as u32]));
        b.add(Op::IAdd, uint, &[scaled, own], &[])
    })
}

fn with_constant(b: &mut Builder, op: Op, value: Id, constant: u32) -> Id {
    let ty = if op == Op::ULessThan { b.type_bool() } else { b.ty(value) };
    let constant = b.constant_u32(constant);
    b.add(op, ty, &[value, constant], &[])
}

/// Has each of `size` invocations zero every `size`th of the `count` places of these runs.
fn share_out(e: &mut Editor, cursor: &mut Cursor, index: Id, (count, size): (u32, u32), runs: &[Run]) {
    if count == size {
        return runs.iter().for_each(|run| run.store_zero(&mut e.at(*cursor), index));
    }
    let [body, end] = [(); 2].map(|()| e.add_block());
    let (mut test, mut place) = (*cursor, index);
    if count > size {
        test.block = e.add_block();
        e.at(*cursor).branch(test.block);
        place = e.join(test.block, e.ctx.ty(index), &[(index, cursor.block)]);
    }
    let is_within = with_constant(&mut e.at(test), Op::ULessThan, place, count);
    e.at(test).add(Op::BranchConditional, Id::NONE, &[is_within, body, end], &[]);
    let inner = Cursor { block: body, ..test };
    runs.iter().for_each(|run| run.store_zero(&mut e.at(inner), place));
    if count > size {
        let next = with_constant(&mut e.at(inner), Op::IAdd, place, size);
        e.at(inner).branch(test.block);
        e.add_incoming(place, next, body);
        e.add_loop_merge(test.block, end, body);
    } else {
        e.at(inner).branch(end);
        e.add_selection_merge(test.block, end);
    }
    cursor.block = end;
}

impl Run {
    fn is_storable(&self, e: &Editor) -> bool {
        let index = |step: &Step| if let Step::Member(at) = *step { at } else { 0 };
        e.facts.is_full_type(
            e.ctx,
            self.path.iter().fold(e.ctx.pointee_of(self.variable), |ty, step| e.ctx.element_type(ty, index(step))),
        )
    }

    fn store_zero(&self, b: &mut Builder, place: Id) {
        let mut stride = self.count;
        let index = |step: &Step| match *step {
            Step::Member(at) => b.constant_u32(at),
            Step::Each(length) => {
                let is_outermost = stride == self.count;
                stride /= length;
                let index = with_constant(b, Op::UDiv, place, stride);
                if is_outermost { index } else { with_constant(b, Op::UMod, index, length) }
            }
        };
        let indices: Vec<Id> = self.path.iter().map(index).collect();
        let pointer = b.access(self.variable, &indices);
        let ty = b.pointee_of(pointer);
        let zero = b.constant(ty, 0);
        b.store(pointer, zero);
    }
}
