//! The shortcut for plain command lines reads them as clap does. A last `--` sends any line to clap.

mod command;

use command::{expect, read, run};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use std::fs;

#[test]
fn a_plain_line_means_the_same_to_clap() {
    let (root, mut random) = (tempfile::tempdir().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    fs::write(root.path().join("in.spvasm"), include_str!("../examples/blur.spvasm")).unwrap();
    let others = ["-o -", "-o out.spv", "--target-env vulkan1.3", "--target-env=vulkan1.0", "--target-env=x", "''"];
    let mut successes = 0;
    for tool in ["opt -O", "val", "as", "dis"].repeat(16) {
        let mut words: Vec<&str> =
            (0..random.random_range(0..3)).map(|_| *others.choose(&mut random).unwrap()).collect();
        words.push("in.spvasm");
        words.shuffle(&mut random);
        let [plain, by_clap] = ["", "--"].map(|last| {
            fs::write(root.path().join("out.spv"), "").unwrap();
            let output = run(&root, &format!("spirel {tool} {} {last}", words.join(" ")));
            (output.status.code(), output.stdout, read(&root, "out.spv"))
        });
        assert!(plain == by_clap, "{tool} {words:?}");
        successes += usize::from(plain.0 == Some(0));
    }
    assert!((16..64).contains(&successes), "{successes}");
    expect(&root, "spirel val in.spvasm --", 0);
}
