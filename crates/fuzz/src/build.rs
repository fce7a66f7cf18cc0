//! Short ways to write the instructions that transformations need most.

use spirel_grammar::Op;
use spirel_ir::{Builder, Id};

pub(crate) trait Build {
    /// The constant of a value's type with these bits in every lane.
    fn like(&mut self, value: Id, bits: u64) -> Id;
    /// An operation whose result has the type of its first operand.
    fn apply(&mut self, op: Op, operands: &[Id]) -> Id;
    /// The same, with a constant for the second operand.
    fn apply_bits(&mut self, op: Op, value: Id, bits: u64) -> Id;
    /// A comparison of two scalars.
    fn compare(&mut self, op: Op, left: Id, right: Id) -> Id;
    /// A scalar index if it is below `count`, and else zero.
    fn clamp_index(&mut self, index: Id, count: u32) -> Id;
    /// Ends the block in a conditional branch, under a selection if there is a merge block.
    fn fork(&mut self, condition: Id, targets: [Id; 2], merge: Option<Id>);
    /// Ends the block in a branch whose constant condition is `value`, and which always goes to `taken`.
    fn fork_always(&mut self, value: bool, taken: Id, other: Id, merge: Option<Id>);
    /// Ends the block by returning zero, or nothing, as a function with this result type does.
    fn return_zero(&mut self, ty: Id);
}

impl Build for Builder<'_> {
    fn like(&mut self, value: Id, bits: u64) -> Id {
        let ty = self.ty(value);
        self.constant(ty, bits)
    }

    fn apply(&mut self, op: Op, operands: &[Id]) -> Id {
        self.add(op, self.ty(operands[0]), operands, &[])
    }

    fn apply_bits(&mut self, op: Op, value: Id, bits: u64) -> Id {
        let constant = self.like(value, bits);
        self.apply(op, &[value, constant])
    }

    fn compare(&mut self, op: Op, left: Id, right: Id) -> Id {
        let ty = self.type_bool();
        self.add(op, ty, &[left, right], &[])
    }

    fn clamp_index(&mut self, index: Id, count: u32) -> Id {
        let (limit, zero) = (self.like(index, count.into()), self.like(index, 0));
        let fits = self.compare(Op::ULessThan, index, limit);
        self.add(Op::Select, self.ty(index), &[fits, index, zero], &[])
    }

    fn fork(&mut self, condition: Id, [yes, no]: [Id; 2], merge: Option<Id>) {
        if let Some(merge) = merge {
            self.add(Op::SelectionMerge, Id::NONE, &[merge], &[0]);
        }
        self.add(Op::BranchConditional, Id::NONE, &[condition, yes, no], &[]);
    }

    fn fork_always(&mut self, value: bool, taken: Id, other: Id, merge: Option<Id>) {
        let condition = self.constant_bool(value);
        self.fork(condition, if value { [taken, other] } else { [other, taken] }, merge);
    }

    fn return_zero(&mut self, ty: Id) {
        let zero = (self.op(ty) != Op::TypeVoid).then(|| self.null(ty));
        self.add(if zero.is_some() { Op::ReturnValue } else { Op::Return }, Id::NONE, zero.as_slice(), &[]);
    }
}
