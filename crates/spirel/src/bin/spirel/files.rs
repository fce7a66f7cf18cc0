//! Reading inputs and writing outputs, the same way for every subcommand. `-` is a standard stream.

use anyhow::{Context, Result};
use spirel_binary::{Module, words_from_bytes};
use spirel_grammar::TargetEnv;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name an input.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match is_standard_stream(path) {
        true => io::stdin().lock().read_to_end(&mut bytes),
        false => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", display_name(path)))?;
    Ok(bytes)
}

/// The contents of a module's file.
pub struct Input {
    pub name: String,
    bytes: Vec<u8>,
}

impl Input {
    pub fn read(path: &Path, _env: Option<TargetEnv>) -> Result<Input> {
        Ok(Input { name: display_name(path), bytes: read(path)? })
    }

    pub fn parse(&self) -> Result<Module<'_>> {
        words_from_bytes(&self.bytes).and_then(Module::parse).with_context(|| self.name.clone())
    }
}

/// Writes all of `bytes` or leaves the file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard_stream(path) {
        let mut out = io::stdout().lock();
        return out.write_all(bytes).and_then(|()| out.flush()).context("cannot write to standard output");
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe cannot be renamed over.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if existing.is_some() { fs::canonicalize(path)? } else { path.into() };
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".spirel").make_in(folder, |path| fs::File::create_new(path))?;
    draft.write_all(bytes)?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.persist(target)?;
    Ok(())
}
