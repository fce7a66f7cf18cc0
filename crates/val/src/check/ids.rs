//! Every id that an instruction uses: that it is defined, dominates the use, and is the kind of thing allowed.

use super::{At, Memo, available};
use crate::facts::{Def, GlobalUse, is};
use crate::fault::Check;

use spirel_grammar::{Class, ExtSet, Op, Operand, OperandKind, StorageClass};

/// The restricted kinds of id that an opcode takes, as `is` bits, and three bits of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Takes(u16);

/// Has no operands but ids.
const ONLY_IDS: u16 = 1 << 13;
/// May name ids that are defined later.
const FORWARD: u16 = 1 << 14;
/// May give a logical pointer even without variable pointers.
const MAKES_POINTER: u16 = 1 << 15;

impl Takes {
    pub const UNSEEN: Takes = Takes(u16::MAX);

    #[rustfmt::skip]
    fn of(op: Op) -> Takes {
        const ABOUT: u16 = is::RESTRICTED & !is::GROUP | FORWARD;
        const POINTER: u16 = is::LOGICAL_POINTER;
        Takes(match op {
            Op::Name | Op::Decorate | Op::DecorateId | Op::GroupDecorate | Op::GroupMemberDecorate => ABOUT | is::GROUP,
            Op::MemberName | Op::MemberDecorate | Op::DecorateString | Op::MemberDecorateString | Op::MemberDecorateIdEXT
            | Op::EntryPoint | Op::ConditionalEntryPointINTEL | Op::GraphEntryPointARM | Op::ExecutionMode
            | Op::ExecutionModeId | Op::ConditionalCapabilityINTEL | Op::ConditionalExtensionINTEL | Op::TypeForwardPointer => ABOUT,
            Op::Line | Op::Source | Op::AsmINTEL | Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL
            | Op::AliasScopeListDeclINTEL | Op::IsNodePayloadValidAMDX => is::UNTYPED | is::TYPE,
            Op::Branch | Op::BranchConditional | Op::Switch | Op::LoopMerge | Op::SelectionMerge => is::UNTYPED,
            Op::Function | Op::CooperativeMatrixLengthNV | Op::CooperativeMatrixLengthKHR | Op::ConstantSizeOfEXT
            | Op::AbortKHR | Op::SizeOf | Op::TypeStructContinuedINTEL | Op::UntypedVariableLengthArrayINTEL => is::TYPE,
            Op::Phi => is::UNTYPED | FORWARD,
            Op::FunctionCall => is::FUNCTION | POINTER,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => POINTER,
            Op::Load | Op::CopyMemory | Op::CopyMemorySized => POINTER | is::UNTYPED,
            Op::Store => POINTER | is::SMALL | is::UNTYPED,
            Op::CopyObject => POINTER | is::SMALL | is::COMBINED | MAKES_POINTER,
            Op::UConvert | Op::SConvert | Op::FConvert => is::SMALL,
            Op::Variable | Op::AccessChain | Op::InBoundsAccessChain | Op::ImageTexelPointer => POINTER | MAKES_POINTER,
            Op::FunctionParameter | Op::Undef => MAKES_POINTER,
            Op::UntypedVariableKHR | Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedArrayLengthKHR | Op::UntypedImageTexelPointerEXT => is::TYPE | POINTER | MAKES_POINTER,
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => is::TYPE,
            Op::SpecConstantOp => is::TYPE | POINTER | is::SMALL | MAKES_POINTER,
            Op::ArrayLength | Op::LifetimeStart | Op::LifetimeStop => POINTER,
            Op::EnqueueKernel | Op::GetKernelNDrangeSubGroupCount | Op::GetKernelNDrangeMaxSubGroupSize
            | Op::GetKernelWorkGroupSize | Op::GetKernelPreferredWorkGroupSizeMultiple | Op::GetKernelMaxNumSubgroups
            | Op::GetKernelLocalSizeForSubgroupCount | Op::CooperativeMatrixPerElementOpEXT | Op::CooperativeMatrixReduceEXT
            | Op::CooperativeMatrixLoadTensorNV
            | Op::TaskSequenceCreateALTERA => is::FUNCTION | POINTER,
            Op::ConstantFunctionPointerINTEL => is::FUNCTION | MAKES_POINTER,
            Op::Image | Op::ImageQueryLod | Op::ImageGather | Op::ImageDrefGather | Op::ImageSparseGather
            | Op::ImageSparseDrefGather => is::COMBINED,
            _ if matches!(op.0, 87..=94 | 305..=312) => is::COMBINED,
            _ if op.is_type() => is::TYPE | is::SMALL,
            _ if op.class() == Class::Atomic => POINTER,
            _ if op.0 < 4096 && matches!(op.class(), Class::Pipe | Class::Group | Class::DeviceSideEnqueue) => POINTER,
            Op::RawAccessChainNV | Op::BufferPointerEXT | Op::AllocateNodePayloadsAMDX => POINTER | MAKES_POINTER,
            _ if op.0 >= 4096 && takes_pointers(op) => POINTER,
            _ if op.0 >= 4096 && !op.is_constant() => is::COMBINED,
            _ => 0,
        })
    }
}

