//! Finds the inputs that a stage reads, and removes the stores to the others from the stage before.

use super::locations::{Locations, Slot};
use super::only_stage;
use crate::analysis::globals::matters_unnamed;
use crate::analysis::survey::{code, is_remark, path, variables};
use crate::editor::Session;
use crate::error::Outcome;
use crate::passes::specialize::parse_u32;
use crate::{Options, Pass, Properties};
use rustc_hash::FxHashSet;
use spirel_grammar::{BuiltIn, Decoration, ExecutionModel as Model, Op, OperandKind, StorageClass};
use spirel_ir::{Chain, Context, Id};
use std::collections::BTreeSet;
use std::fmt;

/// The built-in outputs that mean nothing unless the next stage reads them, or is the rasterizer.
const OPTIONAL: [BuiltIn; 3] = [BuiltIn::PointSize, BuiltIn::ClipDistance, BuiltIn::CullDistance];

/// What a stage needs from the stage before it. As a pass on that earlier stage, it removes the
/// stores to all other outputs.
///
/// It prints as the argument of `--eliminate-dead-output-stores`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveInputs {
    /// The locations that may be read.
    pub locations: BTreeSet<u32>,
    /// Which of `PointSize`, `ClipDistance` and `CullDistance` are needed. The others always are.
    pub built_ins: BTreeSet<BuiltIn>,
}

/// Each use of a pointer of a storage class, other than to derive another pointer from it.
fn accesses(ctx: &Context, class: StorageClass) -> impl Iterator<Item = (Id, Id)> + '_ {
    let is_wanted = move |&arg: &Id| ctx.is_pointer_type(ctx.ty(arg)) && ctx.class_of(arg) == class;
    let users = code(ctx).filter(|&inst| !ctx.chain(inst).is_some_and(Chain::is_step) && !is_remark(ctx, inst));
    users.flat_map(move |inst| ctx.args(inst).filter(is_wanted).map(move |pointer| (inst, pointer)))
}

impl LiveInputs {
    /// Analyzes a tessellation, geometry or fragment shader, or gives the reason why it cannot.
    pub fn of(ctx: &Context) -> Result<LiveInputs, String> {
        let (stage, locations, mut live) = (only_stage(ctx)?, Locations::new(ctx), LiveInputs::default());
        match stage {
            Model::Fragment => live.built_ins.extend(OPTIONAL),
            Model::TessellationControl | Model::TessellationEvaluation | Model::Geometry => {}
            _ => return Err(format!("no stage comes before a {stage} shader")),
        }
        let handed_on = variables(ctx)
            .into_iter()
            .filter(|&id| ctx.class_of(id) == StorageClass::Input && matters_unnamed(ctx, id));
        for pointer in accesses(ctx, StorageClass::Input).map(|(_, pointer)| pointer).chain(handed_on) {
            let (variable, indices) = path(ctx, pointer);
            // Any other pointer was made from a variable, which counted as read then.
            if ctx.is_variable(variable) {
                let slots = locations.touched(ctx, stage, variable, &indices);
                for slot in slots.ok_or_else(|| format!("the locations of {} are not known", ctx.describe(variable)))? {
                    match slot {
                        Slot::Locations(range) => live.locations.extend(range),
                        Slot::BuiltIn(built_in) => live.built_ins.extend(OPTIONAL.iter().filter(|&&b| b == built_in)),
                    }
                }
            }
        }
        Ok(live)
    }

    pub(crate) fn parse(text: &str) -> Result<LiveInputs, String> {
        let mut live = LiveInputs::default();
        for word in text.split([' ', '\t', ',']).filter(|word| !word.is_empty()) {
            match (parse_u32(word), OperandKind::BuiltIn.enumerants().find(word.as_bytes())) {
                (Some(location), _) => live.locations.insert(location),
                (_, Some(entry)) => live.built_ins.insert(BuiltIn(entry.value)),
                _ => return Err(format!("`{word}` is neither a location nor a built-in")),
            };
        }
        Ok(live)
    }

    fn needs(&self, slot: &Slot) -> bool {
        match slot {
            Slot::Locations(range) => self.locations.range(range.clone()).next().is_some(),
            Slot::BuiltIn(built_in) => !OPTIONAL.contains(built_in) || self.built_ins.contains(built_in),
        }
    }

    fn remove_other_stores(&self, ctx: &mut Context) -> Outcome {
        let (stage, locations) = (only_stage(ctx)?, Locations::new(ctx));
        if !matches!(
            stage,
            Model::Vertex | Model::TessellationControl | Model::TessellationEvaluation | Model::Geometry
        ) {
            return Err(format!("a {stage} shader is not a vertex, tessellation or geometry shader"));
        }
        let (stores, others): (Vec<_>, Vec<_>) = accesses(ctx, StorageClass::Output)
            .partition(|&(inst, pointer)| ctx.op(inst) == Op::Store && ctx.arg(inst, 0) == pointer);
        let read_back: FxHashSet<Id> = others.into_iter().map(|(_, pointer)| ctx.pointer_root(pointer)).collect();
        for (store, pointer) in stores {
            let (variable, indices) = path(ctx, pointer);
            // Transform feedback captures what has an offset.
            let is_captured = [variable, crate::analysis::memory::block_type(ctx, variable)]
                .iter()
                .any(|&id| ctx.has_decoration(id, Decoration::Offset));
            if ctx.op(variable) == Op::Variable
                && !(is_captured || read_back.contains(&variable) || crate::analysis::memory::is_volatile(ctx, store))
                && let Some(slots) = locations.touched(ctx, stage, variable, &indices)
                && !slots.iter().any(|slot| self.needs(slot))
            {
                ctx.remove(store);
            }
        }
        Ok(())
    }
}

impl fmt::Display for LiveInputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.locations.iter().map(u32::to_string).chain(self.built_ins.iter().map(BuiltIn::to_string));
        f.write_str(&words.collect::<Vec<_>>().join(","))
    }
}

impl Pass for LiveInputs {
    fn name(&self) -> &str {
        "--eliminate-dead-output-stores"
    }

    fn run(&self, ctx: &mut Context, _: &Options) -> Outcome {
        self.remove_other_stores(ctx)
    }

    fn properties(&self) -> Properties {
        Properties::CHANGES_MEANING
    }
}

pub(crate) fn remove_dead_stores(s: &mut Session, argument: &str) -> Outcome {
    LiveInputs::parse(argument)?.remove_other_stores(s.ctx)
}
