//! Reading inputs and writing outputs, the same way for every subcommand. `-` is a standard stream.

use crate::output::{Destination, unbuffered};
use crate::terminal::Colors;
use anyhow::{Context, Result};
use spirel_binary::{Inst, Module, ParseOptions, declarations, to_bytes, words_from_bytes};
use spirel_grammar::{OperandKind, TargetEnv};
use spirel_text::{AssembleOptions, declared_version, decode_hex_stream, printable};
use std::borrow::Cow;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::Path;
use std::{fmt, fs};

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name an input.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".into() } else { printable(path.as_os_str().as_encoded_bytes()) }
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

/// A finished report, heading and colours included. Any other error is shown as one line.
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
    error.downcast_ref::<Rendered>().map_or_else(|| printable(format!("error: {error:#}")), Rendered::to_string)
}

/// Assembles the text of the input called `name`.
pub fn assemble(name: &str, text: &[u8], options: &AssembleOptions) -> Result<Vec<u32>> {
    Ok(spirel_text::assemble(text, options).map_err(|error| Rendered(error.render(name, text, true)))?)
}

/// Assembles an input. A file, which can be read again to show a fault, is first tried a part at a time.
pub fn assemble_input(path: &Path, options: &AssembleOptions) -> Result<Vec<u32>> {
    let file = match is_standard_stream(path) {
        true => unbuffered(io::stdin()).ok().filter(|file| file.metadata().is_ok_and(|it| it.is_file())),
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

/// Whether an output goes to standard output, under whatever name.
pub fn is_standard_output(path: &Path) -> bool {
    Destination::of(path) == Destination::StandardOutput
}

/// Whether an output is a file of its own, which can be written again and can have others beside it.
pub fn is_own_file(path: &Path) -> bool {
    matches!(Destination::of(path), Destination::File(_))
}

/// Whether both paths lead to one file that exists.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// Whether a listing of these modules gets colours on its way to `path`. `forced` is `--color`.
pub fn colors(path: &Path, forced: bool, modules: &[&Module]) -> Colors {
    let is_standard = is_standard_output(path);
    let wanted = forced || (is_standard && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never);
    // On a terminal, a string's own escape sequences could not be told from ours.
    let has_escape = |module: &&Module| {
        let mut operands = module.insts().flat_map(Inst::operands);
        operands.any(|it| it.kind == OperandKind::LiteralString && to_bytes(it.words).contains(&0x1b))
    };
    let may_be_terminal = if is_standard { io::stdout().is_terminal() } else { !is_own_file(path) };
    if wanted && !(may_be_terminal && modules.iter().any(has_escape)) { Colors::Own } else { Colors::None }
}

/// Writes all of `bytes` or leaves the file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |sink| sink.write_all(bytes))
}

/// The same, but a file that holds these bytes already keeps its time, so that a build sees no change.
pub fn update(path: &Path, bytes: &[u8]) -> Result<()> {
    let may_hold = fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() == bytes.len() as u64);
    if may_hold && fs::read(path).is_ok_and(|old| old == bytes) { Ok(()) } else { write(path, bytes) }
}

/// [`write`] for what `fill` writes, which is not buffered.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_colored(path, Colors::None, fill)
}

/// The same for a listing that may have [`colors`].
pub fn write_colored(path: &Path, colors: Colors, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    Destination::of(path).write(colors, fill).with_context(|| match is_standard_stream(path) {
        true => "cannot write to standard output".into(),
        false => format!("cannot write {}", path.display()),
    })
}
