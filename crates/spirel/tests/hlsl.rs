//! Generated HLSL that moves textures, samplers, buffers and offsets about must come out legal, and compute what
//! its plain twin does. The twin is the same text with numbers in the place of resources.
//!
//! Slang compiles every fourth. The test needs `glslang` and `slangc` on the path:
//!
//! ```sh
//! HLSL_COUNT=2000 HLSL_SEED=1 cargo test --profile quick --test hlsl -- --ignored --nocapture
//! ```
//!
//! With `HLSL_PEER=spirv-opt`, it also counts what that legalizes.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use spirel::binary::Module;
use spirel::run::{CompareOptions, Verdict, compare};
use spirel::{Optimizer, TargetEnv};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const RESOURCES: &str = "
[[vk::binding(0)]] Texture2D<float4> left;
[[vk::binding(1)]] Texture2D<float4> right;
[[vk::binding(2)]] Texture2D<float4> heap[4];
[[vk::binding(3)]] SamplerState near;
[[vk::binding(4)]] SamplerState samplers[2];
[[vk::binding(5)]] cbuffer Settings { uint k; uint n; };
[[vk::binding(6)]] Buffer<float4> table;
[[vk::binding(7)]] Buffer<float4> tables[2];
[[vk::binding(8)]] StructuredBuffer<float4> odd;
[[vk::binding(9)]] StructuredBuffer<float4> even;
#define AT(t, s, v) if (o == v) return SAMPLE(t, s, v);
#define OFFSETS(t, s) { AT(t, s, -2) AT(t, s, -1) AT(t, s, 0) AT(t, s, 1) return SAMPLE(t, s, 2); }
";

const RAW: &str = "
#define Tex Texture2D<float4>
#define Smp SamplerState
#define LEFT left
#define RIGHT right
#define HEAP(i) heap[i]
#define NEAR near
#define SAMPLERS(i) samplers[i]
#define COPY_HEAP(to) to = heap
#define Buf Buffer<float4>
#define TABLE table
#define TABLES(i) tables[i]
#define Rows StructuredBuffer<float4>
#define ODD odd
#define EVEN even
float4 fetch(Buf from) { return from.Load(1); }
float4 row(Rows from, uint i) { return from[i]; }
// Slang takes only offsets that it sees to be constant.
#ifdef __SLANG__
float4 tap(Tex t, Smp s, float2 uv, int o) OFFSETS(t, s)
#else
float4 tap(Tex t, Smp s, float2 uv, int o) { return SAMPLE(t, s, o); }
#endif
";

const PLAIN: &str = "
#define Tex uint
#define Smp uint
#define LEFT 4u
#define RIGHT 5u
#define HEAP(i) uint(i)
#define NEAR 2u
#define SAMPLERS(i) uint(i)
#define COPY_HEAP(to) to[0] = 0u; to[1] = 1u; to[2] = 2u; to[3] = 3u
#define Buf uint
#define TABLE 2u
#define TABLES(i) uint(i)
#define Rows uint
#define ODD 0u
#define EVEN 1u
float4 fetch(uint from) { if (from == 2u) return table.Load(1); return tables[from].Load(1); }
float4 row(uint from, uint i) { if (from == 0u) return odd[i]; return even[i]; }
#define SAMPLING(t) { if (s == 2u) OFFSETS(t, near) OFFSETS(t, samplers[s]) }
float4 tap(uint t, uint s, float2 uv, int o) { if (t == 4u) SAMPLING(left) if (t == 5u) SAMPLING(right) SAMPLING(heap[t]) }
";

