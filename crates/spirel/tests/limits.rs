//! Inputs that are deep, wide or explosive, on a small stack. Work that grows too fast shows as a test
//! that never ends.

use spirel::Optimizer;
use spirel::binary::Module;
use spirel::grammar::Op;
use spirel::opt::GROWTH_LIMIT;
use spirel::text::{AssembleOptions, assemble};

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

/// The parts of a compute shader with a buffer `%data`. The body can use its first word, `%at`.
#[derive(Default)]
struct Shader {
    /// Capabilities, extensions and imports.
    head: String,
    /// Strings, and then decorations.
    decorations: String,
    globals: String,
    variables: String,
    body: String,
    functions: String,
}

impl Shader {
    /// How many instructions with this opcode are left after the passes, whose result must be valid.
    fn count_after(&self, flags: &'static [&str], op: Op) -> usize {
        self.try_count_after(flags, op).unwrap()
    }

    /// The same, or the reason why a pass refuses.
    fn try_count_after(&self, flags: &'static [&str], op: Op) -> Result<usize, String> {
        try_count_after(self.text(), flags, op)
    }

    fn text(&self) -> String {
        let Shader { head, decorations, globals, variables, body, functions } = self;
        format!(
            "OpCapability Shader {head} OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\"
            OpExecutionMode %main LocalSize 1 1 1 {decorations} OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0 OpDecorate %data DescriptorSet 0 OpDecorate %data Binding 0
            %void = OpTypeVoid %fn = OpTypeFunction %void %bool = OpTypeBool %uint = OpTypeInt 32 0
            %zero = OpConstant %uint 0 %one = OpConstant %uint 1 %block = OpTypeStruct %uint
            %whole = OpTypePointer StorageBuffer %block %cell = OpTypePointer StorageBuffer %uint
            %local = OpTypePointer Function %uint %data = OpVariable %whole StorageBuffer {globals}
            %main = OpFunction %void None %fn %entry = OpLabel {variables}
            %at = OpAccessChain %cell %data %zero {body} OpReturn OpFunctionEnd {functions}"
        )
    }
}

fn try_count_after(text: String, flags: &'static [&str], op: Op) -> Result<usize, String> {
    let work = move || {
        let options = AssembleOptions { target_env: "spv1.3".parse().ok(), ..Default::default() };
        let words = assemble(text.as_bytes(), &options).unwrap();
        let optimizer = flags.iter().fold(Optimizer::default(), |optimizer, flag| optimizer.flag(flag).unwrap());
        let result = Module::parse(optimizer.run(&words).map_err(|error| error.to_string())?).unwrap();
        Ok(result.insts().filter(|inst| inst.op() == op).count())
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap()
}

#[test]
fn a_long_chain_of_pointers_keeps_its_volatile_loads() {
    let link = |n| format!("%p{} = OpCopyObject %local %p{n} %l{n} = OpLoad %uint %p{n}", n + 1);
    let shader = Shader {
        decorations: "OpDecorate %p0 Volatile".into(),
        variables: "%p0 = OpVariable %local Function".into(),
        body: each(20_000, link),
        ..Shader::default()
    };
    let flags = &["--spread-volatile-semantics", "--eliminate-dead-code-aggressive", "--code-sink"];
    assert_eq!(shader.count_after(flags, Op::Load), 20_000);
}

#[test]
fn an_access_does_not_cost_the_width_of_its_block() {
    let member = |n| format!("OpMemberDecorate %wide {n} Offset {} OpMemberDecorate %wide {n} Restrict", 4 * n);
    let shader = Shader {
        decorations: "OpDecorate %data Volatile OpDecorate %wide Block ".to_string() + &each(10_000, member),
        globals: format!(
            "%wide = OpTypeStruct {} %ptr = OpTypePointer StorageBuffer %wide %other = OpVariable %ptr StorageBuffer",
            "%uint ".repeat(10_000)
        ),
        body: "%first = OpAccessChain %cell %other %zero ".to_string()
            + &each(10_000, |n| format!("%l{n} = OpLoad %uint %first OpStore %at %l{n}")),
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["-O"], Op::Store), 10_000);
}

