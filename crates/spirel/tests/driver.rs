//! The interpreter against a real Vulkan driver. Run with `cargo test --test driver -- --ignored`.

use spirel::binary::Module;
use spirel::run::{CompareOptions, Device, Error, Interpreter, Job, Number, State, Verdict, compare_across, reflect};
use spirel::vulkan::Vulkan;
use std::process::Command;
use std::time::Duration;

fn worker() -> Command {
    let mut worker = Command::new(env!("CARGO_BIN_EXE_spirel"));
    worker.args(["run", "--serve-vulkan"]);
    worker
}

fn driver(time_limit: Duration) -> Vulkan {
    Vulkan::new(worker(), time_limit)
}

fn assemble(text: &str) -> Module<'static> {
    Module::parse(spirel::text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

fn case(name: &str) -> Module<'static> {
    assemble(&std::fs::read_to_string(format!("{}/tests/cases/run/{name}.spvasm", env!("CARGO_MANIFEST_DIR"))).unwrap())
}

/// Result and operand types, and the operations that have them. `T` is each of the widths in turn, a
/// digit makes a vector, and `m` a matrix. A lower-case name is in GLSL.std.450.
const INTEGER_OPERATIONS: &[(&str, &str)] = &[
    ("T T", "SNegate Not sAbs sSign"),
    ("T T T", "IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseAnd BitwiseOr BitwiseXor uMin uMax sMin sMax"),
    ("T T u32", "ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic"),
    ("T T T T", "uClamp sClamp"),
    ("bool T T", "IEqual INotEqual ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual"),
    ("bool T T", "SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual"),
    ("f32 T", "ConvertSToF ConvertUToF"),
    ("f64 T", "ConvertSToF ConvertUToF"),
    ("T f32", "ConvertFToS ConvertFToU"),
];
const FLOAT_OPERATIONS: &[(&str, &str)] = &[
    ("T T", "FNegate round roundEven trunc floor ceil fract fAbs fSign"),
    ("T T T", "FAdd FSub FMul fMin fMax nMin nMax step"),
    ("T T T T", "fClamp nClamp"),
    ("bool T", "IsNan IsInf"),
    ("bool T T", "FOrdEqual FOrdNotEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual"),
    (
        "bool T T",
        "FUnordEqual FUnordNotEqual FUnordLessThan FUnordLessThanEqual FUnordGreaterThan FUnordGreaterThanEqual",
    ),
];
const SINGLE_OPERATIONS: &[(&str, &str)] = &[
    ("u32 u32", "BitCount BitReverse findILsb findSMsb findUMsb"),
    ("u32 u32 u32 u32", "BitFieldUExtract BitFieldSExtract"),
    ("u32 u32 u32 u32 u32", "BitFieldInsert"),
    ("u64 u8", "UConvert SConvert"),
    ("u16 u64", "UConvert SConvert"),
    ("f32 f16", "FConvert"),
    ("f32 f64", "FConvert"),
    ("f64 f32", "FConvert"),
    ("u16x4 u64", "Bitcast"),
    ("u32 u8x4", "Bitcast"),
    ("u32 u32x2 u32x2", "SDot UDot"),
    ("f32x2 u32", "unpackHalf2x16"),
    ("f64 u32x2", "packDouble2x32"),
];
/// Vulkan fixes these only roughly, so they get moderate inputs and a tolerance.
const ROUGH_OPERATIONS: &[(&str, &str)] = &[
    ("f32 f32", "radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp log exp2 log2"),
    ("f32 f32", "sqrt inverseSqrt QuantizeToF16"),
    ("f32 f32 f32", "FDiv FMod FRem atan2 pow"),
    ("f32 f32 f32 f32", "fMix smoothStep fma"),
    ("f32 f32 u32", "ldexp"),
    ("f16 f32", "FConvert"),
    ("f32 f32x3", "length"),
    ("f32 f32x3 f32x3", "Dot distance"),
    ("f32x3 f32x3", "normalize"),
    ("f32x3 f32x3 f32x3", "cross reflect"),
    ("f32x3 f32x3 f32x3 f32x3", "faceForward"),
    ("f32x3 f32x3 f32x3 f32", "refract"),
    ("f32x3 f32x3 f32", "VectorTimesScalar"),
    ("f32x3 m f32x3", "MatrixTimesVector"),
    ("f32x3 f32x3 m", "VectorTimesMatrix"),
    ("m m m", "MatrixTimesMatrix"),
    ("m m", "Transpose matrixInverse"),
    ("m f32x3 f32x3", "OuterProduct"),
    ("f32 m", "determinant"),
    ("u32 f32x4", "packSnorm4x8 packUnorm4x8"),
    ("u32 f32x2", "packSnorm2x16 packUnorm2x16"),
    ("f32x4 u32", "unpackSnorm4x8 unpackUnorm4x8"),
    ("f32x2 u32", "unpackSnorm2x16 unpackUnorm2x16"),
];
const ELEMENTS: usize = 576;

