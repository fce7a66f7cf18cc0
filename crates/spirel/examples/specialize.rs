//! Makes many variants of one module, on several threads. It is validated and loaded only once.

use spirel::{Optimizer, Specialization, TargetEnv};
use std::thread;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let env: TargetEnv = "vulkan1.3".parse()?;
    let words = spirel::assemble(include_str!("blur.spvasm"), env)?;
    let blur = &Optimizer::new(env).performance().prepare(&words)?;

    let variants = thread::scope(|scope| {
        let start =
            |taps: u32| scope.spawn(move || blur.specialize(&Specialization::new().with(0, taps).with(1, true)));
        [1, 2, 4, 8].map(|taps| (taps, start(taps))).map(|(taps, job)| (taps, job.join().unwrap()))
    });
    for (taps, variant) in variants {
        let variant = variant?;
        spirel::validate(&variant, env)?;
        assert!(!spirel::disassemble(&variant)?.contains("OpLoopMerge"), "the loop is unrolled");
        println!("{taps} taps: {} words", variant.len());
    }
    Ok(())
}