#[test]
fn endless_loops_stay_loops_and_leave_time_for_short_ones() {
    let counted = |n| {
        let end = if n == 500 { "%three" } else { "%huge" };
        format!(
            "OpBranch %h{n} %h{n} = OpLabel %i{n} = OpPhi %uint %zero %m{n} %j{n} %c{n}
            %more{n} = OpULessThan %bool %i{n} {end} OpLoopMerge %m{next} %c{n} Unroll
            OpBranchConditional %more{n} %c{n} %m{next} %c{n} = OpLabel OpStore %at %i{n}
            %j{n} = OpIAdd %uint %i{n} %one OpBranch %h{n} %m{next} = OpLabel",
            next = n + 1
        )
    };
    let shader = Shader {
        globals: "%huge = OpConstant %uint 0x80000000 %three = OpConstant %uint 3".into(),
        body: "OpBranch %m0 %m0 = OpLabel ".to_string() + &each(1000, counted),
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["-O"], Op::LoopMerge), 999);
}

#[test]
fn unrolling_a_loop_with_a_break_does_not_cost_the_size_of_its_function() {
    let with_break = |n| {
        format!(
            "OpBranch %h{n} %h{n} = OpLabel %i{n} = OpPhi %uint %zero %m{n} %j{n} %c{n}
            %more{n} = OpULessThan %bool %i{n} %two OpLoopMerge %m{next} %c{n} Unroll
            OpBranchConditional %more{n} %b{n} %m{next} %b{n} = OpLabel
            %old{n} = OpAtomicIIncrement %uint %at %one %zero %stop{n} = OpIEqual %bool %old{n} %one
            OpBranchConditional %stop{n} %m{next} %c{n} %c{n} = OpLabel
            %j{n} = OpIAdd %uint %i{n} %one OpBranch %h{n} %m{next} = OpLabel",
            next = n + 1
        )
    };
    let shader = Shader {
        globals: "%two = OpConstant %uint 2".into(),
        body: "OpBranch %m0 %m0 = OpLabel ".to_string() + &each(5000, with_break),
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["-O"], Op::LoopMerge), 0);
}

#[test]
fn deep_and_huge_arrays_cost_only_their_declarations() {
    let nested = |n| format!("%t{} = OpTypeArray %t{n} %huge %u{n} = OpUndef %t{n}", n + 1);
    let shader = Shader {
        globals: format!(
            "%huge = OpConstant %uint 0x40000000 %t0 = OpTypeArray %uint %huge {}
            %deep = OpTypePointer Function %t10000 %flat = OpTypePointer Function %t0",
            each(10_000, nested)
        ),
        variables: "%a = OpVariable %deep Function %b = OpVariable %flat Function".into(),
        body: each(10_000, |n| format!("%c{n} = OpCopyObject %t{n} %u{n}"))
            + "%all = OpLoad %t10000 %a OpStore %a %all %part = OpAccessChain %local %b %one
            OpStore %part %one %back = OpLoad %uint %part OpStore %at %back",
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["--upgrade-memory-model", "-O"], Op::Store), 1);
}

#[test]
fn inlining_stops_before_constructs_nest_too_deep() {
    let function = |n| {
        let onward = if n < 1199 { format!("%r{n} = OpFunctionCall %void %f{}", n + 1) } else { String::new() };
        format!(
            "%f{n} = OpFunction %void None %fn %s{n} = OpLabel %p{n} = OpAccessChain %cell %data %zero
            %old{n} = OpAtomicIIncrement %uint %p{n} %one %zero %c{n} = OpIEqual %bool %old{n} %one
            OpSelectionMerge %m{n} None OpBranchConditional %c{n} %t{n} %m{n}
            %t{n} = OpLabel {onward} OpBranch %m{n} %m{n} = OpLabel OpReturn OpFunctionEnd"
        )
    };
    let body = "%r = OpFunctionCall %void %f0".into();
    let shader = Shader { body, functions: each(1200, function), ..Shader::default() };
    assert!((1..10).contains(&shader.count_after(&["-O"], Op::FunctionCall)));
}

