//! Keeps the control characters in modules' strings and in file names from acting on a terminal.

use anstream::AutoStream;
use spirel_text::printable;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// Whether a text has colours of our own, which are then the only escape sequences that it keeps.
#[derive(Clone, Copy, PartialEq)]
pub enum Colors {
    Own,
    None,
}

/// One line on standard error. If that is full or closed, the exit status still tells the outcome.
pub fn line(message: impl Display) {
    _ = io::stderr().write_all((printable(message.to_string()) + "\n").as_bytes());
}

/// A report of several lines, perhaps with colours, on standard error.
pub fn report(text: impl Display) {
    _ = anstream::stderr().write_all(escaped(&format!("{text}\n"), Colors::Own).as_bytes());
}

/// Writes over the last line of standard error, if that is a terminal. An empty text clears it.
pub fn progress(text: impl Display) {
    if io::stderr().is_terminal() {
        _ = AutoStream::always(io::stderr()).write_all(format!("\r\x1b[K{text}").as_bytes());
    }
}

/// Standard error for listings, which stay exact unless it is a terminal.
pub fn log() -> Box<dyn Write> {
    if io::stderr().is_terminal() {
        Box::new(Escaping::new(io::stderr(), Colors::None))
    } else {
        Box::new(io::stderr())
    }
}

/// The colour sequence that `text` starts with.
fn leading_color(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("\x1b[")?.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    Some(&text[..text.len() - rest.strip_prefix('m')?.len()])
}

/// Escapes every control character but tabs and line ends.
fn escaped(text: &str, colors: Colors) -> String {
    let (mut shown, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(char::is_control) {
        shown += &rest[..at];
        rest = &rest[at..];
        let spacing = ["\n", "\r\n", "\t"].into_iter().find(|spacing| rest.starts_with(spacing));
        let kept = spacing.or(leading_color(rest).filter(|_| colors == Colors::Own));
        let (control, after) = rest.split_at(kept.map_or(rest.ceil_char_boundary(1), str::len));
        shown += &if kept.is_some() { control.into() } else { printable(control) };
        rest = after;
    }
    shown + rest
}

/// Passes text on to a terminal, escaped, a line at a time.
pub struct Escaping<W: Write> {
    terminal: W,
    colors: Colors,
    unfinished_line: Vec<u8>,
}

impl<W: Write> Escaping<W> {
    pub fn new(terminal: W, colors: Colors) -> Escaping<W> {
        Escaping { terminal, colors, unfinished_line: Vec::new() }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = bytes.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        self.unfinished_line.extend_from_slice(line);
        if line.ends_with(b"\n") {
            self.flush()?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let line = std::mem::take(&mut self.unfinished_line);
        self.terminal.write_all(escaped(&String::from_utf8_lossy(&line), self.colors).as_bytes())?;
        self.terminal.flush()
    }
}