/// A shader that applies one operation to each element of its operands' buffers. Binding 0 is the result.
fn operation_shader(name: &str, types: &[&str]) -> Module<'static> {
    let opcode = match name.split_at(1) {
        (first, rest) if first != first.to_uppercase() => {
            format!("OpExtInst %{} %glsl {}{rest}", types[0], first.to_uppercase())
        }
        _ => format!("Op{name} %{}", types[0]),
    };
    let (mut decorations, mut declarations, mut loads, mut operands, mut interface) = Default::default();
    for (index, ty) in types.iter().map(|&ty| if ty == "bool" { "u32" } else { ty }).enumerate() {
        let matrix = if ty == "m" {
            format!("OpMemberDecorate %b{index} 0 MatrixStride 16 OpMemberDecorate %b{index} 0 ColMajor")
        } else {
            String::new()
        };
        let add = |text: &mut String, more: String| *text += &(more + "\n");
        add(&mut interface, format!("%v{index}"));
        add(
            &mut decorations,
            format!(
                "OpDecorate %a{index} ArrayStride 48 OpDecorate %b{index} Block OpMemberDecorate %b{index} 0 Offset 0 {matrix}"
            ),
        );
        add(&mut decorations, format!("OpDecorate %v{index} DescriptorSet 0 OpDecorate %v{index} Binding {index}"));
        add(&mut declarations, format!("%a{index} = OpTypeArray %{ty} %count  %b{index} = OpTypeStruct %a{index}"));
        add(
            &mut declarations,
            format!(
                "%pb{index} = OpTypePointer StorageBuffer %b{index}  %pe{index} = OpTypePointer StorageBuffer %{ty}"
            ),
        );
        add(&mut declarations, format!("%v{index} = OpVariable %pb{index} StorageBuffer"));
        add(
            &mut loads,
            format!("%e{index} = OpAccessChain %pe{index} %v{index} %zero %me  %x{index} = OpLoad %{ty} %e{index}"),
        );
        add(&mut operands, if index > 0 { format!("%x{index}") } else { String::new() });
    }
    let stored =
        if types[0] == "bool" { "%stored = OpSelect %u32 %r %one %zero OpStore %e0 %stored" } else { "OpStore %e0 %r" };
    let capabilities = "Shader Int8 Int16 Int64 Float16 Float64 StorageBuffer8BitAccess StorageBuffer16BitAccess \
                        SignedZeroInfNanPreserve DotProduct DotProductInputAll";
    let capabilities: String = capabilities.split_whitespace().map(|it| format!("OpCapability {it}\n")).collect();
    let modes: String =
        [16, 32, 64].map(|width| format!("OpExecutionMode %main SignedZeroInfNanPreserve {width}\n")).concat();
    assemble(&format!(
        "{capabilities} %glsl = OpExtInstImport \"GLSL.std.450\" OpMemoryModel Logical GLSL450
         OpEntryPoint GLCompute %main \"main\" %id {interface} OpExecutionMode %main LocalSize 64 1 1 {modes}
         OpDecorate %id BuiltIn GlobalInvocationId {decorations}
         %void = OpTypeVoid  %action = OpTypeFunction %void  %bool = OpTypeBool
         %u8 = OpTypeInt 8 0  %u16 = OpTypeInt 16 0  %u32 = OpTypeInt 32 0  %u64 = OpTypeInt 64 0
         %f16 = OpTypeFloat 16  %f32 = OpTypeFloat 32  %f64 = OpTypeFloat 64
         %u8x4 = OpTypeVector %u8 4  %u16x4 = OpTypeVector %u16 4  %u32x2 = OpTypeVector %u32 2  %u32x3 = OpTypeVector %u32 3
         %f32x2 = OpTypeVector %f32 2  %f32x3 = OpTypeVector %f32 3  %f32x4 = OpTypeVector %f32 4  %m = OpTypeMatrix %f32x3 3
         %zero = OpConstant %u32 0  %one = OpConstant %u32 1  %count = OpConstant %u32 {ELEMENTS}
         %input = OpTypePointer Input %u32x3  %id = OpVariable %input Input {declarations}
         %main = OpFunction %void None %action  %start = OpLabel  %ids = OpLoad %u32x3 %id
         %me = OpCompositeExtract %u32 %ids 0  {loads}  %r = {opcode} {operands}  {stored}  OpReturn  OpFunctionEnd"
    ))
}

