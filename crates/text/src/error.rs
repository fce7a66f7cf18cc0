//! What is wrong with a listing, and how to show it.

use crate::lex::without_bom;
use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use std::ops::Range;
use thiserror::Error;

/// The first fault in a listing.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{line}:{column}: {message}{}", suggestion.map_or(String::new(), |name| format!("; did you mean `{name}`?")))]
pub struct AssembleError {
    /// What is wrong.
    pub message: String,
    /// The nearest name to a misspelt one.
    pub suggestion: Option<&'static str>,
    /// The offending bytes of the text.
    pub span: Range<usize>,
    /// The line on which they start, from 1.
    pub line: usize,
    /// The character of that line at which they start, from 1.
    pub column: usize,
}

fn line_before(text: &[u8], at: usize) -> &[u8] {
    without_bom(&text[..at]).rsplit(|&byte| byte == b'\n').next().unwrap_or_default()
}

impl AssembleError {
    pub(crate) fn new(text: &[u8], span: Range<usize>, message: String) -> Self {
        let line = 1 + text[..span.start].iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + String::from_utf8_lossy(line_before(text, span.start)).chars().count();
        AssembleError { message, suggestion: None, span, line, column }
    }

    /// The message with the offending line of `text`, which is the listing that failed, underlined.
    pub fn render(&self, file_name: &str, text: &[u8], color: bool) -> String {
        let rest = text[self.span.start..].split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        let (offending, after) = rest.split_at(self.span.len().min(rest.len()));
        let [before, offending, after] =
            [line_before(text, self.span.start), offending, after].map(String::from_utf8_lossy);
        let label = self.suggestion.map(|name| format!("did you mean `{name}`?"));
        let underline = AnnotationKind::Primary.span(before.len()..before.len() + offending.len()).label(label);
        let line = format!("{before}{offending}{after}");
        let title = Level::ERROR.primary_title(&self.message);
        let report = match line.is_empty() || (self.span == (0..0) && line.contains('\0')) {
            true => title.element(Origin::path(file_name).line(self.line).char_column(self.column)),
            false => title.element(Snippet::source(&line).path(file_name).line_start(self.line).annotation(underline)),
        };
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[report])
    }
}

/// The one of `names` that `wrong` is most likely a misspelling of, if any is close.
pub fn nearest_name<'n>(wrong: &str, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    let (wrong, limit) = (wrong.to_lowercase(), wrong.len().div_ceil(3));
    let similar = names.into_iter().filter(|name| name.len().abs_diff(wrong.len()) <= limit);
    let distances = similar.map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name));
    distances.filter(|&(distance, _)| distance <= limit).min().map(|(_, name)| name)
}
