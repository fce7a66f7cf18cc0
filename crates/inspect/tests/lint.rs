//! Each row is the body of a fragment shader, with a `SAMPLE` that is under divergent control flow or not.

use spirel_binary::Module;

/// `%yes` diverges and `%steady` does not.
const SHADER: &str = r#"
OpCapability Shader OpCapability DemoteToHelperInvocation OpCapability GroupNonUniformVote
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %main "main" %in %flat %global
OpExecutionMode %main OriginUpperLeft
OpDecorate %in Location 0 OpDecorate %flat Location 1 OpDecorate %flat Flat
%void = OpTypeVoid %bool = OpTypeBool %float = OpTypeFloat 32 %uint = OpTypeInt 32 0 %pair = OpTypeStruct %bool %bool
%input = OpTypePointer Input %float %cell = OpTypePointer Function %bool %private = OpTypePointer Private %bool
%pair_cell = OpTypePointer Function %pair
%action = OpTypeFunction %void %filter = OpTypeFunction %bool %bool %sink = OpTypeFunction %void %bool
%setter = OpTypeFunction %void %cell %bool
%zero = OpConstant %float 0 %true = OpConstantTrue %bool %false = OpConstantFalse %bool
%second = OpConstant %uint 1 %subgroup = OpConstant %uint 3
%in = OpVariable %input Input %flat = OpVariable %input Input %global = OpVariable %private Private
%negate = OpFunction %bool None %filter %n0 = OpFunctionParameter %bool %n1 = OpLabel
%n2 = OpLogicalNot %bool %n0 OpReturnValue %n2 OpFunctionEnd
%set = OpFunction %void None %setter %s0 = OpFunctionParameter %cell %s1 = OpFunctionParameter %bool %s2 = OpLabel
OpStore %s0 %s1 OpReturn OpFunctionEnd
%clip = OpFunction %void None %sink %c0 = OpFunctionParameter %bool %c1 = OpLabel
OpSelectionMerge %c3 None OpBranchConditional %c0 %c2 %c3 %c2 = OpLabel OpKill %c3 = OpLabel OpReturn OpFunctionEnd
%sample_if = OpFunction %void None %sink %i0 = OpFunctionParameter %bool %i1 = OpLabel
OpSelectionMerge %i3 None OpBranchConditional %i0 %i2 %i3
%i2 = OpLabel %i4 = OpDPdy %float %zero OpBranch %i3 %i3 = OpLabel OpReturn OpFunctionEnd
%main = OpFunction %void None %action %start = OpLabel
%a = OpVariable %cell Function %b = OpVariable %cell Function %both = OpVariable %pair_cell Function
%x = OpLoad %float %in %yes = OpFOrdLessThan %bool %x %zero
%y = OpLoad %float %flat %steady = OpFOrdLessThan %bool %y %zero
BODY OpReturn OpFunctionEnd"#;

const IF: &str = "OpSelectionMerge %end None OpBranchConditional %c %then %end %then = OpLabel";
const END: &str = "OpBranch %end %end = OpLabel";
const LOOP: &str = "OpBranch %head %head = OpLabel OpLoopMerge %done %next None OpBranch %body %body = OpLabel";
const AGAIN: &str = "OpBranch %next %next = OpLabel OpBranchConditional %steady %head %done %done = OpLabel";
const TEST: &str =
    "OpSelectionMerge %t2 None OpBranchConditional %t %t1 %t2 %t1 = OpLabel SAMPLE OpBranch %t2 %t2 = OpLabel";

fn warnings(body: &str) -> usize {
    let parts = [("BODY", body), ("TEST", TEST), ("SAMPLE", "%d = OpDPdx %float %x"), ("LOOP", LOOP), ("AGAIN", AGAIN)];
    let text = parts.iter().fold(SHADER.to_string(), |text, (name, part)| text.replace(name, part));
    let text = text.replace("IF_YES", &IF.replace("%c", "%yes")).replace("IF_STEADY", &IF.replace("%c", "%steady"));
    let words = spirel_text::assemble(text.replace("END", END).as_bytes(), &Default::default()).unwrap();
    let report = spirel_inspect::lint(&Module::parse(words).unwrap());
    report.unwrap_or_else(|errors| panic!("{body}: {errors}")).diagnostics.len()
}

#[test]
fn divergence_is_found() {
    for body in [
        "IF_YES SAMPLE END",
        "IF_YES OpReturn %end = OpLabel SAMPLE",
        "IF_YES OpKill %end = OpLabel SAMPLE",
        "IF_YES END %t = OpPhi %bool %true %then %false %start TEST",
        "OpStore %a %false IF_YES OpStore %a %true END %t = OpLoad %bool %a TEST",
        "OpStore %global %yes %t = OpLoad %bool %global TEST",
        "LOOP SAMPLE IF_YES OpBranch %done %end = OpLabel AGAIN",
        "LOOP IF_YES SAMPLE END OpBranch %next %next = OpLabel OpBranch %head %done = OpLabel",
        "OpStore %a %true LOOP %v = OpLoad %bool %a %w = OpLogicalNot %bool %v OpStore %a %w
         IF_YES OpBranch %done %end = OpLabel AGAIN %t = OpLoad %bool %a TEST",
        "%t = OpFunctionCall %bool %negate %yes TEST",
        "%r = OpFunctionCall %void %set %a %yes %t = OpLoad %bool %a TEST",
        "%r = OpFunctionCall %void %clip %yes SAMPLE",
        "IF_YES %r = OpFunctionCall %void %clip %steady END SAMPLE",
        "%r = OpFunctionCall %void %sample_if %yes",
        "IF_YES %r = OpFunctionCall %void %sample_if %steady END",
        "%t = OpGroupNonUniformElect %bool %subgroup TEST",
    ] {
        assert_eq!(warnings(body), 1, "{body}");
    }
}

#[test]
fn uniform_control_flow_gets_no_warning() {
    for body in [
        "IF_STEADY SAMPLE END",
        "IF_YES END SAMPLE",
        "OpStore %a %yes OpStore %a %steady %t = OpLoad %bool %a TEST",
        "%v = OpCompositeConstruct %pair %yes %steady OpStore %both %v
         %p = OpAccessChain %cell %both %second %t = OpLoad %bool %p TEST",
        "IF_YES OpUnreachable %end = OpLabel SAMPLE",
        "IF_YES OpDemoteToHelperInvocation END SAMPLE",
        "IF_STEADY OpKill %end = OpLabel SAMPLE",
        "SAMPLE IF_YES OpKill %end = OpLabel",
        "IF_YES END %t = OpPhi %bool %steady %then %steady %start TEST",
        "LOOP SAMPLE IF_YES OpBranch %next %end = OpLabel AGAIN",
        "LOOP IF_YES OpBranch %done %end = OpLabel AGAIN SAMPLE",
        "%r = OpFunctionCall %bool %negate %yes %t = OpFunctionCall %bool %negate %steady TEST",
        "%r = OpFunctionCall %void %set %a %yes %s = OpFunctionCall %void %set %b %steady %t = OpLoad %bool %b TEST",
        "SAMPLE %r = OpFunctionCall %void %clip %yes",
        "%r = OpFunctionCall %void %clip %steady SAMPLE",
        "%r = OpFunctionCall %void %sample_if %steady",
        "%t = OpGroupNonUniformAny %bool %subgroup %yes TEST",
    ] {
        assert_eq!(warnings(body), 0, "{body}");
    }
}
