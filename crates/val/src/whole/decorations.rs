//! What each decoration may be applied to, and with which others.

use super::modes;
use crate::check::{At, scope};
use crate::facts::{Applied, Facts, Type, has, is};
use crate::fault::Check;
use crate::stages::FAST_MATH_DEFAULT;
use crate::want::*;
use rustc_hash::FxHashSet;
use spirel_grammar::{
    BuiltIn, Capability as C, Decoration as D, ExtSet, FPFastMathMode, FPRoundingMode, GlslOp, MemoryModel, Op,
    OpenClOp, OperandKind, StorageClass as S,
};

pub fn check(facts: &Facts<'_>) {
    for &index in &facts.group_uses {
        facts.at(index as usize, || group(&facts.cursor(index as usize)));
    }
    let mut rounded = FxHashSet::default();
    for run in facts.decorations.chunk_by(|a, b| (a.target, a.member) == (b.target, b.member)) {
        for (n, applied) in run.iter().enumerate() {
            facts.at(applied.at as usize, || {
                let is_shared = !facts.group_uses.is_empty() && is_shared(facts, applied);
                form(facts, applied)?;
                if run.len() > 1 {
                    company(facts, applied, n.checked_sub(1).map(|before| &run[before]))?;
                }
                if facts.op_of(applied.target) == Op::DecorationGroup && applied.member.is_none() {
                    ensure!(
                        !facts.vulkan || applied.kind != D::BuiltIn,
                        BuiltIn,
                        "in Vulkan, a group cannot hold BuiltIn"
                    );
                    return Ok(());
                }
                ensure!(
                    !(facts.vulkan && matches!(applied.kind, D::GLSLShared | D::GLSLPacked)),
                    Decoration["GLSLShared-04669"],
                    "Vulkan does not have {}",
                    applied.kind
                );
                let suits_target = || match applied.member {
                    Some(member) => on_member(facts, applied, member),
                    None => on_id(facts, applied),
                };
                if is_shared && is_tolerated(facts, applied) {
                    facts.advise(applied.at as usize, suits_target)
                } else {
                    suits_target()?
                }
                if applied.kind == D::FPRoundingMode && facts.shader && facts.op_of(applied.target) == Op::FConvert {
                    rounded.insert(applied.target);
                }
                meaning(facts, applied)
            });
        }
    }
    if !rounded.is_empty() {
        facts
            .module
            .insts()
            .for_each(|inst| facts.at(inst.index(), || rounded_uses(&facts.cursor(inst.index()), &rounded)));
    }
}

/// Whether spirv-val lets a group put this decoration on a target that it does not suit.
fn is_tolerated(facts: &Facts<'_>, applied: &Applied<'_>) -> bool {
    match applied.kind {
        D::Uniform | D::UniformId | D::NoSignedWrap | D::NoUnsignedWrap | D::FPRoundingMode => false,
        D::Block | D::BufferBlock | D::Component | D::Location | D::RelaxedPrecision => applied.member.is_some(),
        D::Invariant => !facts.is_variable(applied.target),
        _ => true,
    }
}

fn is_shared(facts: &Facts<'_>, applied: &Applied<'_>) -> bool {
    matches!(facts.module.inst(applied.at as usize).op(), Op::GroupDecorate | Op::GroupMemberDecorate)
}

fn group(i: &At<'_>) -> Check {
    i.takes_op(0, Op::DecorationGroup)?;
    ensure!(i.index_of(i.arg(0)) < Some(i.inst.index()), Undefined, "%{} is used before its definition", i.arg(0));
    let mut seen = FxHashSet::default();
    for place in i.args[1..].chunks(if i.op == Op::GroupDecorate { 1 } else { 2 }) {
        ensure!(i.op_of(place[0]) != Op::DecorationGroup, Decoration, "the group %{} cannot be a target", place[0]);
        ensure!(seen.insert(place) || place.len() == 2, Decoration, "the target %{} is listed twice", place[0]);
        place.get(1).map_or(Ok(()), |&member| has_member(i, place[0], member))?;
    }
    Ok(())
}

