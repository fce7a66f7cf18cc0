//! Arrays of descriptors that are indexed by something other than a constant.

use crate::facts::Facts;
use crate::resource::Resource as R;
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability as C, Op};

/// The first access chain that picks an element of an array of descriptors at run time, without the capability.
pub struct Undeclared {
    pub at: usize,
    pub variable: u32,
    pub capability: C,
    pub vuid: String,
}

fn capability(resource: R) -> Option<(C, u32)> {
    Some(match resource {
        R::UniformBuffer => (C::UniformBufferArrayDynamicIndexing, 10127),
        R::Sampler | R::SampledImage | R::CombinedImageSampler => (C::SampledImageArrayDynamicIndexing, 10128),
        R::StorageBuffer => (C::StorageBufferArrayDynamicIndexing, 10129),
        R::StorageImage => (C::StorageImageArrayDynamicIndexing, 10130),
        R::InputAttachment => (C::InputAttachmentArrayDynamicIndexing, 10131),
        R::UniformTexelBuffer => (C::UniformTexelBufferArrayDynamicIndexing, 10132),
        R::StorageTexelBuffer => (C::StorageTexelBufferArrayDynamicIndexing, 10133),
        R::AccelerationStructure | R::Tensor => return None,
    })
}

/// Whether an index is a constant, or one operation on constants.
pub fn is_fixed(facts: &Facts<'_>, id: u32) -> bool {
    let op = facts.op_of(id);
    let has_constants =
        || facts.module.def(id).is_some_and(|inst| inst.id_args().all(|id| facts.op_of(id).is_constant()));
    op.is_constant() || (op.is_spec_op() || op == Op::CopyObject) && has_constants()
}

pub fn undeclared(facts: &Facts<'_>) -> Vec<Undeclared> {
    let lacking = |&id: &u32| {
        let needed = R::of(facts, id).filter(|_| facts.data_type(id).is_array()).and_then(capability);
        needed.filter(|needed| !facts.has(needed.0) && facts.stages_using(id) != 0).map(|needed| (id, needed))
    };
    let arrays = facts.globals.iter().filter(|&&id| facts.data_type(id).is_array());
    let (mut arrays, mut found): (FxHashMap<u32, (C, u32)>, _) = (arrays.filter_map(lacking).collect(), Vec::new());
    if arrays.is_empty() {
        return found;
    }
    for inst in facts.module.insts().filter(|inst| matches!(inst.op(), Op::AccessChain | Op::InBoundsAccessChain)) {
        let &[base, index, ..] = inst.args() else { continue };
        let variable = if facts.data_type(base).is_array() && !is_fixed(facts, index) { facts.root(base) } else { 0 };
        if facts.data_type(variable) == facts.data_type(base)
            && let Some((capability, number)) = arrays.remove(&variable)
        {
            found.push(Undeclared { at: inst.index(), variable, capability, vuid: format!("{capability}-{number}") });
        }
    }
    found
}

pub fn check(facts: &Facts<'_>) {
    for Undeclared { at, variable, capability, vuid } in undeclared(facts) {
        facts.advise(at, || {
            fail!(Indexing[&vuid], "an index into %{variable} that is not a constant needs the {capability} capability")
        });
    }
}
