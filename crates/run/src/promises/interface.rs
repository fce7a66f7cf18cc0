//! Execution modes, outputs, and the inputs that change how a stage runs.

use super::{Broken, Subject, broken, lacking};
use crate::{Number, Place, Varying};
use rustc_hash::FxHashSet;
use spirel_binary::Inst;
use spirel_grammar::{BuiltIn, Decoration, ExecutionMode};
use std::collections::{BTreeMap, BTreeSet};

type Test<'t> = &'t dyn Fn(&Varying) -> bool;

pub(super) fn check(subjects: &[Subject; 2]) -> Option<Broken> {
    let [first, second] = subjects.each_ref().map(|subject| subject.entry);
    if first.workgroup_size != second.workgroup_size {
        let size = |size: Option<[u32; 3]>| size.map_or("open".into(), |[x, y, z]| format!("{x} x {y} x {z}"));
        return Some(broken("the workgroup size", size(first.workgroup_size), size(second.workgroup_size)));
    }
    let modes = subjects.each_ref().map(modes);
    if let Some(mode) = modes[0].symmetric_difference(&modes[1]).next() {
        return Some(lacking(format!("the execution mode {mode}"), modes[0].contains(mode)));
    }
    let runs_per_sample = |inputs: &[Varying]| {
        let asks = |input: &Varying| matches!(input.built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition));
        inputs.iter().any(|input| asks(input) || input.qualifier(Decoration::Sample).is_some())
    };
    let is_fragment = first.model == spirel_grammar::ExecutionModel::Fragment;
    if is_fragment && runs_per_sample(&first.inputs) != runs_per_sample(&second.inputs) {
        return Some(lacking("an input that makes it run for each sample", runs_per_sample(&first.inputs)));
    }
    let passes_through = |input: &Varying| input.qualifier(Decoration::PassthroughNV).is_some();
    // An output that is only listed holds nothing, and a payload that is left out is handed on as it is.
    let used: FxHashSet<u32> = subjects[0].reached.iter().map(|inst| inst.id()).collect();
    let is_own = |output: &Varying| !matches!(output.place, Place::Payload(_));
    let is_used = |output: &Varying| is_own(output) && used.contains(&output.variable);
    compare("passthrough input", [&first.inputs, &second.inputs], [&passes_through, &passes_through])
        .or_else(|| compare("output", [&first.outputs, &second.outputs], [&is_used, &is_own]))
}

/// Each mode as text. The workgroup size has several spellings, so it is compared apart.
fn modes(subject: &Subject) -> BTreeSet<String> {
    let d = subject.d;
    let text = |inst: &Inst| {
        let mode = ExecutionMode(inst.args()[1]);
        let parameter = |(&word, kind): (&u32, &spirel_grammar::OperandKind)| match d.types.number(d.types.of(word)) {
            _ if !kind.is_id_use() => format!(" {word}"),
            Some(number) => format!(" {number}"),
            None => d.constant(word).map_or(String::new(), |value| format!(" {value}")),
        };
        let parameters: String = inst.args().iter().zip(inst.arg_kinds()).skip(2).map(parameter).collect();
        (mode != ExecutionMode::LocalSize && mode != ExecutionMode::LocalSizeId).then(|| format!("{mode}{parameters}"))
    };
    d.all_modes(subject.entry.function).iter().filter_map(text).collect()
}

/// Each varying, by its place and by each component that it has at a location.
fn by_component(varyings: &[Varying]) -> BTreeMap<(&Place, usize), &Varying> {
    let count = |varying: &Varying| if varying.built_in.is_some() { 1 } else { varying.count.min(8) };
    varyings
        .iter()
        .flat_map(|it| (it.component..it.component + count(it)).map(move |lane| ((&it.place, lane), it)))
        .collect()
}

/// Varyings that both have must agree, and those of each that are `needed` must be in the other.
fn compare(kind: &str, varyings: [&[Varying]; 2], needed: [Test; 2]) -> Option<Broken> {
    let [first, second] = varyings.map(by_component);
    let name = |(place, component): (&Place, usize), varying: &Varying, kind: &str| {
        let component = if component == 0 { String::new() } else { format!(", component {component}") };
        format!("the {kind} `{}` ({place}{component})", varying.name)
    };
    for (own, other, needed, is_first) in [(&first, &second, needed[0], true), (&second, &first, needed[1], false)] {
        if let Some((&key, varying)) = own.iter().find(|(key, varying)| needed(varying) && !other.contains_key(key)) {
            return Some(lacking(name(key, varying, kind), is_first));
        }
    }
    first.iter().find_map(|(&key, &before)| {
        let after = *second.get(&key)?;
        let was_relaxed = before.qualifier(Decoration::RelaxedPrecision).is_some();
        let texts = [before, after].map(|varying| described(varying, was_relaxed));
        let kind = kind.rsplit(' ').next().unwrap_or(kind);
        (texts[0] != texts[1]).then(|| Broken { what: name(key, before, kind), values: texts })
    })
}

/// Precision may be gained, so `RelaxedPrecision` is left out where the first module has it.
fn described(varying: &Varying, may_be_relaxed: bool) -> String {
    let number = if let Number::Signed(width) = varying.number { Number::Unsigned(width) } else { varying.number };
    let qualifiers =
        varying.qualifiers.iter().filter(|(it, _)| !(may_be_relaxed && *it == Decoration::RelaxedPrecision));
    qualifiers.fold(number.to_string(), |text, (qualifier, parameter)| match parameter {
        0 => format!("{text} {qualifier}"),
        _ => format!("{text} {qualifier} {parameter}"),
    })
}
