//! A module under transformation, and the names by which records refer to its instructions.

use crate::Error;
use crate::facts::Facts;
use crate::pointers::Globals;
use crate::uniforms::{KnownUniform, UniformFact};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spirel_binary::Module;
use spirel_grammar::{Capability, Decoration, ExecutionMode, ExecutionModel, Op};
use spirel_ir::Flow;
use spirel_ir::{Context, Id, Section, Table};
use spirel_val::Report;
use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

/// The name of an instruction: its result id, or a negative number if it has no result. Those of the
/// input count down from -1, and the others take theirs from the fresh ids of the record that made them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Ref(pub i64);

impl Ref {
    /// Names nothing. Where a record may take any value, it stands for zero.
    pub const NONE: Ref = Ref(0);
}

/// What the module's declarations allow.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub is_shader: bool,
    /// Every function runs in a fragment shader, if at all.
    pub is_fragment: bool,
    pub flushes_denormals: bool,
    /// A sum of products may be rounded in any order.
    pub may_reorder_sums: bool,
    pub int8: bool,
    pub int16: bool,
    pub float16: bool,
}

impl Traits {
    fn new(ctx: &Context) -> Traits {
        let has_mode = |wanted: &[ExecutionMode]| {
            ctx.section(Section::Modes).iter().any(|&mode| wanted.contains(&ExecutionMode(ctx.literal(mode, 1))))
        };
        let is_fragment = |&entry: &Id| ExecutionModel(ctx.literal(entry, 0)) == ExecutionModel::Fragment;
        let is_shader = ctx.has_capability(Capability::Shader) && !ctx.has_capability(Capability::Kernel);
        let flushes_denormals = has_mode(&[ExecutionMode::DenormFlushToZero]);
        let controls = [
            ExecutionMode::DenormPreserve,
            ExecutionMode::SignedZeroInfNanPreserve,
            ExecutionMode::RoundingModeRTE,
            ExecutionMode::RoundingModeRTZ,
            ExecutionMode::FPFastMathDefault,
        ];
        Traits {
            is_shader,
            is_fragment: ctx.section(Section::EntryPoints).iter().all(is_fragment)
                && !ctx.has_capability(Capability::Linkage),
            flushes_denormals,
            may_reorder_sums: is_shader
                && !flushes_denormals
                && !has_mode(&controls)
                && !ctx.may_have_decoration(Decoration::Invariant),
            int8: ctx.has_capability(Capability::Int8),
            int16: ctx.has_capability(Capability::Int16),
            float16: ctx.has_capability(Capability::Float16),
        }
    }
}

/// A valid module that variants are made of.
pub struct Original {
    start: Variant,
    rules: spirel_val::Options,
}

impl Original {
    /// Checks a module. Its variants will be valid under the same `rules`.
    pub fn new(module: &Module, rules: &spirel_val::Options) -> Result<Original, Error> {
        spirel_val::validate(module, rules).map_err(Error::InvalidInput)?;
        Ok(Original { start: Variant::new(Context::load(module)?, rules.limits.id_bound), rules: rules.clone() })
    }

    /// Lets variants rely on a uniform's value.
    pub fn assume(&mut self, fact: &UniformFact) -> Result<(), Error> {
        let known = KnownUniform::find(&self.start, fact)?;
        self.start.facts.uniforms.push(known);
        Ok(())
    }

    /// The variant to which nothing has been done yet.
    pub fn variant(&self) -> Variant {
        self.start.clone()
    }

    /// What is wrong with a variant's words, if anything.
    pub(crate) fn fault(&self, words: &[u32]) -> Option<Report> {
        match Module::parse(words) {
            Ok(module) => spirel_val::validate(&module, &self.rules).err(),
            Err(error) => Some(Report::error("binary", error.to_string())),
        }
    }
}

/// A module, with the facts that the transformations so far have established.
#[derive(Clone)]
pub struct Variant {
    pub(crate) ctx: Context,
    pub(crate) facts: Facts,
    pub(crate) traits: Traits,
    pub(crate) globals: Globals,
    /// The control flow of the functions that were asked about since the last change.
    pub(crate) flows: RefCell<FxHashMap<Id, Rc<Flow>>>,
    /// No name has this number or a higher one.
    pub(crate) next_id: u32,
    first_fresh: u32,
    pub(crate) id_limit: u32,
    names: Table<Ref>,
    named: FxHashMap<Ref, Id>,
}

