//! Validates and optimizes each shader into `OUT_DIR`. A fault stops the build with spirel's message.

use std::path::{Path, PathBuf};
use std::{env, fs};

const SHADERS: &[&str] = &["shaders/tint.spvasm"];

fn compile(source: &Path) -> Result<(), Box<dyn std::error::Error>> {
    // For a compiler's binary output, pass the file's bytes straight to `run`.
    let words = spirel::assemble_with(fs::read(source)?, &Default::default())?;
    let optimized = spirel::Optimizer::new("vulkan1.3".parse()?).performance().flag("--strip-debug")?.run(&words)?;
    let output = PathBuf::from(env::var("OUT_DIR")?).join(source.file_name().unwrap()).with_extension("spv");
    Ok(fs::write(output, spirel::to_bytes(&optimized))?)
}

fn main() {
    for source in SHADERS {
        println!("cargo::rerun-if-changed={source}");
        compile(source.as_ref()).unwrap_or_else(|error| panic!("{source}: {error}"));
    }
}
