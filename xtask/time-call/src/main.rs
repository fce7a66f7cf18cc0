//! Prints the seconds of CPU time that one library call takes on one file, for `cargo xtask bench`.
//! A process of its own keeps the two libraries apart, and a crash in one from ending the benchmark.

mod c_interface;

use anyhow::{Result, ensure};
use c_interface::CInterface;
use clap::{Parser, ValueEnum};
use cpu_time::ProcessTime;
use spirel::TargetEnv;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

/// A call is repeated, so that it runs warm as in a long-lived program, unless that takes long.
const MOST_CALLS: usize = 5;
const ENOUGH: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, ValueEnum)]
enum Call {
    Validate,
    Optimize,
    Assemble,
    Disassemble,
}

#[derive(Parser)]
struct Args {
    call: Call,
    /// Text for assemble, and otherwise a module. Without one, only check that the library has the call
    input: Option<PathBuf>,
    /// Call the C interface of this shared library instead of the spirel crate
    #[arg(long)]
    library: Option<PathBuf>,
}

/// Makes the call on a file's bytes, and gives whether they were accepted.
type Caller<'a> = Box<dyn Fn(&Input) -> bool + 'a>;

struct Input {
    bytes: Vec<u8>,
    words: Vec<u32>,
}

fn rust_caller(call: Call) -> Caller<'static> {
    let env = TargetEnv::default();
    Box::new(move |Input { bytes, words }| match call {
        Call::Validate => black_box(spirel::validate(words, env)).is_ok(),
        Call::Optimize => black_box(spirel::optimize(words, env)).is_ok(),
        Call::Assemble => black_box(spirel::assemble(bytes, env)).is_ok(),
        Call::Disassemble => black_box(spirel::disassemble(words)).is_ok(),
    })
}

fn fastest(caller: &Caller, input: &Input) -> Result<Duration> {
    let mut times: Vec<Duration> = Vec::new();
    while times.len() < MOST_CALLS && times.iter().sum::<Duration>() < ENOUGH {
        let start = ProcessTime::try_now()?;
        ensure!(caller(input), "the call refuses its input");
        times.push(start.try_elapsed()?);
    }
    Ok(times.into_iter().fold(Duration::MAX, Duration::min))
}

fn main() -> Result<()> {
    let args = Args::parse();
    let library = args.library.as_deref().map(CInterface::load).transpose()?;
    let caller = match &library {
        Some(library) => library.caller(args.call)?,
        None => rust_caller(args.call),
    };
    if let Some(bytes) = args.input.map(std::fs::read).transpose()? {
        let words = bytes.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
        println!("{}", fastest(&caller, &Input { bytes, words })?.as_secs_f64());
    }
    Ok(())
}

#[test]
fn only_a_call_that_succeeds_has_a_time() {
    let bytes = include_bytes!("../../../examples/lighting.spvasm").to_vec();
    let sound = Input { words: spirel::assemble(&bytes, TargetEnv::default()).unwrap(), bytes };
    let broken = Input { bytes: b"OpNothing".to_vec(), words: vec![7; 6] };
    for caller in Call::value_variants().iter().map(|&call| rust_caller(call)) {
        assert!(fastest(&caller, &sound).is_ok() && fastest(&caller, &broken).is_err());
    }
}