/// `innermost` within this many selections on `%c`, which tests `%x`.
fn nested(depth: usize, innermost: &str) -> String {
    let open = |n| format!("OpSelectionMerge %m{n} None OpBranchConditional %c %t{n} %m{n} %t{n} = OpLabel");
    let close = |n| format!("OpBranch %m{n} %m{n} = OpLabel", n = depth - 1 - n);
    format!(
        "%x = OpLoad %uint %at %c = OpIEqual %bool %x %one {} {innermost} {}",
        each(depth, open),
        each(depth, close)
    )
}

#[test]
fn returns_are_merged_only_where_there_is_room_for_a_level() {
    let early = "OpSelectionMerge %on None OpBranchConditional %c %out %on %out = OpLabel OpReturn %on = OpLabel";
    for (depth, returns) in [(1021, 1), (1022, 2)] {
        let shader = Shader { body: nested(depth, early), ..Shader::default() };
        assert_eq!(shader.count_after(&["--merge-return"], Op::Return), returns);
    }
}

#[test]
fn a_loop_is_unswitched_only_where_there_is_room_for_a_level() {
    let uniform_branch_in_loop = "OpBranch %head %head = OpLabel OpLoopMerge %done %next None OpBranch %test
        %test = OpLabel OpSelectionMerge %join None OpBranchConditional %flag %arm %join
        %arm = OpLabel OpStore %at %zero OpBranch %join %join = OpLabel OpBranch %next
        %next = OpLabel OpBranchConditional %c %head %done %done = OpLabel";
    for (depth, loops) in [(1020, 2), (1021, 1)] {
        let (globals, body) = ("%flag = OpSpecConstantTrue %bool".into(), nested(depth, uniform_branch_in_loop));
        let shader = Shader { globals, body, ..Shader::default() };
        assert_eq!(shader.count_after(&["--loop-unswitch"], Op::LoopMerge), loops);
    }
}

#[test]
fn descriptors_are_switched_only_where_there_is_room_for_a_level() {
    let shader = |depth| Shader {
        decorations: "OpDecorate %both DescriptorSet 0 OpDecorate %both Binding 1".into(),
        globals: "%two = OpConstant %uint 2 %pair = OpTypeArray %block %two %ptr = OpTypePointer StorageBuffer %pair
            %both = OpVariable %ptr StorageBuffer"
            .into(),
        body: nested(depth, "%chosen = OpAccessChain %cell %both %x %zero OpStore %chosen %one"),
        ..Shader::default()
    };
    let flags = &["--replace-desc-array-access-using-var-index"];
    assert_eq!(shader(1022).count_after(flags, Op::Switch), 1);
    assert!(shader(1023).try_count_after(flags, Op::Switch).unwrap_err().contains("over 1023 deep"));
}

#[test]
fn a_value_with_more_sources_than_a_phi_can_list_stays_in_memory() {
    let exit =
        |n| format!("OpStore %v {} OpBranchConditional %c %done %b{n} %b{n} = OpLabel", ["%zero", "%one"][n % 2]);
    let body = format!(
        "%x = OpLoad %uint %at %c = OpIEqual %bool %x %one OpBranch %head %head = OpLabel OpLoopMerge %done %next None
        OpBranch %start %start = OpLabel {} OpBranch %next %next = OpLabel OpBranch %head
        %done = OpLabel %y = OpLoad %uint %v OpStore %at %y",
        each(33_000, exit)
    );
    let shader = Shader { variables: "%v = OpVariable %local Function".into(), body, ..Shader::default() };
    assert_eq!(shader.count_after(&["--ssa-rewrite"], Op::Store), 33_001);
}

#[test]
fn calls_that_double_stop_at_the_budget() {
    let function = |n| {
        let calls = |k| if n < 39 { format!("%r{n}_{k} = OpFunctionCall %void %f{}", n + 1) } else { String::new() };
        format!(
            "%f{n} = OpFunction %void None %fn %s{n} = OpLabel %p{n} = OpAccessChain %cell %data %zero
            %old{n} = OpAtomicIIncrement %uint %p{n} %one %zero {} OpReturn OpFunctionEnd",
            each(2, calls)
        )
    };
    let shader =
        Shader { body: "%r = OpFunctionCall %void %f0".into(), functions: each(40, function), ..Shader::default() };
    assert!(shader.count_after(&["-O"], Op::AtomicIIncrement) < GROWTH_LIMIT / 6);
}

