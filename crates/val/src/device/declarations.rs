//! What a module's version, capabilities, extensions, types and layouts need.

use super::{NOTHING, Need, Survey, any, limit, registry};
use crate::fault::Faults;
use crate::want::INT;
use crate::whole::block_layout::{self, Relaxations};
use rustc_hash::FxHashMap;
use spirel_binary::Inst;
use spirel_grammar::{Capability as C, Category, Decoration as D, Op, OperandKind};

pub fn survey(s: &Survey<'_>) {
    let versions = match s.version.minor {
        0 => "VK_VERSION_1_0",
        1..=3 => "VK_VERSION_1_1",
        4 => "VK_VERSION_1_2 VK_KHR_spirv_1_4",
        5 => "VK_VERSION_1_2",
        _ => "VK_VERSION_1_3",
    };
    need!(s, None, "VkShaderModuleCreateInfo-pCode-08737", any(versions), "SPIR-V {}", s.version);
    let users = first_users(s);
    for inst in s.module.insts().take_while(|inst| inst.op() != Op::Function) {
        match inst.op() {
            Op::Capability => capability(s, C(inst.args()[0]), users.get(&C(inst.args()[0])).unwrap_or(&inst).index()),
            Op::Extension => extension(s, inst),
            Op::TypeVector | Op::TypeVectorIdEXT => vector(s, inst),
            Op::TypeStruct => descriptors(s, inst),
            Op::ConstantSizeOfEXT if s.ty(inst.ty()).width == 64 => {
                need!(s, inst.index(), "OpConstantSizeOfEXT-11475", any("shader64BitIndexing"), "a 64-bit size")
            }
            _ => {}
        }
    }
    if let Some(inst) = s.module.insts().find(|inst| inst.op() == Op::ExtInstWithForwardRefsKHR) {
        let any_of = any("shaderRelaxedExtendedInstruction");
        need!(s, inst.index(), "shaderRelaxedExtendedInstruction-10773", any_of, "{}", inst.op());
    }
    layouts(s);
}

/// For each capability, the first instruction that it enables. One in a function is preferred, for its source line.
fn first_users<'a>(s: &Survey<'a>) -> FxHashMap<C, Inst<'a>> {
    let (mut users, start) = (FxHashMap::default(), s.functions.get(1).map_or(0, |first| first.start as usize));
    for inst in s.module.insts().skip(start).chain(s.module.insts().take(start)) {
        let mut note = |capabilities: &[C]| capabilities.iter().for_each(|&it| _ = users.entry(it).or_insert(inst));
        note(inst.op().entry().map_or(&[], |entry| entry.capabilities()));
        for (&word, &kind) in inst.args().iter().zip(inst.arg_kinds()).filter(|it| *it.1 != OperandKind::Capability) {
            let mut enumerant = |value| note(kind.enumerants().get(value).map_or(&[], |entry| entry.capabilities()));
            match kind.category() {
                Category::ValueEnum => enumerant(word),
                Category::BitEnum => (0..32).map(|bit| word & 1 << bit).filter(|&bit| bit != 0).for_each(enumerant),
                _ => {}
            }
        }
        let scalar = s.ty(s.ty(if inst.ty() != 0 { inst.ty() } else { inst.id() }).scalar);
        note(match (scalar.op, scalar.width) {
            (Op::TypeInt, 8) => &[C::Int8],
            (Op::TypeInt, 16) => &[C::Int16],
            (Op::TypeInt, 64) => &[C::Int64],
            (Op::TypeFloat, 16) => &[C::Float16],
            (Op::TypeFloat, 64) => &[C::Float64],
            _ => &[],
        });
        if scalar.is(INT.bits(64)) && inst.op().class() == spirel_grammar::Class::Atomic {
            note(&[C::Int64Atomics]);
        }
    }
    users
}

