//! Links modules into one.
//!
//! The inputs are cloned into one new context. Equal declarations are merged there first, so that
//! two symbols have the same type exactly if they have the same type instruction.
//!
//! ```
//! use spirel_link::{LinkOptions, Linker};
//!
//! let words = spirel_text::assemble(b"OpMemoryModel Logical GLSL450 %float = OpTypeFloat 32", &Default::default())?;
//! let module = spirel_ir::Context::load(&spirel_binary::Module::parse(&words[..])?)?;
//! let mut linker = Linker::default();
//! linker.add("first.spv", &module);
//! linker.add("second.spv", &module);
//! assert_eq!(linker.link(&LinkOptions::default())?.emit()?, words);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod entries;
mod error;
mod merge;
mod spelling;
mod symbols;
mod variants;
mod verify;

pub use error::{LinkError, Problem};
pub use symbols::drop_spare_linkage;
pub use variants::{Condition, CsvError, Variants};

use spirel_grammar::{Op, Version};
use spirel_ir::{Context, Id, Raw, Section};

/// How to link.
#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// Keeps the exports.
    pub create_library: bool,
    /// Keeps imports that nothing exports.
    pub allow_partial_linkage: bool,
    /// Lets a function's pointer parameters and result point to other types than its import says.
    pub allow_pointer_mismatch: bool,
    /// Takes inputs of different versions, and gives the output the highest.
    pub use_highest_version: bool,
    /// Accepts an unresolved function that no entry point or kept export leads to. It stays imported.
    pub ignore_unreachable_imports: bool,
    /// Checks that instruction ids and result ids are unique in the result.
    pub verify_ids: bool,
    /// Makes the later inputs variants of the first, for `SPV_INTEL_function_variants`.
    pub variants: Option<Variants>,
}

/// The modules to link, cloned into one context.
pub struct Linker {
    ctx: Context,
    inputs: Vec<Input>,
}

/// What the link needs to remember of one module.
struct Input {
    name: String,
    version: Version,
    memory_model: Option<[u32; 2]>,
    capabilities: Vec<u32>,
    /// The first id past its instructions.
    end: Id,
}

impl Default for Linker {
    fn default() -> Self {
        Linker { ctx: Context::new(Version::new(1, 0)), inputs: Vec::new() }
    }
}

impl Linker {
    /// Clones a module, which need not be valid. `name` is how messages and [`Variants`] refer to it.
    pub fn add(&mut self, name: &str, module: &Context) {
        let imported = self.ctx.import(module);
        for section in Section::ALL {
            let kept = module.section(section).iter().filter(|&&id| !module.is_removed(id));
            self.ctx.section_mut(section).extend(kept.map(|&id| imported.id(id)));
        }
        self.ctx.header.version = self.ctx.header.version.max(module.header.version);
        let memory_model = module.find(Section::MemoryModel, Op::MemoryModel).next();
        self.inputs.push(Input {
            name: name.into(),
            version: module.header.version,
            memory_model: memory_model.map(|model| [0, 1].map(|at| module.literal(model, at))),
            capabilities: module.find(Section::Capabilities, Op::Capability).map(|id| module.literal(id, 0)).collect(),
            end: Id::from_index(self.ctx.id_count()),
        });
    }

    /// Links the modules, or reports every problem. Versions and memory models are checked first, alone.
    pub fn link(self, options: &LinkOptions) -> Result<Context, LinkError> {
        let mut job =
            Job { ctx: self.ctx, inputs: &self.inputs, options, unresolved: Vec::new(), problems: Vec::new() };
        job.check_headers();
        job.stop_if_failed()?;
        let declared = job.declarations_for_variants();
        job.merge_declarations();
        let variants = job.resolve_symbols();
        job.check_entry_points();
        job.separate_workgroup_sizes();
        if job.problems.is_empty() {
            job.add_variants(&declared, &variants);
        }
        job.finish_linkage();
        job.stop_if_failed()?;
        job.update_interfaces();
        job.ctx.settle();
        job.ctx.pack_ids = true;
        if options.verify_ids {
            verify::unique_ids(&job.ctx).map_err(|fault| LinkError(vec![Problem::Ids(fault)]))?;
        }
        Ok(job.ctx)
    }
}

struct Job<'a> {
    ctx: Context,
    inputs: &'a [Input],
    options: &'a LinkOptions,
    unresolved: Vec<symbols::Unresolved>,
    problems: Vec<Problem>,
}

impl Job<'_> {
    /// The number of the input that an instruction was cloned from.
    fn origin(&self, id: Id) -> usize {
        self.inputs.partition_point(|input| input.end <= id)
    }

    fn file_of(&self, id: Id) -> String {
        self.inputs[self.origin(id)].name.clone()
    }

    /// A section's instructions that are still there.
    fn present(&self, section: Section) -> Vec<Id> {
        self.ctx.section(section).iter().copied().filter(|&id| !self.ctx.is_removed(id)).collect()
    }

    fn stop_if_failed(&mut self) -> Result<(), LinkError> {
        if self.problems.is_empty() { Ok(()) } else { Err(LinkError(std::mem::take(&mut self.problems))) }
    }

    fn check_headers(&mut self) {
        let Some(newest) = self.inputs.iter().find(|input| input.version == self.ctx.header.version) else {
            return self.problems.push(Problem::NoInput);
        };
        let first = self.inputs.iter().find_map(|input| Some((input, input.memory_model?)));
        for input in self.inputs {
            if input.version != newest.version && !self.options.use_highest_version {
                self.problems.push(Problem::Versions([input, newest].map(|input| (input.name.clone(), input.version))));
            }
            match first.zip(input.memory_model) {
                None => self.problems.push(Problem::NoMemoryModel(input.name.clone())),
                Some((first, own)) if first.1 != own => {
                    let shown = |(input, words): (&Input, _)| (input.name.clone(), spelling::memory_model(words));
                    self.problems.push(Problem::MemoryModels([first, (input, own)].map(shown)));
                }
                Some(_) => {}
            }
        }
    }
}