#[test]
fn variables_that_die_get_no_phis_across_a_wide_switch() {
    const COUNT: usize = 4000;
    let body = format!(
        "%x = OpLoad %uint %at OpSelectionMerge %end None OpSwitch %x %end {} {} %end = OpLabel {}",
        each(COUNT, |n| format!("{n} %c{n}")),
        each(COUNT, |n| format!("%c{n} = OpLabel OpStore %v{n} %x OpBranch %end")),
        "%y = OpLoad %uint %v7 OpStore %at %y"
    );
    let shader = Shader {
        variables: each(COUNT, |n| format!("%v{n} = OpVariable %local Function %one")),
        body,
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["--ssa-rewrite"], Op::Phi), 1);
}

#[test]
fn a_long_path_of_extracts_costs_its_length() {
    const DEPTH: usize = 10_000;
    let shader = Shader {
        globals: "%t0 = OpTypeArray %uint %one ".to_string()
            + &each(DEPTH, |n| format!("%t{} = OpTypeArray %t{n} %one", n + 1))
            + &format!("%deep = OpTypePointer Workgroup %t{DEPTH} %shared = OpVariable %deep Workgroup"),
        body: format!("%e{DEPTH} = OpLoad %t{DEPTH} %shared ")
            + &each(DEPTH, |n| format!("%e{k} = OpCompositeExtract %t{k} %e{} 0", DEPTH - n, k = DEPTH - n - 1))
            + "%x = OpCompositeExtract %uint %e0 0 OpStore %at %x",
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["-O"], Op::Store), 1);
}

#[test]
fn a_wide_group_is_not_read_for_each_target() {
    const COUNT: usize = 10_000;
    let shader = Shader {
        head: "OpExtension \"SPV_GOOGLE_hlsl_functionality1\"".into(),
        decorations: each(COUNT, |n| format!("OpDecorate %group UserSemantic \"s{n}\""))
            + "%group = OpDecorationGroup OpGroupDecorate %group "
            + &each(COUNT, |n| format!("%x{}", n + 1)),
        body: "%x0 = OpLoad %uint %at ".to_string()
            + &each(COUNT, |n| format!("%x{} = OpIMul %uint %x{n} %x{n}", n + 1))
            + &format!("OpStore %at %x{COUNT}"),
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["-O"], Op::IMul), COUNT);
}

#[test]
fn debug_information_of_calls_that_double_is_dropped_and_changes_no_code() {
    const DEBUG: &str = "OpExtInst %void %debug";
    let describe = |n| {
        format!(
            "%about{n} = {DEBUG} DebugFunction %text %kind %source %one %one %unit %text %zero %one
            %seen{n} = {DEBUG} DebugLocalVariable %text %number %source %one %one %about{n} %zero"
        )
    };
    let function = |n| {
        let call = |k| if n < 39 { format!("%r{n}_{k} = OpFunctionCall %void %f{}", n + 1) } else { String::new() };
        format!(
            "%f{n} = OpFunction %void None %fn %s{n} = OpLabel %in{n} = {DEBUG} DebugScope %about{n}
            %is{n} = {DEBUG} DebugValue %seen{n} %one %plain {} OpReturn OpFunctionEnd",
            each(2, call)
        )
    };
    let shader = Shader {
        head: r#"OpExtension "SPV_KHR_non_semantic_info" %debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100""#
            .into(),
        decorations: r#"%text = OpString "doubling""#.into(),
        globals: format!(
            "%source = {DEBUG} DebugSource %text %unit = {DEBUG} DebugCompilationUnit %one %one %source %one
            %number = {DEBUG} DebugTypeBasic %text %one %one %zero %kind = {DEBUG} DebugTypeFunction %zero %void
            %plain = {DEBUG} DebugExpression {}",
            each(41, describe)
        ),
        body: format!("%in = {DEBUG} DebugScope %about40 %r = OpFunctionCall %void %f0 OpStore %at %one"),
        functions: each(40, function),
        ..Shader::default()
    };
    assert!(shader.count_after(&["-O"], Op::ExtInst) < 1 << 18);
    assert_eq!(shader.count_after(&["-O"], Op::FunctionCall), 0);
}

