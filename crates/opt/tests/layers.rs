//! The optimizer's folders import one way, and only the editor has the means to break control flow.

use std::fs;
use std::path::Path;

/// From the bottom up.
const LAYERS: [&str; 5] = ["analysis", "editor", "passes", "pipelines", "flags"];

/// What a pass may not say.
const THE_EDITORS: [&str; 4] = ["RawFlow", "add(Op::Phi", "create(Op::Phi", "new_phi"];

fn sources(folder: &Path) -> Vec<(String, String)> {
    let paths =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("tests.rs"));
    paths
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![(path.display().to_string(), fs::read_to_string(&path).unwrap())]
            }
        })
        .collect()
}

#[test]
fn no_layer_reaches_up_or_around_the_editor() {
    for (level, layer) in LAYERS.iter().enumerate() {
        let above = LAYERS[level + 1..].iter().map(|name| format!("crate::{name}"));
        let forbidden: Vec<String> =
            above.chain(THE_EDITORS.map(String::from).into_iter().filter(|_| *layer != "editor")).collect();
        for (path, text) in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            assert_eq!(forbidden.iter().find(|words| text.contains(*words)), None, "{path}");
        }
    }
}
