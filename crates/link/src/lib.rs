//! Links modules into one.
//!
//! The inputs are cloned into one new context. Equal declarations are merged there first, so that
//! two symbols have the same type exactly if they have the same type instruction.

mod entries;
mod error;
mod merge;
mod spelling;
mod symbols;
mod variants;
mod verify;

pub use error::{LinkError, Problem};
pub use variants::{Condition, CsvError, Variants};

use spirel_grammar::Op;
use spirel_ir::{Context, Id, Section};

/// One module to link.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// How messages and [`Variants`] name it.
    pub name: &'a str,
    /// The module, which need not be valid.
    pub module: &'a Context,
}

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

/// Links `inputs`, and reports all the problems of the first step that has any.
pub fn link(inputs: &[Input], options: &LinkOptions) -> Result<Context, LinkError> {
    let mut linker = Linker::new(inputs, options)?;
    linker.check_memory_models();
    linker.stop_if_failed()?;
    let declared = linker.declarations_for_variants();
    linker.merge_preamble();
    linker.merge_globals();
    let variants = linker.resolve_symbols();
    linker.check_entry_points();
    linker.separate_workgroup_sizes();
    linker.stop_if_failed()?;
    linker.add_variants(&declared, &variants);
    linker.finish_linkage();
    linker.stop_if_failed()?;
    linker.update_interfaces();
    linker.ctx.settle();
    if options.verify_ids {
        verify::unique_ids(&linker.ctx).map_err(|fault| LinkError(vec![Problem::Ids(fault)]))?;
    }
    Ok(linker.ctx)
}

struct Linker<'a> {
    ctx: Context,
    inputs: &'a [Input<'a>],
    options: &'a LinkOptions,
    /// The first id past each input's instructions.
    ends: Vec<Id>,
    unresolved: Vec<symbols::Unresolved>,
    problems: Vec<Problem>,
}

impl<'a> Linker<'a> {
    fn new(inputs: &'a [Input<'a>], options: &'a LinkOptions) -> Result<Self, LinkError> {
        let version = |input: &Input| input.module.header.version;
        let newest = inputs.iter().rev().max_by_key(|input| version(input));
        let newest = newest.ok_or_else(|| LinkError(vec![Problem::NoInput]))?;
        let mut ctx = Context::new(version(newest));
        ctx.pack_ids = true;
        let (mut ends, mut problems) = (Vec::with_capacity(inputs.len()), Vec::new());
        for input in inputs {
            if version(input) != version(newest) && !options.use_highest_version {
                problems.push(Problem::Versions([input, newest].map(|input| (input.name.into(), version(input)))));
            }
            let imported = ctx.import(input.module);
            for section in Section::ALL {
                let kept = input.module.section(section).iter().filter(|&&id| !input.module.is_removed(id));
                ctx.section_mut(section).extend(kept.map(|&id| imported.id(id)));
            }
            ends.push(Id::from_index(ctx.id_count()));
        }
        Ok(Linker { ctx, inputs, options, ends, unresolved: Vec::new(), problems })
    }

    /// The number of the input that an instruction was cloned from.
    fn origin(&self, id: Id) -> usize {
        self.ends.partition_point(|&end| end <= id)
    }

    fn file_of(&self, id: Id) -> String {
        self.inputs[self.origin(id)].name.into()
    }

    /// A section's instructions that are still there.
    fn present(&self, section: Section) -> Vec<Id> {
        self.ctx.section(section).iter().copied().filter(|&id| !self.ctx.is_removed(id)).collect()
    }

    fn stop_if_failed(&mut self) -> Result<(), LinkError> {
        if self.problems.is_empty() { Ok(()) } else { Err(LinkError(std::mem::take(&mut self.problems))) }
    }

    fn check_memory_models(&mut self) {
        let mut first = None;
        for input in self.inputs {
            let Some(model) = input.module.find(Section::MemoryModel, Op::MemoryModel).next() else {
                self.problems.push(Problem::NoMemoryModel(input.name.into()));
                continue;
            };
            let own = (input.name, [0, 1].map(|at| input.module.literal(model, at)));
            if first.get_or_insert(own).1 != own.1 {
                let shown = |(file, words): (&str, _)| (file.into(), spelling::memory_model(words));
                self.problems.push(Problem::MemoryModels([first.unwrap_or(own), own].map(shown)));
            }
        }
    }
}
