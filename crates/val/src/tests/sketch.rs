//! Makes a module from one line that holds only what a case is about.
//!
//! Semicolons part the line into instructions and settings. An instruction goes to its section, or else into the
//! entry point `%main`, and may leave out its result id. `!` before it forces it into `%main`, `^` among the
//! globals, and `$` after `%main`. What it needs is supplied: capabilities, extensions, execution modes, the
//! interface, and the ids that `tests/prelude.txt` or [`Builder::pattern`] define.
//!
//! | Setting | Effect |
//! | --- | --- |
//! | `spv1.3`, `opencl1.2` | The environment, in place of `vulkan1.3`. |
//! | `v1.0` | The module's version, in place of the environment's. |
//! | `Fragment` | The stage, in place of `GLCompute`. |
//! | `+Int64`, `+SPV_KHR_abort` | Declares a capability or an extension. |
//! | `-Binding` | Leaves out each supplied instruction that has this word. |
//! | `--scalar-block-layout`, `--limits=1`, `--profile=bare` | An option, all limits, or one of `tests/profiles.json`. |
//! | `--id-bound=2`, `--stated-bound=2` | The limit on the id bound, or the bound in the header. |

use crate::{Limits, Options};
use spirel_binary::{Module, ParseError, ParseOptions};
use spirel_grammar::{Capability, Category, Entry, Family, Op, OperandKind, Version};
use spirel_text::{AssembleOptions, assemble};
use std::error::Error;

pub struct Sketch {
    pub words: Vec<u32>,
    pub options: Options,
    pub profile: Option<String>,
    /// The name of each id, from 1.
    names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Names,
    Annotations,
    Globals,
    Header,
    Variables,
    Body,
    End,
    After,
}

#[derive(Default)]
struct Builder {
    lines: Vec<(Section, String)>,
    /// The case's own instructions.
    given: Vec<String>,
    defined: Vec<String>,
    dropped: Vec<String>,
    slots: u32,
}

/// Keeps unknown instructions, so that a case can have one.
pub fn parse(words: &[u32]) -> Result<Module<'_>, ParseError> {
    Module::parse_with(words.into(), ParseOptions { allow_unknown: true })
}

fn is_named(kind: OperandKind, name: &str) -> bool {
    kind.enumerants().find(name.as_bytes()).is_some()
}

fn opcode(line: &str) -> Option<Op> {
    let name = line.split([' ', '!', '^', '$']).find(|word| word.starts_with("Op"))?;
    Some(Op(Family::INSTRUCTIONS.find(name.as_bytes())?.value as u16))
}

fn section(line: &str) -> Section {
    let op = opcode(line).unwrap_or_else(|| panic!("no opcode in `{line}`"));
    match op {
        Op::Capability | Op::ConditionalCapabilityINTEL => Section::Capabilities,
        Op::Extension => Section::Extensions,
        Op::ExtInstImport => Section::Imports,
        Op::MemoryModel => Section::MemoryModel,
        Op::EntryPoint | Op::SamplerImageAddressingModeNV => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::Modes,
        Op::String | Op::Source | Op::SourceContinued => Section::Strings,
        Op::Name | Op::MemberName => Section::Names,
        _ if op.to_string().contains("Decorat") => Section::Annotations,
        Op::Variable | Op::UntypedVariableKHR if line.contains(" Function") => Section::Variables,
        Op::Variable | Op::UntypedVariableKHR | Op::Undef | Op::TypeForwardPointer | Op::GraphConstantARM => {
            Section::Globals
        }
        _ if op.is_type() || op.is_constant() => Section::Globals,
        _ => Section::Body,
    }
}

impl Builder {
    fn has(&self, text: &str) -> bool {
        self.given
            .iter()
            .chain(self.lines.iter().map(|line| &line.1))
            .any(|line| format!("{line} ").contains(&format!("{text} ")))
    }

    /// Adds an instruction after the definitions of its ids.
    fn add(&mut self, line: &str) {
        let forced = [('!', Section::Body), ('^', Section::Globals), ('$', Section::After)]
            .into_iter()
            .find(|it| line.starts_with(it.0));
        let line = line.trim_start_matches(['!', '^', '$']);
        line.split(' ').filter_map(|word| word.strip_prefix('%')).for_each(|name| self.define(name));
        let lacks_result = !line.starts_with('%') && opcode(line).is_some_and(Op::has_result);
        let result = if lacks_result { format!("%result{} = ", self.lines.len()) } else { String::new() };
        self.lines.push((forced.map_or_else(|| section(line), |it| it.1), result + line));
    }

