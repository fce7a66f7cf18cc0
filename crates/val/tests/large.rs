//! Inputs that are large, deep or damaged. Work that grows too fast shows as a test that never ends.

use spirel_binary::Module;
use spirel_text::assemble;
use spirel_val::{ERROR_LIMIT, Options, Report, validate};

fn words(decorations: &str, globals: &str, body: &str) -> Vec<u32> {
    let text = format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1 {decorations}
        %void = OpTypeVoid %fn = OpTypeFunction %void %bool = OpTypeBool %uint = OpTypeInt 32 0
        %true = OpConstantTrue %bool %zero = OpConstant %uint 0 {globals}
        %main = OpFunction %void None %fn %entry = OpLabel {body} OpReturn OpFunctionEnd"
    );
    let mut words = assemble(text.as_bytes(), &Default::default()).unwrap();
    words[1] = vulkan().target_env.spirv.word();
    words
}

fn vulkan() -> Options {
    Options { target_env: "vulkan1.1".parse().unwrap(), ..Options::default() }
}

fn verdict(words: Vec<u32>, options: &Options) -> Result<(), Report> {
    validate(&Module::parse(words).unwrap(), options)
}

fn each(range: impl Iterator<Item = usize>, line: impl Fn(usize) -> String) -> String {
    range.map(|n| line(n) + "\n").collect()
}

#[test]
fn nesting_is_limited_by_the_option_and_not_by_the_stack() {
    let down = each(0..20_000, |n| {
        format!("OpSelectionMerge %m{n} None OpBranchConditional %true %t{n} %m{n} %t{n} = OpLabel")
    });
    let module = words("", "", &(down + &each((0..20_000).rev(), |n| format!("OpBranch %m{n} %m{n} = OpLabel"))));
    let mut options = vulkan();
    assert_eq!(verdict(module.clone(), &options).unwrap_err().diagnostics[0].rule, "limit");
    options.limits.control_flow_nesting_depth = 20_000;
    assert_eq!(verdict(module, &options), Ok(()));
}

#[test]
fn a_loop_may_have_many_breaks() {
    let breaks = each(0..30_000, |n| format!("OpBranchConditional %true %done %b{n} %b{n} = OpLabel"));
    let body = format!(
        "OpBranch %head %head = OpLabel OpLoopMerge %done %next None {breaks}
        OpBranch %next %next = OpLabel OpBranch %head %done = OpLabel"
    );
    assert_eq!(verdict(words("", "", &body), &vulkan()), Ok(()));
}

#[test]
fn layouts_cost_the_types_and_not_the_bytes() {
    // Each struct holds the one before twice, and the innermost is a huge array.
    let types = each(1..60, |n| format!("%s{n} = OpTypeStruct %s{0} %s{0}", n - 1));
    let offsets = each(1..60, |n| format!("OpMemberDecorate %s{n} 0 Offset 0 OpMemberDecorate %s{n} 1 Offset 4"));
    let module = words(
        &format!("OpDecorate %s0 ArrayStride 4 OpDecorate %s59 Block {offsets}"),
        &format!(
            "%most = OpConstant %uint 4294967295 %s0 = OpTypeArray %uint %most {types}
            %ptr = OpTypePointer PushConstant %s59 %data = OpVariable %ptr PushConstant"
        ),
        "",
    );
    let found = verdict(module, &vulkan()).unwrap_err().diagnostics;
    assert!(found[0].message.contains("takes the bytes up to 17179869180"), "{found:?}");
}

#[test]
fn reporting_stops_at_the_limit() {
    let report = |count| {
        verdict(words("", "", &each(0..count, |n| format!("%v{n} = OpIAdd %uint %true %zero"))), &vulkan()).unwrap_err()
    };
    let (exact, over) = (report(ERROR_LIMIT), report(1000));
    assert_eq!((exact.diagnostics.len(), exact.truncated), (ERROR_LIMIT, false));
    assert_eq!((over.diagnostics.len(), over.truncated), (ERROR_LIMIT, true));
    assert!(over.to_string().ends_with("stopped after 50 errors"));
}

