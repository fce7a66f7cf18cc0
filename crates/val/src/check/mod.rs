//! The main pass: each instruction's ids, availability and own rules. An instruction gets one error at most.

mod arithmetic;
mod at;
mod atomic;
mod available;
mod chain;
mod composite;
mod constant;
mod control;
mod conversion;
mod cooperative;
mod debug_info;
mod extended;
mod graph;
mod group;
mod ids;
pub mod image;
mod image_operands;
mod memory;
mod misc;
mod ray;
mod reflection;
pub mod scope;
mod tensor;
mod types;
mod variable;

pub use at::At;
pub use composite::Likeness;
pub use cooperative::workgroup_matrix;

use crate::facts::Facts;
use crate::fault::Check;
use crate::want::*;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Class, Op};

/// What the pass remembers from one instruction to the next.
struct Memo<'a> {
    /// For each of the lowest opcodes, once it has been found available, its [`ids::Takes`].
    seen: [ids::Takes; 512],
    seen_above: FxHashMap<Op, ids::Takes>,
    /// For each global variable by instruction index, the last function that used it.
    last_user: Vec<u32>,
    /// For each block, the last phi that named it.
    last_phi: Vec<u32>,
    /// Kinds and values of operands that were found available.
    enumerants: [u64; 128],
    /// The row of the function at hand, or 0.
    function: u32,
    parameters: usize,
    unique_types: FxHashSet<(Op, &'a [u32])>,
    /// For each `DebugSource`, the length of each line of its text.
    source_lines: FxHashMap<u32, Vec<u32>>,
}

pub fn instructions(facts: &Facts<'_>) {
    let mut memo = Memo {
        seen: [ids::Takes::UNSEEN; 512],
        seen_above: FxHashMap::default(),
        last_user: vec![0; facts.variable_stages.len()],
        last_phi: vec![0; facts.blocks.len()],
        enumerants: [u64::MAX; 128],
        function: 0,
        parameters: 0,
        unique_types: FxHashSet::with_capacity_and_hasher(facts.types.len(), Default::default()),
        source_lines: FxHashMap::default(),
    };
    let (mut block, mut file, mut functions) = (0, 0, facts.functions[1..].iter());
    for inst in facts.module.insts() {
        match inst.op() {
            Op::Label => {
                block = facts.def(inst.id()).block;
                continue;
            }
            // A name asks only that its target exist.
            Op::Name if facts.def(inst.args()[0]).place != 0 => continue,
            // Line markers can be half of a module, and nearly all name the same file.
            Op::Line if inst.args()[0] == file => continue,
            Op::Line if facts.op_of(inst.args()[0]) == Op::String => file = inst.args()[0],
            Op::Function | Op::GraphARM => {
                block = functions.next().map_or(0, |function| function.blocks.start);
                memo.function = facts.blocks[block as usize].function;
            }
            Op::FunctionEnd | Op::GraphEndARM => (block, memo.function) = (0, 0),
            _ => {}
        }
        let at = At::new(facts, inst, block);
        if let Err(fault) = ids::check(&at, &mut memo).and_then(|()| stateful(&at, &mut memo)) {
            facts.faults.blame(inst, fault);
            if facts.faults.is_full() {
                return;
            }
        }
    }
}

/// Dispatches the instructions that are common, or that need the memo.
#[inline(always)]
fn stateful<'a>(i: &At<'a>, memo: &mut Memo<'a>) -> Check {
    match i.op {
        Op::Load => memory::load(i),
        Op::Store => memory::store(i),
        Op::Branch
        | Op::SelectionMerge
        | Op::Name
        | Op::String
        | Op::NoLine
        | Op::Decorate
        | Op::MemberDecorate
        | Op::FunctionEnd => Ok(()),
        Op::Phi => control::phi(i, &mut memo.last_phi),
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => extended::check(i, &mut memo.source_lines),
        Op::Function => {
            memo.parameters = 0;
            control::function(i)
        }
        Op::FunctionParameter => {
            memo.parameters += 1;
            control::parameter(i, memo.parameters)
        }
        Op::Variable | Op::UntypedVariableKHR => variable::check(i),
        Op::Constant | Op::SpecConstant => constant::number(i),
        op if i.inst.ty() == 0 && op.is_type() => types::check(i, &mut memo.unique_types),
        _ => operation(i),
    }
}

