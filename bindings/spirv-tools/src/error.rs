//! Errors and messages.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum SpirvResult {
    Success = 0,
    Unsupported = 1,
    EndOfStream = 2,
    Warning = 3,
    FailedMatch = 4,
    RequestedTermination = 5,
    InternalError = -1,
    OutOfMemory = -2,
    InvalidPointer = -3,
    InvalidBinary = -4,
    InvalidText = -5,
    InvalidTable = -6,
    InvalidValue = -7,
    InvalidDiagnostic = -8,
    InvalidLookup = -9,
    InvalidId = -10,
    InvalidCfg = -11,
    InvalidLayout = -12,
    InvalidCapability = -13,
    InvalidData = -14,
    MissingExtension = -15,
    WrongVersion = -16,
}

impl fmt::Display for SpirvResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for SpirvResult {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum MessageLevel {
    Fatal,
    InternalError,
    Error,
    Warning,
    Info,
    Debug,
}

#[derive(Debug, PartialEq)]
pub struct Error {
    pub inner: SpirvResult,
    pub diagnostic: Option<Diagnostic>,
}

impl Error {
    pub(crate) fn new(inner: SpirvResult, message: String) -> Error {
        Error { inner, diagnostic: Some(message.into()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.diagnostic {
            Some(Diagnostic { message, notes, .. }) if notes.is_empty() => f.write_str(message),
            Some(Diagnostic { message, notes, .. }) => write!(f, "{message}\n{notes}"),
            None => self.inner.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

/// In text, `line` and `column` count from 0, and `index` is a byte's. In a binary, `index` counts
/// instructions from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostic {
    pub line: usize,
    pub column: usize,
    pub index: usize,
    pub message: String,
    /// The instruction at fault.
    pub notes: String,
    pub is_text: bool,
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Diagnostic {
        Diagnostic { message, ..Diagnostic::default() }
    }
}

impl From<Message> for Diagnostic {
    fn from(Message { line, column, index, message, notes, .. }: Message) -> Diagnostic {
        Diagnostic { line, column, index, message, notes, is_text: false }
    }
}

#[derive(Debug)]
pub struct Message {
    pub level: MessageLevel,
    pub source: Option<String>,
    pub line: usize,
    pub column: usize,
    pub index: usize,
    pub message: String,
    pub notes: String,
}

pub trait MessageCallback {
    fn on_message(&mut self, msg: Message);
}

impl<F: FnMut(Message)> MessageCallback for F {
    fn on_message(&mut self, msg: Message) {
        self(msg);
    }
}

fn broken_rule(found: spirel::val::Diagnostic) -> Diagnostic {
    let vuid = found.vuid.map_or(String::new(), |vuid| format!("[{vuid}] "));
    let (index, notes) = found.instruction.map_or((0, String::new()), |inst| (inst.index + 1, inst.text));
    Diagnostic { index, notes, ..Diagnostic::from(vuid + &found.message) }
}

/// Tells the callback all that is wrong, and returns the first of it.
pub(crate) fn explain(error: spirel::Error, callback: &mut impl MessageCallback) -> Error {
    let whole = Diagnostic::from(error.to_string());
    let (inner, all) = match error {
        spirel::Error::Assemble(at) => {
            let (line, column, index) = (at.line - 1, at.column - 1, at.span.start);
            (SpirvResult::InvalidText, vec![Diagnostic { line, column, index, is_text: true, ..whole }])
        }
        spirel::Error::Parse(_) => (SpirvResult::InvalidBinary, vec![whole]),
        spirel::Error::Invalid(report) => {
            let errors = report.diagnostics.into_iter().filter(|it| it.severity == spirel::val::Severity::Error);
            (SpirvResult::InvalidBinary, errors.map(broken_rule).collect())
        }
        _ => (SpirvResult::InternalError, vec![whole]),
    };
    let diagnostic = all.first().cloned();
    for Diagnostic { line, column, index, message, notes, .. } in all {
        callback.on_message(Message { level: MessageLevel::Error, source: None, line, column, index, message, notes });
    }
    Error { inner, diagnostic }
}

pub(crate) fn first_of(error: spirel::Error) -> Error {
    explain(error, &mut drop)
}
