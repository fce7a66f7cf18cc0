//! The rules between the stages of a pipeline. A fault is laid in the later stage.

mod resources;
mod varyings;

use crate::facts::{EntryPoint, Facts, Measures};
use crate::fault::Check;
use crate::stages::*;
use spirel_grammar::{BuiltIn as B, ExecutionMode as M, Op, StorageClass as S};

/// The graphics stages in the order in which they run.
const ORDER: [Stages; 7] = [TASK, MESH, VERTEX, CONTROL, EVALUATION, GEOMETRY, FRAGMENT];

/// An entry point in its module.
pub struct Shader<'a> {
    facts: &'a Facts<'a>,
    measures: &'a Measures<'a>,
    entry: &'a EntryPoint<'a>,
    /// The variables that its code names.
    used: Vec<u32>,
}

impl Shader<'_> {
    fn at(&self, index: impl Into<Option<usize>>, check: impl FnOnce() -> Check) {
        self.facts.faults.note(index, check());
    }

    fn uses(&self, variable: u32) -> bool {
        self.used.binary_search_by_key(&self.facts.def(variable).place, |&id| self.facts.def(id).place).is_ok()
    }

    /// The variable of this class that it uses for a built-in.
    fn built_in(&self, class: S, built_in: B) -> Option<u32> {
        let has = |&id: &u32| self.facts.built_ins_of(id).any(|applied| applied.value() == built_in.0);
        self.used.iter().copied().filter(|&id| self.facts.type_of(id).class == class).find(has)
    }

    fn among(&self, modes: &[M]) -> Option<M> {
        modes.iter().copied().find(|&mode| self.facts.mode(self.entry.function, mode).is_some())
    }
}

/// `names` picks among the entry points of a module that has several. `takes_wider` is the `maintenance4` feature.
pub fn check(modules: &[Facts<'_>], names: &[&str], takes_wider: bool) {
    let measures: Vec<Measures<'_>> = modules.iter().map(Measures::new).collect();
    let mut shaders = Vec::new();
    for (facts, measures) in modules.iter().zip(&measures) {
        let is_picked = |entry: &&EntryPoint<'_>| {
            names.is_empty() || facts.entry_points.len() == 1 || names.iter().any(|name| name.as_bytes() == entry.name)
        };
        let (before, picked) = (shaders.len(), facts.entry_points.iter().filter(is_picked));
        shaders.extend(picked.map(|entry| Shader { facts, measures, entry, used: facts.variables_used(entry) }));
        if shaders.len() == before {
            facts.faults.note(None, lacks_entry_point(facts, names));
        }
    }
    shaders.sort_by_key(|shader| ORDER.iter().position(|stages| stages & shader.entry.stage != 0));
    let all = shaders.iter().fold(0, |all, shader| all | shader.entry.stage);
    let mut is_whole = true;
    for (n, shader) in shaders.iter().enumerate() {
        let outcome = belongs(shader, n.checked_sub(1).map(|before| &shaders[before]), all);
        is_whole &= outcome.is_ok();
        shader.at(shader.entry.at, || outcome);
    }
    if !is_whole {
        return;
    }
    for [before, shader] in shaders.array_windows().filter(|_| all & GRAPHICS != 0) {
        varyings::check(before, shader, takes_wider);
        shader.at(shader.entry.at, || follows(before, shader, &shaders));
    }
    resources::check(&shaders);
}

fn belongs(shader: &Shader<'_>, before: Option<&Shader<'_>>, all: Stages) -> Check {
    let (stage, model) = (shader.entry.stage, shader.entry.model);
    let is_repeated = stage & RAY == 0 && before.is_some_and(|before| before.entry.stage == stage);
    ensure!(!is_repeated, Pipeline, "the pipeline already has a {model} shader; choose with --entry-point");
    let kin = [GRAPHICS & !(MESH | TASK), TASK_EXT | MESH_EXT | FRAGMENT, TASK_NV | MESH_NV | FRAGMENT, RAY, COMPUTE];
    let others = before.map_or(0, |before| before.entry.stage)
        & !kin.into_iter().filter(|kin| kin & stage != 0).fold(stage, |all, kin| all | kin);
    ensure!(others == 0, Pipeline, "a {model} shader cannot be in one pipeline with a {} shader", Names(others));
    let missing = match stage {
        CONTROL => EVALUATION,
        EVALUATION => CONTROL,
        TASK_EXT => MESH_EXT,
        TASK_NV => MESH_NV,
        _ => 0,
    };
    ensure!(missing & !all == 0, Pipeline, "a {model} shader needs a {} shader in the pipeline", Names(missing));
    Ok(())
}

