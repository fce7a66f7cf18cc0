#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    properties::optimization(bytes);
});

// Changes to bytes seldom leave a module valid.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, _most: usize, seed: u32| {
    use rand::SeedableRng;
    let Ok(mut words) = spirel_binary::words_from_bytes(&bytes[..size]).map(Vec::from) else { return size };
    properties::damage(&mut words, &mut rand::rngs::SmallRng::seed_from_u64(seed.into()));
    let damaged = spirel_binary::to_bytes(&words);
    bytes[..damaged.len()].copy_from_slice(damaged);
    damaged.len()
});
