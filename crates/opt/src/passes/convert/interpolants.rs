//! HLSL compilers give `InterpolateAt…` a copy of an input, where it needs the input itself. This follows
//! the copy back. Where it was put together from several inputs, or chosen among them, each is
//! interpolated, and the results are put together or chosen in the same way.

use crate::analysis::memory::is_ordinary;
use crate::analysis::parts::constant_path;
use crate::analysis::users::LocalUsers;
use crate::editor::{Budget, Editor, Session, select};
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability, ExtSet, GlslOp, Op, StorageClass};
use spirel_ir::{Builder, Chain, Context, Id, Operand};
use std::collections::BTreeMap;
use std::rc::Rc;

/// The operand that is interpolated.
const INTERPOLANT: usize = 2;
/// The most values that are followed for one instruction, and about what each adds.
const MOST_STEPS: u32 = 256;
const STEP_WORDS: usize = 20;

/// What an instruction interpolates, unless that is an input already.
pub(crate) fn copied_interpolant(ctx: &Context, inst: Id) -> Option<Id> {
    let (set, number) = ctx.ext_inst(inst)?;
    let ops = [GlslOp::InterpolateAtCentroid, GlslOp::InterpolateAtSample, GlslOp::InterpolateAtOffset];
    let given = (set == ExtSet::Glsl && ops.contains(&GlslOp(number))).then(|| ctx.arg(inst, INTERPOLANT))?;
    (!ctx.is_pointer_type(ctx.ty(given)) || ctx.class_of(given) != StorageClass::Input).then_some(given)
}

/// DXC interpolates a local variable. Its value can be followed back, as glslang's is.
pub(crate) fn load_local_interpolants(s: &mut Session) {
    if s.ctx.has_capability(Capability::InterpolationFunction) {
        s.rebuild(|b, inst| {
            if let Some(pointer) = copied_interpolant(b, inst).filter(|&given| b.op(b.ty(given)) == Op::TypePointer) {
                let value = b.load(pointer);
                b.set_arg(inst, INTERPOLANT, value);
            }
        });
    }
}

/// Returns whether anything changed.
pub(crate) fn fix_interpolants(s: &mut Session) -> bool {
    let mut changed = false;
    for function in s.definitions() {
        if s.ctx.function_insts(function).any(|inst| copied_interpolant(s.ctx, inst).is_some()) {
            changed |= s.edit(function, fix_function);
        }
    }
    changed
}

fn fix_function(e: &mut Editor) -> bool {
    let (held, mut changed) = (held_values(e), false);
    e.ctx.rebuild_function(e.function, |b, inst| {
        let Some(given) = copied_interpolant(b, inst) else { return };
        let mut tracer = Tracer { inst, held: &held, budget: e.budget, steps_left: MOST_STEPS };
        if let Some(value) = tracer.interpolate(b, given, &[]) {
            b.replace(inst, value);
            changed = true;
        }
    });
    changed
}

/// Constant indices into a composite, and the value that is there.
type Part = (Vec<u32>, Id);

/// For each load of a local variable that comes after all stores to it, what those store.
fn held_values(e: &mut Editor) -> FxHashMap<Id, Rc<[Part]>> {
    let (flow, ctx, positions) = (e.flow(), &*e.ctx, &mut *e.numbers);
    ctx.function_insts(e.function).zip(0..).for_each(|(inst, position)| positions.set(inst, position));
    let precedes = |a: Id, b: Id| match [a, b].map(|inst| flow.cfg.block_of(ctx, inst).unwrap_or(0)) {
        [home, block] if home == block => positions.get(a) < positions.get(b),
        [home, block] => flow.dominators().dominates(home, block),
    };
    let users = LocalUsers::new(ctx, e.function, |id| ctx.is_pointer_type(ctx.ty(id)));
    let mut held = FxHashMap::default();
    let starts_empty = |&&inst: &&Id| ctx.op(inst) == Op::Variable && ctx.initializer(inst).is_none();
    for &variable in ctx.insts(flow.cfg.label(0)).iter().filter(starts_empty) {
        let accesses = users.of(variable).iter().flat_map(|user| match ctx.chain(*user).is_some_and(Chain::is_plain) {
            true => users.of(*user),
            false => std::slice::from_ref(user),
        });
        let (loads, others): (Vec<Id>, Vec<Id>) = accesses.partition(|&&access| ctx.op(access) == Op::Load);
        let as_part = |&store: &Id| {
            (ctx.op(store) == Op::Store && !ctx.is_pointer_type(ctx.ty(ctx.stored(store)))).then_some(())?;
            let pointer = ctx.pointer(store);
            let path = if pointer == variable { Vec::new() } else { constant_path(ctx, pointer)?.to_vec() };
            Some((path, ctx.stored(store)))
        };
        let parts = others.iter().map(as_part).collect::<Option<Rc<[Part]>>>();
        let Some(parts) = parts.filter(|parts| parts.len() <= MOST_STEPS as usize) else { continue };
        let is_settled = |&load: &Id| is_ordinary(ctx, load) && others.iter().all(|&store| precedes(store, load));
        held.extend(loads.into_iter().filter(is_settled).map(|load| (load, Rc::clone(&parts))));
    }
    held
}

