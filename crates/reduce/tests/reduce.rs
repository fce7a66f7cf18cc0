//! Reduction keeps what the test wants, and little else.

use spirel_binary::Module;
use spirel_grammar::Op;
use spirel_reduce::{Error, Options, Reduced, reduce};
use std::collections::HashSet;

const MODULES: [&str; 3] = [
    include_str!("../../fuzz/tests/modules/fragment.spvasm"),
    include_str!("../../fuzz/tests/modules/compute.spvasm"),
    include_str!("../../fuzz/tests/modules/kernel.spvasm"),
];

fn module(text: &str) -> Module<'static> {
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

fn has(module: &Module, op: Op) -> bool {
    module.insts().any(|inst| inst.op() == op)
}

/// Also checks that the test sees only valid modules, and none twice.
fn reduced(input: &Module, options: &Options, wanted: impl Fn(&Module) -> bool) -> (Module<'static>, Reduced) {
    let mut seen = HashSet::new();
    let result = reduce::<Error>(input, options, |words| {
        let candidate = Module::parse(words).unwrap();
        spirel_val::validate(&candidate, &options.rules).unwrap();
        assert!(seen.insert(words.to_vec()));
        Ok(wanted(&candidate))
    });
    let result = result.unwrap();
    assert_eq!(result.steps + 1, seen.len());
    (Module::parse(result.words.clone()).unwrap(), result)
}

#[test]
fn any_one_opcode_can_be_kept_alone() {
    for input in MODULES.map(module) {
        for op in input.insts().map(|inst| inst.op()).collect::<HashSet<Op>>() {
            let (small, result) = reduced(&input, &Options::default(), |candidate| has(candidate, op));
            assert!(has(&small, op) && result.is_complete);
            assert!(small.inst_count() <= 32, "{op} keeps {} instructions", small.inst_count());
        }
    }
}

#[test]
fn unused_members_go_and_the_others_are_renumbered() {
    let reads_vector_member = |module: &Module| {
        let is_uniform_vector = |ty: u32| {
            module
                .def(ty)
                .is_some_and(|ty| ty.args()[0] == 2 && module.def(ty.args()[1]).unwrap().op() == Op::TypeVector)
        };
        module.insts().any(|inst| inst.op() == Op::AccessChain && is_uniform_vector(inst.ty()))
    };
    let (small, _) = reduced(&module(MODULES[0]), &Options::default(), reads_vector_member);
    let sizes: Vec<usize> =
        small.insts().filter(|inst| inst.op() == Op::TypeStruct).map(|inst| inst.args().len()).collect();
    assert_eq!(sizes, [1]);
}

#[test]
fn a_target_function_is_all_that_changes() {
    let input = module(MODULES[1]);
    let last = input.insts().rfind(|inst| inst.op() == Op::Function).unwrap().id();
    let (small, _) = reduced(&input, &Options { function: Some(last), ..Default::default() }, |_| true);
    let rest = |module: &Module| -> Vec<Vec<u32>> {
        let earlier = module.insts().take_while(|inst| inst.id() != last);
        earlier.filter(|inst| inst.op() != Op::ConstantNull).map(|inst| inst.words().to_vec()).collect()
    };
    assert_eq!(rest(&small), rest(&input));
    assert!(has(&input, Op::UDiv) && !has(&small, Op::UDiv));
    let options = Options { function: Some(9999), ..Default::default() };
    assert!(matches!(reduce(&input, &options, |_| Ok(true)), Err(Error::NoSuchFunction(9999))));
}

#[test]
fn the_step_limit_holds() {
    let (input, options) = (module(MODULES[1]), Options { step_limit: 3, ..Default::default() });
    let (_, result) = reduced(&input, &options, |candidate| has(candidate, Op::UDiv));
    assert_eq!((result.steps, result.is_complete), (3, false));
    assert!(matches!(reduce(&input, &options, |_| Ok(false)), Err(Error::NotInteresting)));
}
