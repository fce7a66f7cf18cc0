//! Walks the grammar: each entry is in a table with a row that fits it, or else blocks every change.

use spirel_grammar::{Class, Decoration, LoopControl, MemoryAccess, Op, OperandKind};
use spirel_ir::{AccessBit, Changes, Effects, LoopBit, Traits, Treatment};

#[test]
fn an_opcode_is_known_or_has_every_effect() {
    let mut known = 0;
    for op in (0..=u16::MAX).map(Op) {
        let traits = Traits::of(op);
        if !traits.has(Traits::KNOWN) {
            assert_eq!((traits, traits.effects()), (Traits::NONE, Effects::ALL), "{op}");
            continue;
        }
        known += 1;
        assert!(op.entry().is_some(), "{op} is in the table but not in the grammar");
        assert!(!traits.has(Traits::SAFE) || traits.effects() == Effects::PURE, "{op} has effects, so it is not safe");
        let communicates = matches!(op.class(), Class::Atomic | Class::Barrier | Class::Derivative | Class::NonUniform);
        assert!(!communicates || traits.effects().has(Effects::NEIGHBOURS), "{op} depends on other invocations");
    }
    assert!(known > 200);
}

#[test]
fn a_decoration_is_known_or_blocks_everything() {
    assert_eq!(Treatment::UNKNOWN.blocks, Changes::ALL);
    for kind in (0..0x10000).map(Decoration) {
        let treatment = Treatment::of(kind, &[0]);
        assert!(treatment == Treatment::UNKNOWN || kind.entry().is_some(), "{kind:?} is not in the grammar");
        assert!(treatment == Treatment::UNKNOWN || !treatment.blocks.has(Changes::CLONE), "{kind:?}");
    }
    for kind in [Decoration::FuncParamAttr, Decoration::LinkageAttributes] {
        assert_eq!(Treatment::of(kind, &[0xFFFF]), Treatment::UNKNOWN, "{kind:?} with an unknown operand");
    }
    assert_eq!(Treatment::of(Decoration::SideEffectsINTEL, &[]), Treatment::UNKNOWN);
}

#[test]
fn a_bit_of_a_mask_is_known_or_blocks_everything() {
    for bit in (0..32).map(|shift| 1 << shift) {
        let is_core = |kind: OperandKind| {
            kind.enumerants()
                .get(bit)
                .is_some_and(|entry| !["INTEL", "ALTERA", "QCOM"].iter().any(|tag| entry.name().contains(tag)))
        };
        assert_eq!(
            AccessBit::of(MemoryAccess(bit)) != AccessBit::Unknown,
            is_core(OperandKind::MemoryAccess),
            "{bit:#x}"
        );
        assert_eq!(LoopBit::of(LoopControl(bit)) != LoopBit::Unknown, is_core(OperandKind::LoopControl), "{bit:#x}");
    }
}
