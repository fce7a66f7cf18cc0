//! Passes over the inputs and outputs of entry points.

pub(crate) mod components;
pub(crate) mod entry_points;
pub(crate) mod interlock;
pub(crate) mod listed;
pub(crate) mod live;
mod locations;
pub(crate) mod scalarize;

use crate::analysis::memory::wholly_decorated;
use crate::analysis::survey::{entries, model_of};
use spirel_grammar::{Decoration, ExecutionModel as Model, StorageClass};
use spirel_ir::{Context, Id};

/// The stage that all entry points share.
fn only_stage(ctx: &Context) -> Result<Model, String> {
    let models: Vec<Model> = entries(ctx).into_iter().map(|entry| model_of(ctx, entry)).collect();
    match models.first() {
        Some(&first) if models.iter().all(|&model| model == first) => Ok(first),
        Some(_) => Err("the module has entry points of several stages".into()),
        None => Err("the module has no entry point".into()),
    }
}

/// Whether a variable's outermost array has an element for each vertex, and takes no locations.
fn is_per_vertex(ctx: &Context, stage: Model, variable: Id) -> bool {
    let is_input = ctx.class_of(variable) == StorageClass::Input;
    ctx.is_array_type(ctx.pointee_of(variable))
        && !wholly_decorated(ctx, variable, Decoration::Patch)
        && match stage {
            Model::TessellationControl => true,
            Model::TessellationEvaluation | Model::Geometry => is_input,
            Model::MeshEXT | Model::MeshNV => !is_input,
            _ => ctx.has_decoration(variable, Decoration::PerVertexKHR),
        }
}
