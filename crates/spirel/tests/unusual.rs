//! Puts unusual types and decorations into the optimizer's cases. Where the module stays valid, so must
//! the result, and it must compute the same.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use regex_lite::{Captures, Regex};
use spirel::binary::Module;
use spirel::run::{CompareOptions, Verdict, compare};
use spirel::{Optimizer, TargetEnv};
use std::path::Path;
use std::{env, fs};

const CAPABILITIES: &str =
    "OpCapability Float16 OpCapability Int16 OpCapability LongVectorEXT OpCapability FloatControls2
    OpCapability ShaderNonUniform OpCapability BFloat16TypeKHR OpCapability ReplicatedCompositesEXT
    OpCapability StorageBuffer16BitAccess OpCapability UniformAndStorageBuffer16BitAccess OpCapability FPMaxErrorINTEL";
const EXTENSIONS: &str = "OpExtension \"SPV_EXT_long_vector\" OpExtension \"SPV_KHR_float_controls2\"
    OpExtension \"SPV_KHR_bfloat16\" OpExtension \"SPV_EXT_replicated_composites\" OpExtension \"SPV_INTEL_fp_max_error\"";

/// Patterns, and what may take their place.
const SWAPS: &[(&str, &str)] = &[
    ("OpTypeFloat 32", "OpTypeFloat 16"),
    ("OpTypeFloat 32", "OpTypeFloat 16 BFloat16KHR"),
    ("OpTypeInt 32 1", "OpTypeInt 16 1"),
    (r"OpTypeVector (%\w+) ([234])", "OpTypeVectorIdEXT $1 %lanes_$2"),
    (r"OpConstantComposite (%v\w+) (%\w+).*", "OpConstantCompositeReplicateEXT $1 $2"),
    (r"OpCompositeConstruct (%v\w+) (%\w+).*", "OpCompositeConstructReplicateEXT $1 $2"),
    (r"(OpLoad %\w+ %\w+|OpStore %\w+ %\w+)\n", "$1 Volatile\n"),
];

/// Decorations, and the instructions to try them on. None is a promise that a case could break.
const DECORATIONS: &[(&str, &str)] = &[
    ("NonUniform", "Load|AccessChain|Phi|IAdd|FunctionCall|FunctionParameter|CopyObject|CompositeExtract"),
    ("RelaxedPrecision", "Load|Variable|F[A-Z][a-z]+|Phi|FunctionCall"),
    ("NoContraction", "FAdd|FSub|FMul|FDiv|FNegate"),
    ("FPFastMathMode None", "FAdd|FSub|FMul|FDiv|FNegate"),
    ("FPMaxErrorDecorationINTEL 1.0", "FAdd|FMul|FDiv"),
    ("Volatile", "Variable|FunctionParameter"),
    ("Coherent", "Variable|FunctionParameter"),
    ("Aliased", "Variable|FunctionParameter"),
];

/// `listing` with one more oddity.
fn vary(listing: &str, rng: &mut ChaCha8Rng) -> String {
    if rng.random_ratio(1, 3) {
        let (pattern, with) = SWAPS.choose(rng).unwrap();
        return Regex::new(pattern).unwrap().replace_all(listing, *with).into();
    }
    let (decoration, ops) = DECORATIONS.choose(rng).unwrap();
    let targets = Regex::new(&format!(r"(%\w+) = Op({ops}) ")).unwrap();
    let targets: Vec<Captures> = targets.captures_iter(listing).collect();
    let lines = targets.choose_multiple(rng, 3).map(|target| format!("OpDecorate {} {decoration}\n", &target[1]));
    listing.replacen("; decorations\n", &(lines.collect::<String>() + "; decorations\n"), 1)
}

/// A listing with all that the oddities need.
fn prepared(words: &[u32]) -> String {
    let listing = spirel::disassemble(words).unwrap().replace("%uint = OpTypeInt 32 0", "");
    let lanes = "; decorations\n%uint = OpTypeInt 32 0 %lanes_2 = OpConstant %uint 2 %lanes_3 = OpConstant %uint 3 %lanes_4 = OpConstant %uint 4";
    let before = |listing: &str, pattern: &str, text: &str| {
        Regex::new(pattern).unwrap().replace(listing, format!("{text}\n$0")).into_owned()
    };
    let listing = before(&listing, r"%\w+ = OpType", lanes);
    before(&listing, r"OpExtension|%\w+ = OpExtInstImport|OpMemoryModel", &format!("{CAPABILITIES} {EXTENSIONS}"))
}

#[test]
fn unusual_types_and_decorations_keep_their_meaning() {
    let mut rng = ChaCha8Rng::seed_from_u64(env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let (env, mut judged): (TargetEnv, _) = ("spv1.5".parse().unwrap(), 0);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/opt");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "spvasm")) {
        let mut listing = prepared(&spirel::assemble(fs::read(path).unwrap(), env).unwrap());
        for flag in ["-O", "-Os", "-O", "--legalize-hlsl", "-Os", "-O"] {
            let varied = vary(&listing, &mut rng);
            let is_valid = |words: &Vec<u32>| spirel::validate(words, env).is_ok();
            let Some(words) = spirel::assemble(&varied, env).ok().filter(is_valid) else { continue };
            listing = varied;
            let result = Optimizer::new(env)
                .flag(flag)
                .unwrap()
                .run(&words)
                .unwrap_or_else(|error| panic!("{flag}: {error}\n{listing}"));
            let options = CompareOptions { jobs: 2, step_budget: 20_000, ..Default::default() };
            match compare(&Module::parse(words).unwrap(), &Module::parse(result).unwrap(), &options) {
                Verdict::Different(difference) => panic!("{flag}: {difference}\n{listing}"),
                verdict => judged += usize::from(matches!(verdict, Verdict::Same(_))),
            }
        }
    }
    assert!(judged > 200, "only {judged} runs could be judged");
}
