//! Seeded runs of the properties that the targets under `fuzz/` test without end.

mod properties;

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use spirel_binary::to_bytes;
use std::path::Path;

/// The files with this extension among a topic's file tests.
fn samples(topic: &str, extension: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(topic);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

fn damaged_text(text: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let (mut text, at) = (text.to_vec(), rng.random_range(0..text.len()));
    match rng.random_range(0..8) {
        0 => text.truncate(at),
        1 => text[at] = rng.random(),
        2 => drop(text.splice(at..at, *b"4294967295")),
        _ => text[at] = *text.choose(rng).unwrap(),
    }
    text
}

fn damaged_module(text: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let mut words = spirel_text::assemble(text, &Default::default()).unwrap();
    properties::damage(&mut words, rng);
    to_bytes(&words).to_vec()
}

fn holds(property: fn(&[u8]) -> bool, samples: &[Vec<u8>], damage: fn(&[u8], &mut ChaCha8Rng) -> Vec<u8>) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let accepted = (0..500).filter(|_| property(&damage(samples.choose(&mut rng).unwrap(), &mut rng))).count();
    assert!((5..495).contains(&accepted), "{accepted} of 500 inputs were accepted");
}

#[test]
fn damaged_binaries_are_refused_or_listed_and_judged() {
    holds(properties::binary, &samples("flags", "spvasm"), damaged_module);
}

#[test]
fn damaged_assembly_is_refused_or_comes_back() {
    holds(properties::assembly, &samples("flags", "spvasm"), damaged_text);
}

#[test]
fn damaged_jobs_are_refused_or_come_back() {
    holds(properties::job, &samples("run", "json"), damaged_text);
}

#[test]
fn damaged_logs_are_refused_or_replayed() {
    let log = |seed| {
        let options = spirel_fuzz::Options { seed, ..Default::default() };
        let mut log = spirel_fuzz::fuzz(&properties::original(), &[], &options).unwrap().log;
        log.transformations.truncate(30);
        log.to_text().into_bytes()
    };
    holds(properties::log, &[1, 2, 3].map(log), damaged_text);
}

#[test]
fn damaged_modules_that_are_valid_stay_valid() {
    holds(properties::optimization, &[samples("opt", "spvasm"), samples("flags", "spvasm")].concat(), damaged_module);
}
