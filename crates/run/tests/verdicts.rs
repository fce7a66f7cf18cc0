//! Verdicts on pairs of small shaders. Each has a float `%x` and an integer `%n`, and two outputs.

use spirel_binary::Module;
use spirel_run::{CompareOptions, Device, Interpreter, Job, Verdict, compare, reflect};

fn shader(annotations: &str, body: &str) -> Module<'static> {
    let text = include_str!("shader.spvasm.in").replace("ANNOTATIONS", annotations).replace("BODY", body);
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

fn judge(annotations: &str, first: &str, second: &str) -> &'static str {
    let options = CompareOptions { jobs: 6, step_budget: 1 << 20, ..Default::default() };
    match compare(&shader(annotations, first), &shader(annotations, second), &options) {
        Verdict::Same(_) => "same",
        Verdict::Different(_) => "different",
        Verdict::Unknown(_) => "unknown",
    }
}

const DIVIDE: &str = "%r = OpFDiv %float %x %f3  OpStore %float_out %r";
const MULTIPLY: &str = "%r = OpFMul %float %x %third  OpStore %float_out %r";
const KEEP: &str = "OpStore %float_out %x";

#[test]
fn floats_get_only_the_liberties_that_the_module_grants() {
    assert_eq!(judge("", DIVIDE, MULTIPLY), "same");
    assert_eq!(judge("OpDecorate %r NoContraction", DIVIDE, MULTIPLY), "different");
    assert_eq!(judge("OpExecutionMode %main SignedZeroInfNanPreserve 32", DIVIDE, MULTIPLY), "different");
    assert_eq!(judge("OpDecorate %r FPFastMathMode AllowRecip", DIVIDE, MULTIPLY), "same");
    assert_eq!(judge("", KEEP, "%r = OpFMul %float %x %nudge  OpStore %float_out %r"), "different");
}

#[test]
fn infinities_and_nans_are_tried_where_they_must_be_kept() {
    let (difference, zero) = ("%r = OpFSub %float %x %x  OpStore %float_out %r", "OpStore %float_out %f0");
    assert_eq!(judge("", difference, zero), "same");
    assert_eq!(judge("OpExecutionMode %main SignedZeroInfNanPreserve 32", difference, zero), "different");
}

#[test]
fn an_exact_comparison_grants_none() {
    let options = CompareOptions { exact: true, ..Default::default() };
    assert!(matches!(compare(&shader("", DIVIDE), &shader("", MULTIPLY), &options), Verdict::Different(_)));
}

#[test]
fn unstable_values_raise_no_alarm() {
    let cancelled = "%a = OpFAdd %float %x %huge  %r = OpFSub %float %a %huge  OpStore %float_out %r";
    assert_eq!(judge("", cancelled, KEEP), "same");
    assert_eq!(judge("", KEEP, cancelled), "same");
    assert_eq!(judge("", cancelled, MULTIPLY), "different");
    let on_an_edge = "%a = OpFMul %float %x %tenth  %b = OpFDiv %float %a %tenth  %c = OpFOrdEqual %bool %b %x
                      %r = OpSelect %uint %c %u1 %u0  OpStore %uint_out %r";
    assert_eq!(judge("", on_an_edge, "OpStore %uint_out %u1"), "same");
}

#[test]
fn the_second_module_may_define_more_but_not_less() {
    let unset = format!("{KEEP}  %r = OpLoad %uint %local  OpStore %uint_out %r");
    let zero = format!("{KEEP}  OpStore %uint_out %u0");
    assert_eq!(judge("", &unset, &zero), "same");
    assert_eq!(judge("", &zero, &unset), "different");
    assert_eq!(judge("", "OpStore %uint_out %any", "OpStore %uint_out %u1"), "unknown");
    assert_eq!(judge("", "OpStore %uint_out %u0", "%r = OpIMul %uint %any %u0  OpStore %uint_out %r"), "same");
    let remainder = "%q = OpUDiv %uint %me %n  %p = OpIMul %uint %q %n  %r = OpISub %uint %me %p  OpStore %uint_out %r";
    assert_eq!(judge("", remainder, "%r = OpUMod %uint %me %n  OpStore %uint_out %r"), "same");
    let guess = "%c = OpIEqual %bool %any %u1  OpSelectionMerge %end None  OpBranchConditional %c %then %end
                 %then = OpLabel  OpStore %uint_out %many  OpBranch %end  %end = OpLabel";
    assert_eq!(judge("", guess, "OpStore %uint_out %many"), "unknown");
}