#[test]
fn every_change_of_one_word_gets_a_verdict() {
    let module = words(
        "OpDecorate %array ArrayStride 4 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
        OpDecorate %data DescriptorSet 0 OpDecorate %data Binding 0",
        "%array = OpTypeRuntimeArray %uint %block = OpTypeStruct %array %ptr = OpTypePointer StorageBuffer %block
        %cell = OpTypePointer StorageBuffer %uint %data = OpVariable %ptr StorageBuffer",
        "OpBranch %head %head = OpLabel %i = OpPhi %uint %zero %entry %old %next OpLoopMerge %done %next None
        OpBranchConditional %true %next %done %next = OpLabel %at = OpAccessChain %cell %data %zero %i
        %old = OpLoad %uint %at OpStore %at %i OpBranch %head %done = OpLabel",
    );
    assert_eq!(verdict(module.clone(), &vulkan()), Ok(()));
    let mut rejected = 0;
    for at in 3..module.len() {
        for word in (0..module[3] + 1).chain([module[at] + 1, u32::MAX]) {
            let mut damaged = module.clone();
            damaged[at] = word;
            if let Ok(Err(report)) = Module::parse(damaged).map(|module| validate(&module, &vulkan())) {
                assert!(report.has_errors());
                rejected += 1;
            }
        }
    }
    assert!(rejected > 1000, "{rejected}");
}

#[test]
fn a_uniform_block_is_read_only_through_any_number_of_copies() {
    let copies = each(1..50_000, |n| format!("%p{n} = OpCopyObject %ptr %p{} %v{n} = OpLoad %block %p{n}", n - 1));
    let stores = each(1..50_000, |n| format!("OpStore %p{n} %v{n}"));
    let report = |kind, tail: &str| {
        let decorations = format!(
            "OpDecorate %block {kind} OpMemberDecorate %block 0 Offset 0 OpDecorate %p0 DescriptorSet 0 OpDecorate %p0 Binding 0"
        );
        let globals = "%block = OpTypeStruct %uint %ptr = OpTypePointer Uniform %block %p0 = OpVariable %ptr Uniform";
        verdict(words(&decorations, globals, &format!("{copies} {tail}")), &vulkan())
    };
    assert_eq!(report("BufferBlock", &stores), Ok(()));
    assert!(report("Block", "OpStore %p49999 %v1").unwrap_err().diagnostics[0].message.contains("read-only"));
}

#[test]
fn dominators_of_a_long_path_that_ends_in_a_wide_fan_are_quick() {
    // Every leaf is reached from both ends of the path, so the search for its dominator has the whole path to climb.
    let fan = each(1..16_000, |n| format!("{n} %leaf{n}"));
    let path = each(0..200_000, |n| format!("%p{n} = OpLabel OpBranch %p{}", n + 1));
    let leaves = each(0..16_000, |n| format!("%leaf{n} = OpLabel OpReturn"));
    let text = format!(
        "OpCapability Kernel OpCapability Linkage OpMemoryModel Logical OpenCL
        %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
        %f = OpFunction %void None %fn %entry = OpLabel OpSwitch %zero %p0 {fan}
        {path} %p200000 = OpLabel OpSwitch %zero %leaf0 {fan} {leaves} OpFunctionEnd"
    );
    assert_eq!(verdict(assemble(text.as_bytes(), &Default::default()).unwrap(), &Options::default()), Ok(()));
}

#[test]
fn deep_arrays_and_repeated_copies_cost_their_types_once() {
    let arrays = |name: &str| each(1..15_000, |n| format!("%{name}{n} = OpTypeArray %{name}{} %one", n - 1));
    let strides =
        each(0..15_000, |n| format!("OpDecorate %a{n} ArrayStride 4 OpMemberDecorate %block {n} Offset {}", 4 * n));
    let mut module = words(
        &format!("OpDecorate %block Block {strides}"),
        &format!(
            "%one = OpConstant %uint 1 %a0 = OpTypeArray %uint %one %b0 = OpTypeArray %uint %one {} {}
            %block = OpTypeStruct {} %ptr = OpTypePointer PushConstant %block %data = OpVariable %ptr PushConstant
            %deep = OpUndef %a14999",
            arrays("a"),
            arrays("b"),
            each(0..15_000, |n| format!("%a{n}")),
        ),
        &each(0..15_000, |n| format!("%copy{n} = OpCopyLogical %b14999 %deep")),
    );

    module[1] = 0x1_0400;
    assert_eq!(verdict(module, &Options { target_env: "vulkan1.2".parse().unwrap(), ..Options::default() }), Ok(()));
}

#[test]
fn many_groups_and_repeats_on_one_target_are_quick() {
    let groups = each(0..30_000, |n| {
        format!("OpDecorate %g{n} RelaxedPrecision %g{n} = OpDecorationGroup OpGroupDecorate %g{n} %zero")
    });
    assert_eq!(verdict(words(&groups, "", ""), &vulkan()), Ok(()));
}
