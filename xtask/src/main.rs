//! Maintenance tasks, run as `cargo xtask`.

mod bench;
mod grammar;
mod khronos;
mod npm;
mod vulkan;

use clap::Parser;
use std::path::PathBuf;

#[derive(Parser)]
enum Task {
    /// Regenerates the tables of spirel-grammar from a folder of Khronos grammars and spir-v.xml.
    Grammar { folder: PathBuf },
    /// Regenerates the tables of spirel-val from a folder with vk.xml and validusage.json.
    Vulkan { folder: PathBuf },
    /// Packs the npm package and the playground into a folder. It needs npm, and Rust's wasm32-unknown-unknown.
    Npm { folder: PathBuf },
    /// Times spirel beside the SPIRV-Tools on the path, and lists the jobs by their ratio, worst first.
    Bench(bench::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Grammar { folder } => grammar::generate(&folder),
        Task::Vulkan { folder } => vulkan::generate(&folder),
        Task::Npm { folder } => npm::pack(&folder),
        Task::Bench(options) => bench::run(&options),
    }
}
