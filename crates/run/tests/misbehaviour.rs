//! Undefined behaviour, events and promises: what a second module may lose, but not gain, or the other way round.

use spirel_binary::Module;
use spirel_run::{CompareOptions, Verdict, compare};

/// The shader of `verdicts.rs`. A text is its annotations, more declarations and its body, with `|` between.
/// In the body, `OR` joins flags.
fn shader(text: &str) -> Module<'static> {
    let [annotations, globals, body] = *text.split('|').collect::<Vec<_>>() else { panic!("three parts are needed") };
    let text = include_str!("shader.spvasm.in")
        .replace("ANNOTATIONS", annotations)
        .replace("%main = OpFunction", &format!("{globals} %main = OpFunction"))
        .replace("BODY", &body.replace("OR", "|"));
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

fn verdict(first: &str, second: &str) -> String {
    compare(&shader(first), &shader(second), &CompareOptions { jobs: 9, ..Default::default() }).to_string()
}

/// The `worse` module differs from the `better` for this reason, and is refined by it.
#[track_caller]
fn only_one_way(better: &str, worse: &str, reason: &str) {
    let (forward, backward) = (verdict(better, worse), verdict(worse, better));
    assert!(forward.starts_with("different") && forward.contains(reason), "{forward}");
    assert!(!backward.starts_with("different"), "{backward}");
}

const BRANCH: &str = "OpSelectionMerge %end None  OpBranchConditional %c %then %end
                      %then = OpLabel  OpStore %uint_out %u1  OpBranch %end  %end = OpLabel";

#[test]
fn poison_is_not_absorbed() {
    let shifted = "||%wide = OpIMul %uint %me %u3  %fits = OpULessThan %bool %wide %u16  %no = OpIEqual %bool %u0 %u1
                   %s = OpShiftRightLogical %uint %n %wide  %set = OpINotEqual %bool %s %u0";
    let (guarded, unguarded) = ("%c = OpSelect %bool %fits %set %no", "%c = OpLogicalAnd %bool %fits %set");
    only_one_way(&format!("{shifted} {guarded} {BRANCH}"), &format!("{shifted} {unguarded} {BRANCH}"), "a branch on");
    let stored = "%own = OpAccessChain %to_shared %tile %me  OpStore %own";
    only_one_way(&format!("{shifted} {stored} %any"), &format!("{shifted} {stored} %s"), "poison stored");
}

#[test]
fn nothing_that_can_trap_may_be_added() {
    only_one_way("||", "||%dead = OpUDiv %uint %n %me", "a division by zero");
    only_one_way(
        "||",
        "||%beyond = OpAccessChain %to_shared %tile %many  %dead = OpLoad %uint %beyond",
        "a load out of",
    );
    only_one_way("||OpStore %uint_out %n Aligned 4", "||OpStore %uint_out %n Aligned 8", "less aligned");
    only_one_way("||", "||%c = OpINotEqual %bool %me %u3  OpAssumeTrueKHR %c", "a false assumption");
}

#[test]
fn a_kernels_copy_with_padding_keeps_its_promise_of_alignment() {
    let copying = |alignment: u32| {
        let text = format!(
            "OpCapability Addresses  OpCapability Kernel  OpCapability Int8  OpMemoryModel Physical32 OpenCL
             OpEntryPoint Kernel %main \"main\"  OpExecutionMode %main LocalSize 1 1 1
             %void = OpTypeVoid  %byte = OpTypeInt 8 0  %uint = OpTypeInt 32 0  %one = OpConstant %uint 1
             %padded = OpTypeStruct %byte %uint  %to = OpTypePointer CrossWorkgroup %padded
             %kernel = OpTypeFunction %void %to  %main = OpFunction %void None %kernel
             %first = OpFunctionParameter %to  %start = OpLabel  %second = OpInBoundsPtrAccessChain %to %first %one
             OpCopyMemory %second %first Aligned {alignment}  OpReturn  OpFunctionEnd"
        );
        Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
    };
    let verdict = compare(&copying(8), &copying(16), &CompareOptions::default()).to_string();
    assert!(verdict.starts_with("different") && verdict.contains("less aligned"), "{verdict}");
}

