//! Modules that repeat something costly. Work that grows too fast shows as a test that never ends.

use spirel_binary::Module;
use spirel_run::{CompareOptions, Device, Error, Interpreter, Job, Verdict, compare, reflect};

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

/// A module whose `%data` is a buffer with one word.
fn module(entries: &str, decorations: &str, globals: &str, functions: &str) -> Module<'static> {
    let text = format!(
        "OpCapability Shader OpMemoryModel Logical GLSL450 {entries} OpDecorate %block Block
         OpMemberDecorate %block 0 Offset 0 OpDecorate %data DescriptorSet 9 OpDecorate %data Binding 0 {decorations}
         %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
         %block = OpTypeStruct %uint %whole = OpTypePointer StorageBuffer %block
         %cell = OpTypePointer StorageBuffer %uint %data = OpVariable %whole StorageBuffer {globals} {functions}"
    );
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

fn shader(decorations: &str, globals: &str, body: &str) -> Module<'static> {
    let entry = "OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1";
    let main = format!("%main = OpFunction %void None %fn %start = OpLabel {body} OpReturn OpFunctionEnd");
    module(entry, decorations, globals, &main)
}

fn job(module: &Module) -> Result<Job, Error> {
    let reflection = reflect(module)?;
    Job::from_seed(&reflection, &reflection.entry_points[0], 0)
}

/// A shader that uses `count` buffers of the type `%big`.
fn buffers(count: usize, decorations: &str, types: &str) -> Module<'static> {
    shader(
        &(each(count, |n| format!("OpDecorate %b{n} DescriptorSet 0 OpDecorate %b{n} Binding {n}")) + decorations),
        &format!(
            "{types} %to_big = OpTypePointer StorageBuffer %big {}",
            each(count, |n| format!("%b{n} = OpVariable %to_big StorageBuffer"))
        ),
        &each(count, |n| format!("%p{n} = OpCopyObject %to_big %b{n}")),
    )
}

#[test]
fn made_up_buffers_share_one_limit() {
    let types = "%eight = OpConstant %uint 8 %wide = OpTypeArray %uint %eight %big = OpTypeStruct %wide";
    let jobs = [2, 500].map(|count| job(&buffers(count, "OpDecorate %wide ArrayStride 1000000", types)));
    assert!(jobs[0].is_ok());
    assert_eq!(jobs[1].as_ref().unwrap_err().to_string(), "making up over 64 MiB of buffers is not supported");
}

#[test]
fn the_resources_of_a_job_file_share_one_limit() {
    let resource = r#"{"place": {"address": 0}, "kind": "storage_buffer", "data": {"size": 268435456, "fields": []}}"#;
    let text = format!(r#"{{"version": 1, "job": {{"resources": [{}]}}}}"#, [resource; 700].join(","));
    assert!(Job::from_json(text.as_bytes()).unwrap_err().to_string().contains("1 GiB in all"));
}

#[test]
fn layouts_share_one_limit() {
    let doubling = each(13, |n| format!("%s{} = OpTypeStruct %s{n} %s{n}", n + 1));
    let types = format!("%s0 = OpTypeStruct %uint {doubling} %big = OpTypeStruct %s13");
    assert!(reflect(&buffers(1, "", &types)).is_ok());
    assert!(matches!(reflect(&buffers(5000, "", &types)), Err(Error::Unsupported(_))));
}

#[test]
fn a_copy_is_charged_by_its_size() {
    let globals = "%length = OpConstant %uint 5000 %array = OpTypeArray %uint %length
                   %to_array = OpTypePointer Function %array";
    let module =
        shader("", globals, "%a = OpVariable %to_array Function %b = OpVariable %to_array Function OpCopyMemory %a %b");
    let job = Job { size: [1; 3], ..job(&module).unwrap() };
    assert!(Interpreter::default().run(&module, &job).unwrap().steps >= 5000);
}

#[test]
fn entry_points_share_the_module_and_the_budget() {
    const COUNT: usize = 4000;
    let function = |n| {
        format!(
            "%f{n} = OpFunction %void None %fn %e{n} = OpLabel %p{n} = OpAccessChain %cell %data %zero
             OpStore %p{n} %k{n} OpReturn OpFunctionEnd"
        )
    };
    let module = module(
        &(each(COUNT, |n| format!("OpEntryPoint GLCompute %f{n} \"e{n}\""))
            + &each(COUNT, |n| format!("OpExecutionMode %f{n} LocalSize 1 1 1"))),
        "",
        &each(COUNT, |n| format!("%k{n} = OpConstant %uint {}", n + 1)),
        &each(COUNT, function),
    );
    let verdict = compare(&module, &module, &CompareOptions { step_budget: 1 << 20, ..Default::default() });
    assert!(matches!(verdict, Verdict::Same(it) if it.entry_points == COUNT && it.jobs < 2 * COUNT), "{verdict}");
    let verdict = compare(&module, &module, &CompareOptions { step_budget: 1 << 14, ..Default::default() });
    assert!(verdict.to_string().starts_with("cannot judge"), "{verdict}");
}