#[test]
fn a_buffer_passed_as_a_plain_array_is_not_taken_apart() {
    let level = |n| format!("%laid{k} = OpTypeArray %laid{n} %side %plain{k} = OpTypeArray %plain{n} %side", k = n + 1);
    let shader = Shader {
        decorations: each(4, |n| format!("OpDecorate %laid{n} ArrayStride {}", 4 * 100u32.pow(n as u32)))
            + "OpDecorate %grid Block OpMemberDecorate %grid 0 Offset 0",
        globals: format!(
            "%side = OpConstant %uint 100 %laid0 = OpTypeArray %uint %side %plain0 = OpTypeArray %uint %side {}
            %grid = OpTypeStruct %laid3 %to_grid = OpTypePointer StorageBuffer %grid
            %to_laid = OpTypePointer StorageBuffer %laid3 %to_plain = OpTypePointer Function %plain3
            %cells = OpVariable %to_grid StorageBuffer %picks = OpTypeFunction %uint %to_plain",
            each(3, level)
        ),
        body: "%p = OpAccessChain %to_laid %cells %zero %r = OpFunctionCall %uint %pick %p OpStore %at %r".into(),
        functions: "%pick = OpFunction %uint None %picks %array = OpFunctionParameter %to_plain %start = OpLabel
            %all = OpLoad %plain3 %array %part = OpCompositeExtract %uint %all 9 8 7 6 OpReturnValue %part OpFunctionEnd"
            .into(),
        ..Shader::default()
    };
    assert!(shader.count_after(&["--legalize-hlsl"], Op::CompositeExtract) < 10);
}

#[test]
fn splitting_shares_one_budget_among_functions() {
    let function = |n| {
        format!(
            "%f{n} = OpFunction %void None %fn %e{n} = OpLabel %a{n} = OpVariable %tree Function
            %b{n} = OpVariable %tree Function OpCopyMemory %a{n} %b{n} OpReturn OpFunctionEnd"
        )
    };
    let shader = Shader {
        globals: "%s0 = OpTypeStruct %uint %uint ".to_string()
            + &each(13, |n| format!("%s{} = OpTypeStruct %s{n} %s{n}", n + 1))
            + "%tree = OpTypePointer Function %s13",
        body: each(400, |n| format!("%r{n} = OpFunctionCall %void %f{n}")),
        functions: each(400, function),
        ..Shader::default()
    };
    let variables = shader.count_after(&["--scalar-replacement"], Op::Variable);
    assert!((802..GROWTH_LIMIT / 4).contains(&variables), "{variables}");
}

#[test]
fn variables_that_die_get_no_phis_across_many_continues_or_deep_nesting() {
    const COUNT: usize = 4000;
    let variables = || each(COUNT, |n| format!("%v{n} = OpVariable %local Function %one"));
    let skip = |n| format!("OpStore %v{n} %x OpBranchConditional %c %next %b{n} %b{n} = OpLabel");
    let continues = format!(
        "%x = OpLoad %uint %at %c = OpIEqual %bool %x %one OpBranch %head %head = OpLabel
        OpLoopMerge %done %next None OpBranch %start %start = OpLabel {} OpBranch %next
        %next = OpLabel OpBranchConditional %c %head %done %done = OpLabel",
        each(COUNT, skip)
    );
    let deep = nested(1000, &each(COUNT, |n| format!("OpStore %v{n} %x")));
    for (body, phis) in [(continues, 2), (deep, 1000)] {
        let body = body + " %y = OpLoad %uint %v7 OpStore %at %y";
        let shader = Shader { variables: variables(), body, ..Shader::default() };
        assert_eq!(shader.count_after(&["--ssa-rewrite"], Op::Phi), phis);
    }
}

