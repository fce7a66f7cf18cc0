//! What must hold for any bytes at all. The seeded tests and the targets under `fuzz/` both call these.
//! Each gives whether the input was accepted, and panics where a property fails.

use rand::{Rng, seq::IndexedRandom};
use spirel_binary::{HEADER_WORDS, Module, words_from_bytes};
use spirel_fuzz::{Log, Original, replay};
use spirel_opt::{Argument, Optimizer, flags};
use spirel_run::Job;
use spirel_text::{DisassembleOptions, assemble, disassemble};
use spirel_val::validate;

fn parse(bytes: &[u8]) -> Option<Module<'_>> {
    words_from_bytes(bytes).and_then(Module::parse).ok()
}

/// Whatever the reader accepts can be listed and judged.
pub fn binary(bytes: &[u8]) -> bool {
    let Some(module) = parse(bytes) else { return false };
    disassemble(&module, &DisassembleOptions { nested_indent: true, comments: true, ..Default::default() });
    for env in ["spv1.6", "vulkan1.3", "opencl2.2"] {
        let options = spirel_val::Options { target_env: env.parse().unwrap(), ..Default::default() };
        if let Err(report) = validate(&module, &options) {
            assert!(!report.render(false).is_empty());
        }
    }
    true
}

/// Text is refused with a place, or gives words whose listing assembles into as many words.
pub fn assembly(text: &[u8]) -> bool {
    match assemble(text, &Default::default()) {
        Ok(words) => {
            let is_raw = text.contains(&b'!') || text.windows(9).any(|word| word == b"OpUnknown");
            if let (false, Ok(module)) = (is_raw, Module::parse(&words[..])) {
                let again = assemble(&disassemble(&module, &Default::default()), &Default::default());
                assert_eq!(again.unwrap().len(), words.len());
            }
            true
        }
        Err(error) => {
            assert!(error.render("input", text, false).contains("input"));
            false
        }
    }
}

/// A job that is read can be written and read again.
pub fn job(text: &[u8]) -> bool {
    let Ok(job) = Job::from_json(text) else { return false };
    let written = job.to_json();
    assert_eq!(Job::from_json(written.as_bytes()).unwrap().to_json(), written);
    true
}

/// The module that logs are replayed on.
pub fn original() -> Original {
    let words = assemble(include_bytes!("../../../../examples/lighting.spvasm"), &Default::default()).unwrap();
    Original::new(&Module::parse(words).unwrap(), &Default::default()).unwrap()
}

/// A log that is read can be written, read again and replayed.
pub fn log(text: &[u8]) -> bool {
    thread_local!(static ORIGINAL: Original = original());
    let Ok(log) = Log::parse(text) else { return false };
    let written = log.to_text();
    assert_eq!(Log::parse(written.as_bytes()).unwrap().to_text(), written);
    let replayed = ORIGINAL.with(|original| replay(original, &log.transformations, false));
    assert!(replayed.is_err() || Module::parse(replayed.unwrap().words).is_ok());
    true
}

/// A valid module stays valid. Each byte of its generator word chooses a flag, so a failing input is a
/// plain module.
pub fn optimization(bytes: &[u8]) -> bool {
    let Some(module) = parse(bytes).filter(|module| validate(module, &Default::default()).is_ok()) else {
        return false;
    };
    let all = flags().iter().flat_map(|topic| topic.1);
    let pool: Vec<_> = all.filter(|flag| !matches!(flag.argument, Argument::Required(_))).map(|it| it.name).collect();
    let chosen = module.header().generator.to_le_bytes().map(|byte| pool[usize::from(byte) % pool.len()]);
    for passes in [&["-O"][..], &chosen] {
        let mut optimizer = Optimizer::default();
        passes.iter().for_each(|pass| _ = optimizer.add_flag(pass).unwrap());
        // A pass may refuse, with a reason.
        if let Ok(words) = optimizer.optimize(&module)
            && let Err(report) = validate(&Module::parse(words).unwrap(), &Default::default())
        {
            panic!("{passes:?}: {}", report.render(false));
        }
    }
    true
}

/// Changes a module in a way that often leaves it readable, and sometimes valid.
pub fn damage(words: &mut Vec<u32>, rng: &mut impl Rng) {
    let Ok(module) = Module::parse(&words[..]) else { return };
    let spans: Vec<_> = module.insts().map(|inst| inst.offset()..inst.offset() + inst.words().len()).collect();
    let (Some(span), Some(other)) = (spans.choose(rng).cloned(), spans.choose(rng).cloned()) else { return };
    let at = rng.random_range(span.clone());
    words[2] = rng.random();
    match rng.random_range(0..9) {
        0 => drop(words.drain(span)),
        1 if other.start < span.start => words[other.start..span.end].rotate_right(span.len()),
        2 if other.len() == span.len() => words[span.start] = words[other.start],
        3 => words[at] = *[0, 1, u32::MAX, 1 << rng.random_range(0..32)].choose(rng).unwrap(),
        4 => words[at] = words[rng.random_range(HEADER_WORDS..words.len())],
        5 => words[at] = rng.random_range(0..=words[3]),
        _ => words[at] = words[at].wrapping_add_signed(rng.random_range(-4..=4)),
    }
}
