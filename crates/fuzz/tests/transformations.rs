//! Variants are valid and compute the same, whole and in part.

use spirel_binary::Module;
use spirel_fuzz::*;
use spirel_grammar::{Op, TargetEnv};
use spirel_run::{CompareOptions, Verdict, compare};
use spirel_text::{AssembleOptions, assemble, declared_version};
use std::collections::BTreeSet;

const FRAGMENT: &str = include_str!("modules/fragment.spvasm");
const COMPUTE: &str = include_str!("modules/compute.spvasm");
const KERNEL: &str = include_str!("modules/kernel.spvasm");
const ONE: &str = r#"{"fact":[{"constantUniformFact":
    {"uniformBufferElementDescriptor":{"index":[2]},"constantWord":[1065353216]}}]}"#;
/// Between them, these logs of the fragment shader hold every kind that version 1 began with.
const VERSION_1: [&str; 2] =
    [include_str!("version-1/first.transformations"), include_str!("version-1/second.transformations")];

fn module(text: &str) -> Module<'static> {
    let target_env = declared_version(text.as_bytes()).map(TargetEnv::universal);
    Module::parse(assemble(text.as_bytes(), &AssembleOptions { target_env, preserve_numeric_ids: true }).unwrap())
        .unwrap()
}

fn original(text: &str) -> Original {
    let target_env = if text == KERNEL { "opencl1.2" } else { "vulkan1.3" }.parse().unwrap();
    Original::new(&module(text), &spirel_val::Options { target_env, ..Default::default() }).unwrap()
}

fn fragment_with_fact() -> Original {
    let mut original = original(FRAGMENT);
    original.assume(&UniformFact::parse_list(ONE.as_bytes()).unwrap()[0]).unwrap();
    original
}

fn donors() -> [Donor; 2] {
    [FRAGMENT, COMPUTE].map(|text| Donor::new(&module(text)).unwrap())
}

fn variant(original: &Original, seed: u64) -> Fuzzed {
    let strategy = [Strategy::Looped, Strategy::Random, Strategy::Simple][seed as usize % 3];
    fuzz(
        original,
        &donors(),
        &Options { seed, strategy, all_passes: true, add_features: true, validate_passes: true, ..Default::default() },
    )
    .unwrap()
}

fn assert_same(text: &str, words: &[u32]) {
    let variant = Module::parse(words).unwrap();
    spirel_val::validate(&variant, &Default::default()).unwrap();
    let verdict = compare(&module(text), &variant, &CompareOptions { jobs: 4, ..Default::default() });
    assert!(matches!(verdict, Verdict::Same(_)), "{verdict}");
}

fn count(words: &[u32], op: Op) -> usize {
    Module::parse(words).unwrap().insts().filter(|inst| inst.op() == op).count()
}

