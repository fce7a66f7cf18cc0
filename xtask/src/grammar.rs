//! Writes `crates/grammar/src/generated`. The tables hold offsets, never pointers, so that the
//! loader has nothing to relocate and a run touches only the pages that it reads.

use crate::khronos::{self, Entry, Grammar, Kind};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::path::Path;

/// File stem, Rust name, and import name (a prefix where it ends in `*`). The grammars do not say
/// how a set is imported. A file that is not listed is reported.
const SETS: &[(&str, &str, &str)] = &[
    ("glsl.std.450", "Glsl", "GLSL.std.450"),
    ("opencl.std.100", "OpenCl", "OpenCL.std"),
    ("debuginfo", "DebugInfo", "DebugInfo"),
    ("opencl.debuginfo.100", "OpenClDebug", "OpenCL.DebugInfo.100"),
    ("nonsemantic.shader.debuginfo", "ShaderDebug", "NonSemantic.Shader.DebugInfo.*"),
    ("nonsemantic.graph.debuginfo", "GraphDebug", "NonSemantic.Graph.DebugInfo.*"),
    ("nonsemantic.clspvreflection", "ClspvReflection", "NonSemantic.ClspvReflection.*"),
    ("nonsemantic.vkspreflection", "VkspReflection", "NonSemantic.VkspReflection.*"),
    ("nonsemantic.debugbreak", "DebugBreak", "NonSemantic.DebugBreak"),
    ("nonsemantic.debugprintf", "DebugPrintf", "NonSemantic.DebugPrintf"),
    ("spv-amd-gcn-shader", "AmdGcn", "SPV_AMD_gcn_shader"),
    ("spv-amd-shader-ballot", "AmdBallot", "SPV_AMD_shader_ballot"),
    ("spv-amd-shader-explicit-vertex-parameter", "AmdVertexParameter", "SPV_AMD_shader_explicit_vertex_parameter"),
    ("spv-amd-shader-trinary-minmax", "AmdTrinary", "SPV_AMD_shader_trinary_minmax"),
    ("tosa.001000.1", "Tosa", "TOSA.001000.1"),
    ("arm.motion-engine.100", "ArmMotionEngine", "Arm.MotionEngine.100"),
    ("arm.experimental-ml-operations", "ArmMlOperations", "Arm.ExperimentalMLOperations.*"),
];
/// Wholly contained in a later version's grammar.
const SUPERSEDED: &[&str] = &["nonsemantic.shader.debuginfo.100"];

/// An array in which equal runs are stored once.
#[derive(Default)]
struct Pool {
    rows: Vec<String>,
    known: HashMap<Vec<String>, usize>,
}

impl Pool {
    fn add(&mut self, run: Vec<String>) -> String {
        let len = run.len();
        let start = *self.known.entry(run).or_insert_with_key(|run| {
            self.rows.extend_from_slice(run);
            self.rows.len() - len
        });
        format!("Span({start},{len})")
    }
}

#[derive(Default)]
struct Tables {
    text: String,
    text_spans: HashMap<String, usize>,
    operands: Pool,
    capabilities: Pool,
    extensions: Pool,
    entries: Vec<String>,
    by_name: Vec<String>,
    capability_values: HashMap<String, u32>,
    extension_numbers: BTreeMap<String, usize>,
}

fn version(text: Option<&str>, absent: &str) -> String {
    match text.unwrap_or(absent) {
        "None" => "Version::NEVER".into(),
        number => format!("Version::new({})", number.replace('.', ",")),
    }
}

fn identifier(name: &str) -> String {
    let name = name.replace(['-', '_'], "");
    if name.starts_with(char::is_numeric) { format!("_{name}") } else { name }
}

impl Tables {
    fn text(&mut self, text: &str) -> String {
        let start = *self.text_spans.entry(text.into()).or_insert_with(|| {
            self.text += text;
            self.text.len() - text.len()
        });
        format!("Span({start},{})", text.len())
    }

    /// Adds the entries in order of value, and their names and aliases by length and then by name.
    fn family(&mut self, entries: &[Entry], kind_name: &dyn Fn(&str) -> String) -> String {
        let (first_entry, first_name) = (self.entries.len(), self.by_name.len());
        let mut sorted: Vec<&Entry> = entries.iter().collect();
        sorted.sort_by_key(|entry| entry.value());
        let mut names = BTreeMap::new();
        for entry in sorted {
            names.extend(entry.names().map(|name| ((name.len(), name), self.entries.len())));
            let row = self.entry(entry, kind_name);
            self.entries.push(row);
        }
        for ((_, name), index) in &names {
            let row = format!("({},{index})", self.text(name));
            self.by_name.push(row);
        }
        format!("Family{{entries:Span({first_entry},{}),names:Span({first_name},{})}}", entries.len(), names.len())
    }

