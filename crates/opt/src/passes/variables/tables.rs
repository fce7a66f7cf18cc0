//! A local array whose every element is read from memory that never changes, by one formula of its
//! index, is no longer filled: the formula is computed where an element is used.

use super::fixed::Fixed;
use crate::analysis::memory::{is_ordinary, picks_descriptor};
use crate::analysis::uniform::may_load_again;
use crate::analysis::users::LocalUsers;
use crate::editor::Editor;
use crate::passes::loops::counts_from_zero;
use rustc_hash::FxHashMap;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Builder, Chain, Changes, Context, Flow, Id, Loop, Operand};

const MOST_ELEMENTS: u32 = 4096;
/// The most instructions in a formula.
const MOST_STEPS: u32 = 64;

/// An element's value, given its index.
enum Formula {
    Same(Id),
    /// `base + start + step * index`, in this type.
    Linear {
        ty: Id,
        base: Option<Id>,
        start: u64,
        step: u64,
    },
    /// An instruction like this one, on other operands.
    Like(Id, Vec<Formula>),
}

/// How an array is filled.
enum Filling {
    /// With these values, by these stores.
    Listed { values: Vec<Id>, stores: Vec<Id> },
    /// With this value, by a loop whose counter is the index.
    Looped { value: Id, counter: Id, of: Loop },
}

/// Returns whether anything changed. The arrays and what filled them are left for a sweep.
pub(crate) fn read_through_tables(e: &mut Editor) -> bool {
    let ctx = &*e.ctx;
    let is_table = |id: Id| {
        ctx.op(id) == Op::Variable
            && ctx.class_of(id) == StorageClass::Function
            && ctx.op(ctx.pointee_of(id)) == Op::TypeArray
            && ctx.initializer(id).is_none()
            && ctx.allows(id, Changes::SUBSTITUTE)
    };
    let first_block = ctx.insts(ctx.blocks(e.function)[0]);
    let tables: Vec<Id> = first_block.iter().copied().filter(|&inst| is_table(inst)).collect();
    if tables.is_empty() {
        return false;
    }
    let is_part = |id: Id| ctx.chain(id).is_some_and(|chain| is_table(chain.base));
    let users = LocalUsers::new(ctx, e.function, |id| is_table(id) || is_part(id));
    let (flow, mut fixed) = (e.flow(), Fixed::default());
    e.ctx.function_insts(e.function).zip(0..).for_each(|(inst, position)| e.numbers.set(inst, position));
    let (mut formulas, mut reads) = (Vec::new(), FxHashMap::default());
    for table in tables {
        if let Some((formula, loads)) = plan(e, &flow, &users, &mut fixed, table) {
            reads.extend(loads.into_iter().map(|load| (load, formulas.len())));
            formulas.push(formula);
        }
    }
    if reads.is_empty() {
        return false;
    }
    e.ctx.rebuild_function(e.function, |b, inst| {
        let Some(&number) = reads.get(&inst) else { return };
        let indices: Vec<Id> = b.indices(b.pointer(inst)).collect();
        let path: Vec<u32> = indices[1..].iter().filter_map(|&index| b.int_value(index)).map(|at| at as u32).collect();
        let element = formulas[number].compute(b, indices[0]);
        let value = if path.is_empty() { element } else { b.extract(element, &path) };
        b.replace(inst, value);
    });
    true
}

/// A table's formula, and the loads that it can stand in for.
fn plan(e: &mut Editor, flow: &Flow, users: &LocalUsers, fixed: &mut Fixed, table: Id) -> Option<(Formula, Vec<Id>)> {
    let ctx = &*e.ctx;
    let count = ctx.element_count(ctx.pointee_of(table)).filter(|count| (2..=MOST_ELEMENTS).contains(count))?;
    let (mut stores, mut loads) = (Vec::new(), Vec::new());
    for &user in users.of(table) {
        let is_part = ctx.chain(user).is_some_and(Chain::is_step) && ctx.indices(user).len() > 0;
        for &access in if is_part { users.of(user) } else { std::slice::from_ref(&user) } {
            match ctx.op(access) {
                Op::Store if is_ordinary(ctx, access) && !ctx.is_pointer_type(ctx.ty(ctx.stored(access))) => {
                    stores.push(access)
                }
                Op::Load if is_part && is_ordinary(ctx, access) && picks_known_part(ctx, user) => loads.push(access),
                _ => return None,
            }
        }
    }
    let filling =
        filling(e, flow, table, count, stores).filter(|_| !loads.is_empty() && loads.len() <= count as usize)?;
    loads.iter().all(|&load| follows(e, flow, &filling, load)).then_some(())?;
    let mut search = Search { e, flow, fixed, room: MOST_STEPS, repeated: Vec::new() };
    let formula = match filling {
        Filling::Listed { values, .. } => search.fit(&values)?,
        Filling::Looped { value, counter, of } => search.trace(value, counter, of)?,
    };
    // The table's loads all run in one loop.
    let Search { e, repeated, .. } = search;
    let may_repeat = |&load: &Id| may_load_again(e.ctx, &e.facts, flow, load, loads[0]);
    (!repeated.is_empty() && repeated.iter().all(may_repeat)).then_some((formula, loads))
}