#[test]
fn barriers_matter_and_races_do_not() {
    let exchange = |barrier: &str| {
        format!(
            "%own = OpAccessChain %to_shared %tile %me  OpStore %own %n  {barrier}  %o = OpISub %uint %u15 %me
             %other = OpAccessChain %to_shared %tile %o  %r = OpLoad %uint %other  OpStore %uint_out %r"
        )
    };
    assert_eq!(judge("", &exchange("OpControlBarrier %u2 %u2 %u0"), &exchange("")), "different");
    let race = |between: &str| {
        format!(
            "%all = OpAccessChain %to_uint %data %u0 %u0 %u2  OpStore %all %me  {between}
             %r = OpLoad %uint %all  OpStore %uint_out %r"
        )
    };
    assert_eq!(judge("", &race("%dead = OpGroupNonUniformIAdd %uint %u3 Reduce %me"), &race("")), "same");
}

#[test]
fn a_subgroup_operation_must_keep_its_invocations() {
    let sum = "%r = OpGroupNonUniformIAdd %uint %u3 Reduce %u1";
    let guarded = |before: &str, inside: &str| {
        format!(
            "{before}  %c = OpULessThan %bool %me %u3  OpSelectionMerge %end None  OpBranchConditional %c %then %end
             %then = OpLabel  {inside}  OpStore %uint_out %r  OpBranch %end  %end = OpLabel"
        )
    };
    assert_eq!(judge("", &guarded(sum, ""), &guarded("", sum)), "different");
}

#[test]
fn an_endless_reference_cannot_be_judged() {
    let endless = "OpBranch %loop  %loop = OpLabel  OpLoopMerge %end %loop None  OpBranch %loop  %end = OpLabel";
    assert_eq!(judge("", endless, KEEP), "unknown");
}

#[test]
fn a_later_workgroup_hides_no_difference() {
    let (read, write) = ("%old = OpLoad %uint %uint_out", "OpStore %uint_out %u3");
    let copy = "%kept = OpAccessChain %to_uint %mine %u2  OpStore %kept %old";
    assert_eq!(judge("", &format!("{read} {write} {copy}"), &format!("{write} {read} {copy}")), "different");
}

/// The store runs only if a constant is 7 and a size is over 500, which no seeded job has.
#[test]
fn the_search_reaches_what_seeds_do_not() {
    let guarded = |value: &str| {
        let text = include_str!("shader.spvasm.in")
            .replace(
                "ANNOTATIONS",
                "OpDecorate %mode SpecId 0  OpDecorate %sizes Block  OpMemberDecorate %sizes 0 Offset 0",
            )
            .replace(
                "%main = OpFunction",
                "%mode = OpSpecConstant %uint 0  %u500 = OpConstant %uint 500
                 %sizes = OpTypeStruct %uint  %to_sizes = OpTypePointer PushConstant %sizes
                 %pushed = OpVariable %to_sizes PushConstant  %main = OpFunction",
            )
            .replace(
                "BODY",
                &format!(
                    "{KEEP}  %all = OpLoad %sizes %pushed  %size = OpCompositeExtract %uint %all 0
                     %large = OpULessThan %bool %u500 %size  OpSelectionMerge %end None
                     OpBranchConditional %large %outer %end
                     %outer = OpLabel  OpSelectionMerge %done None  OpSwitch %mode %done 7 %inner
                     %inner = OpLabel  OpStore %uint_out {value}  OpBranch %done
                     %done = OpLabel  OpBranch %end  %end = OpLabel"
                ),
            );
        Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
    };
    let found = (0..8).filter(|&seed| {
        let options = CompareOptions { seed, ..Default::default() };
        assert!(matches!(compare(&guarded("%u1"), &guarded("%u1"), &options), Verdict::Same(_)));
        matches!(compare(&guarded("%u1"), &guarded("%u2"), &options), Verdict::Different(_))
    });
    let count = found.count();
    assert!(count >= 6, "{count}");
}

#[test]
fn wild_jobs_find_unchecked_indices() {
    let misses = |index: &str| {
        let module = shader("", &format!("{index}  %slot = OpAccessChain %to_shared %tile %i  OpStore %slot %u1"));
        let reflection = reflect(&module).unwrap();
        let job = Job::wild(&reflection, &reflection.entry_points[0], 0).unwrap();
        Interpreter::default().run(&module, &job).unwrap().out_of_bounds
    };
    assert!(misses("%i = OpCopyObject %uint %n") > 0);
    assert_eq!(misses("%i = OpExtInst %uint %glsl UMin %n %u15"), 0);
}

#[test]
fn jobs_survive_their_files() {
    let reflection = reflect(&shader("", KEEP)).unwrap();
    for seed in 0..16 {
        let job = Job::from_seed(&reflection, &reflection.entry_points[0], seed).unwrap();
        let saved = format!("\u{feff}{}", job.to_json().replace('\n', "\r\n"));
        assert_eq!(Job::from_json(saved.as_bytes()), Ok(job));
    }
}
