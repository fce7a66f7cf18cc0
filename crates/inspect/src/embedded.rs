//! What a compiler left in a module: source files, entry points and its command line.

use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{Inst, Module};
use spirel_grammar::{ExecutionModel, ExtSet, Op, OpenClDebugOp, ShaderDebugOp, SourceLanguage};
use std::collections::BTreeSet;

/// A source file that a module mentions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The path that the compiler recorded, or a made-up one. Never use it as a path; see [`file_names`].
    pub name: Vec<u8>,
    /// The contents, which are empty unless they were embedded.
    pub text: Vec<u8>,
}

fn string<'m>(inst: Inst<'m>, arg: usize) -> &'m [u8] {
    let def = inst.args().get(arg).and_then(|&id| inst.module().def(id));
    def.filter(|def| def.op() == Op::String).map_or(&[], |def| def.string(0))
}

fn is_debug(inst: Inst, op: ShaderDebugOp) -> bool {
    inst.ext_inst() == Some((ExtSet::ShaderDebug, op.0))
}

/// The files of `OpSource` and `DebugSource` instructions, in order and each once.
pub fn sources(module: &Module) -> Vec<Source> {
    let (mut found, mut unnamed): (Vec<Source>, usize) = (Vec::new(), 0);
    for inst in module.insts() {
        let is_opencl_source = inst.ext_inst() == Some((ExtSet::OpenClDebug, OpenClDebugOp::DebugSource.0));
        let (name, text, language) = match (inst.op(), found.last_mut()) {
            (Op::Source, _) => (string(inst, 2), inst.string(3), SourceLanguage(inst.args()[0])),
            _ if is_debug(inst, ShaderDebugOp::DebugSource) || is_opencl_source => {
                (string(inst, 2), string(inst, 3), SourceLanguage::Unknown)
            }
            (op, Some(last)) if op == Op::SourceContinued || is_debug(inst, ShaderDebugOp::DebugSourceContinued) => {
                last.text.extend_from_slice(if op == Op::SourceContinued { inst.string(0) } else { string(inst, 2) });
                continue;
            }
            _ => continue,
        };
        let mut name = name.to_vec();
        if name.is_empty() && !text.is_empty() {
            name = format!("unnamed-{unnamed}.{}", extension(language)).into();
            unnamed += 1;
        }
        found.push(Source { name, text: text.to_vec() });
    }
    let with_text: FxHashSet<&[u8]> = found.iter().filter(|s| !s.text.is_empty()).map(|s| &s.name[..]).collect();
    let is_news = |source: &Source| !source.text.is_empty() || !with_text.contains(&source.name[..]);
    // Ordering by name reads a text only where a name comes again.
    let mut seen = BTreeSet::new();
    let kept: Vec<bool> =
        found.iter().map(|it| is_news(it) && !it.name.is_empty() && seen.insert((&it.name, &it.text))).collect();
    found.into_iter().zip(kept).filter_map(|(source, is_kept)| is_kept.then_some(source)).collect()
}

fn extension(language: SourceLanguage) -> &'static str {
    match language {
        SourceLanguage::GLSL | SourceLanguage::ESSL => "glsl",
        SourceLanguage::HLSL => "hlsl",
        SourceLanguage::OpenCL_C | SourceLanguage::OpenCL_CPP | SourceLanguage::CPP_for_OpenCL => "cl",
        SourceLanguage::WGSL => "wgsl",
        SourceLanguage::Slang => "slang",
        _ => "txt",
    }
}

/// A plain file name for each source, safe on any system: no folder, and distinct even without case.
pub fn file_names(sources: &[Source]) -> Vec<String> {
    let mut next_suffix: FxHashMap<String, usize> = FxHashMap::default();
    let unique = |source: &Source| {
        let plain = plain_name(&source.name);
        let (stem, extension) = plain.split_at(plain.rfind('.').unwrap_or(plain.len()));
        let mut name = plain.clone();
        while next_suffix.contains_key(&name.to_lowercase()) {
            let suffix = next_suffix.entry(plain.to_lowercase()).or_default();
            *suffix += 1;
            name = format!("{stem}-{suffix}{extension}");
        }
        next_suffix.insert(name.to_lowercase(), 0);
        name
    };
    sources.iter().map(unique).collect()
}

fn plain_name(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    let base = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let base = base[base.ceil_char_boundary(base.len().saturating_sub(200))..].trim_end_matches(['.', ' ']);
    let name = base.replace(|c: char| c.is_control() || r#"<>:"|?*"#.contains(c), "_");
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(char::is_numeric).to_ascii_uppercase();
    let is_device = ["CON", "PRN", "AUX", "NUL", "COM", "LPT"].contains(&stem.as_str());
    // A leading dot would hide the file, and a leading dash would read as a flag.
    if name.is_empty() || name.starts_with(['.', '-']) || is_device { format!("_{name}") } else { name }
}

/// An entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint<'m> {
    /// The stage.
    pub model: ExecutionModel,
    /// The name by which the API picks it.
    pub name: &'m [u8],
}

/// The module's entry points.
pub fn entry_points<'m>(module: &'m Module) -> Vec<EntryPoint<'m>> {
    let declarations = module.insts().filter(|inst| inst.op() == Op::EntryPoint);
    declarations.map(|inst| EntryPoint { model: ExecutionModel(inst.args()[0]), name: inst.string(2) }).collect()
}

/// What `OpModuleProcessed` and `DebugEntryPoint` say about how the module was compiled. For SPIR-V
/// 1.0, glslang writes the former as comments at the top of the source.
pub fn compiler_commands<'m>(module: &'m Module) -> Vec<&'m [u8]> {
    let mut commands = Vec::new();
    for inst in module.insts() {
        match inst.op() {
            Op::ModuleProcessed => commands.push(inst.string(0)),
            Op::Source => {
                let lines = inst.string(3).split(|&byte| byte == b'\n');
                commands.extend(lines.map_while(|line| line.strip_prefix(b"// OpModuleProcessed ")));
            }
            _ if is_debug(inst, ShaderDebugOp::DebugEntryPoint) => commands.push(string(inst, 5).trim_ascii()),
            _ => {}
        }
    }
    let mut seen = FxHashSet::default();
    commands.retain(|command| !command.is_empty() && seen.insert(*command));
    commands
}
