//! The stored form of a sequence of transformations.

use crate::{Error, Transformation};
use std::collections::BTreeSet;

/// The version of the log format that [`Log::to_text`] writes.
pub const LOG_FORMAT_VERSION: u32 = 1;

const HEADING: &str = "spirel-transformations ";

/// The transformations that make a variant of a module, in order.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The records.
    pub transformations: Vec<Transformation>,
}

pub(crate) fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

impl Log {
    /// A heading with the format's version, and then one line of JSON for each record.
    pub fn to_text(&self) -> String {
        let lines = self.transformations.iter().map(|step| step.to_json() + "\n");
        format!("{HEADING}{LOG_FORMAT_VERSION}\n{}", lines.collect::<String>())
    }

    /// The records as one JSON document, for other tools to read.
    pub fn to_json(&self) -> String {
        let lines: Vec<String> = self.transformations.iter().map(Transformation::to_json).collect();
        format!("{{\"transformation\":[\n{}\n]}}\n", lines.join(",\n"))
    }

    /// Reads what [`Log::to_text`] wrote, in this release or an earlier one.
    pub fn parse(bytes: &[u8]) -> Result<Log, Error> {
        let text = String::from_utf8_lossy(without_byte_order_mark(bytes));
        let mut lines = text.lines();
        let Some(version) = lines.next().and_then(|line| line.strip_prefix(HEADING)) else {
            return Err(Error::Unusable(
                "this is not a .transformations file from `spirel fuzz`; \
                 one from spirv-fuzz describes other transformations, and only spirv-fuzz can replay it"
                    .into(),
            ));
        };
        if version.trim().parse() != Ok(LOG_FORMAT_VERSION) {
            let version = version.trim().escape_debug();
            return Err(Error::Unusable(format!(
                "the log has format version {version}, and this release reads version {LOG_FORMAT_VERSION}"
            )));
        }
        let records = lines.zip(2..).filter(|(line, _)| !line.trim().is_empty()).map(|(line, number)| {
            Transformation::from_json(line).map_err(|error| Error::Unusable(format!("line {number}: {error}")))
        });
        Ok(Log { transformations: records.collect::<Result<_, _>>()? })
    }

    /// The kinds of transformation in the log.
    pub fn kinds(&self) -> BTreeSet<&'static str> {
        self.transformations.iter().map(Transformation::kind).collect()
    }
}
