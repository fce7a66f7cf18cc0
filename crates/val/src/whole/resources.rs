//! The decorations that resources must have, and the stages that may use each storage class.

use crate::facts::Facts;
use crate::fault::Check;
use crate::stages::*;
use spirel_grammar::{Api, BuiltIn, Decoration as D, StorageClass as S};

pub fn check(facts: &Facts<'_>) {
    facts.globals.iter().for_each(|&id| facts.at_def(id, || used(facts, id)));
    if facts.vulkan || facts.options.target_env.api == Api::OpenGl {
        facts.globals.iter().for_each(|&id| facts.at_def(id, || resource(facts, id)));
    }
}

fn resource(facts: &Facts<'_>, id: u32) -> Check {
    let (class, ty) = (facts.type_of(id).class, facts.unarrayed(facts.data_type(id)));

    let has = |kind| facts.is_decorated(id, kind);
    if !facts.vulkan {
        let is_buffer = matches!(class, S::Uniform | S::StorageBuffer) && ty.is_any_block();
        facts.advise(facts.index_of(id), || {
            let is_bound = !is_buffer || facts.stages_using(id) == 0 || has(D::Binding);
            ensure!(is_bound, Decoration, "a buffer that an entry point uses needs a Binding");
            Ok(())
        });
        return Ok(());
    }
    match class {
        _ if !ty.is_struct() => {}
        S::PushConstant | S::StorageBuffer => {
            ensure!(ty.block, Decoration["PushConstant-06675"], "in {class} storage, {ty} must be a Block")
        }
        S::Uniform => ensure!(
            ty.is_any_block(),
            Decoration["Uniform-06676"],
            "in {class} storage, {ty} must be a Block or a BufferBlock"
        ),
        _ => {}
    }
    if matches!(class, S::Uniform | S::UniformConstant | S::StorageBuffer) {
        let built_in = facts.decoration(id, None, D::BuiltIn).map(BuiltIn);
        let is_heap = matches!(built_in, Some(BuiltIn::SamplerHeapEXT | BuiltIn::ResourceHeapEXT));
        // Legalization removes what no entry point uses.
        let is_doomed = facts.options.before_hlsl_legalization && facts.stages_using(id) == 0;
        for kind in [D::DescriptorSet, D::Binding] {
            ensure!(
                is_heap || is_doomed || has(kind),
                Decoration["UniformConstant-06677"],
                "a {class} variable needs a {kind}"
            );
        }
    }
    Ok(())
}

fn used(facts: &Facts<'_>, variable: u32) -> Check {
    let class = facts.type_of(variable).class;
    let (allowed, vuid) = stages_of_class(class, facts.vulkan);
    let others = facts.stages_using(variable) & ALL & !allowed;
    ensure!(
        others == 0,
        Stage[vuid],
        "{class} storage is only for {}, but a {} entry point uses it",
        Names(allowed),
        Names(others)
    );
    Ok(())
}