/// Whether only the first index of a chain varies, and that has the usual width.
fn picks_known_part(ctx: &Context, chain: Id) -> bool {
    let mut ty = ctx.element_type(ctx.pointee_of(ctx.arg(chain, 0)), 0);
    let mut indices = ctx.indices(chain);
    indices.next().is_some_and(|first| ctx.width(ctx.ty(first)) == Some(32))
        && indices.all(|index| {
            let at = ctx.int_value(index).filter(|&at| Some(at) < ctx.element_count(ty).map(u64::from));
            at.inspect(|&at| ty = ctx.element_type(ty, at as u32)).is_some()
        })
}

fn filling(e: &Editor, flow: &Flow, table: Id, count: u32, stores: Vec<Id>) -> Option<Filling> {
    let ctx = &*e.ctx;
    let index = |store: Id| Some(ctx.indices(ctx.pointer(store))).filter(|all| all.len() == 1)?.next();
    if let [store] = stores[..] {
        let value = ctx.stored(store);
        if ctx.pointer(store) == table {
            return (ctx.op(value) == Op::CompositeConstruct)
                .then(|| Filling::Listed { values: ctx.args(value).collect(), stores });
        }
        let counter = index(store)?;
        let of = counts_from_zero(ctx, &e.facts, flow, counter, store, count as usize)?;
        return Some(Filling::Looped { value, counter, of });
    }
    let mut values = vec![Id::NONE; stores.len()];
    for &store in &stores {
        *values.get_mut(ctx.int_value(index(store)?)? as usize)? = ctx.stored(store);
    }
    (values.len() == count as usize && values.iter().all(|value| value.is_some()))
        .then_some(Filling::Listed { values, stores })
}

/// Whether a load comes after all of the filling, and no more often: a further loop would multiply the reads.
fn follows(e: &Editor, flow: &Flow, filling: &Filling, load: Id) -> bool {
    let (block_of, loops) = (|inst: Id| flow.cfg.block_of(e.ctx, inst).unwrap_or(0), flow.loops());
    let (block, header) = (block_of(load), |of: Option<Loop>| of.map(|of| of.header));
    let is_after = |home: usize| {
        flow.dominators().dominates(home, block) && header(loops.running(home)) == header(loops.running(block))
    };
    flow.dominators().is_reducible()
        && match filling {
            Filling::Listed { stores, .. } => stores.iter().all(|&store| {
                is_after(block_of(store)) && (block_of(store) != block || e.numbers.get(store) < e.numbers.get(load))
            }),
            Filling::Looped { of, .. } => {
                of.merge.is_some_and(is_after) && flow.dominators().dominates(of.header, block)
            }
        }
}

struct Search<'a, 'e> {
    e: &'a mut Editor<'e>,
    flow: &'a Flow,
    fixed: &'a mut Fixed,
    room: u32,
    /// The loads that the formula repeats.
    repeated: Vec<Id>,
}

impl Search<'_, '_> {
    /// The formula that gives each of these values in turn.
    fn fit(&mut self, values: &[Id]) -> Option<Formula> {
        let (ctx, first) = (&*self.e.ctx, values[0]);
        if values.iter().all(|&value| value == first) {
            return self.same(first);
        }
        if let Some(linear) = linear(ctx, values) {
            return Some(linear);
        }
        let is_alike = |&value: &Id| {
            let shape = |inst: Id| {
                ctx.operands(inst).map(|operand| if let Operand::Literal(word) = operand { Some(word) } else { None })
            };
            (ctx.op(value), ctx.ty(value)) == (ctx.op(first), ctx.ty(first))
                && shape(value).eq(shape(first))
                && ctx.same_decorations(value, first)
        };
        values.iter().all(is_alike).then_some(())?;
        if ctx.op(first) == Op::Load {
            values.iter().all(|&load| self.fixed.holds(self.e, self.e.ctx.pointer(load))).then_some(())?;
            self.repeated.extend(values);
        }
        let ctx = &*self.e.ctx;
        let columns: Vec<Vec<Id>> =
            (0..ctx.args(first).count()).map(|at| values.iter().map(|&value| ctx.arg(value, at)).collect()).collect();
        self.like(first, |search| columns.iter().map(|column| search.fit(column)).collect())
    }

