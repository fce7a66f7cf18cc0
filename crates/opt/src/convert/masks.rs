//! Edits the memory operands and image operands at the end of an instruction.

use spirel_grammar::{MemoryAccess, OperandKind};
use spirel_ir::{Context, Id, Operand};

/// A mask with the operands of its bits.
#[derive(Clone)]
pub(super) struct Mask {
    kind: OperandKind,
    bits: u32,
    params: Vec<Operand>,
}

fn param_count(kind: OperandKind, bits: u32) -> usize {
    let set = (0..32).map(|shift| 1 << shift).filter(|bit| bits & bit != 0);
    set.filter_map(|bit| kind.enumerants().get(bit)).map(|entry| entry.operands().len()).sum()
}

impl Mask {
    /// The mask at a position, which is empty if the instruction ends before.
    pub fn read(ctx: &Context, inst: Id, position: usize, kind: OperandKind) -> Mask {
        let bits = ctx.literal(inst, position);
        Mask { kind, bits, params: ctx.operands(inst).skip(position + 1).take(param_count(kind, bits)).collect() }
    }

    /// What applies to the target and to the source of a copy whose first mask is at `position`.
    pub fn of_copy(ctx: &Context, inst: Id, position: usize) -> [Mask; 2] {
        let mut target = Mask::read(ctx, inst, position, OperandKind::MemoryAccess);
        let second = position + 1 + target.params.len();
        let mut source =
            Mask::read(ctx, inst, if second < ctx.arg_count(inst) { second } else { position }, target.kind);
        target.remove(MemoryAccess::MakePointerVisible.0);
        source.remove(MemoryAccess::MakePointerAvailable.0);
        [target, source]
    }

    pub fn add(&mut self, bit: u32, param: Option<Id>) {
        if self.bits & bit == 0 {
            let at = param_count(self.kind, self.bits & (bit - 1));
            self.params.splice(at..at, param.map(Operand::Id));
            self.bits |= bit;
        }
    }

    fn remove(&mut self, bit: u32) {
        let at = param_count(self.kind, self.bits & (bit - 1));
        self.params.drain(at..at + param_count(self.kind, self.bits & bit));
        self.bits &= !bit;
    }

    /// Makes these the instruction's operands from `position` on.
    pub fn write(ctx: &mut Context, inst: Id, position: usize, masks: &[Mask]) {
        if masks.iter().any(|mask| mask.bits != 0) {
            ctx.truncate_operands(inst, position);
            for mask in masks {
                ctx.extend_operands(inst, [Operand::Literal(mask.bits)].into_iter().chain(mask.params.iter().copied()));
            }
        }
    }
}
