//! What a compiler left in a module: source files, entry points and its command line.

use rustc_hash::{FxHashMap, FxHashSet};
use spirel_binary::{Inst, Module};
use spirel_grammar::{ExecutionModel, ExtSet, Op, OpenClDebugOp, ShaderDebugOp, SourceLanguage};
use std::borrow::Cow;

/// A source file that a module mentions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source<'m> {
    /// The path that the compiler recorded, or a made-up one. Never use it as a path; see [`file_names`].
    pub name: Cow<'m, [u8]>,
    /// The contents, in the parts that the module holds. There are none unless they were embedded.
    pub parts: Vec<&'m [u8]>,
}

impl Source<'_> {
    /// The length of the contents. A part may repeat, so this can be far more than the module's size.
    pub fn text_len(&self) -> u64 {
        self.parts.iter().map(|part| part.len() as u64).sum()
    }
}

/// A module's strings, each read once however often it is named. Equal ones get the same number.
struct Strings<'m> {
    texts: Vec<&'m [u8]>,
    by_text: FxHashMap<&'m [u8], usize>,
    by_id: FxHashMap<u32, usize>,
}

impl<'m> Strings<'m> {
    const EMPTY: usize = 0;

    fn of(module: &'m Module) -> Strings<'m> {
        let mut strings = Strings { texts: Vec::new(), by_text: FxHashMap::default(), by_id: FxHashMap::default() };
        strings.number(b"");
        for inst in module.insts().filter(|inst| inst.op() == Op::String) {
            let number = strings.number(inst.string(0));
            strings.by_id.insert(inst.id(), number);
        }
        strings
    }

    fn number(&mut self, text: &'m [u8]) -> usize {
        *self.by_text.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len() - 1
        })
    }

    /// The string that an instruction's argument names.
    fn named(&self, inst: Inst, arg: usize) -> usize {
        inst.args().get(arg).and_then(|id| self.by_id.get(id)).map_or(Strings::EMPTY, |&number| number)
    }
}

/// An `OpSource` or a `DebugSource` with what continues it, in numbers of [`Strings`].
struct Mention {
    name: usize,
    parts: Vec<usize>,
    language: SourceLanguage,
}

fn is_debug(inst: Inst, op: ShaderDebugOp) -> bool {
    inst.ext_inst() == Some((ExtSet::ShaderDebug, op.0))
}

fn mentions<'m>(module: &'m Module, strings: &mut Strings<'m>) -> Vec<Mention> {
    let mut found: Vec<Mention> = Vec::new();
    for inst in module.insts() {
        let is_opencl_source = inst.ext_inst() == Some((ExtSet::OpenClDebug, OpenClDebugOp::DebugSource.0));
        let (language, part) = match inst.op() {
            Op::Source => (Some(SourceLanguage(inst.args()[0])), strings.number(inst.string(3))),
            Op::SourceContinued => (None, strings.number(inst.string(0))),
            _ if is_debug(inst, ShaderDebugOp::DebugSource) || is_opencl_source => {
                (Some(SourceLanguage::Unknown), strings.named(inst, 3))
            }
            _ if is_debug(inst, ShaderDebugOp::DebugSourceContinued) => (None, strings.named(inst, 2)),
            _ => continue,
        };
        found.extend(language.map(|language| Mention { name: strings.named(inst, 2), parts: Vec::new(), language }));
        if let Some(last) = found.last_mut().filter(|_| part != Strings::EMPTY) {
            last.parts.push(part);
        }
    }
    found
}

/// The files of `OpSource` and `DebugSource` instructions, in order and each once.
pub fn sources<'m>(module: &'m Module) -> Vec<Source<'m>> {
    let mut strings = Strings::of(module);
    let mentions = mentions(module, &mut strings);
    let with_text: FxHashSet<usize> = mentions.iter().filter(|it| !it.parts.is_empty()).map(|it| it.name).collect();
    let (mut found, mut unnamed, mut seen, mut seen_joined) =
        (Vec::new(), 0, FxHashSet::default(), FxHashSet::default());
    // One text may come twice in different parts. Joining shows that, while it costs about the module's size.
    let mut room_to_join = 8 * module.words().len() as u64;
    for Mention { name, parts, language } in &mentions {
        let texts = parts.iter().map(|&part| strings.texts[part]).collect();
        let mut source = Source { name: strings.texts[*name].into(), parts: texts };
        let is_new = if *name == Strings::EMPTY && !parts.is_empty() {
            source.name = format!("unnamed-{unnamed}.{}", extension(*language)).into_bytes().into();
            unnamed += 1;
            true
        } else if *name == Strings::EMPTY
            || (parts.is_empty() && with_text.contains(name))
            || !seen.insert((name, parts))
        {
            false
        } else if let Some(room) = room_to_join.checked_sub(source.text_len()) {
            room_to_join = room;
            seen_joined.insert((name, source.parts.concat()))
        } else {
            true
        };
        found.extend(is_new.then_some(source));
    }
    found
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
    let (mut commands, strings, mut named) = (Vec::new(), Strings::of(module), FxHashSet::default());
    for inst in module.insts() {
        match inst.op() {
            Op::ModuleProcessed => commands.push(inst.string(0)),
            Op::Source => {
                let lines = inst.string(3).split(|&byte| byte == b'\n');
                commands.extend(lines.map_while(|line| line.strip_prefix(b"// OpModuleProcessed ")));
            }
            _ if is_debug(inst, ShaderDebugOp::DebugEntryPoint) && named.insert(strings.named(inst, 5)) => {
                commands.push(strings.texts[strings.named(inst, 5)].trim_ascii())
            }
            _ => {}
        }
    }
    let mut seen = FxHashSet::default();
    commands.retain(|command| !command.is_empty() && seen.insert(*command));
    commands
}