/// Whether an extension's instruction is of a family that works on logical pointers. Its own checks say where.
fn takes_pointers(op: Op) -> bool {
    const FAMILIES: &str = "CooperativeMatrixLoad CooperativeMatrixStore CooperativeVector RayQuery HitObject TraceRay
        TraceMotion ExecuteCallableKHR EmitMeshTasks NodePayload Predicated Untyped";
    op.entry().is_some_and(|entry| FAMILIES.split_ascii_whitespace().any(|family| entry.name().contains(family)))
}

#[inline(always)]
pub fn check(i: &At<'_>, memo: &mut Memo<'_>) -> Check {
    let mut takes = match memo.seen.get(i.op.0 as usize) {
        Some(&takes) if takes != Takes::UNSEEN => takes.0,
        _ => first_sight(i, memo)?.0,
    };
    if i.inst.ty() != 0 {
        let is_declared = i.block != 0 || i.def(i.result.id).place as usize <= i.inst.index();
        let is_plain = !matches!(i.result.op, Op::Nop | Op::TypeFunction) && is_declared;
        if !is_plain || i.result.is_pointer() && takes & MAKES_POINTER == 0 {
            result(i, takes)?;
        }
    }
    let mut args = i.args;
    if takes & ONLY_IDS != 0 || i.op == Op::Load && args.len() == 1 || i.op == Op::Store && args.len() == 2 {
        return args.iter().try_for_each(|&id| operand(i, id, takes, memo));
    }
    let mut kinds = i.inst.arg_kinds();
    if matches!(i.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
        takes |= extended_takes(i);
        (args, kinds) = (&args[2..], &kinds[2..]);
    }
    for (&word, &kind) in args.iter().zip(kinds) {
        if kind.is_id_use() {
            operand(i, word, takes, memo)?;
        } else if kind == OperandKind::LiteralString
            && matches!(i.op, Op::Name | Op::MemberName | Op::String | Op::Source)
        {
            break;
        } else if !is_literal(kind) {
            let key = (kind as u64) << 32 | u64::from(word);
            let slot = &mut memo.enumerants[(word as usize * 5 + kind as usize) % 128];
            if *slot != key {
                available::operand(i, kind, word)?;
                *slot = key;
            }
        }
    }
    Ok(())
}

fn is_literal(kind: OperandKind) -> bool {
    use OperandKind as K;
    matches!(kind, K::LiteralInteger | K::Continuation | K::LiteralString | K::LiteralContextDependentNumber)
}