fn has_member(facts: &Facts<'_>, id: u32, member: u32) -> Check {
    let ty = facts.ty(id);
    ensure!(ty.is_struct(), Decoration, "%{id} must be a struct type, but is an {}", facts.op_of(id));
    ensure!(member < ty.count, Decoration, "{ty} has {} members, so there is no member {member}", ty.count);
    Ok(())
}

/// Whether the instruction is the right one for its decoration's parameters.
#[inline]
fn form(facts: &Facts<'_>, applied: &Applied<'_>) -> Check {
    let (inst, kind) = (facts.module.inst(applied.at as usize), applied.kind);
    let takes_ids = !applied.params.is_empty() && inst.arg_kinds().last().is_some_and(|kind| kind.is_id_use());
    match inst.op() {
        op @ (Op::Decorate | Op::MemberDecorate) => {
            let right = if op == Op::Decorate { Op::DecorateId } else { Op::MemberDecorateIdEXT };
            ensure!(!takes_ids || kind == D::ConditionalINTEL, Decoration, "{kind} takes ids, so it needs {right}")
        }
        Op::DecorateString | Op::MemberDecorateString => {
            let parameters = kind.entry().map_or(&[][..], |entry| entry.operands());
            let takes_strings =
                !parameters.is_empty() && parameters.iter().all(|it| it.kind == OperandKind::LiteralString);
            ensure!(takes_strings, Decoration, "{kind} takes no strings, so it cannot be applied by {}", inst.op());
        }
        Op::DecorateId | Op::MemberDecorateIdEXT => {
            ensure!(
                takes_ids && kind != D::ConditionalINTEL,
                Decoration,
                "{kind} takes no ids, so it cannot be applied by {}",
                inst.op()
            );
            ensure!(
                inst.op() == Op::DecorateId || kind == D::OffsetIdEXT,
                Decoration,
                "{} is only for OffsetIdEXT",
                inst.op()
            );
            ensure!(
                facts.op_of(applied.target) != Op::DecorationGroup,
                Decoration,
                "{} cannot decorate a group",
                inst.op()
            );
            for &id in applied.params {
                let is_earlier = facts.index_of(id) < facts.index_of(applied.target);
                ensure!(
                    is_earlier,
                    Decoration,
                    "the parameter %{id} must be defined before the target %{}",
                    applied.target
                );
                ensure!(facts.def(id).block == 0, Decoration, "the parameter %{id} must be defined outside functions");
            }
        }
        _ => {}
    }
    Ok(())
}

/// Checks for a repeat of the decoration before, and for a pair that excludes each other.
fn company(facts: &Facts<'_>, applied: &Applied<'_>, before: Option<&Applied<'_>>) -> Check {
    let kind = applied.kind;
    let may_repeat = matches!(kind, D::FuncParamAttr | D::UserSemantic | D::UserTypeGOOGLE)
        || matches!(kind, D::CacheControlLoadINTEL | D::CacheControlStoreINTEL | D::FunctionRoundingModeINTEL)
        || matches!(kind, D::FunctionDenormModeINTEL | D::FunctionFloatingPointModeINTEL);
    if let Some(before) = before.filter(|before| before.kind == kind && !may_repeat) {
        let is_alone = || fail!(Decoration, "the target already has {kind}");
        match is_shared(facts, applied) || is_shared(facts, before) {
            true if before.params == applied.params => {}
            true => facts.advise(applied.at as usize, is_alone),
            false => is_alone()?,
        }
    }
    if let Some(&[other, _]) = RIVALS.iter().find(|pair| pair[1] == kind) {
        let is_apart = facts.decoration(applied.target, applied.member, other).is_none();
        ensure!(is_apart, Decoration, "{kind} and {other} exclude each other");
    }
    Ok(())
}

const RIVALS: [[D; 2]; 7] = [
    [D::Block, D::BufferBlock],
    [D::RowMajor, D::ColMajor],
    [D::Restrict, D::Aliased],
    [D::RestrictPointer, D::AliasedPointer],
    [D::Offset, D::OffsetIdEXT],
    [D::ArrayStride, D::ArrayStrideIdEXT],
    [D::FPFastMathMode, D::NoContraction],
];