#[test]
fn an_access_beyond_a_buffer_may_not_be_added() {
    let reading = |index: &str| {
        format!(
            "OpDecorate %list ArrayStride 4  OpDecorate %open Block  OpMemberDecorate %open 0 Offset 0
             OpDecorate %long DescriptorSet 0  OpDecorate %long Binding 1
             |%list = OpTypeRuntimeArray %uint  %open = OpTypeStruct %list
             %to_open = OpTypePointer StorageBuffer %open  %long = OpVariable %to_open StorageBuffer
             |%length = OpArrayLength %uint %long 0  %fits = OpULessThan %bool %u15 %length
             %i = OpSelect %uint %fits %u15 %u0  %p = OpAccessChain %to_uint %long %u0 {index}  %v = OpLoad %uint %p
             %r = OpSelect %uint %fits %v %u0  OpStore %uint_out %r"
        )
    };
    only_one_way(&reading("%i"), &reading("%u15"), "beyond the end of a buffer");
}

#[test]
fn what_a_load_out_of_bounds_gives_may_be_poison() {
    let reading = |read: &str| {
        format!(
            "|%pair = OpTypeVector %uint 2  %to_pair = OpTypePointer Function %pair  %ones = OpConstantComposite %pair %u1 %u1
             |{read}  %odd = OpIEqual %bool %v %u1  %same = OpSelect %uint %odd %n %n  %c = OpIEqual %bool %same %n
             {BRANCH}"
        )
    };
    let loaded = reading(
        "%own = OpVariable %to_pair Function %ones  %p = OpAccessChain %to_local %own %me  %v = OpLoad %uint %p",
    );
    assert!(verdict(&loaded, &reading("%v = OpVectorExtractDynamic %uint %ones %me")).starts_with("same"));
}

#[test]
fn an_invocation_that_goes_astray_may_overwrite_anything() {
    let straying = |rest: &str| {
        format!(
            "||OpStore %float_out %f3  OpStore %uint_out %u2  %far = OpAccessChain %to_shared %tile %many
             OpStore %far %u1  {rest}"
        )
    };
    let guess = format!("%c = OpIEqual %bool %any %u1  {BRANCH}");
    assert!(!verdict(&straying(&guess), &straying("OpStore %uint_out %u1")).starts_with("different"));
}

#[test]
fn the_poison_of_a_division_by_zero_may_spread() {
    let divided = "||%q = OpUDiv %uint %n %me  %fits = OpINotEqual %bool %me %u0  %no = OpIEqual %bool %u0 %u1
                   %set = OpINotEqual %bool %q %u0";
    let [guarded, unguarded] = ["OpSelect %bool %fits %set %no", "OpLogicalAnd %bool %fits %set"]
        .map(|condition| format!("{divided} %c = {condition} {BRANCH}"));
    assert!(verdict(&guarded, &unguarded).starts_with("same"));
}

#[test]
fn wrap_flags_must_hold() {
    let difference = "||%r = OpISub %uint %me %u3";
    assert!(verdict(difference, &format!("OpDecorate %r NoSignedWrap {difference}")).starts_with("same"));
    only_one_way(difference, &format!("OpDecorate %r NoUnsignedWrap {difference}"), "promises not to wrap");
    only_one_way("||", "OpDecorate %r NoSignedWrap||%r = OpIAdd %uint %any %u1", "promises not to wrap");
}

#[test]
fn loop_controls_must_hold() {
    let three_times = |control: &str| {
        format!(
            "||OpBranch %head  %head = OpLabel  %i = OpPhi %uint %u0 %start %j %body  %c = OpULessThan %bool %i %u3
             OpLoopMerge %end %body {control}  OpBranchConditional %c %body %end
             %body = OpLabel  %j = OpIAdd %uint %i %u1  OpBranch %head  %end = OpLabel  OpStore %uint_out %i"
        )
    };
    let kept = three_times("MinIterationsORMaxIterationsORIterationMultiple 3 3 3");
    assert!(verdict(&three_times("None"), &kept).starts_with("same"));
    for broken in ["MinIterations 4", "MaxIterations 2", "IterationMultiple 2"] {
        only_one_way(&kept, &three_times(broken), "its control promises");
    }
}

#[test]
fn a_loop_is_counted_when_its_merge_block_heads_the_next() {
    let two_loops = |least: u32| {
        format!(
            "||OpBranch %head  %head = OpLabel  %i = OpPhi %uint %u0 %start %j %body  %c = OpULessThan %bool %i %u3
             OpLoopMerge %next %body MinIterations {least}  OpBranchConditional %c %body %next
             %body = OpLabel  %j = OpIAdd %uint %i %u1  OpBranch %head
             %next = OpLabel  OpLoopMerge %end %again MaxIterations 1  OpBranchConditional %c %again %end
             %again = OpLabel  OpBranch %next  %end = OpLabel  OpStore %uint_out %i"
        )
    };
    only_one_way(&two_loops(3), &two_loops(4), "its control promises");
}

