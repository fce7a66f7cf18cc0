//! Rules for bit operations and shifts.

use super::syntax::Source;

pub const BITS: &[Source] = rules! {
    (BitwiseAnd x 0) => 0;
    (BitwiseAnd x MINUS_1) => x;
    (BitwiseAnd x x) => x;
    (BitwiseOr x 0) => x;
    (BitwiseOr x MINUS_1) => MINUS_1;
    (BitwiseOr x x) => x;
    (BitwiseXor x 0) => x;
    (BitwiseXor x x) => 0;
    (BitwiseXor (BitwiseXor x y) y) => x;
    (Not (Not x)) => x;
    (BitReverse (BitReverse x)) => x;

    (BitwiseAnd (BitwiseAnd x A) B) => (BitwiseAnd x (BitwiseAnd A B));
    (BitwiseOr (BitwiseOr x A) B) => (BitwiseOr x (BitwiseOr A B));
    (BitwiseXor (BitwiseXor x A) B) => (BitwiseXor x (BitwiseXor A B));
    (BitwiseAnd (BitwiseAnd x A) (BitwiseAnd y B)) => (BitwiseAnd (BitwiseAnd x y) (BitwiseAnd A B));
    (BitwiseOr (BitwiseOr x A) (BitwiseOr y B)) => (BitwiseOr (BitwiseOr x y) (BitwiseOr A B));
    (BitwiseXor (BitwiseXor x A) (BitwiseXor y B)) => (BitwiseXor (BitwiseXor x y) (BitwiseXor A B));
    (BitwiseOr (BitwiseAnd x A) (BitwiseAnd x B)) => (BitwiseAnd x (BitwiseOr A B));

    // A mask hides what happens in other bits. A sum also carries upwards, hence `A - 1`.
    (BitwiseAnd (BitwiseOr x A) B) => B, if (IEqual (BitwiseAnd A B) B);
    (BitwiseAnd (BitwiseOr x A) B) => (BitwiseAnd x B), if (IEqual (BitwiseAnd A B) 0);
    (BitwiseAnd (BitwiseXor x A) B) => (BitwiseAnd x B), if (IEqual (BitwiseAnd A B) 0);
    (BitwiseAnd (IAdd x A) B) => (BitwiseAnd x B), if (ULessThan B (BitwiseAnd A (SNegate A)));
    (BitwiseAnd (ISub x A) B) => (BitwiseAnd x B), if (ULessThan B (BitwiseAnd A (SNegate A)));
    (BitwiseAnd (ShiftLeftLogical x A) B) => 0, if (IEqual (ShiftRightLogical B A) 0);
    (BitwiseAnd (ShiftRightLogical x A) B) => 0, if (IEqual (ShiftLeftLogical B A) 0);

    (ShiftLeftLogical x 0) => x;
    (ShiftRightLogical x 0) => x;
    (ShiftRightArithmetic x 0) => x;
    (ShiftLeftLogical 0 x) => 0;
    (ShiftRightLogical 0 x) => 0;
    (ShiftRightArithmetic 0 x) => 0;
    (ShiftLeftLogical x A) => 0, if (UGreaterThanEqual A WIDTH), needs DEFINED;
    (ShiftRightLogical x A) => 0, if (UGreaterThanEqual A WIDTH), needs DEFINED;
    (ShiftLeftLogical (ShiftLeftLogical x A) B) => (ShiftLeftLogical x (IAdd A B)), if (ULessThan (IAdd A B) WIDTH);
    (ShiftRightLogical (ShiftRightLogical x A) B) => (ShiftRightLogical x (IAdd A B)), if (ULessThan (IAdd A B) WIDTH);
};
