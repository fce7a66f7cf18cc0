//! Gives each input its place under `--out-dir`, and refuses a plan that would lose a file.

use crate::batch::{self, Source};
use crate::files;
use crate::output::Destination;
use anyhow::{Result, bail, ensure};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Tells which paths name one file, whether it exists or not.
#[derive(Default)]
struct Places {
    folders: HashMap<PathBuf, PathBuf>,
}

impl Places {
    fn of(&mut self, path: &Path) -> PathBuf {
        let path = match Destination::of(path) {
            Destination::File(target) => target,
            _ => path.into(),
        };
        let place = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) => {
                self.folders.entry(folder.into()).or_insert_with(|| resolved(folder)).join(name)
            }
            _ => resolved(&path),
        };
        let ignores_case = cfg!(any(windows, target_os = "macos"));
        if ignores_case { place.to_string_lossy().to_lowercase().into() } else { place }
    }
}

/// The path with the links in its existing part followed.
fn resolved(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let whole = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(whole).unwrap_or_else(|| path.clone())
}

/// Whether `output` is the source because the user named its folder, and not because a link leads to it.
fn is_in_place(source: &Source, output: &Path) -> bool {
    let depth = source.relative.components().count();
    let has_link = |path: &Path| path.ancestors().take(depth).any(Path::is_symlink);
    // Collecting the components drops a last slash, which would hide a link.
    let root = |path: &Path| {
        path.ancestors().nth(depth).map(|root| Path::new(".").join(root).components().collect::<PathBuf>())
    };
    let is_linked_root = root(output) != root(&source.path)
        && [root(output), root(&source.path)].iter().flatten().any(|root| root.is_symlink());
    !has_link(&source.path) && !has_link(output) && !is_linked_root
}

/// The inputs, each once, with `relative` as the path of its output within `out_dir`.
pub fn plan(inputs: &[PathBuf], out_dir: &Path) -> Result<Vec<Source>> {
    ensure!(
        !inputs.iter().any(|input| files::is_standard_stream(input)),
        "--out-dir needs files or folders; the result of standard input goes to -o"
    );
    ensure!(out_dir.is_dir() || !out_dir.exists(), "--out-dir needs a folder, but {} is a file", out_dir.display());
    let (found, mut places) = (batch::find(inputs, Some(out_dir))?, Places::default());
    let origins: Vec<PathBuf> = found.iter().map(|source| places.of(&source.path)).collect();
    let readers: HashMap<&PathBuf, &Source> = origins.iter().zip(&found).collect();
    let (mut writers, mut planned) = (HashMap::new(), Vec::new());
    for (source, origin) in found.iter().zip(&origins) {
        let mut relative = source.relative.clone();
        if relative.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spvasm")) {
            relative.set_extension("spv");
        }
        let output = out_dir.join(&relative);
        let place = places.of(&output);
        let replaces_itself = place == *origin && !is_in_place(source, &output);
        let (name, output) = (source.path.display(), output.display());
        ensure!(!replaces_itself, "writing {output} would replace its input, {name}, through a symbolic link");
        let overwritten = readers.get(&place).filter(|_| place != *origin);
        match (writers.insert(place, (source, origin)), overwritten) {
            (Some((_, same)), _) if same == origin => {}
            (Some((other, _)), _) => bail!("{} and {name} would both be written to {output}", other.path.display()),
            (_, Some(other)) => bail!("the result of {name} would replace another input, {}", other.path.display()),
            _ => planned.push(Source { path: source.path.clone(), relative, size: source.size }),
        }
    }
    Ok(planned)
}
