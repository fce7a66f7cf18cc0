//! What the flags for whole modules promise, checked by running the result.

use spirel::binary::Module;
use spirel::grammar::{TargetEnv, Version};
use spirel::ir::Context;
use spirel::run::{Device, Interpreter, Job, Outcome, reflect};
use spirel::text::{AssembleOptions, assemble};
use spirel_opt::{LiveInputs, Optimizer, SpecValue, Specialization};

fn read(name: &str) -> Module<'static> {
    let text = std::fs::read(format!("{}/tests/cases/flags/{name}.spvasm", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let options = AssembleOptions { target_env: Some(TargetEnv::universal(Version::new(1, 3))), ..Default::default() };
    Module::parse(assemble(&text, &options).unwrap()).unwrap()
}

fn with_flag(module: &Module, flag: &str) -> Module<'static> {
    Module::parse(Optimizer::default().add_flag(flag).unwrap().optimize(module).unwrap()).unwrap()
}

fn run(module: &Module, seed: u64) -> Outcome {
    let reflection = reflect(module).unwrap();
    let job = Job::wild(&reflection, &reflection.entry_points[0], seed).unwrap();
    Interpreter::default().run(module, &job).unwrap()
}

#[test]
fn robust_access_keeps_wild_indices_in_bounds() {
    let strays = |module: &Module| (0..16).map(|seed| run(module, seed).out_of_bounds).sum::<u64>();
    let module = read("robust-access");
    assert!(strays(&module) > 0);
    assert_eq!(strays(&with_flag(&module, "--graphics-robust-access")), 0);
}

#[test]
fn one_parsed_module_is_specialized_many_times() {
    let parsed = Context::load(&read("specialize")).unwrap();
    for (count, twice, scale, expected) in [(3, true, SpecValue::from(0.5), 3.0f32), (4, false, 2.into(), 10.0)] {
        let (mut optimizer, mut ctx) = (Optimizer::default(), parsed.clone());
        optimizer.add_pass(Specialization::new().with(0, count).with(1, twice).with(2, scale));
        optimizer.run(&mut ctx).unwrap();
        let outcome = run(&Module::parse(optimizer.emit(&mut ctx).unwrap()).unwrap(), 0);
        assert_eq!(outcome.outputs[0].data.bytes[..4], expected.to_le_bytes());
    }
}

#[test]
fn live_inputs_work_as_data_and_as_text() {
    let live = LiveInputs::of(&Context::load(&read("interface-variable-index")).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(live.locations.clone()), [1, 2, 3, 7]);
    let vertex = read("interface-vertex");
    let by_flag = with_flag(&vertex, &format!("--eliminate-dead-output-stores={live}"));
    assert_eq!(Optimizer::default().add_pass(live).optimize(&vertex).unwrap(), by_flag.words());
    assert_eq!(by_flag.inst_count(), vertex.inst_count() - 1);
}

#[test]
fn canonical_ids_do_not_depend_on_the_old_ones() {
    let module = with_flag(&read("amd"), "--amd-ext-to-khr");
    let renumbered = with_flag(&module, "--compact-ids");
    assert_ne!(module.words(), renumbered.words());
    assert_eq!(with_flag(&module, "--canonicalize-ids").words(), with_flag(&renumbered, "--canonicalize-ids").words());
}
