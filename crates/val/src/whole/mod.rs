//! Rules that span instructions.

pub fn module(_: &crate::facts::Facts) {}