/// Twenty-four values, so that a binary operation sees every pair.
fn edge_values(number: Number) -> [u64; 24] {
    let ty = number.scalar();
    let (sign, mask, width) = (ty.sign_bit(), ty.mask(), u64::from(ty.width()));
    if ty.is_int() {
        let small = [0, 1, 2, 3, 5, 7, 8, 15, 16, 100, width - 1, width];
        let large = [
            mask,
            mask - 1,
            mask - 6,
            sign,
            sign + 1,
            sign - 1,
            sign >> 1,
            mask / 3,
            mask / 5,
            mask / 7,
            mask / 17,
            mask << 4,
        ];
        return std::array::from_fn(|index| [small, large][index / 12][index % 12] & mask);
    }
    let infinity = ty.from_f64(f64::INFINITY);
    let ordinary = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 127.75, 255.0, 32768.0].map(|value| ty.from_f64(value));
    let positive = [&ordinary[..], &[infinity - 1, infinity, ty.from_f64(f64::NAN)]].concat();
    std::array::from_fn(|index| positive[index % 12] | if index < 12 { 0 } else { sign })
}

/// Returns the first disagreement.
fn check_operation(driver: &mut Vulkan, name: &str, types: &[&str], rough: bool) -> Option<String> {
    let module = operation_shader(name, types);
    let reflection = reflect(&module).unwrap();
    // This seed gives floats from -3 to 3, and small integers.
    let mut job = Job::from_seed(&reflection, &reflection.entry_points[0], 4).unwrap();
    job.size = [ELEMENTS as u32 / 64, 1, 1];
    for (operand, resource) in job.resources.iter_mut().skip(1).enumerate().filter(|_| !rough) {
        let field = resource.data.fields[0].clone();
        let edges = edge_values(field.number);
        for (at, offset) in field.offsets().enumerate() {
            resource.data.set(field.number, offset, edges[[at, at / 24, at + at / 24, at / 3][operand] % 24]);
        }
    }
    let [expected, actual] = [Interpreter::default().run(&module, &job), driver.run(&module, &job)].map(Result::unwrap);
    let (expected, actual) = (&expected.outputs[0], &actual.outputs[0]);
    let field = &expected.data.fields[0];
    let (number, ty) = (field.number, field.number.scalar());
    let defined: Vec<usize> = field.offsets().filter(|&at| !expected.state(number, at).has(State::UNKNOWN)).collect();
    assert!(defined.len() >= 24, "{name} {types:?} is hardly ever defined");
    let wrong = defined.into_iter().find(|&at| {
        let (a, b) = (expected.data.get(number, at), actual.data.get(number, at));
        let (x, y) = (ty.to_f64(a), ty.to_f64(b));
        let flushed = a & ty.from_f64(f64::INFINITY) == 0 && y == 0.0;
        let near = rough && (x - y).abs() <= 2e-3 * x.abs().max(1.0);
        a != b && !(ty.is_float() && (x.is_nan() && y.is_nan() || flushed || near))
    })?;
    let shown =
        |data: &spirel::run::Data| data.fields[0].number.format(data.get(data.fields[0].number, wrong / 48 * 48));
    let operands: Vec<String> = job.resources[1..].iter().map(|resource| shown(&resource.data)).collect();
    let [a, b] = [expected, actual].map(|output| number.format(output.data.get(number, wrong)));
    Some(format!("{name} {types:?} of {operands:?}: the interpreter has {a}, the driver {b}"))
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn operations_agree_on_edge_values() {
    // Without AVX-512, lavapipe rounds eight doubles at a time wrongly (1.5 to 1), and four rightly.
    let mut worker = worker();
    worker.env("LP_NATIVE_VECTOR_WIDTH", "128");
    let mut driver = Vulkan::new(worker, Duration::from_secs(60));
    let tables: [(_, &[&str], _); 4] = [
        (INTEGER_OPERATIONS, &["u8", "u16", "u32", "u64"], false),
        (FLOAT_OPERATIONS, &["f16", "f32", "f64"], false),
        (SINGLE_OPERATIONS, &[""], false),
        (ROUGH_OPERATIONS, &[""], true),
    ];
    let mut faults = Vec::new();
    for (table, widths, rough) in tables {
        for (&(signature, names), width) in table.iter().flat_map(|row| widths.iter().map(move |width| (row, width))) {
            let types: Vec<&str> = signature.split(' ').map(|ty| if ty == "T" { width } else { ty }).collect();
            faults.extend(names.split(' ').filter_map(|name| check_operation(&mut driver, name, &types, rough)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn agree(names: &[&str]) {
    let mut driver = driver(Duration::from_secs(60));
    for name in names {
        let module = case(name);
        let verdict = compare_across(&mut driver, &module, &module, &CompareOptions { jobs: 16, ..Default::default() });
        assert!(matches!(verdict, Verdict::Same(it) if it.values > 10 * it.unstable), "{name}: {verdict}");
    }
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn whole_shaders_agree() {
    agree(&["addresses", "attributes", "images", "layouts", "quads", "subgroups", "workgroup"]);
}

/// These stages show what they were given by what they write to a buffer.
#[test]
#[ignore = "needs a Vulkan driver"]
fn every_stage_agrees() {
    agree(&["control", "evaluation", "geometry", "mesh", "task", "launch"]);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn outputs_that_are_not_read_back_are_not_judged() {
    let text = "OpCapability Tessellation OpMemoryModel Logical GLSL450
        OpEntryPoint TessellationEvaluation %main \"main\" %out OpExecutionMode %main Triangles
        OpExecutionMode %main SpacingEqual OpExecutionMode %main VertexOrderCw OpDecorate %out Location 0
        %void = OpTypeVoid %fn = OpTypeFunction %void %float = OpTypeFloat 32 %one = OpConstant %float 1
        %ptr = OpTypePointer Output %float %out = OpVariable %ptr Output
        %main = OpFunction %void None %fn %entry = OpLabel OpStore %out %one OpReturn OpFunctionEnd";
    let module = assemble(text);
    let options = CompareOptions { jobs: 2, ..Default::default() };
    let verdict = compare_across(&mut driver(Duration::from_secs(60)), &module, &module, &options);
    assert!(matches!(&verdict, Verdict::Unknown(why) if why.contains("only the resources")), "{verdict}");
}

#[test]
#[ignore = "needs a Vulkan driver, and no validation layer that is older than cooperative matrices"]
fn cooperative_matrices_agree() {
    agree(&["matrices"]);
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn what_is_beyond_the_device_is_not_run() {
    let mut driver = driver(Duration::from_secs(60));
    let mut refusal = |size: &str, storage: &str, words: u32, groups: u32| {
        let binding =
            if storage == "Uniform" { "OpDecorate %data DescriptorSet 0 OpDecorate %data Binding 0" } else { "" };
        let module = assemble(&format!(
            "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\" %data
             OpExecutionMode %main LocalSize {size} OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
             OpDecorate %words ArrayStride 16 {binding} %void = OpTypeVoid %action = OpTypeFunction %void
             %uint = OpTypeInt 32 0 %count = OpConstant %uint {words} %words = OpTypeArray %uint %count
             %block = OpTypeStruct %words %to_block = OpTypePointer {storage} %block %data = OpVariable %to_block {storage}
             %main = OpFunction %void None %action %start = OpLabel %same = OpCopyObject %to_block %data
             OpReturn OpFunctionEnd"
        ));
        let reflection = reflect(&module).unwrap();
        let job = Job::from_seed(&reflection, &reflection.entry_points[0], 0).unwrap();
        driver.run(&module, &Job { size: [1, groups, 1], ..job }).err().map_or(String::new(), |error| error.to_string())
    };
    assert_eq!(refusal("1 1 1", "Uniform", 1, 1), "");
    let refusals = [
        (refusal("1 1 1", "Uniform", 1, 70_000), "maxComputeWorkGroupCount"),
        (refusal("64 32 1", "Uniform", 1, 1), "maxComputeWorkGroupInvocations"),
        (refusal("1 1 1", "PushConstant", 64, 1), "maxPushConstantsSize"),
        (refusal("1 1 1", "Uniform", 8192, 1), "maxUniformBufferRange"),
    ];
    for (message, limit) in refusals {
        assert!(message.starts_with("the device cannot run it") && message.contains(limit), "{limit}: {message}");
    }
    assert!(refusal("1 1 1", "Private", 1, 1).starts_with("the module is not valid"));
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn devices_are_listed_and_chosen() {
    let spirel = |args: &[&str]| Command::new(env!("CARGO_BIN_EXE_spirel")).arg("run").args(args).output().unwrap();
    let listing = String::from_utf8(spirel(&["--list-devices"]).stdout).unwrap();
    let default = listing.lines().find(|line| line.ends_with("the default")).unwrap().split(' ').next().unwrap();
    let shader = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/run/workgroup.spvasm");
    assert!(spirel(&[shader, "--device", default]).status.success());
    assert!(String::from_utf8(spirel(&[shader, "--device", "vulkan:99"]).stderr).unwrap().contains("no device 99"));
}

fn run_on(driver: &mut Vulkan) -> Result<(), Error> {
    let module = case("workgroup");
    let reflection = reflect(&module).unwrap();
    driver.run(&module, &Job::from_seed(&reflection, &reflection.entry_points[0], 0).unwrap()).map(|_| ())
}

#[test]
#[cfg(unix)]
fn a_crash_or_a_hang_is_a_result() {
    let worker = |script: &str, time_limit| {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]);
        run_on(&mut Vulkan::new(shell, time_limit)).unwrap_err().to_string()
    };
    assert!(worker("echo noise; kill -KILL $$", Duration::from_secs(60)).starts_with("the driver crashed"));
    assert!(worker("exec sleep 60", Duration::from_millis(20)).starts_with("the driver did not finish"));
}

#[test]
fn a_machine_without_a_driver_gets_a_message() {
    let mut worker = Command::new(env!("CARGO_BIN_EXE_spirel"));
    worker.args(["run", "--serve-vulkan"]).env("VK_DRIVER_FILES", "absent.json").env("VK_ICD_FILENAMES", "absent.json");
    assert!(matches!(run_on(&mut Vulkan::new(worker, Duration::from_secs(60))), Err(Error::NoDriver(_))));
}