const SHARED: &str = "
struct Material { Tex t; float weight; Smp s; int o; };
struct Layered { Material top; Tex extra; Buf data; };
Material make(Tex t, Smp s, int o) { Material m; m.t = t; m.weight = 0.5; m.s = s; m.o = o; return m; }
float4 shade(Material m, float2 uv) { return tap(m.t, m.s, uv, m.o) * m.weight; }
float4 either_row(bool c, Rows a, Rows b) { if (c) return row(a, 1u); return row(b, 2u); }
Tex from_heap(uint i) { return HEAP(i); }
#ifndef __SLANG__
static Tex st; static Material sm; static Tex sts[4];
Tex either(bool c, Tex a, Tex b) { if (c) return a; return b; }
Tex nth(Tex list[4], uint i) { return list[i]; }
void put(out Tex to, Tex from) { to = from; }
void swap(inout Material a, inout Material b) { Material old = a; a = b; b = old; }
#endif
float4 main(float2 uv : A, nointerpolation uint v : B) : SV_Target {
  Tex a = LEFT; Tex b = RIGHT; Smp s = NEAR; int o = 0; uint h = 2u; float4 sum = 0;
  Material m = make(a, s, 1);
  Layered l; l.top = make(b, s, -1); l.extra = HEAP(k & 3u); l.data = TABLE; Buf d = TABLES(1);
#ifndef __SLANG__
  Tex ts[4]; COPY_HEAP(ts); sts = ts; st = b; sm = l.top;
  Material ms[2]; ms[0] = m; ms[1] = sm;
#endif
";

/// What each placeholder may become. `#` is the counter of a loop of three trips, where there is one.
/// Slang refuses what starts with `!`: it keeps no resource in a variable that changes.
#[rustfmt::skip]
const GRAMMAR: &[(&str, &[&str])] = &[
    ("$Statement", &[
        "!$Place = $Tex;", "!$Place = $Tex;", "!s = $Smp;", "o = $Off;", "h = $Four;", "!$Holder = $Mat;", "!put(a, $Tex);",
        "!swap(m, sm);", "!ts = sts;", "sum = sum * 0.5 + tap($Tex, $Smp, uv, $Off);", "sum = sum * 0.5 + shade($Mat, uv);",
        "!d = $Buf;", "!l.data = $Buf;", "sum += fetch($Buf) + either_row($Cond, $Rows, $Rows);",
    ]),
    ("$Buf", &["TABLE", "TABLES($Two)", "d", "l.data"]),
    ("$Rows", &["ODD", "EVEN"]),
    ("$Cond", &["(k & 1u) != 0u", "n > 5u", "(k & 6u) == 2u", "($Var & 2u) != 0u"]),
    ("$Two", &["0", "1", "k & 1u", "$Var & 1u", "# & 1"]),
    ("$Four", &["0", "h", "n & 3u", "$Var & 3u", "#"]),
    ("$Place", &["a", "b", "!st", "m.t", "!sm.t", "l.extra", "l.top.t", "!ts[$Four]", "!sts[$Four]", "!ms[$Two].t"]),
    ("$Tex", &["LEFT", "HEAP($Four)", "from_heap($Four)", "$Place", "$Place", "!either($Cond, $Tex, $Place)", "!nth(ts, $Four)"]),
    ("$Smp", &["NEAR", "SAMPLERS($Two)", "s", "m.s", "!ms[$Two].s"]),
    ("$Off", &["-2", "1", "o", "m.o", "(# - 1)", "($Cond ? 2 : -1)", "!ms[$Two].o"]),
    ("$Holder", &["m", "!sm", "l.top", "!ms[$Two]"]),
    ("$Mat", &["$Holder", "make($Tex, $Smp, $Off)"]),
];

struct Generator {
    rng: ChaCha8Rng,
    /// Whether conditions and indices may differ between invocations, which rules derivatives out.
    varies: bool,
    is_slangs: bool,
}

impl Generator {
    fn expand(&mut self, text: &str, counter: &str) -> String {
        let mut text = text.to_string();
        while let Some((name, choices)) = GRAMMAR.iter().find(|row| text.contains(row.0)) {
            let choices: Vec<_> =
                choices.iter().filter(|choice| !(self.is_slangs && choice.starts_with('!'))).collect();
            text = text.replacen(name, choices.choose(&mut self.rng).unwrap().trim_start_matches('!'), 1);
        }
        text.replace("$Var", if self.varies { "v" } else { "(n >> 2)" }).replace('#', counter)
    }

    fn block(&mut self, depth: usize, counter: &str) -> String {
        let count = self.rng.random_range(1..if depth == 0 { 8 } else { 3 });
        (0..count).map(|_| self.statement(depth, counter) + "\n").collect()
    }

    fn statement(&mut self, depth: usize, counter: &str) -> String {
        let (condition, i) = (self.expand("$Cond", counter), format!("i{}", self.rng.random::<u32>()));
        let (kind, exit) =
            (self.rng.random_range(0..14), ["break", "continue", "return sum"].choose(&mut self.rng).unwrap());
        match kind + 5 * depth.saturating_sub(1) {
            0 => format!("if ({condition}) {{ {} }}", self.block(depth + 1, counter)),
            1 => format!(
                "if ({condition}) {{ {} }} else {{ {} }}",
                self.block(depth + 1, counter),
                self.block(depth + 1, counter)
            ),
            2 => format!("for (int {i} = 0; {i} < 3; {i}++) {{ {} }}", self.block(depth + 1, &i)),
            3 => {
                let (first, second) = (self.block(depth + 1, &i), self.block(depth + 1, &i));
                format!("[unroll] for (int {i} = 0; {i} < 3; {i}++) {{ {first} if ({condition}) {exit}; {second} }}")
            }
            4 => format!("for (uint {i} = 0u; {i} < (n & 3u); {i}++) {{ {} }}", self.block(depth + 1, counter)),
            _ => self.expand("$Statement", counter),
        }
    }
}

/// A shader and its twin.
fn sources(seed: u64, is_slangs: bool) -> [String; 2] {
    let mut generator = Generator { rng: ChaCha8Rng::seed_from_u64(seed), varies: seed % 8 < 4, is_slangs };
    let body = generator.block(0, "1")
        + &generator.expand("return sum + shade($Mat, uv) + tap($Place, s, uv, o) + fetch($Buf); }", "1");
    let call = if generator.varies { "SampleLevel(s, uv, 0.0, int2(o, 1))" } else { "Sample(s, uv, int2(o, 1))" };
    [RAW, PLAIN].map(|types| format!("{RESOURCES}#define SAMPLE(t, s, o) t.{call}{types}{SHARED}{body}\n"))
}

fn compile(compiler: &str, source: &str, path: &Path) -> Result<Vec<u8>, String> {
    fs::write(path, source).unwrap();
    let flags = match compiler {
        "glslang" => "-V -D -Od -S frag -e main --target-env vulkan1.1",
        _ => "-target spirv -O0 -stage fragment -entry main -profile spirv_1_3",
    };
    let output = path.with_extension("spv");
    let run = Command::new(compiler).args(flags.split(' ')).arg(path).arg("-o").arg(&output).output().expect(compiler);
    run.status
        .success()
        .then(|| fs::read(output).unwrap())
        .ok_or_else(|| String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into())
}

fn check(raw: &[u8], twin: &[u8], env: TargetEnv) -> Result<(), String> {
    let legal = std::panic::catch_unwind(|| Optimizer::new(env).legalize_hlsl().run(raw));
    let legal =
        legal.unwrap_or_else(|payload| Err(spirel::Error::from_panic(&*payload))).map_err(|error| error.to_string())?;
    spirel::validate(&legal, env).map_err(|error| error.to_string())?;
    let twin = Module::parse(spirel::binary::words_from_bytes(twin).unwrap()).unwrap();
    match compare(&twin, &Module::parse(legal).unwrap(), &CompareOptions { jobs: 16, ..Default::default() }) {
        Verdict::Same(_) => Ok(()),
        other => Err(other.to_string()),
    }
}

#[test]
#[ignore = "needs glslang and slangc"]
fn generated_shaders_become_legal_and_compute_what_their_twins_do() {
    let number = |name: &str, default: u64| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count, env) = (number("HLSL_SEED", 0) << 32, number("HLSL_COUNT", 24), "vulkan1.1".parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let (mut faults, mut by_peer, path) = (Vec::new(), [0; 2], folder.path().join("shader.hlsl"));
    for seed in first..first + count {
        let is_slangs = seed % 4 == 3;
        let (compiler, [raw, twin]) = (["glslang", "slangc"][usize::from(is_slangs)], sources(seed, is_slangs));
        let twin = compile(compiler, &twin, &path).unwrap();
        if let Err(fault) = compile(compiler, &raw, &path).and_then(|raw| check(&raw, &twin, env)) {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{seed}.hlsl"));
            fs::write(&kept, raw).unwrap();
            faults.push(format!("{} by {compiler}: {}", kept.display(), fault.lines().next().unwrap_or_default()));
        }
        if let Ok(peer) = env::var("HLSL_PEER") {
            let flags = ["--legalize-hlsl", "--before-hlsl-legalization", "--target-env=vulkan1.1", "-o", "-"];
            let output = Command::new(peer).arg(path.with_extension("spv")).args(flags).output().unwrap().stdout;
            by_peer[usize::from(is_slangs)] += u64::from(spirel::validate(&output, env).is_ok());
        }
    }
    if env::var("HLSL_PEER").is_ok() {
        println!("the peer legalizes {} of glslang's and {} of Slang's, of {count} in all", by_peer[0], by_peer[1]);
    }
    assert!(faults.is_empty(), "{} of {count} fail:\n{}", faults.len(), faults.join("\n"));
}
