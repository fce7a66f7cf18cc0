//! Diagnostics about a module, as text for people and as JSON for tools.

use crate::locate::Locator;
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;
use spirel_binary::{Module, ParseError};
use spirel_text::printable;
use std::fmt;

/// How serious a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The module is invalid.
    Error,
    /// The module breaks a rule that tools and drivers often let pass, or is probably not what its author meant.
    Warning,
}

/// What a check found, before names and source lines are looked up.
#[derive(Clone, Debug)]
pub struct Finding {
    /// How serious it is.
    pub severity: Severity,
    /// The rule's stable name.
    pub rule: &'static str,
    /// The Vulkan valid usage id.
    pub vuid: Option<String>,
    /// What is wrong. `%` and a number stands for an id, and becomes the id's friendly name.
    pub message: String,
    /// The index of the instruction, unless it is about the whole module.
    pub at: Option<usize>,
}

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// How serious it is.
    pub severity: Severity,
    /// The rule's stable name.
    pub rule: &'static str,
    /// The Vulkan valid usage id.
    pub vuid: Option<String>,
    /// What was expected and what was found.
    pub message: String,
    /// The instruction, unless it is about the whole module.
    pub instruction: Option<Instruction>,
    /// The place in the shader, where the module records it.
    pub source: Option<Source>,
}

/// The instruction that a diagnostic is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Instruction {
    /// Its position among the module's instructions, from 0.
    pub index: usize,
    /// The position of its first word, from 0.
    pub word: usize,
    /// Its assembly, with friendly names.
    pub text: String,
}

/// A place in a shader's source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Source {
    /// The file's name.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 where it is unknown.
    pub column: u32,
    /// The line's text, where the module carries it.
    pub text: Option<String>,
}

/// The diagnostics for one module, in the order of its instructions. Displays as plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// How to name the module's file.
    pub file: Option<String>,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Whether there were more than [`ERROR_LIMIT`](crate::ERROR_LIMIT).
    pub truncated: bool,
}

impl Report {
    /// Adds names, instructions and source lines to findings.
    pub fn new(module: &Module<'_>, findings: impl IntoIterator<Item = Finding>) -> Report {
        Report::describing(module, findings, false)
    }

    pub(crate) fn describing(
        module: &Module<'_>,
        findings: impl IntoIterator<Item = Finding>,
        raw_ids: bool,
    ) -> Report {
        let mut locator = None;
        let describe = |finding| locator.get_or_insert_with(|| Locator::new(module, raw_ids)).describe(finding);
        Report { diagnostics: findings.into_iter().map(describe).collect(), ..Report::default() }
    }

    /// A report of one error that concerns no instruction.
    pub fn error(rule: &'static str, message: String) -> Report {
        let only = Diagnostic { severity: Severity::Error, rule, vuid: None, message, instruction: None, source: None };
        Report { diagnostics: vec![only], ..Report::default() }
    }

    /// The same report, naming the module's file.
    pub fn in_file(self, file: impl Into<String>) -> Report {
        Report { file: Some(file.into()), ..self }
    }

    /// Whether any diagnostic is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// The text for a terminal, with ANSI colours if `color` is set. It has no final newline.
    pub fn render(&self, color: bool) -> String {
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        let groups = self.diagnostics.iter().map(|diagnostic| diagnostic.group(self.file.as_deref()));
        let has_warnings = self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Warning);
        let more =
            format!("stopped after {} {}", self.diagnostics.len(), if has_warnings { "messages" } else { "errors" });
        let last = self.truncated.then(|| Group::with_title(Level::NOTE.primary_title(more)));
        groups.chain(last).map(|group| renderer.render(&[group])).collect::<Vec<_>>().join("\n\n")
    }

    /// One line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report holds only strings and numbers")
    }
}

impl Diagnostic {
    fn group<'a>(&'a self, file: Option<&'a str>) -> Group<'a> {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.message).id(self.rule));

        if let Some(Instruction { index, text, .. }) = &self.instruction {
            // The number counts instructions, so it is not given as a line of the file.
            let place =
                format!("instruction {}{}", index + 1, file.map_or(String::new(), |file| format!(" of {file}")));
            let marked = AnnotationKind::Primary.span(0..text.len()).label(place);
            group = group.element(Snippet::source(text).line_start(index + 1).annotation(marked));
        } else {
            group = group.elements(file.map(Origin::path));
        }
        match &self.source {
            Some(Source { file, line, column, text: Some(text) }) => {
                let marked = text.char_indices().nth((*column as usize).saturating_sub(1)).map_or(0, |(at, _)| at);
                let start = (text.len() - text[marked..].trim_start().len()).min(text.trim_end().len());
                let span = AnnotationKind::Context.span(start..text.trim_end().len());
                group = group
                    .element(Snippet::source(text).path(printable(file)).line_start(*line as usize).annotation(span));
            }
            Some(Source { file, line, .. }) => {
                group = group.element(Origin::path(printable(file)).line(*line as usize))
            }
            None => {}
        }
        group.elements(self.vuid.iter().map(|vuid| Level::NOTE.message(vuid)))
    }
}

impl From<ParseError> for Report {
    fn from(error: ParseError) -> Report {
        Report::error("encoding", error.to_string())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Report {}