    /// Supplies an id's definition from the prelude or by its name, unless it has one.
    fn define(&mut self, name: &str) {
        if !self.defined.iter().any(|known| known == name) {
            self.defined.push(name.into());
            let mut prelude = include_str!("../../tests/prelude.txt").lines();
            let listed = prelude.find(|row| row.trim_start_matches('^').starts_with(&format!("%{name} =")));
            let definition = listed.map(String::from).or_else(|| self.pattern(name)).unwrap_or_default();
            definition.split_terminator(';').for_each(|line| self.supply(line.trim()));
        }
    }

    fn supply(&mut self, line: &str) {
        if !line.split(' ').any(|word| self.dropped.iter().any(|dropped| dropped == word)) {
            self.add(line);
        }
    }

    /// The instructions that define an id whose name says what it is. `__` parts the types of a list.
    ///
    /// Types: `v4T`, `m4T`, `arr2_T`, `rt_T`, `ptr_Class_T`, `untyped_Class`, `sampled_T`, `fn_T__U`, `struct_T__U`, and
    /// `block_T__U` with members 16 bytes apart. Values: `T_3`, `T_m3` (minus), `spec_T_3`, `null_T`, and `a_T` (undefined).
    /// Variables: `Class_T`, `Class2_T` for another, and `BuiltIn_Class_T`.
    fn pattern(&mut self, name: &str) -> Option<String> {
        let (head, rest) = name.split_once('_').unwrap_or((name, ""));
        let (list, stem) =
            (format!("%{}", rest.replace("__", " %")), head.trim_end_matches(|c: char| c.is_ascii_digit()));
        let number = |digits: &str| digits.replace('m', "-");
        let definition = match (stem, name.as_bytes()) {
            ("arr", _) => format!("OpTypeArray {list} %uint_{}", &head[3..]),
            ("rt", _) => format!("OpTypeRuntimeArray {list}"),
            ("ptr", _) => format!("OpTypePointer {}", rest.replacen('_', " %", 1)),
            ("untyped", _) => format!("OpTypeUntypedPointerKHR {rest}"),
            ("sampled", _) => format!("OpTypeSampledImage {list}"),
            ("fn", _) => format!("OpTypeFunction {list}"),
            ("struct", _) => format!("OpTypeStruct {list}"),
            ("block", _) => {
                let offsets =
                    (0..rest.split("__").count()).map(|n| format!("; OpMemberDecorate %{name} {n} Offset {}", 16 * n));
                format!("OpTypeStruct {list}; OpDecorate %{name} Block{}", offsets.collect::<String>())
            }
            ("spec", _) => format!("OpSpecConstant %{}", rest.replace('_', " ")),
            ("null", _) => format!("OpConstantNull %{rest}"),
            ("a", _) => format!("OpUndef %{rest}"),
            _ if is_named(OperandKind::StorageClass, stem) => self.variable(name, stem, rest),
            _ if is_named(OperandKind::BuiltIn, head) => {
                let (class, ty) = rest.split_once('_')?;
                format!("OpVariable %ptr_{class}_{ty} {class}; OpDecorate %{name} BuiltIn {head}")
            }
            _ if number(rest).parse::<f64>().is_ok() => format!("OpConstant %{head} {}", number(rest)),
            (_, [b'v', count @ b'0'..=b'9', ..]) => format!("OpTypeVector %{} {}", &name[2..], *count as char),
            (_, [b'm', count @ b'0'..=b'9', ..]) => format!("OpTypeMatrix %{} {}", &name[2..], *count as char),
            _ => return None,
        };
        Some(format!("%{name} = {definition}"))
    }

    fn variable(&mut self, name: &str, class: &str, ty: &str) -> String {
        let kinds: &[&str] = match class {
            "Input" | "Output" | "TileImageEXT" => &["Location"],
            "Uniform" | "UniformConstant" | "StorageBuffer" | "TileAttachmentQCOM" => &["DescriptorSet", "Binding"],
            _ => &[],
        };
        let mut text = format!("OpVariable %ptr_{class}_{ty} {class}");
        for kind in kinds.iter().filter(|kind| !self.has(&format!("%{name} {kind}"))) {
            text += &format!("; OpDecorate %{name} {kind} {}", if *kind == "DescriptorSet" { 0 } else { self.slots });
        }
        self.slots += u32::from(!kinds.is_empty());
        text
    }

    fn declare(&mut self, name: &str) {
        let line =
            if name.starts_with("SPV_") { format!("OpExtension \"{name}\"") } else { format!("OpCapability {name}") };
        if !self.has(&line) && !self.dropped.iter().any(|dropped| dropped == name) {
            self.add(&line);
        }
    }

