//! Rules for booleans, selections and comparisons.

use super::syntax::Source;

pub const LOGIC: &[Source] = rules! {
    (LogicalAnd x TRUE) => x;
    (LogicalAnd x FALSE) => FALSE;
    (LogicalAnd x x) => x;
    (LogicalAnd x (LogicalNot x)) => FALSE;
    (LogicalOr x TRUE) => TRUE;
    (LogicalOr x FALSE) => x;
    (LogicalOr x x) => x;
    (LogicalOr x (LogicalNot x)) => TRUE;
    (LogicalEqual x TRUE) => x;
    (LogicalEqual x FALSE) => (LogicalNot x);
    (LogicalEqual x x) => TRUE;
    (LogicalNotEqual x TRUE) => (LogicalNot x);
    (LogicalNotEqual x FALSE) => x;
    (LogicalNotEqual x x) => FALSE;
    (LogicalNot (LogicalNot x)) => x;
    (LogicalAnd (LogicalNot x) (LogicalNot y)) => (LogicalNot (LogicalOr x y));
    (LogicalOr (LogicalNot x) (LogicalNot y)) => (LogicalNot (LogicalAnd x y));

    (LogicalNot (LogicalEqual x y)) => (LogicalNotEqual x y);
    (LogicalNot (LogicalNotEqual x y)) => (LogicalEqual x y);
    (LogicalNot (IEqual x y)) => (INotEqual x y);
    (LogicalNot (INotEqual x y)) => (IEqual x y);
    (LogicalNot (ULessThan x y)) => (UGreaterThanEqual x y);
    (LogicalNot (ULessThanEqual x y)) => (UGreaterThan x y);
    (LogicalNot (UGreaterThan x y)) => (ULessThanEqual x y);
    (LogicalNot (UGreaterThanEqual x y)) => (ULessThan x y);
    (LogicalNot (SLessThan x y)) => (SGreaterThanEqual x y);
    (LogicalNot (SLessThanEqual x y)) => (SGreaterThan x y);
    (LogicalNot (SGreaterThan x y)) => (SLessThanEqual x y);
    (LogicalNot (SGreaterThanEqual x y)) => (SLessThan x y);
    (LogicalNot (FOrdEqual x y)) => (FUnordNotEqual x y);
    (LogicalNot (FUnordEqual x y)) => (FOrdNotEqual x y);
    (LogicalNot (FOrdNotEqual x y)) => (FUnordEqual x y);
    (LogicalNot (FUnordNotEqual x y)) => (FOrdEqual x y);
    (LogicalNot (FOrdLessThan x y)) => (FUnordGreaterThanEqual x y);
    (LogicalNot (FUnordLessThan x y)) => (FOrdGreaterThanEqual x y);
    (LogicalNot (FOrdLessThanEqual x y)) => (FUnordGreaterThan x y);
    (LogicalNot (FUnordLessThanEqual x y)) => (FOrdGreaterThan x y);
    (LogicalNot (FOrdGreaterThan x y)) => (FUnordLessThanEqual x y);
    (LogicalNot (FUnordGreaterThan x y)) => (FOrdLessThanEqual x y);
    (LogicalNot (FOrdGreaterThanEqual x y)) => (FUnordLessThan x y);
    (LogicalNot (FUnordGreaterThanEqual x y)) => (FOrdLessThan x y);

    (Select TRUE x y) => x;
    (Select FALSE x y) => y;
    (Select x y y) => y;
    (Select (LogicalNot x) y z) => (Select x z y);
};

pub const COMPARISONS: &[Source] = rules! {
    (IEqual x x) => TRUE;
    (INotEqual x x) => FALSE;
    (ULessThan x x) => FALSE;
    (SLessThan x x) => FALSE;
    (UGreaterThan x x) => FALSE;
    (SGreaterThan x x) => FALSE;
    (ULessThanEqual x x) => TRUE;
    (SLessThanEqual x x) => TRUE;
    (UGreaterThanEqual x x) => TRUE;
    (SGreaterThanEqual x x) => TRUE;

    (ULessThan x 0) => FALSE;
    (ULessThan MINUS_1 x) => FALSE;
    (SLessThan x MIN) => FALSE;
    (SLessThan MAX x) => FALSE;
    (UGreaterThan 0 x) => FALSE;
    (UGreaterThan x MINUS_1) => FALSE;
    (SGreaterThan MIN x) => FALSE;
    (SGreaterThan x MAX) => FALSE;
    (ULessThanEqual 0 x) => TRUE;
    (ULessThanEqual x MINUS_1) => TRUE;
    (SLessThanEqual MIN x) => TRUE;
    (SLessThanEqual x MAX) => TRUE;
    (UGreaterThanEqual x 0) => TRUE;
    (UGreaterThanEqual MINUS_1 x) => TRUE;
    (SGreaterThanEqual x MIN) => TRUE;
    (SGreaterThanEqual MAX x) => TRUE;

    (IEqual (IAdd x A) B) => (IEqual x (ISub B A));
    (INotEqual (IAdd x A) B) => (INotEqual x (ISub B A));
};

/// A clamp's result lies between its bounds, which can decide a comparison with a constant.
macro_rules! clamp_comparisons {
    ($($less:ident $at_most:ident $greater:ident $at_least:ident),*) => {
        rules! {$(
            ($less (glsl FClamp x A B) C) => TRUE, if (FOrdLessThan B C), needs NO_NAN;
            ($less (glsl FClamp x A B) C) => FALSE, if (FOrdGreaterThanEqual A C), needs NO_NAN;
            ($less C (glsl FClamp x A B)) => TRUE, if (FOrdLessThan C A), needs NO_NAN;
            ($less C (glsl FClamp x A B)) => FALSE, if (FOrdGreaterThanEqual C B), needs NO_NAN;
            ($at_most (glsl FClamp x A B) C) => TRUE, if (FOrdLessThanEqual B C), needs NO_NAN;
            ($at_most (glsl FClamp x A B) C) => FALSE, if (FOrdGreaterThan A C), needs NO_NAN;
            ($at_most C (glsl FClamp x A B)) => TRUE, if (FOrdLessThanEqual C A), needs NO_NAN;
            ($at_most C (glsl FClamp x A B)) => FALSE, if (FOrdGreaterThan C B), needs NO_NAN;
            ($greater (glsl FClamp x A B) C) => TRUE, if (FOrdGreaterThan A C), needs NO_NAN;
            ($greater (glsl FClamp x A B) C) => FALSE, if (FOrdLessThanEqual B C), needs NO_NAN;
            ($greater C (glsl FClamp x A B)) => TRUE, if (FOrdGreaterThan C B), needs NO_NAN;
            ($greater C (glsl FClamp x A B)) => FALSE, if (FOrdLessThanEqual C A), needs NO_NAN;
            ($at_least (glsl FClamp x A B) C) => TRUE, if (FOrdGreaterThanEqual A C), needs NO_NAN;
            ($at_least (glsl FClamp x A B) C) => FALSE, if (FOrdLessThan B C), needs NO_NAN;
            ($at_least C (glsl FClamp x A B)) => TRUE, if (FOrdGreaterThanEqual C B), needs NO_NAN;
            ($at_least C (glsl FClamp x A B)) => FALSE, if (FOrdLessThan C A), needs NO_NAN;
        )*}
    };
}

pub const CLAMPS: &[Source] = clamp_comparisons!(
    FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual,
    FUnordLessThan FUnordLessThanEqual FUnordGreaterThan FUnordGreaterThanEqual
);