#[rustfmt::skip]
fn on_member(facts: &Facts<'_>, applied: &Applied<'_>, member: u32) -> Check {
    has_member(facts, applied.target, member)?;
    let is_for_ids = matches!(applied.kind,
        D::SpecId | D::Block | D::BufferBlock | D::ArrayStride | D::GLSLShared | D::GLSLPacked | D::CPacked | D::Aliased
        | D::Constant | D::Uniform | D::UniformId | D::SaturatedConversion | D::Index | D::Binding | D::DescriptorSet
        | D::FuncParamAttr | D::FPRoundingMode | D::FPFastMathMode | D::LinkageAttributes | D::NoContraction
        | D::InputAttachmentIndex | D::Alignment | D::MaxByteOffset | D::AlignmentId | D::MaxByteOffsetId | D::NoSignedWrap
        | D::NoUnsignedWrap | D::NonUniform | D::RestrictPointer | D::AliasedPointer | D::CounterBuffer | D::ArrayStrideIdEXT);
    ensure!(!is_for_ids, Decoration, "{} cannot be applied to a member", applied.kind);
    Ok(())
}

#[rustfmt::skip]
#[inline]
fn on_id(facts: &Facts<'_>, applied: &Applied<'_>) -> Check {
    let (id, kind, def) = (applied.target, applied.kind, facts.def(applied.target));
    let (op, ty, is_variable) = (def.op, facts.ty(id), facts.is_variable(id));
    let converts = (Op::ConvertFToU..=Op::FConvert).contains(&op);
    let (is_right, wanted) = match kind {
        D::RelaxedPrecision => (def.is & is::TYPE == 0, "a value, a function or a member"),
        D::RowMajor | D::ColMajor | D::MatrixStride | D::OffsetIdEXT => (false, "a member"),
        D::SpecId => {
            let is_scalar = matches!(op, Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse | Op::SpecConstantDataKHR);
            (is_scalar, "a scalar specialization constant")
        }
        D::Block | D::BufferBlock | D::GLSLShared | D::GLSLPacked | D::CPacked => (ty.is_struct(), "a struct type"),
        D::ArrayStride => (ty.is_array() || ty.is_pointer(), "an array or pointer type"),
        D::ArrayStrideIdEXT => (ty.is_array() && ty.holds(has::DESCRIPTOR), "an array that holds descriptors"),
        D::BuiltIn if (facts.shader || facts.vulkan) && applied.value() == BuiltIn::WorkgroupSize.0 => (op.is_constant(), "a constant, for WorkgroupSize"),
        D::BuiltIn if facts.vulkan => (is_variable && def.block == 0, "a variable outside functions"),
        D::BuiltIn | D::Invariant | D::Constant | D::Location | D::Index | D::Binding | D::DescriptorSet
        | D::InputAttachmentIndex => (is_variable, "a variable"),
        D::NoPerspective | D::Flat | D::Patch | D::Centroid | D::Sample | D::Restrict | D::Aliased | D::Volatile | D::Coherent
        | D::NonWritable | D::NonReadable | D::XfbBuffer | D::XfbStride | D::Component | D::Stream | D::RestrictPointer
        | D::AliasedPointer | D::PerPrimitiveEXT => {
            let is_object = is_variable || matches!(op, Op::FunctionParameter | Op::RawAccessChainNV | Op::BufferPointerEXT);
            (is_object && facts.type_of(id).is_pointer(), "a variable or a pointer parameter")
        }
        D::Uniform | D::UniformId => (facts.type_of(id).id != 0 && !facts.type_of(id).is(VOID), "a value"),
        D::NoSignedWrap | D::NoUnsignedWrap => {
            (matches!(op, Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical | Op::SNegate | Op::ExtInst), "integer arithmetic that can wrap")
        }
        D::CooperativeMatrixTransposeEXT => {
            ((converts || op == Op::CooperativeMatrixConvertUseEXT) && facts.type_of(id).is_cooperative(), "a conversion of a cooperative matrix")
        }
        D::FPRoundingMode if facts.shader => (op == Op::FConvert, "OpFConvert"),
        D::FPRoundingMode => (converts && !matches!(op, Op::UConvert | Op::SConvert) || rounds(facts, id), "a conversion to or from floats"),
        D::UTFEncodedKHR => (ty.is_array() && facts.element(ty).is(INT.bits(8)), "an array type of 8-bit integers"),
        D::PerVertexKHR => (is_variable || !facts.vulkan, "a variable"),
        _ => (true, ""),
    };
    let vuid = if kind == D::BuiltIn && wanted.ends_with("WorkgroupSize") { "WorkgroupSize-WorkgroupSize-04426" } else { "" };
    ensure!(is_right, Decoration[vuid], "{kind} is only for {wanted}, but %{id} is an {op}");
    let class = facts.type_of(id).class;
    let is_misplaced = kind == D::Component && !facts.vulkan && !matches!(class, S::Input | S::Output);
    ensure!(!is_misplaced, Decoration, "{kind} does not apply to {class} storage");
    if !facts.vulkan || !facts.type_of(id).is_pointer() {
        return Ok(());
    }
    let is_interface = matches!(class, S::Input | S::Output);
    let (is_right, vuid) = match kind {
        D::Location | D::Component => {
            let is_ray = (S::CallableDataKHR..=S::ShaderRecordBufferKHR).contains(&class);
            (is_interface || is_ray || matches!(class, S::HitObjectAttributeNV | S::HitObjectAttributeEXT | S::TileImageEXT), "Location-06672")
        }
        D::Index => (class == S::Output, ""),
        D::Binding | D::DescriptorSet => {
            (matches!(class, S::StorageBuffer | S::Uniform | S::UniformConstant | S::TileAttachmentQCOM), "DescriptorSet-06491")
        }
        D::InputAttachmentIndex => (class == S::UniformConstant, "InputAttachmentIndex-06678"),
        D::Flat | D::NoPerspective | D::Centroid | D::Sample => (is_interface, "Flat-04670"),
        D::Invariant => (is_interface, "Invariant-04677"),
        D::PerVertexKHR => (class == S::Input, "PerVertexKHR-06777"),
        _ => (true, ""),
    };
    ensure!(is_right, Decoration[vuid], "{kind} does not apply to {class} storage");
    Ok(())
}