    /// Adds the case's instructions, and the frame of a module around them.
    fn lay_out(&mut self, model: &str, version: Version, declared: &[&str]) {
        let given = self.given.clone();
        let results = given
            .iter()
            .filter_map(|line| line.trim_start_matches(['!', '^', '$']).split_once(" =")?.0.strip_prefix('%'));
        self.defined = results.map(String::from).collect();
        declared
            .iter()
            .copied()
            .chain([if model == "Kernel" { "Kernel" } else { "Shader" }])
            .for_each(|name| self.declare(name));
        self.supply("^%void = OpTypeVoid");
        self.defined.push("void".into());
        let mut is_after = false;
        for line in &given {
            is_after |= matches!(opcode(line), Some(Op::Function | Op::GraphARM)) && !line.starts_with('!');
            let is_body =
                !line.starts_with(['!', '^', '$']) && matches!(section(line), Section::Body | Section::Variables);
            self.add(&if is_after && is_body { format!("${line}") } else { line.clone() });
        }
        self.define("fn_void");
        let last = self.lines.iter().rfind(|line| line.0 == Section::Body).and_then(|line| opcode(&line.1));
        let end = if last.is_some_and(Op::is_terminator) { "OpFunctionEnd" } else { "OpReturn OpFunctionEnd" };
        let frame = [(Section::Header, "%main = OpFunction %void None %fn_void %entry = OpLabel"), (Section::End, end)];
        self.lines.extend(
            frame
                .into_iter()
                .filter(|_| !self.dropped.contains(&"main".into()))
                .map(|it| (it.0, it.1.to_string()))
                .collect::<Vec<_>>(),
        );
        if !self.has("OpMemoryModel") {
            let addressing = if self.lines.iter().any(|line| line.1.contains("PhysicalStorageBuffer")) {
                "PhysicalStorageBuffer64"
            } else {
                "Logical"
            };
            let is_coherent = self
                .lines
                .iter()
                .any(|line| line.1.contains("VulkanMemoryModel") || line.1.contains("CooperativeMatrixKHR"));
            let memory = if is_coherent { "Vulkan" } else { "GLSL450" };
            self.supply(&if model == "Kernel" {
                "OpMemoryModel Physical32 OpenCL".into()
            } else {
                format!("OpMemoryModel {addressing} {memory}")
            });
        }
        self.entry_point(model, version.minor >= 4);
    }

    fn entry_point(&mut self, model: &str, lists_all: bool) {
        let modes = match model {
            "GLCompute" | "TaskEXT" | "TaskNV" => "LocalSize 1 1 1",
            "Fragment" => "OriginUpperLeft",
            "Geometry" => "InputPoints,OutputPoints,OutputVertices 1",
            "MeshEXT" | "MeshNV" => "LocalSize 1 1 1,OutputTrianglesEXT,OutputVertices 3,OutputPrimitivesEXT 1",
            _ => "",
        };
        for mode in modes.split_terminator(',') {
            let name = mode.split(' ').next().unwrap();
            if !self.has(&format!("%main {name}"))
                && !self.has(&format!("%main {name}Id"))
                && !self.dropped.contains(&"OpEntryPoint".into())
            {
                self.supply(&format!("OpExecutionMode %main {mode}"));
            }
        }
        let is_listed = |line: &str| {
            line.contains("Variable")
                && line.contains("= Op")
                && !line.contains("OpExtInst")
                && (lists_all || line.contains("put"))
        };
        let globals = self.lines.iter().filter(|line| line.0 == Section::Globals && is_listed(&line.1));
        let interface: String = globals.map(|line| format!(" {}", line.1.split(' ').next().unwrap())).collect();
        if !self.has("OpEntryPoint") {
            self.supply(&format!("OpEntryPoint {model} %main \"main\"{interface}"));
        }
    }

    /// Declares the first thing that the module's instructions need and lack. Returns whether there was one.
    fn enable(&mut self, module: &Module<'_>) -> bool {
        let before = self.lines.len();
        let mut declared: Vec<Capability> =
            module.insts().filter(|it| it.op() == Op::Capability).map(|it| Capability(it.args()[0])).collect();
        for n in 0.. {
            let Some(capability) = declared.get(n) else { break };
            declared.extend(capability.entry().unwrap().capabilities());
        }
        for inst in module.insts() {
            let mut entries: Vec<&Entry> = inst.op().entry().into_iter().collect();
            for (&word, kind) in inst.args().iter().zip(inst.arg_kinds()) {
                let bits = (0..32).map(|bit| word & 1 << bit).filter(|&bit| bit != 0);
                let values = if kind.category() == Category::BitEnum { bits.collect() } else { vec![word] };
                entries.extend(values.into_iter().filter_map(|value| kind.enumerants().get(value)));
            }
            for entry in entries {
                let is_enabled =
                    inst.op() == Op::Capability || entry.capabilities().iter().any(|it| declared.contains(it));
                let for_shaders =
                    entry.capabilities().iter().find(|&&it| it != Capability::Kernel && it != Capability::Addresses);
                let capability =
                    for_shaders.or(entry.capabilities().first()).filter(|_| !is_enabled).map(ToString::to_string);
                let is_core = entry.version <= module.header().version
                    || entry.extensions().iter().any(|it| self.has(&format!("\"{}\"", it.name())));
                let names = entry.extensions().iter().map(|it| it.name());
                let extension =
                    names.clone().find(|name| name.contains("KHR")).or(names.clone().next()).filter(|_| !is_core);
                let is_pending = capability.is_some();
                capability.iter().for_each(|name| self.declare(name));
                extension.filter(|_| !is_pending).iter().for_each(|name| self.declare(name));
                if self.lines.len() > before {
                    return true;
                }
            }
        }
        false
    }

