//! No damage to a module makes reflection or the interpreter panic.

use spirel::binary::Module;
use spirel::run::{Device, Interpreter, Job, reflect};
use std::fs;

#[test]
fn damaged_modules_run_or_are_refused() {
    let tries = std::env::var("TRIES").map_or(150, |count| count.parse().unwrap());
    let mut paths: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/run"))
        .unwrap()
        .flatten()
        .map(|it| it.path())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spvasm"));
    paths.sort();
    let mut state = 1u64;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let (mut ran, mut refused) = (0, 0);
    for path in paths {
        let sound = spirel::text::assemble(&fs::read(&path).unwrap(), &Default::default()).unwrap();
        for seed in 0..tries {
            let mut words = sound.clone();
            for _ in 0..1 + below(3) {
                let at = 5 + below(words.len() - 5);
                let (id, nearby) =
                    (below(sound[3] as usize) as u32, words[at].wrapping_add(below(9) as u32).wrapping_sub(4));
                words[at] = [id, id, nearby, nearby, 0, u32::MAX, 1 << below(32)][below(7)];
            }
            let Ok(module) = Module::parse(words) else { continue };
            let Ok(reflection) = reflect(&module) else { continue };
            let Some(entry) = reflection.entry_points.first() else { continue };
            let run =
                |job: Job| Interpreter { step_limit: 20_000 }.run(&module, &job).map(|it| it.to_text(&job, false));
            match Job::from_seed(&reflection, entry, seed).and_then(run) {
                Ok(_) => ran += 1,
                Err(_) => refused += 1,
            }
            assert!(!reflection.to_string().is_empty());
        }
    }
    assert!(ran > 50 && refused > 50, "{ran} ran and {refused} were refused");
}