    fn entry(&mut self, entry: &Entry, kind_name: &dyn Fn(&str) -> String) -> String {
        let name = self.text(&entry.name);
        let operands = entry.operands.iter().map(|operand| {
            let quantifier = match operand.quantifier.as_str() {
                "?" => "Optional",
                "*" => "Repeated",
                _ => "One",
            };
            let plain = operand.name.trim_matches('\'').lines().next().unwrap_or_default();
            let label = self.text(&plain.chars().filter(char::is_ascii).collect::<String>());
            format!("o(K::{},{quantifier},{label})", kind_name(&operand.kind))
        });
        let operands = operands.collect();
        let operands = self.operands.add(operands);
        let capabilities = entry.capabilities.iter().map(|name| format!("C({})", self.capability_values[name]));
        let capabilities = self.capabilities.add(capabilities.collect());
        let extensions = entry.extensions.iter().map(|name| format!("X({})", self.extension_numbers[name]));
        let extensions = self.extensions.add(extensions.collect());
        let class = if entry.class.is_empty() || entry.class == "@exclude" { "Miscellaneous" } else { &entry.class };
        let versions = [version(entry.version.as_deref(), "1.0"), version(entry.last_version.as_deref(), "None")];
        format!(
            "e({},{name},Class::{},{operands},[{capabilities},{extensions}],[{}])",
            entry.value(),
            identifier(class),
            versions.join(",")
        )
    }
}

fn array(out: &mut String, name: &str, element: &str, rows: &[String]) -> std::fmt::Result {
    writeln!(out, "pub(crate) static {name}: [{element}; {}] = [\n{}\n];", rows.len(), rows.join(",\n"))
}

fn constants(out: &mut String, owner: &str, entries: &[Entry], prefix: &str) -> std::fmt::Result {
    writeln!(out, "impl {owner} {{")?;
    for entry in entries {
        for name in entry.names() {
            let name = name.strip_prefix(prefix).unwrap_or(name);
            let digit = if name.starts_with(char::is_numeric) { "_" } else { "" };
            writeln!(out, "    pub const {digit}{name}: Self = Self({});", entry.value())?;
        }
    }
    writeln!(out, "}}")
}

fn generators(folder: &Path, tables: &mut Tables) -> Result<Vec<String>> {
    let xml = std::fs::read_to_string(folder.join("spir-v.xml")).context("spir-v.xml")?;
    let document = roxmltree::Document::parse(&xml)?;
    let ids = document.descendants().filter(|node| node.has_tag_name("id"));
    let rows = ids.filter_map(|node| {
        let name: Vec<&str> = ["vendor", "tool"].iter().filter_map(|key| node.attribute(*key)).collect();
        Some(format!("({},{})", node.attribute("value")?, tables.text(&name.join(" "))))
    });
    Ok(rows.collect())
}

