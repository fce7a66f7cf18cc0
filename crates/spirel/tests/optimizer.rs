//! Properties of the optimizer that hold for every module among its file tests.

use rand::{SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use spirel::binary::Module;
use spirel::grammar::Op;
use spirel::run::{CompareOptions, Verdict, compare};
use spirel_opt::{Optimizer, flags};
use spirel_text::{AssembleOptions, assemble, declared_version};
use std::path::Path;

/// The passes that keep a module's meaning and interface, and need no argument.
const ANY_ORDER: &[&str] = &["Pipelines", "Functions and code", "Loops"];

fn modules() -> Vec<(String, Vec<u32>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["tests/cases/opt", "../../examples"].map(|folder| root.join(folder).read_dir().unwrap());
    let mut paths: Vec<_> = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spvasm"));
    paths.sort();
    let read = |path: &std::path::PathBuf| {
        let text = std::fs::read(path).unwrap();
        let target_env = declared_version(&text).map(spirel::grammar::TargetEnv::universal);
        (path.display().to_string(), assemble(&text, &AssembleOptions { target_env, ..Default::default() }).unwrap())
    };
    paths.iter().map(read).collect()
}

fn optimize(words: &[u32], passes: &[&str]) -> Vec<u32> {
    let mut optimizer = Optimizer::default();
    for pass in passes {
        optimizer.add_flag(pass).unwrap();
    }
    optimizer.optimize(&Module::parse(words).unwrap()).unwrap()
}

#[test]
fn passes_in_any_order_keep_validity_and_results() {
    let topics = flags().iter().filter(|topic| ANY_ORDER.contains(&topic.0)).flat_map(|topic| topic.1);
    let pool: Vec<&str> = topics
        .filter(|flag| !flag.usage().contains('=') || flag.usage().contains("[="))
        .map(|flag| flag.name)
        .collect();
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut judged = 0;
    for (name, words) in modules() {
        for _ in 0..6 {
            let passes: Vec<&str> = (0..8).map(|_| *pool.choose(&mut rng).unwrap()).collect();
            let (before, after) =
                (Module::parse(&words[..]).unwrap(), Module::parse(optimize(&words, &passes)).unwrap());
            if let Err(report) = spirel::val::validate(&after, &Default::default()) {
                panic!("{name} {passes:?}: {}", report.render(false));
            }
            match compare(&before, &after, &CompareOptions { jobs: 2, step_budget: 20_000, ..Default::default() }) {
                Verdict::Same(_) => judged += 1,
                Verdict::Different(difference) => panic!("{name} {passes:?}: {difference}"),
                Verdict::Unknown(_) => {}
            }
        }
    }
    assert!(judged > 50, "only {judged} runs could be judged");
}

#[test]
fn no_pass_gives_back_the_same_words() {
    for (name, words) in modules() {
        assert_eq!(optimize(&words, &[]), words, "{name}");
    }
}

#[test]
fn debug_information_does_not_change_the_code() {
    // Constants that only debug information used may come in another order, so this compares functions.
    let code = |words: Vec<u32>| {
        let module = Module::parse(words).unwrap();
        let first = module.insts().find(|inst| inst.op() == Op::Function).unwrap();
        let name = |id: u32| match module.def(id).unwrap() {
            local if local.index() >= first.index() => format!("%{}", local.index() - first.index()),
            global if global.op() == Op::Constant => format!("{:?}", global.args()),
            global => global.op().to_string(),
        };
        module
            .insts()
            .skip(first.index())
            .map(|inst| (inst.op(), inst.id_args().map(name).collect::<Vec<_>>()))
            .collect::<Vec<_>>()
    };
    for (name, words) in modules() {
        for pipeline in ["-O", "-Os"] {
            let [late, early] = [[pipeline, "--strip-debug"], ["--strip-debug", pipeline]]
                .map(|passes| code(optimize(&words, &passes)));
            assert_eq!(late, early, "{name} {pipeline}");
        }
    }
}

/// `BLESS=1` writes the page.
#[test]
fn the_reference_page_lists_the_flag_table() {
    let mut page = String::from(
        "# Passes\n\nThe flags of [`spirel opt`](optimizing.md) that name passes, as `spirel opt --help` lists them.\n",
    );
    for (topic, flags) in flags() {
        page += &format!("\n## {topic}\n\n| Flag | What it does |\n| --- | --- |\n");
        page.extend(
            flags.iter().map(|flag| {
                format!("| `{}` | {} |\n", flag.usage().replace('|', "\\|"), flag.help.replace('|', "\\|"))
            }),
        );
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/passes.md");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"), page);
}