/// The rules of an instruction, or of the operation in an `OpSpecConstantOp`.
#[rustfmt::skip]
fn operation(i: &At<'_>) -> Check {
    const SIZED: Want = INTS.or_cooperative().sized();
    match i.op {
        Op::AccessChain | Op::InBoundsAccessChain => chain::check(i, 0, false),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => chain::check(i, 0, true),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => chain::check(i, 1, false),
        Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => chain::check(i, 1, true),
        Op::RawAccessChainNV => chain::raw(i),
        Op::ArrayLength | Op::UntypedArrayLengthKHR => chain::array_length(i),
        Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => chain::compare(i),
        Op::CopyMemory | Op::CopyMemorySized => memory::copy(i),
        Op::PredicatedLoadINTEL | Op::PredicatedStoreINTEL => memory::predicated(i),

        Op::FMul | Op::IMul if i.result.op == Op::TypeCooperativeMatrixNV => i.gives(NUMBERS),
        Op::FNegate | Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => i.hot(FLOATS.or_cooperative(), [SAME, SAME]),
        Op::FRem | Op::FMod | Op::FmaKHR => i.row(FLOATS, &[SAME, SAME, SAME]),
        Op::SNegate | Op::IAdd | Op::ISub | Op::IMul | Op::SDiv => {
            i.hot(INTS.or_cooperative(), [SIZED, SIZED])?;
            if i.result.is_cooperative() { cooperative::same_shapes(i) } else { Ok(()) }
        }
        Op::SRem | Op::SMod | Op::Not | Op::BitwiseOr | Op::BitwiseXor | Op::BitwiseAnd => i.hot(INTS, [SIZED, SIZED]),
        Op::UDiv => i.hot(UINTS.or_cooperative(), [SAME, SAME]),
        Op::UMod => i.hot(UINTS, [SAME, SAME]),
        Op::ShiftRightLogical | Op::ShiftRightArithmetic | Op::ShiftLeftLogical => i.hot(INTS, [SIZED, INTS.counted()]),
        Op::VectorTimesScalar => i.hot(FLOAT.vector(), [SAME, FLOAT.component()]),
        Op::MatrixTimesScalar => i.row(FLOAT.matrix().or(INT.cooperative()), &[SAME, NUMBER.component()]),
        Op::VectorTimesMatrix | Op::MatrixTimesVector | Op::MatrixTimesMatrix | Op::OuterProduct => arithmetic::product(i),
        Op::Dot => arithmetic::dot(i),
        Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended => arithmetic::extended(i, UINTS),
        Op::SMulExtended => arithmetic::extended(i, INTS),
        Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => arithmetic::integer_dot(i),
        Op::FDot2MixAcc32VALVE | Op::FDot2MixAcc16VALVE | Op::FDot4MixAcc32VALVE => arithmetic::mixed_dot(i),
        Op::BitFieldInsert => arithmetic::bit_field(i, &[SAME, SAME, INT, INT]),
        Op::BitFieldSExtract | Op::BitFieldUExtract | Op::BitReverse => arithmetic::bit_field(i, &[SAME, INT, INT]),
        Op::BitCount => arithmetic::bit_field(i, &[INTS.counted()]),

        Op::IEqual | Op::INotEqual | Op::UGreaterThan | Op::SGreaterThan | Op::UGreaterThanEqual
        | Op::SGreaterThanEqual | Op::ULessThan | Op::SLessThan | Op::ULessThanEqual | Op::SLessThanEqual => {
            i.hot(BOOLS, [INTS.counted(), INTS.counted().as_wide_as_previous()])
        }
        Op::FOrdEqual | Op::FUnordEqual | Op::FOrdNotEqual | Op::FUnordNotEqual | Op::FOrdLessThan
        | Op::FUnordLessThan | Op::FOrdGreaterThan | Op::FUnordGreaterThan | Op::FOrdLessThanEqual
        | Op::FUnordLessThanEqual | Op::FOrdGreaterThanEqual | Op::FUnordGreaterThanEqual | Op::LessOrGreater
        | Op::Ordered | Op::Unordered | Op::IsNan | Op::IsInf | Op::IsFinite | Op::IsNormal | Op::SignBitSet => {
            i.hot(BOOLS, [FLOATS.counted(), PREVIOUS])
        }
        Op::LogicalEqual | Op::LogicalNotEqual | Op::LogicalOr | Op::LogicalAnd | Op::LogicalNot => i.hot(BOOLS, [SAME, SAME]),
        Op::Any | Op::All => i.row(BOOL, &[BOOL.vector()]),
        Op::Select => arithmetic::select(i),

        Op::ConvertFToU | Op::ConvertFToS | Op::ConvertSToF | Op::ConvertUToF | Op::UConvert | Op::SConvert
        | Op::FConvert => conversion::numeric(i),
        Op::QuantizeToF16 => i.row(F32.or_vector(), &[SAME]),
        Op::SatConvertSToU | Op::SatConvertUToS => i.row(INTS, &[INTS.counted()]),
        Op::ConvertPtrToU | Op::ConvertUToPtr => conversion::address(i),
        Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => conversion::generic(i),
        Op::Bitcast => conversion::bitcast(i),
        Op::BitcastExtractEXT => conversion::extract(i),

        Op::CompositeExtract => composite::extract(i),
        Op::CompositeInsert => composite::insert(i),
        Op::CompositeConstruct => composite::construct(i),
        Op::CompositeConstructReplicateEXT => composite::replicate(i),
        Op::VectorShuffle => composite::shuffle(i),
        Op::VectorExtractDynamic => composite::whole(i, i.t(0)).and_then(|()| i.row(NUMBER.or(BOOL), &[VALUES.vector().component(), INT])),
        Op::VectorInsertDynamic => composite::whole(i, i.result).and_then(|()| i.row(VALUES.vector(), &[SAME, NUMBER.or(BOOL).component(), INT])),
        Op::CopyObject | Op::FreezeKHR => composite::copy(i),
        Op::CopyLogical => composite::copy_logical(i),
        Op::Transpose => composite::transpose(i),

        Op::Unreachable => Ok(()),
        Op::LoopMerge => control::loop_merge(i),
        Op::LoopControlINTEL => control::loop_control(i),
        Op::BranchConditional => control::branch_conditional(i),
        Op::Switch => control::switch(i),
        Op::Return | Op::ReturnValue => control::ret(i),
        Op::FunctionCall => control::call(i),
        Op::Line => i.takes_op(0, Op::String),
        Op::MemberName => types::member_name(i),

        Op::DPdx | Op::DPdy | Op::Fwidth | Op::DPdxFine | Op::DPdyFine | Op::FwidthFine | Op::DPdxCoarse
        | Op::DPdyCoarse | Op::FwidthCoarse => arithmetic::derivative(i),

        op if op.is_constant() => constant::check(i),
        op if op.class() == Class::Image => image::check(i),
        op if matches!(op.class(), Class::Atomic | Class::Barrier) => atomic::check(i),
        op if matches!(op.class(), Class::ModeSetting | Class::Extension | Class::Debug) => misc::check(i),
        // Each family passes over the opcodes that are not its own.
        _ => {
            image::check(i)?;
            atomic::check(i)?;
            group::check(i)?;
            misc::check(i)?;
            ray::check(i)?;
            cooperative::check(i)?;
            tensor::check(i)?;
            graph::check(i)
        }
    }
}
