//! Rules for integer and float arithmetic.

use super::syntax::Source;

pub const INTEGER: &[Source] = rules! {
    (IAdd x 0) => x;
    (ISub x 0) => x;
    (ISub 0 x) => (SNegate x);
    (ISub x x) => 0;
    (IMul x 0) => 0;
    (IMul x 1) => x;
    (IMul x MINUS_1) => (SNegate x);
    (UDiv x 1) => x;
    (SDiv x 1) => x;
    (SDiv x MINUS_1) => (SNegate x);
    (UMod x 1) => 0;
    (SMod x 1) => 0;
    (SRem x 1) => 0;

    (UDiv 0 x) => 0, needs DEFINED;
    (SDiv 0 x) => 0, needs DEFINED;
    (UMod 0 x) => 0;
    (SMod 0 x) => 0;
    (SRem 0 x) => 0;
    (UDiv x 0) => 0, needs DEFINED;
    (SDiv x 0) => 0, needs DEFINED;
    (UMod x 0) => 0, needs DEFINED;
    (SMod x 0) => 0, needs DEFINED;
    (SRem x 0) => 0, needs DEFINED;
    (UDiv x x) => 1, needs DEFINED;
    (SDiv x x) => 1, needs DEFINED;
    (UMod x x) => 0, needs DEFINED;

    (IAdd (ISub x y) y) => x;
    (ISub (IAdd x y) y) => x;
    (ISub x (ISub x y)) => y;

    (SNegate (SNegate x)) => x;
    (SNegate (ISub x y)) => (ISub y x);
    (SNegate (IAdd x A)) => (ISub (SNegate A) x);
    (SNegate (IMul x A)) => (IMul x (SNegate A));
    (SNegate (SDiv x A)) => (SDiv x (SNegate A)), if (INotEqual A MIN) && (INotEqual A 1);
    (SNegate (SDiv A x)) => (SDiv (SNegate A) x), if (INotEqual A MIN);
    (IAdd x (SNegate y)) => (ISub x y);
    (ISub x (SNegate y)) => (IAdd x y);
    (ISub (SNegate x) A) => (ISub (SNegate A) x);
    (IMul (SNegate x) A) => (IMul x (SNegate A));
    (IMul (SNegate x) (SNegate y)) => (IMul x y);

    (IMul (IMul x A) B) => (IMul x (IMul A B));
    (IMul (IMul x A) (IMul y B)) => (IMul (IMul x y) (IMul A B));
    (IAdd (IMul x A) (IMul x B)) => (IMul x (IAdd A B));
    (IAdd (IMul x A) x) => (IMul x (IAdd A 1));
    (IAdd (IMul x y) (IMul x z)) => (IMul x (IAdd y z));
    (ISub (IMul x y) (IMul x z)) => (IMul x (ISub y z));
    (IAdd (IMul (IAdd x A) B) C) => (IAdd (IMul x B) (IAdd (IMul A B) C));
    (ISub x (IMul (UDiv x A) A)) => (UMod x A), if (INotEqual A 0);
    (UDiv (UDiv x A) B) => (UDiv x (IMul A B)), if (ULessThanEqual A (UDiv MINUS_1 B));
    (UMod (UMod x A) B) => (UMod x B), if (IEqual (UMod A B) 0);
    (UDiv (UMod x A) B) => 0, if (ULessThanEqual A B);
};

