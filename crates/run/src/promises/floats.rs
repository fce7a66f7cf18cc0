//! No output may lose precision, or the controls on the arithmetic that gives it.
//!
//! Modules number their values differently, so they are compared by what flows into each output: all
//! that may in the first module, and only what surely does in the second.

use super::accesses::{Accesses, is_pointer};
use super::{Broken, Subject, broken};
use crate::interpreter::floats::FloatRules;
use crate::outline::WHOLE;
use crate::types::Kind;
use crate::{Place, State};
use rustc_hash::FxHashMap;
use spirel_binary::Inst;
use spirel_grammar::{ExtSet, FPFastMathMode, Op};

/// Kinds of arithmetic that an optimizer seldom turns into one another.
const KINDS: [(&str, &[Op]); 3] = [
    ("a sum", &[Op::FAdd, Op::FSub]),
    ("a product", &[Op::FMul, Op::VectorTimesScalar, Op::MatrixTimesScalar]),
    ("a quotient", &[Op::FDiv]),
];

/// What has gone into a value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct History {
    relaxed: bool,
    /// For each of [`KINDS`], the fast-math flags that any operation has, and those that any lacks.
    granted: [u32; 3],
    withheld: [u32; 3],
}

impl History {
    fn with(self, other: History) -> History {
        let union = |a: [u32; 3], b: [u32; 3]| std::array::from_fn(|kind| a[kind] | b[kind]);
        History {
            relaxed: self.relaxed || other.relaxed,
            granted: union(self.granted, other.granted),
            withheld: union(self.withheld, other.withheld),
        }
    }
}

/// The history that each instruction starts.
fn sources(subject: &Subject) -> Vec<(u32, History)> {
    use FPFastMathMode as F;
    let known = (F::NotNaN | F::NotInf | F::NSZ | F::AllowRecip | F::AllowContract | F::AllowReassoc).0;
    let d = subject.d;
    let rules = FloatRules::new(d, subject.entry.function, subject.entry.model).ok();
    let source = |inst: Inst| {
        let ty = d.types.of(inst.ty());
        let mut history = History { relaxed: d.marks(inst.id(), WHOLE).has(State::RELAXED), ..History::default() };
        if let Some(kind) = KINDS.iter().position(|(_, ops)| ops.contains(&inst.op())) {
            let flags = rules.as_ref()?.flags(d, inst.id(), d.types.shape(ty).ok()?.scalar).0;
            (history.granted[kind], history.withheld[kind]) = (flags & known, !flags & known);
        }
        (history != History::default()).then_some((inst.id(), history))
    };
    subject.reached.iter().copied().chain(subject.code().map(|(_, inst)| inst)).filter_map(source).collect()
}

fn spread(mut work: Vec<(u32, History)>, edges: &FxHashMap<u32, Vec<u32>>) -> FxHashMap<u32, History> {
    let mut histories = FxHashMap::<u32, History>::default();
    while let Some((id, added)) = work.pop() {
        let known = histories.entry(id).or_default();
        if known.with(added) != *known {
            *known = known.with(added);
            work.extend(edges.get(&id).into_iter().flatten().map(|&next| (next, *known)));
        }
    }
    histories
}

/// The places that each variable or parameter stands for.
fn places<'s>(subject: &'s Subject) -> FxHashMap<u32, Vec<&'s Place>> {
    let mut places = FxHashMap::<u32, Vec<&Place>>::default();
    let bindings = subject.entry.bindings.iter().map(|binding| (binding.id, &binding.place));
    for (id, place) in bindings.chain(subject.entry.outputs.iter().map(|output| (output.variable, &output.place))) {
        places.entry(id).or_default().push(place);
    }
    places
}

