//! How a failure reaches C: as a status, and as a diagnostic or a call of the message consumer.

use crate::boundary::{Out, c_string, string};
use spirel::binary::{ParseError, ParseErrorKind};
use spirel::val::Diagnostic as Violation;
use spirel::{Error, Report};
use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// `spv_result_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(c_int);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const INTERNAL: Status = Status(-1);
    pub const INVALID_POINTER: Status = Status(-3);
    pub const INVALID_BINARY: Status = Status(-4);
    pub const INVALID_TEXT: Status = Status(-5);
    pub const INVALID_DIAGNOSTIC: Status = Status(-8);
    pub const INVALID_ID: Status = Status(-10);
    pub const INVALID_CFG: Status = Status(-11);
    pub const INVALID_LAYOUT: Status = Status(-12);
    pub const INVALID_CAPABILITY: Status = Status(-13);
    pub const INVALID_DATA: Status = Status(-14);
    pub const MISSING_EXTENSION: Status = Status(-15);
    pub const WRONG_VERSION: Status = Status(-16);
    pub const FUNCTION_VARIANTS: Status = Status(-17);

    fn of_rule(rule: &str) -> Status {
        match rule {
            "encoding" | "limit" => Status::INVALID_BINARY,
            "module-layout" => Status::INVALID_LAYOUT,
            "version" => Status::WRONG_VERSION,
            "capability" => Status::INVALID_CAPABILITY,
            "extension" => Status::MISSING_EXTENSION,
            "branch" | "structured-control-flow" => Status::INVALID_CFG,
            "undefined-id" | "id-use" | "dominance" | "type" | "constant" | "phi" | "function" | "variable"
            | "memory-access" | "access-chain" | "logical-pointer" | "decoration" | "block-layout" | "interface"
            | "stage" | "linkage" => Status::INVALID_ID,
            _ => Status::INVALID_DATA,
        }
    }
}

/// `spv_position_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Position {
    line: usize,
    column: usize,
    index: usize,
}

/// A status, and the messages that explain it.
pub struct Failure {
    status: Status,
    messages: Vec<(Position, String)>,
    is_in_text: bool,
}

impl Failure {
    pub fn new(status: Status, message: String) -> Failure {
        Failure { messages: vec![(Position::default(), message)], ..Failure::silent(status) }
    }

    /// What a callback has asked to be returned.
    pub fn silent(status: Status) -> Failure {
        Failure { status, messages: Vec::new(), is_in_text: false }
    }

    /// The same messages under another status.
    pub fn with_status(self, status: Status) -> Failure {
        Failure { status, ..self }
    }

    fn of_report(report: &Report, prefix: &str) -> Failure {
        let describe = |Violation { vuid, message, instruction, .. }: &Violation| {
            // The Vulkan validation layers look for the brackets.
            let vuid = vuid.as_ref().map_or(String::new(), |vuid| format!("[{vuid}] "));
            let (index, text) = instruction
                .as_ref()
                .map_or((0, String::new()), |inst| (inst.index + 1, format!("\n  {}\n", inst.text)));
            (Position { index, ..Position::default() }, format!("{prefix}{vuid}{message}{text}"))
        };
        let status = report.diagnostics.first().map_or(Status::INTERNAL, |first| Status::of_rule(first.rule));
        Failure { status, messages: report.diagnostics.iter().map(describe).collect(), is_in_text: false }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Failure {
        let status = match error.kind {
            ParseErrorKind::ZeroId | ParseErrorKind::Redefined(_) | ParseErrorKind::NotASet(_) => Status::INVALID_ID,
            _ => Status::INVALID_BINARY,
        };
        let position = Position { index: error.instruction, ..Position::default() };
        Failure { messages: vec![(position, error.to_string())], ..Failure::silent(status) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Assemble(error) => {
                let position = Position { line: error.line - 1, column: error.column - 1, index: error.span.start };
                let hint = error.suggestion.map_or(String::new(), |name| format!("; did you mean `{name}`?"));
                Failure {
                    status: Status::INVALID_TEXT,
                    messages: vec![(position, error.message + &hint)],
                    is_in_text: true,
                }
            }
            Error::Parse(error) => error.into(),
            Error::Invalid(report) => Failure::of_report(&report, ""),
            Error::InvalidAfter { pass, report } => Failure::of_report(&report, &format!("after {pass}: ")),
            Error::InvalidOutput { engine, report } => {
                let failure = Failure::of_report(&report, &format!("this is a bug in spirel: after {engine}: "));
                Failure { status: Status::INTERNAL, ..failure }
            }
            error @ (Error::Optimize(_) | Error::Bug(_)) => Failure::new(Status::INTERNAL, error.to_string()),
            other => Failure::new(Status::INVALID_BINARY, other.to_string()),
        }
    }
}

pub type PlainConsumer = unsafe extern "C" fn(c_int, *const c_char, *const Position, *const c_char);
pub type BoundConsumer = unsafe extern "C" fn(*mut c_void, c_int, *const c_char, *const Position, *const c_char);

/// Two of `spv_message_level_t`.
const ERROR: c_int = 2;
const WARNING: c_int = 3;

/// Who gets the messages that no diagnostic takes.
#[derive(Clone, Copy, Default)]
pub enum Consumer {
    #[default]
    Nobody,
    Plain(PlainConsumer),
    Bound(BoundConsumer, *mut c_void),
}

impl Consumer {
    pub fn bound(function: Option<BoundConsumer>, user_data: *mut c_void) -> Consumer {
        function.map_or(Consumer::Nobody, |function| Consumer::Bound(function, user_data))
    }