#[inline(always)]
fn operand(i: &At<'_>, id: u32, takes: u16, memo: &mut Memo<'_>) -> Check {
    let def = i.def(id);
    let refused = def.is & is::RESTRICTED & !takes;
    let is_usual = match def.place.wrapping_sub(1) < i.inst.index() as u32 {
        true if def.block == i.block => refused == 0,
        true if def.block == 0 => {
            refused == 0 || refused == is::GLOBAL_VARIABLE && memo.last_user[def.place as usize] == memo.function
        }
        true => refused == 0 && def.is & is::COMBINED == 0 && i.flow.dominates(def.block, i.block),
        false if def.op == Op::Label => refused == 0 && i.op != Op::ExtInst && i.block != 0,
        false => refused == 0 && def.place != 0 && takes & FORWARD != 0 && i.block == 0,
    };
    if is_usual { Ok(()) } else { unusual(i, id, def, takes, memo) }
}

#[inline(never)]
fn first_sight(i: &At<'_>, memo: &mut Memo<'_>) -> Check<Takes> {
    if let Some(&takes) = memo.seen_above.get(&i.op) {
        return Ok(takes);
    }
    available::opcode(i)?;
    let is_id = |operand: &Operand| {
        operand.kind.is_id_use() || matches!(operand.kind, OperandKind::IdResult | OperandKind::PairIdRefIdRef)
    };
    let has_only_ids = i.op.entry().is_some_and(|entry| entry.operands().iter().all(is_id));
    let takes = Takes(Takes::of(i.op).0 | if has_only_ids { ONLY_IDS } else { 0 });
    match memo.seen.get_mut(i.op.0 as usize) {
        Some(seen) => *seen = takes,
        None => _ = memo.seen_above.insert(i.op, takes),
    }
    Ok(takes)
}

fn extended_takes(i: &At<'_>) -> u16 {
    const DESCRIBES: u16 = is::RESTRICTED & !is::GLOBAL_VARIABLE;
    match i.inst.ext_inst() {
        Some((ExtSet::Glsl | ExtSet::OpenCl, _)) | None => 0,
        _ if i.op == Op::ExtInstWithForwardRefsKHR => DESCRIBES | FORWARD,
        // Composites name their members, and functions their bodies.
        Some((ExtSet::DebugInfo | ExtSet::OpenClDebug, 10 | 20)) => DESCRIBES | FORWARD,
        Some((set, _)) if set.is_debug_info() || i.def(i.id()).is & is::NON_SEMANTIC != 0 => DESCRIBES,
        Some(_) => is::UNTYPED | is::SMALL | is::FUNCTION,
    }
}

#[inline(never)]
fn result(i: &At<'_>, takes: u16) -> Check {
    let (id, def) = (i.inst.ty(), i.def(i.inst.ty()));
    ensure!(def.place != 0, Undefined, "%{id} is never defined");
    ensure!(def.is & is::TYPE != 0, Use, "the result type %{id} must be a type, but is an {}", def.op);
    ensure!(def.place as usize <= i.inst.index(), Undefined, "%{id} is used before its definition");
    ensure!(def.op != Op::TypeFunction, Use, "no value has the function type %{id}");
    if i.result.is_pointer() && i.block != 0 {
        i.in_stages_of(i.result.class)?;
    }
    if takes & MAKES_POINTER == 0 && i.is_logical_pointer(i.result) {
        let (op, class) = (i.op, i.result.class);
        let may_give = varies(op) || matches!(op, Op::Load | Op::FunctionCall | Op::Function | Op::ConstantNull);
        ensure!(may_give, Pointer, "{op} cannot give a logical pointer");
        let vuid = match class {
            _ if !matches!(op, Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR) => "",
            StorageClass::Workgroup => "Base-07651",
            StorageClass::StorageBuffer => "Base-07652",
            _ => "Base-07650",
        };
        ensure!(
            i.may_vary(class),
            Pointer[vuid],
            "{op} cannot give a {class} pointer, as no capability lets those vary"
        );
    }
    Ok(())
}