/// All that may flow into each place. What passes through a pointer reaches every pointer that is related to it.
fn possible<'s>(subject: &'s Subject, mut sources: Vec<(u32, History)>) -> FxHashMap<&'s Place, History> {
    let d = subject.d;
    let holds = |inst: Inst| is_pointer(d, inst) || matches!(d.types[d.types.of(inst.ty())].kind, Kind::Image(_));
    let is_holder = |id: u32| d.module.def(id).is_some_and(holds);
    let mut edges = FxHashMap::<u32, Vec<u32>>::default();
    for (function, inst) in subject.reached.iter().map(|&inst| (0, inst)).chain(subject.code()) {
        let mut flows = |from: u32, to: u32| edges.entry(from).or_default().push(to);
        let ty = d.types.of(inst.ty());
        if d.types[d.pointee(ty).map_or(ty, |(_, target)| target)].marks.has(State::RELAXED) {
            sources.push((inst.id(), History { relaxed: true, ..History::default() }));
        }
        let target = match inst.op() {
            Op::ReturnValue => function,
            // It writes through its first pointer.
            _ if inst.id() == 0 => inst.id_args().find(|&id| is_holder(id)).unwrap_or(0),
            _ => inst.id(),
        };
        let may_write = inst.op() != Op::Load || holds(inst);
        for operand in
            inst.id_args().filter(|_| target != 0 && inst.op().class() != spirel_grammar::Class::TypeDeclaration)
        {
            flows(operand, target);
            if may_write && is_holder(operand) {
                flows(target, operand);
            }
        }
        for (argument, parameter) in (inst.op() == Op::FunctionCall).then(|| subject.passed(inst)).into_iter().flatten()
        {
            flows(argument, parameter);
            if is_holder(argument) {
                flows(parameter, argument);
            }
        }
    }
    let (histories, mut by_place) = (spread(sources, &edges), FxHashMap::<&Place, History>::default());
    for (id, place) in places(subject).into_iter().flat_map(|(id, places)| places.into_iter().map(move |it| (id, it))) {
        let known = by_place.entry(place).or_default();
        *known = known.with(histories.get(&id).copied().unwrap_or_default());
    }
    by_place
}

/// What surely flows into each value: only through operations that use every lane of their floats.
fn certain(subject: &Subject, sources: Vec<(u32, History)>) -> FxHashMap<u32, History> {
    let d = subject.d;
    let is_float = |inst: Inst| d.types.shape(d.types.of(inst.ty())).is_ok_and(|shape| shape.scalar.is_float());
    let mut edges = FxHashMap::<u32, Vec<u32>>::default();
    for (_, inst) in subject.code().filter(|(_, inst)| is_float(*inst)) {
        let passes_on = inst.op().class() == spirel_grammar::Class::Arithmetic
            || matches!(inst.op(), Op::Phi | Op::Select | Op::CompositeConstruct | Op::CopyObject | Op::FConvert)
            || inst.ext_inst().is_some_and(|(set, _)| set == ExtSet::Glsl);
        let floats = inst.id_args().filter(|&id| passes_on && d.module.def(id).is_some_and(is_float));
        floats.for_each(|operand| edges.entry(operand).or_default().push(inst.id()));
    }
    let is_computed = |id: u32| d.module.def(id).is_some_and(|inst| is_float(inst) && !inst.op().is_constant());
    spread(sources.into_iter().filter(|(id, _)| is_computed(*id)).collect(), &edges)
}

pub(super) fn check([first, second]: &[Subject; 2], accesses: &Accesses) -> Option<Broken> {
    let [before, after] = [first, second].map(sources);
    let is_strict = |(_, history): &(u32, History)| history.withheld != [0; 3];
    if !before.iter().any(is_strict) && !after.iter().any(|(_, history)| history.relaxed) {
        return None;
    }
    let (before, remaining) = (possible(first, before), possible(second, after.clone()));
    let (certain, places) = (certain(second, after), places(second));
    for (_, inst) in second.code().filter(|(_, inst)| matches!(inst.op(), Op::Store | Op::ImageWrite)) {
        let value = inst.args()[if inst.op() == Op::Store { 1 } else { 2 }];
        let (Some(now), Some([origin])) =
            (certain.get(&value), accesses.origins.get(&inst.args()[0]).map(|it| &it[..]))
        else {
            continue;
        };
        let Some(&place) = places.get(&origin.variable).and_then(|places| places.first()) else { continue };
        let (Some(then), Some(left)) = (before.get(place), remaining.get(place)) else { continue };
        if now.relaxed && !then.relaxed {
            return Some(broken(format!("what is written to {place}"), "precise", "computed with RelaxedPrecision"));
        }
        // The strict operations must be gone, or else a free one may have come from elsewhere.
        let is_freed =
            |kind: usize| now.granted[kind] & then.withheld[kind] & !then.granted[kind] & !left.withheld[kind] != 0;
        if let Some(kind) = (0..KINDS.len()).find(|&kind| is_freed(kind)) {
            let what = format!("{} that is written to {place}", KINDS[kind].0);
            return Some(broken(what, "under float controls", "given more liberties"));
        }
    }
    None
}