#[test]
fn a_kernels_tangled_loops_cost_their_length() {
    const COUNT: usize = 20_000;
    let step = |n, yes, no| {
        format!(
            "%b{n} = OpLabel %l{n} = OpLoad %uint %v %w{n} = OpIMul %uint %l{n} %x OpStore %v %w{n} OpStore %at %w{n}
            %c{n} = OpULessThan %bool %w{n} %x OpBranchConditional %c{n} %b{yes} %b{no}"
        )
    };
    let ladder = each(COUNT, |n| step(n, n + 1, n.saturating_sub(1)));
    let nest = each(COUNT, |n| step(n, n + 1, n.min(COUNT - 1 - n)));
    for (blocks, other_entry) in [(ladder, COUNT - 1), (nest, COUNT)] {
        let text = format!(
            "OpCapability Addresses OpCapability Kernel OpMemoryModel Physical32 OpenCL OpEntryPoint Kernel %main \"main\"
            %void = OpTypeVoid %uint = OpTypeInt 32 0 %bool = OpTypeBool %cell = OpTypePointer CrossWorkgroup %uint
            %local = OpTypePointer Function %uint %fn = OpTypeFunction %void %cell %bool
            %main = OpFunction %void None %fn %at = OpFunctionParameter %cell %c = OpFunctionParameter %bool
            %entry = OpLabel %v = OpVariable %local Function %x = OpLoad %uint %at OpStore %v %x
            OpBranchConditional %c %b0 %b{other_entry} {blocks} %b{COUNT} = OpLabel OpReturn OpFunctionEnd"
        );
        assert_eq!(try_count_after(text, &["-O"], Op::IMul), Ok(COUNT));
    }
}

#[test]
fn many_choices_of_images_cost_their_number() {
    const COUNT: usize = 3000;
    let choose = |n| {
        format!(
            "%x{n} = OpAtomicIIncrement %uint %at %one %zero %c{n} = OpIEqual %bool %x{n} %one OpStore %v %first
            OpSelectionMerge %m{n} None OpBranchConditional %c{n} %t{n} %m{n} %t{n} = OpLabel OpStore %v %second
            OpBranch %m{n} %m{n} = OpLabel %chosen{n} = OpLoad %image %v %size{n} = OpImageQuerySize %uint %chosen{n}
            OpStore %at %size{n}"
        )
    };
    let shader = Shader {
        head: "OpCapability ImageQuery OpCapability SampledBuffer".into(),
        globals: "%image = OpTypeImage %uint Buffer 0 0 0 1 Unknown %bound = OpTypePointer UniformConstant %image
            %held = OpTypePointer Function %image %a = OpVariable %bound UniformConstant
            %b = OpVariable %bound UniformConstant"
            .into(),
        variables: "%v = OpVariable %held Function".into(),
        body: "%first = OpLoad %image %a %second = OpLoad %image %b ".to_string() + &each(COUNT, choose),
        ..Shader::default()
    };
    assert_eq!(shader.count_after(&["--legalize-hlsl"], Op::Variable), 3);
}

#[test]
fn a_ring_of_recursive_types_is_merged_with_its_twin() {
    const COUNT: usize = 10_000;
    let ring = |name: &str| {
        let offset = |n| format!("OpMemberDecorate %{name}{n} 0 Offset {}", if n == 0 { 8 } else { 0 });
        let types = each(COUNT, |n| format!("OpTypeForwardPointer %to_{name}{n} PhysicalStorageBuffer"))
            + &each(COUNT, |n| format!("%{name}{n} = OpTypeStruct %to_{name}{}", (n + 1) % COUNT))
            + &each(COUNT, |n| format!("%to_{name}{n} = OpTypePointer PhysicalStorageBuffer %{name}{n}"));
        (each(COUNT, offset), types)
    };
    let (left, right) = (ring("left"), ring("right"));
    let shader = Shader {
        head: r#"OpCapability PhysicalStorageBufferAddresses OpExtension "SPV_KHR_physical_storage_buffer""#.into(),
        decorations: left.0 + &right.0,
        globals: left.1 + &right.1,
        ..Shader::default()
    };
    let text = shader.text().replace("Logical", "PhysicalStorageBuffer64");
    assert_eq!(try_count_after(text, &["--remove-duplicates"], Op::TypeStruct), Ok(COUNT + 1));
}

#[test]
fn extensions_are_not_compared_with_each_import() {
    const COUNT: usize = 30_000;
    let head = each(COUNT, |n| format!("OpExtension \"SPV_made_up_{n}\""))
        + "OpExtension \"SPV_KHR_non_semantic_info\" "
        + &each(COUNT, |n| format!("%set{n} = OpExtInstImport \"NonSemantic.MadeUp{n}\""));
    assert_eq!(Shader { head, ..Shader::default() }.count_after(&["--trim-capabilities"], Op::Extension), COUNT + 1);
}
