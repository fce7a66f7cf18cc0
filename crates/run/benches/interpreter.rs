//! Scalar instructions a second, on loops in which every instruction is a scalar one, and the time
//! that comparing two small modules takes. Run with `cargo bench -p spirel-run`.

use spirel_binary::Module;
use spirel_run::{CompareOptions, Device, Interpreter, Job, compare, reflect};
use std::hint::black_box;
use std::time::{Duration, Instant};

const INTEGERS: &str = "%a = OpIMul %uint %state %many  %b = OpShiftRightLogical %uint %a %u15
    %c = OpBitwiseXor %uint %a %b  %d = OpULessThan %bool %c %a  %e = OpSelect %uint %d %c %i  %next = OpIAdd %uint %e %n";
const FLOATS: &str = "%a = OpConvertUToF %float %i  %b = OpFMul %float %a %x  %c = OpFAdd %float %b %f3
    %d = OpFDiv %float %c %nudge  %e = OpExtInst %float %glsl FAbs %d  %f = OpExtInst %float %glsl Sqrt %e
    %next = OpConvertFToU %uint %f";
const MEMORY: &str =
    "%a = OpBitwiseAnd %uint %i %u15  %b = OpAccessChain %to_uint %data %u0 %a %u2  %c = OpLoad %uint %b
    %d = OpAccessChain %to_shared %tile %a  OpStore %d %c  %e = OpLoad %uint %d  %next = OpIAdd %uint %e %state";
const SUBGROUPS: &str = "%a = OpIMul %uint %state %many  %b = OpIAdd %uint %a %me
    %next = OpGroupNonUniformIAdd %uint %u3 Reduce %b";

fn shader(body: &str, iterations: &str) -> Module<'static> {
    let looped = format!(
        "OpBranch %loop  %loop = OpLabel  %i = OpPhi %uint %u0 %start %i2 %loop  %state = OpPhi %uint %n %start %next %loop
         {body}  %i2 = OpIAdd %uint %i %u1  %more = OpULessThan %bool %i2 {iterations}
         OpLoopMerge %end %loop None  OpBranchConditional %more %loop %end  %end = OpLabel  OpStore %uint_out %next"
    );
    let text = include_str!("../tests/shader.spvasm.in").replace("ANNOTATIONS", "").replace("BODY", &looped);
    Module::parse(spirel_text::assemble(text.as_bytes(), &Default::default()).unwrap()).unwrap()
}

/// The quickest of several tries, since other work on the machine only ever adds time.
fn best_of<T>(tries: usize, mut work: impl FnMut() -> T) -> (Duration, T) {
    let timed = |_| {
        let start = Instant::now();
        let result = black_box(work());
        (start.elapsed(), result)
    };
    (0..tries).map(timed).min_by_key(|(time, _)| *time).unwrap()
}

fn main() {
    for (name, body) in [("integers", INTEGERS), ("floats", FLOATS), ("memory", MEMORY), ("subgroups", SUBGROUPS)] {
        let module = shader(body, "%many");
        let reflection = reflect(&module).unwrap();
        let job = Job { size: [1; 3], ..Job::from_seed(&reflection, &reflection.entry_points[0], 0).unwrap() };
        let (time, outcome) = best_of(7, || Interpreter::default().run(&module, &job).unwrap());
        println!("{name:10} {:6.1} million instructions a second", outcome.steps as f64 / time.as_secs_f64() / 1e6);
    }
    let module = shader(INTEGERS, "%u3");
    let (time, _) = best_of(50, || compare(&module, &module, &CompareOptions::default()));
    println!("comparing two modules of {} instructions takes {time:.1?}", module.inst_count());
}