struct Tracer<'a> {
    /// The interpolation that is replaced.
    inst: Id,
    held: &'a FxHashMap<Id, Rc<[Part]>>,
    budget: &'a mut Budget,
    steps_left: u32,
}

impl Tracer<'_> {
    /// Interpolates the part of `value` that `path` leads to.
    fn interpolate(&mut self, b: &mut Builder, value: Id, path: &[Operand]) -> Option<Id> {
        self.steps_left = self.steps_left.checked_sub(1).filter(|_| self.budget.spend(STEP_WORDS))?;
        let has_lanes = b.lane_count(b.ty(value)).is_some();
        match b.op(value) {
            Op::CompositeExtract | Op::VectorExtractDynamic | Op::CopyObject => {
                let longer: Vec<Operand> = b.operands(value).skip(1).chain(path.iter().copied()).collect();
                self.interpolate(b, b.arg(value, 0), &longer)
            }
            Op::Load if b.class_of(b.pointer(value)) == StorageClass::Input => Some(self.at_input(b, value, path)),
            Op::Load => {
                let longer: Vec<Operand> = b.indices(b.pointer(value)).map(Operand::Id).chain(path.to_vec()).collect();
                self.pick(b, self.held.get(&value)?, &longer)
            }
            Op::VectorShuffle | Op::CompositeConstruct | Op::CompositeInsert | Op::Select if has_lanes => {
                let (lanes, scalar) = (self.move_lanes(b, value)?, b.scalar_type(b.ty(value))?);
                Some(match path.first() {
                    None => lanes,
                    Some(&Operand::Literal(lane)) => b.extract(lanes, &[lane]),
                    Some(&Operand::Id(lane)) => b.add(Op::VectorExtractDynamic, scalar, &[lanes, lane], &[]),
                })
            }
            Op::Select => {
                let [yes, no] = [1, 2].map(|side| self.interpolate(b, b.arg(value, side), path));
                let condition = b.arg(value, 0);
                Some(select(b, condition, yes?, no?))
            }
            Op::CompositeConstruct => {
                let parts: Vec<Part> = b.args(value).zip(0..).map(|(part, index)| (vec![index], part)).collect();
                self.pick(b, &parts, path)
            }
            // A constant is the same all over the fragment.
            _ => (b.is_constant(value) || b.op(value) == Op::Undef).then_some(value).filter(|_| path.is_empty()),
        }
    }

    fn at_input(&self, b: &mut Builder, load: Id, path: &[Operand]) -> Id {
        let as_id = |&index: &Operand| match index {
            Operand::Id(index) => index,
            Operand::Literal(index) => b.constant_u32(index),
        };
        let indices: Vec<Id> = path.iter().map(as_id).collect();
        let pointer = if indices.is_empty() { b.pointer(load) } else { b.access(b.pointer(load), &indices) };
        let (copy, ty) = (b.clone_inst(self.inst), b.pointee_of(pointer));
        b.set_ty(copy, ty);
        b.set_arg(copy, INTERPOLANT, pointer);
        b.place(copy)
    }

    /// Repeats an instruction that only moves lanes, on its operands' interpolations.
    fn move_lanes(&mut self, b: &mut Builder, value: Id) -> Option<Id> {
        let (copy, mut done) = (b.clone_inst(value), FxHashMap::default());
        let conditions = usize::from(b.op(value) == Op::Select);
        for (position, operand) in b.args(value).enumerate().skip(conditions).collect::<Vec<_>>() {
            let interpolated = (*done.entry(operand).or_insert_with(|| self.interpolate(b, operand, &[])))?;
            b.set_arg(copy, position, interpolated);
        }
        Some(b.place(copy))
    }

    /// Follows a path into a struct, array or matrix that was put together from parts.
    fn pick(&mut self, b: &mut Builder, parts: &[Part], path: &[Operand]) -> Option<Id> {
        if let [(place, whole)] = parts
            && place.is_empty()
        {
            return self.interpolate(b, *whole, path);
        }
        let mut elements = BTreeMap::<u32, Vec<Part>>::new();
        for (place, value) in parts {
            let (&first, inner) = place.split_first()?;
            elements.entry(first).or_default().push((inner.to_vec(), *value));
        }
        let (&first, rest) = path.split_first()?;
        let index = match first {
            Operand::Id(index) if b.int_value(index).is_none() => index,
            Operand::Id(index) => return self.pick(b, elements.get(&b.int_value(index)?.try_into().ok()?)?, rest),
            Operand::Literal(index) => return self.pick(b, elements.get(&index)?, rest),
        };
        let (index_type, bool_type) = (b.ty(index), b.type_bool());
        let mut picked = self.pick(b, &elements.pop_first()?.1, rest)?;
        for (number, element) in elements {
            let (own, number) = (self.pick(b, &element, rest)?, b.constant(index_type, number.into()));
            let is_picked = b.add(Op::IEqual, bool_type, &[index, number], &[]);
            picked = select(b, is_picked, own, picked);
        }
        Some(picked)
    }
}
