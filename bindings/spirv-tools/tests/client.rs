//! A client of the `spirv-tools` crate. `tests/patched` also builds it outside the workspace, through a patch.

use spirv_tools::assembler::{self, Assembler, DisassembleOptions};
use spirv_tools::binary::{self, Binary};
use spirv_tools::error::{Message, MessageLevel};
use spirv_tools::opt::{self, Optimizer, Passes};
use spirv_tools::val::{self, Validator, ValidatorLimits, ValidatorOptions};
use spirv_tools::{SpirvResult, TargetEnv};

const ENV: Option<TargetEnv> = Some(TargetEnv::Vulkan_1_2);
const SHADER: &str = r#"
    OpCapability Shader OpMemoryModel Logical GLSL450
    OpEntryPoint Fragment %main "main" %color OpExecutionMode %main OriginUpperLeft OpName %color "color"
    OpDecorate %color Location 0 OpDecorate %unused DescriptorSet 0 OpDecorate %unused Binding 0
    %void = OpTypeVoid %signature = OpTypeFunction %void %float = OpTypeFloat 32 %one = OpConstant %float 1
    %sampler = OpTypeSampler %handle = OpTypePointer UniformConstant %sampler %unused = OpVariable %handle UniformConstant
    %out = OpTypePointer Output %float %color = OpVariable %out Output
    %main = OpFunction %void None %signature %entry = OpLabel
    %two = OpFAdd %float %one %one OpStore %color %two OpReturn OpFunctionEnd"#;

fn assemble(text: &str) -> Binary {
    assembler::create(ENV).assemble(text, Default::default()).unwrap()
}

#[test]
fn a_shader_is_optimized_as_rust_gpu_does_it() {
    let mut optimizer = opt::create(ENV);
    optimizer.register_performance_passes().register_pass(Passes::Null).register_pass(Passes::StripDebugInfo);
    for preserve_bindings in [false, true] {
        let options = opt::Options { preserve_bindings, ..Default::default() };
        let mut callback = |message: Message| panic!("{message:?}");
        let optimized = optimizer.optimize(assemble(SHADER), &mut callback, Some(options)).unwrap();
        val::create(ENV).validate(&optimized, None).unwrap();
        let listing = assembler::create(ENV).disassemble(&optimized, DisassembleOptions::default()).unwrap().unwrap();
        assert!(listing.contains("OpConstant %float 2") && !listing.contains("OpFAdd") && !listing.contains("OpName"));
        assert_eq!(listing.contains("Binding"), preserve_bindings);
    }
}

#[test]
fn errors_reach_the_callback_and_the_result() {
    let (invalid, mut heard) = (assemble(&SHADER.replace("OpFAdd", "OpIAdd")), Vec::new());
    let error = opt::create(ENV).optimize(&invalid, &mut |message| heard.push(message), None).unwrap_err();
    assert!(heard[0].level == MessageLevel::Error && heard[0].notes.contains("OpIAdd"));
    assert_eq!(error.diagnostic, Some(heard.remove(0).into()));
    assert_eq!(val::create(ENV).validate(&invalid, None), Err(error));

    let error = assembler::create(None).assemble("\n  OpNothing", Default::default()).unwrap_err();
    let at = error.diagnostic.unwrap();
    assert_eq!((error.inner, at.line, at.column, at.is_text), (SpirvResult::InvalidText, 1, 2, true));
}

#[test]
fn the_environment_and_the_options_set_the_rules() {
    let module = assemble(SHADER);
    assert!(val::create(Some(TargetEnv::Vulkan_1_0)).validate(&module, None).is_err());
    let few_ids = ValidatorOptions { max_limits: vec![(ValidatorLimits::IdBound, 3)], ..Default::default() };
    assert!(val::create(ENV).validate(&module, Some(few_ids)).is_err());
    assert_eq!("vulkan1.1spv1.4".parse::<TargetEnv>().unwrap().spirv_version(), (1, 4));
    assert_eq!(TargetEnv::default().to_string(), "spv1.5");
}

#[test]
fn bytes_and_words_convert() {
    let module = assemble(SHADER);
    assert_eq!(Binary::try_from(module.as_bytes().to_vec()).unwrap().as_words(), module.as_words());
    assert_eq!(binary::to_binary(binary::from_binary(module.as_words())).unwrap(), module.as_words());
    assert!(Binary::try_from(vec![1, 2, 3]).is_err() && binary::to_binary(&module.as_bytes()[1..5]).is_err());
}