impl Deref for Variant {
    type Target = Context;
    fn deref(&self) -> &Context {
        &self.ctx
    }
}

impl Variant {
    fn new(ctx: Context, id_limit: u32) -> Variant {
        let (mut names, mut named, mut without_result) = (Table::default(), FxHashMap::default(), 0);
        ctx.for_each_inst(|id| {
            let name = match ctx.result_id(id) {
                0 if ctx.parent(id).is_none() => return,
                0 => {
                    without_result += 1;
                    Ref(-i64::from(without_result))
                }
                number => Ref(number.into()),
            };
            names.set(id, name);
            named.insert(name, id);
        });
        let (traits, globals, next_id) =
            (Traits::new(&ctx), Globals::new(&ctx), ctx.header.bound.max(without_result + 1));
        Variant {
            ctx,
            facts: Facts::default(),
            traits,
            globals,
            flows: Default::default(),
            next_id,
            first_fresh: next_id,
            id_limit,
            names,
            named,
        }
    }

    /// The module's binary form.
    pub fn words(&self) -> Result<Vec<u32>, Error> {
        Ok(self.ctx.emit()?)
    }

    pub(crate) fn name_of(&self, id: Id) -> Ref {
        self.names.get(id)
    }

    pub(crate) fn is_of_input(&self, name: Ref) -> bool {
        (1..self.first_fresh.into()).contains(&name.0.unsigned_abs())
    }

    /// The instruction with this name, if the module has it.
    pub(crate) fn get(&self, name: Ref) -> Option<Id> {
        self.named.get(&name).copied().filter(|&id| self.is_placed(id))
    }

    /// The same, if it has one of these opcodes.
    pub(crate) fn get_as(&self, name: Ref, ops: &[Op]) -> Option<Id> {
        self.get(name).filter(|&id| ops.contains(&self.op(id)))
    }

    /// The function with this name, if it has a body.
    pub(crate) fn definition(&self, name: Ref) -> Option<Id> {
        self.get_as(name, &[Op::Function]).filter(|&function| !self.blocks(function).is_empty())
    }

    /// Whether an instruction is still part of the module. Edits drop some from their lists without marking them.
    pub(crate) fn is_placed(&self, id: Id) -> bool {
        let parent = self.parent(id);
        let is_listed = match (self.op(parent), self.op(id)) {
            (Op::Label, _) => self.insts(parent).contains(&id) && !self.is_removed(self.parent(parent)),
            (Op::Function, Op::Label) => self.blocks(parent).contains(&id),
            (Op::Function, _) => self.params(parent).contains(&id),
            _ => id.is_some(),
        };
        is_listed && !self.is_removed(id) && !self.is_removed(parent)
    }

    /// Runs an effect and names what it creates from `fresh`. Returns the ids that were used. Types and
    /// constants come last, because another record may have declared them already. Whatever is left
    /// over stays unnamed, and gets its result id on output.
    pub(crate) fn change(&mut self, fresh: Range<u32>, effect: impl FnOnce(&mut Variant)) -> Range<u32> {
        let first = self.id_count();
        effect(self);
        self.flows.get_mut().clear();
        // A kernel's branches need no merge instructions, and edits do not keep them true there.
        for id in (first..self.id_count()).map(Id::from_index).filter(|_| !self.is_structured()).collect::<Vec<_>>() {
            if matches!(self.op(id), Op::SelectionMerge | Op::LoopMerge) && self.is_placed(id) {
                self.detach(id);
            }
        }
        let created = (first..self.id_count()).map(Id::from_index).filter(|&id| !self.is_removed(id));
        let (own, shared): (Vec<Id>, Vec<Id>) =
            created.partition(|&id| self.parent(id).is_some() || matches!(self.op(id), Op::Function | Op::Variable));
        let shared: Vec<Id> = shared.into_iter().filter(|&id| self.op(id).is_type() || self.is_constant(id)).collect();
        let (mut results, mut others) = (fresh.clone(), fresh.clone());
        for id in own.into_iter().chain(shared) {
            let has_result = self.op(id).has_result();
            let Some(number) = (if has_result { results.next() } else { others.next() }) else { continue };
            if has_result {
                self.ctx.set_result_id(id, number);
            }
            let name = Ref(if has_result { number.into() } else { -i64::from(number) });
            self.names.set(id, name);
            self.named.insert(name, id);
        }
        self.next_id = results.start.max(others.start);
        fresh.start..self.next_id
    }
}
