//! Reading inputs and writing outputs, the same way for every subcommand. `-` is a standard stream.

use anyhow::{Context, Result};
use spirel_binary::{Module, ParseOptions, declarations, to_bytes, words_from_bytes};
use spirel_grammar::TargetEnv;
use spirel_text::{AssembleOptions, declared_version, decode_hex_stream};
use std::borrow::Cow;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::{fmt, fs};

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name an input.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

/// A standard stream as a file, which reads with its size known and writes without looking for line ends.
#[cfg(unix)]
fn unbuffered(stream: impl std::os::fd::AsFd) -> io::Result<fs::File> {
    stream.as_fd().try_clone_to_owned().map(fs::File::from)
}

#[cfg(not(unix))]
fn unbuffered<S>(stream: S) -> io::Result<S> {
    Ok(stream)
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match is_standard_stream(path) {
        true => unbuffered(io::stdin()).and_then(|mut stream| stream.read_to_end(&mut bytes)),
        false => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", display_name(path)))?;
    Ok(bytes)
}

/// A finished report, heading and colours included. `main` prints it as it is.
#[derive(Debug)]
pub struct Rendered(pub String);

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Rendered {}

/// An error as it is shown, perhaps with colours.
pub fn message(error: &anyhow::Error) -> String {
    error.downcast_ref::<Rendered>().map_or_else(|| format!("error: {error:#}"), Rendered::to_string)
}

/// Assembles the text of the input called `name`.
pub fn assemble(name: &str, text: &[u8], options: &AssembleOptions) -> Result<Vec<u32>> {
    Ok(spirel_text::assemble(text, options).map_err(|error| Rendered(error.render(name, text, true)))?)
}

/// Assembles an input. A file, which can be read again to show a fault, is first tried a part at a time.
pub fn assemble_input(path: &Path, options: &AssembleOptions) -> Result<Vec<u32>> {
    let file = match is_standard_stream(path) {
        true => stdin_file(),
        false => path.is_file().then(|| fs::File::open(path).ok()).flatten(),
    };
    if let Some(mut file) = file
        && let (Ok(start), Ok(metadata)) = (file.stream_position(), file.metadata())
    {
        match spirel_text::assemble_in_parts(&file, metadata.len().saturating_sub(start) as usize, options) {
            Some(words) => return Ok(words),
            None => _ = file.seek(io::SeekFrom::Start(start))?,
        }
    }
    assemble(&display_name(path), &read(path)?, options)
}

fn stdin_file() -> Option<fs::File> {
    cfg_select! {
        unix => unbuffered(io::stdin()).ok(),
        _ => None,
    }
}

/// The contents of a module's file.
pub struct Input {
    pub name: String,
    bytes: Vec<u8>,
}

impl Input {
    /// Reads a binary, a hex stream or a `.spvasm` file. The last keeps its numeric ids, and has the
    /// version of its `; Version:` comment, or else that of `env`.
    pub fn read(path: &Path, env: Option<TargetEnv>) -> Result<Input> {
        let (name, mut bytes) = (display_name(path), read(path)?);
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spvasm")) {
            let target_env = declared_version(&bytes).map(TargetEnv::universal).or(env);
            let words = assemble(&name, &bytes, &AssembleOptions { target_env, preserve_numeric_ids: true })?;
            bytes = to_bytes(&words).to_vec();
        } else if let Some(decoded) = decode_hex_stream(&bytes) {
            bytes = decoded.with_context(|| name.clone())?;
        }
        Ok(Input { name, bytes })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn parse(&self) -> Result<Module<'_>> {
        self.parse_with(ParseOptions::default())
    }

    /// Reads only what precedes the functions.
    pub fn parse_declarations(&self) -> Result<Module<'_>> {
        let module = words_from_bytes(&self.bytes).and_then(|words| match words {
            Cow::Borrowed(words) => Module::parse(declarations(words)),
            Cow::Owned(words) => Module::parse(declarations(&words).to_vec()),
        });
        module.with_context(|| self.name.clone())
    }

    pub fn parse_with(&self, options: ParseOptions) -> Result<Module<'_>> {
        let module = words_from_bytes(&self.bytes).and_then(|words| Module::parse_with(words, options));
        module.with_context(|| self.name.clone())
    }
}

/// Whether text written to `path` reaches a terminal whose user wants colour.
pub fn shows_color(path: &Path) -> bool {
    is_standard_stream(path) && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Writes all of `bytes` or leaves the file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |sink| sink.write_all(bytes))
}

/// The same for what `fill` writes, which is not buffered.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if !is_standard_stream(path) {
        return replace(path, fill).with_context(|| format!("cannot write {}", path.display()));
    }
    let out = io::stdout().flush().and_then(|()| unbuffered(io::stdout()));
    match out.and_then(|mut out| fill(&mut out).and_then(|()| out.flush())) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe cannot be renamed over.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&mut fs::File::create(path)?);
    }
    let target = if existing.is_some() { fs::canonicalize(path)? } else { path.into() };
    rename_into(&target, existing.map(|metadata| metadata.permissions()), fill)
}

/// Puts a finished file in the place of whatever `target` is.
pub fn rename_into(
    target: &Path,
    permissions: Option<fs::Permissions>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = target.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".spirel").make_in(folder, |path| fs::File::create_new(path))?;
    fill(draft.as_file_mut())?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.persist(target)?;
    Ok(())
}
