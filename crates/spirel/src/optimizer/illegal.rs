//! The warning for a module that legalization has left illegal.

use spirel_binary::{Inst, Module};
use spirel_grammar::{Op, StorageClass};
use spirel_val::{Finding, Report, Severity};
use std::collections::{HashMap, HashSet};

/// How many resources one warning names.
const MOST_NAMED: usize = 8;

/// Turns the validator's errors into warnings that name the resources concerned.
pub(super) fn warnings(module: &Module, errors: Report) -> Report {
    let mut stores = HashMap::<u32, Vec<Inst>>::new();
    for store in module.insts().filter(|inst| inst.op() == Op::Store) {
        stores.entry(root(module, store.args()[0])).or_default().push(store);
    }
    let findings = errors.diagnostics.into_iter().map(|error| {
        let culprit = error.instruction.map(|instruction| instance_of(module.inst(instruction.index)));
        let names: Vec<String> =
            culprit.iter().flat_map(|&inst| resources(inst, &stores)).map(|id| format!("%{id}")).collect();
        let subject = if names.is_empty() { "the module".into() } else { format!("the use of {}", names.join(", ")) };
        // A variable seldom has a source line, but what is stored in it does.
        let at = culprit.map(|inst| stores.get(&inst.id()).map_or(inst, |stores| stores[0]).index());
        let message = format!("{subject} is still not legal: {}", error.message);
        Finding { severity: Severity::Warning, rule: error.rule, vuid: error.vuid, message, at }
    });
    Report::new(module, findings)
}

/// For a type, the first value in the code that has it or points to it. Any other instruction stands for itself.
fn instance_of(inst: Inst) -> Inst {
    let module = inst.module();
    let has_it = |value: &Inst| {
        module
            .def(value.ty())
            .is_some_and(|ty| ty.id() == inst.id() || (ty.op() == Op::TypePointer && ty.args()[1] == inst.id()))
    };
    let mut code = module.insts().skip_while(|first| first.op() != Op::Label);
    inst.op().is_type().then(|| code.find(has_it)).flatten().unwrap_or(inst)
}

fn root(module: &Module, mut pointer: u32) -> u32 {
    while let Some(chain) =
        module.def(pointer).filter(|def| matches!(def.op(), Op::AccessChain | Op::InBoundsAccessChain))
    {
        pointer = chain.args()[0];
    }
    pointer
}

/// The resources that reach an instruction as handles or pointers.
fn resources(inst: Inst, stores: &HashMap<u32, Vec<Inst>>) -> Vec<u32> {
    let module = inst.module();
    let is_number =
        |ty: Inst| matches!(ty.op(), Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix);
    let (mut pending, mut seen, mut found) = (vec![inst], HashSet::new(), Vec::new());
    while let Some(next) = pending.pop().filter(|_| found.len() < MOST_NAMED) {
        let classes = [StorageClass::UniformConstant, StorageClass::Uniform, StorageClass::StorageBuffer];
        if next.op() == Op::Variable && classes.contains(&StorageClass(next.args()[0])) {
            found.push(next.id());
        }
        let sources = next.id_args().filter_map(|id| module.def(id));
        let sources = sources.filter(|source| module.def(source.ty()).is_some_and(|ty| !is_number(ty)));
        let stored = stores.get(&next.id()).into_iter().flatten().copied();
        pending.extend(sources.chain(stored).filter(|source| seen.insert(source.index())));
    }
    found.sort_unstable();
    found
}