    pub fn warn(self, report: &Report) {
        Failure::of_report(report, "")
            .messages
            .iter()
            .for_each(|(position, message)| self.tell(WARNING, position, message));
    }

    fn tell(self, level: c_int, position: &Position, message: &str) {
        let (source, message) = (c"input".as_ptr(), c_string(message));
        match self {
            Consumer::Nobody => {}
            Consumer::Plain(function) => unsafe { function(level, source, position, message.as_ptr()) },
            Consumer::Bound(function, data) => unsafe { function(data, level, source, position, message.as_ptr()) },
        }
    }

    /// Runs a job, and stops any panic in it. The first message goes to `diagnostic` if the caller wants
    /// one; otherwise all go to the consumer.
    pub fn guard(self, diagnostic: Out<Diagnostic>, job: impl FnOnce() -> Result<(), Failure>) -> Status {
        let diagnostic = diagnostic.map(|place| place.write(None));
        let Err(Failure { status, messages, is_in_text }) = without_panic(job) else { return Status::SUCCESS };
        match diagnostic {
            Some(place) => *place = messages.first().map(|(at, message)| Diagnostic::new(*at, message, is_in_text)),
            None => messages.iter().for_each(|(position, message)| self.tell(ERROR, position, message)),
        }
        status
    }
}

/// Turns a panic into a failure. Nothing is printed, since standard error is the caller's.
fn without_panic(job: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        // Other Rust code that is linked statically may share the hook.
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                usual(info)
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(job));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|payload| Err(spirel::Error::from_panic(&*payload).into()))
}

/// `spv_diagnostic_t`. C sees all but the last field.
#[repr(C)]
pub struct Diagnostic {
    position: Position,
    error: *const c_char,
    is_text_source: bool,
    owner: Vec<u8>,
}

impl Diagnostic {
    fn new(position: Position, message: &str, is_text_source: bool) -> Box<Diagnostic> {
        let mut owner = CString::into_bytes_with_nul(c_string(message));
        Box::new(Diagnostic { position, error: owner.as_mut_ptr().cast(), is_text_source, owner })
    }
}

#[apply(export)]
unsafe extern "C" fn spvDiagnosticCreate(position: Option<&Position>, message: *const c_char) -> Box<Diagnostic> {
    Diagnostic::new(position.copied().unwrap_or_default(), &unsafe { string(message) }, false)
}

#[apply(export)]
extern "C" fn spvDiagnosticDestroy(_: Option<Box<Diagnostic>>) {}

#[apply(export)]
unsafe extern "C" fn spvDiagnosticPrint(diagnostic: *const Diagnostic) -> Status {
    if diagnostic.is_null() {
        return Status::INVALID_DIAGNOSTIC;
    }
    // The caller may have made it, without the last field.
    let (at, error, is_text) =
        unsafe { ((*diagnostic).position, string((*diagnostic).error), (*diagnostic).is_text_source) };
    let place = match (is_text, at.index) {
        (true, _) => format!("{}: {}: ", at.line.saturating_add(1), at.column.saturating_add(1)),
        (false, 0) => String::new(),
        (false, index) => format!("{index}: "),
    };
    _ = writeln!(std::io::stderr(), "error: {place}{error}");
    Status::SUCCESS
}
