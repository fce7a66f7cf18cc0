//! The library's entry points.

use spirel::{Error, LinkOptions, Optimizer, Specialization, TargetEnv};

const BLUR: &str = include_str!("../examples/blur.spvasm");

fn assembled(text: &str) -> Vec<u32> {
    spirel::assemble(text, TargetEnv::default()).unwrap()
}

#[test]
fn whatever_optimizes_validates_first() {
    let (env, invalid) = (TargetEnv::default(), assembled(&BLUR.replace("OpFAdd", "OpIAdd")));
    let failures = [
        spirel::optimize(&invalid, env).err(),
        spirel::specialize(&invalid, env, &Specialization::new()).err(),
        Optimizer::default().size().run(&invalid).err(),
        Optimizer::default().prepare(&invalid).err(),
    ];
    assert!(failures.iter().all(|failure| matches!(failure, Some(Error::Invalid(_)))), "{failures:?}");
}

#[test]
fn words_and_bytes_in_any_order_or_alignment_are_one_module() {
    let (env, words) = (TargetEnv::default(), assembled(BLUR));
    let swapped: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    let shifted = [&[0], spirel::to_bytes(&words)].concat();
    let expected = spirel::optimize(&words, env).unwrap();
    assert_eq!(spirel::optimize(&swapped, env).unwrap(), expected);
    assert_eq!(spirel::optimize(&shifted[1..], env).unwrap(), expected);
    assert!(matches!(spirel::validate(&shifted, env), Err(Error::Parse(_))));
}

#[test]
fn a_prepared_module_gives_what_a_single_run_does() {
    let (env, words) = (TargetEnv::default(), assembled(BLUR));
    let prepared = Optimizer::new(env).performance().prepare(&words).unwrap();
    for taps in [2, 5] {
        let values = Specialization::new().with(0, taps);
        let variant = prepared.specialize(&values).unwrap();
        assert_eq!(variant, spirel::specialize(&words, env, &values).unwrap());
        assert_eq!(spirel::disassemble(&variant).unwrap().matches("OpLoad").count(), taps as usize);
    }
}

#[test]
fn link_errors_number_the_inputs() {
    let words = assembled(BLUR);
    assert!(spirel::link([&words], &LinkOptions::default()).is_ok());
    let error = spirel::link([&words, &words], &LinkOptions::default()).unwrap_err();
    assert!(error.to_string().contains("input 2"), "{error}");
}

#[test]
fn deep_modules_need_no_large_stack() {
    const CALLS: usize = 2000;
    const NESTING: usize = 500;
    let mut text = String::from(
        "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %f0 \"main\" %shared
         OpExecutionMode %f0 LocalSize 1 1 1 %void = OpTypeVoid %signature = OpTypeFunction %void %bool = OpTypeBool
         %pointer = OpTypePointer Workgroup %bool %shared = OpVariable %pointer Workgroup\n",
    );
    for i in 0..CALLS {
        let call = format!("%c{i} = OpFunctionCall %void %f{}", i + 1);
        text += &format!("%f{i} = OpFunction %void None %signature %e{i} = OpLabel {call} OpReturn OpFunctionEnd\n");
    }
    text += &format!("%f{CALLS} = OpFunction %void None %signature %start = OpLabel\n");
    for i in 0..NESTING {
        text += &format!("%v{i} = OpLoad %bool %shared %n{i} = OpLogicalNot %bool %v{i} OpStore %shared %n{i}\n");
        text += &format!("OpSelectionMerge %m{i} None OpBranchConditional %v{i} %t{i} %m{i} %t{i} = OpLabel\n");
    }
    (0..NESTING).rev().for_each(|i| text += &format!("OpBranch %m{i} %m{i} = OpLabel\n"));
    text += "OpReturn OpFunctionEnd";
    let job = move || {
        let words = assembled(&text);
        for pipeline in [Optimizer::performance, Optimizer::size, Optimizer::legalize_hlsl] {
            spirel::validate(&pipeline(Optimizer::default()).run(&words).unwrap(), TargetEnv::default()).unwrap();
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(job).unwrap().join().unwrap();
}