    fn assemble(&mut self, version: Version) -> Result<(Vec<u32>, Vec<String>), Box<dyn Error>> {
        self.lines.sort_by_key(|line| line.0);
        let mut names: Vec<String> = Vec::new();
        let mut numbered = |word: &str| {
            let Some(name) = word.strip_prefix('%') else { return word.to_string() };
            let known = names.iter().position(|known| known == name);
            names.extend(known.is_none().then(|| name.into()));
            format!("%{}", known.map_or(names.len(), |at| at + 1))
        };
        let text: Vec<String> =
            self.lines.iter().map(|line| line.1.split(' ').map(&mut numbered).collect::<Vec<_>>().join(" ")).collect();
        let options = AssembleOptions { preserve_numeric_ids: true, ..Default::default() };
        let mut words = assemble(text.join("\n").as_bytes(), &options)?;
        words[1] = version.word();
        Ok((words, names))
    }
}

fn set_option(options: &mut Options, flag: &str, value: &str) {
    let limit = value.parse().unwrap_or(0);
    match flag {
        "before-hlsl-legalization" => options.before_hlsl_legalization = true,
        "relax-logical-pointer" => options.relax_logical_pointer = true,
        "scalar-block-layout" => options.scalar_block_layout = true,
        "id-bound" => options.limits.id_bound = limit,
        "limits" => {
            options.limits = Limits {
                struct_members: limit,
                struct_depth: limit,
                local_variables: limit,
                global_variables: limit,
                switch_branches: limit,
                function_args: limit,
                control_flow_nesting_depth: limit,
                access_chain_indexes: limit,
                ..options.limits
            }
        }
        _ => panic!("unknown option {flag}"),
    }
}

impl Sketch {
    pub fn new(case: &str) -> Result<Sketch, Box<dyn Error>> {
        let (given, settings): (Vec<&str>, Vec<&str>) = case
            .split(';')
            .map(str::trim)
            .partition(|item| item.starts_with(['%', '!', '^', '$']) || item.starts_with("Op"));
        let mut builder = Builder { given: given.iter().map(ToString::to_string).collect(), ..Builder::default() };
        let mut options = Options { target_env: "vulkan1.3".parse().unwrap(), raw_ids: true, ..Options::default() };
        let (mut model, mut version, mut profile, mut declared, mut bound) =
            ("GLCompute", None, None, Vec::new(), None);
        for word in settings.iter().flat_map(|item| item.split_whitespace()) {
            let (flag, value) = word.split_once('=').unwrap_or((word, ""));
            match word.split_at(1) {
                _ if flag == "--profile" => profile = Some(value.to_string()),
                _ if flag == "--stated-bound" => bound = value.parse().ok(),
                _ if flag.starts_with("--") => set_option(&mut options, &flag[2..], value),
                ("+", name) => declared.push(name),
                ("-", name) => builder.dropped.push(name.into()),
                _ if word.starts_with("v1.") => version = Some(Version::new(1, word[3..].parse().unwrap())),
                _ if is_named(OperandKind::ExecutionModel, word) => model = word,
                _ => options.target_env = word.parse().unwrap(),
            }
        }
        let version = version.unwrap_or(options.target_env.spirv);
        builder.lay_out(model, version, &declared);
        loop {
            let (mut words, names) = builder.assemble(version)?;
            if !builder.enable(&parse(&words)?) {
                words[3] = bound.unwrap_or(words[3]);
                return Ok(Sketch { words, options, profile, names });
            }
        }
    }

    pub fn with_names(&self, message: &str) -> String {
        let named = |piece: &str| {
            let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            let name = digits.parse::<usize>().ok().and_then(|id| self.names.get(id.checked_sub(1)?));
            format!("%{}{rest}", name.map_or(digits, String::as_str))
        };
        let mut pieces = message.split('%');
        pieces.next().into_iter().map(String::from).chain(pieces.map(named)).collect()
    }
}