/// A function runs `body` three times, with `%p` at word 0, 1 and 2 of `%tile`, and `%q` at word 2, 3 and 4. It
/// leaves its loop by `exit`. Then word 0 is written again.
fn sweeping(control: &str, body: &str, exit: &str) -> String {
    format!(
        "|%sweep = OpFunction %void None %action  %top = OpLabel  %own = OpVariable %to_local Function
         %first = OpAccessChain %to_shared %tile %u0  OpBranch %head
         %head = OpLabel  %i = OpPhi %uint %u0 %top %j %again  %c = OpULessThan %bool %i %u3
         OpLoopMerge %end %again {control}  OpBranchConditional %c %again {exit}
         %again = OpLabel  %j = OpIAdd %uint %i %u1  %k = OpIAdd %uint %i %u2
         %p = OpAccessChain %to_shared %tile %i  %q = OpAccessChain %to_shared %tile %k  {body}  OpBranch %head
         %early = OpLabel  OpReturn  %end = OpLabel  OpStore %first %u1  OpReturn  OpFunctionEnd
         |%called = OpFunctionCall %void %sweep  %word = OpAccessChain %to_shared %tile %u0  OpStore %word %u2
         OpStore %uint_out %n"
    )
}

#[test]
fn iterations_that_promise_to_be_independent_must_be() {
    let two_apart = [
        "OpStore %q %i  %v = OpLoad %uint %p",
        "%v = OpLoad %uint %q  OpStore %p %i",
        "%v = OpLoad %uint %q  %w = OpLoad %uint %p  OpStore %p %i",
        "OpStore %q %i  OpStore %p %i",
        "%v = OpAtomicIAdd %uint %q %u2 %u0 %i  %w = OpLoad %uint %p",
    ];
    for body in two_apart {
        let with = |control| sweeping(control, body, "%end");
        assert!(verdict(&with("None"), &with("DependencyLength 2")).starts_with("same"), "{body}");
        for broken in ["DependencyLength 3", "DependencyInfinite"] {
            only_one_way(&with("DependencyLength 2"), &with(broken), "a dependency between iterations");
        }
    }
}

#[test]
fn reads_local_variables_and_code_after_a_loop_are_no_dependencies() {
    let body = "%v = OpLoad %uint %p  OpStore %p %i  %w = OpLoad %float %gain  OpStore %own %i  %e = OpLoad %uint %own Volatile";
    let body = format!("%gain = OpAccessChain %to_float %data %u0 %u0 %u0  {body}");
    for exit in ["%end", "%early"] {
        let found = verdict(&sweeping("None", &body, exit), &sweeping("DependencyInfinite", &body, exit));
        assert!(found.starts_with("same"), "{found}");
    }
}

#[test]
fn a_descriptor_that_differs_must_be_marked_where_it_is_used() {
    let picking = |marks: &str, index: &str| {
        format!(
            "OpDecorate %all DescriptorSet 0 OpDecorate %all Binding 1 {marks}
             |%blocks = OpTypeArray %block %u2  %to_blocks = OpTypePointer StorageBuffer %blocks
             %all = OpVariable %to_blocks StorageBuffer
             |%i = OpBitwiseAnd %uint {index} %u1  %p = OpAccessChain %to_uint %all %i %u0 %u0 %u2  %dead = OpLoad %uint %p"
        )
    };
    let [on_pointer, on_index] = ["%p", "%i"].map(|id| picking(&format!("OpDecorate {id} NonUniform"), "%me"));
    only_one_way(&on_pointer, &on_index, "an operand whose descriptor differs");
    only_one_way(&on_index, &picking("", "%me"), "a descriptor index that differs");
    assert!(verdict(&on_pointer, &picking("", "%u3")).starts_with("same"));
    let chosen = picking("", "%me").replace(
        "%p = OpAccessChain %to_uint %all %i %u0 %u0 %u2",
        "%a = OpAccessChain %to_uint %all %u0 %u0 %u0 %u2  %b = OpAccessChain %to_uint %all %u1 %u0 %u0 %u2
         %c = OpIEqual %bool %i %u0  %p = OpSelect %to_uint %c %a %b",
    );
    only_one_way(&chosen, &picking("", "%me"), "a descriptor index that differs");
}

#[test]
fn an_index_into_push_constants_must_not_differ() {
    let picking = |index: &str| {
        format!(
            "|%to_pushed = OpTypePointer PushConstant %block  %pushed = OpVariable %to_pushed PushConstant
             %to_one = OpTypePointer PushConstant %item
             |%i = OpBitwiseAnd %uint {index} %u1  %p = OpAccessChain %to_one %pushed %u0 %i  %dead = OpLoad %item %p"
        )
    };
    only_one_way(&picking("%u3"), &picking("%me"), "an index into push constants");
}

