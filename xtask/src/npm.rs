//! Packs the npm package and its playground from `bindings/npm`.

mod sort;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Runs a command, and returns what it prints.
fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed\n{}", String::from_utf8_lossy(&output.stdout));
    Ok(output.stdout)
}

fn npm(folder: &Path) -> Command {
    let mut command = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
    command.current_dir(folder).arg("--loglevel=error");
    command
}

fn build_wasm(root: &Path) -> Result<Vec<u8>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root).args(["build", "--locked", "--package=spirel-wasm", "--profile=wasm"]);
    cargo.args(["--target=wasm32-unknown-unknown", "--message-format=json-render-diagnostics"]);
    let messages = output(&mut cargo)?;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<Value>().flatten();
    let mut files = messages.filter_map(|message| message["filenames"][0].as_str().map(PathBuf::from));
    Ok(fs::read(files.find(|file| file.ends_with("spirel_wasm.wasm")).context("Cargo made no WebAssembly module")?)?)
}

/// One file with all that it needs, since a page that is opened from disk may load no other.
fn playground(root: &Path, sources: &Path, wasm: &[u8]) -> Result<String> {
    let bundle = |entry| output(npm(sources).args(["exec", "--no", "--", "esbuild", "--bundle", entry]));
    Ok(fs::read_to_string(sources.join("playground/page.html"))?
        .replace("@EXAMPLE@", &BASE64_STANDARD.encode(fs::read(root.join("examples/lighting.spvasm"))?))
        .replace("@WORKER@", &BASE64_STANDARD.encode(bundle("playground/worker.ts")?))
        .replace("@WASM@", &BASE64_STANDARD.encode(wasm))
        .replace("@PAGE@", &String::from_utf8(bundle("playground/page.ts")?)?))
}

pub fn pack(folder: &Path) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask is not in a checkout")?;
    let (sources, folder) = (root.join("bindings/npm"), std::path::absolute(folder)?);
    // All scripts in the folder are packed, and its manifest is replaced.
    let is_free = fs::read_dir(&folder).map_or(true, |mut entries| entries.next().is_none());
    ensure!(
        is_free || folder.join("spirel.wasm").exists(),
        "{} holds other files; choose an empty folder",
        folder.display()
    );

    let wasm = sort::by_name(&build_wasm(root)?)?;
    output(npm(&sources).args(["ci", "--no-audit", "--no-fund"]))?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    fs::write(folder.join("spirel.wasm"), &wasm)?;
    output(
        npm(&sources).args(["exec", "--no", "--", "tsc", "--project", "tsconfig.build.json", "--outDir"]).arg(&folder),
    )?;
    fs::write(folder.join("playground.html"), playground(root, &sources, &wasm)?)?;
    fs::copy(root.join("LICENSE"), folder.join("LICENSE"))?;
    fs::copy(root.join("docs/javascript.md"), folder.join("README.md"))?;

    let mut manifest: serde_json::Map<String, Value> =
        serde_json::from_slice(&fs::read(sources.join("package.json"))?)?;
    manifest.remove("devDependencies");
    manifest.insert("version".into(), env!("CARGO_PKG_VERSION").into());
    fs::write(folder.join("package.json"), serde_json::to_string_pretty(&manifest)? + "\n")?;
    let archive = String::from_utf8(output(npm(&folder).arg("pack"))?)?;
    println!("Made {} and playground.html in {}", archive.trim(), folder.display());
    Ok(())
}