pub const FLOAT: &[Source] = rules! {
    (FAdd x 0) => x, needs NO_SIGNED_ZERO;
    (FSub x 0) => x, needs NO_SIGNED_ZERO;
    (FSub 0 x) => (FNegate x), needs NO_SIGNED_ZERO;
    (FSub x x) => 0, needs FINITE;
    (FMul x 0) => 0, needs FINITE | NO_SIGNED_ZERO;
    (FMul x 1) => x, needs IEEE;
    (FMul x MINUS_1) => (FNegate x), needs IEEE;
    (FDiv 0 x) => 0, needs FINITE | NO_SIGNED_ZERO;
    (FDiv x 1) => x, needs IEEE;
    (FDiv x x) => 1, needs FINITE | REASSOC;
    (FDiv (FNegate x) x) => MINUS_1, needs FINITE | REASSOC;
    (FDiv x (FNegate x)) => MINUS_1, needs FINITE | REASSOC;
    (FDiv x A) => (FMul x (FDiv 1 A)), needs RECIPROCAL;
    (FMod 0 x) => 0, needs FINITE | NO_SIGNED_ZERO;

    (FNegate (FNegate x)) => x, needs IEEE;
    (FNegate (FSub x y)) => (FSub y x), needs NO_SIGNED_ZERO;
    (FNegate (FAdd x A)) => (FSub (FNegate A) x), needs NO_SIGNED_ZERO;
    (FNegate (FMul x A)) => (FMul x (FNegate A)), needs IEEE;
    (FNegate (FDiv x A)) => (FDiv x (FNegate A)), needs IEEE;
    (FNegate (FDiv A x)) => (FDiv (FNegate A) x), needs IEEE;
    (FAdd x (FNegate y)) => (FSub x y), needs IEEE;
    (FSub x (FNegate y)) => (FAdd x y), needs IEEE;
    (FSub (FNegate x) A) => (FSub (FNegate A) x), needs IEEE;
    (FMul (FNegate x) A) => (FMul x (FNegate A)), needs IEEE;
    (FDiv (FNegate x) A) => (FDiv x (FNegate A)), needs IEEE;
    (FDiv A (FNegate x)) => (FDiv (FNegate A) x), needs IEEE;
    (FMul (FNegate x) (FNegate y)) => (FMul x y), needs IEEE;
    (FDiv (FNegate x) (FNegate y)) => (FDiv x y), needs IEEE;

    // Compensated sums and Veltkamp's split stand on the rounding in `(x + y) - y` and `x - (x - y)`, which never cancel.
    (FAdd (FSub x y) y) => x, needs CANCELLING | FINITE | REASSOC | NO_SIGNED_ZERO;
    (FMul (FDiv x y) y) => x, needs FINITE | REASSOC | RECIPROCAL;
    (FDiv (FMul x y) y) => x, needs FINITE | REASSOC | RECIPROCAL;

    (FAdd (FMul x A) (FMul x B)) => (FMul x (FAdd A B)), needs REASSOC;
    (FAdd (FMul x y) (FMul x z)) => (FMul x (FAdd y z)), needs REASSOC;
    (FSub (FMul x y) (FMul x z)) => (FMul x (FSub y z)), needs REASSOC;

    (VectorTimesScalar x 1) => x, needs IEEE;
    (VectorTimesScalar x 0) => 0, needs FINITE | NO_SIGNED_ZERO;
    (VectorTimesScalar 0 x) => 0, needs FINITE | NO_SIGNED_ZERO;
    (VectorTimesScalar (FNegate x) (FNegate y)) => (VectorTimesScalar x y), needs IEEE;
    (VectorTimesScalar (FNegate x) A) => (VectorTimesScalar x (FNegate A)), needs IEEE;
    (VectorTimesScalar (VectorTimesScalar x A) B) => (VectorTimesScalar x (FMul A B)), needs REASSOC;
    (Dot x 0) => 0, needs FINITE | NO_SIGNED_ZERO;
};

/// The laws of an operation `$plus` and its inverse `$minus`.
macro_rules! group {
    ($plus:ident $minus:ident, $($need:ident)|+) => {
        rules! {
            ($plus ($plus x A) B) => ($plus x ($plus A B)), needs $($need)|+;
            ($plus ($minus x A) B) => ($plus x ($minus B A)), needs $($need)|+;
            ($plus ($minus A x) B) => ($minus ($plus A B) x), needs $($need)|+;
            ($minus ($plus x A) B) => ($plus x ($minus A B)), needs $($need)|+;
            ($minus ($minus x A) B) => ($minus x ($plus A B)), needs $($need)|+;
            ($minus ($minus A x) B) => ($minus ($minus A B) x), needs $($need)|+;
            ($minus B ($plus x A)) => ($minus ($minus B A) x), needs $($need)|+;
            ($minus B ($minus x A)) => ($minus ($plus A B) x), needs $($need)|+;
            ($minus B ($minus A x)) => ($plus x ($minus B A)), needs $($need)|+;

            ($plus ($plus x A) ($plus y B)) => ($plus ($plus x y) ($plus A B)), needs $($need)|+;
            ($plus ($plus x A) ($minus y B)) => ($plus ($plus x y) ($minus A B)), needs $($need)|+;
            ($plus ($plus x A) ($minus B y)) => ($plus ($minus x y) ($plus A B)), needs $($need)|+;
            ($plus ($minus x A) ($minus y B)) => ($minus ($plus x y) ($plus A B)), needs $($need)|+;
            ($plus ($minus x A) ($minus B y)) => ($plus ($minus x y) ($minus B A)), needs $($need)|+;
            ($plus ($minus A x) ($minus B y)) => ($minus ($plus A B) ($plus x y)), needs $($need)|+;
            ($minus ($plus x A) ($plus y B)) => ($plus ($minus x y) ($minus A B)), needs $($need)|+;
            ($minus ($plus x A) ($minus y B)) => ($plus ($minus x y) ($plus A B)), needs $($need)|+;
            ($minus ($plus x A) ($minus B y)) => ($plus ($plus x y) ($minus A B)), needs $($need)|+;
            ($minus ($minus x A) ($plus y B)) => ($minus ($minus x y) ($plus A B)), needs $($need)|+;
            ($minus ($minus x A) ($minus y B)) => ($plus ($minus x y) ($minus B A)), needs $($need)|+;
            ($minus ($minus x A) ($minus B y)) => ($minus ($plus x y) ($plus A B)), needs $($need)|+;
            ($minus ($minus A x) ($plus y B)) => ($minus ($minus A B) ($plus x y)), needs $($need)|+;
            ($minus ($minus A x) ($minus y B)) => ($minus ($plus A B) ($plus x y)), needs $($need)|+;
            ($minus ($minus A x) ($minus B y)) => ($plus ($minus y x) ($minus A B)), needs $($need)|+;
        }
    };
}