#[test]
fn volatile_accesses_keep_their_count_and_order() {
    let (load, store) = ("%a = OpLoad %float %float_out Volatile", "OpStore %uint_out %n Volatile");
    let both = format!("||{load} {store}");
    for changed in [format!("||{store} {load}"), format!("{both} {store}"), format!("||{store}")] {
        assert!(verdict(&both, &changed).starts_with("different: in `main`, event"), "{changed}");
    }
    only_one_way("||OpStore %local %n Volatile", "||OpStore %local %n", "volatile accesses");
    let by_member = "OpMemberDecorate %item 1 Volatile||%a = OpLoad %float %float_out";
    assert!(verdict(by_member, "OpMemberDecorate %item 1 Volatile||").starts_with("different"));
    assert!(verdict("||OpStore %uint_out %n", &format!("||{store}")).starts_with("same"));
}

/// The interpreter stops at this, so that only promises can be checked.
const UNSUPPORTED: &str = "%pipe = OpGetDefaultQueue %uint";

#[test]
fn promises_are_checked_without_running() {
    let with = |annotations: &str, body: &str| format!("{annotations}||{UNSUPPORTED} {body}");
    let (store, product) = ("OpStore %float_out %x", "%r = OpFMul %float %x %f3  OpStore %float_out %r");
    assert!(
        verdict(&with("", store), &with("", store))
            .ends_with("only the promises that need no run were checked, and they hold")
    );
    only_one_way(&with("OpMemberDecorate %item 1 Coherent", store), &with("", store), "always coherent");
    let available = with("", "OpStore %float_out %x MakePointerAvailableORNonPrivatePointer %u1");
    only_one_way(&available, &with("", store), "always coherent");
    only_one_way(&with("", product), &with("OpDecorate %r RelaxedPrecision", product), "RelaxedPrecision");
    only_one_way(&with("OpDecorate %r NoContraction", product), &with("", product), "a product");
    let flags = |flags: &str| with(&format!("OpDecorate %r FPFastMathMode {flags}"), product);
    only_one_way(&flags("NSZ"), &flags("Fast"), "more liberties");
    let mode = with("OpExecutionMode %main DenormPreserve 32", store);
    assert!(verdict(&mode, &with("", store)).contains("the execution mode DenormPreserve 32 is present in the first"));
}

#[test]
fn a_run_shows_precision_that_is_lost_on_the_way() {
    let through = "|%to_private = OpTypePointer Private %float  %kept = OpVariable %to_private Private
                   |OpStore %kept %x  %r = OpLoad %float %kept  OpStore %float_out %r";
    only_one_way(through, &format!("OpDecorate %kept RelaxedPrecision {through}"), "RelaxedPrecision");
    let narrowed = "|%half = OpTypeFloat 16|%h = OpFConvert %half %x  %r = OpFConvert %float %h  OpStore %float_out %r";
    assert!(verdict(narrowed, "||OpStore %float_out %x").starts_with("different"));
}

fn stage(model: &str, interface: &str, decorations: &str) -> Module<'static> {
    let text = format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint {model} %main \"main\" {interface}
         OpDecorate %in Location 0 OpDecorate %out Location 0 {decorations}
         %void = OpTypeVoid %action = OpTypeFunction %void %float = OpTypeFloat 32
         %input = OpTypePointer Input %float %output = OpTypePointer Output %float
         %in = OpVariable %input Input %out = OpVariable %output Output
         %main = OpFunction %void None %action %start = OpLabel OpReturn OpFunctionEnd"
    );
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

#[test]
fn the_interface_keeps_what_changes_how_a_stage_runs() {
    let cases = [
        ("Fragment", ("%in", ""), ("", ""), "same"),
        ("Fragment", ("%in", "OpDecorate %in Sample"), ("", ""), "run for each sample"),
        ("Fragment", ("%in", "OpDecorate %in Flat"), ("%in", ""), "is f32 Flat in the first"),
        ("Geometry", ("%in", "OpDecorate %in PassthroughNV"), ("", ""), "the passthrough input"),
        ("Vertex", ("%out", "OpDecorate %out Invariant"), ("%out", ""), "is f32 Invariant in the first"),
        ("Vertex", ("", ""), ("%out", ""), "is missing in the first"),
    ];
    for (model, first, second, expected) in cases {
        let verdict = compare(&stage(model, first.0, first.1), &stage(model, second.0, second.1), &Default::default());
        assert!(verdict.to_string().contains(expected), "{verdict}");
        assert!(matches!(verdict, Verdict::Different(it) if it.is_promise) || expected == "same");
    }
}