fn capability(s: &Survey<'_>, capability: C, at: usize) {
    let any_of = registry::for_capability(capability);
    let vuid =
        if any_of.is_empty() { "VkShaderModuleCreateInfo-pCode-08739" } else { "VkShaderModuleCreateInfo-pCode-08740" };
    let as_of = registry::as_of(&any_of);
    need!(s, at, vuid, any_of, "the {capability} capability{as_of}");
    match capability {
        C::InterpolationFunction => {
            let any_of = any("shaderSampleRateInterpolationFunctions");
            need!(s, at, "shaderSampleRateInterpolationFunctions-06325", any_of, "the {capability} capability")
        }
        C::GraphARM if !s.entry_points.is_empty() => {
            need!(s, at, "GraphARM-09922", NOTHING, "graphs and shaders in one module")
        }
        _ => {}
    }
}

fn extension(s: &Survey<'_>, inst: Inst<'_>) {
    let any_of = registry::for_extension(inst.string(0));
    let vuid =
        if any_of.is_empty() { "VkShaderModuleCreateInfo-pCode-08741" } else { "VkShaderModuleCreateInfo-pCode-08742" };
    let (name, as_of) = (inst.string(0).escape_ascii().to_string().replace('%', "\\x25"), registry::as_of(&any_of));
    need!(s, inst.index(), vuid, any_of, "the extension {name}{as_of}");
}

fn vector(s: &Survey<'_>, inst: Inst<'_>) {
    let count = s.measures.count(s.ty(inst.id()));
    if s.has(C::LongVectorEXT) && count > 4 {
        need!(
            s,
            inst.index(),
            "longVector-12296",
            limit("maxVectorComponents", count),
            "a vector of {count} components"
        );
    }
}

/// The offsets of descriptors in a struct that lies in a heap.
fn descriptors(s: &Survey<'_>, inst: Inst<'_>) {
    for applied in s.all_decorations(inst.id()) {
        let offset = match applied.kind {
            D::Offset => Some(applied.value().into()),
            D::OffsetIdEXT => s.measures.value(applied.value()),
            _ => None,
        };
        let (name, number) = match s.innermost(s.decorated_type(applied)).op {
            Op::TypeSampler => ("samplerDescriptorAlignment", 11476),
            Op::TypeImage => ("imageDescriptorAlignment", 11477),
            Op::TypeBufferEXT => ("bufferDescriptorAlignment", 11478),
            Op::TypeAccelerationStructureKHR => ("bufferDescriptorAlignment", 11479),
            Op::TypeTensorARM => ("tensorDescriptorAlignment", 11480),
            _ => continue,
        };
        if let Some(offset) = offset.filter(|&offset| offset != 0 && s.has(C::DescriptorHeapEXT)) {
            let any_of = [Need::Alignment { name: name.into(), offset }];
            need!(s, applied.at as usize, &format!("{name}-{number}"), any_of, "a descriptor at offset {offset}");
        }
    }
}

/// A relaxation is needed if the layouts fail without it.
fn layouts(s: &Survey<'_>) {
    let failure = |relaxed| {
        let faults = Faults::default();
        block_layout::check_with(s, relaxed, &faults);
        block_layout::check_records(s, relaxed, &faults);
        faults.into_list().first().and_then(|first| first.0)
    };
    let all = Relaxations { vectors: true, uniforms: true, scalar: true, workgroup_scalar: true };
    if failure(all).is_some() {
        return;
    }
    let aligned = Relaxations { scalar: false, ..all };
    let is_scalar = failure(aligned).is_some();
    for (relaxed, names) in [
        (Relaxations { workgroup_scalar: false, ..all }, "workgroupMemoryExplicitLayoutScalarBlockLayout"),
        (aligned, "scalarBlockLayout"),
        (Relaxations { uniforms: false, ..aligned }, "uniformBufferStandardLayout scalarBlockLayout"),
        (Relaxations { vectors: false, ..aligned }, "VK_VERSION_1_1 VK_KHR_relaxed_block_layout scalarBlockLayout"),
    ]
    .into_iter()
    .take(if is_scalar { 2 } else { 4 })
    {
        if let Some(at) = failure(relaxed) {
            need!(s, at, "StandaloneSpirv-None-10684", any(names), "the layout of %{}", s.module.inst(at).id());
        }
    }
}