pub const INTEGER_SUMS: &[Source] = group!(IAdd ISub, NONE);
pub const FLOAT_SUMS: &[Source] = group!(FAdd FSub, REASSOC | NO_SIGNED_ZERO);
pub const FLOAT_PRODUCTS: &[Source] = group!(FMul FDiv, REASSOC | RECIPROCAL);

pub const EXTENDED: &[Source] = rules! {
    (glsl FMix x y 0) => x, needs FINITE | NO_SIGNED_ZERO;
    (glsl FMix x y 1) => y, needs FINITE | NO_SIGNED_ZERO | REASSOC;
    (glsl FMix x x y) => x, needs FINITE | NO_SIGNED_ZERO | REASSOC;
    (glsl FMix 0 x y) => (FMul x y), needs FINITE | NO_SIGNED_ZERO;
    (glsl Fma x 0 y) => y, needs FINITE | NO_SIGNED_ZERO;
    (glsl Fma 0 x y) => y, needs FINITE | NO_SIGNED_ZERO;
    (glsl Fma x y 0) => (FMul x y), needs NO_SIGNED_ZERO;
    (glsl Fma x 1 y) => (FAdd x y), needs IEEE;
    (glsl Fma 1 x y) => (FAdd x y), needs IEEE;
    (glsl Pow x 1) => x, needs APPROXIMATE;
    (glsl Pow x 2) => (FMul x x), needs APPROXIMATE;
    (glsl FAbs (glsl FAbs x)) => (glsl FAbs x), needs IEEE;
    (glsl FAbs (FNegate x)) => (glsl FAbs x), needs IEEE;
    (glsl Floor (glsl Floor x)) => (glsl Floor x), needs IEEE;
    (glsl FMin x x) => x, needs IEEE;
    (glsl FMax x x) => x, needs IEEE;
    (glsl UMin x x) => x;
    (glsl UMax x x) => x;
    (glsl SMin x x) => x;
    (glsl SMax x x) => x;
    (glsl UMax x 0) => x;
    (glsl UMin x 0) => 0;
    (glsl FMin (glsl FMax x A) B) => (glsl FClamp x A B), if (FOrdLessThan A B), needs NO_NAN | NO_SIGNED_ZERO;
    (glsl FMax (glsl FMin x B) A) => (glsl FClamp x A B), if (FOrdLessThan A B), needs NO_NAN | NO_SIGNED_ZERO;
    (glsl SMin (glsl SMax x A) B) => (glsl SClamp x A B), if (SLessThan A B);
    (glsl SMax (glsl SMin x B) A) => (glsl SClamp x A B), if (SLessThan A B);
    (glsl FClamp (glsl FClamp x A B) A B) => (glsl FClamp x A B), needs IEEE;

    // A lower bound above the upper one is undefined, so two operands can decide a clamp.
    (glsl FClamp A B x) => B, if (FOrdLessThan A B), needs NO_SIGNED_ZERO;
    (glsl NClamp A B x) => B, if (FOrdLessThan A B), needs NO_NAN | NO_SIGNED_ZERO;
    (glsl SClamp A B x) => B, if (SLessThanEqual A B);
    (glsl UClamp A B x) => B, if (ULessThanEqual A B);
    (glsl FClamp A x B) => B, if (FOrdGreaterThan A B), needs NO_SIGNED_ZERO;
    (glsl NClamp A x B) => B, if (FOrdGreaterThan A B), needs NO_NAN | NO_SIGNED_ZERO;
    (glsl SClamp A x B) => B, if (SGreaterThanEqual A B);
    (glsl UClamp A x B) => B, if (UGreaterThanEqual A B);
};