fn follows(before: &Shader<'_>, shader: &Shader<'_>, all: &[Shader<'_>]) -> Check {
    let earlier = before.entry.model;
    match (before.entry.stage, shader.entry.stage) {
        (CONTROL, EVALUATION) => tessellation(before, shader)?,
        (EVALUATION, GEOMETRY) => {
            let either =
                |modes: &[M]| all.iter().filter(|it| it.entry.stage & TESSELLATION != 0).find_map(|it| it.among(modes));
            let given = match either(&[M::PointMode]).or(either(&[M::Isolines])) {
                Some(M::PointMode) => M::InputPoints,
                Some(_) => M::InputLines,
                None => M::Triangles,
            };
            ensure!(
                shader.among(&[given]).is_some(),
                Pipeline["VkGraphicsPipelineCreateInfo-pStages-00739"],
                "for what tessellation gives, the input mode must be {given}"
            );
        }
        (TASK_EXT, MESH_EXT) => payload(before, shader)?,
        (stage @ (GEOMETRY | MESH_EXT | MESH_NV), FRAGMENT) if shader.built_in(S::Input, B::PrimitiveId).is_some() => {
            let vuid = if stage == GEOMETRY { "PrimitiveId-Fragment-04331" } else { "PrimitiveId-Fragment-04332" };
            let is_written = before.built_in(S::Output, B::PrimitiveId).is_some();
            ensure!(is_written, Pipeline[vuid], "this reads PrimitiveId, so the {earlier} shader must write it");
        }
        _ => {}
    }
    let writes = |it: &Shader<'_>, built_in| {
        it.built_in(S::Output, built_in).is_some_and(|id| !it.facts.innermost(it.facts.data_type(id)).built_in)
    };
    for [own, other] in [[B::ViewportIndex, B::ViewportMaskNV], [B::ViewportMaskNV, B::ViewportIndex]] {
        let is_mixed =
            writes(shader, own) && all.iter().any(|it| it.entry.stage != shader.entry.stage && writes(it, other));
        ensure!(!is_mixed, Pipeline["ViewportMaskNV-04674"], "this writes {own}, but another stage writes {other}");
    }
    Ok(())
}

fn tessellation(control: &Shader<'_>, evaluation: &Shader<'_>) -> Check {
    let shapes =
        [control, evaluation].map(|it| it.among(&[M::Triangles, M::Quads, M::Isolines]).map(|mode| mode.to_string()));
    let sizes = [control, evaluation]
        .map(|it| it.facts.mode(it.entry.function, M::OutputVertices).map(|size| size[0].to_string()));
    for (what, number, given) in [("Triangles, Quads or Isolines", 732, shapes), ("OutputVertices", 734, sizes)] {
        let vuid = |number: u32| format!("VkGraphicsPipelineCreateInfo-pStages-{number:05}");
        match given {
            [None, None] => fail!(Pipeline[&vuid(number)], "one of the tessellation shaders must have {what}"),
            [Some(other), Some(own)] => {
                ensure!(
                    own == other,
                    Pipeline[&vuid(number + 1)],
                    "for {what}, this has {own}, but the control shader has {other}"
                )
            }
            _ => {}
        }
    }
    Ok(())
}

fn payload(task: &Shader<'_>, mesh: &Shader<'_>) -> Check {
    const VUID: &str = "RuntimeSpirv-MeshEXT-10883";
    let is_payload = |it: &Shader<'_>, id: u32| it.facts.type_of(id).class == S::TaskPayloadWorkgroupEXT;
    let Some(&taken) = mesh.entry.interface.iter().find(|&&id| is_payload(mesh, id)) else { return Ok(()) };
    let mut launches = task.facts.code().filter(|i| i.op == Op::EmitMeshTasksEXT && task.uses(i.arg(3)));
    let Some(given) = launches.next().map(|i| i.arg(3)) else {
        fail!(Pipeline[VUID], "this takes the payload %{taken}, but the task shader passes none")
    };
    let [given, own] = [(task, given), (mesh, taken)].map(|(it, id)| resources::scalars(it, it.facts.data_type(id)));
    ensure!(given == own, Pipeline[VUID], "the payload %{taken} has another type than the task shader's");
    Ok(())
}

fn lacks_entry_point(facts: &Facts<'_>, names: &[&str]) -> Check {
    let own: Vec<_> = facts.entry_points.iter().map(|entry| String::from_utf8_lossy(entry.name)).collect();
    let detail = match own.is_empty() {
        true => String::new(),
        false => format!(": it has `{}`, but not `{}`", own.join("`, `"), names.join("` or `")),
    };
    fail!(Pipeline, "the module has no entry point for the pipeline{detail}")
}