fn divides(facts: &Facts<'_>, id: u32) -> bool {
    let root = facts.module.def(id).and_then(|inst| inst.ext_inst());
    facts.op_of(id) == Op::FDiv
        || [Some((ExtSet::Glsl, GlslOp::Sqrt.0)), Some((ExtSet::OpenCl, OpenClOp::sqrt.0))].contains(&root)
}

fn rounds(facts: &Facts<'_>, id: u32) -> bool {
    divides(facts, id) && facts.has(C::RoundedDivideSqrtINTEL)
}

/// In a shader, a rounded conversion only feeds a store of halves to memory that others see.
fn rounded_uses(i: &At<'_>, rounded: &FxHashSet<u32>) -> Check {
    let is_about = matches!(i.op, Op::Name | Op::Decorate | Op::DecorateString | Op::GroupDecorate | Op::FConvert)
        || i.inst.ext_inst().is_some_and(|(set, _)| set.is_debug_info() || set.is_non_semantic());
    let Some(id) = i.inst.id_args().find(|id| rounded.contains(id)).filter(|_| !is_about) else { return Ok(()) };
    let is_shared = matches!(
        i.t(0).class,
        S::StorageBuffer | S::PhysicalStorageBuffer | S::Uniform | S::PushConstant | S::Input | S::Output
    );
    let is_right = i.op == Op::Store && is_shared && i.type_of(id).is(ANY_FLOAT.bits(16).or_vector());
    ensure!(
        is_right,
        Decoration,
        "%{id} has FPRoundingMode, so it may only be stored as 16-bit floats in a buffer or an output"
    );
    Ok(())
}

