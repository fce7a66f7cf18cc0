//! On random modules full of look-alike instructions, a diff shows the edits and nothing else.

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spirel_binary::Module;
use spirel_inspect::{Diff, DiffOptions, diff};
use spirel_text::{AssembleOptions, assemble};

/// Lines whose ids are `%n0`, `%n1` and so on, with no names or decorations to go by.
fn random_module(rng: &mut ChaCha8Rng, length: usize) -> Vec<String> {
    let mut lines = vec!["%int = OpTypeInt 32 0".into(), "%type = OpTypeFunction %int".into()];
    lines.extend((0..4).map(|id| format!("%n{id} = OpConstant %int {id}")));
    let mut next = 4;
    for function in 0..3 {
        lines.push(format!("%f{function} = OpFunction %int None %type %l{function} = OpLabel"));
        let mut values = vec![0, 1, 2, 3];
        for _ in 0..length {
            let [a, b] = [(); 2].map(|()| values[values.len() - 1 - rng.random_range(0..4)]);
            lines.push(format!("%n{next} = {} %int %n{a} %n{b}", ["OpIAdd", "OpIMul"][rng.random_range(0..2)]));
            values.push(next);
            next += 1;
        }
        lines.push(format!("OpReturnValue %n{} OpFunctionEnd", next - 1));
    }
    lines
}

/// The module, with its values numbered at random.
fn shuffled(rng: &mut ChaCha8Rng, lines: &[String]) -> Module<'static> {
    let mut numbers: Vec<usize> = (1..=lines.len()).collect();
    numbers.shuffle(rng);
    let words = lines.iter().flat_map(|line| line.split(' ')).map(|word| match word.strip_prefix("%n") {
        Some(number) => format!("%{} ", numbers[number.parse::<usize>().unwrap()]),
        None => format!("{word} "),
    });
    let options = AssembleOptions { preserve_numeric_ids: true, ..Default::default() };
    Module::parse(assemble(words.collect::<String>().as_bytes(), &options).unwrap()).unwrap()
}

fn compare(rng: &mut ChaCha8Rng, before: &[String], after: &[String]) -> Diff {
    diff(&shuffled(rng, before), &shuffled(rng, after), &DiffOptions::default())
}

#[test]
fn numbering_shows_nothing_and_an_edit_shows_once() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for length in [10, 30, 100, 600].into_iter().cycle().take(24) {
        let before = random_module(&mut rng, length);
        assert_eq!(compare(&mut rng, &before, &before).text, b"");
        let (mut after, at) = (before.clone(), rng.random_range(7..7 + length));
        after[at] = after[at].replace("OpIAdd", "OpISub").replace("OpIMul", "OpUDiv");
        let edited = compare(&mut rng, &before, &after);
        assert_eq!((edited.removed, edited.added), (1, 1), "{}", String::from_utf8_lossy(&edited.text));
    }
}

#[test]
fn both_modules_can_be_read_back_from_a_full_diff() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for length in [5, 50, 500] {
        let modules = [(); 2].map(|()| {
            let lines = random_module(&mut rng, length);
            shuffled(&mut rng, &lines)
        });
        let full = diff(&modules[0], &modules[1], &DiffOptions { context: None, ..Default::default() });
        let text = String::from_utf8(full.text).unwrap();
        for (module, other_mark) in modules.iter().zip(['+', '-']) {
            let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with(other_mark)).map(|l| &l[1..]).collect();
            let rebuilt = Module::parse(assemble(lines.join("\n").as_bytes(), &Default::default()).unwrap()).unwrap();
            assert_eq!(rebuilt.inst_count(), module.inst_count());
            assert_eq!(diff(module, &rebuilt, &DiffOptions::default()).text, b"");
        }
    }
}
