//! Why modules do not link.

use spirel_grammar::{ExecutionModel, Version};
use thiserror::Error;

/// The problems that stopped a link; at least one. Displays them one after the other.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct LinkError(pub Vec<Problem>);

/// One reason why modules do not link. A pair is a file and what it says.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum Problem {
    #[error("there is nothing to link")]
    NoInput,
    #[error("{} is SPIR-V {}, but {} is {}; --use-highest-version links them anyway", .0[0].0, .0[0].1, .0[1].0, .0[1].1)]
    Versions([(String, Version); 2]),
    #[error("{0} has no OpMemoryModel")]
    NoMemoryModel(String),
    #[error("the memory models differ{}", sides(.0))]
    MemoryModels([(String, String); 2]),
    #[error("`{symbol}` is defined in both {} and {}", files[0], files[1])]
    Duplicate { symbol: String, files: [String; 2] },
    #[error(
        "`{symbol}` has two types{}{}",
        sides(types),
        note(castable, "only pointers differ, which --allow-pointer-mismatch accepts")
    )]
    Mismatch { symbol: String, types: [(String, String); 2], castable: bool },
    #[error(
        "nothing defines `{symbol}`, which is imported by {}{}{}",
        files.join(", "),
        similar.as_ref().map_or(String::new(), |name| format!("; did you mean `{name}`?")),
        note(unreachable, "no entry point or kept export needs it, so -O accepts this, as does --allow-partial-linkage")
    )]
    Unresolved { symbol: String, files: Vec<String>, similar: Option<String>, unreachable: bool },
    #[error("the {model} entry point `{name}` is in both {} and {}", files[0], files[1])]
    DuplicateEntryPoint { model: ExecutionModel, name: String, files: [String; 2] },
    #[error(
        "{} has a specialized WorkgroupSize constant, which would also set the size of `{entry}` in {}; \
         compile one input for SPIR-V 1.6, where each entry point can have its own", files[0], files[1]
    )]
    WorkgroupSize { entry: String, files: [String; 2] },
    #[error("a table of function variants names {0}, which is not among the inputs")]
    UnknownVariant(String),
    #[error("the linked module's ids are not sound: {0}")]
    Ids(String),
}

fn sides(pairs: &[(String, String); 2]) -> String {
    pairs.iter().map(|(file, what)| format!("\n  in {file}: {what}")).collect()
}

fn note(applies: &bool, text: &str) -> String {
    if *applies { format!("\n  note: {text}") } else { String::new() }
}