/// The rules that are the same for an id and a member.
#[inline]
fn meaning(facts: &Facts<'_>, applied: &Applied<'_>) -> Check {
    let (id, kind, value) = (applied.target, applied.kind, applied.value());
    let has_default = || {
        let block = facts.def(id).block as usize;
        (if block == 0 { facts.all_stages } else { facts.blocks[block].stages }) & FAST_MATH_DEFAULT != 0
    };
    match kind {
        D::Coherent | D::Volatile => {
            ensure!(
                facts.memory_model != MemoryModel::Vulkan,
                Decoration,
                "the Vulkan memory model does not have the {kind} decoration"
            )
        }
        D::NoContraction => ensure!(!has_default(), Decoration, "{kind} cannot be used under FPFastMathDefault"),
        D::FPFastMathMode => {
            modes::fast_math(FPFastMathMode(value))?;
            ensure!(
                !(FPFastMathMode(value).contains(FPFastMathMode::Fast) && has_default()),
                Decoration,
                "Fast cannot be used under FPFastMathDefault"
            );
        }
        D::FPRoundingMode if facts.vulkan => {
            let stores_halves =
                facts.has_any(&[C::StorageBuffer16BitAccess, C::StoragePushConstant16, C::StorageInputOutput16]);
            ensure!(stores_halves, Capability, "{kind} needs a capability for 16-bit storage");
            let mode = FPRoundingMode(value);
            ensure!(
                matches!(mode, FPRoundingMode::RTE | FPRoundingMode::RTZ),
                Decoration["FPRoundingMode-04675"],
                "Vulkan does not round by {mode}"
            );
        }
        D::UniformId => {
            let i = facts.cursor(applied.at as usize);
            if i.kinds().get(2) == Some(&OperandKind::IdScope) {
                scope::execution(&i, 2)?;
            }
        }
        D::OffsetIdEXT | D::ArrayStrideIdEXT => {
            ensure!(facts.type_of(value).is(I32), Decoration, "the parameter %{value} must be {I32}");
            ensure!(facts.ty(id).holds(has::DESCRIPTOR), Decoration, "{kind} is only for types that hold descriptors");
            ensure!(kind == D::OffsetIdEXT || facts.constant(value) != Some(0), Decoration, "the stride cannot be 0");
        }
        D::NonWritable | D::NonReadable if applied.member.is_none() => access(facts, id, kind)?,
        D::Component if facts.vulkan => component(facts.innermost(facts.decorated_type(applied)), value)?,
        _ => {}
    }
    Ok(())
}

fn access(facts: &Facts<'_>, id: u32, kind: D) -> Check {
    let (class, ty, op) = (facts.type_of(id).class, facts.innermost(facts.data_type(id)), facts.op_of(id));
    let is_right = match class {
        _ if op == Op::RawAccessChainNV => true,
        S::Uniform if op == Op::BufferPointerEXT => kind == D::NonReadable,
        _ if ty.op == Op::TypeImage && (class == S::UniformConstant || facts.options.before_hlsl_legalization) => {
            ty.arg(5) == 2 || ty.arg(5) == 0 && facts.options.before_hlsl_legalization
        }
        S::TileAttachmentQCOM => ty.op == Op::TypeImage,
        S::Uniform | S::StorageBuffer => ty.is_any_block() || facts.type_of(id).element == 0,
        S::UniformConstant => ty.op == Op::TypeTensorARM || facts.type_of(id).element == 0,
        S::Function | S::Private => kind == D::NonWritable && facts.since(4) && facts.is_variable(id),
        _ => false,
    };
    ensure!(
        is_right,
        Decoration,
        "{kind} is only for storage images, tensors and buffers, but %{id} is {ty} in {class} storage"
    );
    Ok(())
}

fn component(ty: &Type<'_>, first: u32) -> Check {
    ensure!(
        ty.is(NUMBERS),
        Location["Component-10583"],
        "Component is only for scalars, vectors and arrays of them, not {ty}"
    );
    ensure!(first <= 3, Location["Component-04920"], "the component must be at most 3, not {first}");
    if ty.width == 64 {
        ensure!(ty.count <= 2, Location["Component-07703"], "{ty} is wider than a location, so it takes no Component");
        ensure!(
            first.is_multiple_of(2),
            Location["Component-04923"],
            "the 64-bit {ty} must start at component 0 or 2, not {first}"
        );
        ensure!(
            first + 2 * ty.count <= 4,
            Location["Component-04922"],
            "{ty} does not fit in a location from component {first}"
        );
    }
    ensure!(
        ty.count <= 4 - first,
        Location["Component-04921"],
        "{ty} does not fit in a location from component {first}"
    );
    Ok(())
}
