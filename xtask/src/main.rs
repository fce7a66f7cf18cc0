//! Maintenance tasks, run as `cargo xtask`.

mod grammar;
mod khronos;

use clap::Parser;
use std::path::PathBuf;

#[derive(Parser)]
enum Task {
    /// Regenerates the tables of spirel-grammar from a folder of Khronos grammars and spir-v.xml.
    Grammar { folder: PathBuf },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Grammar { folder } => grammar::generate(&folder),
    }
}