/// Whether an instruction takes logical pointers, given a variable pointers capability.
fn varies(op: Op) -> bool {
    matches!(op, Op::Select | Op::Phi | Op::ReturnValue | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff)
        || matches!(op, Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR)
}

#[inline(never)]
fn unusual(i: &At<'_>, id: u32, def: Def, takes: u16, memo: &mut Memo<'_>) -> Check {
    ensure!(def.place != 0, Undefined, "%{id} is never defined");
    if def.place as usize > i.inst.index() {
        let is_forward = takes & FORWARD != 0
            || def.op == Op::Label && i.op != Op::ExtInst && i.block != 0
            || def.op == Op::Function && i.op != Op::ExtInst
            || def.op == Op::GraphARM && i.op != Op::ExtInst
            || def.is & is::FORWARD_POINTER != 0 && takes & is::TYPE != 0 && i.ty(id).is_pointer();
        ensure!(is_forward, Undefined, "%{id} is used before its definition");
    }
    if def.block != i.block && def.block != 0 && i.block != 0 && def.op != Op::Label {
        let is_available = i.op != Op::Phi && i.flow.dominates(def.block, i.block);
        if !is_available {
            elsewhere(i, id, def)?;
        }
    }
    let refused = def.is & is::RESTRICTED & !takes;
    if refused & is::GLOBAL_VARIABLE != 0 && i.block != 0 {
        let function = memo.function;
        if std::mem::replace(&mut memo.last_user[def.place as usize], function) != function {
            i.global_uses.borrow_mut().push(GlobalUse { function, variable: id });
            i.variable_stages[def.place as usize].update(|stages| stages | i.stages());
        }
    }
    if def.is & is::COMBINED != 0 && i.block != 0 {
        ensure!(
            def.block == i.block || i.op == Op::Phi,
            Image,
            "the sampled image %{id} must be used in the block that makes it"
        );
    }
    if refused & !is::GLOBAL_VARIABLE != 0 { restricted(i, id, refused) } else { Ok(()) }
}

fn elsewhere(i: &At<'_>, id: u32, def: Def) -> Check {
    let (own, other) = (i.blocks[i.block as usize], i.blocks[def.block as usize]);
    let owner = i.functions[other.function as usize].id;
    ensure!(own.function == other.function, Dominance, "%{id} belongs to another function, %{owner}");
    let is_exempt = i.op == Op::Phi || !i.flow.is_reachable(i.block);
    ensure!(is_exempt, Dominance, "%{id} is defined in block %{}, which does not dominate %{}", other.label, own.label);
    Ok(())
}

#[cold]
fn restricted(i: &At<'_>, id: u32, refused: u16) -> Check {
    let (op, source) = (i.name(), i.op_of(id));
    ensure!(refused & is::TYPE == 0, Use, "{op} needs a value, but %{id} is a type");
    let is_value = refused & (is::UNTYPED | is::GROUP | is::FUNCTION) == 0;
    ensure!(is_value, Use, "{op} cannot take %{id}, which is an {source}");
    ensure!(refused & is::NON_SEMANTIC == 0, Use, "{op} has meaning, so it cannot take the non-semantic %{id}");
    let is_pending = i.op == Op::Phi && i.options.before_hlsl_legalization;
    ensure!(refused & is::COMBINED == 0 || is_pending, Image, "{op} cannot take %{id}, the result of OpSampledImage");
    ensure!(refused & is::SMALL == 0, SmallType, "%{id} has an 8- or 16-bit type that may only be stored or converted");
    if refused & is::LOGICAL_POINTER == 0 {
        return Ok(());
    }
    let class = i.type_of(id).class;
    ensure!(varies(i.op), Pointer, "{op} cannot take the logical pointer %{id}");
    ensure!(i.may_vary(class), Pointer, "{op} cannot take the {class} pointer %{id}, as no capability lets those vary");
    Ok(())
}