    /// A value of a loop as a formula of its counter.
    fn trace(&mut self, value: Id, counter: Id, of: Loop) -> Option<Formula> {
        let ctx = &*self.e.ctx;
        if value == counter {
            return (ctx.width(ctx.ty(value)) == Some(32)).then(|| Formula::Linear {
                ty: ctx.ty(value),
                base: None,
                start: 0,
                step: 1,
            });
        }
        if !self.flow.cfg.block_of(ctx, value).is_some_and(|block| self.flow.loops().contains(of, block)) {
            return self.same(value);
        }
        let args: Vec<Id> = ctx.args(value).collect();
        self.like(value, |search| args.iter().map(|&arg| search.trace(arg, counter, of)).collect())
    }

    fn same(&self, value: Id) -> Option<Formula> {
        (!self.e.ctx.contents(self.e.ctx.ty(value)).handle).then_some(Formula::Same(value))
    }

    fn like(&mut self, inst: Id, operands: impl FnOnce(&mut Self) -> Option<Vec<Formula>>) -> Option<Formula> {
        self.room = self.room.checked_sub(1)?;
        let ctx = &*self.e.ctx;
        let (op, contents) = (ctx.op(inst), ctx.contents(ctx.ty(inst)));
        let may_repeat = match op {
            Op::Load => !contents.handle && !contents.pointer && is_ordinary(ctx, inst),
            Op::AccessChain | Op::InBoundsAccessChain => true,
            Op::Bitcast | Op::CopyLogical | Op::CompositeConstruct | Op::CompositeExtract => !contents.pointer,
            _ => matches!(op, Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical | Op::ShiftRightLogical),
        };
        // With a variable index, the result need not be uniform.
        let is_uniform =
            [Decoration::Uniform, Decoration::UniformId].iter().any(|&kind| ctx.has_decoration(inst, kind));
        (may_repeat && !is_uniform && !contents.other && ctx.allows(inst, Changes::SUBSTITUTE)).then_some(())?;
        if op == Op::Load {
            self.fixed.holds(self.e, self.e.ctx.pointer(inst)).then_some(())?;
            self.repeated.push(inst);
        }
        let operands = operands(self)?;
        (self.e.ctx.chain(inst).is_none() || may_vary(self.e.ctx, inst, &operands))
            .then_some(Formula::Like(inst, operands))
    }
}

/// Whether each index of a chain that is to vary may be any value, and differ between invocations.
fn may_vary(ctx: &Context, chain: Id, operands: &[Formula]) -> bool {
    let base = ctx.arg(chain, 0);
    let mut ty = ctx.pointee_of(base);
    let must_agree = |position: usize| match ctx.class_of(base) {
        StorageClass::Input => false,
        StorageClass::Uniform | StorageClass::StorageBuffer => position == 0 && picks_descriptor(ctx, base),
        _ => true,
    };
    ctx.indices(chain).zip(&operands[1..]).enumerate().all(|(position, (index, formula))| {
        let is_member = ctx.op(ty) == Op::TypeStruct;
        ty = ctx.indexed_type(ty, [index]);
        matches!(formula, Formula::Same(_)) || !(is_member || must_agree(position))
    })
}

/// The formula of 32-bit integers that lie a constant step apart.
fn linear(ctx: &Context, values: &[Id]) -> Option<Formula> {
    let ty = ctx.ty(values[0]);
    let split = |value: Id| match ctx.op(value) {
        Op::IAdd => {
            ctx.int_value(ctx.arg(value, 1)).map_or((Some(value), 0), |offset| (Some(ctx.arg(value, 0)), offset as u32))
        }
        _ => ctx.int_value(value).map_or((Some(value), 0), |offset| (None, offset as u32)),
    };
    (ctx.op(ty) == Op::TypeInt && ctx.width(ty) == Some(32)).then_some(())?;
    let (base, start) = split(values[0]);
    let step = split(values[1]).1.wrapping_sub(start);
    let fits = |(&value, index): (&Id, u32)| {
        ctx.width(ctx.ty(value)) == Some(32) && split(value) == (base, start.wrapping_add(step.wrapping_mul(index)))
    };
    values.iter().zip(0..).all(fits).then_some(Formula::Linear { ty, base, start: start.into(), step: step.into() })
}

impl Formula {
    fn compute(&self, b: &mut Builder, index: Id) -> Id {
        match *self {
            Formula::Same(value) => value,
            Formula::Linear { ty, base, start, step } => {
                let [start, step] = [start, step].map(|bits| b.constant(ty, bits));
                let scaled = b.add(Op::IMul, ty, &[index, step], &[]);
                base.into_iter().chain([start]).fold(scaled, |sum, term| b.add(Op::IAdd, ty, &[sum, term], &[]))
            }
            Formula::Like(inst, ref operands) => {
                let values: Vec<Id> = operands.iter().map(|operand| operand.compute(b, index)).collect();
                let copy = b.clone_inst(inst);
                values.into_iter().enumerate().for_each(|(at, value)| b.set_arg(copy, at, value));
                b.place(copy)
            }
        }
    }
}