pub fn generate(folder: &Path) -> Result<()> {
    let core = khronos::read(&folder.join("spirv.core.grammar.json"))?;
    let read_set = |stem: &str| khronos::read(&folder.join(format!("extinst.{stem}.grammar.json")));
    let sets: Vec<Grammar> = SETS.iter().map(|set| read_set(set.0)).collect::<Result<_>>()?;
    for file in std::fs::read_dir(folder)? {
        let name = file?.file_name().to_string_lossy().into_owned();
        let stem = name.strip_prefix("extinst.").and_then(|rest| rest.strip_suffix(".grammar.json"));
        if stem.is_some_and(|stem| !SUPERSEDED.contains(&stem) && SETS.iter().all(|set| set.0 != stem)) {
            eprintln!("skipped {name}: add its import name to SETS in xtask/src/grammar.rs");
        }
    }

    // A set's own operand kinds carry its name, since several sets define kinds of the same name.
    let own_kinds =
        sets.iter().zip(SETS).flat_map(|(set, row)| set.operand_kinds.iter().map(move |kind| (row.1, kind)));
    let kinds: Vec<(&str, &Kind)> = core.operand_kinds.iter().map(|kind| ("", kind)).chain(own_kinds).collect();
    let kind_name = |owner: &str, name: &str| match kinds.iter().any(|(o, kind)| *o == owner && kind.kind == name) {
        true if !owner.is_empty() => {
            format!("{owner}{}", name.trim_start_matches("DebugInfo").trim_start_matches("Debug"))
        }
        _ => name.to_string(),
    };

    let mut tables = Tables::default();
    let enumerants = || kinds.iter().flat_map(|(_, kind)| &kind.enumerants);
    let everything = sets.iter().chain([&core]).flat_map(|grammar| &grammar.instructions).chain(enumerants());
    let extensions: BTreeSet<&String> = everything.flat_map(|entry| &entry.extensions).collect();
    tables.extension_numbers = extensions.iter().enumerate().map(|(number, name)| ((*name).clone(), number)).collect();
    let capabilities =
        &kinds.iter().find(|(_, kind)| kind.kind == "Capability").context("no capabilities")?.1.enumerants;
    tables.capability_values =
        capabilities.iter().flat_map(|c| c.names().map(|name| (name.clone(), c.value()))).collect();

    let notice: String = core.copyright.iter().map(|line| format!("// {line}").trim_end().to_string() + "\n").collect();
    let header = format!("// @generated by `cargo xtask grammar` from the grammars of SPIRV-Headers.\n//\n{notice}\n");
    let (mut names, mut data) = (header.clone(), header);

    // The core instructions come first, so an opcode's row number is also its entry's.
    writeln!(data, "pub(crate) const CORE: Family = {};", tables.family(&core.instructions, &str::to_string))?;
    let mut opcodes: Vec<u32> = core.instructions.iter().map(Entry::value).collect();
    opcodes.sort_unstable();
    let rows =
        (0..=opcodes[opcodes.len() - 1]).map(|op| opcodes.binary_search(&op).map_or(0xFFFF, |row| row).to_string());
    let rows: Vec<String> = rows.collect();
    let lines: Vec<String> = rows.chunks(32).map(|line| line.join(",")).collect();
    writeln!(data, "pub(crate) static OPCODE_ROWS: [u16; {}] = [\n{}\n];", rows.len(), lines.join(",\n"))?;
    constants(&mut names, "Op", &core.instructions, "Op")?;

    let classes: BTreeSet<String> = core.instructions.iter().map(|entry| identifier(&entry.class)).collect();
    let classes: Vec<String> = classes.into_iter().filter(|class| !class.starts_with('@')).collect();
    writeln!(names, "classes!({});", classes.join(", "))?;

    let mut kind_rows = Vec::new();
    let kind_names: Vec<String> = kinds.iter().map(|(owner, kind)| kind_name(owner, &kind.kind)).collect();
    writeln!(names, "operand_kinds!({});", kind_names.join(", "))?;
    for ((owner, kind), name) in kinds.iter().zip(&kind_names) {
        let family = tables.family(&kind.enumerants, &|operand| kind_name(owner, operand));
        kind_rows.push(format!("({},Category::{},{family})", tables.text(&kind.kind), kind.category));
        if !kind.enumerants.is_empty() {
            writeln!(names, "{}!({name});", if kind.category == "BitEnum" { "bit_enum" } else { "value_enum" })?;
            constants(&mut names, name, &kind.enumerants, "")?;
        }
    }
    array(&mut data, "KINDS", "(Span, Category, Family)", &kind_rows)?;

    let mut set_rows = Vec::new();
    writeln!(names, "ext_sets!({});", SETS.iter().map(|set| set.1).collect::<Vec<_>>().join(", "))?;
    for (set, (_, name, import)) in sets.iter().zip(SETS) {
        let family = tables.family(&set.instructions, &|operand| kind_name(name, operand));
        set_rows.push(format!("(ExtSet::{name},{},{family})", tables.text(import)));
        writeln!(names, "ext_ops!({name}Op, {name});")?;
        constants(&mut names, &format!("{name}Op"), &set.instructions, "")?;
    }
    array(&mut data, "SETS", "(ExtSet, Span, Family)", &set_rows)?;

    writeln!(names, "impl Extension {{\n    pub const COUNT: usize = {};", extensions.len())?;
    for (number, name) in extensions.iter().enumerate() {
        writeln!(names, "    pub const {name}: Self = Self({number});")?;
    }
    writeln!(names, "}}")?;
    let extension_names: Vec<String> = extensions.iter().map(|name| tables.text(name)).collect();
    array(&mut data, "EXTENSION_NAMES", "Span", &extension_names)?;
    array(&mut data, "GENERATORS", "(u16, Span)", &generators(folder, &mut tables)?)?;
    array(&mut data, "ENTRIES", "Entry", &tables.entries)?;
    array(&mut data, "BY_NAME", "(Span, u16)", &tables.by_name)?;
    array(&mut data, "OPERANDS", "Operand", &tables.operands.rows)?;
    array(&mut data, "CAPABILITIES", "C", &tables.capabilities.rows)?;
    array(&mut data, "EXTENSIONS", "X", &tables.extensions.rows)?;
    let lines: Vec<String> = tables.text.as_bytes().chunks(110).map(|line| line.escape_ascii().to_string()).collect();
    let lines: Vec<String> = lines.iter().map(|line| format!("\"{line}\"")).collect();
    writeln!(data, "pub(crate) const TEXT: &str = concat!(\n{}\n);", lines.join(",\n"))?;

    let out = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/grammar/src/generated");
    std::fs::create_dir_all(&out)?;
    std::fs::write(out.join("names.rs"), names)?;
    Ok(std::fs::write(out.join("tables.rs"), data)?)
}