#[test]
fn every_kind_applies_stays_valid_and_keeps_results() {
    let (mut kinds, mut logs) = (BTreeSet::new(), String::new());
    for (text, seeds) in [(FRAGMENT, 0..6), (COMPUTE, 6..10), (KERNEL, 10..12)] {
        let original = original(text);
        for seed in seeds {
            let Fuzzed { words, log } = variant(&original, seed);
            assert_same(text, &words);
            let some = log.transformations.iter().enumerate().filter(|(at, _)| (at * at + at / 3) % 7 > 1);
            assert_same(text, &replay(&original, some.map(|(_, step)| step), false).unwrap().words);
            kinds.extend(log.kinds());
            logs += &log.to_text();
        }
    }
    // Made-up inputs do not honour facts, so the one kind that needs them has a test of its own.
    assert_eq!(kind_names().filter(|kind| !kinds.contains(kind)).collect::<Vec<_>>(), ["replaceConstantWithUniform"]);
    for form in "addZero subtractZero multiplyByOne copy orFalse andTrue bitwiseOrZero bitwiseXorZero".split(' ') {
        assert!(logs.contains(&format!(r#""form":"{form}""#)), "{form}");
    }
}

/// What a fragment shader gives when the uniform `one` has this value.
fn outputs(words: &[u32], one: f32) -> Vec<Vec<u8>> {
    use spirel_run::{Device, Interpreter, Job, Place, reflect};
    let (reference, module) = (module(FRAGMENT), Module::parse(words).unwrap());
    let reflection = reflect(&reference).unwrap();
    let mut job = Job::from_seed(&reflection, &reflection.entry_points[0], 1).unwrap();
    let is_scene = |place: &Place| matches!(place, Place::Descriptor { binding: 0, .. });
    let scene = job.resources.iter_mut().find(|resource| is_scene(&resource.place)).unwrap();
    scene.data.bytes[40..44].copy_from_slice(&one.to_le_bytes());
    let outcome = Interpreter::default().run(&module, &job).unwrap();
    outcome
        .outputs
        .into_iter()
        .filter(|output| output.place == Place::Output(0))
        .map(|output| output.data.bytes)
        .collect()
}

#[test]
fn variants_rely_on_known_uniforms() {
    let original = fragment_with_fact();
    let wanted = ["addDeadBlock", "addDeadExit", "addStore", "replaceConstantWithUniform"];
    let log = variant(&original, 1).log;
    let Fuzzed { words, log } =
        replay(&original, log.transformations.iter().filter(|step| wanted.contains(&step.kind())), true).unwrap();
    assert!(log.kinds().contains("replaceConstantWithUniform"));
    let plain = module(FRAGMENT);
    assert_eq!(outputs(&words, 1.0), outputs(plain.words(), 1.0));
    assert_ne!(outputs(&words, 2.0), outputs(plain.words(), 2.0));
}

#[test]
fn a_shader_forced_to_red_renders_red() {
    let red = [1f32, 0.0, 0.0, 1.0].map(f32::to_le_bytes).concat();
    let is_red =
        |words: &[u32], one| outputs(words, one).iter().any(|bytes| bytes.chunks(16).all(|pixel| pixel == red));
    let words = force_render_red(&fragment_with_fact()).unwrap();
    spirel_val::validate(&Module::parse(&words[..]).unwrap(), &Default::default()).unwrap();
    assert!(is_red(&words, 1.0) && !is_red(&words, 2.0));
    assert!(is_red(&force_render_red(&original(FRAGMENT)).unwrap(), 2.0));
    assert!(force_render_red(&original(COMPUTE)).is_err());
}

#[test]
fn a_synonym_needs_its_value_and_its_constant() {
    let text = "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450
        %1 = OpTypeFloat 32\n%2 = OpConstant %1 0\n%3 = OpTypeFunction %1 %1\n%4 = OpFunction %1 None %3
        %5 = OpFunctionParameter %1\n%6 = OpLabel\n%7 = OpFNegate %1 %5\nOpReturnValue %7\nOpFunctionEnd";
    let mut variant = Original::new(&module(text), &Default::default()).unwrap().variant();
    let synonym = |value: u32, form: &str| {
        let fields = format!(r#""fresh":[20,21],"value":{value},"before":[7,0],"form":"{form}""#);
        Transformation::from_json(&format!(r#"{{"addSynonym":{{{fields}}}}}"#)).unwrap()
    };
    let applies = |value, form| synonym(value, form).is_applicable(&variant);
    assert!(applies(5, "subtractZero") && applies(5, "copy"));
    assert!(!applies(7, "copy"), "it is not available before itself");
    assert!(!applies(5, "multiplyByOne") && !applies(5, "bitwiseOrZero") && !applies(5, "orFalse"));
    assert!(!applies(5, "addZero"), "-0.0 + 0.0 is not -0.0");
    let negative_zero = r#"{"declare":{"fresh":[10,11],"ty":1,"what":{"constant":2147483648}}}"#;
    assert!(Transformation::from_json(negative_zero).unwrap().apply(&mut variant));
    assert!(synonym(5, "addZero").apply(&mut variant));
    assert!(!synonym(5, "copy").is_applicable(&variant), "its fresh id is taken");
}

#[test]
fn a_seed_and_a_log_each_give_the_same_bytes() {
    let original = original(COMPUTE);
    let [first, second] =
        [(); 2].map(|()| fuzz(&original, &donors(), &Options { seed: 5, ..Default::default() }).unwrap());
    assert_eq!(first.words, second.words);
    let as_saved_on_windows = format!("\u{feff}{}", first.log.to_text().replace('\n', "\r\n"));
    let log = Log::parse(as_saved_on_windows.as_bytes()).unwrap();
    assert_eq!(replay(&original, &log.transformations, false).unwrap().words, first.words);
}

#[test]
fn variants_for_wgsl_have_nothing_that_it_lacks() {
    let options = Options { target: Target::Wgsl, all_passes: true, ..Default::default() };
    let foreign = |options: &Options| {
        let words = fuzz(&original(COMPUTE), &[], options).unwrap().words;
        [Op::IAddCarry, Op::ISubBorrow, Op::UMulExtended, Op::SMulExtended]
            .map(|op| count(&words, op))
            .iter()
            .sum::<usize>()
    };
    assert_eq!(foreign(&options), 0);
    assert_ne!(foreign(&Options { target: Target::SpirV, ..options }), 0);
}

#[test]
fn variants_keep_within_the_users_limits() {
    let limits = spirel_val::Limits { function_args: 2, local_variables: 12, ..Default::default() };
    let rules = spirel_val::Options { limits, ..Default::default() };
    let fuzzed = fuzz(&Original::new(&module(COMPUTE), &rules).unwrap(), &[], &Options::default()).unwrap();
    spirel_val::validate(&Module::parse(fuzzed.words).unwrap(), &rules).unwrap();
    assert!(fuzzed.log.transformations.len() > 100);
}

#[test]
fn shrinking_leaves_what_matters_and_repeats_nothing() {
    let (original, mut seen) = (original(COMPUTE), BTreeSet::new());
    let decorations = count(module(COMPUTE).words(), Op::MemberDecorate);
    let log = fuzz(&original, &[], &Options { all_passes: true, ..Default::default() }).unwrap().log;
    let shrunk = shrink::<Error>(&original, &log, 1000, false, |words| {
        assert!(seen.insert(words.to_vec()));
        Ok(count(words, Op::MemberDecorate) > decorations)
    });
    assert_eq!(shrunk.unwrap().log.transformations.len(), 1);
    let mut calls = 0;
    shrink::<Error>(&original, &log, 3, false, |_| {
        calls += 1;
        Ok(calls == 1)
    })
    .unwrap();
    assert_eq!(calls, 4);
    assert!(matches!(shrink::<Error>(&original, &log, 9, false, |_| Ok(false)), Err(Error::NotInteresting)));
}

#[test]
fn logs_of_version_1_replay_whole() {
    let mut kinds = BTreeSet::new();
    for text in VERSION_1 {
        let log = Log::parse(text.as_bytes()).unwrap();
        let replayed = replay(&fragment_with_fact(), &log.transformations, true).unwrap();
        assert_eq!(replayed.log.transformations.len(), log.transformations.len());
        kinds.extend(log.kinds());
    }
    assert_eq!(kinds.len(), 71);
}

#[test]
fn records_that_name_the_wrong_things_are_skipped_or_harmless() {
    let (original, mut state) = (fragment_with_fact(), 1u64);
    for text in VERSION_1.repeat(30) {
        // Some of the numbers after a record's fresh ids become others.
        let damage = |line: &str| {
            let (head, fields) = line.split_at(line.find(']').unwrap());
            let parts = fields.split_inclusive([',', ':', '[', ']', '}']).map(|part| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let (number, mark) = part.split_at(part.len() - 1);
                let is_hit = number.parse::<i64>().is_ok() && (state >> 60) < 3;
                if is_hit { format!("{}{mark}", ((state >> 32) % 300) as i64 - 60) } else { part.into() }
            });
            Transformation::from_json(&format!("{head}{}", parts.collect::<String>())).ok()
        };
        let records: Vec<Transformation> = text.lines().skip(1).filter_map(damage).collect();
        let words = replay(&original, &records, false).unwrap().words;
        spirel_val::validate(&Module::parse(words).unwrap(), &Default::default()).unwrap();
    }
}

/// Work that grows with the square of a phi's width shows as a test that takes minutes.
#[test]
fn a_wide_phi_is_read_once() {
    let each = |line: fn(usize) -> String| (0..8000).map(line).collect::<Vec<_>>().join("\n");
    let text = format!(
        "; Version: 1.3
         OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\"
         OpExecutionMode %main LocalSize 1 1 1 %void = OpTypeVoid %action = OpTypeFunction %void
         %uint = OpTypeInt 32 0 %one = OpConstant %uint 1 %main = OpFunction %void None %action %start = OpLabel
         OpSelectionMerge %end None OpSwitch %one %end {} {} %end = OpLabel %joined = OpPhi %uint %one %start {}
         OpReturn OpFunctionEnd",
        each(|n| format!("{n} %case{n}")),
        each(|n| format!("%case{n} = OpLabel OpBranch %end")),
        each(|n| format!("%one %case{n}")),
    );
    let fuzzed = fuzz(&original(&text), &[], &Options { seed: 1, ..Default::default() }).unwrap();
    assert!(!fuzzed.log.transformations.is_empty());
}

#[test]
fn a_vector_too_long_to_spell_out_is_left_alone() {
    let text = "OpCapability Shader  OpCapability LongVectorEXT  OpExtension \"SPV_EXT_long_vector\"
        OpMemoryModel Logical GLSL450  OpEntryPoint GLCompute %main \"main\"  OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid  %action = OpTypeFunction %void  %float = OpTypeFloat 32
        %long = OpTypeVector %float 4000000000  %zeros = OpConstantNull %long
        %main = OpFunction %void None %action  %start = OpLabel  OpReturn  OpFunctionEnd";
    let module = module(text);
    let long = module.insts().find(|inst| inst.op() == Op::TypeVector).unwrap().id();
    let original = Original::new(&module, &Default::default()).unwrap();
    for seed in 0..3 {
        let variant = Module::parse(variant(&original, seed).words).unwrap();
        assert!(!variant.insts().any(|inst| inst.op() == Op::CompositeConstruct && inst.ty() == long));
    }
}
