//! A failure, in the form from which each package makes its exception.

use serde::Serialize;
use spirel::val::Diagnostic;
use spirel::{Error, Report};

/// Why a call failed.
#[derive(Serialize)]
pub struct Failure {
    /// `usage`, `assembly`, `validation` or `job`.
    kind: &'static str,
    message: String,
    diagnostics: Vec<Diagnostic>,
    /// Where the assembly is wrong, from 1.
    line: Option<usize>,
    column: Option<usize>,
}

impl Failure {
    pub(crate) fn usage(message: impl ToString) -> Failure {
        let message = message.to_string();
        // A place in the request means nothing to the caller, who never sees it.
        let message = message.rsplit_once(" at line 1 column ").map_or(&*message, |(cause, _)| cause).into();
        Failure { kind: "usage", message, diagnostics: Vec::new(), line: None, column: None }
    }

    /// Its fields as a JSON object.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a failure is plain data")
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let plain =
            Failure { kind: "job", message: error.to_string(), diagnostics: Vec::new(), line: None, column: None };
        match error {
            Error::Assemble(at) => Failure { kind: "assembly", line: Some(at.line), column: Some(at.column), ..plain },
            Error::Parse(error) => {
                Failure { kind: "validation", diagnostics: Report::from(error).diagnostics, ..plain }
            }
            Error::Invalid(report) => Failure { kind: "validation", diagnostics: report.diagnostics, ..plain },
            Error::InvalidAfter { report, .. } => Failure { diagnostics: report.diagnostics, ..plain },
            _ => plain,
        }
    }
}
