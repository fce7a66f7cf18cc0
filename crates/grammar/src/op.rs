//! Facts about opcodes that every tool needs.

use crate::tables::{ENTRIES, OPCODE_ROWS};
use crate::{Class, Entry, Op, OperandKind};
use std::fmt;

impl Op {
    /// The grammar's row for this opcode.
    #[inline]
    pub fn entry(self) -> Option<&'static Entry> {
        ENTRIES.get(*OPCODE_ROWS.get(self.0 as usize)? as usize)
    }

    /// The specification's section for the instruction.
    #[inline]
    pub fn class(self) -> Class {
        self.entry().map_or(Class::Reserved, |entry| entry.class)
    }

    /// Whether the instruction has a result id.
    pub fn has_result(self) -> bool {
        self.entry().is_some_and(|entry| entry.operands().iter().take(2).any(|o| o.kind == OperandKind::IdResult))
    }

    /// Whether the instruction declares a type. `OpTypeForwardPointer` does not.
    #[inline]
    pub fn is_type(self) -> bool {
        match self.0 {
            19..=38 => true,
            0..=321 => false,
            _ => self.declares(&["OpType"]),
        }
    }

    /// Whether the instruction declares a constant or a specialization constant.
    #[inline]
    pub fn is_constant(self) -> bool {
        match self.0 {
            41..=52 => true,
            0..=4095 => false,
            _ => self.declares(&["OpConstant", "OpSpecConstant"]),
        }
    }

    /// Whether the instruction declares a specialization constant.
    #[inline]
    pub fn is_spec_constant(self) -> bool {
        match self.0 {
            48..=52 => true,
            0..=4095 => false,
            _ => self.has_result() && self.starts_with("OpSpecConstant"),
        }
    }

    /// Whether the instruction ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.is_branch() || self.is_return() || self.is_abort()
    }

    /// Whether the instruction passes control to a block of the same function.
    #[inline]
    pub fn is_branch(self) -> bool {
        matches!(self, Op::Branch | Op::BranchConditional | Op::Switch)
    }

    /// Whether the instruction returns to the caller.
    #[inline]
    pub fn is_return(self) -> bool {
        matches!(self, Op::Return | Op::ReturnValue)
    }

    /// Whether the instruction ends a block without branching or returning.
    #[inline]
    pub fn is_abort(self) -> bool {
        matches!(
            self,
            Op::Kill
                | Op::Unreachable
                | Op::TerminateInvocation
                | Op::TerminateRayKHR
                | Op::IgnoreIntersectionKHR
                | Op::EmitMeshTasksEXT
                | Op::AbortKHR
        )
    }

    /// Whether `OpSpecConstantOp` can compute it, in a shader or a kernel.
    #[rustfmt::skip]
    pub fn is_spec_op(self) -> bool {
        matches!(
            self,
            Op::SConvert | Op::UConvert | Op::FConvert | Op::ConvertFToS | Op::ConvertSToF | Op::ConvertFToU
            | Op::ConvertUToF | Op::ConvertPtrToU | Op::ConvertUToPtr | Op::GenericCastToPtr | Op::PtrCastToGeneric
            | Op::Bitcast | Op::QuantizeToF16 | Op::SNegate | Op::Not | Op::IAdd | Op::ISub | Op::IMul | Op::UDiv
            | Op::SDiv | Op::UMod | Op::SRem | Op::SMod | Op::ShiftRightLogical | Op::ShiftRightArithmetic
            | Op::ShiftLeftLogical | Op::BitwiseOr | Op::BitwiseXor | Op::BitwiseAnd | Op::FNegate | Op::FAdd
            | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::FMod | Op::VectorShuffle | Op::CompositeExtract
            | Op::CompositeInsert | Op::LogicalOr | Op::LogicalAnd | Op::LogicalNot | Op::LogicalEqual
            | Op::LogicalNotEqual | Op::Select | Op::IEqual | Op::INotEqual | Op::ULessThan | Op::SLessThan
            | Op::UGreaterThan | Op::SGreaterThan | Op::ULessThanEqual | Op::SLessThanEqual | Op::UGreaterThanEqual
            | Op::SGreaterThanEqual | Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain
            | Op::InBoundsPtrAccessChain | Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR
            | Op::CooperativeMatrixLengthNV | Op::CooperativeMatrixLengthKHR
        )
    }

    /// Kept apart, so that the tests for core opcodes stay small enough to inline.
    #[cold]
    fn declares(self, prefixes: &[&str]) -> bool {
        self.has_result() && prefixes.iter().any(|prefix| self.starts_with(prefix))
    }

    fn starts_with(self, prefix: &str) -> bool {
        self.entry().is_some_and(|entry| entry.name().starts_with(prefix))
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::names::write_name(f, self.entry(), self.0.into())
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Capability, ExtSet, Family, Op, OperandKind};

    #[test]
    fn shortcuts_agree_with_names() {
        for entry in Family::INSTRUCTIONS.entries() {
            let op = Op(entry.value as u16);
            let is = |prefix| op.has_result() && entry.name().starts_with(prefix);
            assert_eq!(op.entry().unwrap().name(), entry.name());
            assert_eq!(op.is_type(), is("OpType"), "{op}");
            // The specification counts this one among the pipe instructions.
            let is_constant = is("OpConstant") && op != Op::ConstantPipeStorage;
            assert_eq!(op.is_constant(), is_constant || is("OpSpecConstant"), "{op}");
            assert_eq!(op.is_spec_constant(), is("OpSpecConstant"), "{op}");
        }
    }

    #[test]
    fn aliases_find_the_canonical_entry() {
        assert_eq!(Family::INSTRUCTIONS.find(b"OpSDotKHR").unwrap().name(), "OpSDot");
        let found = OperandKind::Capability.enumerants().find(b"VulkanMemoryModelKHR").unwrap();
        assert_eq!(Capability(found.value), Capability::VulkanMemoryModel);
    }

    #[test]
    fn imports_match_by_name_or_versioned_prefix() {
        assert_eq!(ExtSet::from_import(b"NonSemantic.Shader.DebugInfo.100"), Some(ExtSet::ShaderDebug));
        assert_eq!(ExtSet::from_import(b"NonSemantic.Mine"), Some(ExtSet::OtherNonSemantic));
        assert_eq!(ExtSet::from_import(b"GLSL.std.451"), None);
    }
}
